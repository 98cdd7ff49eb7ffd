"""The weights of all the formulas together, by pseudo-likelihood on the examples, and the formulas that they spare."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pymln.grounding.networks.network import Counts
from pymln.grounding.relations.indexing import offsets
from pymln.learning.conditionals import Conditionals
from pymln.learning.generative import pseudo_likelihood
from pymln.learning.objective import Prior
from pymln.learning.options import LearningOptions
from pymln.structure.effects import Explained

_OPTIONS = LearningOptions(generative=True, min_gain=1e-7, iterations=100)


def fit_weights(parts: Sequence[Explained], prior: Prior) -> np.ndarray:
    with_offset = Prior(np.append(prior.mean, 1.0), np.append(prior.precision, np.inf))
    return pseudo_likelihood.minimise(Conditionals.join(map(_conditionals, parts)), with_offset, _OPTIONS).theta[:-1]


def _conditionals(part: Explained) -> Conditionals:
    """The examples' offsets become the counts of one more parameter, and a Boolean gets a first row, for "false"."""
    outcomes, (row, parameter, value, (n_rows, n_parameters)) = part.examples.outcomes, part.counts
    shifted = np.flatnonzero(outcomes.offset)
    row, value = np.append(row, shifted), np.append(value, outcomes.offset[shifted])
    parameter = np.append(parameter, np.full(len(shifted), n_parameters))
    start, observed = outcomes.start, outcomes.observed
    if not outcomes.has_blocks:
        row, start, observed = 2 * row + 1, offsets(np.full(n_rows, 2)), np.column_stack([~observed, observed]).ravel()
    counts = Counts(row.astype(np.int32), parameter.astype(np.int32), value, (len(observed), n_parameters + 1))
    return Conditionals(start, counts, observed, np.ones(len(start) - 1))


def loss_of(parts: Sequence[Explained], theta: np.ndarray) -> float:
    return sum(part.examples.outcomes.loss_and_chances(part.counts @ theta)[0] for part in parts)


class Pruning:
    """Backward elimination. A dropped weight is held at 0 by the prior.

    `price` is what each weight must gain, or nan if it has to stay. One that has a price must also be `least` or more.
    """

    def __init__(self, parts: Sequence[Explained], prior: Prior, price: np.ndarray, least: float) -> None:
        self.prior = Prior(prior.mean.copy(), prior.precision.copy())
        self.is_dropped = np.zeros(len(price), bool)
        self._parts, self._price, self._least = parts, price, least
        self.theta = fit_weights(parts, self.prior)
        while self._drop_some():
            self.theta = fit_weights(parts, self.prior)

    def _drop_some(self) -> bool:
        """Meanwhile the other weights follow a quadratic model (Hassibi and Stork, "Optimal brain surgeon", 1993)."""
        droppable = np.flatnonzero(~np.isnan(self._price) & ~self.is_dropped)
        if not len(droppable):
            return False
        moving, covariance = self._covariance(droppable)
        theta, loss = self.theta, self._loss(self.theta)
        pending = list(range(len(droppable)))  # places in `moving`, which starts with the droppable
        while pending:
            weight, variance = theta[moving[pending]], np.diag(covariance)[pending]
            surplus = np.sign(weight - self._least) * weight**2 / (2 * variance) - self._price[moving[pending]]
            at = pending.pop(int(surplus.argmin()))
            index, shift = moving[at], covariance[at] / covariance[at, at]
            trial = theta.copy()
            trial[moving] -= theta[index] * shift
            trial_loss = self._loss(trial)
            is_close = trial_loss - loss < self._price[index]
            if is_close or (theta[index] < self._least and theta is self.theta):
                self.is_dropped[index], self.prior.mean[index], self.prior.precision[index] = True, 0.0, np.inf
                if not is_close:  # the quadratic model no longer holds
                    return True
                theta, loss, covariance = trial, trial_loss, covariance - np.outer(shift, covariance[at])
        return theta is not self.theta

    def _covariance(self, droppable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Among these weights and the commonest of the others, which are returned too."""
        others = np.isnan(self._price) & np.isfinite(self.prior.precision)
        moving = np.append(droppable, np.unique(np.concatenate([part.commonest(others) for part in self._parts])))
        hessian = np.diag(self.prior.precision[moving])
        for part in self._parts:
            own = np.flatnonzero(np.isin(moving, part.counts.parameter))
            outcomes, columns = part.examples.outcomes, part.columns(moving[own])
            chance = outcomes.loss_and_chances(part.counts @ self.theta)[1]
            hessian[np.ix_(own, own)] += outcomes.covary(chance, columns) @ columns.T
        return moving, np.linalg.inv(hessian)

    def _loss(self, theta: np.ndarray) -> float:
        """With the prior."""
        free = np.isfinite(self.prior.precision)
        return loss_of(self._parts, theta) + self.prior.precision[free] @ (theta - self.prior.mean)[free] ** 2 / 2
