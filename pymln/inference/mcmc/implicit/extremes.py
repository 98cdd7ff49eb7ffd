"""Where the search for modes starts under all-pairs formulas: with one couple's crowds full or empty."""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import Network, boolean_atoms
from pymln.grounding.relations.indexing import bucket
from pymln.inference.mcmc.chains import unpack
from pymln.inference.mcmc.lanes import LANES

_MOST_SHARE = 0.75  # of the free chains


def crowd_coupling(network: Network) -> np.ndarray | float:
    """float64[atom]: the total size of the weights of the clauses that its crowds stand for."""
    if network.crowds is None:
        return 0.0
    atom, crowd, share, base, weight = network.crowds
    span = np.bincount(crowd, np.abs(share), len(base))
    return np.bincount(atom, np.abs(share * weight[crowd >> 1]) * span[crowd ^ 1], network.n_atoms)


def add_extremes(network: Network, weights: np.ndarray, states: np.ndarray, reserved: np.ndarray) -> None:
    """Each couple has two extremes that it favours. Components share the chains, those that lose least first.

    `states` has the worlds that the atoms' own weights favour, outside the `reserved` chains. Both are changed.
    """
    assert network.crowds
    atom, crowd, share, _, weight = network.crowds
    rises = (share > 0) == ((crowd & 1 == 0) | (weight[crowd >> 1] > 0))
    atom, extreme, value = np.tile(atom, 2), np.append(crowd & ~1, crowd | 1), np.append(rises, ~rises)
    is_set = value | boolean_atoms(network.var_start)[atom]  # a block can only be given a value
    atom, extreme, value = atom[is_set], extreme[is_set], value[is_set]
    best = np.maximum.reduceat(weights[: network.n_atoms], network.var_start[:-1])[network.var_of]
    best = np.where(boolean_atoms(network.var_start), np.maximum(best, 0), best)
    loss = np.bincount(extreme, best[atom] - value * weights[atom], 2 * len(weight))
    loss[np.bincount(extreme, minlength=len(loss)) == 0] = np.inf
    component = network.components()[0][network.var_of[network.crowds.anchor]].repeat(2)
    order, rank = np.lexsort([loss, component]), np.empty(len(loss), np.int64)
    rank[order] = np.arange(len(order)) - np.searchsorted(component[order], component[order])
    start, members = bucket(rank[extreme], len(loss))
    free = np.flatnonzero(unpack(~reserved))
    for first, end, chain in zip(start[:-1], start[1:], free[: int(_MOST_SHARE * len(free))].tolist()):
        if first < end:
            own, word, lane = members[first:end], chain // LANES, np.uint64(1 << chain % LANES)
            choice = np.full(network.n_vars, -2)  # the true atom; -1 for none, and -2 to leave the variable alone
            choice[network.var_of[atom[own]]] = np.where(value[own], atom[own], -1)
            chosen, state = choice[network.var_of], states[word, :-1]
            state[chosen >= -1] &= ~lane
            state[chosen == np.arange(network.n_atoms)] |= lane
            reserved[word] |= lane
