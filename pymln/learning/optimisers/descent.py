"""Damped Newton steps on a loss whose value is known (Levenberg, 1944; Marquardt, 1963).

Damping is in proportion to the gradient: far from the optimum it bounds each weight's step, and near it, it fades.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from math import isnan

import numpy as np

from pymln.learning.objective import LossAtPoint, dot
from pymln.learning.optimisers.perceptron import gradient_divisors
from pymln.learning.optimisers.posterior import Posterior
from pymln.learning.options import DISCRIMINATIVE_MIN_GAIN, LearningOptions
from pymln.support.shell import progress

_FIRST_DAMPING, _MOST_DAMPING = 0.25, 1e8


@dataclass
class Descent:
    posterior: Posterior
    theta: np.ndarray
    here: LossAtPoint  # the loss at `theta`
    effort: int
    options: LearningOptions
    inner: int  # the most Hessian products per step

    accuracy = 0.05  # of each step's equations

    def __post_init__(self) -> None:
        options, is_perceptron = self.options, self.options.optimiser == "perceptron"
        self.min_gain = DISCRIMINATIVE_MIN_GAIN if options.min_gain is None else options.min_gain
        self._scale = gradient_divisors(self.posterior.objective, options) if is_perceptron else None
        self._last_step, self._damping = np.zeros(len(self.theta)), _FIRST_DAMPING
        self.done, self.converged = 0, False

    @property
    def is_stalled(self) -> bool:
        return self._damping >= _MOST_DAMPING

    def run(self, limit: int, deadline: float) -> None:
        with progress("learning") as show:
            while self.done < limit and not (self.converged or self.is_stalled) and time.monotonic() < deadline:
                step = self._propose()
                gain, value = -dot(self.here.gradient, step) / 2, self.here.value
                show(self.done / limit, f"next gain {gain:.3g}" if isnan(value) else f"loss {value:.6g}")
                self._try(step + self.options.momentum * self._last_step, gain)

    def full_gain(self, gradient: np.ndarray | None = None) -> float:
        """What an undamped Newton step promises."""
        gradient = self.here.gradient if gradient is None else gradient
        return dot(gradient, self.posterior.solve(self.here, gradient, 0.0, self.inner, 0.01)) / 2

    def move_to(self, theta: np.ndarray, there: LossAtPoint) -> None:
        self._last_step, self.done, self.converged = theta - self.theta, self.done + 1, False
        self.theta, self.here = theta, there

    def _solve_damped(self, target: np.ndarray) -> np.ndarray:
        brake = self._damping * np.abs(self.here.gradient) * self.posterior.objective.largest_count
        inner = 1 if self.options.optimiser in ("newton", "perceptron") else self.inner
        return self.posterior.solve(self.here, target, brake, inner, self.accuracy, self._scale)

    def _propose(self) -> np.ndarray:
        return -self._solve_damped(self.here.gradient)

    def _try(self, step: np.ndarray, gain: float) -> None:
        floor = max(self.min_gain, 1e-13 * abs(self.here.value))
        self.converged = gain <= floor and self.full_gain() <= 2 * floor
        if not self.converged:
            there = self.posterior.at(self.theta + step, self.effort)
            self._judge(step, there, there.value - self.here.value, 0.0)

    def _judge(self, step: np.ndarray, there: LossAtPoint, change: float, slack: float, brake: float = 4) -> bool:
        """Take the step or not, and set the damping by how well its gain was foreseen."""
        slope = dot(self.here.gradient, step)
        if isnan(change) or change > slack:
            self.posterior.objective.undo()
            self._damping, self._last_step = max(brake * self._damping, _FIRST_DAMPING), np.zeros(len(step))
            return False
        self._damping *= 0.3 if change < 0.45 * slope + slack else 1.0 if change < 0.2 * slope else 2.0
        self.move_to(self.theta + step, there)
        return True
