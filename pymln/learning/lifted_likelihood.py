"""The discriminative objective without a grounding: log Z by lifted inference, and the data's counts by joins."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymln.grounding.atoms import Knowledge
from pymln.grounding.reach.outline import Outline
from pymln.grounding.reach.scope import Scope, all_clause_queries
from pymln.grounding.relations.sums import signed_joins
from pymln.inference.lifted.allowance import Allowance, Unliftable
from pymln.inference.lifted.arrays import Precise
from pymln.inference.lifted.component import Component
from pymln.inference.lifted.model import LiftedModel
from pymln.learning.objective import Fit, LossAtPoint, Prior
from pymln.learning.optimisers.dense import minimise_densely
from pymln.learning.optimisers.newton import minimise
from pymln.learning.options import LearningOptions
from pymln.learning.training import Training
from pymln.logic.database import UNKNOWN

_SHARE_PER_EVALUATION = 0.1  # of what one inference may cost
_MOST_WEIGHTS = 100  # the Hessian takes an evaluation for each
_ROUGH_GAIN = 1.0
_NUDGE, _WELL_SCALED, _MOST_RESCALINGS = 1e-3, 100, 6


@dataclass
class _Normaliser:
    """That of all the databases whose evidence is alike."""

    model: LiftedModel
    components: list[Component]
    n_databases: int = 0


class LiftedLikelihood:
    """An Objective. Raises Unliftable for hidden atoms, data that breaks a hard formula, and all that lifting does."""

    def __init__(self, trainings: Sequence[Training], spared: float) -> None:
        self._trainings, self._spared, size = trainings, spared, trainings[0].parameters.size
        self._observed, normalisers = np.zeros(size), dict[Hashable, _Normaliser]()
        allowance, groundings = Allowance.for_sparing(spared), np.zeros(size)
        for training in trainings:
            model = LiftedModel(scope := training.scope(), allowance)
            if (key := model.signature()) not in normalisers:
                normalisers[key] = _Normaliser(model, model.components(allowance))
            normalisers[key].n_databases += 1
            self._observed += _violations_in_data(scope)
            groundings += model.n_groundings
        self._normalisers = list(normalisers.values())
        self.parameters = np.flatnonzero(groundings)
        self.n_groundings, self.largest_count = groundings[self.parameters], np.ones(len(self.parameters))
        self._basis = np.diag(self.n_groundings**-0.5)
        self._has_given_up = False

    def fit(self, prior: Prior, options: LearningOptions) -> Fit:
        if not 0 < len(self.parameters) <= _MOST_WEIGHTS:
            raise Unliftable("there are too many weights, or none")
        if options.optimiser in (None, "cg"):
            deadline, start = options.deadline(), self._start(prior, options)
            fit = minimise_densely(self, prior, options.until(deadline), start)
        else:
            fit = minimise(self, prior, options)
        if self._has_given_up and not fit.converged:
            raise Unliftable("the optimum lies where lifting gives up")
        self._report()
        return fit

    def _start(self, prior: Prior, options: LearningOptions) -> np.ndarray:
        """Unit clauses are fitted first. Until atoms are about as common as in the data, links lead to other phases."""
        if options.iterations is not None:
            return prior.mean
        only_units = Prior(prior.mean, np.where(self._normalisers[0].model.is_link, np.inf, prior.precision))
        return minimise_densely(self, only_units, replace(options, min_gain=_ROUGH_GAIN), prior.mean).theta

    def log_likelihood(self, theta: np.ndarray) -> float:
        loss, _ = self._loss(theta[self.parameters], share=1.0)
        self._report()
        return -loss

    def _report(self) -> None:
        for training in self._trainings:
            for name in training.predicted:
                training.report_empty_blocks(name)

    def _loss(self, theta: np.ndarray, share: float = _SHARE_PER_EVALUATION) -> tuple[float, np.ndarray]:
        """With its gradient."""
        allowance, full = Allowance.for_sparing(self._spared, share), np.zeros(len(self._observed))
        full[self.parameters] = theta
        gradient = self._observed.astype(Precise)
        loss = gradient @ full
        for each in self._normalisers:
            log_z, violations = each.model.totals(each.components, full, allowance)
            loss += each.n_databases * log_z
            gradient -= each.n_databases * violations
        return float(loss), gradient[self.parameters].astype(float)

    def at(self, theta: np.ndarray, effort: int = 1) -> LossAtPoint:
        """Where lifting gives up, the loss is nan, which makes the optimiser take a shorter step."""
        if np.isnan(theta).any():
            raise Unliftable("it gave up at the very start")
        try:
            loss, gradient = self._loss(theta)
            hessian = self._hessian(theta, gradient)
        except Unliftable:
            self._has_given_up = True
            loss, gradient, hessian = np.nan, np.full(len(theta), np.nan), np.eye(len(theta))
        return LossAtPoint(loss, gradient, hessian.diagonal(), hessian.dot)

    def _hessian(self, theta: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """By differences, along a basis that evens out the curvatures, as they span many orders of magnitude."""
        for _ in range(_MOST_RESCALINGS):
            basis = self._basis
            changes = np.array([self._loss(theta + _NUDGE * direction)[1] - gradient for direction in basis.T])
            values, vectors = np.linalg.eigh((changes @ basis + basis.T @ changes.T) / (2 * _NUDGE))
            in_basis = vectors * values.clip(0) @ vectors.T
            scales, turn = np.linalg.eigh(in_basis + basis.T @ basis)  # a flat direction gets a step of 1
            self._basis = basis @ turn / scales.clip(_NUDGE**2) ** 0.5
            if ((scales > 1 / _WELL_SCALED) & (scales < _WELL_SCALED)).all():
                break
        inverse = np.linalg.inv(basis)
        return inverse.T @ in_basis @ inverse

    def undo(self) -> None:
        """There are no chains."""

    def challenge(self, theta: np.ndarray, thorough: bool) -> bool:
        return False


def _violations_in_data(scope: Scope) -> np.ndarray:
    """float[parameter]: the number of false groundings, with all that the data does not list taken as false."""
    data = {name: Knowledge(scope.evidence.facts(name), is_open=False) for name in scope.knowledge}
    is_derived = any(scope.evidence.model.predicates[name].is_derived for name in data)
    if is_derived or any(UNKNOWN in given.facts.state for given in data.values()):
        raise Unliftable("some atoms are hidden")
    atoms, violations = Outline(scope.evidence, data), np.zeros(scope.parameters.size)
    for query in (query for span in scope.spans for query in all_clause_queries(atoms, span)):
        sizes = {name: len(domain) for name, domain in query.domain_of.items()}
        for join, times in signed_joins(query.all_false(), sizes, query.weight_variables):
            for frame in join.frames():
                np.add.at(violations, query.parameters(frame), times * query.values(frame))
    if any(span.rule.hard and violations[span.indexes].any() for span in scope.spans):
        raise Unliftable("the data breaks a hard formula")
    return violations
