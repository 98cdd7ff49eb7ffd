"""The two tables of Chandra et al., rebuilt beside MOA: `python benchmarks/streams.py STREAMS_FOLDER`.

The folder holds ARFF or CSV files, gzipped or not, and may hold MOA's recorded errors in peers.csv (stream, learner,
error_pct). With --moa-python, MOA's 10-tree ensembles run here too, one after the other with pymln, as whole processes.
"""

from __future__ import annotations

import argparse
import csv
import gzip
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from measure import Measurement, find_pymln, measure

TIMEOUT = 3600
PEERS = "peers.csv"
MOA = {"SRP10": "meta.StreamingRandomPatches -s 10", "ARF10": "meta.AdaptiveRandomForest -s 10"}
RULES = {
    "kl 5%": ["--selective", "kl", "--threshold", "0.05"],
    "kl 10%": ["--selective", "kl", "--threshold", "0.1"],
    "auto": ["--selective", "auto"],
}
# The slides' chunk size, our knowledge file, and the slides' error, by the start of a stream's name.
FAMILIES = {
    "covtype": (500, "covtype", "13.59"),
    "airlines": (500, "airline", "other data"),
    "poker": (750, "poker", "8.86, sorted"),
    "led": (750, "led", "25.94"),
}


def tables_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if {".arff", ".csv"} & set(path.suffixes) and path.name != PEERS)


def family_of(path: Path) -> tuple[int, str, str]:
    return FAMILIES.get(path.name.partition(".")[0].partition("_")[0], (500, "", ""))


class Run(NamedTuple):
    error: float
    skipped: float
    cost: Measurement


class Stream:
    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self.scratch, self.name = path.resolve(), scratch, path.name.partition(".")[0]
        self.chunk, self.knowledge, self.slides = family_of(path)
        self._runs: dict[tuple[str, ...], Run] = {}

    def pymln(self, *options: str) -> Run:
        if options not in self._runs:
            command = [find_pymln().prefix[0], "stream", str(self.path), "--chunk", str(self.chunk), *options]
            cost = self._measure([*command, "--report", "report.json"])
            total = json.loads((self.scratch / "report.json").read_text())["total"]
            self._runs[options] = Run(total["error_percent"], total["skipped"] / total["chunks"], cost)
        return self._runs[options]

    def moa(self, python: Path, learner: str) -> Run:
        (self.scratch / "plain.arff").write_bytes(self._text())
        script = Path(__file__).resolve().with_name("streams_moa.py")
        cost = self._measure([str(python.absolute()), str(script), "plain.arff", str(self.chunk), learner])
        return Run(float(cost.last_words.split()[-1]), 0, cost)

    def repeated(self, times: int) -> Stream:
        header, mark, rows = self._text().partition(b"@data\n")
        (path := self.scratch / f"{self.name}.{times}.arff").write_bytes(header + mark + rows * times)
        return Stream(path, self.scratch)

    def _text(self) -> bytes:
        return gzip.decompress(self.path.read_bytes()) if self.path.suffix == ".gz" else self.path.read_bytes()

    def _measure(self, command: list[str]) -> Measurement:
        cost = measure(command, self.scratch, TIMEOUT)
        if cost.status != "ok":
            sys.exit(f"{' '.join(command)}: {cost.status}\n{cost.last_words}")
        return cost


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def error_row(stream: Stream, peers: list[dict[str, str]]) -> list[str]:
    runs = [stream.pymln(*options) for options in (("--model", "plain"), ("--model", "hybrid"), ())]
    informed = f"{stream.pymln('--mln', stream.knowledge).error:.2f}" if stream.knowledge else ""
    recorded = [(float(peer["error_pct"]), peer["learner"]) for peer in peers if peer["stream"] == stream.name]
    best = "{:.2f} {}".format(*min(recorded)) if recorded else ""
    return [stream.name, stream.slides, *(f"{run.error:.2f}" for run in runs), informed, best]


def selective_row(stream: Stream, model: str) -> list[str]:
    chosen = () if model == "default" else ("--model", model)
    runs = [stream.pymln(*chosen, *rule) for rule in ([], *RULES.values())]
    return [stream.name, *(f"{run.error:.2f} / {run.skipped:.0%} / {run.cost.cpu_s:.1f}" for run in runs)]


def race_row(stream: Stream, python: Path) -> list[str]:
    runs = [Stream(stream.path, stream.scratch).pymln(), *(stream.moa(python, learner) for learner in MOA.values())]
    ours, theirs = runs[0].cost, runs[1].cost
    ratios = f"{theirs.wall_s / ours.wall_s:.1f}x / {theirs.cpu_s / ours.cpu_s:.1f}x"
    return [stream.name, *(f"{run.error:.2f} / {run.cost.wall_s:.1f} / {run.cost.cpu_s:.1f}" for run in runs), ratios]


def scale_row(stream: Stream) -> list[str]:
    costs = [stream.pymln().cost, stream.repeated(10).pymln().cost]
    return [stream.name, *(f"{cost.cpu_s:.1f} / {cost.peak_mb:.0f}" for cost in costs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these streams only")
    tables = ["errors", "selective", "selective-default", "scale"]
    parser.add_argument("--tables", nargs="*", choices=tables, default=tables[:2], help="default: the first two")
    parser.add_argument("--moa-python", type=Path, help="an interpreter that has CapyMOA")
    arguments = parser.parse_args()
    recorded = arguments.folder / PEERS
    peers = list(csv.DictReader(recorded.read_text().splitlines())) if recorded.exists() else []
    with TemporaryDirectory() as scratch:
        streams = [Stream(path, Path(scratch)) for path in tables_in(arguments.folder)]
        streams = [stream for stream in streams if stream.name in (arguments.only or [stream.name])]
        if not streams:
            sys.exit(f"No such streams in {arguments.folder}.")
        if "errors" in arguments.tables:
            header = ["stream", "slides", "plain", "hybrid", "default", "with knowledge", "best MOA, recorded"]
            print_table("Error in %", header, (error_row(stream, peers) for stream in streams))
        for table, model in (("selective", "plain"), ("selective-default", "default")):
            if table in arguments.tables:
                title = f"Selective learning, {model} model: error in % / chunks skipped / CPU s"
                print_table(title, ["stream", "off", *RULES], (selective_row(stream, model) for stream in streams))
        arff = [stream for stream in streams if ".arff" in stream.path.suffixes]
        if "scale" in arguments.tables:
            print_table("CPU s / peak MB", ["stream", "once", "its rows ten times over"], map(scale_row, arff))
        if arguments.moa_python:
            header = ["stream", "default", *MOA, "speed against SRP10, wall / CPU"]
            print_table("Error in % / wall s / CPU s", header, (race_row(s, arguments.moa_python) for s in arff))


if __name__ == "__main__":
    main()
