"""ARFF, dense or sparse, a row at a time.

SciPy's reader loads whole files, and liac-arff refuses dates and the comma with which MOA ends every row.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from pymln.stream.tables.table import Column, Record, TableSource, check_width, fitted
from pymln.support.errors import MLNError, Place

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(.+)", re.IGNORECASE)
_FIELD = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,%]*+)\s*(,|%.*|$)""")
_SPARSE_FIELD = re.compile(rf"\s*+([0-9]{{1,9}})\s+{_FIELD.pattern}")
_BRACES = re.compile(rf"\{{((?:{_QUOTED}|[^}}])*+)\}}\s*(?:%.*)?")
_NOT_PLAIN = re.compile(r"""['"%{]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"numeric": "numeric", "real": "numeric", "integer": "numeric", "string": "nominal", "date": ""}


def read_arff(lines: Iterator[str], file: str) -> TableSource:
    statements = ((n, text) for n, line in enumerate(lines, 1) if (text := line.strip()) and text[0] != "%")
    columns: list[Column] = []
    place = Place(file, 1)
    for number, text in statements:
        place, keyword = Place(file, number), text.split(maxsplit=1)[0].lower()
        if keyword == "@data":
            if len(columns) < 2:
                raise MLNError("a table needs at least two @attribute lines before @data", place)
            return TableSource(columns, _records(statements, columns, file), file)
        if keyword != "@relation":
            columns.append(_column(text, place))
            check_width(len(columns), place)
    raise MLNError("the file ends before its @data line", place)


def _column(text: str, place: Place) -> Column:
    if not (attribute := _ATTRIBUTE.fullmatch(text)):
        raise MLNError("expected `@attribute NAME TYPE` or `@data`", place)
    name, kind = _unquoted(attribute[1]), attribute[2]
    if listed := _BRACES.fullmatch(kind):
        return Column(name, "nominal", tuple(_unquoted(field[1]) for field in _fields(listed[1], _FIELD, place)))
    if (word := kind.split()[0].lower()) not in _KINDS:
        message = f"the type of {name!r} must be numeric, string, date or a list in braces"
        raise MLNError(message, place._replace(column=attribute.start(2) + 1))
    return Column(name, _KINDS[word])


def _records(statements: Iterator[tuple[int, str]], columns: list[Column], file: str) -> Iterator[Record]:
    width = len(columns)
    zeros = [column.values[0] if column.values else "0" for column in columns]
    for number, text in statements:
        if not _NOT_PLAIN.search(text):
            cells = text.split(",")
        elif sparse := _BRACES.fullmatch(text):
            cells = _spread(sparse[1], zeros, Place(file, number))
        else:
            cells = [_unquoted(field[1]) for field in _fields(text, _FIELD, Place(file, number))]
        yield number, cells if len(cells) == width else fitted(cells, width, Place(file, number))


def _spread(text: str, zeros: list[str], place: Place) -> list[str]:
    cells = zeros.copy()
    if not text.strip():
        return cells
    for field in _fields(text, _SPARSE_FIELD, place):
        if int(field[1]) >= len(cells):
            raise MLNError(f"there is no attribute {field[1]}: they count from 0 to {len(cells) - 1}", place)
        cells[int(field[1])] = _unquoted(field[2])
    return cells


def _fields(text: str, pattern: re.Pattern[str], place: Place) -> Iterator[re.Match[str]]:
    position = count = 0
    while field := pattern.match(text, position):
        yield field
        if field.groups()[-1] != ",":
            return
        position, count = field.end(), count + 1
    wanted = "a value, with its quotes closed" if pattern is _FIELD else "`INDEX VALUE`"
    raise MLNError(f"expected {wanted}", place._replace(column=count + 1))


def _unquoted(field: str) -> str:
    if not re.fullmatch(_QUOTED, field):
        return field.strip()
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), field[1:-1])
