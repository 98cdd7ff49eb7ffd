"""What one chunk gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

_LEAST_PROBABILITY = 1e-6  # a class that is new had none, which would make the log loss infinite


@dataclass(frozen=True)
class ChunkResult:
    """The lists have an entry per predicted row, so they are empty until the model has learned from a chunk."""

    number: int  # from 1
    size: int  # rows read
    learned: bool
    rows: Sequence[int | str]  # a table's data rows count from 1; in a database, a row is a query atom or block
    actual: Sequence[str]  # "" for an unlabelled row
    predicted: Sequence[str]
    classes: Sequence[str]  # later chunks only add to the end
    probabilities: np.ndarray  # float64[row, class]

    @property
    def scored(self) -> int:
        return sum(map(bool, self.actual))

    @property
    def errors(self) -> int:
        return sum(actual not in ("", predicted) for actual, predicted in zip(self.actual, self.predicted))

    @property
    def error(self) -> float:
        """The share of labelled rows that were predicted wrongly; nan if there are none."""
        return self.errors / self.scored if self.scored else nan


def log_losses(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Per row. A class that is new has a number beyond the columns."""
    of_label = np.where(labels < chances.shape[1], chances[np.arange(len(labels)), labels % chances.shape[1]], 0)
    return -np.log(np.maximum(of_label, _LEAST_PROBABILITY))
