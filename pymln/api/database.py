"""The public Database."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np

from pymln.logic import database
from pymln.logic.constants import constant
from pymln.logic.formulas import FUNCTION_TABLE_PREFIX
from pymln.support.errors import MLNError, counted, suggestion
from pymln.support.files import PathLike, atomic_write, read_text
from pymln.support.settings import as_names

_EXAMPLES_SHOWN = 3  # of each predicate, in a notebook


class Database(database.Database):
    """Evidence or training data. `a + b` holds the statements of both; where they disagree, `b` wins."""

    @classmethod
    def load(cls, *paths: PathLike) -> Self:
        """Read .db files, in order."""
        from pymln.syntax.db_reader import read_evidence

        return cls(part for path in paths for part in read_evidence(read_text(path), os.fspath(path)).parts)

    @classmethod
    def parse(cls, text: str) -> Self:
        from pymln.syntax.db_reader import read_evidence
        from pymln.syntax.parsing import plain_lines

        return cls(read_evidence(plain_lines(text), "<evidence>").parts)

    def save(self, path: PathLike) -> None:
        from pymln.syntax.db_reader import EMPTY_TABLE_MARK

        with atomic_write(path) as file:
            file.writelines(f"{EMPTY_TABLE_MARK}{name}\n" for name in self.named_but_empty())
            file.writelines(f"{line}\n" for line in self)

    def __iter__(self) -> Iterator[str]:
        """Each statement as a line of a .db file, predicate by predicate within each source."""
        from pymln.syntax.writer import evidence_lines

        return evidence_lines(self)

    def _repr_html_(self) -> str:
        from pymln.api.reporting import notebook

        counts = Counter[str]()
        for table in (table for part in self.parts for table in part.tables):
            counts[table.about] += len(table.state)
        rows = ((name, f"{count:,}", self._first_statements(name)) for name, count in counts.items())
        title = notebook.paragraph(f"Database of {counted(len(self), 'statement')}.")
        return notebook.page(title, notebook.table(["predicate", "statements", "such as"], rows, len(counts)))

    def _first_statements(self, predicate: str) -> str:
        return "; ".join(islice(type(self)(database.only_about(self, [predicate]).parts), _EXAMPLES_SHOWN))

    def without(self, *predicates: str) -> Self:
        """Less the statements about these predicates or functions, which it then no longer closes."""
        unwanted = {self._table_name(name) for names in predicates for name in as_names(names)}
        return type(self)(database.only_about(self, self.predicates() - unwanted).parts)

    def about(self, constants: Any, only: bool = False) -> Self:
        """The statements that name any of these constants or, with `only`, no other. Predicates stay closed.

        A constant is given as a cell of `from_tables` is, or as a result spells it.
        """
        values = constants if isinstance(constants, Iterable) and not isinstance(constants, str) else [constants]
        wanted = {name for value in values for name in _spellings(value)}
        parts = []
        for part in self.parts:
            is_wanted = np.fromiter(map(wanted.__contains__, part.names), bool, len(part.names))
            chosen = ((np.all if only else np.any)(is_wanted[table.args], axis=1) for table in part.tables)
            parts.append(part._replace(tables=[t.select(rows).tidied() for t, rows in zip(part.tables, chosen)]))
        return type(self)(parts)

    def to_frame(self, name: str) -> Any:
        """A pandas frame that `from_tables` would take under this name: `Pred`, `!Pred`, `?Pred` or `~Pred`."""
        from pymln.api.reporting.frames import statement_frame

        mark, predicate = database.split_mark(name)
        return statement_frame(self, mark, self._table_name(predicate))

    def _table_name(self, name: str) -> str:
        names = {each.removeprefix(FUNCTION_TABLE_PREFIX): each for each in self.predicates()}
        names |= {each: each for each in self.predicates()}
        if name not in names:
            raise MLNError(f"the database says nothing of {name}{suggestion(name, names)}")
        return names[name]


def _spellings(value: Any) -> list[str]:
    if isinstance(value, float | np.floating) and value.is_integer():
        return [constant(int(value))]
    return [constant(value), value] if isinstance(value, str) else [constant(value)]
