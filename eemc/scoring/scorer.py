"""Per-label classifiers on an embedding, and choosing their settings by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from eemc.blas import serial_blas
from eemc.scoring.logistic import Linear, fit_one_vs_rest
from eemc.scoring.midpoints import draw_midpoints
from eemc.scoring.thresholds import Decision, f1_scores
from eemc.task import Fold, Task
from pymln.support.threads import thread_map

_TUNING_FOLDS = 5
_TUNING_EXAMPLES = 5_000  # more would take longer and choose no better

Decide = Callable[[np.ndarray, np.ndarray], Decision]  # (out-of-fold log-odds, their true labels) -> Decision


@dataclass(frozen=True)
class Choice:
    embedding: str
    scale: float  # of the vectors: scaling by s is the same as C = s * s
    addcoeff: float


@dataclass(frozen=True, eq=False)
class Scorer:
    embeddings: Mapping[str, np.ndarray]
    choice: Choice
    theta: float
    seed: int | None
    threads: int | None

    @property
    def vectors(self) -> np.ndarray:
        return self.embeddings[self.choice.embedding]

    def fit(self, task: Task) -> Linear:
        """The classifiers for `vectors`, trained on the task's known nodes and their midpoints."""
        random, scale = np.random.default_rng(self.seed), np.float32(self.choice.scale)
        midpoints = draw_midpoints(task.members, self.choice.addcoeff, self.theta, len(task.graph.nodes), random)
        scaled = fit_one_vs_rest(scale * self.vectors[task.known], task.members, midpoints)
        return Linear(scale * scaled.weights, scaled.intercepts)

    def map(self, work: Callable[[Task, np.ndarray], np.ndarray], folds: list[Fold]) -> list[np.ndarray]:
        """One fold per thread."""
        with serial_blas():
            return thread_map(lambda fold: work(*fold), folds, self.threads)

    def out_of_fold(self, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """Known nodes' log-odds from classifiers that did not see them, and their true labels."""
        folds = task.folds(_TUNING_FOLDS, _TUNING_EXAMPLES, self.seed)
        if not folds:
            return np.empty((0, len(task.classes))), task.members[:0]
        scores = self.map(lambda rest, held: self.fit(rest).log_odds(self.vectors[task.known[held]]), folds)
        return np.vstack(scores), task.members[np.concatenate([held for _, held in folds])]

    def tuned(self, task: Task, options: Mapping[str, list], decide: Decide) -> Scorer:
        """Vary each field of the choice in turn over its `options`, keeping the best micro plus macro F1."""

        @cache
        def merit(choice: Choice) -> float:
            log_odds, members = replace(self, choice=choice).out_of_fold(task)
            return sum(f1_scores(members, decide(log_odds, members).labels(log_odds)))

        best = self.choice
        for name, values in options.items():
            if len(values) > 1:
                best = max([best, *(replace(best, **{name: value}) for value in values)], key=merit)
        return replace(self, choice=best)
