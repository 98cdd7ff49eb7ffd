"""Moves on the clusters of a relation that hard clauses make transitive: one record at a time, and split-merge.

A record draws its cluster from the weights of its links. Split-merge takes two records: if they share a cluster, it
deals the others out between them one by one, guided by the same weights; if not, it merges their clusters, and works
out the chance of dealing them back. All other clauses accept or reject.

A cluster is a connected set of true links. In a partition, clusters are cliques, and the transitivity clauses need no
check. Where only some triangles are constrained they are checked, and a cluster is cut only if all the links across the
cut are true and both sides stay connected, so that a merge would undo it.
Source: Dahl, "An improved merge-split sampler for conjugate Dirichlet process mixture models", 2003.
"""

from __future__ import annotations

from math import ceil, exp, log

import numpy as np

from pymln.inference.constraints.transitivity import Links, Relations
from pymln.inference.mcmc.lanes import ALL, LANES, NONE
from pymln.inference.mcmc.moves.clusters import (
    ALONE,
    WORK_OF_ENTRY,
    WORK_OF_RECORD,
    Clusters,
    Scratch,
    draw_option,
    find_clusters,
    has_stranger,
    is_linked,
    reach,
    relabel,
    room_for_clusters,
    spare,
    weigh_options,
)
from pymln.inference.mcmc.moves.exchange import PICKS_PER_START, Starts, exchange
from pymln.inference.mcmc.moves.lockstep import Lockstep, propose_in_lockstep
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
    listed_by_need,
)
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

_DEALT_PER_TRY = 2.0  # a split or merge is tried with a chance of this over the number of its records
_WORK_OF_ALL_TRIES, _LEAST_TRIED_SHARE = 3e7, 0.2  # where a step would cost more, fewer records start one
_OUTSIDE, _STAYING, _LEAVING, _WAITING = range(4)  # sides


def offer(context: Context) -> PartitionMoves:
    assert context.structure.hard_relations
    return PartitionMoves(context, context.structure.hard_relations)


class PartitionMoves(ProposingMove):
    """A step has a proposal for each record: it draws its cluster, and then tries a split or a merge with a neighbour.

    Exchanges between clusters follow.
    """

    keeps_partitions = True

    def __init__(self, context: Context, relations: Relations) -> None:
        self._links = links = relations.links
        self._weight = links.weights(context.weights)
        likely_cost = 3 * LANES * (WORK_OF_ENTRY * len(links.literal) + WORK_OF_RECORD * links.n_records)
        self._tried_share = float(np.clip(_WORK_OF_ALL_TRIES / likely_cost, _LEAST_TRIED_SHARE, 1))
        super().__init__(context, relations.kept, links.n_records, likely_cost)
        self.crossed, self._stayers = relations.hard, np.arange(links.n_records)
        self._starts = Starts.of(links, self._weight, self._stayers)
        self._picks_per_record = PICKS_PER_START * self._tried_share * len(self._starts.entry) / links.n_records

    def aim(self, context: Context) -> int:
        if context.need is not None:
            need = self._links.totals(context.need[self.chains.network.var_of])
            self._stayers = listed_by_need(np.arange(len(need)), need)
            self._starts = Starts.of(self._links, self._weight, self._stayers)
        return 0

    def new_scratch(self) -> tuple[Clusters, Scratch, Lockstep]:
        return *room_for_clusters(self._links), Lockstep.on(self._links)

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: tuple
    ) -> None:
        links, weight, judge, room = self._links, self._weight, self.judge, scratch[:2]
        if first == 0:
            find_clusters(links, state, proposal, *room)
        _move_records(links, weight, judge, state, seed, first, end, proposal, *scratch)
        listings = len(self._stayers) / self.proposals
        stayers, chance = self._stayers[round(first * listings) : round(end * listings)], self._tried_share / listings
        _split_and_merge(links, weight, stayers, chance, judge, state, seed, proposal, *room)
        if count := ceil((end - first) * self._picks_per_record):
            exchange(links, weight, self._starts, judge, state, seed, count, proposal, *room)


@kernel
def _move_records(
    links: Links,
    weight: np.ndarray,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    first: int,
    end: int,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
    room: Lockstep,
) -> None:
    """The draw is exact for the links' own weights, so they add nothing to the gain."""
    for record in range(first, end):
        if room.suits[record]:
            chains = propose_in_lockstep(links, weight, state, seed, record, proposal, clusters, scratch, room)
        else:
            chains = _propose_by_chain(links, weight, state, seed, record, proposal, clusters, scratch)
        accepted = decide(judge, proposal, state, chains, seed) if chains else NONE
        commit(proposal, state, accepted)
        while accepted:
            lane, accepted = first_lane(accepted), accepted & (accepted - ONE)
            target = clusters.target[lane]
            relabel(clusters, lane, record, spare(clusters, lane) if target == ALONE else target)


@helper
def _propose_by_chain(
    links: Links,
    weight: np.ndarray,
    state: np.ndarray,
    seed: np.ndarray,
    record: int,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
) -> np.uint64:
    """Returns the chains in which the record would move, each to its `clusters.target`."""
    entries, chains = range(links.start[record], links.start[record + 1]), NONE
    proposal.work[0] += LANES * (WORK_OF_RECORD + WORK_OF_ENTRY * len(entries))
    for lane in range(LANES):
        own, chain = as_int(clusters.label[lane, record]), ONE << np.uint64(lane)
        clusters.target[lane] = target = _draw_cluster(links, weight, lane, record, clusters, scratch, seed)
        if target == own or (target == ALONE and clusters.size[lane, own] == 1):
            continue
        if links.is_partition[record] or _can_leave(links, state, lane, record, proposal, clusters, scratch):
            chains |= chain
            proposal.work[0] += WORK_OF_ENTRY * len(entries)
            for entry in entries:
                cluster = as_int(clusters.label[lane, links.neighbour[entry]])
                flip(proposal, links.literal[entry] >> 1, chain if cluster in (own, target) else NONE)
    return chains


@helper
def _draw_cluster(
    links: Links, weight: np.ndarray, lane: int, record: int, clusters: Clusters, scratch: Scratch, seed: np.ndarray
) -> int:
    """One of its neighbours' clusters, or ALONE. In a partition, it must have a link to each of the members."""
    n_options, _, total = weigh_options(links, weight, lane, record, 0.0, clusters, scratch)
    return draw_option(n_options, total * random_fraction(seed), scratch)


@helper
def _can_leave(
    links: Links, state: np.ndarray, lane: int, record: int, proposal: Proposal, clusters: Clusters, scratch: Scratch
) -> bool:
    """Whether all its links within its cluster are true, and the cluster is connected without it."""
    own, fellow = clusters.label[lane, record], record
    for entry in range(links.start[record], links.start[record + 1]):
        if clusters.label[lane, links.neighbour[entry]] == own:
            fellow = links.neighbour[entry]
            if not is_linked(links, state, lane, entry):
                return False
    scratch.side[record] = _LEAVING
    connected = fellow == record or _spans(links, state, lane, fellow, clusters.size[lane, own] - 1, proposal, scratch)
    scratch.side[record] = _OUTSIDE
    return connected


@kernel
def _split_and_merge(
    links: Links,
    weight: np.ndarray,
    stayers: np.ndarray,
    chance: float,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
) -> None:
    """Each stayer in turn has this `chance` of a try.

    A split and the merge that undoes it have the same records, so their number may decide how often to go on.
    """
    label, size, members, n_records = clusters.label, clusters.size, scratch.members, len(links.start) - 1
    for stayer in stayers:
        if random_fraction(seed) > chance:
            continue
        leaver, chains = _draw_leaver(links, weight, stayer, seed), NONE
        hopeful = ALL
        if links.is_partition[stayer]:
            hopeful &= ~has_stranger(links, state, stayer, leaver, proposal, scratch.seen)
            hopeful &= ~has_stranger(links, state, leaver, stayer, proposal, scratch.seen)
        while hopeful:
            lane, hopeful = first_lane(hopeful), hopeful & (hopeful - ONE)
            proposal.work[0] += WORK_OF_ENTRY
            own, other = label[lane, stayer], label[lane, leaver]
            n_members = size[lane, own] + (0 if own == other else size[lane, other])
            # Two records alone are left to their own draws.
            if n_members == 2 or random_fraction(seed) * (n_members + 1) > _DEALT_PER_TRY:
                continue
            members[0], members[1] = stayer, leaver
            gain, n_members = _deal(links, weight, label[lane], proposal, scratch, seed)
            if gain > -np.inf and _flip_cut(links, state, lane, n_members, own == other, proposal, scratch):
                chains |= ONE << np.uint64(lane)
                proposal.gain[lane], clusters.target[lane] = gain, ALONE if own == other else own
            for member in members[:n_members]:
                scratch.side[member] = _OUTSIDE
        accepted = decide(judge, proposal, state, chains, seed) if chains else NONE
        commit(proposal, state, accepted)
        while accepted:
            lane, accepted = first_lane(accepted), accepted & (accepted - ONE)
            cluster = spare(clusters, lane) if clusters.target[lane] == ALONE else clusters.target[lane]
            for member in scratch.reached[: reach(links, state, lane, leaver, n_records, proposal, scratch)]:
                relabel(clusters, lane, member, cluster)


@helper
def _draw_leaver(links: Links, weight: np.ndarray, stayer: int, seed: np.ndarray) -> int:
    """A neighbour. Most links are within clusters, so half of the time take the lightest of several."""
    first, degree = links.start[stayer], links.start[stayer + 1] - links.start[stayer]
    lightest = first + random_below(seed, degree)
    for _ in range(random_below(seed, 2) * random_below(seed, degree)):
        entry = first + random_below(seed, degree)
        lightest = entry if weight[entry] < weight[lightest] else lightest
    return as_int(links.neighbour[lightest])


@helper
def _deal(
    links: Links, weight: np.ndarray, label: np.ndarray, proposal: Proposal, scratch: Scratch, seed: np.ndarray
) -> tuple[float, int]:
    """List the other members after the stayer and the leaver, and give each a side: at random, or for a merge its own.

    Each is a random neighbour of those before it. Returns the gain, which is -inf if a partition's cluster would lack
    a link, and the number listed.
    """
    side, members = scratch.side, scratch.members
    own, other = label[members[0]], label[members[1]]
    side[members[0]] = side[members[1]] = _WAITING
    dealt, listed, across, log_chance = 0, 2, 0.0, 0.0
    while dealt < listed:
        if dealt > 1:
            place = dealt + random_below(seed, listed - dealt)
            members[dealt], members[place] = members[place], members[dealt]
        record, to_stay, to_leave, n_links = members[dealt], 0.0, 0.0, 0
        for entry in range(np.uint64(links.start[record]), np.uint64(links.start[record + 1])):
            neighbour = np.uint32(links.neighbour[entry])
            is_staying, is_leaving = side[neighbour] == _STAYING, side[neighbour] == _LEAVING
            to_stay, to_leave = to_stay + weight[entry] * is_staying, to_leave + weight[entry] * is_leaving
            n_links += is_staying + is_leaving
            if (side[neighbour] == _OUTSIDE) & ((label[neighbour] == own) | (label[neighbour] == other)):
                members[listed], side[neighbour] = neighbour, _WAITING
                listed += 1
        proposal.work[0] += WORK_OF_RECORD + WORK_OF_ENTRY * (links.start[record + 1] - links.start[record])
        if links.is_partition[record] and n_links < dealt:
            return -np.inf, listed
        stays, lead = dealt == 0, to_stay - to_leave
        if dealt > 1:
            total = 1 + exp(-abs(lead))  # of the two sides' odds, with the likelier at 1
            stays = (random_fraction(seed) * total < 1) == (lead > 0) if own == other else label[record] == own
            log_chance -= log(total) + (0.0 if stays == (lead > 0) else abs(lead))
        side[record] = _STAYING if stays else _LEAVING
        across, dealt = across + (to_leave if stays else to_stay), dealt + 1
    return (-1 if own == other else 1) * (across + log_chance), listed


@helper
def _flip_cut(
    links: Links, state: np.ndarray, lane: int, count: int, is_split: bool, proposal: Proposal, scratch: Scratch
) -> bool:
    """Propose to flip the links between the sides. Returns whether the opposite move could undo that."""
    side, members, n_leaving = scratch.side, scratch.members, 0
    for record in members[:count]:
        n_leaving += side[record] == _LEAVING
    smaller = _LEAVING if 2 * n_leaving < count else _STAYING
    for record in members[:count]:
        if side[record] == smaller:
            proposal.work[0] += WORK_OF_ENTRY * (links.start[record + 1] - links.start[record])
            for entry in range(links.start[record], links.start[record + 1]):
                if side[links.neighbour[entry]] == _STAYING + _LEAVING - smaller:
                    if is_linked(links, state, lane, entry) != is_split:
                        return False
                    flip(proposal, links.literal[entry] >> 1, ONE << np.uint64(lane))
    if links.is_partition[members[0]] or not is_split:
        return True
    stayers_hold = _spans(links, state, lane, members[0], count - n_leaving, proposal, scratch)
    return stayers_hold and _spans(links, state, lane, members[1], n_leaving, proposal, scratch)


@helper
def _spans(
    links: Links, state: np.ndarray, lane: int, record: int, count: int, proposal: Proposal, scratch: Scratch
) -> bool:
    """Whether true links connect a record to so many on its side, itself included."""
    return reach(links, state, lane, as_int(record), as_int(count), proposal, scratch) == count
