"""A one-off most probable world, which need not ground the whole model."""

from __future__ import annotations

from pymln.api.answers import naming_contradictions
from pymln.api.ground_model import GroundModel
from pymln.api.problem import Problem
from pymln.api.question import literals_of
from pymln.api.results import World
from pymln.grounding.grounder import Grounder
from pymln.grounding.normalise import literal_values
from pymln.grounding.size import BYTES_PER_UNSAMPLED_ATOM, WORTH_ESTIMATING, TooLarge, estimate
from pymln.inference.options import Options
from pymln.support.shell import log

_MANY_HARD_CLAUSES, _DENSE = 200_000, 30  # in all, and per atom


def most_probable_world(problem: Problem, options: Options) -> World:
    problem.question.refuse_if_empty()
    problem.question.refuse_conjunctions()
    grounder = Grounder(problem.query_scope(), options.memory, BYTES_PER_UNSAMPLED_ATOM)
    ground = None if options.lazy else _whole_model(problem, grounder, options)
    return _by_cutting_planes(problem, grounder, options) if ground is None else ground.map()


def _whole_model(problem: Problem, grounder: Grounder, options: Options) -> GroundModel | None:
    """None if cutting planes would do better: they must where it does not fit, and do under dense hard formulas."""
    joins = ((query, join) for query in grounder.hard_queries() for join in query.joins())
    hard_clauses = sum(estimate(query, join).clauses for query, join in joins if join.most > WORTH_ESTIMATING / 4)
    try:
        if hard_clauses < max(_MANY_HARD_CLAUSES, _DENSE * len(grounder.atoms.var_of)):
            return GroundModel.of(problem, grounder, options)
    except TooLarge:
        pass
    log.info("The whole grounding would be too large; grounding only the clauses that matter.")
    return None


def _by_cutting_planes(problem: Problem, grounder: Grounder, options: Options) -> World:
    from pymln.inference.best_world.cutting_planes import CuttingPlanes

    planes = CuttingPlanes(grounder, problem.theta, options)
    while not planes.done:
        with naming_contradictions(planes.grounding):
            planes.solve()
        planes.cut()
    listings = problem.question.listings(problem.knowledge, planes.grounding.atoms)
    values = literal_values(planes.best.world, literals_of(listings)) > 0
    return World(problem.evidence, listings, values, planes.cost(), planes.best.proved)
