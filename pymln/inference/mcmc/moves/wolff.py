"""Wolff's cluster move, in all chains at once: it flips a whole group of atoms that many weak clauses hold together.

A soft clause on two Boolean atoms is a coupling that favours their being equal, or different, plus weights on each.
A cluster grows along satisfied couplings with chance 1 - exp(-coupling), which cancels them exactly; the flip is then
accepted by Metropolis' rule on all the other weights and the hard clauses.
Source: Wolff, "Collective Monte Carlo updating for spin systems", 1989.
"""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import boolean_atoms
from pymln.grounding.relations.indexing import Lookup, bucket
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.chains import Chains, Scores
from pymln.inference.mcmc.lanes import ALL, NONE
from pymln.inference.mcmc.moves.move import Context
from pymln.support.jit import kernel
from pymln.support.rng import random_key

_TRIALS, _LARGE, _USEFUL_SHARE = 3, 6, 0.01


def offer(context: Context) -> Clusters | None:
    assert context.need is not None
    clusters = Clusters(context.chains, context.weights, context.need)
    return clusters if clusters.is_useful() else None


class Clusters:
    """Clusters start at Boolean atoms in proportion to `need`, which is per variable."""

    def __init__(self, chains: Chains, weights: np.ndarray, need: np.ndarray) -> None:
        self.chains, network = chains, chains.network
        start, lits = network.clauses
        boolean = boolean_atoms(network.var_start)
        pairs = network.clauses.pairs_of(boolean)
        pairs = pairs[pairs < network.n_soft]
        left, right, half = lits[start[pairs]], lits[start[pairs] + 1], weights[network.n_atoms + pairs] / 2
        rest = weights.copy()
        rest[network.n_atoms + pairs] = 0
        for side in (left, right):
            rest[: network.n_atoms] += np.bincount(side >> 1, half * (1 - 2 * (side & 1)), network.n_atoms)
        lookup = Lookup([left >> 1, right >> 1], [network.n_atoms] * 2, len(pairs))
        edges = lookup.representatives()
        coupling = np.tile(np.bincount(lookup.same, np.where((left ^ right) & 1, half, -half))[edges], 2)
        edge_start, order = bucket(np.append(left[edges], right[edges]) >> 1, network.n_atoms)
        targets = (np.append(right[edges], left[edges]) >> 1)[order]
        self._edges = edge_start, targets, (np.sign(coupling) * -np.expm1(-np.abs(coupling)))[order]
        self.scores, self.randoms = Scores(network, rest), chains.random.spawn(len(chains.state))
        self._need = need[network.var_of] * boolean
        self.cost = 10 * len(targets) + 2 * self.scores.cost + 50 * network.n_atoms + 40_000

    def is_useful(self) -> bool:
        """Whether, on a copy of one word, large clusters flip now and then."""
        state, large = self.chains.state[0].copy(), 0
        for _ in range(_TRIALS):
            flipped = np.unpackbits(self._flips(state, 0).view(np.uint8)).reshape(len(state), -1)
            large += int((flipped.sum(axis=0) >= _LARGE).sum())
        return large > _USEFUL_SHARE * _TRIALS * lanes.LANES

    def step(self, word: int) -> None:
        self.chains.state[word] ^= self._flips(self.chains.state[word], word)

    def _flips(self, state: np.ndarray, word: int) -> np.ndarray:
        random, count = self.randoms[word], self.scores.count
        ticket, best = self._need / random.standard_exponential(len(self._need)), np.zeros(count)
        np.maximum.at(best, self.scores.owner, ticket)
        seeds = np.flatnonzero((ticket == best[self.scores.owner]) & (ticket > 0))
        cluster, fresh = np.zeros((2, len(state)), np.uint64)
        _grow(*self._edges, seeds, state, self.chains.seeds[word], cluster, fresh, np.empty(len(state), np.int64))
        (before, _), (after, broken) = self.scores(state), self.scores(state ^ cluster)
        accepted = (after - before + random.standard_exponential(after.shape) > 0) & (broken == 0)
        return cluster & self.scores.per_atom(accepted)


@kernel
def _grow(
    edge_start: np.ndarray,
    targets: np.ndarray,
    chance: np.ndarray,
    seeds: np.ndarray,
    state: np.ndarray,
    seed: np.ndarray,
    cluster: np.ndarray,
    fresh: np.ndarray,
    queue: np.ndarray,
) -> None:
    """`chance` is negative where atoms should differ. An atom is in the circular queue while it has `fresh` chains."""
    head, waiting = 0, len(seeds)
    for index in range(len(seeds)):
        queue[index], cluster[seeds[index]], fresh[seeds[index]] = seeds[index], ALL, ALL
    while waiting:
        atom = queue[head]
        joined, fresh[atom] = fresh[atom], NONE
        head, waiting = (head + 1) % len(queue), waiting - 1
        for edge in range(edge_start[atom], edge_start[atom + 1]):
            other = targets[edge]
            open_to = joined & ~cluster[other] & (state[atom] ^ state[other] ^ (ALL if chance[edge] > 0 else NONE))
            bonded = open_to & lanes.below(lanes.uniform(random_key(seed)), abs(chance[edge])) if open_to else NONE
            if bonded:
                if not fresh[other]:
                    queue[(head + waiting) % len(queue)] = other
                    waiting += 1
                cluster[other] |= bonded
                fresh[other] |= bonded
