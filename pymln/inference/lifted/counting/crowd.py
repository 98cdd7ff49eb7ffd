"""A crowd whose members each take one of a few rows, and what a sum over all their choices finds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Crowd(NamedTuple):
    """A choice weighs the product of each member's row's weight, and of exp(coupling) for each two members."""

    sizes: np.ndarray  # int[team]: the number of its members, who all have the same rows to choose from
    team_of: np.ndarray  # int[row], sorted
    log_weight: np.ndarray  # Precise[row]; -inf if it is impossible
    sign: np.ndarray  # [row], of the weight. Only marks make it negative
    unmarked: np.ndarray  # int[row]: the row that is the same, but for having no marks
    coupling: np.ndarray  # Precise[row, row]; -inf if two members cannot take these


class Census(NamedTuple):
    """Sums over the choices of a crowd, each choice counted with its weight divided by exp(log_scale)."""

    log_scale: Any  # Precise
    total: Any  # of 1
    singles: np.ndarray  # [row]: of the number of members in it
    pairs: np.ndarray  # [row, row]: of the number of ordered pairs of different members in them
    doubt: Any  # a bound on the error of `total`

    @staticmethod
    def of_nothing(n_rows: int) -> Census:
        return Census(-np.inf, 0.0, np.zeros(n_rows), np.zeros((n_rows, n_rows)), 0.0)

    @staticmethod
    def joined(parts: Sequence[Census]) -> Census:
        """Of disjoint sets of choices."""
        log_scale = max(part.log_scale for part in parts)
        if log_scale == -np.inf:
            return parts[0]
        shares = [np.exp(part.log_scale - log_scale) for part in parts]
        _, *fields = zip(*parts)
        return Census(log_scale, *(np.tensordot(shares, field, axes=1) for field in fields))

    def having_skipped(self, log_weight: float) -> Census:
        """With the doubt that choices of at most this weight were left out."""
        if log_weight == -np.inf:
            return self
        nothing = Census.of_nothing(len(self.singles))
        return Census.joined([self, nothing._replace(log_scale=log_weight, doubt=1.0)])
