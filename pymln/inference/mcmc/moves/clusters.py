"""Each chain's clusters under a transitive relation, for the moves that work on one chain at a time.

A cluster is a connected set of true links. In a partition it is a clique.
"""

from __future__ import annotations

from math import exp
from typing import NamedTuple

import numpy as np

from pymln.inference.constraints.transitivity import Links
from pymln.inference.mcmc.lanes import LANES, NONE, false_in
from pymln.inference.mcmc.moves.proposals import ONE, Proposal
from pymln.support.jit import as_int, helper, kernel

_UNLABELLED = ALONE = -1
WORK_OF_ENTRY, WORK_OF_RECORD = 2, 25
_NEGLIGIBLE = -40.0  # log-odds


class Clusters(NamedTuple):
    """Each chain's clusters. Their numbers mean nothing, and a spare one is always on top of `unused`."""

    label: np.ndarray  # int32[lane, record]
    size: np.ndarray  # int32[lane, cluster]
    unused: np.ndarray  # int32[lane, place]: a stack
    n_unused: np.ndarray  # int64[lane]
    target: np.ndarray  # int64[lane]: where the present proposal would move records, or ALONE


class Scratch(NamedTuple):
    """The first four are zeros between uses."""

    side: np.ndarray  # int8[record]
    seen: np.ndarray  # bool[record]
    n_links: np.ndarray  # int32[cluster]
    pull: np.ndarray  # float64[cluster]
    members: np.ndarray  # int32: a list of records, or of clusters
    reached: np.ndarray  # int32: another


def room_for_clusters(links: Links) -> tuple[Clusters, Scratch]:
    """There is a number for a cluster of each record, one to spare, and a last one that is never in `unused`."""
    room = links.n_records + 2
    label, size, unused = np.zeros((3, LANES, room), np.int32)
    n_unused, target = np.zeros((2, LANES), np.int64)
    kinds = np.int8, bool, np.int32, np.float64, np.int32, np.int32
    return Clusters(label, size, unused, n_unused, target), Scratch(*(np.zeros(room, kind) for kind in kinds))


@kernel
def find_clusters(links: Links, state: np.ndarray, proposal: Proposal, clusters: Clusters, scratch: Scratch) -> None:
    """Fill `clusters` from the state."""
    n_records = len(links.start) - 1
    proposal.work[0] += LANES * WORK_OF_ENTRY * n_records
    for lane in range(LANES):
        for record in range(n_records + 1):
            clusters.label[lane, record], clusters.size[lane, record] = _UNLABELLED, 0
            clusters.unused[lane, record] = record
        clusters.n_unused[lane] = n_records + 1
        for record in range(n_records):
            if clusters.label[lane, record] == _UNLABELLED:
                cluster = spare(clusters, lane)
                for member in scratch.reached[: reach(links, state, lane, record, n_records, proposal, scratch)]:
                    relabel(clusters, lane, member, cluster)


@helper
def weigh_options(
    links: Links, weight: np.ndarray, lane: int, record: int, alone: float, clusters: Clusters, scratch: Scratch
) -> tuple[int, float, float]:
    """List in `members` the clusters of a record's neighbours, with their odds in `pull`. `draw_option` must follow.

    `alone` is the log-odds of joining none. Returns their number, the log of the odds' unit, and the total of all.
    """
    n_links, pull, options = scratch.n_links, scratch.pull, scratch.members
    label, n_options = clusters.label[lane], 0
    for entry in range(np.uint64(links.start[record]), np.uint64(links.start[record + 1])):
        cluster = np.uint32(label[np.uint32(links.neighbour[entry])])
        options[n_options] = cluster
        n_options += n_links[cluster] == 0
        n_links[cluster] += 1
        pull[cluster] += weight[entry]
    top = alone
    for option in options[:n_options]:
        if links.is_partition[record] and n_links[option] + (option == label[record]) < clusters.size[lane, option]:
            pull[option] = -np.inf
        top = max(top, pull[option])
    total = exp(alone - top)
    for option in options[:n_options]:
        pull[option] = exp(pull[option] - top) if pull[option] - top > _NEGLIGIBLE else 0.0
        total += pull[option]
    return n_options, top, total


@helper
def draw_option(n_options: int, point: float, scratch: Scratch) -> int:
    """The cluster in whose odds a point of the total lies, or else ALONE. This clears the options."""
    drawn = ALONE
    for option in scratch.members[:n_options]:
        if 0 <= point < scratch.pull[option]:
            drawn = option
        point -= scratch.pull[option]
        scratch.n_links[option], scratch.pull[option] = 0, 0.0
    return drawn


@helper
def reach(
    links: Links, state: np.ndarray, lane: int, record: int, most: int, proposal: Proposal, scratch: Scratch
) -> int:
    """List in `reached` a record, and those on its side that true links connect to it. Returns their number.

    The search ends early at `most`, or in a partition with the record's own links.
    """
    side, seen, reached = scratch.side, scratch.seen, scratch.reached
    reached[0], seen[record] = record, True
    searched, count = 0, 1
    while searched < count < most and (searched == 0 or not links.is_partition[record]):
        first, end = links.start[reached[searched]], links.start[reached[searched] + 1]
        for entry in range(np.uint64(first), np.uint64(end)):
            other = np.uint32(links.neighbour[entry])
            if not seen[other] and side[other] == side[record] and is_linked(links, state, lane, entry):
                reached[count], seen[other] = other, True
                count += 1
        searched += 1
        proposal.work[0] += end - first
    for member in reached[:count]:
        seen[member] = False
    return count


@helper
def has_stranger(
    links: Links, state: np.ndarray, record: int, other: int, proposal: Proposal, seen: np.ndarray
) -> np.uint64:
    """The chains in which a record's cluster has a member with no link to another record, which rules out a merge."""
    neighbours, chains = links.neighbour[links.start[other] : links.start[other + 1]], NONE
    for neighbour in neighbours:
        seen[neighbour] = True
    for entry in range(links.start[record], links.start[record + 1]):
        if not seen[links.neighbour[entry]] and links.neighbour[entry] != other:
            chains |= ~false_in(state, links.literal[entry])
    for neighbour in neighbours:
        seen[neighbour] = False
    proposal.work[0] += WORK_OF_ENTRY * (len(neighbours) + links.start[record + 1] - links.start[record])
    return chains


@helper
def is_linked(links: Links, state: np.ndarray, lane: int, entry: int) -> bool:
    return false_in(state, links.literal[entry]) >> np.uint64(lane) & ONE == NONE


@helper
def spare(clusters: Clusters, lane: int) -> int:
    """Take an empty cluster."""
    clusters.n_unused[lane] -= 1
    return as_int(clusters.unused[lane, clusters.n_unused[lane]])


@helper
def relabel(clusters: Clusters, lane: int, record: int, cluster: int) -> None:
    old, clusters.label[lane, record] = clusters.label[lane, record], cluster
    clusters.size[lane, cluster] += 1
    if old != _UNLABELLED:
        clusters.size[lane, old] -= 1
        if clusters.size[lane, old] == 0:
            clusters.unused[lane, clusters.n_unused[lane]] = old
            clusters.n_unused[lane] += 1
