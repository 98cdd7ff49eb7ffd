"""How each variable's log-odds depend on the weights, when all the others keep their values in the data."""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import Counts, Network
from pymln.support.jit import kernel


def pivots(network: Network, world: np.ndarray) -> tuple[Counts, np.ndarray]:
    """The pull of clauses on atoms, as a matrix atom x feature, and the net number of hard clauses that want each."""
    room = len(network.clauses.lits)
    atom, feature, sign, hard_pull = (
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room),
        np.zeros(network.n_atoms),
    )
    count = _pivots(*network.clauses, network.var_of, world, network.n_soft, atom, feature, sign, hard_pull)
    return Counts(atom[:count], feature[:count], sign[:count], (network.n_atoms, network.n_features)), hard_pull


def local_counts(pulls: Counts, counts: Counts, atoms: np.ndarray) -> Counts:
    """The matrix atom x parameter whose product with the weights is the log-weight of each atom in the mask."""
    own, mine = np.flatnonzero(atoms), atoms[pulls.feature]
    atom, feature = np.append(own, pulls.feature[mine]), np.append(own, pulls.parameter[mine])
    value = np.append(np.ones(len(own)), pulls.value[mine])
    return Counts(atom.astype(np.int32), feature, value, (len(atoms), counts.shape[0])).times(counts)


@kernel
def _pivots(
    start: np.ndarray,
    lits: np.ndarray,
    var_of: np.ndarray,
    world: np.ndarray,
    n_soft: int,
    atom: np.ndarray,
    feature: np.ndarray,
    sign: np.ndarray,
    hard_pull: np.ndarray,
) -> int:
    """List the literals that decide their clause, because no other variable makes it true."""
    count = 0
    for clause in range(len(start) - 1):
        true, pivot = 0, -1
        for position in range(start[clause], start[clause + 1]):
            if world[lits[position] >> 1] != lits[position] & 1:
                true, pivot = true + 1, var_of[lits[position] >> 1]
        if true >= 2:
            continue
        for position in range(start[clause], start[clause + 1]):
            if not true or var_of[lits[position] >> 1] == pivot:
                if clause < n_soft:
                    atom[count], feature[count] = lits[position] >> 1, len(var_of) + clause
                    sign[count] = 1 - 2 * (lits[position] & 1)
                    count += 1
                else:
                    hard_pull[lits[position] >> 1] += 1 - 2 * (lits[position] & 1)
    return count
