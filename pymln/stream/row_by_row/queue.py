"""Rows that wait until they are worth a step of the learner."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pymln.stream.row_by_row.row_model import RowModel
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.arrays import SOURCE, chunk_of
from pymln.stream.tables.table import Cells, Chunk, Column, check_width
from pymln.support.errors import Place

SMALLEST_BATCH = 50

Batch = list[Cells]  # columns, with the labels last
Texts = Mapping[str, str]  # a row's cells, by column name


class RowQueue:
    """Bins and types deserve a whole chunk, so until there is one, each step starts over with all of `first_rows`."""

    def __init__(self, learner: TableLearner, first_rows: Sequence[Batch] = ()) -> None:
        self.learner, self.first_rows = learner, list(first_rows)
        self._batches: list[Batch] = []
        self._singles: list[tuple[Texts, str]] = []  # they came after the batches
        self._row_model: RowModel | None = None

    def add_batch(self, cells: list[Cells], labels: Sequence[str]) -> None:
        if self._singles:
            self.learn()
        self._batches.append([*self.padded(cells, len(labels)), labels])
        waiting = sum(len(batch[-1]) for batch in self._batches)
        if waiting >= min(SMALLEST_BATCH, self.learner.options.chunk, self.learner.state.rows):
            self.learn()

    def add_row(self, texts: Texts, label: str) -> None:
        if self._batches:
            self.learn()
        model = self._ready_model()
        if model:
            model.add(self._cells(texts), label)
        self._singles.append((texts, label))
        is_new_class = bool(label) and (model is None or label not in self.learner.schema.target.values)
        if is_new_class or len(self._singles) >= self._singles_per_step:
            self.learn()

    def predict_row(self, texts: Texts) -> dict[str, float]:
        model = self._ready_model()
        return model.predict(self._cells(texts)) if model else {}

    def learn(self) -> None:
        """From all that waits."""
        if not (self._batches or self._singles):
            return
        shares = None
        if self._singles:
            self._batch_singles()
            shares = self._row_model.shares_of_added() if self._row_model and not self.first_rows else None
        batches, self._batches, self._row_model = self._batches, [], None
        if self.first_rows:
            earlier = [[*self.padded(cells, len(labels)), labels] for *cells, labels in self.first_rows]
            batches = earlier + batches
            self.learner = self.learner.fresh_copy()
        whole, size = chunk_of(batches), self.learner.options.chunk
        for first in range(0, len(whole.lines), size):
            rows = slice(first, first + size)
            self.learner.step(Chunk([column[rows] for column in whole.cells], whole.lines[rows], whole.file), shares)
        self.first_rows = [list(whole.cells)] if self.learner.state.rows < size else []

    def padded(self, cells: list[Cells], rows: int) -> list[Cells]:
        """With empty columns for the keys that single rows have brought since."""
        lacking = len(self.learner.columns) - 1 - len(cells)
        if lacking < 0:
            raise ValueError(f"X has {len(cells)} features, but the rows so far had {len(cells) + lacking}")
        return [*cells, *[[""] * rows] * lacking]

    @property
    def _singles_per_step(self) -> int:
        """The default model can wait longer, as its rows count meanwhile. It is never more than a chunk."""
        chunk = self.learner.options.chunk
        longest = chunk // 2 if self.learner.is_default else min(SMALLEST_BATCH, chunk)
        return min(longest, self.learner.state.rows // 2)

    def _ready_model(self) -> RowModel | None:
        if self._row_model is None and self.learner.state.weights.chunks:
            self._row_model = RowModel(self.learner, lenient=bool(self.first_rows))
        return self._row_model

    def _cells(self, texts: Texts) -> list[str]:
        return [texts.get(column.name, "") for column in self.learner.columns[:-1]]

    def _batch_singles(self) -> None:
        (rows, labels), self._singles = zip(*self._singles), []
        known = {column.name for column in self.learner.columns[:-1]}
        new = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in known]
        check_width(len(known) + len(new), Place(SOURCE))
        self.learner.add_columns([Column(name) for name in new])
        self._batches.append([*map(list, zip(*map(self._cells, rows))), list(labels)])
