"""Exact methods for components of a special shape: narrow ones, assignments, and those made of pairs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from pymln.grounding.networks.conditioning import condition
from pymln.grounding.networks.network import Network, Unsatisfiable
from pymln.inference.best_world.standing import Best, Standing
from pymln.inference.budget import Budget, table_memory
from pymln.inference.exact.elimination import Exact
from pymln.inference.options import Options
from pymln.inference.solvers.lines import Lines, exclusions, find_lines
from pymln.inference.solvers.losses import capped, cost_of, levelled
from pymln.inference.solvers.min_cut import minimum_cut, pairwise_clauses
from pymln.inference.subproblem import Mentions, renumbered_mentions
from pymln.support.shell import progress

Solve = Callable[[Network, np.ndarray, Mentions, np.ndarray | None], Best]

_WORK_PER_CELL, _WORK_OF_ORDERING = 8, 150  # the second per literal
_WORK_OF_PLANNING, _PLANNING_WORK_PER_LITERAL, _PLANNING_SHARE = 1e7, 2000, 0.1  # the last if no plan is found
_DROWNING = 1e4  # a weight this many times the cost rounds off its twelfth digit
_MOSTLY = 0.9  # the share of a component's clauses that its lines must cover
_WORK_OF_FLOW, _FLOW_WORK_PER_LITERAL = 2e6, 2000
_BOUND_SHARE = 0.2  # of the work that is left
_WORTH_FIXING = 0.05  # the share of variables that a cut must settle


def eliminated_world(exact: Exact, weights: np.ndarray) -> np.ndarray:
    """bool[atom], false outside the solved components. Weights so large as to drown the cost are capped."""
    network, world = exact.network, exact.best_world(weights)
    if np.abs(weights).max(initial=0) <= _DROWNING * np.abs(weights).min(where=weights != 0, initial=np.inf):
        return world
    level = levelled(network, weights) * exact.solved[network.feature_variable()]
    while 0 < _DROWNING * (cost := cost_of(network, level, world)) < np.abs(weights).max():
        weights = capped(level, cost)
        world = exact.best_world(weights)
    return world


def eliminate(standing: Standing, width: int) -> float:
    """Solve the components that a quick order makes cheap. Returns the work done."""
    exact = Exact(standing.network, width)
    world = eliminated_world(exact, standing.weights)
    standing.offer(np.where(exact.solved[standing.network.var_of], world, standing.world))
    solved = standing.component[exact.solved]
    standing.bound[solved] = standing.cost[solved]
    return _WORK_PER_CELL * float(exact.tree.cells.sum()) + _WORK_OF_ORDERING * standing.size


def eliminate_thoroughly(options: Options, component: Standing, budget: Budget) -> None:
    """Look for a better order for one component, and solve it if the budget allows. A width that was set is kept to."""
    from pymln.inference.exact.thorough import OverBudget, plan_exact

    work = budget.work
    if options.exact_width is not None or work < _PLANNING_WORK_PER_LITERAL * component.size:
        return
    plan = plan_exact(component.network, work, table_memory(options), options.seed % 2**32)
    budget.spend(_WORK_OF_PLANNING + (plan.work if plan else _PLANNING_SHARE * work))
    if plan is None:
        return
    with progress("eliminating") as show, suppress(OverBudget):

        def check(share: float) -> None:
            show(share, "")
            if not budget.seconds:
                raise OverBudget

        component.offer(plan.best_world(capped(component.weights, component.cost[0]), check))
        component.raise_bound(component.cost[0])


def mostly_lines(standing: Standing) -> tuple[np.ndarray, Lines | None]:
    """bool[component]: nearly all its clauses are those of a one-to-one constraint. Then the lines, if any is so."""
    least = _MOSTLY * np.bincount(standing.of_clause, minlength=standing.count)
    if not (np.bincount(standing.of_clause[exclusions(standing.network)], minlength=standing.count) > least / 2).any():
        return np.zeros(standing.count, bool), None
    lines = find_lines(standing.network)
    return np.bincount(standing.of_clause[lines.covered], minlength=standing.count) > least, lines


def assign(standing: Standing) -> np.ndarray:
    """The best assignment bounds the cost, as it ignores any other clauses. If it loses none of those, it is best.

    Returns the components that are assignments, or nearly so.
    """
    chosen, lines = mostly_lines(standing)
    if lines is None or not chosen.any():
        return chosen
    from pymln.inference.solvers.assignment import best_assignment

    with standing.within(chosen) as part:
        lines, network = lines if part is standing else find_lines(part.network), part.network
        world = best_assignment(lines, part.weights[: network.n_atoms], network.origin)
        if world is not None:
            part.offer(world)
            part.raise_bound(part.costs(world, np.zeros(network.clauses.size)))
    return chosen & (world is not None)


def made_of_pairs(standing: Standing) -> np.ndarray:
    """bool[component]: a minimum cut can take all of it."""
    paired = np.ones(standing.count, bool)
    paired[standing.of_clause[~pairwise_clauses(standing.network)]] = False
    paired[standing.component[standing.network.cards() > 2]] = False
    return paired


def work_of_flow(standing: Standing) -> float:
    return _WORK_OF_FLOW + _FLOW_WORK_PER_LITERAL * standing.size


def bound_by_pairs(standing: Standing, budget: Budget) -> None:
    """Raise the bound of the components that are mostly pairs, by a cut that ignores their other clauses."""
    paired = pairwise_clauses(standing.network)
    share = np.bincount(standing.of_clause, paired, standing.count) / np.bincount(
        standing.of_clause, None, standing.count
    ).clip(1)
    chosen = (share > _MOSTLY) & (share < 1)
    chosen[standing.component[standing.network.cards() > 2]] = False
    if chosen.any():
        with standing.within(chosen) as part:
            if budget.take(work_of_flow(part), _BOUND_SHARE):
                found = minimum_cut(*part.with_clauses(pairwise_clauses(part.network)), part.component, part.count)
                part.offer(found.world)
                part.raise_bound(found.bound)


def cut(standing: Standing, solve: Solve) -> None:
    """Cut a network that is made of pairs. If that settles many variables, `solve` the smaller network that is left."""
    network = standing.network
    found = minimum_cut(network, standing.weights, standing.component, standing.count)
    standing.offer(found.world)
    standing.raise_bound(found.bound)
    is_open = standing.open
    if not is_open.any() or found.settled[is_open[standing.component]].mean() < _WORTH_FIXING:
        return
    fixed = (found.settled | ~is_open[standing.component])[network.var_of]
    values = np.where(is_open[standing.of_atom], found.world, standing.world)
    try:
        rest = condition(network, (2 * np.arange(network.n_atoms) + ~values)[fixed])
        variable_of = rest.variable_of(network)
        mentions = partial(renumbered_mentions, standing.mentions, variable_of)
        best = solve(rest.network, rest.weights(standing.weights)[0], mentions, None)
    except Unsatisfiable:
        return  # the whole network will show which clauses are to blame
    owner = np.zeros(rest.network.n_vars, np.int64)
    owner[variable_of[variable_of >= 0]] = standing.component[variable_of >= 0]
    world = rest.old_world(best.world)
    cost = standing.costs(world)
    standing.offer(world, cost)
    standing.raise_bound(cost - np.bincount(owner, best.gaps, standing.count) - found.slack)
    standing.searched[:] = True
