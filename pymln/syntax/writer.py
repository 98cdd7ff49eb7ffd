"""Writing formulas, models in Alchemy's layout, and evidence."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress, count, repeat
from math import inf, isnan
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pymln.logic.clauses import Clause, clause_form
from pymln.logic.constants import INTEGER, atom_text
from pymln.logic.database import STATE_OF_MARK, Database, Table
from pymln.logic.formulas import (
    ARITHMETIC,
    COMPARISONS,
    EQUALS,
    FUNCTION_TABLE_PREFIX,
    REAL_COMPARISONS,
    SQUARE,
    Apply,
    Atom,
    Compound,
    Const,
    Formula,
    Quantified,
    Term,
    Var,
    atoms_in,
    negation,
    variables_in,
)
from pymln.logic.model import Model, Row, Rule
from pymln.logic.parameters import clause_shares
from pymln.syntax.portable import portable, portable_clause

# Saved files hold these three, and `learned_reader.py` looks for them, so they never change.
CLAUSES_TITLE = "//formulas, each followed by its clauses"
TEMPLATE_MARK = "//template "
AXIS_MARK = "//  +"
_SIX_DIGITS, _ALL_DIGITS = "g", ""  # formats of a float
_CONSTANTS_PER_LINE = 10
_ROWS_PER_BATCH = 10_000
_BINDING = {"<=>": 1, "=>": 2, "v": 3, "^": 4, "!": 5}
_SIGNS = {EQUALS: EQUALS} | COMPARISONS | REAL_COMPARISONS
_SLOT = "\n"  # no name or string holds a line break, so it can mark where a copy's constants go
Names = Mapping[str, str]


def term_text(term: Term, names: Names, nested: bool = False) -> str:
    if not isinstance(term, Apply):
        return names.get(term.name, term.name) if isinstance(term, Var) else term.name
    if term.function == SQUARE:
        return f"({term_text(term.args[0], names, True)}^2)"
    if term.function not in ARITHMETIC:
        return _call(term.function, term.args, names)
    left, right = (term_text(arg, names, True) for arg in term.args)
    text = f"{left} {ARITHMETIC[term.function]} {right}"
    return f"({text})" if nested else text


def _call(name: str, args: tuple[Term, ...], names: Names) -> str:
    return f"{name}({','.join(term_text(arg, names) for arg in args)})" if args else name


def formula_text(formula: Formula, names: Names, binding: int = 0) -> str:
    """`binding` is how tightly the surroundings bind."""
    if isinstance(formula, Quantified):
        word = "EXIST" if formula.existential else "FORALL"
        variables = ",".join(names.get(name, name) for name in formula.variables)
        body = formula_text(formula.body, names, _BINDING["!"])  # Alchemy runs out of memory on a long bare one
        text, own = f"{word} {variables} {body}", 0
    elif isinstance(formula, Atom):
        if not (sign := _SIGNS.get(formula.predicate)):
            return _call(formula.predicate, formula.args, names)
        return f"({term_text(formula.args[0], names)} {sign} {term_text(formula.args[1], names)})"
    else:
        own = _BINDING[formula.op]
        parts = [formula_text(part, names, own + (formula.op != "!")) for part in formula.parts]
        text = f"!{parts[0]}" if formula.op == "!" else f" {formula.op} ".join(parts)
    return f"({text})" if own < binding else text


def rule_text(rule: Rule, names: Names, formula: Formula | None = None) -> str:
    """A rule's formula, or one of its clauses, with its real-valued factor and without its weight."""
    if rule.feature and rule.is_soft_evidence:
        return term_text(rule.feature, names)
    formula = formula or rule.formula
    if rule.whole:
        text = f"{{{formula_text(formula, names)}}}"
    elif rule.bracketed:
        text = f"[{formula_text(formula, names)}]"
    else:
        text = formula_text(formula, names, _BINDING["!"] if rule.feature else 0)
    return f"{text} * {_factor_text(rule.feature, names)}" if rule.feature else text


def _factor_text(feature: Term, names: Names) -> str:
    match feature:
        case Apply("minus", (Const("0"), Apply(function, (Apply("minus", (left, right)),)))) if function == SQUARE:
            return f"({term_text(left, names)} = {term_text(right, names)})"
    return term_text(feature, names, True)


def _disjunction(clause: Clause) -> Formula:
    atoms = [Atom(x.predicate, x.args) if x.positive else negation(Atom(x.predicate, x.args)) for x in clause]
    return Compound("v", tuple(atoms)) if len(atoms) > 1 else atoms[0]


def _portable_text(rule: Rule, formula: Formula, slots: Names, taken: Collection[str]) -> str:
    """With variables renamed a1, a2, ..., skipping the `taken` names, which Alchemy would not read as variables."""
    terms = [arg for atom in atoms_in(formula) for arg in atom.args] + ([rule.feature] if rule.feature else [])
    free = [name for name in variables_in(*terms) if name not in slots]
    numbered = (name for n in count(1) if (name := f"a{n}") not in taken)
    return rule_text(rule, dict(zip(free, numbered)) | dict(slots), portable(formula, slots))


def declaration_lines(model: Model) -> Iterator[str]:
    type_sets = [f"{kind} = {{{_members(list(names))}}}" for kind, names in model.declared.items() if names]
    predicates, functions = [], []
    for predicate in model.predicates.values():
        types = [kind + "!" * (index in predicate.exclusive) for index, kind in enumerate(predicate.types)]
        if predicate.is_function:
            functions.append(f"{types[0]} {predicate.name.removeprefix(FUNCTION_TABLE_PREFIX)}({','.join(types[1:])})")
        else:
            predicates.append(f"{predicate.name}({','.join(types)})" if types else predicate.name)
    for title, lines in (("type", type_sets), ("predicate", predicates), ("function", functions)):
        if lines:
            yield from (f"//{title} declarations", *lines, "")
    for directive, is_open in (("#open", True), ("#closed", False)):
        if names := [name for name, predicate in model.predicates.items() if predicate.is_open == is_open]:
            yield f"{directive} {{{', '.join(names)}}}\n"


def _members(names: list[str]) -> str:
    if len(names) > 3 and INTEGER.fullmatch(names[0]) and len(names[0]) < 18:
        first = int(names[0])
        if names == list(map(str, range(first, first + len(names)))):
            return f"{first}, ..., {names[-1]}"
    return ", ".join(names)


class Wording(NamedTuple):
    """Format strings, which take the constants of one copy."""

    formula: str
    clauses: list[str]  # the formula itself, respelt, if its clauses are tied


def wording(rule: Rule, taken: Collection[str] = ()) -> Wording:
    form = clause_form(rule)
    slots = _with_plus(rule) if rule.plus and not rule.learned else _as_fields(rule.slots)
    formulas = [rule.formula] if form.tied else [_disjunction(portable_clause(c)) for c, _ in form.items]
    clauses = [_format_string(_portable_text(rule, formula, slots, taken)) for formula in formulas]
    return Wording(_format_string(rule_text(rule, slots)), clauses)


def formula_format(formula: Formula, variables: Sequence[str]) -> str:
    """A format string, which takes a constant for each of these variables."""
    return _format_string(formula_text(formula, _as_fields(variables)))


def _as_fields(variables: Sequence[str]) -> Names:
    return {name: f"{_SLOT}{index}{_SLOT}" for index, name in enumerate(variables)}


def _format_string(text: str) -> str:
    pieces = text.replace("{", "{{").replace("}", "}}").split(_SLOT)
    return "".join(f"{{{piece}}}" if index % 2 else piece for index, piece in enumerate(pieces))


def _with_plus(rule: Rule) -> Names:
    return {slot: f"+{slot}" for slot in rule.slots}


def template_text(rule: Rule) -> str:
    return rule_text(rule, _with_plus(rule))


def taken_names(model: Model) -> set[str]:
    return {*model.constants, *model.predicates}


class Copy(NamedTuple):
    """A statement, or a learned copy of a `+` formula."""

    number: int  # its place among the rule's weights
    row: Row
    constants: tuple[str, ...]
    text: str
    weight: float  # inf if it is hard, and nan if it has none
    clause_weights: list[float]


def copies_of(rule: Rule) -> Iterator[Copy]:
    shares, formula = np.array(clause_shares(rule)), wording(rule).formula
    if rule.learned:
        table = rule.learned.weights.reshape(len(shares), -1).T + 0.0  # adding zero turns -0 into 0
        totals = table @ np.sign(shares) + 0.0
    else:
        totals = np.array([inf if rule.hard else row.weight for row in rule.rows])
        table = np.outer(totals, shares)
    rows = repeat(rule.rows[0]) if rule.plus else rule.rows
    entries = enumerate(zip(rows, rule.copies(rule.axes), totals.tolist(), table.tolist()))
    for number, (row, constants, total, weights) in compress(entries, rule.has_copy(rule.axes).tolist()):
        yield Copy(number, row, constants, formula.format(*constants), total, weights)


def model_lines(model: Model, folder: Path | None = None) -> Iterator[str]:
    """Learned and hard formulas as a comment followed by their clauses; the others as they were given.

    Included evidence that lies within `folder`, where the text will be kept, is named from there.
    """
    yield from declaration_lines(model)
    included = (Path(part.file) for database in model.evidence for part in database.parts)
    yield from (f'#include "{_named_from(folder, path)}"\n' for path in included)
    if any(rule.hard or rule.learned for rule in model.rules):
        yield f"{CLAUSES_TITLE}\n"
    paragraphs, taken = [], taken_names(model)
    # The weights of real-valued factors can cancel each other, and those of plain formulas, to many digits.
    digits = _ALL_DIGITS if any(rule.feature for rule in model.rules) else _SIX_DIGITS
    for rule in model.rules:
        last = clause_form(rule).existential
        paragraphs += [((last, row.order), "\n".join(lines) + "\n") for row, lines in _paragraphs(rule, taken, digits)]
    yield from (text for _, text in sorted(paragraphs, key=itemgetter(0)))
    yield from (f":{copy.weight!r}  {copy.text}\n" for rule in model.utilities for copy in copies_of(rule))


def _named_from(folder: Path | None, path: Path) -> str:
    real = path.parent.resolve() / path.name
    if folder and real.is_relative_to(folder.resolve()):
        return real.relative_to(folder.resolve()).as_posix()
    return str(path)


def _paragraphs(rule: Rule, taken: Collection[str], digits: str) -> Iterator[tuple[Row, list[str]]]:
    period, clauses = "." * rule.fixed, wording(rule, taken).clauses
    if rule.axes:
        yield rule.rows[0], list(_template_lines(rule))
    for _, row, constants, text, weight, weights in copies_of(rule):
        if rule.hard:
            yield row, [f"// {text}.", *(f"{clause.format(*constants)}." for clause in clauses)]
        elif rule.learned:
            lines = (f"{each:{digits}}{period}  {clause.format(*constants)}" for each, clause in zip(weights, clauses))
            yield row, [f"// {weight:{digits}}  {text}", *lines]
        else:
            yield row, [_as_given(rule, weight, text)]


def _as_given(rule: Rule, weight: float, text: str) -> str:
    return text if isnan(weight) else f"{weight!r}{'.' * rule.fixed}  {text}"


def _template_lines(rule: Rule) -> Iterator[str]:
    """What a learned `+` formula was, and the constants that it has met."""
    yield TEMPLATE_MARK + _as_given(rule, rule.rows[0].weight, template_text(rule))
    for slot, names in zip(rule.slots, rule.met()):
        for first in range(0, max(len(names), 1), _CONSTANTS_PER_LINE):
            yield f"{AXIS_MARK}{slot}: {', '.join(names[first : first + _CONSTANTS_PER_LINE])}".rstrip()


def weighted_formulas(model: Model) -> list[tuple[str, float]]:
    """The text of each formula or copy, in order, with its weight: inf if it is hard, and nan if it has none."""
    rules = (rule for rule in model.rules if not rule.is_soft_evidence)
    copies = [(copy.row.order, copy.text, copy.weight) for rule in rules for copy in copies_of(rule)]
    hard = {text for _, text, weight in copies if weight == inf}  # stating it again does not soften a formula
    return [(text, inf if text in hard else weight) for _, text, weight in sorted(copies, key=itemgetter(0))]


def weights_by_text(model: Model) -> dict[str, float]:
    """Statements with the same text add up."""
    weights: dict[str, float] = {}
    for text, weight in weighted_formulas(model):
        weights[text] = weights.get(text, 0.0) + weight
    return weights


def evidence_lines(database: Database) -> Iterator[str]:
    marks = {state: mark for mark, state in STATE_OF_MARK.items()}
    for part in (part for part in database.parts if part.tables):
        names = np.array(part.names, object)
        for table in part.tables:
            predicate, is_soft = table.about, table.is_soft
            function = predicate.removeprefix(FUNCTION_TABLE_PREFIX)
            for args, state, value in _rows(table, names):
                if function != predicate and len(args) > 1 and not marks[state] and isnan(value):
                    yield f"{args[0]} = {function}({','.join(args[1:])})"
                    continue
                literal = marks[state] + atom_text(predicate, args)
                yield literal if isnan(value) else f"{value!r} {literal}" if is_soft else f"{literal} {value!r}"


def _rows(table: Table, names: np.ndarray) -> Iterator[tuple[list[str], int, float]]:
    """In batches, so that the first few cost little."""
    values = np.full(len(table.state), np.nan) if table.value is None else table.value
    for first in range(0, len(values), _ROWS_PER_BATCH):
        rows = slice(first, first + _ROWS_PER_BATCH)
        yield from zip(names[table.args[rows]].tolist(), table.state[rows].tolist(), values[rows].tolist())
