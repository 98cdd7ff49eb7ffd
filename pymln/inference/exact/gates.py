"""A circuit as further variables of a network, tied to their inputs by hard clauses (Tseitin, 1968).

Every world has just one value for each, so no probability changes. A wide gate becomes a chain of gates with two
inputs. If the chain visits its inputs in the order in which a walk round the bucket tree meets them, it enters and
leaves each subtree once, and so adds only a few variables to any table.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import NEVER, Clauses, Network
from pymln.grounding.networks.normalise import normalise
from pymln.grounding.queries.circuits import Circuit
from pymln.grounding.relations.indexing import owners
from pymln.inference.exact.graph import END
from pymln.inference.exact.tree import Tree
from pymln.support.jit import as_int, kernel

_NO_ORIGIN = -1  # a definition is never part of a contradiction


class Gated(NamedTuple):
    network: Network
    weights: np.ndarray
    true: np.ndarray  # for each gate of the last layer, its atom
    false: np.ndarray  # and an atom for its negation


def with_gates(network: Network, weights: np.ndarray, circuit: Circuit, place: np.ndarray) -> Gated:
    """`place` says where each atom is in the walk."""
    (start, lits), n_atoms = circuit.inputs, network.n_atoms
    # Each input but a gate's first gets an atom, which is true if that input or an earlier one is.
    atom_of = np.append(np.arange(n_atoms), n_atoms + start[1:] - np.arange(circuit.inputs.size) - 2)
    lits = lits[_walk_order(circuit, place)]
    lits = 2 * atom_of[lits >> 1] + (lits & 1)
    later = np.delete(np.arange(len(lits)), start[:-1])
    earlier = 2 * (n_atoms + np.arange(len(later)) - 1)
    earlier[start[:-1] - np.arange(circuit.inputs.size)] = lits[start[:-1]]
    true = atom_of[n_atoms + circuit.layer_start[-2] :]
    left, right = np.append(earlier, 2 * true + 1), np.append(lits[later], np.full(len(true), NEVER))
    new = np.arange(len(left))
    var_start = np.append(network.var_start, n_atoms + 1 + new)
    definitions = _definitions(2 * (n_atoms + new), left, right, owners(var_start))
    origin = np.append(network.origin, np.full(definitions.size, _NO_ORIGIN))
    gated = Network(var_start, owners(var_start), Clauses.join([network.clauses, definitions]), origin)
    weights = np.concatenate([weights[:n_atoms], np.zeros(len(new)), weights[n_atoms:]])
    return Gated(gated, weights, true, n_atoms + new[len(later) :])


def _definitions(gate: np.ndarray, left: np.ndarray, right: np.ndarray, var_of: np.ndarray) -> Clauses:
    """gate <=> left v right"""
    never = np.full(len(gate), NEVER)
    lits = np.column_stack([gate ^ 1, left, right, gate, left ^ 1, never, gate, right ^ 1, never]).astype(np.int32)
    return normalise(Clauses(np.arange(0, lits.size + 1, 3), lits.ravel()), var_of, split_units=False).clauses


def _walk_order(circuit: Circuit, place: np.ndarray) -> np.ndarray:
    """Sorts each gate's inputs by their first atom, and those that share it by their last."""
    first, last = np.empty((2, circuit.n_nodes), np.int64)
    first[: circuit.n_atoms] = last[: circuit.n_atoms] = place
    for nodes, (start, lits) in circuit.layers():
        first[nodes] = np.minimum.reduceat(first[lits >> 1], start[:-1])
        last[nodes] = np.maximum.reduceat(last[lits >> 1], start[:-1])
    start, lits = circuit.inputs
    return np.lexsort([last[lits >> 1], first[lits >> 1], owners(start)])


def walk_places(tree: Tree) -> np.ndarray:
    """Per variable: its place in a walk that takes children before parents. Components without an order keep theirs."""
    place, size = np.arange(len(tree.variables)), np.ones(len(tree.variables), np.int64)
    _place_subtrees(tree, size, place)
    return place


@kernel
def _place_subtrees(tree: Tree, size: np.ndarray, place: np.ndarray) -> None:
    for component in range(len(tree.cells)):
        if not tree.cells[component]:
            continue
        variables = tree.variables[tree.component_start[component] : tree.component_start[component + 1]]
        for variable in variables:
            child = as_int(tree.first_child[variable])
            while child != END:
                size[variable] += size[child]
                child = as_int(tree.next_sibling[child])
        place[variables[-1]] = tree.component_start[component + 1] - 1  # the root
        for variable in variables[::-1]:
            child, end = as_int(tree.first_child[variable]), place[variable] - 1
            while child != END:
                place[child] = end
                end -= size[child]
                child = as_int(tree.next_sibling[child])
