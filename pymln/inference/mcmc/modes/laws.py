"""Product laws: every variable on its own, with the probabilities `chance[atom]`. Each stands for a mode."""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import Network, boolean_atoms
from pymln.inference.mcmc.chains import gather
from pymln.inference.mcmc.lanes import BATCHES, LANES
from pymln.inference.mcmc.mixture import Mixture

_TINY = 1e-300


def uniform_law(network: Network) -> np.ndarray:
    return 1 / network.cards()[network.var_of]


def law_of_chains(
    mixture: Mixture, states: np.ndarray, members: np.ndarray, owner: np.ndarray, steps: int
) -> np.ndarray:
    """The marginals that copies of some chains see. `members` is bool[component, chain]; `owner` is per atom."""
    members_first = np.argsort(~members, axis=1, kind="stable")
    spread_evenly = np.arange(LANES) * members.sum(axis=1, keepdims=True) // LANES
    borrowed, tally = mixture.chains.state[0], np.zeros((len(owner), BATCHES), np.float32)
    before = borrowed.copy()
    borrowed[:] = gather(states, np.take_along_axis(members_first, spread_evenly, axis=1), owner)
    mixture.steps(0, steps, tally)
    borrowed[:] = before
    return np.minimum(tally.sum(axis=1, dtype=np.float64) / (steps * LANES), 1.0)


def entropies(chance: np.ndarray, boolean: np.ndarray) -> np.ndarray:
    """Per atom. No distribution with these marginals has more entropy than their sum."""
    otherwise = (1 - chance) * boolean
    return -chance * np.log(chance + _TINY) - otherwise * np.log(otherwise + _TINY)


def log_odds(network: Network, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per atom, two parts of the law's log-probability: one that counts if it is true, and one that always does."""
    if_false = np.log1p(-chance, where=boolean_atoms(network.var_start), out=np.zeros(len(chance)))
    return np.log(chance) - if_false, if_false
