"""Two ways to get a query's log-odds from an MLN. They agree; the first needs rules of the kinds that are learned."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from pymln.api.completion.names import Names
from pymln.api.completion.rule_text import HOLDS, RuleWriter
from pymln.logic.constants import atom_text
from pymln.logic.database import Database
from pymln.structure.completion.answering import Answerer
from pymln.structure.completion.graph import HEAD, Graph
from pymln.structure.completion.rules import Rules

if TYPE_CHECKING:
    from pymln.api.mln import MLN

_LARGEST_LOG_ODDS = 1e300  # in place of a hard formula's, so that they can tie


class ByCounting(Answerer):
    """Every atom of `Holds` is a component of its own, so its log-odds are a sum over groundings."""

    def __init__(self, graph: Graph, rules: Rules, source_end: int, writer: Callable[[], RuleWriter]) -> None:
        super().__init__(graph, rules, source_end)
        self._rules, self._writer = rules, writer

    def reasons(self, source: int, candidates: list[int], most: int) -> list[list[tuple[str, float]]]:
        """For each candidate, the formulas that raise its log-odds most, and by how much."""
        strongest = (_strongest(pushes.items(), most) for pushes in self.pushes(source, candidates))
        return [[(self._writer().formula(self._rules, rule), push) for rule, push in own] for own in strongest]


class ByInference:
    def __init__(
        self, mln: MLN, known: Database, names: Names, relation: int, source_end: int, sources: Iterable[int]
    ) -> None:
        self.relation, self.source_end = relation, source_end
        self._entities, self._relation = names.entities.constants(), names.relations.constants()[relation]
        self._result = mln.infer(known, [self._atom(source, "y") for source in sources])
        self._probability = dict(self._result.items())

    def log_odds(self, source: int) -> np.ndarray:
        atoms = (self._atom(source, candidate) for candidate in self._entities)
        chances = [self._probability[atom] if atom in self._probability else self._result[atom] for atom in atoms]
        return np.clip(logit(chances), -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)

    def reasons(self, source: int, candidates: list[int], most: int) -> list[list[tuple[str, float]]]:
        explained = (self._result.explain(self._atom(source, self._entities[each])) for each in candidates)
        return [_strongest(((push.formula, push.log_odds) for push in own.pushes), most) for own in explained]

    def _atom(self, source: int, other: str) -> str:
        arguments = [self._entities[source], self._relation, other]
        return atom_text(HOLDS, arguments if self.source_end == HEAD else arguments[::-1])


def _strongest(pushes: Iterable[tuple], most: int) -> list[tuple]:
    return sorted(((rule, float(push)) for rule, push in pushes if push > 0), key=lambda each: -each[1])[:most]
