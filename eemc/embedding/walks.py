"""Random walks: uniform, by edge weight, and with node2vec's return and in-out parameters."""

from __future__ import annotations

import numpy as np

from eemc.graph import Graph, row_shares
from pymln.support.jit import allocating_kernel, helper

END = -1  # fills a walk from a node without edges
_REJECTIONS = 32  # then scan the neighbours, so that extreme p and q cost no more than that


class Walker:
    """Makes walks on demand, so that only one batch is ever in memory."""

    def __init__(self, graph: Graph, length: int, p: float = 1.0, q: float = 1.0) -> None:
        self.length = length
        self._start = graph.adjacency.indptr.astype(np.int64)
        self._neighbours = graph.adjacency.indices.astype(np.int32)
        # Edge e owns the interval reach[e]..reach[e + 1], and a node's edges together have length 1.
        self._reach = np.concatenate([[0.0], np.cumsum(row_shares(graph.adjacency).data)])
        self._weighted = graph.weighted
        bias = np.array([1 / p, 1.0, 1 / q])  # by the distance from the previous node to the next
        self._bias = bias / bias.max()

    def walks(self, origins: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """int32[origin, step]: one walk from each origin."""
        walks = np.full((len(origins), self.length), END, np.int32)
        walks[:, 0] = origins
        _extend(walks, self._start, self._neighbours, self._reach, self._weighted, self._bias, random)
        return walks


@helper
def _last_at_most(values: np.ndarray, first: int, end: int, limit: float) -> int:
    """The last index in first..end-1 whose value is at most `limit`, or `first`. A slice would count references."""
    size = end - first
    while size > 1:
        half = size >> 1
        first = first + half if values[first + half] <= limit else first
        size -= half
    return first


@helper
def _distance(start: np.ndarray, neighbours: np.ndarray, previous: int, candidate: int) -> int:
    if candidate == previous:
        return 0
    return (
        1 if neighbours[_last_at_most(neighbours, start[previous], start[previous + 1], candidate)] == candidate else 2
    )


@allocating_kernel
def _extend(
    walks: np.ndarray,
    start: np.ndarray,
    neighbours: np.ndarray,
    reach: np.ndarray,
    weighted: bool,
    bias: np.ndarray,
    random: np.random.Generator,
) -> None:
    second_order = bias[0] < 1 or bias[1] < 1 or bias[2] < 1
    # All walks advance together, so that their cache misses overlap.
    for step in range(1, walks.shape[1]):
        for walk in range(walks.shape[0]):
            node = walks[walk, step - 1]
            if node == END or start[node] == start[node + 1]:
                continue
            first, end = start[node], start[node + 1]
            previous = walks[walk, max(step - 2, 0)]
            chosen = END
            for _ in range(_REJECTIONS):
                if weighted:
                    candidate = neighbours[_last_at_most(reach, first, end, reach[first] + random.random())]
                else:
                    candidate = neighbours[first + int(random.random() * (end - first))]
                unbiased = step == 1 or not second_order
                if unbiased or random.random() < bias[_distance(start, neighbours, previous, candidate)]:
                    chosen = candidate
                    break
            if chosen == END:
                total = 0.0
                for edge in range(first, end):
                    share = (reach[edge + 1] - reach[edge]) * bias[
                        _distance(start, neighbours, previous, neighbours[edge])
                    ]
                    total += share
                    if random.random() * total <= share:
                        chosen = neighbours[edge]
            walks[walk, step] = chosen
