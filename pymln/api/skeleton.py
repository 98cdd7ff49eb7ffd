"""What ground models that differ only in their weights share, with what is worth keeping between questions."""

from __future__ import annotations

from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from pymln.api.answers import Answerer, FeatureSolver
from pymln.api.problem import Problem
from pymln.api.question import QueryLike, Question, as_list, as_query
from pymln.grounding.atoms import Atoms
from pymln.grounding.grounding import Grounding
from pymln.grounding.network import Unsatisfiable
from pymln.logic.database import FALSE, UNKNOWN, Database
from pymln.logic.query import Query
from pymln.support.errors import MLNError

if TYPE_CHECKING:
    from pymln.api.weights import FormulaWeights

_QUERIES_KEPT = 8  # with their components and orders of elimination


class Skeleton:
    def __init__(self, problem: Problem, grounding: Grounding) -> None:
        self.problem, self.grounding = problem, grounding
        self._asked_in_text = lru_cache(_QUERIES_KEPT)(partial(_answerer, problem, grounding))

    def __reduce__(self) -> tuple:
        """A copy for another process leaves the caches behind."""
        return Skeleton, (self.problem, self.grounding)

    def asked(self, query: QueryLike | None) -> Answerer:
        """None stands for the problem's own query."""
        if isinstance(query, Query):
            return _answerer(self.problem, self.grounding, query)
        return self._asked_in_text(None if query is None else tuple(as_list(query)))

    @cached_property
    def everything(self) -> FeatureSolver:
        network = self.grounding.network
        return FeatureSolver(self.grounding, network, np.ones(network.n_features, bool))

    @cached_property
    def formula_weights(self) -> FormulaWeights:
        from pymln.api.weights import FormulaWeights

        return FormulaWeights(self.problem.parameters)

    @cached_property
    def stated_atoms(self) -> Atoms:
        """The atoms as the evidence leaves them, before hard clauses settle or merge any."""
        return Atoms(self.problem.evidence, self.grounding.scope.knowledge)

    def conditioned(self, statements: Database, result: Problem) -> Grounding | None:
        """The grounding of `result`, which adds these statements, or None if it takes new joins.

        It does if they bring a constant, make an atom unknown, or go against the evidence or the hard formulas.
        """
        evidence = self.problem.evidence
        if result.evidence.constants != evidence.constants:
            return None
        told, literals = evidence.alone(statements), [np.empty(0, np.int32)]
        for name in told.stated:
            relation, state, _ = told.facts(name)
            if name in evidence.real_valued or (state == UNKNOWN).any():
                return None
            literals.append(
                self.grounding.atoms.tables[name].literals(relation.columns, relation.count) ^ (state == FALSE)
            )
        try:
            return self.grounding.given(np.concatenate(literals), result.whole_scope())
        except Unsatisfiable:
            return None


def _answerer(problem: Problem, grounding: Grounding, query: QueryLike | None) -> Answerer:
    question = (
        problem.question if query is None else Question(problem.evidence, as_query(query), problem.question.order)
    )
    question.refuse_if_empty()
    for pattern in question.query.patterns:
        if pattern.predicate not in problem.knowledge:
            hint = "name it in the query or in open= when you ground"
            raise MLNError(f"{pattern.predicate} is closed in this ground model; {hint}", pattern.place)
    return Answerer(problem, grounding, question)
