"""Growing one extremely randomised tree (Geurts, Ernst and Wehenkel, 2006).

Each node draws a few splits at random and keeps the one that leaves the least entropy. A threshold lies between the
values of two random rows, so outliers do not draw it. scikit-learn's trees have no nominal splits, and cost more to
call than a tree of a few thousand rows costs to grow.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.support.jit import allocating_kernel, helper

LEAF = -1
NO_CODE = -1  # a missing nominal value, as trees see it
_MOST_COUNTS = 400_000  # of nodes times classes


class Tree(NamedTuple):
    """Nodes are numbered breadth first, so the children of the k-th node that splits are 2k + 1 and 2k + 2."""

    attribute: np.ndarray  # int32[node], or LEAF
    threshold: np.ndarray  # float32[node]: see `passes`; the rows that pass go to the first child
    counts: np.ndarray  # int32[node, class]
    spans: np.ndarray  # int32[node, 2]: where the node's rows start and end in `order`
    order: np.ndarray  # int32[row]

    def path(self, node: int) -> list[tuple[int, bool]]:
        """Each node above this one, from the root, and whether the way down passes its test."""
        splitting, steps = np.flatnonzero(self.attribute != LEAF), []
        while node:
            passed, node = node % 2 == 1, int(splitting[(node - 1) // 2])
            steps.append((node, passed))
        return steps[::-1]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of `values[row]` over its rows."""
        running = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values[self.order], axis=0, out=running[1:])
        return running[self.spans[:, 1]] - running[self.spans[:, 0]]


class Sample(NamedTuple):
    """Labelled rows to grow trees on."""

    points: np.ndarray  # float32[attribute, row], from `without_gaps`
    labels: np.ndarray  # int32[row]
    nominal: np.ndarray  # bool[attribute]
    usable: np.ndarray  # the attributes that may be tested
    classes: int

    def select(self, rows: np.ndarray) -> Sample:
        return self._replace(points=self.points.take(rows, axis=1), labels=self.labels[rows])


def without_gaps(points: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """A missing standard score counts as 0, as it does in a formula."""
    fillers = np.where(nominal, NO_CODE, 0).astype(np.float32)
    return np.where(np.isnan(points), fillers[:, None], points)


def grow_tree(sample: Sample, rng: np.random.Generator, smallest_split: int = 2) -> Tree:
    rows = len(sample.labels)
    room = min(2 * rows, _MOST_COUNTS // sample.classes)
    tree = Tree(
        np.full(room, LEAF, np.int32),
        np.zeros(room, np.float32),
        np.zeros((room, sample.classes), np.int32),
        np.zeros((room, 2), np.int32),
        np.arange(rows, dtype=np.int32),
    )
    sizes = np.arange(rows + 1)
    n_log_n = sizes * np.log(np.maximum(sizes, 1))
    draws = round(2 * len(sample.usable) ** 0.5)
    size = _grow(sample._replace(usable=sample.usable.copy()), tree, draws, smallest_split, n_log_n, rng)
    return Tree(tree.attribute[:size], tree.threshold[:size], tree.counts[:size], tree.spans[:size], tree.order)


@helper
def passes(value: float, threshold: float, nominal: bool) -> bool:
    return value == threshold if nominal else value <= threshold


@allocating_kernel
def _grow(
    sample: Sample, tree: Tree, draws: int, smallest_split: int, n_log_n: np.ndarray, rng: np.random.Generator
) -> int:
    """Fill the tree and return its size. Shuffles `sample.usable`."""
    side = np.empty(sample.classes, np.int32)
    tree.spans[0, 1] = len(tree.order)
    node, size = 0, 1
    while node < size:
        first, end = tree.spans[node, 0], tree.spans[node, 1]
        rows, counts = tree.order[first:end], tree.counts[node]
        for row in rows:
            counts[sample.labels[row]] += 1
        is_mixed = counts[sample.labels[rows[0]]] < len(rows)
        least_entropy, drawn = np.inf, 0
        may_split = is_mixed and len(rows) >= smallest_split and size + 2 <= len(tree.attribute)
        for turn in range(len(sample.usable) if may_split else 0):
            attribute = _draw_unused(sample.usable, turn, rng.random())
            one = sample.points[attribute, rows[int(rng.random() * len(rows))]]
            other = sample.points[attribute, rows[int(rng.random() * len(rows))]]
            threshold = one if sample.nominal[attribute] else np.float32(one + (other - one) * rng.random())
            entropy = _entropy_left(sample, rows, attribute, threshold, counts, side, n_log_n)
            if entropy < least_entropy:
                least_entropy, tree.attribute[node], tree.threshold[node] = entropy, attribute, threshold
            drawn += entropy < np.inf
            if drawn == draws:
                break
        if drawn:
            middle = first + _partition(sample, rows, tree.attribute[node], tree.threshold[node])
            tree.spans[size, 0], tree.spans[size, 1] = first, middle
            tree.spans[size + 1, 0], tree.spans[size + 1, 1] = middle, end
            size += 2
        node += 1
    return size


@helper
def _draw_unused(items: np.ndarray, used: int, chance: float) -> int:
    """One step of a shuffle."""
    at = used + int(chance * (len(items) - used))
    items[used], items[at] = items[at], items[used]
    return items[used]


@helper
def _entropy_left(
    sample: Sample,
    rows: np.ndarray,
    attribute: int,
    threshold: float,
    counts: np.ndarray,
    side: np.ndarray,
    n_log_n: np.ndarray,
) -> float:
    """In nats over all the rows; infinite if they all go one way."""
    values, nominal, passing = sample.points[attribute], sample.nominal[attribute], 0
    for label in range(len(side)):
        side[label] = 0
    for row in rows:
        passed = passes(values[row], threshold, nominal)
        side[sample.labels[row]] += passed
        passing += passed
    if passing == 0 or passing == len(rows):
        return np.inf
    entropy = n_log_n[passing] + n_log_n[len(rows) - passing]
    for label in range(len(side)):
        entropy -= n_log_n[side[label]] + n_log_n[counts[label] - side[label]]
    return entropy


@helper
def _partition(sample: Sample, rows: np.ndarray, attribute: int, threshold: float) -> int:
    """Move the rows that pass to the front, and return how many they are."""
    values, nominal, passing = sample.points[attribute], sample.nominal[attribute], 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[passing] = rows[passing], row
        passing += passes(values[row], threshold, nominal)
    return passing
