"""The log-odds of every candidate for a query, and the rules behind them."""

from __future__ import annotations

import numpy as np

from pymln.structure.completion.counting import FULL, EndRules, Program, Reached, ground_query
from pymln.structure.completion.graph import ABSENT, Graph, Hidden
from pymln.structure.completion.rules import Rules
from pymln.support.jit import kernel

_NOTHING_HIDDEN = Hidden(ABSENT, ABSENT)


class Answerer:
    """For the queries on one relation that give `source_end`. It is not for several threads."""

    def __init__(self, graph: Graph, rules: Rules, source_end: int) -> None:
        self._graph, self.relation, self.source_end = graph, rules.relation, source_end
        self._program = Program.of(graph, rules, source_end)
        self._of_candidate = rules.bias + self._program.on_candidate.scores(graph, rules.weights)
        self._of_source = EndRules.of(graph, rules, source_end).scores(graph, rules.weights)
        self._reached = Reached.room(graph, self._program)

    def log_odds(self, source: int) -> np.ndarray:
        """float64[entity]."""
        scores, size = self._of_candidate + self._of_source[source], self._ground(source)
        _add_groundings(self._reached, size, self._program.weights, scores)
        return scores

    def pushes(self, source: int, candidates: list[int]) -> list[dict[int, float]]:
        """For each candidate, what each rule adds to its log-odds. Roles, and the source's name, are left out."""
        size, program = self._ground(source), self._program
        entities, rules, ways = (column[:size] for column in self._reached[:3])
        pushes = []
        for candidate in candidates:
            counts = {program.on_candidate.name_rule[candidate].item(): 1.0}
            counts.update(zip(rules[entities == candidate].tolist(), ways[entities == candidate].tolist()))
            pushes.append({rule: count * program.weights[rule] for rule, count in counts.items() if rule != ABSENT})
        return pushes

    def _ground(self, source: int) -> int:
        while (size := ground_query(self._graph, self._program, source, _NOTHING_HIDDEN, self._reached)) == FULL:
            self._reached = self._reached.doubled(self._graph, self._program)
        return size


@kernel
def _add_groundings(reached: Reached, size: int, weights: np.ndarray, scores: np.ndarray) -> None:
    for entry in range(size):
        if reached.rule[entry] != ABSENT:
            scores[np.uint32(reached.entity[entry])] += weights[np.uint32(reached.rule[entry])] * reached.ways[entry]
