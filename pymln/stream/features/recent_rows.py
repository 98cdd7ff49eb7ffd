"""The latest labelled rows, and what they say about new ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pymln.stream.features.knn import NEIGHBOUR_COUNTS, neighbour_shares
from pymln.stream.features.lazy_tree import LEVELS, region_shares

SHARE_PREDICATES = (*(f"Near{count}" for count in NEIGHBOUR_COUNTS), "Alike")
NEIGHBOUR_ROWS = 2_000
REGION_ROWS = 16_000
DETAILED_ATTRIBUTES = 64  # of a wide table, only the most relevant ones are compared and binned
_LEVELS_PER_SCORE = 8


@dataclass
class Memory:
    """Points are float32[attribute, row]: codes if nominal, standard scores if real, and nan if missing."""

    points: np.ndarray  # the last NEIGHBOUR_ROWS
    levels: np.ndarray  # uint8[row, attribute], the last REGION_ROWS
    labels: np.ndarray  # int32[row], the last REGION_ROWS
    relevance: np.ndarray  # float64[attribute]: nats that it tells about the class, among `points`

    @classmethod
    def empty(cls, attributes: int) -> Memory:
        points, levels = np.empty((attributes, 0), np.float32), np.empty((0, attributes), np.uint8)
        return cls(points, levels, np.empty(0, np.int32), np.ones(attributes))

    def add(self, points: np.ndarray, labels: np.ndarray, nominal: np.ndarray) -> None:
        self.points = np.hstack([self.points, points])[:, -NEIGHBOUR_ROWS:]
        self.levels = np.vstack([self.levels, _levels(points, nominal)])[-REGION_ROWS:]
        self.labels = np.concatenate([self.labels, labels])[-REGION_ROWS:]
        centred, variance = _centred(self.points)
        bands = np.clip(2 * centred / np.sqrt(variance)[:, None] + 5, 0, 9)
        groups = np.where(nominal[:, None], self.levels[-NEIGHBOUR_ROWS:].T, bands.astype(np.int64))
        self.relevance = np.array([_information(group, self.labels[-NEIGHBOUR_ROWS:]) for group in groups])

    def forget(self, attribute: int) -> None:
        self.points[attribute], self.levels[:, attribute] = np.nan, 0

    def most_relevant(self, count: int) -> np.ndarray:
        return np.argsort(-self.relevance, kind="stable")[:count]

    def shares(self, points: np.ndarray, nominal: np.ndarray, classes: int) -> dict[str, np.ndarray]:
        """For each of SHARE_PREDICATES, float64[row, class]."""
        if not len(self.labels):
            return dict.fromkeys(SHARE_PREDICATES, np.zeros((points.shape[1], classes)))
        used = np.sort(self.most_relevant(DETAILED_ATTRIBUTES))
        known, points, nominal = self.points[used], np.ascontiguousarray(points[used]), nominal[used]
        variance = _centred(known)[1]
        filled = np.where(np.isnan(known) & ~nominal[:, None], _mean(known)[:, None], known).astype(np.float32)
        weights = self.relevance[used] * np.where(nominal, 2, 1 / variance)
        near = neighbour_shares(filled, self.labels[-NEIGHBOUR_ROWS:], points, nominal, weights, classes)
        alike = region_shares(self.levels.take(used, axis=1), self.labels, _levels(points, nominal), nominal, classes)
        return dict(zip(SHARE_PREDICATES, (*near, alike)))


def _levels(points: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Level 0 stands for a missing value, and the last one for all late values of a large attribute."""
    levels = np.where(nominal[:, None], points + 1, points * _LEVELS_PER_SCORE + LEVELS // 2)
    return np.ascontiguousarray(np.nan_to_num(np.clip(levels, 1, LEVELS - 1)).T, np.uint8)


def _mean(points: np.ndarray) -> np.ndarray:
    return np.nansum(points, axis=1) / np.maximum((points == points).sum(axis=1), 1)


def _centred(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = np.where(np.isnan(points), 0, points - _mean(points)[:, None])
    return centred, np.maximum((centred**2).mean(axis=1), 1e-6)


def _information(groups: np.ndarray, labels: np.ndarray) -> float:
    """Mutual information, less what chance alone would give, and never quite zero."""
    classes = labels.max() + 1
    table = np.bincount(groups * classes + labels, minlength=(groups.max() + 1) * classes).reshape(-1, classes)
    by_group, by_class = table.sum(axis=1), table.sum(axis=0)
    group, label = table.nonzero()
    seen = table[group, label]
    nats = seen @ np.log(seen * len(labels) / (by_group[group] * by_class[label]))
    chance = (np.count_nonzero(by_group) - 1) * (np.count_nonzero(by_class) - 1) / 2
    return max(nats - chance, 0) / len(labels) + 1e-3
