"""The marginals of components that ordinary sampling could not settle and elimination could not afford."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.inference.budget import Budget
from pymln.inference.escalation.by_modes import explore, weigh
from pymln.inference.escalation.keeper import Keeper
from pymln.inference.escalation.one_by_one import components_of, sample_mini_buckets
from pymln.inference.findings import Findings, component_of_rows, rows_of, troubled_part
from pymln.inference.jobs import Job

_MINI_BUCKET_SHARE = 0.65  # of what is left
_FEWEST_SAMPLES = 30  # effective ones, for an estimate to count at all
_SIGMAS_APART, _LEAST_GAP = 4, 0.01  # between two methods that disagree
_SIGMAS_COVERED = 2.5
_WIDEST_ERROR = 0.5  # no probability has a larger standard deviation


class _Opinion(NamedTuple):
    """An estimate that is not trusted on its own."""

    rows: np.ndarray
    mean: np.ndarray
    error: np.ndarray


class HarderTry:
    """Each method takes the components that are still troubled."""

    def __init__(self, job: Job, budget: Budget, keeper: Keeper) -> None:
        self._job, self._budget, self._keeper, self._task = job, budget, keeper, job.part.on_its_own()
        self._explorers = explore(job, budget)
        self._component = component_of_rows(self._task, self._explorers.scores.component)
        self._findings = Findings.none(self._task)
        self._guide = self._explorers.guide  # weighing moves the explorers' chains
        self._opinion: _Opinion | None = None

    def finish(self) -> Findings:
        explorers = self._explorers
        is_disputed = np.isin(self._component, explorers.scores.owner[explorers.survey.slow])
        if is_disputed.any():
            self._sample(is_patient=False)
        if (is_disputed & self._findings.troubled).any() and not (
            self._keeper.needs_worlds or self._task.network.terms
        ):
            self._sample_mini_buckets()
        if (is_disputed & self._findings.troubled).any():
            self._weigh(is_disputed & self._findings.troubled)
        if self._findings.troubled.any():
            is_sampled = self._findings.troubled.copy()
            self._sample(is_patient=True)
            if opinion := self._opinion:
                self._hear(_Opinion(*(values[is_sampled[opinion.rows]] for values in opinion)))
        return self._findings

    def _sample(self, is_patient: bool) -> None:
        part = troubled_part(self._task, self._findings)
        job = self._job._replace(part=part, options=self._budget.timed(self._job.options))
        found = self._keeper.sample(job, 0.0 if is_patient else np.inf, self._guide.within(part))
        self._budget.spend(found.work)
        found.troubled[:] |= found.doubted  # also if a limit has cut the run short
        self._findings = self._findings.taking(rows_of(part, self._task), found)

    def _settle(self, rows: np.ndarray, mean: np.ndarray, error: np.ndarray) -> None:
        self._findings = self._findings.taking(rows, Findings.settled(mean, error))

    def _weigh(self, is_open: np.ndarray) -> None:
        weighed = weigh(self._job, self._explorers, self._budget, self._job.options.precision, keeper=self._keeper)
        rows = np.flatnonzero(is_open & weighed.trusted[self._component])
        self._settle(rows, weighed.mean[rows], weighed.error[rows])
        rows = np.flatnonzero(is_open & (weighed.samples >= _FEWEST_SAMPLES)[self._component])
        self._opinion = _Opinion(rows, weighed.mean[rows], weighed.error[rows])

    def _sample_mini_buckets(self) -> None:
        budget, options = self._budget, self._job.options
        for part, n_left in components_of(troubled_part(self._task, self._findings), budget.work, options):
            found = sample_mini_buckets(part, _MINI_BUCKET_SHARE * budget.work / n_left, budget, options)
            if found and found.trusted:  # otherwise even its errors mean nothing
                self._settle(rows_of(part, self._task), found.mean[part.wanted], found.error[part.wanted])

    def _hear(self, opinion: _Opinion) -> None:
        """Set another method against the chains. If the two differ anywhere, the whole component is in doubt.

        Chains that disagree know nothing of their modes' weights, so there the other method's is the better guess.
        """
        (rows, mean, error), findings = opinion, self._findings
        gap, component = np.abs(mean - findings.mean[rows]), self._component[rows]
        differs = gap > _SIGMAS_APART * np.hypot(error, findings.error[rows]) + _LEAST_GAP
        were_doubted = findings.doubted[rows]
        findings.doubted[rows] |= np.isin(component, component[differs])
        covering = np.minimum(findings.error[rows] + gap / _SIGMAS_COVERED, _WIDEST_ERROR)
        findings.error[rows] = np.where(findings.doubted[rows], covering, findings.error[rows])
        findings.mean[rows[were_doubted]] = mean[were_doubted]
