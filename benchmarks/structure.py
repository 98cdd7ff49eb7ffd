"""Accuracy and time of `pymln learnstruct`, leaving one fold out, as a Markdown table.

    python benchmarks/structure.py DATA_DIR

DATA_DIR has the folders `uwcse` and `imdb`, each with NAME.mln and a .db file for each fold. The whole target is
hidden, and `pymln infer` scores every ordered pair of people from the written model. Start-up is the time of the same
command on the bundled smokers.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import Outcome, find_pymln, read_result
from sklearn.metrics import average_precision_score

from pymln import MLN

TARGETS = {"uwcse": "advisedBy", "imdb": "workedUnder"}
TIMEOUT_S, REPEATS = 300, 3
LEAST_PROBABILITY = 1e-4


class Fold(NamedTuple):
    average_precision: float
    log_likelihood: float
    formulas: int
    wall_s: float
    cpu_s: float


def run(folder: Path, command: str, args: list[str], repeats: int = 1) -> Outcome:
    """The quickest of some runs."""
    outcomes = [find_pymln().run(folder, command, args, TIMEOUT_S) for _ in range(repeats)]
    if outcomes[0].output is None:
        raise RuntimeError(f"{command} failed: {outcomes[0].measurement.last_words}")
    return min(outcomes, key=lambda outcome: outcome.measurement.wall_s)


def start_up() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("smokers.mln", "smokers-train.db"):
            Path(scratch, name).write_bytes(files("pymln.mln_files").joinpath(name).read_bytes())
        args = ["-i", "smokers.mln", "-t", "smokers-train.db", "-ne", "Cancer", "-o", "out.mln"]
        measured = run(Path(scratch), "learnstruct", args, REPEATS + 1).measurement
    return measured.wall_s, measured.cpu_s


def scores(model: str, test: Path, target: str) -> tuple[float, float]:
    lines = [line.replace(" ", "") for line in test.read_text().splitlines()]
    true = {line for line in lines if line.startswith(f"{target}(")}
    closed = ",".join(name for name in MLN.parse(model).model.predicates if name != target)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.mln").write_text(model)
        Path(scratch, "evidence.db").write_text("\n".join(line for line in lines if line not in true))
        args = ["-i", "model.mln", "-e", "evidence.db", "-q", target, "-cw", closed, "-r", "out.result"]
        chances = read_result(run(Path(scratch), "infer", args).output or "")
    assert true <= chances.keys()
    is_true, chance = np.array([atom in true for atom in chances]), np.array(list(chances.values()))
    of_truth = np.clip(np.where(is_true, chance, 1 - chance), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return average_precision_score(is_true, chance), np.log(of_truth).mean()


def folds(folder: Path, flags: list[str]) -> Iterator[Fold]:
    databases = sorted(folder.glob("*.db"))
    for test in databases:
        training = ",".join(path.name for path in databases if path != test)
        args = ["-i", f"{folder.name}.mln", "-t", training, "-o", "out.mln", *flags]
        learned = run(folder, "learnstruct", args, REPEATS if "-ne" in flags else 1)
        model = learned.output or ""
        formulas = model.partition("//base rates")[0].count("// support")
        times = learned.measurement.wall_s, learned.measurement.cpu_s
        yield Fold(*scores(model, test, TARGETS[folder.name]), formulas, *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    data, (idle_wall, idle_cpu) = parser.parse_args().data, start_up()
    print(f"Start-up: {idle_wall:.2f} s, and {idle_cpu:.2f} s of CPU.\n")
    print(
        "| Data | Flags | Average precision | Log-likelihood | Formulas | Net seconds | Net CPU |\n"
        + "| --- " * 7
        + "|"
    )
    for name, target in TARGETS.items():
        for flags in (["-ne", target, "-multipleDatabases"], ["-ne", target], ["-multipleDatabases"]):
            mean = Fold(*np.mean(list(folds(data / name, flags)), axis=0))
            accuracy = f"{mean.average_precision:.3f} | {mean.log_likelihood:.4f} | {mean.formulas:.1f}"
            times = f"{mean.wall_s - idle_wall:.2f} | {mean.cpu_s - idle_cpu:.2f}"
            print(f"| {name} | `{' '.join(flags)}` | {accuracy} | {times} |", flush=True)


if __name__ == "__main__":
    main()
