"""Small tools on arrays that all steps of lifting use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from pymln.grounding.networks.network import connected
from pymln.grounding.relations.indexing import Lookup

Precise = np.longdouble  # a pair's log-weight is multiplied by up to 1e12, which takes more digits than a double has
ROUNDING = float(np.finfo(Precise).eps)
TRACE = np.finfo(Precise).tiny ** 0.25  # the weight of what is possible, but too rare to be represented


def alike(columns: Sequence[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sorts rows of small whole numbers into sets of equal ones. Returns one row of each set, and each row's set."""
    lookup = Lookup(columns, [int(column.max(initial=0)) + 1 for column in columns], count)
    examples = lookup.representatives()
    return examples, np.searchsorted(examples, lookup.same)


def alike_reals(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for a matrix of reals, which count as equal if they are in double precision."""
    doubles = np.ascontiguousarray(rows, float) + 0.0  # adding 0 turns -0 into 0
    as_bytes = doubles.view(f"V{doubles[0].nbytes}").ravel()
    _, examples, set_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    return examples, set_of


def linked_sets(count: int, links: Iterable[Iterable[int]]) -> tuple[np.ndarray, int]:
    """The set of each node, where each link joins any number of nodes; and the number of sets."""
    edges = [edge for link in links for edge in pairwise(link)]
    return connected(count, np.array(edges, np.int32).reshape(-1, 2).T)


def sums_by(labels: np.ndarray, values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The sum for each label, along an axis. The labels are sorted, and none is left out."""
    return np.add.reduceat(values, starts_of(labels), axis)


def maxima_by(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Likewise, along the last axis."""
    return np.maximum.reduceat(values, starts_of(labels), -1)


def starts_of(labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(labels, prepend=-1))


def exp_or_trace(logs: np.ndarray) -> np.ndarray:
    """It is 0 only for -inf."""
    return np.where(logs > -np.inf, np.maximum(np.exp(logs), TRACE), 0)
