"""What the hard clauses settle before inference: forced atoms, and atoms that must be equal."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import ALWAYS, NEVER, Clauses, Unsatisfiable, boolean_atoms
from pymln.grounding.networks.normalise import merge, normalise, translate
from pymln.grounding.networks.strong_components import END, Graph, SearchScratch, strong_components
from pymln.grounding.relations.indexing import bucket, offsets, owners
from pymln.support.jit import as_int, kernel

_FREE = -1
_MOST_ROUNDS = 10
_MOST_REASONS = 1000


class Simplified(NamedTuple):
    literal_of: np.ndarray  # int32[old atom + 1], for `translate`
    var_start: np.ndarray
    clauses: Clauses
    source: np.ndarray  # for each clause left, an input clause that it came from


def simplify(hard: Clauses, var_start: np.ndarray) -> Simplified:
    literal_of = np.append(np.arange(0, 2 * var_start[-1], 2, dtype=np.int32), np.int32(NEVER))
    state = Simplified(literal_of, var_start, hard, np.arange(hard.size))
    for _ in range(_MOST_ROUNDS):
        state = _rewrite(state, _forced(state))
        equal = _equivalents(state)
        if equal is None:
            break
        state = _rewrite(state, equal)
    clauses, number = merge(state.clauses)
    source = np.empty(clauses.size, np.int64)
    source[number] = state.source
    return state._replace(clauses=clauses, source=source)


def _rewrite(state: Simplified, literal_of: np.ndarray) -> Simplified:
    """Replace each atom by a literal: a settled one, or one of an atom that stays itself."""
    stays = literal_of == np.arange(0, 2 * len(literal_of), 2)
    if stays.all():
        return state._replace(clauses=Clauses(*(array.copy() for array in state.clauses)))
    sizes = np.bincount(owners(state.var_start)[stays], minlength=len(state.var_start) - 1)
    var_start = offsets(sizes[sizes > 0])
    renumber = np.append(2 * (np.cumsum(stays) - 1), NEVER).astype(np.int32)
    step = translate(np.append(literal_of, NEVER).astype(np.int32), renumber)
    raw = Clauses(state.clauses.start, translate(state.clauses.lits, step))
    result = normalise(raw, owners(var_start), split_units=False)
    return Simplified(translate(state.literal_of, step), var_start, result.clauses, state.source[result.source])


def _forced(state: Simplified) -> np.ndarray:
    clauses, var_of = state.clauses, owners(state.var_start)
    value, reason = np.full(len(var_of), _FREE, np.int8), np.full(len(var_of), -1, np.int64)
    left = np.diff(clauses.start)
    if (left == 1).any():
        occurs_start, order = bucket(clauses.lits, 2 * len(var_of))
        occurs, queue = owners(clauses.start)[order], np.empty(2 * len(var_of) + clauses.size, np.int64)
        sizes = np.diff(state.var_start)
        broken = _propagate(*clauses, occurs_start, occurs, state.var_start, var_of, left, sizes, queue, value, reason)
        if broken >= 0:
            raise Unsatisfiable(state.source[_reasons(state, var_of, reason, broken)])
    return np.where(value == _FREE, np.arange(0, 2 * len(value), 2), np.where(value, ALWAYS, NEVER))


def _reasons(state: Simplified, var_of: np.ndarray, reason: np.ndarray, broken: int) -> list[int]:
    """The broken clause, and those that forced its literals to be false."""
    found, pending = {broken: None}, deque([broken])
    while pending and len(found) < _MOST_REASONS:
        for variable in var_of[state.clauses.of(pending.popleft()) >> 1]:
            for clause in reason[state.var_start[variable] : state.var_start[variable + 1]].tolist():
                if clause >= 0 and clause not in found:
                    found[clause] = None
                    pending.append(clause)
    return list(found)


def _equivalents(state: Simplified) -> np.ndarray | None:
    """Literals on a cycle of two-literal clauses imply each other."""
    start, lits = state.clauses
    boolean = boolean_atoms(state.var_start)
    pairs = state.clauses.pairs_of(boolean)
    if len(pairs) < 2:
        return None
    first, second = lits[start[pairs]], lits[start[pairs] + 1]
    edge_start, order = bucket(np.concatenate([first, second]) ^ 1, 2 * len(boolean))
    following = np.arange(1, len(order) + 1)
    used = np.diff(edge_start) > 0
    following[edge_start[1:][used] - 1] = END
    graph = Graph(
        first_edge=np.where(used, edge_start[:-1], END).astype(np.int32),
        target=np.concatenate([second, first])[order].astype(np.int32),
        next_edge=following.astype(np.int32),
    )
    label = np.empty(len(used), np.int32)
    strong_components(graph, SearchScratch.for_nodes(len(label)), label)
    own_opposites = np.flatnonzero(label[::2] == label[1::2])
    if len(own_opposites):
        cycle = label[2 * own_opposites[0]]
        raise Unsatisfiable(state.source[pairs[(label[first] == cycle) & (label[second] == cycle)]])
    smallest = np.full(len(label), len(label))
    np.minimum.at(smallest, label, np.arange(len(label)))
    literal_of = smallest[label[::2]]
    return None if (literal_of == np.arange(0, len(label), 2)).all() else literal_of


@kernel
def _propagate(
    start: np.ndarray,
    lits: np.ndarray,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    left: np.ndarray,
    values_left: np.ndarray,
    queue: np.ndarray,
    value: np.ndarray,
    reason: np.ndarray,
) -> int:
    """Unit propagation. `left` counts each clause's literals not known false. Returns a broken clause, or -1."""
    size = 0
    for clause in range(len(left)):
        if left[clause] == 1:
            queue[size] = clause
            size += 1
    while size:
        size -= 1
        clause, forced = queue[size], -1
        for position in range(start[clause], start[clause + 1]):
            if value[lits[position] >> 1] != lits[position] & 1:
                forced = lits[position]
        if forced < 0:
            return clause
        while forced >= 0 and value[forced >> 1] == _FREE:
            variable = var_of[forced >> 1]
            first, last = var_start[variable], var_start[variable + 1]
            # A true atom settles its whole block; a false one only itself.
            lowest, end = (as_int(forced >> 1), (forced >> 1) + 1) if forced & 1 else (first, last)
            for atom in range(lowest, end):
                if value[atom] == _FREE:
                    value[atom], reason[atom] = 2 * atom == forced, clause
                    values_left[variable] -= 1
                    false = 2 * atom + value[atom]
                    for entry in range(occurs_start[false], occurs_start[false + 1]):
                        left[occurs[entry]] -= 1
                        if left[occurs[entry]] == 1:
                            queue[size] = occurs[entry]
                            size += 1
            forced = -1
            if values_left[variable] == 1:
                for atom in range(first, last):
                    if value[atom] == _FREE:
                        forced = 2 * atom
    return -1
