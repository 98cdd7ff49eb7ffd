"""Exploring a job's modes and weighing them, within a budget."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from math import inf

from pymln.grounding.networks.network import Unsatisfiable
from pymln.inference.best_world.solve import best_world
from pymln.inference.budget import Budget
from pymln.inference.escalation.keeper import KEEPS_NOTHING, Keeper
from pymln.inference.jobs import Job
from pymln.inference.mcmc.modes.explorers import Explorers
from pymln.inference.mcmc.modes.weighing import Weighed, Weighing

_BEST_WORLD_SHARE, _EXPLORING_SHARE, _WEIGHING_SHARE = 0.08, 0.15, 0.45  # of what is left when each begins
_STREAM = 1 << 20  # of random numbers, which no sampler uses


def explore(job: Job, budget: Budget) -> Explorers:
    """With no work left, exploring and weighing still end, or raise OutOfTime."""
    task, best, search_work = job.part.on_its_own(), None, _BEST_WORLD_SHARE * budget.work
    if not task.network.terms:
        with suppress(Unsatisfiable):  # the chains may yet find a world
            options = replace(budget.timed(job.options), prove=False)
            best = best_world(task.network, task.weights, task.mentions, options, most_work=search_work).world
        budget.spend(search_work)
    with budget.watching("looking for modes", job.check_cancelled) as check:
        explorers = Explorers(
            task, best, (job.options.seed, job.number, _STREAM), _EXPLORING_SHARE * budget.work, check
        )
        explorers.connect()
    budget.spend(explorers.work)
    return explorers


def weigh(
    job: Job,
    explorers: Explorers,
    budget: Budget,
    precision: float,
    log_z_precision: float = inf,
    keeper: Keeper = KEEPS_NOTHING,
) -> Weighed:
    with budget.watching("weighing modes", job.check_cancelled) as check:
        weighing = Weighing(explorers, _WEIGHING_SHARE * budget.work, check)
        weighed = weighing.finish(precision, log_z_precision)
    budget.spend(weighing.work)
    keeper.weighed(weighing, weighed, explorers.mixture)
    return weighed
