"""One-to-one constraints: atoms as the cells of a sparse matrix, with at most one true in each row and column.

Two atoms conflict if a hard clause forbids them together. A line is a block, or a clique of conflicts, and each cell
is on two. A cell's conflicts are sorted into its lines by whether they also conflict with one of them, taken as a
sample. Any that fit neither line are left as ordinary clauses.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, boolean_atoms, connected
from pymln.grounding.relations.indexing import Lookup, bucket, offsets, owners
from pymln.inference.constraints.graphs import Rows, adjacency, pairs_among

NOTHING = -1  # the atom and the column of a row's extra cell, in which it takes no column
_STRAY = -1
_LEAST_EXPLAINED = 0.75  # the share of a matrix's conflicts that its lines must account for


class Matrix(NamedTuple):
    start: np.ndarray  # int64[row + 1]
    row: np.ndarray  # int32[cell]
    column: np.ndarray  # int32[cell], or NOTHING; rising within a row
    atom: np.ndarray  # int32[cell], or NOTHING


class OneToOne(NamedTuple):
    matrix: Matrix
    kept: np.ndarray  # the hard clauses that hold whenever each row takes one cell, and no two the same column


def find_one_to_one(network: Network, conflicts: Rows) -> OneToOne | None:
    atoms, in_block = conflicts.lits >> 1, ~boolean_atoms(network.var_start)
    line, n_lines = _lines(network, atoms, in_block)
    size = np.bincount(line.ravel(), minlength=n_lines)
    is_block = np.bincount(line[0], in_block, n_lines) > 0
    mine, theirs = line[:, atoms[0]], line[:, atoms[1]]
    shared = np.where((mine == theirs) | (mine == theirs[::-1]), mine, _STRAY).max(axis=0)
    explained = shared != _STRAY
    is_clique = is_block | (np.bincount(shared[explained], minlength=n_lines) == pairs_among(size))
    at_least_one, its_line = _whole_lines(network, line, size)
    is_required = is_block | (np.bincount(its_line, minlength=n_lines) > 0)

    # Each line has a node for its being a row, and one for its being a column. A cell makes its two lines differ.
    role, n_roles = connected(2 * n_lines, 2 * line + [[0], [1]], 2 * line + [[1], [0]])
    as_row, as_column = role.reshape(-1, 2).T
    merit = np.bincount(as_row, is_block * n_lines**2.0 + is_required * float(n_lines) + (size > 1), n_roles)
    is_row = (merit[as_row] > merit[as_column]) | ((merit[as_row] == merit[as_column]) & (as_row < as_column))
    part = np.minimum(as_row, as_column)
    is_faulty = np.bincount(part, (as_row == as_column) | ~is_clique | (is_block & ~is_row), n_roles) > 0
    is_constrained = np.bincount(part, np.where(is_row, is_required & ~is_block, size > 1), n_roles) > 0
    of_conflict = part[line[0]][atoms].ravel()
    share = np.bincount(of_conflict, np.tile(explained, 2) - _LEAST_EXPLAINED, n_roles)
    is_used = (is_constrained & ~is_faulty & (share > 0))[part]
    if not is_used.any():
        return None
    kept = np.append(conflicts.clause[explained & is_used[shared]], at_least_one[(is_used & is_row)[its_line]])
    return OneToOne(_matrix(line, is_used & is_row, is_required), kept)


def _lines(network: Network, atoms: np.ndarray, in_block: np.ndarray) -> tuple[np.ndarray, int]:
    """int[2, atom]: the two lines of each atom, of which the first is its block if it has one; and their number."""
    n_atoms = network.n_atoms
    start, neighbour, place = adjacency(n_atoms, atoms)
    atom, conflict = owners(start), Lookup(list(atoms), [n_atoms] * 2, atoms.shape[1])
    side = np.full(len(atom), _STRAY, np.int32)
    for each, is_open in ((1, np.ones(n_atoms, bool)), (0, ~in_block)):
        left = np.flatnonzero((side[place] == _STRAY) & is_open[atom])
        left_start = offsets(np.bincount(atom[left], minlength=n_atoms))
        sample, other = neighbour[left[((left_start[:-1] + left_start[1:]) // 2)[atom[left]]]], neighbour[left]
        also = conflict.find([np.minimum(sample, other), np.maximum(sample, other)], len(left)) >= 0
        side[place[left[also | (sample == other)]]] = each
    sides = side.reshape(2, -1)
    agreed = (sides != _STRAY).all(axis=0)
    blocks = np.array([np.arange(n_atoms), network.var_start[network.var_of]])
    line, count = connected(2 * n_atoms, (atoms + n_atoms * sides)[:, agreed], blocks)
    return line.reshape(2, -1), count


def _whole_lines(network: Network, line: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hard clauses that ask for some atom of a line, and those lines."""
    start = network.clauses.start[network.n_soft :]
    clause = network.n_soft + np.flatnonzero(network.clauses.lits[start[:-1]] & 1 == 0)
    start, lits = network.clauses.select(np.bincount(clause, minlength=network.clauses.size) > 0)
    owner, lines = owners(start), line[:, lits >> 1]
    found = np.full(len(clause), _STRAY)
    for guess in lines[:, start[:-1]]:
        on_it = np.bincount(owner, (lines == guess[owner]).any(axis=0) & (lits & 1 == 0), len(clause))
        found = np.where((on_it == size[guess]) & (on_it == np.diff(start)), guess, found)
    return clause[found != _STRAY], found[found != _STRAY]


def _matrix(line: np.ndarray, is_row: np.ndarray, is_required: np.ndarray) -> Matrix:
    side, atom = np.nonzero(is_row[line])
    number, optional = np.cumsum(is_row) - 1, np.flatnonzero(is_row & ~is_required)
    nothing = np.full(len(optional), NOTHING)
    row = number[np.append(optional, line[side, atom])]
    column = np.append(nothing, np.unique(line[1 - side, atom], return_inverse=True)[1])
    by_column = np.argsort(column, kind="stable")
    start, by_row = bucket(row[by_column], int(is_row.sum()))
    return Matrix(
        start, *(each[by_column[by_row]].astype(np.int32) for each in (row, column, np.append(nothing, atom)))
    )
