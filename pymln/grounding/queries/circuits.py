"""Ground formulas as circuits of or-gates, whose inputs may be negated.

Nodes are the atoms and then the gates, and a literal is 2 * node + negated, as in a network.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import ALWAYS, NEVER, Clauses, Network
from pymln.grounding.networks.normalise import merge, normalise, translate
from pymln.grounding.networks.parts import entries_of

Renumbering = Callable[[np.ndarray], np.ndarray]  # of atoms' literals


def rows_of(clauses: Clauses, rows: np.ndarray) -> Clauses:
    """Like `Clauses.select`, in time that depends only on what is chosen. Rows may repeat."""
    start, positions = entries_of(clauses.start, rows)
    return Clauses(start, clauses.lits[positions])


class Circuit(NamedTuple):
    """A gate has two or more inputs, none of them settled, and all from earlier layers or atoms."""

    n_atoms: int
    inputs: Clauses  # per gate
    layer_start: np.ndarray  # int64[layer + 1], into the gates

    @property
    def n_nodes(self) -> int:
        return self.n_atoms + self.inputs.size

    def layers(self) -> Iterator[tuple[slice, Clauses]]:
        """The nodes of each, and their inputs."""
        start, lits = self.inputs
        for first, end in pairwise(np.unique(self.layer_start).tolist()):
            inputs = Clauses(start[first : end + 1] - start[first], lits[start[first] : start[end]])
            yield slice(self.n_atoms + first, self.n_atoms + end), inputs

    def feeding(self, outputs: Clauses, n_atoms: int, renumbered: Renumbering) -> Circuit:
        """New gates as a last layer, with just the gates that they need, on a part of the atoms."""
        found, lits = [np.empty(0, np.int32)], outputs.lits
        while len(gates := np.unique(lits[lits >= 2 * self.n_atoms] >> 1) - self.n_atoms):
            found.append(gates)
            lits = rows_of(self.inputs, gates).lits
        gates = np.unique(np.concatenate(found))
        start, old = Clauses.join([rows_of(self.inputs, gates), outputs])
        lits, is_atom = np.empty_like(old), old < 2 * self.n_atoms
        lits[is_atom], of_gates = renumbered(old[is_atom]), old[~is_atom]
        lits[~is_atom] = 2 * (n_atoms + np.searchsorted(gates, (of_gates >> 1) - self.n_atoms)) + (of_gates & 1)
        layer_start = np.append(np.searchsorted(gates, self.layer_start), len(start) - 1)
        return Circuit(n_atoms, Clauses(start, lits), layer_start)

    def truth_words(self, atoms: np.ndarray) -> np.ndarray:
        """From uint64[word, atom] to uint64[word, node], with a world in each bit."""
        words = np.empty((len(atoms), self.n_nodes), np.uint64)
        words[:, : self.n_atoms] = atoms
        for nodes, (start, lits) in self.layers():
            negated = -(lits & 1).astype(np.uint64)
            words[:, nodes] = np.bitwise_or.reduceat(words[:, lits >> 1] ^ negated, start[:-1], axis=1)
        return words


class Draft:
    """A circuit as grounding writes it, before any atom is known. Each mention of an atom is a node of its own."""

    def __init__(self) -> None:
        self._size = self.n_mentions = 0
        self._leaves = [(np.empty(0, np.int32), np.empty(0, np.int32))]
        self._gates: defaultdict[int, list[tuple[np.ndarray, Clauses]]] = defaultdict(list)

    def _new_nodes(self, count: int) -> np.ndarray:
        self._size += count
        return np.arange(self._size - count, self._size, dtype=np.int32)

    def leaves(self, literals: np.ndarray) -> np.ndarray:
        """The draft's literals for these of a network."""
        nodes = self._new_nodes(len(literals))
        self.n_mentions += len(literals)
        self._leaves.append((nodes, literals.astype(np.int32)))
        return 2 * nodes

    def any_of(self, inputs: Clauses, depth: int) -> np.ndarray:
        """The literals of new gates. The gates among their inputs must be deeper."""
        nodes = self._new_nodes(inputs.size)
        self._gates[depth].append((nodes, inputs))
        return 2 * nodes

    def mentioned(self) -> np.ndarray:
        """The network's literals."""
        return np.concatenate([literals for _, literals in self._leaves])

    def simplified(self, network: Network, renumbered: Renumbering, outputs: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """The circuit on a part of the network, and what the `outputs` are in it."""
        literal_of = np.full(self._size + 1, NEVER, np.int32)
        literal_of[np.concatenate([nodes for nodes, _ in self._leaves])] = renumbered(self.mentioned())
        var_of = np.append(network.var_of, np.arange(network.n_vars, network.n_vars + self._size, dtype=np.int32))
        circuit = Circuit(network.n_atoms, Clauses.join([]), np.zeros(1, np.int64))
        for _, batches in sorted(self._gates.items(), reverse=True):
            nodes, (start, lits) = np.concatenate([b[0] for b in batches]), Clauses.join([b[1] for b in batches])
            circuit, literal_of[nodes] = _with_layer(circuit, Clauses(start, translate(lits, literal_of)), var_of)
        return circuit, translate(outputs, literal_of)


def _with_layer(circuit: Circuit, raw: Clauses, var_of: np.ndarray) -> tuple[Circuit, np.ndarray]:
    """Also gives the literal of each disjunction. Only those that keep two inputs become gates, and equal ones one."""
    left = normalise(_flattened(circuit, raw), var_of, split_units=False)
    literals, is_single = np.full(raw.size, ALWAYS, np.int32), np.diff(left.clauses.start) == 1
    literals[left.false_source] = NEVER
    literals[left.source[is_single]] = left.clauses.select(is_single).lits
    gates, number = merge(left.clauses.select(~is_single))
    literals[left.source[~is_single]] = 2 * (circuit.n_nodes + number)
    inputs = Clauses.join([circuit.inputs, gates])
    return Circuit(circuit.n_atoms, inputs, np.append(circuit.layer_start, inputs.size)), literals


def _flattened(circuit: Circuit, raw: Clauses) -> Clauses:
    """A gate that is not negated is replaced by its inputs."""
    is_gate = (raw.lits >= 2 * circuit.n_atoms) & (raw.lits & 1 == 0)
    if not is_gate.any():
        return raw
    row = np.where(is_gate, (raw.lits >> 1) - circuit.n_atoms, circuit.inputs.size + np.arange(len(is_gate)))
    start, lits = rows_of(Clauses.join([circuit.inputs, Clauses.units(raw.lits)]), row)
    return Clauses(start[raw.start], lits)
