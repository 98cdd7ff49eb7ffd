"""The cost of a world, as a sum of losses that are never negative, so that a large weight hides no small one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, boolean_atoms

ROUNDING = 1e-11  # costs that differ by less than this share count as equal


class Finding(NamedTuple):
    """What a prover learned about one component."""

    world: np.ndarray | None  # the best that it met
    bound: float  # no world costs less; inf if there is no world


def is_proved(cost: Any, bound: Any) -> Any:
    """For numbers or arrays."""
    return bound >= cost * (1 - ROUNDING)


def losses(weights: np.ndarray, true: np.ndarray) -> np.ndarray:
    """What each feature loses: its weight if that is positive and it is false, or minus that if it is the reverse."""
    return np.maximum(np.where(true, -weights, weights), 0)


def cost_of(network: Network, weights: np.ndarray, world: np.ndarray) -> float:
    """The weight lost: that of false features with a positive weight, and of true ones with a negative weight."""
    return float(losses(weights, network.features(world) > 0).sum())


def levelled(network: Network, weights: np.ndarray) -> np.ndarray:
    """The same distribution, with the best atom of each block at weight 0: a variable alone then need lose nothing."""
    in_block = np.flatnonzero(~boolean_atoms(network.var_start))
    if not len(in_block):
        return weights
    level = weights.copy()
    level[in_block] -= np.maximum.reduceat(weights[: network.n_atoms], network.var_start[:-1])[network.var_of[in_block]]
    return level


def capped(weights: np.ndarray, cost: float) -> np.ndarray:
    """Levelled weights with the same best worlds, if some world has this cost: none of those loses a larger weight."""
    return np.clip(weights, -2 * cost, 2 * cost)


def favourite_world(network: Network, weights: np.ndarray) -> np.ndarray:
    """The best world if there were no clauses."""
    own = weights[: network.n_atoms]
    best = np.flatnonzero(own == np.maximum.reduceat(own, network.var_start[:-1])[network.var_of])
    world = np.zeros(network.n_atoms, bool)
    world[best[np.diff(network.var_of[best], prepend=-1) > 0]] = True
    return world & ((own > 0) | ~boolean_atoms(network.var_start))


def clause_weights(network: Network, weights: np.ndarray, hard: float = np.inf) -> np.ndarray:
    """A weight for every clause."""
    return np.append(weights[network.n_atoms :], np.full(network.n_hard, hard))
