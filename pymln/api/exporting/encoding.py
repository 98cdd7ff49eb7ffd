"""What the writer of a file format gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Encoding(NamedTuple):
    lines: Iterable[str]
    condition: Callable[[int], str]  # how the file's variables say that a literal of the network is true
    note: str  # how the file's numbers relate to the model's
