"""Marginals: exact where that is cheap, and otherwise by sampling or belief propagation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Clauses, Network
from pymln.inference.exact import Exact
from pymln.inference.mentions import Mentions, mentions_within
from pymln.inference.options import Options
from pymln.inference.parts import relevant_part

LEAST = 1e-6  # no probability is closer to 0 or 1 than this, unless it is certain


class Beliefs(NamedTuple):
    """Arrays per feature; only those asked for are meaningful."""

    mean: np.ndarray
    error: np.ndarray  # the standard error: 0 if exact, nan for belief propagation
    disagree: np.ndarray
    steps: int = 0
    settled: bool = True  # for belief propagation


def with_probes(network: Network, weights: np.ndarray, probes: Clauses) -> tuple[Network, np.ndarray]:
    """Add clauses of weight 0, as the last features, so that their probabilities can be asked for."""
    if not probes.size:
        return network, weights
    soft = np.arange(network.clauses.size) < network.n_soft
    clauses = Clauses.join([network.clauses.select(soft), probes, network.clauses.select(~soft)])
    return network._replace(clauses=clauses), np.append(weights, np.zeros(probes.size))


def marginals(
    network: Network, weights: np.ndarray, wanted: np.ndarray, mentions: Mentions, options: Options
) -> Beliefs:
    """`wanted` is a mask over features."""
    size = network.n_features
    mean, error, disagree = np.zeros(size), np.zeros(size), np.zeros(size, bool)
    keep = relevant_part(network, wanted[: network.n_atoms])
    network, kept = network.restrict(keep)
    features, weights, mentions = np.arange(size)[kept], weights[kept], mentions_within(mentions, keep)
    exact = Exact(network, options.width())
    chance = exact.expectations(weights)[0]
    mean[features] = np.where((chance > 0) & (chance < 1), np.clip(chance, LEAST, 1 - LEAST), chance)
    rest = ~exact.solved
    del exact
    if not rest.any():
        return Beliefs(mean, error, disagree)
    network, kept = network.restrict(rest)
    features, weights, mentions = features[kept], weights[kept], mentions_within(mentions, rest)
    found = _approximate(network, weights, wanted[features], mentions, options)
    mean[features], error[features] = np.clip(found.mean, LEAST, 1 - LEAST), found.error
    disagree[features] = found.disagree
    return found._replace(mean=mean, error=error, disagree=disagree)


def _approximate(
    network: Network, weights: np.ndarray, wanted: np.ndarray, mentions: Mentions, options: Options
) -> Beliefs:
    if options.sampler == "bp":
        from pymln.inference.belief import propagate

        mean, iterations, settled = propagate(network, weights, options)
        return Beliefs(mean, np.full(len(mean), np.nan), np.zeros(len(mean), bool), iterations, settled)
    from pymln.inference.run import Task
    from pymln.inference.sampling import Sampling

    sampling = Sampling(Task.whole(network, weights, wanted, mentions), options, 0)
    return Beliefs(*sampling.finish()[:3], sampling.steps)
