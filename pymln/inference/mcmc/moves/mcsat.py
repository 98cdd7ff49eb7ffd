"""MC-SAT without SampleSAT's bias.

Each step keeps every satisfied clause as a constraint with probability 1 - exp(-weight). It then moves among the
constraints' solutions by steps that are each an exact conditional draw: atoms that kept two-literal clauses force to be
equal flip as one cluster, and blocks take any value that breaks nothing. Weights on single atoms are not turned into
constraints; they enter those draws exactly.
"""

from __future__ import annotations

from math import exp

import numpy as np

from pymln.grounding.network import Network
from pymln.grounding.occurrences import occurrences
from pymln.grounding.strong_components import strong_components
from pymln.inference.mcmc.lanes import LANES
from pymln.support.jit import helper, kernel
from pymln.support.rng import random_fraction

_PASSES = 3
_LOOSE = -1  # in `support`, a clause that is not a constraint in this step


class MCSat:
    def __init__(self, network: Network, weights: np.ndarray) -> None:
        self.network, self.weights = network, weights
        self.index = occurrences(network)
        self.keep = np.append(-np.expm1(-np.abs(weights[network.n_atoms :])), np.ones(len(network.origin)))
        self.cost = LANES * (150 * network.n_atoms + 8 * len(network.clauses.lits))

    def step(self, state: np.ndarray, seed: np.ndarray) -> None:
        atoms, clauses = self.network.n_atoms, self.network.clauses.size
        flags = np.empty(atoms, np.int8), np.empty(atoms, np.int8), np.empty(clauses, np.int32)
        head, edges, label, work = (
            np.empty(n, np.int32) for n in (2 * atoms, (2 * clauses, 2), 2 * atoms, (4, 2 * atoms))
        )
        _step(*self.index, self.weights, self.keep, state, seed, *flags, head, edges, label, work)


@helper
def _flip(atom: int, world: np.ndarray, occurs_start: np.ndarray, occurs: np.ndarray, support: np.ndarray) -> int:
    """Flip an atom, and return the change in the number of broken constraints."""
    broken, gained = 0, 2 * atom + world[atom]
    world[atom] ^= 1
    for entry in range(occurs_start[gained], occurs_start[gained + 1]):
        if support[occurs[entry]] != _LOOSE:
            broken -= support[occurs[entry]] == 0
            support[occurs[entry]] += 1
    for entry in range(occurs_start[gained ^ 1], occurs_start[(gained ^ 1) + 1]):
        if support[occurs[entry]] != _LOOSE:
            support[occurs[entry]] -= 1
            broken += support[occurs[entry]] == 0
    return broken


@kernel
def _step(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    weights: np.ndarray,
    keep: np.ndarray,
    state: np.ndarray,
    seed: np.ndarray,
    world: np.ndarray,
    frozen: np.ndarray,
    support: np.ndarray,
    head: np.ndarray,
    edges: np.ndarray,
    label: np.ndarray,
    work: np.ndarray,
) -> None:
    n_atoms = len(var_of)
    for lane in range(LANES):
        bit = np.uint64(1) << np.uint64(lane)
        for atom in range(n_atoms):
            world[atom], frozen[atom], head[2 * atom], head[2 * atom + 1] = state[atom] & bit != 0, 0, -1, -1
        n_edges = 0
        for clause in range(len(support)):
            first, last, true = start[clause], start[clause + 1], 0
            support[clause] = _LOOSE
            if random_fraction(seed) >= keep[clause]:
                continue
            for position in range(first, last):
                true += world[lits[position] >> 1] != lits[position] & 1
            if n_atoms + clause < len(weights) and weights[n_atoms + clause] < 0:
                for position in range(first, first if true else last):  # it stays false, and so does each literal
                    frozen[lits[position] >> 1] = 1
            elif true:
                support[clause] = true
                a, b = var_of[lits[first] >> 1], var_of[lits[last - 1] >> 1]
                if last - first == 2 and var_start[a + 1] - var_start[a] + var_start[b + 1] - var_start[b] == 2:
                    for side in range(2):
                        source = lits[first + side] ^ 1
                        edges[n_edges, 0], edges[n_edges, 1], head[source] = (
                            lits[last - 1 - side],
                            head[source],
                            n_edges,
                        )
                        n_edges += 1
        strong_components(head, edges, label, work)
        # Chain each cluster's atoms behind its first; work rows are now: last atom of a cluster, next atom, is first.
        for literal in range(2 * n_atoms):
            work[0, literal] = -1
        for atom in range(n_atoms):
            cluster = min(label[2 * atom], label[2 * atom + 1])
            work[1, atom], work[2, atom] = -1, work[0, cluster] < 0
            if work[0, cluster] >= 0:
                work[1, work[0, cluster]] = atom
            work[0, cluster] = atom
        for turn in range(_PASSES * (len(var_start) - 1)):
            variable = turn % (len(var_start) - 1)
            first, last = var_start[variable], var_start[variable + 1]
            if last - first == 1:
                atom, gain, stuck = first if work[2, first] else -1, 0.0, not work[2, first]
                while atom >= 0:
                    gain, stuck = gain + weights[atom] * (1 - 2 * world[atom]), stuck or frozen[atom] == 1
                    atom = work[1, atom]
                if stuck or random_fraction(seed) * (1 + exp(-gain)) >= 1:
                    continue
                for _ in range(2):  # flip, and flip back if that broke a constraint
                    atom, broken = first, 0
                    while atom >= 0:
                        broken += _flip(atom, world, occurs_start, occurs, support)
                        atom = work[1, atom]
                    if not broken:
                        break
                continue
            chosen = first
            while not world[chosen]:
                chosen += 1
            if frozen[chosen]:
                continue
            broken, top, total = _flip(chosen, world, occurs_start, occurs, support), -np.inf, 0.0
            for atom in range(first, last):
                allowed = broken + _flip(atom, world, occurs_start, occurs, support) == 0 and not frozen[atom]
                _flip(atom, world, occurs_start, occurs, support)
                if allowed:
                    higher = max(top, weights[atom])
                    total, top = total * exp(top - higher) + exp(weights[atom] - higher), higher
                    if random_fraction(seed) * total < exp(weights[atom] - top):
                        chosen = atom
            _flip(chosen, world, occurs_start, occurs, support)
        for atom in range(n_atoms):
            state[atom] = state[atom] | bit if world[atom] else state[atom] & ~bit
