"""Filtered ranks (Bordes et al., 2013): an answer competes only with candidates that are not known to be true."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from pymln.structure.completion.graph import Graph, step_from

_TIE = 1e-9  # in log-odds: sums of the same weights may differ by their order
_LAST = np.finfo(float).min


class Scorer(Protocol):
    """For the queries on one relation that give one end."""

    relation: int
    source_end: int

    def log_odds(self, source: int) -> np.ndarray:
        """A new float64[entity]."""


def filtered_ranks(scorer: Scorer, pairs: np.ndarray, true: Sequence[Graph], n_familiar: int) -> np.ndarray:
    """Of each pair's other end, with ties at their mean rank. The pairs must be among the `true` triples.

    Entities from `n_familiar` on are never predicted, so they share the last place.
    """
    ranks, step = np.empty(len(pairs)), step_from(scorer.source_end, scorer.relation)
    sources, answers = pairs[:, scorer.source_end], pairs[:, 1 - scorer.source_end]
    order = np.argsort(sources, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(sources[order])) + 1):
        source = int(sources[alike[0]])
        log_odds = scorer.log_odds(source)
        log_odds[n_familiar:] = _LAST
        of_answers = log_odds[answers[alike]]
        for graph in true:
            log_odds[graph.neighbours(source, step)] = -np.inf
        for index, own in zip(alike, of_answers):
            ahead, not_behind = np.count_nonzero(log_odds > own + _TIE), np.count_nonzero(log_odds >= own - _TIE)
            ranks[index] = 1 + (ahead + not_behind) / 2
    return ranks
