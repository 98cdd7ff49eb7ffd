"""Reading known labels: `node label [label ...]` lines and MATLAB files."""

from __future__ import annotations

import os
import re
from collections.abc import Container

from eemc.graph import Graph
from eemc.io.fields import PREAMBLE_ROWS, FieldFile
from eemc.io.matlab import is_matlab, read_matrix
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike
from pymln.support.shell import log

_NODE_COLUMN = re.compile(r"|(node|vertex)?[ _]?(id|name)?", re.IGNORECASE)
_LABEL_COLUMN = re.compile(r"(labels?|tags?|class(es)?|groups?|category|categories)[ _]?(\d+|id|name)?", re.IGNORECASE)


def read_labels(path: PathLike, graph: Graph) -> dict[str, list[str]]:
    """Each labelled node's labels, from lines that may repeat a node, or from the matrix `group` of a `.mat` file.

    The graph's node names tell a header from a row, and which separator is meant.
    """
    labels = _read_group(path, graph) if is_matlab(path) else _read_lines(FieldFile(path, graph.position), graph)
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


def _read_lines(table: FieldFile, graph: Graph) -> dict[str, list[str]]:
    node_column, label_columns = _take_header(table, graph)
    table.check_comments(graph.position)
    labels: dict[str, dict[str, None]] = {}
    for index, row in enumerate(table.rows):
        node = "".join(row[node_column : node_column + 1])
        names = [name for column, name in enumerate(row) if name and column in label_columns]
        if not node:
            raise MLNError("the node's name is empty", table.place(index))
        if names:
            labels.setdefault(node, {}).update(dict.fromkeys(names))
        elif len(row) == 1 and node not in graph.position:
            table.check_lone_name(index)
    classes = list(dict.fromkeys(name for names in labels.values() for name in names))
    table.warn_of_lookalikes(classes, "labels")
    _warn_of_lists(table, classes)
    return {node: list(names) for node, names in labels.items()}


def _take_header(table: FieldFile, graph: Graph) -> tuple[int, Container[int]]:
    """Remove the header and any title, which stand above the first node of the graph. Return the columns."""
    top, width = table.rows[:PREAMBLE_ROWS], max(map(len, table.rows), default=0)
    first_node = next((index for index, row in enumerate(top) if row[0] in graph.position), len(top))
    for index, row in reversed(list(enumerate(top[:first_node]))):
        named = [column for column, name in enumerate(row) if _LABEL_COLUMN.fullmatch(name)]
        others = [column for column in range(len(row)) if column not in named]
        if named and others and _is_unlike_later_rows(table, index, named[0]):
            table.drop_first(index + 1)
            sample = table.rows[:PREAMBLE_ROWS]
            # Data frames save their index first, without a name; it is the nodes' column only if no other is.
            others = [column for column in others if row[column]] or others
            node_column = max(
                others, key=lambda at: sum(later[at] in graph.position for later in sample if at < len(later))
            )
            table.note_ignored([row[column] for column in others if column != node_column])
            return node_column, {*named, *(range(len(row), width) if len(row) - 1 in named else ())}
    above = first_node - 1
    if 0 < first_node < len(top) and len(top[above]) > 1 and _is_unlike_later_rows(table, above, 1):
        word_over_numbers = not top[above][0].isdigit() and all(row[0].isdigit() for row in table.rows[first_node:])
        if word_over_numbers or _NODE_COLUMN.fullmatch(top[above][0]):
            table.drop_first(first_node)
        else:
            log.warning(f"{table.place(above)}: read as a node without edges; if it is a header, put # before it")
    return 0, range(1, width)


def _is_unlike_later_rows(table: FieldFile, index: int, column: int) -> bool:
    return not any(table.rows[index][column] in row for row in table.rows[index + 1 :])


def _warn_of_lists(table: FieldFile, classes: list[str]) -> None:
    known = set(classes)
    lists = (name for name in classes if len(parts := re.split(r"[\s,;|]+", name)) > 1 and known.issuperset(parts))
    if name := next(lists, None):
        log.warning(f"{table.file}: '{name}' is read as one label; to give several, separate them as the node is")
