"""The most probable world: by elimination where that is cheap, and otherwise by search or by proof."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.exact.elimination import Exact
from pymln.inference.jobs import Job, run_jobs
from pymln.inference.options import Options
from pymln.inference.subproblem import Mentions, Subproblem, split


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
    parts = split(task)
    found = run_jobs(partial(_search, guess), parts, options, threads=1)
    for part, best in zip(parts, found):
        world[part.atoms] = best.world
    return Best(world, all(best.proved for best in found))


def _search(guess: np.ndarray | None, job: Job) -> Best:
    from pymln.inference.best_world.annealing import Search

    task, options = job.part, job.options
    guess = None if guess is None else guess[task.atoms]
    found, proof = Search(task.network, task.weights, task.mentions, options).best(guess), None
    if options.prove:
        from pymln.inference.solvers.milp import proven_best

        proof = proven_best(task.network, task.weights, found, options.max_seconds)
    return Best(found, False) if proof is None else Best(proof, True)
