"""The weighted mini-bucket bound on log Z, tightened by moment matching (Liu and Ihler, 2011).

The shifts of a bucket's mini-buckets add up to 0, so they change no world's weight. The bound is least when all the
mini-buckets give the same law to the variables that they share, and each pass up moves the shifts towards that.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from math import inf

import numpy as np

from pymln.inference.exact.wide.nodes import NONE, Nodes
from pymln.inference.exact.wide.tiles import Workspace, pass_down, pass_up, work_of

_MOST_PASSES = 5
_WORTH_A_PASS = 0.05  # what the last one took off the bound
_WORK_PER_MINI_BUCKET = 40_000
_MATCHING_COST = 1.5  # of a pass up and down, against one without matching


def tightening_work(nodes: Nodes) -> float:
    """The most that `tighten` takes."""
    one_pass = _MATCHING_COST * float(np.sum(work_of(nodes)))
    return _MOST_PASSES * (one_pass + _WORK_PER_MINI_BUCKET * np.count_nonzero(nodes.shift != NONE))


def tighten(nodes: Nodes, cells: np.ndarray, check: Callable[[], None]) -> tuple[np.ndarray, float]:
    """The numbers of all tables, given the factors' cells, and the bound. That is -inf if no world is possible."""
    space, n_nodes = Workspace.of(nodes, keeps_messages=True), len(nodes.variable)
    space.numbers[: len(cells)], space.numbers[len(cells) : nodes.first[nodes.message[0]]] = cells, 0.0
    split = np.flatnonzero(nodes.shift != NONE).tolist()
    buckets = [list(minis) for _, minis in groupby(split, nodes.variable.__getitem__)]
    root, bound = nodes.first[nodes.message[-1]], inf
    if not pass_up(nodes, space, 0, n_nodes, False):
        return space.numbers, -inf
    for _ in range(_MOST_PASSES if buckets else 0):
        if space.numbers[root] > bound - _WORTH_A_PASS:
            break
        bound = space.numbers[root]
        space.replies[root] = -bound
        check()
        pass_down(nodes, space, 0, n_nodes, False)
        check()
        if not _pass_up_matching(nodes, space, buckets):
            return space.numbers, -inf
    return space.numbers, float(space.numbers[root])


def _pass_up_matching(nodes: Nodes, space: Workspace, buckets: list[list[int]]) -> bool:
    done = 0
    for minis in buckets:
        for node in minis:
            if not pass_up(nodes, space, done, node, False):  # the earlier buckets, and what gathers its inputs
                return False
            pass_down(nodes, space, node, node + 1, True)
            done = node + 1
        _match(nodes, space, minis)
        if not all(pass_up(nodes, space, node, node + 1, False) for node in minis):
            return False
    return pass_up(nodes, space, done, len(nodes.variable), False)


def _match(nodes: Nodes, space: Workspace, minis: list[int]) -> None:
    """Shift each mini-bucket's law to their geometric mean. What one of them rules out is impossible in all."""
    shifts, power = nodes.shift[minis], nodes.power[minis, None]
    cells = nodes.first[shifts, None] + np.arange(nodes.size[shifts[0]])
    laws = space.laws[cells]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(laws) - np.log(laws.sum(axis=1, keepdims=True))
        change = power * ((power * logs).sum(axis=0) - logs)
    space.numbers[cells] += np.where(laws.all(axis=0), change, -inf)
