"""The discriminative objective: minus the log-probability of the observed atoms."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pymln.grounding.network import Clauses, Counts, Network
from pymln.inference.exact.elimination import Exact
from pymln.inference.subproblem import Mentions, mentions_within, no_mentions
from pymln.learning.objective import LossAtPoint, compact
from pymln.learning.options import LEARNING_WIDTH, LearningOptions
from pymln.learning.pivots import local_counts, pivots
from pymln.logic.database import FALSE, TRUE, UNKNOWN

if TYPE_CHECKING:
    from pymln.learning.sampled import SampledMoments

_NUDGE = 1e-6
_HIDDEN_CURVATURE = 0.9  # less than all of it is taken off, so that the Hessian seldom turns indefinite


class Likelihood:
    """`observed` is FALSE, TRUE or UNKNOWN for each atom of the network. Unknown atoms are summed out."""

    def __init__(
        self,
        network: Network,
        counts: Counts,
        observed: np.ndarray,
        options: LearningOptions,
        mentions: Mentions = no_mentions,
        part: int = 0,
        keep_parameters: bool = False,
    ) -> None:
        self.network, self.observed, self.options, self.mentions = network, observed, options, mentions
        self.parameters: np.ndarray
        self.parameters, self.counts = (np.arange(counts.shape[1]), counts) if keep_parameters else compact(counts)
        self.hidden = bool((observed == UNKNOWN).any())
        self.exact = Exact(network, options.width(LEARNING_WIDTH))
        ones = bool((counts.value == 1).all())
        self._squares = self.counts if ones else self.counts._replace(value=counts.value**2)
        self._data = network.features(observed == TRUE)
        self._solved = self.exact.solved[network.feature_variable()]
        self._samplers: list[SampledMoments] = []
        if not (self.exact.solved.all() or options.use_map):
            from pymln.learning.sampled import SampledMoments

            rest = ~self.exact.solved
            for clamped in range(1 + self.hidden):
                seed = (options.seed, part, clamped)
                moments = SampledMoments(
                    network, rest, self.counts, observed, mentions_within(mentions, rest), options, seed
                )
                self._samplers.append(moments)

    @cached_property
    def largest_count(self) -> np.ndarray:
        largest_count = np.ones(len(self.parameters))
        if self._squares is not self.counts:
            largest_count[:] = 0
            np.maximum.at(largest_count, self.counts.parameter, np.abs(self.counts.value))
        return largest_count

    @cached_property
    def n_groundings(self) -> np.ndarray:
        return np.bincount(self.counts.parameter, np.abs(self.counts.value), len(self.parameters))

    def fork(self) -> Likelihood:
        """The same objective, with chains of its own."""
        twin = copy(self)
        twin._samplers = list(map(copy, self._samplers))
        for sampler in twin._samplers:
            sampler.chains = sampler.chains.copy()
        return twin

    def undo(self) -> None:
        for sampler in self._samplers:
            sampler.undo()

    def _clamped(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Weights that hold the observed atoms in place, and what they add to the observed world's log-weight."""
        network, size = self.network, np.abs(weights)
        lengths = np.diff(network.clauses.start[: network.n_soft + 1])
        variable = network.var_of[network.clauses.lits[: lengths.sum()] >> 1]
        pull = np.bincount(variable, np.repeat(size[network.n_atoms :], lengths), 1).max() + size.max(initial=0)
        clamp, boolean = 50 + 4 * pull, (np.diff(network.var_start) == 1)[network.var_of]
        raised, clamped = (self.observed == TRUE) & boolean, weights.copy()
        clamped[: network.n_atoms] += clamp * (raised.astype(np.float64) - (self.observed == FALSE))
        return clamped, clamp * float((raised & self._solved[: network.n_atoms]).sum())

    @cached_property
    def _pseudo(self) -> Likelihood:
        """The pseudo-likelihood is the likelihood of independent variables, each with its neighbours' pull."""
        network, everything = self.network, np.ones(self.network.n_atoms, bool)
        counts = local_counts(pivots(network, self.observed == TRUE)[0], self.counts, everything)
        apart = network._replace(clauses=Clauses.join([]), origin=network.origin[:0])
        return Likelihood(apart, counts, self.observed, LearningOptions(), keep_parameters=True)

    def at(self, theta: np.ndarray, effort: int = 1) -> LossAtPoint:
        if not effort and self._samplers and not self.hidden:
            return self._pseudo.at(theta)
        weights = self.counts.weights(theta)
        worlds, offset = [weights], 0.0
        if self.hidden:
            clamped, offset = self._clamped(weights)
            worlds.append(clamped)
        if self.options.use_map:
            return self._at_best_worlds(worlds)
        solved = [self.exact.expectations(w) for w in worlds]
        expected, log_z = solved[0]
        data, log_data = solved[1] if self.hidden else (self._data * self._solved, float((weights * self._data).sum()))
        value, gradient = log_z - log_data + offset, self.counts.totals(expected - data)
        diagonal = self._squares.totals(expected * (1 - expected))
        sampled = [sampler.at(w, max(effort, 1)) for sampler, w in zip(self._samplers, worlds)]
        shares = (1.0, -_HIDDEN_CURVATURE)

        def times_hessian(vector: np.ndarray) -> np.ndarray:
            """For solved components, a central difference would cost twice as much and add nothing that matters."""
            product = sum(share * point.times_hessian(vector) for share, point in zip(shares, sampled))
            direction = self.counts.weights(vector)
            if not (largest := np.abs(direction).max(initial=0)) or not self.exact.solved.any():
                return product + np.zeros(len(vector))
            nudge = _NUDGE / largest
            moved = (self.exact.expectations(w + nudge * direction)[0] - at[0] for w, at in zip(worlds, solved))
            return product + self.counts.totals(sum(share / nudge * change for share, change in zip(shares, moved)))  # type: ignore[arg-type]

        if not sampled:
            return LossAtPoint(value, gradient, diagonal, times_hessian)
        gradient += sampled[0].gradient - (sampled[1].gradient if self.hidden else 0)
        noise = sum(point.noise for point in sampled)  # type: ignore[misc]
        return LossAtPoint(np.nan, gradient, diagonal + sampled[0].diagonal, times_hessian, noise)  # type: ignore[arg-type]

    def _at_best_worlds(self, worlds: list[np.ndarray]) -> LossAtPoint:
        """The perceptron's loss, in which best worlds stand for expectations."""
        from pymln.inference.best_world.solve import best_world

        best = [self.network.features(best_world(self.network, w, self.mentions, self.options).world) for w in worlds]
        excess = best[0] - (best[1] if self.hidden else self._data)
        flat = np.zeros(len(self.parameters))
        return LossAtPoint(float((worlds[0] * excess).sum()), self.counts.totals(excess), flat, np.zeros_like)
