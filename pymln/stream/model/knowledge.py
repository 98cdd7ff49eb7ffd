"""A user's formulas about a table."""

from __future__ import annotations

import re
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from pymln.support.errors import MLNError, Place
from pymln.support.files import read_text
from pymln.syntax.mln_reader import declarations_in
from pymln.syntax.parsing import without_comments

SHIPPED = ("airline", "covtype", "led", "poker")
ROW = "row"  # the type of a table's rows


class KnowledgeFile(NamedTuple):
    """What must be known of the file before the declarations that it relies on can be generated."""

    path: Path | None
    text: str
    words: set[str]  # the predicates that it uses
    value_types: dict[str, str]  # for each `Predicate(row, type)` that it declares, the type with its `!`, if any


def read_knowledge(name: str | None) -> KnowledgeFile:
    if name is None:
        return KnowledgeFile(None, "", set(), {})
    path = Path(name)
    if not path.is_file():
        if path.name != str(name) or path.stem not in SHIPPED:
            raise MLNError(f"no such file; the knowledge that ships with pymln is {', '.join(SHIPPED)}", Place(name))
        path = Path(str(resources.files("pymln.mln_files") / f"{path.stem}.mln"))
    return knowledge_in(read_text(path), path)


def predicates_in(formulas: str) -> set[str]:
    """Not their variables, as a column may be named like one."""
    return set(re.findall(r"\w+(?=\s*\()", formulas))


def knowledge_in(text: str, path: Path) -> KnowledgeFile:
    words = predicates_in(without_comments(text, str(path)))
    value_types = {}
    for predicate in declarations_in(text, str(path)):
        match predicate.types, predicate.exclusive:
            case (first, kind), () | (1,) if first == ROW:
                value_types[predicate.name] = f"{kind}!" if predicate.exclusive else kind
    return KnowledgeFile(path, text, words, value_types)
