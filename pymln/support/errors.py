"""Errors that are the user's to fix, with the place where they are."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_SHOWN_WIDTH = 160
_OVERLONG_WORD = re.compile(r"(?<!\S)(\S{250})\S{50,}")


class Place(NamedTuple):
    """A position in an input; line and column count from 1, and 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    text: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column or 1}" if self.line else self.file

    def excerpt(self) -> str:
        """The line, with a caret under the column."""
        column = max(self.column - 1, 0)
        first = max(0, column - _SHOWN_WIDTH // 2)
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : first + _SHOWN_WIDTH])
        return f"    {shown.rstrip()}\n    {' ' * (column - first)}^"


class MLNError(Exception):
    """Bad input, or a job that cannot be done as asked. Prints as `file:line:column: what is wrong`."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        message = _OVERLONG_WORD.sub(r"\1...", self.message)
        if self.place is None:
            return message
        heading = f"{self.place}: {message}"
        return f"{heading}\n{self.place.excerpt()}" if self.place.text else heading


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """`; did you mean X?` for a misspelt name, or nothing."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1) if len(name) <= _SHOWN_WIDTH else []
    return f"; did you mean {by_folded[close[0]]}?" if close else ""
