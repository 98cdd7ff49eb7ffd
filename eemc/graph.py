"""Graphs as a list of nodes and a symmetric sparse matrix of weights."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pymln.support.errors import MLNError


@dataclass(frozen=True, eq=False)
class Graph:
    """An undirected graph: `adjacency[i, j]` is the positive weight of the edge between `nodes[i]` and `nodes[j]`."""

    nodes: Sequence[Hashable]
    adjacency: sparse.csr_array

    @classmethod
    def from_matrix(cls, matrix: Any, nodes: Sequence[Hashable] | None = None) -> Graph:
        """Direction is dropped: an edge given both ways keeps the larger of its weights."""
        weights = sparse.csr_array(matrix, dtype=np.float64)
        if weights.ndim != 2 or weights.shape[0] != weights.shape[1]:
            raise MLNError(f"an adjacency matrix must be square, and this one has shape {weights.shape}")
        if weights.shape[0] == 0:
            raise MLNError("the graph has no nodes")
        if not np.all(np.isfinite(weights.data) & (weights.data >= 0)):
            raise MLNError("edge weights must be finite and not negative")
        adjacency = sparse.csr_array(weights.maximum(weights.T))
        adjacency.eliminate_zeros()
        adjacency.sort_indices()
        if adjacency.nnz and not 1e-100 <= adjacency.data.max() <= 1e100:  # sums and ratios must not overflow
            raise MLNError("the largest edge weight must be between 1e-100 and 1e100; rescale the weights")
        return cls(range(weights.shape[0]) if nodes is None else nodes, adjacency)

    @cached_property
    def position(self) -> dict[Hashable, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    def positions(self, nodes: Iterable[Hashable]) -> np.ndarray:
        try:
            return np.array([self.position[node] for node in nodes], np.intp)
        except KeyError as error:
            raise MLNError(f"node {error} is not in the graph") from None

    @property
    def weighted(self) -> bool:
        weights = self.adjacency.data
        return bool(weights.size and weights.min() < weights.max())

    def unweighted(self) -> Graph:
        return Graph(self.nodes, self.adjacency.sign())

    def without_loops(self) -> sparse.csr_array:
        return sparse.csr_array(self.adjacency - sparse.diags_array(self.adjacency.diagonal()))

    def including(self, nodes: Iterable[Hashable]) -> Graph:
        """This graph, with those of `nodes` that it lacks as isolated nodes at the end."""
        missing = [node for node in nodes if node not in self.position]
        if not missing:
            return self
        adjacency = self.adjacency.copy()
        adjacency.resize((len(self.nodes) + len(missing),) * 2)
        return Graph([*self.nodes, *missing], adjacency)


def as_graph(source: Any) -> Graph:
    """A Graph from a Graph, a NetworkX graph, or a SciPy or NumPy adjacency matrix."""
    if isinstance(source, Graph):
        return source
    if sparse.issparse(source) or isinstance(source, np.ndarray):
        return Graph.from_matrix(source)
    import networkx

    if not isinstance(source, networkx.Graph):
        raise TypeError(
            f"expected a NetworkX graph, an adjacency matrix or the result of read_graph, not {type(source).__name__}"
        )
    matrix = networkx.to_scipy_sparse_array(source, dtype=np.float64) if len(source) else np.zeros((0, 0))
    return Graph.from_matrix(matrix, list(source))


def row_shares(matrix: sparse.csr_array) -> sparse.csr_array:
    """Each row divided by its sum; empty rows stay empty."""
    totals = np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return sparse.csr_array((matrix.data / totals, matrix.indices, matrix.indptr), shape=matrix.shape)
