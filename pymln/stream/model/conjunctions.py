"""Formulas found in the stream: `condition ^ condition ^ condition => Class(o, +c)`.

The candidates are the paths of randomised trees, as in RuleFit (Friedman and Popescu, 2008). As in boosting, a path is
taken if the model has lately been wrong, in one direction, about the rows that meet it. It is retired once leaving it
out would cost next to nothing. Both are judged on predictions made before the labels were known.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from pymln.stream.features.attributes import Attribute
from pymln.stream.features.forest import widened
from pymln.stream.features.random_tree import NO_CODE, Sample, Tree, grow_tree
from pymln.stream.online.ensemble import ROWS_PER_PERIOD

SLOTS = 64
FEWEST_CONDITIONS, MOST_CONDITIONS = 3, 5
_JUDGED_ROWS = 2_000
_TREES_PER_PERIOD = 6
_SMALLEST_SPLIT = 30
_PATHS_TRIED = 12  # in each tree
_LEAST_GAIN = 10.0  # nats that a path must promise
_PRIOR_PRECISION = 3.0
_LARGEST_STEP = 2.0
_TRIAL_ROWS = 2_500
_LEAST_BENEFIT = 0.5  # nats, after the trial
_BENEFIT_KEPT = 0.9  # per period
_THRESHOLD_DIGITS = 3
_IMPLIED_SIGN = {"=": "!=", "<=": "<=", ">": ">"}  # of the earlier tests of an attribute that a later one implies


class Condition(NamedTuple):
    attribute: int
    sign: str  # "=" or "!=" with a code, "<=" or ">" with a standard score
    value: float

    def holds(self, values: Any) -> Any:
        """For one value or an array. A missing code equals nothing, and a missing score counts as 0."""
        if self.sign in ("=", "!="):
            passed = values == self.value
        else:
            passed = (values <= self.value) | ((values != values) & (self.value >= 0))
        return passed == (self.sign in ("=", "<="))

    def suits(self, attribute: Attribute) -> bool:
        if attribute.is_real:
            return self.sign in ("<=", ">")
        return self.sign in ("=", "!=") and 0 <= self.value < len(attribute.values)


@dataclass
class Conjunction:
    conditions: list[Condition]
    benefit: float = 0.0  # the log loss that it has saved, decaying
    rows: int = 0  # judged on

    @property
    def is_worth_keeping(self) -> bool:
        return self.rows < _TRIAL_ROWS or self.benefit >= _LEAST_BENEFIT

    def holds(self, points: np.ndarray) -> np.ndarray:
        return np.all([each.holds(points[each.attribute].astype(np.float64)) for each in self.conditions], axis=0)


@dataclass
class Conjunctions:
    """Each has a slot, which is the constant that its weights are kept under."""

    found: dict[int, Conjunction] = field(default_factory=dict)
    predicted: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # float64[latest labelled row, class]

    def met(self, points: np.ndarray) -> np.ndarray:
        """bool[row, slot]."""
        met = np.zeros((points.shape[1], SLOTS), bool)
        for slot, conjunction in self.found.items():
            met[:, slot] = conjunction.holds(points)
        return met

    def met_by(self, point: Sequence[float]) -> Iterator[int]:
        """The slots of those that one row meets."""
        for slot, conjunction in self.found.items():
            if all(condition.holds(point[condition.attribute]) for condition in conjunction.conditions):
                yield slot

    def forget(self, attribute: int) -> None:
        for slot, conjunction in list(self.found.items()):
            if any(condition.attribute == attribute for condition in conjunction.conditions):
                del self.found[slot]

    def judge(self, points: np.ndarray, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
        """Credit each with the loss that its float64[slot, class] weights saved in these predictions."""
        classes = max(predicted.shape[1], self.predicted.shape[1])
        self.predicted = np.vstack([widened(self.predicted, classes), widened(predicted, classes)])[-_JUDGED_ROWS:]
        foreseen = labels < predicted.shape[1]
        weights = weights[:, : predicted.shape[1]]
        saved = np.log(predicted[foreseen] @ np.exp(-weights).T) + weights[:, labels[foreseen]].T
        totals = np.sum(saved, axis=0, where=self.met(points[:, foreseen]))
        kept = _BENEFIT_KEPT ** (len(labels) / ROWS_PER_PERIOD)
        for slot, conjunction in self.found.items():
            conjunction.benefit = kept * conjunction.benefit + float(totals[slot])
            conjunction.rows += len(labels)

    def revise(self, sample: Sample, new_rows: int, rng: np.random.Generator) -> list[int]:
        """Retire and add. Returns the slots that were filled, whose weights must start from zero."""
        self.found = {slot: each for slot, each in self.found.items() if each.is_worth_keeping}
        if len(self.predicted) < _SMALLEST_SPLIT:
            return []
        self.predicted = widened(self.predicted, sample.classes)
        judged = sample.select(np.arange(-len(self.predicted), 0))
        free, filled = [slot for slot in range(SLOTS) if slot not in self.found], []
        for _ in range(ceil(_TREES_PER_PERIOD * min(new_rows, _JUDGED_ROWS) / ROWS_PER_PERIOD)):
            if free and (best := self._best_path(grow_tree(judged, rng, _SMALLEST_SPLIT), judged)):
                conjunction, step = best
                slot = free.pop(0)
                self.found[slot] = conjunction
                self._allow_for(conjunction.holds(judged.points), step)
                filled.append(slot)
        return filled

    def _best_path(self, tree: Tree, judged: Sample) -> tuple[Conjunction, np.ndarray] | None:
        """By what one Newton step on the path's weights would gain. Also returns that step."""
        gradient = tree.counts - tree.sums(self.predicted)
        steps = gradient / (tree.sums(self.predicted * (1 - self.predicted)) + _PRIOR_PRECISION)
        gains = (gradient * steps).sum(axis=1) / 2
        known = [conjunction.conditions for conjunction in self.found.values()]
        for node in np.argsort(-gains)[:_PATHS_TRIED]:
            if gains[node] < _LEAST_GAIN:
                break
            conditions = _conditions(tree, int(node), judged.nominal)
            if _can_be_written(conditions) and conditions not in known:
                return Conjunction(conditions), np.clip(steps[node], -_LARGEST_STEP, _LARGEST_STEP)
        return None

    def _allow_for(self, met: np.ndarray, weights: np.ndarray) -> None:
        """So that the same mistakes do not call for another conjunction."""
        odds = self.predicted[met] * np.exp(weights)
        self.predicted[met] = odds / odds.sum(axis=1, keepdims=True)


def _conditions(tree: Tree, node: int, nominal: np.ndarray) -> list[Condition]:
    """The tests on the way to a node, less those that later ones imply."""
    conditions: list[Condition] = []
    for above, passed in tree.path(node):
        attribute, threshold = int(tree.attribute[above]), float(tree.threshold[above])
        if nominal[attribute]:
            new = Condition(attribute, "=" if passed else "!=", threshold)
        else:
            new = Condition(attribute, "<=" if passed else ">", float(f"{threshold:.{_THRESHOLD_DIGITS}g}"))
        implied = _IMPLIED_SIGN.get(new.sign)
        conditions = [old for old in conditions if (old.attribute, old.sign) != (attribute, implied)] + [new]
    return sorted(conditions)


def _can_be_written(conditions: list[Condition]) -> bool:
    """No atom says that a value is missing."""
    tests_a_gap = any(sign in ("=", "!=") and value == NO_CODE for _, sign, value in conditions)
    return FEWEST_CONDITIONS <= len(conditions) <= MOST_CONDITIONS and not tests_a_gap
