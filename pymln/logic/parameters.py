"""Where each rule's weights sit in one vector."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from math import nan, prod
from typing import NamedTuple

import numpy as np

from pymln.logic.clauses import Clause, canonical, clause_form, copies_may_differ
from pymln.logic.formulas import Atom, Const, Var, substitute
from pymln.logic.model import Axes, Learned, LeftOut, Model, Row, Rule, joined_axes
from pymln.logic.subformulas import without_derived_predicates
from pymln.support.errors import MLNError, Place

MAX_WEIGHT = 1e15
MAX_STARS = 12  # each doubles the copies of its formula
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
    axes: Axes  # empty unless `+` copies have weights of their own
    shares: tuple[float, ...]  # of the formula's weight, per clause
    template: Rule | None = None  # the unlearned `+` rule that this is one copy of, if its copies were converted apart

    @property
    def indexes(self) -> slice:
        return slice(self.first, self.first + prod(self.shape))


class Parameters:
    """The layout of a model's weights. With `learning`, every `+` copy gets weights of its own."""

    def __init__(self, model: Model, constants: Constants, learning: bool = False) -> None:
        self.model, self.constants = model, constants
        self.spans: list[Span] = []
        self.size = 0
        self._split_templates: list[tuple[int, Rule]] = []  # each with the number of spans before its copies
        for rule in model.rules:
            split = _needs_splitting(rule, constants)
            template = rule if split and rule.plus and not rule.learned else None
            for part in self._split(rule, learning) if split else (rule,):
                self._add(part, learning, template)

    def _axes(self, rule: Rule, limit: int = MAX_COPIES) -> Axes:
        axes = joined_axes(rule.axes or [()] * len(rule.slots), (self.constants[rule.types[s]] for s in rule.slots))
        if (copies := prod(map(len, axes))) > limit:
            raise MLNError(f"+ makes {copies:,} copies of this formula; the limit is {limit:,}", rule.place)
        return axes

    def _split(self, rule: Rule, learning: bool) -> Iterator[Rule]:
        """A rule for each copy. Of a `+` rule there remains a template, which makes the copies of later constants."""
        axes = self._axes(rule, MAX_SEPARATE_COPIES) if rule.plus and (learning or not rule.learned) else rule.axes
        rows = [rule.row_of(copy)._replace(constants=copy) for copy in product(*axes)] if axes else rule.rows
        if rule.learned:
            rows = _with_learned_weights(rule, rule.learned, rows)
        if axes:
            self._split_templates.append((len(self.spans), without_copies(rule, axes)))
        unlearned = replace(rule, learned=None)
        for row in compress(rows, rule.has_copy(axes)):
            yield unlearned.bound(dict(zip(rule.slots, row.constants)), [row._replace(constants=())])

    def _add(self, rule: Rule, learning: bool, template: Rule | None) -> None:
        axes = rule.axes
        if rule.plus and learning and not rule.hard:
            axes = self._axes(rule)
        shares = (1.0,) if rule.hard else clause_shares(rule)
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
            if rule.left_out:
                block[:, rule.left_out.among(span.axes)] = 0
        return theta

    def trainable(self) -> np.ndarray:
        free = np.zeros(self.size, bool)
        for span in self.spans:
            if not (span.rule.hard or span.rule.fixed):
                free[span.indexes] = np.tile(span.rule.has_copy(span.axes), len(span.shares))
        return free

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
                for offset, constants in compress(
                    enumerate(span.rule.copies(span.axes)), span.rule.has_copy(span.axes)
                ):
                    keys[first + offset] = canonical(_fill(clause, span.rule.slots, constants))
            counts = Counter(keys.values())
            sharing[list(keys)] = [counts[key] for key in keys.values()]
        return sharing

    def locate(self, index: int) -> tuple[Span, Row, tuple[str, ...]]:
        """The rule, statement and slot constants of a weight."""
        span = next(span for span in self.spans if index < span.indexes.stop)
        copy = np.unravel_index(index - span.first, span.shape)[1:]
        if span.axes:
            constants = tuple(axis[at] for axis, at in zip(span.axes, copy))
            return span, span.rule.row_of(constants), constants
        row = span.rule.rows[int(copy[0])]
        return span, row, row.constants

    def learned_model(self, theta: np.ndarray) -> Model:
        """The model with these weights. The constants that `+` met now stand in its formulas."""
        rules = []
        for span in self.spans:
            learned = None if span.rule.hard else Learned(span.axes, theta[span.indexes].reshape(span.shape).copy())
            rules.append(replace(span.rule, learned=learned))
        for before, template in reversed(self._split_templates):
            rules.insert(before, template)
        met = {rule.types[s]: self.constants[rule.types[s]] for rule in rules if rule.axes for s in rule.slots}
        return without_derived_predicates(replace(self.model.with_constants(met), rules=rules))


def clause_shares(rule: Rule) -> tuple[float, ...]:
    """The share of the formula's weight that each clause with a weight of its own gets."""
    form = clause_form(rule)
    return (1.0,) if form.tied else tuple(item.share for item in form.items)


def clauses_vary_by_copy(rule: Rule) -> bool:
    """Whether copies can differ in their number of weights."""
    form = clause_form(rule)
    return not form.tied and copies_may_differ(rule, form)


def _needs_splitting(rule: Rule, constants: Constants) -> bool:
    """Copies with a learned weight for each clause already have their clauses, whichever constants are equal."""
    if not rule.slots or rule.whole or (rule.learned and rule.learned.weights.size and not clause_form(rule).tied):
        return False
    return copies_may_differ(rule, clause_form(rule, constants))


def _with_learned_weights(rule: Rule, learned: Learned, rows: Sequence[Row]) -> list[Row]:
    """For a rule with one weight a copy, or no copies. A new copy of a `+` rule keeps the weight that was written."""
    weights = learned.weights.ravel().tolist()
    if not rule.plus:
        return [row._replace(weight=weight) for row, weight in zip(rows, weights)]
    of_copy = dict(zip(product(*rule.axes), weights))
    return [row._replace(weight=of_copy.get(row.constants, row.weight)) for row in rows]


def without_copies(rule: Rule, axes: Axes) -> Rule:
    """A `+` rule whose copies for these constants stand apart."""
    nothing = ((),) * len(axes)
    weights = np.zeros((len(clause_shares(rule)), *map(len, nothing)))
    made = LeftOut(axes, np.ones(tuple(map(len, axes)), bool))
    return replace(rule, learned=Learned(nothing, weights)).leaving_out(made)


def with_unit_clauses(model: Model) -> Model:
    """Add `P(a1, ...)` for each predicate that has no such clause."""
    covered = model.real_valued()
    for rule in model.rules:
        if rule.feature is not None or rule.whole or rule.is_definition:
            continue
        for clause, _ in clause_form(rule).items:
            if len(clause) == 1 and clause[0].positive and not clause[0].some:
                free = {arg.name for arg in clause[0].args if isinstance(arg, Var)} - set(rule.slots)
                if len(free) == len(clause[0].args):
                    covered.add(clause[0].predicate)
    order = 1 + max((rule.rows[-1].order for rule in model.rules), default=0)
    added = []
    for predicate in model.predicates.values():
        if predicate.name not in covered and not (predicate.is_function or predicate.is_derived):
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
