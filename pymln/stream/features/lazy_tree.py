"""The classes of the labelled rows in each row's region, found by splitting on the most telling attribute in turn.

This is a lazy decision tree: it is regrown for every chunk, but only along the branches that the chunk's rows take,
and from values binned once. scikit-learn's trees sort at every node, and have no nominal splits.
"""

from __future__ import annotations

import numpy as np

from pymln.support.jit import allocating_kernel, helper

LEVELS = 256
_SMALLEST_SIDE = 3
_LEAST_GAIN = 4.0  # nats that a split must explain
_PARENT_ROWS = 4.0  # the weight, in rows, of the enclosing region's shares
_DEEPEST = 48


def region_shares(
    known: np.ndarray, labels: np.ndarray, points: np.ndarray, nominal: np.ndarray, classes: int
) -> np.ndarray:
    """float64[row, class]. `known` and `points` are uint8[row, attribute] levels; nominal levels have no order."""
    sizes = np.arange(len(labels) + 1)
    n_log_n = sizes * np.log(np.maximum(sizes, 1))
    shares = np.empty((len(points), classes))
    counts = np.zeros((len(nominal), LEVELS, classes), np.int32)
    smoothed = np.full((_DEEPEST + 2, classes), 1 / classes)
    _descend(
        known, labels, points, nominal, n_log_n, sizes[:-1].copy(), np.arange(len(points)), counts, smoothed, shares
    )
    return shares


@allocating_kernel
def _descend(
    known: np.ndarray,
    labels: np.ndarray,
    points: np.ndarray,
    nominal: np.ndarray,
    n_log_n: np.ndarray,
    members: np.ndarray,
    askers: np.ndarray,
    counts: np.ndarray,
    smoothed: np.ndarray,
    shares: np.ndarray,
) -> None:
    """A region is a range of `members` (known rows) and of `askers` (points). `smoothed[depth]` is its parent's."""
    classes = shares.shape[1]
    total, side = np.empty(classes, np.int64), np.empty(classes, np.int64)
    sizes = np.zeros((len(nominal), LEVELS), np.int32)
    pending = [(0, len(members), 0, len(askers), 0)]
    while pending:
        first, end, first_asker, end_asker, depth = pending.pop()
        if first_asker == end_asker:
            continue
        size = end - first
        for label in range(classes):
            total[label] = 0
        for at in range(first, end):
            total[labels[members[at]]] += 1
        entropy = n_log_n[size]
        for label in range(classes):
            entropy -= n_log_n[total[label]]
            smoothed[depth + 1, label] = (total[label] + _PARENT_ROWS * smoothed[depth, label]) / (size + _PARENT_ROWS)
        attribute = level = -1
        if entropy > _LEAST_GAIN and depth < _DEEPEST:
            for at in range(first, end):
                row = members[at]
                label = labels[row]
                for column in range(len(nominal)):
                    counts[column, known[row, column], label] += 1
                    sizes[column, known[row, column]] += 1
            attribute, level = _best_split(counts, sizes, total, side, nominal, n_log_n, size, entropy - _LEAST_GAIN)
        if attribute < 0:
            for at in range(first_asker, end_asker):
                for label in range(classes):
                    shares[askers[at], label] = smoothed[depth + 1, label]
            continue
        lowest = level if nominal[attribute] else 0
        middle = _partition(members, first, end, known, attribute, lowest, level)
        middle_asker = _partition(askers, first_asker, end_asker, points, attribute, lowest, level)
        pending.append((first, middle, first_asker, middle_asker, depth + 1))
        pending.append((middle, end, middle_asker, end_asker, depth + 1))


@helper
def _best_split(
    counts: np.ndarray,
    sizes: np.ndarray,
    total: np.ndarray,
    side: np.ndarray,
    nominal: np.ndarray,
    n_log_n: np.ndarray,
    size: int,
    least_entropy: float,
) -> tuple[int, int]:
    """The split that leaves the least entropy, if below `least_entropy`. Clears `counts` and `sizes`."""
    best_attribute = best_level = -1
    for attribute in range(len(nominal)):
        side_size = 0
        for level in range(LEVELS):
            if sizes[attribute, level] == 0:
                continue
            restart = nominal[attribute] or side_size == 0
            side_size = sizes[attribute, level] + (0 if restart else side_size)
            sizes[attribute, level] = 0
            entropy = n_log_n[side_size] + n_log_n[size - side_size]
            for label in range(len(total)):
                side[label] = counts[attribute, level, label] + (0 if restart else side[label])
                counts[attribute, level, label] = 0
                entropy -= n_log_n[side[label]] + n_log_n[total[label] - side[label]]
            if entropy < least_entropy and min(side_size, size - side_size) >= _SMALLEST_SIDE:
                least_entropy, best_attribute, best_level = entropy, attribute, level
    return best_attribute, best_level


@helper
def _partition(
    order: np.ndarray, first: int, end: int, levels: np.ndarray, attribute: int, lowest: int, highest: int
) -> int:
    """Move the rows whose level is within the bounds to the front of the range, and return where they end."""
    for at in range(first, end):
        row = order[at]
        order[at], order[first] = order[first], row
        first += lowest <= levels[row, attribute] <= highest
    return first
