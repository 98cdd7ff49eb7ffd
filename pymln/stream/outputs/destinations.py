"""Where a run's outputs go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from pymln.stream.outputs.plot import plot_format
from pymln.support.errors import MLNError
from pymln.support.files import STANDARD_STREAM, PathLike, check_outputs, partial_name

_JOURNAL_SUFFIX = ".predictions"


@dataclass(frozen=True)
class Destinations:
    predictions: PathLike | None = None
    report: PathLike | None = None
    plot: PathLike | None = None
    save_model: PathLike | None = None
    save: PathLike | None = None
    checkpoint: PathLike | None = None

    @property
    def is_live(self) -> bool:
        return self.predictions == STANDARD_STREAM

    @property
    def predictions_file(self) -> PathLike | None:
        return None if self.is_live else self.predictions

    @property
    def uses_standard_output(self) -> bool:
        return self.is_live or "/dev/stdout" in astuple(self)

    @property
    def journal(self) -> Path | None:
        """Where predictions wait for the end of a run that can be resumed."""
        return Path(f"{self.checkpoint}{_JOURNAL_SUFFIX}") if self.checkpoint and self.predictions_file else None

    def check(self, inputs: Sequence[PathLike], loaded: PathLike | None = None) -> None:
        """Only a saved learner may replace the one that was loaded."""
        learners = _with_partial(self.save)
        finished = [self.report, self.plot, self.save_model, self.checkpoint, self.journal]
        others = [*_with_partial(self.predictions_file), *filter(None, finished)]
        if STANDARD_STREAM in others + learners:
            raise MLNError("only --predictions takes - for standard output; give a file's name, or /dev/stdout")
        check_outputs(others + learners, inputs)
        if loaded:
            check_outputs(others, [loaded])
        if self.plot:
            plot_format(self.plot)


def _with_partial(path: PathLike | None) -> list[PathLike]:
    return [path, partial_name(path)] if path else []
