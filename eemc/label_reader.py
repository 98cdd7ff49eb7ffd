"""Reading known labels: `node label [label ...]` lines and MATLAB files."""

from __future__ import annotations

import os
import re

from eemc.fields import PREAMBLE_ROWS, Table
from eemc.graph import Graph
from eemc.matlab import is_matlab, read_matrix
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike
from pymln.support.shell import log

_NODE_COLUMN = re.compile(r"|(node|vertex)?[ _]?(id|name)?", re.IGNORECASE)
_LABEL_COLUMN = re.compile(r"(labels?|tags?|class(es)?|groups?|category|categories)[ _]?(\d+|id|name)?", re.IGNORECASE)


def read_labels(path: PathLike, graph: Graph) -> dict[str, list[str]]:
    """Each labelled node's labels, from lines that may repeat a node, or from the matrix `group` of a `.mat` file.

    The graph's node names tell a header from a row, and which separator is meant.
    """
    labels = _read_group(path, graph) if is_matlab(path) else _read_lines(Table(path, graph.position), graph)
    if not labels:
        raise MLNError("found no labels; expected lines of 'node label [label ...]'", Place(os.fspath(path)))
    return labels


def _read_group(path: PathLike, graph: Graph) -> dict[str, list[str]]:
    group = read_matrix(path, "group")
    if group.shape[0] != len(graph.nodes):
        message = f"'group' has {group.shape[0]:,} rows, but the graph has {len(graph.nodes):,} nodes"
        raise MLNError(message, Place(os.fspath(path)))
    labels: dict[str, list[str]] = {}
    for node, label in zip(*(group > 0).nonzero()):
        labels.setdefault(str(node), []).append(str(label))
    return labels


def _read_lines(table: Table, graph: Graph) -> dict[str, list[str]]:
    first = _take_header(table, graph)
    table.check_comments(graph.position)
    labels: dict[str, dict[str, None]] = {}
    for index, row in enumerate(table.rows):
        node, *names = row[first:] or ("",)
        if not node:
            raise MLNError("the node's name is empty", table.place(index))
        if names:
            labels.setdefault(node, {}).update(dict.fromkeys(filter(None, names)))
        elif node not in graph.position:
            table.check_lone_name(index)
    _warn_of_slips(table, list(dict.fromkeys(name for names in labels.values() for name in names)))
    return {node: list(names) for node, names in labels.items()}


def _take_header(table: Table, graph: Graph) -> int:
    """Remove the header and any title, which stand above the first node of the graph. Return the nodes' column."""
    top = table.rows[:PREAMBLE_ROWS]
    first_node = next((index for index, row in enumerate(top) if row[0] in graph.position), len(top))
    if first_node == 0:
        return 0
    for index, row in reversed(list(enumerate(top[:first_node]))):
        if len(row) > 1 and _LABEL_COLUMN.fullmatch(row[-1]) and _is_unlike_later_rows(table, index):
            table.drop_first(index + 1)
            return int(len(row) > 2 and not row[0])  # data frames save their index first
    if first_node < len(top) and len(top[first_node - 1]) > 1 and _is_unlike_later_rows(table, first_node - 1):
        place = table.place(first_node - 1)
        if _NODE_COLUMN.fullmatch(top[first_node - 1][0]) or _all_numbers(table.rows[first_node:]):
            table.drop_first(first_node)
        else:
            log.warning(f"{place}: read as a node without edges; if it is a header, put # before it")
    return 0


def _is_unlike_later_rows(table: Table, index: int) -> bool:
    return not any(table.rows[index][-1] in row[1:] for row in table.rows[index + 1 :])


def _all_numbers(rows: list[tuple[str, ...]]) -> bool:
    return all(row[0].isdigit() for row in rows)


def _warn_of_slips(table: Table, names: list[str]) -> None:
    known, spelling = set(names), {name.casefold(): name for name in names}
    joined = (name for name in names if len(parts := re.split(r"[\s,;|]+", name)) > 1 and known.issuperset(parts))
    if name := next(joined, None):
        log.warning(f"{table.file}: '{name}' is read as one label; to give several, separate them as the node is")
    if name := next((name for name in names if spelling[name.casefold()] != name), None):
        log.warning(f"{table.file}: '{name}' and '{spelling[name.casefold()]}' are read as different labels")
