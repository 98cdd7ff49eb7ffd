"""Random worlds. Each component goes through the same escalation as its marginals do, and is then drawn by the method
that settled it: elimination, chains, or the weighted chains that annealing left in each mode.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pymln.inference.budget import Budget
from pymln.inference.escalation.keeper import Keeper
from pymln.inference.escalation.probabilities import approximate
from pymln.inference.exact.elimination import Exact
from pymln.inference.findings import Findings
from pymln.inference.jobs import Job
from pymln.inference.mcmc.chains import CHAINS, pack
from pymln.inference.mcmc.estimator import Guide
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.sources import ChainSource, KeptSampling
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem

if TYPE_CHECKING:
    from pymln.inference.exact.thorough import ExactPlan
    from pymln.inference.mcmc.modes.weighing import Weighed, Weighing

_WORK_PER_DRAWN_VARIABLE = 15
_WORDS_IN_STOCK, _ATOM_WORDS_IN_STOCK = 192, 1 << 18  # at most, of each
_UNMIXED_ERROR = 0.02  # of a marginal: chains that end above it may still be drifting
_FIRST_TIME_SHARE, _SETTLING_SHARE = 0.6, 0.5  # for the marginals; of the usual bound on work
_STREAM = 1 << 21  # of random numbers, which no sampler uses


class _Source(NamedTuple):
    draw: Callable[[int], np.ndarray]  # uint64[word, atom], for a number of words
    atoms: np.ndarray  # their numbers in the whole task
    is_used: np.ndarray  # bool[atom]
    work: float  # per word
    error: np.ndarray | float = 0.0  # per atom: the part of its marginal's that all draws share
    is_exact: bool = False
    settle: Callable[[Budget], bool] | None = None  # to call before the first draw; False if chains still drift


class _Stock:
    """Any number of draws cost a dear plan one pass, so it makes many at a time."""

    def __init__(self, plan: ExactPlan, part: Subproblem, random: np.random.Generator) -> None:
        self._plan, self._weights, self._random = plan, part.weights, random
        self._words = np.empty((0, part.network.n_atoms), np.uint64)
        self.batch = max(1, min(_WORDS_IN_STOCK, _ATOM_WORDS_IN_STOCK // part.network.n_atoms))

    def draw(self, words: int) -> np.ndarray:
        if len(self._words) < words:
            count = max(words, self.batch)
            worlds = self._plan.draw(self._weights, LANES * count, self._random)
            self._words = pack(worlds.reshape(count, LANES, -1).swapaxes(1, 2).copy())
        drawn, self._words = np.split(self._words, [words])
        return drawn


class _SourceKeeper(Keeper):
    """Jobs that run at once have different atoms. For any one atom, the latest source is the best."""

    needs_worlds = True

    def __init__(self, atoms: np.ndarray, sources: list[_Source], random: np.random.Generator) -> None:
        self._atoms, self._sources, self._random = atoms, sources, random

    def within(self, part: Subproblem) -> Keeper:
        return _SourceKeeper(self._atoms[part.atoms], self._sources, self._random)

    def sample(self, job: Job, spare_work: float, guide: Guide | None = None) -> Findings:
        sampling = KeptSampling(job, spare_work, guide)
        findings = sampling.finish()
        for run, is_best in sampling.best_runs():
            chains, atoms = ChainSource.of_run(run), self._atoms[job.part.atoms[run.task.atoms]]
            settle = partial(chains.settle, ceil(run.steps / 2))
            self._sources.append(_Source(chains.draw, atoms, is_best, chains.work, settle=settle))
        return findings

    def solved(self, part: Subproblem, plan: ExactPlan) -> None:
        stock, atoms = _Stock(plan, part, self._random.spawn(1)[0]), self._atoms[part.atoms]
        work = plan.work / stock.batch
        self._sources.append(_Source(stock.draw, atoms, np.ones(len(atoms), bool), work, is_exact=True))

    def weighed(self, weighing: Weighing, found: Weighed, mixture: Mixture) -> None:
        pool = weighing.pool()
        chains = ChainSource.of_pool(pool, mixture)
        self._sources.append(_Source(chains.draw, self._atoms, found.trusted[pool.owner], chains.work, found.error))


class Draws:
    """Worlds of a whole network, 64 to a word. The arrays have an entry for each atom."""

    def __init__(self, task: Subproblem, options: Options) -> None:
        network = task.network
        task = task._replace(wanted=np.arange(network.n_features) < network.n_atoms).on_its_own()
        exact, random = Exact(network, options.width()), np.random.default_rng([options.seed % 2**64, _STREAM])
        budget = Budget.for_marginals(options)
        atoms, sources, self.steps = np.arange(network.n_atoms), list[_Source](), 0
        self.doubted = np.zeros(network.n_atoms, bool)
        self.shared_error = np.zeros(network.n_atoms)  # that no number of draws removes
        self.is_exact = exact.solved[network.var_of]
        if exact.solved.any():
            work = LANES * _WORK_PER_DRAWN_VARIABLE * exact.solved.sum()
            sources.append(
                _Source(partial(exact.draw, task.weights, random), atoms, self.is_exact.copy(), work, 0, True)
            )
        if not exact.solved.all():
            rest, here = (
                task.only(~exact.solved),
                replace(budget.timed(options, _FIRST_TIME_SHARE), chains=CHAINS, scheduler=None),
            )
            found = approximate(rest, here, _SourceKeeper(atoms, sources, random))
            self.doubted[rest.atoms] = found.doubted | (found.error > max(2 * options.precision, _UNMIXED_ERROR))
            self.shared_error[rest.atoms] = found.error * (found.doubted | (found.error > options.precision))
            self.steps = found.steps
        self._sources = self._latest(sources)
        self.work = sum(source.work for source in self._sources)  # per word
        self._settle(budget.part(0 if options.max_steps else _SETTLING_SHARE * budget.work))

    def _settle(self, budget: Budget) -> None:
        """Each source has an equal share of the work that is left, and one look in any case."""
        unsettled = [(source.settle, source.atoms[source.is_used]) for source in self._sources if source.settle]
        for done, (settle, atoms) in enumerate(unsettled):
            self.doubted[atoms] |= not settle(budget.part(budget.work / (len(unsettled) - done)))

    def _latest(self, sources: list[_Source]) -> list[_Source]:
        """Give each atom its last source, and drop the sources that are left with none."""
        is_taken, latest = np.zeros(len(self.doubted), bool), []
        for source in reversed(sources):
            is_used = source.is_used & ~is_taken[source.atoms]
            own = source.atoms[is_used]
            is_taken[own], self.is_exact[own] = True, source.is_exact
            self.shared_error[own] += (is_used * source.error)[is_used]
            if len(own):
                latest.append(source._replace(is_used=is_used))
        return latest

    def draw(self, words: int) -> np.ndarray:
        """uint64[word, atom + 1], like chains' states. One chain's draws are in the same bit of every other word."""
        states = np.zeros((words, len(self.doubted) + 1), np.uint64)
        for source in self._sources:
            states[:, source.atoms[source.is_used]] = source.draw(words)[:, source.is_used]
        return states
