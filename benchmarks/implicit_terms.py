"""Marginals under transitivity and all-pairs formulas that are too large to ground.

    python benchmarks/implicit_terms.py CASE [--data DATA_DIR] [--size N]

`cora`, `febrl` and `blocked` have hard transitivity on candidate pairs; `--guarded` constrains only triangles of those.
`all-cora` has soft transitivity on all ordered pairs, or with `--symmetric` on all pairs. `camps` has one all-pairs
formula with two rival modes. DATA_DIR is as for deduplication.py. Only `infer` is timed: run a case twice, to compile.
"""

from __future__ import annotations

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from deduplication import TASKS, TRANSITIVITY, classifier, load

from pymln import MLN, Database

NEIGHBOURS, PAIRS_AT_ONCE = 10, 20_000
HEADER = "Same(record, record)\nCand(record, record)\nScore(record, record)\n1 Same(x, y) * Score(x, y)\n"


def scored(folder: Path, name: str, all_pairs: bool = False) -> pd.DataFrame:
    """Pairs of all the records, with their log-odds by a logistic regression on the training split."""
    train, whole = load(folder, TASKS[name]._replace(splits=("train", "all")))
    pairs, regression = whole.candidates, classifier(train)
    if all_pairs:
        pairs = pd.DataFrame(dict(zip("ab", np.indices((len(whole.truth),) * 2).reshape(2, -1))))
    pieces = (pairs[first : first + PAIRS_AT_ONCE] for first in range(0, len(pairs), PAIRS_AT_ONCE))
    return pairs.assign(score=np.concatenate([regression.decision_function(whole.compared(each)) for each in pieces]))


def blocked(size: int) -> pd.DataFrame:
    """Sorted records, each compared with the next ten, so that all of them are one component."""
    random = np.random.default_rng(0)
    entity = np.repeat(np.arange(size), 1 + random.poisson(1.5, size))[:size]
    a = np.repeat(np.arange(size), NEIGHBOURS)
    b = a + np.tile(1 + np.arange(NEIGHBOURS), size)
    a, b = a[b < size], b[b < size]
    return pd.DataFrame({"a": a, "b": b, "score": random.normal(np.where(entity[a] == entity[b], 2.5, -4), 2.2)})


def camps(size: int) -> tuple[MLN, Database, str]:
    """The atoms' own weights add up to 1, which makes the two modes about as heavy."""
    own = np.random.default_rng(0).normal(0, 0.3, size // 2)
    table = pd.DataFrame({"person": range(2 * len(own)), "score": np.append(own, -own) + 1 / size})
    text = f"Yes(person)\nScore(person)\n1 Yes(x) * Score(x)\n{4 / size} Yes(x) => Yes(y)"
    return MLN.parse(text), Database.from_tables({"Score": table}), "Yes"


def case(options: argparse.Namespace) -> tuple[MLN, Database, str]:
    if options.case == "camps":
        return camps(options.size)
    if options.case == "all-cora":
        text = f"{HEADER}1 Same(x, y) ^ Same(y, z) => Same(x, z)\n" + "Same(x, y) => Same(y, x).\n" * options.symmetric
        return MLN.parse(text), Database.from_tables({"Score": scored(options.data, "Cora", all_pairs=True)}), "Same"
    pairs = blocked(options.size) if options.case == "blocked" else scored(options.data, options.case.title())
    guard = "Cand(x, y) ^ Cand(y, z) ^ Cand(x, z) ^ " * options.guarded
    tables = {"Score": pairs, "Cand": pairs[["a", "b"]], "?Same": pairs[["a", "b"]]}
    return MLN.parse(HEADER + "\n".join(guard + each for each in TRANSITIVITY)), Database.from_tables(tables), "Same"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=("cora", "febrl", "blocked", "all-cora", "camps"))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--guarded", action="store_true")
    parser.add_argument("--symmetric", action="store_true")
    options = parser.parse_args()
    mln, db, query = case(options)
    began, cpu = time.perf_counter(), time.process_time()
    result = mln.infer(db, query, query_evidence=options.case not in ("all-cora", "camps"))
    seconds = f"{time.perf_counter() - began:.1f} s, {time.process_time() - cpu:.1f} CPU s"
    print(f"{seconds}, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB at most")
    print(result.summary())


if __name__ == "__main__":
    main()
