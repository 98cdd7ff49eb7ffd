"""Choosing which components to solve exactly, and in what order to eliminate their variables."""

from __future__ import annotations

from math import log2
from typing import NamedTuple

import numpy as np

from pymln.grounding.indexing import bucket
from pymln.grounding.network import Network
from pymln.support.jit import as_int, helper, kernel

# Sampling a variable to the default precision costs about as much as this many table cells.
_CELLS_PER_VARIABLE = 1 << 11
_MOST_CELLS = 1 << 25
_WORK_PER_CELL = 8
_WORTH_COUNTING = 500_000
_SCORE_UNITS = 4  # per bit of table size
HEAD, NEXT, SCOPE, SCOPE_END, CLAUSE, RANK, SIZE, SCORE = range(8)


class Order(NamedTuple):
    """Eliminating a variable leaves a table over its scope, which goes to the scope's earliest variable."""

    comp_start: np.ndarray  # int64[component + 1], into `variables`
    variables: np.ndarray  # int64[variable]: by component, in order of elimination
    node: np.ndarray  # int64[variable, field]: first child (HEAD), next sibling, range in `scopes`, first clause
    scopes: np.ndarray  # int32
    clause_next: np.ndarray  # int32[clause]: the next clause of the same variable
    cells: np.ndarray  # int64[component]: total size of its tables, or 0 if it is not solved exactly


def elimination_order(network: Network, component: np.ndarray, count: int, width: int) -> Order:
    """Minimum-degree orders. A component is given up once its tables cost more than sampling it would.

    All components share one further allowance, enough for a few tables of the full `width`.
    """
    comp_start, variables = bucket(component, count)
    cells, node = np.zeros(count, np.int64), np.full((network.n_vars, 8), -1, np.int64)
    clause_next = np.empty(network.clauses.size, np.int32)
    cards = network.cards()
    if width <= 0 or not network.clauses.size:
        cells[component] = cards * (width > 0)
        return Order(comp_start, variables, node, np.empty(0, np.int32), clause_next, cells)
    allowance = 4 << width
    sizes = np.diff(comp_start)
    budget = np.minimum(sizes * _CELLS_PER_VARIABLE, _MOST_CELLS)
    # By convexity, an order within the budget has no more edges than this.
    most_edges = (sizes * np.minimum((sizes - 1) / 2, np.log2((budget + allowance) / sizes) - 1)).astype(np.int64)
    clause_start, clause_order = bucket(component[network.clause_variable()], count)
    for large in np.flatnonzero(np.diff(clause_start) > np.maximum(most_edges, _WORTH_COUNTING)):
        if _some_edges(network, clause_order[clause_start[large] : clause_start[large + 1]]) > most_edges[large]:
            most_edges[large] = 0  # the kernel then gives up at once
    room = int(most_edges.max()) + 1
    scopes = np.empty(int(most_edges.sum()) + 1, np.int32)
    _order_components(
        *network.clauses,
        network.var_of,
        cards,
        np.ceil(_SCORE_UNITS * np.log2(cards) - 1e-9).astype(np.int64),
        clause_start,
        clause_order,
        comp_start,
        variables,
        budget,
        most_edges,
        allowance,
        int(_SCORE_UNITS * min(width, log2(_MOST_CELLS + allowance))),
        np.empty(4 * room, np.int64),
        np.empty((2 * room, 2), np.int32),
        np.empty((room + int(sizes.max()) + 1, 2), np.int32),
        np.empty(_SCORE_UNITS * 64, np.int64),
        node,
        scopes,
        clause_next,
        cells,
    )
    return Order(comp_start, variables, node, scopes, clause_next, cells)


def _some_edges(network: Network, clauses: np.ndarray) -> int:
    """A lower bound on the edges that these clauses make. Sorting is far quicker than the kernel's hashing."""
    start, lits = network.clauses
    first, last = (network.var_of[lits[at] >> 1].astype(np.int64) for at in (start[clauses], start[clauses + 1] - 1))
    return int(np.count_nonzero(np.diff(np.sort((first << 32 | last)[first != last]))))


@helper
def _connect(a: int, b: int, edges: int, mask: int, table: np.ndarray, links: np.ndarray, node: np.ndarray) -> bool:
    """Add the edge as number `edges`, unless it is there. While ordering, HEAD starts a variable's neighbours."""
    key = min(a, b) << 32 | max(a, b)
    slot = as_int((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(28)) & mask
    while table[slot] != 0 and table[slot] != key:
        slot = (slot + 1) & mask
    if table[slot] == key:
        return False
    table[slot] = key
    links[2 * edges, 0], links[2 * edges, 1], node[a, HEAD] = b, node[a, HEAD], 2 * edges
    links[2 * edges + 1, 0], links[2 * edges + 1, 1], node[b, HEAD] = a, node[b, HEAD], 2 * edges + 1
    return True


@kernel
def _order_components(
    start: np.ndarray,
    lits: np.ndarray,
    var_of: np.ndarray,
    cards: np.ndarray,
    bits: np.ndarray,
    clause_start: np.ndarray,
    clause_order: np.ndarray,
    comp_start: np.ndarray,
    variables: np.ndarray,
    budget: np.ndarray,
    most_edges: np.ndarray,
    allowance: int,
    top_score: int,
    table: np.ndarray,
    links: np.ndarray,
    queue: np.ndarray,
    queue_head: np.ndarray,
    node: np.ndarray,
    scopes: np.ndarray,
    clause_next: np.ndarray,
    cells: np.ndarray,
) -> None:
    """SCORE is the log of the size of a variable's neighbourhood; `queue` holds one stack of variables per score."""
    stored = 0
    for comp in range(len(cells)):
        first, last, limit = comp_start[comp], comp_start[comp + 1], most_edges[comp]
        mask = 1
        while mask < 2 * limit:
            mask = 2 * mask + 1
        for slot in range(mask + 1):
            table[slot] = 0
        for index in range(first, last):
            node[variables[index], SCORE] = 0
        edges = 0
        for index in range(clause_start[comp], clause_start[comp + 1]):
            clause = clause_order[index]
            for left in range(start[clause], start[clause + 1]):
                for right in range(start[clause], left):
                    a, b = as_int(var_of[lits[left] >> 1]), as_int(var_of[lits[right] >> 1])
                    if a != b and edges <= limit and _connect(a, b, edges, mask, table, links, node):
                        node[a, SCORE], node[b, SCORE], edges = (
                            node[a, SCORE] + bits[b],
                            node[b, SCORE] + bits[a],
                            edges + 1,
                        )
                if edges > limit:
                    break
            if edges > limit:
                break
        for score in range(top_score + 1):
            queue_head[score] = -1
        queued = 0
        for index in range(last - 1, first - 1, -1):
            score = node[variables[index], SCORE]
            if score <= top_score:
                queue[queued, 0], queue[queued, 1], queue_head[score] = variables[index], queue_head[score], queued
                queued += 1
        rank, used, total, lowest = first, stored, 0, 0
        while lowest <= top_score and edges <= limit and total <= budget[comp] + allowance:
            if queue_head[lowest] < 0:
                lowest += 1
                continue
            variable = as_int(queue[queue_head[lowest], 0])
            queue_head[lowest] = queue[queue_head[lowest], 1]
            if node[variable, RANK] >= 0 or node[variable, SCORE] != lowest:
                continue
            link, size, scope = node[variable, HEAD], cards[variable], used
            while link >= 0:
                if node[links[link, 0], RANK] < 0:
                    scopes[used] = links[link, 0]
                    size, used = size * cards[links[link, 0]], used + 1
                link = links[link, 1]
            node[variable, RANK], node[variable, SCOPE], node[variable, SCOPE_END] = rank, scope, used
            node[variable, HEAD], node[variable, SIZE] = -1, size
            variables[rank] = variable
            rank, total = rank + 1, total + size
            for left in range(scope, used):
                for right in range(scope, left):
                    a, b = as_int(scopes[left]), as_int(scopes[right])
                    if edges <= limit and _connect(a, b, edges, mask, table, links, node):
                        node[a, SCORE], node[b, SCORE], edges = (
                            node[a, SCORE] + bits[b],
                            node[b, SCORE] + bits[a],
                            edges + 1,
                        )
            for left in range(scope, used):
                score = node[scopes[left], SCORE] = node[scopes[left], SCORE] - bits[variable]
                if score <= top_score:
                    queue[queued, 0], queue[queued, 1], queue_head[score] = scopes[left], queue_head[score], queued
                    queued, lowest = queued + 1, min(lowest, score)
        if rank < last or edges > limit or total > budget[comp] + allowance:
            continue
        work = total
        for index in range(first, last):
            variable, parent = variables[index], -1
            for left in range(node[variable, SCOPE], node[variable, SCOPE_END]):
                if parent < 0 or node[scopes[left], RANK] < node[parent, RANK]:
                    parent = scopes[left]
            if parent >= 0:
                node[variable, NEXT], node[parent, HEAD] = node[parent, HEAD], variable
                work += node[parent, SIZE]
        for index in range(clause_start[comp], clause_start[comp + 1]):
            clause, parent, share = clause_order[index], -1, 1.0
            for left in range(start[clause], start[clause + 1]):
                other = var_of[lits[left] >> 1]
                share *= 1 / cards[other] if lits[left] & 1 else 1 - 1 / cards[other]
                if parent < 0 or node[other, RANK] < node[parent, RANK]:
                    parent = other
            clause_next[clause], node[parent, CLAUSE] = node[parent, CLAUSE], clause
            work += int(share * node[parent, SIZE])
        if work <= _WORK_PER_CELL * (budget[comp] + allowance):
            cells[comp], stored = total, used
            allowance -= max(0, max(total, work // _WORK_PER_CELL) - budget[comp])
