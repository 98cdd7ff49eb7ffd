"""Numbers for the names of entities and relations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from pymln.logic.constants import constant
from pymln.syntax.triple_reader import Triple


class Numbering:
    """Names in order of first appearance."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.number = {name: at for at, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.number)

    def add(self, names: Iterable[str]) -> np.ndarray:
        """Their numbers."""
        number = self.number
        return np.fromiter((number.setdefault(name, len(number)) for name in names), np.int32)

    def names(self) -> list[str]:
        return list(self.number)

    def constants(self) -> list[str]:
        return list(map(constant, self.number))


class Names:
    def __init__(self, earlier: Names | None = None) -> None:
        """A copy of the earlier ones, to add to."""
        self.entities: Numbering = Numbering(earlier.entities.number if earlier else ())
        self.relations: Numbering = Numbering(earlier.relations.number if earlier else ())

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.entities), len(self.relations)

    def add(self, triples: Sequence[Triple]) -> np.ndarray:
        """int32[triple, 3]."""
        ends = self.entities.add(name for head, _, tail in triples for name in (head, tail))
        return np.column_stack([ends[::2], self.relations.add(triple[1] for triple in triples), ends[1::2]])
