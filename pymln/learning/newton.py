"""Second-order optimisers for the discriminative objective, and the voted perceptron."""

from __future__ import annotations

import time
from math import inf, isnan

import numpy as np

from pymln.learning.objective import Fit, LossAtPoint, Objective, Prior
from pymln.learning.options import DISCRIMINATIVE_MIN_GAIN, LearningOptions
from pymln.support.shell import progress

_ITERATIONS = {"cg": 200, "newton": 2000, "perceptron": 2000}
_FIRST_DAMPING, _MOST_DAMPING = 0.25, 1e8
_FIRST_EFFORT, _MOST_EFFORT = 2, 256
_NOISE_FLOOR, _NOISE_PER_WEIGHT = 0.01, 5e-4  # nats; the weights' own statistical error is 0.5 each
_MOST_INNER = 200
_FAR, _ROUGH_GAIN = 100, 0.05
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

    def at(self, theta: np.ndarray, effort: int) -> LossAtPoint:
        point, away = self.objective.at(theta, effort), theta - self.mean
        value = point.value + _dot(self.precision * away, away) / 2
        return point._replace(value=value, gradient=(point.gradient + self.precision * away) * self.free)

    def solve(
        self,
        point: LossAtPoint,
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


def minimise(objective: Objective, prior: Prior, options: LearningOptions, inner: int = _MOST_INNER) -> Fit:
    """Damped Newton steps from the prior's mean. `inner` caps the Hessian products per step."""
    full = prior.mean.copy()
    posterior, theta = _Posterior(objective, prior), full[objective.parameters]
    deadline = time.monotonic() + (inf if options.time_limit is None else options.time_limit)
    if options.use_map or (options.optimiser == "perceptron" and options.learning_rate is not None):
        full[objective.parameters], converged, done = _perceptron(posterior, theta, options, deadline)
        return Fit(full, converged, done, np.nan)
    limit = _ITERATIONS[options.optimiser] if options.iterations is None else options.iterations
    descent = _Descent(posterior, theta, options, inner, _FIRST_EFFORT)
    if limit and descent.here.noise is not None and descent.full_gain() > _FAR + len(theta):
        # Far from the optimum, chains jump between phases and curvature misleads. Pseudo-likelihood gets near.
        objective.undo()
        rough = _Descent(posterior, theta, LearningOptions(min_gain=_ROUGH_GAIN), inner, 0)
        if rough.here.noise is None:
            rough.run(_ITERATIONS["cg"], deadline)
        descent = _Descent(posterior, rough.theta, options, inner, _FIRST_EFFORT)
    descent.run(limit, deadline)
    full[objective.parameters] = descent.theta
    return Fit(full, descent.converged, descent.done, descent.here.value, descent.here.diagonal)


class _Descent:
    """Damping is in proportion to the gradient: far from the optimum it bounds each weight's step, and near it, it
    fades. Where the loss is sampled, the samples grow as the gradient sinks into their noise.
    """

    def __init__(
        self, posterior: _Posterior, theta: np.ndarray, options: LearningOptions, inner: int, effort: int
    ) -> None:
        self.posterior, self.theta, self.options, self.inner, self.effort = posterior, theta, options, inner, effort
        self.min_gain = DISCRIMINATIVE_MIN_GAIN if options.min_gain is None else options.min_gain
        self.quiet = max(_NOISE_FLOOR, _NOISE_PER_WEIGHT * posterior.free.sum())
        self.rates = _rates(posterior.objective, options) if options.optimiser == "perceptron" else None
        self.here, self.last = posterior.at(theta, effort), np.zeros(len(theta))
        self.damping, self.done, self.converged = _FIRST_DAMPING, 0, False

    def full_gain(self, gradient: np.ndarray | None = None) -> float:
        """What an undamped Newton step promises."""
        gradient = self.here.gradient if gradient is None else gradient
        return _dot(gradient, self.posterior.solve(self.here, gradient, 0.0, self.inner, 0.01)) / 2

    def run(self, limit: int, deadline: float) -> None:
        with progress("learning") as show:
            while (
                self.done < limit
                and not self.converged
                and self.damping < _MOST_DAMPING
                and time.monotonic() < deadline
            ):
                here, steps = self.here, self.inner if self.options.optimiser == "cg" else 1
                brake = self.damping * np.abs(here.gradient) * self.posterior.objective.largest_count
                step = -self.posterior.solve(
                    here, here.gradient, brake, steps, 0.05 if here.noise is None else 0.01, self.rates
                )
                gain = -_dot(here.gradient, step) / 2
                show(self.done / limit, f"loss {here.value:.6g}" if here.noise is None else f"next gain {gain:.3g}")
                step += self.options.momentum * self.last
                if here.noise is None:
                    self._exact_step(step, gain)
                else:
                    self._sampled_step(step, gain)

    def _exact_step(self, step: np.ndarray, gain: float) -> None:
        floor = max(self.min_gain, 1e-13 * abs(self.here.value))
        self.converged = gain <= floor and self.full_gain() <= 2 * floor
        if not self.converged:
            there = self.posterior.at(self.theta + step, self.effort)
            self._judge(step, there, there.value - self.here.value, 0.0)

    def _sampled_step(self, step: np.ndarray, gain: float) -> None:
        noise = self.full_gain(self.here.noise)
        enough = max(self.min_gain, 4 * self.quiet, 4 * noise * (self.effort >= _MOST_EFFORT))
        if gain <= max(enough, 3 * noise):
            left = self.full_gain()
            if left <= enough and (noise <= self.quiet or self.effort >= _MOST_EFFORT):
                self.theta, self.done, self.converged = self.theta + step, self.done + 1, True
                return
            if left <= max(enough, 5 * noise):
                self.effort = min(2 * self.effort, _MOST_EFFORT)
        there = self.posterior.at(self.theta + step, self.effort)
        before, after = _dot(self.here.gradient, step), _dot(there.gradient, step)
        # The loss is convex, so the change lies between the two slopes; a jump between phases is near the second.
        if not self._judge(step, there, (before + after) / 2 + max(after, 0) / 2, 3 * noise):
            self.here = self.posterior.at(self.theta, self.effort)  # a lagging or unlucky gradient may be to blame

    def _judge(self, step: np.ndarray, there: LossAtPoint, change: float, slack: float) -> bool:
        """Take the step or not, and set the damping by how well its gain was foreseen."""
        slope = _dot(self.here.gradient, step)
        if isnan(change) or change > slack:
            self.posterior.objective.undo()
            self.damping, self.last = max(4 * self.damping, _FIRST_DAMPING), np.zeros(len(step))
            return False
        self.damping *= 0.3 if change < 0.45 * slope + slack else 1.0 if change < 0.2 * slope else 2.0
        self.theta, self.here, self.last, self.done = self.theta + step, there, step, self.done + 1
        return True


def _rates(objective: Objective, options: LearningOptions) -> np.ndarray:
    """What the perceptron divides each weight's gradient by."""
    return np.maximum(objective.n_groundings, 1e-12) if options.per_weight_rates else np.ones(len(objective.parameters))


def _perceptron(
    posterior: _Posterior, theta: np.ndarray, options: LearningOptions, deadline: float
) -> tuple[np.ndarray, bool, int]:
    """Steps at a fixed rate. With best worlds in place of expectations, the result is the average over all steps.

    Best worlds do not depend on the weights' scale, so a prior would shrink them to nothing; it only sets the start.
    """
    if options.use_map:
        posterior.precision[:] = 0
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
            converged = remaining <= (DISCRIMINATIVE_MIN_GAIN if options.min_gain is None else options.min_gain)
            show(done / limit, f"loss {point.value:.6g}")
    return average if options.use_map and not converged else theta, converged, done
