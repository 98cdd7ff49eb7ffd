"""Where the tables of a bucket tree lie in memory, and which of their cells a clause or a message concerns.

A variable's table has a row for each joint value of its scope, and in each row a cell for each of its own values. Its
message has one number per row. Earlier variables of a scope vary faster. A Boolean's values are 0 for false and 1 for
its atom; a block's are its atoms, in order.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.exact.tree import Tree, scope_of
from pymln.support.jit import as_int, helper


class Layout(NamedTuple):
    """Scratch per variable. Threads can share it, as they work on different components."""

    cards: np.ndarray  # int64[variable]: its number of values (input)
    table_start: np.ndarray  # int64[variable], into `Tables.numbers`
    message_start: np.ndarray  # int64[variable], likewise
    stride: np.ndarray  # int64[variable]: in the table that is open
    message_stride: np.ndarray  # int64[variable]: in the child's message that is being matched; 0 if not in it
    in_clause: np.ndarray  # bool[variable]: whether the clause that is being matched has it

    @staticmethod
    def of(cards: np.ndarray) -> Layout:
        table_start, message_start, stride, message_stride = np.empty((4, len(cards)), np.int64)
        return Layout(cards, table_start, message_start, stride, message_stride, np.empty(len(cards), bool))


class Tables(NamedTuple):
    """Scratch for one thread."""

    numbers: np.ndarray  # float64: the tables and messages of one component
    matched: np.ndarray  # int32[cell of the largest table]: the result of `match_clause` or `match_message`

    @staticmethod
    def with_room(cells: int, largest_table: int) -> Tables:
        return Tables(np.empty(cells + cells // 2 + 1), np.empty(largest_table, np.int32))


@helper
def atom_of_zero(network: Network, cards: np.ndarray, variable: int) -> int:
    """Value v stands for this atom plus v. For a Boolean, the atom of value 0 is not its own."""
    return network.var_start[variable + 1] - cards[variable]


@helper
def open_table(tree: Tree, layout: Layout, variable: int) -> int:
    """Set the strides of the variable's table, and return its number of rows."""
    layout.stride[variable], rows = 1, 1
    for other in scope_of(tree, variable):
        layout.stride[other] = rows * layout.cards[variable]
        rows *= layout.cards[other]
    return rows


@helper
def _copy_shifted(matched: np.ndarray, count: int, copy: int, shift: int) -> None:
    for index in range(count):
        matched[np.uint64(copy * count + index)] = matched[index] + shift


@helper
def _repeat_for_each_value(matched: np.ndarray, count: int, card: int, stride: int) -> int:
    for value in range(1, card):
        _copy_shifted(matched, count, value, value * stride)
    return count * card


@helper
def match_literals(network: Network, layout: Layout, clause: int, matched: np.ndarray) -> int:
    """Like `match_clause`, for an open table over just the clause's variables."""
    start, lits = network.clauses
    matched[0], count, first_cell = 0, 1, 0
    position, end = start[clause], start[clause + 1]
    while position < end:  # each turn takes all the literals of one variable
        owner = as_int(network.var_of[lits[position] >> 1])
        layout.in_clause[owner] = True
        stride, zero = layout.stride[owner], atom_of_zero(network, layout.cards, owner)
        if lits[position] & 1:  # a negative literal is false for just one value
            first_cell += stride * ((lits[position] >> 1) - zero)
            position += 1
            continue
        failing_values = lowest = 0
        for value in range(layout.cards[owner]):
            if position < end and lits[position] == 2 * (zero + value):
                position += 1
                continue
            if failing_values:
                _copy_shifted(matched, count, failing_values, (value - lowest) * stride)
            else:
                lowest = value
            failing_values += 1
        count, first_cell = count * failing_values, first_cell + lowest * stride
    for index in range(count):
        matched[index] += first_cell
    return count


@helper
def match_clause(network: Network, tree: Tree, layout: Layout, variable: int, clause: int, matched: np.ndarray) -> int:
    """List in `matched` the cells of the variable's open table in which the clause is false. Returns their number."""
    for other in scope_of(tree, variable):
        layout.in_clause[other] = False
    count = match_literals(network, layout, clause, matched)
    for other in scope_of(tree, variable):
        if not layout.in_clause[other]:
            count = _repeat_for_each_value(matched, count, layout.cards[other], layout.stride[other])
    return count


@helper
def match_message(tree: Tree, layout: Layout, variable: int, child: int, matched: np.ndarray) -> int:
    """Give in `matched`, for each cell of the variable's table, its row in the child's. Returns the child's rows."""
    for other in scope_of(tree, variable):
        layout.message_stride[other] = 0
    rows = 1
    for other in scope_of(tree, child):
        layout.message_stride[other] = rows
        rows *= layout.cards[other]
    matched[0] = 0
    count = _repeat_for_each_value(matched, 1, layout.cards[variable], layout.message_stride[variable])
    for other in scope_of(tree, variable):
        count = _repeat_for_each_value(matched, count, layout.cards[other], layout.message_stride[other])
    return rows
