"""Random worlds, as values of the query atoms."""

from __future__ import annotations

import numpy as np

from pymln.api.answering.basis import Basis
from pymln.api.posing.question import Listings
from pymln.api.reporting.results import World, some_of
from pymln.inference.escalation.draws import Draws
from pymln.inference.mcmc.chains import Scores, unpack
from pymln.inference.mcmc.lanes import ALL, LANES
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem
from pymln.support.errors import MLNError
from pymln.support.memory import memory_budget, size_text

_BYTES_PER_WORLD = 500  # besides a byte for each query atom, and a bit or two for each atom


class Sample(World):
    def __init__(
        self, basis: Basis, listings: Listings, values: np.ndarray, cost: float, disagreeing: list[str]
    ) -> None:
        super().__init__(basis, listings, values, cost, gap=np.inf)
        self.disagreeing = disagreeing

    def _verdict(self) -> str:
        doubt = f". Chains disagree on {some_of(self.disagreeing)}: do not trust these"
        return "drawn at random" + doubt * bool(self.disagreeing)


def draw_worlds(
    task: Subproblem, literals: np.ndarray, count: int, options: Options
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """bool[world, literal], the cost of each world, and which literals are in doubt."""
    if options.sampler == "bp":
        raise MLNError("belief propagation gives no samples; choose another sampler")
    size, memory = (
        count * (_BYTES_PER_WORLD + len(literals) + task.network.n_atoms // 4),
        options.memory or memory_budget(),
    )
    if size > memory:
        raise MLNError(f"{count:,} samples need {size_text(size)}, and there is {size_text(memory)} of memory")
    draws, words = Draws(task, options), -(-count // LANES)
    values, costs = np.empty((words, LANES, len(literals)), bool), np.zeros((words, LANES))
    if count:
        scores = Scores(task.network, task.weights)
        for word, state in enumerate(draws.draw(words)):  # settled literals read the spare last atom
            values[word] = unpack(state[literals >> 1] ^ (literals & 1).astype(np.uint64) * ALL).T
            costs[word] -= scores(state)[0].sum(axis=0)
    doubted = np.append(draws.doubted, False)[literals >> 1]
    return values.reshape(words * LANES, len(literals))[:count], costs.ravel()[:count], doubted
