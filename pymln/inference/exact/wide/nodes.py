"""The steps that eliminate a network's factors in a given order (Dechter, "Bucket elimination", 1999).

A node adds up some tables, its inputs, and sums one variable out of them. That leaves its message, which is an input of
a later node. The last node's message is log Z. Where a large node has many small inputs, nodes that sum nothing out add
them up first.

If a bucket would be too large it is split into mini-buckets, whose powers add up to 1 (Liu and Ihler, "Bounding the
partition function using Hölder's inequality", 2011). Each gets a shift: one more input, over the variables they share.

A variable that is conditioned on stays where it is, with one value.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from math import inf, prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import offsets, owners
from pymln.inference.exact.wide.factors import Factors

NONE = -1
_TILE_CELLS, _FEWEST_ROWS = 1 << 12, 16
_WORTH_GATHERING, _GATHERED_SHARE, _MOST_GATHERED = 1 << 12, 8, 1 << 18  # cells


class Nodes(NamedTuple):
    """Tables are the factors, then shifts and messages. In a message, later variables of the order vary faster."""

    cards: np.ndarray  # int64[variable + 1]: the last has one value, for the nodes that sum nothing out
    scope_start: np.ndarray  # int64[table + 1], into `scope` and `stride`
    scope: np.ndarray  # int64: variables
    stride: np.ndarray  # int64
    size: np.ndarray  # int64[table]
    first: np.ndarray  # int64[table]: where its cells start. Messages lie after all other tables
    first_law: np.ndarray  # int64[table]: where their probabilities start. Messages of different nodes share that room
    sender: np.ndarray  # int64[table]: the node whose message it is, or NONE
    variable: np.ndarray  # int64[node]
    message: np.ndarray  # int64[node]: a table
    shift: np.ndarray  # int64[node]: a table, or NONE
    power: np.ndarray  # float64[node]
    tiled: np.ndarray  # int64[node]: how many variables of its message vary within a tile
    rows: np.ndarray  # int64[node]: their joint values
    input_start: np.ndarray  # int64[node + 1], into `inputs`
    inputs: np.ndarray  # int64: tables

    def cells(self) -> np.ndarray:
        """float64[node]"""
        return self.size[self.message].astype(float) * self.cards[self.variable]

    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs (node, variable of its message)."""
        sender = self.sender[owners(self.scope_start)]
        return sender[sender != NONE], self.scope[sender != NONE]

    def room(self) -> tuple[int, int]:
        """The numbers that all tables take, and their laws."""
        return int((self.first + self.size).max()), int((self.first_law + self.size).max())


def arrange(factors: Factors, order: np.ndarray, fixed: Iterable[int] = (), most_cells: float = inf) -> Nodes:
    """With the `fixed` variables conditioned on. A node has more than `most_cells` only if one factor has."""
    builder = _Builder(factors, order, fixed)
    for variable in order.tolist():
        builder.eliminate(variable, most_cells)
    return builder.finish()


class _Group(NamedTuple):
    variables: set[int]
    tables: list[int]


class _Builder:
    def __init__(self, factors: Factors, order: np.ndarray, fixed: Iterable[int]) -> None:
        self._factors, self._no_variable = factors, len(order)
        self._cards, self._rank = [*factors.cards.tolist(), 1], np.argsort(order).tolist()
        for variable in fixed:
            self._cards[variable] = 1
        self._scopes = list(factors.scopes)
        self._nodes: list[tuple[int, int, int, float]] = []  # variable, message, shift, power
        self._inputs: list[list[int]] = []
        self._buckets: list[list[int]] = [[] for _ in self._cards]
        for table, scope in enumerate(self._scopes):
            self._buckets[min(scope, key=self._rank.__getitem__)].append(table)

    def eliminate(self, variable: int, most_cells: float) -> None:
        tables = self._buckets[variable]
        groups = [_Group(set().union(*map(self._scopes.__getitem__, tables)), tables)]
        if self._cells(groups[0].variables) > most_cells:
            groups = self._pack(tables, most_cells, absorbs=True)
        shared = set.intersection(*(group.variables for group in groups))
        for group in groups:
            shift = self._add_table(shared) if len(groups) > 1 else NONE
            message = self._add_node(variable, group, shift, 1 / len(groups))
            scope = self._scopes[message]
            self._buckets[scope[-1] if scope else self._no_variable].append(message)

    def _cells(self, variables: Iterable[int]) -> int:
        return prod(map(self._cards.__getitem__, variables))

    def _pack(self, tables: list[int], most_cells: float, absorbs: bool = False) -> list[_Group]:
        """Largest first, each table joins the group that it enlarges least, among those with room.

        With `absorbs`, a group that is too large already still takes the tables that do not enlarge it.
        """
        groups: list[_Group] = []
        for table in sorted(tables, key=lambda table: -self._cells(self._scopes[table])):
            scope, best, least = set(self._scopes[table]), None, inf
            for group in groups:
                growth = self._cells(scope - group.variables)
                if growth < least and (
                    (growth == 1 and absorbs) or growth * self._cells(group.variables) <= most_cells
                ):
                    best, least = group, growth
            if best is None:
                groups.append(_Group(scope, [table]))
            else:
                best.variables.update(scope)
                best.tables.append(table)
        return groups

    def _add_table(self, variables: set[int]) -> int:
        self._scopes.append(sorted(variables, key=self._rank.__getitem__, reverse=True))
        return len(self._scopes) - 1

    def _add_node(self, variable: int, group: _Group, shift: int = NONE, power: float = 1.0) -> int:
        """Returns its message."""
        inputs, cells = group.tables, self._cells(group.variables)
        if cells >= _WORTH_GATHERING and len(inputs) > 2:
            parts = self._pack(inputs, min(cells // _GATHERED_SHARE, _MOST_GATHERED))
            inputs = [self._add_node(self._no_variable, part) if part.tables[1:] else part.tables[0] for part in parts]
        message = self._add_table(group.variables - {variable})
        self._nodes.append((variable, message, shift, power))
        self._inputs.append(inputs if shift == NONE else [*inputs, shift])
        return message

    def _tile(self, variable: int, message: int) -> tuple[int, int]:
        tiled, rows = 0, 1
        for other in self._scopes[message]:
            if rows >= _FEWEST_ROWS and rows * self._cards[other] * self._cards[variable] > _TILE_CELLS:
                break
            tiled, rows = tiled + 1, rows * self._cards[other]
        return tiled, rows

    def finish(self) -> Nodes:
        self._add_node(self._no_variable, _Group(set(), self._buckets[self._no_variable]))
        cards, n_factors = np.array(self._cards), len(self._factors.scopes)
        variable, message, shift, power = map(np.array, zip(*self._nodes))
        tiled, rows = map(np.array, zip(*(self._tile(*node[:2]) for node in self._nodes)))
        (scope_start, scope), (input_start, inputs) = _flat(self._scopes), _flat(self._inputs)
        stride, size = np.empty_like(scope), np.ones(len(self._scopes), np.int64)
        lengths, whole = np.diff(scope_start), scope_start[n_factors]
        card = np.append(self._factors.cards[scope[:whole]], cards[scope[whole:]])  # factors keep all their cells
        for position in range(lengths.max()):
            tables = np.flatnonzero(lengths > position)
            stride[scope_start[tables] + position] = size[tables]
            size[tables] *= card[scope_start[tables] + position]
        sender = np.full(len(size), NONE)
        sender[message] = np.arange(len(message))
        first, by_place = np.empty_like(size), np.argsort(sender != NONE, kind="stable")
        first[by_place] = offsets(size[by_place])[:-1]
        before = offsets(np.where(sender[inputs] == NONE, 0, size[inputs]))
        first_law = np.zeros_like(size)
        first_law[inputs] = first[message[0]] + before[:-1] - before[input_start[owners(input_start)]]
        first_law[sender == NONE] = first[sender == NONE]
        tables_part = cards, scope_start, scope, stride, size, first, first_law, sender
        return Nodes(*tables_part, variable, message, shift, power, tiled, rows, input_start, inputs)


def _flat(lists: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    return offsets(np.fromiter(map(len, lists), np.int64)), np.fromiter(chain.from_iterable(lists), np.int64)
