"""Proofs by integer programming: best worlds, and which hard clauses cannot hold together."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from pymln.grounding.indexing import owners
from pymln.grounding.network import Clauses, Network, Unsatisfiable

_INFEASIBLE = 2


def proven_best(network: Network, weights: np.ndarray, guess: np.ndarray, seconds: float | None) -> np.ndarray | None:
    """The best world, or None if time runs out. Cutting planes: only clauses seen to cost something are stated."""
    deadline = None if seconds is None else time.monotonic() + seconds
    signed = np.append(weights[network.n_atoms :], np.ones(network.n_hard))
    stated, world, solved = np.zeros(network.clauses.size, bool), guess, False
    while True:
        costly = np.where(network.clauses.truth(world), signed < 0, signed > 0) & ~stated
        if solved and not costly.any():
            return world
        stated |= costly
        found = _solve(network, weights, stated, None if deadline is None else deadline - time.monotonic())
        if found is None:
            return None
        world, solved = found, True


def satisfying_world(network: Network, among: np.ndarray, seconds: float) -> np.ndarray | None:
    """A world in which the hard clauses picked by the mask hold, or None if time runs out."""
    return _solve(network, np.zeros(network.n_features), np.append(np.zeros(network.n_soft, bool), among), seconds)


def smaller_core(network: Network, problem: Unsatisfiable, statement: np.ndarray, seconds: float) -> Unsatisfiable:
    """Drop, while time lasts, each statement without whose clauses the others still contradict each other."""
    deadline = time.monotonic() + seconds
    core = np.isin(network.origin, problem.origins)
    for candidate in np.unique(statement[core]):
        if time.monotonic() < deadline and (rest := core & (statement != candidate)).any():
            try:
                satisfying_world(network, rest, deadline - time.monotonic())
            except Unsatisfiable:
                core = rest
    return Unsatisfiable(network.origin[core], problem.proved)


def _literal_sums(clauses: Clauses, n_atoms: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The number of true literals of each clause is matrix @ atoms + offset."""
    matrix = sparse.csr_array((1.0 - 2 * (clauses.lits & 1), clauses.lits >> 1, clauses.start), (clauses.size, n_atoms))
    return matrix, np.bincount(owners(clauses.start), clauses.lits & 1, clauses.size)


def _solve(network: Network, weights: np.ndarray, stated: np.ndarray, seconds: float | None) -> np.ndarray | None:
    """Unknowns: the atoms, and a loss between 0 and 1 for each stated soft clause."""
    n_atoms, is_hard = network.n_atoms, network.is_hard()
    signed = np.append(weights[n_atoms:], np.ones(network.n_hard))
    soft = stated & ~is_hard
    column, n_losses = np.cumsum(soft) - 1, int(soft.sum())

    def with_losses(matrix: sparse.csr_array, clause: np.ndarray, sign: float) -> sparse.csr_array:
        rows = np.flatnonzero(soft[clause])
        losses = sparse.csr_array((np.full(len(rows), sign), (rows, column[clause[rows]])), (len(clause), n_losses))
        return sparse.hstack([matrix, losses], format="csr")

    wanted, unwanted = stated & (signed > 0), stated & (signed < 0)
    some, some_offset = _literal_sums(network.clauses.select(wanted), n_atoms)
    start, lits = network.clauses.select(unwanted)
    each, each_offset = _literal_sums(Clauses(np.arange(len(lits) + 1), lits), n_atoms)
    blocks = sparse.csr_array(
        (np.ones(n_atoms), np.arange(n_atoms), network.var_start), (network.n_vars, n_atoms + n_losses)
    )
    constraints = [
        LinearConstraint(with_losses(some, np.flatnonzero(wanted), 1.0), lb=1 - some_offset),
        LinearConstraint(with_losses(each, np.flatnonzero(unwanted)[owners(start)], -1.0), ub=-each_offset),
        LinearConstraint(blocks[np.diff(network.var_start) > 1], 1, 1),
    ]
    cost = np.concatenate([-weights[:n_atoms], np.abs(signed[soft])])
    options = {"mip_rel_gap": 0} | ({} if seconds is None else {"time_limit": max(seconds, 1e-3)})
    integral = np.arange(len(cost)) < n_atoms
    result = _interruptible(
        lambda: milp(cost, constraints=constraints, integrality=integral, bounds=Bounds(0, 1), options=options)
    )
    if result.status == _INFEASIBLE:
        raise Unsatisfiable(network.origin[stated[network.n_soft :]])
    return result.x[:n_atoms] > 0.5 if result.success else None


def _interruptible(solve: Callable[[], Any]) -> Any:
    """The solver never looks at signals, so it runs on a thread that Ctrl-C can leave behind."""
    outcome: Future = Future()

    def run() -> None:
        try:
            outcome.set_result(solve())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome.result()
