"""The settings of a run over a table or over databases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from pymln.support.errors import MLNError

MODELS = ("default", "plain", "hybrid")
SELECTIVE_RULES = ("off", "kl", "auto")


@dataclass(frozen=True)
class StreamOptions:
    model: str = "default"
    chunk: int = 500
    mln: str | None = None  # the path of a knowledge file, or the name of one that ships with pymln
    selective: str = "off"
    threshold: float = 0.05
    ordered: bool = True  # whether neighbouring rows may share their class
    target: str | None = None
    ignore: Sequence[str] = ()
    nominal: Sequence[str] = ()
    header: bool | None = None
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in (("model", MODELS), ("selective", SELECTIVE_RULES), ("decimal", (None, ".", ","))):
            if getattr(self, name) not in allowed:
                raise MLNError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {getattr(self, name)!r}")
        if not isinstance(self.chunk, Integral) or not 1 <= self.chunk <= 1_000_000:
            raise MLNError(f"chunk must be a number of rows from 1 to 1,000,000, not {self.chunk!r}")
        if not self.threshold >= 0:
            raise MLNError(f"threshold must be a share such as 0.05, not {self.threshold!r}")
        for name in ("ignore", "nominal"):
            names = getattr(self, name)
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
