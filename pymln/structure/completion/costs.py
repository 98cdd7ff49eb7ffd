"""What paths cost to ground, estimated from how often each step can follow each other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pymln.structure.completion.graph import ABSENT, HEAD, TAIL, Graph, step_from
from pymln.structure.completion.rules import LONGEST_PATH, reversed_paths

_MOST_PATHS_PER_PAIR = 3000
_WORK_OF_LOOKUP = 2  # finding an entity's fan, in edges


class PathCosts(NamedTuple):
    """float64[path], for one query."""

    work: np.ndarray  # in edges
    groundings: np.ndarray


class Costs:
    def __init__(self, graph: Graph) -> None:
        shape = (graph.n_entities, graph.n_steps)
        degrees = csr_array((graph.fan_sizes().astype(float), graph.step, graph.first_fan), shape)
        self._n_edges = degrees.sum(axis=0)
        self._n_sources = np.bincount(graph.step, minlength=graph.n_steps)
        self._meetings = csr_array(degrees.T @ degrees)  # pairs of edges that leave one entity
        self.longest_path = _longest_useful_path(graph)

    def of_paths(self, relation: int, paths: np.ndarray) -> PathCosts:
        """The means over the two kinds of query."""
        forth = self._from_source(step_from(HEAD, relation), paths)
        back = self._from_source(step_from(TAIL, relation), reversed_paths(paths))
        return PathCosts(*np.mean([forth, back], axis=0))

    def _from_source(self, step: int, paths: np.ndarray) -> PathCosts:
        """The source is an entity that has this step."""
        previous = np.full(len(paths), step ^ 1)
        work, (walks, frontier) = np.zeros(len(paths)), np.ones((2, len(paths)))
        for column in paths.T:
            going = np.flatnonzero(column != ABSENT)
            if not len(going):
                break
            before, steps = previous[going] ^ 1, column[going]
            fan_out = self._meetings[before, steps] / self._n_edges[before]
            edges = np.minimum(frontier[going] * fan_out, self._n_edges[steps])
            work[going] += edges + _WORK_OF_LOOKUP * frontier[going]
            walks[going] *= fan_out
            frontier[going], previous[going] = np.minimum(edges, self._n_sources[steps ^ 1]), steps
        return PathCosts(work, walks)


def _longest_useful_path(graph: Graph) -> int:
    """Once any two entities are joined by thousands of paths of some length, those say little."""
    adjacency = graph.by_entity(graph.neighbour, graph.n_entities)
    walks = adjacency @ (adjacency @ np.ones(graph.n_entities))
    for length in range(3, LONGEST_PATH + 1):
        walks = adjacency @ walks
        fits_a_code = (graph.n_steps + 1) ** length < 2**63
        if walks.mean() > _MOST_PATHS_PER_PAIR * graph.n_entities or not fits_a_code:
            return length - 1
    return LONGEST_PATH
