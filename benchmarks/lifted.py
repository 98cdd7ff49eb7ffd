"""Lifted inference and learning through the command line, from a thousand people to a million.

    python benchmarks/lifted.py [CASE ...]

Each row is a whole process, start-up included. Where a case has two cells, its answer is checked against a plain sum
over the number of people in one of them.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from math import log
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import measure
from scipy.special import gammaln, softmax

SIZES = (1000, 30_000, 1_000_000)
TIMEOUT = 120
DECLARATIONS = "A(person)\nB(person)\nC(person)\nLink(person, person)\n"


class Case(NamedTuple):
    formulas: str
    query: str  # empty for learning
    evidence: str = ""
    first_answer: float | None = None


def share_in_cell(n: int, log_weight: Callable[[np.ndarray], np.ndarray]) -> float:
    k = np.arange(n + 1.0)
    return float(softmax(log_weight(k) - gammaln(k + 1) - gammaln(n - k + 1)) @ k / n)


def smokers(n: int, query: str = "A(1);Link(1,2)") -> Case:
    rare = -log(n / 3)
    formulas = f"1.1 A(x) ^ Link(x, y) => A(y)\n-0.1 A(x)\n{rare} Link(x, y)"
    tension = np.log1p(np.exp(rare - 1.1)) - np.log1p(np.exp(rare))
    return Case(formulas, query, first_answer=share_in_cell(n, lambda k: tension * k * (n - k) - 0.1 * k))


def everyone(n: int) -> Case:
    return smokers(n, query="A")


def habits(n: int) -> Case:
    """Four cells, and all kinds of evidence on up to 9,000 people."""
    random = np.random.default_rng(0)
    told = {name: 3 + random.choice(n - 3, min(n // 20, 3000), replace=False) for name in "ABC"}
    facts = [f"{'!' * random.integers(2)}{name}({person})" for name, people in told.items() for person in people]
    formulas = smokers(n).formulas + "\n1.3 B(x) ^ Link(x, y) => B(y)\n1.2 A(x) => C(x)"
    return Case(formulas, "A(1);B(1);C(1);Link(1,2);A(1)^B(2)", "\n".join(facts))


def bosses(n: int) -> Case:
    rare = -log(n)
    formulas = f"EXIST y Link(x, y) v A(x).\n1.1 Link(x, y) => A(y)\n-2 A(x)\n{rare} Link(x, y)"

    def log_weight(k: np.ndarray) -> np.ndarray:
        of_links = k * np.log1p(np.exp(rare)) + (n - k) * np.log1p(np.exp(rare - 1.1))
        return k * (of_links - 2) + (n - k) * np.log(np.expm1(of_links))

    return Case(formulas, "A(1);Link(1,2)", first_answer=share_in_cell(n, log_weight))


def learning(n: int) -> Case:
    """Up to two links for each person, all of them predicted."""
    random = np.random.default_rng(0)
    smokes, (first, second) = random.random(n) < 0.3, random.integers(n, size=(2, 2 * n))
    kept = (smokes[first] <= smokes[second]) | (random.random(2 * n) < 0.4)
    links = [f"Link({x + 1},{y + 1})" for x, y in zip(first[kept].tolist(), second[kept].tolist())]
    smoking = [f"A({x + 1})" for x in np.flatnonzero(smokes).tolist()]
    return Case("A(x) ^ Link(x, y) => A(y)", "", "\n".join(smoking + links))


def cell(case: Case, n: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "m.mln").write_text(f"person = {{1, ..., {n}}}\n{DECLARATIONS}{case.formulas}\n")
        (folder / "e.db").write_text(case.evidence)
        infer = ["infer", "-e", "e.db", "-q", case.query, "-r", "out"]
        words = infer if case.query else ["learnwts", "-t", "e.db", "-ne", "A,Link", "-o", "out"]
        run = measure([sys.executable, "-m", "pymln", *words, "-i", "m.mln"], folder, TIMEOUT)
        if run.status != "ok" or not ("lifted" in run.last_words or "converged in" in run.last_words):
            return f"{run.status}: {run.last_words}"
        if case.first_answer is not None:
            error = abs(float((folder / "out").read_text().split(maxsplit=2)[1]) - case.first_answer)
            if error > 1e-6:
                return f"WRONG by {error:.2g}"
        return f"{run.cpu_s:.1f} s, {run.peak_mb:,.0f} MB"


def main() -> None:
    cases = {case.__name__: case for case in (smokers, everyone, habits, bosses, learning)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    print("| Case |", *(f"{n:,} people |" for n in SIZES))
    for name in parser.parse_args().cases or cases:
        print(f"| {name} |", *(f"{cell(cases[name](n), n)} |" for n in SIZES), flush=True)


if __name__ == "__main__":
    main()
