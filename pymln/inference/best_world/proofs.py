"""Calling the provers on one component at a time: briefly by default, and until the optimum is proved if asked."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

import numpy as np

from pymln.grounding.network import Unsatisfiable
from pymln.inference.best_world.budget import Budget
from pymln.inference.best_world.relaxation import dense_components
from pymln.inference.best_world.shortcuts import mostly_lines
from pymln.inference.best_world.standing import Standing
from pymln.inference.solvers import toulbar2
from pymln.inference.solvers.losses import Finding
from pymln.support.shell import progress

_WORK_OF_CALL, _WORK_PER_LITERAL = 1.5e8, 3000  # to start a prover, and to hand it the network
_WORK_OF_BACKTRACK, _BACKTRACK_WORK_PER_LITERAL = 60_000, 10
_WORK_OF_NODE, _NODE_WORK_PER_ATOM = 1e6, 10_000
_FIRST_WORK, _GROWTH, _MOST_TURNS = 1e10, 4, 10
_MOST_NODES = 2**31 - 1
_SMALL = 300  # literals: HiGHS is done before toulbar2 has started

Prover = Callable[[Standing, float, float], Finding]  # given work, and seconds


def try_briefly(component: Standing, budget: Budget) -> None:
    """Only where a prover is likely to pay: HiGHS on near-assignments, toulbar2 under hard clauses or blocks."""
    network, work = component.network, budget.work - _WORK_OF_CALL - _WORK_PER_LITERAL * component.size
    if work <= 0:
        return
    if mostly_lines(component)[0].all():
        prover = _highs
    elif (network.n_hard or network.n_atoms > network.n_vars) and _suits_toulbar2(component):
        prover = _toulbar2
    else:
        return
    _record(component, prover(component, work, budget.seconds))
    budget.spend(budget.work if component.open.any() else budget.work - work)


def find_any_world(standing: Standing, budget: Budget) -> bool:
    """For when search and HiGHS have failed to satisfy the hard clauses. Returns whether all components now do."""
    for component in standing.each(standing.cost == np.inf):
        if _suits_toulbar2(component):
            _record(component, _toulbar2(component, _FIRST_WORK, budget.seconds))
        if component.cost[0] == np.inf:
            return False
    standing.searched[:] = True
    return True


def prove(standing: Standing, budget: Budget) -> None:
    """Neither prover is better everywhere, so they take turns, each longer than the last."""
    with progress("proving") as show:
        for turn in range(_MOST_TURNS):
            for component in standing.each(standing.open):
                provers = _provers(component)
                work = _FIRST_WORK * _GROWTH**turn if len(provers) > 1 else np.inf
                for waiting, prover in zip(count(len(provers), -1), provers):
                    if not budget.seconds:
                        return
                    if component.open.any():
                        show(standing.bound.sum() / standing.cost.sum(), f"cost {standing.cost.sum():.10g}")
                        _record(component, prover(component, work, budget.seconds / waiting))


def _provers(component: Standing) -> list[Prover]:
    """The likelier first."""
    if not _suits_toulbar2(component):
        return [_highs]
    is_linear = component.size < _SMALL or dense_components(component).all() or mostly_lines(component)[0].all()
    return [_highs, _toulbar2] if is_linear else [_toulbar2, _highs]


def _suits_toulbar2(component: Standing) -> bool:
    return component.size <= toulbar2.MOST_LITERALS and toulbar2.is_installed()


def _toulbar2(component: Standing, work: float, seconds: float) -> Finding:
    backtracks = int(work / (_WORK_OF_BACKTRACK + _BACKTRACK_WORK_PER_LITERAL * component.size)) + 1
    return toulbar2.branch_and_bound(component.network, component.weights, component.cost[0], backtracks, seconds)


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
