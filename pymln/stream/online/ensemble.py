"""Several weight vectors for one model, each forgetting at its own rate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

import numpy as np

Shapes = dict[str, list[int]]  # formula -> the shape of its weights, in the order in which they are stored

ROWS_PER_PERIOD = 500
_MIXING_RATE = 0.005  # per nat of recent loss
_LOSS_DECAY = 0.9
_LONGEST_SNAPSHOT_GAP = 64
VECTORS = ("changes", "curvature", "older", "newer")  # the fields of Weights that have an entry per weight


class Detail(IntEnum):
    """How much data a formula needs. A policy that does without the finer ones learns sooner and overfits less."""

    SHARED = 0  # one weight for all classes; also a user's formulas
    SIMPLE = 1  # a weight for each class and value
    FINE = 2  # bins, pairs and conjunctions


class UpdatePolicy(NamedTuple):
    """How one weight vector learns. Its prior is Gaussian, and centred on its previous weights.

    The shares that it keeps are per period: ROWS_PER_PERIOD rows of a table, or one database.
    """

    precision: float
    curvature_added: float = 0.0  # the share of a chunk's curvature that stiffens later priors
    curvature_kept: float = 0.0
    weight_kept: float = 1.0  # of the distance from the formula's starting weight
    detail: Detail = Detail.FINE  # of the finest formulas that it uses
    steps: int = 3  # of Newton's method
    products: int = 4  # with the Hessian, in each step
    linked: bool = True  # whether it uses the formulas that link unknown atoms


UPDATE_POLICIES = {
    "plain": [UpdatePolicy(3)],
    "hybrid": [UpdatePolicy(3)],
    "default": [
        UpdatePolicy(30, weight_kept=0.8, steps=2, products=2),
        UpdatePolicy(1, 1, 0.99, products=3),
        UpdatePolicy(100, 1, 1, steps=2, products=2),
        UpdatePolicy(1, 1, 0.7, detail=Detail.SIMPLE),
        UpdatePolicy(1, 1, 0.9, detail=Detail.SHARED, steps=2, products=2),
    ],
}


@dataclass
class Weights:
    """Learned weights are stored as changes to the model's own, so that those of new constants start at zero."""

    changes: np.ndarray  # float64[policy, weight]
    curvature: np.ndarray  # float64[policy, weight]
    older: np.ndarray  # two snapshots of `changes`
    newer: np.ndarray
    losses: np.ndarray  # float64[policy], decaying
    shapes: Shapes = field(default_factory=dict)
    constants: dict[str, list[str]] = field(default_factory=dict)  # of the types that outlive a chunk
    chunks: int = 0  # learned from
    snapshots_taken: int = 0
    link_share: float | None = None  # for a linked policy and an unlinked one: how much of their difference is safe

    @classmethod
    def empty(cls, policies: Sequence[UpdatePolicy]) -> Weights:
        changes, curvature, older, newer = np.empty((4, len(policies), 0))
        return cls(changes, curvature, older, newer, np.zeros(len(policies)))

    def predictors(self, earlier: bool = False) -> np.ndarray:
        """The vectors to predict with, or those of the older snapshot."""
        vectors = self.older if earlier else self.changes
        if self.link_share is None:
            return vectors
        linked, unlinked = vectors
        return np.array([unlinked + self.link_share * (linked - unlinked), unlinked])

    def mixed(self, earlier: bool = False) -> np.ndarray:
        """The average of the predictors, favouring those that did best lately. With links, just the best one."""
        if self.link_share is not None:
            return self.predictors(earlier)[self.losses.argmin()]
        trust = np.exp(-_MIXING_RATE * (self.losses - self.losses.min()))
        return np.einsum("h,hw->w", trust / trust.sum(), self.predictors(earlier))

    def mixed_block(self, formula: str) -> np.ndarray:
        """The mixed changes of the formula's first clause."""
        return blocks_of(self.mixed()[None], self.shapes)[formula][0, 0]

    def with_fallback(self) -> Weights:
        """From those of one linked policy, with a copy for an unlinked one to go on from."""
        names = (*VECTORS, "losses")
        doubled: dict[str, Any] = {name: np.repeat(getattr(self, name), 2, axis=0) for name in names}
        return replace(self, **doubled, link_share=1.0)

    def restart_copy(self, formula: str, copy: int, starts: np.ndarray) -> None:
        """Forget the weights of one value of a formula's first `+` variable, and start from float64[policy, class]."""
        for name in VECTORS:
            blocks_of(getattr(self, name), self.shapes)[formula][:, 0, copy] = starts if name == "changes" else 0

    def add_losses(self, losses: Sequence[float]) -> None:
        self.losses = _LOSS_DECAY * self.losses + losses

    def count_chunk(self) -> None:
        """The older snapshot stays between a quarter and a half of the chunks old, until that gap has grown long."""
        self.chunks += 1
        if self.chunks.bit_count() == 1 or self.chunks % _LONGEST_SNAPSHOT_GAP == 0:
            self.older, self.newer = self.newer, self.changes.copy()
            self.snapshots_taken += 1

    def laid_out(self, shapes: Shapes, constants: dict[str, list[str]]) -> Weights:
        """These weights for a model that may have gained constants, and gained or lost formulas."""
        moved = replace(self, shapes=shapes, constants=constants)
        if list(shapes.items()) != list(self.shapes.items()):
            for name in VECTORS:
                old = getattr(self, name)
                setattr(moved, name, new := np.zeros((len(old), sum(map(prod, shapes.values())))))
                blocks = blocks_of(new, shapes)
                for formula, block in blocks_of(old, self.shapes).items():
                    if formula in blocks:
                        common = tuple(map(slice, map(min, block.shape, blocks[formula].shape)))
                        blocks[formula][common] = block[common]
        return moved


def blocks_of(vectors: np.ndarray, shapes: Shapes) -> dict[str, np.ndarray]:
    """For each formula, a view of its weights in each vector."""
    ends = np.cumsum([prod(shape) for shape in shapes.values()], dtype=int)
    pieces = np.split(vectors, ends, axis=1)
    return {formula: piece.reshape(len(vectors), *shape) for (formula, shape), piece in zip(shapes.items(), pieces)}
