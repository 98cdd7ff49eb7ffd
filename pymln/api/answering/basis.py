"""What a result rests on: enough to ground again under the same assumptions, and no part of a grounding."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pymln.api.answering.assumed import NOTHING, Assumed
from pymln.api.posing.problem import Problem
from pymln.api.posing.question import Question, as_query
from pymln.grounding.evidence import Facts
from pymln.inference.options import Options
from pymln.logic.database import TRUE, UNKNOWN
from pymln.logic.query import Pattern

if TYPE_CHECKING:
    from pymln.api.answering.explain import Explanation


class Basis(NamedTuple):
    problem: Problem
    theta: np.ndarray
    options: Options
    assumed: Assumed = NOTHING

    def facts(self, predicate: str) -> list[Facts]:
        """What the evidence states, and then what the what-if does."""
        assumed = [self.assumed.facts[predicate]] if predicate in self.assumed.facts else []
        return [self.problem.evidence.facts(predicate), *assumed]

    def stated(self, atom: Pattern) -> bool | None:
        """None unless it is a ground atom that is stated to be true or false."""
        evidence, args = self.problem.evidence, atom.args or ()
        predicate = evidence.model.predicates.get(atom.predicate)
        if predicate is None or len(args) != len(predicate.types):
            return None
        numbers = [evidence.domains[kind].index.get(arg.name, -1) for kind, arg in zip(predicate.types, args)]
        if -1 in numbers:
            return None
        for facts in self.facts(atom.predicate):
            row = facts.relation.find(numbers, 1)[0]
            if row >= 0 and facts.state[row] != UNKNOWN:
                return bool(facts.state[row] == TRUE)
        return None

    def explain(self, atom: str) -> Explanation:
        """Grounds only what bears on this atom."""
        from pymln.api.ground_model import GroundModel
        from pymln.grounding.grounder import Grounder

        problem = self.problem.given(self.assumed.statements) if self.assumed.facts else self.problem
        problem = replace(problem, theta=self.theta, question=Question(problem.evidence, as_query(atom)))
        return GroundModel.of(problem, Grounder(problem.query_scope(), self.options.memory), self.options).explain(atom)


def closed_predicates(problem: Problem) -> list[str]:
    """Those whose atoms are false unless the evidence lists them. Functions and numbers have no false atoms."""
    others = problem.opened | problem.evidence.real_valued
    return [name for name, each in problem.model.predicates.items() if not (name in others or each.is_function)]
