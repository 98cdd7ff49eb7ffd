"""Finding what separates the fields of a text file, from a sample of its lines.

Each candidate is tried on the sample, and the one that fits best wins. What fits depends on the file's layout: the
rows of a table agree on their length, while a ragged file, such as a list of nodes' labels, only has it on most lines.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from typing import Any

BLANKS = " "  # as a separator: any run of spaces and tabs
_IN_TABLES = ("\t", ";", ",", "|")  # on a tie the comma loses to the first two, as it may be a decimal mark
_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA_EDGE = re.compile(r"[^,\s]+\s+[^,\s]+\s+\d+,\d+")


def sniff_separator(lines: Sequence[str], ragged: bool = False, first_fields: Container[object] = ()) -> str:
    """The separator that finds most of the expected `first_fields`, and among those, the best fit for the layout."""
    fit = _fit_to_ragged_lines(lines) if ragged else {each: _rows_that_agree(lines, each) for each in _IN_TABLES}
    return max(fit, key=lambda each: (_first_fields_found(lines, each, first_fields), fit[each]))


def table_rows(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader` in the dialect in which tables are sniffed."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def mask_quotes(line: str) -> str:
    """The line with letters in place of its quoted text."""
    return _QUOTED.sub(lambda found: "x" * len(found[0]), line)


def _first_fields_found(lines: Sequence[str], separator: str, expected: Container[object]) -> int:
    splits = (mask_quotes(line).split(None if separator == BLANKS else separator, 1) for line in lines)
    firsts = (line[: len(parts[0])] for line, parts in zip(lines, splits) if len(parts) > 1)
    return sum(first.strip(' "') in expected for first in firsts)


def _rows_that_agree(lines: Sequence[str], separator: str) -> int:
    """How many rows agree on a length, when split at this separator."""
    lengths: Counter[int] = Counter()
    with suppress(csv.Error):
        for cells in table_rows(lines, separator):
            if len(cells) > 1 and any(map(str.strip, cells)):
                lengths[len(cells)] += 1
    return max(lengths.values(), default=0)


def _fit_to_ragged_lines(lines: Sequence[str]) -> dict[str, int]:
    """The candidates, in the order that settles a tie: 1 for blanks and for those that most lines have, else 0."""
    bare = [mask_quotes(line).partition(" # ")[0] for line in lines]
    bare = [line.partition(" {")[0] if line.endswith("}") else line for line in bare]  # NetworkX's edge attributes
    separated = [line for line in bare if re.search(r"[\s,;]", line)]
    mostly_tabs = 2 * sum("\t" in line for line in separated) > len(separated)
    candidates = ("\t", BLANKS, ";", ",") if mostly_tabs else (";", ",", "\t", BLANKS)
    return {each: each == BLANKS or _is_usual(separated, each) for each in candidates}


def _is_usual(lines: list[str], separator: str) -> bool:
    having = [line for line in lines if separator in line]
    if separator == "\t" and not any(re.search(r"\S +\S|\t\t", line) for line in having):
        return False  # blanks read these lines alike, and lines with spaces too
    if separator == "," and all(_DECIMAL_COMMA_EDGE.fullmatch(line) for line in having):
        return False
    return 2 * len(having) >= len(lines) and bool(having)
