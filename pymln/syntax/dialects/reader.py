"""What the dialects' readers share. Each turns a statement into the tree that Alchemy's grammar would give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from lark import Token, Tree

from pymln.logic.constants import INTEGER
from pymln.logic.formulas import BUILTIN_PREDICATES, FUNCTION_TABLE_PREFIX
from pymln.logic.model import Predicate
from pymln.syntax.dialects.constructs import refuse_unsupported
from pymln.syntax.formula_reader import kind_of
from pymln.syntax.model_builder import ModelBuilder
from pymln.syntax.parsing import Snippet
from pymln.syntax.shapes import split_constants


class DialectReader(ABC):
    dialect: ClassVar[str]  # also the name of its grammar

    def __init__(self, builder: ModelBuilder) -> None:
        self.builder = builder

    def read(self, text: str, path: Path) -> None:
        with self.builder.reading(path):
            for snippet in self.statements(text, str(path)):
                self.statement(snippet)

    @abstractmethod
    def statements(self, text: str, file: str) -> Iterable[Snippet]: ...

    @abstractmethod
    def statement(self, snippet: Snippet) -> None: ...

    @abstractmethod
    def constant(self, word: str) -> str:
        """pymln's spelling of one of the dialect's constants."""

    @abstractmethod
    def formula(self, snippet: Snippet, tree: Any) -> tuple[Any, bool]:
        """The tree in Alchemy's terms, and whether its weight is undivided."""

    def parse(self, snippet: Snippet, start: int = 0) -> Any:
        refuse_unsupported(snippet, self.dialect)
        return snippet.parse(self.dialect, slice(start, None))

    def add_formula(self, snippet: Snippet, start: int = 0, weight: float | None = None, fixed: bool = False) -> None:
        """The one that begins at this offset."""
        pieces, words = split_constants(snippet.text[start:])
        key, constants = (self.dialect, weight is None, fixed, *pieces), list(map(self.constant, words))
        written = None if weight is None else Token("WEIGHT", repr(weight) + "." * fixed)
        if self.builder.add_known_formula(snippet, key, constants, written):
            return
        statement = self.parse(snippet, start)
        if statement.data != "statement":
            raise snippet.error(statement, "expected a formula here")
        tree, period = statement.children
        if weight is None and not period:
            raise snippet.error(tree, "a formula needs a weight before it, or a period after it")
        self._respell(tree)
        formula, whole = self.formula(snippet, tree)
        self.builder.add_formula(snippet, key, constants, Tree("weighted", [written, None, formula, period]), whole)

    def _respell(self, tree: Any) -> None:
        """Its constants, and its signs for "not equal"."""
        for node in tree.iter_subtrees() if isinstance(tree, Tree) else ():
            first = int(node.data == "call")  # a predicate's name stays
            node.children[first:] = map(self._respelt, node.children[first:])

    def _respelt(self, node: Any) -> Any:
        if kind_of(node) == "COMPARE" and node in ("<>", "=/="):
            return node.update(value="!=")
        if kind_of(node) not in ("NAME", "NUMBER", "CODE", "STRING") or node[0].islower():
            return node
        name = self.constant(str(node))
        return node.update("STRING" if name[0] == '"' else "NUMBER" if INTEGER.fullmatch(name) else "NAME", name)

    def declare(self, snippet: Snippet, call: Any, is_open: bool, marks: Sequence[str]) -> Predicate:
        """`marks` are the kinds of node in which a type may stand."""
        name, *args = call.children
        if name in BUILTIN_PREDICATES or name.startswith(FUNCTION_TABLE_PREFIX):
            raise snippet.error(name, f"pymln keeps the name {name} for itself; choose another")
        if odd := next((arg for arg in args if kind_of(arg) not in ("NAME", *marks)), None):
            raise snippet.error(odd, "expected a type here; a formula needs a weight before it, or a period after it")
        types = tuple(str(arg.children[0] if isinstance(arg, Tree) else arg) for arg in args)
        exclusive = tuple(axis for axis, arg in enumerate(args) if kind_of(arg) == "exclusive")
        predicate = Predicate(str(name), types, exclusive, snippet.place(name), is_open)
        if self.builder.model.predicates.get(name, predicate)._replace(place=predicate.place) != predicate:
            raise snippet.error(name, f"{name} is already declared otherwise; a formula needs a weight or a period")
        self.builder.declare(predicate)
        return predicate
