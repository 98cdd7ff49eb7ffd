"""Damped Newton steps on a loss that is sampled, and so has a noisy gradient and no value.

Samples grow as the gradient sinks into their noise. Chains that have stayed where they began would make any weights
look like the optimum, so convergence counts only once fresh chains agree with them at those very weights.
"""

from __future__ import annotations

import numpy as np

from pymln.learning.objective import dot
from pymln.learning.optimisers.descent import Descent
from pymln.learning.optimisers.kinks import SMOOTH_SPAN, Kinks

FIRST_EFFORT, _MOST_EFFORT = 2, 256
_NOISE_FLOOR, _NOISE_PER_WEIGHT = 0.01, 5e-4  # nats; the weights' own statistical error is 0.5 each
_LEAST_ENOUGH, _ENOUGH, _LOUDEST, _NEAR = 1.5, 4, 20, 50  # in units of that noise
_CHEAP_WORK, _MOST_GIVEN = 1e8, 5
_PATIENCE = 6  # failed steps, before the chains are suspected
_CONFIRMING = 1.5  # times the gain that is enough, since a second sample has noise of its own
_HALVINGS = 8


class SampledDescent(Descent):
    accuracy = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._kinks, self._is_too_noisy = Kinks(), False
        self._has_been_near, self._failures_left, self._patience = False, _PATIENCE, _PATIENCE

    @property
    def _quiet(self) -> float:
        """The noise, in nats, that is small enough. It gives way where samples are dear."""
        floor = _NOISE_FLOOR * np.clip(self.here.work / _CHEAP_WORK, 1, _MOST_GIVEN)
        return float(max(floor, _NOISE_PER_WEIGHT * self.posterior.free.sum()))

    @property
    def is_stalled(self) -> bool:
        return super().is_stalled or self._is_too_noisy

    def _propose(self) -> np.ndarray:
        return self._kinks.step(self.theta, self.here.gradient, self._solve_damped)

    def _try(self, step: np.ndarray, gain: float) -> None:
        if self._has_doubted_chains(gain):
            return
        noise, is_at_most = self.full_gain(self.here.noise), self.effort >= _MOST_EFFORT
        heard = noise if is_at_most else min(2 * noise, self._quiet)
        enough = max(self.min_gain, _ENOUGH * heard, _LEAST_ENOUGH * self._quiet)
        if gain <= max(enough, 3 * noise):
            left = self.full_gain()
            if left <= enough and (noise <= self._quiet or is_at_most):
                self._finish(step, noise, enough)
                return
            if left <= max(enough, 5 * noise):
                self.effort = min(2 * self.effort, _MOST_EFFORT)
        self._step(step, slack=3 * noise)

    def _has_doubted_chains(self, gain: float) -> bool:
        """After many failed steps, or on first coming near the optimum. True if the gradient was sampled again."""
        if not self._failures_left:
            self._failures_left = self._patience = 2 * self._patience
            self._challenge(thorough=True)
            return True
        if gain <= _NEAR * self._quiet and not self._has_been_near:
            self._has_been_near = True
            return self._challenge(thorough=False)
        return False

    def _challenge(self, thorough: bool) -> bool:
        has_changed = self.posterior.objective.challenge(self.theta, thorough)
        if has_changed:
            self._kinks.forget()
        if has_changed or thorough:
            self.here = self.posterior.at(self.theta, self.effort)
        return has_changed

    def _finish(self, step: np.ndarray, noise: float, enough: float) -> None:
        if noise > max(self.min_gain, _LOUDEST * self._quiet):
            self._is_too_noisy = True
            return
        self.theta, self.done = self.theta + step, self.done + 1
        if self._challenge(thorough=True):
            self.effort = FIRST_EFFORT  # the optimum may be far again
            return
        self.converged = self.full_gain() <= _CONFIRMING * enough
        if not self.converged:
            self.effort = min(2 * self.effort, _MOST_EFFORT)  # the chains may have lagged

    def _step(self, step: np.ndarray, slack: float) -> None:
        theta, gradient = self.theta, self.here.gradient
        there = self.posterior.at(theta + step, self.effort)
        before, after = dot(gradient, step), dot(there.gradient, step)
        has_kink = after - before > SMOOTH_SPAN
        # The loss is convex, so the change lies between the two slopes; a jump between phases is near the second.
        if self._judge(step, there, (before + after) / 2 + max(after, 0) / 2, slack, brake=2 if has_kink else 4):
            self._kinks.remember(theta, gradient)
            return
        self._failures_left -= 1
        if has_kink:
            self._kinks.remember(theta + step, there.gradient)
        else:
            self.here = self.posterior.at(theta, self.effort)  # a lagging or unlucky gradient may be to blame

    def retreat_towards(self, start: np.ndarray) -> None:
        """After a run that was cut short, go back as far as it takes to be sure of having gained on `start`.

        The loss is convex, so over each half of the way it rises by no more than the slope at that half's end shows.
        """
        self._challenge(thorough=True)
        for _ in range(_HALVINGS):
            way = self.theta - start
            if dot(self.here.gradient, way) <= 0:
                return
            middle = self.posterior.at(start + way / 2, self.effort)
            if dot(middle.gradient + self.here.gradient, way) <= 0:
                return
            self.theta, self.here = start + way / 2, middle
        self.theta = start
