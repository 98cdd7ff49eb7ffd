"""Reading .db files into integer columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from pymln.logic.constants import NAME, NUMBER, is_variable, without_padding
from pymln.logic.database import SOFT_MARK, STATE_OF_MARK, TRUE, Database, Part, Table
from pymln.logic.formulas import FUNCTION_TABLE_PREFIX
from pymln.syntax.db_scanner import FUNCTION, NEWLINE, PROBABILITY, UNUSUAL, VALUE, Scan, number_words, split_lines
from pymln.syntax.parsing import STRING, Snippet, without_comments

_SLICE = 1 << 20
_CONSTANT = re.compile(r"[A-Z][\w'-]*+|-?[0-9]++|\".*")
_MISSPELT_PROBABILITY = re.compile(r"\s*+[0-9.]++(?:,[0-9]++\s|\s*+%|\s*+::?)")
# Saved files hold these comments, so they never change. Alchemy's format has no other way to say these things.
_TYPE_SET_MARK = "//constants of "
EMPTY_TABLE_MARK = "//closed, with no statements: "
_EMPTY_TABLE = re.compile(rf"^{EMPTY_TABLE_MARK}({NAME.pattern})[^\S\n]*$", re.MULTILINE)
_TYPE_SET = re.compile(rf"^{_TYPE_SET_MARK}({NAME.pattern}) = \{{(.*)\}}[^\S\n]*$", re.MULTILINE)
_PLAIN, _OF_FUNCTION, _VALUED, _SOFT = range(4)  # the forms of a statement


class _Lines(NamedTuple):
    """Scanned statements of one form and length."""

    offset: np.ndarray
    state: np.ndarray
    words: np.ndarray  # int32[statement, word]: the arguments, then the value if there is one
    chance: np.ndarray  # float64[statement] if they are soft, and otherwise empty


class _Lexicon:
    """Numbers the distinct words of a text."""

    def __init__(self, text: np.ndarray) -> None:
        self.text = text
        self.letters = np.empty(len(text) + 1, np.uint8)
        self.table = np.full((1, 2), -1, np.int64)
        self.used = self.count = 0

    def number(self, spans: np.ndarray) -> np.ndarray:
        if 2 * (self.count + len(spans)) > len(self.table):
            self.table = np.full((2 << (self.count + len(spans)).bit_length(), 2), -1, np.int64)
            ends = np.flatnonzero(self.letters[: self.used] == NEWLINE)
            known = np.column_stack([np.append(0, ends + 1)[:-1], ends])
            letters = np.frombuffer(self.letters[: self.used].tobytes(), np.uint8)
            number_words(letters, known, self.table, self.letters, 0, 0, np.empty(len(known), np.int32))
        ids = np.empty(len(spans), np.int32)
        self.used, self.count = number_words(self.text, spans, self.table, self.letters, self.used, self.count, ids)
        return ids

    def words(self) -> list[str]:
        return self.letters[: self.used].tobytes().decode(errors="surrogateescape").split("\n")[:-1]


def read_evidence(text: str, file: str, bulk: bool = True, first_line: int = 1) -> Database:
    """Without `bulk`, the grammar reads every line: slowly, and with the same result."""
    empty = [_empty_table(name) for name in _EMPTY_TABLE.findall(text)] if EMPTY_TABLE_MARK in text else []
    type_sets = _type_sets(text) if _TYPE_SET_MARK in text else {}
    source = (without_comments(text, file) if "/*" in text else text).encode(errors="surrogateescape") + b"\n"
    del text
    lexicon = _Lexicon(np.frombuffer(source, np.uint8))
    groups, unusual = _scan(source, lexicon, bulk)
    names = lexicon.words()
    tables: defaultdict[tuple[str, int], list[Table]] = defaultdict(list)
    is_constant = np.array(list(map(_is_constant, names)), bool)
    for (name, arity, form), pieces in groups.items():
        offset, state, words, chance = map(np.concatenate, zip(*pieces))
        sound = is_constant[words[:, :arity]].all(axis=1) & bool(NAME.fullmatch(names[name]))
        value = None
        if form == _VALUED:
            value = _numbers(names, words[:, arity])
            sound &= np.isfinite(value)
        elif form == _SOFT:
            value = chance
            sound &= chance <= 1
        predicate = {_OF_FUNCTION: FUNCTION_TABLE_PREFIX, _SOFT: SOFT_MARK}.get(form, "") + names[name]
        table = Table(predicate, words[:, :arity], state, value, offset)
        if not sound.all():
            unusual += offset[~sound].tolist()
            table = table.select(sound)
        if len(table.state):
            tables[predicate, arity].append(table)
    for key, table in _parse_lines(source, file, first_line, sorted(unusual), names):
        tables[key].append(table)
    merged = _with_soft_in_order({key: _merge(pieces) for key, pieces in tables.items()})
    merged.sort(key=lambda table: np.asarray(table.position)[0])
    return Database([Part(list(map(without_padding, names)), merged + empty, file, source, first_line, type_sets)])


def type_set_line(kind: str, constants: Iterable[str]) -> str:
    return f"{_TYPE_SET_MARK}{kind} = {{{', '.join(constants)}}}"


def _type_sets(text: str) -> dict[str, list[str]]:
    type_sets = defaultdict[str, list[str]](list)
    for kind, members in _TYPE_SET.findall(text):
        type_sets[kind] += map(without_padding, filter(_is_constant, re.findall(rf"{STRING}|[\w'-]+", members)))
    return dict(type_sets)


def _empty_table(predicate: str) -> Table:
    return Table(predicate, np.empty((0, 0), np.int32), np.empty(0, np.int8), None, np.empty(0, np.int64))


def _with_soft_in_order(tables: dict[tuple[str, int], Table]) -> list[Table]:
    """Later statements win, so the ordinary ones that follow a predicate's first soft one join its soft table."""
    result = []
    for predicate, arity in [key for key, table in tables.items() if table.is_soft]:
        table = tables.pop((predicate, arity))
        if (ordinary := tables.get((table.about, arity))) and ordinary.value is None:
            table = _merge([table, tables.pop((table.about, arity))])
        table = table.tidied()
        first_soft = 0 if table.value is None else int(np.isnan(table.value).argmin())
        result += [table.select(slice(first_soft)).tidied(), table.select(slice(first_soft, None))]
    return [table for table in (*tables.values(), *result) if len(table.state)]


def _is_constant(name: str) -> bool:
    return bool(_CONSTANT.fullmatch(name)) or _is_foreign(name)


def _is_foreign(name: str) -> bool:
    return not name.isascii() and bool(NAME.fullmatch(name)) and not is_variable(name)


def _numbers(names: list[str], ids: np.ndarray) -> np.ndarray:
    distinct, inverse = np.unique(ids, return_inverse=True)
    words = map(names.__getitem__, distinct.tolist())
    return np.array([float(word) if NUMBER.fullmatch(word) else nan for word in words])[inverse]


def _scan(source: bytes, lexicon: _Lexicon, bulk: bool) -> tuple[dict[tuple[int, int, int], list[_Lines]], list[int]]:
    """Group plain lines by (name, arity, form), and list the offsets of the others."""
    groups = defaultdict(list)
    unusual: list[int] = []
    at = 0
    while at < len(source):
        stop = source.index(b"\n", min(at + _SLICE, len(source) - 1)) + 1
        room = source.count(b"\n", at, stop)
        offset, kind, shape = np.empty(room, np.int64), np.empty(room, np.int8), np.empty((room, 3), np.int64)
        spans, digits = np.empty(((stop - at) // 2 + 1, 2), np.int64), np.empty(stop - at, np.uint8)
        lines, words, used = split_lines(lexicon.text, at, stop, Scan(offset, kind, shape, spans, digits))
        ids, chance = lexicon.number(spans[:words]), np.zeros(lines)
        chance[shape[:lines, 2] == PROBABILITY] = list(map(float, digits[:used].tobytes().split()))
        plain = (kind[:lines] != UNUSUAL) & bulk
        unusual += offset[:lines][~plain].tolist()
        offset, kind, (first, arity, number) = offset[:lines][plain], kind[:lines][plain], shape[:lines][plain].T
        function, chance = kind == FUNCTION, chance[plain]
        forms = np.select([function, number == VALUE, number == PROBABILITY], [_OF_FUNCTION, _VALUED, _SOFT], _PLAIN)
        key = (ids[first + function].astype(np.int64) << 32) | (arity + function) << 2 | forms
        order = np.argsort(key, kind="stable")
        at = stop
        if not len(order):
            continue
        for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
            code = int(key[rows[0]])
            name, width, form = code >> 32, (code & 0xFFFFFFFF) >> 2, code & 3
            columns = np.arange(1, width + 1 + (form == _VALUED))
            if form == _OF_FUNCTION:
                columns[0] = 0  # a function's result comes before its name
            state = np.where(function[rows], np.int8(TRUE), kind[rows])
            chances = chance[rows] if form == _SOFT else np.empty(0)
            groups[name, width, form].append(_Lines(offset[rows], state, ids[first[rows, None] + columns], chances))
    return groups, unusual


def _parse_lines(
    source: bytes, file: str, first_line: int, offsets: list[int], names: list[str]
) -> Iterator[tuple[tuple[str, int], Table]]:
    """Read the lines at `offsets` with the grammar, adding their constants to `names`."""
    codes = {name: code for code, name in enumerate(names)} if offsets else {}
    rows = defaultdict(list)
    line, counted = first_line, 0
    for offset in offsets:
        line, counted = line + source.count(b"\n", counted, offset), offset
        first = source.rfind(b"\n", 0, offset) + 1
        snippet = Snippet(file, line, source[first : source.index(b"\n", offset)].decode(errors="surrogateescape"))
        for predicate, constants, *rest in _statements(snippet, first.__add__):
            rows[predicate, len(constants)].append(([codes.setdefault(c, len(codes)) for c in constants], *rest))
    names += list(codes)[len(names) :]
    for key, statements in rows.items():
        args, state, value, position = zip(*statements)
        yield (
            key,
            Table(key[0], np.array(args, np.int32), np.array(state, np.int8), np.array(value), np.array(position)),
        )


def _statements(snippet: Snippet, position: Callable[[int], int]) -> Iterator[tuple[str, list[str], int, float, int]]:
    if _MISSPELT_PROBABILITY.match(snippet.text):
        raise snippet.error(0, "a probability is written with a decimal point and a blank, as in 0.7 Smokes(Anna)")
    for statement in snippet.parse("db").children:
        tokens = list(statement.children)
        chance = tokens.pop(0) if statement.data == "soft" else None
        head, name, arguments, *number = tokens
        constants = [snippet.constant(token) for token in arguments.children] if arguments else []
        at = position(len(snippet.text[: (chance or head or name).start_pos].encode(errors="surrogateescape")))
        if chance:
            if not 0 <= float(chance) <= 1:
                raise snippet.error(chance, "a probability must be from 0 to 1; weights belong in the .mln file")
            if head == "?":
                raise snippet.error(head, "an atom with a probability is unknown already; drop the ?")
            yield SOFT_MARK + name, constants, STATE_OF_MARK[head or ""], float(chance), at
            continue
        if statement.data == "function_value":
            yield FUNCTION_TABLE_PREFIX + name, [snippet.constant(head), *constants], TRUE, nan, at
            continue
        if number[0] and not isfinite(float(number[0])):
            raise snippet.error(number[0], "this number is too large")
        yield str(name), constants, STATE_OF_MARK[head or ""], float(number[0] or nan), at


def _merge(tables: list[Table]) -> Table:
    """Tables of one predicate and arity, in the order of the file."""
    values = [np.full(len(table.state), nan) if table.value is None else table.value for table in tables]
    if len(tables) == 1:
        return tables[0]._replace(value=None if np.isnan(values[0]).all() else values[0])
    predicate, args, state, _, position = zip(*tables)
    order = np.argsort(np.concatenate(position), kind="stable")
    return _merge([Table(predicate[0], *(np.concatenate(a)[order] for a in (args, state, values, position)))])
