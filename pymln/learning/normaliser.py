"""The log partition function of one network as a function of the weights, with its derivatives.

Its gradient is the mean of the counts, and its Hessian their covariance. Both are exact on the components that
elimination can solve, and sampled on the others.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from pymln.grounding.networks.network import Counts, Network
from pymln.inference.exact.elimination import Exact
from pymln.inference.subproblem import Mentions, Subproblem
from pymln.learning.objective import LossAtPoint, counts_of
from pymln.learning.options import LEARNING_WIDTH, LearningOptions
from pymln.logic.database import TRUE

if TYPE_CHECKING:
    from pymln.learning.sampled.part import SampledPart

_NUDGE = 1e-6  # of the largest ground weight, for a finite difference
_COST_OF_CALLS, _COST_OF_CELL, _SWEEPS_PER_GRADIENT = 30_000, 10, 20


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
        self.reference = network.features(observed == TRUE)
        self.sampled: list[SampledPart] = []
        exact, self._exact_atoms = Exact(network, options.width(LEARNING_WIDTH)), np.arange(network.n_atoms)
        if exact.solved.all() or options.use_map:
            self._exact = _ExactPart(exact, counts, self.reference)
            return
        from pymln.learning.sampled import part, persistent

        whole = Subproblem.whole(network, self.reference, np.zeros(network.n_features, bool), mentions)
        self._rest = whole.only(~exact.solved)
        self.sampled = [persistent.PersistentPart(self._rest, part.Whole(counts, observed, options), seed)]
        solved = whole.only(exact.solved)
        exact, self._exact_atoms = Exact(solved.network, options.width(LEARNING_WIDTH)), solved.atoms
        self._exact = _ExactPart(exact, counts_of(counts, solved.features), self.reference[solved.features])

    def fork(self) -> Normaliser:
        twin = copy(self)
        twin.sampled = [part.fork() for part in self.sampled]
        return twin

    def undo(self) -> None:
        for part in self.sampled:
            part.undo()

    def challenge(self, theta: np.ndarray, thorough: bool) -> bool:
        weights = self.counts.weights(theta)
        outcomes = [part.challenged(weights, thorough) for part in self.sampled]
        self.sampled = [part for parts, _ in outcomes for part in parts]
        return any(has_changed for _, has_changed in outcomes)

    def at(self, theta: np.ndarray, effort: int) -> LossAtPoint:
        if self.options.use_map:
            return self._at_best_world(self.counts.weights(theta))
        solved = self._exact.at(theta)
        if not self.sampled:
            return solved
        weights = self.counts.weights(theta)
        points = [solved, *(part.at(weights, effort) for part in self.sampled)]
        return LossAtPoint(
            np.nan,
            np.sum([point.gradient for point in points], axis=0),
            np.sum([point.diagonal for point in points], axis=0),
            lambda vector: np.sum([point.times_hessian(vector) for point in points], axis=0),
            np.sum([point.noise for point in points if point.noise is not None], axis=0),
            work=sum(point.work for point in points),
        )

    def measure(self, theta: np.ndarray, work: float | None) -> tuple[float, float]:
        """The value and its standard error."""
        value = self._exact.at(theta).value
        if not self.sampled:
            return value, 0.0
        from pymln.inference.escalation.log_z import approximate_log_z

        weights, rest = self.counts.weights(theta), self._rest
        log_z, error = approximate_log_z(rest._replace(weights=weights[rest.features]), self.options, work)
        return value + log_z - float((weights * self.reference)[rest.features].sum()), error

    @property
    def cost(self) -> float:
        """Roughly the work of a gradient or a Hessian product."""
        return self._exact.cost + _SWEEPS_PER_GRADIENT * sum(len(p.task.network.clauses.lits) for p in self.sampled)

    def marginals(self, theta: np.ndarray, jitter: np.ndarray) -> np.ndarray:
        """A rough probability for each atom, if the sampled features' weights are multiplied by `jitter`."""
        chance, weights = np.zeros(self.network.n_atoms), self.counts.weights(theta)
        chance[self._exact_atoms] = self._exact.expectations(theta)[: len(self._exact_atoms)]
        for part in self.sampled:
            chance[part.task.atoms] = part.fork().marginals(weights * jitter if part.is_weighed else weights)
        return chance

    def _at_best_world(self, weights: np.ndarray) -> LossAtPoint:
        """For the perceptron, whose best world stands for all."""
        from pymln.inference.best_world.solve import best_world
        from pymln.inference.budget import QUICK_WORK

        best = best_world(self.network, weights, self.mentions, self.options, most_work=QUICK_WORK).world
        excess = self.network.features(best) - self.reference
        flat = np.zeros(self.counts.shape[1])
        return LossAtPoint(float((weights * excess).sum()), self.counts.totals(excess), flat, np.zeros_like)


class _ExactPart:
    def __init__(self, exact: Exact, counts: Counts, reference: np.ndarray) -> None:
        self._exact, self._counts, self._reference = exact, counts, reference
        self._squares = counts if (counts.value == 1).all() else counts._replace(value=counts.value**2)
        self.cost = _COST_OF_CALLS + _COST_OF_CELL * (int(exact.tree.cells.sum()) + len(counts.value))

    def expectations(self, theta: np.ndarray) -> np.ndarray:
        return self._exact.expectations(self._counts.weights(theta))[0]

    def at(self, theta: np.ndarray) -> LossAtPoint:
        exact, counts, weights = self._exact, self._counts, self._counts.weights(theta)
        expected, log_z = exact.expectations(weights)

        def times_hessian(vector: np.ndarray) -> np.ndarray:
            """A central difference would cost twice as much and add nothing that matters."""
            direction = counts.weights(vector)
            largest = np.abs(direction).max(initial=0)
            if not largest:
                return np.zeros(len(vector))
            nudge = _NUDGE / largest
            return counts.totals(1 / nudge * (exact.expectations(weights + nudge * direction)[0] - expected))

        value = log_z - float((weights * self._reference).sum())
        gradient = counts.totals(expected - self._reference)
        return LossAtPoint(value, gradient, self._squares.totals(expected * (1 - expected)), times_hessian)
