"""Weights that rank each training query's answer high: they minimise the log of a smooth rank, and an elastic net.

Unlike a softmax, that loss grows little if one wrong candidate, such as a hub, has a huge number of groundings.
Each proximal Newton step is found by coordinate descent on a quadratic model, and shortened until the loss falls.
Coordinate descent does not mind that counts differ in scale by orders of magnitude, and leaves most weights at 0.
Source: Yuan, Ho and Lin, "An improved GLMNET for L1-regularized logistic regression", 2012.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import owners
from pymln.structure.completion.examples import Examples
from pymln.support.jit import helper, kernel

_MOST_STEPS, _SWEEPS, _MOST_HALVINGS = 30, 3, 20
_LEAST_GAIN = 2e-3  # nats for each query
_MOST_RANKS_PER_RIVAL = 5.0  # what a candidate far ahead of the answer adds to its smooth rank
_LARGEST_EXPONENT = 50


class Penalty(NamedTuple):
    """float64[rule]. A weight w costs `absolute * |w| + square * w**2 / 2`."""

    absolute: np.ndarray
    square: np.ndarray

    def of(self, weights: np.ndarray) -> float:
        return float((self.absolute * np.abs(weights) + self.square * weights**2 / 2).sum())


class Ranks(NamedTuple):
    loss: np.ndarray  # float64[query]: the log of the answer's smooth rank
    pull: np.ndarray  # float64[row]: a rival's slope of that loss. A query's add up to 1, with the answer's


class _Quadratic(NamedTuple):
    """The loss near some scores. All by row."""

    query: np.ndarray  # int32
    pull: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray  # before the part that a query's rows share is taken away


class _Change(NamedTuple):
    weights: np.ndarray  # float64[rule]
    scores: np.ndarray  # float64[row]
    mean_score: np.ndarray  # float64[query], weighted by the rows' pulls


def scores_of(examples: Examples, weights: np.ndarray) -> np.ndarray:
    """float64[row]."""
    scores = np.zeros(len(examples.entity))
    _add_scores(examples, weights, scores)
    return scores


def smooth_ranks(examples: Examples, scores: np.ndarray) -> Ranks:
    """A rival adds its odds against the answer while those are small, as in a softmax, and then levels off."""
    answers = examples.answers
    odds = np.exp(np.minimum(scores - examples.by_row(scores[answers]), _LARGEST_EXPONENT))
    headroom = 1 / (1 + odds / _MOST_RANKS_PER_RIVAL)
    added = np.exp(examples.log_share) * odds * headroom
    added[answers] = 0
    rank = 1 + np.add.reduceat(added, answers)
    pull = added * headroom / examples.by_row(rank)
    pull[answers] = 1 - np.add.reduceat(pull, answers)
    return Ranks(np.log(rank), pull)


def mean_ways(examples: Examples) -> np.ndarray:
    """float64[rule]: its mean count on the rows that it reaches, or 1."""
    sizes = np.diff(examples.first_entry)
    means, used = np.ones(len(sizes)), sizes > 0
    means[used] = np.add.reduceat(examples.ways, examples.first_entry[:-1][used]) / sizes[used]
    return means


def fit(examples: Examples, start: np.ndarray, penalty: Penalty) -> np.ndarray:
    query, n_queries = owners(examples.first_row), len(examples.source)
    weights, scores = start, scores_of(examples, start)
    ranks = smooth_ranks(examples, scores)
    for _ in range(_MOST_STEPS):
        change = _Change(np.zeros_like(weights), np.zeros_like(scores), np.zeros(n_queries))
        _descend(examples, _quadratic(examples, query, ranks), weights, penalty, change, *np.empty((2, len(weights))))
        before = ranks.loss.sum() + penalty.of(weights)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            ranks = smooth_ranks(examples, scores + length * change.scores)
            if (gain := before - ranks.loss.sum() - penalty.of(weights + length * change.weights)) > 0:
                break
        else:
            return weights
        weights, scores = weights + length * change.weights, scores + length * change.scores
        if gain < length * _LEAST_GAIN * n_queries:
            break
    return weights


def _quadratic(examples: Examples, query: np.ndarray, ranks: Ranks) -> _Quadratic:
    """With a softmax's curvature. An answer far behind has next to none, and gets enough to rise by just its loss."""
    answers, slope, curvature = examples.answers, ranks.pull.copy(), ranks.pull.copy()
    slope[answers] -= 1
    curvature[answers] = np.maximum(curvature[answers], -slope[answers] / np.maximum(ranks.loss, 1))
    return _Quadratic(query, ranks.pull, slope, curvature)


@kernel
def _descend(
    examples: Examples,
    model: _Quadratic,
    weights: np.ndarray,
    penalty: Penalty,
    change: _Change,
    slopes: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Fill `change`. A rule at 0 whose slope is within its penalty stays there. The last two arguments are scratch."""
    for rule in range(len(weights)):
        slope = 0.0
        for entry in range(np.uint64(examples.first_entry[rule]), np.uint64(examples.first_entry[rule + 1])):
            slope += examples.ways[entry] * model.slope[np.uint32(examples.row[entry])]
        is_free = weights[rule] != 0 or abs(slope) > penalty.absolute[rule]
        slopes[rule] = slope
        curvatures[rule] = _curvature(examples, model, rule) + penalty.square[rule] if is_free else 0.0
    for _ in range(_SWEEPS):
        for rule in range(len(weights)):
            if curvatures[rule] > 0:
                now = weights[rule] + change.weights[rule]
                slope = slopes[rule] + _slope_gained(examples, model, change, rule) + penalty.square[rule] * now
                unpenalised = now - slope / curvatures[rule]
                best = np.sign(unpenalised) * max(abs(unpenalised) - penalty.absolute[rule] / curvatures[rule], 0.0)
                if best != now:
                    _move(examples, model, change, rule, best - now)
                    change.weights[rule] = best - weights[rule]


@helper
def _curvature(examples: Examples, model: _Quadratic, rule: int) -> float:
    total, mean, query = 0.0, 0.0, -1
    for entry in range(np.uint64(examples.first_entry[rule]), np.uint64(examples.first_entry[rule + 1])):
        row, ways = np.uint32(examples.row[entry]), np.float64(examples.ways[entry])
        if model.query[row] != query:
            total, mean, query = total - mean * mean, 0.0, model.query[row]
        total, mean = total + model.curvature[row] * ways * ways, mean + model.pull[row] * ways
    return max(total - mean * mean, 0.0)


@helper
def _slope_gained(examples: Examples, model: _Quadratic, change: _Change, rule: int) -> float:
    total = 0.0
    for entry in range(np.uint64(examples.first_entry[rule]), np.uint64(examples.first_entry[rule + 1])):
        row = np.uint32(examples.row[entry])
        shared = model.pull[row] * change.mean_score[np.uint32(model.query[row])]
        total += examples.ways[entry] * (model.curvature[row] * change.scores[row] - shared)
    return total


@helper
def _move(examples: Examples, model: _Quadratic, change: _Change, rule: int, amount: float) -> None:
    for entry in range(np.uint64(examples.first_entry[rule]), np.uint64(examples.first_entry[rule + 1])):
        row, rise = np.uint32(examples.row[entry]), amount * examples.ways[entry]
        change.scores[row] += rise
        change.mean_score[np.uint32(model.query[row])] += model.pull[row] * rise


@kernel
def _add_scores(examples: Examples, weights: np.ndarray, scores: np.ndarray) -> None:
    for rule in range(len(weights)):
        if weights[rule]:
            for entry in range(examples.first_entry[rule], examples.first_entry[rule + 1]):
                scores[examples.row[entry]] += weights[rule] * examples.ways[entry]
