"""Lines of fields, as edge lists and label files hold them: separators, quotes and comments."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Container, Iterable, Sequence
from unicodedata import normalize

from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, read_text
from pymln.support.separators import BLANKS, mask_quotes, sniff_separator
from pymln.support.shell import log

Fields = tuple[str, ...]

PREAMBLE_ROWS = 10  # a header, with any title above it, is looked for this far down
_SAMPLE_LINES = 200
_CODE_FENCE = re.compile(r"^[ \t]*```\w*[ \t\r]*$", re.MULTILINE)  # left around text pasted from Markdown
_NEEDS_QUOTES = re.compile(r'^[#%{`]|[\s,;"]')


class FieldFile:
    """`rows[i]` holds the fields of the i-th line that has any, without empty ones at the end."""

    def __init__(self, path: PathLike, first_fields: Container[object] = ()) -> None:
        """Knowing what the `first_fields` should be helps to choose the separator."""
        self.file = os.fspath(path)
        text = read_text(path)
        if "\0" in text:
            place = Place(self.file, text.count("\n", 0, text.index("\0")) + 1)
            raise MLNError("this is not UTF-8 text; if it is compressed, a workbook or UTF-16, save it as UTF-8", place)
        self._lines = _CODE_FENCE.sub("", text).split("\n")
        starts = [line.lstrip()[:1] for line in self._lines]
        self._comments = [index for index, start in enumerate(starts) if start and start in "#%"]
        filled = [index for index, start in enumerate(starts) if start not in "#%"]
        sample = [self._lines[index].strip() for index in filled[:: len(filled) // _SAMPLE_LINES + 1]]
        self.separator = sniff_separator(sample, ragged=True, first_fields=first_fields)
        rows = [self._fields(index) for index in filled]
        self._indices = [index for index, row in zip(filled, rows) if row]
        self.rows = [row for row in rows if row]

    def _fields(self, index: int) -> Fields:
        line = self._lines[index]
        try:
            return _split(line, self.separator)
        except csv.Error:
            place = Place(self.file, index + 1, line.find('"') + 1, line)
            raise MLNError('a quote must enclose a whole name, on one line; inside it, write " as ""', place) from None

    def drop_first(self, count: int) -> None:
        del self.rows[:count], self._indices[:count]

    def place(self, row: int, field: str = "") -> Place:
        line = self._lines[self._indices[row]]
        return Place(self.file, self._indices[row] + 1, line.rfind(field) + 1 if field else 1, line)

    def check_lone_name(self, row: int) -> None:
        """A row of one field names a node, unless it is several fields with another separator."""
        place = self.place(row)
        if (
            re.search(r"[\s,;]", self.rows[row][0])
            and '"' not in place.text
            and self.separator not in place.text.strip()
        ):
            raise MLNError(
                "this line is not separated as the others are; quote it if it is one name, or put # before a title",
                place,
            )

    def check_comments(self, nodes: Container[object]) -> None:
        """Refuse to skip as a comment a line that starts with a node's name, such as a hashtag."""
        for index in self._comments:
            line = self._lines[index]
            name = line.split(None if self.separator == BLANKS else self.separator)[0].strip()
            if len(name) > 1 and name in nodes:
                place = Place(self.file, index + 1, 1, line)
                raise MLNError(f'this line reads as a comment, but {name} is a node; write it as "{name}"', place)

    def note_ignored(self, columns: Sequence[str]) -> None:
        if columns:
            log.info(f"{self.file}: ignoring the columns {', '.join(columns)}")

    def warn_of_lookalikes(self, names: Iterable[str], kind: str) -> None:
        """Names are never merged, but some differ only in letter case or in how their accents are stored."""
        first: dict[str, str] = {}
        for name in names:
            if (other := first.setdefault(normalize("NFKC", name).casefold(), name)) != name:
                return log.warning(f"{self.file}: '{other}' and '{name}' are read as different {kind}")


def join_fields(fields: Sequence[object]) -> str:
    """A line that reads back as these fields."""
    texts = map(str, fields)
    return " ".join('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text for text in texts)


def _split(line: str, separator: str) -> Fields:
    if " # " in line and separator == BLANKS:
        line = line[: mask_quotes(line + " # ").index(" # ")]
    if '"' in line:
        if separator == BLANKS:
            line = re.sub(r'("[^"]*")|\t', lambda found: found[1] or " ", line)
        # A strict reader would notice an unclosed quote itself, but would refuse spaces after a closed one.
        fields = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        if line.count('"') % 2 and not any('"' in field for field in fields):
            raise csv.Error
    elif separator == BLANKS:
        return tuple(line.split())
    else:
        fields = line.split(separator)
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return tuple(fields)
