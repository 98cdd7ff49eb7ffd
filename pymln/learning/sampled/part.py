"""Components whose counts are sampled. `persistent.py` and `weighed.py` have the two ways to draw their chains."""

from __future__ import annotations

from abc import ABC, abstractmethod
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from pymln.grounding.networks.network import Counts
from pymln.inference.mcmc.chains import Chains
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.lanes import ALL, BATCHES, LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.move import Context, Occasion
from pymln.inference.subproblem import Subproblem
from pymln.learning.objective import LossAtPoint, counts_of
from pymln.learning.options import LearningOptions
from pymln.learning.sampled.moments import Draws, Moments
from pymln.logic.database import TRUE, UNKNOWN

_COST_OF_CALLS, _FREE_WORK = 100_000, 1_000_000
_STEPS_FOR_MARGINALS = 16


class Whole(NamedTuple):
    """About the network that a part belongs to."""

    counts: Counts
    observed: np.ndarray
    options: LearningOptions


class SampledPart(ABC):
    """`task` says where the part is in the whole network. Its methods take the weights of the whole."""

    is_weighed = False

    def __init__(self, task: Subproblem, whole: Whole, seed: tuple[int, ...]) -> None:
        self.task, self._whole, self._options = task, whole, whole.options
        network, observed = task.network, whole.observed[task.atoms]
        self._moments = Moments(network, counts_of(whole.counts, task.features), observed == TRUE)
        self.n_disputed = 0  # atoms on which chains last disagreed, with nothing to reconcile them
        self.chains = Chains(network, seed, self._options.chains)
        self.chains.start_apart()
        settled = np.bincount(network.var_of, observed == UNKNOWN)[network.var_of] == 0
        self.chains.state[:, :-1] = np.where(settled, (observed == TRUE) * ALL, self.chains.state[:, :-1])
        if not settled.all():
            satisfy(self.chains, Gibbs(network, np.zeros(network.n_features)))
        self._data = self.chains.world(0, 0) if settled.any() else None
        self._before = self.chains.state.copy()

    def fork(self) -> Self:
        twin = copy(self)
        twin.chains = self.chains.copy()
        return twin

    def undo(self) -> None:
        self.chains.state[:] = self._before

    def at(self, weights: np.ndarray, effort: int) -> LossAtPoint:
        self._before, options = self.chains.state.copy(), self._options
        effort = max(effort, _FREE_WORK // (self._moments.cost + _COST_OF_CALLS))
        n_samples = max(options.min_steps, min(effort, options.max_steps or effort))
        return self._moments.over(self.chains, self._draws(self._context(weights), n_samples)[1], n_samples)

    def marginals(self, weights: np.ndarray) -> np.ndarray:
        """A rough probability for each of the part's atoms. It moves the chains."""
        mixture, draws = self._draws(self._context(weights), _STEPS_FOR_MARGINALS)
        tally = np.zeros((self.task.network.n_atoms, BATCHES), np.float32)
        for step in range(-draws.burn_in, _STEPS_FOR_MARGINALS):
            draws.advance(0)
            if step >= 0:
                mixture.steps(0, 1, tally)
        return tally.sum(axis=1) / (_STEPS_FOR_MARGINALS * LANES)

    @abstractmethod
    def challenged(self, weights: np.ndarray, thorough: bool) -> tuple[list[SampledPart], bool]:
        """The parts that take this one's place, and whether they have other chains or moves."""

    @abstractmethod
    def _draws(self, context: Context, n_samples: int) -> tuple[Mixture, Draws]:
        """The moves under these weights, and how to get samples with them."""

    def _context(self, weights: np.ndarray) -> Context:
        weights = weights[self.task.features]
        return Context(self.chains, weights, Gibbs(self.task.network, weights), self.task.mentions)

    def _mixture(self, context: Context, need: np.ndarray | None) -> Mixture:
        """`need` asks for the stronger moves."""
        mixture = Mixture(context, self._options.sampler or "gibbs", alone=True)
        if need is not None:
            mixture.add_moves(Occasion.SLOW | Occasion.DISAGREEMENT, need)
        return mixture

    def _stepping(self, mixture: Mixture, burn_in: int) -> Draws:
        """The steps between two samples cost about what counting one does, with its calls from Python."""
        steps = max(1, (self._moments.cost + _COST_OF_CALLS) // mixture.cost)
        burn_in = max(burn_in, self._options.min_burn_in)
        return Draws(lambda word: mixture.steps(word, steps), steps * mixture.cost, burn_in)
