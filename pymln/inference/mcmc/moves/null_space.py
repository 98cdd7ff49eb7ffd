"""Moves that keep hard parities: flip a sum of vectors of their null space.

A proposal adds a few vectors of one system, and each chain takes its own random choice of them. With one vector that
is a small step, and with all of them a uniform draw from the solutions. Either way it is its own reverse.
"""

from __future__ import annotations

import numpy as np

from pymln.inference.constraints.parity import NullSpace, Parities
from pymln.inference.mcmc.lanes import ALL
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.moves.proposals import Judge, Proposal, ProposingMove, commit, decide, flip, weigh_atoms
from pymln.support.jit import as_int, kernel
from pymln.support.rng import random_below, random_fraction, random_key

_PROPOSALS_PER_VECTOR, _WORK_OF_ATOM = 2, 30
_MOST_VECTORS = 32  # one proposal in k adds k vectors or more, up to this


def offer(context: Context) -> NullSpaceMoves:
    assert context.structure.parities
    return NullSpaceMoves(context, context.structure.parities)


class NullSpaceMoves(ProposingMove):
    def __init__(self, context: Context, found: Parities) -> None:
        self._space = space = found.null_space
        likely_cost = _PROPOSALS_PER_VECTOR * _WORK_OF_ATOM * len(space.atoms)
        super().__init__(context, found.kept, _PROPOSALS_PER_VECTOR * len(space.system), likely_cost)

    def new_scratch(self) -> np.ndarray:
        return np.zeros(self.chains.network.n_atoms, np.uint64)

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: np.ndarray
    ) -> None:
        _add_vectors(self._space, self.judge, state, seed, end - first, proposal, scratch)


@kernel
def _add_vectors(
    space: NullSpace,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
    sums: np.ndarray,
) -> None:
    """`sums` is scratch: uint64[atom], zeros between uses."""
    for _ in range(count):
        system = space.system[random_below(seed, len(space.system))]
        first, rank = space.system_start[system], space.system_start[system + 1] - space.system_start[system]
        offset, n_vectors = random_below(seed, rank), min(as_int(1 / (1 - random_fraction(seed))), rank, _MOST_VECTORS)
        for turn in range(n_vectors):
            vector, chains = first + (offset + turn) % rank, random_key(seed)
            for atom in space.atoms[space.start[vector] : space.start[vector + 1]]:
                sums[atom] ^= chains
        for turn in range(n_vectors):
            vector = first + (offset + turn) % rank
            for atom in space.atoms[space.start[vector] : space.start[vector + 1]]:
                flip(proposal, atom, sums[atom])
                sums[atom] = 0
        weigh_atoms(judge, proposal, state)
        commit(proposal, state, decide(judge, proposal, state, ALL, seed))
