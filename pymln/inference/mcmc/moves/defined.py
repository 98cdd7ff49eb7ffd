"""Moves under hard definitions: change one variable, and let the atoms that are defined by it follow.

The definitions decide those atoms before and after, so a proposal is its own reverse.
"""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import Clauses
from pymln.inference.constraints.definitions import Definitions
from pymln.inference.mcmc.lanes import ALL, false_in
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
from pymln.support.rng import random_below

_WORK_OF_LITERAL = 2


def offer(context: Context) -> DefinedMoves:
    assert context.structure.definitions
    return DefinedMoves(context, context.structure.definitions)


class DefinedMoves(ProposingMove):
    def __init__(self, context: Context, definitions: Definitions) -> None:
        self._definitions, self._starts = definitions, definitions.inputs
        super().__init__(context, np.empty(0, np.int64), len(definitions.inputs), context.gibbs.cost)

    def aim(self, context: Context) -> int:
        inputs = self._definitions.inputs
        if context.need is not None:
            self._starts = listed_by_need(inputs, context.need[inputs])
        return len(self._starts)

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: None
    ) -> None:
        var_start = self.chains.network.var_start
        _change_inputs(self._definitions, self._starts, var_start, self.judge, state, seed, end - first, proposal)


@kernel
def _change_inputs(
    definitions: Definitions,
    starts: np.ndarray,
    var_start: np.ndarray,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
) -> None:
    for _ in range(count):
        variable = starts[random_below(seed, len(starts))]
        _change(as_int(var_start[variable]), as_int(var_start[variable + 1]), state, seed, proposal)
        for place in range(definitions.start[variable], definitions.start[variable + 1]):
            _follow(definitions.clauses, as_int(definitions.following[place]), state, proposal)
        weigh_atoms(judge, proposal, state)
        commit(proposal, state, decide(judge, proposal, state, ALL, seed))


@helper
def _change(first: int, end: int, state: np.ndarray, seed: np.ndarray, proposal: Proposal) -> None:
    """Flip a Boolean, or swap two values of a block."""
    size, chains = end - first, most_chains(seed)
    one = random_below(seed, size)
    if size > 1:
        other = first + (one + 1 + random_below(seed, size - 1)) % size
        chains &= state[first + one] | state[other]
        flip(proposal, other, chains)
    flip(proposal, first + one, chains)


@helper
def _follow(clauses: Clauses, definition: int, state: np.ndarray, proposal: Proposal) -> None:
    """The clause's last literal must be true just where all the others would be false."""
    first, last = clauses.start[definition], clauses.start[definition + 1] - 1
    all_false = ALL
    for place in range(first, last):
        all_false &= false_in(state, clauses.lits[place]) ^ proposal.flips[clauses.lits[place] >> 1]
    proposal.work[0] += _WORK_OF_LITERAL * (last - first)
    flip(proposal, as_int(clauses.lits[last] >> 1), ~(all_false ^ false_in(state, clauses.lits[last])))
