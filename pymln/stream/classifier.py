"""The table learner behind scikit-learn's and river's verbs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from pymln.api.database import Database
from pymln.stream.features.attributes import Attribute
from pymln.stream.options import StreamOptions
from pymln.stream.row_by_row.queue import RowQueue
from pymln.stream.row_by_row.river_base import RiverClassifier
from pymln.stream.storage.saved_classifier import load_classifier, save_classifier
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.arrays import cell_text, chunk_of, columns_of
from pymln.stream.tables.table import Cells, Column
from pymln.support.files import PathLike


class StreamClassifier(ClassifierMixin, BaseEstimator, RiverClassifier):
    """A Markov logic network that learns from a table a chunk at a time. The options are those of `pymln stream`.

    `target` names the class predicate, for the formulas in `mln`. With `ordered`, the rows given to `predict` are
    taken to be consecutive, so that a row can inform its neighbours; turn it off to predict a shuffled test set.
    """

    def __init__(
        self,
        model: str = "default",
        chunk: int = 500,
        mln: str | None = None,
        selective: str = "off",
        threshold: float = 0.05,
        ordered: bool = True,
        target: str | None = None,
        ignore: Sequence[str] | None = None,
        nominal: Sequence[str] | None = None,
    ) -> None:
        self.model = model
        self.chunk = chunk
        self.mln = mln
        self.selective = selective
        self.threshold = threshold
        self.ordered = ordered
        self.target = target
        self.ignore = ignore
        self.nominal = nominal

    @property
    def learner_(self) -> TableLearner:
        return self._queue.learner

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and learn from the rows in order."""
        with suppress(AttributeError):
            del self._queue
        self.partial_fit(X, y)
        self._queue.learn()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows; a label of None or nan marks an unlabelled one. Small batches wait to make 50 rows."""
        if y is None:
            raise ValueError("StreamClassifier requires y to be passed, but the target y is None")
        columns, cells = self._read(X, first=not hasattr(self, "learner_"))
        check_consistent_length(cells[0], labels := column_or_1d(y, warn=True))
        if not hasattr(self, "learner_"):
            self._start(columns, getattr(y, "name", None))
        self._queue.add_batch(cells, self._label_texts(labels, () if classes is None else classes))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        check_is_fitted(self, "learner_")
        return self._probabilities(self._cells(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def evidence(self, X: Any) -> Database:
        """The rows, numbered from 1, as a model from `--save-model` needs them: with bins, scores and shares."""
        check_is_fitted(self, "learner_")
        return Database(self.learner_.evidence(chunk_of([self._cells(X)])).parts)

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """Keys may come and go. In the default model, the row counts in the very next prediction."""
        if not hasattr(self, "learner_"):
            self._start([Column(name) for name in _texts(x)], None)
        label = cell_text(y)
        if label not in self._labels:
            (label,) = self._label_texts(np.array([y]), ())
        self._queue.add_row(_texts(x), label)

    def predict_proba_one(self, x: Mapping[Any, Any], **_: Any) -> dict[Any, float]:
        if not len(getattr(self, "classes_", ())):
            return {}
        by_text = self._queue.predict_row(_texts(x))
        found = {label: by_text.get(text, 0.0) for text, label in self._labels.items()}
        classes, total = self.classes_.tolist(), sum(found.values())
        return {label: found[label] / total if total else 1 / len(classes) for label in classes}

    def predict_one(self, x: Mapping[Any, Any], **_: Any) -> Any:
        probabilities = self.predict_proba_one(x)
        return max(probabilities, key=probabilities.__getitem__, default=None)

    def save(self, path: PathLike) -> None:
        """The whole learner, for `load` or `pymln stream --load`. Rows that were waiting are learned from first."""
        check_is_fitted(self, "learner_")
        self._queue.learn()
        save_classifier(path, self, self.learner_, self._labels, self._queue.first_rows)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """From `save` or `pymln stream --save`."""
        loaded = cls()
        learner, part = load_classifier(path, loaded)
        loaded._queue, loaded._labels = RowQueue(learner, part.first_rows), part.labels
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _read(self, X: Any, first: bool) -> tuple[list[Column], list[Cells]]:
        columns, cells = columns_of(X)
        validate_data(self, X, reset=first, skip_check_array=True)
        return columns, cells

    def _cells(self, X: Any) -> list[Cells]:
        cells = self._read(X, first=False)[1]
        return self._queue.padded(cells, len(cells[0]))

    def _start(self, columns: list[Column], name: object) -> None:
        target = Column(str(self.target or name or "Class"), "nominal")
        given: dict[str, Any] = {name: value for name, value in self.get_params().items() if value is not None}
        options = replace(StreamOptions(**given), target=None, decimal=".")
        self._queue: RowQueue = RowQueue(TableLearner([*columns, target], options))
        self._labels: dict[str, Any] = {}  # the user's own objects, by the text that stands for them

    def _label_texts(self, labels: np.ndarray, declared: Any) -> list[str]:
        """The classes among them, and the declared ones, join `classes_`."""
        known = np.concatenate([labels, declared]) if len(declared) else labels
        texts, index = Attribute("", [0], "text").texts(chunk_of([[list(map(cell_text, known))]]))
        firsts = known[np.unique(index, return_index=True)[1]]
        new = {text: label for text, label in zip(texts, firsts) if text and text not in self._labels}
        if new or not self._labels:
            classes = np.unique(np.array([*self._labels.values(), *new.values()]))
            check_classification_targets(classes.repeat(2))  # it warns if most labels are unique
            self.classes_, self._labels = classes, self._labels | new
        return [texts[at] for at in index[: len(labels)]]

    def _probabilities(self, cells: list[Cells]) -> np.ndarray:
        if not len(self.classes_):
            raise ValueError("no labelled row has been seen yet")
        position = {label: at for at, label in enumerate(self.classes_.tolist())}
        table = np.zeros((len(cells[0]), len(position)))
        for first in range(0, len(table), self.chunk):
            rows = slice(first, first + self.chunk)
            texts, probabilities = self.learner_.predict(chunk_of([[column[rows] for column in cells]]))
            for text, column in zip(texts, probabilities.T):
                if text in self._labels:  # a knowledge file may name classes that the data has not shown
                    table[rows, position[self._labels[text]]] = column
        table[table.sum(axis=1) == 0] = 1
        return table / table.sum(axis=1, keepdims=True)


def _texts(x: Mapping[Any, Any]) -> dict[str, str]:
    return {str(name): cell_text(value) for name, value in x.items()}
