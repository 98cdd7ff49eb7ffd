"""Escalation hands each method that has answered to a keeper. This one, for marginals, has no use for them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pymln.inference.subproblem import Subproblem

if TYPE_CHECKING:
    from pymln.inference.exact.thorough import ExactPlan
    from pymln.inference.findings import Findings
    from pymln.inference.jobs import Job
    from pymln.inference.mcmc.estimator import Guide
    from pymln.inference.mcmc.mixture import Mixture
    from pymln.inference.mcmc.modes.weighing import Weighed, Weighing


class Keeper:
    needs_worlds = False

    def within(self, part: Subproblem) -> Keeper:
        """For work that numbers this part on its own."""
        return self

    def sample(self, job: Job, spare_work: float, guide: Guide | None = None) -> Findings:
        from pymln.inference.mcmc.controller import Sampling

        return Sampling(job, spare_work, guide).finish()

    def solved(self, part: Subproblem, plan: ExactPlan) -> None:
        pass

    def weighed(self, weighing: Weighing, found: Weighed, mixture: Mixture) -> None:
        pass


KEEPS_NOTHING = Keeper()
