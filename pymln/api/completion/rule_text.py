"""Rules as the text of an MLN. `Known` has the graph's triples, and `Holds` those to be predicted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from pymln.api.completion.names import Names
from pymln.structure.completion.graph import HEAD
from pymln.structure.completion.rules import Rules, steps_of

KNOWN, HOLDS = "Known", "Holds"
_ENDS, _BETWEEN = "xy", "abcd"


class RuleWriter:
    def __init__(self, names: Names) -> None:
        self._entities, self._relations = names.entities.constants(), names.relations.constants()

    def model_lines(self, by_relation: Sequence[Rules]) -> Iterator[str]:
        """A relation's rules stand together, the strongest first."""
        yield from (f"{name}(entity, relation, entity)" for name in (KNOWN, HOLDS))
        for rules in by_relation:
            # A role is written as a penalty on its absence, so the bias gets its weight.
            bias = rules.bias + rules.bodies.split(rules.weights)[1].sum()
            yield f"{bias:.6g} {self._holds(rules.relation, *_ENDS)}"
            formulas = list(self._formulas(rules))
            for rule in np.argsort(-np.abs(rules.weights), kind="stable").tolist():
                yield f"{rules.weights[rule]:.6g} {formulas[rule]}"

    def formula(self, rules: Rules, rule: int) -> str:
        return next(self._formulas(rules.only(np.arange(len(rules.weights)) == rule)))

    def _formulas(self, rules: Rules) -> Iterator[str]:
        relation, (paths, roles, names, links) = rules.relation, (table.tolist() for table in rules.bodies)
        for steps in map(steps_of, paths):
            yield self._path(relation, steps)
        for end, step in roles:
            yield f"{self._holds(relation, *_ENDS)} => EXIST z {self._known(_ENDS[end], step, 'z')}"
        for end, entity in names:
            yield self._holds_for(relation, end, entity)
        for end, step, anchor, partner in links:
            condition = self._known(_ENDS[end], step, self._entities[anchor])
            yield f"{condition} => {self._holds_for(relation, 1 - end, partner)}"

    def _path(self, relation: int, steps: list[int]) -> str:
        if not steps:
            return self._holds(relation, "x", "x")
        stops = ["x", *_BETWEEN[: len(steps) - 1], "y"]
        body = " ^ ".join(map(self._known, stops, steps, stops[1:]))
        return f"{body} ^ x != y => {self._holds(relation, *_ENDS)}"

    def _known(self, source: str, step: int, target: str) -> str:
        relation, end = divmod(step, 2)
        head, tail = (source, target) if end == HEAD else (target, source)
        return f"{KNOWN}({head}, {self._relations[relation]}, {tail})"

    def _holds(self, relation: int, head: str, tail: str) -> str:
        return f"{HOLDS}({head}, {self._relations[relation]}, {tail})"

    def _holds_for(self, relation: int, end: int, entity: int) -> str:
        ends = list(_ENDS)
        ends[end] = self._entities[entity]
        return self._holds(relation, *ends)
