"""Forgetting messages on the way up, and making them again on the way down (Binder, Murphy and Russell, 1997).

The nodes are cut into segments. Only the messages that cross a cut are kept; the others of all segments share one room.
A chain of n equal messages then needs room for about 2 * sqrt(n), at the price of a second pass up.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import offsets, owners
from pymln.inference.exact.wide.nodes import NONE, Nodes

_COUNTS = np.unique(np.geomspace(2, 256, 30).astype(int))  # of segments, to try


class Segment(NamedTuple):
    nodes: np.ndarray  # int64: consecutive
    forgotten: np.ndarray  # int64: those whose messages a later segment overwrites

    @staticmethod
    def whole(nodes: Nodes) -> Segment:
        return Segment(np.arange(len(nodes.variable)), np.empty(0, np.int64))


def depth_first(nodes: Nodes) -> np.ndarray:
    """An order of variables with the same tables as these nodes, in which each subtree is finished before the next."""
    sender, start, inputs = nodes.sender.tolist(), nodes.input_start.tolist(), nodes.inputs.tolist()
    visited, stack = [], [len(nodes.variable) - 1]
    while stack:
        node = stack.pop()
        visited.append(node)
        stack += [sender[table] for table in inputs[start[node] : start[node + 1]] if sender[table] != NONE]
    variables = nodes.variable[visited[::-1]]
    return variables[variables < len(nodes.cards) - 1]


def in_segments(nodes: Nodes) -> tuple[Nodes, list[Segment]]:
    """The nodes with their messages laid out anew, for the number of segments that needs least room."""
    receiver_of_table = np.full(len(nodes.size), NONE)
    receiver_of_table[nodes.inputs] = owners(nodes.input_start)
    receiver, size = receiver_of_table[nodes.message], nodes.size[nodes.message]
    share_before = (np.cumsum(size) - size) / size.sum()

    def cut(count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each node's segment, and whether its message stays inside it."""
        segment = (share_before * count).astype(np.int64)
        return segment, (receiver != NONE) & (segment[receiver] == segment)

    def room(count: int) -> float:
        segment, is_inside = cut(count)
        return size[~is_inside].sum() + np.bincount(segment, size * is_inside).max()

    segment, is_inside = cut(min(_COUNTS, key=room))
    kept, inside = offsets(size * ~is_inside), offsets(size * is_inside)
    place = np.where(is_inside, kept[-1] + inside[:-1] - inside[np.searchsorted(segment, segment)], kept[:-1])
    first = nodes.first.copy()
    first[nodes.message] = nodes.first[nodes.message[0]] + place
    *earlier, last = np.split(np.arange(len(size)), np.flatnonzero(np.diff(segment)) + 1)
    segments = [Segment(which, which[is_inside[which]]) for which in earlier]
    return nodes._replace(first=first), [*segments, Segment(last, last[:0])]
