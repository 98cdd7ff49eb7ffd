"""The training loss at the weights of two learned files, whichever engine wrote them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pymln import MLN, Database
from pymln.learning.generative.pseudo_likelihood import Conditionals
from pymln.logic.clauses import canonical, clause_form
from pymln.logic.parameters import Parameters

POINTS, SAMPLES_PER_CHAIN = 12, 64


def clause_keys(parameters: Parameters) -> Iterator[tuple]:
    """For each weight, what identifies its clause in any file."""
    for span in parameters.spans:
        for index in range(span.shape[0]):
            for constants in span.rule.copies(span.axes):
                copy = span.rule.bound(dict(zip(span.rule.slots, constants)), span.rule.rows)
                yield span.rule.hard, canonical(clause_form(copy).items[index].clause)


class Comparison:
    def __init__(
        self, models: Sequence[Path], data: Sequence[Path], predicted: list[str], separate: bool, generative: bool
    ) -> None:
        databases = [Database.load(path) for path in data] if separate else Database.load(*data)
        self.learner = MLN.load(*models)._learner(databases, predicted, {"generative": generative})
        self.keys = list(clause_keys(self.learner.parameters))

    def weights(self, text: str) -> np.ndarray:
        model = MLN.parse(text).model
        parameters = Parameters(model, self.learner.constants)
        totals, copies = dict.fromkeys(self.keys, 0.0), Counter(self.keys)
        for key, weight in zip(clause_keys(parameters), parameters.values()):
            totals[key] += weight
        return np.array([totals[key] / copies[key] for key in self.keys])

    def excess(self, text: str, reference: str) -> float:
        """The first file's loss less the second's. Where it is sampled, the gradient is integrated between them."""
        ends = np.array([self.weights(reference), self.weights(text)])
        mean, precision = self.learner.prior()
        penalty = ((ends - mean) ** 2 * np.where(np.isfinite(precision), precision, 0)).sum(axis=1) / 2
        if self.learner.options.generative:
            data = Conditionals.join([training.conditionals() for training in self.learner.trainings])
            return float(np.diff([data.loss(theta)[0] for theta in ends] + penalty)[0])
        objective = self.learner.objective()
        first, last = ends[:, objective.parameters]
        change = -objective.at(first).value + objective.at(last).value
        if np.isnan(change):
            objective.undo()
            points = (first + (step + 0.5) / POINTS * (last - first) for step in range(POINTS))
            change = sum(objective.at(point, SAMPLES_PER_CHAIN).gradient @ (last - first) for point in points) / POINTS
        return float(change + penalty[1] - penalty[0])
