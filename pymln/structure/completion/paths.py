"""Finding the paths that tell answers from the wrong candidates that the rules so far confuse them with.

For each pair, a tree of half-paths grows from either end, and those that meet make a path (as in Lao and Cohen's path
ranking, 2010). A tree that would be too large is sampled. A path is worth trying if it joins many more of the true
pairs than of the false ones, or many fewer.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.structure.completion.confusions import Pairs, poisson_gain
from pymln.structure.completion.graph import ABSENT, HEAD, Graph, Hidden, hide, is_hidden, step_from
from pymln.structure.completion.rules import LONGEST_PATH
from pymln.support.hashing import next_slot, slot_of_key
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import new_seed, random_below, random_fraction

_WIDEST_LEVEL, _MOST_MEETINGS = 4000, 2000  # for one pair
_MOST_NODES = 1 + (LONGEST_PATH + 1) // 2 * _WIDEST_LEVEL
_GREED = 4  # a node may take this many times an even share of what is left of its level
_SLOTS = 1 << 18
_PAIRS_PER_CALL = 512
_UNSEEN_PAIRS = 0.2  # added to both sides of a comparison


class _Tree(NamedTuple):
    entity: np.ndarray  # int32[node]
    parent: np.ndarray  # int32[node]
    step: np.ndarray  # int32[node]
    first_node: np.ndarray  # int64[level + 1]

    @staticmethod
    def room() -> _Tree:
        entity, parent, step = np.empty((3, _MOST_NODES), np.int32)
        return _Tree(entity, parent, step, np.zeros(LONGEST_PATH, np.int64))


class _Tally(NamedTuple):
    """A hash table of paths, each coded as a number whose digits are its steps plus 1. It takes none once half full."""

    code: np.ndarray  # int64[slot]; 0 if free
    last_pair: np.ndarray  # int32[slot]
    mass: np.ndarray  # float64[slot, 2]: of the true pairs that it joins, and of the false ones
    size: np.ndarray  # int64[1]


class _Room(NamedTuple):
    forth: _Tree
    back: _Tree
    first_at: np.ndarray  # int32[entity]: a list of the nodes of one level of `back` that are at this entity
    next_at: np.ndarray  # int32[node]
    seed: np.ndarray


def telling_paths(
    graph: Graph, relation: int, pairs: Pairs, longest: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Paths, as in `Bodies`, and about how many nats each would gain."""
    seed, first_at = new_seed(random), np.full(graph.n_entities, ABSENT, np.int32)
    room = _Room(_Tree.room(), _Tree.room(), first_at, np.empty(_MOST_NODES, np.int32), seed)
    tally = _Tally(np.zeros(_SLOTS, np.int64), np.zeros(_SLOTS, np.int32), np.zeros((_SLOTS, 2)), np.zeros(1, np.int64))
    for first in range(0, len(pairs.weight), _PAIRS_PER_CALL):
        end = min(first + _PAIRS_PER_CALL, len(pairs.weight))
        _tally_paths(graph, step_from(HEAD, relation), pairs, first, end, longest, room, tally)
    used = np.flatnonzero(tally.code)
    observed, expected = tally.mass[used].T + _UNSEEN_PAIRS
    return _decoded(tally.code[used], graph.n_steps + 1), poisson_gain(observed, expected)


def _decoded(codes: np.ndarray, base: int) -> np.ndarray:
    paths = np.empty((len(codes), LONGEST_PATH), np.int32)
    for position in range(LONGEST_PATH):
        codes, digit = np.divmod(codes, base)
        paths[:, position] = digit - 1
    return paths


@kernel
def _tally_paths(
    graph: Graph, step: int, pairs: Pairs, first: int, end: int, longest: int, room: _Room, tally: _Tally
) -> None:
    for pair in range(first, end):
        hidden = hide(graph, as_int(pairs.hidden[pair, 0]), step, as_int(pairs.hidden[pair, 1]))
        head, tail = pairs.ends[pair, 0], pairs.ends[pair, 1]
        if head == tail:
            continue
        _grow(graph, head, tail, (longest + 1) // 2, hidden, room.forth, room.seed)
        _grow(graph, tail, head, longest // 2, hidden, room.back, room.seed)
        for length in range(1, longest + 1):
            _meet(graph, length, pair, pairs.weight[pair], room, tally)


@helper
def _grow(graph: Graph, root: int, goal: int, depth: int, hidden: Hidden, tree: _Tree, seed: np.ndarray) -> None:
    """Half-paths that visit no entity twice, and stop at the goal. Where a level is too wide, hubs get a sample."""
    tree.entity[0], tree.parent[0], tree.first_node[1] = root, ABSENT, 1
    size = 1
    for level in range(1, depth + 1):
        end, limit = tree.first_node[level], size + _WIDEST_LEVEL
        for node in range(tree.first_node[level - 1], end):
            if tree.entity[node] != goal:
                allowed = _GREED * (limit - size) // (end - node + _GREED - 1)
                size = _branch(graph, node, allowed, hidden, tree, size, seed)
        tree.first_node[level + 1] = size


@helper
def _branch(graph: Graph, node: int, allowed: int, hidden: Hidden, tree: _Tree, size: int, seed: np.ndarray) -> int:
    """Add at most `allowed` children, shared evenly among the node's fans. Returns the tree's new size."""
    end_fan = graph.first_fan[tree.entity[node] + 1]
    for fan in range(graph.first_fan[tree.entity[node]], end_fan):
        first, taken = graph.first_edge[fan], graph.first_edge[fan + 1] - graph.first_edge[fan]
        if graph.first_edge[end_fan] - first > allowed:
            share = min(taken, as_int(allowed / (end_fan - fan) + random_fraction(seed)), allowed)
            first, taken = first + random_below(seed, taken - share + 1), share
        allowed -= taken
        for edge in range(first, first + taken):
            if not (is_hidden(hidden, edge) or _visits(tree, node, graph.neighbour[edge])):
                tree.entity[size], tree.parent[size], tree.step[size] = graph.neighbour[edge], node, graph.step[fan]
                size += 1
    return size


@helper
def _visits(tree: _Tree, node: int, entity: int) -> bool:
    while node != ABSENT and tree.entity[node] != entity:
        node = tree.parent[node]
    return node != ABSENT


@helper
def _meet(graph: Graph, length: int, pair: int, weight: float, room: _Room, tally: _Tally) -> None:
    """Tally the paths of one length."""
    forth, back, meetings = room.forth, room.back, 0
    back_nodes = range(back.first_node[length // 2], back.first_node[length // 2 + 1])
    for node in back_nodes:
        room.next_at[node], room.first_at[back.entity[node]] = room.first_at[back.entity[node]], node
    for node in range(forth.first_node[(length + 1) // 2], forth.first_node[(length + 1) // 2 + 1]):
        other = as_int(room.first_at[forth.entity[node]])
        while other != ABSENT and meetings < _MOST_MEETINGS:
            code = _joined(forth, node, back, other, graph.n_steps + 1)
            if code:
                _count(tally, code, pair, weight)
            other, meetings = room.next_at[other], meetings + 1
    for node in back_nodes:
        room.first_at[back.entity[node]] = ABSENT


@helper
def _joined(forth: _Tree, node: int, back: _Tree, other: int, base: int) -> int:
    """The code of the whole path, with its first step as the lowest digit; or 0 if the halves cross."""
    code, place = 0, 1
    while other:
        code, place, other = code + place * ((back.step[other] ^ 1) + 1), place * base, back.parent[other]
        if _visits(forth, node, back.entity[other]):
            return 0
    while node:
        code, node = code * base + forth.step[node] + 1, forth.parent[node]
    return code


@helper
def _count(tally: _Tally, code: int, pair: int, weight: float) -> None:
    slot = slot_of_key(code, _SLOTS - 1)
    while tally.code[slot] and tally.code[slot] != code:
        slot = next_slot(slot, _SLOTS - 1)
    if not tally.code[slot]:
        if 2 * tally.size[0] >= _SLOTS:
            return
        tally.code[slot], tally.last_pair[slot] = code, ABSENT
        tally.size[0] += 1
    if tally.last_pair[slot] != pair:
        tally.last_pair[slot] = pair
        tally.mass[slot, as_int(weight < 0)] += abs(weight)
