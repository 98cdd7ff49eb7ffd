"""Importance sampling from mini-buckets: how large to make them, how long to sample, and whether to believe it.

Tables grow in a few stages, until a pilot round says that sampling will reach the precision in the work that is left.
Errors come from the spread between independent groups of batches. They say nothing of worlds that were never drawn, but
the bound does: worlds with a share s of Z are drawn with a chance of at least s * Z / bound.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, Unsatisfiable
from pymln.inference.exact.watching import Check, no_check, run_watched
from pymln.inference.exact.wide.factors import Factors
from pymln.inference.exact.wide.nodes import Nodes, arrange
from pymln.inference.exact.wide.orders import search_order
from pymln.inference.minibucket.bound import tighten, tightening_work
from pymln.inference.minibucket.particles import PARTICLES, Batch, Proposal, draw_batch, tally

_GROUPS, _JOBS = 32, 2
_PREPARING_SHARE, _ORDERING_SHARE, _PILOT_SHARE = 0.05, 0.02, 0.15  # of the work allowed
_USEFUL_CELLS = 2.0**56  # the search for an order stops early beyond this
_FIRST_CELLS, _MOST_CELLS = 1 << 12, 1 << 26
_STAGE_SHARES = (0.03, 0.4)  # of the work allowed, for the tables after the first
_WORK_PER_ARRANGED_TABLE, _WORK_PER_TALLIED_CELL = 5000, 40
_BYTES_PER_NUMBER = 8
_HOPELESS_GAPS = (60.0, 30.0)  # between the bound and log Z after each stage, which larger tables will not close
_DRAWS_PER_BOUND = 5.0  # trust needs this many draws for each time that Z goes into the bound
_TRUSTED_LOG_Z_ERROR = 0.1
_ROUND_GROWTH = 0.5


class Weighted(NamedTuple):
    mean: np.ndarray  # float64[feature]: never 0 or 1. Only atoms and wanted clauses are meaningful
    error: np.ndarray  # float64[feature]: the standard error
    log_z: float
    log_z_error: float
    upper_bound: float  # on log Z, for certain
    effective_samples: float
    trusted: bool
    work: float  # spent


def importance_sample(
    network: Network,
    weights: np.ndarray,
    wanted: np.ndarray,
    most_work: float,
    memory: int,
    precision: float,
    seed: int = 0,
    check: Check = no_check,
) -> Weighted | None:
    """None if the network is too dense or large, or no world was drawn. Raises Unsatisfiable if the bound is 0."""
    factors = next(Factors.ways_to_write(network, _PREPARING_SHARE * most_work), None)
    order = factors and search_order(factors, _USEFUL_CELLS, _ORDERING_SHARE * most_work, seed)
    if not factors or not order:
        return None
    run = _Run(factors, order.variables, weights, wanted, most_work, memory, seed, check)
    run.spent += order.work
    sampler = run.pilot(_FIRST_CELLS, _STAGE_SHARES[0] * most_work)
    for share, hopeless_gap in zip(_STAGE_SHARES, _HOPELESS_GAPS):
        if not sampler or run.work_needed(sampler, precision) < share * most_work:
            break
        if sampler.has_worlds() and sampler.gap() > hopeless_gap:
            return run.result(sampler)
        growth = share * most_work / tightening_work(sampler.proposal.nodes)[0]
        if growth > 2:
            sampler = run.pilot(min(sampler.most_cells * growth, _MOST_CELLS), share * most_work) or sampler
    if not sampler:
        return None
    while sampler.has_worlds() and run.work_needed(sampler, precision) > 0:
        affordable = int((most_work - run.spent) / sampler.round_work)
        if affordable < 1 or not sampler.could_be_trusted(affordable):
            break
        run.sample(sampler, min(affordable, max(1, int(_ROUND_GROWTH * sampler.rounds))))
    return run.result(sampler)


class _Sampler:
    """The tallies of one proposal. In a round, each group draws one batch."""

    def __init__(
        self, factors: Factors, proposal: Proposal, bound: float, most_cells: float, n_tallied: int, seeds: np.ndarray
    ) -> None:
        self._factors, self._n_tallied, self._seeds = factors, n_tallied, seeds
        self.proposal, self.bound, self.most_cells, self.rounds = proposal, bound, most_cells, 0
        self.round_work = _round_work(factors, proposal, n_tallied)
        self._log_mass = np.full(_GROUPS, -inf)  # the sum of a group's estimates of Z, over the bound
        self._means = np.zeros((_GROUPS, factors.original.n_features))

    def job(self, number: int, rounds: int) -> Iterator[float]:
        nodes, first_cell = self.proposal.nodes, self._factors.first_cell
        batch, laws = Batch.of(nodes.cards), np.ones(first_cell[-1])
        for done, group in enumerate(np.tile(np.arange(number, _GROUPS, _JOBS), rounds), 1):
            log_ratio = draw_batch(self.proposal, batch, self._seeds[group])
            if log_ratio > -inf:
                laws[: first_cell[self._n_tallied]] = 0.0
                tally(nodes, batch, self._n_tallied, laws)
                self._log_mass[group] = np.logaddexp(self._log_mass[group], log_ratio)
                share = np.exp(log_ratio - self._log_mass[group])
                self._means[group] += share * (self._factors.expected(laws) - self._means[group])
            yield done * _JOBS / (rounds * _GROUPS)

    def has_worlds(self) -> bool:
        return bool(self._log_mass.max() > -inf)

    def gap(self) -> float:
        """From the estimate of log Z up to the bound."""
        return log(self.rounds * _GROUPS) - float(np.logaddexp.reduce(self._log_mass))

    def rounds_to_trust(self) -> float:
        by_bound = _DRAWS_PER_BOUND * np.exp(min(self.gap(), 700)) / (_GROUPS * PARTICLES)
        return max(by_bound, self.rounds * (self._log_z_error() / _TRUSTED_LOG_Z_ERROR) ** 2)

    def could_be_trusted(self, more_rounds: int) -> bool:
        """Generously, since the forecast is noisy."""
        return self.rounds_to_trust() <= 4 * (self.rounds + more_rounds)

    def _shares(self) -> np.ndarray:
        return np.exp(self._log_mass - np.logaddexp.reduce(self._log_mass))

    def _log_z_error(self) -> float:
        return float(self._shares().std(ddof=1)) * sqrt(_GROUPS)

    def estimate(self, work: float) -> Weighted:
        shares, log_z_error = self._shares()[:, None], self._log_z_error()
        effective = 1 / (log_z_error**2 + 1 / (self.rounds * _GROUPS * PARTICLES))
        mean = (shares * self._means).sum(axis=0)
        # The jackknife: how far the mean moves without each group. Unlike the plain spread, it sees a dominant one.
        moves = shares / np.maximum(1 - shares, 1 / _GROUPS) * (self._means - mean)
        unseen = 1 / effective  # what is rarer than this may never have been drawn
        error = np.minimum(np.sqrt((moves**2).sum(axis=0) + unseen**2), 0.5)
        trusted = bool(self.rounds >= self.rounds_to_trust())
        half_a_draw = 0.5 / (self.rounds * _GROUPS * PARTICLES)
        mean = np.clip(mean, half_a_draw, 1 - half_a_draw)
        return Weighted(mean, error, self.bound - self.gap(), log_z_error, self.bound, effective, trusted, float(work))


def _round_work(factors: Factors, proposal: Proposal, n_tallied: int) -> float:
    tallying = _WORK_PER_TALLIED_CELL * int(factors.first_cell[-1])
    return (proposal.batch_work(n_tallied) + tallying) * _GROUPS / _JOBS


class _Run:
    """One call's inputs, and the work that it has spent."""

    def __init__(
        self,
        factors: Factors,
        order: np.ndarray,
        weights: np.ndarray,
        wanted: np.ndarray,
        most_work: float,
        memory: int,
        seed: int,
        check: Check,
    ) -> None:
        self._factors, self._order, self._wanted, self._check = factors, order, wanted, check
        self._most_work, self._memory, self._random = most_work, memory, np.random.default_rng(seed)
        self._cells, self._constant = factors.log_weights(weights)
        self._n_tallied = len(factors.scopes if wanted[factors.original.n_atoms :].any() else factors.cards)
        self.spent = 0.0

    def _report(self, more_work: float = 0.0) -> None:
        self._check(min((self.spent + more_work) / self._most_work, 1.0))

    def _arrange(self, most_cells: float, most_work: float) -> tuple[Nodes, float] | None:
        """The largest mini-buckets, up to this size, that the work and memory allow."""
        while most_cells >= 2 and self.spent + most_work < self._most_work:
            self._report()
            nodes = arrange(self._factors, self._order, most_cells=most_cells)
            self.spent += _WORK_PER_ARRANGED_TABLE * len(nodes.size)
            numbers, laws = nodes.room()
            growing, fixed = tightening_work(nodes)
            if self.spent + fixed + most_work > self._most_work:  # smaller tables would only add to the fixed part
                return None
            # Messages and replies, and the messages of the stage before.
            excess = max(growing / most_work, _BYTES_PER_NUMBER * (3 * numbers + laws) / self._memory)
            if excess <= 1:
                return nodes, most_cells
            most_cells /= max(excess, 2)
        return None

    def pilot(self, most_cells: float, most_work: float) -> _Sampler | None:
        """A sampler that has drawn one round, or None if that cannot be afforded."""
        if not (arranged := self._arrange(most_cells, most_work)):
            return None
        nodes, most_cells = arranged
        proposal = Proposal.of(nodes, np.empty(0), self._order)
        if _round_work(self._factors, proposal, self._n_tallied) > _PILOT_SHARE * self._most_work:
            return None
        numbers, bound = tighten(nodes, self._cells, self._report)
        self.spent += sum(tightening_work(nodes))
        if bound == -inf:
            raise Unsatisfiable(self._factors.original.origin)
        seeds = self._random.integers(1 << 63, size=(_GROUPS, 1), dtype=np.uint64)
        proposal = proposal._replace(numbers=numbers)
        sampler = _Sampler(self._factors, proposal, bound + self._constant, most_cells, self._n_tallied, seeds)
        self.sample(sampler, 1)
        return sampler

    def sample(self, sampler: _Sampler, rounds: int) -> None:
        work = rounds * sampler.round_work
        run_watched([sampler.job(number, rounds) for number in range(_JOBS)], lambda share: self._report(share * work))
        sampler.rounds += rounds
        self.spent += work

    def work_needed(self, sampler: _Sampler, precision: float) -> float:
        """The forecast of further work, until the result is precise and trusted."""
        if not sampler.has_worlds() or precision <= 0:
            return inf
        largest = sampler.estimate(self.spent).error[self._wanted].max(initial=0.0)
        rounds = max(sampler.rounds * (largest / precision) ** 2, sampler.rounds_to_trust())
        return (rounds - sampler.rounds) * sampler.round_work

    def result(self, sampler: _Sampler) -> Weighted | None:
        return sampler.estimate(self.spent) if sampler.has_worlds() else None
