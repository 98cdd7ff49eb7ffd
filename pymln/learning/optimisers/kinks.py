"""Steering along the kinks of a convex loss, which its Hessian does not show until a step lands on one.

Where the model's mass passes from one mode to another, the gradient jumps within a tiny change of the weights. A
bundle method (Lemaréchal, 1975; Kiwiel, 1990) remembers the gradients at earlier points, and keeps each step on this
side of their tangent planes. A sampled loss has no values to place those by, so each kink is taken to lie halfway to
the point that revealed it. Steps then slide along it, and close in on it by bisection.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from pymln.learning.objective import dot

SMOOTH_SPAN = 4.0  # nats: if the slope changes by less along a step, any kink on it is close enough to show
_POINTS_KEPT, _PASSES = 12, 100


class Kinks:
    def __init__(self) -> None:
        self._points: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_POINTS_KEPT)

    def remember(self, theta: np.ndarray, gradient: np.ndarray) -> None:
        self._points.append((theta, gradient))

    def forget(self) -> None:
        self._points.clear()

    def step(self, theta: np.ndarray, gradient: np.ndarray, solve: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Newton's step, bent by the kinks that it would cross. `solve` divides by the Hessian."""
        plain = step = -solve(gradient)
        if not self._points:
            return step
        places, gradients = map(np.array, zip(*self._points))
        jumps = gradients - gradient
        spans = np.einsum("ij,ij->i", jumps, places - theta)
        room = np.where(spans > SMOOTH_SPAN, spans / 2, np.inf)
        met: list[int] = []
        responses: list[np.ndarray] = []
        for _ in self._points:
            excess = np.einsum("ij,j->i", jumps, step) / room
            excess[met] = 0
            if excess.max() <= 1:
                break
            met.append(int(excess.argmax()))
            responses.append(solve(jumps[met[-1]]))
            coupling = np.array([[dot(jumps[kink], response) for response in responses] for kink in met])
            shares = _shares(coupling, np.einsum("ij,j->i", jumps[met], plain) - room[met])
            step = plain - np.einsum("i,ij->j", shares, responses)
        return step


def _shares(coupling: np.ndarray, overshoot: np.ndarray) -> np.ndarray:
    """How much of each jump to add to the gradient: the step's dual problem, solved one coordinate at a time."""
    shares = np.zeros(len(overshoot))
    for _ in range(_PASSES):
        for kink, row in enumerate(coupling):
            shares[kink] = min(max(shares[kink] + (overshoot[kink] - row @ shares) / row[kink], 0.0), 1.0)
    return shares
