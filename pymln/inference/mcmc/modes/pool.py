"""Weighted words of chains, from which to draw chains of equal weight."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.mcmc.chains import gather
from pymln.inference.mcmc.lanes import LANES


class Pool(NamedTuple):
    """Words come in independent pairs, so the even ones and the odd ones each stand for the whole distribution."""

    states: np.ndarray  # uint64[word, atom + 1]
    log_weight: np.ndarray  # float64[word, component]
    owner: np.ndarray  # the component of each atom

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """A word, whose even lanes come from the even words and odd lanes from the odd ones."""
        chosen = np.empty((self.log_weight.shape[1], LANES), np.int64)
        for parity in (0, 1):
            in_half = np.where(np.arange(len(self.states))[:, None] % 2 == parity, self.log_weight, -np.inf)
            log_weight = np.where(in_half.max(axis=0) > -np.inf, in_half, self.log_weight)
            log_weight = np.maximum(log_weight, -1e300)  # where no word has any weight, all are as good
            chosen[:, parity::2] = random.permuted(resampled(log_weight.T, LANES // 2, random), axis=1)
        return gather(self.states, LANES * chosen + random.integers(LANES, size=chosen.shape), self.owner)


def resampled(log_weight: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """int64[row, count]: columns in proportion to their weights, by systematic resampling. Each row needs a weight."""
    total = np.cumsum(np.exp(log_weight - log_weight.max(axis=1, keepdims=True)), axis=1)
    reached = np.floor(total / total[:, -1:] * count + random.random((len(total), 1)))
    copies = np.diff(np.minimum(reached, count), prepend=0).astype(np.int64)
    return np.repeat(np.tile(np.arange(total.shape[1]), len(total)), copies.ravel()).reshape(-1, count)
