"""Newton steps that solve their equations directly, for a few weights whose curvatures differ too much for CG."""

from __future__ import annotations

import numpy as np

from pymln.learning.objective import Fit, LossAtPoint, Objective, Prior
from pymln.learning.optimisers.descent import Descent
from pymln.learning.optimisers.posterior import Posterior
from pymln.learning.options import LearningOptions

_ITERATIONS = 500
_RIDGE = 1e-14  # relative to each weight's curvature, so that a flat direction has a solution


class _DensePosterior(Posterior):
    def solve(
        self,
        point: LossAtPoint,
        target: np.ndarray,
        damping: np.ndarray | float,
        inner: int,
        accuracy: float,
        scale: np.ndarray | None = None,
    ) -> np.ndarray:
        hessian = np.array([point.times_hessian(unit) for unit in np.eye(len(target))])
        hessian += np.diag(self.precision + damping + _RIDGE * (1 + point.diagonal))
        solution = np.zeros(len(target))
        solution[self.free] = np.linalg.solve(hessian[np.ix_(self.free, self.free)], target[self.free])
        return solution


def minimise_densely(objective: Objective, prior: Prior, options: LearningOptions, start: np.ndarray) -> Fit:
    """For a convex loss whose value is known."""
    posterior, first = _DensePosterior(objective, prior), start[objective.parameters]
    descent = Descent(posterior, first, posterior.at(first, effort=1), effort=1, options=options, inner=len(first))
    descent.run(_ITERATIONS if options.iterations is None else options.iterations, options.deadline())
    theta = start.copy()
    theta[objective.parameters] = descent.theta
    return Fit(theta, descent.converged, descent.done, descent.here.value, descent.here.diagonal)
