"""Proposing to flip atoms, and accepting or rejecting that, in all the chains of a word at once.

A move notes which atoms would flip in which chains, with the log of its Hastings ratio and of the atoms' own weights.
`decide` adds the change in the clauses, except those that the move keeps true by construction. That is the dear part,
so most proposals must first pass Metropolis' test on a share of what is known, and the second test makes up for it.
Sources: Hastings, "Monte Carlo sampling methods using Markov chains and their applications", 1970; Christen and Fox,
"Markov chain Monte Carlo using an approximation", 2005.
"""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from pymln.grounding.networks.network import Clauses, Network
from pymln.grounding.relations.indexing import offsets
from pymln.inference.constraints.structure import Structure
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.implicit.wedges import (
    Graph,
    Wedges,
    mended,
    note,
    refresh_wedges,
    weight_of,
    without_partitions,
    work_of,
)
from pymln.inference.mcmc.lanes import ALL, LANES, NONE, false_in
from pymln.inference.mcmc.moves.move import Context
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_key

ONE = np.uint64(1)
_SCREENED_SHARE = 0.25  # of the known gain
_UNSCREENED_ONE_IN = 16  # since the clauses may repay far more than the atoms lose
_LONG = -1
_WORK_OF_DECISION, _WORK_OF_ATOM, _WORK_OF_ENTRY, _WORK_OF_GAIN = 100, 8, 4, 8
_WORK_PER_CALL = 50_000_000
_LISTINGS, _EVEN_LISTINGS = 2, 1  # of a start on average by its need, and of each regardless
_MEMORY = 0.75  # of the running mean of a step's work

# An atom has an entry for each clause that it is in. `left` and `right` are the clause's other literals, padded with
# the spare, false atom; or `left` is _LONG.
_ENTRY = np.dtype([("left", np.int32), ("right", np.int32), ("clause", np.int32)], align=True)
_wirings: WeakKeyDictionary[Structure, dict[type, tuple[np.ndarray, np.ndarray]]] = WeakKeyDictionary()


class Judge(NamedTuple):
    """The weights, and the clauses that a move may change."""

    entry_start: np.ndarray  # int64[literal + 1]
    entries: np.ndarray  # _ENTRY[entry]
    clauses: Clauses
    atom_weight: np.ndarray  # float64[atom]
    soft_weight: np.ndarray  # float64[soft clause]


class Proposal(NamedTuple):
    """All zeros between proposals, but for `work`."""

    flips: np.ndarray  # uint64[atom + 1]: the chains in which it would flip
    atoms: np.ndarray  # int32: a list of those that would flip in any
    size: np.ndarray  # int64[1]: of that list
    gain: np.ndarray  # float64[lane]: the log of the ratio that Metropolis' test takes
    rounded: np.ndarray  # float32[1, lane]: scratch
    work: np.ndarray  # int64[1]: a running total
    wedges: Wedges | None  # for the implicit triangles that the move may change; never zeros

    @staticmethod
    def empty(n_atoms: int, graph: Graph | None = None) -> Proposal:
        size, work = np.zeros((2, LANES), np.int64)[:, :1]  # a cache line apart from those of other threads
        flips, atoms = np.zeros(n_atoms + 1, np.uint64), np.zeros(n_atoms + 1, np.int32)
        wedges = Wedges.on(graph) if graph else None
        return Proposal(flips, atoms, size, np.zeros(LANES), np.zeros((1, LANES), np.float32), work, wedges)


class ProposingMove:
    """A move whose step is a fixed number of proposals. `kept` lists the hard clauses that it never breaks.

    The work of a proposal depends on the chains' states, so `cost` follows what the last few steps took.
    """

    keeps_partitions = False  # whether it never breaks those of implicit triangles

    def __init__(self, context: Context, kept: np.ndarray, proposals: int, likely_cost: float) -> None:
        self.chains, self.kept, self.proposals = context.chains, kept, proposals
        self.crossed = kept
        network, weights = self.chains.network, np.ascontiguousarray(context.weights, np.float64)
        wirings, key = _wirings.setdefault(context.structure, {}), type(self) if len(kept) else ProposingMove
        if key not in wirings:
            wirings[key] = _wiring(network, kept)
        self.judge = Judge(*wirings[key], network.clauses, weights[: network.n_atoms], weights[network.n_atoms :])
        self._graph = context.gibbs.graph
        if self._graph and self.keeps_partitions:
            self._graph = without_partitions(self._graph)
        self.expect(likely_cost)
        self._scratch: dict[int, tuple[Proposal, Any]] = {}  # by word, as each may have its own thread

    def expect(self, cost: float) -> None:
        self._work = np.full(len(self.chains.state), float(cost))

    @property
    def cost(self) -> int:
        return 1 + int(self._work.mean())

    def step(self, word: int) -> None:
        if word not in self._scratch:
            self._scratch[word] = Proposal.empty(self.chains.network.n_atoms, self._graph), self.new_scratch()
        proposal, scratch = self._scratch[word]
        proposal.work[0], per_call = 0, 1 + int(self.proposals * _WORK_PER_CALL / (1 + self._work[word]))
        if proposal.wedges:
            refresh_wedges(proposal.wedges, self.chains.state[word])
        for first in range(0, self.proposals, per_call):
            end = min(first + per_call, self.proposals)
            self.propose(self.chains.state[word], self.chains.seeds[word], first, end, proposal, scratch)
        self._work[word] = _MEMORY * self._work[word] + (1 - _MEMORY) * proposal.work[0]

    def new_scratch(self) -> Any:
        return None

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: Any
    ) -> None:
        """Make the proposals first:end of a step."""
        raise NotImplementedError


def listed_by_need(starts: np.ndarray, need: np.ndarray) -> np.ndarray:
    """A list to draw the starts of proposals from, in which those with more `need` come more often."""
    share = need / need.mean() if need.any() else need
    return np.repeat(starts, _EVEN_LISTINGS + np.rint(_LISTINGS * share).astype(np.int64))


@helper
def most_chains(seed: np.ndarray) -> np.uint64:
    """Three in four. If all took a proposal that they share, they would move in step, and their errors seem small."""
    return random_key(seed) | random_key(seed)


@helper
def first_lane(chains: np.uint64) -> int:
    return as_int(trailing_zeros(chains))  # type: ignore[call-arg]


@helper
def last_at_most(rising: np.ndarray, first: int, end: int, value: float) -> int:
    """Bisect rising[first:end]; `first` if all are greater."""
    count = end - first
    while count > 1:
        half = count >> 1
        first += half * (rising[np.uint64(first + half)] <= value)
        count -= half
    return first


@helper
def flip(proposal: Proposal, atom: int, chains: np.uint64) -> None:
    """Add an atom to the proposal, in some chains."""
    if chains and not proposal.flips[atom]:
        proposal.atoms[proposal.size[0]] = atom
        proposal.size[0] += 1
    proposal.flips[atom] |= chains


@helper
def weigh_atoms(judge: Judge, proposal: Proposal, state: np.ndarray) -> None:
    """Add the atoms' own weights to the gain, for a move that has not counted them."""
    for atom in proposal.atoms[: proposal.size[0]]:
        if atom < len(judge.atom_weight) and judge.atom_weight[atom] != 0:
            flips = proposal.flips[atom]
            _add_gain(proposal, flips & ~state[atom], flips & state[atom], judge.atom_weight[atom])


@helper
def decide(
    judge: Judge, proposal: Proposal, state: np.ndarray, chains: np.uint64, seed: np.ndarray, dearness: int = 1
) -> np.uint64:
    """Those of `chains` that accept the proposal. `commit` must follow.

    A proposal skips the first test `dearness` times less often. That number may not depend on the state.
    """
    proposal.work[0] += _WORK_OF_DECISION + _WORK_OF_ATOM * proposal.size[0]
    chains &= ~proposal.flips[-1]  # the spare atom stands for links that are known
    if len(judge.entries) or proposal.wedges is not None:
        if random_below(seed, _UNSCREENED_ONE_IN * dearness):
            chains &= _metropolis(proposal, _SCREENED_SHARE, seed)
        for atom in proposal.atoms[: proposal.size[0]]:
            if proposal.flips[atom] & chains:
                chains = _weigh_clauses(judge, proposal, state, atom, chains)
        chains = _weigh_wedges(proposal.wedges, proposal, state, chains)
    return chains & _metropolis(proposal, 1.0, seed)


@helper
def _weigh_wedges(wedges: Wedges | None, proposal: Proposal, state: np.ndarray, chains: np.uint64) -> np.uint64:
    """Add the change in the soft triangles to the gain. Returns the chains that end with no hard one broken.

    The links are flipped one after another, and then back; `commit` notes where they end.
    """
    if wedges is None:
        return chains
    if not chains:
        return NONE
    atoms, gain = proposal.atoms[: proposal.size[0]], proposal.gain.reshape(1, LANES)
    soft, hard = lanes.load(gain, 0), lanes.spread_like(gain, 0.0)
    for atom in atoms:
        flips, weight = proposal.flips[atom] & chains, weight_of(wedges, atom)
        if flips and weight:
            fewer = mended(wedges, atom)
            fewer = lanes.choose(state[atom], lanes.multiply(fewer, -1.0), fewer)
            if weight == np.inf:
                hard = lanes.add_where(hard, flips, fewer)
            else:
                soft = lanes.add_where(soft, flips, lanes.multiply(fewer, weight))
            state[atom] ^= flips
            note(wedges, atom, state)
            proposal.work[0] += work_of(wedges, atom)
    for atom in atoms:
        state[atom] ^= proposal.flips[atom] & chains if weight_of(wedges, atom) else NONE
    lanes.store(gain, 0, soft)
    return chains & ~lanes.below(hard, 0.0)


@helper
def commit(proposal: Proposal, state: np.ndarray, accepted: np.uint64) -> None:
    """Make the flips in the chains `accepted`, and clear the proposal."""
    for atom in proposal.atoms[: proposal.size[0]]:
        state[atom] ^= proposal.flips[atom] & accepted
        note(proposal.wedges, atom, state)
        proposal.flips[atom] = NONE
    proposal.size[0] = 0
    for lane in range(LANES):
        proposal.gain[lane] = 0.0


@helper
def _metropolis(proposal: Proposal, share: float, seed: np.ndarray) -> np.uint64:
    """The chains that pass the test on a share of their gain, which is then taken out of it."""
    gain, rounded = proposal.gain, proposal.rounded
    for lane in range(LANES):
        rounded[0, lane] = share * gain[lane]
        gain[lane] *= 1 - share
    return lanes.below(lanes.log(lanes.uniform(random_key(seed))), lanes.load(rounded, 0))


@helper
def _add_gain(proposal: Proposal, winners: np.uint64, losers: np.uint64, weight: float) -> None:
    gain = proposal.gain
    for lane in range(LANES):
        bit = ONE << np.uint64(lane)
        gain[lane] += (weight if winners & bit else 0.0) - (weight if losers & bit else 0.0)
    proposal.work[0] += _WORK_OF_GAIN


@helper
def _weigh_clauses(judge: Judge, proposal: Proposal, state: np.ndarray, atom: int, chains: np.uint64) -> np.uint64:
    """Add the change in an atom's soft clauses to the gain. Returns the chains in which it breaks no hard one.

    In each chain, a clause is counted at the lowest of its atoms that flip there.
    """
    flips, flipping = proposal.flips, proposal.flips[atom]
    for literal in range(2 * atom, 2 * atom + 2):
        was_false = false_in(state, literal)
        for place in range(np.uint64(judge.entry_start[literal]), np.uint64(judge.entry_start[literal + 1])):
            entry = judge.entries[place]
            before, after = was_false & flipping, ~was_false & flipping
            if entry.left != _LONG:
                before, after = _with_literal(before, after, entry.left, literal, state, flips)
                before, after = _with_literal(before, after, entry.right, literal, state, flips)
            else:
                for position in range(judge.clauses.start[entry.clause], judge.clauses.start[entry.clause + 1]):
                    before, after = _with_literal(before, after, judge.clauses.lits[position], literal, state, flips)
                    proposal.work[0] += _WORK_OF_ENTRY
            if (before | after) & chains:
                if entry.clause < len(judge.soft_weight):
                    _add_gain(proposal, before, after, judge.soft_weight[entry.clause])
                else:
                    chains &= ~after
    proposal.work[0] += _WORK_OF_ENTRY * (judge.entry_start[2 * atom + 2] - judge.entry_start[2 * atom])
    return chains


@helper
def _with_literal(
    before: np.uint64, after: np.uint64, other: int, own: int, state: np.ndarray, flips: np.ndarray
) -> tuple[np.uint64, np.uint64]:
    """Narrow the chains in which a clause is false before, and after, by one more of its literals."""
    was_false, flipping = false_in(state, other), flips[np.uint32(other >> 1)]
    counted_here = ~flipping if other < own else ALL
    return before & was_false & counted_here, after & (was_false ^ flipping) & counted_here


def _wiring(network: Network, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_judged = np.ones(network.clauses.size, bool)
    is_judged[kept] = False
    judged = network.clauses.select(is_judged) if len(kept) else network.clauses
    entry_start = offsets(np.bincount(judged.lits, minlength=2 * network.n_atoms))
    entries = np.empty(len(judged.lits), _ENTRY)
    _fill_entries(judged, np.flatnonzero(is_judged), entry_start[:-1].copy(), entries)
    return entry_start, entries


@kernel
def _fill_entries(clauses: Clauses, number: np.ndarray, next_entry: np.ndarray, entries: np.ndarray) -> None:
    """`number` is each clause's in the network. In and out: next_entry[literal]."""
    (start, lits), spare = clauses, len(next_entry)
    for clause in range(len(number)):
        first, length = start[clause], start[clause + 1] - start[clause]
        for place in range(length):
            entry = entries[next_entry[lits[first + place]]]
            next_entry[lits[first + place]] += 1
            entry.clause = number[clause]
            entry.left = _LONG if length > 3 else lits[first + (place + 1) % length] if length > 1 else spare
            entry.right = lits[first + (place + 2) % length] if length > 2 else spare
