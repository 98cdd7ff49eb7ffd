"""Reading .mln files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from lark import Token

from pymln.logic.constants import INTEGER, NAME
from pymln.logic.formulas import BUILTIN_FUNCTIONS, BUILTIN_PREDICATES, FUNCTION_TABLE_PREFIX
from pymln.logic.model import Model, Predicate
from pymln.support.errors import MLNError
from pymln.support.files import PathLike, read_text
from pymln.syntax.dialects import model_reader, naming_dialects
from pymln.syntax.formula_reader import kind_of
from pymln.syntax.learned_reader import LearnedReader
from pymln.syntax.model_builder import ModelBuilder
from pymln.syntax.parsing import Snippet, plain_lines
from pymln.syntax.shapes import CONSTANT, split_constants, split_weight
from pymln.syntax.statements import statements

MAX_RANGE = 5_000_000  # over all the ranges of a model

_PLAIN_TYPE_SET = re.compile(rf"\s*({NAME.pattern})\s*=\s*\{{((?:\s*(?:{CONSTANT})\s*(?:,(?!\s*\}})|(?=\}})))++)\}}\s*")


def load_model(paths: Iterable[PathLike], base: Model | None = None, dialect: str | None = None) -> Model:
    return _read(((read_text(path), Path(path)) for path in paths), base, dialect)


def parse_model(text: str, base: Model | None = None, dialect: str | None = None, file: PathLike = "<model>") -> Model:
    return _read([(plain_lines(text), Path(file))], base, dialect)


def _read(sources: Iterable[tuple[str, Path]], base: Model | None, dialect: str | None) -> Model:
    builder = ModelBuilder(base)
    own_reader = _Reader(builder)
    other_reader = model_reader(dialect, builder)
    for text, path in sources:
        if other_reader and not _is_saved_from_dialect(text):
            other_reader.read(text, path)
        else:
            with naming_dialects("model"):
                own_reader.read(text, path)
    return builder.finish()


def _is_saved_from_dialect(text: str) -> bool:
    """Such a file is in pymln's own syntax, and says which predicates are open, as no dialect's file can."""
    return bool(re.search(r"^#(?:open|closed) ", text, re.MULTILINE))


def declarations_in(text: str, file: str) -> Iterator[Predicate]:
    """The statements that have the form of a predicate declaration, for a file that cannot be read as a model yet.

    Included files are not opened, and bad statements are left for `load_model` to report.
    """
    for snippet in statements(text, file):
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


class _Reader:
    def __init__(self, builder: ModelBuilder) -> None:
        self.builder, self.model = builder, builder.model
        self.in_ranges = 0

    def read(self, text: str, path: Path) -> None:
        with self.builder.reading(path):
            for snippet in LearnedReader(self.model, self.builder.order, text).others(statements(text, str(path))):
                self._statement(snippet)

    def _statement(self, snippet: Snippet) -> None:
        text = snippet.text
        if text.endswith("}") and (members := _PLAIN_TYPE_SET.fullmatch(text)):
            return self.builder.add_to_type(members[1], re.findall(CONSTANT, members[2]))
        number, formula_text = split_weight(text)
        pieces, constants = split_constants(formula_text)
        key = (number and number.endswith("."), *pieces)
        if self.builder.add_known_formula(snippet, key, constants, number):
            return
        tree = snippet.parse("mln")
        if tree.data != "weighted":
            readers: dict[str, Callable[..., None]] = {
                "include": self._include,
                "type_set": self._type_set,
                "function": self._function,
                "world": self._world,
            }
            return readers[tree.data](snippet, *tree.children)
        weight, utility, formula, period = tree.children
        if utility:
            self.builder.add_utility(snippet, utility, formula)
        if weight or period or not (utility or self._declaration(snippet, formula)):
            self.builder.add_formula(snippet, key, constants, tree)

    def _declaration(self, snippet: Snippet, tree: Any) -> bool:
        """Declare a predicate if the statement does that. Repeating a declaration word for word is harmless."""
        if (predicate := _as_declaration(snippet, tree)) is None:
            return False
        name = predicate.name
        if name in self.model.predicates:
            return bool(predicate.types) and self.model.predicates[name][:3] == predicate[:3]
        if FUNCTION_TABLE_PREFIX + name in self.model.predicates:
            raise MLNError(f"{name} is already declared as a function", predicate.place)
        self.builder.declare(predicate)
        return True

    def _function(self, snippet: Snippet, result: Token, name: Token, *args: Token) -> None:
        if name in BUILTIN_FUNCTIONS:
            raise snippet.error(name, f"{name} is a built-in function; choose another name")
        if name in self.model.predicates:
            raise snippet.error(result, f"unexpected '{result}' before the predicate {name}")
        table = Predicate(FUNCTION_TABLE_PREFIX + name, tuple(map(str, (result, *args))), (), snippet.place(name))
        if self.model.predicates.get(table.name, table).types != table.types:
            raise snippet.error(name, f"{name} is already declared with other types")
        self.builder.declare(table)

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
        self.builder.add_to_type(str(name), names)

    def _world(self, snippet: Snippet, directive: Token, *names: Token) -> None:
        for name in names:
            predicate = self.model.predicate(name, snippet.place(name))
            self.model.predicates[predicate.name] = predicate._replace(is_open=directive == "#open")

    def _include(self, snippet: Snippet, quoted: Token) -> None:
        name = quoted[1:-1]
        if name.endswith((".cpp", ".cc", ".h")):
            raise snippet.error(quoted, "predicates and functions written in C++ are not supported; list their values")
        path = self.builder.included_file(name, snippet.place(quoted))
        if path.suffix.lower() != ".db":
            return self.read(read_text(path), path)
        from pymln.syntax.db_reader import read_evidence

        self.model.files.append(str(path))
        self.model.evidence.append(read_evidence(read_text(path), str(path.absolute())))
