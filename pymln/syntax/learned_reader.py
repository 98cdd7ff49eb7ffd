"""Finding, in the clauses of a saved model, the formulas and `+` templates that they came from.

Comments name those, but only the visible lines say what a model means. So a comment counts only if the lines under it
are, but for their weights, just what the writer would put there. All other lines are ordinary statements.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from math import prod
from string import Formatter

import numpy as np

from pymln.logic.constants import NAME, SHORTEST_INTEGER, is_variable
from pymln.logic.formulas import Var, instantiate, substitute
from pymln.logic.model import Axes, Learned, LeftOut, Model, Row, Rule
from pymln.logic.parameters import MAX_COPIES, MAX_WEIGHT, clause_shares, clauses_vary_by_copy, without_copies
from pymln.syntax.parsing import STRING, Snippet
from pymln.syntax.shapes import Shape, lone_formula, placed, row_of, split_constants, split_weight
from pymln.syntax.writer import AXIS_MARK, CLAUSES_TITLE, TEMPLATE_MARK, taken_names, wording

_HEADING = re.compile(r"// (?:[-+.0-9e]+  (.+)|(.+\.))")  # of a learned formula, or of a hard one
_WEIGHT = r"[-+]?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_SOFT_LINE = re.compile(rf"\s*({_WEIGHT})\s+(.*)", re.DOTALL)
_FIXED_LINE = re.compile(rf"\s*({_WEIGHT})\.\s+(.*)", re.DOTALL)
_HARD_LINE = re.compile(r"\s*()(.*)", re.DOTALL)
_WORD = re.compile(rf'{STRING}|[^\s,()"]+')
_NAME_OR_INTEGER = re.compile(rf"{NAME.pattern}|{SHORTEST_INTEGER}")


class LearnedReader:
    def __init__(self, model: Model, order: Iterator[int], text: str) -> None:
        self._model, self._order, self._text = model, order, text
        self._shapes: dict[tuple, Shape | None] = {}
        self._formulas: dict[tuple, _Formula] = {}
        self._templates: list[_Template] = []
        self._current: _Template | None = None

    def others(self, snippets: Iterable[Snippet]) -> Iterator[Snippet]:
        """The statements that no comment accounts for. The rules of the rest are added to the model."""
        if CLAUSES_TITLE not in self._text:
            yield from snippets
            return
        lines, statements = self._text.split("\n"), list(snippets)
        starts = [number for number, line in enumerate(lines, 1) if line.startswith(TEMPLATE_MARK)][::-1]
        at = 0
        while at < len(statements):
            first = statements[at]
            while starts and starts[-1] < first.line:
                self._open_template(first.file, starts.pop(), lines)
            heading = _HEADING.fullmatch(lines[first.line - 2].rstrip()) if first.line > 1 else None
            taken = self._paragraph(heading[1] or heading[2], statements, at) if heading else 0
            if not taken:
                yield first
            at += taken or 1
        self._model.rules.extend(template.finished() for template in self._templates if template.in_use)
        self._model.rules.extend(formula.finished() for formula in self._formulas.values() if formula.rule.rows)

    def _open_template(self, file: str, line: int, lines: list[str]) -> None:
        snippet = Snippet(file, line, lines[line - 1].removeprefix(TEMPLATE_MARK))
        following = (lines[number] for number in range(line, len(lines)))
        met = _constants_met(takewhile(lambda text: text.startswith(AXIS_MARK), following))
        shape, self._current = lone_formula(self._model, snippet), None  # a comment may hold anything
        if not (shape and met) or prod(map(len, met.values())) > MAX_COPIES:
            return
        rule = shape.rules[0]
        if rule.plus and not rule.hard and met.keys() == set(rule.slots):
            row = row_of(snippet, (), split_weight(snippet.text)[0], next(self._order))
            rule = replace(rule, rows=[row], slots=tuple(met))
            self._current = _Template(self._model, rule, shape.constants, tuple(map(tuple, met.values())))
            self._templates.append(self._current)

    def _paragraph(self, heading: str, statements: list[Snippet], at: int) -> int:
        """Take in the formula that `heading` names, if its clauses start at `at`. Returns their number."""
        template = self._current
        copy = template and template.copy_named(heading)
        if template and copy and (taken := template.take(copy, statements, at)):
            return taken
        taken = self._take_formula(heading, statements, at)
        if template and copy and taken:
            template.in_use = True
        return taken

    def _take_formula(self, heading: str, statements: list[Snippet], at: int) -> int:
        first = statements[at]
        pieces, constants = split_constants(heading)
        if (key := tuple(pieces)) not in self._shapes:
            self._shapes[key] = lone_formula(self._model, first._replace(text=heading))
        if (shape := self._shapes[key]) and not shape.reusable and constants:
            key, constants = (heading,), []
            shape = lone_formula(self._model, first._replace(text=heading))
        if not shape or (shape.rules[0].plus and not shape.rules[0].hard):
            return 0
        fixed = bool(_FIXED_LINE.match(first.text))
        for same_as in _equalities(shape, constants):
            if not (formula := self._formulas.get((key, fixed, same_as))):
                formula = self._formulas[key, fixed, same_as] = _Formula(self._model, shape, fixed, same_as, first)
            if taken := formula.take(constants, statements, at, self._order):
                return taken
            if formula.clauses_vary:
                break
        return 0


def _equalities(shape: Shape, constants: list[str]) -> Iterator[tuple[int, ...]]:
    """For each constant, the first that it is taken to equal.

    Equal constants shorten a clause if the formula was converted alone, but not if it shared a rule, so both are tried.
    """
    if len(set(constants)) < len(constants):
        typed = list(zip(shape.slot_types, constants))
        yield tuple(map(typed.index, typed))
    yield tuple(range(len(constants)))


class _Clauses:
    """The lines that the writer gives each copy of a rule, and the weights found on them."""

    def __init__(self, model: Model, rule: Rule, shared: list[tuple[str, str]]) -> None:
        self._line = _HARD_LINE if rule.hard else _FIXED_LINE if rule.fixed else _SOFT_LINE
        self._texts = [text + "." * rule.hard for text in wording(rule, taken_names(model)).clauses]
        self._shared = [name for _, name in shared]
        slots = () if rule.plus and rule.hard else rule.slots  # a hard formula keeps its `+`
        types = [rule.types[slot] for slot in slots] + [kind for kind, _ in shared]
        self._domains = [model.constants[kind] for kind in types]
        self._weights: list[float] = []

    def take(self, constants: Sequence[str], statements: list[Snippet], at: int) -> int:
        """How many statements from `at` on are this copy: all its clauses, or none."""
        weights = []
        for line, text in zip(statements[at : at + len(self._texts)], self._texts):
            found = self._line.match(line.text)
            if not found or found[2] != text.format(*constants) or abs(weight := float(found[1] or 0)) > MAX_WEIGHT:
                return 0
            weights.append(weight)
        if len(weights) < len(self._texts):
            return 0
        self._weights += weights
        for domain, name in zip(self._domains, (*constants, *self._shared)):
            domain[name] = None
        return len(weights)

    def weights(self) -> np.ndarray:
        """float64[clause, copy]"""
        return np.array(self._weights).reshape(-1, len(self._texts)).T.copy()


class _Formula:
    """The paragraphs of one shape, in which each constant equals the one at its index in `same_as`."""

    def __init__(self, model: Model, shape: Shape, fixed: bool, same_as: tuple[int, ...], first: Snippet) -> None:
        rule = shape.rules[0]
        self._kept = sorted(set(same_as))
        if len(self._kept) < len(same_as):
            merged = {slot: Var(rule.slots[index]) for slot, index in zip(rule.slots, same_as)}
            formula, feature = instantiate(rule.formula, merged), rule.feature and substitute(rule.feature, merged)
            slots = tuple(rule.slots[index] for index in self._kept)
            rule = replace(rule, formula=formula, feature=feature, slots=slots, memo={})
        self._rows: list[Row] = []
        self.rule = replace(rule, rows=self._rows, fixed=fixed and not rule.hard)
        self._clauses = _Clauses(model, placed(self.rule, first), shape.shared_constants)
        self.clauses_vary = clauses_vary_by_copy(placed(shape.rules[0], first))

    def take(self, constants: list[str], statements: list[Snippet], at: int, order: Iterator[int]) -> int:
        distinct = constants if len(constants) == len(self._kept) else [constants[index] for index in self._kept]
        if taken := self._clauses.take(distinct, statements, at):
            self._rows.append(row_of(statements[at], distinct, None, next(order)))
        return taken

    def finished(self) -> Rule:
        learned = None if self.rule.hard else Learned((), self._clauses.weights())
        return replace(self.rule, learned=learned).without_constant_slots()


class _Template:
    """A `+` formula and its copies. Those that it has made, but that are not found whole, are left out."""

    def __init__(self, model: Model, rule: Rule, constants: list[tuple[str, str]], met: Axes) -> None:
        self._rule, self._met = without_copies(rule, met), met
        self._numbers = [{name: at for at, name in enumerate(names)} for names in met]
        self._heading = _as_pattern(wording(self._rule).formula)
        self._groups = [f"slot{index}" for index in range(len(met))]
        self._clauses = _Clauses(model, self._rule, constants)
        self._copies_stand_apart = clauses_vary_by_copy(rule)
        self._found: dict[tuple[str, ...], int] = {}  # the line of each copy
        self.in_use = not all(met)  # with all its lines, a user deletes the formula

    def copy_named(self, heading: str) -> tuple[str, ...] | None:
        match = self._heading.fullmatch(heading)
        copy = tuple(map(match.group, self._groups)) if match else None
        return copy if copy and all(map(dict.__contains__, self._numbers, copy)) else None

    def take(self, copy: tuple[str, ...], statements: list[Snippet], at: int) -> int:
        if self._copies_stand_apart or copy in self._found:
            return 0
        if taken := self._clauses.take(copy, statements, at):
            self._found[copy], self.in_use = statements[at].line, True
        return taken

    def finished(self) -> Rule:
        """Only the constants that visible lines name get weights, since only those belong to the model."""
        if not self._found:
            return self._rule
        places = [
            np.fromiter(map(numbers.__getitem__, column), np.int64)
            for numbers, column in zip(self._numbers, zip(*self._found))
        ]
        missing = np.ones(tuple(map(len, self._met)), bool)
        missing[tuple(places)] = False
        shown, indexes = zip(*(np.unique(column, return_inverse=True) for column in places))
        axes = tuple(tuple(map(names.__getitem__, at.tolist())) for names, at in zip(self._met, shown))
        weights = np.zeros((len(clause_shares(self._rule)), *map(len, axes)))
        weights[:, *indexes] = self._clauses.weights()
        left_out = LeftOut(self._met, missing) if missing.any() else None
        return replace(self._rule, learned=Learned(axes, weights), left_out=left_out, lines=self._found)


def _constants_met(lines: Iterable[str]) -> dict[str, dict[str, None]]:
    met: dict[str, dict[str, None]] = {}
    for line in lines:
        variable, _, names = line.removeprefix(AXIS_MARK).partition(":")
        met.setdefault(variable, {}).update(dict.fromkeys(filter(_is_constant, _WORD.findall(names))))
    return met


def _is_constant(word: str) -> bool:
    return word[0] == '"' or bool(_NAME_OR_INTEGER.fullmatch(word) and not is_variable(word))


def _as_pattern(format_string: str) -> re.Pattern[str]:
    """What the format string can give, with a group for each of its fields."""
    pattern, seen = "", set()
    for literal, field, _, _ in Formatter().parse(format_string):
        pattern += re.escape(literal)
        if field is not None:
            pattern += f"(?P=slot{field})" if field in seen else f"(?P<slot{field}>{_WORD.pattern})"
            seen.add(field)
    return re.compile(pattern)
