"""Cutting long clauses into chains, so that they link each variable to two others and not to all.

New atoms are defined by hard clauses to mean "one of the literals so far is true" (Tseitin, 1968). Each world extends
to them in just one way, so no probability changes.
"""

from __future__ import annotations

from itertools import chain, groupby

import numpy as np

from pymln.grounding.networks.network import Clauses, Network
from pymln.grounding.relations.indexing import offsets, owners

_NO_ORIGIN = -1


def cut_clauses(network: Network, long: np.ndarray) -> tuple[Network, np.ndarray]:
    """The network with the clauses in this mask cut, and the numbers in it of the old features."""
    if not long.any():
        return network, np.arange(network.n_features)
    n_atoms, definitions, ends = network.n_atoms, [], []
    for clause in np.flatnonzero(long).tolist():
        by_variable = groupby(network.clauses.of(clause).tolist(), lambda literal: network.var_of[literal >> 1])
        so_far, *middle, last = (list(literals) for _, literals in by_variable)
        for literals in middle:
            either, defined = sorted(literals + so_far), 2 * n_atoms
            definitions += [[*either, defined ^ 1], *([literal ^ 1, defined] for literal in either)]
            so_far, n_atoms = [defined], n_atoms + 1
        ends.append(sorted(last + so_far))
    start, lits = network.clauses
    lengths = np.diff(start)
    lengths[long] = list(map(len, ends))
    is_end = np.repeat(long, lengths)
    shortened = np.empty(len(is_end), np.int32)
    shortened[is_end], shortened[~is_end] = list(chain(*ends)), lits[~long[owners(start)]]
    defining = Clauses(offsets(np.array(list(map(len, definitions)))), np.fromiter(chain(*definitions), np.int32))
    var_start = np.append(network.var_start, np.arange(network.n_atoms, n_atoms) + 1)
    clauses = Clauses.join([Clauses(offsets(lengths), shortened), defining])
    origin = np.append(network.origin, np.full(defining.size, _NO_ORIGIN))
    old_features = np.append(np.arange(network.n_atoms), n_atoms + np.arange(network.n_soft))
    return Network(var_start, owners(var_start), clauses, origin), old_features
