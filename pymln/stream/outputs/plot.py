"""The error over time, as a picture."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pymln.stream.outputs.scores import Tally
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, atomic_write

_PLOT_FORMATS = ("png", "svg", "pdf")


def plot_format(path: PathLike) -> str:
    """Refuses a plot that could not be drawn."""
    from importlib.util import find_spec

    if find_spec("matplotlib") is None:
        raise MLNError("a plot needs matplotlib: pip install matplotlib")
    if (suffix := Path(path).suffix[1:].lower()) not in _PLOT_FORMATS:
        raise MLNError("the name of a plot must end in .png, .svg or .pdf", Place(str(path)))
    return suffix


def write_plot(path: PathLike, tallies: Sequence[Tally]) -> None:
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
