"""MC-SAT without SampleSAT's bias.

Each step keeps every satisfied clause as a constraint with probability 1 - exp(-weight). It then moves among the
constraints' solutions by steps that are each an exact conditional draw: atoms that kept two-literal clauses force to be
equal or opposite flip as one cluster, and blocks take any value that breaks nothing. Weights on single atoms are not
turned into constraints; they enter those draws exactly.
Source: Poon and Domingos, "Sound and efficient inference with probabilistic and deterministic dependencies", 2006.
"""

from __future__ import annotations

from math import exp
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.occurrences import Occurrences, occurrences
from pymln.grounding.networks.strong_components import END, Graph, SearchScratch, strong_components
from pymln.inference.mcmc.chains import Chains
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.solvers.flips import Assignment, count_support, flip
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_fraction

_PASSES = 3  # over the variables, for each choice of constraints
_COST_OF_ATOM, _COST_OF_LITERAL = 150, 8  # in one chain
_UNBREAKABLE = 2**30  # the support given to a clause that is no constraint: flips never bring it to zero


class Odds(NamedTuple):
    weights: np.ndarray  # float64[feature]
    keep: np.ndarray  # float64[clause]: its chance to become a constraint, if it is as its weight wants it
    n_soft: int


class Constraints(NamedTuple):
    """One chain's world, and what it must keep true in this step."""

    assignment: Assignment  # a clause that is no constraint has _UNBREAKABLE support
    frozen: np.ndarray  # bool[atom]: it is in a clause of negative weight that must stay false
    ones: np.ndarray  # float64[clause]: as weights, they make `flip` count constraints mended, less those broken


class Clusters(NamedTuple):
    """Boolean atoms that can only flip together, as linked lists in the order of the atoms."""

    is_first: np.ndarray  # bool[atom]
    next_atom: np.ndarray  # int32[atom], or END
    label: np.ndarray  # int32[literal]: shared by literals that imply each other
    last_atom: np.ndarray  # int32[label]: the end of its list so far, or END


def offer(context: Context) -> MCSat:
    return MCSat(context.chains, context.weights)


class MCSat:
    """`cost` is the work of one step of one word."""

    def __init__(self, chains: Chains, weights: np.ndarray) -> None:
        network = chains.network
        self.chains, self._index = chains, occurrences(network)
        keep = np.append(-np.expm1(-np.abs(weights[network.n_atoms :])), np.ones(network.n_hard))
        self._odds, self._ones = Odds(weights, keep, network.n_soft), np.ones(network.clauses.size)
        self.cost = LANES * (_COST_OF_ATOM * network.n_atoms + _COST_OF_LITERAL * len(network.clauses.lits))

    def step(self, word: int) -> None:
        n_atoms, n_clauses = len(self._index.var_of), len(self._ones)
        n_literals, most_edges = 2 * n_atoms, 2 * n_clauses
        assignment = Assignment(world=np.empty(n_atoms, np.int8), support=np.empty(n_clauses, np.int32))
        constraints = Constraints(assignment, frozen=np.empty(n_atoms, bool), ones=self._ones)
        implications = Graph(
            first_edge=np.empty(n_literals, np.int32),
            target=np.empty(most_edges, np.int32),
            next_edge=np.empty(most_edges, np.int32),
        )
        clusters = Clusters(
            is_first=np.empty(n_atoms, bool),
            next_atom=np.empty(n_atoms, np.int32),
            label=np.empty(n_literals, np.int32),
            last_atom=np.empty(n_literals, np.int32),
        )
        state, seed, search = self.chains.state[word], self.chains.seeds[word], SearchScratch.for_nodes(n_literals)
        _step(self._index, self._odds, state, seed, constraints, implications, search, clusters)


@kernel
def _step(
    index: Occurrences,
    odds: Odds,
    state: np.ndarray,
    seed: np.ndarray,
    constraints: Constraints,
    implications: Graph,
    search: SearchScratch,
    clusters: Clusters,
) -> None:
    """One step of each chain in turn. In and out: `state`, uint64[atom + 1], and `seed`. Scratch: all after them."""
    world = constraints.assignment.world
    for lane in range(LANES):
        chain = np.uint64(1) << np.uint64(lane)
        for atom in range(len(world)):
            world[atom] = state[atom] & chain != 0
        _choose_constraints(index, odds, constraints, implications, seed)
        strong_components(implications, search, clusters.label)
        _list_clusters(clusters)
        for _ in range(_PASSES):
            for variable in range(len(index.var_start) - 1):
                first, end = index.var_start[variable], index.var_start[variable + 1]
                if end - first > 1:
                    _draw_block(index, odds.weights, first, end, constraints, seed)
                elif clusters.is_first[first]:
                    _draw_cluster(index, odds.weights, first, clusters.next_atom, constraints, seed)
        for atom in range(len(world)):
            state[atom] = state[atom] | chain if world[atom] else state[atom] & ~chain


@helper
def _choose_constraints(
    index: Occurrences, odds: Odds, constraints: Constraints, implications: Graph, seed: np.ndarray
) -> None:
    """Fill in the support and the frozen atoms, and a graph on literals with two edges per kept pair of Booleans."""
    (world, support), frozen = constraints.assignment, constraints.frozen
    start, lits, n_atoms, n_edges = index.start, index.lits, len(world), 0
    for atom in range(n_atoms):
        frozen[atom] = False
        implications.first_edge[2 * atom] = implications.first_edge[2 * atom + 1] = END
    for clause in range(len(support)):
        support[clause] = _UNBREAKABLE
        if random_fraction(seed) >= odds.keep[clause]:
            continue
        first, end, n_true = start[clause], start[clause + 1], count_support(index, world, clause)
        if clause < odds.n_soft and odds.weights[n_atoms + clause] < 0:
            if n_true == 0:  # it stays false, and so does each literal
                for position in range(first, end):
                    frozen[lits[position] >> 1] = True
        elif n_true > 0:
            support[clause] = n_true
            left, right = lits[first], lits[end - 1]
            if end - first == 2 and _is_boolean(index, left) and _is_boolean(index, right):
                for if_false, then_true in ((left, right), (right, left)):
                    implications.target[n_edges] = then_true
                    implications.next_edge[n_edges] = implications.first_edge[if_false ^ 1]
                    implications.first_edge[if_false ^ 1] = n_edges
                    n_edges += 1


@helper
def _is_boolean(index: Occurrences, literal: int) -> bool:
    variable = index.var_of[literal >> 1]
    return index.var_start[variable + 1] - index.var_start[variable] == 1


@helper
def _list_clusters(clusters: Clusters) -> None:
    """Link up the atoms that have the same two labels, in either order."""
    is_first, next_atom, label, last_atom = clusters
    for literal in range(len(label)):
        last_atom[literal] = END
    for atom in range(len(is_first)):
        cluster = min(label[2 * atom], label[2 * atom + 1])
        is_first[atom], next_atom[atom] = last_atom[cluster] == END, END
        if not is_first[atom]:
            next_atom[last_atom[cluster]] = atom
        last_atom[cluster] = atom


@helper
def _draw_cluster(
    index: Occurrences,
    weights: np.ndarray,
    first: int,
    next_atom: np.ndarray,
    constraints: Constraints,
    seed: np.ndarray,
) -> None:
    """Flip the cluster that starts at the atom `first`, by the odds of its atoms' weights, unless that is barred."""
    atom, gain = first, 0.0
    while atom != END:
        if constraints.frozen[atom]:
            return
        gain += weights[atom] * (1 - 2 * constraints.assignment.world[atom])
        atom = next_atom[atom]
    if random_fraction(seed) * (1 + exp(-gain)) >= 1:
        return
    if _flip_cluster(index, first, next_atom, constraints) < 0:
        _flip_cluster(index, first, next_atom, constraints)


@helper
def _flip_cluster(index: Occurrences, first: int, next_atom: np.ndarray, constraints: Constraints) -> float:
    """Returns the number of constraints mended, less those broken."""
    atom, mended = first, 0.0
    while atom != END:
        mended = flip(index, constraints.ones, constraints.assignment, atom, mended)
        atom = as_int(next_atom[atom])
    return mended


@helper
def _draw_block(
    index: Occurrences, weights: np.ndarray, first: int, end: int, constraints: Constraints, seed: np.ndarray
) -> None:
    """Draw the true one of the atoms first:end by their weights, among those that break no constraint."""
    assignment, frozen, ones = constraints
    chosen = first
    while not assignment.world[chosen]:
        chosen += 1
    if frozen[chosen]:
        return
    mended_when_empty = flip(index, ones, assignment, chosen, 0.0)
    top, total = -np.inf, 0.0  # reservoir sampling: the odds so far add up to total * exp(top)
    for atom in range(first, end):
        mended = flip(index, ones, assignment, atom, mended_when_empty)
        flip(index, ones, assignment, atom, 0.0)
        if mended == 0 and not frozen[atom]:
            higher = max(top, weights[atom])
            total, top = total * exp(top - higher) + exp(weights[atom] - higher), higher
            if random_fraction(seed) * total < exp(weights[atom] - top):
                chosen = atom
    flip(index, ones, assignment, chosen, 0.0)
