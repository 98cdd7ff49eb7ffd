"""The predictions file, the report and the plot."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from pymln.logic.constants import NUMBER
from pymln.stream.results import ChunkResult
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, atomic_write
from pymln.support.spreadsheets import inert

_PLOT_FORMATS = ("png", "svg", "pdf")


@dataclass
class Tally:
    rows: int
    scored: int
    errors: int
    learned: int  # chunks

    @classmethod
    def of(cls, result: ChunkResult) -> Tally:
        return cls(result.size, result.scored, result.errors, result.learned)

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values())))

    @property
    def error_percent(self) -> float | None:
        return 100 * self.errors / self.scored if self.scored else None


def total(tallies: Sequence[Tally]) -> Tally:
    return sum(tallies, Tally(0, 0, 0, 0))


def write_report(path: PathLike, settings: dict[str, Any], tallies: Sequence[Tally]) -> None:
    def figures(tally: Tally) -> dict[str, Any]:
        return asdict(tally) | {"error_percent": tally.error_percent}

    whole = total(tallies)
    report = {
        "settings": settings,
        "total": {"chunks": len(tallies), **figures(whole), "skipped": len(tallies) - whole.learned},
        "chunks": [{"chunk": number, **figures(tally)} for number, tally in enumerate(tallies, 1)],
    }
    with atomic_write(path) as file:
        json.dump(report, file, indent=1)
        file.write("\n")


def log_predictions(journal: IO[bytes], result: ChunkResult) -> None:
    """The journal has a line per chunk. The file itself must wait for the last class, which its header names."""
    entry = [list(result.rows), result.actual, result.predicted, result.probabilities.round(6).tolist()]
    journal.write(json.dumps(entry).encode() + b"\n")


def write_predictions(path: PathLike, journal: IO[bytes], classes: Sequence[str]) -> None:
    order = sorted(range(len(classes)), key=lambda index: _natural(classes[index]))
    journal.seek(0)
    with atomic_write(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["row", "actual", "predicted", *(f"p_{classes[index]}" for index in order)])
        for line in journal:
            rows, actual, predicted, probabilities = json.loads(line)
            columns = [*zip(*probabilities), *[[0.0] * len(rows)] * len(classes)]
            writer.writerows(zip(rows, map(inert, actual), map(inert, predicted), *(columns[at] for at in order)))


def _natural(label: str) -> tuple[float, str]:
    return float(label) if NUMBER.fullmatch(label) else float("inf"), label


def plot_format(path: PathLike) -> str:
    """Refuses a plot that could not be drawn."""
    from importlib.util import find_spec

    if find_spec("matplotlib") is None:
        raise MLNError("a plot needs matplotlib: pip install matplotlib")
    if (suffix := Path(path).suffix[1:].lower()) not in _PLOT_FORMATS:
        raise MLNError("the name of a plot must end in .png, .svg or .pdf", Place(str(path)))
    return suffix


def write_plot(path: PathLike, tallies: Sequence[Tally]) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    numbers = np.array([number for number, tally in enumerate(tallies, 1) if tally.scored], int)
    errors, scored, learned = np.array([[t.errors, t.scored, t.learned] for t in tallies]).T[:, numbers - 1]
    percent, marked = 100 * errors / scored, learned > 0
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(numbers, percent, color="0.7", linewidth=1, label="error in the chunk")
    axes.plot(numbers[marked], percent[marked], ".", color="C0", label="learned from the chunk")
    axes.plot(numbers, 100 * errors.cumsum() / scored.cumsum(), color="C3", label="error so far")
    axes.set(xlabel="chunk", ylabel="error (%)", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    with atomic_write(path, binary=True) as file:
        figure.savefig(file, format=plot_format(path), dpi=120)
