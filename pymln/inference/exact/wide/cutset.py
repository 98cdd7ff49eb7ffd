"""Elimination with cutset conditioning (Pearl, 1986): once for each joint value of a few variables, a case.

Fixing a variable shrinks the tables that have it and repeats the others, so the variables that are in all large tables
cost next to nothing. They are chosen greedily, until the messages fit in memory and more would not save work. The cases
are dealt out to two jobs, whatever the number of threads. Where the large tables have little in common, `segments.py`
saves memory more cheaply.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import exp, inf, prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Unsatisfiable
from pymln.inference.exact.watching import Check, no_check, run_watched
from pymln.inference.exact.wide.factors import Factors
from pymln.inference.exact.wide.nodes import Nodes, arrange
from pymln.inference.exact.wide.segments import Segment, depth_first, in_segments
from pymln.inference.exact.wide.tiles import Workspace, choose_values, pass_down, pass_up, work_of

_JOBS = 2
_BYTES_PER_NUMBER = 8
_WORK_PER_NUMBER = 10.0  # of touching fresh memory
_WORK_PER_CASE, _WORK_PER_FACTOR_CELL = 100_000, 4.0
_WORK_PER_CALL = 2e8
_UPWARD_SHARE = 0.45  # of the work of both passes
_WORTH_FORGETTING = 1 << 27  # bytes
_SPARE_ROOM = 1.25  # for what the greedy choice leaves out of its count
_WORTH_A_VARIABLE = 0.93  # of the work without it
_TINY = 1e-300
_NO_SEED, _NO_NODES = np.empty(0, np.uint64), np.empty(0, np.int64)


def plan_cutset(factors: Factors, order: np.ndarray, most_work: float, memory: int) -> CutsetPlan | None:
    nodes, cutset = arrange(factors, order), list[int]()
    plans = []
    if _BYTES_PER_NUMBER * sum(nodes.room()) > min(memory, _WORTH_FORGETTING):
        plans.append(CutsetPlan(factors, *in_segments(arrange(factors, depth_first(nodes))), []))
    # Nodes gather their inputs differently once they are smaller, so the forecast is made afresh after each choice.
    while more := _more_to_fix(nodes, prod(factors.cards[cutset].tolist()), factors, most_work, memory):
        cutset += more
        nodes = arrange(factors, order, cutset)
    plans.append(CutsetPlan(factors, nodes, [Segment.whole(nodes)], cutset))
    possible = [plan for plan in plans if plan.work <= most_work and plan.memory <= memory]
    return min(possible, key=lambda plan: plan.work, default=None)


def _wall_work(cases: np.ndarray, per_case: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return np.ceil(cases / _JOBS) * per_case + _WORK_PER_NUMBER * numbers


def _overhead(nodes: Nodes, factors: Factors) -> float:
    return work_of(nodes)[1].sum() + _WORK_PER_CASE + _WORK_PER_FACTOR_CELL * factors.first_cell[-1]


def _more_to_fix(nodes: Nodes, cases: float, factors: Factors, most_work: float, memory: int) -> list[int]:
    """Variables to add to a cutset that has so many cases."""
    cards, (node, variable), chosen = nodes.cards.astype(float), nodes.members(), list[int]()
    work, overhead, size = work_of(nodes)[0], _overhead(nodes, factors), nodes.size[nodes.message].astype(float)
    bytes_per_number = _BYTES_PER_NUMBER * sum(nodes.room()) / size.sum()
    while True:
        saved_share = 1 - 1 / cards
        touched = np.bincount(variable, work[node], len(cards)) + np.bincount(nodes.variable, work, len(cards))
        numbers = size.sum() - saved_share * np.bincount(variable, size[node], len(cards))
        wall = _wall_work(cases * cards, work.sum() - saved_share * touched + overhead, numbers)
        now = wall[-1]  # the last variable has one value, so fixing it changes nothing
        fits = min(cases, _JOBS) * bytes_per_number * size.sum() * (_SPARE_ROOM if chosen else 1) <= memory
        shrinks = numbers < numbers[-1]
        if fits:
            best = int(wall.argmin())
            if wall[best] > _WORTH_A_VARIABLE * now:
                return chosen
        elif now > _SPARE_ROOM * most_work or not shrinks.any():
            return []
        else:
            growth = cards * (work.sum() - saved_share * touched + overhead) / (work.sum() + overhead)
            price = np.log(growth[shrinks]) / np.log(numbers[-1] / numbers[shrinks])
            best = int(np.flatnonzero(shrinks)[price.argmin()])
        holding = node[variable == best]
        size[holding] /= cards[best]
        work[np.append(holding, np.flatnonzero(nodes.variable == best))] /= cards[best]
        cases, cards[best] = cases * cards[best], 1
        chosen.append(best)


class _Step(NamedTuple):
    is_upward: bool
    nodes: np.ndarray


class _Found(NamedTuple):
    """For some cases: log Z and the laws of the factors, or the highest log-weight and the values that have it."""

    log_weight: float
    numbers: np.ndarray


def _mixed(first: _Found, second: _Found) -> _Found:
    if first.log_weight == -inf or second.log_weight == -inf:
        return _better(first, second)
    total = float(np.logaddexp(first.log_weight, second.log_weight))
    laws = exp(first.log_weight - total) * first.numbers + exp(second.log_weight - total) * second.numbers
    return _Found(total, np.maximum(laws, _TINY * (first.numbers + second.numbers > 0)))


def _better(first: _Found, second: _Found) -> _Found:
    return second if second.log_weight > first.log_weight else first


class CutsetPlan:
    """An `ExactPlan`."""

    def __init__(self, factors: Factors, nodes: Nodes, segments: list[Segment], cutset: list[int]) -> None:
        self._factors, self._nodes, self._cutset = factors, nodes, cutset
        self.cases = prod(factors.cards[cutset].tolist())
        work, numbers = work_of(nodes)[0], sum(nodes.room())

        def calls(which: np.ndarray) -> list[np.ndarray]:
            return np.split(which, np.flatnonzero(np.diff(np.cumsum(work[which]) // _WORK_PER_CALL)) + 1)

        self._steps = [_Step(True, which) for which in calls(np.arange(len(work)))]
        for segment in reversed(segments):
            self._steps += [_Step(True, which) for which in calls(segment.forgotten) if len(which)]
            self._steps += [_Step(False, which) for which in reversed(calls(segment.nodes))]
        repeated = _UPWARD_SHARE * sum(work[segment.forgotten].sum() for segment in segments)
        per_case = work.sum() + repeated + _overhead(nodes, factors)
        self.work = float(_wall_work(np.array(float(self.cases)), per_case, np.array(numbers)))
        self.memory = min(self.cases, _JOBS) * _BYTES_PER_NUMBER * numbers

    def expectations(self, weights: np.ndarray, check: Check = no_check) -> tuple[np.ndarray, float]:
        cells, constant = self._factors.log_weights(weights)
        log_z, laws = self._solve(cells, False, check)
        return self._factors.expected(laws), log_z + constant

    def best_world(self, weights: np.ndarray, check: Check = no_check) -> np.ndarray:
        return self._factors.world(self._solve(self._factors.log_weights(weights)[0], True, check).numbers)

    def draw(self, weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """Each case takes over as many of the draws as its share of the weight so far."""
        space, seed = (
            self._workspace(self._factors.log_weights(weights)[0]),
            random.integers(2**64, size=1, dtype=np.uint64),
        )
        values, total = np.zeros((count, len(space.value)), np.int64), -inf
        for case in range(self.cases):
            self._fix(space, case)
            rows = None
            for _, log_weight, ready in self._walk(space, maximise=False):
                if not len(ready):
                    continue
                if rows is None:
                    total = np.logaddexp(total, log_weight)
                    rows = np.flatnonzero(random.random(count) < exp(log_weight - total))
                    values[rows] = space.value
                own = values[rows]
                choose_values(self._nodes, space, ready, own, seed)
                values[rows] = own
        if total == -inf:
            raise Unsatisfiable(self._factors.original.origin)
        return np.array(list(map(self._factors.world, values)))

    def _workspace(self, cells: np.ndarray) -> Workspace:
        space = Workspace.of(self._nodes)
        space.numbers[: len(cells)] = cells
        return space

    def _solve(self, cells: np.ndarray, maximise: bool, check: Check) -> _Found:
        combine: Callable[[_Found, _Found], _Found] = _better if maximise else _mixed
        found = [_Found(-inf, np.empty(0))] * _JOBS

        def job(number: int) -> Iterator[float]:
            space, cases = self._workspace(cells), range(number, self.cases, _JOBS)
            for done, case in enumerate(cases):
                for share, outcome in self._solve_case(space, case, maximise):
                    if outcome:
                        found[number] = combine(found[number], outcome)
                    yield (done + share) / len(cases)

        run_watched([job(number) for number in range(min(self.cases, _JOBS))], check)
        result = combine(*found)
        if result.log_weight == -inf:
            raise Unsatisfiable(self._factors.original.origin)
        return result

    def _solve_case(self, space: Workspace, case: int, maximise: bool) -> Iterator[tuple[float, _Found | None]]:
        """Yields the share done, and at the end what it found, unless the case is impossible."""
        values, found = np.empty((1, len(space.value)), np.int64), -inf
        self._fix(space, case)
        values[0] = space.value
        for share, log_weight, ready in self._walk(space, maximise):
            found = log_weight
            if len(ready) and maximise:
                choose_values(self._nodes, space, ready, values, _NO_SEED)
            elif len(ready):
                pass_down(self._nodes, space, ready, False)
            yield share, None
        laws = space.laws[: self._factors.first_cell[-1]]
        yield 1.0, _Found(found, values[0] if maximise else laws.copy()) if found > -inf else None

    def _fix(self, space: Workspace, case: int) -> None:
        space.value[self._cutset] = np.unravel_index(case, self._factors.cards[self._cutset])

    def _walk(self, space: Workspace, maximise: bool) -> Iterator[tuple[float, float, np.ndarray]]:
        """Takes a case's steps up, and leaves those down to the caller. It stops early if the case is impossible.

        Each step yields the share done, the case's log-weight or -inf until that is known, and the nodes to go down.
        """
        nodes, log_weight = self._nodes, -inf
        for done, (is_upward, which) in enumerate(self._steps, 1):
            if is_upward and not pass_up(nodes, space, which, maximise):
                return
            if is_upward and which[-1] == len(nodes.variable) - 1:
                root = nodes.first[nodes.message[-1]]
                log_weight = float(space.numbers[root])
                space.replies[root] = -log_weight
            yield done / len(self._steps), log_weight, _NO_NODES if is_upward else which
