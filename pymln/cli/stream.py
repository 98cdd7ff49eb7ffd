"""`pymln stream`: predict each chunk of a table or each database, then learn from it."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields
from itertools import islice
from typing import TYPE_CHECKING, Any

from pymln.cli.stream_flags import stream_parser
from pymln.stream.options import RULE_OPTIONS, StreamOptions
from pymln.support.errors import MLNError
from pymln.support.files import STANDARD_STREAM, PathLike
from pymln.support.settings import as_names
from pymln.support.shell import log, silenced

if TYPE_CHECKING:
    from pymln.stream.driver import Feed
    from pymln.stream.feeding.table_feed import TableFeed
    from pymln.stream.outputs.destinations import Destinations
    from pymln.stream.outputs.report import Outcome
    from pymln.stream.outputs.scores import Tally
    from pymln.stream.results import ChunkResult

_NOT_WITH_SEVERAL_SIZES = ("predictions", "plot", "save_model", "save", "checkpoint", "print_model")
_WARM_UP_CHUNKS = 3


def main(argv: list[str]) -> None:
    arguments = stream_parser().parse_intermixed_args(argv)
    names = {part.name for part in fields(StreamOptions)}
    given = {name: value for name, value in vars(arguments).items() if name in names and value is not None}
    sizes = arguments.sizes or []
    for size in sizes:
        StreamOptions.allowed()["chunk"].check("chunk", size)
    if sizes:
        given["chunk"] = sizes[0]
    if "threshold" in given and given.get("selective") != "kl":
        raise MLNError("--threshold goes with --selective kl")
    if arguments.models or arguments.query:
        _stream_databases(arguments, given)
    elif len(arguments.data) > 1 or arguments.data[0].lower().endswith(".db"):
        raise MLNError("give one table, or give -i MODEL.mln and -q PREDICATE with a list of .db files")
    elif len(sizes) > 1:
        _compare_sizes(arguments, given)
    else:
        _stream_table(arguments, given)


def _stream_table(arguments: argparse.Namespace, given: dict[str, Any]) -> None:
    from pymln.stream.storage.saved_learner import check_storable

    if arguments.print_model and arguments.load:
        raise MLNError("--print-model does not go with --load; --save-model writes a loaded learner's formulas")
    with _open_feed(arguments, given) as feed:
        if arguments.print_model:
            print(feed.learner.program_text(next(feed.batches()).chunk), end="")
            return
        if arguments.save:
            check_storable(feed.learner.knowledge)
        _run(arguments, feed, _knowledge_files(arguments, feed))


def _compare_sizes(arguments: argparse.Namespace, given: dict[str, Any]) -> None:
    from pymln.stream.outputs.destinations import Destinations
    from pymln.stream.outputs.report import comparison_lines, write_report
    from pymln.stream.tables.opening import is_pipe

    if refused := [name for name in _NOT_WITH_SEVERAL_SIZES if getattr(arguments, name)]:
        raise MLNError(f"{_flag(refused[0])} needs one --chunk size, not several")
    if is_pipe(arguments.data[0]):
        raise MLNError("comparing --chunk sizes reads the table once for each, so it needs a file, not a pipe")
    with silenced(), _open_feed(arguments, given | {"chunk": min(arguments.sizes)}) as feed:
        to = _checked_destinations(arguments, _knowledge_files(arguments, feed))
        for batch in islice(feed.batches(), _WARM_UP_CHUNKS):  # or the first size would pay for loading the kernels
            feed.step(batch)
    outcomes: list[Outcome] = []
    seconds = []
    for size in arguments.sizes:
        started = time.process_time()
        with silenced(bool(outcomes)), _open_feed(arguments, given | {"chunk": size}) as feed:
            outcomes.append(_drive(feed, [], Destinations()))
        seconds.append(time.process_time() - started)
    if to.report:
        write_report(to.report, [outcome.report() for outcome in outcomes])
    _tell("\n".join(comparison_lines(outcomes, seconds)), to)


def _stream_databases(arguments: argparse.Namespace, given: dict[str, Any]) -> None:
    from pymln import MLN
    from pymln.stream.database_learner import IncrementalLearner
    from pymln.stream.feeding.database_feed import DatabaseFeed
    from pymln.stream.storage.saved_learner import load_database_learner

    if not (arguments.models and arguments.query):
        raise MLNError("a stream of databases needs both -i MODEL.mln and -q PREDICATE")
    for_tables = [name for name in given if name not in RULE_OPTIONS]
    if arguments.print_model:
        for_tables.append("print_model")
    if for_tables:
        raise MLNError(f"{_flag(for_tables[0])} is for tables, and does not go with -i")
    learner = IncrementalLearner(MLN.load(*as_names(arguments.models)), as_names(arguments.query), **given)
    if arguments.load:
        load_database_learner(arguments.load, learner, given)
    _run(arguments, DatabaseFeed(arguments.data, learner), learner.model_files)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _open_feed(arguments: argparse.Namespace, given: dict[str, Any]) -> AbstractContextManager[TableFeed]:
    from pymln.stream.feeding.table_feed import open_feed
    from pymln.stream.storage.saved_learner import load_table_learner

    learner = load_table_learner(arguments.load, given)[0] if arguments.load else None
    options = learner.options if learner else StreamOptions(**given)
    return open_feed(arguments.data[0], options, learner, live=arguments.predictions == STANDARD_STREAM)


def _knowledge_files(arguments: argparse.Namespace, feed: TableFeed) -> list[PathLike]:
    """A loaded learner carries its own formulas."""
    path = feed.learner.knowledge.path
    return [path] if path and not arguments.load else []


def _checked_destinations(arguments: argparse.Namespace, model_files: Sequence[PathLike]) -> Destinations:
    from pymln.stream.outputs.destinations import Destinations

    to = Destinations(**{part.name: getattr(arguments, part.name) for part in fields(Destinations)})
    to.check([*arguments.data, *model_files], arguments.load)
    return to


def _run(arguments: argparse.Namespace, feed: Feed, model_files: Sequence[PathLike]) -> None:
    to = _checked_destinations(arguments, model_files)
    outcome = _drive(feed, [*model_files, arguments.load] if arguments.load else model_files, to)
    if not (arguments.load or any(tally.scored for tally in outcome.tallies)):
        log.warning("nothing was scored: the first labelled chunk is only learned from; try a smaller --chunk")
    _tell(outcome.summary(), to)


def _drive(feed: Feed, model_files: Sequence[PathLike], to: Destinations) -> Outcome:
    from pymln.stream.driver import run

    with _live_line(is_in_the_way=to.is_live and sys.stdout.isatty()) as show:
        return run(feed, model_files, to, show)


def _tell(text: str, to: Destinations) -> None:
    print(text, file=sys.stderr if to.uses_standard_output else None)


@contextmanager
def _live_line(is_in_the_way: bool) -> Iterator[Callable[[ChunkResult, Tally], None]]:
    if is_in_the_way or not sys.stderr.isatty():
        yield lambda result, so_far: None
        return
    from tqdm import tqdm

    with tqdm(
        unit=" rows", unit_scale=True, leave=False, bar_format="{desc}, {rate_noinv_fmt}", desc="chunk 1"
    ) as line:

        def show(result: ChunkResult, so_far: Tally) -> None:
            errors = f": error {result.error:.1%}, so far {so_far.error_percent:.2f}%" if result.scored else ""
            line.set_description_str(f"chunk {result.number}{errors}", refresh=False)
            line.update(result.size)

        yield show
