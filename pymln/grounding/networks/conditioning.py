"""Fixing the values of some atoms of a ground network, which leaves a smaller network."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import ALWAYS, NEVER, Clauses, Counts, Network, Unsatisfiable
from pymln.grounding.networks.normalise import literal_values, merge, normalise, translate
from pymln.grounding.networks.simplify import simplify
from pymln.grounding.relations.indexing import owners


class Conditioned(NamedTuple):
    """In each world that is left, the old network's features are `offset + transfer.totals(new features)`."""

    network: Network  # its hard clauses keep their `origin`
    literal_of: np.ndarray  # int32[old atom + 1], for `translate`
    transfer: Counts  # new feature x old feature
    offset: np.ndarray  # float64[old feature]

    def weights(self, old_weights: np.ndarray) -> tuple[np.ndarray, float]:
        """The new network's weights, and the log-weight that all its worlds have besides."""
        return self.transfer.weights(old_weights), float((self.offset * old_weights).sum())

    def old_features(self, features: np.ndarray) -> np.ndarray:
        """From the new network's features, or from their expectations."""
        return self.offset + self.transfer.totals(features)

    def variable_of(self, old: Network) -> np.ndarray:
        """For each old variable, the new one that it became or was merged into, or -1 if it is settled."""
        left = np.flatnonzero(self.literal_of[:-1] >= 0)
        variable = np.full(old.n_vars, -1, np.int32)
        variable[old.var_of[left]] = self.network.var_of[self.literal_of[left] >> 1]
        return variable

    def old_world(self, world: np.ndarray) -> np.ndarray:
        return literal_values(world, self.literal_of[:-1]) > 0


def condition(network: Network, literals: np.ndarray) -> Conditioned:
    """Make these literals true, with all that the hard clauses then force. Raises Unsatisfiable on a conflict."""
    if (literals == NEVER).any():
        raise Unsatisfiable(network.origin[:0])
    is_hard = network.is_hard()
    required = Clauses.join([network.clauses.select(is_hard), Clauses.units(np.unique(literals[literals != ALWAYS]))])
    try:
        literal_of, var_start, hard, source = simplify(required, network.var_start)
    except Unsatisfiable as conflict:
        raise Unsatisfiable(network.origin[conflict.origins[conflict.origins < network.n_hard]]) from None
    var_of = owners(var_start)
    # An atom is a feature just as a clause is, so both can be rewritten alike.
    atoms = Clauses.units(2 * np.arange(network.n_atoms, dtype=np.int32))
    features = Clauses.join([atoms, network.clauses.select(~is_hard)])
    left = normalise(features._replace(lits=translate(features.lits, literal_of)), var_of, split_units=True)
    soft, number = merge(left.clauses)
    negated = left.units & 1
    transfer = Counts(
        feature=np.concatenate([len(var_of) + number, left.units >> 1], dtype=np.int32),
        parameter=np.concatenate([left.source, left.unit_source], dtype=np.int32),
        value=np.concatenate([np.ones(len(number)), 1.0 - 2 * negated]),
        shape=(len(var_of) + soft.size, network.n_features),
    )
    offset = np.ones(network.n_features)
    for not_constant in (left.false_source, left.source, left.unit_source[negated == 0]):
        offset[not_constant] = 0
    smaller = Network(var_start, var_of, Clauses.join([soft, hard]), network.origin[source])
    return Conditioned(smaller, literal_of, transfer, offset)
