"""Moving a group of records from one cluster to another, where transitivity is soft, directed or partial.

The groups are fixed beforehand: each record, and the nodes of an average-linkage tree on the links' weights. Take a
group and two records outside it, of which the second may be nobody. Wherever the rows of those two differ, flip the
group's links. If the group was with one of them, it is now with the other. Neither row changes, so the move is its own
reverse, and it is the same few bit operations in all chains. A directed relation moves its rows, its columns or both.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.constraints.transitivity import Links, Relations
from pymln.inference.mcmc.lanes import ALL, NONE, false_in
from pymln.inference.mcmc.moves.group_tree import Groups, linkage_groups
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.moves.proposals import (
    Judge,
    Proposal,
    ProposingMove,
    commit,
    decide,
    flip,
    listed_by_need,
    most_chains,
    weigh_atoms,
)
from pymln.inference.mcmc.moves.rankings import restart_rankings
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below

_NOBODY = -1
_ROWS, _COLUMNS, _BOTH = 1, 2, 3  # ways to move, as bits
_MOST_RIVALS = 4  # a record is the one with the heaviest link, or the lightest, of up to so many drawn at random
_LIGHTEST_ONE_IN = 4
_WITNESSES, _UNWITNESSED_ONE_IN = 6, 16
_FEWEST_PROPOSALS, _LIKELY_SWEEPS = 32, 4
_WORK_OF_CHOICE, _WORK_OF_ENTRY = 400, 4


class Scratch(NamedTuple):
    """Zeros between uses."""

    inside: np.ndarray  # bool[record]
    rows: np.ndarray  # uint64[which of the two records, outgoing, record]: the chains in which they are linked
    is_known: np.ndarray  # bool[which of the two records, record]: whether `rows` has been filled in


def offer(context: Context) -> GroupMoves:
    assert context.structure.loose_relations
    return GroupMoves(context, context.structure.loose_relations)


class GroupMoves(ProposingMove):
    def __init__(self, context: Context, relations: Relations) -> None:
        self._links, self._weight = relations.links, relations.links.weights(context.weights)
        self._groups = self._tree = linkage_groups(relations, self._weight)
        proposals = max(_FEWEST_PROPOSALS, len(self._groups.first))
        super().__init__(context, np.empty(0, np.int64), proposals, _LIKELY_SWEEPS * context.gibbs.cost)

    def aim(self, context: Context) -> int:
        """Draw groups by the mean need of their records, and restart the chains that they would take long to free."""
        if context.need is None:
            return 0
        records, first, end = self._tree
        running = np.append(0, np.cumsum(self._links.totals(context.need[self.chains.network.var_of])[records]))
        listed = listed_by_need(np.arange(len(first)), (running[end] - running[first]) / (end - first))
        self._groups = Groups(records, first[listed], end[listed])
        return restart_rankings(context, self._links)

    def new_scratch(self) -> Scratch:
        count = self._links.n_records
        return Scratch(np.zeros(count, bool), np.zeros((2, 2, count), np.uint64), np.zeros((2, count), bool))

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: Scratch
    ) -> None:
        _move_groups(self._links, self._weight, self._groups, self.judge, state, seed, end - first, proposal, scratch)


@kernel
def _move_groups(
    links: Links,
    weight: np.ndarray,
    groups: Groups,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
    scratch: Scratch,
) -> None:
    for _ in range(count):
        group = random_below(seed, len(groups.first))
        members = groups.records[groups.first[group] : groups.end[group]]
        for member in members:
            scratch.inside[member] = True
        lead, fellow = members[random_below(seed, len(members))], members[random_below(seed, len(members))]
        one = _draw_outsider(links, weight, lead, scratch.inside, seed)
        other = _draw_outsider(links, weight, lead, scratch.inside, seed) if random_below(seed, 2) else _NOBODY
        ways = 1 + min(random_below(seed, 4), 2) if links.is_directed[lead] else _BOTH  # half of the time, both
        proposal.work[0] += _WORK_OF_CHOICE + len(members)
        # These tests spare hopeless proposals. Each gives the same answer after the move.
        chains = most_chains(seed) if one != _NOBODY and one != other else NONE
        if len(members) > 1 and lead != fellow:
            chains &= _linked(links, state, lead, fellow, _BOTH)
        if chains and other != _NOBODY:
            chains &= ~_linked(links, state, one, other, _BOTH)
        if chains:
            _propose(links, state, members, lead, one, other, ways, chains, proposal, scratch, seed)
            chains = _is_with_one(links, state, lead, one, other, ways, chains, proposal)
            for _ in range(_WITNESSES if random_below(seed, _UNWITNESSED_ONE_IN * len(members)) else 0):
                if not chains:
                    break
                witness = _draw_outsider(links, weight, lead, scratch.inside, seed)
                chains &= ~_is_held_back(links, state, lead, one, witness, proposal)
            if chains:
                weigh_atoms(judge, proposal, state)
                chains = decide(judge, proposal, state, chains, seed, len(members))
            commit(proposal, state, chains)
        for member in members:
            scratch.inside[member] = False


@helper
def _draw_outsider(links: Links, weight: np.ndarray, record: int, inside: np.ndarray, seed: np.ndarray) -> int:
    """A neighbour outside the group, or _NOBODY if there is none."""
    first, degree = links.start[record], links.start[record + 1] - links.start[record]
    n_outside = 0
    for entry in range(first, first + degree):
        n_outside += not inside[links.neighbour[entry]]
    best, rivals = _NOBODY, 1 + random_below(seed, _MOST_RIVALS) if n_outside else 0
    sign = 1 if random_below(seed, _LIGHTEST_ONE_IN) else -1
    while rivals:
        entry = first + random_below(seed, degree)
        if not inside[links.neighbour[entry]]:
            rivals -= 1
            if best == _NOBODY or sign * weight[entry] > sign * weight[best]:
                best = entry
    return _NOBODY if best == _NOBODY else as_int(links.neighbour[best])


@helper
def _way(links: Links, entry: int) -> int:
    return _ROWS if links.outgoing[entry] else _COLUMNS


@helper
def _linked(links: Links, state: np.ndarray, record: int, other: int, ways: int) -> np.uint64:
    """The chains in which two records are linked in all of these ways that have an atom, if any has."""
    chains, has_atom = ALL, False
    for entry in range(links.start[record], links.start[record + 1]):
        if links.neighbour[entry] == other and _way(links, entry) & ways:
            chains, has_atom = chains & ~false_in(state, links.literal[entry]), True
    return chains if has_atom else NONE


@helper
def _is_with_one(
    links: Links, state: np.ndarray, lead: int, one: int, other: int, ways: int, chains: np.uint64, proposal: Proposal
) -> np.uint64:
    """Those of `chains` in which the lead is linked to just one of two records, both before and after the move."""
    if other == _NOBODY:
        return chains
    for _ in range(2):
        chains &= _linked(links, state, lead, one, ways) ^ _linked(links, state, lead, other, ways)
        for entry in range(links.start[lead], links.start[lead + 1]):  # the second round flips them back
            state[links.literal[entry] >> 1] ^= proposal.flips[links.literal[entry] >> 1]
    return chains


@helper
def _is_held_back(links: Links, state: np.ndarray, lead: int, one: int, witness: int, proposal: Proposal) -> np.uint64:
    """The chains in which the lead would stay with a witness that is apart from `one`, and so straddle two clusters."""
    apart, stays = NONE, _linked(links, state, lead, witness, _BOTH)
    for entry in range(links.start[witness], links.start[witness + 1]):
        if links.neighbour[entry] == one:
            apart |= false_in(state, links.literal[entry])
        elif links.neighbour[entry] == lead:
            stays &= ~proposal.flips[links.literal[entry] >> 1]
    return apart & stays


@helper
def _propose(
    links: Links,
    state: np.ndarray,
    members: np.ndarray,
    lead: int,
    one: int,
    other: int,
    ways: int,
    chains: np.uint64,
    proposal: Proposal,
    scratch: Scratch,
    seed: np.ndarray,
) -> None:
    inside, rows, is_known = scratch
    guesses = random_below(seed, 2) == 0
    one_way = ALL if random_below(seed, 2) else NONE  # whether a row has links that are not returned
    for which, record in enumerate((one, other)):
        if record != _NOBODY:
            _read_row(links, state, record, which, scratch)
    for member in members:
        proposal.work[0] += _WORK_OF_ENTRY * (links.start[member + 1] - links.start[member])
        for entry in range(links.start[member], links.start[member + 1]):
            outsider, outgoing = links.neighbour[entry], as_int(links.outgoing[entry])
            if inside[outsider] or not _way(links, entry) & ways:
                continue
            differing = NONE
            for which in range(1 if other == _NOBODY else 2):
                if guesses and not is_known[which, outsider]:
                    proposal.work[0] += _guess(links, state, outsider, which, scratch)
                differing ^= rows[which, outgoing, outsider] & (rows[which, 1 - outgoing, outsider] | one_way)
            flip(proposal, links.literal[entry] >> 1, differing & chains)
    for member in members:
        _forget_neighbours(links, member, scratch)
    for record in (one, other):
        if record != _NOBODY:
            _forget_neighbours(links, record, scratch)


@helper
def _read_row(links: Links, state: np.ndarray, record: int, which: int, scratch: Scratch) -> None:
    """Its links to the group are left out, since they will change."""
    inside, rows, is_known = scratch
    rows[which, 0, record], rows[which, 1, record], is_known[which, record] = ALL, ALL, True
    for entry in range(links.start[record], links.start[record + 1]):
        other, linked = links.neighbour[entry], ~false_in(state, links.literal[entry])
        if not inside[other]:
            is_known[which, other] = True
            for outgoing in range(2):
                if outgoing == links.outgoing[entry] or not links.is_directed[record]:
                    rows[which, outgoing, other] = linked


@helper
def _guess(links: Links, state: np.ndarray, outsider: int, which: int, scratch: Scratch) -> int:
    """A row has no atom for this outsider: count it as linked if a third record joins them. Returns the work done."""
    linked = NONE
    for entry in range(links.start[outsider], links.start[outsider + 1]):
        linked |= scratch.rows[which, 0, links.neighbour[entry]] & ~false_in(state, links.literal[entry])
    scratch.rows[which, 0, outsider] = scratch.rows[which, 1, outsider] = linked
    scratch.is_known[which, outsider] = True
    return _WORK_OF_ENTRY * (links.start[outsider + 1] - links.start[outsider])


@helper
def _forget_neighbours(links: Links, record: int, scratch: Scratch) -> None:
    for other in links.neighbour[links.start[record] : links.start[record + 1]]:
        for which in range(2):
            scratch.rows[which, 0, other], scratch.rows[which, 1, other] = NONE, NONE
            scratch.is_known[which, other] = False
