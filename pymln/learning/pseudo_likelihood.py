"""The generative objective, minus the log-probability of each variable given all the others, and its optimiser."""

from __future__ import annotations

import time
from collections.abc import Sequence
from math import exp, inf, log
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from pymln.grounding.indexing import Lookup, offsets
from pymln.grounding.network import Counts, Network
from pymln.learning.objective import Fit, Prior
from pymln.learning.options import LearningOptions
from pymln.support.jit import kernel
from pymln.support.shell import progress

_ITERATIONS, _MIN_GAIN = 10_000, 1e-11
_RESCALE_EVERY = 60


class Conditionals(NamedTuple):
    """Distinct variables, as the data around them leaves them. Each has a row per value that hard clauses allow."""

    start: np.ndarray  # int64[variable + 1], into the rows
    counts: sparse.csr_array  # row x parameter
    observed: np.ndarray  # bool[row]
    weight: np.ndarray  # float64[variable]: in the loss, added up over the variables that it stands for

    @staticmethod
    def join(parts: Sequence[Conditionals]) -> Conditionals:
        start, counts, observed, weight = zip(*parts)
        sizes = np.concatenate(list(map(np.diff, start)))
        return Conditionals(
            offsets(sizes), sparse.vstack(counts, "csr"), np.concatenate(observed), np.concatenate(weight)
        )

    def loss(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, and its first and second derivatives by each row's log-weight."""
        slope, bend = np.empty((2, len(self.observed)))
        return _softmax_loss(self.start, self.counts @ theta, self.observed, self.weight, slope, bend), slope, bend


def conditionals(network: Network, counts: Counts, world: np.ndarray, weight: np.ndarray) -> Conditionals:
    """`weight` is per variable. The network needs only the clauses that one change to `world` can affect."""
    n_atoms, lits, sizes = network.n_atoms, network.clauses.lits, np.diff(network.var_start)
    atom, feature, sign = np.empty(len(lits), np.int32), np.empty(len(lits), np.int32), np.empty(len(lits))
    hard_pull = np.zeros(n_atoms)
    count = _pivots(*network.clauses, network.var_of, world, network.n_soft, atom, feature, sign, hard_pull)
    pulls = Counts(atom[:count], feature[:count], sign[:count], (n_atoms, network.n_features))
    # Variables with equal conditionals under two random weight vectors have equal ones under all.
    random, signature = np.random.default_rng(0), np.empty((2, network.n_vars), np.uint64)
    for row in signature:
        weights = counts.weights(random.uniform(1, 2, counts.shape[1]))
        _sign(network.var_start, (pulls.weights(weights) + weights[:n_atoms]).view(np.uint64), hard_pull, world, row)
    words = list((signature >> np.uint64(3)).astype(np.int64))
    lookup = Lookup(words, [1 << 61] * 2, network.n_vars)
    chosen = lookup.representatives()
    weight = np.bincount(lookup.same, weight, network.n_vars)[chosen]
    cards = np.maximum(sizes[chosen], 2)
    variable = np.repeat(np.arange(len(chosen)), cards)
    row_atom = np.arange(len(variable)) + (network.var_start[chosen + 1] - offsets(cards)[1:])[variable]
    real = row_atom >= network.var_start[chosen][variable]  # a Boolean's first row, "false", has no atom
    observed = np.where(real, world[row_atom], ~world[np.minimum(row_atom + 1, n_atoms - 1)])
    pull = hard_pull[row_atom] * real
    allowed = pull >= pull[observed][variable]
    row_of = np.full(n_atoms, -1, np.int64)
    row_of[row_atom[allowed & real]] = (np.cumsum(allowed) - 1)[allowed & real]
    own, mine = np.flatnonzero(row_of >= 0), row_of[pulls.feature] >= 0
    rows, features = row_of[np.append(own, pulls.feature[mine])], np.append(own, pulls.parameter[mine])
    by_feature = sparse.csr_array(
        (np.append(np.ones(len(own)), pulls.value[mine]), (rows, features)), (allowed.sum(), network.n_features)
    )
    needed = np.zeros(network.n_features, bool)
    needed[features] = True
    entries = np.flatnonzero(needed[counts.feature])
    matrix = sparse.csr_array(
        (counts.value[entries], (counts.feature[entries], counts.parameter[entries])), counts.shape
    )
    start = offsets(np.bincount(variable[allowed], minlength=len(chosen)))
    return Conditionals(start, by_feature @ matrix, observed[allowed], weight)


def minimise(data: Conditionals, prior: Prior, options: LearningOptions) -> Fit:
    """L-BFGS, in units of each weight's curvature, which is measured anew now and then."""
    theta = prior.mean.copy()
    free = np.flatnonzero(np.isfinite(prior.precision) & (np.bincount(data.counts.indices, minlength=len(theta)) > 0))
    columns = data.counts[:, free].T.tocsr()
    mean, precision, squares = prior.mean[free], prior.precision[free], columns.power(2)
    deadline = time.monotonic() + (inf if options.time_limit is None else options.time_limit)
    limit = _ITERATIONS if options.iterations is None else options.iterations
    unit = 1 / max(float(data.weight.sum()), 1e-300)

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        theta[free] = scaled * scale
        value, slope, _ = data.loss(theta)
        away = theta[free] - mean
        return unit * (value + (precision * away * away).sum() / 2), unit * scale * (columns @ slope + precision * away)

    def watch(intermediate_result: Any) -> None:
        show(done / limit, f"loss {intermediate_result.fun / unit:.6g}")
        if time.monotonic() > deadline:
            raise StopIteration

    done, converged, scale = 0, not len(free), np.ones(len(free))
    tolerance = _MIN_GAIN if options.min_gain is None else options.min_gain
    with progress("learning") as show:
        while done < limit and not converged and time.monotonic() < deadline:
            bend = data.loss(theta)[2] + 1e-4 * np.repeat(data.weight, np.diff(data.start))
            scale = 1 / np.sqrt(unit * (squares @ bend + precision) + 1e-300)
            settings = {
                "maxiter": min(limit - done, max(_RESCALE_EVERY, done)),
                "ftol": tolerance,
                "gtol": 1e-9,
                "maxcor": 30,
            }
            result = minimize(loss, theta[free] / scale, jac=True, method="L-BFGS-B", callback=watch, options=settings)
            theta[free], done = result.x * scale, done + result.nit
            converged = result.success or result.nit == 0
    return Fit(theta, converged, done, loss(theta[free] / scale)[0] / unit)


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
        for position in range(start[clause], start[clause + 1] if true < 2 else 0):
            if not true or var_of[lits[position] >> 1] == pivot:
                if clause < n_soft:
                    atom[count], feature[count] = lits[position] >> 1, len(var_of) + clause
                    sign[count] = 1 - 2 * (lits[position] & 1)
                    count += 1
                else:
                    hard_pull[lits[position] >> 1] += 1 - 2 * (lits[position] & 1)
    return count


@kernel
def _sign(var_start: np.ndarray, field: np.ndarray, hard_pull: np.ndarray, world: np.ndarray, out: np.ndarray) -> None:
    """A hash of each variable's conditional law and value. The last bits of a sum depend on its order, so they go."""
    for variable in range(len(out)):
        digest = np.uint64(1)
        for atom in range(var_start[variable], var_start[variable + 1]):
            for part in (field[atom] >> np.uint64(10), np.uint64(2 * np.int64(hard_pull[atom]) + world[atom])):
                digest = (digest ^ part) * np.uint64(0x9E3779B97F4A7C15)
                digest ^= digest >> np.uint64(29)
        out[variable] = digest


@kernel
def _softmax_loss(
    start: np.ndarray, logit: np.ndarray, observed: np.ndarray, weight: np.ndarray, slope: np.ndarray, bend: np.ndarray
) -> float:
    loss = 0.0
    for variable in range(len(weight)):
        top, total = -inf, 0.0
        for row in range(start[variable], start[variable + 1]):
            top = max(top, logit[row])
        for row in range(start[variable], start[variable + 1]):
            slope[row] = 1.0 if logit[row] == top else exp(logit[row] - top)
            total += slope[row]
        for row in range(start[variable], start[variable + 1]):
            chance = slope[row] / total
            slope[row], bend[row] = (
                weight[variable] * (chance - observed[row]),
                weight[variable] * chance * (1 - chance),
            )
            if observed[row]:
                loss += weight[variable] * (top - logit[row] + log(total))
    return loss
