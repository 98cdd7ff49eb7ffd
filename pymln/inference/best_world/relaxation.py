"""Cutting planes on a ground network: solve it with only the clauses that some candidate world has lost.

Under transitivity nearly every clause holds in any good world, yet together they wall in a local search. The few that
matter make a small network with no such walls. Leaving out a clause only lowers costs, so that network gives a bound.
Source: Riedel, "Improving the accuracy and efficiency of MAP inference for Markov logic", 2008.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pymln.inference.best_world.shortcuts import Solve
from pymln.inference.best_world.standing import Standing
from pymln.inference.budget import QUICK_WORK, Budget
from pymln.support.shell import progress

_DENSE = 10  # clauses of three or more literals, per atom
_MOST_STATED = 0.3  # the share of the clauses beyond which this no longer pays
_WORK_SHARE = 0.8  # the rest is for the whole network, should this not end
_WORK_PER_LITERAL = 15  # of a round


def dense_components(standing: Standing) -> np.ndarray:
    wide = np.diff(standing.network.clauses.start) > 2
    atoms = np.bincount(standing.of_atom, minlength=standing.count)
    return np.bincount(standing.of_clause[wide], minlength=standing.count) >= _DENSE * atoms


def relax(standing: Standing, solve_within: Callable[[Budget], Solve], whole_budget: Budget) -> None:
    """Rounds are quick until one loses no new clause. That round is then done again with care."""
    world, budget = standing.world.copy(), whole_budget.part(_WORK_SHARE * whole_budget.work)
    stated, careful = standing.clause_losses(world) > 0, False
    with progress("cutting planes") as show:
        while standing.open.any() and stated.mean() < _MOST_STATED and budget.take(_WORK_PER_LITERAL * standing.size):
            solve = solve_within(budget.part(budget.work / 2 if careful else QUICK_WORK))
            world, gaps = solve(*standing.with_clauses(stated), standing.mentions, world)
            lost = standing.clause_losses(world)
            standing.offer(world, standing.costs(world, lost))
            relaxed_cost = standing.costs(world, np.where(stated, lost, 0))
            standing.raise_bound(relaxed_cost - np.bincount(standing.component, gaps, standing.count))
            costly = (lost > 0) & ~stated
            if careful and not costly.any():
                standing.searched[:] = True
                return
            stated, careful = stated | costly, not costly.any()
            show(budget.share_spent, f"{stated.sum():,} clauses")
