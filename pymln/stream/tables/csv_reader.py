"""CSV as spreadsheets save it: any common separator, a title above the header, units below it, empty rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from pymln.logic.constants import NUMBER
from pymln.stream.tables.cells import NO_NUMBER, is_quantity
from pymln.stream.tables.table import Column, Record, TableSource, check_width, fitted
from pymln.support.errors import MLNError, Place
from pymln.support.separators import sniff_separator, table_rows
from pymln.support.shell import log

_SAMPLE_LINES = 100
_MOST_UNIT_ROWS = 3
_FEWEST_ROWS_TO_COMPARE = 2
_DASHES = re.compile(r"[-\N{EN DASH}\N{EM DASH}]+")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_SEPARATOR_HINT = re.compile(r'"?sep=([^\w"\n])"?[\s,;]*', re.IGNORECASE)  # Excel's first line


def read_csv(lines: Iterator[str], file: str, header: bool | None) -> TableSource:
    opening = list(islice(lines, _SAMPLE_LINES))
    if hint := opening and _SEPARATOR_HINT.fullmatch(opening[0]):
        separator, opening[0] = hint[1], "\n"
    else:
        separator = sniff_separator(opening)
    records = _records(chain(opening, lines), separator, file)
    sample = list(islice(records, _SAMPLE_LINES))
    if not sample:
        raise MLNError("the file holds no table", Place(file, 1))
    start = _first_full_row(sample)
    line, first = sample[start]
    place = Place(file, line)
    check_width(len(first), place)
    if start:
        log.info(f"{file}: the table starts at line {line}; the lines above it are skipped.")
    width = 1 + max(_filled(cells[: len(first)])[-1] for _, cells in sample[start:])
    if width < 2:
        raise MLNError("found one column only; separate columns by commas, semicolons, tabs or |", place)
    names = [cell.strip() for cell in first[:width]]
    if header is None and _looks_like_data(names):
        raise MLNError("this row looks like data, not column names; say which with --no-header or --header", place)
    if header is False:
        names = [""] * width
    columns = [Column(name or f"Column{index + 1}") for index, name in enumerate(names)]
    below = sample[start:] if header is False else _without_units(sample[start + 1 :], file)
    body = chain(below, records)
    rows = ((n, cells if len(cells) == width else fitted(cells, width, Place(file, n))) for n, cells in body)
    return TableSource(columns, rows, file, separator)


def _records(lines: Iterable[str], separator: str, file: str) -> Iterator[Record]:
    """The rows that hold anything."""
    reader = table_rows(lines, separator)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise MLNError(f"{error}; is a closing quote missing?", Place(file, line)) from None


def _filled(cells: list[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell.strip()] or [0]


def _first_full_row(sample: list[Record]) -> int:
    """Titles and notes fill few cells, and stop short of the table's last column."""
    filled = [_filled(cells) for _, cells in sample]
    count, last = (sorted(measure)[len(filled) // 2] for measure in (map(len, filled), (row[-1] for row in filled)))
    return next((at for at, row in enumerate(filled) if 2 * len(row) >= count and row[-1] >= last), 0)


def _without_units(rows: list[Record], file: str) -> list[Record]:
    """The rows under the header, from the first that holds data."""
    for at, (line, cells) in enumerate(rows[:_MOST_UNIT_ROWS]):
        if not _describes_columns(cells, [later for _, later in rows[at + 1 :]]):
            return rows[at:]
        log.warning(f"{Place(file, line)}: this row is skipped, as it holds units or notes where the others hold data")
    return rows[_MOST_UNIT_ROWS:]


def _describes_columns(cells: list[str], later_rows: list[list[str]]) -> bool:
    """A row of units has no number, no value that its column repeats, and words where the column has numbers."""
    columns = [[cell.strip() for cell in column] for column in zip_longest(cells, *later_rows, fillvalue="")]
    filled = [(text, later) for text, *later in columns if text.lower() not in NO_NUMBER]
    if len(later_rows) < _FEWEST_ROWS_TO_COMPARE or not filled or any(is_quantity(text) for text, _ in filled):
        return False
    repeated = [text for text, later in filled if text in later]
    if any(_holds_quantities(later) for _, later in filled):
        return all(map(_DASHES.fullmatch, repeated))
    return not repeated and all(_DASHES.fullmatch(text) or _BRACKETED.fullmatch(text) for text, _ in filled)


def _holds_quantities(texts: list[str]) -> bool:
    present = [text for text in texts if text.lower() not in NO_NUMBER]
    return 2 * sum(map(is_quantity, present)) > len(present)


def _looks_like_data(names: list[str]) -> bool:
    numbers = [name for name in names if NUMBER.fullmatch(name.replace(",", "."))]
    counted_off = len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))  # as pandas names columns
    return 2 * len(numbers) >= len(names) and not counted_off
