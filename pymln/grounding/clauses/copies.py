"""A rule's copies as conditions of a join: the constants that `+` has weights for, or the rule's statements."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.evidence import Domain
from pymln.grounding.relations.indexing import Relation
from pymln.grounding.relations.join import Match
from pymln.logic.parameters import Span
from pymln.logic.variables import internal_variable

ROW = internal_variable("row")  # a join binds it to the statement's number


class Copies(NamedTuple):
    """Which constants in a rule's slots make a copy of it."""

    span: Span
    domains: list[Domain]
    axis_numbers: list[np.ndarray]  # per `+` slot, each constant's place among the weights
    conditions: list[Match]

    @staticmethod
    def of(span: Span, domains: list[Domain]) -> Copies:
        rule, axis_numbers, conditions = span.rule, [], []
        for slot, domain, axis in zip(rule.slots, domains, span.axes):
            numbers = np.full(len(domain), -1)
            numbers[domain.numbers_of(axis)] = np.arange(len(axis))
            axis_numbers.append(numbers)
            if len(axis) < len(numbers):  # constants that learning never met have no weight
                conditions.append(Match(Relation([np.flatnonzero(numbers >= 0)], [len(numbers)], len(axis)), (slot,)))
        if not rule.plus and len(rule.rows) > 1:
            names = zip(*(row.constants for row in rule.rows))
            columns = [domain.numbers_of(column) for domain, column in zip(domains, names)]
            rows = Relation(columns, list(map(len, domains)), len(rule.rows), unique=False)
            conditions.append(Match(rows, rule.slots, ROW))
        return Copies(span, domains, axis_numbers, conditions)
