"""Block moves: resample several variables together, exactly, by backtracking in all chains at once.

They cross hard constraints that freeze single variables. A move is valid because neither the choice of the block nor
the cap on its search looks at the block's own values.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.indexing import Lookup, bucket
from pymln.grounding.network import Network
from pymln.inference import lanes
from pymln.inference.lanes import ALL, LANES, NONE, false_in, random_below, random_key
from pymln.inference.occurrences import occurrences
from pymln.support.jit import helper, kernel

MOST_VARIABLES = 128
_NODES_PER_PAIR, _LEAST_NODES = 48, 3000
_TRIAL_MOVES = 12
_DEPTH, _SLOT = 0, 1  # per variable: its place in the block or -1, and its first row among the values' rows
_VALUE, _GENERAL = 0, 1  # per depth: the value being tried, and the clauses to check for every value


class Kind(NamedTuple):
    """A block is this many linked groups: all that mentions a constant, or else single variables."""

    by_constant: bool
    groups: int


KINDS = (Kind(True, 1), Kind(True, 2), Kind(True, 3), Kind(False, 2), Kind(False, 5), Kind(False, 12), Kind(False, 30))


class Blocks:
    """`mentions` pairs variables with the constants that they mention."""

    def __init__(self, network: Network, weights: np.ndarray, mentions: tuple[np.ndarray, np.ndarray]) -> None:
        self.network, self.weights = network, weights
        self.index = occurrences(network)
        variable, constant = mentions
        component, count = network.components()
        sizes = [int(constant.max(initial=0)) + 1, count]
        group = Lookup([constant, component[variable]], sizes, len(variable)).same
        member_start, order = bucket(group, len(group))
        group_start, by_variable = bucket(variable, network.n_vars)
        self._groups = member_start, variable[order].astype(np.int64), group_start, group[by_variable].astype(np.int64)
        degree = np.diff(self.index.occurs_start[2 * network.var_start])
        self._room = int(np.sort(degree)[-MOST_VARIABLES:].sum()) + 1
        self._values = int(np.sort(np.maximum(np.diff(network.var_start), 2))[-MOST_VARIABLES:].sum())
        self.plan: list[tuple[Kind, int]] = []
        self.cost = 0

    def tune(self, state: np.ndarray, seed: np.ndarray, budget: float) -> None:
        """Try each kind on a copy of the state. Those that change most for their work share `budget` per step."""
        state = state.copy()
        trials = {kind: self.move(state, seed, kind, _TRIAL_MOVES) for kind in KINDS}
        yields = {kind: changes / (work + 1) for kind, (changes, work) in trials.items()}
        useful = [kind for kind in KINDS if yields[kind] > 0.2 * max(yields.values())]
        each = {kind: trials[kind][1] / _TRIAL_MOVES for kind in useful}
        self.plan = [(kind, max(1, round(budget / len(useful) / each[kind]))) for kind in useful]
        self.cost = int(sum(moves * each[kind] for kind, moves in self.plan))

    def step(self, state: np.ndarray, seed: np.ndarray) -> None:
        for kind, moves in self.plan:
            self.move(state, seed, kind, moves)

    def move(self, state: np.ndarray, seed: np.ndarray, kind: Kind, moves: int) -> tuple[int, int]:
        """Returns how many values changed in moves that changed more than one, and the work done."""
        network, deepest = self.network, MOST_VARIABLES + 1
        return _move(
            *self.index,
            *self._groups,
            self.weights,
            state,
            seed,
            *kind,
            moves,
            np.empty(MOST_VARIABLES, np.int64),
            np.full((network.n_vars, 2), -1, np.int64),
            np.empty((deepest, 2), np.int64),
            np.empty(deepest, np.uint64),
            np.empty((deepest, LANES), np.float32),
            np.empty((self._values, LANES), np.float32),
            np.empty((self._values, 2), np.uint64),
            np.empty(self._values, np.int64),
            np.empty((self._room, 4), np.int64),
            np.empty(self._room, np.uint64),
            np.empty((self._room, 3), np.int32),
        )


@helper
def _count_bits(word: np.uint64) -> int:
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel
def _move(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    member_start: np.ndarray,
    members: np.ndarray,
    group_start: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    state: np.ndarray,
    seed: np.ndarray,
    by_constant: bool,
    wanted: int,
    moves: int,
    block: np.ndarray,
    where: np.ndarray,
    level: np.ndarray,
    alive: np.ndarray,
    score: np.ndarray,
    unary: np.ndarray,
    masks: np.ndarray,
    checks: np.ndarray,
    linking: np.ndarray,
    exposed: np.ndarray,
    inner: np.ndarray,
) -> tuple[int, int]:
    """Each value of a block variable has a row: its log-weight alone (`unary`), the chains that allow it and that
    have drawn it (`masks`), and the clauses to check when it is tried (`checks`).

    A clause with several literals in the block is `linking` (clause, next, range in `inner`), and counts only in the
    chains where the rest of it is false (`exposed`). An `inner` literal is (depth, value, negated).
    """
    n_atoms, changes, work = len(var_of), 0, 0
    for _ in range(moves):
        size = rows = joined = 0
        for attempt in range(4 * wanted):
            variable = random_below(seed, len(var_start) - 1)
            if attempt:  # step to a neighbour, preferring hard and strong clauses
                variable = block[random_below(seed, size)]
                first, last = occurs_start[2 * var_start[variable]], occurs_start[2 * var_start[variable + 1]]
                link, strongest = -1, -1.0
                for _ in range(4 * (last > first)):
                    clause = occurs[first + random_below(seed, last - first)]
                    strength = abs(weights[n_atoms + clause]) if n_atoms + clause < len(weights) else np.inf
                    if strength > strongest:
                        link, strongest = clause, strength
                if link >= 0:
                    variable = var_of[lits[start[link] + random_below(seed, start[link + 1] - start[link])] >> 1]
            first, last, before = -1, 0, size
            if by_constant and group_start[variable + 1] > group_start[variable]:
                group = groups[
                    group_start[variable] + random_below(seed, group_start[variable + 1] - group_start[variable])
                ]
                if size + member_start[group + 1] - member_start[group] <= len(block):
                    first, last = member_start[group], member_start[group + 1]
            for index in range(first, last):
                member = members[index] if index >= 0 else variable
                if where[member, _DEPTH] < 0 and size < len(block):
                    block[size], where[member, _DEPTH], where[member, _SLOT] = member, size, rows
                    card = max(2, var_start[member + 1] - var_start[member])
                    for value in range(card):
                        atom = var_start[member + 1] - card + value
                        lanes.store(unary, rows, weights[atom] if atom >= var_start[member] else 0.0)
                        masks[rows, 0], masks[rows, 1], checks[rows] = ALL, NONE, -1
                        rows += 1
                    level[size, _GENERAL] = -1
                    size += 1
            joined += size > before
            if joined == wanted:
                break

        links = used = 0
        for depth in range(size):  # meet each clause once, at the deepest literal that it has in the block
            variable = block[depth]
            card = max(2, var_start[variable + 1] - var_start[variable])
            for literal in range(2 * var_start[variable], 2 * var_start[variable + 1]):
                value = (literal >> 1) - var_start[variable + 1] + card
                row = where[variable, _SLOT] + value
                for entry in range(occurs_start[literal], occurs_start[literal + 1]):
                    clause, failing, inside = occurs[entry], ALL, 0
                    for position in range(start[clause], start[clause + 1]):
                        other = where[var_of[lits[position] >> 1], _DEPTH]
                        if other < 0:
                            failing &= false_in(state, lits[position])
                        elif other > depth or (other == depth and lits[position] > literal):
                            failing = NONE
                        inside += other >= 0
                    work += 3 * (start[clause + 1] - start[clause])
                    if not failing:
                        continue
                    if inside == 1 and n_atoms + clause < len(weights):
                        weight = -weights[n_atoms + clause] if literal & 1 else weights[n_atoms + clause]
                        lanes.store(unary, row, lanes.add_where(lanes.load(unary, row), failing, weight))
                    elif inside == 1:
                        for other in range(
                            row if literal & 1 else row - value, row + 1 if literal & 1 else row - value + card
                        ):
                            if (other == row) == (literal & 1):
                                masks[other, 0] &= ~failing
                    else:
                        linking[links, 0], linking[links, 2], exposed[links] = clause, used, failing
                        for position in range(start[clause], start[clause + 1]):
                            owner = var_of[lits[position] >> 1]
                            if where[owner, _DEPTH] >= 0:
                                own = (lits[position] >> 1) - min(var_start[owner], var_start[owner + 1] - 2)
                                inner[used, 0], inner[used, 1], inner[used, 2] = (
                                    where[owner, _DEPTH],
                                    own,
                                    lits[position] & 1,
                                )
                                used += 1
                        linking[links, 3] = used
                        if literal & 1 or var_start[variable + 1] - var_start[variable] == 1:
                            row_failing = row if literal & 1 else row - 1
                            linking[links, 1], checks[row_failing] = checks[row_failing], links
                        else:
                            linking[links, 1], level[depth, _GENERAL] = level[depth, _GENERAL], links
                        links += 1

        top, total = lanes.spread(-1e30), lanes.spread(0.0)
        depth, nodes, drawn = 0, _LEAST_NODES + _NODES_PER_PAIR * size * size, NONE
        level[0, _VALUE], alive[0] = -1, ALL
        lanes.store(score, 0, 0.0)
        while depth >= 0 and nodes > 0:
            variable, level[depth, _VALUE] = block[depth], level[depth, _VALUE] + 1
            if level[depth, _VALUE] >= max(2, var_start[variable + 1] - var_start[variable]):
                depth -= 1
                continue
            row = where[variable, _SLOT] + level[depth, _VALUE]
            live = alive[depth] & masks[row, 0]
            work += 3
            if not live:
                continue
            weight_so_far = lanes.add(lanes.load(score, depth), lanes.load(unary, row))
            nodes, work = nodes - 1, work + 12
            for link in (checks[row], level[depth, _GENERAL]):
                while link >= 0 and live:
                    failing = exposed[link] & live
                    for position in range(linking[link, 2], linking[link, 3] if failing else 0):
                        if (level[inner[position, 0], _VALUE] == inner[position, 1]) != inner[position, 2]:
                            failing = NONE
                    if failing and n_atoms + linking[link, 0] < len(weights):
                        weight_so_far = lanes.add_where(weight_so_far, failing, -weights[n_atoms + linking[link, 0]])
                    else:
                        live &= ~failing
                    link, work = linking[link, 1], work + 4
            if live and depth + 1 < size:
                depth += 1
                level[depth, _VALUE], alive[depth] = -1, live
                lanes.store(score, depth, weight_so_far)
            elif live:  # a full assignment: keep it with its share of the weight seen so far
                higher = lanes.choose(live, lanes.larger(top, weight_so_far), top)
                odds = lanes.choose(live, lanes.exp(lanes.subtract(weight_so_far, higher)), 0.0)
                total, top = lanes.add(lanes.multiply(total, lanes.exp(lanes.subtract(top, higher))), odds), higher
                taken = lanes.below(lanes.multiply(lanes.uniform(random_key(seed)), total), odds)
                drawn |= taken
                work += 40 + 3 * size * (taken != NONE)
                for index in range(size if taken else 0):
                    first = where[block[index], _SLOT]
                    for row in range(first, where[block[index + 1], _SLOT] if index + 1 < size else rows):
                        masks[row, 1] &= ~taken
                    masks[first + level[index, _VALUE], 1] |= taken

        once = twice = NONE
        flips = 0
        for index in range(size):
            variable, changed = block[index], NONE
            zero = min(var_start[variable], var_start[variable + 1] - 2)
            for atom in range(var_start[variable], var_start[variable + 1] if depth < 0 else 0):
                flipped = (state[atom] ^ masks[where[variable, _SLOT] + atom - zero, 1]) & drawn
                state[atom], changed = state[atom] ^ flipped, changed | flipped
            once, twice, flips = once | changed, twice | (once & changed), flips + _count_bits(changed)
            where[variable, _DEPTH] = -1
        changes, work = changes + flips - _count_bits(once & ~twice), work + 200
    return changes, work
