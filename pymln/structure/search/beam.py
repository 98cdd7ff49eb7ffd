"""The rounds of the search.

Each round takes the most promising candidates from the pool, counts them exactly, and offers them to the selection. What
is chosen, and the best of the rest, is extended by a literal for the next round.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from pymln.structure.examples import Examples
from pymln.structure.implications import Implication
from pymln.structure.options import StructureOptions, share_of_time
from pymln.structure.search.counting import Counter
from pymln.structure.search.families import Family
from pymln.structure.search.patterns import Pattern, extensions
from pymln.structure.search.pool import Pool
from pymln.structure.search.selection import Candidate, Selection
from pymln.structure.vocabulary import Vocabulary

_COUNTED_PER_BEAM = 4  # candidates that a round counts exactly, and also that it keeps
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 30, 2
_ROWS_OF_PATHS, _ROWS_PER_FACT, _MOST_ROWS = 2_000_000, 100, 20_000_000  # in the joins of all paths of one length
_ROWS_OF_EXTENSION = 100_000
_MOST_GROUNDINGS = 20_000_000  # of a body, over all the examples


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
        self._counter = Counter(vocabulary.worlds, examples)
        self._pool = Pool(vocabulary, examples, np.random.default_rng(abs(options.seed)))
        self._counted: set[Implication] = set()

    def offer(self, implication: Implication, is_plain: bool = False) -> None:
        self._counted.add(implication)
        price = None if is_plain else self._vocabulary.price(implication) + self.surcharge(Pattern(implication, ()))
        self.selection.offered.append(Candidate.of(implication, self._counter.column(implication), price))

    def add_paths(self, paths: Sequence[Pattern]) -> None:
        """They may take half the time that is left, so that the best of them can still be chosen."""
        rows = min(_ROWS_OF_PATHS + _ROWS_PER_FACT * self._vocabulary.worlds.n_facts, _MOST_ROWS)
        deadline = share_of_time(self.selection.deadline, 1 / 2)
        for path in paths:
            if time.monotonic() > deadline:
                break
            as_long = sum(len(other.slots) == len(path.slots) for other in paths)
            self._pool.add(path, rows / as_long, self.surcharge(path))
            self._report()

    def choose_plain(self) -> None:
        self.selection.n_plain = self._pool.count_plain()
        for _ in range(_MOST_ROUNDS):
            if not self._round(only_plain=True):
                break

    def choose(self, families: Sequence[Family]) -> None:
        """Extends formulas by literals of these families."""
        selection, idle_rounds = self.selection, 0
        extended: set[Implication] = set()
        for _ in range(_MOST_ROUNDS):
            idle_rounds = 0 if self._round(only_plain=False) else idle_rounds + 1
            if idle_rounds == _MOST_IDLE_ROUNDS:
                break
            best = [*selection.chosen[selection.n_settled :], *selection.offered[: self._options.beam_size]]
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
        has_improved = selection.improve()
        del selection.offered[count:]
        self._report()
        return has_improved

    def _extend(self, stems: Iterable[Implication], families: Sequence[Family]) -> None:
        for stem in stems:
            if stem.body and len(stem.literals) < self._options.max_literals and not self.selection.is_out_of_time:
                for pattern in extensions(stem, stem.types(self._model), families):
                    self._pool.add(pattern, _ROWS_OF_EXTENSION, self.surcharge(pattern))

    def _is_allowed(self, implication: Implication) -> bool:
        if implication in self._counted or len(implication.types(self._model)) > self._options.max_variables:
            return False
        return self._counter.join(Pattern(implication, ())).estimated_rows() <= _MOST_GROUNDINGS
