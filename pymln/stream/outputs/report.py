"""What happened in a run: the summary, the table that compares chunk sizes, and the JSON report."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pymln.stream.outputs.scores import Scores, Tally, total
from pymln.support.errors import counted
from pymln.support.files import PathLike, atomic_write


@dataclass(frozen=True)
class Outcome:
    target: str
    settings: dict[str, Any]
    tallies: Sequence[Tally]
    scores: Scores
    skipped_rows: int

    @property
    def no_change_error_percent(self) -> float | None:
        """The atoms of a database come in no order."""
        return None if "query" in self.settings else self.scores.no_change_error_percent

    def summary(self) -> str:
        whole = total(self.tallies)
        parts = [counted(whole.rows, "row")]
        if self.skipped_rows:
            parts.append(f"{counted(self.skipped_rows, 'bad row')} skipped")
        if whole.scored:
            parts.append(f"error {whole.error_percent:.2f}% ({whole.errors:,} of {whole.scored:,})")
        else:
            parts.append("none scored")
        parts.append(f"learned from {whole.learned:,} of {len(self.tallies):,} chunks")
        first_line = f"Target {self.target}: {', '.join(parts)}"
        return f"{first_line}\n{self._scores_line(whole)}" if self.scores.rows else first_line

    def report(self) -> dict[str, Any]:
        whole = total(self.tallies)
        in_total = {
            "chunks": len(self.tallies),
            **_figures(whole),
            "skipped": len(self.tallies) - whole.learned,
            "bad_rows": self.skipped_rows,
            "kappa": self.scores.kappa,
            "log_loss": self.scores.log_loss,
            "no_change_error_percent": self.no_change_error_percent,
        }
        chunks = [{"chunk": number, **_figures(tally)} for number, tally in enumerate(self.tallies, 1)]
        return {"target": self.target, "settings": self.settings, "total": in_total, "chunks": chunks}

    def _scores_line(self, whole: Tally) -> str:
        line = f"kappa {_shown(self.scores.kappa, '.3f')}, log loss {self.scores.log_loss:.3f}"
        if self.no_change_error_percent is not None:
            line += f", no-change baseline error {self.no_change_error_percent:.2f}%"
        if self.scores.rows < whole.scored:  # a version-1 checkpoint without predictions
            line += f" (over the last {counted(self.scores.rows, 'row')})"
        return line


def comparison_lines(outcomes: Sequence[Outcome], seconds: Sequence[float]) -> Iterator[str]:
    """Of runs over one table that differ in their chunk size."""
    layout = "{:>9} {:>11} {:>8} {:>9} {:>9} {:>12} {:>8}"
    yield f"Target {outcomes[0].target}: {counted(total(outcomes[0].tallies).rows, 'row')}"
    yield layout.format("chunk", "scored", "error %", "kappa", "log loss", "no-change %", "CPU s")
    for outcome, spent in zip(outcomes, seconds):
        whole, scores = total(outcome.tallies), outcome.scores
        yield layout.format(
            outcome.settings["chunk"],
            f"{whole.scored:,}",
            _shown(whole.error_percent, ".2f"),
            _shown(scores.kappa, ".3f"),
            _shown(scores.log_loss, ".3f"),
            _shown(outcome.no_change_error_percent, ".2f"),
            f"{spent:.1f}",
        )


def write_report(path: PathLike, report: object) -> None:
    with atomic_write(path) as file:
        json.dump(report, file, indent=1)
        file.write("\n")


def _figures(tally: Tally) -> dict[str, Any]:
    return asdict(tally) | {"error_percent": tally.error_percent}


def _shown(value: float | None, style: str) -> str:
    return "undefined" if value is None else format(value, style)
