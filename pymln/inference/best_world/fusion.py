"""Fusing worlds: where another world differs from the best one, take each independent patch of it that gains weight.

In a large component no chain is best everywhere, so this gets far more from many chains than picking one of them.
A patch is a set of differing variables that clauses link. No clause that can change has variables in two patches, so
their gains add up and each can be judged alone.
Source: Tinós, Whitley and Chicano, "Partition crossover for pseudo-Boolean optimization", 2015.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.occurrences import Occurrences
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.solvers.flips import NO_ATOM, Assignment, Weights, set_value
from pymln.inference.solvers.walksat import WalkSat
from pymln.support.jit import helper, kernel

_LEAST_WORK, _WORK_PER_LITERAL = 2_000_000, 4  # per word


class Patch(NamedTuple):
    """Its size is passed beside it."""

    variables: np.ndarray  # int64[place]
    ours: np.ndarray  # int64[place]: the variable's value in the best world
    theirs: np.ndarray  # int64[place]: its value in the other world


def fuse(walker: WalkSat, world: np.ndarray, states: np.ndarray, lanes: int = LANES) -> np.ndarray:
    """Offer `world` the first `lanes` chains of each word of `states`."""
    network = walker.network
    true = world[network.clauses.lits >> 1] != network.clauses.lits & 1
    support = np.add.reduceat(true, network.clauses.start[:-1], dtype=np.int32) if len(true) else np.empty(0, np.int32)
    best = Assignment(world.astype(np.int8), support)
    budget = max(_LEAST_WORK, _WORK_PER_LITERAL * len(true))
    pending = np.zeros(network.n_vars, bool)
    patch = Patch(*np.empty((len(Patch._fields), network.n_vars), np.int64))
    for state in states:
        _fuse(walker.index, walker.weights, walker.least_gain, budget, state, lanes, best, pending, patch)
    return best.world.astype(bool)


def fuse_pair(walker: WalkSat, world: np.ndarray, other: np.ndarray) -> np.ndarray:
    return fuse(walker, world, np.append(other, False)[None].astype(np.uint64), lanes=1)


@kernel
def _fuse(
    index: Occurrences,
    weights: Weights,
    least_gain: float,
    budget: int,
    state: np.ndarray,
    lanes: int,
    best: Assignment,
    pending: np.ndarray,
    patch: Patch,
) -> None:
    """Offer `best` one chain after another, until `budget` literals have been looked at.

    state    in          uint64[atom + 1]: one word of chains
    best     in and out
    pending  scratch     bool[variable]: it differs, and is in no patch yet. All false before and after.
    patch    scratch
    """
    for lane in range(lanes):
        if budget <= 0:
            break
        chain = np.uint64(1) << np.uint64(lane)
        for atom in range(len(best.world)):
            if (state[atom] & chain != 0) != best.world[atom]:
                pending[index.var_of[atom]] = True
        for root in range(len(pending)):
            if not pending[root]:
                continue
            size, work = _grow_patch(index, best.world, state, chain, root, pending, patch)
            budget -= work
            if _set_values(index, weights, best, patch.ours, patch.theirs, size) <= least_gain:
                _set_values(index, weights, best, patch.theirs, patch.ours, size)


@helper
def _grow_patch(
    index: Occurrences,
    world: np.ndarray,
    state: np.ndarray,
    chain: np.uint64,
    root: int,
    pending: np.ndarray,
    patch: Patch,
) -> tuple[int, int]:
    """Move `root` and all that is linked to it from `pending` to `patch`. Returns its size, and the work done."""
    start, lits, var_start, var_of, occurs_start, occurs = index
    patch.variables[0], pending[root] = root, False
    size, place, work = 1, 0, 0
    while place < size:
        first, end = var_start[patch.variables[place]], var_start[patch.variables[place] + 1]
        patch.ours[place] = patch.theirs[place] = NO_ATOM
        for atom in range(first, end):
            if world[atom]:
                patch.ours[place] = atom
            if state[atom] & chain:
                patch.theirs[place] = atom
        for entry in range(occurs_start[2 * first], occurs_start[2 * end]):
            clause = occurs[entry]
            work += start[clause + 1] - start[clause]
            settled = False  # by a literal that is true in both worlds; the clause then links nothing
            for position in range(start[clause], start[clause + 1]):
                atom = lits[position] >> 1
                settled |= world[atom] != lits[position] & 1 and (state[atom] & chain != 0) == world[atom]
            if settled:
                continue
            for position in range(start[clause], start[clause + 1]):
                neighbour = var_of[lits[position] >> 1]
                if pending[neighbour]:
                    patch.variables[size], pending[neighbour] = neighbour, False
                    size += 1
        place += 1
    return size, work


@helper
def _set_values(
    index: Occurrences, weights: Weights, assignment: Assignment, old: np.ndarray, new: np.ndarray, size: int
) -> float:
    """Change the values old[:size] to new[:size]. Returns the gain in weight."""
    gain = 0.0
    for place in range(size):
        gain += set_value(index, weights, assignment, old[place], new[place])
    return gain
