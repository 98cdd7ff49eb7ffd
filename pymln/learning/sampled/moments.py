"""The mean and covariance of the counts over chains."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Counts, Network
from pymln.grounding.relations.indexing import bucket
from pymln.inference.mcmc.chains import Chains, lane_sums, truth_words
from pymln.inference.mcmc.lanes import ALL, LANES
from pymln.learning.objective import LossAtPoint, compact
from pymln.learning.sampled.lag import still_to_go

_MOST_KEPT = 20_000_000  # numbers per word, for the covariance
_WORK_PER_SLICE = 100_000_000
_COST_OF_ENTRY = 2


class Draws(NamedTuple):
    """How to get samples. Even lanes must be independent of odd ones: their difference measures the noise."""

    advance: Callable[[int], None]  # puts a word of the chains at its next sample
    cost: float  # of that
    burn_in: int  # calls before the first sample
    may_lag: bool = False  # whether the chains come from other weights


class Moments:
    """Counts are taken relative to those of a reference world, which keeps float32 sums exact."""

    def __init__(self, network: Network, counts: Counts, reference: np.ndarray) -> None:
        self._size = counts.shape[1]
        self._used, counts = compact(counts)
        order, features = bucket(counts.parameter, len(self._used))[1], network.features(reference)
        feature = counts.feature[order]
        self._entries = feature, counts.parameter[order], counts.value[order] * (1 - 2 * features[feature])
        self._reference = np.append(features > 0, np.zeros(network.n_hard, bool)) * ALL
        self.cost = len(network.clauses.lits) + _COST_OF_ENTRY * len(feature)  # of one sample of one word

    def over(self, chains: Chains, draws: Draws, n_samples: int) -> LossAtPoint:
        """`n_samples` is per chain."""
        n_words, n_used = len(chains.state), len(self._used)
        kept = min(n_samples, max(1, _MOST_KEPT // (LANES * max(1, n_used))))
        samples, totals = np.zeros((n_words, kept, n_used, LANES), np.float32), np.zeros((n_words, n_used, LANES))

        first = np.hstack([self._counts(chains, word) for word in range(n_words)]) if draws.may_lag else None

        def draw(word: int) -> None:
            for step in steps:
                draws.advance(word)
                if step >= 0:
                    samples[word, step % kept] = sample = self._counts(chains, word)
                    totals[word] += sample

        cost = draws.cost + self.cost
        per_slice = 1 + int(_WORK_PER_SLICE / cost)
        for begin in range(-draws.burn_in, n_samples, per_slice):
            steps = range(begin, min(begin + per_slice, n_samples))
            chains.each(draw, len(steps) * cost)
        by_chain = totals.transpose(1, 0, 2).reshape(n_used, n_words * LANES) / n_samples
        last = np.hstack(list(samples[:, (n_samples - 1) % kept]))
        if first is not None and (ahead := still_to_go(first, last)) is not None:
            by_chain += ahead
        point = self._summary(by_chain, samples.transpose(2, 0, 1, 3).reshape(n_used, n_words * kept * LANES))
        return point._replace(work=(draws.burn_in + n_samples) * cost)

    def _counts(self, chains: Chains, word: int) -> np.ndarray:
        """float64[used weight, lane]"""
        counts = np.zeros((len(self._used), LANES))
        lane_sums(truth_words(chains.network.clauses, chains.state[word]) ^ self._reference, *self._entries, counts)
        return counts

    def _summary(self, by_chain: np.ndarray, samples: np.ndarray) -> LossAtPoint:
        mean = by_chain.mean(axis=1)
        noise = (by_chain[:, ::2].mean(axis=1) - by_chain[:, 1::2].mean(axis=1)) / 2
        centred = (samples - samples.mean(axis=1, keepdims=True, dtype=np.float64)) / np.sqrt(samples.shape[1])
        covariance = centred @ centred.T if len(centred) ** 2 < centred.size else None

        def times_hessian(vector: np.ndarray) -> np.ndarray:
            part = vector[self._used]
            return self._spread(centred @ (part @ centred) if covariance is None else covariance @ part)

        variance = np.einsum("ij,ij->i", centred, centred)
        return LossAtPoint(np.nan, self._spread(mean), self._spread(variance), times_hessian, self._spread(noise))

    def _spread(self, values: np.ndarray) -> np.ndarray:
        full = np.zeros(self._size)
        full[self._used] = values
        return full
