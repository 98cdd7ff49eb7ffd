"""The table learner behind scikit-learn's and river's verbs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from pymln.stream.features.attributes import Attribute
from pymln.stream.options import StreamOptions
from pymln.stream.storage.saved_classifier import load_classifier, save_classifier
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.arrays import cell_text, chunk_of, columns_of
from pymln.stream.tables.table import Cells, Chunk, Column
from pymln.support.files import PathLike

SMALLEST_BATCH = 50


class StreamClassifier(ClassifierMixin, BaseEstimator):
    """A Markov logic network that learns from a table a chunk at a time. The options are those of `pymln stream`.

    `target` names the class predicate, for the formulas in `mln`. With `ordered`, the rows given to `predict` are
    taken to be consecutive, so that a row can inform its neighbours; turn it off to predict a shuffled test set.
    """

    _supervised = True  # river asks

    def __init__(
        self,
        model: str = "default",
        chunk: int = 500,
        mln: str | None = None,
        selective: str = "off",
        threshold: float = 0.05,
        ordered: bool = True,
        target: str | None = None,
        ignore: Sequence[str] = (),
        nominal: Sequence[str] = (),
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

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and learn from the rows in order."""
        with suppress(AttributeError):
            del self.learner_
        self.partial_fit(X, y)
        self._learn_waiting()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows; a label of None or nan marks an unlabelled one. Small batches wait to make 50 rows."""
        if y is None:
            raise ValueError("StreamClassifier requires y to be passed, but the target y is None")
        columns, cells = self._read(X, first=not hasattr(self, "learner_"))
        check_consistent_length(cells[0], labels := column_or_1d(y, warn=True))
        if not hasattr(self, "learner_"):
            self._start(columns, getattr(y, "name", None))
        return self._add(cells, labels, () if classes is None else classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        check_is_fitted(self, "learner_")
        return self._probabilities(self._read(X, first=False)[1])

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """The first row's keys are the attributes; a later row may lack some, and its other keys are ignored."""
        if not hasattr(self, "learner_"):
            self._start([Column(str(name)) for name in x], None)
        self._add(self._cells_of_row(x), np.array([y]), ())

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        if not len(getattr(self, "classes_", ())):
            return {}
        return dict(zip(self.classes_.tolist(), self._probabilities(self._cells_of_row(x))[0].tolist()))

    def predict_one(self, x: Mapping[Any, Any]) -> Any:
        probabilities = self.predict_proba_one(x)
        return max(probabilities, key=probabilities.__getitem__, default=None)

    def save(self, path: PathLike) -> None:
        """The whole learner, for `load` or `pymln stream --load`. Rows that were waiting are learned from first."""
        check_is_fitted(self, "learner_")
        self._learn_waiting()
        save_classifier(path, self, self.learner_, self._labels, self._waiting)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """From `save` or `pymln stream --save`."""
        loaded = cls()
        loaded.learner_, part = load_classifier(path, loaded)
        loaded._labels, loaded._waiting = part.labels, part.first_rows
        loaded._provisional = sum(len(batch[0]) for batch in part.first_rows)
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _read(self, X: Any, first: bool) -> tuple[list[Column], list[Cells]]:
        columns, cells = columns_of(X)
        validate_data(self, X, reset=first, skip_check_array=True)
        return columns, cells

    def _cells_of_row(self, x: Mapping[Any, Any]) -> list[Cells]:
        by_name = {str(name): value for name, value in x.items()}
        return [[cell_text(by_name.get(column.name))] for column in self.learner_.columns[:-1]]

    def _start(self, columns: list[Column], name: object) -> None:
        target = Column(str(self.target or name or "Class"), "nominal")
        self.learner_: TableLearner = TableLearner(
            [*columns, target], StreamOptions(**self.get_params() | {"target": None, "decimal": "."})
        )
        self._labels: dict[str, Any] = {}  # the user's own objects, by the text that stands for them
        self._waiting: list[list[Cells]] = []
        self._provisional = 0  # how many of the waiting rows the learner has seen

    def _add(self, cells: list[Cells], labels: np.ndarray, declared: Any) -> Self:
        known = np.concatenate([labels, declared]) if len(declared) else labels
        texts, index = Attribute("", [0], "text").texts(chunk_of([[list(map(cell_text, known))]]))
        firsts = known[np.unique(index, return_index=True)[1]]
        new = {text: label for text, label in zip(texts, firsts) if text and text not in self._labels}
        if new or not self._labels:
            classes = np.unique(np.array([*self._labels.values(), *new.values()]))
            check_classification_targets(classes)
            self.classes_, self._labels = classes, self._labels | new
        self._waiting.append([*cells, [texts[at] for at in index[: len(labels)]]])
        fresh = sum(len(batch[0]) for batch in self._waiting) - self._provisional
        if fresh >= min(SMALLEST_BATCH, self.chunk, self.learner_.state.rows):
            self._learn_waiting()
        return self

    def _learn_waiting(self) -> None:
        """Bins and types deserve a whole chunk, so until there is one, learning starts over with all the rows."""
        batches, self._waiting = self._waiting, []
        if not batches:
            return
        cells, lines, file, _ = chunk_of(batches)
        if self._provisional:
            self.learner_ = TableLearner(self.learner_.columns, self.learner_.options)
        for first in range(0, len(lines), self.chunk):
            rows = slice(first, first + self.chunk)
            self.learner_.step(Chunk([column[rows] for column in cells], lines[rows], file))
        self._provisional = len(lines) if self.learner_.state.rows < self.chunk else 0
        self._waiting = [list(cells)] if self._provisional else []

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


with suppress(ImportError):
    from river.base import Classifier

    Classifier.register(StreamClassifier)  # river's metrics accept only its own classifiers
