"""What a user can ask of the search for formulas."""

from __future__ import annotations

import time
from dataclasses import dataclass
from math import inf

from pymln.inference.options import Options
from pymln.support.settings import Settings, setting


@dataclass(frozen=True)
class StructureOptions(Settings):
    max_formulas: int = setting(50, int, 0)
    max_literals: int = setting(6, int, 1)
    max_variables: int = setting(6, int, 1)
    penalty: float = setting(0.01, float, 0)
    min_weight: float = setting(0.01, float, 0)
    beam_size: int = setting(5, int, 1)
    prior: bool = setting(True, bool)
    prior_mean: float | None = setting(None, float, -1e15, 1e15)
    prior_stddev: float | None = setting(None, float, 1e-9, 1e15)
    from_empty: bool = setting(False, bool)
    time_limit: float | None = setting(None, float, 0)
    seed: int = setting(Options.seed, int)

    @property
    def price_factor(self) -> float:
        """`penalty` is on Alchemy's scale, where its default stands for ours."""
        return self.penalty / StructureOptions.penalty

    def deadline(self) -> float:
        """By `time.monotonic`, for a run that starts now."""
        return time.monotonic() + (inf if self.time_limit is None else self.time_limit)


def share_of_time(deadline: float, share: float) -> float:
    """The deadline of a step that may take this share of the time that is left."""
    now = time.monotonic()
    return now + share * (deadline - now)
