"""Gradient steps at a fixed rate: the voted perceptron (Collins, 2002; Singla and Domingos, 2005)."""

from __future__ import annotations

import time

import numpy as np

from pymln.learning.objective import Objective, dot
from pymln.learning.optimisers.posterior import Posterior
from pymln.learning.options import DISCRIMINATIVE_MIN_GAIN, LearningOptions
from pymln.support.shell import progress

_RATE, _ITERATIONS, _EFFORT = 1.0, 100, 8


def gradient_divisors(objective: Objective, options: LearningOptions) -> np.ndarray:
    return np.maximum(objective.n_groundings, 1e-12) if options.per_weight_rates else np.ones(len(objective.parameters))


def perceptron(posterior: Posterior, options: LearningOptions, deadline: float) -> tuple[np.ndarray, bool, int]:
    """With best worlds in place of expectations, the result is the average over all steps.

    Best worlds do not depend on the weights' scale, so a prior would shrink them to nothing; it only sets the start.
    """
    if options.use_map:
        posterior.precision[:] = 0
    rate = _RATE if options.learning_rate is None else options.learning_rate
    rates = rate / (gradient_divisors(posterior.objective, options) + rate * posterior.precision)
    limit = _ITERATIONS if options.iterations is None else options.iterations
    theta = average = posterior.mean
    step, done, converged = np.zeros(len(theta)), 0, False
    with progress("learning") as show:
        while done < limit and not converged and time.monotonic() < deadline:
            point = posterior.at(theta, _EFFORT)
            step = options.momentum * step - rates * point.gradient
            theta, done = np.clip(theta + step, -1e15, 1e15), done + 1
            average = average + (theta - average) / done
            remaining = dot(point.gradient, point.gradient / (point.diagonal + posterior.precision + 1e-12)) / 2
            converged = remaining <= (DISCRIMINATIVE_MIN_GAIN if options.min_gain is None else options.min_gain)
            show(done / limit, f"loss {point.value:.6g}")
    return average if options.use_map and not converged else theta, converged, done
