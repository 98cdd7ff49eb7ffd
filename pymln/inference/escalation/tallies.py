"""How often the last gates of a circuit hold in random worlds."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pymln.grounding.circuits import Circuit
from pymln.grounding.independence import Chances
from pymln.inference.budget import Budget
from pymln.inference.escalation.draws import Draws
from pymln.inference.mcmc.chains import BATCH_OF_LANE, CHAINS, pack
from pymln.inference.mcmc.lanes import BATCHES
from pymln.inference.mcmc.sources import WORDS
from pymln.inference.options import Options
from pymln.support.shell import progress

_FEWEST_DRAWS = 32  # per chain, if the budget allows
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
        self._counts = np.zeros((WORDS, BATCHES, circuit.n_nodes - self._first), np.int32)
        self.draws_per_chain = 0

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
                length = int(min(longest, max(_FEWEST_DRAWS, self.draws_per_chain // 4), most - self.draws_per_chain))
                self._add(length)
                budget.spend(_WORK_PER_ROUND + length * work)
                show(budget.share_spent, "")
                yield self._estimate(options.precision)

    def _add(self, length: int) -> None:
        true = self._circuit.truth_words(self._draws.draw(WORDS * length)[:, :-1])[:, self._first :]
        for batch, lanes in enumerate(_LANES_OF_BATCH):
            self._counts[:, batch] += np.bitwise_count(true & lanes).reshape(length, WORDS, -1).sum(0, np.int32)
        self.draws_per_chain += length

    def _estimate(self, precision: float) -> Chances:
        total = CHAINS * self.draws_per_chain
        means = self._counts.reshape(WORDS * BATCHES, -1) * (WORDS * BATCHES / total)
        mean, variance = means.mean(axis=0), means.var(axis=0, ddof=1) / len(means)
        variance = np.maximum(variance, mean * (1 - mean) / total)  # draws are never better than independent ones
        error = np.sqrt(variance + 1 / total**2)  # an event that no draw has met may still be about this likely
        is_frozen = _FEW_INDEPENDENT * CHAINS * variance > mean * (1 - mean)
        return Chances(
            mean + _UNMET, 1 - mean + _UNMET, error, is_frozen & (error > 2 * precision) & self.is_long_enough
        )
