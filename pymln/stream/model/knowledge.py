"""A user's formulas about a table."""

from __future__ import annotations

import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from pymln.support.errors import MLNError, Place
from pymln.support.files import read_text
from pymln.syntax.parsing import without_comments

SHIPPED = ("airline", "covtype", "led", "poker")
_DECLARATION = re.compile(r"^[ \t]*(\w+)[ \t]*\([ \t]*row[ \t]*,[ \t]*(\w+)[ \t]*(!?)[ \t]*\)[ \t]*$", re.MULTILINE)


class KnowledgeFile(NamedTuple):
    """What must be known of the file before the declarations that it relies on can be generated."""

    path: Path | None
    words: set[str]
    value_types: dict[str, str]  # for each `Predicate(row, type)` that it declares, the type with its `!`, if any


def read_knowledge(name: str | None) -> KnowledgeFile:
    if name is None:
        return KnowledgeFile(None, set(), {})
    path = Path(name)
    if not path.is_file():
        if path.name != str(name) or path.stem not in SHIPPED:
            raise MLNError(f"no such file; the knowledge that ships with pymln is {', '.join(SHIPPED)}", Place(name))
        path = Path(str(resources.files("pymln.mln_files") / f"{path.stem}.mln"))
    text = without_comments(read_text(path), str(path))
    declared = {predicate: kind + mark for predicate, kind, mark in _DECLARATION.findall(text)}
    return KnowledgeFile(path, set(re.findall(r"\w+", text)), declared)
