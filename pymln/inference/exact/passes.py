"""Variable elimination as passes over a bucket tree (Dechter, "Bucket elimination", 1999).

Going up, in order of elimination, a variable's table gathers the log-weights of its atoms, its clauses and its
children's messages. Its message is the log of each row's sum, or for a best world each row's maximum.

Going down for marginals, the table holds the variable's law given its scope, and its parent has replaced its message by
the law of that scope. Their product is the joint law of the table's variables, from which the probabilities of its
atoms and clauses, and the laws of its children's scopes, are sums. Going down for a best world, the scope has its
values already, and the variable takes the best cell of that row.
"""

from __future__ import annotations

from math import exp, inf, log
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.exact.graph import END
from pymln.inference.exact.tables import Layout, Tables, atom_of_zero, match_clause, match_message, open_table
from pymln.inference.exact.tree import Tree, scope_of
from pymln.support.jit import as_flag, as_int, helper, kernel, view_helper

# Only what is impossible gets probability 0, and only what is certain gets 1.
_TINY, _LOG_TINY, _ALMOST_ONE = 1e-300, -690.0, 1 - 1e-16


class Buckets(NamedTuple):
    """What every pass reads, and its scratch."""

    network: Network
    n_soft: int
    weights: np.ndarray  # float64[feature]
    tree: Tree
    layout: Layout
    tables: Tables


@kernel
def sum_out(buckets: Buckets, components: np.ndarray, log_z: np.ndarray, expected: np.ndarray) -> None:
    """For these components, write log_z[component], and in expected[feature] the probability that it is true."""
    for component in components:
        variables = variables_of(buckets.tree, component)
        log_z[component] = upward(buckets, variables, as_flag(False))
        for variable in variables[::-1]:
            _downward(buckets, variable, expected)


@kernel
def max_out(buckets: Buckets, components: np.ndarray, best: np.ndarray, value: np.ndarray, world: np.ndarray) -> None:
    """For these components, write the highest log-weight in best[component], and set the true atoms of its world.

    `value` is scratch, int64[variable].
    """
    for component in components:
        variables = variables_of(buckets.tree, component)
        best[component] = upward(buckets, variables, as_flag(True))
        for variable in variables[::-1]:
            value[variable] = _best_value(buckets, variable, value)
            atom = atom_of_zero(buckets.network, buckets.layout.cards, variable) + value[variable]
            if atom >= buckets.network.var_start[variable]:
                world[atom] = True


@view_helper
def variables_of(tree: Tree, component: int) -> np.ndarray:
    return tree.variables[tree.component_start[component] : tree.component_start[component + 1]]


@view_helper
def table_of(buckets: Buckets, variable: int) -> np.ndarray:
    first = buckets.layout.table_start[variable]
    return buckets.tables.numbers[first : first + buckets.tree.table_size[variable]]


@view_helper
def _message_of(buckets: Buckets, variable: int, rows: int) -> np.ndarray:
    first = buckets.layout.message_start[variable]
    return buckets.tables.numbers[first : first + rows]


@kernel
def upward(buckets: Buckets, variables: np.ndarray, maximise: bool) -> float:
    """Eliminate one component's variables. Returns its log Z, or with `maximise` its highest log-weight."""
    tree, layout = buckets.tree, buckets.layout
    total, used = 0.0, 0
    for variable in variables:
        rows, card = open_table(tree, layout, variable), layout.cards[variable]
        layout.table_start[variable], layout.message_start[variable] = used, used + rows * card
        used += rows * (card + 1)
        table, message = table_of(buckets, variable), _message_of(buckets, variable, rows)
        _start_table(buckets, variable, rows, table)
        total = _charge_clauses(buckets, variable, table, total)
        _add_messages(buckets, variable, table)
        for row in range(rows):
            cells = table[row * card : (row + 1) * card]
            message[row] = _largest(cells) if maximise else _normalise(cells)
        if not len(scope_of(tree, variable)):
            total += message[0]
    return total


@helper
def _start_table(buckets: Buckets, variable: int, rows: int, table: np.ndarray) -> None:
    """Give each cell the weight of the variable's own atom."""
    network, cards = buckets.network, buckets.layout.cards
    card = cards[variable]
    for value in range(card):
        atom = atom_of_zero(network, cards, variable) + value
        weight = buckets.weights[atom] if atom >= network.var_start[variable] else 0.0
        for row in range(rows):
            table[np.uint64(row * card + value)] = weight


@helper
def _charge_clauses(buckets: Buckets, variable: int, table: np.ndarray, total: float) -> float:
    """A clause is false in few cells. So its weight is added to `total`, which is returned, and taken from those."""
    network, tree, matched = buckets.network, buckets.tree, buckets.tables.matched
    clause = as_int(tree.first_clause[variable])
    while clause != END:
        weight = inf
        if clause < buckets.n_soft:
            weight = buckets.weights[len(network.var_of) + clause]
            total += weight
        for index in range(match_clause(network, tree, buckets.layout, variable, clause, matched)):
            table[np.uint32(matched[index])] -= weight
        clause = as_int(tree.next_clause[clause])
    return total


@helper
def _add_messages(buckets: Buckets, variable: int, table: np.ndarray) -> None:
    tree, matched = buckets.tree, buckets.tables.matched
    child = as_int(tree.first_child[variable])
    while child != END:
        message = _message_of(buckets, child, match_message(tree, buckets.layout, variable, child, matched))
        for cell in range(len(table)):
            table[cell] += message[np.uint32(matched[cell])]
        child = as_int(tree.next_sibling[child])


@helper
def _largest(cells: np.ndarray) -> float:
    top = -inf
    for value in range(len(cells)):
        top = max(top, cells[value])
    return top


@helper
def _normalise(cells: np.ndarray) -> float:
    """Turn log-weights into probabilities, and return the log of their sum."""
    top, total = _largest(cells), 0.0
    for value in range(len(cells)):
        gap = cells[value] - top
        if gap == 0:
            cells[value] = 1.0
        elif gap > -inf:
            cells[value] = exp(max(gap, _LOG_TINY))
        else:
            cells[value] = 0.0
        total += cells[value]
    if total == 0:
        return top
    for value in range(len(cells)):
        cells[value] /= total
    return top + log(total)


@helper
def _downward(buckets: Buckets, variable: int, expected: np.ndarray) -> None:
    rows, table = open_table(buckets.tree, buckets.layout, variable), table_of(buckets, variable)
    law_of_scope = _message_of(buckets, variable, rows)
    if not len(scope_of(buckets.tree, variable)):
        law_of_scope[0] = 1.0
    _make_joint(buckets, variable, law_of_scope, table, expected)
    _expect_clauses(buckets, variable, table, expected)
    _send_laws(buckets, variable, table)


@helper
def _make_joint(
    buckets: Buckets, variable: int, law_of_scope: np.ndarray, table: np.ndarray, expected: np.ndarray
) -> None:
    """Multiply each row by its probability, and write the probabilities of the variable's atoms."""
    network, cards = buckets.network, buckets.layout.cards
    card, possible_values, total = cards[variable], 0, 0.0
    for value in range(card):
        chance = 0.0
        for row in range(len(law_of_scope)):
            cell = np.uint64(row * card + value)
            is_possible = table[cell] > 0 and law_of_scope[row] > 0
            table[cell] = max(table[cell] * law_of_scope[row], _TINY) if is_possible else 0.0
            chance += table[cell]
        possible_values += chance > 0
        total += chance
        atom = atom_of_zero(network, cards, variable) + value
        if atom >= network.var_start[variable]:
            expected[atom] = chance
    for atom in range(network.var_start[variable], network.var_start[variable + 1]):
        expected[atom] = min(expected[atom] / total, 1.0 if possible_values == 1 else _ALMOST_ONE)


@helper
def _expect_clauses(buckets: Buckets, variable: int, table: np.ndarray, expected: np.ndarray) -> None:
    network, tree, matched = buckets.network, buckets.tree, buckets.tables.matched
    clause = as_int(tree.first_clause[variable])
    while clause != END:
        if clause < buckets.n_soft:
            false_chance = 0.0
            for index in range(match_clause(network, tree, buckets.layout, variable, clause, matched)):
                false_chance += table[np.uint32(matched[index])]
            expected[len(network.var_of) + clause] = min(1 - false_chance, _ALMOST_ONE) if false_chance else 1.0
        clause = as_int(tree.next_clause[clause])


@helper
def _send_laws(buckets: Buckets, variable: int, table: np.ndarray) -> None:
    """Replace each child's message by the law of its scope."""
    tree, matched = buckets.tree, buckets.tables.matched
    child = as_int(tree.first_child[variable])
    while child != END:
        law = _message_of(buckets, child, match_message(tree, buckets.layout, variable, child, matched))
        for row in range(len(law)):
            law[row] = 0.0
        for cell in range(len(table)):
            law[np.uint32(matched[cell])] += table[cell]
        child = as_int(tree.next_sibling[child])


@helper
def _best_value(buckets: Buckets, variable: int, value: np.ndarray) -> int:
    """The first value with the highest cell, given the values of the variable's scope."""
    open_table(buckets.tree, buckets.layout, variable)
    first = 0
    for other in scope_of(buckets.tree, variable):
        first += buckets.layout.stride[other] * value[other]
    cells, best = table_of(buckets, variable)[first : first + buckets.layout.cards[variable]], 0
    for candidate in range(len(cells)):
        if cells[candidate] > cells[best]:
            best = candidate
    return best
