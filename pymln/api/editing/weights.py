"""The weights of a ground model, by the text of the user's formulas."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from math import inf, prod

import numpy as np

from pymln.api.editing.formulas import find_formulas
from pymln.api.editing.reweighting import FINITE_WEIGHT, is_rounding
from pymln.grounding.networks.network import Counts
from pymln.grounding.relations.indexing import bucket
from pymln.logic.parameters import Parameters
from pymln.support.errors import MLNError
from pymln.syntax.writer import copies_of, weights_by_text


class FormulaWeights:
    """Each clause of a formula has a share of its weight. Statements with the same text share it equally."""

    def __init__(self, parameters: Parameters) -> None:
        self._model, self._own = parameters.model, weights_by_text(parameters.model)
        self._own_theta = parameters.values(0.0)
        self._number = {text: number for number, text in enumerate(self._own)}
        self._shares = _shares(parameters, self._number)
        self._row_start, self._by_formula = bucket(self._shares.feature, len(self._number))

    def checked(self, weights: Mapping[str, float]) -> dict[str, float]:
        """The user's new weights for soft formulas, by the model's own texts."""
        soft = {}
        for text, weight in zip(find_formulas(self._model, weights, self._own), weights.values()):
            if (self._own[text] == inf) != (weight == inf):
                raise MLNError(f"{text} cannot change between hard and soft once it is grounded; edit the model")
            if weight != inf:
                FINITE_WEIGHT.check(f"the weight of {text}", weight)
                soft[text] = weight
        return soft

    def theta_with(self, weights: Mapping[str, float]) -> np.ndarray:
        """The model's weights, but for these. A formula that gets its own again keeps its learned clause weights."""
        theta = self._own_theta.copy()
        for text, weight in weights.items():
            number, gap = self._number[text], weight - self._own[text]
            entries = self._by_formula[self._row_start[number] : self._row_start[number + 1]]
            clauses, shares = self._shares.parameter[entries], self._shares.value[entries]
            theta[clauses] = theta[clauses] + gap * shares if is_rounding(gap, theta[clauses]) else weight * shares
        return theta

    def by_formula(self, gradient: np.ndarray) -> dict[str, float]:
        """From a gradient by `theta` to one by the weight of each soft formula."""
        totals = self._shares.weights(gradient).tolist()
        return {text: total for (text, weight), total in zip(self._own.items(), totals) if weight != inf}


def _shares(parameters: Parameters, number: Mapping[str, int]) -> Counts:
    """The matrix formula x parameter."""
    formula, parameter, share = [np.empty(0, np.int32)], [np.empty(0, np.int32)], [np.empty(0)]
    statements = defaultdict(set)
    for span in parameters.spans:
        if span.rule.hard or span.rule.is_soft_evidence:
            continue
        written = span.template or span.rule
        copies = [(copy.number, number[copy.text]) for copy in copies_of(written)]
        for copy, each in copies:
            statements[each].add((written, copy))
        places, formulas = np.array(copies, np.int32).reshape(-1, 2).T
        clauses = np.arange(len(span.shares), dtype=np.int32)
        formula.append(np.tile(formulas, len(clauses)))
        parameter.append(np.add.outer(span.first + clauses * prod(span.shape[1:]), places).ravel())
        share.append(np.repeat(span.shares, len(places)))
    rows = np.concatenate(formula)
    repeats = np.array([len(statements[each]) for each in range(len(number))])
    return Counts(
        rows, np.concatenate(parameter), np.concatenate(share) / repeats[rows], (len(number), parameters.size)
    )
