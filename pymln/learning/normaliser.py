"""The log partition function of one network as a function of the weights, with its derivatives.

Its gradient is the mean of the counts, and its Hessian their covariance. Both are exact on the components that
elimination can solve, and sampled on the others.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from pymln.grounding.network import Counts, Network
from pymln.inference.exact.elimination import Exact
from pymln.inference.subproblem import Mentions, mentions_within
from pymln.learning.objective import LossAtPoint
from pymln.learning.options import LEARNING_WIDTH, LearningOptions
from pymln.logic.database import TRUE

if TYPE_CHECKING:
    from pymln.learning.sampled import SampledMoments

_NUDGE = 1e-6  # of the largest ground weight, for a finite difference


class Normaliser:
    """log Z less the log-weight of a `reference` world, in which the atoms that are TRUE in `observed` hold."""

    def __init__(
        self,
        network: Network,
        counts: Counts,
        observed: np.ndarray,
        mentions: Mentions,
        options: LearningOptions,
        seed: tuple[int, ...],
    ) -> None:
        self.network, self.counts, self.mentions, self.options = network, counts, mentions, options
        self.exact = Exact(network, options.width(LEARNING_WIDTH))
        self.reference = network.features(observed == TRUE)
        self._solved_reference = self.reference * self.exact.solved[network.feature_variable()]
        self._squares = counts if (counts.value == 1).all() else counts._replace(value=counts.value**2)
        self.sampler: SampledMoments | None = None
        if not (self.exact.solved.all() or options.use_map):
            from pymln.learning import sampled

            rest = ~self.exact.solved
            within = mentions_within(mentions, rest)
            self.sampler = sampled.SampledMoments(network, rest, counts, observed, within, options, seed)

    def fork(self) -> Normaliser:
        twin = copy(self)
        if self.sampler:
            twin.sampler = copy(self.sampler)
            twin.sampler.chains = self.sampler.chains.copy()
        return twin

    def undo(self) -> None:
        if self.sampler:
            self.sampler.undo()

    def at(self, theta: np.ndarray, effort: int) -> LossAtPoint:
        weights = self.counts.weights(theta)
        if self.options.use_map:
            return self._at_best_world(weights)
        solved = self._solved_part(weights)
        if not self.sampler:
            return solved
        sampled = self.sampler.at(weights, effort)
        return LossAtPoint(
            np.nan,
            solved.gradient + sampled.gradient,
            solved.diagonal + sampled.diagonal,
            lambda vector: sampled.times_hessian(vector) + solved.times_hessian(vector),
            sampled.noise,
        )

    def _solved_part(self, weights: np.ndarray) -> LossAtPoint:
        expected, log_z = self.exact.expectations(weights)

        def times_hessian(vector: np.ndarray) -> np.ndarray:
            """A central difference would cost twice as much and add nothing that matters."""
            direction = self.counts.weights(vector)
            largest = np.abs(direction).max(initial=0)
            if not largest or not self.exact.solved.any():
                return np.zeros(len(vector))
            nudge = _NUDGE / largest
            return self.counts.totals(1 / nudge * (self.exact.expectations(weights + nudge * direction)[0] - expected))

        value = log_z - float((weights * self.reference).sum())
        gradient = self.counts.totals(expected - self._solved_reference)
        return LossAtPoint(value, gradient, self._squares.totals(expected * (1 - expected)), times_hessian)

    def _at_best_world(self, weights: np.ndarray) -> LossAtPoint:
        """For the perceptron, whose best world stands for all."""
        from pymln.inference.best_world.solve import best_world
        from pymln.inference.budget import QUICK_WORK

        best = best_world(self.network, weights, self.mentions, self.options, most_work=QUICK_WORK).world
        excess = self.network.features(best) - self.reference
        flat = np.zeros(self.counts.shape[1])
        return LossAtPoint(float((weights * excess).sum()), self.counts.totals(excess), flat, np.zeros_like)
