"""Exchanging records between two clusters of a partition in which some pairs may not be linked.

A record cannot join a cluster that has a member to which it has no link, and it may cost too much for that member to
leave first. So take a link that is false though it has a positive weight. One end goes over to the other's cluster,
those there that it has no link to come back in its place, and so on: a Kempe chain on the missing links, which is its
own reverse. The Hastings ratio counts the links that could have started it, before and after.
"""

from __future__ import annotations

from math import log
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import owners
from pymln.inference.constraints.transitivity import Links
from pymln.inference.mcmc.lanes import NONE, false_in
from pymln.inference.mcmc.moves.clusters import (
    WORK_OF_ENTRY,
    WORK_OF_RECORD,
    Clusters,
    Scratch,
    has_stranger,
    reach,
    relabel,
)
from pymln.inference.mcmc.moves.proposals import ONE, Judge, Proposal, commit, decide, first_lane, flip
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction, random_key

_ALWAYS_TRIED = 5.0  # records in the two clusters; with more, the chance of a try falls as the square
PICKS_PER_START, _WORK_OF_PICK = 3, 20  # in a step
_MOVING = 1  # a side


class Starts(NamedTuple):
    """The entries with a positive weight in partitions, each as often as its record is listed."""

    record: np.ndarray
    entry: np.ndarray
    listings: np.ndarray  # int64[record]

    @staticmethod
    def of(links: Links, weight: np.ndarray, records: np.ndarray) -> Starts:
        owner, listings = owners(links.start), np.bincount(records, minlength=links.n_records)
        entry = np.flatnonzero((weight > 0) & links.is_partition[owner])
        entry = np.repeat(entry, listings[owner[entry]])
        return Starts(owner[entry], entry, listings)


@kernel
def exchange(
    links: Links,
    weight: np.ndarray,
    starts: Starts,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    count: int,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
) -> None:
    """Each proposal is for one chain."""
    for _ in range(count):
        pick = random_below(seed, len(starts.entry))
        record, entry = as_int(starts.record[pick]), starts.entry[pick]
        other, apart = as_int(links.neighbour[entry]), false_in(state, links.literal[entry])
        # One chain in eight: if all took a proposal that they share, they would move in step, and errors seem small.
        apart &= random_key(seed) & random_key(seed) & random_key(seed) if apart else NONE
        apart &= has_stranger(links, state, other, record, proposal, scratch.seen) if apart else NONE
        proposal.work[0] += _WORK_OF_PICK
        while apart:
            lane, apart = first_lane(apart), apart & (apart - ONE)
            own, theirs = as_int(clusters.label[lane, record]), as_int(clusters.label[lane, other])
            if random_fraction(seed) * (clusters.size[lane, own] + clusters.size[lane, theirs]) ** 2 > _ALWAYS_TRIED**2:
                continue
            n_moving = _list_moving(links, state, lane, record, other, proposal, clusters, scratch)
            moving, chain = scratch.members[:n_moving], NONE
            if scratch.side[other] != _MOVING:
                chain = _propose(links, weight, starts.listings, lane, moving, own, theirs, proposal, clusters, scratch)
                chain = decide(judge, proposal, state, chain, seed) if chain else NONE
                commit(proposal, state, chain)
            if chain:  # neither cluster may be empty on the way, or its number would be given up
                clusters.size[lane, own] += 1
                for member in moving:
                    relabel(clusters, lane, member, own + theirs - clusters.label[lane, member])
                clusters.size[lane, own] -= 1
            for member in moving:
                scratch.side[member] = 0


@helper
def _list_moving(
    links: Links,
    state: np.ndarray,
    lane: int,
    record: int,
    other: int,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
) -> int:
    """List the Kempe chain of a record in `members`, and put it on the side _MOVING. Returns its length."""
    label, members, seen, n_records = clusters.label[lane], scratch.members, scratch.seen, len(links.start) - 1
    n_both = 0
    for end in (record, other):
        for member in scratch.reached[: reach(links, state, lane, end, n_records, proposal, scratch)]:
            members[n_both], n_both = member, n_both + 1
    searched, count = 0, 1
    while searched < count:
        mover = members[searched]
        neighbours = links.neighbour[links.start[mover] : links.start[mover + 1]]
        for neighbour in neighbours:
            seen[neighbour] = True
        for place in range(count, n_both):
            if not seen[members[place]] and label[members[place]] != label[mover]:
                members[count], members[place] = members[place], members[count]
                count += 1
        for neighbour in neighbours:
            seen[neighbour] = False
        scratch.side[mover], searched = _MOVING, searched + 1
        proposal.work[0] += WORK_OF_RECORD + WORK_OF_ENTRY * (len(neighbours) + n_both)
    return count


@helper
def _propose(
    links: Links,
    weight: np.ndarray,
    listings: np.ndarray,
    lane: int,
    moving: np.ndarray,
    own: int,
    theirs: int,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
) -> np.uint64:
    """Flip the links from those that move to those that stay. Returns the chain, unless nothing could undo that."""
    label, chain = clusters.label[lane], ONE << np.uint64(lane)
    gain, ways_there, ways_back = 0.0, 0, 0
    for mover in moving:
        proposal.work[0] += WORK_OF_ENTRY * (links.start[mover + 1] - links.start[mover])
        for entry in range(links.start[mover], links.start[mover + 1]):
            cluster = as_int(label[links.neighbour[entry]])
            if cluster in (own, theirs) and scratch.side[links.neighbour[entry]] != _MOVING:
                flip(proposal, links.literal[entry] >> 1, chain)
                ways = listings[mover] * (weight[entry] > 0)
                if cluster == label[mover]:
                    gain, ways_back = gain - weight[entry], ways_back + ways
                else:
                    gain, ways_there = gain + weight[entry], ways_there + ways
    if not ways_back:
        return NONE
    proposal.gain[lane] = gain + log(ways_back / ways_there)
    return chain
