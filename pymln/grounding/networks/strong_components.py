"""Strongly connected components, callable from inside other kernels.

A depth-first search notes, for each node, the earliest unlabelled node that it can reach. A node that reaches none
earlier than itself closes a component: itself, and all the unlabelled nodes entered after it.
Source: Tarjan, "Depth-first search and linear graph algorithms", 1972.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.support.jit import kernel

END = -1  # of a list of edges
_UNSET = -1


class Graph(NamedTuple):
    """A directed graph. The edges that leave a node form a linked list, so they can be added in any order."""

    first_edge: np.ndarray  # int32[node], or END
    target: np.ndarray  # int32[edge]
    next_edge: np.ndarray  # int32[edge], or END


class SearchScratch(NamedTuple):
    entered: np.ndarray  # int32[node]: when the search first came to it
    earliest: np.ndarray  # int32[node]: the least `entered` of the unlabelled nodes that it is known to reach
    waiting: np.ndarray  # int32[node]: a stack of the nodes entered and not yet labelled
    path: np.ndarray  # int32[node]: a stack of the nodes from the root to the present one

    @staticmethod
    def for_nodes(count: int) -> SearchScratch:
        return SearchScratch(*np.empty((len(SearchScratch._fields), count), np.int32))


@kernel
def strong_components(graph: Graph, scratch: SearchScratch, label: np.ndarray) -> None:
    """Fill `label`, int32[node], with one node of each node's component. This uses up `graph.first_edge`."""
    entered, earliest, waiting, path = scratch
    for node in range(len(label)):
        label[node] = entered[node] = _UNSET
    clock = n_waiting = 0
    for root in range(len(label)):
        if entered[root] != _UNSET:
            continue
        path[0], depth = root, 1
        while depth:
            node = path[depth - 1]
            if entered[node] == _UNSET:
                entered[node] = earliest[node] = clock
                waiting[n_waiting] = node
                clock, n_waiting = clock + 1, n_waiting + 1
            edge = graph.first_edge[node]
            if edge == END:
                depth -= 1
                if earliest[node] == entered[node]:
                    while label[node] == _UNSET:
                        n_waiting -= 1
                        label[waiting[n_waiting]] = node
                continue
            target = graph.target[edge]
            if entered[target] == _UNSET:  # the edge stays first, to be met again on the way back
                path[depth] = target
                depth += 1
            else:
                if label[target] == _UNSET:
                    earliest[node] = min(earliest[node], earliest[target])
                graph.first_edge[node] = graph.next_edge[edge]
