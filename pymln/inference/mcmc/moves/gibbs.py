"""Gibbs sweeps over 64 chains at a time, tallying conditional probabilities rather than samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Clauses, Network
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.lanes import ALL, BATCHES, LANES, NONE, false_in
from pymln.support.jit import as_int, helper, kernel
from pymln.support.prefetch import AHEAD, prefetch
from pymln.support.rng import random_key

FORBIDDEN = 1e30  # the penalty that makes a hard clause hard
NO_TALLY = np.empty((0, BATCHES), np.float32)
_SHORT = 3
_COST_OF_ATOM = 25


class Wiring(NamedTuple):
    """For each atom, the clauses that pull on it. Each pulls only in the chains where its other variables fail it.

    Atom a has four runs of entries, from entry_start[4 * a] on: soft short, soft long, hard short and hard long.
    A short clause's entry holds its two other literals. A long clause's holds its position and number in `long`,
    whose other literals are tracked by running products, so that a sweep stays linear in its length.
    """

    var_start: np.ndarray
    var_of: np.ndarray
    bias: np.ndarray  # float32[atom]
    entry_start: np.ndarray  # int64[4 * atom + 1]
    entries: np.ndarray  # int32[entry, 2]
    pull: np.ndarray  # float32[entry]: the weight, or 1 if hard; negated for a negative literal
    long_start: np.ndarray
    long_lits: np.ndarray


class Gibbs:
    """`cost` is the work of one sweep, in units of about a nanosecond."""

    def __init__(self, network: Network, weights: np.ndarray) -> None:
        start, lits = network.clauses
        is_long = np.diff(start) > _SHORT
        long = network.clauses.select(is_long) if is_long.any() else Clauses.join([])
        entry_start = np.zeros(4 * network.n_atoms + 2, np.int64)
        entries, pull = np.empty((len(lits), 2), np.int32), np.empty(len(lits), np.float32)
        _wire(start, lits, network.var_of, weights, entry_start, entries, pull)
        bias = weights[: network.n_atoms].astype(np.float32)
        self.wiring = Wiring(network.var_start, network.var_of, bias, entry_start, entries, pull, *long)
        self.cost = _COST_OF_ATOM * network.n_atoms + len(lits) + 3 * len(long.lits)
        self._largest_block = int(np.diff(network.var_start).max(initial=1))

    def sweep(
        self,
        state: np.ndarray,
        seed: np.ndarray,
        count: int,
        tally: np.ndarray = NO_TALLY,
        beta: float = 1.0,
        penalty: float = FORBIDDEN,
        move: bool = True,
    ) -> None:
        """Resample every variable `count` times, with soft weights times `beta` and hard ones at `penalty`."""
        products = np.empty(len(self.wiring.long_start), np.uint64), np.empty(len(self.wiring.long_lits), np.uint64)
        scratch = np.empty((2 * self._largest_block, LANES), np.float32)
        _sweep(*self.wiring, state, seed, count, tally, float(beta), float(penalty), move, *products, scratch)


@kernel
def _wire(
    start: np.ndarray,
    lits: np.ndarray,
    var_of: np.ndarray,
    weights: np.ndarray,
    entry_start: np.ndarray,
    entries: np.ndarray,
    pull: np.ndarray,
) -> None:
    """A counting sort: the first pass counts the entries of each run, and the second fills them in."""
    n_atoms = len(var_of)
    for filling in range(2):
        long_clause = long_position = 0
        for clause in range(len(start) - 1):
            first, last = start[clause], start[clause + 1]
            hard, is_long = n_atoms + clause >= len(weights), last - first > _SHORT
            weight = 1.0 if hard else weights[n_atoms + clause]
            for position in range(first, last if weight != 0 else first):
                literal = lits[position]
                run = 4 * (literal >> 1) + 2 * hard + is_long
                prefetch(entry_start, 4 * (lits[min(position + 2 * AHEAD, len(lits) - 1)] >> 1) + 2)
                if not filling:
                    entry_start[run + 2] += 1
                    continue
                coming = entry_start[4 * (lits[min(position + AHEAD, len(lits) - 1)] >> 1) + 1]
                prefetch(entries, coming)
                prefetch(pull, coming)
                left, right = long_position + position - first, long_clause
                if not is_long:
                    left = right = 2 * n_atoms  # the spare atom, which is always false
                    for other in range(first, last):
                        if other != position and var_of[lits[other] >> 1] != var_of[literal >> 1]:
                            left, right = right, as_int(lits[other])
                entry = entry_start[run + 1]
                entries[entry, 0], entries[entry, 1], pull[entry] = left, right, -weight if literal & 1 else weight
                entry_start[run + 1] = entry + 1
            long_clause, long_position = long_clause + is_long, long_position + is_long * (last - first)
        for run in range(2, len(entry_start) * (1 - filling)):
            entry_start[run] += entry_start[run - 1]


@helper
def _field(
    run: int,
    entry_start: np.ndarray,
    entries: np.ndarray,
    pull: np.ndarray,
    state: np.ndarray,
    earlier: np.ndarray,
    later: np.ndarray,
) -> object:
    total = lanes.spread(0.0)
    for entry in range(np.uint64(entry_start[run]), np.uint64(entry_start[run + 1])):
        failing = false_in(state, entries[entry, 0]) & false_in(state, entries[entry, 1])
        total = lanes.add_where(total, failing, pull[entry])
    for entry in range(np.uint64(entry_start[run + 1]), np.uint64(entry_start[run + 2])):
        failing = later[np.uint32(entries[entry, 0])] & earlier[np.uint32(entries[entry, 1])]
        total = lanes.add_where(total, failing, pull[entry])
    return total


@kernel
def _sweep(
    var_start: np.ndarray,
    var_of: np.ndarray,
    bias: np.ndarray,
    entry_start: np.ndarray,
    entries: np.ndarray,
    pull: np.ndarray,
    long_start: np.ndarray,
    long_lits: np.ndarray,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    tally: np.ndarray,
    beta: float,
    penalty: float,
    move: bool,
    earlier: np.ndarray,
    later: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for _ in range(count):
        for clause in range(len(long_start) - 1):
            earlier[clause] = beyond = failing = ALL
            for position in range(long_start[clause + 1] - 1, long_start[clause] - 1, -1):
                later[position] = beyond
                failing &= false_in(state, long_lits[position])
                if var_of[long_lits[max(position - 1, 0)] >> 1] != var_of[long_lits[position] >> 1]:
                    beyond = failing
        for variable in range(len(var_start) - 1):
            first, size = var_start[variable], var_start[variable + 1] - var_start[variable]
            soft = hard = lanes.spread(0.0)
            most = lanes.spread(-FORBIDDEN)
            for value in range(size):
                atom = first + value
                soft = lanes.add(_field(4 * atom, entry_start, entries, pull, state, earlier, later), bias[atom])
                hard = _field(4 * atom + 2, entry_start, entries, pull, state, earlier, later)
                if size > 1:
                    lanes.store(scratch, 2 * value, soft)
                    lanes.store(scratch, 2 * value + 1, hard)
                    most = lanes.larger(most, hard)
            draw = lanes.uniform(random_key(seed))
            if size == 1:
                against = lanes.add(lanes.multiply(soft, -beta), lanes.multiply(hard, -penalty))
                chance = lanes.divide(1.0, lanes.add(lanes.exp(against), 1.0))
                if move:
                    state[first] = lanes.below(draw, chance)
                if len(tally):
                    lanes.tally_into(tally, first, chance)
            else:
                top, total = lanes.spread(-np.inf), lanes.spread(0.0)
                for value in range(size):
                    broken = lanes.multiply(lanes.subtract(lanes.load(scratch, 2 * value + 1), most), penalty)
                    logit = lanes.add(lanes.multiply(lanes.load(scratch, 2 * value), beta), broken)
                    lanes.store(scratch, 2 * value, logit)
                    top = lanes.larger(top, logit)
                for value in range(size):
                    odds = lanes.exp(lanes.subtract(lanes.load(scratch, 2 * value), top))
                    total = lanes.add(total, odds)
                    lanes.store(scratch, 2 * value, odds)
                    lanes.store(scratch, 2 * value + 1, total)
                draw, scale, placed = lanes.multiply(draw, total), lanes.divide(1.0, total), NONE
                for value in range(size):
                    reached = lanes.below(draw, lanes.load(scratch, 2 * value + 1))
                    if move:
                        state[first + value] = reached & ~placed
                    placed = reached
                    if len(tally):
                        lanes.tally_into(tally, first + value, lanes.multiply(lanes.load(scratch, 2 * value), scale))
            for run in range(4 * first + 1, 4 * (first + size) * (len(long_lits) > 0), 2):
                for entry in range(entry_start[run], entry_start[run + 1]):
                    earlier[entries[entry, 1]] &= false_in(state, long_lits[entries[entry, 0]])
