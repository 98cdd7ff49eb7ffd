"""A model: declarations, constants and weighted formulas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pymln.logic.database import SOFT_MARK, Database
from pymln.logic.formulas import (
    BUILTIN_PREDICATES,
    FUNCTION_TABLE_PREFIX,
    Apply,
    Atom,
    Compound,
    Const,
    Formula,
    Term,
    atoms_in,
    compared_predicates,
    instantiate,
    numeric_atoms,
    substitute,
)
from pymln.logic.whole import is_shallow
from pymln.support.errors import MLNError, Place, suggestion

LOG_FACTORS_PREFIX = "soft evidence on "  # and a predicate's name: the real-valued table that soft evidence becomes
DERIVED_PREFIX = "subformula "  # and a number: a predicate that stands for a part of a formula
Axes = tuple[tuple[str, ...], ...]  # some constants for each `+` variable


class Predicate(NamedTuple):
    name: str
    types: tuple[str, ...]
    exclusive: tuple[int, ...] = ()  # the arguments marked with `!`
    place: Place | None = None
    is_open: bool | None = None  # if the model says so; otherwise evidence about it closes it

    @property
    def is_function(self) -> bool:
        """A function is stored as its table, whose first argument is the result."""
        return self.name.startswith(FUNCTION_TABLE_PREFIX)

    @property
    def is_derived(self) -> bool:
        return self.name.startswith(DERIVED_PREFIX)

    @property
    def block_axes(self) -> tuple[int, ...]:
        """The arguments not marked with `!`: the atoms of a block agree on these."""
        return tuple(axis for axis in range(len(self.types)) if axis not in self.exclusive)


class Row(NamedTuple):
    """One statement of a model file."""

    constants: tuple[str, ...]  # for the rule's slots
    weight: float  # nan if none was given
    place: Place
    order: int  # position among the model's formulas


class Learned(NamedTuple):
    axes: Axes  # the constants that have weights
    weights: np.ndarray  # float64[clause, *copies]; one clause if tied; copies are `axes`, or else the rows


class LeftOut(NamedTuple):
    """Copies that a learned `+` rule does not make again: they were removed, or have become rules of their own."""

    axes: Axes
    mask: np.ndarray  # bool[*axes]

    def among(self, axes: Axes) -> np.ndarray:
        """The mask for other constants."""
        places = []
        for own, other in zip(self.axes, axes):
            index = {name: at for at, name in enumerate(own)}
            places.append(np.array([index.get(name, len(own)) for name in other], np.int64))
        return np.pad(self.mask, (0, 1))[np.ix_(*places)]


def joined_axes(first: Iterable[Iterable[str]], second: Iterable[Iterable[str]]) -> Axes:
    return tuple(tuple(dict.fromkeys((*old, *new))) for old, new in zip(first, second))


@dataclass(frozen=True, eq=False)
class Rule:
    """A formula shape and its copies. A copy gives a constant to each of the variables in `slots`.

    With `plus`, there is one row, and a copy for every combination of constants. Otherwise each row is a copy.
    """

    formula: Formula
    types: Mapping[str, str]  # variable -> type
    rows: Sequence[Row]
    slots: tuple[str, ...] = ()
    plus: bool = False
    feature: Term | None = None  # the real-valued factor
    hard: bool = False
    fixed: bool = False
    bracketed: bool = False
    whole: bool = False  # its weight is not divided among clauses: it counts once for each true grounding
    is_utility: bool = False  # it stands among the rules only to be counted for a decision
    flat: Formula | None = None  # what is grounded in place of a deep whole formula
    learned: Learned | None = None
    left_out: LeftOut | None = None  # their weights are 0, and stay so
    lines: Mapping[tuple[str, ...], int] = field(default_factory=dict, repr=False)  # of `+` copies in a learned file
    memo: dict[str, Any] = field(default_factory=dict, repr=False)  # clause form, shared with re-weighted copies

    @property
    def place(self) -> Place:
        return self.rows[0].place

    @property
    def is_soft_evidence(self) -> bool:
        """Whether it stands for statements of the evidence, and not for a formula of the user's."""
        return isinstance(self.feature, Apply) and self.feature.function.startswith(LOG_FACTORS_PREFIX)

    @property
    def is_deep(self) -> bool:
        """Whether it has no clause form until its inner parts have predicates of their own."""
        return self.whole and not self.flat and not is_shallow(self.formula)

    @property
    def is_definition(self) -> bool:
        """Whether it says what a derived predicate stands for."""
        match self.formula:
            case Compound("<=>", (Atom(name), _)):
                return name.startswith(DERIVED_PREFIX)
        return False

    def predicates(self) -> set[str]:
        if "predicates" not in self.memo:
            atoms = (atom for formula in (self.formula, self.flat) if formula for atom in atoms_in(formula))
            self.memo["predicates"] = {atom.predicate for atom in atoms} - BUILTIN_PREDICATES
        return self.memo["predicates"]

    def real_valued(self) -> set[str]:
        if "real valued" not in self.memo:
            in_factor = {atom.function for atom in numeric_atoms(self.feature)}
            self.memo["real valued"] = in_factor | compared_predicates(self.formula)
        return self.memo["real valued"]

    @property
    def axes(self) -> Axes:
        """Empty unless this is a `+` rule whose copies have learned weights."""
        return self.learned.axes if self.learned else ()

    def row_of(self, copy: tuple[str, ...]) -> Row:
        """The statement that a `+` copy stems from: its own line, if it was read from a learned file."""
        row = self.rows[0]
        return row._replace(place=Place(row.place.file, self.lines[copy], 1)) if copy in self.lines else row

    def copies(self, axes: Axes) -> Iterator[tuple[str, ...]]:
        """The constants of each copy that has a place among the weights."""
        return product(*axes) if axes else (row.constants for row in self.rows)

    def has_copy(self, axes: Axes) -> np.ndarray:
        """For each of `copies`, whether it is not left out."""
        if self.left_out:
            return ~self.left_out.among(axes).ravel()
        return np.ones(prod(map(len, axes)) if axes else len(self.rows), bool)

    def met(self) -> Axes:
        """The constants for which this learned `+` rule has made its copies."""
        return joined_axes(self.left_out.axes, self.axes) if self.left_out else self.axes

    def leaving_out(self, more: LeftOut) -> Rule:
        """This learned `+` rule less some copies."""
        assert self.learned
        axes = joined_axes(self.met(), more.axes)
        mask = more.among(axes) | ~self.has_copy(axes).reshape(tuple(map(len, axes)))
        left_out = LeftOut(axes, mask)
        weights = np.where(left_out.among(self.axes), 0.0, self.learned.weights)
        return replace(self, learned=Learned(self.axes, weights), left_out=left_out)

    def bound(self, constants: Mapping[str, str], rows: Sequence[Row]) -> Rule:
        """This rule with some slots filled for good; `rows` hold the constants of the others."""
        values = {slot: Const(name) for slot, name in constants.items()}
        slots = tuple(slot for slot in self.slots if slot not in values)
        return replace(
            self,
            formula=instantiate(self.formula, values),
            feature=self.feature and substitute(self.feature, values),
            rows=rows,
            slots=slots,
            plus=self.plus and bool(slots),
            left_out=None,
            memo={},
        )

    def without_constant_slots(self) -> Rule:
        """This rule with the slots filled on which all rows agree. Grounding needs a lone row to have no slots."""
        if self.plus or not self.slots:
            return self
        varies = [len(set(column)) > 1 for column in zip(*(row.constants for row in self.rows))]
        if all(varies):
            return self
        same = {slot: name for slot, name, differs in zip(self.slots, self.rows[0].constants, varies) if not differs}
        kept = [index for index, differs in enumerate(varies) if differs]
        return self.bound(same, [Row(tuple(row.constants[index] for index in kept), *row[1:]) for row in self.rows])


@dataclass(frozen=True, eq=False)
class Model:
    predicates: dict[str, Predicate] = field(default_factory=dict)
    constants: dict[str, dict[str, None]] = field(default_factory=dict)  # type -> ordered set, from sets and formulas
    declared: dict[str, dict[str, None]] = field(default_factory=dict)  # those of `constants` given in type sets
    rules: list[Rule] = field(default_factory=list)
    evidence: list[Database] = field(default_factory=list)  # from `#include "file.db"`
    utilities: list[Rule] = field(default_factory=list)  # for decisions; each row's weight is its utility
    files: list[str] = field(default_factory=list)
    also_real_valued: frozenset[str] = frozenset()  # predicates that are numbers elsewhere, as in a query

    def predicate(self, name: str, place: Place | None = None) -> Predicate:
        if name in self.predicates:
            return self.predicates[name]
        if name.startswith(SOFT_MARK):  # inference has rewritten such tables before it gets here
            problem = f"{name.removeprefix(SOFT_MARK)} has soft evidence, which learning and scoring cannot use"
            raise MLNError(f"{problem}; state its atoms as true, false or unknown", place)
        function = name.removeprefix(FUNCTION_TABLE_PREFIX)
        if function != name:
            functions = [p.name.removeprefix(FUNCTION_TABLE_PREFIX) for p in self.predicates.values() if p.is_function]
            raise MLNError(f"function {function} is not declared{suggestion(function, functions)}", place)
        declared = (each for each in self.predicates if not each.startswith((LOG_FACTORS_PREFIX, DERIVED_PREFIX)))
        raise MLNError(f"predicate {name} is not declared{suggestion(name, declared)}", place)

    def check_type(self, kind: str) -> None:
        if kind not in self.constants:
            raise MLNError(f"the model has no type {kind}{suggestion(kind, self.constants)}")

    def real_valued(self) -> set[str]:
        """The predicates that formulas use as numbers."""
        return set(self.also_real_valued).union(*(rule.real_valued() for rule in (*self.rules, *self.utilities)))

    def arities(self) -> dict[str, int]:
        return {name: len(predicate.types) for name, predicate in self.predicates.items()}

    def plus_types(self) -> set[str]:
        """The types of the variables marked with `+`."""
        return {rule.types[slot] for rule in self.rules if rule.plus for slot in rule.slots}

    def with_constants(self, more: Mapping[str, Iterable[str]]) -> Model:
        added = {kind: self.constants.get(kind, {}) | dict.fromkeys(names) for kind, names in more.items()}
        return replace(self, constants=self.constants | added)
