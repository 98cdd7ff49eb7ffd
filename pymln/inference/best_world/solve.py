"""The most probable world: which method each component gets.

Elimination solves the cheap components. The others go through `Solver.settle`, whose methods are tried in turn until
a component is proved or shows no sign of trouble.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from pymln.grounding.networks.network import Network, Unsatisfiable
from pymln.inference.best_world import relaxation, shortcuts
from pymln.inference.best_world.standing import Best, Standing
from pymln.inference.budget import Budget
from pymln.inference.exact.elimination import Exact
from pymln.inference.jobs import Job, run_jobs
from pymln.inference.options import Options
from pymln.inference.subproblem import Mentions, Subproblem, split

_ASSIGNMENT_SHARE = 0.6  # of the work that is left
_ANNEALING_WORK_PER_EXCLUSION = 20_000
_SEARCH_TIME_SHARE = 0.5  # if a proof is to follow


def best_world(
    network: Network,
    weights: np.ndarray,
    mentions: Mentions,
    options: Options,
    guess: np.ndarray | None = None,
    most_work: float | None = None,
) -> Best:
    """The guess may break hard clauses. `most_work` limits what is spent beyond one round of annealing."""
    budget, exact = Budget.of(options, most_work), Exact(network, options.width())
    best, rest = Best(shortcuts.eliminated_world(exact, weights), np.zeros(network.n_vars)), ~exact.solved
    del exact
    if not rest.any():
        return best
    task = Subproblem.whole(network, weights, np.zeros(network.n_features, bool), mentions).within(rest)
    parts = split(task)
    solve = partial(_solve_part, guess, budget.work / len(parts))
    for part, found in zip(parts, run_jobs(solve, parts, budget.timed(options), threads=1)):
        best.world[part.atoms], best.gaps[part.variables] = found
    return best


def _solve_part(guess: np.ndarray | None, work: float, job: Job) -> Best:
    part, options = job.part, job.options
    standing = Standing(part.network, part.weights, part.mentions, None if guess is None else guess[part.atoms])
    budget = Budget(work, options.max_seconds)
    Solver(options, budget.part(work, _SEARCH_TIME_SHARE if options.prove else 1), guess is not None).settle(standing)
    if options.prove and standing.open.any():
        from pymln.inference.best_world.proofs import prove

        prove(standing, options, budget)
    return standing.best()


class Solver:
    """Its methods improve a standing. `guided` if a standing's first world is a guess worth climbing from."""

    def __init__(self, options: Options, budget: Budget, guided: bool) -> None:
        self.options, self.budget, self.guided = options, budget, guided

    def settle(self, standing: Standing) -> None:
        """Afterwards every component has a world within the hard clauses."""
        for method in (self._assign, self._cut, self._relax, self._anneal, self._persevere):
            if standing.pending.any():
                with standing.within(standing.pending) as part:
                    method(part)

    def solve(self, network: Network, weights: np.ndarray, mentions: Mentions, guess: np.ndarray | None) -> Best:
        """For a smaller network that a method has derived."""
        standing = Standing(network, weights, mentions, guess)
        self.budget.spend(shortcuts.eliminate(standing, self.options.width()))
        Solver(self.options, self.budget, guess is not None).settle(standing)
        return standing.best()

    def _assign(self, standing: Standing) -> None:
        tables = shortcuts.assign(standing) & standing.open
        if tables.any():
            from pymln.inference.best_world.proofs import finish_assignment

            # Even a quick answer may spend what the annealing of all those exclusions would cost.
            work = max(_ASSIGNMENT_SHARE * self.budget.work, _ANNEALING_WORK_PER_EXCLUSION * standing.network.n_hard)
            allowance = Budget(work, self.budget.seconds, self.budget)
            for component in standing.each(tables):
                finish_assignment(component, allowance)

    def _cut(self, standing: Standing) -> None:
        paired = shortcuts.made_of_pairs(standing)
        if paired.any() and not self.budget.is_quick:
            with standing.within(paired) as part:
                if self.budget.take(shortcuts.work_of_flow(part)):
                    shortcuts.cut(part, self.solve)

    def _relax(self, standing: Standing) -> None:
        def solve_within(budget: Budget) -> shortcuts.Solve:
            return Solver(self.options, budget, guided=True).solve

        dense = relaxation.dense_components(standing)
        if dense.any() and not self.budget.is_quick:
            with standing.within(dense) as part:
                relaxation.relax(part, solve_within, self.budget)

    def _anneal(self, standing: Standing) -> None:
        from pymln.inference.best_world.annealing import Search

        search = Search(standing, self.options, self.budget)
        try:
            search.run(self.guided)
        except Unsatisfiable as problem:
            if problem.proved:
                raise
            from pymln.inference.best_world.proofs import find_any_world

            if not find_any_world(standing, self.budget):
                raise
            return
        if standing.pending.any() and not self.budget.is_quick:
            from pymln.inference.best_world.perseverance import second_look

            second_look(standing, search.pool, self.options.seed, self.budget)

    def _persevere(self, standing: Standing) -> None:
        if not self.budget.is_quick:
            from pymln.inference.best_world.perseverance import persevere

            persevere(standing, self.options, self.budget)
