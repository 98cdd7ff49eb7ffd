"""Reading queries."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pymln.logic.constants import NAME, is_variable
from pymln.logic.formulas import Const, Var
from pymln.logic.query import Pattern, Query
from pymln.syntax.parsing import Snippet


def read_query(sources: Iterable[tuple[str, str]]) -> Query:
    """Read (file name, text) pairs as one query."""
    patterns: list[Pattern] = []
    conjunctions = []
    for file, text in sources:
        snippet = Snippet(file, 1, text)
        names = text.split(",")
        if all(map(NAME.fullmatch, names)):  # the usual query needs no parser to be built
            patterns += [Pattern(name, place=snippet.place(f",{text},".index(f",{name},"))) for name in names]
            continue
        for item in filter(None, snippet.parse("query").children):
            literals = [_pattern(snippet, *literal.children) for literal in item.children]
            patterns += literals
            if len(literals) > 1 or not literals[0].positive:
                conjunctions.append(literals)
    return Query(patterns, conjunctions)


def _pattern(snippet: Snippet, negated: Any, name: Any, arguments: Any) -> Pattern:
    args = arguments and tuple(
        Var(str(token)) if token.type == "NAME" and is_variable(token) else Const(snippet.constant(token))
        for token in arguments.children
    )
    return Pattern(str(name), args, not negated, snippet.place(name))
