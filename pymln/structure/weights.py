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
from pymln.structure.regression import WIDE_SCALE

_HIGHEST_PRICE = 1e9  # of the weights that have to go, the one that is worth least goes first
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

    `price[0]` is what each weight must gain if it is positive, and `price[1]` if it is negative; nan if it has to stay.
    One that has a price is also dropped if it is nearer to 0 than `least`.
    """

    def __init__(self, parts: Sequence[Explained], prior: Prior, price: np.ndarray, least: float) -> None:
        self._parts, self._price, self._least = parts, price, least
        self._has_price = ~np.isnan(price[0])
        self.is_dropped = np.zeros(len(prior.mean), bool)
        # Under a narrow Gaussian, two formulas that say the same would both stay, to share a large weight.
        wide = np.where(self._has_price, np.minimum(prior.precision, WIDE_SCALE**-2), prior.precision)
        for precision in (wide, prior.precision):
            self._full_prior = Prior(prior.mean, precision)
            self.theta = fit_weights(parts, self._prior)
            while self._drop_some(by_worth=precision is wide):
                self.theta = fit_weights(parts, self._prior)

    @property
    def _prior(self) -> Prior:
        mean, precision = self._full_prior
        return Prior(np.where(self.is_dropped, 0.0, mean), np.where(self.is_dropped, np.inf, precision))

    def _drop_some(self, by_worth: bool) -> bool:
        """Meanwhile the other weights follow a quadratic model (Hassibi and Stork, "Optimal brain surgeon", 1993)."""
        droppable = np.flatnonzero(self._has_price & ~self.is_dropped)
        if not len(droppable):
            return False
        moving, covariance = self._covariance(droppable)
        theta, loss = self.theta, self._loss(self.theta)
        pending = list(range(len(droppable)))  # places in `moving`, which starts with the droppable
        while pending:
            weight, variance = theta[moving[pending]], np.diag(covariance)[pending]
            price = self._prices(moving[pending], weight, by_worth)
            worth = weight**2 / (2 * variance)
            weakest = int((worth - np.minimum(price, _HIGHEST_PRICE)).argmin())
            if worth[weakest] >= price[weakest]:
                break
            at = pending.pop(weakest)
            index, shift = moving[at], covariance[at] / covariance[at, at]
            trial = theta.copy()
            trial[moving] -= theta[index] * shift
            trial_loss = self._loss(trial)
            if trial_loss - loss < price[weakest]:
                self.is_dropped[index] = True
                theta, loss, covariance = trial, trial_loss, covariance - np.outer(shift, covariance[at])
        return theta is not self.theta

    def _prices(self, indexes: np.ndarray, weight: np.ndarray, by_worth: bool) -> np.ndarray:
        """Of these weights at these values; inf for one that has to go."""
        price = np.where(weight > 0, *self._price[:, indexes])
        price[np.abs(weight) < self._least] = np.inf
        return price if by_worth else np.where(np.isinf(price), np.inf, 0.0)

    def _covariance(self, droppable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Among these weights and the commonest of the others, which are returned too."""
        others = ~self._has_price & np.isfinite(self._prior.precision)
        moving = np.append(droppable, np.unique(np.concatenate([part.commonest(others) for part in self._parts])))
        hessian = np.diag(self._prior.precision[moving])
        for part in self._parts:
            own = np.flatnonzero(np.isin(moving, part.counts.parameter))
            outcomes, columns = part.examples.outcomes, part.columns(moving[own])
            chance = outcomes.loss_and_chances(part.counts @ self.theta)[1]
            hessian[np.ix_(own, own)] += outcomes.covary(chance, columns) @ columns.T
        return moving, np.linalg.inv(hessian)

    def _loss(self, theta: np.ndarray) -> float:
        """With the prior."""
        free = np.isfinite(self._prior.precision)
        return loss_of(self._parts, theta) + self._prior.precision[free] @ (theta - self._prior.mean)[free] ** 2 / 2
