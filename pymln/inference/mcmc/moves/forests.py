"""Recolouring a whole forest of blocks at once, from its exact law given the colours of the others.

A block with many neighbours seldom finds a colour free, and its Kempe chains run through much of the graph. But in a
sparse graph most blocks fit in one induced forest, which is summed from the leaves up and drawn from the roots down.
Only blocks that are in no other clauses take part, and the forests are chosen without looking at the chains.
Source: Hamze and de Freitas, "From fields to trees", 2004.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pymln.grounding.networks.network import find_root
from pymln.inference.constraints.colouring import Palette
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.lanes import ALL, LANES, NONE
from pymln.inference.mcmc.moves.move import Context
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_key

_FEWEST_FORESTS, _MOST_FORESTS, _PLANTING_WORK = 8, 64, 1_000_000  # the last counts rivals
_FORESTS_PER_STEP = 6
_FAVOUR = 4.0  # a block's odds of being early in a forest are its number of rivals to this power
_LEAST_SHARE, _AMPLE_SHARE = 0.3, 0.55  # of the blocks in a forest: to be worth its work, and to need no other move
_MOST_ATOMS = 500_000  # each takes a number for every chain
_LEAST_ODDS = 1e-15  # a product of two is still a normal float32
_WIDEST_SPREAD = 20.0  # of the weights in one block
_ROOT = _NO_ATOM = -1
_OUTSIDE, _UNLISTED = -2, -3
_COST_OF_ATOM = 30


class Forest(NamedTuple):
    order: np.ndarray  # int32: its variables, parents first
    parent: np.ndarray  # int32[variable], or _ROOT or _OUTSIDE
    clash: np.ndarray  # int32[atom]: its rival in the parent, or _NO_ATOM


class Scratch(NamedTuple):
    odds: np.ndarray  # float32[atom, lane]: of its subtree's colourings in which it is true
    later: np.ndarray  # float32[atom of a block, lane]: the total odds of the atoms after it
    is_exact: np.ndarray  # uint64[variable]: the chains in which no odds below it are too small to trust
    before: np.ndarray  # uint64[atom]: its state before the move


def offer(context: Context) -> ForestMoves | None:
    network, found = context.chains.network, context.structure.colouring
    assert found
    if network.n_atoms > _MOST_ATOMS:
        return None
    first, weights, degree = network.var_start[:-1], context.weights[: network.n_atoms], np.diff(found.palette.start)
    has_others = np.bincount(network.clauses.lits >> 1, minlength=network.n_atoms) > degree
    relative = weights - np.maximum.reduceat(weights, first)[network.var_of]
    is_barred = np.logical_or.reduceat(has_others | (relative < -_WIDEST_SPREAD), first)
    favour = np.add.reduceat(degree, first) ** _FAVOUR * ~is_barred
    if not favour.any():
        return None
    trial = _random_forest(found.palette, favour, context.chains.random)
    share = len(trial.order) / np.count_nonzero(favour)
    if share < _LEAST_SHARE:
        return None
    clause_start = network.clauses.start[found.kept]
    ends = network.var_of[network.clauses.lits[[clause_start, clause_start + 1]] >> 1]
    crossed = found.kept[~is_barred[ends].any(axis=0) & (share >= _AMPLE_SHARE)]
    return ForestMoves(context, found.palette, np.exp(relative), favour, crossed)


class ForestMoves:
    """`favour` is each variable's odds of getting an early place in a forest, and 0 if it may have none."""

    def __init__(
        self, context: Context, palette: Palette, odds: np.ndarray, favour: np.ndarray, crossed: np.ndarray
    ) -> None:
        self.chains, self.crossed, self._palette, self._odds = context.chains, crossed, palette, odds.astype(np.float32)
        self._favour, self.cost = favour / favour.sum(), 0
        self._forests: tuple[np.ndarray, ...] = ()  # the sizes, and then each field of Forest, by forest
        self._scratch: dict[int, Scratch] = {}  # by word, as each may have its own thread

    def aim(self, context: Context) -> int:
        palette, favour = self._palette, self._favour
        if context.need is not None and (need := context.need**2 * (favour > 0)).any():
            favour = favour + need / need.sum()
        count = int(np.clip(_PLANTING_WORK // len(palette.rivals), _FEWEST_FORESTS, _MOST_FORESTS))
        orders, parents, clashes = zip(*(_random_forest(palette, favour, self.chains.random) for _ in range(count)))
        sizes = np.array([len(order) for order in orders])
        self._forests = (
            sizes,
            np.array([np.resize(order, len(favour)) for order in orders]),
            np.array(parents),
            np.array(clashes),
        )
        whole = _COST_OF_ATOM * len(self._odds) + len(palette.rivals)
        self.cost = int(_FORESTS_PER_STEP * whole * sizes.mean() / len(favour))
        return count * whole

    def step(self, word: int) -> None:
        network, state, seed = self.chains.network, self.chains.state[word], self.chains.seeds[word]
        if word not in self._scratch:
            odds, later = (np.empty((rows, LANES), np.float32) for rows in (network.n_atoms, network.cards().max()))
            self._scratch[word] = Scratch(odds, later, *np.empty((2, network.n_atoms), np.uint64))
        _recolour_some(self._palette, self._odds, self._forests, state, seed, self._scratch[word])


def _random_forest(palette: Palette, favour: np.ndarray, random: np.random.Generator) -> Forest:
    """Variables take turns to join, each with its neighbours."""
    n_vars, n_atoms = len(favour), len(palette.var_of)
    turns = np.argsort(-favour / random.standard_exponential(n_vars))[: np.count_nonzero(favour)]
    forest = Forest(
        np.empty(n_vars, np.int32), np.full(n_vars, _OUTSIDE, np.int32), np.full(n_atoms, _NO_ATOM, np.int32)
    )
    size = _plant(palette, turns, favour > 0, forest, np.arange(n_vars), *np.full((2, n_vars), -1))
    return forest._replace(order=forest.order[:size])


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
    """Fill in a forest, and return its size. The last three are scratch: a union-find, and marks on its roots."""
    order, parent, clash = forest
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
                if parent[child] == order[searched]:
                    _note_clash(palette, palette.rivals[entry], order[searched], clash)
            searched += 1
    return size


@helper
def _note_clash(palette: Palette, atom: int, parent: int, clash: np.ndarray) -> None:
    for rival in palette.rivals[palette.start[atom] : palette.start[atom + 1]]:
        if palette.var_of[rival] == parent:
            clash[atom] = rival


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
def _recolour_some(
    palette: Palette, own_odds: np.ndarray, forests: tuple, state: np.ndarray, seed: np.ndarray, scratch: Scratch
) -> None:
    sizes, orders, parents, clashes = forests
    for _ in range(_FORESTS_PER_STEP):
        number = random_below(seed, len(sizes))
        forest = Forest(orders[number, : sizes[number]], parents[number], clashes[number])
        _recolour(palette, own_odds, forest, state, seed, scratch)


@helper
def _recolour(
    palette: Palette, own_odds: np.ndarray, forest: Forest, state: np.ndarray, seed: np.ndarray, scratch: Scratch
) -> None:
    """A tree stays as it is in the chains where its odds underflow, which depends only on the blocks outside it."""
    (order, parent, clash), var_start, is_exact = forest, palette.var_start, scratch.is_exact
    for variable in order:
        is_exact[variable] = ALL
        for atom in range(np.uint64(var_start[variable]), np.uint64(var_start[variable + 1])):
            scratch.before[atom], state[atom] = state[atom], NONE
    for variable in order:
        for atom in range(var_start[variable], var_start[variable + 1]):
            taken = NONE
            for entry in range(np.uint64(palette.start[atom]), np.uint64(palette.start[atom + 1])):
                taken |= state[np.uint32(palette.rivals[entry])]
            lanes.store(scratch.odds, atom, lanes.choose(taken, 0.0, own_odds[atom]))
    for variable in order[::-1]:
        if parent[variable] != _ROOT:
            exact = _tell_parent(var_start[variable], var_start[variable + 1], clash, scratch)
            is_exact[parent[variable]] &= is_exact[variable] & exact
    for variable in order:
        if parent[variable] != _ROOT:
            is_exact[variable] = is_exact[parent[variable]]
        _draw(var_start[variable], var_start[variable + 1], clash, is_exact[variable], state, seed, scratch)


@helper
def _tell_parent(first: int, end: int, clash: np.ndarray, scratch: Scratch) -> np.uint64:
    """Multiply each rival's odds by the share of this block's that it leaves. Returns the chains still exact.

    That share is summed from both ends, since a subtraction would lose a small one.
    """
    odds, later = scratch.odds, scratch.later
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
def _draw(
    first: int, end: int, clash: np.ndarray, chains: np.uint64, state: np.ndarray, seed: np.ndarray, scratch: Scratch
) -> None:
    """Draw a block, given its parent. Its odds become their running totals."""
    odds, total = scratch.odds, lanes.spread(0.0)
    for atom in range(first, end):
        total = lanes.add_where(total, ~state[clash[atom]], lanes.load(odds, atom))  # _NO_ATOM is the spare
        lanes.store(odds, atom, total)
    draw, placed = lanes.multiply(lanes.uniform(random_key(seed)), total), NONE
    for atom in range(first, end):
        reached = lanes.below(draw, lanes.load(odds, atom))
        state[atom] = reached & ~placed & chains | scratch.before[atom] & ~chains
        placed = reached
