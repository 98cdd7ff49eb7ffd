"""The paper's oversampling: which pairs of same-label training nodes become virtual nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Midpoints(NamedTuple):
    """Midpoint i lies at `theta * x[first[i]] + (1 - theta) * x[second[i]]` and was drawn `copies[i]` times."""

    label: np.ndarray
    first: np.ndarray
    second: np.ndarray
    copies: np.ndarray
    theta: float


_NONE = np.empty(0, np.int64)
NO_MIDPOINTS = Midpoints(_NONE, _NONE, _NONE, _NONE, 0.5)


def draw_midpoints(
    members: np.ndarray, addcoeff: float, theta: float, node_count: int | None, random: np.random.Generator
) -> Midpoints:
    """Fill each column of bool[node, label] up to `addcoeff * num_max` examples.

    `num_max` is the largest label's size in a graph of `node_count` nodes, as estimated from these rows alone.
    """
    sizes = members.sum(axis=0)
    target = round(addcoeff * sizes.max() * (node_count or len(members)) / len(members))
    parts = [np.empty((4, 0), np.int64)]
    for label in np.flatnonzero((sizes > 0) & (sizes < target)):
        parents, size = np.flatnonzero(members[:, label]), sizes[label]
        first = random.integers(size, size=target - size)
        # Two different parents, unless there is only one.
        second = (first + random.integers(1, max(size, 2), size=len(first))) % size
        pairs, copies = np.unique(first * size + second, return_counts=True)
        parts.append(np.stack([np.full(len(pairs), label), parents[pairs // size], parents[pairs % size], copies]))
    labels, firsts, seconds, counts = np.hstack(parts)
    return Midpoints(labels, firsts, seconds, counts, theta)
