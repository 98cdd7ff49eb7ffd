"""A database's statements as pandas frames."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from pymln.api.statements import Statements
from pymln.logic.constants import INTEGER, constant_text
from pymln.logic.database import SOFT_MARK, STATE_OF_MARK, TRUE, Database
from pymln.logic.formulas import FUNCTION_TABLE_PREFIX
from pymln.support.errors import MLNError


def statement_frame(database: Database, mark: str, predicate: str) -> Any:
    """The statements with this mark that no later one overrules."""
    try:
        import pandas
    except ImportError:
        raise MLNError("to_frame needs pandas: pip install pandas") from None
    statements = Statements.about(predicate, database.parts)
    args, rows = statements.args, np.arange(len(statements.state))
    is_soft, current = ~np.isnan(statements.chance), statements.last_alike(range(args.shape[1])) == rows
    if predicate.startswith(FUNCTION_TABLE_PREFIX) and not mark:  # its first argument is its value
        current &= statements.last_alike(range(1, args.shape[1]), statements.state == TRUE) == rows
    chosen = current & (is_soft if mark == SOFT_MARK else ~is_soft & (statements.state == STATE_OF_MARK[mark]))
    names = statements.constants.names
    columns = {f"arg{axis + 1}": _cells(names, column)[chosen] for axis, column in enumerate(args.T)}
    if mark == SOFT_MARK:
        columns["probability"] = statements.chance_of_true()[chosen]
    elif not np.isnan(statements.value[chosen]).all():
        columns["value"] = statements.value[chosen]
    return pandas.DataFrame(columns, index=range(chosen.sum()))


def _cells(names: list[str], column: np.ndarray) -> np.ndarray:
    """Integers if all the constants are, and otherwise text."""
    used, inverse = np.unique(column, return_inverse=True)
    own = [names[number] for number in used.tolist()]
    if all(map(INTEGER.fullmatch, own)):
        with suppress(OverflowError, ValueError):  # too many digits
            return np.array(list(map(int, own)), np.int64)[inverse]
    return np.array(list(map(constant_text, own)), object)[inverse]
