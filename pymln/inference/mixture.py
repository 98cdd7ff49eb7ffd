"""One step of a sampler, made of moves that each leave the true distribution unchanged."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.chains import Chains
from pymln.inference.gibbs import NO_TALLY, Gibbs
from pymln.inference.mentions import Mentions

_BLOCK_WORK_PER_SWEEP = 6
_LEAST_BLOCK_WORK = 300_000


class Moves(NamedTuple):
    gibbs: bool = True
    blocks: bool = False  # hard clauses always bring these
    mcsat: bool = False
    tempering: bool = False


MOVES = {
    "gibbs": Moves(),
    "mcsat": Moves(gibbs=False, mcsat=True),
    "tempering": Moves(tempering=True),
}


class Mixture:
    """The chains must satisfy the hard clauses already. `cost` is the work of one step of one word."""

    def __init__(self, chains: Chains, weights: np.ndarray, gibbs: Gibbs, moves: Moves, mentions: Mentions) -> None:
        network: Network = chains.network
        self.chains, self.gibbs, self.moves = chains, gibbs, moves
        self.extra: list[Callable[[int], None]] = []
        self.cost = gibbs.cost
        if moves.mcsat:
            from pymln.inference.mcsat import MCSat

            mcsat = MCSat(network, weights)
            self._add(lambda word: mcsat.step(chains.state[word], chains.seeds[word]), mcsat.cost)
        if moves.tempering:
            from pymln.inference.tempering import Tempering

            tempering = Tempering(chains, gibbs, weights)
            self._add(tempering.step, tempering.cost)
        if moves.blocks or len(network.origin):
            from pymln.inference.blocks import Blocks

            blocks = Blocks(network, weights, mentions())
            blocks.tune(chains.state[0], chains.seeds[0], max(_BLOCK_WORK_PER_SWEEP * gibbs.cost, _LEAST_BLOCK_WORK))
            if blocks.plan:
                self._add(lambda word: blocks.step(chains.state[word], chains.seeds[word]), blocks.cost)

    def _add(self, move: Callable[[int], None], cost: int) -> None:
        self.extra.append(move)
        self.cost += cost

    def steps(self, word: int, count: int, tally: np.ndarray = NO_TALLY) -> None:
        """Each step ends with a sweep, which adds every atom's conditional probability to `tally`."""
        state, seed = self.chains.state[word], self.chains.seeds[word]
        for _ in range(count if self.extra else 1):
            for move in self.extra:
                move(word)
            self.gibbs.sweep(state, seed, 1 if self.extra else count, tally, move=self.moves.gibbs)
