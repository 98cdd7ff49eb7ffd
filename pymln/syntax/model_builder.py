"""Building a model, in any dialect. Formulas that differ only in constants and weights share a shape."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from lark import Token, Tree

from pymln.logic.formulas import FUNCTION_TABLE_PREFIX
from pymln.logic.model import Model, Predicate
from pymln.support.errors import MLNError, Place
from pymln.support.shell import log
from pymln.syntax.parsing import Snippet
from pymln.syntax.shapes import MAX_ARGUMENTS, Shape, read_shape, row_of

MAX_INCLUDE_DEPTH = 50
MAX_INCLUDES = 1_000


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


class ModelBuilder:
    """A formula's `key` is what it shares with those of the same shape, and `constants` are its own."""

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
        self.order = count(1 + max((rule.rows[-1].order for rule in base.rules), default=-1))
        self._shapes: list[Shape] = []
        self._shape_of: dict[tuple, Shape] = {}
        self._including: list[Path] = []  # the files being read, resolved

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        self._including.append(path.resolve())
        self.model.files.append(str(path))
        with _collector_paused():
            yield
        self._including.pop()

    def finish(self) -> Model:
        for shape in self._shapes:
            self.model.rules.extend(rule.without_constant_slots() for rule in shape.rules)
        real_valued = self.model.real_valued()
        for rule in (*self.model.rules, *self.model.utilities):
            if numbers := rule.predicates() & real_valued:
                name = min(numbers)
                raise MLNError(f"{name} is a number in one formula, so it cannot be true or false here", rule.place)
        return self.model

    def declare(self, predicate: Predicate) -> None:
        if len(predicate.types) > MAX_ARGUMENTS:
            raise MLNError(f"a declaration may have at most {MAX_ARGUMENTS} arguments", predicate.place)
        if predicate.is_function and (len(predicate.types) < 2 or predicate.exclusive):
            raise MLNError(f"names that start with {FUNCTION_TABLE_PREFIX} are kept for functions", predicate.place)
        self.model.predicates[predicate.name] = predicate
        for kind in predicate.types:
            self.model.constants.setdefault(kind, {})

    def add_to_type(self, kind: str, names: Iterable[str]) -> None:
        members = dict.fromkeys(names)
        self.model.constants.setdefault(kind, {}).update(members)
        self.model.declared.setdefault(kind, {}).update(members)

    def add_known_formula(self, snippet: Snippet, key: tuple, constants: list[str], weight: str | None) -> bool:
        """False if its shape is new, so that it has to be parsed."""
        if shape := self._shape_of.get(key):
            shape.add(self.model, row_of(snippet, constants, weight, next(self.order)))
        return shape is not None

    def add_formula(self, snippet: Snippet, key: tuple, constants: list[str], tree: Any, whole: bool = False) -> None:
        """From the tree of a `weighted` statement."""
        shape = self._read(snippet, tree, whole)
        shape.add(self.model, row_of(snippet, constants if shape.reusable else [], tree.children[0], next(self.order)))
        self._shapes.append(shape)
        if shape.reusable:
            self._shape_of[key] = shape

    def add_utility(self, snippet: Snippet, utility: Token, formula: Any) -> None:
        shape = self._read(snippet, Tree("weighted", [None, utility, formula, None]), whole=True)
        shape.add(self.model, row_of(snippet, (), utility.removeprefix(":"), next(self.order)))
        self.model.utilities.extend(shape.rules)

    def _read(self, snippet: Snippet, tree: Any, whole: bool) -> Shape:
        shape = read_shape(self.model, snippet, tree, whole)
        for kind, name in shape.constants:
            self.model.constants[kind][name] = None
        return shape

    def included_file(self, name: str, place: Place) -> Path:
        """For an `#include` at this place."""
        if len(self._including) > MAX_INCLUDE_DEPTH or len(self.model.files) > MAX_INCLUDES:
            raise MLNError(f"more than {MAX_INCLUDE_DEPTH} nested or {MAX_INCLUDES:,} included files", place)
        path = _found(name, place)
        if path.resolve() in self._including:
            raise MLNError(f"{name} includes itself", place)
        return path


def _found(name: str, place: Place) -> Path:
    given, folder = Path(name), Path(place.file).parent
    with suppress(OSError):
        if found := next((path for path in (folder / given, given) if path.is_file()), None):
            return found
        moved = folder / given.name  # a model's text names its evidence in full, as it does not know its own folder
        if given.is_absolute() and given.suffix.lower() == ".db" and moved.is_file():
            log.warning(f"{place}: {given} is gone, so {moved} is read in its place")
            return moved
    raise MLNError(f"cannot find {name} beside this file or in the working directory", place)
