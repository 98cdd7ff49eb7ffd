"""What a user can ask of the search for formulas."""

from __future__ import annotations

from dataclasses import dataclass

from pymln.inference.options import Options
from pymln.support.settings import Settings, setting


@dataclass(frozen=True)
class StructureOptions(Settings):
    max_formulas: int = setting(50, int, 0)
    max_literals: int = setting(6, int, 1)
    max_variables: int | None = setting(None, int, 1)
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
