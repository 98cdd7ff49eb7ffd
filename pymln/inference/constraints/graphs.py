"""Small tools for the graphs that clauses make."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.indexing import bucket
from pymln.grounding.network import Clauses, Network


class Rows(NamedTuple):
    """Clauses of one length."""

    clause: np.ndarray  # int64[row]
    lits: np.ndarray  # int32[place in the clause, row]

    @staticmethod
    def of_length(clauses: Clauses, length: int, first: int) -> Rows:
        """From the clause numbered `first` on."""
        clause = first + np.flatnonzero(np.diff(clauses.start[first:]) == length)
        start = clauses.start[clause]
        return Rows(clause, np.array([clauses.lits[place:][start] for place in range(length)]))

    def select(self, mask: np.ndarray) -> Rows:
        return self if mask.all() else Rows(self.clause[mask], self.lits.compress(mask, axis=1))


def connected(count: int, *edges: np.ndarray) -> tuple[np.ndarray, int]:
    """The component of each node, and their number. Each array is int[node of an edge, edge], with any number of ends.

    The network's own search does the work, which spares SciPy's import.
    """
    parts = [Clauses(np.arange(0, ends.size + 1, len(ends)), 2 * ends.T.astype(np.int32).ravel()) for ends in edges]
    nodes = Network(np.arange(count + 1), np.arange(count, dtype=np.int32), Clauses.join(parts), np.empty(0, np.int64))
    return nodes.components()


def adjacency(count: int, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For int[2, edge]: where each node's entries start, and the neighbour and the place in `ends.ravel()` of each."""
    start, place = bucket(ends.ravel(), count)
    return start, ends[::-1].ravel()[place].astype(np.int32), place


def pairs_among(counts: np.ndarray) -> np.ndarray:
    return counts * (counts - 1) // 2


def random_tags(count: int) -> np.ndarray:
    """Fixed random numbers, whose sum or XOR stands for a set."""
    return np.random.default_rng(0).integers(0, 2**64, count, np.uint64)
