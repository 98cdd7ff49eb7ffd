"""One step of a sampler, made of moves that each leave the true distribution unchanged."""

from __future__ import annotations

import numpy as np

from pymln.inference.mcmc.moves.gibbs import NO_TALLY
from pymln.inference.mcmc.moves.move import MOVES, AimedMove, Context, Move, Occasion, SuitedMove, offer

_SETTLING_STEPS = 32


class Mixture:
    """Gibbs sweeps, with the move that `sampler` names and those for hard clauses. More can be added later.

    With `alone`, MC-SAT's sweeps only tally.
    """

    def __init__(self, context: Context, sampler: str, alone: bool) -> None:
        self.context, self.chains, self.weights, self.gibbs = context, context.chains, context.weights, context.gibbs
        self._sweeps_move = not (alone and sampler == "mcsat")
        self.moves: dict[str, Move] = {}
        if sampler in MOVES:
            self._add(sampler, context)
        if self.chains.network.n_hard or self.chains.network.triangles:
            self.add_moves(Occasion.HARD_CLAUSES)
        if context.regions:
            self.add_moves(Occasion.KNOWN_MODES)

    @property
    def cost(self) -> int:
        """The work of one step of one word."""
        return self.gibbs.cost + sum(move.cost for move in self.moves.values())

    def add_moves(self, occasion: Occasion, need: np.ndarray | None = None) -> int:
        """Add the moves for this occasion, or aim them again. Returns the work done."""
        context = self.context._replace(need=need)
        return sum(self._add(name, context) for name, when in MOVES.items() if occasion & when)

    def has_moves(self, occasion: Occasion) -> bool:
        return any(occasion in MOVES[name] for name in self.moves)

    def _add(self, name: str, context: Context) -> int:
        context = context._replace(crossed=self._crossed())
        move = self.moves.get(name) or offer(name, context)
        if move is None:
            return 0
        present = self.moves | {name: move}
        self.moves = {each: present[each] for each in MOVES if each in present}
        return move.aim(context) if isinstance(move, AimedMove) else 0

    def _crossed(self) -> np.ndarray:
        crossed = np.zeros(self.chains.network.clauses.size, bool)
        for move in self.moves.values():
            if isinstance(move, SuitedMove):
                crossed[move.crossed] = True
        return crossed

    def settle_clusters(self) -> int:
        """Begin burn-in under soft implicit triangles with moves that keep clusters whole. Returns the work done.

        Sweeps from a poor clustering would make hubs and one-way links, which take far longer to undo.
        """
        triangles, move, work = self.chains.network.triangles, self.moves.get("partition"), 0
        if move and triangles and (triangles.weight < np.inf).any():
            for _ in range(_SETTLING_STEPS):
                self.chains.each(move.step, move.cost)
                work += move.cost
        return work

    def steps(self, word: int, count: int, tally: np.ndarray = NO_TALLY) -> None:
        """Each step ends with a sweep, which adds every atom's conditional probability to `tally`."""
        state, seed = self.chains.state[word], self.chains.seeds[word]
        if not any(move.cost for move in self.moves.values()):
            self.gibbs.sweep(state, seed, count, tally, move=self._sweeps_move)
            return
        for _ in range(count):
            for move in self.moves.values():
                move.step(word)
            self.gibbs.sweep(state, seed, 1, tally, move=self._sweeps_move)
