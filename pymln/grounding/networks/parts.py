"""Cutting some components out of a large network and conditioning them, in time that depends on their size alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.conditioning import Conditioned, condition
from pymln.grounding.networks.network import Clauses, Network, boolean_atoms
from pymln.grounding.networks.normalise import translate
from pymln.grounding.relations.indexing import bucket, offsets, owners


def entries_of(start: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For some rows of a CSR layout: their own `start`, and the positions of their entries."""
    first = start[rows]
    lengths = start[rows + 1] - first
    own = offsets(lengths)
    return own, np.arange(own[-1]) + np.repeat(first - own[:-1], lengths)


class Part(NamedTuple):
    """Whole components of a larger network, in which some literals may have been made true."""

    network: Network  # its hard clauses keep their `origin`
    cut_out: Network  # the same components before conditioning
    features: np.ndarray | None = None  # where those of `cut_out` are in the larger network; None if it is all of it
    conditioned: Conditioned | None = None

    @staticmethod
    def whole(network: Network) -> Part:
        return Part(network, network)

    @property
    def atoms(self) -> np.ndarray:
        """The numbers that those of `cut_out` have in the larger network."""
        return np.arange(self.cut_out.n_atoms) if self.features is None else self.features[: self.cut_out.n_atoms]

    def given(self, literals: np.ndarray) -> Part:
        """For a part without conditions, and literals within it. Raises Unsatisfiable on a conflict."""
        if not len(literals):
            return self
        conditioned = condition(self.network, self.literals(literals))
        return self._replace(network=conditioned.network, conditioned=conditioned)

    def literals(self, literals: np.ndarray) -> np.ndarray:
        """From the larger network's numbers, for literals that are settled or within the part."""
        if self.features is not None:
            atoms = np.searchsorted(self.features, literals >> 1).astype(np.int32)
            literals = np.where(literals < 0, literals, atoms << 1 | literals & 1)
        return translate(literals, self.conditioned.literal_of) if self.conditioned else literals

    def weights(self, weights: np.ndarray) -> np.ndarray:
        """From those of the larger network."""
        own = weights if self.features is None else weights[self.features]
        return self.conditioned.transfer.weights(own) if self.conditioned else own

    def variable_of(self, larger: Network) -> np.ndarray:
        """For each variable of the larger network, its number here, or -1."""
        own = self.conditioned.variable_of(self.cut_out) if self.conditioned else np.arange(self.network.n_vars)
        if self.features is None:
            return own
        variable = np.full(larger.n_vars, -1)
        variable[larger.var_of[self.features[self.cut_out.var_start[:-1]]]] = own
        return variable


class Components:
    """An index of a network's variables and clauses by component."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.of_variable, count = network.components()
        of_clause = self.of_variable[network.clause_variable()]
        self._variables, self._clauses = bucket(self.of_variable, count), bucket(of_clause, count)
        self.is_hard = np.bincount(of_clause[network.n_soft :], minlength=count) > 0  # it has a hard clause
        self.n_hard = int(self.is_hard.sum())
        in_blocks = self.of_variable[network.var_of[~boolean_atoms(network.var_start)]]
        self.is_constrained = self.is_hard | (np.bincount(in_blocks, minlength=count) > 0)

    def of(self, literals: np.ndarray) -> np.ndarray:
        """The component of each literal. None of them is settled."""
        return self.of_variable[self._network.var_of[literals >> 1]]

    def part(self, components: np.ndarray, true: np.ndarray) -> Part:
        """These distinct components, given those of the `true` literals that are in them."""
        network = self._network
        variables, clauses = (
            np.sort(members[entries_of(start, components)[1]]) for start, members in (self._variables, self._clauses)
        )
        var_start, atoms = entries_of(network.var_start, variables)
        start, positions = entries_of(network.clauses.start, clauses)
        lits = network.clauses.lits[positions]
        lits = np.searchsorted(atoms, lits >> 1).astype(np.int32) << 1 | lits & 1
        soft, hard = np.split(clauses, [np.searchsorted(clauses, network.n_soft)])
        own = Network(var_start, owners(var_start), Clauses(start, lits), network.origin[hard - network.n_soft])
        part = Part(own, own, np.concatenate([atoms, network.n_atoms + soft]))
        return part.given(true[np.isin(self.of(true), components)])
