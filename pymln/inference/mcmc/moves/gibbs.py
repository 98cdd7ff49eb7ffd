"""Gibbs sweeps over 64 chains at a time, tallying conditional probabilities rather than samples.

Each variable in turn is drawn from its law given all the others. A clause bears on an atom only in the chains where
its other variables leave it false. Those chains are found by bitwise ANDs, and the clause's weight is added in them to
the atom's field: the log-odds that the atom gains by being true.
Sources: Geman and Geman, "Stochastic relaxation, Gibbs distributions, and the Bayesian restoration of images", 1984;
for the tally, Gelfand and Smith, "Sampling-based approaches to calculating marginal densities", 1990.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pymln.grounding.network import Clauses, Network
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.lanes import ALL, BATCHES, LANES, NONE, false_in
from pymln.support.jit import as_int, helper, kernel
from pymln.support.prefetch import AHEAD, prefetch
from pymln.support.rng import random_key

FORBIDDEN = 1e30  # the penalty that makes a hard clause hard
NO_TALLY = np.empty((0, BATCHES), np.float32)
_LONGEST_SHORT = 3  # literals; a clause with more is long
_COST_OF_ATOM, _EXTRA_COST_OF_LONG_LITERAL = 25, 3

# An atom has an entry for each clause that it is in. `weight` is the clause's, or 1 if that is hard, and is negated if
# the literal is. `left` and `right` are the literals of the other variables; `position` and `clause` index Products.
_SHORT_ENTRY = np.dtype([("left", np.int32), ("right", np.int32), ("weight", np.float32)], align=True)
_LONG_ENTRY = np.dtype([("position", np.int32), ("clause", np.int32), ("weight", np.float32)], align=True)
# Its entries lie in four runs: the run of a kind of clause is _RUNS * atom + (_SOFT or _HARD) + (_SHORT or _LONG).
_RUNS, _SOFT, _HARD, _SHORT, _LONG = 4, 0, 2, 0, 1


class Entries(NamedTuple):
    """`short` and `long` are two views of the same memory, so that a sweep reads it straight through."""

    run_start: np.ndarray  # int64[run + 2]: run r is run_start[r]:run_start[r + 1]; the last is for building it
    short: np.ndarray  # _SHORT_ENTRY[entry]
    long: np.ndarray  # _LONG_ENTRY[entry]


class Products(NamedTuple):
    """Running ANDs over the long clauses, which keep a sweep linear in their length.

    Literals are sorted, so a sweep meets a clause's variables from left to right.
    """

    earlier: np.ndarray  # uint64[long clause]: the chains in which the variables already swept leave it false
    later: np.ndarray  # uint64[position]: the chains in which the variables after this literal's leave it false


class BlockScratch(NamedTuple):
    """Each is float32[atom of the block, lane]."""

    soft: np.ndarray  # its field from soft clauses and its own weight
    hard: np.ndarray  # its field from hard clauses
    odds: np.ndarray


class Settings(NamedTuple):
    beta: float
    penalty: float
    move: bool


class Gibbs:
    """`cost` is the work of one sweep, in units of about a nanosecond."""

    def __init__(self, network: Network, weights: np.ndarray) -> None:
        start, lits = network.clauses
        is_long = np.diff(start) > _LONGEST_SHORT
        long = network.clauses.select(is_long) if is_long.any() else Clauses.join([])
        short = np.empty(len(lits), _SHORT_ENTRY)
        entries = Entries(np.zeros(_RUNS * network.n_atoms + 2, np.int64), short, short.view(_LONG_ENTRY))
        _wire(network.clauses, network.var_of, weights, network.n_soft, entries)
        bias = weights[: network.n_atoms].astype(np.float32)
        # Plain tuples, which `_sweep` names again: Numba takes a microsecond more to accept NamedTuples from Python,
        # and that is as long as the whole sweep of a small network.
        self._wiring = network.var_start, network.var_of, bias, tuple(entries), tuple(long)
        self._n_long, self._n_long_literals = long.size, len(long.lits)
        self.cost = _COST_OF_ATOM * network.n_atoms + len(lits) + _EXTRA_COST_OF_LONG_LITERAL * len(long.lits)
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
        """Resample every variable `count` times, with soft weights times `beta` and hard ones at `penalty`.

        Each atom's conditional probabilities are added to `tally`. Without `move`, that is all that happens.
        """
        earlier, later = np.empty(self._n_long, np.uint64), np.empty(self._n_long_literals, np.uint64)
        tables = np.empty((len(BlockScratch._fields), self._largest_block, LANES), np.float32)
        _sweep(self._wiring, state, seed, count, tally, float(beta), float(penalty), move, earlier, later, tables)


@kernel
def _sweep(
    wiring: tuple,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    tally: np.ndarray,
    beta: float,
    penalty: float,
    move: bool,
    earlier: np.ndarray,
    later: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Draw each variable in turn, `count` times over.

    wiring          in          the variables; each atom's own weight, float32; Entries; and the long Clauses
    state           in and out  uint64[atom + 1]: one word of chains
    seed            in and out
    tally           in and out  float32[atom, batch], or NO_TALLY
    earlier, later  scratch     as in Products
    tables          scratch     float32[field of BlockScratch, atom of a block, lane]
    """
    var_start, var_of, bias, plain_entries, plain_long = wiring
    entries, long = Entries(*plain_entries), Clauses(*plain_long)
    settings, products = Settings(beta, penalty, move), Products(earlier, later)
    scratch = BlockScratch(soft=tables[0], hard=tables[1], odds=tables[2])
    for _ in range(count):
        _start_products(long, var_of, state, products)
        for variable in range(len(var_start) - 1):
            first, end = var_start[variable], var_start[variable + 1]
            if end - first == 1:
                soft, hard = _fields(entries, bias, first, state, products)
                _draw_boolean(first, soft, hard, settings, state, seed, tally)
            else:
                for atom in range(first, end):
                    soft, hard = _fields(entries, bias, atom, state, products)
                    lanes.store(scratch.soft, atom - first, soft)
                    lanes.store(scratch.hard, atom - first, hard)
                _draw_block(first, end - first, scratch, settings, state, seed, tally)
            if len(long.lits):
                _advance_products(entries, long.lits, first, end, state, earlier)


@helper
def _fields(entries: Entries, bias: np.ndarray, atom: int, state: np.ndarray, products: Products) -> tuple[Any, Any]:
    """Per chain, the soft weight that the atom gains by being true, and the number of hard clauses that it gains."""
    soft = _field(entries, _RUNS * atom + _SOFT, state, products)
    return lanes.add(soft, bias[atom]), _field(entries, _RUNS * atom + _HARD, state, products)


@helper
def _field(entries: Entries, run: int, state: np.ndarray, products: Products) -> Any:
    """Per chain, sum the weights of the clauses that other variables leave false, in a short run and its long one."""
    run_start, short, long = entries
    total = lanes.spread(0.0)
    for entry in range(np.uint64(run_start[run + _SHORT]), np.uint64(run_start[run + _SHORT + 1])):
        failing = false_in(state, short[entry].left) & false_in(state, short[entry].right)
        total = lanes.add_where(total, failing, short[entry].weight)
    for entry in range(np.uint64(run_start[run + _LONG]), np.uint64(run_start[run + _LONG + 1])):
        failing = products.later[np.uint32(long[entry].position)] & products.earlier[np.uint32(long[entry].clause)]
        total = lanes.add_where(total, failing, long[entry].weight)
    return total


@helper
def _draw_boolean(
    atom: int, soft: Any, hard: Any, settings: Settings, state: np.ndarray, seed: np.ndarray, tally: np.ndarray
) -> None:
    """The atom's chance is the logistic function of its fields."""
    draw = lanes.uniform(random_key(seed))
    against = lanes.add(lanes.multiply(soft, -settings.beta), lanes.multiply(hard, -settings.penalty))
    chance = lanes.divide(1.0, lanes.add(lanes.exp(against), 1.0))
    if settings.move:
        state[atom] = lanes.below(draw, chance)
    if len(tally):
        lanes.tally_into(tally, atom, chance)


@helper
def _draw_block(
    first: int,
    size: int,
    scratch: BlockScratch,
    settings: Settings,
    state: np.ndarray,
    seed: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Each chain takes the first atom at which the running total of the odds passes its draw."""
    total = _softmax_odds(size, scratch, settings)
    draw, scale = lanes.multiply(lanes.uniform(random_key(seed)), total), lanes.divide(1.0, total)
    running, placed = lanes.spread(0.0), NONE
    for value in range(size):
        odds = lanes.load(scratch.odds, value)
        running = lanes.add(running, odds)
        reached = lanes.below(draw, running)
        if settings.move:
            state[first + value] = reached & ~placed
        placed = reached
        if len(tally):
            lanes.tally_into(tally, first + value, lanes.multiply(odds, scale))


@helper
def _softmax_odds(size: int, scratch: BlockScratch, settings: Settings) -> Any:
    """Fill `scratch.odds` from the fields, with the largest at 1, and return their total."""
    soft, hard, odds = scratch
    # Hard fields count from the best one, so that the penalty does not swamp the soft fields of the atoms that tie.
    best_hard, top, total = lanes.spread(-FORBIDDEN), lanes.spread(-np.inf), lanes.spread(0.0)
    for value in range(size):
        best_hard = lanes.larger(best_hard, lanes.load(hard, value))
    for value in range(size):
        broken = lanes.multiply(lanes.subtract(lanes.load(hard, value), best_hard), settings.penalty)
        log_odds = lanes.add(lanes.multiply(lanes.load(soft, value), settings.beta), broken)
        lanes.store(odds, value, log_odds)
        top = lanes.larger(top, log_odds)
    for value in range(size):
        relative = lanes.exp(lanes.subtract(lanes.load(odds, value), top))
        lanes.store(odds, value, relative)
        total = lanes.add(total, relative)
    return total


@helper
def _start_products(long: Clauses, var_of: np.ndarray, state: np.ndarray, products: Products) -> None:
    """Set the products for a sweep that has met no variable yet."""
    start, lits = long
    for clause in range(len(start) - 1):
        products.earlier[clause] = beyond_variable = failing = ALL
        for position in range(start[clause + 1] - 1, start[clause] - 1, -1):
            products.later[position] = beyond_variable
            failing &= false_in(state, lits[position])
            if var_of[lits[max(position - 1, 0)] >> 1] != var_of[lits[position] >> 1]:
                beyond_variable = failing


@helper
def _advance_products(
    entries: Entries, long_lits: np.ndarray, first: int, end: int, state: np.ndarray, earlier: np.ndarray
) -> None:
    """Take the new values of the atoms first:end into the products of their long clauses, soft and hard."""
    for run in range(_RUNS * first + _LONG, _RUNS * end, _HARD - _SOFT):
        for place in range(entries.run_start[run], entries.run_start[run + 1]):
            entry = entries.long[place]
            earlier[entry.clause] &= false_in(state, long_lits[entry.position])


@kernel
def _wire(clauses: Clauses, var_of: np.ndarray, weights: np.ndarray, n_soft: int, entries: Entries) -> None:
    """Fill `entries`, whose `run_start` is all zeros, by a counting sort of the literals. Weights of 0 are left out.

    The size of run r is counted at run_start[r + 2]. Summing up then leaves its start at run_start[r + 1], and filling
    the run moves that on to its end, which is the start of the next.
    """
    _count_entries(clauses, weights[len(var_of) :], n_soft, entries.run_start)
    for run in range(1, len(entries.run_start)):
        entries.run_start[run] += entries.run_start[run - 1]
    _fill_entries(clauses, var_of, weights[len(var_of) :], n_soft, entries)


@helper
def _count_entries(clauses: Clauses, soft_weight: np.ndarray, n_soft: int, run_start: np.ndarray) -> None:
    start, lits = clauses
    for clause in range(len(start) - 1):
        if clause < n_soft and soft_weight[clause] == 0:
            continue
        kind = _kind_of_run(clause >= n_soft, start[clause + 1] - start[clause] > _LONGEST_SHORT)
        for position in range(start[clause], start[clause + 1]):
            prefetch(run_start, _first_run(lits, position + 2 * AHEAD) + 2)
            run_start[_RUNS * (lits[position] >> 1) + kind + 2] += 1


@helper
def _fill_entries(clauses: Clauses, var_of: np.ndarray, soft_weight: np.ndarray, n_soft: int, entries: Entries) -> None:
    (start, lits), (run_start, short, long) = clauses, entries
    long_clause = long_start = 0  # where this clause is among the long ones
    for clause in range(len(start) - 1):
        first, end = start[clause], start[clause + 1]
        is_hard, is_long = clause >= n_soft, end - first > _LONGEST_SHORT
        weight, kind = 1.0 if is_hard else soft_weight[clause], _kind_of_run(is_hard, is_long)
        if weight != 0:
            for position in range(first, end):
                prefetch(run_start, _first_run(lits, position + 2 * AHEAD) + 2)
                prefetch(short, run_start[_first_run(lits, position + AHEAD) + 1])
                run = _RUNS * (lits[position] >> 1) + kind
                entry = run_start[run + 1]
                run_start[run + 1] = entry + 1
                short[entry].weight = -weight if lits[position] & 1 else weight
                if is_long:
                    long[entry].position, long[entry].clause = long_start + position - first, long_clause
                else:
                    short[entry].left, short[entry].right = _other_literals(lits, var_of, first, end, position)
        if is_long:
            long_clause, long_start = long_clause + 1, long_start + end - first


@helper
def _other_literals(lits: np.ndarray, var_of: np.ndarray, first: int, end: int, position: int) -> tuple[int, int]:
    """The literals in first:end of other variables than that at `position`, padded with the spare, false atom."""
    left = right = 2 * len(var_of)
    for other in range(first, end):
        if other != position and var_of[lits[other] >> 1] != var_of[lits[position] >> 1]:
            left, right = right, as_int(lits[other])
    return left, right


@helper
def _kind_of_run(is_hard: bool, is_long: bool) -> int:
    return (_HARD if is_hard else _SOFT) + (_LONG if is_long else _SHORT)


@helper
def _first_run(lits: np.ndarray, position: int) -> int:
    """Of the atom at a position that may be past the end, for prefetching."""
    return _RUNS * (lits[min(position, len(lits) - 1)] >> 1)
