"""Driving a learner over a stream: outputs, checkpoints and resuming."""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from pymln.stream import outputs
from pymln.stream.outputs import Tally
from pymln.stream.results import ChunkResult
from pymln.stream.storage.checkpoint import Progress, load_checkpoint, save_checkpoint, settings_digest
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, atomic_write, check_outputs
from pymln.support.shell import log

_WORK_PER_SAVE = 20  # a checkpoint is written whenever that keeps it to about a twentieth of the time
_JOURNAL_SUFFIX = ".predictions"


class Stream(Protocol):
    """A learner over chunks of some kind."""

    state: Any

    def step(self, chunk: Any) -> ChunkResult: ...
    def is_whole(self, chunk: Any) -> bool: ...
    def fingerprint(self, chunk: Any) -> bytes: ...
    def restore(self, state: Any) -> None: ...
    def model_lines(self, folder: Path) -> Iterator[str]: ...


@dataclass(frozen=True)
class Destinations:
    predictions: PathLike | None = None
    report: PathLike | None = None
    plot: PathLike | None = None
    save_model: PathLike | None = None
    checkpoint: PathLike | None = None

    @property
    def journal(self) -> Path | None:
        """Where predictions wait for the end of a run that can be resumed."""
        return Path(f"{self.checkpoint}{_JOURNAL_SUFFIX}") if self.checkpoint and self.predictions else None

    def check(self, inputs: Sequence[PathLike]) -> None:
        check_outputs([path for path in (*asdict(self).values(), self.journal) if path], inputs)
        if self.plot:
            outputs.plot_format(self.plot)


def run(
    stream: Stream,
    chunks: Iterable[Any],
    settings: dict[str, Any],
    model_files: Sequence[PathLike],
    to: Destinations,
    show: Callable[[ChunkResult, Tally], None],
) -> list[Tally]:
    """Predict and learn each chunk, then write the outputs. `show` gets each result and the total so far."""
    progress = Progress(settings_digest(settings, bool(to.predictions), model_files))
    chunks = iter(chunks)
    if to.checkpoint and os.path.exists(to.checkpoint):
        progress = _resume(to.checkpoint, progress.settings, stream, chunks)
    with _open_journal(to.journal, progress.journal_bytes) as journal:
        so_far, next_save = outputs.total(progress.tallies), 0.0
        for chunk in chunks:
            result = stream.step(chunk)
            progress.tallies.append(Tally.of(result))
            progress.classes = list(result.classes)
            if to.predictions:
                outputs.log_predictions(journal, result)
            if to.checkpoint and stream.is_whole(chunk):
                progress.data = _digest(progress.data, stream.fingerprint(chunk))
                if (started := time.monotonic()) >= next_save:
                    _save(to.checkpoint, progress, stream, journal)
                    next_save = started + _WORK_PER_SAVE * (time.monotonic() - started)
            show(result, so_far := so_far + progress.tallies[-1])
        _write_outputs(to, progress, stream, settings, journal)
    return progress.tallies


def _digest(earlier: str, more: bytes) -> str:
    return hashlib.sha256(earlier.encode() + more).hexdigest()


def _resume(path: PathLike, settings: str, stream: Stream, chunks: Iterator[Any]) -> Progress:
    progress = load_checkpoint(path)
    advice = "delete it to start afresh, or choose another name"
    if progress.settings != settings:
        raise MLNError(f"this checkpoint was made with other options or formulas; {advice}", Place(str(path)))
    data = ""
    for _, chunk in zip(progress.tallies, chunks):
        data = _digest(data, stream.fingerprint(chunk))
    if data != progress.data:
        raise MLNError(f"this checkpoint was made from other data; {advice}", Place(str(path)))
    stream.restore(progress.state)
    log.info(f"Resuming after chunk {len(progress.tallies)}.")
    return progress


def _open_journal(path: Path | None, length: int) -> IO[bytes]:
    if path is None:
        return tempfile.TemporaryFile()
    if length and (not path.exists() or path.stat().st_size < length):
        raise MLNError("the checkpoint's predictions are missing; delete it to start afresh", Place(str(path)))
    journal = path.open("a+b")
    journal.truncate(length)
    journal.seek(length)
    return journal


def _save(path: PathLike, progress: Progress, stream: Stream, journal: IO[bytes]) -> None:
    journal.flush()
    os.fsync(journal.fileno())
    progress.journal_bytes, progress.state = journal.tell(), stream.state
    save_checkpoint(path, progress)


def _write_outputs(
    to: Destinations, progress: Progress, stream: Stream, settings: dict[str, Any], journal: IO[bytes]
) -> None:
    if to.predictions:
        outputs.write_predictions(to.predictions, journal, progress.classes)
    if to.report:
        outputs.write_report(to.report, settings, progress.tallies)
    if to.plot:
        outputs.write_plot(to.plot, progress.tallies)
    if to.save_model:
        with atomic_write(to.save_model) as file:
            file.writelines(f"{line}\n" for line in stream.model_lines(Path(to.save_model).parent))
