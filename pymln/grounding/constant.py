"""What grounding drops: the groundings that count the same in every world. Only log Z and expected counts need them."""

from __future__ import annotations

import numpy as np

from pymln.grounding.atoms import Atoms
from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.clauses.missing_values import refuse_missing_constants
from pymln.grounding.networks.normalise import normalise
from pymln.grounding.reach.scope import Scope, all_clause_queries
from pymln.grounding.relations.join import Test
from pymln.grounding.relations.sums import signed_joins
from pymln.logic.clauses import clause_form


def constant_counts(scope: Scope, atoms: Atoms) -> np.ndarray:
    """float64[parameter]: a world's count of true groundings, less what `Counts` makes of its features.

    True groundings are far too many to list, so this takes those that can be false from the number of all groundings.
    """
    constant = np.zeros(scope.parameters.size)
    for span in scope.spans:
        if span.rule.hard:
            continue
        form, queries = clause_form(span.rule, scope.evidence.constants), list(all_clause_queries(atoms, span))
        for item, query in zip(form.items, queries):
            refuse_missing_constants(query, is_conjunction=item.share < 0)
            _subtract_uncertain_and_false(query, constant)
            if item.share > 0:  # a conjunction counts as minus the false groundings of its negation
                _add_all_groundings(query, constant)
        if form.surplus:
            _add_all_groundings(queries[0], constant, times=-form.surplus / queries[0].scale)
    return constant


def _add_all_groundings(query: ClauseQuery, constant: np.ndarray, times: float = 1.0) -> None:
    for join, repeats in map(query.every_grounding, query.factor.cases()):
        for frame in join.frames():
            np.add.at(constant, query.parameters(frame), times * repeats * query.values(frame))


def _subtract_false(query: ClauseQuery, constant: np.ndarray) -> None:
    sizes = {name: len(domain) for name, domain in query.domain_of.items()}
    needed = [condition for condition in query.all_false() if not (isinstance(condition, Test) and condition.optional)]
    for case in query.factor.cases():
        for join, times in signed_joins([*needed, *case], sizes, query.weight_variables):
            for frame in join.frames():
                np.subtract.at(constant, query.parameters(frame), times * query.values(frame))


def _subtract_uncertain_and_false(query: ClauseQuery, constant: np.ndarray) -> None:
    """`!A` stays in the constant, because `Counts` has it as minus `A`."""
    if query.follows_unknowns:
        _subtract_false(query, constant)
    for join in query.joins():
        for frame in join.frames(batch=query.batch):
            result = normalise(query.raw_clauses(frame), query.atoms.var_of, split_units=True)
            positive_units = np.unique(result.unit_source[result.units & 1 == 0])
            rows = np.concatenate([result.false_source, result.source, positive_units])
            np.subtract.at(constant, query.parameters(frame)[rows], query.values(frame)[rows])
