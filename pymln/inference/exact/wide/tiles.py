"""Passes over the nodes of `nodes.py`. Only messages are stored: a node's own table is made a tile at a time, in cache.

A tile has a run of rows for each value of the node's variable, and its rows are adjacent cells of the message. Going
up, the message is `power * log(sum(exp(table / power)))`. Going down, the law of the node's variables is
`exp((table + reply) / power)`, where the reply to a message is `power * log(law of its variables) - message`; the laws
of the inputs are sums of that.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np

from pymln.inference.exact.wide.nodes import NONE, Nodes
from pymln.inference.exact.wide.vector_math import entropy_of, exponentiate, take_logs, total_of
from pymln.support.jit import helper, kernel, view_helper
from pymln.support.rng import random_fraction

_TINY = 1e-300
_SHORTEST_RUN = 16  # that is worth a loop of its own
# Work on one core, for a pass up and a pass down.
_WORK_PER_CELL, _WORK_PER_INPUT_CELL, _WORK_PER_MESSAGE_CELL, _WORK_PER_INPUT = 1.2, 0.6, 2.0, 150.0


class Workspace(NamedTuple):
    """What one thread writes. A slot is an input of the open node."""

    numbers: np.ndarray  # float64: the cells of all tables
    replies: np.ndarray  # float64: laid out likewise. It may be the same array, if messages need not outlive the pass
    laws: np.ndarray  # float64
    value: np.ndarray  # int64[variable + 1]: 0 unless it is conditioned on
    tile: np.ndarray  # float64
    place: np.ndarray  # int64[variable + 1]: its position in the open node's message; -1 for the node's own
    digit: np.ndarray  # int64[position]: the open tile
    step: np.ndarray  # int64[slot, position]: the input's strides
    base: np.ndarray  # int64[slot]: the input's cell for the first of the tile
    run: np.ndarray  # int64[slot]: so many rows on end read adjacent cells; if negative, the same cell
    row_cell: np.ndarray  # uint32[slot * row]: the input's cell for each row, from `base`

    @staticmethod
    def of(nodes: Nodes, keeps_messages: bool = False) -> Workspace:
        (numbers_room, laws_room), slots = nodes.room(), np.diff(nodes.input_start)
        numbers, positions = np.empty(numbers_room), np.diff(nodes.scope_start).max() + 1
        return Workspace(
            numbers,
            replies=np.zeros(numbers_room) if keeps_messages else numbers,
            laws=np.empty(laws_room),
            value=np.zeros(len(nodes.cards), np.int64),
            tile=np.empty((nodes.rows * nodes.cards[nodes.variable]).max()),
            place=np.empty(len(nodes.cards), np.int64),
            digit=np.empty(positions, np.int64),
            step=np.empty((slots.max(), positions), np.int64),
            base=np.empty(slots.max(), np.int64),
            run=np.empty(slots.max(), np.int64),
            row_cell=np.empty((slots * nodes.rows).max(), np.uint32),
        )


def work_of(nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the work of both passes on one core: the part that grows with its cells, and the rest."""
    slots = np.diff(nodes.input_start)
    per_cell = _WORK_PER_CELL + _WORK_PER_INPUT_CELL * slots + _WORK_PER_MESSAGE_CELL / nodes.cards[nodes.variable]
    return nodes.cells() * per_cell, _WORK_PER_INPUT * slots


@kernel
def pass_up(nodes: Nodes, space: Workspace, which: np.ndarray, maximise: bool) -> bool:
    """Write the messages of these nodes. Returns False as soon as one shows that no world is possible."""
    for node in which:
        _open_node(nodes, space, node)
        message, rows = cells_of(nodes, space.numbers, nodes.message[node]), nodes.rows[node]
        card, is_possible = nodes.cards[nodes.variable[node]], False
        for row in range(0, len(message), rows):
            _fill_tile(nodes, space, node)
            top = message[row : row + rows]
            if _take_largest(space.tile, card, top):
                is_possible = True
                if not maximise and card > 1:
                    _add_log_sums(space, card, nodes.power[node], top)
            _next_tile(nodes, space, node)
        if not is_possible:
            return False
    return True


@kernel
def pass_down(nodes: Nodes, space: Workspace, which: np.ndarray, only_shifts: bool) -> None:
    """From the last of these nodes to the first, write the laws of their inputs and the replies to their messages."""
    for node in which[::-1]:
        _open_node(nodes, space, node)
        inputs, rows = inputs_of(nodes, node), nodes.rows[node]
        first_slot = len(inputs) - 1 if only_shifts else 0
        for table in inputs[first_slot:]:
            _law_of(nodes, space, table)[:] = 0.0
        reply, card = cells_of(nodes, space.replies, nodes.message[node]), nodes.cards[nodes.variable[node]]
        for row in range(0, len(reply), rows):
            if _any_possible(reply[row : row + rows]):
                _fill_tile(nodes, space, node)
                _exponentiate_tile(space.tile, card, reply[row : row + rows], 1.0, nodes.power[node])
                for slot in range(first_slot, len(inputs)):
                    _add_to_law(space, slot, rows, card, _law_of(nodes, space, inputs[slot]))
            _next_tile(nodes, space, node)
        for table in inputs[first_slot:]:
            if nodes.sender[table] != NONE:
                _reply(nodes, space, table)


@kernel
def entropy_given_scope(nodes: Nodes, space: Workspace, node: int, logs: np.ndarray) -> float:
    """Of the node's variable, under the law that a pass down would give. `logs` is scratch, as large as a tile."""
    _open_node(nodes, space, node)
    reply, rows = cells_of(nodes, space.replies, nodes.message[node]), nodes.rows[node]
    card, mass, entropy = nodes.cards[nodes.variable[node]], 0.0, 0.0
    for row in range(0, len(reply), rows):
        if _any_possible(reply[row : row + rows]):
            _fill_tile(nodes, space, node)
            _exponentiate_tile(space.tile, card, reply[row : row + rows], 1.0, nodes.power[node])
            entropy += entropy_of(space.tile[: rows * card], logs)
            sums = _add_up_rows(space.tile, card, rows)
            mass, entropy = mass + total_of(sums), entropy - entropy_of(sums, logs)
        _next_tile(nodes, space, node)
    return entropy / mass if mass > 0 else 0.0


@kernel
def choose_values(nodes: Nodes, space: Workspace, which: np.ndarray, values: np.ndarray, seed: np.ndarray) -> None:
    """Choose the values of these nodes in each row of `values`, which start as the workspace's.

    After a maximising pass up and with an empty `seed` they are the best. After a summing one, Gumbel noise
    makes them a draw.
    """
    for value in values:
        for node in which[::-1]:
            variable = nodes.variable[node]
            if nodes.cards[variable] == 1:
                continue
            best, highest = 0, -inf
            for candidate in range(nodes.cards[variable]):
                value[variable] = candidate
                total = _log_weight(nodes, space, node, value)
                if len(seed):
                    total -= np.log(-np.log(max(random_fraction(seed), _TINY)))
                if total > highest:
                    best, highest = candidate, total
            value[variable] = best


@helper
def _log_weight(nodes: Nodes, space: Workspace, node: int, value: np.ndarray) -> float:
    """The sum of the node's inputs at these values."""
    total = 0.0
    for table in inputs_of(nodes, node):
        cell = nodes.first[table]
        for entry in range(nodes.scope_start[table], nodes.scope_start[table + 1]):
            if nodes.sender[table] == NONE or nodes.cards[nodes.scope[entry]] > 1:
                cell += nodes.stride[entry] * value[nodes.scope[entry]]
        total += space.numbers[cell]
    return total


@view_helper
def cells_of(nodes: Nodes, numbers: np.ndarray, table: int) -> np.ndarray:
    return numbers[nodes.first[table] : nodes.first[table] + nodes.size[table]]


@view_helper
def inputs_of(nodes: Nodes, node: int) -> np.ndarray:
    return nodes.inputs[nodes.input_start[node] : nodes.input_start[node + 1]]


@view_helper
def _law_of(nodes: Nodes, space: Workspace, table: int) -> np.ndarray:
    return space.laws[nodes.first_law[table] : nodes.first_law[table] + nodes.size[table]]


@view_helper
def _scope_of(nodes: Nodes, table: int) -> np.ndarray:
    return nodes.scope[nodes.scope_start[table] : nodes.scope_start[table + 1]]


@kernel
def _open_node(nodes: Nodes, space: Workspace, node: int) -> None:
    """Work out how each input lies against the node's first tile."""
    scope, inputs, rows = _scope_of(nodes, nodes.message[node]), inputs_of(nodes, node), nodes.rows[node]
    space.place[nodes.variable[node]] = -1
    for position in range(len(scope)):
        space.place[scope[position]], space.digit[position] = position, 0
    for slot in range(len(inputs)):
        table = inputs[slot]
        space.base[slot] = space.step[slot, -1] = 0
        for position in range(len(scope)):
            space.step[slot, position] = 0
        for entry in range(nodes.scope_start[table], nodes.scope_start[table + 1]):
            space.step[slot, space.place[nodes.scope[entry]]] = nodes.stride[entry]
            if nodes.sender[table] == NONE:
                space.base[slot] += nodes.stride[entry] * space.value[nodes.scope[entry]]
        index = space.row_cell[slot * rows : (slot + 1) * rows]
        index[0], count, adjacent, same = 0, 1, 1, 1
        for position in range(nodes.tiled[node]):
            card, step = nodes.cards[scope[position]], space.step[slot, position]
            for value in range(1, card):
                for row in range(count):
                    index[np.uint64(value * count + row)] = index[row] + value * step
            adjacent *= card if adjacent == count and step == count else 1
            same *= card if same == count and step == 0 else 1
            count *= card
        space.run[slot] = adjacent if adjacent >= same else -same


@helper
def _next_tile(nodes: Nodes, space: Workspace, node: int) -> None:
    scope = _scope_of(nodes, nodes.message[node])
    for position in range(nodes.tiled[node], len(scope)):
        wraps = space.digit[position] == nodes.cards[scope[position]] - 1
        change = -space.digit[position] if wraps else 1
        space.digit[position] += change
        for slot in range(nodes.input_start[node + 1] - nodes.input_start[node]):
            space.base[slot] += change * space.step[slot, position]
        if not wraps:
            return


@kernel
def _fill_tile(nodes: Nodes, space: Workspace, node: int) -> None:
    inputs, rows, card = inputs_of(nodes, node), nodes.rows[node], nodes.cards[nodes.variable[node]]
    space.tile[: rows * card] = 0.0
    for slot in range(len(inputs)):
        index, run = space.row_cell[slot * rows : (slot + 1) * rows], space.run[slot]
        for value in range(card):
            source = space.numbers[nodes.first[inputs[slot]] + space.base[slot] + value * space.step[slot, -1] :]
            target = space.tile[value * rows : (value + 1) * rows]
            if run >= _SHORTEST_RUN:
                for row in range(0, rows, run):
                    _add(target[row : row + run], source[index[row] :])
            elif -run >= _SHORTEST_RUN:
                for row in range(0, rows, -run):
                    _add_number(target[row : row - run], source[index[row]])
            else:
                for row in range(len(target)):
                    target[row] += source[index[row]]


@helper
def _add_to_law(space: Workspace, slot: int, rows: int, card: int, law: np.ndarray) -> None:
    index, run = space.row_cell[slot * rows : (slot + 1) * rows], space.run[slot]
    for value in range(card):
        source = space.tile[value * rows : (value + 1) * rows]
        target = law[space.base[slot] + value * space.step[slot, -1] :]
        if run >= _SHORTEST_RUN:
            for row in range(0, rows, run):
                _add(target[index[row] : index[row] + run], source[row:])
        elif -run >= _SHORTEST_RUN:
            for row in range(0, rows, -run):
                target[index[row]] += total_of(source[row : row - run])
        else:
            for row in range(len(source)):
                target[index[row]] += source[row]


@helper
def _add(target: np.ndarray, source: np.ndarray) -> None:
    for row in range(len(target)):
        target[row] += source[row]


@helper
def _add_number(target: np.ndarray, number: float) -> None:
    for row in range(len(target)):
        target[row] += number


@helper
def _any_possible(cells: np.ndarray) -> bool:
    row = 0
    while row < len(cells) and cells[row] == -inf:
        row += 1
    return row < len(cells)


@helper
def _take_largest(tile: np.ndarray, card: int, top: np.ndarray) -> bool:
    """Returns whether any cell is possible."""
    for row in range(len(top)):
        top[row] = tile[row]
    for value in range(1, card):
        cells = tile[value * len(top) :]
        for row in range(len(top)):
            top[row] = cells[row] if cells[row] > top[row] else top[row]
    return _any_possible(top)


@helper
def _exponentiate_tile(tile: np.ndarray, card: int, offset: np.ndarray, sign: float, power: float) -> None:
    rows, sharpness = len(offset), 1 / power
    for value in range(card):
        cells = tile[value * rows :]
        for row in range(rows):
            cells[row] = (cells[row] + sign * offset[row]) * sharpness
    exponentiate(tile[: rows * card])


@view_helper
def _add_up_rows(tile: np.ndarray, card: int, rows: int) -> np.ndarray:
    for value in range(1, card):
        _add(tile[:rows], tile[value * rows :])
    return tile[:rows]


@helper
def _add_log_sums(space: Workspace, card: int, power: float, top: np.ndarray) -> None:
    _exponentiate_tile(space.tile, card, top, -1.0, power)
    sums = _add_up_rows(space.tile, card, len(top))
    take_logs(sums)
    for row in range(len(top)):
        top[row] += power * sums[row]


@helper
def _reply(nodes: Nodes, space: Workspace, table: int) -> None:
    law, power = _law_of(nodes, space, table), nodes.power[nodes.sender[table]]
    message, reply = cells_of(nodes, space.numbers, table), cells_of(nodes, space.replies, table)
    take_logs(law)
    for cell in range(len(law)):  # two loops, since one over arrays that may be the same is not vectorised
        law[cell] = power * law[cell] - message[cell] if law[cell] > -inf else -inf
    for cell in range(len(law)):
        reply[cell] = law[cell]
