"""Swapping two values in all the wide blocks that share them, so that blocks which agree can change together.

One value is that of a random block. The other is drawn by the weights of all its atoms, or else uniformly.
"""

from __future__ import annotations

from math import log

import numpy as np

from pymln.inference.constraints.shared_values import SharedValues
from pymln.inference.mcmc.lanes import ALL, LANES
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.moves.proposals import (
    ONE,
    Judge,
    Proposal,
    ProposingMove,
    commit,
    decide,
    first_lane,
    flip,
    last_at_most,
    weigh_atoms,
)
from pymln.support.jit import helper, kernel
from pymln.support.rng import random_below, random_fraction

_UNIFORM_SHARE, _PROPOSALS_PER_BLOCK, _WORK_OF_CHAIN = 0.2, 2, 100


def offer(context: Context) -> Renaming:
    assert context.structure.shared_values
    return Renaming(context, context.structure.shared_values)


class Renaming(ProposingMove):
    def __init__(self, context: Context, shared: SharedValues) -> None:
        network, self._shared = context.chains.network, shared
        first, var_of = network.var_start[:-1], network.var_of
        weight = np.bincount(shared.value, context.weights[: network.n_atoms])[shared.value]
        odds = np.exp(weight - np.maximum.reduceat(weight, first)[var_of])
        guided, uniform = odds / np.add.reduceat(odds, first)[var_of], 1 / np.diff(network.var_start)[var_of]
        chance = (1 - _UNIFORM_SHARE) * guided + _UNIFORM_SHARE * uniform
        self._tables = network.var_start, var_of, chance, np.cumsum(chance) - chance
        super().__init__(context, np.empty(0, np.int64), _PROPOSALS_PER_BLOCK * len(shared.blocks), context.gibbs.cost)

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: None
    ) -> None:
        _rename(self._shared, self._tables, self.judge, state, seed, end - first, proposal)


@kernel
def _rename(
    shared: SharedValues,
    tables: tuple,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
) -> None:
    """`tables` ends with each atom's chance within its block, and the total of those of all earlier atoms."""
    var_start, var_of, chance, before = tables
    for _ in range(count):
        block = shared.blocks[random_below(seed, len(shared.blocks))]
        first, end = var_start[block], var_start[block + 1]
        proposal.work[0] += end - first + LANES * _WORK_OF_CHAIN
        for old in range(first, end):
            chains = state[old]
            while chains:
                lane, chains = first_lane(chains), chains & (chains - ONE)
                new = last_at_most(before, first, end, before[first] + random_fraction(seed))
                if new != old:
                    proposal.gain[lane] = log(chance[old] / chance[new])
                    _swap(shared, var_of, shared.value[old], shared.value[new], ONE << np.uint64(lane), state, proposal)
        weigh_atoms(judge, proposal, state)
        commit(proposal, state, decide(judge, proposal, state, ALL, seed))


@helper
def _swap(
    shared: SharedValues,
    var_of: np.ndarray,
    one: int,
    other: int,
    chain: np.uint64,
    state: np.ndarray,
    proposal: Proposal,
) -> None:
    """In the blocks that have both values, which are found by merging two rising lists."""
    mine, theirs = shared.start[one], shared.start[other]
    while mine < shared.start[one + 1] and theirs < shared.start[other + 1]:
        left, right = shared.atoms[mine], shared.atoms[theirs]
        if var_of[left] == var_of[right]:
            flip(proposal, left, chain & (state[left] | state[right]))
            flip(proposal, right, chain & (state[left] | state[right]))
        mine, theirs = mine + (var_of[left] <= var_of[right]), theirs + (var_of[right] <= var_of[left])
