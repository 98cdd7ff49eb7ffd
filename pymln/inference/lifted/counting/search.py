"""Finding all the boxes of a grid that may hold a noticeable part of a sum, by branch and bound.

A box is dropped only on an upper bound of all that it holds, so no mode is missed, however far it is from the others.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from pymln.grounding.relations.indexing import offsets
from pymln.inference.lifted.allowance import Allowance

FEW_POINTS = 4096  # it is quicker to sum them than to search among them
_BEAM, _WORTH_A_DIVE = 16, 256  # boxes
_WORK_PER_LEVEL = 400_000


class Boxes(NamedTuple):
    low: np.ndarray  # int[box, axis]
    high: np.ndarray  # inclusive

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def lengths(self) -> np.ndarray:
        return np.maximum(self.high - self.low + 1, 0)

    def n_points(self) -> float:
        with np.errstate(over="ignore"):
            return float(self.lengths.prod(axis=1, dtype=float).sum())

    def select(self, chosen: np.ndarray) -> Boxes:
        return Boxes(self.low[chosen], self.high[chosen])

    def cut(self, axis: np.ndarray, after: np.ndarray) -> Boxes:
        """Each box in two, along its own axis. `after` is int[box, axis]. A box of one point stays whole."""
        is_cut = np.arange(self.low.shape[1]) == axis[:, None]
        low = np.concatenate([self.low, np.where(is_cut, after + 1, self.low)])
        high = np.concatenate([np.where(is_cut, after, self.high), self.high])
        return Boxes(low, high).select(np.all(low <= high, axis=1))

    def points(self, at_once: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of their points, as int[point, axis], with the box of each."""
        lengths = self.lengths
        start = offsets(lengths.prod(axis=1))
        for first in range(0, start[-1], at_once):
            numbers = np.arange(first, min(first + at_once, start[-1]))
            box = np.searchsorted(start, numbers, side="right") - 1
            points, rest = self.low[box], numbers - start[box]
            for axis in range(points.shape[1]):
                rest, step = np.divmod(rest, lengths[box, axis])
                points[:, axis] += step
            yield points, box


class Landscape(Protocol):
    """The terms of a sum over a grid."""

    whole: Boxes
    work_per_box: float

    def halves(self, boxes: Boxes) -> Boxes: ...

    def judge(self, boxes: Boxes) -> tuple[np.ndarray, float]:
        """The log of a bound on each box's sum, and the log of the largest term that was seen."""

    def are_fine(self, boxes: Boxes) -> bool:
        """Whether to sum them is now cheaper than to go on."""


def heavy_boxes(landscape: Landscape, depth: float, allowance: Allowance) -> tuple[Boxes, float]:
    """All but those that lie `depth` below the largest term, and the log of a bound on the sum of those."""
    boxes, best, skipped, has_dived = landscape.whole, -np.inf, -np.inf, False
    while boxes.size and not landscape.are_fine(boxes):
        if boxes.size > _WORTH_A_DIVE and not has_dived:
            best, has_dived = max(best, _dive(landscape, boxes, allowance)), True
        boxes, bounds, seen = _next_level(landscape, boxes, allowance)
        best = max(best, seen)
        is_heavy = bounds > best - depth
        skipped = np.logaddexp.reduce(bounds[~is_heavy], initial=skipped)
        boxes = boxes.select(is_heavy)
    return boxes, skipped


def _next_level(landscape: Landscape, boxes: Boxes, allowance: Allowance) -> tuple[Boxes, np.ndarray, float]:
    allowance.spend(_WORK_PER_LEVEL)
    allowance.spend_on_array(8 * boxes.low.size, landscape.work_per_box / (4 * boxes.low.shape[1]))
    halves = landscape.halves(boxes)
    return (halves, *landscape.judge(halves)) if halves.size else (halves, np.empty(0), -np.inf)


def _dive(landscape: Landscape, boxes: Boxes, allowance: Allowance) -> float:
    """The log of a large term, found by following only the most promising boxes. The sooner, the more is dropped."""
    best = -np.inf
    while (boxes.lengths > 1).any():
        boxes, bounds, seen = _next_level(landscape, boxes, allowance)
        boxes, best = boxes.select(np.argsort(-bounds)[:_BEAM]), max(best, seen)
    return best
