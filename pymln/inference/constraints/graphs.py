"""Small tools for the graphs that clauses make."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Clauses
from pymln.grounding.relations.indexing import bucket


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


def adjacency(count: int, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For int[2, edge]: where each node's entries start, and the neighbour and the place in `ends.ravel()` of each."""
    start, place = bucket(ends.ravel(), count)
    return start, ends[::-1].ravel()[place].astype(np.int32), place


def pairs_among(counts: np.ndarray) -> np.ndarray:
    return counts * (counts - 1) // 2


def random_tags(count: int) -> np.ndarray:
    """Fixed random numbers, whose sum or XOR stands for a set."""
    return np.random.default_rng(0).integers(0, 2**64, count, np.uint64)
