"""A table as a header and a stream of chunks of cells, whatever it was read from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from pymln.support.errors import MLNError, Place

MAX_COLUMNS = 10_000
Cells = Sequence[str] | np.ndarray  # text as it was read, or float64 with nan for a missing value
Record = tuple[int, list[str]]  # a line number and the cells of the row that starts there


class Column(NamedTuple):
    name: str
    kind: str = ""  # "nominal" or "numeric" if the source says so
    values: tuple[str, ...] = ()  # the nominal values that the source lists


class Chunk(NamedTuple):
    cells: Sequence[Cells]  # [column][row]
    lines: Sequence[int]
    file: str

    def place(self, row: int, column: int) -> Place:
        return Place(self.file, self.lines[row], column + 1)


class TableSource(NamedTuple):
    columns: list[Column]
    records: Iterator[Record]
    file: str
    separator: str = ","

    def chunks(self, rows: int) -> Iterator[Chunk]:
        if not (batch := list(islice(self.records, rows))):
            raise MLNError("the table has a header but no rows", Place(self.file, 1))
        while batch:
            lines, records = zip(*batch)
            yield Chunk(list(zip(*records)), lines, self.file)
            batch = list(islice(self.records, rows))


def check_width(columns: int, place: Place) -> None:
    if columns > MAX_COLUMNS:
        raise MLNError(f"the table has more than {MAX_COLUMNS:,} columns", place)


def fitted(cells: list[str], width: int, place: Place) -> list[str]:
    """A row of another length than the header: empty cells at its end are harmless, and anything else is not."""
    if len(cells) < width or any(cell.strip() for cell in cells[width:]):
        message = f"this row has {len(cells)} fields, but the table has {width} columns"
        raise MLNError(message, place._replace(column=min(len(cells), width) + 1))
    return cells[:width]
