"""How often the last gates of a circuit hold in random worlds.

A gate over many atoms can take far longer to forget the chains' starts than any one atom does. So draws come in epochs
that double, an estimate pools only the last two, and a drift between those adds to the error.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pymln.grounding.queries.circuits import Circuit
from pymln.grounding.queries.independence import Chances
from pymln.inference.budget import Budget
from pymln.inference.escalation.draws import Draws
from pymln.inference.mcmc.chains import BATCH_OF_LANE, CHAINS, pack
from pymln.inference.mcmc.lanes import BATCHES
from pymln.inference.mcmc.sources import WORDS
from pymln.inference.options import Options
from pymln.support.shell import progress

_FIRST_EPOCH, _FEWEST_DRAWS = 16, 32  # draws per chain
_LOOKS_PER_EPOCH = 4
_SIGMAS_OF_DRIFT = 3  # and more among many gates
_FEW_INDEPENDENT = 5  # chains disagree if each is worth fewer independent draws than this
_WORDS_AT_ONCE = 1 << 22  # over all inputs and atoms
_WORK_PER_ROUND, _WORK_PER_INPUT = 5e5, 20
_WORK_AT_ONCE = 3e8
_UNMET = 1e-300  # only what is impossible gets 0
_LANES_OF_BATCH = pack(np.arange(BATCHES)[:, None] == BATCH_OF_LANE)


class Tally:
    def __init__(self, draws: Draws, circuit: Circuit) -> None:
        self._draws, self._circuit = draws, circuit
        self._first = circuit.n_atoms + circuit.layer_start[-2]
        self._counts = np.zeros((2, WORDS, BATCHES, circuit.n_nodes - self._first), np.int32)  # older epoch, newer
        self._lengths, self.draws_per_chain = [0, 0], 0

    @property
    def is_long_enough(self) -> bool:
        return self.draws_per_chain >= _FEWEST_DRAWS

    def rounds(self, options: Options, budget: Budget) -> Iterator[Chances]:
        """The estimate after each round, of which there is at least one."""
        size = len(self._circuit.inputs.lits) + self._circuit.n_atoms + self._counts.size
        work = WORDS * (self._draws.work + _WORK_PER_INPUT * size)  # of one draw from every chain
        longest = max(1, int(min(_WORDS_AT_ONCE / WORDS / size, _WORK_AT_ONCE / work)))
        most = options.max_steps or np.inf
        with progress("tallying formulas") as show:
            while not self.draws_per_chain or (budget.work and self.draws_per_chain < most):
                if self._lengths[1] >= max(_FIRST_EPOCH, 2 * self._lengths[0]):
                    self._counts[0], self._counts[1] = self._counts[1], 0
                    self._lengths = [self._lengths[1], 0]
                wanted = max(_FIRST_EPOCH, 2 * self._lengths[0] // _LOOKS_PER_EPOCH)
                length = int(min(longest, wanted, most - self.draws_per_chain))
                self._add(length)
                budget.spend(_WORK_PER_ROUND + length * work)
                show(budget.share_spent, "")
                yield self._estimate(options.precision)

    def _add(self, length: int) -> None:
        true = self._circuit.truth_words(self._draws.draw(WORDS * length)[:, :-1])[:, self._first :]
        for batch, lanes in enumerate(_LANES_OF_BATCH):
            self._counts[1, :, batch] += np.bitwise_count(true & lanes).reshape(length, WORDS, -1).sum(0, np.int32)
        self._lengths[1] += length
        self.draws_per_chain += length

    def _estimate(self, precision: float) -> Chances:
        counts = self._counts.reshape(2, WORDS * BATCHES, -1) * (WORDS * BATCHES / CHAINS)  # per chain
        total, (mean, variance) = CHAINS * sum(self._lengths), _mean_and_variance(counts.sum(0) / sum(self._lengths))
        variance = np.maximum(variance, mean * (1 - mean) / total)  # draws are never better than independent ones
        squared_error = variance + 1 / total**2  # an event that no draw has met may still be about this likely
        if self._lengths[0]:
            drift, by_chance = _mean_and_variance(counts[1] / self._lengths[1] - counts[0] / self._lengths[0])
            squared_error += np.maximum(drift**2 - (_SIGMAS_OF_DRIFT**2 + 3 * np.log(len(mean))) * by_chance, 0)
        error = np.sqrt(squared_error)
        is_frozen = self.is_long_enough & (_FEW_INDEPENDENT * CHAINS * variance > mean * (1 - mean))
        return Chances(mean + _UNMET, 1 - mean + _UNMET, error, is_frozen & (error > 2 * precision))


def _mean_and_variance(batches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the mean over the first axis."""
    return batches.mean(axis=0), batches.var(axis=0, ddof=1) / len(batches)
