"""Reading queries."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from pymln.logic.constants import NAME, is_variable
from pymln.logic.formulas import Const, Var
from pymln.logic.query import Pattern, Query
from pymln.syntax.parsing import Snippet, without_comments


def read_query(sources: Iterable[tuple[str, str]]) -> Query:
    """Read (file name, text) pairs as one query."""
    patterns: list[Pattern] = []
    conjunctions = []
    for snippet in (line for file, text in sources for line in _lines(file, text)):
        if all(map(NAME.fullmatch, names := snippet.text.split(","))):  # the usual query needs no parser to be built
            starts = accumulate((len(name) + 1 for name in names), initial=0)
            patterns += [Pattern(name, place=snippet.place(start)) for name, start in zip(names, starts)]
            continue
        for item in filter(None, snippet.parse("query").children):
            literals = [_pattern(snippet, *literal.children) for literal in item.children]
            patterns += literals
            if len(literals) > 1 or not literals[0].positive:
                conjunctions.append(literals)
    return Query(patterns, conjunctions)


def _lines(file: str, text: str) -> Iterator[Snippet]:
    lines = enumerate(without_comments(text, file).split("\n"), 1)
    return (Snippet(file, number, line) for number, line in lines if line.strip())


def _pattern(snippet: Snippet, negated: Any, name: Any, arguments: Any) -> Pattern:
    args = arguments and tuple(
        Var(str(token)) if token.type == "NAME" and is_variable(token) else Const(snippet.constant(token))
        for token in arguments.children
    )
    return Pattern(str(name), args, not negated, snippet.place(name))
