"""Restarting chains that are stuck in a mode of negligible mass.

Starts that are far apart find such modes on purpose, and would then hold the estimate away from the truth for ever.
"""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import boolean_atoms
from pymln.inference.mcmc.chains import Scores, lane_sums
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.modes.laws import entropies, law_of_chains

STEPS = 8
_MARGIN = 20.0
_FEWEST_KEPT = 0.25


def restart_outliers(mixture: Mixture) -> np.ndarray:
    """Replace the chains far below the leaders by copies of others. Returns them, as bool[component, chain]."""
    chains, scores = mixture.chains, Scores(mixture.chains.network, mixture.weights)
    weight, most = _masses(mixture, scores, STEPS)
    leaders = np.quantile(weight, 1 - _FEWEST_KEPT, axis=1)
    outlying = most < leaders[:, None]
    if not outlying.any():
        return outlying
    # One chain misses the entropy of what it cannot move, or moves rarely. Together they show all of it.
    law = law_of_chains(mixture, chains.state, outlying, scores.owner, STEPS)
    entropy = np.bincount(scores.owner, entropies(law, boolean_atoms(chains.network.var_start)), scores.count)
    outlying &= weight + entropy[:, None] + _MARGIN < leaders[:, None]
    chains.restart(outlying, scores.owner)
    return outlying


def send_outliers_home(mixture: Mixture, home: np.ndarray, steps: int) -> None:
    """Take some steps, then put back to `home`, a state like theirs, the chains that it alone outweighs."""
    scores, chains = Scores(mixture.chains.network, mixture.weights), mixture.chains
    most = np.split(_masses(mixture, scores, steps)[1], len(home), axis=1)
    for state, start, bound in zip(chains.state, home, most):
        state ^= (state ^ start) & scores.per_atom(bound < scores(start)[0])


def _masses(mixture: Mixture, scores: Scores, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Per component and chain, a low and a high estimate of the log of its mode's mass.

    That is its log-weight plus the mode's entropy: none, or a full bit for every atom that the chain has moved.
    """
    chains = mixture.chains
    atoms = np.arange(chains.network.n_atoms, dtype=np.int32)

    def measure(word: int) -> np.ndarray:
        state, entropy = chains.state[word], np.zeros((scores.count, LANES))
        first, moved = state.copy(), np.zeros_like(state)
        for _ in range(steps):
            mixture.steps(word, 1)
            moved |= state ^ first
        lane_sums(moved, atoms, scores.owner, np.full(len(atoms), np.log(2)), entropy)
        weight = scores(state)[0]
        return np.array([weight, weight + entropy + _MARGIN])

    low, high = np.concatenate(chains.each(measure, steps * mixture.cost), axis=2)
    return low, high
