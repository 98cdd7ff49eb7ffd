"""Bins and standard scores of a real attribute. They are fixed by the first chunk in which it varies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

QUANTILE_BINS = 10
LARGEST_SCORE = 32.0
_EVEN_RANGE = 8.0  # standard deviations; beyond, scores grow as a logarithm, so a counter cannot make endless bins


@dataclass
class Scale:
    mean: float
    deviation: float
    edges: np.ndarray  # bin k + 1 holds the values from edge k up to, but not including, the next

    def scores(self, values: np.ndarray) -> np.ndarray:
        return standard_scores(values, self.mean, self.deviation)

    def value_at(self, score: float) -> float:
        return self.mean + self.deviation * _EVEN_RANGE * float(np.sinh(score / _EVEN_RANGE))

    def bins(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.edges, values, side="right") + 1)


def standard_scores(values: np.ndarray, mean: float | np.ndarray, deviation: float | np.ndarray) -> np.ndarray:
    plain = (values - mean) / deviation
    return np.clip(_EVEN_RANGE * np.arcsinh(plain / _EVEN_RANGE), -LARGEST_SCORE, LARGEST_SCORE)


def fit_scale(values: np.ndarray) -> Scale | None:
    present = values[~np.isnan(values)]
    if not len(present) or present.min() == present.max() or present.std() < 1e-150:
        return None
    edges = np.unique(np.quantile(present, np.arange(1, QUANTILE_BINS) / QUANTILE_BINS, method="higher"))
    if edges[0] == present.min():  # a common lowest value, such as 0, gets a bin to itself
        edges = np.unique([*edges[1:], present[present > edges[0]].min()])
    return Scale(float(present.mean()), float(present.std()), edges)
