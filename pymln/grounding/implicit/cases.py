"""The few groundings that a term leaves to the ordinary joins."""

from __future__ import annotations

from copy import copy

import numpy as np

from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.relations.indexing import Relation
from pymln.grounding.relations.join import Condition, Test, equal, has_truth


def only(query: ClauseQuery, conditions: list[Condition], scale: float) -> ClauseQuery:
    """The same clause, under these conditions in place of its own."""
    case = copy(query)
    case.conditions, case.scale = conditions, scale
    return case


def beyond_triangles(query: ClauseQuery, is_explicit: np.ndarray) -> list[ClauseQuery]:
    """For a clause with three variables: its groundings on the constants in a mask, and those with a repeated one."""
    x, y, z = query.domain_of
    explicit = Relation([np.flatnonzero(is_explicit)], [len(is_explicit)], int(is_explicit.sum()))
    inside, outside = (has_truth(wanted, explicit, (x,)) for wanted in (True, False))
    apart = Test([x, y], lambda frame: frame.columns[x] != frame.columns[y])
    cases = [[inside], [outside, equal(x, y)], [outside, equal(x, z), apart], [outside, equal(y, z), apart]]
    return [only(query, [*query.conditions, *case], query.scale) for case in cases]
