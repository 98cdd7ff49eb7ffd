"""Stopping at rows that cannot be read, or skipping them so that the rest give what a file without them would."""

from __future__ import annotations

from collections.abc import Callable

from pymln.stream.features.schema import Schema, infer_schema
from pymln.stream.feeding.numbered_rows import NumberedRecord
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.table import BadRow, Chunk
from pymln.support.shell import log, silenced

_WARNINGS = 5


class BadRows:
    def __init__(self, learner: TableLearner, chunk_of: Callable[[list[NumberedRecord]], Chunk], skip: bool) -> None:
        self.learner, self.chunk_of, self.skip = learner, chunk_of, skip
        self.count = 0

    def reject(self, error: BadRow) -> None:
        if not self.skip:
            raise error
        self.count += 1
        if self.count <= _WARNINGS:
            log.warning(f"{error} (row skipped)")
        elif self.count == _WARNINGS + 1:
            log.warning("further bad rows are only counted")

    def sift(self, earlier: list[NumberedRecord], new: list[NumberedRecord]) -> list[NumberedRecord]:
        """A chunk's earlier rows, and those of its new ones that can be read. Without `skip`, the learner checks."""
        if not self.skip:
            return earlier + new
        if (schema := self.learner.state.schema) is None:
            return self._sift_first_chunk(earlier + self._readable(new, None))
        return earlier + self._readable(new, schema)

    def _sift_first_chunk(self, records: list[NumberedRecord]) -> list[NumberedRecord]:
        """The rows decide the types, and the types decide which rows are bad, so this goes on until they agree."""
        learner = self.learner
        while records:
            try:
                with silenced():  # the learner will say the same again
                    schema = infer_schema(learner.columns, self.chunk_of(records), learner.options, learner.separator)
            except BadRow as error:
                self.reject(error)
                records = [(row, (line, cells)) for row, (line, cells) in records if line != error.place.line]
                continue
            readable = self._readable(records, schema)
            if len(readable) == len(records):
                break
            records = readable
        return records

    def _readable(self, records: list[NumberedRecord], schema: Schema | None) -> list[NumberedRecord]:
        """Halving finds the bad rows, and costs little where there are few."""
        if not records:
            return []
        try:
            _read(self.chunk_of(records), schema)
        except BadRow as error:
            if len(records) == 1:
                self.reject(error)
                return []
            half = len(records) // 2
            return self._readable(records[:half], schema) + self._readable(records[half:], schema)
        return records


def _read(chunk: Chunk, schema: Schema | None) -> None:
    """Only the columns in which a cell can be wrong, and in ways that leave their attributes as they were."""
    for attribute in schema.attributes if schema else ():
        if attribute.is_real:
            attribute.read(chunk)
        elif attribute.reading == "one-hot":
            attribute.texts(chunk)
