"""Starts for implicit transitivity that are far apart, and that break none of it where it is hard.

Each batch of chains gets a clustering of its own. Clusters grow from records in a random order, along the links that
weigh more than the batch's threshold, so they range from single records to the largest that can be had. A negative
link is followed only from the first record: a sprawl over a whole guarded graph is no mode, and is slow to break up.
"""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import ALWAYS, connected
from pymln.grounding.networks.terms import NotImplicit
from pymln.inference.constraints.transitivity import plausible_pairs
from pymln.inference.mcmc.chains import BATCH_OF_LANE, Chains, Scores, pack
from pymln.inference.mcmc.feasible_start import repair
from pymln.inference.mcmc.implicit.wedges import Graph
from pymln.inference.mcmc.lanes import BATCHES, LANES
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.support.jit import helper, kernel

# By batch, as `Chains.start_apart` goes from all false to all true.
_THRESHOLDS = (np.inf, np.inf, 8, 4, 2, 1, 0, 0, 0, 0, -1, -2, -4, -8, -np.inf, -np.inf)
_ORDERED = (7, 14)  # batches in which a hard directed relation ranks the records of a cluster
_FREE = -1


def feasible_clusters(chains: Chains, gibbs: Gibbs, weights: np.ndarray) -> np.ndarray:
    """Start the links in clusters, and mend the hard clauses. Returns what `satisfy` does; raises NotImplicit.

    The searches that `satisfy` goes on to know only clauses. In their place, a chain tries again from single records.
    """
    network, graph = chains.network, gibbs.graph
    assert graph
    _start_in_clusters(chains, graph, weights, _THRESHOLDS)
    if not network.n_hard:
        return np.full(network.n_vars, LANES * len(chains.state))
    scores = Scores(network, np.zeros(network.n_features))
    broken = repair(chains, gibbs, scores)
    if broken.any():
        again = chains.copy()
        _start_in_clusters(again, graph, weights, (np.inf,) * BATCHES)
        for state, single, is_broken in zip(chains.state, again.state, np.hsplit(broken, len(chains.state))):
            state ^= (state ^ single) & scores.per_atom(is_broken)
        broken = repair(chains, gibbs, scores)
    if broken.all(axis=1).any():
        raise NotImplicit
    chains.replace(broken, scores.owner)
    return (~broken).sum(axis=1)[scores.component]


def _start_in_clusters(chains: Chains, graph: Graph, weights: np.ndarray, thresholds: tuple[float, ...]) -> None:
    network, n_records = chains.network, len(graph.weight)
    assert network.triangles
    ends, literals = network.triangles[:2]
    known = connected(n_records, ends[:, (literals == ALWAYS).any(axis=0) & (graph.weight[ends[0]] == np.inf)])[0]
    group = np.where(np.bincount(known)[known] > 1, known, _FREE).astype(np.int32)
    appeal, used = np.full(network.n_atoms + 1, -np.inf), literals[:, plausible_pairs(network, weights)]
    used = used[used >= 0]
    appeal[used >> 1] = np.maximum(weights[used >> 1] * (1 - 2 * (used & 1)), -np.finfo(float).max)
    orders = [[chains.random.permutation(n_records) for _ in thresholds] for _ in chains.state]

    def start(word: int) -> None:
        place, tried, queue = np.empty((3, n_records), np.int32)
        for batch, (threshold, order) in enumerate(zip(thresholds, orders[word])):
            label, is_ordered = group.copy(), batch in _ORDERED
            order = order[np.argsort(group[order] == _FREE, kind="stable")]
            _grow(graph, appeal, float(threshold), is_ordered, order, label, place, tried, queue, 2 * network.n_atoms)
            _link(graph, label, place, is_ordered, np.uint64(pack(np.equal(BATCH_OF_LANE, batch))), chains.state[word])

    chains.each(start, 10 * len(thresholds) * len(graph.entries))


@kernel
def _grow(
    graph: Graph,
    appeal: np.ndarray,
    threshold: float,
    is_ordered: bool,
    order: np.ndarray,
    label: np.ndarray,
    place: np.ndarray,
    tried: np.ndarray,
    queue: np.ndarray,
    never: int,
) -> None:
    """Give a `label` to each record that is _FREE, and to all a `place` in their cluster: 0 for those that had one.

    A cluster that was there grows only by records with links to all its members. The last two arrays are scratch.
    """
    n_records = len(order)
    for record in range(n_records):
        place[record], tried[record] = 0, _FREE
    for seed in order:
        if place[seed] or tried[seed] == n_records:
            continue
        if label[seed] == _FREE:
            label[seed] = n_records + seed
        queue[0], searched, count, size = seed, 0, 1, 1
        for entry in graph.entries[graph.start[seed] : graph.start[seed + 1]]:
            if label[entry.neighbour] == label[seed] and not graph.is_guarded[seed]:
                size, tried[entry.neighbour] = size + 1, n_records
        while searched < count:
            for entry in graph.entries[graph.start[queue[searched]] : graph.start[queue[searched] + 1]]:
                other, pull = entry.neighbour, max(appeal[entry.forth >> 1], appeal[entry.back >> 1])
                if label[other] == _FREE and tried[other] != seed and pull > threshold and (pull >= 0 or not searched):
                    tried[other] = seed
                    if _can_join(graph, other, label, label[seed], size, is_ordered, never):
                        label[other], place[other], queue[count] = label[seed], size, other
                        count, size = count + 1, size + 1
            searched += 1


@helper
def _can_join(
    graph: Graph, record: int, label: np.ndarray, cluster: int, size: int, is_ordered: bool, never: int
) -> bool:
    if graph.weight[record] < np.inf:
        return True
    n_links = 0
    for entry in graph.entries[graph.start[record] : graph.start[record + 1]]:
        if label[entry.neighbour] == cluster:
            if entry.back == never or (entry.forth == never and not is_ordered):
                return False
            n_links += 1
    return graph.is_guarded[record] or n_links == size


@kernel
def _link(
    graph: Graph, label: np.ndarray, place: np.ndarray, is_ordered: bool, chains: np.uint64, state: np.ndarray
) -> None:
    for record in range(len(label)):
        ranks = is_ordered and graph.is_directed[record] and graph.weight[record] == np.inf
        for entry in graph.entries[graph.start[record] : graph.start[record + 1]]:
            atom, other = entry.forth >> 1, entry.neighbour
            if atom < len(state) - 1:
                is_linked = label[other] == label[record] and not (ranks and place[other] < place[record])
                state[atom] = state[atom] | chains if is_linked != (entry.forth & 1 == 1) else state[atom] & ~chains
