"""Choosing the patches of joint moves at random, from the network's structure and never from the chains' states.

A patch's core grows from one variable by random steps along strong clauses. Its leaves are neighbours of the core that
share no clause with each other, so that they are independent once the core has values.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.occurrences import Occurrences
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

MOST_CORE, MOST_VARIABLES = 128, 512
_ATTEMPTS_PER_GROUP = 4
# A leaf hangs on a clause with this share of the strength of a core variable's strongest, in two rounds so that the
# strongest neighbours get the first claim.
_LEAF_SHARES = (0.6, 0.15)
_WEAKEST_LEAF, _AMPLE_STRENGTH = 0.4, 10.0  # a clause stronger than ample does not raise the bar for the others
_WORK_OF_STEP, _WORK_OF_LEAF_SEARCH, _WORK_OF_CLAIM = 2, 4, 2  # the first two per clause, the last per literal


class Kind(NamedTuple):
    """A core of this many linked groups: all that mentions a constant, or else single variables."""

    by_constant: bool
    groups: int
    leaves: bool = False


class Groups(NamedTuple):
    """A group is the variables of one component that mention one constant."""

    member_start: np.ndarray  # int64[group + 1], into `members`
    members: np.ndarray  # int64: variables
    membership_start: np.ndarray  # int64[variable + 1], into `memberships`
    memberships: np.ndarray  # int64: groups


class Patches(NamedTuple):
    variables: np.ndarray  # int32[patch, MOST_VARIABLES]: the core, then the leaves
    n_core: np.ndarray  # int64[patch]
    size: np.ndarray  # int64[patch]

    @staticmethod
    def empty(count: int) -> Patches:
        variables = np.empty((count, MOST_VARIABLES), np.int32)
        return Patches(variables, n_core=np.empty(count, np.int64), size=np.empty(count, np.int64))


class Claims(NamedTuple):
    """A variable may not join a patch that has claimed it. Patches have serial numbers, so no claim needs clearing.

    A claim also binds all earlier patches, so one by the last of all bars a variable for good.
    """

    claimed_by: np.ndarray  # int64[variable]
    serial: np.ndarray  # int64[1]: of the latest patch

    @staticmethod
    def barring(barred: np.ndarray) -> Claims:
        return Claims(barred * np.iinfo(np.int64).max, np.zeros(1, np.int64))


@kernel
def choose_patches(
    index: Occurrences,
    groups: Groups,
    strength: np.ndarray,
    focus: np.ndarray,
    kind: Kind,
    seed: np.ndarray,
    claims: Claims,
    patches: Patches,
) -> int:
    """Fill `patches`, and return the work done.

    strength      in          float64[clause]: how tightly it ties its variables
    focus         in          float64[variable]: the running total of each one's odds of starting a patch
    seed, claims  in and out
    patches       out
    """
    work = 0
    for number in range(len(patches.size)):
        patch = patches.variables[number]
        claims.serial[0] += 1
        variable = _draw_start(focus, seed)
        size = joined = as_int(0)
        for attempt in range(_ATTEMPTS_PER_GROUP * kind.groups):
            if attempt > 0:
                variable, stepping = _step_from(index, strength, as_int(patch[random_below(seed, size)]), seed)
                work += stepping
            grown = _add_group(groups, variable, kind.by_constant, patch, size, claims, seed)
            joined, size = joined + (grown > size), grown
            if joined == kind.groups:
                break
        patches.n_core[number] = n_core = size
        if kind.leaves:
            for share in _LEAF_SHARES:
                for place in range(n_core):
                    size, searching = _add_leaves(index, strength, patch[place], share, patch, size, claims, seed)
                    work += searching
        patches.size[number] = size
    return work


@helper
def _draw_start(focus: np.ndarray, seed: np.ndarray) -> int:
    """Bisect for the first variable whose running total passes a random point."""
    point, low, high = random_fraction(seed) * focus[-1], 0, len(focus) - 1
    while low < high:
        middle = (low + high) // 2
        if focus[middle] <= point:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _entries_of(index: Occurrences, variable: int) -> tuple[int, int]:
    """The range of `index.occurs` that lists a variable's clauses."""
    return index.occurs_start[2 * index.var_start[variable]], index.occurs_start[2 * index.var_start[variable + 1]]


@helper
def _step_from(index: Occurrences, strength: np.ndarray, variable: int, seed: np.ndarray) -> tuple[int, int]:
    """Draw one of a variable's clauses by squared strength. Returns a random variable of it, and the work done."""
    first, end = _entries_of(index, variable)
    total, work = 0.0, _WORK_OF_STEP * (end - first)
    for entry in range(first, end):
        total += strength[index.occurs[entry]] ** 2
    remaining = total * random_fraction(seed)
    for entry in range(first, end):
        clause = index.occurs[entry]
        remaining -= strength[clause] ** 2
        if remaining < 0:
            position = index.start[clause] + random_below(seed, index.start[clause + 1] - index.start[clause])
            return as_int(index.var_of[index.lits[position] >> 1]), work
    return variable, work


@helper
def _add_group(
    groups: Groups, variable: int, by_constant: bool, patch: np.ndarray, size: int, claims: Claims, seed: np.ndarray
) -> int:
    """Add a variable to the core and, if `by_constant`, one of its groups if that fits. Returns the new size."""
    room = MOST_CORE - size
    size = _add_to_core(variable, patch, size, claims)
    first, end = groups.membership_start[variable], groups.membership_start[variable + 1]
    if by_constant and end > first:
        group = groups.memberships[first + random_below(seed, end - first)]
        if groups.member_start[group + 1] - groups.member_start[group] <= room:
            for place in range(groups.member_start[group], groups.member_start[group + 1]):
                size = _add_to_core(groups.members[place], patch, size, claims)
    return size


@helper
def _add_to_core(variable: int, patch: np.ndarray, size: int, claims: Claims) -> int:
    if claims.claimed_by[variable] >= claims.serial[0] or size == MOST_CORE:
        return size
    patch[size], claims.claimed_by[variable] = variable, claims.serial[0]
    return size + 1


@helper
def _add_leaves(
    index: Occurrences,
    strength: np.ndarray,
    variable: int,
    share: float,
    patch: np.ndarray,
    size: int,
    claims: Claims,
    seed: np.ndarray,
) -> tuple[int, int]:
    """Add the unclaimed variables of a core variable's strong clauses. Returns the new size, and the work done."""
    first, end = _entries_of(index, as_int(variable))
    least, work = _WEAKEST_LEAF, _WORK_OF_LEAF_SEARCH * (end - first)
    for entry in range(first, end):
        least = max(least, share * min(strength[index.occurs[entry]], _AMPLE_STRENGTH))
    offset = random_below(seed, end - first)  # start at a random clause, and wrap around
    for entry in range(first + offset, end + offset):
        clause = index.occurs[entry if entry < end else entry - end + first]
        if strength[clause] < least:
            continue
        for position in range(index.start[clause], index.start[clause + 1]):
            leaf = as_int(index.var_of[index.lits[position] >> 1])
            if claims.claimed_by[leaf] < claims.serial[0] and size < MOST_VARIABLES:
                patch[size] = leaf
                size += 1
                work += _claim_neighbours(index, leaf, claims)
    return size, work


@helper
def _claim_neighbours(index: Occurrences, leaf: int, claims: Claims) -> int:
    """Claim every variable of a leaf's clauses, so that none becomes another leaf. Returns the work done."""
    first, end = _entries_of(index, leaf)
    serial, work = claims.serial[0], 0
    for entry in range(first, end):
        clause = index.occurs[entry]
        for position in range(index.start[clause], index.start[clause + 1]):
            neighbour = index.var_of[index.lits[position] >> 1]
            claims.claimed_by[neighbour] = max(claims.claimed_by[neighbour], serial)
            work += _WORK_OF_CLAIM
    return work
