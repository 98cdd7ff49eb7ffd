"""Restarting the chains that have frozen into a ranking.

Without symmetry, any order of the records is transitive. Random starts fall into one, and take hundreds of steps to
leave it. There are about 2^(n^2 / 4) orders of n records, so all of them together are negligible once they trail
another chain by a quarter of a bit for each atom.
Source: Kleitman and Rothschild, "Asymptotic enumeration of partial orders on a finite set", 1975.
"""

from __future__ import annotations

import numpy as np

from pymln.inference.constraints.transitivity import Links
from pymln.inference.mcmc.chains import Scores, unpack
from pymln.inference.mcmc.moves.move import Context

_SWEEPS = 3
_BITS_PER_ATOM, _MARGIN = 0.25, 100.0


def restart_rankings(context: Context, links: Links) -> int:
    """In components with a directed relation, replace such chains by copies of others. Returns the work done."""
    if not links.is_directed.any():
        return 0
    chains, scores = context.chains, Scores(context.chains.network, context.weights)
    is_directed = np.zeros((scores.count, 1), bool)
    is_directed[scores.owner[links.literal[links.is_directed[links.neighbour] & ~links.is_known] >> 1]] = True

    def free_atoms(word: int) -> np.ndarray:
        """Per component and chain. Each may be worth a whole bit more."""
        state, moved = chains.state[word].copy(), np.zeros_like(chains.state[word])
        for _ in range(_SWEEPS):
            context.gibbs.sweep(state, chains.seeds[word], 1)
            moved |= state ^ chains.state[word]
        return np.array([np.bincount(scores.owner, lane, scores.count) for lane in unpack(moved[:-1]).T]).T

    work = _SWEEPS * context.gibbs.cost + scores.cost
    bits = np.hstack(chains.each(free_atoms, work)) + _BITS_PER_ATOM * np.bincount(scores.owner)[:, None]
    weight = np.hstack([scores(state)[0] for state in chains.state])
    chains.restart(
        is_directed & (weight + np.log(2) * bits + _MARGIN < weight.max(axis=1, keepdims=True)), scores.owner
    )
    return work
