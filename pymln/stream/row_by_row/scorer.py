"""The generated formulas, grounded once for any single row.

Each of them links one row's evidence to that row's class. So a class's log-odds are a sum of weights that can be
looked up, and no join is needed. A user's formulas may say anything, and go through the grounder.
"""

from __future__ import annotations

from math import floor, isnan

import numpy as np

from pymln.logic.constants import constant
from pymln.stream.features.recent_rows import Shares
from pymln.stream.features.schema import CONJUNCTION_PREDICATE
from pymln.stream.model.program import View
from pymln.stream.model.row_facts import BIN_WIDTHS
from pymln.stream.row_by_row.reader import Row
from pymln.stream.table_learner import TableLearner


class RowScorer:
    def __init__(self, learner: TableLearner) -> None:
        program, weights, self._state = learner.compile(), learner.learned_weights(), learner.state
        self._views = program.views
        self._classes = len(learner.schema.target.values)
        self._places = {name: _places(learner, view) for name, view in program.views.items() if view.value_type}
        self._by_values: list[tuple[tuple[str, ...], np.ndarray]] = []  # weights[*value, class]
        self._by_scores = np.zeros((len(learner.schema.attributes), self._classes))
        self._by_shares: dict[str, float] = {}
        self._by_conjunctions = np.empty((0, self._classes))
        for formula in program.formulas:
            block = formula.factor * weights[formula.text]
            if all(name in self._places for name in formula.reads):
                self._by_values.append((formula.reads, block))
            elif formula.reads[0] in program.views:
                self._by_scores[program.views[formula.reads[0]].attribute] = block
            elif formula.reads[0] == CONJUNCTION_PREDICATE:
                self._by_conjunctions = block
            else:
                self._by_shares[formula.reads[0]] = block.item()

    def probabilities(self, row: Row, shares: Shares) -> np.ndarray:
        """float64[class]."""
        places = {name: known.get(self._key(self._views[name], row)) for name, known in self._places.items()}
        terms = [np.array([0 if isnan(score) else score for score in row.scores]) @ self._by_scores]
        for reads, block in self._by_values:
            index = tuple(map(places.__getitem__, reads))
            if None not in index:
                terms.append(block[index])
        terms += [weight * shares[name][0] for name, weight in self._by_shares.items()]
        terms += [self._by_conjunctions[slot] for slot in self._state.conjunctions.met_by(row.points[:, 0].tolist())]
        log_odds = np.sum(terms, axis=0)
        odds = np.exp(log_odds - log_odds.max())
        return odds / odds.sum()

    def _key(self, view: View, row: Row) -> float:
        """A code or a bin number, or nan."""
        score, scale = row.scores[view.attribute], self._state.scales[view.attribute]
        if scale is None or isnan(score):
            return score
        if view.suffix in BIN_WIDTHS:
            return floor(score / BIN_WIDTHS[view.suffix])
        return float(scale.bins(np.array(row.values[view.attribute])))


def _places(learner: TableLearner, view: View) -> dict[float, int]:
    """Where each code or bin number that has weights lies on their axis."""
    place_of = {name: at for at, name in enumerate(learner.state.weights.constants.get(view.value_type, ()))}
    if view.suffix:
        return {int(name): at for name, at in place_of.items()}
    codes = learner.schema.attributes[view.attribute].values
    return {code: place_of[name] for text, code in codes.items() if (name := constant(text)) in place_of}
