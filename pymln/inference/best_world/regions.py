"""Neighbourhoods of variables that lie close together in the network."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from pymln.grounding.networks.network import Network
from pymln.grounding.relations.indexing import owners
from pymln.inference.best_world.neighbourhoods import Kind
from pymln.inference.budget import Budget

_FIRST_SIZE = 40  # variables
_WIDTH = 10  # many narrow regions gain more than a few wide ones
_TIGHTLY_KNIT = 10  # literals per variable
_WORK_PER_LINK = 50


class Regions:
    """Distances run over links of random lengths, between variables and their clauses."""

    def __init__(self, network: Network, random: np.random.Generator, budget: Budget) -> None:
        self._network, self._random, self._budget = network, random, budget
        self._variable, self._clause = network.var_of[network.clauses.lits >> 1], owners(network.clauses.start)
        nodes, ends = network.n_vars + network.clauses.size, (self._variable, network.n_vars + self._clause)
        links = sparse.csr_array((np.ones(len(self._clause)), ends), (nodes, nodes))
        self._graph = (links + links.T).tocsr()
        is_tight = len(self._clause) > _TIGHTLY_KNIT * network.n_vars
        draws = (self._cells, self._ball) if is_tight else (self._cells,)
        self.kinds = [Kind(draw, min(_FIRST_SIZE, network.n_vars), network.n_vars, _WIDTH) for draw in draws]

    def _nearest_centres(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each variable's distance from the nearest of so many random centres, and that centre, or -1."""
        n_vars = self._network.n_vars
        self._budget.spend(_WORK_PER_LINK * self._graph.nnz)
        self._graph.data = 1 + self._random.random(self._graph.nnz)
        centres = self._random.choice(n_vars, count, replace=False)
        distance, _, centre = dijkstra(self._graph, indices=centres, min_only=True, return_predecessors=True)
        return distance[:n_vars], np.maximum(centre[:n_vars], -1)

    def _cells(self, size: float) -> np.ndarray:
        """Divide all variables into cells of about this size, and fix enough of their borders to part them."""
        network = self._network
        centre = self._nearest_centres(round(network.n_vars / size))[1]
        cell = self._random.permutation(network.n_vars + 1)[centre][self._variable]
        leading = np.minimum.reduceat(cell, network.clauses.start[:-1])
        is_border = np.bincount(self._variable[cell != leading[self._clause]], minlength=network.n_vars) > 0
        return ~is_border[network.var_of]

    def _ball(self, size: float) -> np.ndarray:
        """The variables nearest to one, for networks so tightly knit that cells are all border."""
        free = np.zeros(self._network.n_vars, bool)
        free[np.argsort(self._nearest_centres(1)[0], kind="stable")[: int(size)]] = True
        return free[self._network.var_of]
