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
from pymln.learning.options import GENERATIVE_ITERATIONS, GENERATIVE_MIN_GAIN, LearningOptions
from pymln.learning.pivots import local_counts, pivots
from pymln.support.jit import kernel
from pymln.support.shell import progress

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
    n_atoms, sizes = network.n_atoms, np.diff(network.var_start)
    pulls, hard_pull = pivots(network, world)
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
    atom, parameter, value, _ = local_counts(pulls, counts, row_of >= 0)
    matrix = sparse.csr_array((value, (row_of[atom], parameter)), (allowed.sum(), counts.shape[1]))
    return Conditionals(
        offsets(np.bincount(variable[allowed], minlength=len(chosen))), matrix, observed[allowed], weight
    )


def minimise(data: Conditionals, prior: Prior, options: LearningOptions) -> Fit:
    """L-BFGS, in units of each weight's curvature, which is measured anew now and then."""
    theta = prior.mean.copy()
    free = np.flatnonzero(np.isfinite(prior.precision) & (np.bincount(data.counts.indices, minlength=len(theta)) > 0))
    columns = data.counts[:, free].T.tocsr()
    mean, precision, squares = prior.mean[free], prior.precision[free], columns.power(2)
    deadline = time.monotonic() + (inf if options.time_limit is None else options.time_limit)
    limit = GENERATIVE_ITERATIONS if options.iterations is None else options.iterations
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
    tolerance = GENERATIVE_MIN_GAIN if options.min_gain is None else options.min_gain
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
