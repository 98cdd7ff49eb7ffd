"""Loopy belief propagation, with blocks as single variables."""

from __future__ import annotations

import time
from math import exp, expm1, inf, log, log1p

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.inference.options import Options
from pymln.support.jit import helper, kernel

_DEFAULT_ITERATIONS = 1000
_UNDAMPED_ITERATIONS, _DAMPING = 20, 0.5
_STRONGEST = 300.0  # stands for the infinite message of a hard clause


def propagate(network: Network, weights: np.ndarray, options: Options) -> tuple[np.ndarray, int, bool]:
    """The probability of each feature, the number of iterations, and whether the messages settled."""
    field, message = weights[: network.n_atoms].copy(), np.zeros(len(network.clauses.lits))
    scratch = np.empty((2, int(np.diff(network.clauses.start).max(initial=0)) + 1))
    expected = np.zeros(network.n_features)
    began, calm, iterations = time.monotonic(), 0, 0
    while calm < options.calm_iterations and iterations < (options.max_steps or _DEFAULT_ITERATIONS):
        damping = _DAMPING if iterations >= _UNDAMPED_ITERATIONS else 0.0
        structure = (*network.clauses, network.var_start, network.var_of)
        change = _iterate(*structure, weights, damping, field, message, scratch, expected)
        calm, iterations = calm + 1 if change <= options.tolerance else 0, iterations + 1
        if iterations > 1 and change < 1e-12:
            calm = options.calm_iterations
        if options.max_seconds is not None and time.monotonic() - began > options.max_seconds:
            break
    return expected, iterations, calm >= options.calm_iterations


@helper
def _log_sum(a: float, b: float) -> float:
    top = max(a, b)
    return top + log1p(exp(min(a, b) - top)) if top > -inf else top


@kernel
def _iterate(
    start: np.ndarray,
    lits: np.ndarray,
    var_start: np.ndarray,
    var_of: np.ndarray,
    weights: np.ndarray,
    damping: float,
    field: np.ndarray,
    message: np.ndarray,
    scratch: np.ndarray,
    expected: np.ndarray,
) -> float:
    """A message is the log-odds that a clause adds to its literal being true; `field` sums them per atom.

    Returns the largest change in an atom's probability.
    """
    n_atoms = len(var_of)
    for clause in range(len(start) - 1):
        first, last = start[clause], start[clause + 1]
        weight = weights[n_atoms + clause] if n_atoms + clause < len(weights) else inf
        for position in range(first, last):
            field[lits[position] >> 1] -= -message[position] if lits[position] & 1 else message[position]
        # scratch[0]: the log-chance, without this clause, that a variable fails it; scratch[1]: sums of the earlier.
        position, groups, scratch[1, 0] = first, 0, 0.0
        while position < last:
            variable, negated = var_of[lits[position] >> 1], lits[position] & 1
            named, others = -inf, 0.0 if var_start[variable + 1] - var_start[variable] == 1 else -inf
            for atom in range(var_start[variable], var_start[variable + 1]):
                if position < last and lits[position] >> 1 == atom:
                    named, position = _log_sum(named, field[atom]), position + 1
                else:
                    others = _log_sum(others, field[atom])
            scratch[0, groups] = -_log_sum(0.0, others - named if negated else named - others)
            scratch[1, groups + 1] = scratch[1, groups] + scratch[0, groups]
            groups += 1
        if weight < inf:
            failing = scratch[1, groups]
            expected[n_atoms + clause] = 1 - exp(failing - weight - _log_sum(failing - weight, log(-expm1(failing))))
        later, fresh = 0.0, 0.0
        for position in range(last - 1, first - 1, -1):
            if position == last - 1 or var_of[lits[position] >> 1] != var_of[lits[position + 1] >> 1]:
                groups -= 1
                failing = scratch[1, groups] + later
                fresh = -_log_sum(failing - weight, log(-expm1(failing)))
                later += scratch[0, groups]
            message[position] = damping * message[position] + (1 - damping) * (
                fresh if weight < inf else min(fresh, _STRONGEST)
            )
            field[lits[position] >> 1] += -message[position] if lits[position] & 1 else message[position]
    change = 0.0
    for variable in range(len(var_start) - 1):
        total = 0.0 if var_start[variable + 1] - var_start[variable] == 1 else -inf
        for atom in range(var_start[variable], var_start[variable + 1]):
            total = _log_sum(total, field[atom])
        for atom in range(var_start[variable], var_start[variable + 1]):
            chance = exp(field[atom] - total)
            change, expected[atom] = max(change, abs(chance - expected[atom])), chance
    return change
