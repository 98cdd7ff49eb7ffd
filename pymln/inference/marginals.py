"""Marginals: exact where that is cheap, and otherwise by sampling or belief propagation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Clauses, Network
from pymln.inference.exact.elimination import Exact
from pymln.inference.options import Options
from pymln.inference.subproblem import Mentions, Subproblem, relevant_part

LEAST = 1e-6  # no probability is closer to 0 or 1 than this, unless it is certain


class Beliefs(NamedTuple):
    """Arrays per feature; only those asked for are meaningful."""

    mean: np.ndarray
    error: np.ndarray  # the standard error: 0 if exact, nan for belief propagation
    disagree: np.ndarray
    steps: int = 0
    settled: bool = True  # for belief propagation


def short_of_certainty(chance: np.ndarray) -> np.ndarray:
    """Keep probabilities LEAST away from 0 and 1, unless they are exactly that."""
    return np.where((chance > 0) & (chance < 1), np.clip(chance, LEAST, 1 - LEAST), chance)


def with_probes(network: Network, weights: np.ndarray, probes: Clauses) -> tuple[Network, np.ndarray]:
    """Add clauses of weight 0, as the last features, so that their probabilities can be asked for."""
    if not probes.size:
        return network, weights
    soft = ~network.is_hard()
    clauses = Clauses.join([network.clauses.select(soft), probes, network.clauses.select(~soft)])
    return network._replace(clauses=clauses), np.append(weights, np.zeros(probes.size))


def marginals(
    network: Network, weights: np.ndarray, wanted: np.ndarray, mentions: Mentions, options: Options
) -> Beliefs:
    """`wanted` is a mask over features."""
    mean, error, disagree = (np.zeros(network.n_features, kind) for kind in (float, float, bool))
    keep = relevant_part(network, wanted[: network.n_atoms])
    task = Subproblem.whole(network, weights, wanted, mentions).within(keep)
    exact = Exact(task.network, options.width())
    keep[task.variables] = ~exact.solved
    if exact.solved.any():
        chance = exact.expectations(task.weights)[0][task.wanted]
        mean[task.features[task.wanted]] = short_of_certainty(chance)
    del exact
    if not keep.any():
        return Beliefs(mean, error, disagree)
    task, steps, settled = task.within(keep), 0, True
    if options.sampler == "bp":
        from pymln.inference.belief_propagation import propagate

        chance, steps, settled = propagate(task.network, task.weights, options)
        mean[task.features], error[task.features] = np.clip(chance, LEAST, 1 - LEAST), np.nan
    else:
        from pymln.inference.mcmc.parallel import sample

        for features, estimate, taken in sample(task, options):
            mean[features], error[features] = np.clip(estimate.mean, LEAST, 1 - LEAST), estimate.error
            disagree[features], steps = estimate.disagree, max(steps, taken)
    return Beliefs(mean, error, disagree, steps, settled)
