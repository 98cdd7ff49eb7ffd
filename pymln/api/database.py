"""The public Database."""

from __future__ import annotations

import os
from typing import Self

from pymln.logic import database
from pymln.support.files import PathLike, atomic_write, read_text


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
        from pymln.syntax.writer import evidence_lines

        with atomic_write(path) as file:
            file.writelines(f"{line}\n" for line in evidence_lines(self))
