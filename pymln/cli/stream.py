"""`pymln stream`: predict each chunk of a table or each database, then learn from it."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from pymln.stream.options import MODELS, SELECTIVE_RULES, StreamOptions
from pymln.support.errors import MLNError
from pymln.support.settings import as_names
from pymln.support.shell import log

if TYPE_CHECKING:
    from pymln.stream.outputs import Tally
    from pymln.stream.results import ChunkResult

_FOR_DATABASES_TOO = ("selective", "threshold")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pymln stream",
        usage="pymln stream TABLE [options]\n       pymln stream -i MODEL.mln -q PREDICATE CHUNK.db... [options]",
        description="Predict each chunk of a stream with the model so far, score it, then learn from it.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="a CSV or ARFF file, maybe gzipped; - is standard input"
    )
    names: dict[str, Any] = {"action": "append", "metavar": "COL"}

    add = parser.add_argument_group("tables").add_argument
    add("--target", metavar="COL", help="the column to predict (default: the last)")
    add("--chunk", type=int, metavar="ROWS", help=f"rows per chunk (default: {StreamOptions.chunk})")
    add(
        "--model",
        choices=MODELS,
        help="plain bins each number, hybrid keeps it real, default adds pairs and neighbours",
    )
    add("--mln", metavar="FILE", help="a file of your own formulas, or airline, covtype, led or poker")
    add("--print-model", action="store_true", help="show the declarations and formulas for the first chunk, and stop")
    add("--ignore", **names, help="leave a column out (repeatable)")
    add("--nominal", **names, help="read a column as names, even if it looks like numbers or ids (repeatable)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row of a CSV file names the columns")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark, where the numbers leave it unclear")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, where the dates leave it unclear")

    add = parser.add_argument_group("databases").add_argument
    add("-i", dest="models", metavar="FILES", help="the .mln files, separated by commas")
    add("-q", dest="query", metavar="PREDICATES", help="the predicates to predict, separated by commas")

    add = parser.add_argument_group("selective learning").add_argument
    add(
        "--selective",
        choices=SELECTIVE_RULES,
        help=f"the rule for skipping chunks (default: {StreamOptions.selective})",
    )
    add("--threshold", type=float, metavar="SHARE", help=f"of the kl rule (default: {StreamOptions.threshold})")

    add = parser.add_argument_group("outputs").add_argument
    add("--predictions", metavar="FILE", help="CSV: row, actual, predicted and a probability per class")
    add("--report", metavar="FILE", help="JSON: errors per chunk and in total")
    add("--plot", metavar="FILE", help="error over time, as .png, .svg or .pdf")
    add("--save-model", metavar="FILE", help="the final model, as a .mln file")
    add("--checkpoint", metavar="FILE", help="save progress here, and resume from it if it exists")
    return parser


def main(argv: list[str]) -> None:
    arguments = _parser().parse_intermixed_args(argv)
    names = {part.name for part in fields(StreamOptions)}
    given = {name: value for name, value in vars(arguments).items() if name in names and value is not None}
    if "threshold" in given and given.get("selective") != "kl":
        raise MLNError("--threshold goes with --selective kl")
    if arguments.models or arguments.query:
        if not (arguments.models and arguments.query):
            raise MLNError("a stream of databases needs both -i MODEL.mln and -q PREDICATE")
        for_tables = [name for name in given if name not in _FOR_DATABASES_TOO]
        if arguments.print_model:
            for_tables.append("print_model")
        if for_tables:
            raise MLNError(f"--{for_tables[0].replace('_', '-')} is for tables, and does not go with -i")
        _stream_databases(arguments, StreamOptions(**given))
    elif len(arguments.data) > 1 or arguments.data[0].lower().endswith(".db"):
        raise MLNError("give one table, or give -i MODEL.mln and -q PREDICATE with a list of .db files")
    else:
        _stream_table(arguments, StreamOptions(**given))


def _stream_table(arguments: argparse.Namespace, options: StreamOptions) -> None:
    from pymln.stream.table_learner import TableLearner
    from pymln.stream.tables.opening import open_table
    from pymln.stream.tables.table import Reading

    with open_table(arguments.data[0], Reading(options.header)) as table:
        learner = TableLearner(table.columns, options, table.separator)
        chunks = table.chunks(options.chunk)
        if arguments.print_model:
            print(learner.program_text(next(chunks)), end="")
        else:
            _run(arguments, learner, chunks, asdict(options), [learner.knowledge.path] if options.mln else [])


def _stream_databases(arguments: argparse.Namespace, options: StreamOptions) -> None:
    from pymln import MLN, Database
    from pymln.stream.database_learner import IncrementalLearner

    for path in arguments.data:
        open(path, "rb").close()  # a misspelt last file should not cost the whole run
    mln, query = MLN.load(*as_names(arguments.models)), as_names(arguments.query)
    settings = {name: getattr(options, name) for name in _FOR_DATABASES_TOO}
    learner = IncrementalLearner(mln, query, **settings)
    _run(arguments, learner, map(Database.load, arguments.data), {"query": query, **settings}, mln.model.files)


def _run(arguments: argparse.Namespace, learner: Any, chunks: Any, settings: dict, model_files: Sequence[Any]) -> None:
    from pymln.stream.driver import Destinations, run
    from pymln.stream.outputs import total

    to = Destinations(**{part.name: getattr(arguments, part.name) for part in fields(Destinations)})
    to.check([*arguments.data, *model_files])
    with _live_line() as show:
        tallies = run(learner, chunks, settings, model_files, to, show)
    whole = total(tallies)
    if not whole.scored:
        log.warning("nothing was scored: the first labelled chunk is only learned from; try a smaller --chunk")
    error = (
        f"error {whole.error_percent:.2f}% ({whole.errors:,} of {whole.scored:,})" if whole.scored else "none scored"
    )
    summary = f"{whole.rows:,} rows, {error}, learned from {whole.learned:,} of {len(tallies):,} chunks"
    print(summary, file=sys.stderr if "/dev/stdout" in vars(to).values() else None)


@contextmanager
def _live_line() -> Iterator[Callable[[ChunkResult, Tally], None]]:
    if not sys.stderr.isatty():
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
