"""The deduplication recipe's model against logistic regression and Splink, on Cora and Febrl.

    python benchmarks/deduplication.py DATA_DIR [--only REGEX]

DATA_DIR has cora.csv and febrl3.csv, each with the columns cluster and split. Every method learns on one split and
clusters the other. F1 is over all pairs of test records, candidates or not. Seconds are CPU time for learning and
clustering, once imports and compiling are done. They include comparing the fields, and for
Splink also its blocking. Splink is left out unless it is installed.
"""

from __future__ import annotations

import argparse
import logging
import re
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, triu
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pair_confusion_matrix

from pymln import MLN, Database

SIMILAR_TITLES, PLAUSIBLE, PRECISION = 0.3, 0.25, 0.02
TRANSITIVITY = (
    "x < y ^ y < z ^ Same(x, y) ^ Same(y, z) => Same(x, z).",
    "x < y ^ y < z ^ Same(x, y) ^ Same(x, z) => Same(y, z).",
    "x < y ^ y < z ^ Same(x, z) ^ Same(y, z) => Same(x, y).",
)


class Task(NamedTuple):
    file: str
    fuzzy: tuple[str, ...]  # fields that are compared by their trigrams
    exact: tuple[str, ...]
    keys: tuple[str, ...]  # candidates share one of these; without any, they have similar titles
    splits: tuple[str, str] = ("train", "test")


_CORA = Task("cora.csv", ("author", "title", "venue", "pages"), ("year",), ())
_WEAK = ("given_name", "surname", "suburb", "date_of_birth")
TASKS = {
    "Cora": _CORA,
    "Cora reversed": _CORA._replace(splits=("test", "train")),
    "Febrl": Task(
        "febrl3.csv",
        (*_WEAK, "address_1", "address_2", "soc_sec_id"),
        ("street_number", "postcode", "state"),
        ("given_name", "surname", "date_of_birth", "postcode", "soc_sec_id"),
    ),
    "Febrl, four fields": Task("febrl3.csv", _WEAK, (), _WEAK),
}


class Split:
    """Records numbered from 0, and the pairs a < b that are worth comparing."""

    def __init__(self, task: Task, records: pd.DataFrame, vectors: dict[str, Any], name: str) -> None:
        rows = np.arange(len(records)) if name == "all" else np.flatnonzero(records.split == name)
        self.task, self.records = task, records.iloc[rows].reset_index(drop=True)
        self.truth = self.records.cluster.to_numpy(int)
        self._vectors = {field: each[rows] for field, each in vectors.items()}
        if task.keys:
            by_key = [pairs_within(self.records[key][self.records[key] != ""]) for key in task.keys]
            self.candidates = pd.concat(by_key).drop_duplicates(ignore_index=True)
        else:
            titles = self._vectors["title"]
            self.candidates = pd.DataFrame(dict(zip("ab", triu(titles @ titles.T > SIMILAR_TITLES, 1).nonzero())))

    def compared(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """A column for each field."""
        a, b = pairs.a.to_numpy(), pairs.b.to_numpy()
        columns = {field: np.ravel(each[a].multiply(each[b]).sum(axis=1)) for field, each in self._vectors.items()}
        for field in self.task.exact:
            values = self.records[field].to_numpy(object)
            columns[field] = ((values[a] == values[b]) & (values[a] != "")).astype(float)
        return pd.DataFrame(columns, pairs.index)

    def matches(self) -> np.ndarray:
        return self.truth[self.candidates.a] == self.truth[self.candidates.b]

    def clusters(self, a: Any, b: Any) -> np.ndarray:
        """The connected components of some links."""
        size = len(self.truth)
        return connected_components(coo_array((np.ones(len(a)), (a, b)), (size, size)), directed=False)[1]

    def f1(self, clusters: np.ndarray) -> float:
        (_, false), (missed, found) = pair_confusion_matrix(self.truth, clusters)
        return 2 * found / (2 * found + false + missed)


def load(folder: Path, task: Task) -> list[Split]:
    records = pd.read_csv(folder / task.file, dtype=str, keep_default_na=False)
    if "year" in records:
        records["year"] = records.year.str.extract(r"(\d{4})")[0].fillna("")
    trigrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3))
    vectors = {field: trigrams.fit_transform(records[field]) for field in task.fuzzy}
    return [Split(task, records, vectors, name) for name in task.splits]


def pairs_within(group: pd.Series) -> pd.DataFrame:
    """The pairs a < b of index labels that have the same value."""
    members = pd.DataFrame({"group": group, "a": group.index})
    return members.merge(members.rename(columns={"a": "b"})).query("a < b")[["a", "b"]]


def classifier(train: Split) -> LogisticRegression:
    return LogisticRegression(C=4, max_iter=1000).fit(train.compared(train.candidates), train.matches())


def regression(train: Split, test: Split) -> np.ndarray:
    links = test.candidates[classifier(train).predict(test.compared(test.candidates))]
    return test.clusters(links.a, links.b)


def _evidence(split: Split, pairs: pd.DataFrame, same: dict[str, pd.DataFrame]) -> Database:
    compared = split.compared(pairs)
    return Database.from_tables({f"Like_{name}": pairs.assign(value=compared[name]) for name in compared} | same)


def recipe(train: Split, test: Split, with_probabilities: bool = False) -> np.ndarray:
    """As in docs/recipes.md."""
    fields = train.task.fuzzy + train.task.exact
    lines = (f"Like_{name}(record, record)\nSame(x, y) * Like_{name}(x, y)" for name in fields)
    labelled = {"Same": train.candidates[train.matches()], "!Same": train.candidates[~train.matches()]}
    pairwise = MLN.parse("\n".join(["Same(record, record)", *lines]))
    pairwise = pairwise.learn(_evidence(train, train.candidates, labelled), "Same", query_evidence=True)
    alone = pairwise.infer(_evidence(test, test.candidates, {"?Same": test.candidates}), "Same", query_evidence=True)
    scores = alone.to_frame().rename(columns={"arg1": "a", "arg2": "b"})[["a", "b", "probability"]]
    plausible = scores[scores.probability > PLAUSIBLE]
    pairs = pairs_within(pd.Series(test.clusters(plausible.a, plausible.b))).merge(scores, how="left").fillna(0.5)
    mln, db = MLN.parse("\n".join(["Same(record, record)", *TRANSITIVITY])), Database.from_tables({"~Same": pairs})
    if with_probabilities:
        mln.infer(db, "Same", query_evidence=True, precision=PRECISION)
    links = mln.map(db, "Same", query_evidence=True, lazy=True).to_frame().query("true")
    return test.clusters(links.arg1, links.arg2)


def splink(train: Split, test: Split) -> np.ndarray:
    """Its m comes from the labels and its u from random pairs. The threshold is the best on the training split."""
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on
    from splink import comparison_library as compare

    task = train.task
    if task.keys:
        blocking: list[Any] = list(map(block_on, task.keys))
        comparisons = [
            compare.NameComparison(name) if "name" in name else compare.DamerauLevenshteinAtThresholds(name, [1, 2])
            for name in task.fuzzy
        ]
        comparisons += [compare.ExactMatch(name).configure(term_frequency_adjustments=True) for name in task.exact]
    else:
        blocking = ["len(list_intersect(l.words, r.words)) >= least(2, len(l.words), len(r.words))"]
        comparisons = [compare.JaroWinklerAtThresholds(name, [0.95, 0.88, 0.8, 0.7]) for name in task.fuzzy]
        comparisons += map(compare.ExactMatch, task.exact)

    def linker(split: Split, settings: Any) -> Any:
        table = split.records[[*task.fuzzy, *task.exact]].astype(object).replace("", None)
        table = table.assign(unique_id=table.index, cluster=split.truth)
        if not task.keys:
            table["words"] = split.records.title.str.findall("[a-z]{4,}").map(lambda words: sorted(set(words)))
        return Linker(DuckDBAPI().register(table), settings)

    def clusters_by_weight(split: Split, trained: Any) -> Callable[[float], np.ndarray]:
        pairs = trained.inference.predict(threshold_match_probability=0.5).as_pandas_dataframe()
        return lambda least: split.clusters(
            *pairs.loc[pairs.match_weight > least, ["unique_id_l", "unique_id_r"]].T.values
        )

    prior = len(pairs_within(pd.Series(train.truth))) / (len(train.truth) * (len(train.truth) - 1) / 2)
    settings = SettingsCreator("dedupe_only", comparisons, blocking, probability_two_random_records_match=prior)
    trained = linker(train, settings)
    trained.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    trained.training.estimate_m_from_label_column("cluster")
    on_training = clusters_by_weight(train, trained)
    threshold = max(np.arange(0, 20, 0.5), key=lambda least: train.f1(on_training(least)))
    return clusters_by_weight(test, linker(test, trained.misc.save_model_to_json()))(threshold)


METHODS: dict[str, Callable[[Split, Split], np.ndarray]] = {
    "logistic regression": regression,
    "pymln": recipe,
    "pymln, with probabilities": lambda train, test: recipe(train, test, with_probabilities=True),
    "Splink": splink,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for 'task: method'")
    options, warm = parser.parse_args(), set()
    logging.disable(logging.WARNING)
    for title, task in TASKS.items():
        train, test = load(options.data, task)
        for name, method in METHODS.items():
            if not re.search(options.only, f"{title}: {name}") or (method is splink and not find_spec("splink")):
                continue
            if name not in warm:
                method(train, test)
                warm.add(name)
            began = time.process_time()
            clusters = method(train, test)
            print(f"{title}: {name}: F1 {test.f1(clusters):.3f} in {time.process_time() - began:.2f} s", flush=True)


if __name__ == "__main__":
    main()
