"""The rules that predict one relation, as arrays.

Every rule has the atom Holds(x, R, y), and otherwise only known triples. So a triple's log-odds are the bias plus each
rule's weight times its number of groundings whose body is true.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.structure.completion.graph import ABSENT

LONGEST_PATH = 5


class Bodies(NamedTuple):
    """Four kinds of rule, numbered in this order. Each table is int32[rule, column].

    - `paths`: steps, padded with ABSENT, that lead from x to another entity y. The empty path is x = y.
    - `roles`: end, step. That end of the triple has this step to some entity.
    - `names`: end, entity. That end is this entity.
    - `links`: end, step, anchor, partner. That end has this step to the anchor, and the other end is the partner.
    """

    paths: np.ndarray = np.empty((0, LONGEST_PATH), np.int32)
    roles: np.ndarray = np.empty((0, 2), np.int32)
    names: np.ndarray = np.empty((0, 2), np.int32)
    links: np.ndarray = np.empty((0, 4), np.int32)

    def is_short_path(self) -> np.ndarray:
        """bool[rule]: whether it is a path of at most one step."""
        return np.pad(self.paths[:, 1] == ABSENT, (0, sum(map(len, self[1:]))))

    def split(self, per_rule: np.ndarray) -> list[np.ndarray]:
        """One array for each kind."""
        return np.split(per_rule, np.cumsum(list(map(len, self)))[:-1])


class Rules(NamedTuple):
    relation: int
    bodies: Bodies
    weights: np.ndarray  # float64[rule]
    bias: float = 0.0

    @staticmethod
    def none(relation: int) -> Rules:
        return Rules(relation, Bodies(), np.empty(0))

    def with_candidates(self, more: Bodies) -> Rules:
        """With weight 0."""
        bodies = Bodies(*(np.vstack([old, new], dtype=np.int32) for old, new in zip(self.bodies, more)))
        weights = [np.append(own, np.zeros(len(new))) for own, new in zip(self.bodies.split(self.weights), more)]
        return self._replace(bodies=bodies, weights=np.concatenate(weights))

    def numbers(self) -> list[np.ndarray]:
        """int32[rule] for each kind."""
        return self.bodies.split(np.arange(len(self.weights), dtype=np.int32))

    def only(self, kept: np.ndarray) -> Rules:
        bodies = Bodies(*(table[mask] for table, mask in zip(self.bodies, self.bodies.split(kept))))
        return self._replace(bodies=bodies, weights=self.weights[kept])


def steps_of(path: list[int]) -> list[int]:
    return [step for step in path if step != ABSENT]


def reversed_paths(paths: np.ndarray) -> np.ndarray:
    """From y to x."""
    position = (paths != ABSENT).sum(axis=1, keepdims=True) - 1 - np.arange(LONGEST_PATH)
    return np.where(position >= 0, np.take_along_axis(paths, position, axis=1) ^ 1, ABSENT)
