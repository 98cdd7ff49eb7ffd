"""Exact marginals and best worlds by variable elimination, for all tractable components at once."""

from __future__ import annotations

from collections.abc import Callable
from math import inf

import numpy as np

from pymln.grounding.networks.network import Network, Unsatisfiable
from pymln.inference.exact.order import minimum_degree_tree
from pymln.inference.exact.passes import Buckets, max_out, sum_out
from pymln.inference.exact.tables import Layout, Tables
from pymln.support.threads import thread_map

_CELLS_PER_TASK = 1 << 20
_DRAWN_AT_ONCE = 1 << 18  # words times variables
_CELLS_PER_COMPONENT = 16  # what starting on one costs


class Exact:
    """Splits a network into components, and solves those of at most `width` that are cheap enough.

    `effort` multiplies what counts as cheap.
    It holds structure only, so it serves any weights, and any number of threads at once.
    """

    def __init__(self, network: Network, width: int, effort: int = 1) -> None:
        self.network = network
        self.component, count = network.components()
        self.tree = minimum_degree_tree(network, self.component, count, width, effort)
        self.solved = self.tree.cells[self.component] > 0  # per variable
        self._cards = network.cards()
        components = np.flatnonzero(self.tree.cells)
        task = np.cumsum(self.tree.cells[components] + _CELLS_PER_COMPONENT) // _CELLS_PER_TASK
        self._tasks = np.split(components, np.flatnonzero(np.diff(task)) + 1) if len(components) else []

    def expectations(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """The probability of each solved feature (0 for the others), and the log of their partition function."""
        expected, log_z = np.zeros(self.network.n_features), np.zeros(len(self.tree.cells))
        self._run(weights, lambda buckets, components: sum_out(buckets, components, log_z, expected))
        self._refuse_impossible(log_z)
        return expected, float(log_z.sum())

    def best_world(self, weights: np.ndarray) -> np.ndarray:
        """bool[atom], false outside the solved components."""
        world, value = np.zeros(self.network.n_atoms, bool), np.empty(self.network.n_vars, np.int64)
        best = np.zeros(len(self.tree.cells))
        self._run(weights, lambda buckets, components: max_out(buckets, components, best, value, world))
        self._refuse_impossible(best)
        return world

    def draw(self, weights: np.ndarray, random: np.random.Generator, words: int) -> np.ndarray:
        """uint64[word, atom]: an independent world in each bit, false outside the solved components."""
        from pymln.inference.exact.drawing import draw_out

        drawn, value = np.zeros((words, self.network.n_atoms), np.uint64), np.empty(self.network.n_vars, np.int64)
        log_z, seeds = (
            np.zeros(len(self.tree.cells)),
            random.integers(2**64, size=len(self.tree.cells), dtype=np.uint64),
        )

        def fill(some: np.ndarray) -> None:
            self._run(weights, lambda buckets, components: draw_out(buckets, components, seeds, log_z, value, some))

        step = max(1, _DRAWN_AT_ONCE // self.network.n_vars)
        for first in range(0, words, step):
            fill(drawn[first : first + step])
        self._refuse_impossible(log_z)
        return drawn

    def _run(self, weights: np.ndarray, solve: Callable[[Buckets, np.ndarray], None]) -> None:
        layout = Layout.of(self._cards)

        def run_task(components: np.ndarray) -> None:
            cells = int(self.tree.cells[components].max())
            tables = Tables.with_room(cells, largest_table=cells)
            solve(Buckets(self.network, self.network.n_soft, weights, self.tree, layout, tables), components)

        thread_map(run_task, self._tasks)

    def _refuse_impossible(self, log_weight: np.ndarray) -> None:
        impossible = np.flatnonzero(log_weight == -inf)
        if len(impossible):
            network = self.network
            inside = self.component[network.clause_variable()[network.n_soft :]] == impossible[0]
            raise Unsatisfiable(network.origin[inside])
