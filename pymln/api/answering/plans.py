"""The plan of greatest expected utility on a ground network.

A plan gives each action a value, and then counts as evidence. Utility adds up over components, so each has a best plan
of its own, and those with alike actions try theirs side by side, in one inference.
Source: Nath and Domingos, "A language for relational decision theory", 2009.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from math import comb, prod
from typing import NamedTuple

import numpy as np

from pymln.api.answering.solvers import FeatureSolver
from pymln.grounding.networks.conditioning import condition
from pymln.grounding.networks.network import Network, Unsatisfiable
from pymln.inference.best_world.solve import best_world
from pymln.inference.budget import QUICK_WORK, Budget
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem, renumbered_mentions

FEW_PLANS, FEW_SAMPLED_PLANS = 4096, 16  # of one component
_SEARCH_WORK = 6e10
_WORK_PER_PLAN, _WORK_PER_ENTRY, _WORK_PER_ENTRY_AND_STEP = 1e6, 500, 100
_TIME_PER_PLAN = 0.05  # of what is left of a time limit
_LEAST_GAIN = 1e-12  # relative; less is rounding


class Outcome(NamedTuple):
    true_atoms: np.ndarray  # the actions that the plan makes true
    utility: float
    stderr: float
    proved: bool


def best_plan(whole: Subproblem, utilities: np.ndarray, options: Options) -> Outcome:
    """The actions are the wanted atoms, and `utilities` has a number per feature. Raises Unsatisfiable."""
    groups = _alike_components(whole)
    budget = Budget.of(options, _SEARCH_WORK if options.max_seconds is None else None)
    outcomes = [Outcome(np.empty(0, np.int32), 0.0, 0.0, True)]
    for done, variables in enumerate(groups):
        task, share = whole.only(np.isin(whole.variables, variables, kind="table")), 1 / (len(groups) - done)
        outcomes.append(_Planner(task, utilities[task.features], options, budget.part(share * budget.work)).solve())
    true_atoms, utility, stderr, proved = zip(*outcomes)
    return Outcome(np.concatenate(true_atoms), sum(utility), sum(stderr), all(proved))


def _choices(network: Network, actions: np.ndarray) -> np.ndarray:
    """For each variable, the ways to set its actions: one of them true or, if that is possible, none."""
    count = np.bincount(network.var_of[actions], minlength=network.n_vars)
    return np.minimum(count + 1, network.cards())


def _alike_components(whole: Subproblem) -> list[list[int]]:
    """The variables of each group. A component with hard clauses stands alone, as it may rule out a plan."""
    network = whole.network
    component, count = network.components()
    choices = _choices(network, np.flatnonzero(whole.wanted)).tolist()
    with_hard_clauses = set(component[network.clause_variable()[network.n_soft :]].tolist())
    members: list[list[int]] = [[] for _ in range(count)]
    for variable, own in enumerate(component.tolist()):
        members[own].append(variable)
    groups: defaultdict[tuple, list[int]] = defaultdict(list)
    for number, variables in enumerate(members):
        shape = tuple(choices[variable] for variable in variables if choices[variable] > 1)
        groups[shape, number if shape and number in with_hard_clauses else None] += variables
    return list(groups.values())


class _Layout(NamedTuple):
    """How plans stand for actions. Plans are int[component, decision], and a decision is a variable with actions."""

    shape: list[int]  # the number of choices of each decision, which is the same in all the components
    actions: np.ndarray  # their atoms
    place: np.ndarray  # for each action, that of its decision in the flattened plans
    choice: np.ndarray  # for each action, the one that makes it true

    @staticmethod
    def of(network: Network, actions: np.ndarray, component: np.ndarray, n_components: int) -> _Layout:
        choices, variable = _choices(network, actions), network.var_of[actions]
        decisions = np.flatnonzero(choices > 1)
        decisions = decisions[np.argsort(component[decisions], kind="stable")]
        place_of = np.zeros(network.n_vars, np.int64)
        place_of[decisions] = np.arange(len(decisions))
        # A variable's actions take its last choices, which leaves 0 for "none of them".
        from_last = np.searchsorted(variable, variable, side="right") - np.arange(len(actions))
        shape = choices[decisions[: len(decisions) // n_components]].tolist()
        return _Layout(shape, actions, place_of[variable], choices[variable] - from_last)

    def is_taken(self, plans: np.ndarray) -> np.ndarray:
        """bool[action]"""
        return plans.ravel()[self.place] == self.choice

    def true_literals(self, plans: np.ndarray) -> np.ndarray:
        return (2 * self.actions + ~self.is_taken(plans)).astype(np.int32)

    def plans_in(self, world: np.ndarray, n_components: int) -> np.ndarray:
        plans, taken = np.zeros((n_components, len(self.shape)), np.int64), world[self.actions]
        plans.flat[self.place[taken]] = self.choice[taken]
        return plans


class _Planner:
    """For components whose decisions have the same numbers of choices."""

    def __init__(self, task: Subproblem, utilities: np.ndarray, options: Options, budget: Budget) -> None:
        self._task, self._utilities, self._options, self._budget = task, utilities, options, budget
        component, count = task.network.components()
        self._owner = component[task.network.feature_variable()]
        self._layout = _Layout.of(task.network, np.flatnonzero(task.wanted), component, count)
        self._shape = self._layout.shape
        self._plans = np.zeros((count, len(self._shape)), np.int64)  # the best so far
        self._values, self._errors = np.full(count, -np.inf), np.zeros(count)
        self._is_exact = True

    def solve(self) -> Outcome:
        starts = self._starts()
        self._try(next(starts))
        are_few = prod(self._shape) <= (FEW_PLANS if self._is_exact else FEW_SAMPLED_PLANS)
        if not are_few:
            self._search(starts)
        proved = are_few and self._try_all() and self._is_exact
        true_atoms = self._task.atoms[self._layout.actions[self._layout.is_taken(self._plans)]]
        return Outcome(true_atoms, float(self._values.sum()), float(self._errors.sum()), proved)

    def _starts(self) -> Iterator[np.ndarray]:
        """Possible plans: with the fewest actions, with the most, and as in the world that is likeliest and best."""
        network, weights, is_action, mentions = self._task[:4]
        for preference in (-1.0 * is_action, 1.0 * is_action, weights + self._utilities):
            best = best_world(network, preference, mentions, self._options, most_work=QUICK_WORK)
            yield self._layout.plans_in(best.world, len(self._plans))

    def _try_all(self) -> bool:
        """False if time runs out first."""
        for plan in product(*map(range, self._shape)):
            if (self._plans == plan).all():  # it has been tried as the start
                continue
            if not self._budget.seconds:
                return False
            self._try(np.broadcast_to(plan, self._plans.shape))
        return True

    def _search(self, other_starts: Iterable[np.ndarray]) -> None:
        """Climb from each start by changing one decision, and from the best result by changing two."""
        starts = [(self._plans.copy(), self._values.copy()), *((plans, self._try(plans)) for plans in other_starts)]
        for plans, values in sorted(starts, key=lambda start: -start[1].sum()):
            self._climb(plans, values, most_changes=1)
        if comb(sum(self._shape) - len(self._shape), 2) <= FEW_PLANS:
            self._climb(self._plans.copy(), self._values.copy(), most_changes=2)

    def _climb(self, plans: np.ndarray, values: np.ndarray, most_changes: int) -> None:
        has_gained = True
        while has_gained:
            has_gained = False
            for decisions, steps in self._changes(most_changes):
                if not self._budget.work:
                    return
                changed = plans.copy()
                changed[:, decisions] = (plans[:, decisions] + steps) % [self._shape[each] for each in decisions]
                new_values = self._try(changed)
                gains = _exceeds(new_values, values)
                plans[gains], values[gains] = changed[gains], new_values[gains]
                has_gained |= bool(gains.any())

    def _changes(self, most: int) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Some decisions, and how far to move each through its choices."""
        for count in range(1, most + 1):
            for decisions in combinations(range(len(self._shape)), count):
                for steps in product(*(range(1, self._shape[each]) for each in decisions)):
                    yield decisions, steps

    def _try(self, plans: np.ndarray) -> np.ndarray:
        """Each component's expected utility, or -inf if no world allows its plan. The best plans are remembered."""
        try:
            features, errors = self._expected_features(self._layout.true_literals(plans))
        except Unsatisfiable as problem:
            if np.isinf(self._values).all():
                raise
            self._is_exact &= problem.proved
            return np.full(len(plans), -np.inf)
        values = np.bincount(self._owner, features * self._utilities, len(plans))
        gains = _exceeds(values, self._values)
        self._plans[gains], self._values[gains] = plans[gains], values[gains]
        self._errors[gains] = np.bincount(self._owner, np.abs(errors * self._utilities), len(plans))[gains]
        return values

    def _expected_features(self, true_literals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those that have a utility, and their standard errors."""
        network, weights, _, mentions = self._task[:4]
        size = network.n_atoms + len(network.clauses.lits)
        self._budget.spend(_WORK_PER_PLAN + _WORK_PER_ENTRY * size)
        rest = condition(network, true_literals)
        unsigned = rest.transfer._replace(value=np.abs(rest.transfer.value))
        wanted = _with_their_atoms(rest.network, unsigned.weights(np.abs(self._utilities)) > 0)
        solver = FeatureSolver(rest.network, wanted, lambda: renumbered_mentions(mentions, rest.variable_of(network)))
        beliefs = solver.beliefs(rest.weights(weights)[0], self._budget.timed(self._options, _TIME_PER_PLAN))
        self._budget.spend(_WORK_PER_ENTRY_AND_STEP * size * beliefs.steps)
        self._is_exact &= not beliefs.error[wanted].any()
        return rest.old_features(beliefs.mean), unsigned.totals(beliefs.error)


def _with_their_atoms(network: Network, features: np.ndarray) -> np.ndarray:
    """Inference solves only the components of wanted atoms."""
    wanted = features.copy()
    clauses = np.pad(features[network.n_atoms :], (0, network.n_hard))
    wanted[network.clauses.select(clauses).lits >> 1] = True
    return wanted


def _exceeds(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return new - _LEAST_GAIN * np.abs(new) > old
