"""Which constants a formula may name, and what a formula costs.

A formula about Anna says nothing of the next database, but one about a class or a level does. Declarations tell most of
them apart: a type that predicates describe, or link to itself, holds individuals. The counts decide the rest.
"""

from __future__ import annotations

from collections.abc import Collection
from math import log

import numpy as np

from pymln.logic.model import Model
from pymln.structure.implications import Implication, Literal
from pymln.structure.options import StructureOptions
from pymln.structure.worlds import Worlds

_LEAST_USES = 10  # of a constant that may be named
_MOST_LABELS, _LABELS_SHARE = 50, 0.8  # of a type of labels: its constants, and the share of its uses that can be named
_PRICE_OF_FORMULA, _PRICE_OF_NEGATION = 1.0, 0.5
_FIRST_MARGIN, _MARGIN = 1.5, 0.5  # on the price of a plain formula, so that chance seldom brings one


def block_value_types(model: Model) -> set[str]:
    """The types from which `!` picks a value, unless they hold individuals."""
    marked = {predicate.types[axis] for predicate in model.predicates.values() for axis in predicate.exclusive}
    return marked - _described_types(model)


def _described_types(model: Model) -> set[str]:
    described = set()
    for predicate in model.predicates.values():
        unmarked = [predicate.types[axis] for axis in predicate.block_axes]
        if len(unmarked) == 1 and not predicate.is_function:
            described.update(unmarked)
    return described


class Vocabulary:
    def __init__(self, worlds: Worlds, predicted: Collection[str], options: StructureOptions) -> None:
        self.worlds, self._scale = worlds, options.price_factor
        self._price_of_literal = log(2 * max(len(worlds.true), 1))
        self.nameable: dict[str, list[str]] = {}  # type -> constants
        self.labels: set[str] = set()  # the types that have a few constants, nearly all nameable
        individuals, block_values = self._individuals(predicted), block_value_types(worlds.model)
        for kind, names in worlds.names.items():
            if kind in block_values and len(names) <= _MOST_LABELS:
                self.nameable[kind] = names.names
                self.labels.add(kind)
            elif kind not in individuals:
                self._name_the_common(kind)
        for kind in {kind for name in predicted for kind in worlds.types(name)} - self.labels:
            self.nameable.pop(kind, None)  # a named constant would add atoms to the results for every database

    def _individuals(self, predicted: Collection[str]) -> set[str]:
        model = self.worlds.model
        linked = {kind for p in model.predicates.values() for kind in p.types if p.types.count(kind) > 1}
        predicates = (model.predicates[name] for name in predicted)
        subjects = ([predicate.types[axis] for axis in predicate.block_axes] for predicate in predicates)
        largest = {max(types, key=self.worlds.size) for types in subjects if types}
        return _described_types(model) | linked | largest

    def _name_the_common(self, kind: str) -> None:
        """Those that are used often and, if there are several databases, in more than one."""
        worlds, names = self.worlds, self.worlds.names[kind].names
        uses = np.zeros(worlds.size(kind))
        for predicate, atoms in worlds.true.items():
            for column, own in zip(atoms.columns, worlds.types(predicate)):
                uses += np.bincount(column, minlength=len(uses)) if own == kind else 0
        total, databases = (np.bincount(worlds.name_of[kind], each, len(names)) for each in (uses, uses > 0))
        is_common = (total >= _LEAST_USES) & (databases >= min(2, len(worlds.evidence)))
        self.nameable[kind] = [names[number] for number in np.flatnonzero(is_common)]
        if 0 < len(names) <= _MOST_LABELS and total[is_common].sum() >= _LABELS_SHARE * total.sum():
            self.labels.add(kind)

    def complement(self, literal: Literal) -> Literal | None:
        """The literal that holds where this one does not: its negation, or the other of two labels."""
        if len(literal.args) == 1:
            return literal.negated()
        for axis, name in literal.constants:
            names = self.nameable[self.worlds.types(literal.predicate)[axis]]
            if len(names) == 2:
                return literal.with_argument(axis, names[1 - names.index(name)])
        return None

    def price(self, implication: Implication) -> float:
        """The log-likelihood that a formula must gain: about the log of the number of formulas as long as it."""
        body = sum(map(self.price_in_body, implication.body))
        return self._scale * _PRICE_OF_FORMULA + body + (self._price_of_constants(implication.head) if body else 0)

    def price_of_plain(self, rank: int, among: int) -> float:
        """Of the formula that is chosen `rank`th among so many plain ones.

        The more of them hold, the likelier the next is to hold too (Scott and Berger, "Bayes and empirical-Bayes
        multiplicity adjustment in the variable-selection problem", 2010).
        """
        odds_against = max(among - rank + 1, 1) / rank
        return self._scale * max(_PRICE_OF_FORMULA, log(odds_against) + (_MARGIN if rank > 1 else _FIRST_MARGIN))

    def price_in_body(self, literal: Literal) -> float:
        own = self._price_of_literal + _PRICE_OF_NEGATION * (not literal.positive)
        return self._scale * own + self._price_of_constants(literal)

    def _price_of_constants(self, literal: Literal) -> float:
        types = self.worlds.types(literal.predicate)
        return self._scale * sum(log(len(self.nameable[types[axis]])) for axis, _ in literal.constants)

    def prices_of_constants(self, kind: str) -> np.ndarray:
        """For each of the type's names; inf for one that a formula may not name."""
        names, nameable = self.worlds.names[kind], self.nameable[kind]
        prices = np.full(len(names), np.inf)
        prices[names.numbers_of(nameable)] = self._scale * log(max(len(nameable), 1))
        return prices
