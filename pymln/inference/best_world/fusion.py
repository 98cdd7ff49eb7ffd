"""Fusing worlds: where another world differs from the best one, take each independent patch of it that gains weight.

In a large component no chain is best everywhere, so this gets far more from many chains than picking one of them.
"""

from __future__ import annotations

import numpy as np

from pymln.inference.mcmc.lanes import LANES
from pymln.inference.solvers.walksat import WalkSat, set_value
from pymln.support.jit import kernel

_LEAST_WORK, _WORK_PER_LITERAL = 2_000_000, 4  # per word
_SAME, _DIFFERS, _QUEUED = range(3)


def fuse(walker: WalkSat, world: np.ndarray, states: np.ndarray, lanes: int = LANES) -> np.ndarray:
    """Offer `world` the first `lanes` chains of each word of `states`."""
    network, best = walker.network, world.astype(np.int8)
    true = world[network.clauses.lits >> 1] != network.clauses.lits & 1
    support = np.add.reduceat(true, network.clauses.start[:-1], dtype=np.int64) if len(true) else np.empty(0, np.int64)
    budget = max(_LEAST_WORK, _WORK_PER_LITERAL * len(true))
    for state in states:
        scratch = np.zeros(network.n_vars, np.int8), np.empty((network.n_vars, 3), np.int64)
        _fuse(*walker.index, walker.weights, 1e-13 * walker.hard_weight, budget, lanes, state, best, support, *scratch)
    return best.astype(bool)


@kernel
def _fuse(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    weights: np.ndarray,
    least_gain: float,
    budget: int,
    lanes: int,
    state: np.ndarray,
    world: np.ndarray,
    support: np.ndarray,
    mark: np.ndarray,
    patch: np.ndarray,
) -> None:
    """`patch` rows are (variable, its true atom here, its true atom in the other world)."""
    for lane in range(lanes):
        bit = np.uint64(1) << np.uint64(lane)
        for atom in range(len(world) * (budget > 0)):
            if (state[atom] & bit != 0) != world[atom]:
                mark[var_of[atom]] = _DIFFERS
        for root in range(len(mark) * (budget > 0)):
            if mark[root] != _DIFFERS:
                continue
            patch[0, 0], mark[root], size, done = root, _QUEUED, 1, 0
            while done < size:
                variable, patch[done, 1], patch[done, 2] = patch[done, 0], -1, -1
                for atom in range(var_start[variable], var_start[variable + 1]):
                    patch[done, 1] = atom if world[atom] else patch[done, 1]
                    patch[done, 2] = atom if state[atom] & bit else patch[done, 2]
                for entry in range(occurs_start[2 * var_start[variable]], occurs_start[2 * var_start[variable + 1]]):
                    first, last, settled = start[occurs[entry]], start[occurs[entry] + 1], False
                    for position in range(first, last):  # a clause that both worlds satisfy alike links nothing
                        atom = lits[position] >> 1
                        settled |= world[atom] != lits[position] & 1 and (state[atom] & bit != 0) == world[atom]
                    for position in range(first, first if settled else last):
                        if mark[var_of[lits[position] >> 1]] == _DIFFERS:
                            patch[size, 0], mark[var_of[lits[position] >> 1]] = var_of[lits[position] >> 1], _QUEUED
                            size += 1
                    budget -= last - first
                done += 1
            for back in range(2):
                gain = 0.0
                for index in range(size):
                    mark[patch[index, 0]] = _SAME
                    gain += set_value(
                        patch[index, 1 + back], patch[index, 2 - back], occurs_start, occurs, weights, world, support
                    )
                if gain > least_gain:
                    break
