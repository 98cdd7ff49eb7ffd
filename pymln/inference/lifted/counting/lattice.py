"""Summing over the numbers of members in each cell. It suits few cells, strong couplings, hard clauses and marks.

Where the weight is a bell of width s along an axis, every (s - 1)-th point gives the whole sum to within about
exp(-2 pi^2), by Poisson's summation formula. So a mode costs as much for a million members as for a thousand.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.lifted.allowance import Allowance
from pymln.inference.lifted.arrays import maxima_by, starts_of, sums_by
from pymln.inference.lifted.counting.cells import Cells
from pymln.inference.lifted.counting.count_bounds import CountBounds
from pymln.inference.lifted.counting.count_weights import CountWeights
from pymln.inference.lifted.counting.crowd import Census
from pymln.inference.lifted.counting.search import FEW_POINTS, Boxes, heavy_boxes

_POINTS_PER_FINE_BOX = 8
_LEAST_TO_STRIDE = 9  # members in a cell
_POINTS_PER_WIDTH, _POINTS_ACROSS_A_MODE = 6, 10
_MEAN_FIELD_STEPS, _CLASH = 30, -50.0
_ENTRIES_AT_ONCE = 1 << 19


class _Grid(NamedTuple):
    """The points that are summed. One cell of each team takes the rest of its members, and the others are free."""

    rest: np.ndarray  # int[team]: that cell
    free: np.ndarray  # int[axis]: the other cells
    strides: np.ndarray  # int[axis]

    def steps(self, boxes: Boxes) -> Boxes:
        """Which multiples of the strides the boxes hold."""
        return Boxes(-(-boxes.low[:, self.free] // self.strides), boxes.high[:, self.free] // self.strides)


def log_work(cells: Cells) -> float:
    """A hopeful guess: that for one mode, which is found by mean-field steps."""
    coupling = cells.coupling[np.ix_(cells.species_of, cells.species_of)].astype(float).clip(_CLASH)
    counts = cells.room * np.linspace(1, 2, len(coupling)) / len(coupling)  # uneven, to break ties
    for _ in range(_MEAN_FIELD_STEPS):
        logs = cells.log_weight.astype(float) + coupling @ counts
        weights = np.exp(logs - maxima_by(cells.team_of, logs)[cells.team_of])
        counts = (counts + cells.room * weights / sums_by(cells.team_of, weights)[cells.team_of]) / 2
    most_points = np.minimum(cells.room + 1, _POINTS_ACROSS_A_MODE)
    log_n_points = np.log(np.minimum(1 + _POINTS_PER_WIDTH * counts**0.5, most_points))
    return float(log_n_points.sum() - maxima_by(cells.team_of, log_n_points).sum() + np.log(_work_per_box(cells)))


def _work_per_box(cells: Cells) -> float:
    n_cells = len(cells.team_of)
    return n_cells * (300 + 30 * np.bincount(cells.team_of).max() + 3 * n_cells) + 100 * len(cells.rows)


class Lattice:
    def __init__(self, cells: Cells, allowance: Allowance) -> None:
        allowance.spend(20 * cells.sizes.max() + 5 * len(cells.team_of) ** 3)
        self._cells, self._weights, self._allowance = cells, CountWeights(cells), allowance
        self._bounds = CountBounds(self._weights)
        self._clashes_with_others = self._weights.clashes * (1 - np.eye(len(cells.team_of)))
        self.whole = self._tightened(Boxes(np.zeros_like(cells.room[None]), cells.room[None]))
        self.work_per_box = _work_per_box(cells)

    def census(self, depth: float) -> Census:
        boxes, skipped = heavy_boxes(self, depth, self._allowance)
        n_rows = len(self._cells.rows)
        parts = [Census.of_nothing(n_rows)]
        if boxes.size:
            grid = self._grid(boxes)
            steps = grid.steps(boxes)
            self._allowance.spend(steps.n_points() * n_rows * (150 + 6 * n_rows))
            for points, box in steps.points(max(1, _ENTRIES_AT_ONCE // n_rows)):
                counts = self._completed(grid, points, boxes.select(box))
                parts = [Census.joined([*parts, self._weights.census(counts, grid.strides.prod(dtype=float))])]
        return parts[0].having_skipped(skipped)

    def _completed(self, grid: _Grid, points: np.ndarray, boxes: Boxes) -> np.ndarray:
        """The counts of all cells, for those points that then lie in their own boxes."""
        counts = np.zeros_like(boxes.low)
        counts[:, grid.free] = points * grid.strides
        counts[:, grid.rest] = self._cells.sizes - sums_by(self._cells.team_of, counts)
        return counts[((boxes.low <= counts) & (counts <= boxes.high)).all(axis=1)]

    def _tightened(self, boxes: Boxes) -> Boxes:
        """Less the counts that clashes or the teams' sizes rule out."""
        cells, (low, high) = self._cells, boxes
        high = np.where((low > 0) @ self._clashes_with_others > 0, 0, high)
        high = np.where(self._weights.clashes.diagonal(), high.clip(max=1), high)
        is_possible = (low <= high).all(axis=1)
        others_least = sums_by(cells.team_of, low)[:, cells.team_of] - low
        others_most = sums_by(cells.team_of, high)[:, cells.team_of] - high
        low, high = np.maximum(low, cells.room - others_most), np.minimum(high, cells.room - others_least)
        return Boxes(low, high).select(is_possible & (low <= high).all(axis=1))

    def halves(self, boxes: Boxes) -> Boxes:
        """First settles which clashing cells are empty. Then it cuts where the bound is loosest."""
        low, high = boxes
        looseness = (high**0.5 - low**0.5) ** 2 + (high - low) ** 2 * self._bounds.convex.diagonal() / 4
        middle = (((low**0.5 + high**0.5) / 2) ** 2).astype(int).clip(low, np.maximum(low, high - 1))
        is_unsettled = (low == 0) & (high > 0) & ((high > 0) @ self._clashes_with_others > 0)
        axis = np.where(is_unsettled, np.inf, looseness).argmax(axis=1)
        return self._tightened(boxes.cut(axis, np.where(is_unsettled, 0, middle)))

    def judge(self, boxes: Boxes) -> tuple[np.ndarray, float]:
        bounds, reached = self._bounds.of(boxes)
        log_lengths = np.log(boxes.lengths)
        log_n_points = log_lengths.sum(axis=1) - maxima_by(self._cells.team_of, log_lengths).sum(axis=1)
        return bounds + log_n_points, reached

    def are_fine(self, boxes: Boxes) -> bool:
        return self._grid(boxes).steps(boxes).n_points() <= max(FEW_POINTS, _POINTS_PER_FINE_BOX * boxes.size)

    def _grid(self, boxes: Boxes) -> _Grid:
        team_of, fewest = self._cells.team_of, boxes.low.min(axis=0)
        rest = np.lexsort([-boxes.high.max(axis=0), -fewest, team_of])[starts_of(team_of)]
        free = np.delete(np.arange(len(team_of)), rest)
        strides = np.ones(len(team_of), int)
        has_signs = (sums_by(self._cells.cell_of, self._cells.row_weight) < 0).any() and not self._cells.pull.any()
        if len(wide := free[fewest[free] >= _LEAST_TO_STRIDE]) and not has_signs:
            moves = np.eye(len(team_of))[wide] - np.eye(len(team_of))[rest[team_of[wide]]]
            strides[wide] = (self._bounds.curvatures(boxes, moves) ** -0.5 - 1).clip(1)
        return _Grid(rest, free, strides[free])
