"""Drawing a block's values from their exact conditional law, by backtracking in all chains at once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pymln.grounding.network import Network
from pymln.grounding.occurrences import Occurrences
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.lanes import ALL, LANES, NONE, false_in
from pymln.inference.mcmc.moves.joint_choice import MOST_VARIABLES
from pymln.support.jit import helper, kernel
from pymln.support.rng import random_key

_NODES_PER_PAIR, _LEAST_NODES = 48, 2000
_VALUE, _GENERAL, _ROW = range(3)
_ALLOWED, _DRAWN, _PROPOSED = range(3)
_IMPOSSIBLE = -1e30


class Scratch(NamedTuple):
    """Each value of a block's variable has a row; a Boolean has two. A clause with several literals in the block is a
    link, and is checked when the deepest of them is tried.
    """

    marks: np.ndarray  # for choosing blocks
    depth_of: np.ndarray  # int32[variable]: its place in the block, or -1
    level: np.ndarray  # int64[depth]: the value being tried, the first link to check for any value, the first row
    alive: np.ndarray  # uint64[depth]: the chains in which the values above break no hard clause
    score: np.ndarray  # float32[depth, lane]: the log-weight of the values above
    unary: np.ndarray  # float32[row, lane]: its log-weight from the clauses that are not links
    masks: np.ndarray  # uint64[row]: the chains that allow it, that have drawn it, and in which a leaf proposes it
    checks: np.ndarray  # int64[row]: the first link to check
    links: np.ndarray  # int64[link]: its clause, the next link, and its range in `inner`
    exposed: np.ndarray  # uint64[link]: the chains in which its literals outside the block are false
    inner: np.ndarray  # int32[literal]: depth, value, negated

    @staticmethod
    def for_blocks(network: Network, index: Occurrences) -> Scratch:
        degrees, cards = np.diff(index.occurs_start[2 * network.var_start]), network.cards()
        room, rows = (int(np.sort(sizes)[-MOST_VARIABLES:].sum()) + 1 for sizes in (degrees, cards))
        return Scratch(
            np.zeros(network.n_vars + 1, np.int64),
            np.full(network.n_vars, -1, np.int32),
            np.empty((MOST_VARIABLES + 1, 3), np.int64),
            np.empty(MOST_VARIABLES, np.uint64),
            np.empty((MOST_VARIABLES, LANES), np.float32),
            np.empty((rows, LANES), np.float32),
            np.empty((rows, 3), np.uint64),
            np.empty(rows, np.int64),
            np.empty((room, 4), np.int64),
            np.empty(room, np.uint64),
            np.empty((room, 3), np.int32),
        )


@helper
def _count_bits(word: np.uint64) -> int:
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@helper
def _offer(live: np.uint64, weight: Any, top: Any, total: Any, seed: np.ndarray) -> tuple[np.uint64, Any, Any]:
    """Reservoir sampling: the chains that take this option, and the new `total`, in units of exp(`top`)."""
    higher = lanes.choose(live, lanes.larger(top, weight), top)
    odds = lanes.choose(live, lanes.exp(lanes.subtract(weight, higher)), 0.0)
    total = lanes.add(lanes.multiply(total, lanes.exp(lanes.subtract(top, higher))), odds)
    return lanes.below(lanes.multiply(lanes.uniform(random_key(seed)), total), odds), higher, total


@kernel
def draw_blocks(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    occurs_start: np.ndarray,
    occurs: np.ndarray,
    weights: np.ndarray,
    state: np.ndarray,
    seed: np.ndarray,
    blocks: np.ndarray,
    sizes: np.ndarray,
    depth_of: np.ndarray,
    level: np.ndarray,
    alive: np.ndarray,
    score: np.ndarray,
    unary: np.ndarray,
    masks: np.ndarray,
    checks: np.ndarray,
    links: np.ndarray,
    exposed: np.ndarray,
    inner: np.ndarray,
) -> tuple[int, int, int]:
    n_atoms, together, first_changes, work = len(var_of), 0, 0, 0
    for move in range(len(blocks)):
        core, size, rows = sizes[move, 0], sizes[move, 1], 0
        for depth in range(size):
            variable = blocks[move, depth]
            depth_of[variable], level[depth, _GENERAL], level[depth, _ROW] = depth, -1, rows
            for atom in range(min(var_start[variable], var_start[variable + 1] - 2), var_start[variable + 1]):
                lanes.store(unary, rows, weights[atom] if atom >= var_start[variable] else 0.0)
                masks[rows, _ALLOWED], masks[rows, _DRAWN], masks[rows, _PROPOSED], checks[rows] = ALL, NONE, NONE, -1
                rows += 1
        level[size, _ROW] = rows

        n_links = used = 0
        for depth in range(size):  # meet each clause once, at the deepest literal that it has in the block
            variable = blocks[move, depth]
            for literal in range(2 * var_start[variable], 2 * var_start[variable + 1]):
                row = level[depth + 1, _ROW] + (literal >> 1) - var_start[variable + 1]
                total = lanes.load(unary, row)
                for entry in range(occurs_start[literal], occurs_start[literal + 1]):
                    clause, failing, inside = occurs[entry], ALL, 0
                    for position in range(np.uint64(start[clause]), np.uint64(start[clause + 1])):
                        other = depth_of[np.uint32(var_of[np.uint32(lits[position] >> 1)])]
                        if other < 0:
                            failing &= false_in(state, lits[position])
                        elif other > depth or (other == depth and lits[position] > literal):
                            failing = NONE
                        inside += other >= 0
                    work += 3 * (start[clause + 1] - start[clause])
                    if inside == 1 and n_atoms + clause < len(weights):
                        total = lanes.add_where(total, failing, weights[n_atoms + clause] * (1 - 2 * (literal & 1)))
                    elif inside == 1 and literal & 1:
                        masks[row, _ALLOWED] &= ~failing
                    elif inside == 1:
                        for other in range(level[depth, _ROW], level[depth + 1, _ROW]):
                            masks[other, _ALLOWED] &= ALL if other == row else ~failing
                    elif failing:
                        links[n_links, 0], links[n_links, 2], exposed[n_links] = clause, used, failing
                        for position in range(start[clause], start[clause + 1]):
                            owner = var_of[lits[position] >> 1]
                            if depth_of[owner] >= 0:
                                inner[used, 0], inner[used, 2] = depth_of[owner], lits[position] & 1
                                inner[used, 1] = (lits[position] >> 1) - min(var_start[owner], var_start[owner + 1] - 2)
                                used += 1
                        links[n_links, 3] = used
                        if literal & 1 or var_start[variable + 1] - var_start[variable] == 1:
                            false_row = row if literal & 1 else row - 1
                            links[n_links, 1], checks[false_row] = checks[false_row], n_links
                        else:
                            links[n_links, 1], level[depth, _GENERAL] = level[depth, _GENERAL], n_links
                        n_links += 1
                lanes.store(unary, row, total)

        # Below the core, the search does not branch: it tries all of a leaf's values and moves on with their sum.
        top = leaf_top = lanes.spread(_IMPOSSIBLE)
        total = leaf_total = lanes.spread(0.0)
        prunable = n_atoms + len(start) - 1 > len(weights)  # without hard clauses, a large core is hopeless
        depth, nodes = 0, _LEAST_NODES + _NODES_PER_PAIR * core * core * prunable + 8 * rows
        drawn = possible = NONE
        level[0, _VALUE], alive[0] = -1, ALL
        lanes.store(score, 0, 0.0)
        while depth >= 0 and nodes > 0:
            level[depth, _VALUE] += 1
            row, weight = level[depth, _ROW] + level[depth, _VALUE], lanes.load(score, depth)
            if row < level[depth + 1, _ROW]:
                live, work = alive[depth] & masks[row, _ALLOWED], work + 3
                if not live:
                    continue
                weight, nodes, work = lanes.add(weight, lanes.load(unary, row)), nodes - 1, work + 12
                for link in (checks[row], level[depth, _GENERAL]):
                    while link >= 0 and live:
                        failing = exposed[link] & live
                        for position in range(links[link, 2], links[link, 3] if failing else 0):
                            if (level[inner[position, 0], _VALUE] == inner[position, 1]) != inner[position, 2]:
                                failing = NONE
                        if failing and n_atoms + links[link, 0] < len(weights):
                            weight = lanes.add_where(weight, failing, -weights[n_atoms + links[link, 0]])
                        else:
                            live &= ~failing
                        link, work = links[link, 1], work + 4
                if live and depth >= core:
                    taken, leaf_top, leaf_total = _offer(live, weight, leaf_top, leaf_total, seed)
                    for other in range(level[depth, _ROW], level[depth + 1, _ROW]):
                        masks[other, _PROPOSED] = (
                            masks[other, _PROPOSED] | taken if other == row else masks[other, _PROPOSED] & ~taken
                        )
                    possible, work = possible | live, work + 50
                if not live or depth >= core:
                    continue
            elif depth >= core and possible:
                live, weight = possible, lanes.add(leaf_top, lanes.log(lanes.larger(leaf_total, 1.0)))
                leaf_top, leaf_total, possible = lanes.spread(_IMPOSSIBLE), lanes.spread(0.0), NONE
            else:
                depth = min(depth, core) - 1
                continue
            if depth + 1 < size:
                depth += 1
                level[depth, _VALUE], alive[depth] = -1, live
                lanes.store(score, depth, weight)
                continue
            taken, top, total = _offer(live, weight, top, total, seed)
            drawn, depth, work = drawn | taken, core - 1, work + 50 + 2 * rows * (taken != NONE)
            for index in range(size if taken else 0):
                for other in range(level[index, _ROW], level[index + 1, _ROW]):
                    tried = ALL if other == level[index, _ROW] + level[index, _VALUE] else NONE
                    chosen = masks[other, _PROPOSED] if index >= core else tried
                    masks[other, _DRAWN] ^= (masks[other, _DRAWN] ^ chosen) & taken

        once = twice = NONE
        for index in range(size):
            variable, changed = blocks[move, index], NONE
            for atom in range(var_start[variable], var_start[variable + 1] if depth < 0 else 0):
                flipped = (state[atom] ^ masks[level[index + 1, _ROW] + atom - var_start[variable + 1], _DRAWN]) & drawn
                state[atom], changed = state[atom] ^ flipped, changed | flipped
            if index < core:
                together, first_changes = (
                    together + _count_bits(changed),
                    first_changes + (index == 0) * _count_bits(changed),
                )
            once, twice = once | changed * np.uint64(index < core), twice | (once & changed)
            depth_of[variable] = -1
        together, work = together - _count_bits(once & ~twice), work + 200
    return together, first_changes, work
