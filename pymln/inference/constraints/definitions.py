"""Finding the atoms that hard clauses define as a disjunction or a conjunction of atoms with lower numbers.

`G <=> A v B` is the clause `A v B v !G` together with `!A v G` and `!B v G`. A conjunction is the same for `!G`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Clauses, Network, boolean_atoms
from pymln.grounding.networks.parts import entries_of
from pymln.grounding.relations.indexing import offsets, owners
from pymln.inference.constraints.graphs import Rows

_MOST_LEVELS = 8  # of definitions that use each other; a change is followed no further


class Definitions(NamedTuple):
    clauses: Clauses  # the long one of each, in the order of the atoms that they define, which are their last
    start: np.ndarray  # int64[variable + 1], into `following`
    following: np.ndarray  # int32: the definitions that depend on a variable, rising
    inputs: np.ndarray  # int64: the variables that have some, and are not defined themselves


def find_definitions(network: Network) -> Definitions | None:
    candidates = network.clauses.select(network.is_hard() & (np.diff(network.clauses.start) > 2))
    if not candidates.size:
        return None
    last = candidates.lits[candidates.start[1:] - 1]
    found = np.flatnonzero(_have_their_pairs(network, candidates, last) & boolean_atoms(network.var_start)[last >> 1])
    if not len(found):
        return None
    defined, first = np.unique(last[found] >> 1, return_index=True)
    start, positions = entries_of(candidates.start, found[first])
    return _with_dependants(network, Clauses(start, candidates.lits[positions]), network.var_of[defined])


def _have_their_pairs(network: Network, clauses: Clauses, last: np.ndarray) -> np.ndarray:
    """For each clause, whether its last literal excludes each of the others. "Exactly one" has moves of its own."""
    pairs, n_literals = Rows.of_length(network.clauses, 2, network.n_soft).lits ^ 1, np.int64(2 * network.n_atoms)
    forbidden = pairs[0] * n_literals + pairs[1]
    own_last, first = last[owners(clauses.start)], clauses.start[:-1]
    is_met = np.isin(clauses.lits * n_literals + own_last, forbidden) | (clauses.lits == own_last)
    is_exactly_one = np.isin(clauses.lits[first] * n_literals + clauses.lits[first + 1], forbidden)
    return np.logical_and.reduceat(is_met, first) & ~is_exactly_one


def _with_dependants(network: Network, clauses: Clauses, defined: np.ndarray) -> Definitions:
    from scipy.sparse import csr_array

    variable, definition = network.var_of[clauses.lits >> 1], owners(clauses.start)
    is_input = variable != defined[definition]
    feeds = csr_array((is_input, (variable, definition)), (network.n_vars, clauses.size))
    feeds.eliminate_zeros()
    reach = level = feeds
    for _ in range(_MOST_LEVELS - 1):
        level = level @ feeds[defined]
        reach = reach + level
    reach.sort_indices()
    counts = np.diff(reach.indptr)
    inputs = np.setdiff1d(np.flatnonzero(counts), defined)
    return Definitions(clauses, offsets(counts), reach.indices.astype(np.int32), inputs)
