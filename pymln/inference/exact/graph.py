"""The graph that links variables which share a clause, as variables are eliminated from it.

Eliminating a variable links all its remaining neighbours to each other: the table that it leaves is over all of them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.support.hashing import next_slot, slot_of_key
from pymln.support.jit import as_int, helper

UNITS_PER_BIT = 4  # the sizes of tables are compared by their logarithms, as integers
END = -1  # of a linked list
_NO_EDGE = 0


class Graph(NamedTuple):
    """Scratch for one component at a time. Edge e is two links, 2e and 2e + 1, one in the list of each of its ends."""

    edge_keys: np.ndarray  # int64[slot]: a hash set of the edges
    neighbour: np.ndarray  # int32[link]
    next_link: np.ndarray  # int32[link]
    first_link: np.ndarray  # int32[variable]
    own_size: np.ndarray  # int32[variable]: the log of its number of values, in units
    scope_size: np.ndarray  # int64[variable]: the sum of `own_size` over its remaining neighbours

    @staticmethod
    def with_room(cards: np.ndarray, edges: int) -> Graph:
        return Graph(
            edge_keys=np.empty(4 * edges, np.int64),
            neighbour=np.empty(2 * edges, np.int32),
            next_link=np.empty(2 * edges, np.int32),
            first_link=np.full(len(cards), END, np.int32),
            own_size=np.ceil(UNITS_PER_BIT * np.log2(cards) - 1e-9).astype(np.int32),
            scope_size=np.zeros(len(cards), np.int64),
        )


@helper
def clear_edges(graph: Graph, most_edges: int) -> int:
    """Empty as much of the hash set as so many edges need, and return its mask."""
    mask = 1
    while mask < 2 * most_edges:
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        graph.edge_keys[slot] = _NO_EDGE
    return mask


@helper
def connect(graph: Graph, mask: int, a: int, b: int, n_edges: int) -> int:
    """Add the edge, unless it is there. Returns the new number of edges."""
    key = min(a, b) << 32 | max(a, b)
    slot = slot_of_key(key, mask)
    while graph.edge_keys[slot] != _NO_EDGE:
        if graph.edge_keys[slot] == key:
            return n_edges
        slot = next_slot(slot, mask)
    graph.edge_keys[slot] = key
    _link(graph, 2 * n_edges, a, b)
    _link(graph, 2 * n_edges + 1, b, a)
    return n_edges + 1


@helper
def _link(graph: Graph, link: int, source: int, target: int) -> None:
    graph.neighbour[link], graph.next_link[link] = target, graph.first_link[source]
    graph.first_link[source] = link
    graph.scope_size[source] += graph.own_size[target]


@helper
def connect_clause(graph: Graph, mask: int, network: Network, clause: int, n_edges: int, most_edges: int) -> int:
    """Link the clause's variables to each other. Returns the new number of edges, and stops once that is too many."""
    start, lits = network.clauses
    for later in range(start[clause], start[clause + 1]):
        for earlier in range(start[clause], later):
            a, b = as_int(network.var_of[lits[later] >> 1]), as_int(network.var_of[lits[earlier] >> 1])
            if a != b:
                n_edges = connect(graph, mask, a, b, n_edges)
                if n_edges > most_edges:
                    return n_edges
    return n_edges


@helper
def connect_all(graph: Graph, mask: int, variables: np.ndarray, n_edges: int, most_edges: int) -> int:
    """Like `connect_clause`, for a list of distinct variables."""
    for later in range(len(variables)):
        for earlier in range(later):
            n_edges = connect(graph, mask, as_int(variables[later]), as_int(variables[earlier]), n_edges)
            if n_edges > most_edges:
                return n_edges
    return n_edges
