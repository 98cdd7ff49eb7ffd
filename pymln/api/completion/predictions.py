"""The likeliest new triples for some queries."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pymln.api.completion.names import Names
from pymln.api.completion.reasoner import Kind, Reasoner
from pymln.api.completion.scorers import ByCounting, ByInference
from pymln.structure.completion.graph import HEAD, TAIL, step_from
from pymln.support.errors import MLNError, suggestion
from pymln.support.shell import log
from pymln.syntax.triple_reader import ASKED, Triples

_REASONS = 3


class Prediction(NamedTuple):
    head: str
    relation: str
    tail: str
    probability: float
    reasons: tuple[tuple[str, float], ...] = ()  # formulas, and what each adds to the log-odds


def check_relations(queries: Triples, names: Names) -> None:
    relations = names.relations.number
    for index, (_, name, _) in enumerate(queries.rows):
        if name not in relations:
            raise MLNError(f"the graph has no relation {name}{suggestion(name, relations)}", queries.place(index))


def predictions(reasoner: Reasoner, queries: Triples, top: int, explain: bool) -> list[Prediction]:
    names, sources = Names(reasoner.names), defaultdict(list)
    asked = _numbered(queries, names)
    for kind, source in dict.fromkeys(asked):
        sources[kind].append(source)
    graph, entities, relations = reasoner.graph.padded(*names.sizes), names.entities.names(), names.relations.names()

    def answer(scorer: ByCounting | ByInference, source: int) -> list[Prediction]:
        log_odds = scorer.log_odds(source)[: len(reasoner.names.entities)]
        best = _best(log_odds, graph.neighbours(source, step_from(scorer.source_end, scorer.relation)), top)
        reasons = scorer.reasons(source, best, _REASONS) if explain else [[]] * len(best)
        pairs = ((source, other) if scorer.source_end == HEAD else (other, source) for other in best)
        return [
            Prediction(entities[head], relations[scorer.relation], entities[tail], probability, tuple(why))
            for (head, tail), probability, why in zip(pairs, expit(log_odds[best]).tolist(), reasons)
        ]

    def answer_all(scorer: ByCounting | ByInference) -> dict[int, list[Prediction]]:
        return {source: answer(scorer, source) for source in sources[Kind(scorer.relation, scorer.source_end)]}

    answers = dict(zip(sources, reasoner.for_each_kind(sources, names, answer_all)))
    return [prediction for kind, source in asked for prediction in answers[kind][source]]


def _numbered(queries: Triples, names: Names) -> list[tuple[Kind, int]]:
    """Each query's kind and source. New entities are added to `names`."""
    check_relations(queries, names)
    n_familiar = len(names.entities)
    kinds = [Kind(names.relations.number[name], HEAD if tail == ASKED else TAIL) for _, name, tail in queries.rows]
    sources = names.entities.add(head if tail == ASKED else tail for head, _, tail in queries.rows)
    if len(names.entities) > n_familiar:
        first, *others = names.entities.names()[n_familiar:]
        more = f" and {len(others):,} more" * bool(others)
        log.warning(f"the graph has no triple on {first}{more}, so those answers are only the usual ones")
    return list(zip(kinds, sources.tolist()))


def _best(log_odds: np.ndarray, known: np.ndarray, count: int) -> list[int]:
    """Of those that tie, the entities that the graph names first."""
    log_odds[known] = -np.inf
    count = min(count, len(log_odds) - len(known))
    if not count:
        return []
    contenders = np.flatnonzero(log_odds >= np.partition(log_odds, -count)[-count])
    return contenders[np.argsort(-log_odds[contenders], kind="stable")[:count]].tolist()
