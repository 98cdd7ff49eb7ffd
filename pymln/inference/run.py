"""One sampler at work on a network: burn-in, tallies, and estimates with standard errors."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.chains import Chains, truth_words
from pymln.inference.feasibility import satisfy
from pymln.inference.gibbs import Gibbs
from pymln.inference.lanes import BATCHES, LANES
from pymln.inference.mentions import Mentions, mentions_within
from pymln.inference.mixture import Mixture, Moves
from pymln.inference.options import Options
from pymln.support.jit import kernel

BURN_IN = FIRST_ROUND = 16
_LONGEST_ROUND = 8192  # float32 tallies stay accurate
_WORK_PER_SLICE = 100_000_000
_DRIFT_SIGMAS = 3.5
_FEW_DRAWS = 5  # chains disagree if each is worth fewer independent draws than this


class Estimate(NamedTuple):
    mean: np.ndarray
    error: np.ndarray
    disagree: np.ndarray


class Run:
    """Tallies the features in `wanted`, a mask over the network's. `tracked` lists those of them still sampled.

    Steps come in rounds. An estimate pools the last two, so that as rounds grow the early ones become burn-in.
    """

    def __init__(
        self,
        network: Network,
        weights: np.ndarray,
        wanted: np.ndarray,
        mentions: Mentions,
        moves: Moves,
        options: Options,
        seed: tuple[int, ...],
    ) -> None:
        self.weights, self.mentions, self.moves, self.options = weights, mentions, moves, options
        self.variables, self.features = np.arange(network.n_vars), np.arange(network.n_features)
        self.wanted = wanted
        self.chains = Chains(network, seed, options.chains)
        self.chains.start_apart()
        gibbs = Gibbs(network, weights)
        satisfy(self.chains, gibbs)
        self._prepare(gibbs)
        self.work = self.steps = 0
        self.lengths = [0, 0]  # of the older round and the newer
        self.sums = [np.zeros((len(self.chains.state), len(self.tracked), BATCHES), np.float32) for _ in range(2)]

    def _prepare(self, gibbs: Gibbs) -> None:
        network = self.chains.network
        self.mixture = Mixture(self.chains, self.weights, gibbs, self.moves, self.mentions)
        probed = np.append(self.wanted[self.features[network.n_atoms :]], np.zeros(len(network.origin), bool))
        self.probes = network.clauses.select(probed) if probed.any() else None
        self._rows = np.append(np.arange(network.n_atoms), network.n_atoms + np.flatnonzero(probed))
        self.tracked = self.features[self._rows]

    def narrow(self, keep: np.ndarray) -> None:
        """Go on with only the variables in `keep`, a mask over those of the first network."""
        keep = keep[self.variables]
        network, features = self.chains.network.restrict(keep)
        rows = np.isin(self._rows, features)
        self.chains.narrow(network, features[: network.n_atoms])  # type: ignore[index]
        self.variables, self.features, self.weights = (
            self.variables[keep],
            self.features[features],
            self.weights[features],
        )
        self.mentions, self.sums = mentions_within(self.mentions, keep), [sums.compress(rows, 1) for sums in self.sums]
        self._prepare(Gibbs(network, self.weights))

    def advance(self, count: int, stop: Callable[[], bool]) -> None:
        """One more round, cut short once `stop()`."""
        if not self.steps:
            self._steps(max(BURN_IN, self.options.min_burn_in), None, stop)
        older, newer = self.lengths
        if older >= 0.75 * newer > 0 and older + newer > _LONGEST_ROUND:
            self.sums[0] += self.sums[1]
            self.lengths[0] += newer
        else:
            self.sums.reverse()
            self.lengths[0] = newer
        self.sums[1][:] = self.lengths[1] = 0
        self._steps(min(count, _LONGEST_ROUND), self.sums[1], stop)

    def _steps(self, count: int, sums: np.ndarray | None, stop: Callable[[], bool]) -> None:
        def work(word: int) -> None:
            if sums is None:
                return self.mixture.steps(word, size)
            for _ in range(size if self.probes else 1):
                self.mixture.steps(word, 1 if self.probes else size, sums[word])
                if self.probes:
                    true = truth_words(self.probes, self.chains.state[word])[-self.probes.size :]
                    bits = np.unpackbits(true.view(np.uint8), bitorder="little")
                    sums[word, -self.probes.size :] += bits.reshape(len(true), -1, BATCHES).sum(axis=1)

        while count > 0:
            size = min(count, 1 + _WORK_PER_SLICE // self.mixture.cost)
            self.chains.each(work, size * self.mixture.cost)
            count, self.work = count - size, self.work + size * self.mixture.cost
            if sums is not None:
                self.lengths[1] += size
                self.steps += size
            if stop():
                break

    def estimate(self) -> Estimate:
        """For the `tracked` features."""
        mean, error = np.empty((2, len(self.tracked)))
        _pool(*self.sums, *self.lengths, mean, error)
        chains = LANES * len(self.chains.state)
        disagree = (_FEW_DRAWS * chains * error**2 > mean * (1 - mean)) & (
            error > 2 * max(self.options.precision, 1e-3)
        )
        return Estimate(mean, error, disagree)


@kernel
def _pool(
    older: np.ndarray, newer: np.ndarray, n_older: int, n_newer: int, mean: np.ndarray, error: np.ndarray
) -> None:
    """Batches of chains are independent, so their spread gives the error. A drift that they share adds to it."""
    batches = len(older) * BATCHES
    draws = LANES // BATCHES * (n_older + n_newer)
    for row in range(len(mean)):
        total = squares = drift = drift_squares = 0.0
        for word in range(len(older)):
            for batch in range(BATCHES):
                before, after = np.float64(older[word, row, batch]), np.float64(newer[word, row, batch])
                total, squares = total + (before + after) / draws, squares + ((before + after) / draws) ** 2
                change = (after / n_newer - before / n_older) * BATCHES / LANES if n_older * n_newer else 0.0
                drift, drift_squares = drift + change, drift_squares + change * change
        mean[row], drift = total / batches, drift / batches
        variance = max(squares / batches - mean[row] ** 2, 0.0) / (batches - 1)
        chance_drift = _DRIFT_SIGMAS**2 * max(drift_squares / batches - drift**2, 0.0) / (batches - 1)
        unseen = 1 / (draws * batches)  # an event that no chain has met may still be about this likely
        error[row] = np.sqrt(variance + max(drift**2 - chance_drift, 0.0) + unseen**2)
