"""Where each atom occurs, for the moves that work on a few variables or one chain at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.grounding.relations.indexing import bucket, owners


class Occurrences(NamedTuple):
    """A network with an index from literals to clauses, in the order that kernels take it."""

    start: np.ndarray
    lits: np.ndarray
    var_start: np.ndarray
    var_of: np.ndarray
    occurs_start: np.ndarray  # int64[literal + 1]
    occurs: np.ndarray  # int32: clauses; those of an atom, and of a variable, are adjacent


def occurrences(network: Network) -> Occurrences:
    occurs_start, order = bucket(network.clauses.lits, 2 * network.n_atoms)
    occurs = owners(network.clauses.start)[order]
    return Occurrences(*network.clauses, network.var_start, network.var_of, occurs_start, occurs)
