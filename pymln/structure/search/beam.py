"""The rounds of the search.

Each round takes the most promising candidates from the pool, counts them exactly, and offers them to the selection.
What is chosen, and the best of the rest, is extended by a literal for the next round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from math import inf

import numpy as np

from pymln.structure.examples import Examples
from pymln.structure.implications import Implication, Literal
from pymln.structure.options import StructureOptions
from pymln.structure.search.counting import BodyCounter
from pymln.structure.search.families import Family
from pymln.structure.search.patterns import Pattern, extensions
from pymln.structure.search.pool import Pool
from pymln.structure.search.selection import Candidate, Selection
from pymln.structure.vocabulary import Vocabulary

_COUNTED_PER_BEAM = 4  # candidates that a round counts exactly, and also that it keeps
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 30, 2
_ROWS_OF_PATHS, _ROWS_PER_FACT, _MOST_ROWS = 2_000_000, 100, 20_000_000  # in the joins of all paths of one length
_ROWS_OF_EXTENSION, _ROWS_PER_EXAMPLE = 100_000, 20  # in the join of one extension
_LEAST_GAIN = 0.002  # as a share of the loss without formulas: in large data, even trifles are beyond chance
_ROWS_OF_COUNT = 5_000_000  # a formula that needs more would be slow to ground, too


class Beam:
    """`options.max_literals` does not count the guards here. `report` is called now and then."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        examples: Examples,
        selection: Selection,
        options: StructureOptions,
        report: Callable[[], None],
    ) -> None:
        self.selection = selection
        self.surcharge: Callable[[Pattern], float] = lambda _: 0.0  # on the price of a formula
        self._vocabulary, self._model = vocabulary, vocabulary.worlds.model
        self._options, self._report = options, report
        self._least_price = _LEAST_GAIN * options.price_factor * selection.fit.loss
        self._counter = BodyCounter(vocabulary.worlds, examples)
        self._pool = Pool(vocabulary, examples, np.random.default_rng(abs(options.seed)))

    def offer(self, implication: Implication, is_plain: bool = False) -> None:
        self.selection.offered.append(self._candidate(implication, is_plain))

    def _candidate(self, implication: Implication, is_plain: bool = False) -> Candidate:
        price = self._vocabulary.price(implication)
        if implication.body:
            price += self._least_price + self.surcharge(Pattern(implication, ()))
        return Candidate.of(implication, self._counter.column(implication, _ROWS_OF_COUNT), None if is_plain else price)

    def add_paths(self, paths: Sequence[Pattern]) -> None:
        """They may take half the time that is left, so that the best of them can still be chosen."""
        rows = min(_ROWS_OF_PATHS + _ROWS_PER_FACT * self._vocabulary.worlds.n_facts, _MOST_ROWS)
        deadline = self.selection.deadline.share(1 / 2)
        for path in paths:
            if deadline.has_passed():
                break
            as_long = sum(len(other.slots) == len(path.slots) for other in paths)
            self._pool.add(path, rows / as_long, self.surcharge(path))
            self._report()

    def choose_without_extending(self) -> None:
        """Plain formulas first."""
        self.selection.n_plain = self._pool.count_plain()
        for only_plain in (True, False):
            for _ in range(_MOST_ROUNDS):
                if not self._round(only_plain):
                    break

    def choose(self, families: Sequence[Family]) -> None:
        """Extends formulas by literals of these families."""
        selection, idle_rounds = self.selection, 0
        extended: set[Implication] = set()
        for _ in range(_MOST_ROUNDS):
            idle_rounds = 0 if self._round(only_plain=False) else idle_rounds + 1
            if idle_rounds == _MOST_IDLE_ROUNDS:
                break
            best = [*selection.unsettled, *selection.offered[: self._options.beam_size]]
            stems = [each.implication for each in best if each.implication not in extended]
            extended.update(stems)
            self._extend(stems, families)

    def settle(self) -> None:
        """Keep what is chosen, and forget all other candidates."""
        self.selection.settle()
        self._pool.clear()

    def _round(self, only_plain: bool) -> bool:
        """Returns whether the selection has improved."""
        selection, count = self.selection, _COUNTED_PER_BEAM * self._options.beam_size
        if selection.is_out_of_time:
            return False
        ranked = self._pool.best(selection.fit, selection.next_plain_price, only_plain)
        for implication, is_plain in islice((each for each in ranked if self._is_allowed(each[0])), count):
            self.offer(implication, is_plain)
        has_improved = selection.improve(self._narrowings)
        del selection.offered[count:]
        self._report()
        return has_improved

    def _narrowings(self, candidate: Candidate) -> Iterator[Candidate]:
        """If it is an exception to a chosen formula: that formula, narrowed to leave out the exception."""
        selection, exception = self.selection, candidate.implication
        slope = selection.fit.slopes(candidate.column)
        opposed = [each.implication for each, weight in zip(selection.chosen, selection.weights) if weight * slope < 0]
        for literal in exception.body:
            complement = self._vocabulary.complement(literal)
            if complement is None or literal.predicate == exception.head.predicate:
                continue
            for head, body in _formulas_excepted(exception, literal, opposed):
                narrower = Implication(head, (*body, complement)).canonical()
                if len(narrower.literals) <= self._options.max_literals:
                    yield self._candidate(narrower)

    def _extend(self, stems: Iterable[Implication], families: Sequence[Family]) -> None:
        rows = _ROWS_OF_EXTENSION + _ROWS_PER_EXAMPLE * self._counter.examples.atoms.count
        for stem in stems:
            if stem.body and len(stem.literals) < self._options.max_literals and not self.selection.is_out_of_time:
                is_chosen = any(each.implication == stem for each in self.selection.chosen)
                refund = self._vocabulary.price(stem) if is_chosen else 0.0  # as an extension may replace it
                for pattern in extensions(stem, stem.types(self._model), families):
                    self._pool.add(pattern, rows, self.surcharge(pattern) - refund)

    def _is_allowed(self, implication: Implication) -> bool:
        is_known = any(each.implication == implication for each in (*self.selection.chosen, *self.selection.offered))
        return not is_known and len(implication.types(self._model)) <= (self._options.max_variables or inf)


def _formulas_excepted(exception: Implication, test: Literal, formulas: Sequence[Implication]) -> list[Implication]:
    """Those that have all of the exception but its test, with their variables numbered as it has them."""
    rest = exception._replace(body=tuple(literal for literal in exception.body if literal != test))
    variables = {variable for literal in rest.literals for variable in literal.variables}
    if not rest.body or not variables.issuperset(test.variables):
        return []
    if rest.canonical() in formulas:
        return [rest]
    return [each for each in formulas if each.head == rest.head and set(rest.body) < set(each.body)]
