"""The marginals of components that have implicit terms. Only sweeps, scores and the moves on links know of those."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from pymln.inference.budget import Budget, OutOfTime
from pymln.inference.escalation.probabilities import in_jobs, try_harder
from pymln.inference.findings import Findings
from pymln.inference.jobs import Job
from pymln.inference.mcmc.controller import Sampling
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem, reached_by, split

_MOST_WORK = 2.5e10  # that the bounds of all the jobs add up to


def approximate_with_terms(task: Subproblem, options: Options) -> Findings:
    """Chains on triangles are patient, as clusterings have too many modes to weigh. Those of crowds are weighed."""
    budget, findings = Budget.for_marginals(options), Findings.none(task)
    allowed, has_triangles = budget.work, reached_by(task.network, [task.network.triangles])
    for keep, spare_work in ((has_triangles, 0.0), (~has_triangles, allowed)):
        if keep.any():
            sample = partial(_sample, spare_work, _MOST_WORK / task.network.n_atoms)
            findings = in_jobs(sample, task, split(task.only(keep)), findings, budget.timed(options))
    with suppress(OutOfTime):
        findings = try_harder(task, findings, allowed, budget, options)
    return findings


def _sample(spare_work: float, work_per_atom: float, job: Job) -> Findings:
    return Sampling(job, spare_work, most_work=work_per_atom * job.part.network.n_atoms).finish()
