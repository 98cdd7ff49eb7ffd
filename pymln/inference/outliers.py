"""Restarting chains that are stuck in a mode of negligible mass.

Starts that are far apart find such modes on purpose, and would then hold the estimate away from the truth for ever.
"""

from __future__ import annotations

import numpy as np

from pymln.inference.chains import Scores, lane_sums
from pymln.inference.lanes import LANES
from pymln.inference.mixture import Mixture

STEPS = 8
_MARGIN = 15.0
_FEWEST_KEPT = 0.25


def restart_outliers(mixture: Mixture) -> bool:
    """Per component, replace chains far below the others by copies of others. Returns whether there were any.

    The log of a mode's mass is its mean log-weight plus its entropy. A chain goes only if it would still lose with a
    full bit of entropy for every atom that it has moved, and none for the leaders.
    """
    chains = mixture.chains
    scores = Scores(chains.network, mixture.weights)
    owner, atoms = scores.component[chains.network.var_of], np.arange(chains.network.n_atoms, dtype=np.int32)

    def measure(word: int) -> np.ndarray:
        state, (mean, entropy) = chains.state[word], np.zeros((2, scores.count, LANES), np.float32)
        first, moved = state.copy(), np.zeros_like(state)
        for _ in range(STEPS):
            mixture.steps(word, 1)
            moved |= state ^ first
            mean += scores(state)[0] / STEPS
        lane_sums(moved, atoms, owner, np.full(len(atoms), np.log(2)), entropy)
        return np.array([mean, entropy])

    mean, entropy = np.concatenate(chains.each(measure, STEPS * mixture.cost), axis=2)
    outlying = mean + entropy + _MARGIN < np.quantile(mean, 1 - _FEWEST_KEPT, axis=1, keepdims=True)
    chains.replace(outlying, owner)
    return bool(outlying.any())
