"""Bytes as lines of text, strictly: no encoding is guessed, and no byte is replaced unasked."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from typing import Any

from pymln.support.errors import MLNError, Place

MAX_LINE_LENGTH = 10_000_000


def decoded_lines(source: Any, file: str, encoding: str | None = None) -> Iterator[str]:
    """The lines of a binary file, with any line ends. The default is UTF-8, and a byte-order mark is dropped.

    As in PYTHONIOENCODING, a colon and the name of an error handler may follow the encoding.
    """
    codec, _, handler = (encoding or "utf-8").partition(":")
    try:
        codecs.lookup_error(handler or "strict")
        text = io.TextIOWrapper(source, encoding=codec, errors=handler or "strict")
    except LookupError:
        raise MLNError(f"--encoding {encoding} is not known; common ones are cp1252, latin-1 and utf-16") from None
    number = 1
    with text:
        try:
            while line := text.readline(MAX_LINE_LENGTH + 1):
                if "\0" in line:  # valid UTF-8, but a sign of UTF-16 or of no text at all
                    raise _wrong_encoding(encoding, Place(file, number))
                if len(line) > MAX_LINE_LENGTH:
                    raise MLNError(f"this line is longer than {MAX_LINE_LENGTH:,} characters", Place(file, number))
                yield line if number > 1 else line.removeprefix("\N{BYTE ORDER MARK}") or "\n"
                number += 1
        except UnicodeError as error:
            raise _wrong_encoding(encoding, Place(file, number + _lines_before(error))) from None


def _lines_before(error: UnicodeError) -> int:
    """Text is decoded a block at a time, so the bad byte may lie some lines ahead of the one being read."""
    if not isinstance(error, UnicodeDecodeError):
        return 0
    good = error.object[: error.start].decode(error.encoding, "replace")
    return io.StringIO(good, newline=None).read().count("\n")


def _wrong_encoding(encoding: str | None, place: Place) -> MLNError:
    advice = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
    return MLNError(f"this is not {encoding or 'UTF-8'} text; {advice}", place)
