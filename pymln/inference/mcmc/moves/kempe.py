"""Kempe chains: swap two colours throughout a connected set of blocks that have them.

The set grows from one block along the hard clauses of those colours, in all chains at once. It is the same set after
the swap, so the move is its own reverse. So is giving up on a set that reaches too far, which would seldom be accepted.
Sources: Kempe, "On the geographical problem of the four colours", 1879; as a sampler, Wang, Swendsen and Kotecký,
"Antiferromagnetic Potts models", 1989.
"""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

import numpy as np

from pymln.inference.constraints.colouring import Colouring, Palette
from pymln.inference.mcmc.lanes import NONE
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.moves.proposals import (
    Judge,
    Proposal,
    ProposingMove,
    commit,
    decide,
    flip,
    listed_by_need,
    most_chains,
    weigh_atoms,
)
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

_ABSENT = -1
_LEAST_DEPTH = 3  # one set in k may reach k times as far
_WORK_OF_RIVAL = 7
_TRIALS, _FEWEST_SWEEPS, _MOST_SWEEPS, _LEAST_WORK = 64, 0.1, 6, 5000


class Frontier(NamedTuple):
    """Two layers of a breadth-first search, which take turns. A block is listed by its atoms of the two colours."""

    atoms: np.ndarray  # int32[layer, place, 2]
    fresh: np.ndarray  # uint64[layer, variable]: the chains in which it has just joined; zeros between uses


def offer(context: Context) -> KempeChains:
    assert context.structure.colouring
    return KempeChains(context, context.structure.colouring)


class KempeChains(ProposingMove):
    def __init__(self, context: Context, found: Colouring) -> None:
        self._palette = palette = found.palette
        self._starts = self._coloured = np.flatnonzero(np.diff(palette.start[palette.var_start]))
        super().__init__(context, found.kept, proposals=1, likely_cost=0)
        self.crossed = found.kept[:0]  # in a dense graph, such as Sudoku's, Kempe chains alone reach few colourings

    def aim(self, context: Context) -> int:
        """Kempe chains get more work the more they change beside single blocks, as tried on a copy of word 0."""
        if context.need is not None:
            self._starts = listed_by_need(self._coloured, context.need[self._coloured])
        state, trial = self.chains.state[0].copy(), Proposal.empty(self.chains.network.n_atoms)
        self.propose(state, self.chains.seeds[0], 0, _TRIALS, trial, self.new_scratch())
        work = 1 + int(trial.work[0])
        sweeps = np.clip(context.needed_changes(state) / work / context.sweep_rate(), _FEWEST_SWEEPS, _MOST_SWEEPS)
        self.proposals = ceil(_TRIALS * max(sweeps * context.gibbs.cost, _LEAST_WORK) / work)
        self.expect(self.proposals * work / _TRIALS)
        return work

    def new_scratch(self) -> Frontier:
        n_vars = self.chains.network.n_vars
        return Frontier(np.zeros((2, n_vars, 2), np.int32), np.zeros((2, n_vars), np.uint64))

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: Frontier
    ) -> None:
        _swap_colours(self._palette, self._starts, self.judge, state, seed, end - first, proposal, scratch)


@kernel
def _swap_colours(
    palette: Palette,
    starts: np.ndarray,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
    frontier: Frontier,
) -> None:
    for _ in range(count):
        variable = starts[random_below(seed, len(starts))]
        first, size = palette.var_start[variable], palette.var_start[variable + 1] - palette.var_start[variable]
        value = random_below(seed, size)
        one, other = first + value, first + (value + 1 + random_below(seed, size - 1)) % size
        depth = as_int(_LEAST_DEPTH / (1 - random_fraction(seed)))
        chains = (state[one] | state[other]) & most_chains(seed)
        chains = _grow(palette, state, one, other, chains, depth, proposal, frontier)
        if chains:
            weigh_atoms(judge, proposal, state)
            chains = decide(judge, proposal, state, chains, seed)
        commit(proposal, state, chains)


@helper
def _grow(
    palette: Palette,
    state: np.ndarray,
    one: int,
    other: int,
    chains: np.uint64,
    depth: int,
    proposal: Proposal,
    frontier: Frontier,
) -> np.uint64:
    """Propose to swap the set. Returns the chains in which it ends within `depth`, and its hard clauses will hold."""
    layer, size = 0, _join(palette, one, other, chains, 0, 0, proposal, frontier)
    while size:
        next_size = 0
        for place in range(size):
            variable = palette.var_of[frontier.atoms[layer, place, 0]]
            fresh, frontier.fresh[layer, variable] = frontier.fresh[layer, variable] & chains, NONE
            if depth == 0:
                chains &= ~fresh
            if not fresh & chains:
                continue
            for side in range(2):
                atom, partner = frontier.atoms[layer, place, side], frontier.atoms[layer, place, 1 - side]
                proposal.work[0] += _WORK_OF_RIVAL * (palette.start[atom + 1] - palette.start[atom])
                for rival in palette.rivals[palette.start[atom] : palette.start[atom + 1]]:
                    mate = _of_colour(palette, rival, palette.colour[partner], rival + partner - atom)
                    if mate == _ABSENT:
                        chains &= ~(fresh & state[rival])
                        continue
                    chains &= ~(fresh & state[partner] & state[mate])  # they may share that colour, but not this
                    joining = fresh & (state[rival] | state[mate]) & ~proposal.flips[rival]
                    next_size = _join(palette, rival, mate, joining, 1 - layer, next_size, proposal, frontier)
        layer, size, depth = 1 - layer, next_size, depth - 1
    return chains


@helper
def _join(
    palette: Palette,
    one: int,
    other: int,
    chains: np.uint64,
    layer: int,
    size: int,
    proposal: Proposal,
    frontier: Frontier,
) -> int:
    """Add the block of two atoms to the set, in some chains. Returns the new size of the layer."""
    if not chains:
        return size
    flip(proposal, one, chains)
    flip(proposal, other, chains)
    variable = palette.var_of[one]
    if not frontier.fresh[layer, variable]:
        frontier.atoms[layer, size, 0], frontier.atoms[layer, size, 1] = one, other
        size += 1
    frontier.fresh[layer, variable] |= chains
    return size


@helper
def _of_colour(palette: Palette, atom: int, colour: int, guess: int) -> int:
    """The atom of a colour in another's block, or _ABSENT. The guess is right unless evidence has removed values."""
    variable = palette.var_of[atom]
    first, end = palette.var_start[variable], palette.var_start[variable + 1]
    if first <= guess < end and palette.colour[guess] == colour:
        return as_int(guess)
    for candidate in range(first, end):
        if palette.colour[candidate] == colour:
            return candidate
    return _ABSENT
