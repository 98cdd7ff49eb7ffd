"""From a question on a grounding to inference on its network, and back to answers about the user's atoms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property

import numpy as np

from pymln.api.basis import Basis
from pymln.api.problem import Problem
from pymln.api.question import Question, literals_of
from pymln.api.results import Marginals, World, conjunction_text
from pymln.grounding.conditioning import condition
from pymln.grounding.grounding import Grounding
from pymln.grounding.indexing import offsets
from pymln.grounding.network import ALWAYS, NEVER, Clauses, Network, Unsatisfiable
from pymln.grounding.normalise import literal_values, normalise, translate
from pymln.inference.best_world.solve import best_world
from pymln.inference.marginals import Beliefs, MarginalPlan, short_of_certainty, with_probes
from pymln.inference.options import Options
from pymln.inference.solvers.losses import cost_of
from pymln.inference.subproblem import Subproblem, no_mentions, relevant_part
from pymln.support.errors import MLNError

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


class FeatureSolver:
    """Beliefs about the `wanted` features of a grounding's network, under any weights."""

    def __init__(self, grounding: Grounding, network: Network, wanted: np.ndarray) -> None:
        mentions = cache(grounding.atoms.mentions)
        self._grounding = grounding
        self._plan = cache(lambda width: MarginalPlan(network, wanted, mentions, width))

    def beliefs(self, weights: np.ndarray, options: Options) -> Beliefs:
        with naming_contradictions(self._grounding):
            return self._plan(options.width()).solve(weights, options)

    def log_z(self, weights: np.ndarray, options: Options) -> tuple[float, float]:
        with naming_contradictions(self._grounding):
            return self._plan(options.width()).log_z(weights, options)


class LiteralSolver:
    """Beliefs about each of some conjunctions of literals, and then about each of `literals`.

    A conjunction's negation is a clause, which is added to the network with a weight of 0.
    """

    def __init__(self, grounding: Grounding, conjunctions: Clauses, literals: np.ndarray) -> None:
        network = grounding.network
        denials = normalise(conjunctions._replace(lits=conjunctions.lits ^ 1), network.var_of, split_units=False)
        probed = with_probes(network, denials.clauses)
        wanted = np.zeros(probed.n_features, bool)
        wanted[network.n_features :] = True
        for asked in (literals, denials.clauses.lits):
            wanted[asked[asked >= 0] >> 1] = True
        self._solver, self._n_probes = FeatureSolver(grounding, probed, wanted), denials.clauses.size
        of_conjunctions = np.full(conjunctions.size, NEVER)  # features are read as if they were literals
        of_conjunctions[denials.false_source] = ALWAYS
        of_conjunctions[denials.source] = 2 * np.arange(network.n_features, probed.n_features) + 1
        self._conjunctions, self._rows = conjunctions, np.append(of_conjunctions, literals)

    def beliefs(self, weights: np.ndarray, options: Options) -> Beliefs:
        if self._n_probes:
            weights = np.append(weights, np.zeros(self._n_probes))
        found = self._solver.beliefs(weights, options)
        features = self._rows >> 1  # settled literals read the extra last entry
        mean = _chances(found.mean, self._rows)
        if self._conjunctions.size:  # one is certain only if all its literals are
            unsure = offsets(_chances(found.mean, self._conjunctions.lits) < 1)[self._conjunctions.start]
            rounded_up = np.flatnonzero((mean[: self._conjunctions.size] >= 1) & (np.diff(unsure) > 0))
            mean[rounded_up] = short_of_certainty(mean[rounded_up])
        return found._replace(
            mean=mean,
            error=np.append(found.error, 0.0)[features],
            disagree=np.append(found.disagree, False)[features],
        )


def _chances(per_feature: np.ndarray, literals: np.ndarray) -> np.ndarray:
    """The negation of something very rare is not rounded up to certainty."""
    chances = literal_values(per_feature, literals)
    rounded_up = np.flatnonzero((chances == 1) & (literals & 1 == 1) & (literals >= 0))
    rounded_up = rounded_up[per_feature[literals[rounded_up] >> 1] > 0]
    chances[rounded_up] = short_of_certainty(chances[rounded_up])
    return chances


class Answerer:
    """Answers one question, under any weights."""

    def __init__(self, problem: Problem, grounding: Grounding, question: Question) -> None:
        self._problem, self._grounding, self._question = problem, grounding, question
        self._listings = question.listings(problem.knowledge, grounding.atoms)
        self._literals = literals_of(self._listings)

    @cached_property
    def _solver(self) -> LiteralSolver:
        return LiteralSolver(self._grounding, self._question.conjunctions(self._grounding.atoms), self._literals)

    def marginals(self, theta: np.ndarray, options: Options) -> Marginals:
        found = self._solver.beliefs(self._grounding.counts.weights(theta), options)
        converged = found.settled and not (found.error > options.precision).any()
        names = list(map(conjunction_text, self._question.query.conjunctions))
        return Marginals(
            Basis(self._problem, theta, options),
            names,
            self._listings,
            found.mean,
            found.error,
            found.disagree,
            found.steps,
            converged,
        )

    def _relevant(self, weights: np.ndarray) -> Subproblem:
        """The part of the network that bears on the query atoms."""
        network = self._grounding.network
        wanted = np.zeros(network.n_features, bool)
        wanted[self._literals[self._literals >= 0] >> 1] = True
        whole = Subproblem.whole(network, weights, wanted, cache(self._grounding.atoms.mentions))
        return whole.within(relevant_part(network, wanted[: network.n_atoms]))

    def best_world(self, theta: np.ndarray, options: Options) -> World:
        self._question.refuse_conjunctions()
        part = self._relevant(self._grounding.counts.weights(theta))
        with naming_contradictions(self._grounding):
            best = best_world(part.network, part.weights, part.mentions, options)
        world = np.zeros(self._grounding.network.n_atoms, bool)
        world[part.atoms] = best.world
        values, cost = literal_values(world, self._literals) > 0, cost_of(part.network, part.weights, best.world)
        return World(Basis(self._problem, theta, options), self._listings, values, cost, best.gap)

    def cost(self, true_atoms: Iterable[str], theta: np.ndarray, options: Options) -> float:
        """Unknown atoms outside the query take their best values."""
        true, part = set(true_atoms), self._relevant(self._grounding.counts.weights(theta))
        names = World(
            Basis(self._problem, theta, options), self._listings, np.zeros(len(self._literals), bool), 0.0, 0.0
        )
        if strangers := true.difference(names):
            raise MLNError(f"{min(strangers)} is not one of the query atoms")
        required = self._literals ^ np.array([name not in true for name in names], np.int32)
        within_part = np.full(self._grounding.network.n_atoms + 1, NEVER, np.int32)
        within_part[part.atoms] = 2 * np.arange(part.network.n_atoms)
        try:
            rest = condition(part.network, translate(required, within_part))
            best = best_world(rest.network, rest.weights(part.weights)[0], no_mentions, options)
        except Unsatisfiable:
            return np.inf
        return cost_of(part.network, part.weights, rest.old_world(best.world))
