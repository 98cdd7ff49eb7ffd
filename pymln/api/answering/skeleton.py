"""What a ground model shares with its what-ifs and other weights, with what is worth keeping between questions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from pymln.api.answering.solvers import FeatureSolver
from pymln.api.posing.problem import Problem
from pymln.grounding.atoms import Atoms
from pymln.grounding.grounding import Grounding
from pymln.grounding.networks.network import Unsatisfiable
from pymln.grounding.networks.parts import Components
from pymln.inference.best_world.solve import best_world
from pymln.inference.options import Options
from pymln.inference.solvers.losses import losses
from pymln.inference.subproblem import Subproblem

if TYPE_CHECKING:
    from pymln.api.editing.weights import FormulaWeights

_CORE_SECONDS = 3.0


@contextmanager
def naming_contradictions(grounding: Grounding) -> Iterator[None]:
    try:
        yield
    except Unsatisfiable as problem:
        from pymln.inference.solvers.milp import smaller_core

        if problem.proved:
            problem = smaller_core(grounding.network, problem, grounding.hard_statement, _CORE_SECONDS)
        raise grounding.contradiction(problem) from None


class Skeleton:
    def __init__(self, problem: Problem, grounding: Grounding) -> None:
        self.problem, self.grounding = problem, grounding
        self._is_satisfiable = False

    def __reduce__(self) -> tuple:
        """A copy for another process leaves the caches behind."""
        return Skeleton, (self.problem, self.grounding)

    @cached_property
    def components(self) -> Components:
        return Components(self.grounding.network)

    @cached_property
    def mentions(self) -> tuple[np.ndarray, np.ndarray]:
        return self.grounding.atoms.mentions()

    @cached_property
    def everything(self) -> FeatureSolver:
        network = self.grounding.network
        return FeatureSolver(network, np.ones(network.n_features, bool), cache(self.grounding.atoms.mentions))

    @cached_property
    def formula_weights(self) -> FormulaWeights:
        from pymln.api.editing.weights import FormulaWeights

        return FormulaWeights(self.problem.parameters)

    @cached_property
    def stated_atoms(self) -> Atoms:
        """The atoms as the evidence leaves them, before hard clauses settle or merge any."""
        return Atoms(self.problem.evidence, self.grounding.scope.knowledge)

    def refuse_contradictions(self, options: Options) -> None:
        """No answer is right if the hard clauses cannot hold somewhere else. One search settles that for good."""
        if self._is_satisfiable:
            return
        network = self.grounding.network
        hard = network._replace(clauses=network.clauses.select(network.is_hard()))
        with naming_contradictions(self.grounding):
            best_world(hard, np.zeros(hard.n_features), lambda: self.mentions, options)
        self._is_satisfiable = True


class Weighting:
    """A skeleton's weights, which its what-ifs share."""

    def __init__(self, skeleton: Skeleton, theta: np.ndarray) -> None:
        self._skeleton, self.theta = skeleton, theta
        self._last_costs: tuple[Options, np.ndarray] | None = None

    @cached_property
    def of_features(self) -> np.ndarray:
        return self._skeleton.grounding.counts.weights(self.theta)

    def hard_costs(self, options: Options) -> np.ndarray:
        """float64[component, 2]: the cost of the best world, and its gap. Both are 0 without a hard clause."""
        last = self._last_costs
        if last is None or last[0] != options:
            last = self._last_costs = options, self._find_hard_costs(options)
        return last[1]

    def _find_hard_costs(self, options: Options) -> np.ndarray:
        skeleton, weights, components = self._skeleton, self.of_features, self._skeleton.components
        whole = Subproblem.whole(skeleton.grounding.network, weights, weights != 0, lambda: skeleton.mentions)
        hard = whole.within(components.is_hard[components.of_variable])
        with naming_contradictions(skeleton.grounding):
            best = best_world(hard.network, hard.weights, hard.mentions, options)
        owner, count = components.of_variable[hard.variables], len(components.is_hard)
        lost = losses(hard.weights, hard.network.features(best.world) > 0)
        costs = np.bincount(owner[hard.network.feature_variable()], lost, count)
        return np.column_stack([costs, np.bincount(owner, best.gaps, count)])
