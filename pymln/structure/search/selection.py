"""Stepwise selection: a formula stays in the regression only while it gains more than its price."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from pymln.structure.deadline import Deadline
from pymln.structure.implications import Implication
from pymln.structure.options import StructureOptions
from pymln.structure.regression import WIDE_SCALE, Outcomes, Regression, regress
from pymln.structure.vocabulary import Vocabulary

_FORMULA_SCALE = 0.6  # of the prior on a weight
_WORTH_A_TRIAL = 0.7  # of its price: what a candidate must promise, as promises are rough
_AGAINST_NEGATIVE = 0.99  # of two candidates that say the same, the positive one reads better


class Candidate(NamedTuple):
    implication: Implication
    column: np.ndarray  # float64[row]: how often its body holds of each example
    price: float | None  # None for a plain formula, whose price depends on how many others are chosen
    scale: float  # of the prior on its weight

    @staticmethod
    def of(implication: Implication, column: np.ndarray, price: float | None) -> Candidate:
        """The more often a body holds of one atom, the less each time is expected to count."""
        typical = float(column[column > 0].mean()) if column.any() else 1.0
        return Candidate(implication, column, price, _FORMULA_SCALE / typical if implication.body else WIDE_SCALE)


class Selection:
    """`given` columns, as float64[column, row], are always in the regression, before those of `chosen`."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        outcomes: Outcomes,
        given: np.ndarray,
        options: StructureOptions,
        deadline: Deadline,
    ) -> None:
        self.fit = regress(outcomes, given, np.full(len(given), WIDE_SCALE), np.zeros(len(given)))
        self.chosen: list[Candidate] = []
        self.offered: list[Candidate] = []  # the most promising first
        self._settled: set[Implication] = set()  # these are dropped only for lack of room
        self.n_plain = 0  # of all the candidates
        self.deadline = deadline
        self._vocabulary, self._n_given, self._options = vocabulary, len(given), options

    @property
    def weights(self) -> np.ndarray:
        """Of the chosen."""
        return self.fit.weights[self._n_given :]

    @property
    def unsettled(self) -> list[Candidate]:
        return [each for each in self.chosen if each.implication not in self._settled]

    @property
    def is_out_of_time(self) -> bool:
        return self.deadline.has_passed()

    @property
    def next_plain_price(self) -> float:
        return self._vocabulary.price_of_plain(_count_plain(self.chosen) + 1, self.n_plain)

    def prices(self, chosen: list[Candidate]) -> list[float]:
        """What it would save to drop each."""
        of_plain = self._vocabulary.price_of_plain(max(_count_plain(chosen), 1), self.n_plain)
        return [of_plain if each.price is None else each.price for each in chosen]

    def settle(self) -> None:
        self._settled, self.offered = {each.implication for each in self.chosen}, []

    def improve(self, better_forms: Callable[[Candidate], Iterable[Candidate]]) -> bool:
        """Take offered candidates for as long as one pays, or a better form of it. Returns whether any did."""
        if not self.offered:
            return False
        before, columns = self.chosen, np.array([each.column for each in self.offered])
        is_untried, margins = np.ones(len(self.offered), bool), self._margins(columns)
        while is_untried.any() and not self.is_out_of_time:
            best = int(np.where(is_untried, margins, -np.inf).argmax())
            if margins[best] <= 0:
                break
            is_untried[best] = False
            if any(map(self._take_if_it_pays, [*better_forms(self.offered[best]), self.offered[best]])):
                margins = self._margins(columns)
        self.offered = [self.offered[index] for index in np.argsort(-margins, kind="stable") if is_untried[index]]
        return self.chosen is not before

    def _margins(self, columns: np.ndarray) -> np.ndarray:
        gain, slope = self.fit.promise(columns, np.array([each.scale for each in self.offered]))
        gain[slope < 0] *= _AGAINST_NEGATIVE
        return gain - _WORTH_A_TRIAL * np.array(list(map(self._least_price, self.offered)))

    def _least_price(self, candidate: Candidate) -> float:
        """It may take the place of the chosen formulas of which it is a special case."""
        if candidate.price is None:
            return self.next_plain_price
        head, body = candidate.implication
        priced = zip((each.implication for each in self.chosen), self.prices(self.chosen))
        refunds = (price for wider, price in priced if wider.head == head and set(wider.body) < set(body))
        return candidate.price - sum(refunds)

    def _take_if_it_pays(self, candidate: Candidate) -> bool:
        fit = self.fit.with_column(candidate.column, candidate.scale)
        if abs(fit.weights[-1]) < self._options.min_weight:
            return False
        fit, chosen = self._pruned(fit, [*self.chosen, candidate])
        pays = self._has_room(chosen) and self._total(fit, chosen) < self._total(self.fit, self.chosen)
        if pays:
            self.fit, self.chosen = fit, chosen
        return pays

    def _pruned(self, fit: Regression, chosen: list[Candidate]) -> tuple[Regression, list[Candidate]]:
        """Without the earlier formulas that the last has made needless, or for which there is no room."""
        has_to_stay = {chosen[-1].implication}
        while True:
            has_room = self._has_room(chosen)
            fixed = has_to_stay | self._settled if has_room else has_to_stay
            surplus = fit.worth()[self._n_given :] - self.prices(chosen)
            surplus[[each.implication in fixed for each in chosen]] = np.inf
            weakest = int(surplus.argmin())
            if surplus[weakest] == np.inf or (has_room and surplus[weakest] > 0):
                return fit, chosen
            smaller, fewer = fit.without_column(self._n_given + weakest), chosen[:weakest] + chosen[weakest + 1 :]
            if not has_room or self._total(smaller, fewer) < self._total(fit, chosen):
                fit, chosen = smaller, fewer
            else:
                has_to_stay.add(chosen[weakest].implication)

    def _has_room(self, chosen: list[Candidate]) -> bool:
        return sum(bool(each.implication.body) for each in chosen) <= self._options.max_formulas

    def _total(self, fit: Regression, chosen: list[Candidate]) -> float:
        ranks = range(1, _count_plain(chosen) + 1)
        of_plain = sum(self._vocabulary.price_of_plain(rank, self.n_plain) for rank in ranks)
        return fit.loss + of_plain + sum(each.price or 0.0 for each in chosen)


def _count_plain(chosen: list[Candidate]) -> int:
    return sum(each.price is None for each in chosen)
