"""One-off marginals, which need not ground transitivity and all-pairs formulas in full."""

from __future__ import annotations

from contextlib import suppress

from pymln.api.answers import Answerer
from pymln.api.ground_model import GroundModel
from pymln.api.problem import Problem
from pymln.api.results import Marginals
from pymln.api.scenario import Scenario
from pymln.api.skeleton import Skeleton, Weighting
from pymln.grounding.grounding import Grounding
from pymln.grounding.implicit.implicit_grounder import ImplicitGrounder
from pymln.grounding.size import TooLarge
from pymln.grounding.terms import NotImplicit
from pymln.inference.options import Options
from pymln.inference.subproblem import reached_by
from pymln.support.shell import log

MOST_FOR_SECOND_TRY = 20_000_000  # ground clauses


def probabilities(problem: Problem, options: Options) -> Marginals:
    problem.question.refuse_if_empty()
    grounder = ImplicitGrounder(problem.query_scope(), options.memory)
    with suppress(NotImplicit):
        if _allows_terms(problem, options) and (grounding := grounder.ground_for_marginals(problem.theta)):
            skeleton = Skeleton(problem, grounding)
            result = Answerer(Scenario(skeleton), None).marginals(Weighting(skeleton, problem.theta), options)
            if grounder.n_spared <= MOST_FOR_SECOND_TRY and _clauses_may_help(grounding, result, options):
                log.info("Chains disagree; grounding in full, for the methods that need that.")
                with suppress(TooLarge):
                    return GroundModel.of(problem, grounder, options).infer()
            return result
    return GroundModel.of(problem, grounder, options).infer()


def _allows_terms(problem: Problem, options: Options) -> bool:
    """Formula queries and the other samplers know only clauses."""
    asks_of_formulas = problem.question.formulas or problem.question.query.conjunctions
    return options.sampler in (None, "gibbs") and not asks_of_formulas


def _clauses_may_help(grounding: Grounding, result: Marginals, options: Options) -> bool:
    """Jumps and the moves for other hard formulas need them. A run that the user has limited goes no further."""
    is_limited = options.max_seconds is not None or options.max_steps is not None or options.sampler
    if is_limited or result.converged or not result.disagreeing:
        return False
    network = grounding.network
    return bool(network.crowds or network.restrict(reached_by(network, network.terms))[0].n_hard)
