"""Turning scores that only rank into log-odds, by one factor and a bias for each relation (Platt, 1999).

Each training query has one missing answer. So the result is the probability of a candidate, if a query has one too.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from pymln.structure.completion.counting import Program
from pymln.structure.completion.examples import Examples
from pymln.structure.completion.fitting import scores_of
from pymln.structure.completion.graph import HEAD, TAIL, Graph, step_from
from pymln.structure.completion.rules import Rules

_FACTORS = (0.01, 2.0)  # it stays positive, so that the ranking does not change
_USUAL_FACTOR, _FACTOR_PRECISION, _BIAS_PRECISION = 0.7, 4.0, 1e-3  # a prior, for relations with few triples
_MOST_ROWS = 100_000


def calibrated(graph: Graph, rules: Rules, examples: Examples) -> Rules:
    scores = scores_of(examples, rules.weights) + examples.by_row(_source_scores(graph, rules, examples))
    sign = np.ones(len(scores))
    sign[examples.answers] = -1
    is_used = examples.by_row(np.arange(len(examples.source)) % (1 + len(scores) // _MOST_ROWS) == 0)
    scores, sign, share = scores[is_used], sign[is_used], np.exp(examples.log_share[is_used])
    centre = np.median(scores[sign < 0])
    scores -= centre

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        factor, bias = point
        against = sign * (factor * scores + bias)
        slope = share * sign * expit(against)
        pull_of_prior = np.array([_FACTOR_PRECISION * (factor - _USUAL_FACTOR), _BIAS_PRECISION * bias])
        loss = (share * np.logaddexp(0, against)).sum() + pull_of_prior @ (point - [_USUAL_FACTOR, 0]) / 2
        return loss, np.array([(slope * scores).sum(), slope.sum()]) + pull_of_prior

    even_odds = np.log((sign < 0).sum()) - logsumexp(_FACTORS[0] * scores, b=share)
    factor, bias = minimize(loss_and_gradient, [_FACTORS[0], even_odds], jac=True, bounds=[_FACTORS, (None, None)]).x
    return rules._replace(weights=factor * rules.weights, bias=bias - factor * centre)


def _source_scores(graph: Graph, rules: Rules, examples: Examples) -> np.ndarray:
    """float64[query]: what the source's name and roles add to all its rows. It loses a role with its only triple."""
    scores = np.zeros(len(examples.source))
    for end in (HEAD, TAIL):
        as_candidate, step = Program.of(graph, rules, 1 - end), step_from(end, rules.relation)
        sources = examples.source[examples.source_end == end]
        is_only = graph.fan_sizes()[graph.fans(sources, np.full(len(sources), step))] == 1
        role = np.append(rules.weights, 0.0)[as_candidate.role_rule[step]]
        scores[examples.source_end == end] = as_candidate.own_scores(graph)[sources] - is_only * role
    return scores
