"""Rules that decide, once a chunk has been scored, whether to learn from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Histograms = Mapping[str, np.ndarray]  # attribute -> counts per value; values keep their places from chunk to chunk

_SIGNIFICANCE = 0.01
_LOSS_ALARM = 3.0  # standard errors
_LEAST_LOSS_AVOIDED, _LEAST_ERRORS_AVOIDED = 0.003, 0.001  # per row; either alone is often noise
_WARM_UP_CHUNKS = 8
_LONGEST_SKIP = 4  # chunks in a row
_DECAY = 0.9


class ChunkScore(NamedTuple):
    losses: np.ndarray  # log loss per labelled row
    loss_avoided: float  # how much more the model of some chunks ago would have lost
    errors_avoided: int  # and how many more errors it would have made
    rival: int = 0  # changes whenever that earlier model is replaced


@dataclass
class DistanceRule:
    """Chandra et al.: learn if any attribute's symmetric KL distance from all earlier chunks changed by `threshold`."""

    threshold: float
    totals: dict[str, np.ndarray] = field(default_factory=dict)
    distances: dict[str, float] = field(default_factory=dict)

    def should_learn(self, histograms: Histograms, _: ChunkScore | None) -> bool:
        changed = False
        for name, histogram in histograms.items():
            counts = _aligned(histogram, self.totals.get(name, histogram * 0))
            smoothed = counts[:, counts.any(axis=0)] + 0.5
            chunk, overall = smoothed / smoothed.sum(axis=1, keepdims=True)
            distance, before = float((chunk - overall) @ np.log(chunk / overall)), self.distances.get(name)
            changed |= before is None or abs(distance - before) > self.threshold * before
            self.totals[name], self.distances[name] = counts.sum(axis=0), distance
        return changed


@dataclass
class AutoRule:
    """Skip only if the data and the loss are as when the model last learned, and learning has stopped paying."""

    learned_from: dict[str, np.ndarray] = field(default_factory=dict)
    chunks: int = 0
    rows: float = 0.0  # this and the next four are sums that decay
    loss: float = 0.0
    rows_compared: float = 0.0
    loss_avoided: float = 0.0
    errors_avoided: float = 0.0
    rival: int = 0
    settled_loss: float = 0.0  # per row, when the model last learned
    excess_loss: float = 0.0  # since then
    excess_variance: float = 0.0
    skipped: int = 0  # chunks in a row

    def should_learn(self, histograms: Histograms, score: ChunkScore | None) -> bool:
        self.chunks += 1
        if score is not None:
            self._record(score)
        gain = min(self.loss_avoided / _LEAST_LOSS_AVOIDED, self.errors_avoided / _LEAST_ERRORS_AVOIDED)
        improving = self.chunks <= _WARM_UP_CHUNKS or gain > self.rows_compared
        loss_moved = self.excess_loss**2 > _LOSS_ALARM**2 * self.excess_variance
        if not (improving or loss_moved or self._data_moved(histograms)):
            return self._is_due_for_a_trial()
        self.skipped = 0
        self.learned_from = dict(histograms)
        self.settled_loss, self.excess_loss, self.excess_variance = self.loss / max(self.rows, 1), 0.0, 0.0
        return True

    def _is_due_for_a_trial(self) -> bool:
        """Gradual drift hardly moves the loss, and a model that never learns cannot pull ahead of its earlier self."""
        self.skipped = (self.skipped + 1) % (_LONGEST_SKIP + 1)
        return not self.skipped

    def _record(self, score: ChunkScore) -> None:
        self.rows = _DECAY * self.rows + len(score.losses)
        self.loss = _DECAY * self.loss + float(score.losses.sum())
        kept, self.rival = _DECAY * (score.rival == self.rival), score.rival
        self.rows_compared = kept * self.rows_compared + len(score.losses)
        self.loss_avoided = kept * self.loss_avoided + score.loss_avoided
        self.errors_avoided = kept * self.errors_avoided + score.errors_avoided
        self.excess_loss += float((score.losses - self.settled_loss).sum())
        self.excess_variance += float(score.losses.var()) * len(score.losses)

    def _data_moved(self, histograms: Histograms) -> bool:
        if histograms.keys() != self.learned_from.keys():
            return True
        p_values = (homogeneity(counts, self.learned_from[name]) for name, counts in histograms.items())
        return any(p_value < _SIGNIFICANCE / len(histograms) for p_value in p_values)


def make_rule(selective: str, threshold: float) -> DistanceRule | AutoRule | None:
    return DistanceRule(threshold) if selective == "kl" else AutoRule() if selective == "auto" else None


def homogeneity(first: np.ndarray, second: np.ndarray) -> float:
    """The p-value of the chi-squared test that two histograms come from one distribution."""
    from scipy.special import chdtrc

    counts = _aligned(first, second)
    counts = counts[:, counts.any(axis=0)]
    if counts.shape[1] < 2 or not counts.any(axis=1).all():
        return 1.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(chdtrc(counts.shape[1] - 1, ((counts - expected) ** 2 / expected).sum()))


def _aligned(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, max(len(first), len(second))))
    counts[0, : len(first)], counts[1, : len(second)] = first, second
    return counts
