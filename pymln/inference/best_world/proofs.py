"""Calling the provers on one component at a time: briefly by default, and until the optimum is proved if asked."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

import numpy as np

from pymln.grounding.networks.network import Unsatisfiable
from pymln.inference.best_world.relaxation import dense_components
from pymln.inference.best_world.shortcuts import eliminate_thoroughly, mostly_lines
from pymln.inference.best_world.standing import Standing
from pymln.inference.budget import Budget
from pymln.inference.options import Options
from pymln.inference.solvers import toulbar2
from pymln.inference.solvers.lines import find_lines
from pymln.inference.solvers.losses import Finding
from pymln.support.shell import progress

_WORK_OF_CALL, _WORK_PER_LITERAL = 1.5e8, 3000  # to start a prover, and to hand it the network
_DIVE_WORK_PER_SQUARED_VARIABLE = 50
_WORK_OF_NODE, _NODE_WORK_PER_ATOM = 1e6, 10_000
_ROOT_WORK_PER_ATOM, _ROOT_WORK_PER_LITERAL = 50_000, 500_000
_FIRST_WORK, _GROWTH, _MOST_TURNS = 1e10, 4, 12
_LEAST_SECONDS = 2.0  # of a component's turn, if so many are left
_MOST_NODES = 2**31 - 1
_SMALL = 300  # literals: HiGHS is done before toulbar2 has started

Prover = Callable[[Standing, float, float], Finding]  # given work, and seconds


def finish_assignment(component: Standing, budget: Budget) -> None:
    """An assignment with a few other clauses is nearly a linear program, which HiGHS solves in a few nodes."""
    others = int(np.diff(component.network.clauses.start)[~find_lines(component.network).covered].sum())
    if budget.take(_WORK_OF_CALL + _ROOT_WORK_PER_ATOM * component.network.n_atoms + _ROOT_WORK_PER_LITERAL * others):
        _record(component, _highs(component, budget.work, budget.seconds))
        budget.spend(budget.work if component.open.any() else 0)


def try_briefly(component: Standing, budget: Budget) -> None:
    """Only under hard clauses or blocks, where toulbar2 has something to propagate."""
    network = component.network
    is_promising = (network.n_hard or network.n_atoms > network.n_vars) and _suits_toulbar2(component)
    if is_promising and budget.take(_work_of_first_dive(component)):
        _record(component, _toulbar2(component, budget.work, budget.seconds))
        budget.spend(budget.work if component.open.any() else 0)


def find_any_world(standing: Standing, budget: Budget) -> bool:
    """For when search and HiGHS have failed to satisfy the hard clauses. Returns whether all components now do."""
    for component in standing.each(standing.cost == np.inf):
        if _suits_toulbar2(component):
            _record(component, _toulbar2(component, _FIRST_WORK, budget.seconds))
        if component.cost[0] == np.inf:
            return False
    return True


def prove(standing: Standing, options: Options, budget: Budget) -> None:
    """No method is best everywhere, so they take turns, each longer than the last."""
    with progress("proving") as show:
        for turn in range(_MOST_TURNS):
            work = _FIRST_WORK * _GROWTH**turn
            for waiting, component in zip(count(int(standing.open.sum()), -1), standing.each(standing.open)):
                if not budget.seconds:
                    return
                show(standing.bound.sum() / standing.cost.sum(), f"cost {standing.cost.sum():.10g}")
                seconds = min(budget.seconds, max(budget.seconds / waiting, _LEAST_SECONDS))
                _take_turn(component, options, Budget(work, seconds))


def _take_turn(component: Standing, options: Options, turn: Budget) -> None:
    """Each method gets all the turn's work, and a share of its time."""
    provers, work = _provers(component), turn.work
    if provers[0] is _toulbar2:
        eliminate_thoroughly(options, component, turn.part(work / 2, time_share=1 / 2))
    for waiting, prover in zip(count(len(provers), -1), provers):
        if component.open.any() and turn.seconds:
            _record(component, prover(component, work, turn.seconds / waiting))


def _provers(component: Standing) -> list[Prover]:
    """The likelier first."""
    if not _suits_toulbar2(component):
        return [_highs]
    is_unwieldy = _work_of_first_dive(component) > _FIRST_WORK
    highs_first = (
        is_unwieldy or component.size < _SMALL or dense_components(component).all() or mostly_lines(component)[0].all()
    )
    return [_highs, _toulbar2] if highs_first else [_toulbar2, _highs]


def _work_of_first_dive(component: Standing) -> float:
    """What toulbar2 does before its first backtrack."""
    dive = _DIVE_WORK_PER_SQUARED_VARIABLE * component.network.n_vars**2
    return _WORK_OF_CALL + _WORK_PER_LITERAL * component.size + dive


def _suits_toulbar2(component: Standing) -> bool:
    return component.size <= toulbar2.MOST_LITERALS and toulbar2.is_installed()


def _toulbar2(component: Standing, work: float, seconds: float) -> Finding:
    return toulbar2.branch_and_bound(component.network, component.weights, component.cost[0], work, seconds)


def _highs(component: Standing, work: float, seconds: float) -> Finding:
    from pymln.inference.solvers.milp import branch_and_cut

    nodes = int(min(work / (_WORK_OF_NODE + _NODE_WORK_PER_ATOM * component.network.n_atoms) + 1, _MOST_NODES))
    return branch_and_cut(component.network, component.weights, component.world, component.cost[0], nodes, seconds)


def _record(component: Standing, finding: Finding) -> None:
    if finding.world is not None:
        component.offer(finding.world)
    if finding.bound < np.inf:
        component.raise_bound(finding.bound)
    elif component.cost[0] == np.inf:
        raise Unsatisfiable(component.network.origin)
