"""The numeric settings, once: their ranges and help, for both the command line and the estimators."""

from __future__ import annotations

from typing import Any, NamedTuple

from pymln.support.settings import Allowed


class Setting(NamedTuple):
    flag: str
    allowed: Allowed
    help: str


METHODS = ("best", "paper")

SETTINGS = {
    "dimensions": Setting("--dimensions", Allowed(int, 1, 2048), "length of each node's vector (default 128)"),
    "walks_per_node": Setting("--walks", Allowed(int, 1, 10_000), "walks from each node (default 10)"),
    "walk_length": Setting("--length", Allowed(int, 2, 10_000), "nodes in a walk (default 80)"),
    "window": Setting("--window", Allowed(int, 1, 1000), "steps to either side that count as context (default 10)"),
    "negatives": Setting("--negatives", Allowed(int, 1, 100), "negative samples per pair (default 5)"),
    "subsample": Setting(
        "--subsample", Allowed(float, 0, 1), "thin out nodes more frequent than this; 0 is off (default 0.001)"
    ),
    "p": Setting("-p", Allowed(float, 1e-6, 1e6), "node2vec's return parameter (default 1)"),
    "q": Setting("-q", Allowed(float, 1e-6, 1e6), "node2vec's in-out parameter (default 1)"),
    "addcoeff": Setting(
        "--addcoeff", Allowed(float, 0, 1), "fill each label to this share of the largest (default: tuned)"
    ),
    "theta": Setting("--theta", Allowed(float, 0, 1), "where a virtual node lies between its parents (default 0.5)"),
    "bins": Setting("--bins", Allowed(int, 2, 100), "write scores as this many bins (default: as real values)"),
    "splits": Setting("--splits", Allowed(int, 1, 1000), "random splits to average (default 3)"),
    "random_state": Setting("--seed", Allowed(int, 0, 2**32 - 1), "random seed (default 0)"),
    "n_jobs": Setting("--threads", Allowed(int, 1, 1024), "threads (default: all cores)"),
}


def check_settings(**values: Any) -> None:
    """Refuse values out of range. None, which asks for a default, and names that are not settings, pass."""
    for name, value in values.items():
        if name in SETTINGS and value is not None and (name, value) != ("n_jobs", -1):
            SETTINGS[name].allowed.check(name, value)


def thread_count(n_jobs: int | None) -> int | None:
    """scikit-learn's -1 means all cores, as None does."""
    return None if n_jobs == -1 else n_jobs
