"""Colouring constraints: hard clauses that forbid two blocks to take the same value.

Values have no names here. A colour is a set of atoms that such clauses connect, with at most one in each block.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, boolean_atoms, connected
from pymln.grounding.relations.indexing import Lookup
from pymln.inference.constraints.graphs import Rows, adjacency


class Palette(NamedTuple):
    var_start: np.ndarray
    var_of: np.ndarray
    colour: np.ndarray  # int32[atom]
    start: np.ndarray  # int64[atom + 1], into `rivals`
    rivals: np.ndarray  # int32: the atoms that may not be true along with it


class Colouring(NamedTuple):
    palette: Palette
    kept: np.ndarray  # the hard clauses that `rivals` stands for


def find_colouring(network: Network, conflicts: Rows) -> Colouring | None:
    n_atoms, var_of = network.n_atoms, network.var_of
    conflicts = conflicts.select(~boolean_atoms(network.var_start)[conflicts.lits >> 1].any(axis=0))
    if not len(conflicts.clause):
        return None
    # A value that excludes several of another block's is under some other constraint, such as an order.
    atoms = conflicts.lits >> 1
    is_shared = _is_repeated(atoms.ravel(), var_of[atoms[::-1].ravel()], n_atoms).reshape(2, -1)
    conflicts = conflicts.select(~(is_shared[0] | is_shared[1]))
    colour, _ = connected(n_atoms, conflicts.lits >> 1)
    is_muddled = np.bincount(colour, _is_repeated(colour, var_of, n_atoms)) > 0
    conflicts = conflicts.select(~is_muddled[colour[conflicts.lits[0] >> 1]])
    if not len(conflicts.clause):
        return None
    colour, _ = connected(n_atoms, conflicts.lits >> 1)
    start, rivals, _ = adjacency(n_atoms, conflicts.lits >> 1)
    return Colouring(Palette(network.var_start, var_of, colour, start, rivals), conflicts.clause)


def _is_repeated(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    same = Lookup([first, second], [size, size], len(first)).same
    return np.bincount(same)[same] > 1
