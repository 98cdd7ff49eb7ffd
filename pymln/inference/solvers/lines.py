"""Finding the rows and columns of a one-to-one constraint in the hard clauses.

A line is a set of atoms of which at most one can be true: a block, or a clique of exclusions, the hard clauses
`!a v !b`. In a table, two atoms that exclude each other lie in one line, and the atoms that exclude both are the rest
of it. Every line found is checked, so it is a true constraint whatever else the network holds.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, boolean_atoms
from pymln.grounding.relations.indexing import bucket, owners
from pymln.support.jit import as_int, helper, kernel, view_helper

NO_LINE = -1
_MOST_FAILURES = 4  # per atom


class Lines(NamedTuple):
    of_atom: np.ndarray  # int64[atom, 2]: a line, or NO_LINE; the first place is filled first
    required: np.ndarray  # bool[line]: one of its atoms must be true
    covered: np.ndarray  # bool[clause]: the lines imply it

    @property
    def size(self) -> int:
        return len(self.required)


class _Exclusions(NamedTuple):
    start: np.ndarray  # int64[atom + 1]
    rivals: np.ndarray  # int32: atoms, perhaps repeated
    var_of: np.ndarray


def exclusions(network: Network) -> np.ndarray:
    """The numbers of the hard clauses that forbid two atoms together."""
    start, lits = network.clauses
    pairs = network.n_soft + np.flatnonzero(np.diff(start[network.n_soft :]) == 2)
    return pairs[lits[start[pairs]] & lits[start[pairs] + 1] & 1 == 1]


def find_lines(network: Network) -> Lines:
    (start, lits), pairs = network.clauses, exclusions(network)
    first, second = lits[start[pairs]] >> 1, lits[start[pairs] + 1] >> 1
    is_block, in_block = np.diff(network.var_start) > 1, ~boolean_atoms(network.var_start)
    of_atom = np.full((network.n_atoms, 2), NO_LINE)
    of_atom[in_block, 0] = (np.cumsum(is_block) - 1)[network.var_of[in_block]]
    count = n_blocks = int(is_block.sum())
    covered = np.zeros(network.clauses.size, bool)
    if len(pairs):
        rival_start, order = bucket(np.append(first, second), network.n_atoms)
        graph = _Exclusions(rival_start, np.append(second, first)[order], network.var_of)
        members, marks = np.empty(network.n_atoms, np.int64), np.zeros(network.n_atoms, np.int64)
        count = _cover(graph, count, of_atom, members, marks, first, second, pairs, covered)
    required = np.arange(count) < n_blocks
    demands, line = _demands(network, of_atom, count)
    required[line], covered[demands] = True, True
    return Lines(of_atom, required, covered)


def _demands(network: Network, of_atom: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The hard clauses that list just the atoms of a line, and those lines."""
    start, lits = network.clauses
    positive = network.is_hard()
    positive[positive] = lits[start[:-1][positive]] & 1 == 0
    clauses, numbers = network.clauses.select(positive), np.flatnonzero(positive)
    owner, lengths = owners(clauses.start), np.diff(clauses.start)
    sizes = np.append(np.bincount(of_atom[of_atom != NO_LINE], minlength=count), 0)
    line = np.full(clauses.size, NO_LINE)
    for candidate in of_atom[clauses.lits[clauses.start[:-1]] >> 1].T:
        inside = (of_atom[clauses.lits >> 1] == candidate[owner, None]).any(axis=1) & (clauses.lits & 1 == 0)
        whole = (np.bincount(owner[inside], minlength=clauses.size) == lengths) & (sizes[candidate] == lengths)
        line[whole] = candidate[whole]
    return numbers[line != NO_LINE], line[line != NO_LINE]


@kernel
def _cover(
    graph: _Exclusions,
    count: int,
    of_atom: np.ndarray,
    members: np.ndarray,
    marks: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    pairs: np.ndarray,
    covered: np.ndarray,
) -> int:
    """Add lines to `of_atom`, note the `pairs` that they cover, and return the new count. `marks` is all 0 scratch."""
    for least_size in (3, 2):  # pairs last, or a stray exclusion could take the place of a whole line
        for atom in range(len(of_atom)):
            failures = 0
            for rival in _rivals(graph, atom):
                if of_atom[atom, 1] != NO_LINE or failures == _MOST_FAILURES:
                    break
                if of_atom[rival, 1] != NO_LINE or _in_one_line(of_atom, atom, rival):
                    continue
                size = _common_rivals(graph, of_atom, atom, as_int(rival), members, marks)
                if size < least_size or not _is_clique(graph, members, size, marks):
                    failures += 1
                    continue
                for member in members[:size]:
                    of_atom[member, as_int(of_atom[member, 0] != NO_LINE)] = count
                count += 1
    for index in range(len(pairs)):
        covered[pairs[index]] = _in_one_line(of_atom, first[index], second[index])
    return count


@view_helper
def _rivals(graph: _Exclusions, atom: int) -> np.ndarray:
    return graph.rivals[graph.start[atom] : graph.start[atom + 1]]


@helper
def _in_one_line(of_atom: np.ndarray, a: int, b: int) -> bool:
    shared = False
    for slot in range(2):
        line = of_atom[a, slot]
        shared |= line != NO_LINE and (line == of_atom[b, 0] or line == of_atom[b, 1])
    return shared


@helper
def _common_rivals(
    graph: _Exclusions, of_atom: np.ndarray, a: int, b: int, members: np.ndarray, marks: np.ndarray
) -> int:
    """List in `members` a, b, and the atoms that exclude both and have room for a line. Returns their number."""
    members[0], members[1], size = a, b, as_int(2)
    for rival in _rivals(graph, a):
        marks[rival] = 1
    for rival in _rivals(graph, b):
        if marks[rival] and of_atom[rival, 1] == NO_LINE:
            members[size], marks[rival] = rival, 0
            size += 1
    for rival in _rivals(graph, a):
        marks[rival] = 0
    return size


@helper
def _is_clique(graph: _Exclusions, members: np.ndarray, size: int, marks: np.ndarray) -> bool:
    complete = True
    for member in members[:size]:
        for rival in _rivals(graph, member):
            marks[rival] = 1
        for other in members[:size]:
            complete &= marks[other] == 1 or graph.var_of[other] == graph.var_of[member]
        for rival in _rivals(graph, member):
            marks[rival] = 0
        if not complete:
            break
    return complete
