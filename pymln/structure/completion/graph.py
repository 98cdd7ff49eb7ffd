"""A knowledge graph, indexed so that it can be walked in both directions."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from pymln.grounding.relations.indexing import bucket, offsets, owners
from pymln.support.jit import as_int, helper, kernel

ABSENT = -1
HEAD, TAIL = 0, 1  # the ends of a triple

Numbers = TypeVar("Numbers", int, np.ndarray)


def step_from(end: int, relation: Numbers) -> Numbers:
    """A step follows a relation from one end of a triple to the other. `step ^ 1` goes back."""
    return 2 * relation + end


class Graph(NamedTuple):
    """Each triple is two edges. A fan is the edges that leave one entity by one step. All are sorted."""

    n_steps: int
    first_fan: np.ndarray  # int64[entity + 1]
    step: np.ndarray  # int32[fan]
    first_edge: np.ndarray  # int64[fan + 1]
    neighbour: np.ndarray  # int32[edge]
    fan_back: np.ndarray  # int32[edge]: the fan that has the same triple's other edge

    @staticmethod
    def of(triples: np.ndarray, n_entities: int, n_relations: int) -> Graph:
        """From int[triple, 3]: head, relation and tail. Repeats count once."""
        head, relation, tail = triples.astype(np.int64).T
        n_steps = 2 * n_relations
        key = np.append(head * n_steps + step_from(HEAD, relation), tail * n_steps + step_from(TAIL, relation))
        neighbour = np.append(tail, head)
        order = np.lexsort([neighbour, key])
        key, neighbour = key[order], neighbour[order]
        is_new = (np.diff(key, prepend=-1) != 0) | (np.diff(neighbour, prepend=-1) != 0)
        key, neighbour = key[is_new], neighbour[is_new]
        fans, sizes = np.unique(key, return_counts=True)
        fan_back = np.searchsorted(fans, neighbour * n_steps + (key % n_steps ^ 1))
        first_fan = offsets(np.bincount(fans // n_steps, minlength=n_entities))
        steps = (fans % n_steps).astype(np.int32)
        return Graph(n_steps, first_fan, steps, offsets(sizes), neighbour.astype(np.int32), fan_back.astype(np.int32))

    @property
    def n_entities(self) -> int:
        return len(self.first_fan) - 1

    def entity_of_fan(self) -> np.ndarray:
        return owners(self.first_fan)

    def fan_sizes(self) -> np.ndarray:
        return np.diff(self.first_edge)

    def by_entity(self, column_of_edge: np.ndarray, n_columns: int) -> csr_array:
        """A matrix with a 1 for each edge, in the row of the entity that it leaves."""
        ones = np.ones(len(column_of_edge), np.float32)
        return csr_array((ones, column_of_edge, self.first_edge[self.first_fan]), (self.n_entities, n_columns))

    def padded(self, n_entities: int, n_relations: int) -> Graph:
        """With further entities and relations, which are in no triple."""
        first_fan = np.pad(self.first_fan, (0, n_entities - self.n_entities), "edge")
        return self._replace(n_steps=2 * n_relations, first_fan=first_fan)

    def pairs(self) -> list[np.ndarray]:
        """For each relation, int32[triple, 2]: its heads and tails."""
        sizes = self.fan_sizes()
        ends = np.column_stack([np.repeat(self.entity_of_fan(), sizes), self.neighbour])
        start, edges = bucket(np.repeat(self.step, sizes), self.n_steps)
        return [ends[edges[start[step] : start[step + 1]]] for step in range(HEAD, self.n_steps, 2)]

    def fans(self, entities: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """ABSENT where an entity has no such step."""
        found = np.empty(len(entities), np.int64)
        _find_fans(self, entities.astype(np.int64), steps.astype(np.int64), found)
        return found

    def neighbours(self, entity: int, step: int) -> np.ndarray:
        first, end = self.first_fan[entity], self.first_fan[entity + 1]
        fan = first + self.step[first:end].searchsorted(step)
        if fan == end or self.step[fan] != step:
            return self.neighbour[:0]
        return self.neighbour[self.first_edge[fan] : self.first_edge[fan + 1]]


class Hidden(NamedTuple):
    """The two edges of a triple that is to be predicted, and so must not support itself."""

    forth: int
    back: int


@helper
def hide(graph: Graph, source: int, step: int, answer: int) -> Hidden:
    return Hidden(_edge(graph, source, step, answer), _edge(graph, answer, step ^ 1, source))


@helper
def is_hidden(hidden: Hidden, edge: int) -> bool:
    return edge in (hidden.forth, hidden.back)


@helper
def fan_of(graph: Graph, entity: int, step: int) -> int:
    end = graph.first_fan[entity + 1]
    fan = first_at_least(graph.step, graph.first_fan[entity], end, step)
    return fan if fan < end and graph.step[fan] == step else ABSENT


@helper
def first_at_least(ascending: np.ndarray, first: int, end: int, value: float) -> int:
    """A position from `first` on, or `end` if there is none."""
    while first < end:
        middle = (first + end) >> 1
        if ascending[middle] < value:
            first = middle + 1
        else:
            end = middle
    return as_int(first)


@helper
def _edge(graph: Graph, entity: int, step: int, neighbour: int) -> int:
    fan = fan_of(graph, entity, step)
    return first_at_least(graph.neighbour, graph.first_edge[fan], graph.first_edge[fan + 1], neighbour)


@kernel
def _find_fans(graph: Graph, entities: np.ndarray, steps: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(found)):
        found[index] = fan_of(graph, entities[index], steps[index])
