"""Second-order optimisers for the discriminative objective, and the voted perceptron."""

from __future__ import annotations

import time
from math import inf, isnan

import numpy as np

from pymln.learning.objective import Fit, Local, Objective, Prior
from pymln.learning.options import LearningOptions
from pymln.support.shell import progress

_ITERATIONS = {"cg": 200, "newton": 2000, "perceptron": 2000}
_MIN_GAIN = 1e-8
_FIRST_DAMPING, _MOST_DAMPING = 0.25, 1e8
_FIRST_EFFORT, _MOST_EFFORT = 2, 256
_NOISE_FLOOR, _NOISE_PER_WEIGHT = 0.01, 5e-4  # nats; the weights' own statistical error is 0.5 each
_MOST_INNER = 200
_PERCEPTRON_RATE, _PERCEPTRON_ITERATIONS = 1.0, 100


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """BLAS would start threads, which cost more than they save here and make sums depend on their number."""
    return float(np.einsum("i,i", a, b))


class _Posterior:
    """An objective plus the prior, over the weights that may move."""

    def __init__(self, objective: Objective, prior: Prior) -> None:
        self.objective = objective
        self.mean, precision = prior.mean[objective.parameters], prior.precision[objective.parameters]
        self.free = np.isfinite(precision)
        self.precision = np.where(self.free, precision, 0.0)

    def at(self, theta: np.ndarray, effort: int) -> Local:
        point, away = self.objective.at(theta, effort), theta - self.mean
        value = point.value + _dot(self.precision * away, away) / 2
        return point._replace(value=value, gradient=(point.gradient + self.precision * away) * self.free)

    def solve(
        self,
        point: Local,
        target: np.ndarray,
        damping: np.ndarray | float,
        inner: int,
        accuracy: float,
        scale: np.ndarray | None = None,
    ) -> np.ndarray:
        """(Hessian + damping) \\ target, by at most `inner` steps of preconditioned conjugate gradients.

        One step is diagonal Newton. Unlike SciPy's, this stops at negative curvature, which hidden atoms can bring.
        """
        added = self.precision + damping + 1e-9 * point.diagonal + 1e-12
        inverse = self.free / (point.diagonal + added if scale is None else scale)
        solution, residual = np.zeros(len(target)), target.copy()
        direction = inverse * residual
        first = size = _dot(residual, direction)
        for _ in range(inner):
            if size <= accuracy**2 * first:
                break
            image = point.times_hessian(direction) + added * direction
            if (curvature := _dot(direction, image)) <= 0:
                return solution if solution.any() else direction
            solution += size / curvature * direction
            residual -= size / curvature * image
            size, previous = _dot(residual, inverse * residual), size
            direction = inverse * residual + size / previous * direction
        return solution


def minimise(
    objective: Objective,
    prior: Prior,
    options: LearningOptions,
    start: np.ndarray | None = None,
    inner: int = _MOST_INNER,
) -> Fit:
    """Damped Newton steps from `start`, or from the prior's mean. `inner` caps the Hessian products per step.

    Damping is in proportion to the gradient: far from the optimum it bounds each weight's step, and near it, it fades.
    """
    full = (prior.mean if start is None else start).copy()
    posterior, theta = _Posterior(objective, prior), full[objective.parameters]
    deadline = time.monotonic() + (inf if options.time_limit is None else options.time_limit)
    if options.use_map or (options.optimiser == "perceptron" and options.learning_rate is not None):
        full[objective.parameters], converged, done = _perceptron(posterior, theta, options, deadline)
        return Fit(full, converged, done, np.nan)
    limit = _ITERATIONS[options.optimiser] if options.iterations is None else options.iterations
    min_gain = _MIN_GAIN if options.min_gain is None else options.min_gain
    quiet = max(_NOISE_FLOOR, _NOISE_PER_WEIGHT * posterior.free.sum())
    rates = _rates(objective, options) if options.optimiser == "perceptron" else None
    effort, damping, done, converged = _FIRST_EFFORT, _FIRST_DAMPING, 0, False
    here, last = posterior.at(theta, effort), np.zeros(len(theta))
    with progress("learning") as show:
        while done < limit and not converged and damping < _MOST_DAMPING and time.monotonic() < deadline:
            sampled = here.noise is not None
            brake = damping * np.abs(here.gradient) * objective.reach
            steps = inner if options.optimiser == "cg" else 1
            step = -posterior.solve(here, here.gradient, brake, steps, 0.01 if sampled else 0.05, rates)
            gain = -_dot(here.gradient, step) / 2
            noise = (
                0.0
                if here.noise is None
                else _dot(here.noise, posterior.solve(here, here.noise, brake, steps, 0.01)) / 2
            )
            floor = max(min_gain, 3 * noise, 0 if sampled else 1e-13 * abs(here.value))
            show(done / limit, f"next gain {gain:.3g}" if sampled else f"loss {here.value:.6g}")
            if gain <= floor:
                full_gain = _dot(here.gradient, posterior.solve(here, here.gradient, 0.0, inner, 0.01)) / 2
                converged = full_gain <= (max(min_gain, 4 * quiet) if sampled else 2 * floor) and noise <= quiet
                if sampled and not converged and effort >= _MOST_EFFORT:
                    converged = full_gain <= 4 * noise
                effort = min(2 * effort, _MOST_EFFORT)
                if converged and not sampled:
                    break
            step += options.momentum * last
            if converged:
                theta, done = theta + step, done + 1
                break
            there = posterior.at(theta + step, effort)
            slope = _dot(here.gradient, step)
            change = (slope + _dot(there.gradient, step)) / 2 if sampled else there.value - here.value
            if isnan(change) or change > (2 * noise if sampled else 0):
                objective.undo()
                damping, last = max(4 * damping, _FIRST_DAMPING), np.zeros(len(theta))
                continue
            damping *= 0.3 if change < 0.45 * slope else 1.0 if change < 0.2 * slope or gain <= floor else 2.0
            theta, here, last, done = theta + step, there, step, done + 1
    full[objective.parameters] = theta
    return Fit(full, converged, done, here.value, here.diagonal)


def _rates(objective: Objective, options: LearningOptions) -> np.ndarray:
    """What the perceptron divides each weight's gradient by."""
    return np.maximum(objective.volume, 1e-12) if options.per_weight_rates else np.ones(len(objective.parameters))


def _perceptron(
    posterior: _Posterior, theta: np.ndarray, options: LearningOptions, deadline: float
) -> tuple[np.ndarray, bool, int]:
    """Steps at a fixed rate. With best worlds in place of expectations, the result is the average over all steps."""
    rate = _PERCEPTRON_RATE if options.learning_rate is None else options.learning_rate
    rates = rate / (_rates(posterior.objective, options) + rate * posterior.precision)
    limit = _PERCEPTRON_ITERATIONS if options.iterations is None else options.iterations
    average, step, done, converged = theta, np.zeros(len(theta)), 0, False
    with progress("learning") as show:
        while done < limit and not converged and time.monotonic() < deadline:
            point = posterior.at(theta, 4 * _FIRST_EFFORT)
            step = options.momentum * step - rates * point.gradient
            theta, done = np.clip(theta + step, -1e15, 1e15), done + 1
            average = average + (theta - average) / done
            remaining = _dot(point.gradient, point.gradient / (point.diagonal + posterior.precision + 1e-12)) / 2
            converged = remaining <= (_MIN_GAIN if options.min_gain is None else options.min_gain)
            show(done / limit, f"loss {point.value:.6g}")
    return average if options.use_map else theta, converged, done
