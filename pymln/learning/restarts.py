"""Several starts, since with hidden atoms the loss can have several optima."""

from __future__ import annotations

from math import isnan

import numpy as np

from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Fit, Prior, Sum
from pymln.learning.optimisers.newton import minimise
from pymln.learning.optimisers.posterior import Posterior
from pymln.learning.options import LearningOptions

_SIZES = (1.5, 3.0, 0.7, 3.0, 1.5)  # how far each restart is from the prior's mean, as a ground weight
_RESTART_WORK, _EVALUATIONS_PER_RUN = 4e8, 300
_UNMOVED = 0.05
_BETTER, _SIGMAS_BETTER = 1e-3, 2  # nats. Equal optima are many, and the first is the one nearest to a warm start
_MEASURING_WORK, _SWEEPS_TO_MEASURE = 2e8, 4000


def best_of_starts(objective: Sum, prior: Prior, options: LearningOptions, first: np.ndarray | None) -> Fit:
    """From `first`, or the prior's mean; then, with hidden atoms, from random weights as often as is cheap."""
    deadline, best = options.deadline(), minimise(objective, prior, options, start=first)
    posterior, theta = Posterior(objective, prior), best.theta[objective.parameters]
    if not (best.converged and any(objective.ask(_has_hidden_atoms, theta))):
        return best
    is_hidden = posterior.free & (objective.total(objective.ask(_hidden_counts, theta)) > 0)
    if not is_hidden.any():
        return best
    affordable = _RESTART_WORK / (_EVALUATIONS_PER_RUN * sum(objective.ask(_cost, theta)))

    def is_idle(fit: Fit) -> bool:
        """A long path of hidden atoms makes the start a true local optimum, at which their weights have no effect."""
        moved = (fit.theta[objective.parameters] - posterior.mean) * objective.largest_count
        return bool(np.abs(moved[is_hidden]).max() < _UNMOVED)

    loss_of_best, random = None, np.random.default_rng(options.seed % 2**64)
    for done, size in enumerate(_SIZES):
        if done + 1 > affordable and not is_idle(best):
            break
        start = prior.mean.copy()
        shift = random.choice([-size, size], len(theta)) * random.uniform(0.5, 1.5, len(theta))
        start[objective.parameters] += is_hidden * shift / np.maximum(objective.largest_count, 1)
        fit = minimise(objective, prior, options.until(deadline), start=start)
        least, error = loss_of_best = loss_of_best or _loss(objective, posterior, best)
        loss, its_error = _loss(objective, posterior, fit)
        if loss < least - _BETTER - _SIGMAS_BETTER * np.hypot(error, its_error):
            best, loss_of_best = fit, (loss, its_error)
    return best


def _loss(objective: Sum, posterior: Posterior, fit: Fit) -> tuple[float, float]:
    """With the prior, and its standard error."""
    if not isnan(fit.loss):
        return fit.loss, 0.0
    theta = fit.theta[objective.parameters]
    values, errors = zip(*objective.ask(_measured, theta))
    return sum(values) + posterior.penalty(theta), float(np.linalg.norm(errors))


def _measured(part: Likelihood, theta: np.ndarray) -> tuple[float, float]:
    return part.measure(theta, max(_MEASURING_WORK, _SWEEPS_TO_MEASURE * len(part.network.clauses.lits)))


def _has_hidden_atoms(part: Likelihood, theta: np.ndarray) -> bool:
    return part.hidden is not None


def _hidden_counts(part: Likelihood, theta: np.ndarray) -> np.ndarray:
    """Per weight, its groundings that hidden atoms leave open."""
    return np.bincount(part.hidden.counts.parameter, minlength=len(theta)) if part.hidden else np.zeros(len(theta))


def _cost(part: Likelihood, theta: np.ndarray) -> float:
    return sum(normaliser.cost for normaliser in part.normalisers)
