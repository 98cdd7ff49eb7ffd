"""`pymln complete`: learn rules from a knowledge graph, and predict its missing triples."""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

import pymln
from pymln.support.errors import MLNError, counted
from pymln.support.files import atomic_write, check_outputs
from pymln.support.settings import Allowed
from pymln.syntax.triple_reader import ASKED, Triple, Triples, read_triples

if TYPE_CHECKING:
    from pymln.api.completion.predictions import Prediction

_TOP = 10


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pymln complete",
        description="Learn rules from a knowledge graph, and predict its missing triples.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("train", metavar="TRAIN", help="lines of head, relation and tail, separated by tabs")
    add("--valid", metavar="FILE", help="triples that choose how strongly to shrink the weights; never evidence")
    add("--queries", metavar="FILE", help=f"triples with {ASKED} for the head or the tail")
    add("--top", type=int, default=_TOP, metavar="K", help=f"predictions for each query (default: {_TOP})")
    add("--predictions", metavar="FILE", help="head, relation, tail and probability (default: standard output)")
    add("--explain", action="store_true", help="add the rules that raise each prediction most")
    add("--test", metavar="FILE", help="triples to rank: report filtered MRR and Hits@1, 3 and 10")
    add("-o", dest="output", metavar="RULES.mln", help="write the rules")
    add("-i", dest="rules", metavar="RULES.mln", help="use these rules, and learn none")
    add("--encoding", metavar="NAME", help="of the files of triples and queries (default: UTF-8)")
    add("--seed", type=int, default=0, metavar="N", help="random seed (default: 0)")
    return parser


def main(words: list[str]) -> None:
    given = _parser().parse_args(words)
    target = None if given.predictions == "-" else given.predictions
    _check(given, target)
    graph = pymln.KnowledgeGraph.load(given.train, given.encoding)
    valid, test = (path and read_triples(path, encoding=given.encoding) for path in (given.valid, given.test))
    queries = given.queries and read_triples(given.queries, as_queries=True, encoding=given.encoding)
    if given.predictions and not queries:
        queries = _asking(test)
    if queries and not given.rules:
        graph.check_queries(queries)  # a slip in them should not wait for the long work
    rules = pymln.MLN.load(given.rules) if given.rules else graph.learn_rules(valid, given.seed)
    report = sys.stderr if queries and not target else sys.stdout
    if given.output:
        rules.save(given.output)
        print(f"{given.output}: {counted(sum(len(rule.rows) for rule in rules.model.rules), 'rule')}", file=report)
    if queries:
        predictions = graph.complete(rules, queries, given.top, given.explain)
        with atomic_write(target) if target else nullcontext(sys.stdout) as file:
            file.writelines(map(_line, predictions))
        if target:
            print(f"{target}: {counted(len(predictions), 'prediction')}", file=report)
    if test:
        print(graph.score(rules, test, valid).summary(), file=report)


def _check(given: argparse.Namespace, target: str | None) -> None:
    Allowed(int, 1).check("pymln complete: --top", given.top)
    if not (given.queries or given.test or given.output):
        raise MLNError("pymln complete: there is nothing to do; give --queries, --test or -o")
    if given.predictions and not (given.queries or given.test):
        raise MLNError("pymln complete: --predictions needs --queries, or --test for the queries of its triples")
    inputs = filter(None, [given.train, given.valid, given.queries, given.test, given.rules])
    check_outputs(list(filter(None, [given.output, target])), list(inputs))


def _asking(triples: Triples) -> Triples:
    """Both queries of each triple, once."""
    line_of: dict[Triple, int] = {}
    for (head, relation, tail), line in zip(triples.rows, triples.lines):
        line_of |= {(head, relation, ASKED): line, (ASKED, relation, tail): line}
    return Triples(list(line_of), triples.file, list(line_of.values()))


def _line(prediction: Prediction) -> str:
    reasons = (f"{push:+.3g} {formula}" for formula, push in prediction.reasons)
    return "\t".join([*prediction[:3], f"{prediction.probability:.6g}", *reasons]) + "\n"
