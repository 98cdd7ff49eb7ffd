"""What a user can ask of inference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pymln.support.settings import Settings, setting

DEFAULT_PRECISION = 0.005
DEFAULT_WIDTH = 20
SAMPLERS = ("gibbs", "mcsat", "tempering")


@dataclass(frozen=True)
class Options(Settings):
    exact_width: int | None = setting(None, int, 0, 26)
    sampler: str | None = setting(None, (*SAMPLERS, "bp"))
    precision: float = setting(DEFAULT_PRECISION, float, 0, 1)
    max_steps: int | None = setting(None, int, 1)
    min_steps: int = setting(0, int, 0)
    min_burn_in: int = setting(0, int, 0)
    max_seconds: float | None = setting(None, float, 0)
    chains: int = setting(128, int, 1, 1 << 16)
    seed: int = setting(2350877, int)
    tolerance: float = setting(1e-4, float, 0)
    calm_iterations: int = setting(20, int, 1)
    tries: int = setting(1, int, 1)
    max_flips: int = setting(1_000_000, int, 0, 1 << 60)
    prove: bool = setting(False, bool)
    lazy: bool = setting(False, bool)
    memory: int | None = setting(None, int, 1)
    scheduler: Any = setting(None, object)

    @property
    def effort(self) -> float:
        """By how much a finer precision than the default multiplies the bounds on work."""
        return max(1.0, DEFAULT_PRECISION / (self.precision or DEFAULT_PRECISION)) ** 2

    def width(self, default: int = DEFAULT_WIDTH) -> int:
        return default if self.exact_width is None else self.exact_width
