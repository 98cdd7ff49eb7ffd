"""One-off log Z and expected counts: by lifting where that applies, and else from the whole grounding."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pymln.api.answering.probabilities import unlimited_scope
from pymln.api.editing.weights import FormulaWeights
from pymln.api.ground_model import GroundModel, LogPartition
from pymln.api.posing.problem import Problem
from pymln.grounding.grounder import Grounder
from pymln.inference.lifted.gate import groundings_to_spare
from pymln.inference.options import Options

if TYPE_CHECKING:
    from pymln.api.answering.lifted import Normaliser


def log_partition(problem: Problem, options: Options) -> LogPartition:
    if lifted := _lifted(problem, options):
        return LogPartition(lifted.log_z, 0.0)
    return _ground(problem, options).log_partition()


def expected_counts(problem: Problem, options: Options) -> dict[str, float]:
    if lifted := _lifted(problem, options):
        return FormulaWeights(problem.parameters).by_formula(lifted.gradient)
    return _ground(problem, options).expected_counts()


def _lifted(problem: Problem, options: Options) -> Normaliser | None:
    scope = unlimited_scope(problem)
    if not (spared := groundings_to_spare(scope, options)):
        return None
    from pymln.api.answering.lifted import lifted_normaliser

    return lifted_normaliser(scope, problem.theta, spared)


def _ground(problem: Problem, options: Options) -> GroundModel:
    return GroundModel.of(problem, Grounder(problem.whole_scope(), options.memory), options)
