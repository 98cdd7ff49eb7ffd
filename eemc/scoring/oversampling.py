"""The paper's oversampling as a resampler, for use with any classifier."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_X_y

from eemc.scoring.midpoints import draw_midpoints
from eemc.settings import check_settings
from pymln.support.errors import MLNError


class MidpointOversampler(BaseEstimator):
    """Add points between same-label examples until each label has `addcoeff * num_max` of them.

    `num_max` is the size of the largest label, times `node_count / len(X)` if the graph's `node_count` is given.
    """

    def __init__(
        self, addcoeff: float = 1.0, *, theta: float = 0.5, node_count: int | None = None, random_state: int | None = 0
    ) -> None:
        self.addcoeff = addcoeff
        self.theta = theta
        self.node_count = node_count
        self.random_state = random_state

    def fit_resample(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The examples, then the midpoints. `y` holds a class per row, or is a 0/1 matrix with a column per label."""
        check_settings(**self.get_params())
        X, y = check_X_y(X, y.toarray() if sparse.issparse(y) else y, multi_output=True, dtype=[np.float64, np.float32])
        if y.ndim == 2 and not np.isin(y, (0, 1)).all():
            raise MLNError("a two-dimensional y must hold only 0 and 1, with a column per label")
        classes = np.unique(y) if y.ndim == 1 else np.eye(y.shape[1], dtype=y.dtype)
        members = y[:, None] == classes if y.ndim == 1 else y == 1
        drawn = draw_midpoints(
            members, self.addcoeff, self.theta, self.node_count, np.random.default_rng(self.random_state)
        )
        label, first, second = (np.repeat(part, drawn.copies) for part in (drawn.label, drawn.first, drawn.second))
        self.made_for_ = np.concatenate([np.full(len(X), -1), label])
        return np.vstack([X, self.theta * X[first] + (1 - self.theta) * X[second]]), np.concatenate([y, classes[label]])

    def rows_for(self, label: int) -> np.ndarray:
        """The resampled rows that the classifier for column `label` should see: the examples and its own midpoints."""
        return np.flatnonzero((self.made_for_ == -1) | (self.made_for_ == label))
