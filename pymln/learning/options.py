"""What a user can ask of learning."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from math import inf

from pymln.inference.options import Options
from pymln.support.settings import setting

# What an option of None stands for, where that depends on the kind of learning.
LEARNING_WIDTH = 12  # elimination runs hundreds of times here, so it has to be cheaper than in inference
DISCRIMINATIVE_MIN_GAIN, GENERATIVE_MIN_GAIN = 1e-8, 1e-11
DISCRIMINATIVE_STDDEV, GENERATIVE_STDDEV = 2.0, 100.0
GENERATIVE_ITERATIONS = 10_000


@dataclass(frozen=True)
class LearningOptions(Options):
    """The options of inference apply to the inference inside discriminative learning."""

    generative: bool = setting(False, bool)
    optimiser: str | None = setting(None, ("cg", "newton", "perceptron"))
    use_map: bool = setting(False, bool)
    iterations: int | None = setting(None, int, 0)
    time_limit: float | None = setting(None, float, 0)
    min_gain: float | None = setting(None, float, 0)
    learning_rate: float | None = setting(None, float, 0)
    momentum: float = setting(0.0, float, 0, 1)
    per_weight_rates: bool = setting(True, bool)
    prior: bool = setting(True, bool)
    prior_mean: float | None = setting(None, float, -1e15, 1e15)
    prior_stddev: float | None = setting(None, float, 1e-9, 1e15)
    unit_clauses: bool = setting(True, bool)
    equal_predicates: bool = setting(True, bool)
    with_em: bool = setting(False, bool)
    query_evidence: bool = setting(False, bool)

    @property
    def asks_for_the_optimum(self) -> bool:
        """Whether the user has named an optimiser or a prior, and so gets its optimum even if that predicts badly."""
        named = (self.optimiser, self.prior_mean, self.prior_stddev)
        return self.use_map or not self.prior or any(choice is not None for choice in named)

    @property
    def has_fixed_rate(self) -> bool:
        return self.use_map or (self.optimiser == "perceptron" and self.learning_rate is not None)

    def deadline(self) -> float:
        """By `time.monotonic`, for a run that starts now."""
        return time.monotonic() + (inf if self.time_limit is None else self.time_limit)

    def until(self, deadline: float) -> LearningOptions:
        return self if deadline == inf else replace(self, time_limit=max(deadline - time.monotonic(), 0.0))
