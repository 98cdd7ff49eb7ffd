"""One run of an optimiser, from a start to the nearest optimum."""

from __future__ import annotations

import time

import numpy as np

from pymln.learning.objective import Fit, Objective, Prior, dot
from pymln.learning.optimisers.descent import Descent
from pymln.learning.optimisers.perceptron import perceptron
from pymln.learning.optimisers.posterior import Posterior
from pymln.learning.optimisers.saddles import leave_saddle
from pymln.learning.optimisers.sampled_descent import FIRST_EFFORT, SampledDescent
from pymln.learning.options import LearningOptions

_ITERATIONS, _DIAGONAL_ITERATIONS = 200, 2000
_MOST_INNER = 200
_FAR, _ROUGH_GAIN = 100, 0.05
_MOST_SADDLES = 4


def minimise(
    objective: Objective,
    prior: Prior,
    options: LearningOptions,
    inner: int = _MOST_INNER,
    start: np.ndarray | None = None,
) -> Fit:
    """From `start`, or else the prior's mean. `inner` caps the Hessian products per step."""
    posterior, deadline, full = Posterior(objective, prior), options.deadline(), prior.mean.copy()
    if options.has_fixed_rate:
        theta, converged, done = perceptron(posterior, options, deadline)
        full[objective.parameters] = theta if options.use_map else _no_worse_than_mean(posterior, theta, options)
        return Fit(full, converged, done, np.nan)
    default_limit = _DIAGONAL_ITERATIONS if options.optimiser in ("newton", "perceptron") else _ITERATIONS
    limit = default_limit if options.iterations is None else options.iterations
    first = posterior.mean if start is None else start[objective.parameters]
    descent = _descent_from(posterior, first, options, inner)
    if limit and start is None and isinstance(descent, SampledDescent) and descent.full_gain() > _FAR + len(first):
        descent = _by_pseudo_likelihood(descent, deadline)
    descent.run(limit, deadline)
    for _ in range(_MOST_SADDLES):
        if not (descent.converged and descent.done < limit and leave_saddle(descent)):
            break
        descent.run(limit, deadline)
    if isinstance(descent, SampledDescent) and not descent.converged and (descent.theta != first).any():
        descent.retreat_towards(first)
    full[objective.parameters] = descent.theta
    return Fit(full, descent.converged, descent.done, descent.here.value, descent.here.diagonal)


def _descent_from(posterior: Posterior, theta: np.ndarray, options: LearningOptions, inner: int) -> Descent:
    here = posterior.at(theta, FIRST_EFFORT)
    return (Descent if here.noise is None else SampledDescent)(posterior, theta, here, FIRST_EFFORT, options, inner)


def _by_pseudo_likelihood(far: Descent, deadline: float) -> Descent:
    """Far from the optimum, chains jump between phases and curvature misleads. Pseudo-likelihood gets near."""
    posterior = far.posterior
    if far.here.times_true_hessian:  # it needs complete data
        return far
    posterior.objective.undo()
    here = posterior.at(far.theta, 0)
    rough = Descent(posterior, far.theta, here, 0, LearningOptions(min_gain=_ROUGH_GAIN), far.inner)
    rough.run(_ITERATIONS, deadline)
    near = _descent_from(posterior, rough.theta, far.options, far.inner)
    # It sees no further than one change from the data, so its weights are often far too large.
    while dot(near.here.gradient, near.theta - far.theta) > _FAR and time.monotonic() < deadline:
        halfway = _descent_from(posterior, (near.theta + far.theta) / 2, far.options, far.inner)
        if dot(halfway.here.gradient, halfway.theta - far.theta) < 0:
            posterior.objective.undo()
            break
        near = halfway
    return near


def _no_worse_than_mean(posterior: Posterior, theta: np.ndarray, options: LearningOptions) -> np.ndarray:
    """Steps at a fixed rate can overshoot."""
    descent = _descent_from(posterior, theta, options, _MOST_INNER)
    if isinstance(descent, SampledDescent):
        descent.retreat_towards(posterior.mean)
        return descent.theta
    return theta if descent.here.value <= posterior.at(posterior.mean, FIRST_EFFORT).value else posterior.mean
