"""The default stream model without each of its parts: `python benchmarks/streams_ablation.py STREAMS_FOLDER`."""

from __future__ import annotations

import argparse
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from streams import family_of, print_table, tables_in

from pymln.stream import stream_table, table_learner
from pymln.stream.features.recent_rows import Recall, Shares
from pymln.stream.model import conjunctions, table_state


def without_shares(prefix: str) -> AbstractContextManager[Any]:
    all_shares = Recall.shares

    def the_others(recall: Recall, points: np.ndarray) -> Shares:
        shares = all_shares(recall, points)
        return shares | {name: 0 * table for name, table in shares.items() if name.startswith(prefix)}

    return patch.object(Recall, "shares", the_others)


REMOVALS = {
    "nothing": nullcontext(),
    "forests": without_shares("Alike"),
    "neighbours": without_shares("Near"),
    "conjunctions": patch.object(conjunctions, "_LEAST_GAIN", inf),
    "pairs": patch.object(table_state, "PAIRED_ATTRIBUTES", 0),
    "ties": patch.object(table_learner, "new_ties", lambda attributes: []),
    "chain": patch.object(table_learner.TableLearner, "_has_chain", False),
}


def error_row(path: Path, rows: int) -> list[str]:
    cells, chunk = [path.name.partition(".")[0]], family_of(path)[0]
    for removal in REMOVALS.values():
        with removal:
            results = list(islice(stream_table(path, chunk=chunk), rows // chunk))
        cells.append(f"{100 * sum(each.errors for each in results) / sum(each.scored for each in results):.2f}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these streams only")
    parser.add_argument("--rows", type=int, default=20_000, help="of each stream")
    arguments = parser.parse_args()
    paths = [path for path in tables_in(arguments.folder) if path.name.startswith(tuple(arguments.only or [""]))]
    print_table("Error in % without", ["stream", *REMOVALS], (error_row(path, arguments.rows) for path in paths))


if __name__ == "__main__":
    main()
