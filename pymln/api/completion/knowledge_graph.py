"""The public KnowledgeGraph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from pymln.api.completion.names import Names
from pymln.api.completion.rule_shapes import recognised_rules
from pymln.api.completion.rule_text import HOLDS, KNOWN, RuleWriter
from pymln.api.completion.scorers import ByCounting, ByInference
from pymln.api.database import Database
from pymln.api.mln import MLN
from pymln.logic.constants import constant_text
from pymln.structure.completion.graph import HEAD, TAIL, Graph, step_from
from pymln.structure.completion.ranking import filtered_ranks
from pymln.structure.completion.rules import Rules
from pymln.support.errors import MLNError, Place, counted, suggestion
from pymln.support.files import PathLike
from pymln.support.settings import Allowed
from pymln.support.shell import log, progress
from pymln.support.threads import thread_map
from pymln.syntax.triple_reader import ASKED, Triple, Triples, as_triples, read_triples

MAX_RELATIONS = 20_000
_REASONS = 3

_Scorers = Callable[[int, int, Iterable[int]], ByCounting | ByInference]  # relation, source's end, sources


class Prediction(NamedTuple):
    head: str
    relation: str
    tail: str
    probability: float
    reasons: tuple[tuple[str, float], ...] = ()  # formulas, and what each adds to the log-odds


class Ranking(NamedTuple):
    """Filtered, over the queries for both ends of each triple."""

    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float
    queries: int

    def summary(self) -> str:
        hits = f"Hits@1 {self.hits_at_1:.4f}, Hits@3 {self.hits_at_3:.4f}, Hits@10 {self.hits_at_10:.4f}"
        return f"MRR {self.mrr:.4f}, {hits} ({self.queries:,} filtered queries)"


class _Prepared(NamedTuple):
    mln: MLN
    names: Names  # the graph's, and then the model's
    rules: list[Rules] | None


class KnowledgeGraph:
    """Triples of head, relation and tail, from rows or a data frame. It never changes."""

    def __init__(self, triples: Any) -> None:
        given = as_triples(triples)
        self._names, self._rows = Names(), list(dict.fromkeys(given.rows))
        numbers = self._names.add(self._rows)
        if len(self._names.relations) > MAX_RELATIONS:
            problem = f"over {MAX_RELATIONS:,} relations; the columns must be head, relation and tail, in that order"
            raise MLNError(problem, given.place())
        self._graph = Graph.of(numbers, *self._names.sizes)
        self._prepared: _Prepared | None = None

    @classmethod
    def load(cls, path: PathLike) -> KnowledgeGraph:
        """From lines of `head relation tail`, separated by tabs."""
        return cls(read_triples(path))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Triple]:
        return iter(self._rows)

    def __repr__(self) -> str:
        n_entities, n_relations = self._names.sizes
        return (
            f"<KnowledgeGraph of {counted(len(self), 'triple')}, {n_entities:,} entities and {n_relations:,} relations>"
        )

    def database(self) -> Database:
        """The triples as atoms of `Known`: the evidence that the rules need."""
        return Database.from_tables({KNOWN: self._rows})

    def learn_rules(self, valid: Any = None, seed: int = 0) -> MLN:
        """Rules that predict `Holds` from `Known`. The `valid` triples only choose how strongly weights are shrunk."""
        from pymln.structure.completion.learner import learn_rules

        Allowed(int, 0).check("seed", seed)
        numbers = Names(self._names).add([] if valid is None else as_triples(valid).rows)
        n_entities, n_relations = self._names.sizes
        is_familiar = (numbers < [n_entities, n_relations, n_entities]).all(axis=1)
        rules = learn_rules(self._graph, numbers[is_familiar], seed)
        return MLN.parse("\n".join(RuleWriter(self._names).model_lines(rules)))

    def check_queries(self, queries: Any) -> None:
        """Raise the error that `complete` would, for rules learned from this graph."""
        _check_relations(as_triples(queries, as_queries=True), self._names)

    def complete(self, rules: MLN, queries: Any, top: int = 10, explain: bool = False) -> list[Prediction]:
        """For each query in turn, its `top` likeliest new triples. A query has "?" for its head or its tail."""
        Allowed(int, 1).check("top", top)
        asked, names = as_triples(queries, as_queries=True), Names(self._prepare(rules).names)
        n_candidates, groups = len(names.entities), defaultdict(list)
        keys = _numbered_queries(asked, names)
        for relation, end, source in dict.fromkeys(keys):
            groups[relation, end].append(source)
        graph, scorers = self._graph.padded(*names.sizes), self._scorers(rules, names)
        entities, relations = names.entities.names(), names.relations.names()

        def answer(relation: int, end: int) -> dict[tuple[int, int, int], list[Prediction]]:
            scorer, found = scorers(relation, end, groups[relation, end]), {}
            for source in groups[relation, end]:
                log_odds = scorer.log_odds(source)[:n_candidates]
                best = _best(log_odds, graph.neighbours(source, step_from(end, relation)), top)
                reasons = scorer.reasons(source, best, _REASONS) if explain else [[]] * len(best)
                triples = ([entities[source], relations[relation], entities[other]] for other in best)
                found[relation, end, source] = [
                    Prediction(*(triple if end == HEAD else triple[::-1]), chance, tuple(why))
                    for triple, chance, why in zip(triples, expit(log_odds[best]).tolist(), reasons)
                ]
            return found

        answers = {key: own for found in self._for_each(answer, list(groups)) for key, own in found.items()}
        return [prediction for key in keys for prediction in answers[key]]

    def score(self, rules: MLN, test: Any, valid: Any = None) -> Ranking:
        """Rank the test triples among all entities, leaving out the other triples of this graph, `valid` and `test`."""
        names = Names(self._prepare(rules).names)
        tested, others = (names.add([] if each is None else as_triples(each).rows) for each in (test, valid))
        graph, held_out = self._graph.padded(*names.sizes), Graph.of(np.vstack([tested, others]), *names.sizes)
        if seen := len(set(as_triples(test).rows).intersection(self._rows)):
            log.warning(f"{counted(seen, 'test triple')} also in training: such scores say little")
        pairs, scorers = Graph.of(tested, *names.sizes).pairs(), self._scorers(rules, names)

        def rank(relation: int, end: int) -> np.ndarray:
            scorer = scorers(relation, end, np.unique(pairs[relation][:, end]).tolist())
            return filtered_ranks(scorer, pairs[relation], [graph, held_out])

        groups = [(relation, end) for relation in np.unique(tested[:, 1]).tolist() for end in (HEAD, TAIL)]
        ranks = np.concatenate(self._for_each(rank, groups))
        return Ranking(float(np.mean(1 / ranks)), *(float(np.mean(ranks <= k)) for k in (1, 3, 10)), len(ranks))

    def _prepare(self, mln: MLN) -> _Prepared:
        """The last model is remembered, so that asking one query at a time is cheap."""
        if self._prepared is None or self._prepared.mln is not mln:
            names = Names(self._names)
            entity, relation, _ = _checked_types(mln)
            names.entities.add(map(constant_text, mln.model.constants[entity]))
            names.relations.add(map(constant_text, mln.model.constants[relation]))
            self._prepared = _Prepared(mln, names, recognised_rules(mln.model, names))
        return self._prepared

    def _scorers(self, mln: MLN, names: Names) -> _Scorers:
        """`names` may have more than the graph and the model do."""
        rules = self._prepare(mln).rules
        if rules is None:
            entity, relation, _ = _checked_types(mln)
            model = mln.model.with_constants(
                {entity: names.entities.constants(), relation: names.relations.constants()}
            )
            known = self.database()
            return lambda relation, end, sources: ByInference(MLN(model), known, names, relation, end, sources)
        graph, writer = self._graph.padded(*names.sizes), cache(lambda: RuleWriter(names))
        rules = [*rules, *map(Rules.none, range(len(rules), len(names.relations)))]
        return lambda relation, end, _: ByCounting(graph, rules[relation], end, writer)

    def _for_each(self, work: Callable[[int, int], Any], groups: Sequence[tuple[int, int]]) -> list[Any]:
        """On each relation and end. Inference has threads of its own."""
        done: list[None] = []
        with progress("answering") as show:

            def shown(group: tuple[int, int]) -> Any:
                outcome = work(*group)
                done.append(None)
                show(len(done) / len(groups), "")
                return outcome

            return thread_map(shown, groups, threads=1 if self._prepared and self._prepared.rules is None else None)


def _checked_types(mln: MLN) -> tuple[str, ...]:
    declared = [mln.model.predicates.get(name) for name in (KNOWN, HOLDS)]
    types = [predicate.types if predicate else () for predicate in declared]
    if types[0] != types[1] or len(types[0]) != 3 or not types[0][0] == types[0][2] != types[0][1]:
        wanted = " and ".join(f"{name}(entity, relation, entity)" for name in (KNOWN, HOLDS))
        raise MLNError(
            f"rules for a knowledge graph must declare {wanted}", Place(mln.model.files[0]) if mln.model.files else None
        )
    return types[0]


def _check_relations(queries: Triples, names: Names) -> None:
    relations = names.relations.number
    for index, (_, name, _) in enumerate(queries.rows):
        if name not in relations:
            raise MLNError(f"the graph has no relation {name}{suggestion(name, relations)}", queries.place(index))


def _numbered_queries(queries: Triples, names: Names) -> list[tuple[int, int, int]]:
    """The relation, the end that is given, and its entity. New entities are added to `names`."""
    _check_relations(queries, names)
    keys, relations, n_familiar = [], names.relations.number, len(names.entities)
    for head, relation, tail in queries.rows:
        end, source = (HEAD, head) if tail == ASKED else (TAIL, tail)
        keys.append((relations[relation], end, names.entities.add([source]).item()))
    if strangers := names.entities.names()[n_familiar:]:
        more = f" and {len(strangers) - 1:,} more" * (len(strangers) > 1)
        log.warning(f"the graph has no triple on {strangers[0]}{more}, so those answers are only the usual ones")
    return keys


def _best(log_odds: np.ndarray, known: np.ndarray, count: int) -> list[int]:
    """Among ties, the entity that the graph names first."""
    log_odds[known] = -np.inf
    count = min(count, len(log_odds) - len(known))
    contenders = np.flatnonzero(log_odds >= np.partition(log_odds, -count)[-count]) if count else known[:0]
    return contenders[np.argsort(-log_odds[contenders], kind="stable")[:count]].tolist()
