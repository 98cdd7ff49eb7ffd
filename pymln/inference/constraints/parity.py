"""Parity constraints, and all their solutions by Gaussian elimination over GF(2).

A parity of k Boolean atoms is the 2^(k-1) clauses on them whose numbers of negations are all even, or all odd.
An equation is a Python integer, with its right side in bit 0 and a bit above that for each atom.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network, Unsatisfiable, boolean_atoms, connected
from pymln.grounding.relations.indexing import Lookup, bucket, offsets
from pymln.inference.constraints.graphs import Rows

_SHORTEST, _LONGEST = 3, 16  # simplification has dealt with shorter ones
_MOST_ATOMS = 4096  # in one system, since elimination is cubic


class NullSpace(NamedTuple):
    """Sets of atoms that can flip together. Every solution is reached by flipping some of them."""

    start: np.ndarray  # int64[vector + 1], into `atoms`
    atoms: np.ndarray  # int32
    system_start: np.ndarray  # int64[system + 1]: the vectors of each connected system of equations
    system: np.ndarray  # int32[vector]


class Parities(NamedTuple):
    atoms: np.ndarray  # those in the equations
    solution: np.ndarray  # bool, for each of them
    null_space: NullSpace
    kept: np.ndarray  # the clauses of the equations


def find_parities(network: Network) -> Parities | None:
    """Raises Unsatisfiable if they contradict each other."""
    lengths = np.bincount(np.diff(network.clauses.start[network.n_soft :]), minlength=_LONGEST + 1)
    found = [_complete(network, k) for k in range(_SHORTEST, _LONGEST + 1) if lengths[k] >= 2 ** (k - 1)]
    found = [(rows, clauses) for rows, clauses in found if len(clauses)]
    if not found:
        return None
    system, count = connected(network.n_atoms, *(rows.lits >> 1 for rows, _ in found))
    atom_start, by_system = bucket(system, count)
    equations: dict[int, list[list[int]]] = {}
    for rows, _ in found:
        for lits in rows.lits.T.tolist():
            equations.setdefault(int(system[lits[0] >> 1]), []).append(lits)
    kept = np.concatenate([clauses for _, clauses in found])
    of_kept = system[network.clauses.lits[network.clauses.start[kept]] >> 1]
    is_small = np.diff(atom_start) <= _MOST_ATOMS
    world, bases = np.zeros(network.n_atoms, bool), []
    for number in filter(is_small.__getitem__, equations):
        atoms = by_system[atom_start[number] : atom_start[number + 1]]
        if (solved := _solve(atoms, equations[number])) is None:
            raise Unsatisfiable(network.origin[kept[of_kept == number] - network.n_soft])
        world[atoms] = solved[0]
        bases.append([atoms[vector] for vector in solved[1]])
    if not bases:
        return None
    vectors, sizes = [vector for basis in bases for vector in basis], np.array([len(basis) for basis in bases])
    null_space = NullSpace(
        start=offsets(np.array([len(vector) for vector in vectors], np.int64)),
        atoms=np.concatenate([np.empty(0, np.int32), *vectors], dtype=np.int32),
        system_start=offsets(sizes),
        system=np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
    )
    atoms = np.flatnonzero(np.isin(system, of_kept) & is_small[system])
    return Parities(atoms, world[atoms], null_space, kept[is_small[of_kept]])


def _complete(network: Network, length: int) -> tuple[Rows, np.ndarray]:
    """One clause of each parity of this length, and the numbers of all their clauses."""
    rows = Rows.of_length(network.clauses, length, network.n_soft)
    # Each atom of a parity is as often true as false. A cheap test on the first comes before any hashing.
    signs = np.bincount(rows.lits[0], minlength=2 * network.n_atoms).reshape(-1, 2).min(axis=1)
    rows = rows.select((signs >= 2 ** (length - 2))[rows.lits[0] >> 1])
    rows = rows.select(boolean_atoms(network.var_start)[rows.lits >> 1].all(axis=0))
    odd = np.bitwise_xor.reduce(rows.lits, axis=0) & 1
    same = Lookup([*(rows.lits >> 1), odd], [network.n_atoms] * length + [2], len(odd)).same
    is_complete = np.bincount(same)[same] == 2 ** (length - 1)
    return rows.select(is_complete & (same == np.arange(len(same)))), rows.clause[is_complete]


def _solve(atoms: np.ndarray, clauses: list[list[int]]) -> tuple[np.ndarray, np.ndarray] | None:
    """One solution as bool[atom], and a basis of the null space as bool[vector, atom]; None if there is no solution."""
    bit = {atom: 2 << place for place, atom in enumerate(atoms.tolist())}
    by_pivot: dict[int, int] = {}  # each has its pivot as its highest bit
    for lits in clauses:
        # A clause rules out the world in which just its negated atoms are true, and so that parity.
        equation = sum(bit[literal >> 1] for literal in lits) + (sum(lits) + 1) % 2
        while equation.bit_length() in by_pivot:
            equation ^= by_pivot[equation.bit_length()]
        if equation == 1:
            return None
        if equation:
            by_pivot[equation.bit_length()] = equation
    # By substitution upwards, each bit becomes a sum of bit 0 and the free bits. These get a row each.
    free = [place for place in range(len(atoms) + 1) if place + 1 not in by_pivot]
    sums = np.zeros((len(atoms) + 1, len(free)), bool)
    sums[free, range(len(free))] = True
    packed = np.packbits(sums, axis=1)
    for end, equation in sorted(by_pivot.items()):
        terms = np.unpackbits(np.frombuffer(equation.to_bytes(end // 8 + 1, "little"), np.uint8), bitorder="little")
        packed[end - 1] = np.bitwise_xor.reduce(packed[np.flatnonzero(terms[: end - 1])], axis=0)
    sums = np.unpackbits(packed[1:], axis=1, count=len(free)).astype(bool)
    return sums[:, 0], sums[:, 1:].T
