"""Turning scores that only rank into log-odds, by one factor and a bias for each relation (Platt, 1999).

A graph does not say which absent triples are false. So the queries are those with fewest answers, such as a person's
birthplace and not a town's natives, and each is taken to lack just one. That is AMIE's partial completeness assumption
(Galárraga et al., 2013).
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from pymln.structure.completion.counting import EndRules
from pymln.structure.completion.examples import Examples
from pymln.structure.completion.fitting import scores_of
from pymln.structure.completion.graph import HEAD, TAIL, Graph, step_from
from pymln.structure.completion.rules import Rules

_FACTORS = (0.01, 2.0)  # it stays positive, so that the ranking does not change
_USUAL_FACTOR, _FACTOR_PRECISION, _BIAS_PRECISION = 0.7, 4.0, 1e-3  # a prior, for relations with few triples


def end_with_fewest_answers(pairs: np.ndarray) -> int:
    return HEAD if len(np.unique(pairs[:, HEAD])) >= len(np.unique(pairs[:, TAIL])) else TAIL


def calibrated(graph: Graph, rules: Rules, examples: Examples) -> Rules:
    """The examples all give one end. They should be new: rules are too sure of those that they were fitted on."""
    scores = scores_of(examples, rules.weights) + examples.by_row(_source_scores(graph, rules, examples))
    sign, share = np.ones(len(scores)), np.exp(examples.log_share)
    sign[examples.answers] = -1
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
    end, sources = int(examples.source_end[0]), examples.source
    on_source, step = EndRules.of(graph, rules, end), step_from(end, rules.relation)
    is_only = np.array([len(graph.neighbours(source, step)) == 1 for source in sources.tolist()])
    role = np.append(rules.weights, 0.0)[on_source.role_rule[step]]
    return on_source.scores(graph, rules.weights)[sources] - is_only * role
