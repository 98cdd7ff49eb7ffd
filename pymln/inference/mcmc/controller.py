"""Sampling to a precision: which sampler gets the next round of work, and when to stop."""

from __future__ import annotations

import time
from math import ceil, inf
from threading import Event

import numpy as np

from pymln.inference.mcmc.estimator import BURN_IN, FIRST_ROUND, Estimate, Run
from pymln.inference.options import DEFAULT_PRECISION, Options
from pymln.inference.subproblem import Subproblem
from pymln.support.shell import log, progress

# Work is counted, not timed, so that runs repeat exactly. A unit is about a nanosecond on each of two cores.
_BOUND, _BOUND_IN_SWEEPS = 2.5e9, 1000
# A large network whose chains are stuck gives up early, since more work would buy almost nothing.
_LARGE_SWEEP, _LARGEST_TRIAL = 2e5, 5e8
_FREE_WORK, _MOST_FREE_STEPS = 2e7, 2000  # too little to notice, so it is spent even if the precision is reached
_PATIENCE = 2.5e7
_FALLBACKS = (("tempering", 40), ("mcsat", 400))  # with a guess at the cost of a step, in sweeps


class Sampling:
    """Starts with the cheapest moves. Each round then goes to the sampler that promises to finish soonest.

    A component is done once any sampler has it to the precision asked; until then it has the best estimate so far.
    """

    def __init__(self, task: Subproblem, options: Options, part: int, cancelled: Event) -> None:
        self.task, self.options, self.part, self.cancelled = task, options, part, cancelled
        self.began = time.monotonic()
        network = task.network
        self.component, count = network.components()
        self.owner = self.component[network.feature_variable()]
        self.size = np.bincount(self.owner, minlength=count)
        self.worst, self.source = np.full(count, inf), np.full(count, -1)  # the best error so far, and whose it is
        self.asked = np.flatnonzero(task.wanted)
        self.best = Estimate(*(np.zeros(len(self.asked), kind) for kind in (float, float, bool, float)))
        self.runs: list[Run] = []
        self.scatter: list[np.ndarray] = []  # per run and component
        self.min_steps = options.min_steps
        self._start(options.sampler or "gibbs")
        sweep = self.runs[0].mixture.gibbs.cost
        scale = max(1.0, DEFAULT_PRECISION / (options.precision or DEFAULT_PRECISION)) ** 2
        self.bound = scale * max(_BOUND, _BOUND_IN_SWEEPS * sweep)
        free = min(int(_FREE_WORK / self.runs[0].mixture.cost), _MOST_FREE_STEPS, options.max_steps or _MOST_FREE_STEPS)
        self.min_steps = max(options.min_steps, free if options.precision <= DEFAULT_PRECISION else 0)
        if options.max_seconds is not None or (options.max_steps and not options.precision):
            self.bound = inf
        self.gives_up = sweep > _LARGE_SWEEP and scale == 1 and self.bound < inf
        trial = (BURN_IN + 2 * FIRST_ROUND) * sweep
        self.untried = [(sampler, trial * factor) for sampler, factor in _FALLBACKS if not options.sampler]

    @property
    def steps(self) -> int:
        return sum(run.steps for run in self.runs)

    @property
    def work(self) -> float:
        return sum(run.work for run in self.runs)

    def finish(self) -> Estimate:
        """For the wanted features."""
        with progress("sampling") as show:

            def stop() -> bool:
                reached = float(self.worst.max())
                share = max(self.work / self.bound, (self.options.precision / reached) ** 2 if reached else 1)
                show(share, f"standard error {reached:.4f}" if reached < 1 else "")
                if self.cancelled.is_set():
                    raise KeyboardInterrupt
                return self._out_of_time()

            try:
                while (choice := self._choose()) is not None:
                    self.runs[choice[0]].advance(choice[1], stop)
                    self._record(choice[0])
            except KeyboardInterrupt:
                started = [run for run in self.runs if sum(run.lengths)]
                reached = min(
                    (run.estimate().error[self.task.wanted[run.tracked]].max(initial=0) for run in started), default=0
                )
                log.info(f"Stopped at a standard error of {reached:.2g}." if started else "Stopped during burn-in.")
                raise
        return self.best

    def _out_of_time(self) -> bool:
        return self.options.max_seconds is not None and time.monotonic() - self.began > self.options.max_seconds

    def _pending(self) -> np.ndarray:
        return self.worst > (self.options.precision if self.steps >= self.min_steps else -1)

    def _start(self, sampler: str) -> None:
        seed = (self.options.seed, self.part, len(self.runs))
        self.runs.append(Run(self.task.within(self._pending()[self.component]), sampler, self.options, seed))
        self.scatter.append(np.full(len(self.worst), inf))

    def _record(self, index: int) -> None:
        run = self.runs[index]
        estimate, owner = run.latest, self.owner[run.tracked]
        errors, scatter = np.full((2, len(self.worst)), inf)
        for largest, values in ((errors, estimate.error), (scatter, estimate.scatter)):
            largest[owner] = 0
            np.maximum.at(largest, owner, values * self.task.wanted[run.tracked])
        if not run.lengths[0]:  # one round cannot show a drift
            errors = np.maximum(errors, 1.0)
        better = (errors < self.worst) | ((self.source == index) & self._pending() & (errors < inf))
        self.scatter[index], self.worst[better], self.source[better] = scatter, errors[better], index
        rows = np.flatnonzero(better[owner] & self.task.wanted[run.tracked])
        places = np.searchsorted(self.asked, run.tracked[rows])
        for best, new in zip(self.best, estimate):
            best[places] = new[rows]

    def _steps_needed(self, index: int, pending: np.ndarray) -> float:
        """How many steps this run would have to pool to finish; 0 if that is not known yet."""
        run, target = self.runs[index], max(self.options.precision, 1e-4)
        return sum(run.lengths) * (float(self.scatter[index][pending].max()) / target) ** 2 if run.lengths[0] else 0

    def _choose(self) -> tuple[int, int] | None:
        """The run for the next round and its length, or None to stop."""
        pending, options = self._pending(), self.options
        steps_left = (options.max_steps or inf) - self.steps
        if not pending.any() or (self.steps and (steps_left <= 0 or self._out_of_time())):
            return None
        needed = [self._steps_needed(index, pending) for index in range(len(self.runs))]
        remaining = [max(0, steps - run.lengths[1]) * run.mixture.cost for steps, run in zip(needed, self.runs)]
        index = int(np.argmin(remaining))
        run, too_slow = self.runs[index], remaining[index] > self.bound
        stuck = run.stalled and (run.need.any() or index > 0)
        if (
            (stuck or (too_slow and run.steps > 200))
            and steps_left >= 8 * FIRST_ROUND
            and self._fall_back(remaining[index])
        ):
            return len(self.runs) - 1, FIRST_ROUND
        affordable = inf if self.steps < options.min_steps else (self.bound - self.work) / run.mixture.cost
        if self.steps and (affordable < run.lengths[1] / 2 or (stuck and too_slow and self.gives_up)):
            return None
        if run.steps and self.size[pending].sum() < 0.5 * self.size[np.isfinite(self.scatter[index])].sum():
            run.narrow(pending[self.component])
        slow = needed[index] > 8 * FIRST_ROUND and remaining[index] > _PATIENCE
        if slow and not options.sampler and min(steps_left, affordable) > 4 * FIRST_ROUND and run.sampler != "mcsat":
            run.strengthen()
        older, last = run.lengths
        wanted = max(ceil(1.25 * needed[index]) - last, self.min_steps - self.steps)
        count = max(FIRST_ROUND, last + older // 2, min(wanted, (2 if too_slow else 3) * last))
        limit = min(steps_left, max(FIRST_ROUND, affordable))
        return index, int(limit if limit < 1.5 * count else count)

    def _fall_back(self, remaining: float) -> bool:
        """Start the next untried sampler, if there is one and its trial is cheap enough."""
        trial = self.untried[0][1] if self.untried else inf
        if 2 * trial > min(remaining, self.bound - self.work, _LARGEST_TRIAL if self.gives_up else inf):
            return False
        self._start(self.untried.pop(0)[0])
        return True
