"""Shrinking a crowd: impossible rows are dropped, and a team's rows that act alike on others become one cell.

Marks have signed weights, whose sum would cancel catastrophically in a large crowd. But as a rule a mark binds only its
bearer's own links, whatever marks the others have. It then stays inside its cell: given everyone's cells, a marked row
weighs exp(sum of its `pull` on the others' cells) as much as it would alone, and each member is summed out by itself.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.lifted.arrays import ROUNDING, alike_reals, maxima_by, starts_of
from pymln.inference.lifted.counting.crowd import Crowd

_FORBIDDING_PULL = -1e5  # in the place of -inf, which could not be multiplied by a count of 0
_PULL_DECIMALS = 17  # beyond which two pulls differ only by rounding


class Cells(NamedTuple):
    sizes: np.ndarray  # int[team]
    team_of: np.ndarray  # int[cell], sorted
    species_of: np.ndarray  # int[cell]. Cells of one species act alike, though their teams differ
    coupling: np.ndarray  # Precise[species, species]
    log_weight: np.ndarray  # Precise[cell]: that of its heaviest row
    rows: np.ndarray  # int[row]: its number in the crowd
    cell_of: np.ndarray  # int[row], sorted
    row_weight: np.ndarray  # Precise[row], with its sign, relative to the cell's `log_weight`
    pull: np.ndarray  # Precise[row, cell]; at most 0

    @property
    def room(self) -> np.ndarray:
        """int[cell]: the size of its team."""
        return self.sizes[self.team_of]


def cells_of(crowd: Crowd) -> Cells | None:
    """None if some team has no possible row."""
    rows = _possible_rows(crowd)
    if len(np.unique(crowd.team_of[rows])) < len(crowd.sizes):
        return None
    coupling = crowd.coupling[np.ix_(rows, rows)]
    unmarked_coupling, pull = _apart_from_marks(coupling, np.searchsorted(rows, crowd.unmarked[rows]))
    if pull is None:  # marks act on each other, so they are counted like any other atom
        pull, traits = np.zeros_like(coupling), np.column_stack([coupling, crowd.sign[rows]])
    else:
        coupling = unmarked_coupling
        traits = np.column_stack([coupling, pull.T.round(_PULL_DECIMALS)])
    examples, species = alike_reals(traits)
    _, cell_of = np.unique(crowd.team_of[rows] * len(examples) + species, return_inverse=True)
    order = np.argsort(cell_of, kind="stable")
    cell_of, log_weight = cell_of[order], crowd.log_weight[rows[order]]
    leaders, heaviest = order[starts_of(cell_of)], maxima_by(cell_of, log_weight)
    return Cells(
        sizes=crowd.sizes,
        team_of=crowd.team_of[rows[leaders]],
        species_of=species[leaders],
        coupling=coupling[np.ix_(examples, examples)],
        log_weight=heaviest,
        rows=rows[order],
        cell_of=cell_of,
        row_weight=crowd.sign[rows[order]] * np.exp(log_weight - heaviest[cell_of]),
        pull=pull[np.ix_(order, leaders)],
    )


def _possible_rows(crowd: Crowd) -> np.ndarray:
    """A row is impossible too if it leaves another member no row to take."""
    is_possible, fits = crowd.log_weight > -np.inf, crowd.coupling > -np.inf
    has_others = crowd.sizes > (crowd.team_of[:, None] == np.arange(len(crowd.sizes)))  # [row, team]
    while True:
        leaves_a_row = maxima_by(crowd.team_of, fits & is_possible)
        is_ruled_out = is_possible & (has_others & ~leaves_a_row).any(axis=1)
        if not is_ruled_out.any():
            return np.flatnonzero(is_possible)
        is_possible &= ~is_ruled_out


def _apart_from_marks(coupling: np.ndarray, unmarked: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The coupling without marks, and what a row's own marks add to it. None unless the two sides' marks add up."""
    plain = coupling[np.ix_(unmarked, unmarked)]
    if (unmarked == np.arange(len(unmarked))).all():
        return plain, np.zeros_like(plain)
    fits = plain > -np.inf
    with np.errstate(invalid="ignore"):
        pull = np.where(fits, coupling[:, unmarked] - plain, 0)
    summed = plain + pull + pull.T
    noise = 32 * ROUNDING * (1 + np.abs(plain[fits]).max(initial=0))
    adds_up = np.isclose(summed, coupling, rtol=32 * ROUNDING, atol=noise).all()
    return plain, np.clip(pull, _FORBIDDING_PULL, 0) if adds_up else None
