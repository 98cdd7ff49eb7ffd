"""Swaps, cycles and paths under a one-to-one constraint.

A row gives up its column and draws another, guided by the weights. That column's owner goes next, and so on, until one
takes a free column or none. A move may also have a set length, and its last row must then take the first one's column:
with two rows, that is a swap. The same rows in the opposite order undo a move, which gives the Hastings ratio.

The guide scales the columns as in Sinkhorn's iteration, so that one which every row likes is not drawn too often.
Source for that: Sinkhorn, "A relationship between arbitrary positive matrices and doubly stochastic matrices", 1964.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.constraints.one_to_one import NOTHING, Matrix, OneToOne
from pymln.inference.mcmc.lanes import LANES, NONE
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.moves.proposals import (
    ONE,
    Judge,
    Proposal,
    ProposingMove,
    commit,
    decide,
    first_lane,
    flip,
    last_at_most,
)
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

_UNLIMITED = 1 << 30
_LENGTHS = (2, 2, 2, 3, 4, 6, _UNLIMITED, _UNLIMITED)
_SCALINGS, _MOST_SCALING_WORK = 100, 2_000_000  # the second counts cells
_LEAST_ODDS = 1e-6  # beside a row's favourite, so that sums without that one keep their digits
_FREE = _NO_CELL = -1
_WORK_OF_HOP, _LIKELY_HOPS = 30, 3


class Guide(NamedTuple):
    """float64[cell]. A row that leaves cell a draws cell b with the chance exp(log_odds[b] - log_others[a])."""

    weight: np.ndarray
    odds: np.ndarray
    before: np.ndarray  # the total odds of the earlier cells of its row
    log_odds: np.ndarray
    log_others: np.ndarray


class Assignments(NamedTuple):
    cell: np.ndarray  # int32[lane, row]
    owner: np.ndarray  # int32[lane, column]: a row, or _FREE
    path: np.ndarray  # int32[lane, hop]: the cells that the present proposal would take
    length: np.ndarray  # int64[lane]
    on_path: np.ndarray  # bool[row]: false between uses


def offer(context: Context) -> Cycles:
    assert context.structure.one_to_one
    return Cycles(context, context.structure.one_to_one)


class Cycles(ProposingMove):
    def __init__(self, context: Context, found: OneToOne) -> None:
        self._matrix, n_rows = found.matrix, len(found.matrix.start) - 1
        self._guide = _guide(found.matrix, context.weights)
        per_proposal = LANES * _LIKELY_HOPS * _WORK_OF_HOP
        proposals = max(n_rows, min(context.gibbs.cost // per_proposal, len(found.matrix.atom)))
        super().__init__(context, found.kept, proposals, proposals * per_proposal)

    def new_scratch(self) -> Assignments:
        n_rows, n_columns = len(self._matrix.start) - 1, int(self._matrix.column.max()) + 1
        cell, owner, path = (np.zeros((LANES, count), np.int32) for count in (n_rows, n_columns, n_rows))
        return Assignments(cell, owner, path, np.zeros(LANES, np.int64), np.zeros(n_rows, bool))

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: Assignments
    ) -> None:
        _reassign(self._matrix, self._guide, self.judge, state, seed, end - first, proposal, scratch)


def _guide(matrix: Matrix, weights: np.ndarray) -> Guide:
    first, row, taken = matrix.start[:-1], matrix.row, matrix.column != NOTHING
    weight = np.where(taken, weights[matrix.atom], 0.0)
    column = np.where(taken, matrix.column, matrix.column.max() + 1)
    price = np.zeros(column.max() + 1)
    for _ in range(min(_SCALINGS, 1 + _MOST_SCALING_WORK // len(row))):
        value = weight - price[column]
        odds = np.exp(value - np.maximum.reduceat(value, first)[row]) + _LEAST_ODDS
        demand = np.bincount(column, taken * odds / np.add.reduceat(odds, first)[row])
        price = np.maximum(price + np.log(np.maximum(demand, _LEAST_ODDS)), 0)
    before = np.cumsum(odds) - odds
    return Guide(
        weight, odds, before - before[first][row], np.log(odds), np.log(np.add.reduceat(odds, first)[row] - odds)
    )


@kernel
def _reassign(
    matrix: Matrix,
    guide: Guide,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
    now: Assignments,
) -> None:
    """Make `count` proposals. A path is undone from its other end, so each chain draws its own first row, uniformly."""
    _read_assignments(matrix, state, now)
    proposal.work[0] += len(matrix.atom) + LANES * len(matrix.start)
    for _ in range(count):
        length, chains = _LENGTHS[random_below(seed, len(_LENGTHS))], NONE
        for lane in range(LANES):
            row = random_below(seed, len(matrix.start) - 1)
            if _draw_path(matrix, guide, lane, row, length, proposal, now, seed):
                chain = ONE << np.uint64(lane)
                chains |= chain
                for new in now.path[lane, : now.length[lane]]:
                    for cell in (new, now.cell[lane, matrix.row[new]]):
                        if matrix.atom[cell] != NOTHING:
                            flip(proposal, matrix.atom[cell], chain)
        accepted = decide(judge, proposal, state, chains, seed)
        commit(proposal, state, accepted)
        while accepted:
            lane, accepted = first_lane(accepted), accepted & (accepted - ONE)
            given_up = matrix.column[now.cell[lane, matrix.row[now.path[lane, 0]]]]
            if given_up != NOTHING:
                now.owner[lane, given_up] = _FREE
            for cell in now.path[lane, : now.length[lane]]:
                _take(matrix, lane, cell, now)


@helper
def _read_assignments(matrix: Matrix, state: np.ndarray, now: Assignments) -> None:
    for lane in range(LANES):
        for column in range(now.owner.shape[1]):
            now.owner[lane, column] = _FREE
        for row in range(len(matrix.start) - 1):
            now.cell[lane, row] = matrix.start[row]  # NOTHING, if the row may take that
    for cell in range(len(matrix.atom)):
        chains = state[matrix.atom[cell]] if matrix.atom[cell] != NOTHING else NONE
        while chains:
            _take(matrix, first_lane(chains), cell, now)
            chains &= chains - ONE


@helper
def _take(matrix: Matrix, lane: int, cell: int, now: Assignments) -> None:
    now.cell[lane, matrix.row[cell]] = cell
    if matrix.column[cell] != NOTHING:
        now.owner[lane, matrix.column[cell]] = matrix.row[cell]


@helper
def _draw_path(
    matrix: Matrix,
    guide: Guide,
    lane: int,
    first: int,
    length: int,
    proposal: Proposal,
    now: Assignments,
    seed: np.ndarray,
) -> bool:
    """Fill in one chain's path from the row `first`, and its gain. Returns whether the path came to a proper end."""
    path, given_up = now.path[lane], matrix.column[now.cell[lane, first]]
    row, hops, gain, ended = first, 0, 0.0, False
    while not ended and not now.on_path[row]:
        old, is_forced = now.cell[lane, row], hops + 1 == length
        new = _cell_at(matrix, row, given_up) if is_forced else _draw_other(matrix, guide, row, old, seed)
        if new == _NO_CELL:
            break
        path[hops], now.on_path[row] = new, True
        hops += 1
        gain += guide.weight[new] - guide.weight[old] + _log_chance(guide, new, old)
        if is_forced:  # in the opposite move, it is the second row that has no choice
            gain -= _log_chance(guide, path[1], now.cell[lane, matrix.row[path[1]]])
        else:
            gain -= _log_chance(guide, old, new)
        row = _FREE if matrix.column[new] == NOTHING else as_int(now.owner[lane, matrix.column[new]])
        ended = row in (_FREE, first)
    for cell in path[:hops]:
        now.on_path[matrix.row[cell]] = False
    proposal.gain[lane], now.length[lane] = gain, hops
    proposal.work[0] += _WORK_OF_HOP * hops
    return ended


@helper
def _log_chance(guide: Guide, old: int, new: int) -> float:
    return guide.log_odds[new] - guide.log_others[old]


@helper
def _draw_other(matrix: Matrix, guide: Guide, row: int, old: int, seed: np.ndarray) -> int:
    last = matrix.start[row + 1] - 1
    point = random_fraction(seed) * (guide.before[last] + guide.odds[last] - guide.odds[old])
    point += guide.odds[old] * (point >= guide.before[old])
    new = last_at_most(guide.before, matrix.start[row], last + 1, point)
    return _NO_CELL if new == old else new


@helper
def _cell_at(matrix: Matrix, row: int, column: int) -> int:
    cell = last_at_most(matrix.column, matrix.start[row], matrix.start[row + 1], column)
    return cell if matrix.column[cell] == column and column != NOTHING else _NO_CELL
