"""Reading .mln files. Formulas that differ only in constants and weights are parsed once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count, product
from math import isinf, nan
from pathlib import Path
from typing import Any, NamedTuple

from lark import Token

from pymln.logic.clauses import MAX_CLAUSES, clause_form
from pymln.logic.constants import INTEGER, NAME, SHORTEST_INTEGER
from pymln.logic.formulas import (
    BUILTIN_FUNCTIONS,
    BUILTIN_PREDICATES,
    FUNCTION_TABLE_PREFIX,
    Atom,
    Formula,
    map_atoms,
    negation,
)
from pymln.logic.model import Model, Predicate, Row, Rule
from pymln.logic.variables import constant_slot
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, read_text
from pymln.syntax.formula_reader import FormulaReader, kind_of
from pymln.syntax.parsing import STRING, Snippet, grammar, plain_lines, without_comments

MAX_RANGE = 5_000_000  # over all the ranges of a model
MAX_ARGUMENTS = 30  # and `+` variables: each is an axis of an array
MAX_STARS = 12
MAX_INCLUDE_DEPTH = 50
MAX_INCLUDES = 1_000
MAX_WEIGHT = 1e15

_CONSTANT = rf"{STRING}|[A-Z][\w'-]*+|{SHORTEST_INTEGER}"
_CONSTANT_ARGUMENT = re.compile(rf"(?<=[(,])\s*+({_CONSTANT})(?=\s*[,)])")
_PLAIN_TYPE_SET = re.compile(
    rf"\s*({NAME.pattern})\s*=\s*\{{((?:\s*(?:{_CONSTANT})\s*(?:,(?!\s*\}})|(?=\}})))++)\}}\s*"
)
_CARRIES_ON = ("^", "=>", "=", ",", "{", "(")
_CARRIED_ON = re.compile(r"\s*+(?:[,{}^)]|<?=>)|\s++v\s++[^=]")
_IN_COMMENT = "\x1f"  # a blank that ends a line whose break is inside a comment


class _Shape(NamedTuple):
    rules: list[Rule]  # one per choice of signs for the starred atoms; they share `rows`
    rows: list[Row]
    slot_types: list[str]


def load_model(paths: Iterable[PathLike], base: Model | None = None) -> Model:
    reader = _Reader(base)
    for path in paths:
        reader.read(read_text(path), Path(path))
    return reader.finish()


def parse_model(text: str) -> Model:
    reader = _Reader(None)
    reader.read(plain_lines(text), Path("<model>"))
    return reader.finish()


def declarations_in(text: str, file: str) -> Iterator[Predicate]:
    """The statements that have the form of a predicate declaration, for a file that cannot be read as a model yet.

    Included files are not opened, and bad statements are left for `load_model` to report.
    """
    for snippet in _statements(text, file):
        if not NAME.match(snippet.text.lstrip()) or snippet.text.count("(") > 1:  # spares parsing the formulas
            continue
        try:
            tree = snippet.parse("mln")
        except MLNError:
            continue
        if tree.data == "weighted":
            weight, utility, formula, period = tree.children
            if not (weight or utility or period) and (predicate := _as_declaration(snippet, formula)):
                yield predicate


def _as_declaration(snippet: Snippet, tree: Any) -> Predicate | None:
    """The predicate that a formula would declare, if it were the first to use the name."""
    if kind_of(tree) not in ("call", "NAME"):
        return None
    name, *args = getattr(tree, "children", [tree])
    marked = tuple(index for index, arg in enumerate(args) if kind_of(arg) == "exclusive")
    types = [arg.children[0] if index in marked else arg for index, arg in enumerate(args)]
    if name in BUILTIN_PREDICATES or any(kind_of(kind) != "NAME" for kind in types):
        return None
    return Predicate(str(name), tuple(map(str, types)), marked, snippet.place(name))


def _statements(text: str, file: str) -> Iterator[Snippet]:
    lines = without_comments(text, file, _IN_COMMENT).split("\n")
    first = last = -1
    unfinished = same_line = False
    for number, line in enumerate(lines):
        if not (bare := line.strip()):
            same_line &= line.endswith(_IN_COMMENT)
            continue
        if not (unfinished or same_line or (first >= 0 and _CARRIED_ON.match(line))):
            if first >= 0:
                yield Snippet(file, first + 1, "\n".join(lines[first : last + 1]).rstrip())
            first = number
        last, same_line = number, line.endswith(_IN_COMMENT)
        # A final `v` is a variable after an operator, and otherwise the connective.
        dangling_or = bare.endswith((" v", "\tv", ")v")) and bare[:-1].rstrip()[-1] not in "=<>+-*/%"
        unfinished = dangling_or or bare.endswith(_CARRIES_ON)
    if first >= 0:
        yield Snippet(file, first + 1, "\n".join(lines[first : last + 1]).rstrip())


class _Reader:
    def __init__(self, base: Model | None) -> None:
        base = base or Model()
        self.model = Model(
            dict(base.predicates),
            {kind: dict(names) for kind, names in base.constants.items()},
            {kind: dict(names) for kind, names in base.declared.items()},
            list(base.rules),
            list(base.evidence),
            dict(base.utilities),
            list(base.files),
        )
        self.shapes: list[_Shape] = []
        self.shape_of: dict[tuple, _Shape] = {}
        self.order = count(1 + max((rule.rows[-1].order for rule in base.rules), default=-1))
        self.including: list[Path] = []  # the files being read, resolved
        self.in_ranges = 0
        self.weight = re.compile(rf"\s*({grammar('mln').get_terminal('WEIGHT').pattern.to_regexp()})?")

    def read(self, text: str, path: Path) -> None:
        self.including.append(path.resolve())
        self.model.files.append(str(path))
        for snippet in _statements(text, str(path)):
            self._statement(snippet)
        self.including.pop()

    def finish(self) -> Model:
        for shape in self.shapes:
            self.model.rules.extend(rule.without_constant_slots() for rule in shape.rules)
        real_valued = self.model.real_valued()
        for rule in self.model.rules:
            if numbers := rule.predicates() & real_valued:
                name = min(numbers)
                raise MLNError(f"{name} is a number in one formula, so it cannot be true or false here", rule.place)
        return self.model

    def _statement(self, snippet: Snippet) -> None:
        text = snippet.text
        if text.endswith("}") and (members := _PLAIN_TYPE_SET.fullmatch(text)):
            return self._add_to_type(members[1], re.findall(_CONSTANT, members[2]))
        prefix: Any = self.weight.match(text)
        pieces = _CONSTANT_ARGUMENT.split(text[prefix.end() :])
        key = (prefix[1] and prefix[1].endswith("."), *pieces[::2])
        if shape := self.shape_of.get(key):
            for kind, name in zip(shape.slot_types, pieces[1::2]):
                self.model.constants[kind][name] = None
            return shape.rows.append(self._row(snippet, pieces[1::2], prefix[1]))
        tree = snippet.parse("mln")
        if tree.data != "weighted":
            readers: dict[str, Callable[..., None]] = {
                "include": self._include,
                "type_set": self._type_set,
                "function": self._function,
            }
            return readers[tree.data](snippet, *tree.children)
        weight, utility, formula, period = tree.children
        if weight or utility or period or not self._declaration(snippet, formula):
            self._formula(snippet, key, *tree.children)

    def _row(self, snippet: Snippet, constants: list[str], weight: str | None) -> Row:
        text = snippet.text
        place = Place(snippet.file, snippet.line, 1, text.partition("\n")[0])
        value = float(weight.removesuffix(".")) if weight else nan
        if isinf(value) or abs(value) > MAX_WEIGHT:
            raise MLNError(f"a weight must be within ±{MAX_WEIGHT:g}; a final period makes a formula hard", place)
        return Row(tuple(constants), value, place, next(self.order))

    def _formula(self, snippet: Snippet, key: tuple, weight: Any, utility: Any, tree: Any, period: Any) -> None:
        if weight and period:
            raise snippet.error(period, "a formula has either a weight or a final period, not both")
        found = list(_CONSTANT_ARGUMENT.finditer(snippet.text))
        slot_at = {match.start(1): constant_slot(index) for index, match in enumerate(found)}
        reader = FormulaReader(self.model, snippet, tree, slot_at)
        reusable = not reader.plus and not utility and all(slot in reader.types for slot in slot_at.values())
        if slot_at and not reusable:
            found, slot_at = [], {}
            reader = FormulaReader(self.model, snippet, tree, slot_at)
        if reader.stars > MAX_STARS:
            raise snippet.error(tree, f"a formula may have at most {MAX_STARS} starred atoms")
        if len(reader.plus) > MAX_ARGUMENTS:
            raise snippet.error(tree, f"a formula may have at most {MAX_ARGUMENTS} variables with a +")
        if reader.feature and period:
            raise snippet.error(period, "a formula with a real-valued factor cannot be hard")
        for kind, name in reader.constants:
            self.model.constants[kind][name] = None
        if utility:
            self.model.utilities[snippet.place(utility)] = snippet.text[utility.start_pos :]
            if not weight:
                return
        rows = [self._row(snippet, [match[1] for match in found], weight)]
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
            )
            for signs in product((True, False), repeat=reader.stars)
        ]
        if reader.stars and len(rules) * len(clause_form(rules[0]).items) > MAX_CLAUSES:
            raise snippet.error(tree, f"the starred copies of this formula exceed {MAX_CLAUSES:,} clauses")
        self.shapes.append(_Shape(rules, rows, [reader.types[slot] for slot in slot_at.values()]))
        if reusable:
            self.shape_of[key] = self.shapes[-1]

    def _declaration(self, snippet: Snippet, tree: Any) -> bool:
        """Declare a predicate if the statement does that. Repeating a declaration word for word is harmless."""
        if (predicate := _as_declaration(snippet, tree)) is None:
            return False
        name = predicate.name
        if name in self.model.predicates:
            return bool(predicate.types) and self.model.predicates[name][:3] == predicate[:3]
        if FUNCTION_TABLE_PREFIX + name in self.model.predicates:
            raise MLNError(f"{name} is already declared as a function", predicate.place)
        self._declare(predicate)
        return True

    def _function(self, snippet: Snippet, result: Token, name: Token, *args: Token) -> None:
        if name in BUILTIN_FUNCTIONS:
            raise snippet.error(name, f"{name} is a built-in function; choose another name")
        if name in self.model.predicates:
            raise snippet.error(result, f"unexpected '{result}' before the predicate {name}")
        table = Predicate(FUNCTION_TABLE_PREFIX + name, tuple(map(str, (result, *args))), (), snippet.place(name))
        if self.model.predicates.get(table.name, table).types != table.types:
            raise snippet.error(name, f"{name} is already declared with other types")
        self._declare(table)

    def _declare(self, predicate: Predicate) -> None:
        if len(predicate.types) > MAX_ARGUMENTS:
            raise MLNError(f"a declaration may have at most {MAX_ARGUMENTS} arguments", predicate.place)
        if predicate.is_function and (len(predicate.types) < 2 or predicate.exclusive):
            raise MLNError(f"names that start with {FUNCTION_TABLE_PREFIX} are kept for functions", predicate.place)
        self.model.predicates[predicate.name] = predicate
        for kind in predicate.types:
            self.model.constants.setdefault(kind, {})

    def _type_set(self, snippet: Snippet, name: Token, *members: Token) -> None:
        names: Iterable[str]
        if dots := next((member for member in members if member == "..."), None):
            if len(members) != 3 or not all(map(INTEGER.fullmatch, members[::2])) or max(map(len, members)) > 18:
                raise snippet.error(dots, "a range is written {1, ..., 10}, with integers of at most 18 digits")
            first, last = int(members[0]), int(members[2])
            if last < first:
                raise snippet.error(dots, "a range must run upwards")
            self.in_ranges += last + 1 - first
            if self.in_ranges > MAX_RANGE:
                raise snippet.error(dots, f"the ranges of a model may hold at most {MAX_RANGE:,} integers in all")
            names = map(str, range(first, last + 1))
        else:
            names = [snippet.constant(member) for member in members if member is not None]
        self._add_to_type(str(name), names)

    def _add_to_type(self, kind: str, names: Iterable[str]) -> None:
        members = dict.fromkeys(names)
        self.model.constants.setdefault(kind, {}).update(members)
        self.model.declared.setdefault(kind, {}).update(members)

    def _include(self, snippet: Snippet, quoted: Token) -> None:
        name = quoted[1:-1]
        if name.endswith((".cpp", ".cc", ".h")):
            raise snippet.error(quoted, "predicates and functions written in C++ are not supported; list their values")
        if len(self.including) > MAX_INCLUDE_DEPTH or len(self.model.files) > MAX_INCLUDES:
            raise snippet.error(quoted, f"more than {MAX_INCLUDE_DEPTH} nested or {MAX_INCLUDES:,} included files")
        try:
            path = next(p for p in (Path(snippet.file).parent / name, Path(name)) if p.is_file())
        except (StopIteration, OSError):
            raise snippet.error(quoted, f"cannot find {name} beside this file or in the working directory") from None
        if path.resolve() in self.including:
            raise snippet.error(quoted, f"{name} includes itself")
        if path.suffix.lower() != ".db":
            return self.read(read_text(path), path)
        from pymln.syntax.db_reader import read_evidence

        self.model.files.append(str(path))
        self.model.evidence.append(read_evidence(read_text(path), str(path.absolute())))


def _with_signs(formula: Formula, signs: tuple[bool, ...]) -> Formula:
    remaining = iter(signs)

    def signed(atom: Atom) -> Formula:
        plain = Atom(atom.predicate, atom.args)
        return negation(plain) if atom.starred and not next(remaining) else plain

    return map_atoms(formula, signed) if signs else formula
