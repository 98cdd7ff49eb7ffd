"""Shattering a large cluster of a partition into many small ones, and gathering it again.

Weak attraction between many records can balance the vast number of ways to scatter them. One large cluster and a dust
of small ones are then both likely, and all that lies between is not, so splits and merges never get across.

The cores are large clusters that some chains had when the move was aimed. If a core is a cluster, its records are dealt
out one by one among the clusters around them, or to new ones. If not, they are gathered, and the Hastings ratio has the
chance of dealing them back. A new cluster's odds are the number of urns still empty, since records thrown into about
the right number of urns fall into a nearly uniform partition.
Source for that: Stam, "Generation of a random partition of a finite set by an urn model", 1983.
"""

from __future__ import annotations

from math import log
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import bucket, offsets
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
    is_linked,
    room_for_clusters,
    spare,
    weigh_options,
)
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.moves.proposals import ONE, Judge, Proposal, ProposingMove, commit, decide, flip
from pymln.support.jit import helper, kernel
from pymln.support.rng import random_below, random_fraction

_SMALLEST_CORE, CORES = 10, 32  # the second is for each relation
_TIGHTEST = 3.0  # a core whose links weigh more than this times n log n would never scatter
_FEWEST_URNS, _MOST_URNS, _LEAST_EMPTY = 0.8, 1.5, 0.5  # the first two times n / log n, for n records around
_ROUNDS = 2
_TOO_LARGE = 1 << 30  # the size of the cluster in which records wait, so that none can join it


class Cores(NamedTuple):
    """CORES in a row for each relation that has any."""

    start: np.ndarray  # int64[core + 1], into `records`
    records: np.ndarray  # int32


def offer(context: Context) -> Shattering | None:
    assert context.structure.hard_relations
    cores = _large_clusters(context, context.structure.hard_relations)
    return None if cores is None else Shattering(context, context.structure.hard_relations, cores)


def _large_clusters(context: Context, relations: Relations) -> Cores | None:
    """In each relation, a sample of those in the chains. One that many chains have is listed many times."""
    links, (clusters, scratch) = relations.links, room_for_clusters(relations.links)
    weight, unused = links.weights(context.weights), Proposal.empty(0)
    pull = np.add.reduceat(np.maximum(weight, 0), links.start[:-1])
    found: dict[int, list[np.ndarray]] = {}
    for state in context.chains.state[:2]:
        find_clusters(links, state, unused, clusters, scratch)
        for label in clusters.label[:, : links.n_records]:
            start, records = bucket(label, links.n_records + 1)
            size, bond = np.diff(start), np.bincount(label, pull, links.n_records + 1) / 2
            for cluster in np.flatnonzero((size >= _SMALLEST_CORE) & (bond < _TIGHTEST * size * np.log(size + 1))):
                members = records[start[cluster] : start[cluster + 1]]
                if links.is_partition[members[0]]:
                    found.setdefault(relations.relation[members[0]], []).append(members)
    if not found:
        return None
    samples = []
    for cores in found.values():
        odds = np.array([len(core) for core in cores]) ** 3.0  # dust has clusters of a middling size too
        samples += [cores[each] for each in context.chains.random.choice(len(cores), CORES, p=odds / odds.sum())]
    start = offsets(np.array([len(core) for core in samples]))
    return Cores(start, np.concatenate(samples, dtype=np.int32))


class Shattering(ProposingMove):
    """A proposal is for one core of each relation."""

    keeps_partitions = True

    def __init__(self, context: Context, relations: Relations, cores: Cores) -> None:
        self._links, self._cores, self._weight = relations.links, cores, relations.links.weights(context.weights)
        entries = np.diff(relations.links.start)[cores.records].sum() / CORES
        super().__init__(context, relations.kept, _ROUNDS, 2 * _ROUNDS * LANES * WORK_OF_ENTRY * entries)

    def new_scratch(self) -> tuple:
        return *room_for_clusters(self._links), *np.empty((2, self._links.n_records), np.int32)

    def propose(
        self, state: np.ndarray, seed: np.ndarray, first: int, end: int, proposal: Proposal, scratch: tuple
    ) -> None:
        for _ in range(first, end):
            find_clusters(self._links, state, proposal, *scratch[:2])
            _shatter_or_gather(self._links, self._weight, self._cores, self.judge, state, seed, proposal, *scratch)


@kernel
def _shatter_or_gather(
    links: Links,
    weight: np.ndarray,
    cores: Cores,
    judge: Judge,
    state: np.ndarray,
    seed: np.ndarray,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
    order: np.ndarray,
    old_labels: np.ndarray,
) -> None:
    """This leaves `clusters` out of date. The last two are scratch."""
    for first_core in range(0, len(cores.start) - 1, CORES):
        core = first_core + random_below(seed, CORES)
        members = order[: cores.start[core + 1] - cores.start[core]]
        for place in range(len(members)):
            other = random_below(seed, place + 1)
            members[place] = members[other]
            members[other] = cores.records[cores.start[core] + place]
        bond = _mark_core(links, weight, members, scratch.seen)
        around = links.start[members[0] + 1] - links.start[members[0]] + 1
        for lane in range(LANES):
            urns = (_FEWEST_URNS + (_MOST_URNS - _FEWEST_URNS) * random_fraction(seed)) * around / log(around)
            is_whole = _take_out(members, lane, clusters, old_labels)
            dust = _deal(links, weight, members, lane, is_whole, urns, clusters, scratch, old_labels, seed)
            proposal.gain[lane] = dust - bond if is_whole else bond - dust
            label = clusters.label[lane]
            for record in members:
                for entry in range(links.start[record], links.start[record + 1]):
                    other = links.neighbour[entry]
                    wanted = label[other] == label[record] if is_whole else scratch.seen[other]
                    differs = wanted != is_linked(links, state, lane, entry)
                    flip(proposal, links.literal[entry] >> 1, ONE << np.uint64(lane) if differs else NONE)
        proposal.work[0] += LANES * len(members) * (4 * WORK_OF_RECORD + 3 * WORK_OF_ENTRY * around)
        for record in members:
            scratch.seen[record] = False
        commit(proposal, state, decide(judge, proposal, state, ALL, seed))


@helper
def _mark_core(links: Links, weight: np.ndarray, members: np.ndarray, inside: np.ndarray) -> float:
    """Returns the weight of the links within it."""
    bond = 0.0
    for record in members:
        for entry in range(links.start[record], links.start[record + 1]):
            bond += weight[entry] * inside[links.neighbour[entry]]
        inside[record] = True
    return bond


@helper
def _take_out(members: np.ndarray, lane: int, clusters: Clusters, old_labels: np.ndarray) -> bool:
    """Make the members wait in the last cluster. Returns whether they were one cluster, whose number is then free."""
    label, size, waiting = clusters.label[lane], clusters.size[lane], clusters.size.shape[1] - 1
    first = label[members[0]]
    is_whole, size[waiting] = size[first] == len(members), _TOO_LARGE
    for record in members:
        is_whole &= label[record] == first
        size[label[record]] -= 1
        old_labels[record], label[record] = label[record], waiting
    if is_whole:
        clusters.unused[lane, clusters.n_unused[lane]] = first
        clusters.n_unused[lane] += 1
    return is_whole


@helper
def _deal(
    links: Links,
    weight: np.ndarray,
    members: np.ndarray,
    lane: int,
    at_random: bool,
    urns: float,
    clusters: Clusters,
    scratch: Scratch,
    old_labels: np.ndarray,
    seed: np.ndarray,
) -> float:
    """Deal the members out, at random or back. Returns the weight of the links made, less the log of its chance."""
    size, log_ratio, n_new = clusters.size[lane], 0.0, 0
    for record in members:
        alone = log(max(urns - n_new, _LEAST_EMPTY))
        n_options, top, total = weigh_options(links, weight, lane, record, alone, clusters, scratch)
        cluster = draw_option(n_options, total * random_fraction(seed), scratch)
        if not at_random:
            cluster = old_labels[record]
        elif cluster == ALONE:
            cluster = spare(clusters, lane)
        is_new = size[cluster] == 0
        log_ratio, n_new = log_ratio + top + log(total) - alone * is_new, n_new + is_new
        clusters.label[lane, record] = cluster
        size[cluster] += 1
    return log_ratio
