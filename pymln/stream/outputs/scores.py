"""How well a run has predicted: counts for each chunk, and sums over the whole run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from itertools import pairwise

import numpy as np

from pymln.stream.results import ChunkResult, log_losses


@dataclass
class Tally:
    rows: int
    scored: int
    errors: int
    learned: int  # chunks

    @classmethod
    def of(cls, result: ChunkResult) -> Tally:
        return cls(result.size, result.scored, result.errors, result.learned)

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other))))

    @property
    def error_percent(self) -> float | None:
        return 100 * self.errors / self.scored if self.scored else None


def total(tallies: Sequence[Tally]) -> Tally:
    return sum(tallies, Tally(0, 0, 0, 0))


@dataclass
class Scores:
    """Sums over the rows that have both a label and a prediction."""

    rows: int = 0
    right: int = 0
    loss: float = 0.0
    actual: dict[str, int] = field(default_factory=dict)  # rows by class
    predicted: dict[str, int] = field(default_factory=dict)
    changes: int = 0  # rows whose label is not that of the row before
    last_label: str = ""

    def add(self, result: ChunkResult) -> None:
        labelled = [at for at, label in enumerate(result.actual) if label]
        if not labelled:
            return
        actual = [result.actual[at] for at in labelled]
        self.rows += len(labelled)
        self.right += len(labelled) - result.errors
        self.loss += float(log_losses(result.probabilities[labelled], _numbers_of(actual, result.classes)).sum())
        self.actual = dict(Counter(self.actual) + Counter(actual))
        self.predicted = dict(Counter(self.predicted) + Counter(result.predicted[at] for at in labelled))
        self.changes += sum(before != after for before, after in pairwise([self.last_label or actual[0], *actual]))
        self.last_label = actual[-1]

    @property
    def kappa(self) -> float | None:
        """Cohen's: the share of the errors of chance that were avoided. None if chance would make none."""
        by_chance = sum(count * self.predicted.get(label, 0) for label, count in self.actual.items())
        if by_chance == self.rows**2:
            return None
        return (self.rows * self.right - by_chance) / (self.rows**2 - by_chance)

    @property
    def log_loss(self) -> float | None:
        return self.loss / self.rows if self.rows else None

    @property
    def no_change_error_percent(self) -> float | None:
        """The error of predicting each row to have the label of the one before."""
        return 100 * self.changes / (self.rows - 1) if self.rows > 1 else None


def _numbers_of(labels: list[str], classes: Sequence[str]) -> np.ndarray:
    number = {label: at for at, label in enumerate(classes)}
    return np.array([number.get(label, len(classes)) for label in labels])
