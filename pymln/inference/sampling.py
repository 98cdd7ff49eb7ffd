"""Sampling to a precision: which sampler gets the next round of work, and when to stop."""

from __future__ import annotations

import time
from math import ceil, inf

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.mentions import Mentions, mentions_within
from pymln.inference.mixture import MOVES, Moves
from pymln.inference.options import DEFAULT_PRECISION, Options
from pymln.inference.run import BURN_IN, FIRST_ROUND, Estimate, Run
from pymln.support.shell import log, progress

# Work is counted, not timed, so that runs repeat exactly. A unit is about a nanosecond on each of two cores.
_LEAST_BUDGET, _BUDGET_IN_SWEEPS = 4e9, 1000
_PATIENCE = 1.5e8
# Stronger moves, with a guess at the cost of a step in Gibbs sweeps.
_FALLBACKS = ((Moves(blocks=True), 7), (Moves(tempering=True), 25), (Moves(mcsat=True), 300))


class Sampling:
    """Starts with the cheapest moves. Each round then goes to the sampler that promises to finish soonest.

    A component is done once any sampler has it to the precision asked; until then it has the best estimate so far.
    """

    def __init__(
        self, network: Network, weights: np.ndarray, wanted: np.ndarray, mentions: Mentions, options: Options, part: int
    ) -> None:
        self.network, self.weights, self.wanted, self.options = network, weights, wanted, options
        self.mentions, self.part = mentions, part
        self.began = time.monotonic()
        self.component, count = network.components()
        self.owner = self.component[np.append(network.var_of, network.clause_variable()[: network.n_soft])]
        self.size = np.bincount(self.owner, minlength=count)
        self.worst = np.full(count, inf)
        self.source = np.full(count, -1)
        size = network.n_features
        self.best = Estimate(np.zeros(size), np.zeros(size), np.zeros(size, bool))
        self.runs: list[Run] = []
        self.errors: list[np.ndarray] = []  # per run and component
        self._start(MOVES[options.sampler or "gibbs"])
        sweep = self.runs[0].mixture.gibbs.cost
        self.budget = max(_LEAST_BUDGET, _BUDGET_IN_SWEEPS * sweep)
        if options.max_seconds is not None or (options.max_steps and not options.precision):
            self.budget = inf
        elif options.precision:
            self.budget *= max(1.0, DEFAULT_PRECISION / options.precision) ** 2
        fallbacks = () if options.sampler else _FALLBACKS[bool(len(network.origin)) :]
        self.untried = [(moves, (BURN_IN + 2 * FIRST_ROUND) * sweep * factor) for moves, factor in fallbacks]

    @property
    def steps(self) -> int:
        return sum(run.steps for run in self.runs)

    @property
    def work(self) -> float:
        return sum(run.work for run in self.runs)

    def finish(self) -> Estimate:
        with progress("sampling") as show:

            def stop() -> bool:
                reached = float(self.worst.max())
                show(
                    max(self.work / self.budget, (self.options.precision / reached) ** 2),
                    f"standard error {reached:.4f}",
                )
                return self._out_of_time()

            try:
                while (choice := self._choose()) is not None:
                    index, count = choice
                    self.runs[index].advance(count, stop)
                    self._record(index)
            except KeyboardInterrupt:
                sampled = [
                    run.estimate().error[self.wanted[run.tracked]].max(initial=0) for run in self.runs if run.steps
                ]
                if reached := min(sampled, default=None):
                    log.info(f"Stopped after {self.steps:,} steps, at a standard error of {reached:.4f}.")
                raise
        return self.best

    def _out_of_time(self) -> bool:
        return self.options.max_seconds is not None and time.monotonic() - self.began > self.options.max_seconds

    def _pending(self) -> np.ndarray:
        return self.worst > (self.options.precision if self.steps >= self.options.min_steps else -1)

    def _start(self, moves: Moves) -> None:
        keep = self._pending()[self.component]
        network, features = self.network.restrict(keep)
        seed = (self.options.seed, self.part, len(self.runs))
        run = Run(
            network,
            self.weights[features],
            self.wanted[features],
            mentions_within(self.mentions, keep),
            moves,
            self.options,
            seed,
        )
        if not keep.all():
            run.variables, run.features, run.wanted = np.flatnonzero(keep), features, self.wanted  # type: ignore[assignment]
            run.tracked = run.features[run.tracked]
        self.runs.append(run)
        self.errors.append(np.full(len(self.worst), inf))

    def _record(self, index: int) -> None:
        run = self.runs[index]
        estimate, owner = run.estimate(), self.owner[run.tracked]
        errors = np.full(len(self.worst), inf)
        errors[owner] = 0
        np.maximum.at(errors, owner, estimate.error * self.wanted[run.tracked])
        if not run.lengths[0]:  # one round cannot show a drift
            errors = np.maximum(errors, 1.0)
        better = (errors < self.worst) | ((self.source == index) & self._pending() & (errors < inf))
        self.errors[index], self.worst[better], self.source[better] = errors, errors[better], index
        for best, new in zip(self.best, estimate):
            best[run.tracked[better[owner]]] = new[better[owner]]

    def _steps_needed(self, index: int, pending: np.ndarray) -> float:
        """How many steps, in all, this run should pool to finish."""
        run, target = self.runs[index], max(self.options.precision, 1e-4)
        if not run.lengths[0]:
            return 0
        return sum(run.lengths) * (float(self.errors[index][pending].max()) / target) ** 2

    def _choose(self) -> tuple[int, int] | None:
        """The run for the next round and its length, or None to stop."""
        pending, options = self._pending(), self.options
        steps_left = (options.max_steps or inf) - self.steps
        work_left = inf if self.steps < options.min_steps else self.budget - self.work
        if not pending.any() or (self.steps and (steps_left <= 0 or work_left <= 0 or self._out_of_time())):
            return None
        needed = [self._steps_needed(index, pending) for index in range(len(self.runs))]
        remaining = [max(0, steps - run.lengths[1]) * run.mixture.cost for steps, run in zip(needed, self.runs)]
        index = int(np.argmin(remaining))
        if self.untried and options.precision and steps_left >= 8 * FIRST_ROUND:
            moves, trial = self.untried[0]
            if remaining[index] > _PATIENCE + 4 * trial and self.work > trial / 2 and trial < work_left / 2:
                del self.untried[0]
                self._start(moves)
                return len(self.runs) - 1, FIRST_ROUND
        run = self.runs[index]
        sampled = np.isfinite(self.errors[index])
        if run.steps and self.size[pending].sum() < 0.5 * self.size[sampled].sum():
            run.narrow(pending[self.component])
        last = run.lengths[1]
        count = max(FIRST_ROUND, last, min(ceil(1.25 * needed[index]) - last, 3 * last))
        affordable = max(FIRST_ROUND, work_left / run.mixture.cost)
        limit = min(steps_left, affordable)
        return index, int(limit if limit < 1.5 * count else count)
