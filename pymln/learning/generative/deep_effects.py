"""What a deep whole rule adds to the log-odds of every atom, given the rest of the data.

Its groundings are a circuit. A sparse matrix with a row for each change of one variable says which nodes that change
turns over, and each layer of gates extends it by one product.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_array, csr_array

from pymln.grounding.atoms import Atoms
from pymln.grounding.contradictions import warn_of_broken_data
from pymln.grounding.networks.network import Clauses, Network, boolean_atoms
from pymln.grounding.networks.normalise import literal_values
from pymln.grounding.queries.circuits import Circuit, Draft
from pymln.grounding.queries.deep_rules import DeepGroundings
from pymln.grounding.relations.indexing import owners
from pymln.learning.generative.log_odds import HARD
from pymln.logic.parameters import Span


def deep_effects(span: Span, atoms: Atoms, world: np.ndarray, closed: set[str]) -> tuple[np.ndarray, ...]:
    """Columns of atom, parameter and value. `world` is the data, as bool[atom]."""
    groundings, draft = DeepGroundings(atoms, span), Draft()
    outputs = groundings.outputs(draft, closed)
    bare = Network(atoms.var_start, atoms.var_of, Clauses.join([]), np.empty(0, np.int64))
    circuit, outputs = draft.simplified(bare, lambda literals: literals, outputs)
    truth, changes = _propagated(circuit, world, _single_changes(atoms, world, circuit.n_nodes))
    counted = outputs >= 0
    if span.rule.hard:
        holds = literal_values(truth, outputs) > 0
        if not holds.all():
            constants = ", ".join(groundings.binding(int(holds.argmin())).values())
            warn_of_broken_data(span.rule.place, f"its grounding for ({constants})")
        counted &= holds
    weights = _incidence(outputs[counted], groundings.parameter[counted], (circuit.n_nodes, span.indexes.stop))
    gains = (changes @ weights).tocoo()
    parameter = np.full(gains.nnz, HARD) if span.rule.hard else gains.col
    return gains.row, parameter, np.where(world[gains.row], -1.0, 1.0) * gains.data


def _single_changes(atoms: Atoms, world: np.ndarray, n_nodes: int) -> csr_array:
    """atom x node: +1 or -1 where turning that atom over changes an atom. In a block, it displaces the true one."""
    is_boolean = boolean_atoms(atoms.var_start)
    true_atom = np.zeros(len(atoms.var_start) - 1, np.int64)
    true_atom[atoms.var_of[world]] = np.flatnonzero(world)
    turned, displacing = np.flatnonzero(is_boolean | ~world), np.flatnonzero(~is_boolean & ~world)
    rows, nodes = np.append(turned, displacing), np.append(turned, true_atom[atoms.var_of[displacing]])
    return csr_array((1.0 - 2 * world[nodes], (rows, nodes)), (len(world), n_nodes))


def _incidence(literals: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """node x column: by how much each column's number of true literals follows a node."""
    return csr_array((1.0 - 2 * (literals & 1), (literals >> 1, columns)), shape)


def _propagated(circuit: Circuit, world: np.ndarray, changes: csr_array) -> tuple[np.ndarray, csr_array]:
    """The truth of every node, and the changes with those of the gates."""
    truth = np.pad(world, (0, circuit.inputs.size))
    for nodes, (start, lits) in circuit.layers():
        gate_of = nodes.start + owners(start)
        true_inputs = np.bincount(gate_of, literal_values(truth, lits), circuit.n_nodes)
        truth[nodes] = true_inputs[nodes] > 0
        more = (changes @ _incidence(lits, gate_of, (circuit.n_nodes, circuit.n_nodes))).tocoo()
        turns = 1.0 * (true_inputs[more.col] + more.data > 0) - truth[more.col]
        changes = changes + coo_array((turns, (more.row, more.col)), changes.shape).tocsr()
    return truth, changes
