"""One step of a sampler, made of moves that each leave the true distribution unchanged."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pymln.inference.mcmc.chains import Chains
from pymln.inference.mcmc.moves.gibbs import NO_TALLY, Gibbs
from pymln.inference.subproblem import Mentions

if TYPE_CHECKING:
    from pymln.inference.mcmc.moves.joint import JointMoves
    from pymln.inference.mcmc.moves.mcsat import MCSat
    from pymln.inference.mcmc.moves.tempering import Tempering
    from pymln.inference.mcmc.moves.wolff import Clusters

_MOST_SWEEPS = 6  # of work on blocks, per step
_LEAST_BLOCK_WORK = 200_000


class Mixture:
    """Gibbs sweeps, with the moves of `sampler`, and with blocks if there are hard clauses.

    The chains must satisfy the hard clauses already. With `alone`, MC-SAT's sweeps only tally.
    """

    def __init__(
        self, chains: Chains, weights: np.ndarray, gibbs: Gibbs, mentions: Mentions, sampler: str, alone: bool
    ) -> None:
        self.chains, self.weights, self.gibbs, self.mentions = chains, weights, gibbs, mentions
        self.sweeps_move = not (alone and sampler == "mcsat")
        self.mcsat: MCSat | None = None
        self.tempering: Tempering | None = None
        self.blocks: JointMoves | None = None
        self.clusters: Clusters | None = None
        if sampler == "mcsat":
            from pymln.inference.mcmc.moves import mcsat

            self.mcsat = mcsat.MCSat(chains, weights)
        if sampler == "tempering":
            from pymln.inference.mcmc.moves import tempering

            self.tempering = tempering.Tempering(chains, gibbs, weights)
        if len(chains.network.origin):
            self.aim_blocks(None)

    @property
    def cost(self) -> int:
        """The work of one step of one word."""
        return sum(move.cost for move in (self.gibbs, self.mcsat, self.tempering, self.blocks, self.clusters) if move)

    def aim_blocks(self, need: np.ndarray | None) -> int:
        """Add block moves, or retune them, to start at each variable in proportion to `need`. Returns the work done."""
        from pymln.inference.mcmc.moves import joint

        network = self.chains.network
        self.blocks = self.blocks or joint.JointMoves(self.chains, self.weights, self.mentions())
        state, seed = self.chains.state[0], self.chains.seeds[0]
        rate, work = self.blocks.tune(need)
        sweeps = 1.0
        if len(network.origin):  # blocks get more work the more frozen single variables are
            swept = state.copy()
            self.gibbs.sweep(swept, seed, 1)
            flips = np.bitwise_count((swept ^ state)[:-1]) * (
                1 if need is None else (need / need.max())[network.var_of]
            )
            sweeps = float(np.clip(_MOST_SWEEPS * rate * self.gibbs.cost / (flips.sum() + 1), 0.5, _MOST_SWEEPS))
        self.blocks.allot(max(sweeps * self.gibbs.cost, _LEAST_BLOCK_WORK))
        return work

    def try_clusters(self, need: np.ndarray) -> None:
        from pymln.inference.mcmc.moves import wolff

        candidate = wolff.Clusters(self.chains, self.weights, need)
        self.clusters = candidate if candidate.is_useful() else None

    def steps(self, word: int, count: int, tally: np.ndarray = NO_TALLY) -> None:
        """Each step ends with a sweep, which adds every atom's conditional probability to `tally`."""
        state, seed = self.chains.state[word], self.chains.seeds[word]
        only_sweeps = self.cost == self.gibbs.cost
        for _ in range(1 if only_sweeps else count):
            if self.tempering:
                self.tempering.step(word)
            if self.clusters:
                self.clusters.step(word)
            if self.mcsat:
                self.mcsat.step(word)
            if self.blocks:
                self.blocks.step(word)
            self.gibbs.sweep(state, seed, count if only_sweeps else 1, tally, move=self.sweeps_move)
