"""Coordinates for the discriminative objective, where real values are nearly collinear.

Two timestamps that differ by minutes leave the Hessian too ill-conditioned to hold their difference. Their columns of
counts are then replaced by whitened combinations (whitening.py), turned so that the prior stays one Gaussian per
coordinate. The optimisers see an ordinary problem. Features that the weights make certain no longer count towards the
Hessian, so the coordinates are chosen again at each fit, until that gains nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Counts
from pymln.learning.conditionals import Conditionals, stacked
from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Fit, Prior, Sum, counts_of, summed
from pymln.learning.options import LearningOptions
from pymln.learning.whitening import Whitening

_ROWS_PER_PART = 5000
_HARMLESS_CANCELLING = 100  # how much larger a coordinate's terms may be than their sum
_SLIP = 0.1  # of a ground weight
_MOST_ROUNDS, _ITERATIONS_PER_ROUND, _FEW_ITERATIONS = 8, 25, 2


class Coordinates(NamedTuple):
    basis: Counts  # weight x coordinate. The last is held at 1, and gives the turned weights their prior's mean
    prior: Prior
    start: np.ndarray


def fit_real_values(
    objective: Sum,
    prior: Prior,
    options: LearningOptions,
    fit_in: Callable[[Coordinates | None, LearningOptions], Fit],
) -> Fit:
    """`fit_in` learns in some coordinates, or in the weights themselves."""
    deadline, fit = options.deadline(), None
    for _ in range(_MOST_ROUNDS):
        coordinates = _coordinates(objective, prior, fit.theta if fit else prior.mean)
        if fit and not coordinates:
            break
        done = fit.iterations if fit else 0
        left = None if options.iterations is None else options.iterations - done
        limit = min(_ITERATIONS_PER_ROUND, _ITERATIONS_PER_ROUND if left is None else left) if coordinates else left
        latest = fit_in(coordinates, replace(options.until(deadline), iterations=limit))
        theta = coordinates.basis.weights(latest.theta) if coordinates else latest.theta
        fit = latest._replace(theta=theta, iterations=done + latest.iterations)
        if latest.link_share < 1 or latest.iterations == left or (coordinates and latest.iterations <= _FEW_ITERATIONS):
            break
    assert fit
    return fit


def _coordinates(objective: Sum, prior: Prior, theta: np.ndarray) -> Coordinates | None:
    """None if nothing is collinear. It is judged on a sample of the features, each taken as a coin of its own."""
    is_free, size = np.isfinite(prior.precision), len(theta)
    samples = objective.ask(_sampled_counts, theta[objective.parameters])
    coins = stacked([_as_coins(counts._replace(shape=(counts.shape[0], size))) for counts in samples])
    chance = coins.loss(theta)[2]
    coins = coins._replace(counts=coins.counts._replace(value=coins.counts.value * is_free[coins.counts.parameter]))
    whitening, precision = Whitening(coins._replace(counts=summed(coins.counts))), np.where(is_free, prior.precision, 0)
    whitening.refresh(chance, precision)
    norms = np.sqrt(whitening.squares.totals(chance * (1 - chance)))
    mean, start, new_precision = np.append(prior.mean, 1.0), np.append(theta, 1.0), np.append(prior.precision, np.inf)
    entries, is_turned = [], np.zeros(size, bool)
    for members, directions in whitening.groups():
        if (norms[members] @ np.abs(directions)).max() > _HARMLESS_CANCELLING:
            new_precision[members], turn = np.linalg.eigh(directions.T @ (precision[members, None] * directions))
            block, unit = directions @ turn, np.abs(directions).max(axis=1) + 1e-300
            start[members] = np.linalg.lstsq(block / unit[:, None], (theta - prior.mean)[members] / unit, rcond=None)[0]
            mean[members], is_turned[members] = 0.0, True
            entries.append((np.repeat(members, len(members)), np.tile(members, len(members)), block.ravel()))
    if not entries:
        return None
    weights = np.arange(size)
    entries.append((weights, np.where(is_turned, size, weights), np.where(is_turned, prior.mean, 1.0)))
    weight, coordinate, value = map(np.concatenate, zip(*entries))
    basis = Counts(weight.astype(np.int32), coordinate.astype(np.int32), value, (size, size + 1))
    if np.abs(coins.counts.weights(basis.weights(start) - theta))[chance * (1 - chance) > 0].max(initial=0) > _SLIP:
        return None  # the values differ only in digits that rounding has spoilt
    return Coordinates(basis, Prior(mean, np.maximum(new_precision, 0.0)), start)


def _sampled_counts(part: Likelihood, theta: np.ndarray) -> Counts:
    """With the weights numbered as in the whole model."""
    rows = np.flatnonzero(np.bincount(part.counts.feature))
    sample = counts_of(part.counts, np.sort(np.random.default_rng(0).permutation(rows)[:_ROWS_PER_PART]))
    return sample._replace(parameter=part.parameters[sample.parameter].astype(np.int32))


def _as_coins(counts: Counts) -> Conditionals:
    """A variable for each feature, with a row for false and one for true."""
    feature, parameter, value, (count, size) = counts
    rows = Counts(2 * feature + 1, parameter, value, (2 * count, size))
    return Conditionals(2 * np.arange(count + 1), rows, np.arange(2 * count) % 2 == 0, np.ones(count))
