"""The discriminative objective: minus the log-probability of the observed atoms."""

from __future__ import annotations

from copy import copy
from functools import cached_property, partial
from math import hypot, prod

import numpy as np

from pymln.grounding.networks.conditioning import condition
from pymln.grounding.networks.network import Clauses, Counts, Network
from pymln.inference.subproblem import Mentions, no_mentions, renumbered_mentions
from pymln.learning.normaliser import Normaliser
from pymln.learning.objective import LossAtPoint, compact, summed
from pymln.learning.options import LearningOptions
from pymln.learning.pivots import local_counts, pivots
from pymln.logic.database import FALSE, TRUE, UNKNOWN

_HIDDEN_CURVATURE = 0.9  # less than all of it is taken off, so that the Hessian seldom turns indefinite


def observed_literals(observed: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(observed != UNKNOWN)
    return 2 * known + (observed[known] == FALSE)


class Likelihood:
    """`observed` is FALSE, TRUE or UNKNOWN for each atom of the network.

    The loss is log Z less the data's log-weight. With hidden atoms, that log-weight is itself a log Z: that of the
    network conditioned on the observed atoms.
    """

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
        self.free = Normaliser(network, self.counts, observed, mentions, options, (options.seed, part, 0))
        self.hidden: Normaliser | None = None
        if (observed == UNKNOWN).any():
            given = condition(network, observed_literals(observed))
            self.hidden = Normaliser(
                given.network,
                given.transfer.times(self.counts),
                np.full(given.network.n_atoms, UNKNOWN, np.int8),
                partial(renumbered_mentions, mentions, given.variable_of(network)),
                options,
                (options.seed, part, 1),
            )
            # Each normaliser is relative to a world of its own; these are the counts by which the two differ.
            self._gap = self.counts.totals(self.free.reference - given.old_features(self.hidden.reference))

    @cached_property
    def largest_count(self) -> np.ndarray:
        if (self.counts.value == 1).all():
            return np.ones(len(self.parameters))
        largest_count = np.zeros(len(self.parameters))
        np.maximum.at(largest_count, self.counts.parameter, np.abs(self.counts.value))
        return largest_count

    @cached_property
    def n_groundings(self) -> np.ndarray:
        return np.bincount(self.counts.parameter, np.abs(self.counts.value), len(self.parameters))

    def fork(self) -> Likelihood:
        """The same objective, with chains of its own."""
        twin = copy(self)
        twin.free, twin.hidden = self.free.fork(), self.hidden and self.hidden.fork()
        return twin

    @property
    def normalisers(self) -> list[Normaliser]:
        """That of the whole network, and if atoms are hidden, that of the network given the data."""
        return [self.free, self.hidden] if self.hidden else [self.free]

    def undo(self) -> None:
        for normaliser in self.normalisers:
            normaliser.undo()

    def challenge(self, theta: np.ndarray, thorough: bool) -> bool:
        changes = [normaliser.challenge(theta, thorough) for normaliser in self.normalisers if normaliser.sampled]
        return any(changes)

    @cached_property
    def _pseudo(self) -> Likelihood:
        """The pseudo-likelihood is the likelihood of independent variables, each with its neighbours' pull."""
        network, everything = self.network, np.ones(self.network.n_atoms, bool)
        counts = local_counts(pivots(network, self.observed == TRUE)[0], self.counts, everything)
        if prod(counts.shape) < len(counts.value):
            counts = summed(counts)
        apart = network._replace(clauses=Clauses.join([]), origin=network.origin[:0])
        return Likelihood(apart, counts, self.observed, LearningOptions(), keep_parameters=True)

    def at(self, theta: np.ndarray, effort: int = 1) -> LossAtPoint:
        if not effort and self.free.sampled and not self.hidden:
            return self._pseudo.at(theta)
        free = self.free.at(theta, max(effort, 1))
        if not self.hidden:
            return free
        hidden = self.hidden.at(theta, max(effort, 1))
        noises = [point.noise for point in (free, hidden) if point.noise is not None]
        return LossAtPoint(
            free.value - hidden.value + float((theta * self._gap).sum()),
            free.gradient - hidden.gradient + self._gap,
            free.diagonal,
            lambda vector: free.times_hessian(vector) - _HIDDEN_CURVATURE * hidden.times_hessian(vector),
            np.sum(noises, axis=0) if noises else None,
            lambda vector: free.times_hessian(vector) - hidden.times_hessian(vector),
            free.work + hidden.work,
        )

    def measure(self, theta: np.ndarray, work: float | None = None) -> tuple[float, float]:
        """The loss and its standard error, by all that inference has for log Z, within this work or its own bound."""
        free, free_error = self.free.measure(theta, work)
        if not self.hidden:
            return free, free_error
        hidden, hidden_error = self.hidden.measure(theta, work)
        return free - hidden + float((theta * self._gap).sum()), hypot(free_error, hidden_error)
