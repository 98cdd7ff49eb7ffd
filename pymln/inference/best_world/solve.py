"""The most probable world: by elimination where that is cheap, and otherwise by search or by proof."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.exact.elimination import Exact
from pymln.inference.options import Options
from pymln.inference.subproblem import Mentions, Subproblem, split
from pymln.support.dask_client import on_cluster


class Best(NamedTuple):
    world: np.ndarray  # bool[atom]
    proved: bool


def cost_of(network: Network, weights: np.ndarray, world: np.ndarray) -> float:
    """The weight lost: that of false features with a positive weight, and of true ones with a negative weight."""
    return float(np.maximum(weights, 0).sum() - (weights * network.features(world)).sum())


def best_world(
    network: Network, weights: np.ndarray, mentions: Mentions, options: Options, guess: np.ndarray | None = None
) -> Best:
    exact = Exact(network, options.width())
    world, rest = exact.best_world(weights), ~exact.solved
    del exact
    if not rest.any():
        return Best(world, True)
    task = Subproblem.whole(network, weights, np.zeros(network.n_features, bool), mentions).within(rest)
    parts, remote = split(task), options.scheduler is not None
    seconds = options.max_seconds and options.max_seconds / (1 if remote else len(parts))
    each = replace(options, scheduler=None, max_seconds=seconds)
    jobs = [(part.portable() if remote else part, each, None if guess is None else guess[part.atoms]) for part in parts]
    found = on_cluster(options.scheduler, _search, jobs) if remote else list(map(_search, jobs))
    for part, best in zip(parts, found):
        world[part.atoms] = best.world
    return Best(world, all(best.proved for best in found))


def _search(job: tuple[Subproblem, Options, np.ndarray | None]) -> Best:
    from pymln.inference.best_world.annealing import Search

    task, options, guess = job
    found, proof = Search(task.network, task.weights, task.mentions, options).best(guess), None
    if options.prove:
        from pymln.inference.solvers.milp import proven_best

        proof = proven_best(task.network, task.weights, found, options.max_seconds)
    return Best(found, False) if proof is None else Best(proof, True)
