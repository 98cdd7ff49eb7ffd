"""The latest labelled rows, and what they say about new ones."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pymln.stream.features.forest import Forest, Planting
from pymln.stream.features.knn import NEIGHBOUR_COUNTS, neighbour_shares
from pymln.stream.features.random_tree import Sample, without_gaps

NEIGHBOUR_ROWS = 2_000
FOREST_ROWS = 16_000
FORESTS = {"Alike": Planting(32, 4_000, FOREST_ROWS), "Alike_lately": Planting(16, 500, 1_000)}
SHARE_PREDICATES = (*(f"Near{count}" for count in NEIGHBOUR_COUNTS), *FORESTS)
LOG_SHARE_PREDICATES = tuple(f"{name}_log" for name in FORESTS)
DETAILED_ATTRIBUTES = 64  # of a wide table, only the most relevant ones are compared and binned
_MOST_CELLS = 16_000_000  # a very wide table remembers fewer rows
_MOST_GROUPS = 256  # in judging relevance, the late values of a large attribute count as one
_SMALL_SHARE = 0.01

Shares = dict[str, np.ndarray]  # predicate -> float64[row, class]


@dataclass
class Memory:
    """Points are float32[attribute, row]: codes if nominal, standard scores if real, and nan if missing."""

    points: np.ndarray  # the last FOREST_ROWS
    labels: np.ndarray  # int32[row]
    relevance: np.ndarray  # float64[attribute]: nats that it tells about the class, in the last NEIGHBOUR_ROWS
    forests: dict[str, Forest] = field(default_factory=lambda: {name: Forest.empty() for name in FORESTS})
    levels: np.ndarray | None = None  # only as read from a version-1 checkpoint: see `model.migration`

    @classmethod
    def empty(cls, attributes: int) -> Memory:
        return cls(np.empty((attributes, 0), np.float32), np.empty(0, np.int32), np.ones(attributes))

    def add(self, points: np.ndarray, labels: np.ndarray, nominal: np.ndarray, classes: int) -> None:
        kept = int(np.clip(_MOST_CELLS // max(len(points), 1), NEIGHBOUR_ROWS, FOREST_ROWS))
        self.points = np.hstack([self.points, points])[:, -kept:]
        self.labels = np.concatenate([self.labels, labels])[-kept:]
        groups = _groups(self.points[:, -NEIGHBOUR_ROWS:], nominal)
        self.relevance = np.array([_information(group, self.labels[-NEIGHBOUR_ROWS:]) for group in groups])
        for forest in self.forests.values():
            forest.count(without_gaps(points, nominal), labels, nominal, classes)

    def add_attributes(self, count: int) -> None:
        self.points = np.pad(self.points, [(0, count), (0, 0)], constant_values=np.nan)
        self.relevance = np.pad(self.relevance, (0, count))

    def most_relevant(self, count: int) -> np.ndarray:
        return np.argsort(-self.relevance, kind="stable")[:count]

    def sample(self, nominal: np.ndarray, classes: int) -> Sample:
        usable = self.most_relevant(DETAILED_ATTRIBUTES).copy()
        return Sample(without_gaps(self.points, nominal), self.labels, nominal, usable, classes)

    def renew_forests(self, sample: Sample, new_rows: int, rng: np.random.Generator) -> None:
        for name, planting in FORESTS.items():
            self.forests[name] = self.forests[name].renewed(planting, sample, new_rows, rng)


class Recall:
    """A memory made ready for questions. Rows added here count at once, and leave the memory as it was."""

    def __init__(self, memory: Memory, nominal: np.ndarray, classes: int) -> None:
        self._nominal, self._classes, self._forests, self._shared = nominal, classes, memory.forests, True
        self._compared = np.sort(memory.most_relevant(DETAILED_ATTRIBUTES))
        known, nominal = memory.points[self._compared, -NEIGHBOUR_ROWS:], nominal[self._compared]
        self._fillers = np.where(nominal, np.nan, _mean(known)).astype(np.float32)[:, None]
        self._weights = memory.relevance[self._compared] * np.where(nominal, 2, 1 / _centred(known)[1])
        self._known, self._labels = self._filled(known), memory.labels[-NEIGHBOUR_ROWS:]

    def shares(self, points: np.ndarray) -> Shares:
        """For each of SHARE_PREDICATES and LOG_SHARE_PREDICATES."""
        if not len(self._labels):
            return dict.fromkeys(SHARE_PREDICATES + LOG_SHARE_PREDICATES, np.zeros((points.shape[1], self._classes)))
        compared, nominal = np.ascontiguousarray(points[self._compared]), self._nominal[self._compared]
        near = neighbour_shares(self._known, self._labels, compared, nominal, self._weights, self._classes)
        whole = without_gaps(points, self._nominal)
        alike = [self._forests[name].shares(whole, self._nominal, self._classes) for name in FORESTS]
        return dict(zip(SHARE_PREDICATES + LOG_SHARE_PREDICATES, (*near, *alike, *map(_centred_logs, alike))))

    def add(self, points: np.ndarray, labels: np.ndarray) -> None:
        if self._shared:
            self._forests, self._shared = {name: forest.copy() for name, forest in self._forests.items()}, False
        self._known = np.hstack([self._known, self._filled(points[self._compared])])
        self._labels = np.concatenate([self._labels, labels])
        for forest in self._forests.values():
            forest.count(without_gaps(points, self._nominal), labels, self._nominal, self._classes)

    def _filled(self, compared: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(compared), self._fillers, compared)


def _centred_logs(shares: np.ndarray) -> np.ndarray:
    """What all classes have in common changes no probability, but would slow the learning of the weight."""
    logs = np.log(shares + _SMALL_SHARE)
    return logs - logs.mean(axis=1, keepdims=True)


def _groups(points: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Codes, with 0 for a missing value, or ten bands of a real attribute."""
    centred, variance = _centred(points)
    bands = np.clip(2 * centred / np.sqrt(variance)[:, None] + 5, 0, 9)
    codes = np.nan_to_num(np.minimum(points + 1, _MOST_GROUPS - 1))
    return np.where(nominal[:, None], codes, bands).astype(np.int64)


def _mean(points: np.ndarray) -> np.ndarray:
    return np.nansum(points, axis=1) / np.maximum((points == points).sum(axis=1), 1)


def _centred(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = np.where(np.isnan(points), 0, points - _mean(points)[:, None])
    return centred, np.maximum(_mean(centred**2), 1e-6)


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
