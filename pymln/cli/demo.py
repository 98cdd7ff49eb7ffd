"""`pymln demo`: the real commands, on the bundled smokers model."""

from __future__ import annotations

import argparse
import tempfile
from contextlib import chdir, nullcontext
from importlib.resources import files
from pathlib import Path

from pymln.cli import commands
from pymln.support.errors import MLNError, Place
from pymln.support.files import atomic_write, read_text

_INPUTS = ("smokers.mln", "smokers-train.db", "smokers-test.db")
_LEARNED, _RESULT = "smokers-learned.mln", "smokers.result"
_LEARN = f"learnwts -i smokers.mln -t smokers-train.db -ne Smokes,Cancer -o {_LEARNED}"
_INFER = f"infer -i {_LEARNED} -e smokers-test.db -q Smokes,Cancer -r {_RESULT}"
_BAR = 30


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser("pymln demo", description="Learn and infer on a bundled model.")
    parser.add_argument("folder", nargs="?", help="keep the model, the data and the outputs here")
    folder = parser.parse_args(words).folder
    with nullcontext(folder) if folder else tempfile.TemporaryDirectory() as place:
        Path(place).mkdir(parents=True, exist_ok=True)
        for name in (*_INPUTS, _LEARNED, _RESULT):
            if Path(place, name).exists():
                raise MLNError("the demo would replace this file; choose a new folder", Place(str(Path(place, name))))
        with chdir(place):
            _run()
    if not folder:
        print("\n`pymln demo FOLDER` keeps these files, to run the commands yourself.")


def _run() -> None:
    for name in _INPUTS:
        with atomic_write(name) as file:
            file.write((files("pymln.mln_files") / name).read_text(encoding="utf-8"))
    print(f"$ pymln {_LEARN}")
    commands.learnwts(_LEARN.split()[1:])
    for line in read_text(_LEARNED).splitlines():
        if line.startswith("// "):
            weight, formula = line[3:].split(maxsplit=1)
            print(f"  {float(weight):6.2f}  {formula}")
    print(f"\nAnna smokes and Dev does not. Friendship runs from Anna to Bob, Cleo and Dev.\n$ pymln {_INFER}")
    commands.infer(_INFER.split()[1:])
    for atom, chance in map(str.split, read_text(_RESULT).splitlines()):
        print(f"  {atom:14}{float(chance):6.1%}  {'#' * round(_BAR * float(chance))}")
