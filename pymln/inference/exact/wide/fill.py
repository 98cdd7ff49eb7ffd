"""One greedy order of elimination, by weighted minimum fill (Kjaerulff, "Triangulation of graphs", 1990).

A variable's fill is the weight of the pairs of its neighbours that are not linked, which eliminating it would link. It
is kept up to date edge by edge. The next variable is the one with the lowest `scale * fill + bias`: those two arrays
are how a search varies the order, and a steep bias makes it a sweep.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np

from pymln.support.jit import as_int, helper, kernel, view_helper

_USED, _STAMP, _STEPS, _CHANGED = range(4)  # entries of `FillGraph.counters`
_SPARE_LINKS = 4
_STEPS_PER_SCORE = 12
_ROOM_PER_EDGE, _ROOM_PER_VARIABLE, _LEAST_ROOM = 12, 160, 1 << 18
_FIRST = -1e18  # the score of a variable that is safe to eliminate at once


class FillGraph(NamedTuple):
    """Lists of neighbours, which move to the end of `links` when they outgrow their room."""

    cards: np.ndarray  # int64[variable]
    weight: np.ndarray  # int64[variable]: a pair weighs the product
    links: np.ndarray  # int32: variables, of which eliminated ones are dropped when next met
    first: np.ndarray  # int64[variable], into `links`
    length: np.ndarray  # int64[variable]
    room: np.ndarray  # int64[variable]
    degree: np.ndarray  # int64[variable]: -1 once it is eliminated
    around: np.ndarray  # int64[variable]: the weight of its neighbours
    fill: np.ndarray  # int64[variable]
    mark: np.ndarray  # int64[variable]: equals the stamp if it is a neighbour of the variable being linked
    is_changed: np.ndarray  # int64[variable]
    changed: np.ndarray  # int64: the variables whose scores are out of date
    counters: np.ndarray  # int64[4]

    @staticmethod
    def of(cards: np.ndarray, weight: np.ndarray, edges: np.ndarray) -> FillGraph:
        room = _LEAST_ROOM + _ROOM_PER_EDGE * len(edges) + _ROOM_PER_VARIABLE * len(cards)
        first, length, rooms, degree, around, fill, mark, is_changed, changed = np.zeros((9, len(cards)), np.int64)
        lists = np.empty(room, np.int32), first, length, rooms
        return FillGraph(cards, weight, *lists, degree, around, fill, mark, is_changed, changed, np.zeros(4, np.int64))

    def copy_from(self, other: FillGraph) -> None:
        used = other.counters[_USED]
        self.links[:used] = other.links[:used]
        for mine, theirs in zip(self[3:], other[3:]):
            mine[:] = theirs
        self.counters[_STEPS] = 0

    @property
    def steps(self) -> int:
        return int(self.counters[_STEPS])


class Tournament(NamedTuple):
    """A binary tree in an array. The leaves are the variables, and each other node has the best of its children."""

    score: np.ndarray  # float64[2 * variable]
    winner: np.ndarray  # int64[2 * variable]

    @staticmethod
    def of(n_vars: int) -> Tournament:
        return Tournament(np.empty(2 * n_vars), np.empty(2 * n_vars, np.int64))


@kernel
def link_edges(graph: FillGraph, edges: np.ndarray, most_steps: int) -> bool:
    """Add edges that are sorted by their first ends. Returns False if it gave up."""
    for edge in range(len(edges)):
        if edge == 0 or edges[edge, 0] != edges[edge - 1, 0]:
            _mark_neighbours(graph, edges[edge, 0])
        if not _link(graph, edges[edge, 0], edges[edge, 1]) or graph.counters[_STEPS] > most_steps:
            return False
    return True


@kernel
def eliminate_greedily(
    graph: FillGraph,
    queue: Tournament,
    scale: np.ndarray,
    bias: np.ndarray,
    most_cells: float,
    most_steps: int,
    order: np.ndarray,
    sizes: np.ndarray,
) -> float:
    """Use up the graph, and write the order and each variable's cells. Returns their total, or inf if it gave up."""
    queue.score[:] = inf
    for variable in range(len(order)):
        _note_change(graph, variable)
    cells = 0.0
    for rank in range(len(order)):
        for variable in graph.changed[: graph.counters[_CHANGED]]:
            is_safe = graph.fill[variable] == 0 or graph.degree[variable] <= 2
            score = _FIRST if is_safe else scale[variable] * graph.fill[variable] + bias[variable]
            _set_score(queue, variable, score if graph.degree[variable] >= 0 else inf)
            graph.is_changed[variable] = False
        graph.counters[_STEPS] += _STEPS_PER_SCORE * graph.counters[_CHANGED]
        graph.counters[_CHANGED] = 0
        variable = order[rank] = queue.winner[1]
        _mark_neighbours(graph, variable)
        size = float(graph.cards[variable])
        for other in _neighbours(graph, variable):
            size *= graph.cards[other]
        sizes[variable] = size
        cells += size
        if cells > most_cells or graph.counters[_STEPS] > most_steps or not _eliminate(graph, variable):
            return inf
    return cells


@kernel
def breadth_first(graph: FillGraph, root: int, order: np.ndarray, position: np.ndarray) -> None:
    """List the variables that the root reaches by their distance from it. `position` starts as -1."""
    order[0], position[root], count, done = root, 0, 1, 0
    while done < count:
        for other in _neighbours(graph, order[done]):
            if position[other] < 0:
                order[count], position[other] = other, count
                count += 1
        done += 1


@view_helper
def _neighbours(graph: FillGraph, variable: int) -> np.ndarray:
    return graph.links[graph.first[variable] : graph.first[variable] + graph.length[variable]]


@helper
def _set_score(queue: Tournament, variable: int, score: float) -> None:
    node = np.uint64(len(queue.score) // 2 + variable)
    queue.score[node], queue.winner[node] = score, variable
    one = np.uint64(1)
    while node > one:
        best = node ^ np.uint64(queue.score[node ^ one] < queue.score[node])
        node >>= one
        if queue.score[node] == queue.score[best] and queue.winner[node] == queue.winner[best]:
            return
        queue.score[node], queue.winner[node] = queue.score[best], queue.winner[best]


@helper
def _note_change(graph: FillGraph, variable: int) -> None:
    if not graph.is_changed[variable]:
        graph.is_changed[variable], graph.changed[graph.counters[_CHANGED]] = True, variable
        graph.counters[_CHANGED] += 1


@helper
def _mark_neighbours(graph: FillGraph, variable: int) -> None:
    """Stamp them, and drop the eliminated ones from the list."""
    graph.counters[_STAMP] += 1
    graph.counters[_STEPS] += graph.length[variable]
    listed, kept, stamp = _neighbours(graph, variable), 0, graph.counters[_STAMP]
    for other in listed:
        listed[np.uint64(kept)], graph.mark[np.uint32(other)] = other, stamp
        kept += graph.degree[np.uint32(other)] >= 0
    graph.length[variable] = kept


@kernel
def _link(graph: FillGraph, marked: int, other: int) -> bool:
    """Add an edge to the variable whose neighbours are marked. Returns False if there is no room."""
    common, stamp, pair = 0, graph.counters[_STAMP], graph.weight[marked] * graph.weight[other]
    for listed in _neighbours(graph, other):
        third = np.uint32(listed)
        if graph.mark[third] == stamp and graph.degree[third] >= 0:
            common += graph.weight[third]
            graph.fill[third] -= pair
            _note_change(graph, as_int(third))
    graph.counters[_STEPS] += graph.length[other] + _STEPS_PER_SCORE
    graph.mark[other] = stamp
    return _append(graph, marked, other, common) and _append(graph, other, marked, common)


@helper
def _append(graph: FillGraph, variable: int, other: int, common: int) -> bool:
    length = graph.length[variable]
    if length == graph.room[variable]:
        first, room = graph.counters[_USED], 2 * length + _SPARE_LINKS
        if first + room > len(graph.links):
            return False
        for index in range(length):
            graph.links[first + index] = graph.links[graph.first[variable] + index]
        graph.first[variable], graph.room[variable], graph.counters[_USED] = first, room, first + room
    graph.links[graph.first[variable] + length] = other
    graph.length[variable] += 1
    graph.degree[variable] += 1
    graph.fill[variable] += graph.weight[other] * (graph.around[variable] - common)
    graph.around[variable] += graph.weight[other]
    return True


@helper
def _eliminate(graph: FillGraph, variable: int) -> bool:
    scope = _neighbours(graph, variable)
    for index in range(len(scope)):
        if graph.fill[variable] > 0:
            _mark_neighbours(graph, as_int(scope[index]))
            for other in scope[index + 1 :]:
                is_linked = graph.mark[other] == graph.counters[_STAMP]
                if not is_linked and not _link(graph, as_int(scope[index]), as_int(other)):
                    return False
    for other in scope:
        strangers = graph.around[other] - graph.weight[variable] - (graph.around[variable] - graph.weight[other])
        graph.fill[other] -= graph.weight[variable] * strangers
        graph.around[other] -= graph.weight[variable]
        graph.degree[other] -= 1
        _note_change(graph, as_int(other))
    graph.degree[variable] = -1
    _note_change(graph, variable)
    return True
