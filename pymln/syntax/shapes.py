"""A formula with slots in place of its constants, which all the statements that differ only in those can share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from math import nan
from typing import Any, NamedTuple

from pymln.logic.clauses import MAX_CLAUSES, clause_form
from pymln.logic.constants import SHORTEST_INTEGER
from pymln.logic.formulas import (
    BUILTIN_PREDICATES,
    REAL_COMPARISONS,
    Apply,
    Atom,
    Formula,
    atoms_in,
    map_atoms,
    negation,
    numeric_atoms,
    subterms,
)
from pymln.logic.model import Model, Row, Rule
from pymln.logic.parameters import MAX_STARS, MAX_WEIGHT
from pymln.logic.variables import constant_slot
from pymln.logic.whole import is_junction, is_shallow
from pymln.support.errors import MLNError, Place
from pymln.syntax.formula_reader import FormulaReader
from pymln.syntax.parsing import STRING, Snippet, grammar

MAX_ARGUMENTS = 30  # and `+` variables: each is an axis of an array
_ALWAYS_DEFINED = {"plus", "minus", "times", "succ", "concat"}  # in a comparison, where any result will do

CONSTANT = rf"{STRING}|[A-Z][\w'-]*+|{SHORTEST_INTEGER}"
_CONSTANT_ARGUMENT = re.compile(rf"(?<=[(,])\s*+({CONSTANT})(?=\s*[,)])")


class Shape(NamedTuple):
    rules: list[Rule]  # one per choice of signs for the starred atoms; they share `rows`
    rows: list[Row]
    slot_types: list[str]
    constants: list[tuple[str, str]]  # (type, constant), as in the statement that it was read from
    shared_constants: list[tuple[str, str]]  # those that are not in slots
    reusable: bool  # if not, the constants stand in the formula itself

    def add(self, model: Model, row: Row) -> None:
        for kind, name in zip(self.slot_types, row.constants):
            model.constants[kind][name] = None
        self.rows.append(row)


@cache
def _weight_prefix() -> re.Pattern[str]:
    return re.compile(rf"\s*({grammar('mln').get_terminal('WEIGHT').pattern.to_regexp()})?\s*")


def split_weight(statement: str) -> tuple[str | None, str]:
    """The weight as written, with the period that fixes it, and the rest."""
    prefix: Any = _weight_prefix().match(statement)
    return prefix[1], statement[prefix.end() :]


def split_constants(formula: str) -> tuple[list[str], list[str]]:
    """The text around the constants that are arguments, and those constants."""
    pieces = _CONSTANT_ARGUMENT.split(formula)
    return pieces[::2], pieces[1::2]


def row_of(snippet: Snippet, constants: Sequence[str], weight: str | None, order: int) -> Row:
    place = Place(snippet.file, snippet.line, 1, snippet.text.partition("\n")[0])
    value = float(weight.removesuffix(".")) if weight else nan
    if abs(value) > MAX_WEIGHT:
        raise MLNError(f"a weight must be within ±{MAX_WEIGHT:g}; a final period makes a formula hard", place)
    return Row(tuple(constants), value, place, order)


def read_shape(model: Model, snippet: Snippet, statement: Any, whole: bool = False) -> Shape:
    """From the parse tree of a weighted formula. The shape has no rows yet, and the model stays as it is.

    With `whole`, the formula is read as if it stood in braces.
    """
    weight, utility, tree, period = statement.children
    if weight and period:
        raise snippet.error(period, "a formula has either a weight or a final period, not both")
    found = list(_CONSTANT_ARGUMENT.finditer(snippet.text))
    slot_at = {match.start(1): constant_slot(index) for index, match in enumerate(found)}
    reader = FormulaReader(model, snippet, tree, slot_at)
    whole = (whole or reader.whole) and not is_junction(reader.formula)
    is_deep = whole and not is_shallow(reader.formula)  # a slot would be one more argument of its derived predicates
    reusable = not (reader.plus or utility or is_deep) and all(slot in reader.types for slot in slot_at.values())
    if slot_at and not reusable:
        slot_at = {}
        reader = FormulaReader(model, snippet, tree, slot_at)
    if reader.stars > MAX_STARS:
        raise snippet.error(tree, f"a formula may have at most {MAX_STARS} starred atoms")
    if len(reader.plus) > MAX_ARGUMENTS:
        raise snippet.error(tree, f"a formula may have at most {MAX_ARGUMENTS} variables with a +")
    if reader.feature and period:
        raise snippet.error(period, "a formula with a real-valued factor cannot be hard")
    if whole and any(map(_may_be_undefined, atoms_in(reader.formula))):
        raise snippet.error(tree, "a whole formula or a utility with a function must be a clause or a conjunction")
    if is_deep and reader.feature:
        raise snippet.error(tree, "a whole formula this deep cannot have a real-valued factor")
    rows: list[Row] = []
    rules = [
        Rule(
            _with_signs(reader.formula, signs),
            reader.types,
            rows,
            slots=tuple(reader.plus or slot_at.values()),
            plus=bool(reader.plus),
            feature=reader.feature,
            hard=bool(period),
            fixed=bool(weight and weight.endswith(".")),
            bracketed=reader.bracketed,
            whole=whole,
        )
        for signs in product((True, False), repeat=reader.stars)
    ]
    if reader.stars and len(rules) * len(clause_form(placed(rules[0], snippet)).items) > MAX_CLAUSES:
        raise snippet.error(tree, f"the starred copies of this formula exceed {MAX_CLAUSES:,} clauses")
    slot_types = [reader.types[slot] for slot in slot_at.values()]
    shared = Counter(reader.constants) - Counter(zip(slot_types, (match[1] for match in found)))
    return Shape(rules, rows, slot_types, reader.constants, list(shared), reusable)


def _may_be_undefined(atom: Atom) -> bool:
    """Where a function has no value, only the clauses that hold it would be dropped, and not the whole formula."""
    if atom.predicate in REAL_COMPARISONS:
        return any(isinstance(arg, Apply) for number in numeric_atoms(*atom.args) for arg in number.args)
    functions = {term.function for term in subterms(*atom.args) if isinstance(term, Apply)}
    return bool(functions - _ALWAYS_DEFINED if atom.predicate in BUILTIN_PREDICATES else functions)


def placed(rule: Rule, snippet: Snippet) -> Rule:
    """A rule that has no rows yet, with one that lets an error name its line."""
    return replace(rule, rows=[row_of(snippet, (), None, 0)])


def _with_signs(formula: Formula, signs: tuple[bool, ...]) -> Formula:
    remaining = iter(signs)

    def signed(atom: Atom) -> Formula:
        plain = Atom(atom.predicate, atom.args)
        return negation(plain) if atom.starred and not next(remaining) else plain

    return map_atoms(formula, signed) if signs else formula


def lone_formula(model: Model, snippet: Snippet) -> Shape | None:
    """None unless the text is one sound formula without a star or a utility. The model stays as it is."""
    try:
        tree = snippet.parse("mln")
        if tree.data != "weighted" or tree.children[1]:
            return None
        shape = read_shape(model, snippet, tree)
        row_of(snippet, (), tree.children[0], 0)
        clause_form(placed(shape.rules[0], snippet))
    except MLNError:
        return None
    return shape if len(shape.rules) == 1 else None
