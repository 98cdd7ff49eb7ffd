"""The mean and covariance of the counts, from chains that persist between learning steps."""

from __future__ import annotations

import numpy as np

from pymln.grounding.indexing import bucket
from pymln.grounding.network import Counts, Network
from pymln.inference.mcmc.chains import Chains, lane_sums, truth_words
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.lanes import ALL, LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.restarts import send_outliers_home
from pymln.inference.subproblem import Mentions
from pymln.learning.objective import LossAtPoint
from pymln.learning.options import LearningOptions
from pymln.logic.database import TRUE, UNKNOWN

_SETTLING = 3
_MOST_KEPT = 20_000_000  # numbers per word, for the covariance
_WORK_PER_SLICE = 100_000_000


class SampledMoments:
    """Samples the variables in `keep`. Counts are taken relative to the data's, which keeps float32 sums exact."""

    def __init__(
        self,
        whole: Network,
        keep: np.ndarray,
        counts: Counts,
        observed: np.ndarray,
        mentions: Mentions,
        options: LearningOptions,
        seed: tuple[int, ...],
    ) -> None:
        network, self.features = whole.restrict(keep)
        self.mentions, self.options, self.size = mentions, options, counts.shape[1]
        number = np.full(whole.n_features, -1, np.int32)
        number[self.features] = np.arange(network.n_features, dtype=np.int32)
        order = bucket(counts.parameter, self.size)[1]
        order = order[number[counts.feature[order]] >= 0]
        feature = number[counts.feature[order]]
        self.used, target = np.unique(counts.parameter[order], return_inverse=True)
        observed = observed[keep[whole.var_of]]
        data = network.features(observed == TRUE)
        self._entries = feature, target.astype(np.int32), counts.value[order] * (1 - 2 * data[feature])
        self._data = np.append(data > 0, np.zeros(network.n_hard, bool)) * ALL
        self.chains = Chains(network, seed, options.chains)
        self.chains.start_apart()
        settled = np.bincount(network.var_of, observed == UNKNOWN)[network.var_of] == 0
        self.chains.state[:, :-1] = np.where(settled, (observed == TRUE) * ALL, self.chains.state[:, :-1])
        if not settled.all():
            satisfy(self.chains, Gibbs(network, np.zeros(network.n_features)))
        self._home, self._before = self.chains.state.copy(), self.chains.state.copy()

    def undo(self) -> None:
        self.chains.state[:] = self._before

    def at(self, weights: np.ndarray, effort: int) -> LossAtPoint:
        chains, options, weights = self.chains, self.options, weights[self.features]
        self._before = chains.state.copy()
        context = Context(chains, weights, Gibbs(chains.network, weights), self.mentions)
        mixture = Mixture(context, options.sampler or "gibbs", alone=True)
        effort = max(options.min_steps, min(effort, options.max_steps or effort))
        # An early, bad step can strand chains in a mode that later weights make negligible but do not dissolve.
        send_outliers_home(mixture, self._home, _SETTLING)
        burn_in = max(options.min_burn_in, 1 + effort // 2)
        kept = min(effort, max(1, _MOST_KEPT // (LANES * max(1, len(self.used)))))
        words = len(chains.state)
        samples = np.zeros((words, kept, len(self.used), LANES), np.float32)
        totals = np.zeros((words, len(self.used), LANES))

        def draw(word: int) -> None:
            for step in steps:
                mixture.steps(word, 1)
                if step >= 0:
                    sample = np.zeros(totals.shape[1:])
                    differing = truth_words(chains.network.clauses, chains.state[word]) ^ self._data
                    lane_sums(differing, *self._entries, sample)
                    samples[word, step % kept] = sample
                    totals[word] += sample

        per_slice = 1 + _WORK_PER_SLICE // (3 * mixture.cost)
        for first in range(-burn_in, effort, per_slice):
            steps = range(first, min(first + per_slice, effort))
            chains.each(draw, 3 * len(steps) * mixture.cost)
        by_chain = totals.transpose(1, 0, 2).reshape(len(self.used), words * LANES) / effort
        mean = by_chain.mean(axis=1)
        noise = (by_chain[:, ::2].mean(axis=1) - by_chain[:, 1::2].mean(axis=1)) / 2
        centred = samples.transpose(2, 0, 1, 3).reshape(len(self.used), words * kept * LANES) - mean[:, None]
        centred /= np.sqrt(centred.shape[1])
        covariance = centred @ centred.T if len(centred) ** 2 < centred.size else None

        def times_hessian(vector: np.ndarray) -> np.ndarray:
            part = vector[self.used]
            return self._spread(centred @ (part @ centred) if covariance is None else covariance @ part)

        variance = np.einsum("ij,ij->i", centred, centred)
        return LossAtPoint(np.nan, self._spread(mean), self._spread(variance), times_hessian, self._spread(noise))

    def _spread(self, values: np.ndarray) -> np.ndarray:
        full = np.zeros(self.size)
        full[self.used] = values
        return full
