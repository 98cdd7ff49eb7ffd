"""An MLN set beside a graph, with the method that will answer its queries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import count
from typing import NamedTuple, TypeVar

from pymln.api.completion.names import Names
from pymln.api.completion.rule_shapes import recognised_rules
from pymln.api.completion.rule_text import HOLDS, KNOWN, RuleWriter
from pymln.api.completion.scorers import ByCounting, ByInference
from pymln.api.mln import MLN
from pymln.logic.constants import constant_text
from pymln.logic.database import Database
from pymln.logic.model import Model
from pymln.structure.completion.graph import Graph
from pymln.structure.completion.rules import Rules
from pymln.support.errors import MLNError, Place
from pymln.support.shell import progress
from pymln.support.threads import thread_map

Outcome = TypeVar("Outcome")


class Kind(NamedTuple):
    """Of a query."""

    relation: int
    source_end: int


class Reasoner:
    """`names` has the graph's, and then the model's."""

    def __init__(self, mln: MLN, graph: Graph, names: Names, known: Callable[[], Database]) -> None:
        self.mln, self.graph, self.names, self._known = mln, graph, Names(names), cache(known)
        self._entity_type, self._relation_type = _types(mln.model)
        self.names.entities.add(map(constant_text, mln.model.constants[self._entity_type]))
        self.names.relations.add(map(constant_text, mln.model.constants[self._relation_type]))
        self._rules = recognised_rules(mln.model, self.names)

    def for_each_kind(
        self,
        sources: Mapping[Kind, Iterable[int]],
        names: Names,
        work: Callable[[ByCounting | ByInference], Outcome],
    ) -> list[Outcome]:
        """`work` gets a scorer for each kind of query. `names` may have more than the graph and the model do."""
        scorer_for, done = self._scorers(names), count(1)
        with progress("answering") as show:

            def answer(kind: Kind) -> Outcome:
                outcome = work(scorer_for(kind, sources[kind]))
                show(next(done) / len(sources), "")
                return outcome

            return thread_map(answer, list(sources), threads=1 if self._rules is None else None)

    def _scorers(self, names: Names) -> Callable[[Kind, Iterable[int]], ByCounting | ByInference]:
        if self._rules is None:
            domains = {self._entity_type: names.entities.constants(), self._relation_type: names.relations.constants()}
            mln = MLN(self.mln.model.with_constants(domains))
            return lambda kind, sources: ByInference(mln, self._known(), names, *kind, sources)
        graph, writer = self.graph.padded(*names.sizes), cache(lambda: RuleWriter(names))
        rules = [*self._rules, *map(Rules.none, range(len(self._rules), len(names.relations)))]
        return lambda kind, _: ByCounting(graph, rules[kind.relation], kind.source_end, writer)


def _types(model: Model) -> tuple[str, str]:
    """Of entities and of relations."""
    known, holds = (model.predicates[name].types if name in model.predicates else () for name in (KNOWN, HOLDS))
    if known != holds or len(known) != 3 or not known[0] == known[2] != known[1]:
        wanted = " and ".join(f"{name}(entity, relation, entity)" for name in (KNOWN, HOLDS))
        place = Place(model.files[0]) if model.files else None
        raise MLNError(f"rules for a knowledge graph must declare {wanted}", place)
    return known[0], known[1]
