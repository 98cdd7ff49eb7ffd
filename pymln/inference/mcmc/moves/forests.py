"""Recolouring a whole forest of blocks at once, from its exact law given the colours of the others.

A block with many neighbours seldom finds a colour free, and its Kempe chains run through much of the graph. But in a
sparse graph most blocks fit in one induced forest, which is summed from the leaves up and drawn from the roots down.
Only blocks that are in no other clauses take part, and the forests are chosen without looking at the chains.
Source: Hamze and de Freitas, "From fields to trees", 2004.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pymln.grounding.network import find_root
from pymln.inference.constraints.colouring import Palette
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.lanes import ALL, LANES, NONE
from pymln.inference.mcmc.moves.move import Context
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_key

_FORESTS = 16
_LEAST_SHARE = 0.3  # of the blocks, that a forest must hold to be worth its work
_MOST_ATOMS = 500_000  # each takes a number for every chain
_LEAST_ODDS = 1e-15  # a product of two is still a normal float32
_WIDEST_SPREAD = 20.0  # of the weights in one block
_ROOT = _NO_ATOM = -1
_OUTSIDE, _UNLISTED = -2, -3
_COST_OF_ATOM, _COST_OF_RIVAL = 40, 2


class Forest(NamedTuple):
    order: np.ndarray  # int32: its variables, parents first
    parent: np.ndarray  # int32[variable], or _ROOT or _OUTSIDE


class Scratch(NamedTuple):
    odds: np.ndarray  # float32[atom, lane]: of its subtree's colourings in which it is true
    clash: np.ndarray  # int32[atom]: its rival in the parent, or _NO_ATOM
    is_exact: np.ndarray  # uint64[variable]: the chains in which no odds below it are too small to trust
    later: np.ndarray  # float32[atom of a block, lane]: the total odds of the atoms after it


def offer(context: Context) -> ForestMoves | None:
    network, found = context.chains.network, context.structure.colouring
    assert found
    if network.n_atoms > _MOST_ATOMS:
        return None
    first, weights, degree = network.var_start[:-1], context.weights[: network.n_atoms], np.diff(found.palette.start)
    has_others = np.bincount(network.clauses.lits >> 1, minlength=network.n_atoms) > degree
    relative = weights - np.maximum.reduceat(weights, first)[network.var_of]
    is_barred = np.logical_or.reduceat(has_others | (relative < -_WIDEST_SPREAD), first)
    need = np.add.reduceat(degree, first) ** 2.0 * ~is_barred
    if not need.any():
        return None
    moves = ForestMoves(context, found.palette, np.exp(relative), need)
    return moves if len(moves.forests[0].order) >= _LEAST_SHARE * np.count_nonzero(need) else None


class ForestMoves:
    """Blocks get a place in a forest, with their neighbours, in a random order that favours those in `need`."""

    def __init__(self, context: Context, palette: Palette, odds: np.ndarray, need: np.ndarray) -> None:
        self.chains, self._palette, self._odds = context.chains, palette, odds.astype(np.float32)
        self.forests = [self._plant(need) for _ in range(_FORESTS)]
        share = len(self.forests[0].order) / len(need)
        self.cost = int(share * (_COST_OF_ATOM * len(odds) + _COST_OF_RIVAL * len(palette.rivals)))
        self._scratch: dict[int, Scratch] = {}  # by word, as each may have its own thread

    def _plant(self, need: np.ndarray) -> Forest:
        turns = np.argsort(-need / self.chains.random.standard_exponential(len(need)))[: np.count_nonzero(need)]
        forest = Forest(np.empty(len(need), np.int32), np.full(len(need), _OUTSIDE, np.int32))
        size = _plant(self._palette, turns, need > 0, forest, np.arange(len(need)), *np.full((2, len(need)), -1))
        return forest._replace(order=forest.order[:size])

    def step(self, word: int) -> None:
        network, seed = self.chains.network, self.chains.seeds[word]
        if word not in self._scratch:
            odds, later = (np.empty((rows, LANES), np.float32) for rows in (network.n_atoms, network.cards().max()))
            clash, is_exact = np.empty(network.n_atoms, np.int32), np.empty(network.n_vars, np.uint64)
            self._scratch[word] = Scratch(odds, clash, is_exact, later)
        forest = self.forests[_draw_below(seed, _FORESTS)]
        _recolour(self._palette, self._odds, forest, self.chains.state[word], seed, self._scratch[word])


@kernel
def _draw_below(seed: np.ndarray, count: int) -> int:
    return random_below(seed, count)


@kernel
def _plant(
    palette: Palette,
    turns: np.ndarray,
    is_open: np.ndarray,
    forest: Forest,
    tree: np.ndarray,
    met_by: np.ndarray,
    met_at: np.ndarray,
) -> int:
    """Fill `forest`, and return its size. The last three are scratch, by variable: a union-find, and marks on roots."""
    order, parent = forest
    for variable in turns:
        _try_to_add(palette, variable, is_open, parent, tree, met_by, met_at)
        for entry in _entries(palette, variable):
            _try_to_add(palette, palette.var_of[palette.rivals[entry]], is_open, parent, tree, met_by, met_at)
    size = searched = 0
    for root in turns:
        if parent[root] == _UNLISTED:
            order[size], parent[root] = root, _ROOT
            size += 1
        while searched < size:
            for entry in _entries(palette, order[searched]):
                child = palette.var_of[palette.rivals[entry]]
                if parent[child] == _UNLISTED:
                    order[size], parent[child] = child, order[searched]
                    size += 1
            searched += 1
    return size


@helper
def _entries(palette: Palette, variable: int) -> range:
    return range(palette.start[palette.var_start[variable]], palette.start[palette.var_start[variable + 1]])


@helper
def _try_to_add(
    palette: Palette,
    variable: int,
    is_open: np.ndarray,
    parent: np.ndarray,
    tree: np.ndarray,
    met_by: np.ndarray,
    met_at: np.ndarray,
) -> None:
    """A variable has one chance, and fails if two of its neighbours are in one tree."""
    if not is_open[variable]:
        return
    is_open[variable] = False
    for entry in _entries(palette, variable):
        neighbour = palette.var_of[palette.rivals[entry]]
        if parent[neighbour] != _OUTSIDE:
            root = find_root(tree, as_int(neighbour))
            if met_by[root] == variable and met_at[root] != neighbour:
                return
            met_by[root], met_at[root] = variable, neighbour
    parent[variable] = _UNLISTED
    for entry in _entries(palette, variable):
        neighbour = palette.var_of[palette.rivals[entry]]
        if parent[neighbour] != _OUTSIDE:
            tree[find_root(tree, as_int(neighbour))] = variable


@kernel
def _recolour(
    palette: Palette, own_odds: np.ndarray, forest: Forest, state: np.ndarray, seed: np.ndarray, scratch: Scratch
) -> None:
    """A tree stays as it is in the chains where its odds underflow, which depends only on the blocks outside it."""
    order, parent = forest
    for variable in order:
        scratch.is_exact[variable] = ALL
        for atom in range(palette.var_start[variable], palette.var_start[variable + 1]):
            taken, clash = NONE, _NO_ATOM
            for entry in range(np.uint64(palette.start[atom]), np.uint64(palette.start[atom + 1])):
                rival = np.uint32(palette.rivals[entry])
                neighbour = np.uint32(palette.var_of[rival])
                taken |= state[rival] if parent[neighbour] == _OUTSIDE else NONE
                clash = rival if neighbour == parent[variable] else clash
            scratch.clash[atom] = clash
            lanes.store(scratch.odds, atom, lanes.choose(taken, 0.0, own_odds[atom]))
    for variable in order[::-1]:
        if parent[variable] != _ROOT:
            exact = _tell_parent(palette.var_start[variable], palette.var_start[variable + 1], scratch)
            scratch.is_exact[parent[variable]] &= scratch.is_exact[variable] & exact
    for variable in order:
        if parent[variable] != _ROOT:
            scratch.is_exact[variable] = scratch.is_exact[parent[variable]]
        _draw(
            palette.var_start[variable],
            palette.var_start[variable + 1],
            scratch.is_exact[variable],
            state,
            seed,
            scratch,
        )


@helper
def _tell_parent(first: int, end: int, scratch: Scratch) -> np.uint64:
    """Multiply each rival's odds by the share of this block's that it leaves. Returns the chains still exact.

    That share is summed from both ends, since a subtraction would lose a small one.
    """
    odds, clash, _, later = scratch
    total = earlier = lanes.spread(0.0)
    for atom in range(end - 1, first - 1, -1):
        lanes.store(later, atom - first, total)
        total = lanes.add(total, lanes.load(odds, atom))
    scale, exact = lanes.divide(1.0, total), ALL
    for atom in range(first, end):
        if clash[atom] != _NO_ATOM:
            share = lanes.multiply(lanes.add(earlier, lanes.load(later, atom - first)), scale)
            product = lanes.multiply(lanes.load(odds, clash[atom]), share)
            lanes.store(odds, clash[atom], product)
            exact &= ~_is_tiny(product)
        earlier = lanes.add(earlier, lanes.load(odds, atom))
    return exact


@helper
def _is_tiny(odds: Any) -> np.uint64:
    return lanes.below(0.0, odds) & lanes.below(odds, _LEAST_ODDS)


@helper
def _draw(first: int, end: int, chains: np.uint64, state: np.ndarray, seed: np.ndarray, scratch: Scratch) -> None:
    """Draw a block, given its parent. Its odds become their running totals."""
    odds, total = scratch.odds, lanes.spread(0.0)
    for atom in range(first, end):
        total = lanes.add_where(total, ~state[scratch.clash[atom]], lanes.load(odds, atom))  # _NO_ATOM is the spare
        lanes.store(odds, atom, total)
    draw, placed = lanes.multiply(lanes.uniform(random_key(seed)), total), NONE
    for atom in range(first, end):
        reached = lanes.below(draw, lanes.load(odds, atom))
        state[atom] ^= (state[atom] ^ (reached & ~placed)) & chains
        placed = reached
