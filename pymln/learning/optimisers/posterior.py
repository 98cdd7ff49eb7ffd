"""An objective with its prior, and linear algebra on its Hessian, which is known only by its products."""

from __future__ import annotations

import numpy as np

from pymln.learning.objective import LossAtPoint, Objective, Prior, dot


class Posterior:
    """Its vectors hold the objective's weights. Those that are not `free` stay where they are."""

    def __init__(self, objective: Objective, prior: Prior) -> None:
        self.objective = objective
        self.mean, precision = prior.mean[objective.parameters], prior.precision[objective.parameters]
        self.free = np.isfinite(precision)
        self.precision = np.where(self.free, precision, 0.0)

    def penalty(self, theta: np.ndarray) -> float:
        return dot(self.precision * (theta - self.mean), theta - self.mean) / 2

    def at(self, theta: np.ndarray, effort: int) -> LossAtPoint:
        point = self.objective.at(theta, effort)
        gradient = (point.gradient + self.precision * (theta - self.mean)) * self.free
        return point._replace(value=point.value + self.penalty(theta), gradient=gradient)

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
        first = size = dot(residual, direction)
        for _ in range(inner):
            if size <= accuracy**2 * first:
                break
            image = point.times_hessian(direction) + added * direction
            if (curvature := dot(direction, image)) <= 0:
                return solution if solution.any() else direction
            solution += size / curvature * direction
            residual -= size / curvature * image
            size, previous = dot(residual, inverse * residual), size
            direction = inverse * residual + size / previous * direction
        return solution
