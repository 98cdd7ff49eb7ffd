"""Results and statements as pandas frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pymln.api.posing.statements import Statements
from pymln.logic.constants import STARTS_INTEGER, constant_text
from pymln.logic.database import SOFT_MARK, STATE_OF_MARK, TRUE, Database
from pymln.logic.formulas import FUNCTION_TABLE_PREFIX
from pymln.support.errors import MLNError


class Rows(NamedTuple):
    """Of a result: some atoms of one predicate, or the groundings of one formula."""

    predicate: str | None
    types: Sequence[str]
    columns: Sequence[np.ndarray]  # the numbers of the constants
    size: int


def result_frame(
    names: list[str], groups: Sequence[Rows], constants: Mapping[str, Sequence[str]], values: Mapping[str, np.ndarray]
) -> Any:
    """A row with fewer arguments than others has None for the rest."""
    titles = ["predicate", *map(_title, range(max((len(group.types) for group in groups), default=0)))]
    table, first = np.full((len(titles), len(names)), None, object), 0
    cells = cache(lambda kind: _cells(constants[kind]))
    for group in groups:
        own = table[:, first : first + group.size]
        own[0] = group.predicate
        for axis, (kind, column) in enumerate(zip(group.types, group.columns), 1):
            own[axis] = cells(kind)[column]
        first += group.size
    # Given a list of integers, pandas would turn a None into nan, and the integers into floats.
    columns = {title: column if None in column.tolist() else column.tolist() for title, column in zip(titles, table)}
    return _frame({"atom": names, **columns, **values}, len(names))


def statement_frame(database: Database, mark: str, predicate: str) -> Any:
    """The statements with this mark that no later one overrules."""
    statements = Statements.about(predicate, database.parts)
    args, rows = statements.args, np.arange(len(statements.state))
    is_soft, current = statements.is_soft, statements.last_about_same_atom() == rows
    if predicate.startswith(FUNCTION_TABLE_PREFIX) and not mark:  # its first argument is its value
        current &= statements.last_alike(range(1, args.shape[1]), statements.state == TRUE) == rows
    chosen = current & (is_soft if mark == SOFT_MARK else ~is_soft & (statements.state == STATE_OF_MARK[mark]))
    columns: dict[str, Any] = {}
    for axis, column in enumerate(args.T):
        used, inverse = np.unique(column, return_inverse=True)
        cells = _cells([statements.constants.names[number] for number in used.tolist()])
        columns[_title(axis)] = cells[inverse[chosen]].tolist() or cells[:0]  # pandas takes an empty list for floats
    if mark == SOFT_MARK:
        columns["probability"] = statements.chance_of_true()[chosen]
    elif not np.isnan(statements.value[chosen]).all():
        columns["value"] = statements.value[chosen]
    return _frame(columns, int(chosen.sum()))


def _title(axis: int) -> str:
    return f"arg{axis + 1}"


def _cells(names: Sequence[str]) -> np.ndarray:
    """Integers if all the constants are, and otherwise text."""
    if all(name[0] in STARTS_INTEGER for name in names):
        return np.array([int(Decimal(name)) for name in names], object)  # `int` alone refuses very many digits
    return np.array(list(map(constant_text, names)), object)


def _frame(columns: Mapping[str, Any], rows: int) -> Any:
    try:
        import pandas
    except ImportError:
        raise MLNError("to_frame needs pandas: pip install pandas") from None
    return pandas.DataFrame(columns, index=range(rows))
