"""Exact marginals and best worlds by variable elimination, for all tractable components at once."""

from __future__ import annotations

from math import exp, inf, log

import numpy as np

from pymln.grounding.network import Network, Unsatisfiable
from pymln.inference.exact.order import CLAUSE, HEAD, NEXT, SCOPE, SCOPE_END, elimination_order
from pymln.support.jit import as_int, helper, kernel
from pymln.support.threads import thread_map

_CELLS_PER_TASK = 1 << 20
_TINY = 1e-300  # stands for any positive probability, so that only impossible values get 0
_TABLE, _MESSAGE, _STRIDE, _MARK = range(4)


class Exact:
    """Splits a network into components, and solves those of at most `width` that are cheap enough."""

    def __init__(self, network: Network, width: int) -> None:
        self.network = network
        self.component, count = network.components()
        self.order = elimination_order(network, self.component, count, width)
        self.solved = self.order.cells[self.component] > 0  # per variable
        self._cards = network.cards()
        components = np.flatnonzero(self.order.cells)
        task = np.cumsum(self.order.cells[components] + 16) // _CELLS_PER_TASK
        self._tasks = np.split(components, np.flatnonzero(np.diff(task)) + 1) if len(components) else []

    def expectations(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """The probability of each solved feature (0 for the others), and the log of the partition function."""
        return self._solve(weights, False)

    def best_world(self, weights: np.ndarray) -> np.ndarray:
        return self._solve(weights, True)[0][: self.network.n_atoms] > 0

    def _solve(self, weights: np.ndarray, maximise: bool) -> tuple[np.ndarray, float]:
        network, order = self.network, self.order
        expected, log_z = np.zeros(network.n_features), np.zeros(len(order.cells))
        place = np.empty((network.n_vars, 4), np.int64)

        def solve(components: np.ndarray) -> None:
            room = int(order.cells[components].max())
            scratch = np.empty(room + room // 2 + 1), np.empty(room, np.int32), place
            structure = (*network.clauses, network.var_start, network.var_of, self._cards, *order[:5])
            _solve(*structure, components, weights, maximise, *scratch, expected, log_z)

        thread_map(solve, self._tasks)
        for impossible in np.flatnonzero(log_z == -inf)[:1]:
            inside = self.component[network.clause_variable()[network.n_soft :]] == impossible
            raise Unsatisfiable(network.origin[inside])
        return expected, float(log_z.sum())


@helper
def _spread(cells: np.ndarray, count: int, card: int, stride: int) -> int:
    """Repeat cells[:count] for each value of one more variable."""
    for value in range(1, card):
        for index in range(count):
            cells[value * count + index] = cells[index] + value * stride
    return count * card


@helper
def _false_cells(
    clause: int,
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    cards: np.ndarray,
    scopes: np.ndarray,
    first: int,
    last: int,
    place: np.ndarray,
    cells: np.ndarray,
) -> int:
    """List the cells where the clause is false, in the table of its first variable and scopes[first:last]."""
    count, fixed, position = 1, 0, start[clause]
    cells[0] = 0
    for index in range(first, last):
        place[scopes[index], _MARK] = 0
    while position < start[clause + 1]:
        variable = var_of[lits[position] >> 1]
        stride, place[variable, _MARK] = place[variable, _STRIDE], 1
        atom_of_zero = var_start[variable + 1] - cards[variable]  # a Boolean's atom is its value 1
        if lits[position] & 1:
            fixed += stride * ((lits[position] >> 1) - atom_of_zero)
            position += 1
            continue
        copies = lowest = 0
        for value in range(cards[variable]):
            if position < start[clause + 1] and lits[position] == 2 * (atom_of_zero + value):
                position += 1
                continue
            lowest = lowest if copies else value
            for index in range(count if copies else 0):
                cells[copies * count + index] = cells[index] + (value - lowest) * stride
            copies += 1
        count, fixed = count * copies, fixed + lowest * stride
    for index in range(count):
        cells[index] += fixed
    for index in range(first, last):
        if not place[scopes[index], _MARK]:
            count = _spread(cells, count, cards[scopes[index]], place[scopes[index], _STRIDE])
    return count


@kernel
def _solve(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    cards: np.ndarray,
    comp_start: np.ndarray,
    variables: np.ndarray,
    node: np.ndarray,
    scopes: np.ndarray,
    clause_next: np.ndarray,
    components: np.ndarray,
    weights: np.ndarray,
    maximise: bool,
    work: np.ndarray,
    cells: np.ndarray,
    place: np.ndarray,
    expected: np.ndarray,
    log_z: np.ndarray,
) -> None:
    """Going up, a variable's table becomes its law given its scope, and its message the log of the normaliser.

    Going down, its message is replaced by the law of its scope, and its table by their joint law.
    """
    n_atoms = len(var_of)
    for comp in components:
        free, length = 0, comp_start[comp + 1] - comp_start[comp]
        for turn in range(2 * length):
            up = turn < length
            variable = variables[comp_start[comp] + (turn if up else 2 * length - 1 - turn)]
            first, last, card = node[variable, SCOPE], node[variable, SCOPE_END], cards[variable]
            atom_of_zero, lowest = (
                var_start[variable + 1] - card,
                card - (var_start[variable + 1] - var_start[variable]),
            )
            place[variable, _STRIDE], rows = 1, 1
            for index in range(first, last):
                place[scopes[index], _STRIDE] = rows * card
                rows *= cards[scopes[index]]
            if up:
                place[variable, _TABLE], place[variable, _MESSAGE] = free, free + rows * card
                free += rows * (card + 1)
            table, message = place[variable, _TABLE], place[variable, _MESSAGE]
            if up:
                for value in range(card):
                    bias = weights[atom_of_zero + value] if value >= lowest else 0.0
                    for row in range(rows):
                        work[table + row * card + value] = bias
            elif maximise:
                for index in range(first, last):
                    table += place[scopes[index], _STRIDE] * place[scopes[index], _MARK]
                best = 0
                for value in range(card):
                    best = value if work[table + value] > work[table + best] else best
                place[variable, _MARK] = best
                if best >= lowest:
                    expected[atom_of_zero + best] = 1.0
                continue
            else:
                possible, total = 0, 0.0
                for value in range(card):
                    chance = 0.0
                    for row in range(rows):
                        given, cell = work[message + row] if last > first else 1.0, table + row * card + value
                        work[cell] = max(work[cell] * given, _TINY) if work[cell] > 0 and given > 0 else 0.0
                        chance += work[cell]
                    possible, total = possible + (chance > 0), total + chance
                    if value >= lowest:
                        expected[atom_of_zero + value] = chance
                for atom in range(var_start[variable], var_start[variable + 1]):
                    expected[atom] = min(expected[atom] / total, 1.0 if possible == 1 else 1 - 1e-16)
            clause = node[variable, CLAUSE]
            while clause >= 0:
                soft = n_atoms + clause < len(weights)
                count = _false_cells(clause, start, lits, var_start, var_of, cards, scopes, first, last, place, cells)
                if up:
                    cost = weights[n_atoms + clause] if soft else inf
                    log_z[comp] += cost if soft else 0.0
                    for index in range(count):
                        work[table + cells[index]] -= cost
                elif soft:
                    chance = 0.0
                    for index in range(count):
                        chance += work[table + cells[index]]
                    expected[n_atoms + clause] = 1 - chance
                clause = as_int(clause_next[clause])
            child = node[variable, HEAD]
            while child >= 0:
                for index in range(first, last):
                    place[scopes[index], _MARK] = 0
                size, theirs = 1, place[child, _MESSAGE]
                for index in range(node[child, SCOPE], node[child, SCOPE_END]):
                    place[scopes[index], _MARK] = size
                    size *= cards[scopes[index]]
                cells[0] = 0
                count = _spread(cells, 1, card, place[variable, _MARK])
                for index in range(first, last):
                    count = _spread(cells, count, cards[scopes[index]], place[scopes[index], _MARK])
                if up:
                    for index in range(count):
                        work[table + index] += work[theirs + cells[index]]
                else:
                    for index in range(size):
                        work[theirs + index] = 0.0
                    for index in range(count):
                        work[theirs + cells[index]] += work[table + index]
                child = node[child, NEXT]
            for row in range(rows if up else 0):
                cell, top, total = table + row * card, -inf, 0.0
                for value in range(card):
                    top = max(top, work[cell + value])
                if not maximise:
                    for value in range(card):
                        gap = work[cell + value] - top
                        work[cell + value] = (1.0 if gap == 0 else exp(max(gap, -690.0))) if gap > -inf else 0.0
                        total += work[cell + value]
                    if total > 0:
                        top += log(total)
                        for value in range(card):
                            work[cell + value] /= total
                work[message + row] = top
            if up and last == first:
                log_z[comp] += work[message]
