"""Block moves: resample several variables together, exactly, in all chains at once.

They cross the hard and strong clauses that freeze single variables. A block has a core, whose assignments are
enumerated by backtracking, and may have leaves, which share no clause with each other and so are summed out one by one.
A move is valid because neither the choice of the block nor the cap on its search looks at the block's own values.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from pymln.grounding.indexing import Lookup, bucket
from pymln.grounding.network import Network
from pymln.grounding.occurrences import occurrences
from pymln.inference.mcmc.moves.joint_choice import MOST_VARIABLES, choose_blocks
from pymln.inference.mcmc.moves.joint_draw import Scratch, draw_blocks

_TRIAL_MOVES, _TRIAL_WORK = 32, 1_500_000
_HARD_STRENGTH = 1e3
_MOVES_PER_CALL = 256


class Kind(NamedTuple):
    """A core of this many linked groups: all that mentions a constant, or else single variables."""

    by_constant: bool
    groups: int
    leaves: bool = False


SOFT_KINDS = (Kind(False, 1, True), Kind(False, 2), Kind(False, 2, True), Kind(False, 4), Kind(True, 1))
HARD_KINDS = (*SOFT_KINDS, Kind(True, 2), Kind(True, 3), Kind(False, 12), Kind(False, 30))
CLIMBING_KINDS = (Kind(True, 1), Kind(True, 2), Kind(False, 2, True))


class Blocks:
    """`mentions` pairs variables with the constants that they mention."""

    def __init__(self, network: Network, weights: np.ndarray, mentions: tuple[np.ndarray, np.ndarray]) -> None:
        self.network, self.weights = network, weights
        self.index = occurrences(network)
        soft = np.minimum(np.abs(weights[network.n_atoms :]), _HARD_STRENGTH)
        self._strength = np.append(soft, np.full(len(network.origin), _HARD_STRENGTH))
        variable, constant = mentions
        component, count = network.components()
        group = Lookup([constant, component[variable]], [int(constant.max(initial=0)) + 1, count], len(variable)).same
        member_start, order = bucket(group, len(group))
        group_start, by_variable = bucket(variable, network.n_vars)
        self._groups = member_start, variable[order].astype(np.int64), group_start, group[by_variable].astype(np.int64)
        self._scratch: dict[int, Scratch] = {}
        self.focus = np.arange(1.0, network.n_vars + 1)  # the running total of each variable's chance to start a block
        self.plan: list[tuple[Kind, int]] = []
        self.cost = 0
        self._useful: list[Kind] = []
        self._work_of: dict[Kind, float] = {}

    def tune(self, state: np.ndarray, seed: np.ndarray, need: np.ndarray | None = None) -> tuple[float, int]:
        """Try each kind on a copy of the state, and keep those that change most for their work.

        Blocks start at variables in proportion to `need`, and are then judged by how often they change those.
        Returns the best rate of changes to work, and the work done.
        """
        state, yields, work = state.copy(), {}, 0
        self.focus = self.focus if need is None else np.cumsum(need)
        for kind in HARD_KINDS if len(self.network.origin) else SOFT_KINDS:
            totals, moves = self.spend(state, seed, kind, _TRIAL_MOVES, _TRIAL_WORK)
            yields[kind], self._work_of[kind] = totals[int(need is not None)] / totals[2], totals[2] / moves
            work += int(totals[2])
        self._useful = [kind for kind in yields if yields[kind] > 0.2 * max(yields.values())]
        if len(self.network.origin):  # small blocks change more, but may only shuffle what hard clauses leave free
            large = max((kind for kind in yields if kind.by_constant), key=yields.__getitem__)
            self._useful += [large] * max(1, len(self._useful)) * bool(yields[large])
        return max(yields.values()), work

    def allot(self, budget: float) -> None:
        """Share this much work per step among the kinds that `tune` kept."""
        shares = {kind: count / len(self._useful) for kind, count in Counter(self._useful).items()}
        self.plan = [(kind, max(1, round(budget * share / self._work_of[kind]))) for kind, share in shares.items()]
        self.cost = int(sum(moves * self._work_of[kind] for kind, moves in self.plan))

    def spend(self, state: np.ndarray, seed: np.ndarray, kind: Kind, moves: int, work: float) -> tuple[np.ndarray, int]:
        """Move until either limit, which would bias a sampler. Returns the sums of `move`, and the moves."""
        totals, done = np.zeros(3), 0
        while done < moves and totals[2] < work:
            count = min(max(1, done), _MOVES_PER_CALL)
            totals, done = totals + self.move(state, seed, kind, count), done + count
        return totals, done

    def step(self, state: np.ndarray, seed: np.ndarray) -> None:
        for kind, moves in self.plan:
            for done in range(0, moves, _MOVES_PER_CALL):
                self.move(state, seed, kind, min(_MOVES_PER_CALL, moves - done))

    def move(self, state: np.ndarray, seed: np.ndarray, kind: Kind, moves: int) -> tuple[int, int, int]:
        """Returns how many values changed along with others, how many first variables changed, and the work done."""
        if id(seed) not in self._scratch:  # each word has its own seed, and may have its own thread
            self._scratch[id(seed)] = Scratch.for_blocks(self.network, self.index)
        scratch = self._scratch[id(seed)]
        blocks, sizes = np.empty((moves, MOST_VARIABLES), np.int32), np.empty((moves, 2), np.int64)
        choosing = choose_blocks(
            *self.index, *self._groups, self._strength, self.focus, seed, *kind, scratch.marks, blocks, sizes
        )
        together, first, drawing = draw_blocks(*self.index, self.weights, state, seed, blocks, sizes, *scratch[1:])
        return together, first, (choosing + drawing) * 3 // 2
