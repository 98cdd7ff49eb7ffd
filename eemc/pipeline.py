"""The steps from a task to labels, for the paper's method and for the default."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from eemc.blas import serial_blas
from eemc.embedding import prone
from eemc.embedding.estimators import DeepWalk, ProNE
from eemc.graph import Graph
from eemc.scoring.scorer import Choice, Scorer
from eemc.scoring.thresholds import ABOVE_HALF, EXACTLY_ONE, Decision, Prediction, tune_decision
from eemc.task import Task
from pymln.support.errors import MLNError

_SCALES = [1.0, 2.0, 4.0]
_ADDCOEFFS = {"best": [0.0, 0.05, 0.2], "paper": [0.0, 0.05, 0.15, 0.35, 0.6, 1.0]}


class Pipeline(NamedTuple):
    method: str = "best"
    addcoeff: float | None = None
    theta: float = 0.5
    seed: int | None = 0
    threads: int | None = None

    def embeddings(self, graph: Graph, embedding: Any = "auto") -> dict[str, np.ndarray]:
        """The embeddings to choose among, by name. They depend on no label."""
        if isinstance(embedding, str):
            if embedding == "auto" and self.method == "best":
                with serial_blas():
                    return _spectral_family(graph, self.seed, self.threads)
            kinds = {"auto": DeepWalk, "deepwalk": DeepWalk, "spectral": ProNE}
            if embedding not in kinds:
                raise MLNError(f"embedding must be {', '.join(kinds)}, an estimator or an array, not {embedding!r}")
            embedding = kinds[embedding](random_state=self.seed, n_jobs=self.threads)
        if hasattr(embedding, "fit_transform"):
            return {type(embedding).__name__: np.asarray(clone(embedding).fit_transform(graph), np.float32)}
        vectors = np.asarray(embedding, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(graph.nodes) or not np.isfinite(vectors).all():
            raise MLNError(f"the embedding needs a row of finite numbers for each of the {len(graph.nodes):,} nodes")
        return {"given": vectors}

    def scorer(self, task: Task, embeddings: Mapping[str, np.ndarray]) -> Scorer:
        """The classifiers' settings, chosen by cross-validation on the known labels."""
        addcoeffs = _ADDCOEFFS[self.method] if self.addcoeff is None else [self.addcoeff]
        scales = [1.0]
        if self.method == "best":
            length = np.sqrt(np.mean(np.square(next(iter(embeddings.values()))).sum(axis=1))) or 1.0
            scales = [round(scale / float(length), 6) for scale in _SCALES]
        first = Choice(next(iter(embeddings)), scales[len(scales) // 2], addcoeffs[0])
        options: dict[str, list] = {"embedding": list(embeddings), "scale": scales, "addcoeff": addcoeffs}
        scorer = Scorer(embeddings, first, self.theta, self.seed, self.threads)
        return scorer.tuned(task, options, partial(self.decide, task))

    def decide(self, task: Task, log_odds: np.ndarray, members: np.ndarray) -> Decision:
        """How to turn scores into labels, given out-of-fold scores and their true labels."""
        if task.single:
            return EXACTLY_ONE
        return ABOVE_HALF if self.method == "paper" else tune_decision(log_odds, members, task.prior)

    def classify(self, task: Task, scorer: Scorer) -> Prediction:
        """The unknown nodes' labels from the classifiers alone."""
        [log_odds] = scorer.map(
            lambda seen, nodes: scorer.fit(seen).log_odds(scorer.vectors[nodes]), [(task, task.unknown)]
        )
        probabilities = expit(log_odds.astype(np.float64))
        if task.single:
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Prediction(probabilities, self.decide(task, *scorer.out_of_fold(task)).labels(log_odds))


def _spectral_family(graph: Graph, seed: int | None, threads: int | None) -> dict[str, np.ndarray]:
    """Filtered factors suit communities; the raw ones beside them add roles; and weights may only be noise."""
    family = {}
    for prefix, variant in {"": graph, **({"unweighted ": graph.unweighted()} if graph.weighted else {})}.items():
        factors = prone.factorise(variant.adjacency, ProNE().dimensions, seed)
        filtered = prone.propagate(variant.adjacency, factors, threads)
        family[f"{prefix}ProNE"] = filtered
        family[f"{prefix}ProNE with factors"] = np.hstack([filtered, factors]) / np.float32(np.sqrt(2))
    return family
