"""The bucket tree that an order of elimination gives (Dechter, "Bucket elimination", 1999).

A variable's scope is the set of its neighbours at the time when it is eliminated. Its table has a cell for each joint
value of itself and its scope. A clause belongs to the table of its earliest variable, and what eliminating a variable
leaves goes to its parent: the earliest variable of its scope. A variable with an empty scope is a root.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.exact.graph import END
from pymln.support.jit import as_int, helper, view_helper

UNRANKED = -1


class Tree(NamedTuple):
    """For all the components of a network. Only the entries of components with `cells` mean anything."""

    component_start: np.ndarray  # int64[component + 1], into `variables`
    variables: np.ndarray  # int64[variable]: by component, in order of elimination
    cells: np.ndarray  # int64[component]: the total size of its tables, or 0 if it has no order
    rank: np.ndarray  # int32[variable]: its position in `variables`
    table_size: np.ndarray  # int64[variable]
    scope_start: np.ndarray  # int64[variable]: its scope is scopes[scope_start:scope_end]
    scope_end: np.ndarray  # int64[variable]
    scopes: np.ndarray  # int32: variables
    first_child: np.ndarray  # int32[variable], or END
    next_sibling: np.ndarray  # int32[variable], or END
    first_clause: np.ndarray  # int32[variable], or END
    next_clause: np.ndarray  # int32[clause]: the next in the same table, or END

    @staticmethod
    def empty(network: Network, component_start: np.ndarray, variables: np.ndarray, scope_room: int) -> Tree:
        def per_variable(fill: int, kind: type) -> np.ndarray:
            return np.full(network.n_vars, fill, kind) if fill else np.zeros(network.n_vars, kind)

        return Tree(
            component_start,
            variables,
            cells=np.zeros(len(component_start) - 1, np.int64),
            rank=per_variable(UNRANKED, np.int32),
            table_size=per_variable(0, np.int64),
            scope_start=per_variable(0, np.int64),
            scope_end=per_variable(0, np.int64),
            scopes=np.empty(scope_room, np.int32),
            first_child=per_variable(END, np.int32),
            next_sibling=per_variable(END, np.int32),
            first_clause=per_variable(END, np.int32),
            next_clause=np.empty(network.clauses.size, np.int32),
        )


@view_helper
def scope_of(tree: Tree, variable: int) -> np.ndarray:
    return tree.scopes[tree.scope_start[variable] : tree.scope_end[variable]]


@helper
def attach_to_parent(tree: Tree, variable: int) -> int:
    """Returns the cells that its message will touch."""
    parent = END
    for other in scope_of(tree, variable):
        if parent == END or tree.rank[other] < tree.rank[parent]:
            parent = as_int(other)
    if parent == END:
        return 0
    tree.next_sibling[variable] = tree.first_child[parent]
    tree.first_child[parent] = variable
    return tree.table_size[parent]


@helper
def attach_clause(tree: Tree, network: Network, cards: np.ndarray, clause: int) -> int:
    """Returns about how many cells of its table make it false."""
    start, lits = network.clauses
    earliest, false_share = END, 1.0
    for literal in lits[start[clause] : start[clause + 1]]:
        variable = as_int(network.var_of[literal >> 1])
        false_share *= 1 / cards[variable] if literal & 1 else 1 - 1 / cards[variable]
        if earliest == END or tree.rank[variable] < tree.rank[earliest]:
            earliest = variable
    tree.next_clause[clause] = tree.first_clause[earliest]
    tree.first_clause[earliest] = clause
    return int(false_share * tree.table_size[earliest])
