"""The output files: vectors, labels and tables."""

from __future__ import annotations

import csv
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from urllib.parse import quote

import numpy as np

from eemc.io.fields import join_fields
from pymln.support.files import PathLike, atomic_write
from pymln.support.spreadsheets import inert


def write_word2vec(path: PathLike, nodes: Sequence[Hashable], vectors: np.ndarray) -> None:
    """The format has no quotes, so blanks in names, and % itself, are percent-encoded."""
    layout = "%s" + " %.6g" * vectors.shape[1] + "\n"
    with atomic_write(path) as stream:
        stream.write(f"{len(nodes)} {vectors.shape[1]}\n")
        for node, vector in zip(nodes, vectors):
            stream.write(layout % (re.sub(r"[\s%]", lambda found: quote(found[0]), str(node)), *vector.tolist()))


def write_labels(path: PathLike, labels: Mapping[Hashable, Sequence[Hashable]]) -> None:
    with atomic_write(path) as stream:
        stream.writelines(join_fields([node, *names]) + "\n" for node, names in labels.items())


def write_probabilities(
    path: PathLike, nodes: Sequence[Hashable], classes: Sequence[Hashable], probabilities: np.ndarray
) -> None:
    rows = ([inert(node), *row.round(6).tolist()] for node, row in zip(nodes, probabilities))
    write_csv(path, ["node", *map(inert, classes)], rows)


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_write(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
