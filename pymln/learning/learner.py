"""From a model and training databases to a model with learned weights."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pymln.grounding.networks.network import Counts
from pymln.inference.lifted.gate import groundings_to_spare
from pymln.learning.fragility import shrunk_if_fragile
from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Answer, Fit, Prior, Sum
from pymln.learning.options import DISCRIMINATIVE_STDDEV, GENERATIVE_STDDEV, LearningOptions
from pymln.learning.restarts import best_of_starts
from pymln.learning.training import Training, likelihood, training_evidence
from pymln.logic.database import Database
from pymln.logic.model import Model
from pymln.logic.parameters import Parameters, with_unit_clauses
from pymln.support.dask_client import client_for, on_cluster
from pymln.support.errors import MLNError, counted
from pymln.support.shell import log

if TYPE_CHECKING:
    from pymln.learning.lifted_likelihood import LiftedLikelihood

_STATEMENTS_PER_SHARD, _MOST_SHARDS = 2000, 256


class Learner:
    """`extras` gives each database further constants and evidence of its own. `adds_copies` is for `+` formulas."""

    def __init__(
        self,
        model: Model,
        databases: Sequence[Database],
        predicted: Collection[str],
        options: LearningOptions,
        extras: Sequence[Model] = (),
        adds_copies: bool = True,
    ) -> None:
        self.options = options
        model = with_unit_clauses(model) if options.unit_clauses else model
        self.constants, evidence = training_evidence(model, databases, extras)
        self.parameters = Parameters(model, self.constants, learning=adds_copies)
        local = replace(options, scheduler=None)
        self.trainings = [Training(each, self.parameters, predicted, local) for each in evidence]
        self._sizes = list(map(len, databases))

    def prior(self) -> Prior:
        """Centred on the model's weights. Weights of one clause share its variance, as if they were one."""
        options = self.options
        stddev = options.prior_stddev or (GENERATIVE_STDDEV if options.generative else DISCRIMINATIVE_STDDEV)
        precision = self.parameters.sharing() / stddev**2 if options.prior else np.zeros(self.parameters.size)
        precision[~self.parameters.trainable()] = np.inf
        return Prior(self.parameters.values(options.prior_mean or 0.0), precision)

    def shards(self) -> list[list[Training]]:
        """Groups of databases that are grounded and sampled together. They do not depend on where the work runs."""
        count = min(len(self.trainings), _MOST_SHARDS, max(2, sum(self._sizes) // _STATEMENTS_PER_SHARD))
        return [self.trainings[index::count] for index in range(count)]

    def objective(self, client: Any = None, basis: Counts | None = None) -> Sum:
        shards = [[training._replace(basis=basis) for training in shard] for shard in self.shards()]
        if client is None:
            return Sum([likelihood(shard, index) for index, shard in enumerate(shards)])
        from pymln.learning.distributed import RemoteSum

        return RemoteSum(client, shards)

    def _client(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.options.scheduler is None else client_for(self.options.scheduler)

    def fit(self) -> tuple[Model, Fit]:
        fit = self._by_lifting(lambda objective: objective.fit(self.prior(), self.options))
        if fit is None:
            with self._client() as client:
                fit = self._generative(client) if self.options.generative else self._discriminative(client)
        if not np.isfinite(fit.theta).all():
            raise MLNError("learning diverged; rescale large real values, or use a narrower prior")
        return self.parameters.learned_model(fit.theta), fit

    def log_likelihood(self) -> tuple[float, float]:
        """Of the data under the model's own weights, and its standard error."""
        theta = self.parameters.values()
        if (lifted := self._by_lifting(lambda objective: objective.log_likelihood(theta))) is not None:
            return lifted, 0.0
        has_hard = any(span.rule.hard for span in self.parameters.spans)
        if has_hard and any(training.breaks_a_hard_formula() for training in self.trainings):
            return -np.inf, 0.0
        with self._client() as client:
            objective = self.objective(client)
            losses, errors = zip(*objective.ask(Likelihood.measure, theta[objective.parameters]))
        return -sum(losses), float(np.linalg.norm(errors))

    def _by_lifting(self, task: Callable[[LiftedLikelihood], Answer]) -> Answer | None:
        """None where lifting does not apply. The largest database decides whether it is worth a try."""
        options, largest = self.options, max(self.trainings, key=_n_constants)
        if options.generative or options.use_map or options.with_em:
            return None
        if not (spared := groundings_to_spare(largest.scope(), options)):
            return None
        from pymln.inference.lifted.allowance import Unliftable
        from pymln.learning.lifted_likelihood import LiftedLikelihood

        with suppress(Unliftable):
            return task(LiftedLikelihood(self.trainings, spared * len(self.trainings)))
        return None

    def _discriminative(self, client: Any) -> Fit:
        objective, prior = self.objective(client), self.prior()
        if self.options.has_fixed_rate or not self.parameters.model.real_valued():
            return _predictive_fit(objective, prior, self.options)
        from pymln.learning.collinear import Coordinates, fit_real_values

        def fit_in(coordinates: Coordinates | None, options: LearningOptions) -> Fit:
            if coordinates is None:
                return _predictive_fit(objective, prior, options)
            basis, turned_prior, start = coordinates
            return _predictive_fit(self.objective(client, basis), turned_prior, options, start)

        return fit_real_values(objective, prior, self.options, fit_in)

    def _generative(self, client: Any) -> Fit:
        from pymln.learning.conditionals import Conditionals
        from pymln.learning.generative import pseudo_likelihood

        if client is None:
            parts: Iterable[Conditionals] = (training.conditionals() for training in self.trainings)
        else:
            from pymln.learning.distributed import repeat_warnings, with_warnings

            parts, warnings = map(
                list, zip(*on_cluster(client, with_warnings, [t.conditionals for t in self.trainings]))
            )
            repeat_warnings(warnings)
        return pseudo_likelihood.minimise(Conditionals.join(parts), self.prior(), self.options)


def _n_constants(training: Training) -> int:
    return sum(map(len, training.evidence.domains.values()))


def _predictive_fit(objective: Sum, prior: Prior, options: LearningOptions, start: np.ndarray | None = None) -> Fit:
    deadline, fit = options.deadline(), best_of_starts(objective, prior, options, start)
    if disputed := sum(objective.ask(_disputed_atoms, fit.theta[objective.parameters])):
        log.warning(f"chains disagree on {counted(disputed, 'training atom')}, so the weights may be off")
    is_cut_short = not fit.converged and (options.iterations is not None or options.time_limit is not None)
    if options.asks_for_the_optimum or is_cut_short:
        return fit
    return shrunk_if_fragile(objective, prior, fit, options.until(deadline))


def _disputed_atoms(part: Likelihood, theta: np.ndarray) -> int:
    return sum(each.n_disputed for normaliser in part.normalisers for each in normaliser.sampled)
