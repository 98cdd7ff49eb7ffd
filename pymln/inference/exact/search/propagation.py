"""A partial world that a search extends by unit propagation, and takes back."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.grounding.networks.occurrences import Occurrences, occurrences
from pymln.support.jit import as_int, helper, kernel

FREE = -1
TRAIL, EVENTS, STEPS = range(3)  # entries of `Partial.counters`


class Partial(NamedTuple):
    """An event is a literal that gives a variable its value, or 2 * atoms + a soft clause that has become false."""

    wiring: Occurrences
    n_soft: int
    value: np.ndarray  # int8[atom]: 0, 1 or FREE
    n_free: np.ndarray  # int64[variable]: its free atoms
    trail: np.ndarray  # int32: the atoms that have values, oldest first
    forced: np.ndarray  # int32: literals that wait to be made true
    events: np.ndarray  # int32: those of the last propagation
    counters: np.ndarray  # int64[3]

    @staticmethod
    def empty(network: Network) -> Partial:
        room = network.n_atoms + len(network.clauses.lits) + 1
        trail, forced, events = np.empty((3, room), np.int32)
        value, n_free = np.full(network.n_atoms, FREE, np.int8), np.diff(network.var_start)
        return Partial(
            occurrences(network), network.n_soft, value, n_free, trail, forced, events, np.zeros(3, np.int64)
        )


@kernel
def propagate(partial: Partial, literal: int) -> bool:
    """Make a free literal true, with all that hard clauses and blocks then force. Returns False on a conflict."""
    wiring, value = partial.wiring, partial.value
    partial.forced[0], waiting, partial.counters[EVENTS] = literal, 1, 0
    while waiting > 0:
        waiting -= 1
        literal = as_int(partial.forced[waiting])
        if value[literal >> 1] != FREE:
            if value[literal >> 1] == literal & 1:
                return False
            continue
        variable = wiring.var_of[literal >> 1]
        first, end = wiring.var_start[variable], wiring.var_start[variable + 1]
        if end - first == 1 or not literal & 1:
            _record(partial, literal)
        elif partial.n_free[variable] == 1:
            return False
        waiting = _assign(partial, literal, waiting)
        if waiting >= 0 and (not literal & 1 or partial.n_free[variable] == 1):
            for atom in range(first, end):
                if value[atom] == FREE and literal & 1:
                    partial.forced[waiting] = 2 * atom
                    waiting += 1
                elif value[atom] == FREE and waiting >= 0:
                    waiting = _assign(partial, 2 * atom + 1, waiting)
    return waiting == 0


@helper
def take_back(partial: Partial, trail_length: int) -> None:
    for atom in partial.trail[trail_length : partial.counters[TRAIL]]:
        partial.value[atom] = FREE
        partial.n_free[partial.wiring.var_of[atom]] += 1
    partial.counters[TRAIL] = trail_length


@helper
def _record(partial: Partial, event: int) -> None:
    partial.events[partial.counters[EVENTS]] = event
    partial.counters[EVENTS] += 1


@helper
def _assign(partial: Partial, literal: int, waiting: int) -> int:
    """Returns how many literals now wait, or -1 if a hard clause is false."""
    wiring, value, atom = partial.wiring, partial.value, literal >> 1
    value[atom], partial.trail[partial.counters[TRAIL]] = 1 - (literal & 1), atom
    partial.counters[TRAIL] += 1
    partial.n_free[wiring.var_of[atom]] -= 1
    for clause in wiring.occurs[wiring.occurs_start[literal ^ 1] : wiring.occurs_start[(literal ^ 1) + 1]]:
        not_false, survivor = 0, 0
        for other in wiring.lits[wiring.start[clause] : wiring.start[clause + 1]]:
            if value[other >> 1] != other & 1:
                not_false, survivor = not_false + 1, other
        partial.counters[STEPS] += wiring.start[clause + 1] - wiring.start[clause]
        if clause < partial.n_soft:
            if not_false == 0:
                _record(partial, 2 * len(value) + clause)
        elif not_false == 0:
            return -1
        elif not_false == 1 and value[survivor >> 1] == FREE:
            partial.forced[waiting] = survivor
            waiting += 1
    return waiting
