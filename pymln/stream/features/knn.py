"""The classes of each row's nearest labelled rows."""

from __future__ import annotations

import numpy as np

from pymln.support.jit import allocating_kernel

NEIGHBOUR_COUNTS = (1, 4, 16)


def neighbour_shares(
    known: np.ndarray, labels: np.ndarray, points: np.ndarray, nominal: np.ndarray, weights: np.ndarray, classes: int
) -> np.ndarray:
    """float64[count, row, class]: each class's share among the nearest 1, 4 and 16 of `known`.

    `known` and `points` are float32[attribute, row]. The distance adds, per attribute, its weight times the squared
    difference if it is real, or its weight if a nominal value differs. An attribute that a point lacks is skipped.
    """
    nearest = np.empty((points.shape[1], min(NEIGHBOUR_COUNTS[-1], len(labels))), np.int64)
    _find_nearest(np.ascontiguousarray(known), points, nominal, weights.astype(np.float32), nearest)
    slots = labels[nearest] + classes * np.arange(len(nearest))[:, None]
    votes = [slots[:, :count] for count in NEIGHBOUR_COUNTS]
    shares = [np.bincount(vote.ravel(), minlength=len(nearest) * classes) / vote.shape[1] for vote in votes]
    return np.reshape(shares, (len(votes), -1, classes))


@allocating_kernel
def _find_nearest(
    known: np.ndarray, points: np.ndarray, nominal: np.ndarray, weights: np.ndarray, nearest: np.ndarray
) -> None:
    """Fill `nearest`, closest first; of equally close rows the later comes first."""
    size, last = known.shape[1], nearest.shape[1] - 1
    distances = np.empty(size, np.float32)
    closest = np.empty(last + 1, np.float32)
    for row in range(points.shape[1]):
        for other in range(size):
            distances[other] = 0
        for attribute in range(len(weights)):
            value, weight = points[attribute, row], weights[attribute]
            if np.isnan(value):
                continue
            if nominal[attribute]:
                for other in range(size):
                    distances[other] += weight if known[attribute, other] != value else np.float32(0)
            else:
                for other in range(size):
                    gap = known[attribute, other] - value
                    distances[other] += weight * gap * gap
        for rank in range(last + 1):
            closest[rank] = np.inf
            nearest[row, rank] = 0
        for other in range(size - 1, -1, -1):
            if distances[other] < closest[last]:
                rank = last
                while rank > 0 and closest[rank - 1] > distances[other]:
                    closest[rank], nearest[row, rank] = closest[rank - 1], nearest[row, rank - 1]
                    rank -= 1
                closest[rank], nearest[row, rank] = distances[other], other
