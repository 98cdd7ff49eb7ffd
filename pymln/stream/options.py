"""The settings of a run over a table or over databases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pymln.support.settings import Settings, setting

MODELS = ("default", "plain", "hybrid")
SELECTIVE_RULES = ("off", "kl", "auto")
BAD_ROW_RULES = ("stop", "skip")
RULE_OPTIONS = ("selective", "threshold")  # the only ones that apply to databases too
FILE_OPTIONS = ("header", "decimal", "date_format", "encoding", "bad_rows")  # they describe a file, not a learner


@dataclass(frozen=True)
class StreamOptions(Settings):
    model: str = setting("default", MODELS)
    chunk: int = setting(500, int, 1, 1_000_000)
    mln: str | None = None  # the path of a knowledge file, or the name of one that ships with pymln
    selective: str = setting("off", SELECTIVE_RULES)
    threshold: float = setting(0.05, float, 0, finite=False)
    ordered: bool = True  # whether neighbouring rows may share their class
    target: str | None = None
    ignore: Sequence[str] = ()
    nominal: Sequence[str] = ()
    header: bool | None = None
    decimal: str | None = setting(None, (".", ","))
    date_format: str | None = None
    encoding: str | None = None
    bad_rows: str = setting("stop", BAD_ROW_RULES)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("ignore", "nominal"):
            names = getattr(self, name)
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
