"""What the steps of structure learning share: the data, the predicates to predict, and the user's own formulas."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pymln.learning.objective import Prior
from pymln.learning.options import DISCRIMINATIVE_STDDEV
from pymln.learning.training import training_evidence
from pymln.logic.database import Database
from pymln.logic.model import Model
from pymln.logic.parameters import Parameters
from pymln.structure.implications import Implication
from pymln.structure.options import StructureOptions
from pymln.structure.vocabulary import Vocabulary, block_value_types
from pymln.structure.worlds import Worlds
from pymln.support.shell import log

_NO_PRIOR = 1e-6  # a precision that only keeps weights finite


class Proposal(NamedTuple):
    implication: Implication
    price: float  # the log-likelihood that it must gain
    precision: float  # of the Gaussian prior on its weight


class Task:
    """With `each_alone`, a predicate will be queried with all the others as evidence, and otherwise all at once.

    `extras` gives each database further constants and evidence of its own.
    """

    def __init__(
        self,
        model: Model,
        databases: Sequence[Database],
        extras: Sequence[Model],
        predicted: Sequence[str],
        each_alone: bool,
        options: StructureOptions,
    ) -> None:
        self.databases, self.extras, self.options = databases, extras, options
        self.predicted, self.each_alone = predicted, each_alone
        self.rng = np.random.default_rng(abs(options.seed))
        if options.from_empty:
            model = replace(model, rules=[rule for rule in model.rules if rule.hard or rule.real_valued()])
        self.constants, evidence = training_evidence(model, databases, extras)
        values = {kind: self.constants[kind] for kind in block_value_types(model)}
        if any(len(each.domains[kind]) < len(names) for each in evidence for kind, names in values.items()):
            # A database in which only one class occurs would otherwise leave its blocks no choice.
            model = model.with_constants(values)
            with without_warnings():
                self.constants, evidence = training_evidence(model, databases, extras)
        self.model, self.worlds = model, Worlds(model, evidence)
        self.vocabulary = Vocabulary(self.worlds, predicted, options)
        self.parameters = Parameters(model, self.constants, learning=True)  # of the user's formulas

    def hidden_with(self, predicate: str) -> Sequence[str]:
        """The predicates that are unknown when this one is queried."""
        return [predicate] if self.each_alone else self.predicted

    def prior(self, parameters: Parameters, proposals: Sequence[Proposal] = ()) -> Prior:
        """For the weights of the user's formulas, as `learn` has it, and then for those of the proposals."""
        options = self.options
        precision = np.full(parameters.size, (options.prior_stddev or DISCRIMINATIVE_STDDEV) ** -2)
        if options.prior_stddev is None:
            precision[self.parameters.size :] = [each.precision for each in proposals]
        if not options.prior:
            precision[:] = _NO_PRIOR
        precision[~parameters.trainable()] = np.inf
        return Prior(parameters.values(options.prior_mean or 0.0), precision)


@contextmanager
def without_warnings() -> Iterator[None]:
    """For reading the data again, which would repeat what has been said of it."""

    def is_no_warning(record: logging.LogRecord) -> bool:
        return record.levelno < logging.WARNING

    log.addFilter(is_no_warning)
    try:
        yield
    finally:
        log.removeFilter(is_no_warning)
