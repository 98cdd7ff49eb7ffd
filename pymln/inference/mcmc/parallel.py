"""Sampling as independent jobs, a group of components by a group of chains, on threads or on a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import ceil, sqrt

import numpy as np

from pymln.inference.findings import Findings
from pymln.inference.jobs import Job, run_jobs
from pymln.inference.mcmc.chains import CHAINS
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem
from pymln.support.threads import core_count

_THREADS_PER_JOB = 2  # one for each word of chains
_SIGMAS_APART = 5


def sample_parts(sample: Callable[[Job], Findings], parts: list[Subproblem], options: Options) -> list[Findings]:
    """Run `sample` on each part, once for each group of chains."""
    groups = ceil(options.chains / CHAINS)
    repeated = [part for part in parts for _ in range(groups)]
    outcomes = run_jobs(sample, repeated, replace(options, chains=CHAINS), max(1, core_count() // _THREADS_PER_JOB))
    return [_pooled(outcomes[first : first + groups], options.precision) for first in range(0, len(outcomes), groups)]


def _pooled(groups: list[Findings], precision: float) -> Findings:
    if len(groups) == 1:
        return groups[0]
    means, errors, doubts, troubles, steps, work = map(np.array, zip(*groups))
    within, between = np.sqrt((errors**2).mean(axis=0)), means.std(axis=0, ddof=1)
    apart = between > _SIGMAS_APART * within + precision
    doubted = doubts.any(axis=0) | apart
    error = np.where(doubted, np.maximum(between, within), within / sqrt(len(groups)))
    return Findings(means.mean(axis=0), error, doubted, troubles.any(axis=0) | apart, int(steps.max()), work.max())
