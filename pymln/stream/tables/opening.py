"""Opening a CSV or ARFF file, gzipped or not, or standard input."""

from __future__ import annotations

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

from pymln.stream.tables.arff_reader import read_arff
from pymln.stream.tables.csv_reader import read_csv
from pymln.stream.tables.table import TableSource
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike

MAX_LINE_LENGTH = 10_000_000
_GZIP_MARK = b"\x1f"


@contextmanager
def open_table(path: PathLike, header: bool | None = None) -> Iterator[TableSource]:
    """`-` is standard input. `header` says whether a CSV file names its columns, where that is unclear."""
    piped = os.fspath(path) == "-"
    file = "<stdin>" if piped else os.fspath(path)
    with open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as raw:
        source: Any = gzip.GzipFile(fileobj=raw) if raw.peek(1).startswith(_GZIP_MARK) else raw
        with io.TextIOWrapper(source, encoding="utf-8-sig", errors="surrogateescape") as text:
            yield _read_table(_lines(text, file), file, header)


def _read_table(lines: Iterator[str], file: str, header: bool | None) -> TableSource:
    opening = []
    for line in lines:
        opening.append(line)
        if line.strip() and not line.lstrip().startswith("%"):
            break
    is_arff = opening and opening[-1].lstrip().lower().startswith(("@relation", "@attribute"))
    return read_arff(chain(opening, lines), file) if is_arff else read_csv(chain(opening, lines), file, header)


def _lines(text: IO[str], file: str) -> Iterator[str]:
    number = 1
    try:
        while line := text.readline(MAX_LINE_LENGTH + 1):
            if "\0" in line:
                raise MLNError("this is not UTF-8 text; save the table as CSV UTF-8", Place(file, number))
            if len(line) > MAX_LINE_LENGTH:
                raise MLNError(f"this line is longer than {MAX_LINE_LENGTH:,} characters", Place(file, number))
            yield line
            number += 1
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise MLNError(f"the gzip data is damaged or cut short ({error})", Place(file, number)) from None
