"""What an objective offers an optimiser."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pymln.grounding.network import Counts


class LossAtPoint(NamedTuple):
    """A loss around one point."""

    value: float  # nan where it is sampled
    gradient: np.ndarray
    diagonal: np.ndarray  # of the Hessian; it leaves out the covariance between different features
    times_hessian: Callable[[np.ndarray], np.ndarray]
    noise: np.ndarray | None = None  # where it is sampled: one draw of the gradient's error


class Prior(NamedTuple):
    """A Gaussian for each weight. A weight of infinite precision stays at its mean."""

    mean: np.ndarray
    precision: np.ndarray


class Objective(Protocol):
    """A loss over the weights listed in `parameters`; its vectors hold only those."""

    parameters: np.ndarray

    @property
    def largest_count(self) -> np.ndarray:
        """Per weight, the largest count that one feature has for it."""

    @property
    def n_groundings(self) -> np.ndarray:
        """Per weight, its number of groundings."""

    def at(self, theta: np.ndarray, effort: int = 1) -> LossAtPoint:
        """`effort` is the number of samples per chain, where the loss is sampled.

        With an effort of 0 the pseudo-likelihood stands in for those parts, unless some atoms are hidden.
        """

    def undo(self) -> None:
        """Put persistent chains back where they were before the last `at`."""


class Fit(NamedTuple):
    theta: np.ndarray  # all weights, including those that the objective does not use
    converged: bool
    iterations: int
    loss: float  # including the prior; nan where it is sampled
    curvature: np.ndarray | None = None  # `LossAtPoint.diagonal` at the end, for the objective's parameters


def compact(counts: Counts) -> tuple[np.ndarray, Counts]:
    """The parameters that have entries, and the counts over just those."""
    used = np.zeros(counts.shape[1], bool)
    used[counts.parameter] = True
    parameters = np.flatnonzero(used)
    number = np.empty(len(used), np.int32)
    number[parameters] = np.arange(len(parameters), dtype=np.int32)
    return parameters, counts._replace(parameter=number[counts.parameter], shape=(counts.shape[0], len(parameters)))


class Sum:
    """The sum of objectives."""

    def __init__(self, parts: Sequence[Objective]) -> None:
        self.parts = parts
        self._lay_out(*zip(*((part.parameters, part.largest_count, part.n_groundings) for part in parts)))

    def _lay_out(
        self, parameters: Sequence[np.ndarray], largest_counts: Sequence[np.ndarray], groundings: Sequence[np.ndarray]
    ) -> None:
        self.parameters = np.unique(np.concatenate(parameters))
        self._places = [np.searchsorted(self.parameters, own) for own in parameters]
        self.n_groundings, self.largest_count = self._total(groundings), np.zeros(len(self.parameters))
        for largest_count, place in zip(largest_counts, self._places):
            self.largest_count[place] = np.maximum(self.largest_count[place], largest_count)

    def _total(self, vectors: Sequence[np.ndarray | None]) -> np.ndarray:
        total = np.zeros(len(self.parameters))
        for vector, place in zip(vectors, self._places):
            if vector is not None:
                total[place] += vector
        return total

    def at(self, theta: np.ndarray, effort: int = 1) -> LossAtPoint:
        points = [part.at(theta[place], effort) for part, place in zip(self.parts, self._places)]
        return self._add(points, lambda vector: [p.times_hessian(vector[at]) for p, at in zip(points, self._places)])

    def _add(
        self, points: Sequence[LossAtPoint], products: Callable[[np.ndarray], Sequence[np.ndarray]]
    ) -> LossAtPoint:
        value, gradient, diagonal, _, noise = zip(*points)
        error = None if all(draw is None for draw in noise) else self._total(noise)
        return LossAtPoint(
            sum(value), self._total(gradient), self._total(diagonal), lambda v: self._total(products(v)), error
        )

    def undo(self) -> None:
        for part in self.parts:
            part.undo()
