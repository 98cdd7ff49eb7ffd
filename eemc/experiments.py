"""The paper's experiments: F1 against the number of training nodes, and against addcoeff."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eemc.collective import Collective
from eemc.decision import f1_scores
from eemc.pipeline import Pipeline
from eemc.task import Task
from pymln.support.errors import MLNError

SIZE_SWEEP, ADDCOEFF_SWEEP = "training-size", "addcoeff"
_SIZE_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_ADDCOEFFS = (0.0, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.75, 1.0)
_PAPER_TRAINING_SIZE = 1200


class Measurement(NamedTuple):
    sweep: str
    method: str  # "plain" is the paper's method without oversampling
    training_nodes: int
    addcoeff: float | None  # None if tuned on each split
    micro_f1: float
    macro_f1: float
    micro_sd: float
    macro_sd: float


class Trial(NamedTuple):
    sweep: str
    method: str
    training_nodes: int
    addcoeff: float | None


def plan(
    task: Task, sizes: Sequence[int] | None, addcoeff: float | None, addcoeffs: Sequence[float] | None, size: int | None
) -> list[Trial]:
    """Both sweeps: `addcoeff` is held while `sizes` vary, and `size` while `addcoeffs` do."""
    count = len(task.known)
    sizes = sizes or sorted({max(int(share * count), 1) for share in _SIZE_SHARES})
    size = size or max(min(_PAPER_TRAINING_SIZE, count // 2), 1)
    if max(*sizes, size) >= count:
        raise MLNError(f"training on {max(*sizes, size):,} of the {count:,} labelled nodes leaves none to test on")
    methods = {"plain": 0.0, "paper": addcoeff, "best": None}
    return [
        *(Trial(SIZE_SWEEP, method, nodes, value) for nodes in sizes for method, value in methods.items()),
        *(Trial(ADDCOEFF_SWEEP, "paper", size, value) for value in addcoeffs or _ADDCOEFFS),
    ]


def measure(task: Task, trials: Sequence[Trial], splits: int, base: Pipeline, embedding: str) -> Iterator[Measurement]:
    """Each trial's mean F1 over random splits of the labelled nodes. All trials see the same splits."""
    embeddings = {
        method: base._replace(method=method).embeddings(task.graph, embedding) for method in ("paper", "best")
    }
    orders = [np.random.default_rng((base.seed or 0) + split).permutation(len(task.known)) for split in range(splits)]
    for trial in trials:
        pipeline = base._replace(method="best" if trial.method == "best" else "paper", addcoeff=trial.addcoeff)
        scores = [
            _test_scores(task, *np.split(order, [trial.training_nodes]), pipeline, embeddings[pipeline.method])
            for order in orders
        ]
        yield Measurement(*trial, *np.mean(scores, axis=0).tolist(), *np.std(scores, axis=0).tolist())


def _test_scores(
    whole: Task, training: np.ndarray, testing: np.ndarray, pipeline: Pipeline, embeddings: Mapping[str, np.ndarray]
) -> tuple[float, float]:
    # Even the list of labels must come from the training nodes alone.
    seen = whole.members[training].any(axis=0)
    task = whole.keeping(training)
    task = Task(task.graph, [name for name, used in zip(task.classes, seen) if used], task.known, task.members[:, seen])
    scorer = pipeline.scorer(task, embeddings)
    prediction = (
        Collective(task).classify(pipeline, scorer)[0] if pipeline.method == "best" else pipeline.classify(task, scorer)
    )
    chosen = np.zeros((len(testing), len(seen)), bool)
    chosen[:, seen] = prediction.labels[np.searchsorted(task.unknown, whole.known[testing])]
    return f1_scores(whole.members[testing], chosen)
