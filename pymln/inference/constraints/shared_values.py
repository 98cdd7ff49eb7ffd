"""Values that wide blocks share: sets of their atoms that clauses of the form "if this, then that" connect."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, connected
from pymln.grounding.relations.indexing import bucket
from pymln.inference.constraints.graphs import Rows

WIDEST = 256  # values of a block that is not wide; two wider ones have far more pairs than a search may try


class SharedValues(NamedTuple):
    blocks: np.ndarray  # the wide ones that share any
    value: np.ndarray  # int32[atom]
    start: np.ndarray  # int64[value + 1], into `atoms`
    atoms: np.ndarray  # rising within a value


def find_shared_values(network: Network) -> SharedValues | None:
    is_wide = network.cards() > WIDEST
    if not is_wide.any():
        return None
    lits = Rows.of_length(network.clauses, 2, 0).lits
    left, right = variables = network.var_of[lits >> 1]
    implies = ((lits[0] ^ lits[1]) & 1 == 1) & is_wide[left] & is_wide[right] & (left != right)
    value, count = connected(network.n_atoms, lits[:, implies] >> 1)
    start, atoms = bucket(value, count)
    is_repeated = (np.diff(value[atoms]) == 0) & (np.diff(network.var_of[atoms]) == 0)
    if not implies.any() or is_repeated.any():
        return None
    return SharedValues(np.unique(variables[:, implies]), value, start, atoms)
