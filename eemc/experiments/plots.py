"""The figures of `eemc evaluate`."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.figure import Figure

from eemc.experiments.sweeps import SIZE_SWEEP, Measurement
from pymln.support.files import PathLike, atomic_write

_LEGEND = {"plain": "no oversampling", "paper": "oversampling (paper)", "best": "default, with Markov logic"}


def draw_sweep(measurements: Sequence[Measurement], path: PathLike) -> None:
    """Micro and macro F1 side by side: a line per method, with one standard deviation over the splits."""
    axis = "training_nodes" if measurements[0].sweep == SIZE_SWEEP else "addcoeff"
    figure = Figure(figsize=(10, 4), layout="constrained")
    for panel, average in zip(figure.subplots(1, 2), ("micro", "macro")):
        for method in dict.fromkeys(row.method for row in measurements):
            columns = (axis, f"{average}_f1", f"{average}_sd")
            points = sorted([getattr(row, name) for name in columns] for row in measurements if row.method == method)
            places, means, deviations = zip(*points)
            panel.errorbar(places, means, deviations, marker="o", capsize=3, label=_LEGEND[method])
        panel.set(xlabel=axis.replace("_", " "), ylabel=f"{average} F1")
        panel.grid(alpha=0.3)
        panel.legend()
    with atomic_write(path, binary=True) as stream:
        figure.savefig(stream, format="png", dpi=120)
