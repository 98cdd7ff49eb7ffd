"""Keeping users' text as text in the CSV files that we write."""

from __future__ import annotations

import re

_STARTS_A_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def inert(value: object) -> str:
    """The value's text, after an apostrophe if a spreadsheet might run it as a formula."""
    text = str(value)
    return f"'{text}" if _STARTS_A_FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text
