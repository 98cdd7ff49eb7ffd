"""Decisions: the values of the query atoms under which the model's utilities are expected to be greatest."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from math import isnan
from typing import NamedTuple

import numpy as np

from pymln.api.answering.plans import best_plan
from pymln.api.answering.skeleton import naming_contradictions
from pymln.api.posing.problem import Problem
from pymln.api.posing.question import atom_names, literals_of
from pymln.grounding.grounder import Grounder
from pymln.grounding.networks.normalise import literal_values
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem
from pymln.logic.model import Model
from pymln.support.errors import MLNError, counted
from pymln.support.files import PathLike, atomic_write


class Decision(NamedTuple):
    plan: dict[str, bool]  # the value of each action
    utility: float  # that is expected under the plan
    stderr: float  # of the utility: 0 if it is exact, and nan after belief propagation
    proved: bool  # every plan was tried, with exact inference

    def summary(self) -> str:
        taken = f"{sum(self.plan.values()):,} of {counted(len(self.plan), 'action')} taken"
        error = f" (standard error at most {self.stderr:.2g})" if self.stderr and not isnan(self.stderr) else ""
        verdict = "which is optimal" if self.proved else "the best found; it is not proved optimal"
        return f"{taken}, for an expected utility of {self.utility:.10g}{error}, {verdict}."

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            file.write(f"Max. Utility: {self.utility:.10g}\n")
            file.writelines(f"{action} {value:d}\n" for action, value in self.plan.items())


def with_utilities_as_rules(model: Model) -> Model:
    """So that one grounding counts both."""
    if not model.utilities:
        raise MLNError("a decision needs a formula with a utility, such as :20 Buys(x)")
    return replace(model, rules=[*model.rules, *(replace(rule, is_utility=True) for rule in model.utilities)])


def decide(problem: Problem, options: Options) -> Decision:
    """The problem's model is from `with_utilities_as_rules`."""
    problem.question.refuse_if_empty()
    problem.question.refuse_conjunctions("is not an action, so it cannot be decided")
    weights, utilities = _weights_and_utilities(problem)
    grounding = Grounder(problem.whole_scope(), options.memory).ground()
    network, counts = grounding.network, grounding.counts
    listings = problem.question.listings(problem.knowledge, grounding.atoms)
    actions, is_action = literals_of(listings), np.zeros(network.n_features, bool)
    is_action[actions[actions >= 0] >> 1] = True
    whole = Subproblem.whole(network, counts.weights(weights), is_action, cache(grounding.atoms.mentions))
    with naming_contradictions(grounding):
        best = best_plan(whole, counts.weights(utilities), options)
    values = literal_values(np.isin(np.arange(network.n_atoms), best.true_atoms), actions) > 0
    plan = dict(zip(atom_names(problem.evidence, listings), values.tolist()))
    of_every_world = float((grounding.constant() * utilities).sum())
    return Decision(plan, best.utility + of_every_world, best.stderr, best.proved)


def _weights_and_utilities(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Both by parameter, with 0 in the other's places."""
    is_utility = np.zeros(problem.parameters.size, bool)
    for span in problem.parameters.spans:
        is_utility[span.indexes] = span.rule.is_utility
    return problem.theta * ~is_utility, problem.theta * is_utility
