"""Mending a world by backtracking with unit propagation, for puzzles on which local search wanders for long.

The next variable is the one with the fewest values left for the conflicts that it has been in, and it first tries the
value that it has in the world. The search restarts with a growing allowance, and gives up when its work runs out.
Source: Boussemart, Hemery, Lecoutre and Sais, "Boosting systematic search by weighting constraints", 2004.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.occurrences import Occurrences
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

_FREE = _NO_VARIABLE = -1
_FIRST_CONFLICTS, _GROWTH = 50, 1.5  # before a restart
_WORK_OF_VARIABLE, _WORK_OF_LITERAL = 3, 3


class Search(NamedTuple):
    """Between searches, all atoms are free."""

    value: np.ndarray  # int8[atom]: 0, 1 or _FREE
    n_free: np.ndarray  # int32[variable]: its free atoms
    conflicts: np.ndarray  # float64[variable]: 1 more than those that it has been in
    trail: np.ndarray  # int32: the literals made true, in order
    decisions: np.ndarray  # int32: places in the trail

    @staticmethod
    def fresh(index: Occurrences) -> Search:
        value, sizes = np.full(len(index.var_of), _FREE, np.int8), np.diff(index.var_start).astype(np.int32)
        return Search(value, sizes, np.ones(len(sizes)), *np.empty((2, len(value)), np.int32))


@kernel
def mend(
    index: Occurrences, variables: np.ndarray, world: np.ndarray, search: Search, seed: np.ndarray, work: int
) -> bool:
    """Try to satisfy all the clauses of `variables`, a component. `world` changes only if that succeeds."""
    size = head = depth = as_int(0)  # of the trail, of its part that is propagated, and of the decisions
    allowance = conflicts_left = float(_FIRST_CONFLICTS)
    solved = False
    while work > 0 and not solved:
        if head == size:
            variable, work = _tightest(variables, search, seed), work - _WORK_OF_VARIABLE * len(variables)
            solved = variable == _NO_VARIABLE
            if not solved:
                search.decisions[depth], depth = size, depth + 1
                size = _assume(index, _first_choice(index, variable, world, search, seed), size, search)
            continue
        literal, head = search.trail[head], head + 1
        size, holds, spent = _propagate(index, literal, size, search)
        work -= spent
        if holds:
            continue
        if depth == 0:
            break
        depth, conflicts_left = depth - 1, conflicts_left - 1
        if conflicts_left < 0:
            depth, allowance = 0, allowance * _GROWTH
        head = as_int(search.decisions[depth])
        size = _retract(index, head, size, search)
        if conflicts_left < 0:
            conflicts_left = allowance
        else:
            size = _assume(index, search.trail[head] ^ 1, size, search)
    if solved:
        for literal in search.trail[:size]:
            world[literal >> 1] = literal & 1 == 0
    _retract(index, 0, size, search)
    return solved


@helper
def _tightest(variables: np.ndarray, search: Search, seed: np.ndarray) -> int:
    best, highest = _NO_VARIABLE, 0.0
    for variable in variables:
        if search.n_free[variable]:
            score = (search.conflicts[variable] + random_fraction(seed)) / max(search.n_free[variable], 2)
            if score > highest:
                best, highest = variable, score
    return best


@helper
def _first_choice(index: Occurrences, variable: int, world: np.ndarray, search: Search, seed: np.ndarray) -> int:
    """The literal of its value in the world if that is still free, or else of a random one that is."""
    first, end = index.var_start[variable], index.var_start[variable + 1]
    if end - first == 1:
        return 2 * first + (not world[first])
    chosen, to_skip = first, random_below(seed, search.n_free[variable])
    for atom in range(first, end):
        if search.value[atom] == _FREE:
            if world[atom]:
                return 2 * atom
            chosen, to_skip = atom if to_skip == 0 else chosen, to_skip - 1
    return 2 * chosen


@helper
def _assume(index: Occurrences, literal: int, size: int, search: Search) -> int:
    """Make a free literal true. Returns the new size of the trail."""
    search.value[literal >> 1], search.trail[size] = 1 - (literal & 1), literal
    search.n_free[index.var_of[literal >> 1]] -= 1
    return size + 1


@helper
def _retract(index: Occurrences, kept: int, size: int, search: Search) -> int:
    for literal in search.trail[kept:size]:
        search.value[literal >> 1] = _FREE
        search.n_free[index.var_of[literal >> 1]] += 1
    return kept


@helper
def _propagate(index: Occurrences, literal: int, size: int, search: Search) -> tuple[int, bool, int]:
    """Assume what a literal forces. Returns the new size of the trail, whether nothing broke, and the work done."""
    variable, value = index.var_of[literal >> 1], search.value
    first, end = index.var_start[variable], index.var_start[variable + 1]
    work = _WORK_OF_LITERAL
    if end - first > 1 and (literal & 1 == 0 or search.n_free[variable] <= 1):
        n_true, work = 0, work * (end - first)
        for atom in range(first, end):
            n_true += value[atom] == 1
        if n_true > 1 or n_true + search.n_free[variable] == 0:
            search.conflicts[variable] += 1
            return size, False, work
        for atom in range(first, end):
            if value[atom] == _FREE:
                size = _assume(index, 2 * atom + n_true, size, search)
    for clause in index.occurs[index.occurs_start[literal ^ 1] : index.occurs_start[(literal ^ 1) + 1]]:
        lits, n_open, last_open = index.lits[index.start[clause] : index.start[clause + 1]], 0, literal
        for other in lits:
            if value[other >> 1] != other & 1:
                n_open, last_open = n_open + 1, other
        work += _WORK_OF_LITERAL * len(lits)
        if n_open == 0:
            for other in lits:
                search.conflicts[index.var_of[other >> 1]] += 1
            return size, False, work
        if n_open == 1 and value[last_open >> 1] == _FREE:
            size = _assume(index, last_open, size, search)
    return size, True, work
