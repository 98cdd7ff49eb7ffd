"""Where each rule's weights sit in one vector."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import nan, prod
from typing import NamedTuple

import numpy as np

from pymln.logic.clauses import Clause, ClauseForm, canonical, clause_form, copies_may_differ
from pymln.logic.formulas import Atom, Const, Var, substitute
from pymln.logic.model import Learned, Model, Row, Rule
from pymln.support.errors import MLNError, Place

MAX_COPIES = 50_000_000
MAX_SEPARATE_COPIES = 100_000  # that have to be converted to clauses one by one
Constants = Mapping[str, Sequence[str]]


class Span(NamedTuple):
    """The weights of one rule: an array of `shape`, which is (clause, *copies), stored from `first` on.

    A hard rule has no weights, but its rows are numbered in the same way, to name them in messages.
    """

    rule: Rule
    first: int
    shape: tuple[int, ...]
    axes: tuple[tuple[str, ...], ...]  # empty unless `+` copies have weights of their own
    shares: tuple[float, ...]  # of the formula's weight, per clause
    template: Rule | None = None  # the `+` rule that this is one copy of, if its copies had to be converted apart

    @property
    def indexes(self) -> slice:
        return slice(self.first, self.first + prod(self.shape))


class Parameters:
    """The layout of a model's weights. With `learning`, every `+` copy gets weights of its own."""

    def __init__(self, model: Model, constants: Constants, learning: bool = False) -> None:
        self.model, self.constants = model, constants
        self.spans: list[Span] = []
        self.size = 0
        self._split_types: list[str] = []  # whose constants now stand in separate copies
        for rule in model.rules:
            split = bool(rule.slots) and not rule.learned and copies_may_differ(rule, clause_form(rule, constants))
            for part in self._split(rule) if split else (rule,):
                self._add(part, clause_form(part), learning, rule if split and rule.plus else None)

    def _axes(self, rule: Rule, limit: int = MAX_COPIES) -> tuple[tuple[str, ...], ...]:
        known = rule.learned.axes if rule.learned else [()] * len(rule.slots)
        types = (rule.types[slot] for slot in rule.slots)
        axes = tuple(tuple(dict.fromkeys((*old, *self.constants[kind]))) for old, kind in zip(known, types))
        if (copies := prod(map(len, axes))) > limit:
            raise MLNError(f"+ makes {copies:,} copies of this formula; the limit is {limit:,}", rule.place)
        return axes

    def _split(self, rule: Rule) -> Iterator[Rule]:
        rows = rule.rows
        if rule.plus:
            self._split_types += [rule.types[slot] for slot in rule.slots]
            rows = [rows[0]._replace(constants=c) for c in product(*self._axes(rule, MAX_SEPARATE_COPIES))]
        return (rule.bound(dict(zip(rule.slots, row.constants)), [row._replace(constants=())]) for row in rows)

    def _add(self, rule: Rule, form: ClauseForm, learning: bool, template: Rule | None) -> None:
        axes = rule.learned.axes if rule.learned else ()
        if rule.plus and learning and not rule.hard:
            axes = self._axes(rule)
        shares = (1.0,) if form.tied or rule.hard else tuple(item.share for item in form.items)
        shape = (len(shares), *(map(len, axes) if axes else [len(rule.rows)]))
        self.spans.append(Span(rule, self.size, shape, axes, shares, template))
        self.size += prod(shape)

    def values(self, default: float = nan) -> np.ndarray:
        """The model's weights. A formula without one counts as `default`, or is an error."""
        theta = np.zeros(self.size)
        for span in self.spans:
            rule, block = span.rule, theta[span.indexes].reshape(span.shape)
            if rule.hard:
                continue
            given = np.array([row.weight for row in rule.rows])
            missing = np.isnan(given)
            if np.isnan(default) and missing.any() and not rule.learned:
                hint = "give it one, end it with a period to make it hard, or learn its weight first"
                raise MLNError(f"this formula has no weight: {hint}", rule.rows[int(missing.argmax())].place)
            given[missing] = default
            block.reshape(len(span.shares), -1)[:] = np.multiply.outer(span.shares, given)
            if rule.learned:
                block[tuple(map(slice, rule.learned.weights.shape))] = rule.learned.weights
        return theta

    def trainable(self) -> np.ndarray:
        free = [not (span.rule.hard or span.rule.fixed) for span in self.spans]
        return np.repeat(np.array(free, bool), [prod(span.shape) for span in self.spans])

    def sharing(self) -> np.ndarray:
        """For each weight, the number of weights that belong to the same clause."""
        alike = defaultdict(list)
        for span in self.spans:
            rule, form = span.rule, clause_form(span.rule)
            if not (rule.hard or rule.fixed or form.tied):
                for index, (clause, _) in enumerate(form.items):
                    alike[frozenset((x.predicate, x.positive) for x in clause), rule.feature].append((span, index))
        sharing = np.ones(self.size)
        for (signature, _), members in alike.items():
            clauses = [clause_form(span.rule).items[index].clause for span, index in members]
            if len(members) == 1 and _copies_differ(members[0][0], clauses[0], len(signature)):
                continue
            keys = {}
            for (span, index), clause in zip(members, clauses):
                first = span.first + index * prod(span.shape[1:])
                for offset, constants in enumerate(span.rule.copies(span.axes)):
                    keys[first + offset] = canonical(_fill(clause, span.rule.slots, constants))
            counts = Counter(keys.values())
            sharing[list(keys)] = [counts[key] for key in keys.values()]
        return sharing

    def locate(self, index: int) -> tuple[Span, Row, tuple[str, ...]]:
        """The rule, statement and slot constants of a weight."""
        span = next(span for span in self.spans if index < span.indexes.stop)
        copy = np.unravel_index(index - span.first, span.shape)[1:]
        if span.axes:
            return span, span.rule.rows[0], tuple(axis[at] for axis, at in zip(span.axes, copy))
        row = span.rule.rows[int(copy[0])]
        return span, row, row.constants

    def learned_model(self, theta: np.ndarray) -> Model:
        """The model with these weights. The constants that `+` met now stand in its formulas."""
        rules, met = [], {kind: self.constants[kind] for kind in self._split_types}
        for span in self.spans:
            rule = span.rule
            learned = None if rule.hard else Learned(span.axes, theta[span.indexes].reshape(span.shape).copy())
            rules.append(replace(rule, learned=learned))
            met.update({rule.types[slot]: axis for slot, axis in zip(rule.slots, span.axes)})
        return replace(self.model.with_constants(met), rules=rules)


def with_unit_clauses(model: Model) -> Model:
    """Add `P(a1, ...)` for each predicate that has no such clause."""
    covered = model.real_valued()
    for rule in model.rules:
        if rule.feature is not None:
            continue
        for clause, _ in clause_form(rule).items:
            if len(clause) == 1 and clause[0].positive and not clause[0].some:
                free = {arg.name for arg in clause[0].args if isinstance(arg, Var)} - set(rule.slots)
                if len(free) == len(clause[0].args):
                    covered.add(clause[0].predicate)
    order = 1 + max((rule.rows[-1].order for rule in model.rules), default=0)
    added = []
    for predicate in model.predicates.values():
        if predicate.name not in covered and not predicate.is_function:
            types = {f"a{index + 1}": kind for index, kind in enumerate(predicate.types)}
            row = Row((), nan, predicate.place or Place("<model>"), order)
            added.append(Rule(Atom(predicate.name, tuple(map(Var, types))), types, [row]))
    return replace(model, rules=model.rules + added)


def _fill(clause: Clause, slots: tuple[str, ...], constants: tuple[str, ...]) -> Clause:
    values = dict(zip(slots, map(Const, constants)))
    return tuple(x._replace(args=tuple(substitute(arg, values) for arg in x.args)) for x in clause)


def _copies_differ(span: Span, clause: Clause, kinds_of_literal: int) -> bool:
    """A quick proof, where there is one, that no two copies of a clause are equal."""
    shown = {arg.name for x in clause for arg in x.args if isinstance(arg, Var)}
    if not span.rule.slots:
        return len(span.rule.rows) == 1
    distinct_rows = len({row.constants for row in span.rule.rows}) == len(span.rule.rows)
    return kinds_of_literal == len(clause) and shown.issuperset(span.rule.slots) and distinct_rows
