"""The methods that build tables, and take one component at a time: elimination on better orders, and mini-buckets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from pymln.inference.budget import Budget, table_memory
from pymln.inference.escalation.keeper import KEEPS_NOTHING, Keeper
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem

if TYPE_CHECKING:
    from pymln.inference.minibucket.sampling import Weighted

_LEAST_WORK = 3e7  # that is worth offering a component
_COST_OF_LITERAL = 10  # to cut a component out of the network
_PLANNING_SHARE = 0.02  # of the work offered, if no plan is found


def components_of(task: Subproblem, work: float, options: Options) -> Iterator[tuple[Subproblem, int]]:
    """Smallest first, each with the number that are left. None if the user has set the width, or they are too many."""
    component, count = task.network.components()
    cost_of_one = max(_LEAST_WORK, _COST_OF_LITERAL * len(task.network.clauses.lits))
    if options.exact_width is not None or count * cost_of_one > work:
        return
    for done, number in enumerate(np.argsort(np.bincount(component), kind="stable")):
        yield task.only(component == number), count - done


def solve_exactly(
    part: Subproblem, work: float, budget: Budget, options: Options, keeper: Keeper = KEEPS_NOTHING
) -> tuple[np.ndarray, float] | None:
    """The probability of each feature and log Z, if that takes no more than this work."""
    from pymln.inference.exact.thorough import OverBudget, plan_exact

    plan = plan_exact(part.network, work, table_memory(options))
    budget.spend(plan.work if plan else _PLANNING_SHARE * work)
    if plan is None:
        return None
    with budget.watching("solving exactly") as check:
        try:
            solution = plan.expectations(part.weights, check)
        except OverBudget:
            return None
    keeper.solved(part, plan)
    return solution


def sample_mini_buckets(part: Subproblem, work: float, budget: Budget, options: Options) -> Weighted | None:
    from pymln.inference.minibucket.sampling import importance_sample

    with budget.watching("importance sampling") as check:
        network, weights, wanted, *_ = part
        found = importance_sample(
            network, weights, wanted, work, table_memory(options), options.precision, options.seed % 2**32, check
        )
    budget.spend(found.work if found else _PLANNING_SHARE * work)
    return found
