"""Logistic regression on a few dense columns, for the many small fits that choosing among formulas needs.

The prior on a weight is Student's t, which shrinks weak formulas and leaves strong ones nearly alone (Gelman et al., "A
weakly informative default prior distribution for logistic and other regression models", 2008).
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import offsets, owners

WIDE_SCALE = 10.0  # of the prior on a base rate
_DEGREES_OF_FREEDOM = 3.0
_MOST_STEPS, _MOST_HALVINGS, _LEAST_GAIN = 50, 20, 1e-3
_TINY = 1e-9


class Outcomes:
    """Variables and their observed values. A block has a row for each value, and a Boolean one row, for "true"."""

    def __init__(self, start: np.ndarray, is_block: np.ndarray, observed: np.ndarray, offset: np.ndarray) -> None:
        self.start = start  # int64[variable + 1], into the rows
        self.is_block = is_block  # bool[variable]
        self.observed = observed  # bool[row]
        self.offset = offset  # float64[row]: the log-weight that it has before any column
        self.has_blocks = bool(is_block.any())

    @cached_property
    def variable(self) -> np.ndarray:
        """Of each row."""
        return owners(self.start)

    def shifted(self, logit: np.ndarray | float) -> Outcomes:
        return Outcomes(self.start, self.is_block, self.observed, self.offset + logit)

    def select(self, rows: np.ndarray) -> Outcomes:
        """Those in a mask."""
        sizes = np.bincount(self.variable[rows], minlength=len(self.is_block))
        return Outcomes(offsets(sizes[sizes > 0]), self.is_block[sizes > 0], self.observed[rows], self.offset[rows])

    def loss_and_chances(self, logit: np.ndarray) -> tuple[float, np.ndarray]:
        logit = logit + self.offset
        if self.has_blocks:
            of_false = np.where(self.is_block, -np.inf, 0.0)
            top = np.maximum(np.maximum.reduceat(logit, self.start[:-1]), of_false)
            rest = np.add.reduceat(np.exp(logit - top[self.variable]), self.start[:-1]) + np.exp(of_false - top)
            log_total = top + np.log(rest)
            chance = np.exp(logit - log_total[self.variable])
        else:
            log_total = np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))
            chance = np.exp(logit - log_total)
        return float(log_total.sum() - logit[self.observed].sum()), chance

    def covary(self, chance: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Columns, as float64[column, row], times the loss's Hessian in the rows' log-weights."""
        if not self.has_blocks:
            return columns * (chance * (1 - chance))
        weighted = columns * chance
        return weighted - chance * np.add.reduceat(weighted, self.start[:-1], axis=1)[:, self.variable]


class Regression(NamedTuple):
    """A fit at its optimum."""

    outcomes: Outcomes
    columns: np.ndarray  # float64[column, row]
    scale: np.ndarray  # float64[column], of the prior
    weights: np.ndarray
    loss: float  # with the prior
    chance: np.ndarray  # float64[row]
    covariance: np.ndarray  # of the weights

    def with_column(self, column: np.ndarray, scale: float) -> Regression:
        columns = np.vstack([self.columns, column])
        return regress(self.outcomes, columns, np.append(self.scale, scale), np.append(self.weights, 0.0))

    def without_column(self, index: int) -> Regression:
        columns, scale, weights = (np.delete(each, index, axis=0) for each in (self.columns, self.scale, self.weights))
        return regress(self.outcomes, columns, scale, weights)

    def slopes(self, columns: np.ndarray) -> np.ndarray:
        """Of the log-likelihood, along each."""
        return columns @ (self.outcomes.observed - self.chance)

    def worth(self) -> np.ndarray:
        """About how much the loss would rise without each column."""
        return self.weights**2 / (2 * np.diag(self.covariance))

    def promise(self, columns: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """About how much the loss would fall with each of these columns, and the slope along it."""
        slope = self.slopes(columns)
        bent = self.outcomes.covary(self.chance, columns)
        shared, own = bent @ self.columns.T, np.einsum("ij,ij->i", bent, columns)
        skew = np.einsum("ij,ij,j->i", bent, columns**2, 1 - 2 * self.chance) / (own + _TINY)
        explained = np.einsum("ij,ij->i", shared @ self.covariance, shared)
        unexplained = np.maximum(own - explained, 0)
        slope -= shared @ (self.covariance @ self._slope_of_loss())
        return gain_along(slope, unexplained + 1 / scale**2, skew * unexplained / (own + _TINY)), slope

    def _slope_of_loss(self) -> np.ndarray:
        """Nearly 0, but a column that is a large multiple of these would make much of it."""
        return self.slopes(self.columns) - precision_at(self.weights, self.scale) * self.weights


def gain_along(slope: np.ndarray, curvature: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """What a line search would gain if the curvature changed by the factor exp(skew * step), as a Poisson's does.

    A parabola would promise far too much where a few rare atoms are true.
    """
    skew = np.where(np.abs(skew) < 1e-3, 1e-3, skew)
    ratio = np.maximum(skew * slope / curvature, _TINY - 1)
    return curvature / skew**2 * ((1 + ratio) * np.log1p(ratio) - ratio)


def precision_at(weights: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Of the Gaussian that pulls on these weights as the prior does."""
    return (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM * scale**2 + weights**2)


def regress(outcomes: Outcomes, columns: np.ndarray, scale: np.ndarray, start: np.ndarray) -> Regression:
    """By Newton steps."""

    def at(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, chance = outcomes.loss_and_chances(weights @ columns)
        surprise = np.log1p((weights / scale) ** 2 / _DEGREES_OF_FREEDOM).sum() * (_DEGREES_OF_FREEDOM + 1) / 2
        return loss + float(surprise), chance

    weights, (loss, chance) = start, at(start)
    for _ in range(_MOST_STEPS):
        precision = precision_at(weights, scale)
        covariance = np.linalg.inv(outcomes.covary(chance, columns) @ columns.T + np.diag(precision))
        slope = columns @ (outcomes.observed - chance) - precision * weights
        step = covariance @ slope
        if step @ slope < 2 * _LEAST_GAIN:
            break
        for _ in range(_MOST_HALVINGS):
            new_loss, new_chance = at(weights + step)
            if new_loss < loss:
                weights, loss, chance = weights + step, new_loss, new_chance
                break
            step /= 2
        else:
            break
    return Regression(outcomes, columns, scale, weights, loss, chance, covariance)
