"""Each copy of each clause of a model, with numbers for its constants."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pymln.grounding.atoms import Atoms
from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.reach.scope import Scope, all_clause_queries
from pymln.grounding.relations.join import Argument
from pymln.inference.lifted.allowance import Unliftable
from pymln.inference.lifted.gate import is_plain
from pymln.logic.clauses import Literal, clause_form, type_of
from pymln.logic.formulas import EQUALS, Const, Term, substitute, variables_in
from pymln.support.errors import Place

_NOBODY = -9  # a constant that is compared with a variable, and is not of its type


class NumberedLiteral(NamedTuple):
    predicate: str
    args: tuple[Argument, ...]  # a variable's name, or a constant's number
    positive: bool
    some: tuple[str, ...] = ()  # the variables under EXIST


class Template(NamedTuple):
    literals: list[NumberedLiteral]
    free: tuple[str, ...]  # the variables over which it is grounded
    types: Mapping[str, str]  # of these, and of those under EXIST
    constants: list[tuple[str, int]]  # each with its type
    parameter: int
    scale: float  # of that parameter's weight
    base_count: float  # what a grounding counts for that parameter, unless it is false: then it counts `scale` less
    is_hard: bool
    place: Place


def templates_of(scope: Scope, atoms: Atoms) -> Iterator[Template]:
    for span in scope.spans:
        rule = span.rule
        form = clause_form(rule, scope.evidence.constants)
        if not all(is_plain(rule, item.clause) for item in form.items):
            raise Unliftable("a formula has real values, functions or comparisons")
        for at, (item, query) in enumerate(zip(form.items, all_clause_queries(atoms, span))):
            base_count = query.scale * (item.share > 0) - form.surplus * (at == 0)  # as in grounding/constant.py
            for number, constants in enumerate(rule.copies(span.axes)):
                slots = dict(zip(rule.slots, map(Const, constants)))
                yield _template(query, number, slots, base_count)


def _template(query: ClauseQuery, copy: int, slots: Mapping[str, Term], base_count: float) -> Template:
    """A `+` variable without weights of its own fills no slot, and is free even where the clause lacks it."""
    rule = query.rule
    clause = [each._replace(args=tuple(substitute(arg, slots) for arg in each.args)) for each in query.clause]
    names = variables_in(*(arg for literal in clause for arg in literal.args))
    names += [slot for slot in rule.slots if slot not in slots and slot not in names]
    types = {name: type_of(rule, name) for name in names}
    free = tuple(name for name in names if not any(name in literal.some for literal in clause))
    constants: list[tuple[str, int]] = []
    literals = [_numbered(query, literal, types, constants) for literal in clause]
    place = rule.place if rule.plus else rule.rows[copy].place
    return Template(literals, free, types, constants, query.first + copy, query.scale, base_count, rule.hard, place)


def _numbered(
    query: ClauseQuery, literal: Literal, types: Mapping[str, str], constants: list[tuple[str, int]]
) -> NumberedLiteral:
    """Adds the literal's constants to `constants`."""
    if literal.predicate == EQUALS:
        compared = {types[name] for name in variables_in(*literal.args)}
        if not compared:
            left, right = literal.args
            return NumberedLiteral(EQUALS, (0, int(left != right)), literal.positive)
        if len(compared) > 1:
            raise Unliftable("variables of two types are compared")
        kinds = (*compared, *compared)
    else:
        kinds = query.evidence.model.predicates[literal.predicate].types
    args: list[Argument] = []
    for arg, kind in zip(literal.args, kinds):
        if isinstance(arg, Const):
            args.append(number := query.evidence.domains[kind].index.get(arg.name, _NOBODY))
            if number != _NOBODY:
                constants.append((kind, number))
        else:
            args += variables_in(arg)
    return NumberedLiteral(literal.predicate, tuple(args), literal.positive, tuple(sorted(literal.some)))
