"""Held-out accuracy of Alchemy's -g, pymln's -g and pymln's -d, as a Markdown table.

    ALCHEMY_BIN=alchemy/bin python benchmarks/held_out.py CORPUS_DIR

Every corpus case with a truth file and a recorded `learnwts -g` run is learned three ways. pymln's inference then
scores all three models on the case's test evidence, so that only the weights differ.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from corpus import read_corpus
from measure import find_alchemy, find_pymln

from pymln import MLN, Database

TIMEOUT_S = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, metavar="CORPUS_DIR")
    runs = read_corpus(parser.parse_args().corpus)
    print("| Case | Learner | Seconds | Average precision | Log-likelihood | Outcome |\n" + "| --- " * 6 + "|")
    for training in (run for run in runs if run.truth and "-g" in run.args):
        test = next(run for run in runs if run.folder == training.folder and run.command == "infer")
        query = test.items("-q")
        discriminative = [word for word in training.args if word != "-g"] + ["-ne", ",".join(query)] * (
            "-ne" not in training.args
        )
        for name, engine, args in (
            ("Alchemy `-g`", find_alchemy(), training.args),
            ("pymln `-g`", find_pymln(), training.args),
            ("pymln `-d`", find_pymln(), discriminative),
        ):
            learned = engine.run(training.folder, "learnwts", args, TIMEOUT_S)
            result = MLN.parse(learned.output or "").infer(
                Database.load(*test.paths("-e")), query, precision=0.001, max_seconds=10
            )
            scores = list(result.score(Database.load(str(training.truth))).values())
            precision, fit = (np.nanmean([score[field] for score in scores]) for field in (0, 2))
            said = learned.measurement.last_words.partition("Learning ")[2] if engine.name == "pymln" else ""
            figures = f"{learned.measurement.wall_s:.1f} | {precision:.3f} | {fit:.4f}"
            print(f"| {training.folder.name} | {name} | {figures} | {said} |", flush=True)


if __name__ == "__main__":
    main()
