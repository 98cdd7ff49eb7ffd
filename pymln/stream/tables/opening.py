"""Opening a CSV or ARFF file, gzipped or not, or standard input."""

from __future__ import annotations

import gzip
import os
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain

from pymln.stream.tables.arff_reader import read_arff
from pymln.stream.tables.csv_reader import read_csv
from pymln.stream.tables.pauses import with_pauses
from pymln.stream.tables.table import Reading, TableSource
from pymln.support.decoding import decoded_lines
from pymln.support.errors import MLNError, Place
from pymln.support.files import STANDARD_STREAM, PathLike

_GZIP_MARK = b"\x1f"
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or another zip file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
}


@contextmanager
def open_table(path: PathLike, reading: Reading | None = None) -> Iterator[TableSource]:
    """`-` is standard input."""
    reading = reading or Reading()
    file = "<stdin>" if os.fspath(path) == STANDARD_STREAM else os.fspath(path)
    lines = _lines(path, file, reading.encoding)
    if reading.live and is_pipe(path):
        yield _read_table(with_pauses(lines), file, reading)  # its thread may be blocked on the pipe: close nothing
    else:
        with closing(lines):
            yield _read_table(lines, file, reading)


def is_pipe(path: PathLike) -> bool:
    """Whether it can be read only once, and may be slow."""
    return os.fspath(path) == STANDARD_STREAM or (os.path.exists(path) and not os.path.isfile(path))


def _read_table(lines: Iterator[str | None], file: str, reading: Reading) -> TableSource:
    opening = []
    for line in filter(None, lines):
        opening.append(line)
        if line.strip() and not line.lstrip().startswith("%"):
            break
    is_arff = opening and opening[-1].lstrip().lower().startswith(("@relation", "@attribute"))
    read = read_arff if is_arff else read_csv
    return read(chain(opening, lines), file, reading)


def _lines(path: PathLike, file: str, encoding: str | None) -> Generator[str, None, None]:
    piped = os.fspath(path) == STANDARD_STREAM
    with open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as raw:
        start = raw.peek()
        for mark, name in _OTHER_FORMATS.items():
            if start.startswith(mark):
                raise MLNError(f"this is {name}; save the table as CSV", Place(file))
        if start.startswith(_GZIP_MARK):
            yield from _unzipped_lines(gzip.GzipFile(fileobj=raw), file, encoding)
        else:
            yield from decoded_lines(raw, file, encoding)


def _unzipped_lines(source: gzip.GzipFile, file: str, encoding: str | None) -> Iterator[str]:
    number = 1
    try:
        for line in decoded_lines(source, file, encoding):
            yield line
            number += 1
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise MLNError(f"the gzip data is damaged or cut short ({error})", Place(file, number)) from None
