"""HTML for notebooks. Every text is escaped here, and long ones are cut short."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from math import inf, isnan

from pymln.support.errors import counted

MOST_ROWS = 20
_LONGEST_TEXT = 300


def _element(tag: str, text: str, attributes: str = "") -> str:
    short = text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."
    return f"<{tag}{attributes}>{escape(short)}</{tag}>"


def paragraph(text: str) -> str:
    return _element("p", text)


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], count: int) -> str:
    """The first few of `count` rows, or nothing if there are none."""
    if not count:
        return ""
    body = "".join(_row("td", row) for _, row in zip(range(MOST_ROWS), rows))
    more = paragraph(f"... and {counted(count - MOST_ROWS, 'more row')}") if count > MOST_ROWS else ""
    return f"<table><thead>{_row('th', titles)}</thead><tbody>{body}</tbody></table>{more}"


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(_element(tag, cell, ' style="text-align: left"') for cell in cells) + "</tr>"


def page(*parts: str) -> str:
    """The classes keep MathJax from reading dollar signs in users' text as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def weights_page(title: str, weights: Mapping[str, float]) -> str:
    rows = (("hard" if w == inf else "none" if isnan(w) else f"{w:g}", text) for text, w in weights.items())
    return page(paragraph(title), table(["weight", "formula"], rows, len(weights)))
