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

from math import exp, log
from typing import NamedTuple

import numpy as np

from pymln.inference.constraints.transitivity import Links, Relations
from pymln.inference.mcmc.lanes import LANES, NONE, false_in
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.moves.proposals import ONE, Judge, Proposal, ProposingMove, commit, decide, first_lane, flip
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

_DEALT_PER_TRY = 2.0  # a split or merge is tried with a chance of this over the number of its records
_NEGLIGIBLE = -40.0  # log-odds
_UNLABELLED = _ALONE = -1
_OUTSIDE, _STAYING, _LEAVING = 0, 1, 2  # sides
_WORK_OF_ENTRY, _WORK_OF_RECORD = 2, 25


class Clusters(NamedTuple):
    """Each chain's clusters. Their numbers mean nothing, and a spare one is always on top of `unused`."""

    label: np.ndarray  # int32[lane, record]
    size: np.ndarray  # int32[lane, cluster]
    unused: np.ndarray  # int32[lane, place]: a stack
    n_unused: np.ndarray  # int64[lane]
    target: np.ndarray  # int64[lane]: where the present proposal would move records, or _ALONE


class Scratch(NamedTuple):
    """The first four are zeros between uses."""

    side: np.ndarray  # int8[record]
    seen: np.ndarray  # bool[record]
    n_links: np.ndarray  # int32[cluster]
    pull: np.ndarray  # float64[cluster]
    members: np.ndarray  # int32: a list of records, or of clusters
    reached: np.ndarray  # int32: another


def offer(context: Context) -> PartitionMoves:
    assert context.structure.hard_relations
    return PartitionMoves(context, context.structure.hard_relations)


class PartitionMoves(ProposingMove):
    """A step has a proposal for each record: it draws its cluster, and then tries a split or a merge."""

    def __init__(self, context: Context, relations: Relations) -> None:
        self._links = links = relations.links
        self._weight = links.weights(context.weights)
        likely_cost = 3 * LANES * (_WORK_OF_ENTRY * len(links.literal) + _WORK_OF_RECORD * links.n_records)
        super().__init__(context, relations.kept, links.n_records, likely_cost)

    def new_scratch(self) -> tuple[Clusters, Scratch]:
        room = self._links.n_records + 1
        label, size, unused = np.zeros((3, LANES, room), np.int32)
        n_unused, target = np.zeros((2, LANES), np.int64)
        kinds = np.int8, bool, np.int32, np.float64, np.int32, np.int32
        return Clusters(label, size, unused, n_unused, target), Scratch(*(np.zeros(room, kind) for kind in kinds))

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: tuple
    ) -> None:
        if first == 0:
            proposal.work[0] += _find_clusters(self._links, state, *scratch)
        _move_records(self._links, self._weight, self.judge, state, seed, first, end, proposal, *scratch)
        _split_and_merge(self._links, self._weight, self.judge, state, seed, end - first, proposal, *scratch)


@kernel
def _find_clusters(links: Links, state: np.ndarray, clusters: Clusters, scratch: Scratch) -> int:
    """Fill `clusters` from the state. Returns the work done."""
    n_records, work = len(links.start) - 1, 0
    for lane in range(LANES):
        for record in range(n_records + 1):
            clusters.label[lane, record], clusters.size[lane, record] = _UNLABELLED, 0
            clusters.unused[lane, record] = record
        clusters.n_unused[lane] = n_records + 1
        for record in range(n_records):
            if clusters.label[lane, record] == _UNLABELLED:
                count, searching = _reach(links, state, lane, record, n_records, scratch.reached, 0, scratch)
                cluster, work = _spare(clusters, lane), work + searching
                for member in scratch.reached[:count]:
                    _relabel(clusters, lane, member, cluster)
    return work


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
) -> None:
    """The draw is exact for the links' own weights, so they add nothing to the gain."""
    for record in range(first, end):
        entries, chains = range(links.start[record], links.start[record + 1]), NONE
        proposal.work[0] += LANES * (_WORK_OF_RECORD + _WORK_OF_ENTRY * len(entries))
        for lane in range(LANES):
            own, chain = clusters.label[lane, record], ONE << np.uint64(lane)
            clusters.target[lane] = target = _draw_cluster(links, weight, lane, record, clusters, scratch, seed)
            if target == own or (target == _ALONE and clusters.size[lane, own] == 1):
                continue
            if links.is_partition[record] or _can_leave(links, state, lane, record, proposal, clusters, scratch):
                chains |= chain
                proposal.work[0] += _WORK_OF_ENTRY * len(entries)
                for entry in entries:
                    cluster = clusters.label[lane, links.neighbour[entry]]
                    flip(proposal, links.literal[entry] >> 1, chain if cluster == own or cluster == target else NONE)
        accepted = decide(judge, proposal, state, chains, seed) if chains else NONE
        commit(proposal, state, accepted)
        while accepted:
            lane, accepted = first_lane(accepted), accepted & (accepted - ONE)
            target = clusters.target[lane]
            _relabel(clusters, lane, record, _spare(clusters, lane) if target == _ALONE else target)


@helper
def _draw_cluster(
    links: Links, weight: np.ndarray, lane: int, record: int, clusters: Clusters, scratch: Scratch, seed: np.ndarray
) -> int:
    """One of its neighbours' clusters, or _ALONE. In a partition, it must have a link to each of the members."""
    n_links, pull, options = scratch.n_links, scratch.pull, scratch.members
    label, n_options = clusters.label[lane], 0
    for entry in range(np.uint64(links.start[record]), np.uint64(links.start[record + 1])):
        cluster = np.uint32(label[np.uint32(links.neighbour[entry])])
        options[n_options] = cluster
        n_options += n_links[cluster] == 0
        n_links[cluster] += 1
        pull[cluster] += weight[entry]
    top = 0.0
    for option in options[:n_options]:
        if links.is_partition[record] and n_links[option] + (option == label[record]) < clusters.size[lane, option]:
            pull[option] = -np.inf
        top = max(top, pull[option])
    total = exp(-top)
    for option in options[:n_options]:
        pull[option] = exp(pull[option] - top) if pull[option] - top > _NEGLIGIBLE else 0.0
        total += pull[option]
    left, drawn = total * random_fraction(seed), _ALONE
    for option in options[:n_options]:
        if 0 <= left < pull[option]:
            drawn = option
        left -= pull[option]
        n_links[option], pull[option] = 0, 0.0
    return drawn


@helper
def _can_leave(
    links: Links, state: np.ndarray, lane: int, record: int, proposal: Proposal, clusters: Clusters, scratch: Scratch
) -> bool:
    """Whether all its links within its cluster are true, and the cluster is connected without it."""
    own, fellow = clusters.label[lane, record], record
    for entry in range(links.start[record], links.start[record + 1]):
        if clusters.label[lane, links.neighbour[entry]] == own:
            fellow = links.neighbour[entry]
            if not _is_linked(links, state, lane, entry):
                return False
    scratch.side[record] = _LEAVING
    connected = fellow == record or _spans(links, state, lane, fellow, clusters.size[lane, own] - 1, proposal, scratch)
    scratch.side[record] = _OUTSIDE
    return connected


@kernel
def _split_and_merge(
    links: Links,
    weight: np.ndarray,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
) -> None:
    """A split and the merge that undoes it have the same records, so their number may decide how often to try."""
    label, size, members, n_records = clusters.label, clusters.size, scratch.members, len(links.start) - 1
    for _ in range(count):
        stayer, chains = random_below(seed, n_records), NONE
        degree = links.start[stayer + 1] - links.start[stayer]
        leaver = as_int(links.neighbour[links.start[stayer] + random_below(seed, degree)])
        proposal.work[0] += LANES * _WORK_OF_ENTRY
        for lane in range(LANES):
            own, other = label[lane, stayer], label[lane, leaver]
            n_members = size[lane, own] + (0 if own == other else size[lane, other])
            if random_fraction(seed) * (n_members + 1) > _DEALT_PER_TRY:
                continue
            found, work = _reach(links, state, lane, stayer, size[lane, own], members, 0, scratch)
            if own != other:
                work += _reach(links, state, lane, leaver, size[lane, other], members, found, scratch)[1]
            proposal.work[0] += work
            _shuffle_after(members, n_members, stayer, leaver, seed)
            gain = _deal(links, weight, label[lane], n_members, proposal, scratch, seed)
            if gain > -np.inf and _flip_cut(links, state, lane, n_members, own == other, proposal, scratch):
                chains |= ONE << np.uint64(lane)
                proposal.gain[lane], clusters.target[lane] = gain, _ALONE if own == other else own
            for member in members[:n_members]:
                scratch.side[member] = _OUTSIDE
        accepted = decide(judge, proposal, state, chains, seed) if chains else NONE
        commit(proposal, state, accepted)
        while accepted:
            lane, accepted = first_lane(accepted), accepted & (accepted - ONE)
            cluster = _spare(clusters, lane) if clusters.target[lane] == _ALONE else clusters.target[lane]
            for member in members[: _reach(links, state, lane, leaver, n_records, members, 0, scratch)[0]]:
                _relabel(clusters, lane, member, cluster)


@helper
def _shuffle_after(members: np.ndarray, count: int, stayer: int, leaver: int, seed: np.ndarray) -> None:
    """The stayer is first already. Put the leaver second, and the others in a random order."""
    for place in range(1, count):
        if members[place] == leaver:
            members[place], members[1] = members[1], leaver
    for place in range(3, count):
        other = 2 + random_below(seed, place - 1)
        members[place], members[other] = members[other], members[place]


@helper
def _deal(
    links: Links,
    weight: np.ndarray,
    label: np.ndarray,
    count: int,
    proposal: Proposal,
    scratch: Scratch,
    seed: np.ndarray,
) -> float:
    """Give each member a side: at random for a split, and by its cluster for a merge.

    Returns the gain, which is -inf if a partition's cluster would lack a link.
    """
    side, members = scratch.side, scratch.members
    is_split, across, log_chance = label[members[0]] == label[members[1]], 0.0, 0.0
    side[members[0]] = _STAYING
    for place in range(1, count):
        record, to_stay, to_leave, n_links = members[place], 0.0, 0.0, 0
        for entry in range(np.uint64(links.start[record]), np.uint64(links.start[record + 1])):
            its_side = side[np.uint32(links.neighbour[entry])]
            to_stay += weight[entry] * (its_side & _STAYING)
            to_leave += weight[entry] * (its_side >> 1)
            n_links += its_side != _OUTSIDE
        proposal.work[0] += _WORK_OF_RECORD + links.start[record + 1] - links.start[record]
        if links.is_partition[record] and n_links < place:
            return -np.inf
        stays, lead = False, to_stay - to_leave
        if place > 1:
            total = 1 + exp(-abs(lead))  # of the two sides' odds, with the likelier at 1
            if is_split:
                stays = (random_fraction(seed) * total < 1) == (lead > 0)
            else:
                stays = label[record] == label[members[0]]
            log_chance -= log(total) + (0.0 if stays == (lead > 0) else abs(lead))
        side[record] = _STAYING if stays else _LEAVING
        across += to_leave if stays else to_stay
    return -(across + log_chance) if is_split else across + log_chance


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
            proposal.work[0] += _WORK_OF_ENTRY * (links.start[record + 1] - links.start[record])
            for entry in range(links.start[record], links.start[record + 1]):
                if side[links.neighbour[entry]] == _STAYING + _LEAVING - smaller:
                    if _is_linked(links, state, lane, entry) != is_split:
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
    found, work = _reach(links, state, lane, as_int(record), as_int(count), scratch.reached, 0, scratch)
    proposal.work[0] += work
    return found == count


@helper
def _reach(
    links: Links, state: np.ndarray, lane: int, record: int, most: int, found: np.ndarray, first: int, scratch: Scratch
) -> tuple[int, int]:
    """List from found[first] on the records that true links connect to one on its side, knowing that there are at
    `most` so many. Returns their number, and the work done.
    """
    side, seen = scratch.side, scratch.seen
    found[first], seen[record] = record, True
    searched, end, work = as_int(first), first + 1, _WORK_OF_ENTRY
    while searched < end < first + most and (searched == first or not links.is_partition[record]):
        entries = range(np.uint64(links.start[found[searched]]), np.uint64(links.start[found[searched] + 1]))
        for entry in entries:
            other = np.uint32(links.neighbour[entry])
            if not seen[other] and side[other] == side[record] and _is_linked(links, state, lane, entry):
                found[end], seen[other] = other, True
                end += 1
        searched, work = searched + 1, work + _WORK_OF_ENTRY * as_int(len(entries))
    for member in found[first:end]:
        seen[member] = False
    return end - first, work


@helper
def _is_linked(links: Links, state: np.ndarray, lane: int, entry: int) -> bool:
    return false_in(state, links.literal[entry]) >> np.uint64(lane) & ONE == NONE


@helper
def _spare(clusters: Clusters, lane: int) -> int:
    """Take an empty cluster."""
    clusters.n_unused[lane] -= 1
    return as_int(clusters.unused[lane, clusters.n_unused[lane]])


@helper
def _relabel(clusters: Clusters, lane: int, record: int, cluster: int) -> None:
    old, clusters.label[lane, record] = clusters.label[lane, record], cluster
    clusters.size[lane, cluster] += 1
    if old != _UNLABELLED:
        clusters.size[lane, old] -= 1
        if clusters.size[lane, old] == 0:
            clusters.unused[lane, clusters.n_unused[lane]] = old
            clusters.n_unused[lane] += 1
