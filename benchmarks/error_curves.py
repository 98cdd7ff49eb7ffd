"""Plot each engine's largest error against wall time on hard models, as the number of steps grows.

    ALCHEMY_BIN=alchemy/bin python benchmarks/error_curves.py tests/hard

Times are of whole processes, start-up included. Each curve ends when its share of the time budget is spent.
"""

from __future__ import annotations

import argparse
import json
import math
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from measure import Engine, find_alchemy, find_pymln, read_result

STEP_COUNTS = (10, 40, 160, 640, 2_500, 10_000, 40_000, 160_000, 640_000)
TOLERANCE = 0.02
# The answers have six decimals, so smaller errors cannot be told apart.
ERROR_FLOOR = 1e-6
WARM_UP_TIMEOUT_S = 120.0
COLOURS = {"Alchemy": "tab:orange", "pymln": "tab:blue"}
PICTURE = Path(__file__).resolve().parent.parent / "docs" / "error-against-time.png"


class Point(NamedTuple):
    wall_s: float
    error: float


def read_case(folder: Path) -> dict:
    return json.loads((folder / "case.json").read_text())


def curve(engine: Engine, folder: Path, flags: Sequence[str], budget_s: float) -> list[Point]:
    case, points = read_case(folder), []
    deadline = time.monotonic() + budget_s
    for steps in STEP_COUNTS:
        seconds_left = deadline - time.monotonic()
        if seconds_left <= (points[-1].wall_s if points else 0):
            break
        outcome = engine.run(folder, "infer", [*case["args"], "-maxSteps", str(steps), *flags], seconds_left)
        if outcome.measurement.status == "error":
            sys.exit(f"{engine.name} fails on {folder.name}: {outcome.measurement.last_words}")
        if outcome.output is None:
            break
        result = read_result(outcome.output)
        error = max(abs(result.get(atom, 0.0) - p) for atom, p in case["expected"].items())
        points.append(Point(outcome.measurement.wall_s, error))
        print(f"{folder.name:16} {engine.name:8} {steps:7} steps {points[-1].wall_s:6.2f} s  error {error:.6f}")
        if error <= 2 * ERROR_FLOOR:
            break
    return points


def plot(curves: dict[str, dict[str, list[Point]]], picture: Path) -> None:
    columns = min(3, len(curves))
    rows = math.ceil(len(curves) / columns)
    figure = Figure(figsize=(3.6 * columns, 3 * rows + 0.5), layout="constrained")
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for panel, (model, by_engine) in zip(panels, curves.items()):
        for line, (engine, points) in enumerate(by_engine.items()):
            errors = [max(point.error, ERROR_FLOOR) for point in points]
            panel.plot([point.wall_s for point in points], errors, "o-", color=COLOURS[engine], label=engine)
            if not points:
                note = f"{engine}: no answer in time"
                panel.text(0.03, 0.2 - 0.08 * line, note, color=COLOURS[engine], transform=panel.transAxes)
        panel.axhline(TOLERANCE, color="grey", linestyle=":", label=f"error {TOLERANCE}")
        panel.set(title=model, xscale="log", yscale="log", ylim=(ERROR_FLOOR / 2, 1.5))
        panel.xaxis.set_minor_formatter(NullFormatter())
    for unused in panels[len(curves) :]:
        unused.set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel("wall time in seconds, start-up included")
    figure.supylabel("largest error of any marginal")
    figure.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hard", type=Path, metavar="HARD_DIR")
    parser.add_argument("--output", type=Path, default=PICTURE)
    parser.add_argument("--budget", type=float, default=150, help="seconds for all timed runs (default 150)")
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.hard.glob("*/case.json"))
    if not folders:
        sys.exit(f"No case folder in {options.hard}.")
    alchemy, pymln = find_alchemy(), find_pymln()
    share_s = options.budget / (2 * len(folders))
    curves = {}
    for folder in folders:
        # Untimed, so that no point includes compiling.
        pymln.run(folder, "infer", [*read_case(folder)["args"], "-maxSteps", "10"], WARM_UP_TIMEOUT_S)
        curves[folder.name] = {
            alchemy.name: curve(alchemy, folder, [], share_s),
            pymln.name: curve(pymln, folder, ["-precision", "0"], share_s),
        }
    plot(curves, options.output)
    print(options.output)


if __name__ == "__main__":
    main()
