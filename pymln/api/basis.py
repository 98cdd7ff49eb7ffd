"""What a result rests on: enough to ground again under the same assumptions, and no part of a grounding."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pymln.api.problem import Problem
from pymln.api.question import Listings, Question, as_query
from pymln.inference.options import Options
from pymln.logic.parameters import Parameters

if TYPE_CHECKING:
    from pymln.api.explain import Explanation


class Basis(NamedTuple):
    problem: Problem
    theta: np.ndarray
    options: Options

    @staticmethod
    def of(listings: Listings) -> Basis:
        """With the model's own weights and the default options."""
        evidence = listings.question.evidence
        parameters = Parameters(evidence.model, evidence.constants)
        problem = Problem(evidence, parameters, parameters.values(), listings.knowledge, listings.question)
        return Basis(problem, problem.theta, Options())

    def explain(self, atom: str) -> Explanation:
        """Grounds only what bears on this atom."""
        from pymln.api.ground_model import GroundModel
        from pymln.grounding.grounder import Grounder

        question = Question(self.problem.evidence, as_query(atom))
        problem = replace(self.problem, theta=self.theta, question=question)
        return GroundModel.of(problem, Grounder(problem.query_scope(), self.options.memory), self.options).explain(atom)


def closed_predicates(problem: Problem) -> list[str]:
    """Those whose atoms are false unless the evidence lists them. Functions and numbers have no false atoms."""
    opened = {name for name, knowledge in problem.knowledge.items() if knowledge.is_open}
    others = opened | problem.evidence.real_valued
    return [name for name, each in problem.model.predicates.items() if not (name in others or each.is_function)]
