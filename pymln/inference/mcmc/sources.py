"""Chains that have done their work on marginals, and go on to give worlds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from pymln.inference.budget import Budget
from pymln.inference.mcmc.chains import CHAINS, Scores, unpack
from pymln.inference.mcmc.controller import Sampling
from pymln.inference.mcmc.estimator import Run
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.mixture import Mixture

if TYPE_CHECKING:
    from pymln.inference.mcmc.modes.pool import Pool

WORDS = CHAINS // LANES
_LEAST_GAP, _GAP_PER_CORRELATION = 3, 2  # steps between two draws from a chain
_LONGEST_GAP_SHARE = 1 / 16  # of the steps that the marginals took; only chains that have not converged need more
_LEAST_VARIANCE = 0.05  # rarer atoms show too little of their correlation
_STEPS_AFTER_POOL = 8
_STILL_SIGMAS, _DRIFTING_SIGMAS = 2.5, 4
_ROUNDING = 1e-9
_WORK_PER_SLICE = 50_000_000


class ChainSource:
    """Draws from every chain, `gap` steps apart. With a pool, each draw starts afresh from that."""

    def __init__(self, mixture: Mixture, gap: int, pool: Pool | None = None) -> None:
        self._mixture, self._gap, self._pool = mixture, gap, pool
        self.work = gap * mixture.cost / WORDS

    @staticmethod
    def of_run(run: Run) -> ChainSource:
        """The spread between chains says how many steps are worth one independent draw, for the slowest atom."""
        mean, _, _, scatter, _ = run.latest
        steps = sum(run.lengths)
        correlation = CHAINS * steps * (scatter**2 / np.maximum(mean * (1 - mean), _LEAST_VARIANCE)).max()
        return ChainSource(
            run.mixture, _LEAST_GAP + ceil(min(_GAP_PER_CORRELATION * correlation, _LONGEST_GAP_SHARE * steps))
        )

    @staticmethod
    def of_pool(pool: Pool, mixture: Mixture) -> ChainSource:
        return ChainSource(mixture, _STEPS_AFTER_POOL, pool)

    def settle(self, steps: int, budget: Budget) -> bool:
        """Step on, for twice as long each time, until whole worlds stop drifting. False if the budget ends first.

        Marginals that are each precise enough may all err the same way, and then a sum over many atoms is far off.
        """
        scores = Scores(self._mixture.chains.network, self._mixture.weights)
        before = self._totals(scores)
        while True:
            self._step(steps, budget)
            after = self._totals(scores)
            change = after - before
            sigmas = np.abs(change.mean(axis=1)) / (change.std(axis=1) / np.sqrt(CHAINS) + _ROUNDING)
            before, steps = after, 2 * steps
            if sigmas.max() < _STILL_SIGMAS or steps * self._mixture.cost > budget.work:
                return bool(sigmas.max() < _DRIFTING_SIGMAS)

    def _totals(self, scores: Scores) -> np.ndarray:
        """float64[2, chain]: the log-weight, and the number of true atoms."""
        states = self._mixture.chains.state[:WORDS]
        return np.hstack([(scores(state)[0].sum(axis=0), unpack(state).sum(axis=0)) for state in states])

    def _step(self, count: int, budget: Budget | None = None) -> None:
        mixture = self._mixture
        size = 1 + _WORK_PER_SLICE // mixture.cost
        for done in range(0, count, size):
            length = min(size, count - done)
            mixture.chains.each(partial(mixture.steps, count=length), length * mixture.cost, WORDS)
            if budget:
                budget.spend(length * mixture.cost)
                if not budget.seconds:
                    return

    def draw(self, words: int) -> np.ndarray:
        """uint64[word, atom]. Words w and w + WORDS come from the same chains."""
        return np.vstack([self._next_words() for _ in range(0, words, WORDS)])[:words]

    def _next_words(self) -> np.ndarray:
        chains = self._mixture.chains
        if self._pool:
            chains.state[:WORDS] = [self._pool.draw(chains.random) for _ in range(WORDS)]
        self._step(self._gap)
        return chains.state[:WORDS, :-1].copy()


class KeptSampling(Sampling):
    """It keeps the chains of the components that are done."""

    def _is_mostly_done(self, index: int) -> bool:
        return False

    def best_runs(self) -> Iterator[tuple[Run, np.ndarray]]:
        """Each run that gave the best estimates of some of its atoms, with a mask of those."""
        for index, run in enumerate(self.runs):
            is_best = self.source[self.owner[run.task.atoms]] == index
            if is_best.any():
                yield run, is_best
