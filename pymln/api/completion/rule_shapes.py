"""Recognising, in any MLN, the kinds of rule that `structure.completion` can ground for a whole query at once.

It goes by a formula's clause, so variables' names and the order of atoms do not matter.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pymln.api.completion.names import Names, Numbering
from pymln.api.completion.rule_text import HOLDS, KNOWN
from pymln.grounding.relations.indexing import bucket
from pymln.logic.clauses import Literal, clause_form
from pymln.logic.constants import constant, constant_text
from pymln.logic.formulas import EQUALS, Const, Term, Var
from pymln.logic.model import Model, Rule
from pymln.structure.completion.graph import ABSENT, HEAD, TAIL, step_from
from pymln.structure.completion.rules import LONGEST_PATH, Bodies, Rules

_BIAS = "bias"  # a kind, beside the tables of `Bodies`


class _Other(Exception):
    """A formula is of none of those kinds."""


class _Copies(NamedTuple):
    """The statements that share one shape."""

    kind: str
    relation: np.ndarray  # int32[copy]
    table: np.ndarray  # int32[copy, column]
    weights: np.ndarray


def recognised_rules(model: Model, names: Names) -> list[Rules] | None:
    """For each relation; None if any formula is of another kind. The model's constants are added to `names`."""
    try:
        shapes = [_Shape(rule, names).copies() for rule in model.rules]
    except _Other:
        return None
    declared = model.predicates[KNOWN], model.predicates[HOLDS]
    if model.evidence or any(each.exclusive or each.is_open is not None for each in declared):
        return None
    n_relations, by_kind = len(names.relations), defaultdict(list)
    for copies in shapes:
        by_kind[copies.kind].append(copies)
    bias = np.zeros(n_relations)
    for copies in by_kind[_BIAS]:
        np.add.at(bias, copies.relation, copies.weights)
    for copies in by_kind["roles"]:
        np.subtract.at(bias, copies.relation, copies.weights)
    tables = [_by_relation(by_kind[kind], empty, n_relations) for kind, empty in Bodies()._asdict().items()]
    return [
        Rules(relation, Bodies(*(table for table, _ in own)), np.concatenate([w for _, w in own]), bias[relation])
        for relation, own in enumerate(zip(*tables))
    ]


def _by_relation(shapes: list[_Copies], empty: np.ndarray, n_relations: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each relation's table and weights, with equal rules merged."""
    if not shapes:
        return [(empty, np.empty(0))] * n_relations
    keyed = np.vstack([np.column_stack([copies.relation, copies.table]) for copies in shapes], dtype=np.int32)
    keyed, merged_into = np.unique(keyed, axis=0, return_inverse=True)
    weights = np.bincount(merged_into.ravel(), np.concatenate([copies.weights for copies in shapes]))
    cuts = bucket(keyed[:, 0], n_relations)[0][1:-1]
    return list(zip(np.split(keyed[:, 1:], cuts), np.split(weights, cuts)))


class _Shape:
    def __init__(self, rule: Rule, names: Names) -> None:
        self._rule, self._names = rule, names
        self._weights = np.array([row.weight for row in rule.rows])
        if rule.hard or rule.plus or rule.whole or rule.feature or rule.learned or np.isnan(self._weights).any():
            raise _Other
        items = clause_form(rule).items
        if len(items) != 1 or items[0].share != 1:
            raise _Other
        clause = items[0].clause
        heads, self._body, self._equal = ([x for x in clause if x.predicate == name] for name in (HOLDS, KNOWN, EQUALS))
        if len(heads) != 1 or heads[0].some or len(clause) != 1 + len(self._body) + len(self._equal):
            raise _Other
        self._head = heads[0]
        self._ends = [self._head.args[0], self._head.args[2]]

    def copies(self) -> _Copies:
        kind, columns = self._kind_and_columns()
        relation = self._numbers(self._head.args[1], self._names.relations)
        table = np.array([np.broadcast_to(column, len(relation)) for column in columns]).T
        return _Copies(kind, relation, table, self._weights)

    def _kind_and_columns(self) -> tuple[str, Sequence[np.ndarray | int]]:
        free = [end for end in (HEAD, TAIL) if self._is_variable(self._ends[end])]
        has_two_variables = len(free) == 2 and self._ends[HEAD] != self._ends[TAIL]
        if has_two_variables and not self._head.positive:
            return "roles", self._role()
        if not self._head.positive or not free or any(literal.positive or literal.some for literal in self._body):
            raise _Other
        if has_two_variables and self._body:
            return "paths", self._path()
        if self._equal:
            raise _Other
        if len(free) == 1:
            return self._with_constant(free[0])
        if self._body:
            raise _Other
        return (_BIAS, []) if has_two_variables else ("paths", [ABSENT] * LONGEST_PATH)

    def _role(self) -> Sequence[np.ndarray | int]:
        if self._equal or len(self._body) != 1 or not self._body[0].positive:
            raise _Other
        literal = self._body[0]
        end = HEAD if self._ends[HEAD] in literal.args else TAIL
        step, target = self._step(literal, self._ends[end])
        if not (isinstance(target, Var) and literal.some == {target.name}):
            raise _Other
        return [end, step]

    def _path(self) -> Sequence[np.ndarray | int]:
        if [(set(x.args), x.positive, x.some) for x in self._equal] != [(set(self._ends), True, frozenset())]:
            raise _Other
        stops, steps, left = [self._ends[HEAD]], [], list(self._body)
        while left:
            literal = next((each for each in left if stops[-1] in each.args), left[0])
            step, target = self._step(literal, stops[-1])
            if target in stops or not self._is_variable(target):
                raise _Other
            stops.append(target)
            steps.append(step)
            left.remove(literal)
        if stops[-1] != self._ends[TAIL] or len(steps) > LONGEST_PATH:
            raise _Other
        return [*steps, *[ABSENT] * (LONGEST_PATH - len(steps))]

    def _with_constant(self, free_end: int) -> tuple[str, Sequence[np.ndarray | int]]:
        partner = self._numbers(self._ends[1 - free_end], self._names.entities)
        if not self._body:
            return "names", [1 - free_end, partner]
        if len(self._body) > 1:
            raise _Other
        step, anchor = self._step(self._body[0], self._ends[free_end])
        return "links", [free_end, step, self._numbers(anchor, self._names.entities), partner]

    def _step(self, literal: Literal, source: Term) -> tuple[np.ndarray, Term]:
        """The step of each copy that leaves `source` by this literal, and where it leads."""
        head, relation, tail = literal.args
        if source not in (head, tail):
            raise _Other
        end, target = (HEAD, tail) if source == head else (TAIL, head)
        return step_from(end, self._numbers(relation, self._names.relations)), target

    def _is_variable(self, term: Term) -> bool:
        return isinstance(term, Var) and term.name not in self._rule.slots

    def _numbers(self, term: Term, numbering: Numbering) -> np.ndarray:
        """The constant that stands here in each copy."""
        if isinstance(term, Const):
            constants = [term.name] * len(self._rule.rows)
        elif isinstance(term, Var) and not self._is_variable(term):
            slot = self._rule.slots.index(term.name)
            constants = [row.constants[slot] for row in self._rule.rows]
        else:
            raise _Other
        name_of = {each: constant_text(each) for each in dict.fromkeys(constants)}
        if any(constant(name) != each for each, name in name_of.items()):  # "Anna" is not Anna
            raise _Other
        return numbering.add(map(name_of.__getitem__, constants))
