"""Predicting and learning one database at a time, each time from the weights so far."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from pymln.api.ground_model import GroundModel
from pymln.grounding.evidence import Evidence
from pymln.grounding.networks.network import Counts
from pymln.learning.fragility import safe_share, without_links
from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Prior, Sum
from pymln.learning.optimisers.newton import minimise
from pymln.learning.options import LearningOptions
from pymln.learning.training import Training, likelihood
from pymln.logic.database import Database
from pymln.logic.model import Model
from pymln.logic.parameters import Parameters
from pymln.stream.online.ensemble import Detail, UpdatePolicy, Weights, blocks_of
from pymln.stream.online.skip_rules import ChunkScore
from pymln.stream.results import log_losses
from pymln.syntax.writer import rule_text

Constants = Mapping[str, Sequence[str]]

_OPTIONS = LearningOptions(min_gain=0.05)


class Grounded(NamedTuple):
    """A chunk with its query atoms unknown, and the weights laid out for its constants."""

    model: GroundModel
    weights: Weights
    given: np.ndarray  # the model's own weights

    @property
    def evidence(self) -> Evidence:
        return self.model.grounding.scope.evidence

    def marginals(self, predicate: str, changes: np.ndarray) -> np.ndarray:
        """An axis per argument of the predicate."""
        return self.model.at(self.given + changes).infer(predicate).array(predicate)


class ChunkLearner:
    """All predicates but those in `query` are closed. `details` has the formulas that some policies do without."""

    def __init__(
        self,
        model: Model,
        query: Sequence[str],
        policies: Sequence[UpdatePolicy],
        details: Mapping[str, Detail] | None = None,
    ) -> None:
        self.model, self.query, self.policies, self.details = model, query, policies, details or {}
        asked = {kind for name in query for kind in model.predicate(name).types}
        told = {kind for p in model.predicates.values() if p.name not in query for kind in p.types}
        values = {p.types[at] for p in map(model.predicate, query) for at in p.exclusive}
        self.lasting_types = sorted(values | model.plus_types() | (asked - told))
        self._texts = {rule: rule_text(rule, {}) for rule in model.rules}

    def key(self, formula: str) -> str:
        """What `Weights` calls the first formula that was written so."""
        return next(f"1 {text}" for rule, text in self._texts.items() if rule.place.text == formula)

    def ground(self, weights: Weights, database: Database, first: Constants) -> Grounded:
        evidence = self.evidence(weights, database, first)
        parameters, weights = self._lay_out(weights, evidence)
        model = GroundModel.predicting(self.query, evidence, parameters)
        return Grounded(model, weights, parameters.values(0.0))

    def learn(self, weights: Weights, database: Database, first: Constants, periods: float) -> Weights:
        """Learn from a database that includes the query atoms. The policies forget as over this many `periods`."""
        evidence = self.evidence(weights, database, first)
        parameters, weights = self._lay_out(weights, evidence)
        return self._fit(
            weights, parameters, likelihood([Training(evidence, parameters, self.query, _OPTIONS)]), periods
        )

    def learn_again(self, grounded: Grounded, labels: Database, periods: float) -> Weights:
        """`learn` without grounding again. The labels must be complete, bring no constant, and face no hard formula."""
        grounding = grounded.model.grounding
        evidence = self.evidence(grounded.weights, labels, grounded.evidence.constants)
        observed = Training(evidence, grounding.scope.parameters, self.query, _OPTIONS).observed(grounding.atoms)
        objective = Likelihood(grounding.network, grounding.counts, observed, _OPTIONS, cache(grounding.atoms.mentions))
        return self._fit(grounded.weights, grounding.scope.parameters, objective, periods)

    def learned_model(self, weights: Weights) -> Model:
        parameters, weights = self._lay_out(weights, self.evidence(weights, Database(), {}))
        return parameters.learned_model(parameters.values(0.0) + weights.mixed())

    def learned_weights(self, weights: Weights) -> dict[str, np.ndarray]:
        """By formula as written, the mixed weights of its first clause, with an axis for each `+` variable."""
        parameters, weights = self._lay_out(weights, self.evidence(weights, Database(), {}))
        blocks = blocks_of((parameters.values(0.0) + weights.mixed())[None], weights.shapes).values()
        return {span.rule.place.text: block[0, 0] for span, block in zip(parameters.spans, blocks)}

    def evidence(self, weights: Weights, database: Database, first: Constants) -> Evidence:
        """Each type lists its constants in `first`, then those that have weights, which so keep their places."""
        known = self.model.constants
        ordered = {k: dict.fromkeys((*first.get(k, ()), *weights.constants.get(k, ()), *known[k])) for k in known}
        return Evidence(replace(self.model, constants=ordered), database)

    def _lay_out(self, weights: Weights, evidence: Evidence) -> tuple[Parameters, Weights]:
        parameters = Parameters(evidence.model, evidence.constants, learning=True)
        seen: Counter[str] = Counter()
        shapes = {}
        for span in parameters.spans:
            text = self._texts.get(span.rule) or rule_text(span.rule, {})  # Parameters may have split a rule
            seen[text] += 1
            shapes[f"{seen[text]} {text}"] = list(span.shape)
        return parameters, weights.laid_out(shapes, {kind: evidence.constants[kind] for kind in self.lasting_types})

    def _fit(self, weights: Weights, parameters: Parameters, whole: Likelihood, periods: float) -> Weights:
        given, fixed = parameters.values(0.0), ~parameters.trainable()
        detail = np.zeros(parameters.size, np.int8)
        for span in parameters.spans:
            detail[span.indexes] = self.details.get(span.rule.place.text, Detail.SHARED)
        for policy, changes, curvature in zip(self.policies, weights.changes, weights.curvature):
            objective = whole if policy.detail == Detail.FINE else _without(whole, detail > policy.detail)
            precision = np.where(fixed, np.inf, policy.precision + curvature)
            prior = Prior(given + policy.weight_kept**periods * changes, precision)
            if not policy.linked:
                prior = without_links(Sum([objective]), prior)
            fit = minimise(objective, prior, replace(_OPTIONS, iterations=policy.steps), inner=policy.products)
            changes[:] = fit.theta - given
            assert fit.curvature is not None
            curvature *= policy.curvature_kept**periods
            curvature[objective.parameters] += policy.curvature_added * fit.curvature
        if weights.link_share is not None:
            weights.link_share = safe_share(Sum([whole]), *(given + weights.changes))
        weights.count_chunk()
        return weights


def _without(whole: Likelihood, left_out: np.ndarray) -> Likelihood:
    """The objective if the weights marked in `left_out` are zero."""
    feature, parameter, value, (features, _) = whole.counts
    kept = np.flatnonzero(~left_out[whole.parameters][parameter])
    numbers = whole.parameters[parameter[kept]].astype(np.int32)
    counts = Counts(feature[kept], numbers, value[kept], (features, len(left_out)))
    return Likelihood(whole.network, counts, whole.observed, whole.options, whole.mentions)


def score(
    weights: Weights, chances: Callable[[np.ndarray], np.ndarray], now: np.ndarray, labels: np.ndarray, compare: bool
) -> ChunkScore:
    """Charge each policy its loss, and with `compare`, set the model against an earlier self.

    `chances(changes)` gives float64[labelled row, class], which is `now` for the mixed weights.
    """
    if len(weights.changes) > 1:
        weights.add_losses([log_losses(chances(changes), labels).sum() for changes in weights.predictors()])
    before = chances(weights.mixed(earlier=True)) if compare else now
    errors_avoided = int(np.sum(now.argmax(axis=1) == labels) - np.sum(before.argmax(axis=1) == labels))
    lost = log_losses(now, labels)
    return ChunkScore(lost, float(np.sum(log_losses(before, labels) - lost)), errors_avoided, weights.snapshots_taken)
