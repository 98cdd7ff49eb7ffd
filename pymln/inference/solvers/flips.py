"""Changing one world an atom at a time.

Each clause keeps its support, the number of its true literals. A flip then costs only the clauses of the flipped atom:
a clause becomes true or false just when its support leaves or reaches zero.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.occurrences import Occurrences
from pymln.support.jit import helper

NO_ATOM = -1  # a variable's value is its true atom, or this for a false Boolean


class Assignment(NamedTuple):
    world: np.ndarray  # int8[atom]: 1 if true
    support: np.ndarray  # int32[clause]


class Weights(NamedTuple):
    """What a world gains from each true atom and each true clause."""

    atom: np.ndarray  # float64[atom]
    clause: np.ndarray  # float64[clause], hard ones included


@helper
def count_support(index: Occurrences, world: np.ndarray, clause: int) -> int:
    support = 0
    for position in range(index.start[clause], index.start[clause + 1]):
        literal = index.lits[position]
        support += world[literal >> 1] != literal & 1
    return support


@helper
def flip(index: Occurrences, clause_weight: np.ndarray, assignment: Assignment, atom: int, gain: float) -> float:
    """Flip an atom. Returns `gain`, plus the weight of the clauses made true, less that of those made false."""
    world, support = assignment
    made_true = 2 * atom + world[atom]
    made_false = made_true ^ 1
    world[atom] ^= 1
    for entry in range(index.occurs_start[made_true], index.occurs_start[made_true + 1]):
        clause = np.uint32(index.occurs[entry])
        gain += clause_weight[clause] * (support[clause] == 0)
        support[clause] += 1
    for entry in range(index.occurs_start[made_false], index.occurs_start[made_false + 1]):
        clause = np.uint32(index.occurs[entry])
        support[clause] -= 1
        gain -= clause_weight[clause] * (support[clause] == 0)
    return gain


@helper
def set_value(index: Occurrences, weights: Weights, assignment: Assignment, old: int, new: int) -> float:
    """Change a variable from the value `old`, which it has, to `new`. Returns the gain in weight."""
    gain = 0.0
    for atom, sign in ((old, -1.0), (new, 1.0)):
        if atom != NO_ATOM:
            gain = flip(index, weights.clause, assignment, atom, gain + sign * weights.atom[atom])
    return gain
