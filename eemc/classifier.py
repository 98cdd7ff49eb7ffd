"""Node classification as one estimator."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from eemc.graph import as_graph
from eemc.pipeline import Pipeline
from eemc.settings import METHODS, check_settings, thread_count
from eemc.task import Task
from pymln.support.errors import MLNError
from pymln.support.files import PathLike
from pymln.support.settings import Allowed

if TYPE_CHECKING:
    from pymln import MLN


class EEMCClassifier(BaseEstimator):
    """Labels the unlabelled nodes of one graph.

    method: "best" ends with a Markov logic network and tuned thresholds; "paper" is DeepWalk, midpoints and p > 0.5.
    embedding: "auto", "deepwalk", "spectral", an estimator such as `DeepWalk(q=0.5)`, or an array with a row per node.
    addcoeff: how far to oversample, from 0 to 1; None chooses by cross-validation.
    collective: False leaves the Markov logic network out of "best".
    mln: the path of a file of further formulas over Label(node, label), Edge(node, node) and Known(node, label).

    After `fit`: `classes_`; `unlabelled_`, the nodes predicted; `choice_`, what cross-validation chose; and `mln_`,
    the learned network or None.
    """

    def __init__(
        self,
        method: str = "best",
        *,
        embedding: Any = "auto",
        addcoeff: float | None = None,
        theta: float = 0.5,
        collective: bool = True,
        mln: PathLike | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.embedding = embedding
        self.addcoeff = addcoeff
        self.theta = theta
        self.collective = collective
        self.mln = mln
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, graph: Any, labels: Mapping[Any, Any]) -> Self:
        """`graph` is as for `DeepWalk.fit`; `labels` maps each labelled node to a label or a list of labels."""
        check_settings(**self.get_params(deep=False))
        Allowed(METHODS).check("method", self.method)
        collective = self.collective and self.method == "best"
        if self.mln is not None and not collective:
            raise MLNError("formulas need the Markov logic step, which the paper's method and no-collective leave out")
        task = Task.from_labels(as_graph(graph), labels)
        pipeline = Pipeline(self.method, self.addcoeff, self.theta, self.random_state, thread_count(self.n_jobs))
        if collective:
            from eemc.collective.classify import Collective

            step = Collective(task, self.mln)  # first, so that a slip in the formulas is reported at once
        scorer = pipeline.scorer(task, pipeline.embeddings(task.graph, self.embedding))
        self.mln_: MLN | None = None
        if collective:
            prediction, self.mln_ = step.classify(pipeline, scorer)
        else:
            prediction = pipeline.classify(task, scorer)

        self.graph_, self.classes_, self.choice_ = task.graph, task.classes, scorer.choice
        self.unlabelled_ = [task.graph.nodes[node] for node in task.unknown]
        self._chosen = np.zeros((len(task.graph.nodes), len(task.classes)), bool)
        self._chosen[task.known] = task.members
        self._probabilities = self._chosen.astype(np.float64)
        self._probabilities[task.unknown], self._chosen[task.unknown] = prediction
        return self

    def predict(self, nodes: Iterable[Hashable] | None = None) -> dict[Hashable, list[Hashable]]:
        """The labels of `nodes`, by default the unlabelled ones, likeliest first. Known nodes keep theirs."""
        rows = self._rows(nodes)
        predicted: dict[Hashable, list[Hashable]] = {self.graph_.nodes[row]: [] for row in rows}
        distinct = np.unique(rows)
        at, labels = self._chosen[distinct].nonzero()
        order = np.argsort(-self._probabilities[distinct[at], labels], kind="stable")
        for row, label in zip(distinct[at[order]].tolist(), labels[order].tolist()):
            predicted[self.graph_.nodes[row]].append(self.classes_[label])
        return predicted

    def predict_proba(self, nodes: Iterable[Hashable] | None = None) -> np.ndarray:
        """float64[node, label] for `nodes`, by default `unlabelled_`, and `classes_`."""
        rows = self._rows(nodes)
        return self._probabilities[rows]

    def _rows(self, nodes: Iterable[Hashable] | None) -> np.ndarray:
        check_is_fitted(self)
        return self.graph_.positions(self.unlabelled_ if nodes is None else nodes)
