"""Screening many candidates at once.

A pattern's join is run once, and kept as a sparse table of counts. As the regression changes, one pass over the table
says what each of its candidates promises. Where a join would be too large, it is run on fewer examples.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import Lookup
from pymln.grounding.relations.join import Frame
from pymln.structure.examples import Examples
from pymln.structure.implications import Implication
from pymln.structure.regression import Regression, gain_along
from pymln.structure.search.counting import EXAMPLE, BodyCounter, member_name
from pymln.structure.search.patterns import Pattern
from pymln.structure.vocabulary import Vocabulary
from pymln.support.jit import kernel

_THINNING, _FEWEST_EXAMPLES = 3, 50  # from one subsample to the next; and the size of the last
_LEAST_SUPPORT = 2  # examples of which a body holds
_DISCOUNT = 0.75  # on a price, where a subsample shows only part of the gain
_SMALL_JOIN = 200_000  # rows
_RIDGE = 1.0


class _Subsample(NamedTuple):
    counter: BodyCounter
    rows: np.ndarray  # among all the examples
    shift: float  # to the log-odds, as true atoms are likelier to be kept


class _Table(NamedTuple):
    """Its candidates have a member for each slot of the pattern, and a constant for each of the head's `named` axes."""

    pattern: Pattern
    named: Sequence[int]
    level: int  # of the subsample
    choices: np.ndarray  # int32[slot or named axis, candidate]
    price: np.ndarray  # float64[candidate]; inf once it has been handed out
    is_plain: np.ndarray  # bool[candidate]: a short path on the evidence, without a constant or a negation
    example: np.ndarray  # int32[entry]
    candidate: np.ndarray  # int32[entry]
    times: np.ndarray  # float64[entry]: how often the body holds


class Pool:
    def __init__(self, vocabulary: Vocabulary, examples: Examples, rng: np.random.Generator) -> None:
        self._vocabulary, self._worlds = vocabulary, vocabulary.worlds
        self._predicate = self._worlds.model.predicates[examples.predicate]
        self._subsamples = list(self._thinned(examples, rng))
        self._tables: list[_Table] = []

    def _thinned(self, examples: Examples, rng: np.random.Generator) -> Iterator[_Subsample]:
        """Ever fewer examples, of which up to half are true."""
        outcomes, size = examples.outcomes, examples.atoms.count
        lot, n_true = rng.random(len(outcomes.is_block))[outcomes.variable], int(outcomes.observed.sum())
        yield _Subsample(BodyCounter(self._worlds, examples), np.arange(size), 0.0)
        while (size := size // _THINNING) >= _FEWEST_EXAMPLES:
            true_share = false_share = size / examples.atoms.count
            if not outcomes.has_blocks and 0 < n_true < examples.atoms.count / 2:
                true_share = min(1.0, size / 2 / n_true)
                false_share = (size - true_share * n_true) / (examples.atoms.count - n_true)
            kept = lot < np.where(outcomes.observed, true_share, false_share)
            counter = BodyCounter(self._worlds, examples.select(kept))
            yield _Subsample(counter, np.flatnonzero(kept), log(true_share / false_share))

    def clear(self) -> None:
        self._tables = []

    def add(self, pattern: Pattern, most_rows: float, surcharge: float) -> None:
        """On as many examples as keep its join within `most_rows`."""
        for level, rows in self._attempts(pattern, most_rows):
            if (frame := self._subsamples[level].counter.join(pattern).run(rows)) is not None:
                for named in self._namings(pattern) if frame.size else ():
                    self._tables.append(self._table(pattern, named, level, frame, surcharge))
                return

    def _attempts(self, pattern: Pattern, most_rows: float) -> Iterator[tuple[int, float]]:
        """Subsamples to try, with limits on rows. If the join is not small, the smallest shows how many would do."""
        yield 0, min(most_rows, _SMALL_JOIN)
        smallest = self._subsamples[-1]
        trial = smallest.counter.join(pattern)
        if trial.run(most_rows) is not None:
            affordable = most_rows * len(smallest.rows) / max(trial.rows_made, 1)
            yield from (
                (level, most_rows) for level, each in enumerate(self._subsamples) if len(each.rows) <= affordable
            )

    def _namings(self, pattern: Pattern) -> Iterator[list[int]]:
        """A label that the body leaves free may be a constant in the head. As a block's value, it has to be."""
        free = [variable for variable in pattern.stem.head.variables if variable not in pattern.body_variables()]
        if labels := [axis for axis in free if self._predicate.types[axis] in self._vocabulary.labels]:
            yield labels
        if not self._predicate.exclusive or not set(free).issuperset(self._predicate.exclusive):
            yield []

    def _table(self, pattern: Pattern, named: list[int], level: int, frame: Frame, surcharge: float) -> _Table:
        worlds, atoms = self._worlds, self._subsamples[level].counter.examples.atoms
        if pattern.stem.head.constants:
            frame = frame.where(worlds.has_constants(pattern.stem.head, atoms)[frame.columns[EXAMPLE]])
        example, kinds = frame.columns[EXAMPLE], [self._predicate.types[axis] for axis in named]
        choices = frame.arrays([member_name(index) for index in range(len(pattern.slots))])
        choices += [worlds.name_of[kind][atoms.columns[axis][example]] for axis, kind in zip(named, kinds)]
        sizes = [len(slot.family.members) for slot in pattern.slots] + [len(worlds.names[kind]) for kind in kinds]
        same = Lookup(choices, sizes, frame.size).same
        is_supported = np.bincount(same, minlength=frame.size) >= _LEAST_SUPPORT
        distinct = np.array([column[is_supported] for column in choices])
        price = np.full(distinct.shape[1], self._vocabulary.price(pattern.stem) + surcharge)
        is_plain = np.full(len(price), pattern.is_short and not named)
        for slot, members in zip(pattern.slots, distinct):
            price += slot.family.prices[members]
            is_plain &= slot.family.is_plain[members] & (not slot.family.is_hidden)
        for kind, constants in zip(kinds, distinct[len(pattern.slots) :]):
            price += self._vocabulary.prices_of_constants(kind)[constants]
        kept, number = is_supported[same], np.cumsum(is_supported, dtype=np.int32) - np.int32(1)
        assert frame.weight is not None
        entries = example[kept], number[same[kept]], frame.weight[kept]
        return _Table(pattern, named, level, distinct, price, is_plain, *entries)

    def count_plain(self) -> int:
        return sum(int(table.is_plain.sum()) for table in self._tables)

    def best(self, fit: Regression, plain_price: float, only_plain: bool) -> Iterator[tuple[Implication, bool]]:
        """The candidates that have not been handed out yet, the most promising first, and whether each is plain."""
        if not self._tables:
            return
        logit = fit.weights @ fit.columns
        chances = {level: self._chances(level, logit) for level in {table.level for table in self._tables}}
        margins = []
        for table in self._tables:
            price = np.where(table.is_plain, plain_price, np.inf if only_plain else table.price)
            margin = self._gains(table, chances[table.level]) - price * (_DISCOUNT if table.level else 1)
            margins.append(np.where(np.isinf(table.price), -np.inf, margin))
        tops = np.array([each.max(initial=-np.inf) for each in margins])
        while tops[index := int(tops.argmax())] > -np.inf:
            table, candidate = self._tables[index], int(margins[index].argmax())
            table.price[candidate], margins[index][candidate] = np.inf, -np.inf
            tops[index] = margins[index].max()
            yield self._implication(table, candidate), bool(table.is_plain[candidate])

    def _chances(self, level: int, logit: np.ndarray) -> np.ndarray:
        counter, rows, shift = self._subsamples[level]
        return counter.examples.outcomes.loss_and_chances(logit[rows] + shift)[1]

    def _gains(self, table: _Table, chance: np.ndarray) -> np.ndarray:
        """What each candidate would gain, if only the base rate were fitted again with it."""
        outcomes, sums = self._subsamples[table.level].counter.examples.outcomes, np.zeros((len(table.price), 4))
        _add_moments(table.example, table.candidate, table.times, outcomes.observed, chance, sums)
        slope, mean, curvature, third = sums.T
        skew = third / (curvature + _RIDGE)
        if not outcomes.has_blocks:
            total = chance @ (1 - chance) + _RIDGE
            slope = slope - mean * (outcomes.observed.sum() - chance.sum()) / total
            curvature = np.maximum(curvature - mean**2 / total, 0)
        return gain_along(slope, curvature + _RIDGE, skew)

    def _implication(self, table: _Table, candidate: int) -> Implication:
        (head, stem), slots = table.pattern
        choices, body = table.choices[:, candidate].tolist(), list(stem)
        for slot, member in zip(slots, choices):
            in_use = {*table.pattern.body_variables(), *(variable for each in body for variable in each.variables)}
            body.append(slot.family.literal(member, slot.variables, max(len(head.args), max(in_use) + 1)))
        names = (self._worlds.names[self._predicate.types[axis]].names for axis in table.named)
        constants = {axis: own[number] for axis, own, number in zip(table.named, names, choices[len(slots) :])}
        return Implication(head.replaced(constants), tuple(body)).canonical()


@kernel
def _add_moments(
    example: np.ndarray,
    candidate: np.ndarray,
    counts: np.ndarray,
    observed: np.ndarray,
    chance: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each candidate: the slope of the log-likelihood, and three moments of its counts, weighed by variance."""
    for entry in range(len(counts)):
        row, at, times = example[entry], candidate[entry], counts[entry]
        variance = chance[row] * (1 - chance[row])
        sums[at, 0] += times * (observed[row] - chance[row])
        sums[at, 1] += times * variance
        sums[at, 2] += times * times * variance
        sums[at, 3] += times * times * times * variance * (1 - 2 * chance[row])
