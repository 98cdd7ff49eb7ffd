"""Growing one relation's rules: fit, see what is still confused, and add the paths that would tell it apart.

That is grafting (Perkins, Lacker and Theiler, 2003), with paths found by sampling. Each round uses a new sample of the
triples. The last fit uses most of them, and adds the links, which need the most data.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pymln.structure.completion.calibration import calibrated
from pymln.structure.completion.confusions import Pairs, confusions
from pymln.structure.completion.costs import Costs
from pymln.structure.completion.examples import Examples, draw_examples
from pymln.structure.completion.fitting import Penalty, fit, mean_ways, scores_of, smooth_ranks
from pymln.structure.completion.graph import ABSENT, HEAD, TAIL, Graph, step_from
from pymln.structure.completion.links import LEAST_SUPPORT, likely_links
from pymln.structure.completion.paths import telling_paths
from pymln.structure.completion.rules import LONGEST_PATH, Bodies, Rules

_ROUNDS_BY_LONGEST_PATH = {2: 3, 3: 3, 4: 4, 5: 4}
_SHARE_OF_ROUND, _FEWEST_OF_ROUND, _MOST_OF_ROUND, _MOST_OF_LAST_FIT = 0.4, 150, 4000, 12_000  # triples
_WORK_OF_ROUND, _WORK_OF_LAST_FIT = 4e7, 4e8  # triples times the work of a query
_NEW_WORK_PER_QUERY, _MOST_NEW_PATHS = 40_000, 600  # in one round
_LEAST_GAIN, _SHORTLIST = 0.7, 5000
_NOTICE_OF_LINK = 0.02

_ABSOLUTE_PENALTY, _SQUARE_PENALTY = 0.9, 1.2
_SHORT_PATH_PENALTY = 0.1  # there are few of these, and one relation often rules another out
_LINK_PENALTY = Penalty(np.array(1.25), np.array(4.0))  # there are very many of these
_POWER_OF_WAYS = 0.8


class Grower:
    """`pairs` are the relation's heads and tails. `pause` is called between long steps, and may raise."""

    def __init__(
        self, graph: Graph, costs: Costs, relation: int, pairs: np.ndarray, seed: int, pause: Callable[[], None]
    ) -> None:
        self._graph, self._costs, self._relation, self._pairs, self._pause = graph, costs, relation, pairs, pause
        self._random = np.random.default_rng([seed, relation])

    def grow(self, strengths: Sequence[float]) -> list[Rules]:
        """Rules for each strength of the penalty."""
        rules = Rules.none(self._relation).with_candidates(self._first_candidates())
        most = min(max(_SHARE_OF_ROUND * len(self._pairs), _FEWEST_OF_ROUND), _MOST_OF_ROUND)
        for _ in range(_ROUNDS_BY_LONGEST_PATH[self._costs.longest_path]):
            examples = self._examples(rules, most, _WORK_OF_ROUND)
            rules = self._fitted(rules, examples, strength=1.0)
            confused = confusions(examples, smooth_ranks(examples, scores_of(examples, rules.weights)), self._random)
            rules = _without_idle_paths(rules)
            rules = rules.with_candidates(Bodies(paths=self._new_paths(rules, confused)))
        rules = rules.with_candidates(Bodies(links=likely_links(self._graph, self._relation, self._pairs)))
        examples, grown = self._examples(rules, _MOST_OF_LAST_FIT, _WORK_OF_LAST_FIT), []
        for strength in strengths:
            rules = self._fitted(rules, examples, strength)
            grown.append(calibrated(self._graph, rules, examples).only(rules.weights != 0))
        return grown

    def _first_candidates(self) -> Bodies:
        """All paths of at most one step, but for the triple itself; all roles; and the names that recur."""
        steps = np.arange(self._graph.n_steps)
        paths = np.full((len(steps), LONGEST_PATH), ABSENT)
        paths[:, 0] = np.where(steps == step_from(HEAD, self._relation), ABSENT, steps)
        recurring = [np.flatnonzero(np.bincount(self._pairs[:, end]) >= LEAST_SUPPORT) for end in (HEAD, TAIL)]
        return Bodies(paths, _at_each_end([steps, steps]), _at_each_end(recurring))

    def _examples(self, rules: Rules, most_triples: float, most_work: float) -> Examples:
        self._pause()
        costs = self._costs.of_paths(self._relation, rules.bodies.paths)
        affordable = max(most_work / (1 + costs.work.sum()), _FEWEST_OF_ROUND)
        pairs = self._random.permutation(self._pairs)[: int(min(most_triples, affordable))]
        notice = np.full(len(rules.weights), _NOTICE_OF_LINK)
        notice[: len(costs.groundings)] = 1 / (1 + costs.groundings)
        return draw_examples(self._graph, rules, pairs, notice, self._random)

    def _fitted(self, rules: Rules, examples: Examples, strength: float) -> Rules:
        """A weight is penalised in proportion to its counts, and to the log-odds that one of all the entities needs."""
        self._pause()
        unit = mean_ways(examples) ** _POWER_OF_WAYS * 10 / np.log(self._graph.n_entities + 10)
        strengths = strength * np.where(rules.bodies.is_short_path(), _SHORT_PATH_PENALTY, 1.0)
        penalty = Penalty(_ABSOLUTE_PENALTY * strengths * unit, _SQUARE_PENALTY * strengths * unit**2)
        for part, factor in zip(penalty, _LINK_PENALTY):
            rules.bodies.split(part)[-1] *= factor
        return rules._replace(weights=fit(examples, rules.weights, penalty))

    def _new_paths(self, rules: Rules, confused: Pairs) -> np.ndarray:
        """Those that gain most for their work, as far as the round's work goes."""
        self._pause()
        paths, gain = telling_paths(self._graph, self._relation, confused, self._costs.longest_path, self._random)
        best = np.argsort(-gain, kind="stable")[: min(_SHORTLIST, np.sum(gain > _LEAST_GAIN))]
        present = set(map(tuple, rules.bodies.paths.tolist()))
        best = best[np.array([tuple(path) not in present for path in paths[best].tolist()], bool)]
        work = self._costs.of_paths(self._relation, paths[best]).work + _NEW_WORK_PER_QUERY / _MOST_NEW_PATHS
        order = np.argsort(-gain[best] / work, kind="stable")
        return paths[best[order[np.cumsum(work[order]) <= _NEW_WORK_PER_QUERY]]]


def _at_each_end(values: list[np.ndarray]) -> np.ndarray:
    """int[rule, 2], from the values for the head and those for the tail."""
    return np.column_stack([np.repeat([HEAD, TAIL], list(map(len, values))), np.concatenate(values)])


def _without_idle_paths(rules: Rules) -> Rules:
    is_path = np.arange(len(rules.weights)) < len(rules.bodies.paths)
    return rules.only(~is_path | rules.bodies.is_short_path() | (rules.weights != 0))
