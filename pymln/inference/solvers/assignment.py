"""The best world under lines alone, where they form rows and columns: an assignment problem, which SciPy solves.

Each row gets a spare column, and each column a spare row, to be matched with if none of its cells is true.
Source: Crouse, "On implementing 2D rectangular assignment algorithms", 2016.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from pymln.grounding.networks.network import Unsatisfiable
from pymln.grounding.relations.indexing import bucket
from pymln.inference.solvers.lines import NO_LINE, Lines

_MOST_LINES = 6000  # of one table, whose matrix is dense


def best_assignment(lines: Lines, gains: np.ndarray, origin: np.ndarray) -> np.ndarray | None:
    """The world whose true atoms gain most, or None if the lines are not the rows and columns of tables."""
    first, second = lines.of_atom.T
    crossing = second != NO_LINE
    # Each line has two copies, and crossing lines link opposite ones. The copies meet only along an odd cycle.
    ends = (
        np.append(2 * first[crossing], 2 * first[crossing] + 1),
        np.append(2 * second[crossing] + 1, 2 * second[crossing]),
    )
    doubled = sparse.coo_array((np.ones(len(ends[0])), ends), (2 * lines.size, 2 * lines.size))
    even, odd = connected_components(doubled, directed=False)[1].reshape(-1, 2).T
    labels, table = np.unique(np.minimum(even, odd), return_inverse=True)
    line_start, by_table = bucket(table, len(labels))
    if (even == odd).any() or np.diff(line_start).max() > _MOST_LINES:
        return None
    world, lined = (gains > 0) & (first == NO_LINE), np.flatnonzero(first != NO_LINE)
    place = np.empty(lines.size, np.int64)
    place[by_table] = np.arange(lines.size) - line_start[table[by_table]]
    # Every line has a row and a column of the matrix. An atom in one line lies on the diagonal.
    other, is_row = np.where(crossing, second, first), (even < odd)[first]
    row, column = place[np.where(is_row, first, other)], place[np.where(is_row, other, first)]
    lined = lined[np.argsort(-gains[lined], kind="stable")]
    atom_start, order = bucket(table[first[lined]], len(labels))
    for number in range(len(labels)):
        own, atoms = (
            by_table[line_start[number] : line_start[number + 1]],
            lined[order[atom_start[number] : atom_start[number + 1]]],
        )
        try:
            chosen = _match(row[atoms], column[atoms], gains[atoms], (even < odd)[own], lines.required[own])
        except ValueError:
            raise Unsatisfiable(origin) from None
        world[atoms[chosen]] = True
    return world


def _match(
    row: np.ndarray, column: np.ndarray, gains: np.ndarray, is_row: np.ndarray, required: np.ndarray
) -> np.ndarray:
    """The positions of the true atoms of one table, given best first. Raises ValueError if there is no matching."""
    size = len(is_row)
    cost, atom = np.full((size, size), np.inf), np.full((size, size), -1, np.int32)
    cost[np.ix_(~is_row, is_row)] = 0  # spare rows with spare columns
    optional = np.flatnonzero(~required)
    cost[optional, optional] = 0
    best = np.unique(row * size + column, return_index=True)[1]
    best = best[-gains[best] < cost[row[best], column[best]]]
    cost[row[best], column[best]], atom[row[best], column[best]] = -gains[best], best
    chosen = atom[linear_sum_assignment(cost)]
    return chosen[chosen >= 0]
