"""Searching for an order of elimination with few cells.

Greedy orders vary by orders of magnitude with how ties are broken (Kask, Gelfand, Otten and Dechter, "Pushing the power
of stochastic greedy ordering schemes", 2011). So the search restarts minimum fill with noise, tries breadth-first
sweeps (Cuthill and McKee, 1969), which suit grids, and then climbs: it redraws part of the best noise, and keeps what
is no worse.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np

from pymln.inference.exact.wide.factors import Factors
from pymln.inference.exact.wide.fill import FillGraph, Tournament, breadth_first, eliminate_greedily, link_edges
from pymln.support.threads import thread_map

_WORK_PER_STEP, _WORK_PER_TRIAL = 2.5, 80_000
_WORK_PER_CELL = 0.5  # of searching, for each cell of the best order so far
_CLIMBERS = 2
_RESTARTS, _SWEEP_EVERY = 24, 4
_STEEP = 1e6
_NOISES, _REDRAWN_SHARES = (0.0, 0.1, 0.3), (0.03, 0.1, 0.3)
# After so many trials, the search stops unless its best order is within this factor of being of use.
_HOPE = ((2, 2.0**22), (_RESTARTS, 2.0**14), (4 * _RESTARTS, 2.0**9))


class Order(NamedTuple):
    variables: np.ndarray  # int64: in order of elimination
    cells: float
    work: float = 0.0  # that the search took


class _Trial(NamedTuple):
    order: Order
    scale: np.ndarray
    bias: np.ndarray
    sizes: np.ndarray  # float64[variable]: the cells of its table


def search_order(factors: Factors, useful_cells: float, most_work: float, seed: int) -> Order | None:
    """The best order found. It may have more than `useful_cells`, but the search ends early if those are far off."""

    def climb(number: int) -> Order:
        weight = np.rint(4 * np.log2(factors.cards)).astype(np.int64) if number else factors.cards
        return _Climber(factors, weight, most_work, np.random.default_rng([seed, number])).search(useful_cells)

    best = min(thread_map(climb, range(_CLIMBERS)), key=lambda order: order.cells)
    return best if best.cells < inf else None


class _Climber:
    def __init__(self, factors: Factors, weight: np.ndarray, most_work: float, random: np.random.Generator) -> None:
        self._whole, self._graph = (FillGraph.of(factors.cards, weight, factors.edges) for _ in range(2))
        self._edges, self._n_vars, self._unit = factors.edges, len(weight), float(weight.min() ** 2)
        self._queue, self._random = Tournament.of(len(weight)), random
        self._most_work, self._work = most_work, 0.0

    def search(self, useful_cells: float) -> Order:
        nothing = np.empty(0)
        best = _Trial(Order(nothing, inf), nothing, nothing, nothing)
        if not link_edges(self._whole, self._edges, self._steps_left()):
            return best.order
        self._work, trials = self._whole.steps * _WORK_PER_STEP, 0
        while self._work < min(self._most_work, _WORK_PER_CELL * best.order.cells):
            if any(trials >= after and best.order.cells > factor * useful_cells for after, factor in _HOPE):
                break
            if trials >= _RESTARTS:
                scale, bias = self._near(best)
            elif trials % _SWEEP_EVERY == 1:
                scale, bias = self._sweep()
            else:
                scale, bias = self._noise(self._random.choice(_NOISES) if trials else 0.0)
            trial = self._try(scale, bias, min(best.order.cells, _HOPE[0][1] * useful_cells))
            best, trials = trial if trial.order.cells < inf else best, trials + 1
        return best.order._replace(work=self._work)

    def _steps_left(self) -> int:
        return int((self._most_work - self._work) / _WORK_PER_STEP)

    def _try(self, scale: np.ndarray, bias: np.ndarray, most_cells: float) -> _Trial:
        self._graph.copy_from(self._whole)
        order, sizes = np.empty(self._n_vars, np.int64), np.empty(self._n_vars)
        cells = eliminate_greedily(self._graph, self._queue, scale, bias, most_cells, self._steps_left(), order, sizes)
        self._work += _WORK_PER_TRIAL + self._graph.steps * _WORK_PER_STEP
        return _Trial(Order(order, cells), scale, bias, sizes)

    def _noise(self, spread: float) -> tuple[np.ndarray, np.ndarray]:
        scale = np.exp(spread * self._random.standard_normal(self._n_vars))
        return scale, self._unit * self._random.random(self._n_vars)

    def _near(self, best: _Trial) -> tuple[np.ndarray, np.ndarray]:
        scale, bias = self._noise(self._random.choice(_NOISES[1:]))
        redrawn = self._random.random(self._n_vars) < self._random.choice(_REDRAWN_SHARES)
        return np.where(redrawn, scale, best.scale), np.where(redrawn, bias, best.bias)

    def _sweep(self) -> tuple[np.ndarray, np.ndarray]:
        """Towards a variable at the edge of the graph: one that is farthest from a random one."""
        root = int(self._random.integers(self._n_vars))
        for _ in range(2):
            order, position = np.empty(self._n_vars, np.int64), np.full(self._n_vars, -1)
            breadth_first(self._whole, root, order, position)
            root = int(position.argmax())
        return np.ones(self._n_vars), -_STEEP * position
