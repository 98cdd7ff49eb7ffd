"""Bounds on the weight of the counts in a box, and on how narrow its peaks can be.

Around the box's centre, the coupling and the marks are replaced by a plane that lies above them. What is left is a sum
of one concave term for each cell, whose maximum is known.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.lifted.arrays import starts_of, sums_by
from pymln.inference.lifted.counting.count_weights import CountWeights
from pymln.inference.lifted.counting.search import Boxes

_ROUNDING = 1e-14  # of a sum in double precision, relative to its terms
_GENTLE = 0.5  # a change in the log of a row's term, up to which a tangent bounds it well
_LARGEST_LOG_COUNT = 40


class _Plane(NamedTuple):
    """For each box, height + slopes @ counts."""

    height: np.ndarray
    slopes: np.ndarray


class CountBounds:
    def __init__(self, weights: CountWeights) -> None:
        self._weights, self._cells = weights, weights.cells
        self._coupling, self._pull = weights.coupling.astype(float), weights.cells.pull.astype(float)
        self._log_factorial = weights.log_factorial.astype(float)
        # On moves that keep the teams' sizes, the coupling is `convex` less `concave`.
        same_team = np.equal.outer(self._cells.team_of, self._cells.team_of).astype(weights.coupling.dtype)
        centring = np.eye(len(same_team)) - same_team / same_team.sum(axis=1)
        values, vectors = np.linalg.eigh((centring @ weights.coupling @ centring).astype(float))
        self.convex, self.concave = vectors * values.clip(0) @ vectors.T, vectors * (-values).clip(0) @ vectors.T

    def of(self, boxes: Boxes) -> tuple[np.ndarray, float]:
        """The log of a bound on the size of each box's weights, and of a weight that some point is sure to reach."""
        centre = self._centres(boxes)
        reach = np.maximum(centre - boxes.low, boxes.high - centre).astype(float)
        of_coupling, of_factors = self._above_coupling(centre, reach), self._above_factors(boxes, centre, reach)
        slopes = self._weights.linear.astype(float) + of_coupling.slopes + of_factors.slopes
        height = float(self._weights.log_orders) + of_coupling.height + of_factors.height
        rounding = _ROUNDING * (np.abs(slopes) + centre @ np.abs(self._coupling)) @ self._cells.room
        least, most = self._factor_ranges(Boxes(centre, centre))
        reached = self._weights.log_weights(centre, np.maximum(least, -most).clip(0)) - rounding
        return height + self._most_of_separate_terms(boxes, centre, slopes) + rounding, float(reached.max())

    def _above_coupling(self, centre: np.ndarray, reach: np.ndarray) -> _Plane:
        field = centre @ self._coupling
        bend = (reach @ np.abs(self.convex) * reach).sum(axis=1) / 2
        return _Plane(bend - (centre * field).sum(axis=1) / 2, field)

    def _above_factors(self, boxes: Boxes, centre: np.ndarray, reach: np.ndarray) -> _Plane:
        """Above the sum of count x log(factor). A factor is bounded by its tangent if it varies gently in the box."""
        least, most = self._factor_ranges(boxes)
        log_most = np.log(np.maximum(most, -least).clip(np.finfo(float).tiny))
        if not self._pull.any():
            return _Plane(np.zeros(boxes.size), log_most)
        cell_of, swing = self._cells.cell_of, reach @ -self._pull.T
        is_gentle = (boxes.low > 0) & (least > 0) & (sums_by(cell_of, swing > _GENTLE) == 0)
        at_centre = np.where(is_gentle, self._factor_ranges(Boxes(centre, centre))[1], 1)
        shares = self._weights.row_terms(centre, float) * (is_gentle / at_centre)[:, cell_of]
        swing = swing.clip(max=_GENTLE)
        bend = sums_by(cell_of, shares.clip(0) * (np.expm1(swing) - swing))
        drift = (centre[:, cell_of] * shares) @ self._pull
        twist = (reach[:, cell_of] * np.abs(shares) * swing).sum(axis=1)
        log_factors = np.where(is_gentle, np.log(at_centre) + bend, log_most)
        return _Plane(twist - (drift * centre).sum(axis=1), log_factors + drift)

    def curvatures(self, boxes: Boxes, moves: np.ndarray) -> np.ndarray:
        """A diagonal bound on how the log-weight bends down in the boxes. `moves` is [move, cell], of the counts."""
        of_factorials = 1 / boxes.low.min(axis=0).clip(1)
        curvatures = np.abs(moves @ (np.diag(of_factorials) + self.concave) @ moves.T).sum(axis=1)
        if not self._pull.any():
            return curvatures
        cells, is_marked = self._cells, self._pull.any(axis=1)
        # A pull that is strong for the size of its cell has switched its row off, which bounds what any marks can do.
        n_marked = cells.sizes[np.unique(cells.team_of[cells.cell_of[is_marked]])].sum()
        by_cell = np.bincount(cells.cell_of[is_marked]).max() * (2 * of_factorials + n_marked * of_factorials**2)
        of_any_marks = np.abs(moves * by_cell @ moves.T).sum(axis=1)
        return curvatures + np.minimum(of_any_marks, self._curvatures_of_marks(boxes, moves))

    def _curvatures_of_marks(self, boxes: Boxes, moves: np.ndarray) -> np.ndarray:
        """From the largest share that each row can have in its cell's factor."""
        cell_of, least = self._cells.cell_of, self._factor_ranges(boxes)[0].clip(_ROUNDING)
        shares = (np.abs(self._weights.row_terms(boxes.low, float)) / least[:, cell_of]).max(axis=0)
        pulled = np.abs(moves @ self._pull.T) * shares  # [move, row]
        by_cell, members = sums_by(cell_of, pulled), boxes.high.max(axis=0)
        of_own_count = np.abs(moves) @ by_cell.T
        within_rows = pulled * members[cell_of] @ np.abs(self._pull @ moves.T)
        return (of_own_count + of_own_count.T + within_rows + by_cell * members @ by_cell.T).sum(axis=1)

    def _centres(self, boxes: Boxes) -> np.ndarray:
        """A point of each box at which the teams have their sizes."""
        team_of, widths = self._cells.team_of, boxes.high - boxes.low
        missing = self._cells.sizes - sums_by(team_of, boxes.low)
        shares = missing / sums_by(team_of, widths).clip(1)
        running = np.rint((widths * shares[:, team_of]).cumsum(axis=1) + 0.25)  # clear of ties, which rounding breaks
        return boxes.low + np.diff(running, prepend=0).astype(int)

    def _factor_ranges(self, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each cell's factor can be. Every row term shrinks as the counts grow."""
        ends = np.array([self._weights.row_terms(counts, float) for counts in boxes])
        rounding = _ROUNDING * np.abs(ends[0])
        cell_of = self._cells.cell_of
        return sums_by(cell_of, ends.min(axis=0) - rounding), sums_by(cell_of, ends.max(axis=0) + rounding)

    def _most_of_separate_terms(self, boxes: Boxes, centre: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """A bound on the sum over cells of slope x count - log(count!).

        Any Lagrange multiplier for a team's size gives one. Those are tried that hold one cell at the centre.
        """
        team_of, first = self._cells.team_of, starts_of(self._cells.team_of)
        n_cells, holding = np.bincount(team_of), slopes - np.log(centre + 0.5)
        least = np.full((boxes.size, len(first)), np.inf)
        for rank in range(n_cells.max()):
            multiplier = holding[:, first + rank % n_cells]
            net = slopes - multiplier[:, team_of]
            best = np.exp(net.clip(max=_LARGEST_LOG_COUNT)).astype(int).clip(boxes.low, boxes.high)
            most = sums_by(team_of, net * best - self._log_factorial[best]) + multiplier * self._cells.sizes
            least = np.minimum(least, most)
        return least.sum(axis=1)
