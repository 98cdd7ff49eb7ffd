"""Sampling as independent jobs, a group of components by a group of chains, on threads or on a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, sqrt

import numpy as np

from pymln.inference.jobs import Job, run_jobs
from pymln.inference.mcmc.chains import CHAINS
from pymln.inference.mcmc.controller import Sampling
from pymln.inference.mcmc.estimator import Estimate
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem, split
from pymln.support.threads import core_count

_THREADS_PER_JOB = 2  # one for each word of chains


def sample(task: Subproblem, options: Options) -> Iterator[tuple[np.ndarray, Estimate, int]]:
    """Per part: its wanted features, their estimates, and the steps taken."""
    parts, groups = split(task), ceil(options.chains / CHAINS)
    repeated = [part for part in parts for _ in range(groups)]
    outcomes = run_jobs(_run, repeated, replace(options, chains=CHAINS), max(1, core_count() // _THREADS_PER_JOB))
    for index, part in enumerate(parts):
        estimates, steps = zip(*outcomes[index * groups : (index + 1) * groups])
        yield part.features[part.wanted], _pooled(estimates, options.precision), max(steps)


def _run(job: Job) -> tuple[Estimate, int]:
    sampling = Sampling(job)
    return sampling.finish(), sampling.steps


def _pooled(estimates: tuple[Estimate, ...], precision: float) -> Estimate:
    if len(estimates) == 1:
        return estimates[0]
    means, errors, disagree, _ = map(np.array, zip(*estimates))
    within, between = np.sqrt((errors**2).mean(axis=0)), means.std(axis=0, ddof=1)
    apart = between > 5 * within + precision
    error = np.where(apart, between, within) / sqrt(len(means))
    return Estimate(means.mean(axis=0), error, disagree.any(axis=0) | apart, error)
