"""A learner between two of its steps, made ready for single rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pymln.stream.features.recent_rows import Recall, Shares
from pymln.stream.row_by_row.reader import Row, RowReader
from pymln.stream.row_by_row.scorer import RowScorer
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.arrays import chunk_of_row


class RowModel:
    """The weights stay as they are, but a row that is added counts at once as a neighbour and in the trees' leaves."""

    def __init__(self, learner: TableLearner, lenient: bool) -> None:
        state, self._learner = learner.state, learner
        self._scorer = None if learner.knowledge.path else RowScorer(learner)
        self._reader = RowReader(learner.schema.attributes, state.scales, lenient)
        self._classes = dict(learner.schema.target.values)
        self._recall = Recall(state.memory, state.nominal, len(self._classes)) if learner.is_default else None
        self._last_added: Sequence[str] | None = None
        self._shares_before_adding: list[Shares] = []

    def predict(self, cells: Sequence[str]) -> dict[str, float]:
        row = self._reader.read(cells)
        if self._scorer:
            probabilities = self._scorer.probabilities(row, self._shares(row))
        else:
            probabilities = self._learner.predict(chunk_of_row(cells), self._shares(row))[1][0]
        return dict(zip(self._classes, probabilities.tolist()))

    def add(self, cells: Sequence[str], label: str) -> None:
        row, earlier = self._reader.read(cells), self._shares_before_adding
        is_repeat = cells == self._last_added  # as in bagging; it must not count as its own neighbour
        earlier.append(earlier[-1] if is_repeat else self._shares(row))
        self._last_added = cells
        if self._recall and label in self._classes:
            self._recall.add(row.points, np.array([self._classes[label]], np.int32))

    def shares_of_added(self) -> Shares:
        """As each row was predicted, so that the weights learn how far to trust neighbours that fresh."""
        rows = self._shares_before_adding
        return {name: np.vstack([shares[name] for shares in rows]) for name in rows[0]}

    def _shares(self, row: Row) -> Shares:
        return self._recall.shares(row.points) if self._recall else {}
