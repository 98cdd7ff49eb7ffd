"""Reading .mln files. Formulas that differ only in constants and weights are parsed once."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from lark import Token, Tree

from pymln.logic.constants import INTEGER, NAME
from pymln.logic.formulas import BUILTIN_FUNCTIONS, BUILTIN_PREDICATES, FUNCTION_TABLE_PREFIX
from pymln.logic.model import Model, Predicate
from pymln.support.errors import MLNError
from pymln.support.files import PathLike, read_text
from pymln.support.shell import log
from pymln.syntax.formula_reader import kind_of
from pymln.syntax.learned_reader import LearnedReader
from pymln.syntax.parsing import Snippet, plain_lines, without_comments
from pymln.syntax.shapes import CONSTANT, MAX_ARGUMENTS, Shape, read_shape, row_of, split_constants, split_weight

MAX_RANGE = 5_000_000  # over all the ranges of a model
MAX_INCLUDE_DEPTH = 50
MAX_INCLUDES = 1_000

_PLAIN_TYPE_SET = re.compile(rf"\s*({NAME.pattern})\s*=\s*\{{((?:\s*(?:{CONSTANT})\s*(?:,(?!\s*\}})|(?=\}})))++)\}}\s*")
_CARRIES_ON = ("^", "=>", "=", ",", "{", "(")
_CARRIED_ON = re.compile(r"\s*+(?:[,}^)]|<?=>)|\s++v\s++[^=]")
_WHOLE_LINE_COMMENT = re.compile(r"\n//.*")
_IN_COMMENT = "\x1f"  # a blank that ends a line whose break is inside a comment


def load_model(paths: Iterable[PathLike], base: Model | None = None) -> Model:
    reader = _Reader(base)
    for path in paths:
        reader.read(read_text(path), Path(path))
    return reader.finish()


def parse_model(text: str, base: Model | None = None) -> Model:
    reader = _Reader(base)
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
    if "/*" not in text:  # a learned file has a comment for every formula, and this way is much quicker
        text = _WHOLE_LINE_COMMENT.sub("\n", text)
    lines = without_comments(text, file, _IN_COMMENT).split("\n")
    first = last = -1
    unfinished = same_line = False
    for number, line in enumerate(lines):
        if not (bare := line.strip()):
            same_line = same_line and line.endswith(_IN_COMMENT)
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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A long file makes many small objects that stay. To search them for cycles would take a quarter of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Reader:
    def __init__(self, base: Model | None) -> None:
        base = base or Model()
        self.model = Model(
            dict(base.predicates),
            {kind: dict(names) for kind, names in base.constants.items()},
            {kind: dict(names) for kind, names in base.declared.items()},
            list(base.rules),
            list(base.evidence),
            list(base.utilities),
            list(base.files),
        )
        self.shapes: list[Shape] = []
        self.shape_of: dict[tuple, Shape] = {}
        self.order = count(1 + max((rule.rows[-1].order for rule in base.rules), default=-1))
        self.including: list[Path] = []  # the files being read, resolved
        self.in_ranges = 0

    def read(self, text: str, path: Path) -> None:
        self.including.append(path.resolve())
        self.model.files.append(str(path))
        with _collector_paused():
            for snippet in LearnedReader(self.model, self.order, text).others(_statements(text, str(path))):
                self._statement(snippet)
        self.including.pop()

    def finish(self) -> Model:
        for shape in self.shapes:
            self.model.rules.extend(rule.without_constant_slots() for rule in shape.rules)
        real_valued = self.model.real_valued()
        for rule in (*self.model.rules, *self.model.utilities):
            if numbers := rule.predicates() & real_valued:
                name = min(numbers)
                raise MLNError(f"{name} is a number in one formula, so it cannot be true or false here", rule.place)
        return self.model

    def _statement(self, snippet: Snippet) -> None:
        text = snippet.text
        if text.endswith("}") and (members := _PLAIN_TYPE_SET.fullmatch(text)):
            return self._add_to_type(members[1], re.findall(CONSTANT, members[2]))
        number, formula_text = split_weight(text)
        pieces, constants = split_constants(formula_text)
        key = (number and number.endswith("."), *pieces)
        if shape := self.shape_of.get(key):
            return shape.add(self.model, row_of(snippet, constants, number, next(self.order)))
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
            self._formula(snippet, key, constants, tree)

    def _formula(self, snippet: Snippet, key: tuple, constants: list[str], tree: Any) -> None:
        weight, utility, formula, period = tree.children
        shape = read_shape(self.model, snippet, tree)
        for kind, name in shape.constants:
            self.model.constants[kind][name] = None
        if utility:
            valued = read_shape(self.model, snippet, Tree("weighted", [None, utility, formula, None]), whole=True)
            valued.add(self.model, row_of(snippet, (), utility.removeprefix(":"), next(self.order)))
            self.model.utilities.extend(valued.rules)
            if not (weight or period):
                return
        shape.add(self.model, row_of(snippet, constants if shape.reusable else [], weight, next(self.order)))
        self.shapes.append(shape)
        if shape.reusable:
            self.shape_of[key] = shape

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
        path = _included_file(snippet, quoted)
        if path.resolve() in self.including:
            raise snippet.error(quoted, f"{name} includes itself")
        if path.suffix.lower() != ".db":
            return self.read(read_text(path), path)
        from pymln.syntax.db_reader import read_evidence

        self.model.files.append(str(path))
        self.model.evidence.append(read_evidence(read_text(path), str(path.absolute())))


def _included_file(snippet: Snippet, quoted: Token) -> Path:
    given, folder = Path(quoted[1:-1]), Path(snippet.file).parent
    with suppress(OSError):
        if found := next((path for path in (folder / given, given) if path.is_file()), None):
            return found
        moved = folder / given.name  # a model's text names its evidence in full, as it does not know its own folder
        if given.is_absolute() and given.suffix.lower() == ".db" and moved.is_file():
            log.warning(f"{snippet.place(quoted)}: {given} is gone, so {moved} is read in its place")
            return moved
    raise snippet.error(quoted, f"cannot find {quoted[1:-1]} beside this file or in the working directory")
