"""A chunk of a table as evidence."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pymln.logic.constants import constant
from pymln.logic.database import TRUE, Database, Part, Table
from pymln.stream.features.attributes import NO_VALUE, Attribute
from pymln.stream.features.scales import Scale
from pymln.stream.model.program import View

BIN_WIDTHS = {"_coarse": 0.7, "_fine": 0.25}  # in standard deviations


class RowFacts:
    """Collects statements about the rows of a chunk, whose constants are 1, 2, ..."""

    def __init__(self, rows: int) -> None:
        self.rows = [str(row + 1) for row in range(rows)]
        self._codes = {name: code for code, name in enumerate(self.rows)}
        self._tables: list[Table] = []

    def database(self) -> Database:
        return Database([Part(list(self._codes), list(self._tables))])

    def add_view(self, name: str, view: View, attribute: Attribute, scale: Scale | None, values: np.ndarray) -> None:
        if not attribute.is_real:
            return self.add_codes(name, attribute, values)
        if view.suffix:
            if scale is None:
                return
            values = scale.bins(values) if view.suffix == "_bin" else scale.scores(values)
            values = values / BIN_WIDTHS.get(view.suffix, 1)
        present = ~np.isnan(values)
        if view.value_type:
            self._add_constants(name, np.floor(values), present, int)
        else:
            self._add(name, [np.flatnonzero(present)], values[present])

    def add_codes(self, name: str, attribute: Attribute, codes: np.ndarray) -> None:
        self._add_constants(name, codes, codes != NO_VALUE, list(attribute.values).__getitem__)

    def _add_constants(self, name: str, keys: np.ndarray, present: np.ndarray, value_of: Callable) -> None:
        distinct, index = np.unique(keys[present], return_inverse=True)
        self._add(name, [np.flatnonzero(present), self._encode(list(map(value_of, distinct.tolist())))[index]])

    def add_numbers(self, name: str, matrix: np.ndarray, columns: Sequence[str]) -> None:
        """`name(row, column) number` for the entries that are not zero."""
        row, column = matrix.nonzero()
        self._add(name, [row, self._encode(columns)[column]], matrix[row, column])

    def add_truths(self, name: str, matrix: np.ndarray) -> None:
        """`name(row, column number)` for the entries that are true."""
        row, column = matrix.nonzero()
        self._add(name, [row, self._encode(range(matrix.shape[1]))[column]])

    def add_succession(self, name: str) -> None:
        rows = np.arange(len(self.rows))
        self._add(name, [rows[:-1], rows[1:]])

    def _encode(self, values: Sequence[object]) -> np.ndarray:
        names = (str(value) if isinstance(value, int) else constant(value) for value in values)
        return np.array([self._codes.setdefault(name, len(self._codes)) for name in names], np.int32)

    def _add(self, name: str, columns: list[np.ndarray], numbers: np.ndarray | None = None) -> None:
        args = np.column_stack(columns).astype(np.int32)
        self._tables.append(Table(name, args, np.full(len(args), TRUE, np.int8), numbers))
