"""Counting the open wedges of implicit transitivity, in 64 chains at a time.

A link from a to c closes the wedges a -> b -> c. It opens a -> c -> b unless a links to b, and b -> a -> c unless b
links to c. So one record's links are spread out in a row, and the other's are read against it. Of these, only the ones
that are true in some chain are read, so all the pairs of many records cost little while clusters are small.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.constraints.graphs import adjacency
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.lanes import ALL, LANES, NONE, false_in
from pymln.support.jit import as_int, helper, kernel, view_helper

_NOBODY = -1
_OUT, _IN, _PAIRED = range(3)  # of a row: the chains with a link to that record, with one from it; ALL if it is listed
_WORK_OF_LINK, _WORK_OF_WEDGE = 15, 2
_ENTRY = np.dtype([(name, np.int32) for name in ("neighbour", "forth", "back", "mirror")], align=True)
_LIVE = np.dtype([("forth", np.uint64), ("back", np.uint64), ("neighbour", np.uint32)], align=True)


class Graph(NamedTuple):
    """Each pair of `Triangles` has an entry at both ends. The spare atom stands in for settled literals."""

    start: np.ndarray  # int64[record + 1]
    entries: np.ndarray  # _ENTRY[entry]: the literals of the links `forth` to it and `back`, and its entry there
    entry_of: np.ndarray  # int32[atom + 1]: one whose `forth` it is, or _NOBODY
    weight: np.ndarray  # float64[record]: inf if hard; 0 if it need not be looked at
    is_guarded: np.ndarray  # bool[record]
    is_directed: np.ndarray  # bool[record]


class Wedges(NamedTuple):
    """A graph, and what is kept in step with one word of chains. `refresh` must follow any change from outside."""

    graph: Graph
    live: np.ndarray  # _LIVE: record r has start[r]:live_end[r], and its other entries are false in all chains
    live_end: np.ndarray  # int64[record]
    place: np.ndarray  # int32[entry]: in `live`, or _NOBODY
    n_out: np.ndarray  # float32[record, lane]: how many it links to
    row: np.ndarray  # uint64[record, 3]: the links of the record that is `spread`, and zeros elsewhere
    n_in: np.ndarray  # float32[1, lane]: how many link to that one
    spread: np.ndarray  # int64[1]: a record, or _NOBODY

    @staticmethod
    def on(graph: Graph) -> Wedges:
        n_entries, n_records = len(graph.entries), len(graph.weight)
        return Wedges(
            graph,
            live=np.empty(n_entries, _LIVE),
            live_end=graph.start[:-1].copy(),
            place=np.empty(n_entries, np.int32),
            n_out=np.empty((n_records, LANES), np.float32),
            row=np.zeros((n_records, 3), np.uint64),
            n_in=np.zeros((1, LANES), np.float32),
            spread=np.full(1, _NOBODY),
        )


def graph_of(network: Network) -> Graph | None:
    if network.triangles is None:
        return None
    ends, literals, weight, is_guarded, _ = network.triangles
    start, neighbour, place = adjacency(len(weight), ends)
    literals = np.where(literals < 0, 2 * network.n_atoms + (literals & 1), literals)
    entries, entry_at = np.empty(len(place), _ENTRY), np.empty(len(place), np.int32)
    entry_at[place] = np.arange(len(place))
    entries["neighbour"], entries["mirror"] = neighbour, np.roll(entry_at, ends.shape[1])[place]
    entries["forth"], entries["back"] = literals.ravel()[place], literals[::-1].ravel()[place]
    entry_of = np.full(network.n_atoms + 1, _NOBODY, np.int32)
    for end, own in zip(entry_at.reshape(2, -1)[::-1], literals[::-1]):
        entry_of[own >> 1] = end
    entry_of[-1] = _NOBODY
    return Graph(start, entries, entry_of, weight, is_guarded, network.triangles.is_directed())


def without_partitions(graph: Graph) -> Graph | None:
    """For a move that keeps them by construction. None if there is nothing else."""
    is_partition = (graph.weight == np.inf) & ~graph.is_guarded & ~graph.is_directed
    return None if is_partition.all() else graph._replace(weight=np.where(is_partition, 0.0, graph.weight))


def wedges_cost(graph: Graph | None, own_weight: np.ndarray) -> int:
    """A guess at the work for all the links. Without a guard, those with a weight of 0 or more count as live."""
    if graph is None:
        return 0
    degree, is_likely = np.diff(graph.start), np.append(own_weight >= 0, False)[graph.entries["forth"] >> 1]
    live = np.where(graph.is_guarded, degree, np.add.reduceat(is_likely, graph.start[:-1], dtype=np.int64))
    return int((degree * (_WORK_OF_LINK + _WORK_OF_WEDGE * live) * np.where(graph.is_directed, 1.5, 0.5)).sum())


@helper
def refresh(wedges: Wedges | None, state: np.ndarray) -> None:
    if wedges is None:
        return
    _spread(wedges, _NOBODY)
    graph = wedges.graph
    for record in range(len(graph.weight)):
        wedges.live_end[record] = graph.start[record]
        lanes.store(wedges.n_out, record, 0.0)
        for at in range(graph.start[record], graph.start[record + 1]):
            wedges.place[at] = _NOBODY
            _read(wedges, record, at, state)


@kernel
def refresh_wedges(wedges: Wedges, state: np.ndarray) -> None:
    refresh(wedges, state)


@helper
def _read(wedges: Wedges, record: int, at: int, state: np.ndarray) -> None:
    """Bring one of a record's entries up to date."""
    entry = wedges.graph.entries[at]
    forth, back, other = ~false_in(state, entry.forth), ~false_in(state, entry.back), entry.neighbour
    if wedges.place[at] == _NOBODY:
        if not (forth | back or wedges.graph.is_guarded[record]):
            return
        wedges.place[at] = wedges.live_end[record]
        wedges.live_end[record] += 1
        wedges.live[wedges.place[at]].forth, wedges.live[wedges.place[at]].neighbour = NONE, other
    live = wedges.live[wedges.place[at]]
    _change(wedges.n_out, record, live.forth, forth)
    live.forth, live.back = forth, back
    if record == wedges.spread[0]:
        _change(wedges.n_in, 0, wedges.row[other, _IN], back)
        wedges.row[other, _OUT], wedges.row[other, _IN] = forth, back


@helper
def _change(counts: np.ndarray, row: int, before: np.uint64, after: np.uint64) -> None:
    if before != after:
        lanes.store(counts, row, lanes.add_where(lanes.add_where(lanes.load(counts, row), before, -1.0), after, 1.0))


@view_helper
def _live_of(wedges: Wedges, record: int) -> np.ndarray:
    return wedges.live[wedges.graph.start[record] : wedges.live_end[record]]


@helper
def _spread(wedges: Wedges, record: int) -> None:
    row = wedges.row
    if wedges.spread[0] != _NOBODY:
        for live in _live_of(wedges, wedges.spread[0]):
            row[live.neighbour, _OUT], row[live.neighbour, _IN], row[live.neighbour, _PAIRED] = NONE, NONE, NONE
    wedges.spread[0], n_in = record, lanes.spread(0.0)
    if record != _NOBODY:
        for live in _live_of(wedges, record):
            row[live.neighbour, _OUT], row[live.neighbour, _IN] = live.forth, live.back
            row[live.neighbour, _PAIRED], n_in = ALL, lanes.add_where(n_in, live.back, 1.0)
    lanes.store(wedges.n_in, 0, n_in)


@helper
def _count(wedges: Wedges, far: int) -> tuple[Any, Any, Any]:
    """Per chain, the wedges that a link from the spread record to `far` closes, and opens ahead and behind."""
    row = wedges.row
    closed = ahead = behind = lanes.spread(0.0)
    if wedges.graph.is_guarded[far]:
        for live in _live_of(wedges, far):
            to_third, from_third = row[live.neighbour, _OUT], row[live.neighbour, _IN]
            closed = lanes.add_where(closed, to_third & live.back, 1.0)
            ahead = lanes.add_where(ahead, row[live.neighbour, _PAIRED] & ~to_third & live.forth, 1.0)
            behind = lanes.add_where(behind, from_third & ~live.back, 1.0)
        return closed, ahead, behind
    # Each link from the far record, or to the near one, opens a wedge, unless the other has the same.
    ahead = lanes.add_where(lanes.load(wedges.n_out, far), row[far, _IN], -1.0)
    behind = lanes.add_where(lanes.load(wedges.n_in, 0), row[far, _IN], -1.0)
    for live in _live_of(wedges, far):
        to_third, from_third = row[live.neighbour, _OUT], row[live.neighbour, _IN]
        if (to_third | from_third) & (live.forth | live.back):
            closed = lanes.add_where(closed, to_third & live.back, 1.0)
            ahead = lanes.add_where(ahead, to_third & live.forth, -1.0)
            behind = lanes.add_where(behind, from_third & live.back, -1.0)
    return closed, ahead, behind


@helper
def _near_entry(wedges: Wedges, atom: int) -> int:
    """The atom's entry; for a symmetric link, the one at the record that is spread, if it is either."""
    at = as_int(wedges.graph.entry_of[atom])
    entry = wedges.graph.entries[at]
    return as_int(entry.mirror) if entry.forth == entry.back and entry.neighbour == wedges.spread[0] else at


@helper
def weight_of(wedges: Wedges, atom: int) -> float:
    """Of each wedge that `mended` counts for it: inf if they are hard, and 0 if it is no link."""
    graph = wedges.graph
    if graph.entry_of[atom] == _NOBODY:
        return 0.0
    entry = graph.entries[graph.entry_of[atom]]
    return graph.weight[entry.neighbour] * (1 + (entry.forth == entry.back))


@helper
def mended(wedges: Wedges, atom: int) -> Any:
    """Per chain, how many fewer open wedges there are if this link's atom is true than if it is false."""
    at = _near_entry(wedges, atom)
    entry = wedges.graph.entries[at]
    near, start = wedges.spread[0], wedges.graph.start
    if near == _NOBODY or not start[near] <= at < start[near + 1]:
        _spread(wedges, as_int(wedges.graph.entries[entry.mirror].neighbour))
    closed, ahead, behind = _count(wedges, as_int(entry.neighbour))
    return lanes.multiply(lanes.subtract(closed, lanes.add(ahead, behind)), 1 - 2 * (entry.forth & 1))


@helper
def work_of(wedges: Wedges, atom: int) -> int:
    far = wedges.graph.entries[wedges.graph.entry_of[atom]].neighbour
    return _WORK_OF_LINK + _WORK_OF_WEDGE * (wedges.live_end[far] - wedges.graph.start[far])


@helper
def with_wedges(wedges: Wedges | None, atom: int, soft: Any, hard: Any) -> tuple[Any, Any]:
    """An atom's fields, with what it gains in the triangles. If it then changes, `note` must follow."""
    if wedges is not None:
        weight = weight_of(wedges, atom)
        if weight == np.inf:
            hard = lanes.add(hard, mended(wedges, atom))
        elif weight:
            soft = lanes.add(soft, lanes.multiply(mended(wedges, atom), weight))
    return soft, hard


@helper
def note(wedges: Wedges | None, atom: int, state: np.ndarray) -> None:
    """Take in an atom's new value."""
    if wedges is None:
        return
    if weight_of(wedges, atom):
        at = as_int(wedges.graph.entry_of[atom])
        mirror = as_int(wedges.graph.entries[at].mirror)
        if state[atom] or wedges.place[at] != _NOBODY or wedges.graph.entries[at].forth & 1:
            _read(wedges, as_int(wedges.graph.entries[mirror].neighbour), at, state)
            _read(wedges, as_int(wedges.graph.entries[at].neighbour), mirror, state)


@kernel
def add_losses(wedges: Wedges, state: np.ndarray, target: np.ndarray, losses: np.ndarray) -> None:
    """Add each record's open wedges, times their weight unless they are hard, to losses[target[record], lane]."""
    graph = wedges.graph
    refresh(wedges, state)
    for record in range(len(graph.weight)):
        _spread(wedges, record)
        total = lanes.spread_like(losses, 0.0)
        for live in _live_of(wedges, record):
            if live.forth:
                total = lanes.add_where(total, live.forth, _count(wedges, as_int(live.neighbour))[1])
        total = lanes.multiply(total, 1.0 if graph.weight[record] == np.inf else graph.weight[record])
        lanes.store(losses, target[record], lanes.add(lanes.load(losses, target[record]), total))
