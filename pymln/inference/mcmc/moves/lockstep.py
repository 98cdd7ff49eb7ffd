"""A record of a partition draws its cluster in all the chains of a word at once.

A neighbour's cluster is that neighbour and its true links, so masked sums over those give its odds in every chain. It
is an option only in the chains where no earlier neighbour is in it, and where the record has a link to each member.
That takes a step for each neighbour's neighbour, which in a sparse graph is far less than 64 for each neighbour.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.constraints.transitivity import Links
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.lanes import LANES, NONE, false_in
from pymln.inference.mcmc.moves.clusters import ALONE, Clusters, Scratch
from pymln.inference.mcmc.moves.proposals import ONE, Proposal, first_lane, flip
from pymln.support.jit import helper
from pymln.support.rng import random_key

_MOST_SECOND_NEIGHBOURS = 4 * LANES  # for each neighbour, on average
_WORK_OF_OPTION = 30


class Lockstep(NamedTuple):
    suits: np.ndarray  # bool[record]
    mask: np.ndarray  # uint64[record]: zeros between uses
    entry: np.ndarray  # int64[option]
    offered: np.ndarray  # uint64[option]: the chains in which it is one
    odds: np.ndarray  # float64[option, lane]

    @staticmethod
    def on(links: Links) -> Lockstep:
        degree = np.diff(links.start)
        second = np.add.reduceat(degree[links.neighbour], links.start[:-1])
        suits = links.is_partition & (second <= _MOST_SECOND_NEIGHBOURS * degree)
        most = int(degree[suits].max(initial=0))
        mask, offered = np.zeros(len(degree), np.uint64), np.empty(most, np.uint64)
        return Lockstep(suits, mask, np.empty(most, np.int64), offered, np.empty((most, LANES)))


@helper
def propose_in_lockstep(
    links: Links,
    weight: np.ndarray,
    state: np.ndarray,
    seed: np.ndarray,
    record: int,
    proposal: Proposal,
    clusters: Clusters,
    scratch: Scratch,
    room: Lockstep,
) -> np.uint64:
    """Returns the chains in which the record would move, each to its `clusters.target`."""
    entries = range(links.start[record], links.start[record + 1])
    n_options, top = _list_options(links, weight, state, record, proposal, scratch, room)
    total = lanes.add(lanes.spread_like(room.odds, 0.0), lanes.exp(lanes.multiply(top, -1.0)))
    for option in range(n_options):
        odds = lanes.choose(room.offered[option], lanes.exp(lanes.subtract(lanes.load(room.odds, option), top)), 0.0)
        lanes.store(room.odds, option, odds)
        total = lanes.add(total, odds)
    draw, running = lanes.multiply(lanes.uniform(random_key(seed)), total), lanes.spread_like(room.odds, 0.0)
    placed = moving = has_company = NONE
    for option in range(n_options):
        running, entry = lanes.add(running, lanes.load(room.odds, option)), room.entry[option]
        reached = lanes.below(draw, running)
        joining, placed = reached & ~placed & false_in(state, links.literal[entry]), reached
        if joining:
            moving |= joining
            _join(links, state, links.neighbour[entry], joining, proposal, clusters, room)
    for entry in entries:
        has_company |= ~false_in(state, links.literal[entry])
    leaving = has_company & ~placed
    moving |= leaving
    while leaving:
        clusters.target[first_lane(leaving)], leaving = ALONE, leaving & (leaving - ONE)
    for entry in entries:
        other, literal = links.neighbour[entry], links.literal[entry]
        flip(proposal, literal >> 1, room.mask[other] | (moving & ~false_in(state, literal)))
        room.mask[other] = NONE
    return moving


@helper
def _list_options(
    links: Links,
    weight: np.ndarray,
    state: np.ndarray,
    record: int,
    proposal: Proposal,
    scratch: Scratch,
    room: Lockstep,
) -> tuple:
    """Fill `room` with the options and their log-odds. Returns their number, and the highest of those and 0."""
    entries, is_neighbour, counted = range(links.start[record], links.start[record + 1]), scratch.seen, room.mask
    for entry in entries:
        is_neighbour[links.neighbour[entry]], scratch.pull[links.neighbour[entry]] = True, weight[entry]
    n_options, top = 0, lanes.spread_like(room.odds, 0.0)
    for entry in entries:
        other = links.neighbour[entry]
        offered, pull = ~counted[other], lanes.spread_like(room.odds, weight[entry])
        if not offered:
            continue
        for onward in range(np.uint64(links.start[other]), np.uint64(links.start[other + 1])):
            linked = ~false_in(state, links.literal[onward])
            if linked:
                member = links.neighbour[onward]
                if is_neighbour[member]:
                    pull = lanes.add_where(pull, linked, scratch.pull[member])
                    counted[member] |= linked
                elif member != record:
                    offered &= ~linked
        proposal.work[0] += _WORK_OF_OPTION + links.start[other + 1] - links.start[other]
        if offered:
            room.entry[n_options], room.offered[n_options] = entry, offered
            lanes.store(room.odds, n_options, pull)
            n_options, top = n_options + 1, lanes.choose(offered, lanes.larger(top, pull), top)
    for entry in entries:
        other = links.neighbour[entry]
        is_neighbour[other], scratch.pull[other], counted[other] = False, 0.0, NONE
    return n_options, top


@helper
def _join(
    links: Links,
    state: np.ndarray,
    other: int,
    chains: np.uint64,
    proposal: Proposal,
    clusters: Clusters,
    room: Lockstep,
) -> None:
    """In some chains, mark the members of another record's cluster in `room.mask`, and make it the target."""
    room.mask[other] |= chains
    for onward in range(links.start[other], links.start[other + 1]):
        room.mask[links.neighbour[onward]] |= chains & ~false_in(state, links.literal[onward])
    proposal.work[0] += links.start[other + 1] - links.start[other]
    while chains:
        lane, chains = first_lane(chains), chains & (chains - ONE)
        clusters.target[lane] = clusters.label[lane, other]
