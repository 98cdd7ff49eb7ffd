"""The pairs that the rules so far get wrong. New rules are sought where true pairs and false ones differ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.structure.completion.examples import Examples
from pymln.structure.completion.fitting import Ranks
from pymln.structure.completion.graph import TAIL

_MOST_QUERIES, _RIVALS_PER_QUERY = 3000, 4
_SURELY_DRAWN = 1 / 3  # the total pull of a query's rivals


class Pairs(NamedTuple):
    """Pairs of entities, each from the query of a training triple. That triple is hidden."""

    ends: np.ndarray  # int32[pair, 2]: head and tail
    hidden: np.ndarray  # int32[pair, 2]: likewise
    weight: np.ndarray  # float64[pair]: positive for an answer, and negative for a rival


def confusions(examples: Examples, ranks: Ranks, random: np.random.Generator) -> Pairs:
    """Queries and their rivals are drawn by their pulls, so a rule's weighted count estimates the slope of the loss."""
    of_rivals = np.maximum(1 - ranks.pull[examples.answers], 0)
    chance = np.minimum(of_rivals / max(of_rivals.sum() / _MOST_QUERIES, _SURELY_DRAWN), 1)
    query = np.flatnonzero(random.random(len(chance)) < chance)
    answer = examples.answers[query, None]
    running_pull = np.cumsum(ranks.pull)
    draws = running_pull[answer] + of_rivals[query, None] * random.random((len(query), _RIVALS_PER_QUERY))
    rivals = np.minimum(running_pull.searchsorted(draws), examples.first_row[query + 1, None] - 1)

    def ends(rows: np.ndarray) -> np.ndarray:
        source_first = np.stack(np.broadcast_arrays(examples.source[query, None], examples.entity[rows]), axis=-1)
        is_from_tail = examples.source_end[query, None, None] == TAIL
        return np.where(is_from_tail, source_first[..., ::-1], source_first).reshape(-1, 2)

    rows = np.hstack([answer, rivals])
    signed_shares = [1] + [-1 / _RIVALS_PER_QUERY] * _RIVALS_PER_QUERY
    weight = np.outer(np.minimum(of_rivals[query] / chance[query], 1), signed_shares)
    return Pairs(ends(rows), ends(np.broadcast_to(answer, rows.shape)), weight.ravel())


def poisson_gain(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The nats that a count gains if its rate goes from what was expected to what was observed."""
    return observed * np.log(observed / expected) - observed + expected
