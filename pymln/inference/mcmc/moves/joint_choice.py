"""Choosing blocks at random, from the network's structure and never from the chains' states."""

from __future__ import annotations

import numpy as np

from pymln.support.jit import as_int, kernel
from pymln.support.rng import random_below, random_fraction

MOST_CORE, MOST_VARIABLES = 128, 512
_LEAF_SHARES = (0.6, 0.15)  # of a variable's strongest clause; the strongest neighbours get the first claim
_WEAKEST_LEAF = 0.4


@kernel
def choose_blocks(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    member_start: np.ndarray,
    members: np.ndarray,
    group_start: np.ndarray,
    groups: np.ndarray,
    strength: np.ndarray,
    focus: np.ndarray,
    seed: np.ndarray,
    by_constant: bool,
    wanted: int,
    leaves: bool,
    marks: np.ndarray,
    blocks: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Fill each row of `blocks` with a core and then leaves; `sizes` gets the core's size and the whole size.

    A variable may not join while its mark equals the last entry of `marks`. Returns the work done.
    """
    work = 0
    for move in range(len(blocks)):
        marks[-1] += 1
        point, low, high = random_fraction(seed) * focus[-1], 0, len(focus) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if focus[middle] <= point else (low, middle)
        variable, size, joined = low, 0, 0
        for attempt in range(4 * wanted):
            if attempt:  # step along a clause, chosen by its squared strength
                variable = as_int(blocks[move, random_below(seed, size)])
                first, last = occurs_start[2 * var_start[variable]], occurs_start[2 * var_start[variable + 1]]
                total = 0.0
                for entry in range(first, last):
                    total += strength[occurs[entry]] ** 2
                total, work = total * random_fraction(seed), work + 2 * (last - first)
                for entry in range(first, last):
                    clause = occurs[entry]
                    total -= strength[clause] ** 2
                    if total < 0:
                        position = start[clause] + random_below(seed, start[clause + 1] - start[clause])
                        variable = as_int(var_of[lits[position] >> 1])
                        break
            first, last, before = 0, 0, size
            if by_constant and group_start[variable + 1] > group_start[variable]:
                group = groups[
                    group_start[variable] + random_below(seed, group_start[variable + 1] - group_start[variable])
                ]
                if size + member_start[group + 1] - member_start[group] <= MOST_CORE:
                    first, last = member_start[group], member_start[group + 1]
            for index in range(first - 1, last):
                member = members[index] if index >= first else variable
                if marks[member] != marks[-1] and size < MOST_CORE:
                    blocks[move, size], marks[member] = member, marks[-1]
                    size += 1
            joined += size > before
            if joined == wanted:
                break
        sizes[move, 0] = core = size
        for turn in range(2 * core * leaves):
            variable = as_int(blocks[move, turn % core])
            first, last = occurs_start[2 * var_start[variable]], occurs_start[2 * var_start[variable + 1]]
            least, offset = _WEAKEST_LEAF, random_below(seed, last - first)
            for entry in range(first, last):
                least = max(least, _LEAF_SHARES[turn // core] * min(strength[occurs[entry]], 10.0))
            for entry in range(first + offset, last + offset):
                clause = occurs[entry if entry < last else entry - last + first]
                for position in range(start[clause], start[clause + 1] if strength[clause] >= least else 0):
                    leaf = var_of[lits[position] >> 1]
                    if marks[leaf] != marks[-1] and size < MOST_VARIABLES:
                        blocks[move, size] = leaf
                        size += 1
                        for shared in range(occurs_start[2 * var_start[leaf]], occurs_start[2 * var_start[leaf + 1]]):
                            for other in range(start[occurs[shared]], start[occurs[shared] + 1]):
                                marks[var_of[lits[other] >> 1]] = marks[-1]
                                work += 2
            work += 4 * (last - first)
        sizes[move, 1] = size
    return work
