"""The weight of all the choices of a crowd that put given numbers of members into its cells.

Its log is the sum of log multinomial coefficients, of count x log(cell's factor), and of a quadratic form in the
counts. Source: Beame, Van den Broeck, Gribkoff and Suciu, "Symmetric weighted first-order model counting", 2015.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pymln.inference.lifted.arrays import ROUNDING, Precise, sums_by
from pymln.inference.lifted.counting.cells import Cells
from pymln.inference.lifted.counting.crowd import Census


class CountWeights:
    """Counts are int[point, cell]."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        coupling = cells.coupling[np.ix_(cells.species_of, cells.species_of)]
        self.clashes = coupling == -np.inf
        self.coupling = np.where(self.clashes, 0, coupling)
        self.linear = cells.log_weight - self.coupling.diagonal() / 2  # nobody is coupled with themselves
        self.log_factorial = np.log(np.arange(cells.sizes.max() + 1).clip(1)).cumsum(dtype=Precise)
        self._error_of_factorials = 10 * np.finfo(float).eps * cells.sizes.sum() ** 0.5  # each log is only a double
        self.log_orders = self.log_factorial[cells.sizes].sum()

    def row_terms(self, counts: np.ndarray, dtype: Any) -> np.ndarray:
        """[point, row]: the weight of one member's taking this row, relative to its cell's `log_weight`."""
        cells = self.cells
        weight, pull = cells.row_weight.astype(dtype), cells.pull.astype(dtype)
        if not pull.any():
            return weight[None]
        is_own = cells.cell_of[:, None] == np.arange(len(cells.team_of))
        from_cellmates = pull[is_own] * (counts[:, cells.cell_of] - 1).clip(0)
        return weight * np.exp(counts @ np.where(is_own, 0, pull).T + from_cellmates)

    def log_weights(self, counts: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Of their sizes, given each cell's sum of row terms, and in the precision of those."""
        dtype, is_taken = factors.dtype, counts > 0
        with np.errstate(divide="ignore"):
            log_factors = np.where(is_taken, np.log(np.abs(factors)), 0)
        fields = self.linear.astype(dtype) + log_factors + counts @ self.coupling.astype(dtype) / 2
        logs = (counts * fields - self.log_factorial[counts]).sum(axis=1) + self.log_orders
        if self.clashes.any():
            n_clashing = counts @ self.clashes.astype(float) - self.clashes.diagonal()
            logs[(is_taken & (n_clashing > 0)).any(axis=1)] = -np.inf
        return logs

    def census(self, counts: np.ndarray, repeats: float) -> Census:
        """Over the cells' rows, with each point standing for `repeats` points."""
        cell_of = self.cells.cell_of
        terms = self.row_terms(counts, Precise)
        factors, unsigned = sums_by(cell_of, terms), sums_by(cell_of, np.abs(terms))
        lost = 4 * ROUNDING * (unsigned - np.abs(factors))  # where signed terms cancel
        logs = self.log_weights(counts, factors)
        upper_logs = self.log_weights(counts, np.abs(factors) + lost) if lost.any() else logs
        if (top := upper_logs.max(initial=-np.inf)) == -np.inf:
            return Census.of_nothing(len(cell_of))
        sizes = np.exp(logs - top)
        weights = np.where((counts * (factors < 0)).sum(axis=1) % 2, -sizes, sizes)
        shares = terms / np.where(factors == 0, np.inf, factors)[:, cell_of]
        members = counts[:, cell_of] * shares
        weighted = weights[:, None] * members
        with_themselves = np.equal.outer(cell_of, cell_of) * (weighted.T @ np.broadcast_to(shares, members.shape))
        doubt = (np.exp(upper_logs - top) - sizes).sum()
        doubt += (sizes * (ROUNDING * np.abs(shares).max(axis=1) ** 2 + self._error_of_factorials)).sum()
        pairs = weighted.T @ members - with_themselves
        return Census(top + np.log(repeats), weights.sum(), weighted.sum(axis=0), pairs, doubt)
