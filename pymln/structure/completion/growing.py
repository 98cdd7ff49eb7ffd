"""Growing one relation's rules: fit, see what is still confused, and add the paths that would tell it apart.

That is grafting (Perkins, Lacker and Theiler, 2003), with paths found by sampling. Each round uses a new sample of the
triples. The last fit uses most of them, and adds the links, which need the most data. A few are kept for calibration.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pymln.structure.completion.calibration import calibrated, end_with_fewest_answers
from pymln.structure.completion.confusions import Pairs, confusions
from pymln.structure.completion.costs import Costs
from pymln.structure.completion.examples import Examples, draw_examples
from pymln.structure.completion.fitting import Penalty, fit, mean_ways, scores_of, smooth_ranks
from pymln.structure.completion.graph import ABSENT, HEAD, TAIL, Graph, step_from
from pymln.structure.completion.links import LEAST_SUPPORT, likely_links
from pymln.structure.completion.paths import telling_paths
from pymln.structure.completion.rules import LONGEST_PATH, Bodies, Rules


class _Effort(NamedTuple):
    """Work is counted in edges."""

    rounds: int
    new_work: float  # that a round's new paths may add to a query
    work_of_round: float  # triples times the work of a query


_DENSE_EFFORT, _SPARSE_EFFORT = _Effort(3, 40_000, 4e7), _Effort(5, 80_000, 1.2e8)  # sparse graphs have long paths
_SHARE_OF_ROUND, _FEWEST_OF_ROUND, _MOST_OF_ROUND, _MOST_OF_LAST_FIT = 0.4, 150, 4000, 16_000  # triples
_ROUNDS_OF_WORK_IN_LAST_FIT = 10
_SHARE_KEPT_BACK, _MOST_KEPT_BACK = 0.08, 300
_MOST_NEW_PATHS = 600  # in one round
_LEAST_GAIN, _SHORTLIST = 0.7, 5000
_NOTICE_OF_LINK = 0.02

_ABSOLUTE_PENALTY, _SQUARE_PENALTY = 0.9, 1.2
_SHORT_PATH_PENALTY = 0.1  # there are few of these, and one relation often rules another out
_LINK_ABSOLUTE_FACTOR, _LINK_SQUARE_FACTOR = 1.25, 4.0  # there are very many of these
_POWER_OF_WAYS = 0.75


class Grower:
    """`pairs` are the relation's heads and tails. `pause` is called between long steps, and may raise."""

    def __init__(
        self, graph: Graph, costs: Costs, relation: int, pairs: np.ndarray, seed: int, pause: Callable[[], None]
    ) -> None:
        self._graph, self._costs, self._relation, self._pairs, self._pause = graph, costs, relation, pairs, pause
        self._random = np.random.default_rng([seed, relation])
        self._effort = _SPARSE_EFFORT if costs.longest_path > 3 else _DENSE_EFFORT
        n_kept_back = min(int(_SHARE_KEPT_BACK * len(pairs)), _MOST_KEPT_BACK)
        self._kept_back, self._training = np.split(self._random.permutation(pairs), [n_kept_back])

    def grow(self, strengths: Sequence[float]) -> list[Rules]:
        """Rules for each strength of the penalty."""
        rules, work = Rules.none(self._relation).with_candidates(self._first_candidates()), self._effort.work_of_round
        most = min(max(_SHARE_OF_ROUND * len(self._pairs), _FEWEST_OF_ROUND), _MOST_OF_ROUND)
        for _ in range(self._effort.rounds):
            examples = self._examples(rules, self._affordable(rules, most, work))
            rules = self._fitted(rules, examples, strength=1.0)
            confused = confusions(examples, smooth_ranks(examples, scores_of(examples, rules.weights)), self._random)
            rules = _without_idle_paths(rules)
            rules = rules.with_candidates(Bodies(paths=self._new_paths(rules, confused)))
        pairs, grown = self._affordable(rules, _MOST_OF_LAST_FIT, _ROUNDS_OF_WORK_IN_LAST_FIT * work), []
        rules = rules.with_candidates(Bodies(links=likely_links(self._graph, self._relation, pairs)))
        examples = self._examples(rules, pairs)
        for strength in strengths:
            rules = self._fitted(rules, examples, strength)
            grown.append(self._calibrated(rules.only(rules.weights != 0)))
        return grown

    def _first_candidates(self) -> Bodies:
        """All paths of at most one step, but for the triple itself; all roles; and the names that recur."""
        steps = np.arange(self._graph.n_steps)
        paths = np.full((len(steps), LONGEST_PATH), ABSENT)
        paths[:, 0] = np.where(steps == step_from(HEAD, self._relation), ABSENT, steps)
        recurring = [np.flatnonzero(np.bincount(self._pairs[:, end]) >= LEAST_SUPPORT) for end in (HEAD, TAIL)]
        return Bodies(paths, _at_each_end([steps, steps]), _at_each_end(recurring))

    def _affordable(self, rules: Rules, most_triples: float, most_work: float) -> np.ndarray:
        """A sample of the training pairs."""
        work_of_query = 1 + self._costs.of_paths(self._relation, rules.bodies.paths).work.sum()
        count = min(most_triples, max(most_work / work_of_query, _FEWEST_OF_ROUND))
        return self._random.permutation(self._training)[: int(count)]

    def _examples(self, rules: Rules, pairs: np.ndarray, ends: Sequence[int] = (HEAD, TAIL)) -> Examples:
        self._pause()
        groundings = self._costs.of_paths(self._relation, rules.bodies.paths).groundings
        notice = np.full(len(rules.weights), _NOTICE_OF_LINK)
        notice[: len(groundings)] = 1 / (1 + groundings)
        return draw_examples(self._graph, rules, pairs, ends, notice, self._random)

    def _calibrated(self, rules: Rules) -> Rules:
        pairs = self._kept_back if len(self._kept_back) else self._training
        return calibrated(self._graph, rules, self._examples(rules, pairs, [end_with_fewest_answers(self._pairs)]))

    def _fitted(self, rules: Rules, examples: Examples, strength: float) -> Rules:
        """A weight is penalised in proportion to its counts, and to the log-odds that one of all the entities needs."""
        self._pause()
        unit = mean_ways(examples) ** _POWER_OF_WAYS * 10 / np.log(self._graph.n_entities + 10)
        strengths = strength * np.where(rules.bodies.is_short_path(), _SHORT_PATH_PENALTY, 1.0)
        penalty = Penalty(_ABSOLUTE_PENALTY * strengths * unit, _SQUARE_PENALTY * strengths * unit**2)
        *_, links = rules.numbers()
        penalty.absolute[links] *= _LINK_ABSOLUTE_FACTOR
        penalty.square[links] *= _LINK_SQUARE_FACTOR
        return rules._replace(weights=fit(examples, rules.weights, penalty))

    def _new_paths(self, rules: Rules, confused: Pairs) -> np.ndarray:
        """Those that gain most for their work, as far as the round's work goes."""
        self._pause()
        paths, gain = telling_paths(self._graph, self._relation, confused, self._costs.longest_path, self._random)
        best = np.argsort(-gain, kind="stable")[: min(_SHORTLIST, np.sum(gain > _LEAST_GAIN))]
        present = set(map(tuple, rules.bodies.paths.tolist()))
        best = best[np.array([tuple(path) not in present for path in paths[best].tolist()], bool)]
        work = self._costs.of_paths(self._relation, paths[best]).work + self._effort.new_work / _MOST_NEW_PATHS
        order = np.argsort(-gain[best] / work, kind="stable")
        return paths[best[order[np.cumsum(work[order]) <= self._effort.new_work]]]


def _at_each_end(values: list[np.ndarray]) -> np.ndarray:
    """int[rule, 2], from the values for the head and those for the tail."""
    return np.column_stack([np.repeat([HEAD, TAIL], list(map(len, values))), np.concatenate(values)])


def _without_idle_paths(rules: Rules) -> Rules:
    is_path = np.arange(len(rules.weights)) < len(rules.bodies.paths)
    return rules.only(~is_path | rules.bodies.is_short_path() | (rules.weights != 0))
