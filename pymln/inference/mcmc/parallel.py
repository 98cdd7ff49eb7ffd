"""Sampling as independent jobs, a group of components by a group of chains, on threads or on a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import ceil, sqrt
from threading import Event
from typing import NamedTuple

import numpy as np

from pymln.inference.mcmc.chains import CHAINS
from pymln.inference.mcmc.controller import Sampling
from pymln.inference.mcmc.estimator import Estimate
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem, split
from pymln.support.dask_client import on_cluster
from pymln.support.threads import core_count


class _Job(NamedTuple):
    task: Subproblem
    options: Options
    number: int


def sample(task: Subproblem, options: Options) -> Iterator[tuple[np.ndarray, Estimate, int]]:
    """Per part: its wanted features, their estimates, and the steps taken."""
    parts, groups = split(task), ceil(options.chains / CHAINS)
    remote, count = options.scheduler is not None, len(parts) * groups
    threads = max(1, core_count() // 2)  # each job uses two
    seconds = options.max_seconds and options.max_seconds / (1 if remote else ceil(count / threads))
    each = replace(options, chains=CHAINS, scheduler=None, max_seconds=seconds)
    tasks = [part.portable() if remote else part for part in parts]
    jobs = [_Job(tasks[number // groups], each, number) for number in range(count)]
    outcomes = on_cluster(options.scheduler, _run, jobs) if remote else _on_threads(jobs, threads)
    for index, part in enumerate(parts):
        estimates, steps = zip(*outcomes[index * groups : (index + 1) * groups])
        yield part.features[part.wanted], _pooled(estimates, options.precision), max(steps)


def _on_threads(jobs: list[_Job], threads: int) -> list[tuple[Estimate, int]]:
    if min(threads, len(jobs)) == 1:
        return list(map(_run, jobs))
    cancelled = Event()  # only this thread gets Ctrl-C
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(_run, jobs, [cancelled] * len(jobs)))
        finally:
            cancelled.set()


def _run(job: _Job, cancelled: Event | None = None) -> tuple[Estimate, int]:
    network, weights, wanted, mentions, _, _ = job.task
    sampling = Sampling(
        Subproblem.whole(network, weights, wanted, mentions), job.options, job.number, cancelled or Event()
    )
    return sampling.finish(), sampling.steps


def _pooled(estimates: tuple[Estimate, ...], precision: float) -> Estimate:
    if len(estimates) == 1:
        return estimates[0]
    means, errors, disagree, _ = map(np.array, zip(*estimates))
    within, between = np.sqrt((errors**2).mean(axis=0)), means.std(axis=0, ddof=1)
    apart = between > 5 * within + precision
    error = np.where(apart, between, within) / sqrt(len(means))
    return Estimate(means.mean(axis=0), error, disagree.any(axis=0) | apart, error)
