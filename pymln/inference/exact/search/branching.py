"""Exhaustive search with components and a cache (Sang, Bacchus, Beame, Kautz and Pitassi, 2004).

It tries each value of a variable, propagates, and splits what is left into parts that share no open clause. A part that
has been met before, by a 128-bit hash of its free atoms and open clauses, is not searched again.

A probe takes one random value of each variable instead, and counts each step as often as there were ways to get there.
That estimates the steps of a search without a cache (Knuth, "Estimating the efficiency of backtrack programs", 1975).
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.exact.search.circuit import END_OF_BRANCH, FIRST_EVENT, Circuit
from pymln.inference.exact.search.propagation import EVENTS, FREE, STEPS, TRAIL, Partial, propagate, take_back
from pymln.support.hashing import next_slot
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import new_seed, random_below

PAUSED, FINISHED, FULL = range(3)
_DEPTH, _PENDING, _NODES, _STAMP = range(4)  # entries of `Search.counters`
# A part is a row of the stack. Its variables are members[_FIRST:_END], and it branches on one of them.
_FIRST, _END, _VARIABLE, _KEY, _CHECK, _PARENT, _NEXT_VALUE, _TRAIL_MARK, _NODE_MARK, _BRANCH_MARK = range(10)
_NOTHING = -1
_STEPS_PER_PART = 40
_ITEMS_PER_NODE = 16
BYTES_PER_NODE = 4 * _ITEMS_PER_NODE + 56  # its items, start, keys, cache slots, weight and flow


class Search(NamedTuple):
    partial: Partial
    circuit: Circuit
    parts: np.ndarray  # int64[depth, field]
    ways: np.ndarray  # float64[depth]: in a probe, how many parts this one stands for
    members: np.ndarray  # int32: all variables, with those of each part adjacent
    reached: np.ndarray  # int32: scratch for rearranging `members`
    pending: np.ndarray  # int32: the items of the nodes that are being searched
    variable_stamp: np.ndarray  # int64[variable]
    clause_stamp: np.ndarray  # int64[clause]: the stamp if it is open, and minus the stamp if it is true
    keys: np.ndarray  # int64[atom + clause, 2]: random
    node_keys: np.ndarray  # int64[node, 2]
    cache: np.ndarray  # int32[slot]: a node + 1, or 0
    seed: np.ndarray  # uint64[1]
    counters: np.ndarray  # int64[4]
    estimate: np.ndarray  # float64[1]: the steps that the probes stand for, together

    @staticmethod
    def with_room(network: Network, nodes: int, seed: int) -> Search:
        random, depth = np.random.default_rng(seed), 2 * network.n_vars + 2
        items = _ITEMS_PER_NODE * nodes + 2 * network.n_features + depth
        search = Search(
            Partial.empty(network),
            Circuit(np.zeros(nodes + 1, np.int64), np.empty(items, np.int32)),
            parts=np.zeros((depth, _BRANCH_MARK + 1), np.int64),
            ways=np.ones(depth),
            members=np.arange(network.n_vars, dtype=np.int32),
            reached=np.empty(network.n_vars, np.int32),
            pending=np.empty(items, np.int32),
            variable_stamp=np.zeros(network.n_vars, np.int64),
            clause_stamp=np.zeros(network.clauses.size, np.int64),
            keys=random.integers(-(1 << 63), 1 << 63, (network.n_atoms + network.clauses.size, 2)),
            node_keys=np.empty((nodes, 2), np.int64),
            cache=np.zeros(2 << (nodes - 1).bit_length(), np.int32),
            seed=new_seed(random),
            counters=np.zeros(4, np.int64),
            estimate=np.zeros(1),
        )
        search.restart()
        return search

    def restart(self) -> None:
        """Only before the first search, or after a finished probe."""
        start, occurs_start = self.partial.wiring.var_start, self.partial.wiring.occurs_start
        busiest = (np.diff(occurs_start[2 * start]) / np.maximum(np.diff(start), 2) ** 2).argmax()
        self.parts[0] = 0
        self.parts[0, [_END, _VARIABLE, _PARENT, _BRANCH_MARK]] = len(self.members), busiest, _NOTHING, _NOTHING
        self.counters[[_DEPTH, _PENDING, _NODES]] = 1, 0, 0

    @property
    def steps(self) -> int:
        return int(self.partial.counters[STEPS])

    def trace(self) -> Circuit:
        """Of a finished search. Its last node is the root."""
        start = self.circuit.start[: self.counters[_NODES] + 1]
        return Circuit(start.copy(), self.circuit.items[: start[-1]].copy())


@kernel
def advance(search: Search, until_step: int, is_probe: bool) -> int:
    """Go on until it is FINISHED, the circuit is FULL, or it is PAUSED at this step."""
    partial, counters = search.partial, search.counters
    most_added = len(partial.value) + partial.n_soft + len(search.members) + 1
    while counters[_DEPTH]:
        if partial.counters[STEPS] >= until_step:
            return PAUSED
        items = search.circuit.start[counters[_NODES]] + counters[_PENDING] + most_added
        if items > len(search.pending) or counters[_NODES] == len(search.node_keys):
            return FULL
        depth = counters[_DEPTH] - 1
        part = search.parts[depth]
        if part[_NEXT_VALUE] == 0:
            known = as_int(search.cache[_slot(search, part)]) - 1
            if known != _NOTHING:
                _hand_up(search, part, known)
                continue
            part[_TRAIL_MARK], part[_NODE_MARK] = partial.counters[TRAIL], counters[_PENDING]
        if part[_BRANCH_MARK] != _NOTHING:
            _add_item(search, END_OF_BRANCH)
        take_back(partial, part[_TRAIL_MARK])
        literal, ways = _next_literal(search, part, is_probe)
        if literal == _NOTHING:
            _hand_up(search, part, _close_node(search, part, is_probe))
            continue
        before, part[_BRANCH_MARK] = partial.counters[STEPS], _NOTHING
        if propagate(partial, literal):
            part[_BRANCH_MARK] = counters[_PENDING]
            for event in partial.events[: partial.counters[EVENTS]]:
                _add_item(search, FIRST_EVENT - event)
            _split(search, depth, search.ways[depth] * ways)
        partial.counters[STEPS] += _STEPS_PER_PART
        search.estimate[0] += search.ways[depth] * ways * (partial.counters[STEPS] - before)
    return FINISHED


@helper
def _add_item(search: Search, item: int) -> None:
    search.pending[search.counters[_PENDING]] = item
    search.counters[_PENDING] += 1


@helper
def _slot(search: Search, part: np.ndarray) -> int:
    """Where the part is in the cache, or would go."""
    mask = len(search.cache) - 1
    slot = part[_KEY] & mask
    while search.cache[slot]:
        node = search.cache[slot] - 1
        if search.node_keys[node, 0] == part[_KEY] and search.node_keys[node, 1] == part[_CHECK]:
            break
        slot = next_slot(slot, mask)
    return slot


@helper
def _next_literal(search: Search, part: np.ndarray, is_probe: bool) -> tuple[int, int]:
    """The next value to try, or _NOTHING, and how many values it stands for."""
    partial, variable = search.partial, part[_VARIABLE]
    first, size = partial.wiring.var_start[variable], partial.wiring.var_start[variable + 1]
    size -= first
    ways = max(partial.n_free[variable], 2) if is_probe else 1
    skipped = random_below(search.seed, ways)
    for value in range(part[_NEXT_VALUE], max(size, 2)):
        literal = 2 * first + value if size == 1 else 2 * (first + value)
        if partial.value[literal >> 1] == FREE:
            if skipped == 0:
                part[_NEXT_VALUE] = max(size, 2) if is_probe else value + 1
                return literal, ways
            skipped -= 1
    return _NOTHING, ways


@helper
def _close_node(search: Search, part: np.ndarray, is_probe: bool) -> int:
    """Move the part's pending items to a new node, and return it."""
    counters, circuit = search.counters, search.circuit
    node, count = counters[_NODES], counters[_PENDING] - part[_NODE_MARK]
    counters[_PENDING] = part[_NODE_MARK]
    if is_probe:
        return _NOTHING
    for index in range(count):
        circuit.items[circuit.start[node] + index] = search.pending[part[_NODE_MARK] + index]
    circuit.start[node + 1], counters[_NODES] = circuit.start[node] + count, node + 1
    search.cache[_slot(search, part)] = node + 1
    search.node_keys[node, 0], search.node_keys[node, 1] = part[_KEY], part[_CHECK]
    return node


@helper
def _hand_up(search: Search, part: np.ndarray, node: int) -> None:
    """Pop the part, whose node this is. If that is impossible, so is its parent's branch."""
    search.counters[_DEPTH] -= 1
    if part[_PARENT] == _NOTHING or node == _NOTHING:
        return
    if search.circuit.start[node + 1] > search.circuit.start[node]:
        _add_item(search, node)
    else:
        parent = search.parts[part[_PARENT]]
        search.counters[_DEPTH], search.counters[_PENDING] = part[_PARENT] + 1, parent[_BRANCH_MARK]
        parent[_BRANCH_MARK] = _NOTHING


@kernel
def _split(search: Search, depth: int, ways: float) -> None:
    """Push the parts into which the free variables of this one fall."""
    first, end = search.parts[depth, _FIRST], search.parts[depth, _END]
    search.counters[_STAMP] += 1
    count, settled = first, end
    for root in search.members[first:end]:
        if search.partial.n_free[root] == 0:
            settled -= 1
            search.reached[settled] = root
        elif search.variable_stamp[root] != search.counters[_STAMP]:
            part = search.parts[search.counters[_DEPTH]]
            part[_FIRST], part[_PARENT], part[_NEXT_VALUE], part[_BRANCH_MARK] = count, depth, 0, _NOTHING
            search.ways[search.counters[_DEPTH]] = ways
            search.counters[_DEPTH] += 1
            count = part[_END] = _explore(search, part, as_int(root))
    for position in range(first, end):
        search.members[position] = search.reached[position]
    search.partial.counters[STEPS] += end - first


@helper
def _explore(search: Search, part: np.ndarray, root: int) -> int:
    """List the root's part in `reached`, hash it, and choose a variable with few values and many open clauses."""
    partial, wiring, stamp = search.partial, search.partial.wiring, search.counters[_STAMP]
    done, count, best, steps = part[_FIRST], part[_FIRST] + 1, -inf, _STEPS_PER_PART
    search.reached[done], search.variable_stamp[root], key, check = root, stamp, 0, 0
    while done < count:
        variable, open_clauses = search.reached[done], 0
        for atom in range(wiring.var_start[variable], wiring.var_start[variable + 1]):
            if partial.value[atom] != FREE:
                continue
            key, check = key ^ search.keys[atom, 0], check ^ search.keys[atom, 1]
            for clause in wiring.occurs[wiring.occurs_start[2 * atom] : wiring.occurs_start[2 * atom + 2]]:
                if abs(search.clause_stamp[clause]) != stamp:
                    literals = wiring.lits[wiring.start[clause] : wiring.start[clause + 1]]
                    search.clause_stamp[clause], steps = -stamp, steps + len(literals)
                    if not _any_true(partial, literals):
                        search.clause_stamp[clause], row = stamp, len(partial.value) + clause
                        key, check = key ^ search.keys[row, 0], check ^ search.keys[row, 1]
                        count = _reach(search, literals, count)
                open_clauses, steps = open_clauses + (search.clause_stamp[clause] == stamp), steps + 1
        urgency = open_clauses / max(partial.n_free[variable], 2) ** 2
        if urgency > best or (urgency == best and variable < part[_VARIABLE]):
            best, part[_VARIABLE] = urgency, variable
        done += 1
    part[_KEY], part[_CHECK] = key, check
    partial.counters[STEPS] += steps
    return count


@helper
def _any_true(partial: Partial, literals: np.ndarray) -> bool:
    found = False
    for literal in literals:
        found |= partial.value[literal >> 1] == 1 - (literal & 1)
    return found


@helper
def _reach(search: Search, literals: np.ndarray, count: int) -> int:
    for literal in literals:
        variable = search.partial.wiring.var_of[literal >> 1]
        if search.partial.value[literal >> 1] == FREE and search.variable_stamp[variable] != search.counters[_STAMP]:
            search.reached[count], search.variable_stamp[variable] = variable, search.counters[_STAMP]
            count += 1
    return count
