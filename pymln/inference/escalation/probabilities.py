"""Choosing the method for each component that is too wide to solve at once.

1. Sample, with a quick search for modes among the starts. Most components end here.
2. Where that shows trouble, solve exactly after all, on a better order or by conditioning, if the budget allows.
3. Otherwise explore the modes. Weigh those that jumps cannot connect, and failing that try mini-buckets.
4. Sample the rest again, patiently, from where the explorers are. Where methods disagree, the error covers them all.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pymln.inference.escalation.budget import Budget, OutOfTime
from pymln.inference.escalation.one_by_one import components_of, sample_mini_buckets, solve_exactly
from pymln.inference.findings import Findings, rows_of
from pymln.inference.jobs import Job
from pymln.inference.mcmc.controller import Sampling
from pymln.inference.mcmc.moves.gibbs import sweep_cost
from pymln.inference.mcmc.parallel import sample_parts
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem, split

if TYPE_CHECKING:
    from pymln.inference.mcmc.estimator import Guide

_SWEEPS_TO_EXPLORE = 2000  # a part is explored only if the budget has this many
_EXACT_SHARE, _MINI_BUCKET_SHARE = 0.9, 0.5  # of what is left
_FEWEST_SAMPLES = 30  # effective ones, for an estimate that is not trusted to count as an opinion
_SIGMAS_APART, _LEAST_GAP = 4, 0.01  # between two methods that disagree
_SIGMAS_COVERED = 2.5


def approximate(task: Subproblem, options: Options) -> Findings:
    budget = Budget(options)
    findings = _in_jobs(partial(_sample_first, budget.total), task, split(task), Findings.none(task), options)
    budget.spend(findings.work)
    if options.sampler or not findings.troubled.any():
        return findings
    with suppress(OutOfTime):
        for part, n_left in components_of(_troubled(task, findings), budget.left, options):
            if solution := solve_exactly(part, _EXACT_SHARE * budget.left / n_left, budget):
                mean = solution[0][part.wanted]
                findings = findings.taking(rows_of(part, task), Findings.settled(mean, np.zeros(len(mean)), 0.0))
        parts = [part for part in split(_troubled(task, findings)) if _can_explore(part, budget.total)]
        if findings.troubled.any() and parts:
            work = max(budget.left, budget.total / 4) / len(parts)
            findings = _in_jobs(partial(_try_harder, work), task, parts, findings, budget.options())
    return findings


def _in_jobs(
    method: Callable[[Job], Findings], task: Subproblem, parts: list[Subproblem], findings: Findings, options: Options
) -> Findings:
    for part, found in zip(parts, sample_parts(method, parts, options)):
        findings = findings.taking(rows_of(part, task), found)
    return findings


def _component_of_rows(task: Subproblem) -> tuple[np.ndarray, np.ndarray]:
    """The component of each variable, and of each wanted feature."""
    component = task.network.components()[0]
    return component, component[task.network.feature_variable()[task.wanted]]


def _troubled(task: Subproblem, findings: Findings) -> Subproblem:
    component, of_rows = _component_of_rows(task)
    return task.only(np.isin(component, of_rows[findings.troubled]))


def _can_explore(part: Subproblem, work: float) -> bool:
    return _SWEEPS_TO_EXPLORE * sweep_cost(part.network) <= work


def _sample_first(work: float, job: Job) -> Findings:
    return Sampling(job, is_patient=bool(job.options.sampler) or not _can_explore(job.part, work)).finish()


def _try_harder(work: float, job: Job) -> Findings:
    from pymln.inference.escalation.by_modes import explore, weigh

    task, budget = job.part.on_its_own(), Budget(job.options, work)
    findings, opinions = Findings.none(task), []
    explorers = explore(job, budget)
    component, of_rows = _component_of_rows(task)
    disputed = np.unique(explorers.scores.owner[explorers.survey.slow])
    if len(disputed):
        weighed = weigh(job, explorers, budget, job.options.precision)
        is_weighed = np.isin(of_rows, disputed)
        findings = _taking_trusted(findings, weighed.mean, weighed.error, is_weighed & weighed.trusted[of_rows])
        rows = np.flatnonzero(is_weighed & (weighed.samples >= _FEWEST_SAMPLES)[of_rows])
        opinions.append((rows, weighed.mean[rows], weighed.error[rows]))
        still_open = task.only(np.isin(component, disputed) & ~weighed.trusted[component])
        for part, n_left in components_of(still_open, budget.left, job.options):
            found = sample_mini_buckets(part, _MINI_BUCKET_SHARE * budget.left / n_left, budget, job.options)
            if found and found.effective_samples >= _FEWEST_SAMPLES:
                opinions.append((rows_of(part, task), found.mean[part.wanted], found.error[part.wanted]))
                if found.trusted:
                    rows, mean, error = opinions[-1]
                    findings = findings.taking(rows, Findings.settled(mean, error, 0.0))
    if not findings.troubled.any():
        return findings
    rest = _troubled(task, findings)
    is_sampled = findings.troubled.copy()
    sampled = _sample_patiently(job._replace(part=rest, options=budget.options()), explorers.guide().within(rest))
    findings = findings.taking(rows_of(rest, task), sampled)
    for rows, mean, error in opinions:
        _hear(findings, of_rows, rows[is_sampled[rows]], mean[is_sampled[rows]], error[is_sampled[rows]])
    return findings


def _taking_trusted(findings: Findings, mean: np.ndarray, error: np.ndarray, trusted: np.ndarray) -> Findings:
    return findings.taking(np.flatnonzero(trusted), Findings.settled(mean[trusted], error[trusted], 0.0))


def _sample_patiently(job: Job, guide: Guide) -> Findings:
    return Sampling(job, is_patient=True, guide=guide).finish()


def _hear(findings: Findings, component: np.ndarray, rows: np.ndarray, mean: np.ndarray, error: np.ndarray) -> None:
    """Set another method's opinion against the findings, in place. `component` is per row of the findings.

    Chains that disagree know nothing of their modes' weights, so there the other method's mean is the better guess.
    """
    gap = np.abs(mean - findings.mean[rows])
    differs = gap > _SIGMAS_APART * np.hypot(error, findings.error[rows]) + _LEAST_GAP
    were_doubted = findings.doubted[rows]
    findings.doubted[rows] |= np.isin(component[rows], component[rows[differs]])
    findings.error[rows] += findings.doubted[rows] * gap / _SIGMAS_COVERED
    findings.mean[rows[were_doubted]] = mean[were_doubted]
