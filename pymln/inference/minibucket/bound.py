"""The weighted mini-bucket bound on log Z, tightened by moment matching (Liu and Ihler, 2011).

The shifts of a bucket's mini-buckets add up to 0, so they change no world's weight. The bound is least when all the
mini-buckets give the same law to the variables that they share, and each pass up moves the shifts towards that.
It also moves the powers down the bound's gradient.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from math import inf

import numpy as np

from pymln.inference.exact.wide.nodes import NONE, Nodes
from pymln.inference.exact.wide.tiles import Workspace, entropy_given_scope, pass_down, pass_up, work_of

_MOST_PASSES = 5
_POWER_STEP, _LEAST_POWER = 2.0, 0.02
_WORTH_A_PASS = 0.05  # what the last one took off the bound
_WORK_PER_MINI_BUCKET = 40_000
_MATCHING_COST = 2.4  # of a pass up and down, against one without matching


def tightening_work(nodes: Nodes) -> tuple[float, float]:
    """The most that `tighten` takes: the part that grows with the tables, and the rest."""
    growing, fixed = (_MOST_PASSES * _MATCHING_COST * float(part.sum()) for part in work_of(nodes))
    return growing, fixed + _MOST_PASSES * _WORK_PER_MINI_BUCKET * int((nodes.shift != NONE).sum())


def tighten(nodes: Nodes, cells: np.ndarray, check: Callable[[], None]) -> tuple[np.ndarray, float]:
    """The numbers of all tables, given the factors' cells, and the bound. That is -inf if no world is possible.

    It changes the powers of the nodes.
    """
    space, everything = Workspace.of(nodes, keeps_messages=True), np.arange(len(nodes.variable))
    space.numbers[: len(cells)], space.numbers[len(cells) : nodes.first[nodes.message[0]]] = cells, 0.0
    split = np.flatnonzero(nodes.shift != NONE).tolist()
    buckets = [list(minis) for _, minis in groupby(split, nodes.variable.__getitem__)]
    root, bound = nodes.first[nodes.message[-1]], inf
    if not pass_up(nodes, space, everything, False):
        return space.numbers, -inf
    for _ in range(_MOST_PASSES if buckets else 0):
        if space.numbers[root] > bound - _WORTH_A_PASS:
            break
        bound = space.numbers[root]
        space.replies[root] = -bound
        check()
        pass_down(nodes, space, everything, False)
        check()
        if not _pass_up_matching(nodes, space, buckets):
            return space.numbers, -inf
    return space.numbers, float(space.numbers[root])


def _pass_up_matching(nodes: Nodes, space: Workspace, buckets: list[list[int]]) -> bool:
    done, everything, scratch = 0, np.arange(len(nodes.variable)), np.empty_like(space.tile)
    for minis in buckets:
        for node in minis:
            if not pass_up(nodes, space, everything[done:node], False):  # earlier buckets, and what gathers inputs
                return False
            pass_down(nodes, space, everything[node : node + 1], True)
            done = node + 1
        entropies = np.array([entropy_given_scope(nodes, space, node, scratch) for node in minis])
        _match(nodes, space, minis)
        nodes.power[minis] = _better_powers(nodes.power[minis], entropies)
        if not pass_up(nodes, space, everything[minis], False):
            return False
    return pass_up(nodes, space, everything[done:], False)


def _better_powers(powers: np.ndarray, entropies: np.ndarray) -> np.ndarray:
    """A mini-bucket's entropy is the bound's gradient by its power."""
    moved = np.maximum(powers * np.exp(-_POWER_STEP * (entropies - entropies.min())), _LEAST_POWER)
    return moved / moved.sum()


def _match(nodes: Nodes, space: Workspace, minis: list[int]) -> None:
    """Shift each mini-bucket's law to their geometric mean. What one of them rules out is impossible in all."""
    shifts, power = nodes.shift[minis], nodes.power[minis, None]
    cells = nodes.first[shifts, None] + np.arange(nodes.size[shifts[0]])
    laws = space.laws[cells]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(laws) - np.log(laws.sum(axis=1, keepdims=True))
        change = power * ((power * logs).sum(axis=0) - logs)
    space.numbers[cells] += np.where(laws.all(axis=0), change, -inf)
