"""Bringing raw ground clauses into the form that a Network needs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import ALWAYS, NEVER, Clauses
from pymln.support.hashing import EMPTY_DIGEST, mix, next_slot, slot_of_digest, table_size
from pymln.support.jit import as_int, kernel
from pymln.support.prefetch import AHEAD, prefetch

_SLOTS_PER_CLAUSE = 1.5


class Normalised(NamedTuple):
    """Each `source` array holds positions among the raw clauses. Those that always hold appear nowhere."""

    clauses: Clauses
    source: np.ndarray
    units: np.ndarray  # literals of the clauses that concern one variable; at most one of a clause's can be true
    unit_source: np.ndarray
    false_source: np.ndarray


def normalise(raw: Clauses, var_of: np.ndarray, split_units: bool) -> Normalised:
    start, lits = np.zeros(raw.size + 1, np.int64), np.empty(len(raw.lits), np.int32)
    units = np.empty(len(raw.lits) * split_units, np.int32)
    source, unit_source, false_source = (np.empty(n, np.int64) for n in (raw.size, len(units), raw.size))
    kept, n_units, n_false = _normalise(*raw, var_of, start, lits, source, units, unit_source, false_source)
    clauses = Clauses(start[: kept + 1].copy(), lits[: start[kept]].copy())
    return Normalised(clauses, source[:kept], units[:n_units], unit_source[:n_units], false_source[:n_false])


def merge(clauses: Clauses) -> tuple[Clauses, np.ndarray]:
    """Drop repeated clauses, in place. Returns the rest, and the new number of each old clause."""
    number = np.empty(clauses.size, np.int32)
    table = np.full(table_size(clauses.size, _SLOTS_PER_CLAUSE), -1, np.int32)
    count = _merge(*clauses, table, number) if clauses.size else 0
    return Clauses(clauses.start[: count + 1], clauses.lits[: clauses.start[count]]), number


def translate(lits: np.ndarray, literal_of: np.ndarray) -> np.ndarray:
    """Rewrite literals by a map from atoms to literals, whose extra last entry is NEVER."""
    return literal_of[lits >> 1] ^ (lits & 1)


def literal_values(per_atom: np.ndarray, literals: np.ndarray) -> np.ndarray:
    """The probability, or truth value, of each literal, settled ones included."""
    values = np.append(per_atom, 0)[literals >> 1]
    return np.where(literals & 1, 1 - values, values)


@kernel
def _normalise(
    raw_start: np.ndarray,
    raw_lits: np.ndarray,
    var_of: np.ndarray,
    start: np.ndarray,
    lits: np.ndarray,
    source: np.ndarray,
    units: np.ndarray,
    unit_source: np.ndarray,
    false_source: np.ndarray,
) -> tuple[int, int, int]:
    kept = n_units = n_false = 0
    for clause in range(len(raw_start) - 1):
        first = end = start[kept]
        holds = False
        for position in range(raw_start[clause], raw_start[clause + 1]):
            lits[end] = raw_lits[position]
            end += raw_lits[position] != NEVER
            holds |= raw_lits[position] == ALWAYS
        if holds:
            continue
        gap = end - first
        while gap > 1:  # Shell sort: an insertion sort for short clauses, and not quadratic for wide ones
            gap = gap // 3 + 1 if gap > 8 else 1
            for position in range(first + gap, end):
                literal, hole = lits[position], position
                while hole >= first + gap and lits[hole - gap] > literal:
                    lits[hole] = lits[hole - gap]
                    hole -= gap
                lits[hole] = literal
        done = group = first  # the literals of the current variable are lits[group:done]
        for position in range(first, end):
            literal = lits[position]
            if done == first or var_of[literal >> 1] != var_of[lits[group] >> 1]:
                group = done
            elif literal == lits[done - 1]:
                continue
            elif literal & 1:
                holds |= lits[group] & 1 == 1 or lits[done - 1] == literal - 1
                done = group  # "not this value" covers the block's other values
            elif lits[group] & 1:
                continue
            lits[done] = literal
            done += 1
        if holds:
            continue
        if done == first:
            false_source[n_false] = clause
            n_false += 1
        elif group == first and len(units):
            for position in range(first, done):
                units[n_units], unit_source[n_units] = lits[position], clause
                n_units += 1
        else:
            source[kept] = clause
            kept += 1
            start[kept] = done
    return kept, n_units, n_false


@kernel
def _merge(start: np.ndarray, lits: np.ndarray, table: np.ndarray, number: np.ndarray) -> int:
    mask = len(table) - 1
    for clause in range(len(number)):  # until its turn, a clause's place in `number` holds its slot
        digest = EMPTY_DIGEST
        for position in range(start[clause], start[clause + 1]):
            digest = mix(digest, lits[position] + 1)  # a leading 0 would leave no trace
        number[clause] = slot_of_digest(digest, mask)
    count = end = 0
    for clause in range(len(number)):
        prefetch(table, number[min(clause + 2 * AHEAD, len(number) - 1)])
        prefetch(start, table[number[min(clause + AHEAD, len(number) - 1)]])
        prefetch(lits, start[max(0, table[number[min(clause + AHEAD // 2, len(number) - 1)]])])
        first, end, slot = end, start[clause + 1], as_int(number[clause])
        while table[slot] >= 0:
            known = start[table[slot]]
            if start[table[slot] + 1] - known == end - first:
                index = 0
                while first + index < end and lits[known + index] == lits[first + index]:
                    index += 1
                if first + index == end:
                    break
            slot = next_slot(slot, mask)
        if table[slot] < 0:
            table[slot] = count
            for index in range(end - first):
                lits[start[count] + index] = lits[first + index]
            start[count + 1] = start[count] + end - first
            count += 1
        number[clause] = table[slot]
    return count
