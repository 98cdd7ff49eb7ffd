"""Which constants each variable mentions. Only block moves need this, so it is passed around unevaluated."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

Mentions = Callable[[], tuple[np.ndarray, np.ndarray]]  # gives pairs (variable, constant)


def no_mentions() -> tuple[np.ndarray, np.ndarray]:
    return np.empty(0, np.int64), np.empty(0, np.int64)


def mentions_within(mentions: Mentions, keep: np.ndarray) -> Mentions:
    """The mentions of `network.restrict(keep)`."""

    def narrowed() -> tuple[np.ndarray, np.ndarray]:
        variable, constant = mentions()
        return (np.cumsum(keep) - 1)[variable[keep[variable]]], constant[keep[variable]]

    return narrowed
