"""The weight of all the choices of a crowd that put given numbers of members into its cells, and bounds on it.

Its log is the sum of log multinomial coefficients, of count x log(cell's factor), and of a quadratic form in the
counts. Source: Beame, Van den Broeck, Gribkoff and Suciu, "Symmetric weighted first-order model counting", 2015.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pymln.inference.lifted.arrays import ROUNDING, Precise, starts_of, sums_by
from pymln.inference.lifted.counting.cells import Cells
from pymln.inference.lifted.counting.crowd import Census
from pymln.inference.lifted.counting.search import Boxes

_DOUBLE_ROUNDING = 1e-14  # of a bound, relative to its terms


class CountWeights:
    """Counts are int[point, cell]."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        coupling = cells.coupling[np.ix_(cells.species_of, cells.species_of)]
        self.clashes = coupling == -np.inf
        self._coupling = np.where(self.clashes, 0, coupling)
        self._linear = cells.log_weight - self._coupling.diagonal() / 2  # nobody is coupled with themselves
        self._log_factorial = np.log(np.arange(cells.sizes.max() + 1).clip(1)).cumsum(dtype=Precise)
        self._rough_log_factorial = self._log_factorial.astype(float)
        self._log_orders = self._log_factorial[cells.sizes].sum()
        self.convex, self.concave = self._curvatures()

    def _curvatures(self) -> tuple[np.ndarray, np.ndarray]:
        """On moves that keep the teams' sizes, the coupling is the first of these less the second."""
        same_team = np.equal.outer(self.cells.team_of, self.cells.team_of)
        centring = np.eye(len(same_team)) - same_team / same_team.sum(axis=1).astype(Precise)
        values, vectors = np.linalg.eigh((centring @ self._coupling @ centring).astype(float))
        return vectors * values.clip(0) @ vectors.T, vectors * (-values).clip(0) @ vectors.T

    def _row_terms(self, counts: np.ndarray, dtype: Any) -> np.ndarray:
        """[point, row]: the weight of one member's taking this row, relative to its cell's `log_weight`."""
        cells = self.cells
        weight, pull = cells.row_weight.astype(dtype), cells.pull.astype(dtype)
        if not pull.any():
            return weight[None]
        is_own = cells.cell_of[:, None] == np.arange(len(cells.team_of))
        from_cellmates = pull[is_own] * (counts[:, cells.cell_of] - 1).clip(0)
        return weight * np.exp(counts @ np.where(is_own, 0, pull).T + from_cellmates)

    def _log_weights(self, counts: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Of their sizes, given each cell's sum of row terms, and in the precision of those."""
        dtype, is_taken = factors.dtype, counts > 0
        with np.errstate(divide="ignore"):
            log_factors = np.where(is_taken, np.log(np.abs(factors)), 0)
        fields = self._linear.astype(dtype) + log_factors + counts @ self._coupling.astype(dtype) / 2
        logs = (counts * fields - self._log_factorial[counts]).sum(axis=1) + self._log_orders
        if self.clashes.any():
            n_clashing = counts @ self.clashes.astype(float) - self.clashes.diagonal()
            logs[(is_taken & (n_clashing > 0)).any(axis=1)] = -np.inf
        return logs

    def census(self, counts: np.ndarray, repeats: float) -> Census:
        """Over the cells' rows, with each point standing for `repeats` points."""
        cell_of = self.cells.cell_of
        terms = self._row_terms(counts, Precise)
        factors, unsigned = sums_by(cell_of, terms), sums_by(cell_of, np.abs(terms))
        lost = 4 * ROUNDING * (unsigned - np.abs(factors))  # where signed terms cancel
        logs = self._log_weights(counts, factors)
        upper_logs = self._log_weights(counts, np.abs(factors) + lost) if lost.any() else logs
        if (top := upper_logs.max(initial=-np.inf)) == -np.inf:
            return Census.of_nothing(len(cell_of))
        sizes = np.exp(logs - top)
        weights = np.where((counts * (factors < 0)).sum(axis=1) % 2, -sizes, sizes)
        shares = terms / np.where(factors == 0, np.inf, factors)[:, cell_of]
        members = counts[:, cell_of] * shares
        weighted = weights[:, None] * members
        with_themselves = np.equal.outer(cell_of, cell_of) * (weighted.T @ np.broadcast_to(shares, members.shape))
        doubt = (np.exp(upper_logs - top) - sizes).sum()
        doubt += (sizes * (ROUNDING * np.abs(shares).max(axis=1) ** 2 + self._factorial_rounding())).sum()
        pairs = weighted.T @ members - with_themselves
        return Census(top + np.log(repeats), weights.sum(), weighted.sum(axis=0), pairs, doubt)

    def _factorial_rounding(self) -> float:
        return np.finfo(float).eps * self.cells.sizes.sum() ** 0.5 * 10

    def bounds(self, boxes: Boxes) -> tuple[np.ndarray, float]:
        """The log of a bound on the size of each box's weights, and of a weight that some point is sure to reach."""
        centre = self._centres(boxes)
        least, most = self._factor_ranges(boxes)
        coupling = self._coupling.astype(float)
        field = centre @ coupling
        slopes = self._linear.astype(float) + np.log(np.maximum(most, -least).clip(np.finfo(float).tiny)) + field
        reach = np.maximum(centre - boxes.low, boxes.high - centre)
        bend = (reach @ np.abs(self.convex) * reach).sum(axis=1) / 2
        rounding = _DOUBLE_ROUNDING * (np.abs(slopes) + centre @ np.abs(coupling)) @ self.cells.room
        constant = float(self._log_orders) - (centre * field).sum(axis=1) / 2
        bounds = constant + self._most_of_separate_terms(boxes, centre, slopes) + bend + rounding
        least, most = self._factor_ranges(Boxes(centre, centre))
        reached = self._log_weights(centre, np.maximum(least, -most).clip(0)) - rounding
        return bounds, float(reached.max())

    def _centres(self, boxes: Boxes) -> np.ndarray:
        """A point of each box at which the teams have their sizes."""
        team_of, widths = self.cells.team_of, boxes.high - boxes.low
        missing = self.cells.sizes - sums_by(team_of, boxes.low)
        shares = missing / sums_by(team_of, widths).clip(1)
        running = np.rint((widths * shares[:, team_of]).cumsum(axis=1) + 0.25)  # clear of ties, which rounding breaks
        return boxes.low + np.diff(running, prepend=0).astype(int)

    def _factor_ranges(self, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each cell's factor can be. Every row term shrinks as the counts grow."""
        ends = np.array([self._row_terms(counts, float) for counts in boxes])
        rounding = _DOUBLE_ROUNDING * np.abs(ends[0])
        cell_of = self.cells.cell_of
        return sums_by(cell_of, ends.min(axis=0) - rounding), sums_by(cell_of, ends.max(axis=0) + rounding)

    def _most_of_separate_terms(self, boxes: Boxes, centre: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """A bound on the sum over cells of slope x count - log(count!).

        Any Lagrange multiplier for a team's size gives one. Those are tried that hold one cell at the centre.
        """
        team_of, first = self.cells.team_of, starts_of(self.cells.team_of)
        n_cells, holding = np.bincount(team_of), slopes - np.log(centre + 0.5)
        least = np.full((boxes.size, len(first)), np.inf)
        for rank in range(n_cells.max()):
            multiplier = holding[:, first + rank % n_cells]
            net = slopes - multiplier[:, team_of]
            best = np.exp(net.clip(max=40)).astype(int).clip(boxes.low, boxes.high)
            most = sums_by(team_of, net * best - self._rough_log_factorial[best]) + multiplier * self.cells.sizes
            least = np.minimum(least, most)
        return least.sum(axis=1)
