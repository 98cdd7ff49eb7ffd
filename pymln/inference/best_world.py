"""The most probable world: by elimination where that is cheap, and otherwise by search or by proof."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.exact import Exact
from pymln.inference.mentions import Mentions, mentions_within
from pymln.inference.options import Options


class Best(NamedTuple):
    world: np.ndarray  # bool[atom]
    proved: bool


def cost_of(network: Network, weights: np.ndarray, world: np.ndarray) -> float:
    """The weight lost: that of false features with a positive weight, and of true ones with a negative weight."""
    return float(np.maximum(weights, 0).sum() - (weights * network.features(world)).sum())


def best_world(
    network: Network, weights: np.ndarray, mentions: Mentions, options: Options, guess: np.ndarray | None = None
) -> Best:
    exact = Exact(network, options.width())
    world, rest = exact.best_world(weights), ~exact.solved
    del exact
    if not rest.any():
        return Best(world, True)
    from pymln.inference.search import Search

    part, features = network.restrict(rest)
    atoms, weights = rest[network.var_of], weights[features]
    found = Search(part, weights, mentions_within(mentions, rest), options).best(
        None if guess is None else guess[atoms]
    )
    proof = None
    if options.prove:
        from pymln.inference.milp import proven_best

        proof = proven_best(part, weights, found, options.max_seconds)
    world[atoms] = found if proof is None else proof
    return Best(world, proof is not None)
