"""Time what-ifs on a smokers model whose people are in groups of ten friends, and print a Markdown table.

    python benchmarks/what_ifs.py [--people N] [--questions N]

Each what-if reads a statement, conditions on it, and asks about another person of the same group. The times are CPU
seconds, and include the index of components that the first one builds.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import numpy as np

from pymln import MLN, Database, GroundModel

GROUP = 10
MODEL = """
Friends(person, person)
Smokes(person)
Cancer(person)
1.5 Smokes(x) => Cancer(x)
0.2 Friends(x, y) => (Smokes(x) <=> Smokes(y))
-0.5 Cancer(x)
"""
HARD = "Friends(x, y) ^ Cancer(x) ^ Cancer(y) => Smokes(x) v Smokes(y)."


def friendships(people: int, everyone: bool) -> Database:
    """In each group, all pairs or a ring."""
    steps = range(1, GROUP) if everyone else (1,)
    pairs = [(f"P{a}", f"P{a - a % GROUP + (a + step) % GROUP}") for a in range(people) for step in steps]
    return Database.from_tables({"Friends": pairs})


def seconds(ground: GroundModel, ask: Callable[[GroundModel, str], object], people: np.ndarray) -> float:
    began = time.process_time()
    for person in people.tolist():
        ask(ground.given(Database.parse(f"Smokes(P{person})")), f"Cancer(P{person ^ 1})")
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100_000)
    parser.add_argument("--questions", type=int, default=1000)
    arguments = parser.parse_args()
    people = np.random.default_rng(0).integers(arguments.people, size=arguments.questions)
    print("| Groups | `infer`, s | `map`, s |\n|---|---|---|")
    for name, text, everyone in (("Cliques", MODEL, True), ("Rings, with a hard formula", MODEL + HARD, False)):
        mln, times = MLN.parse(text), []
        ground = mln.ground(friendships(arguments.people, everyone), "Smokes,Cancer")
        small = mln.ground(friendships(4 * GROUP, everyone), "Smokes,Cancer")
        for ask in (GroundModel.infer, GroundModel.map):
            seconds(small, ask, np.arange(1))  # loads the kernels
            times.append(seconds(ground, ask, people))
        print(f"| {name} | {times[0]:.2f} | {times[1]:.2f} |")


if __name__ == "__main__":
    main()
