"""Leaving a saddle, where the gradient vanishes only because hidden atoms could be read either way round.

The direction of most negative curvature is sought in a small Krylov space of the Hessian (Lanczos, 1950), which starts
from a seeded random vector. That also breaks the symmetry, in the same way on every run.
"""

from __future__ import annotations

from math import isnan

import numpy as np

from pymln.learning.objective import dot
from pymln.learning.optimisers.descent import Descent

_DIMENSIONS = 24
_EXACTLY_FLAT, _NOISILY_FLAT = 1e-5, 0.05  # curvature, as a share of the diagonal's
_LENGTHS = (1.0, 0.25, 0.06, 0.015)  # the most that a ground weight changes


def leave_saddle(descent: Descent) -> bool:
    """Whether a converged descent was at a saddle. If so, it is now below it, and can go on."""
    posterior, here = descent.posterior, descent.here
    if here.times_true_hessian is None or not posterior.free.any():
        return False
    curvature, direction = _least_curvature(descent)
    if curvature > -(_NOISILY_FLAT if isnan(here.value) else _EXACTLY_FLAT):
        return False
    direction /= np.abs(direction * posterior.objective.largest_count).max()
    for length in _LENGTHS:
        theta = descent.theta + length * direction
        there = posterior.at(theta, descent.effort)
        if isnan(there.value) or there.value < here.value:
            descent.move_to(theta, there)
            return True
    return False


def _least_curvature(descent: Descent) -> tuple[float, np.ndarray]:
    posterior, here = descent.posterior, descent.here
    assert here.times_true_hessian
    unit = posterior.free / np.sqrt(here.diagonal + posterior.precision + 1e-12)
    vector = np.random.default_rng(descent.options.seed % 2**64).normal(size=len(unit)) * posterior.free
    basis, images = np.empty((0, len(unit))), []
    while len(basis) < min(_DIMENSIONS, posterior.free.sum()) and (length := np.sqrt(dot(vector, vector))) > 1e-6:
        basis = np.vstack([basis, vector / length])
        images.append(unit * (here.times_true_hessian(unit * basis[-1]) + posterior.precision * unit * basis[-1]))
        vector = images[-1] - (basis @ images[-1]) @ basis
    values, vectors = np.linalg.eigh(basis @ np.transpose(images))
    return values[0], unit * (vectors[:, 0] @ basis)
