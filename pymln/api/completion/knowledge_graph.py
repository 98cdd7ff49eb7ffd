"""The public KnowledgeGraph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pymln.api.completion.names import Names
from pymln.api.completion.predictions import Prediction, check_relations, predictions
from pymln.api.completion.reasoner import Kind, Reasoner
from pymln.api.completion.rule_text import KNOWN, RuleWriter
from pymln.api.database import Database
from pymln.api.mln import MLN
from pymln.structure.completion.graph import HEAD, TAIL, Graph
from pymln.structure.completion.ranking import Scorer, filtered_ranks
from pymln.support.errors import MLNError, Place, counted
from pymln.support.files import PathLike
from pymln.support.settings import Allowed
from pymln.support.shell import log
from pymln.syntax.triple_reader import Triple, as_triples, read_triples

MAX_RELATIONS = 20_000


class Ranking(NamedTuple):
    """Filtered, over the queries for both ends of each triple."""

    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float
    queries: int

    @staticmethod
    def of(ranks: np.ndarray) -> Ranking:
        first, third, tenth = (float(np.mean(ranks <= most)) for most in (1, 3, 10))
        return Ranking(float(np.mean(1 / ranks)), first, third, tenth, len(ranks))

    def summary(self) -> str:
        hits = f"Hits@1 {self.hits_at_1:.4f}, Hits@3 {self.hits_at_3:.4f}, Hits@10 {self.hits_at_10:.4f}"
        return f"MRR {self.mrr:.4f}, {hits} ({self.queries:,} filtered queries)"


class KnowledgeGraph:
    """Triples of head, relation and tail, from rows or a data frame. It never changes."""

    def __init__(self, triples: Any) -> None:
        given = as_triples(triples)
        self._names, self._rows = Names(), list(dict.fromkeys(given.rows))
        numbers = self._names.add(self._rows)
        _check_columns(numbers, self._names, given.place())
        self._graph = Graph.of(numbers, *self._names.sizes)
        self._last_reasoner: Reasoner | None = None

    @classmethod
    def load(cls, path: PathLike, encoding: str | None = None) -> KnowledgeGraph:
        """From lines of `head relation tail`, separated by tabs."""
        return cls(read_triples(path, encoding=encoding))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Triple]:
        return iter(self._rows)

    def __repr__(self) -> str:
        n_entities, n_relations = self._names.sizes
        sizes = f"{counted(len(self), 'triple')} on {n_entities:,} entities and {counted(n_relations, 'relation')}"
        return f"<KnowledgeGraph of {sizes}>"

    def database(self) -> Database:
        """The triples as atoms of `Known`: the evidence that the rules need."""
        return Database.from_tables({KNOWN: self._rows})

    def learn_rules(self, valid: Any = None, seed: int = 0) -> MLN:
        """Rules that predict `Holds` from `Known`. The `valid` triples only choose how strongly weights are shrunk."""
        from pymln.structure.completion.learner import learn_rules

        Allowed(int, 0).check("seed", seed)
        numbers = Names(self._names).add(_rows(valid))
        n_entities, n_relations = self._names.sizes
        is_familiar = (numbers < [n_entities, n_relations, n_entities]).all(axis=1)
        rules = learn_rules(self._graph, numbers[is_familiar], seed)
        return MLN.parse("\n".join(RuleWriter(self._names).model_lines(rules)))

    def check_queries(self, queries: Any) -> None:
        """Raise the error that `complete` would, for rules learned from this graph."""
        check_relations(as_triples(queries, as_queries=True), self._names)

    def complete(self, rules: MLN, queries: Any, top: int = 10, explain: bool = False) -> list[Prediction]:
        """For each query in turn, its `top` likeliest new triples. A query has "?" for its head or its tail."""
        Allowed(int, 1).check("top", top)
        return predictions(self._reasoner(rules), as_triples(queries, as_queries=True), top, explain)

    def score(self, rules: MLN, test: Any, valid: Any = None) -> Ranking:
        """Rank the test triples among all entities, leaving out the other triples of this graph, `valid` and `test`."""
        reasoner, test_rows = self._reasoner(rules), as_triples(test).rows
        if seen := len(set(test_rows).intersection(self._rows)):
            log.warning(f"the graph already has {counted(seen, 'test triple')}, which may flatter the scores")
        names = Names(reasoner.names)
        tested, validated = names.add(test_rows), names.add(_rows(valid))
        true = [self._graph.padded(*names.sizes), Graph.of(np.vstack([tested, validated]), *names.sizes)]
        pairs = Graph.of(tested, *names.sizes).pairs()
        kinds = [Kind(relation, end) for relation in np.unique(tested[:, 1]).tolist() for end in (HEAD, TAIL)]
        sources = {kind: np.unique(pairs[kind.relation][:, kind.source_end]).tolist() for kind in kinds}

        def ranks(scorer: Scorer) -> np.ndarray:
            return filtered_ranks(scorer, pairs[scorer.relation], true, n_familiar=len(reasoner.names.entities))

        return Ranking.of(np.concatenate(reasoner.for_each_kind(sources, names, ranks)))

    def _reasoner(self, rules: MLN) -> Reasoner:
        """The last one is kept, so that asking one query at a time is cheap."""
        reasoner = self._last_reasoner
        if reasoner is None or reasoner.mln is not rules:
            reasoner = self._last_reasoner = Reasoner(rules, self._graph, self._names, self.database)
        return reasoner


def _check_columns(numbers: np.ndarray, names: Names, place: Place | None) -> None:
    """Some collections put the relation last."""
    advice = "the columns must be head, relation and tail, or a header must name them"
    relations = names.relations.number
    if len(relations) > MAX_RELATIONS:
        raise MLNError(f"there are over {MAX_RELATIONS:,} relations; {advice}", place)
    mostly_entities = 2 * len(relations.keys() & names.entities.number.keys()) > len(relations)
    if mostly_entities and len(relations) > 2 * len(np.unique(numbers[:, 2])):
        log.warning(f"most relations are entities too, and there are few tails; {advice}")


def _rows(triples: Any) -> list[Triple]:
    return [] if triples is None else as_triples(triples).rows
