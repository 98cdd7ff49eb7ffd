"""Grounding a Problem, running inference on it, and reading the answers back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from pymln.api.problem import Listing, Problem
from pymln.api.results import Marginals, World, conjunction_text
from pymln.grounding.grounder import BYTES_PER_UNSAMPLED_ATOM, Grounder, Grounding, TooLarge
from pymln.grounding.indexing import offsets
from pymln.grounding.network import ALWAYS, NEVER, Clauses, Unsatisfiable
from pymln.grounding.normalise import normalise, translate
from pymln.inference.best_world.solve import best_world, cost_of
from pymln.inference.marginals import Beliefs, marginals, short_of_certainty, with_probes
from pymln.inference.options import Options
from pymln.inference.subproblem import Subproblem, no_mentions, relevant_part
from pymln.support.errors import MLNError
from pymln.support.shell import log

_CORE_SECONDS = 3.0
_MANY_HARD_CLAUSES, _DENSE = 200_000, 30  # in all, and per atom


@contextmanager
def naming_contradictions(grounding: Grounding) -> Iterator[None]:
    try:
        yield
    except Unsatisfiable as problem:
        from pymln.inference.solvers.milp import smaller_core

        if problem.proved:
            problem = smaller_core(grounding.network, problem, grounding.hard_parameter, _CORE_SECONDS)
        raise grounding.contradiction(problem) from None


def literal_values(per_atom: np.ndarray, literals: np.ndarray) -> np.ndarray:
    values = np.append(per_atom, 0)[literals >> 1]
    return np.where(literals & 1, 1 - values, values)


def beliefs_about(
    grounding: Grounding, weights: np.ndarray, literals: np.ndarray, conjunctions: Clauses, options: Options
) -> Beliefs:
    """For each of some conjunctions of literals, and then for each of `literals`."""
    network = grounding.network
    denials = normalise(conjunctions._replace(lits=conjunctions.lits ^ 1), network.var_of, split_units=False)
    probed, weights = with_probes(network, weights, denials.clauses)
    wanted = np.zeros(probed.n_features, bool)
    wanted[network.n_features :] = True
    for asked in (literals, denials.clauses.lits):
        wanted[asked[asked >= 0] >> 1] = True
    with naming_contradictions(grounding):
        found = marginals(probed, weights, wanted, cache(grounding.atoms.mentions), options)
    first = np.full(conjunctions.size, ALWAYS ^ 1)  # features are read as if they were literals
    first[denials.false_source] = ALWAYS
    first[denials.source] = 2 * np.arange(network.n_features, probed.n_features) + 1
    rows = np.append(first, literals)
    error, disagree = (np.append(values, 0)[rows >> 1] for values in (found.error, found.disagree))
    return found._replace(mean=literal_values(found.mean, rows), error=error, disagree=disagree > 0)


def _literals(listings: list[Listing]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int32), *(listing.literals for listing in listings)])


def infer(problem: Problem, options: Options) -> Marginals:
    grounding = problem.grounder(options.memory).ground()
    listings, asked = problem.listings(grounding.atoms), problem.query.conjunctions
    lits = np.array([problem.literal(grounding.atoms, literal) for each in asked for literal in each], np.int32)
    conjunctions = Clauses(offsets(np.array(list(map(len, asked)), np.int64)), lits)
    found = beliefs_about(
        grounding, grounding.counts.weights(problem.theta), _literals(listings), conjunctions, options
    )
    mean = short_of_certainty(found.mean)
    converged = found.settled and not (found.error > options.precision).any()
    names = list(map(conjunction_text, asked))
    return Marginals(problem.evidence, names, listings, mean, found.error, found.disagree, found.steps, converged)


def find_world(problem: Problem, options: Options) -> World:
    for conjunction in problem.query.conjunctions:
        raise MLNError("a conjunction has a probability, so it cannot be asked of MAP inference", conjunction[0].place)
    grounding = None if options.lazy else _whole_grounding(problem, options)
    if grounding is None:
        from pymln.inference.best_world.cutting_planes import CuttingPlanes

        planes = CuttingPlanes(_map_grounder(problem, options), problem.theta, options)
        while not planes.done:
            with naming_contradictions(planes.grounding):
                planes.solve()
            planes.cut()
        listings = problem.listings(planes.grounding.atoms)
        values = literal_values(planes.best.world, _literals(listings)) > 0
        return World(problem.evidence, listings, values, planes.cost(), planes.best.proved)
    listings, world = problem.listings(grounding.atoms), np.zeros(grounding.network.n_atoms, bool)
    literals = _literals(listings)
    part = _relevant(problem, grounding, literals)
    with naming_contradictions(grounding):
        best = best_world(part.network, part.weights, part.mentions, options)
    world[part.atoms] = best.world
    values = literal_values(world, literals) > 0
    return World(problem.evidence, listings, values, cost_of(part.network, part.weights, best.world), best.proved)


def _map_grounder(problem: Problem, options: Options) -> Grounder:
    grounder = problem.grounder(options.memory)
    grounder.atom_bytes = BYTES_PER_UNSAMPLED_ATOM
    return grounder


def _whole_grounding(problem: Problem, options: Options) -> Grounding | None:
    """None if cutting planes would do better: they must where it does not fit, and do under dense hard formulas."""
    grounder = _map_grounder(problem, options)
    try:
        if grounder.hard_clauses() < max(_MANY_HARD_CLAUSES, _DENSE * len(grounder.atoms.var_of)):
            return grounder.ground()
    except TooLarge:
        pass
    log.info("The whole grounding would be too large; grounding only the clauses that matter.")
    return None


def _relevant(problem: Problem, grounding: Grounding, literals: np.ndarray) -> Subproblem:
    """The part of the network that bears on these literals."""
    network = grounding.network
    wanted = np.zeros(network.n_features, bool)
    wanted[literals[literals >= 0] >> 1] = True
    whole = Subproblem.whole(network, grounding.counts.weights(problem.theta), wanted, cache(grounding.atoms.mentions))
    return whole.within(relevant_part(network, wanted[: network.n_atoms]))


def cost(problem: Problem, true_atoms: Iterable[str], options: Options) -> float:
    """Unknown atoms outside the query take their best values."""
    grounding = problem.grounder(options.memory).ground()
    listings, true = problem.listings(grounding.atoms), set(true_atoms)
    literals = _literals(listings)
    names = World(problem.evidence, listings, np.zeros(len(literals), bool), 0.0, False)
    for name in sorted(true.difference(names))[:1]:
        raise MLNError(f"{name} is not one of the query atoms")
    required = literals ^ np.array([name not in true for name in names], np.int32)
    part = _relevant(problem, grounding, literals)
    network, weights = part.network, part.weights
    renumber = np.full(grounding.network.n_atoms + 1, NEVER, np.int32)
    renumber[part.atoms] = 2 * np.arange(network.n_atoms)
    units = np.unique(translate(required[required != ALWAYS], renumber))
    if NEVER in units:
        return np.inf
    pinned = Clauses.join([network.clauses, Clauses(np.arange(len(units) + 1), units)])
    world = np.zeros(network.n_atoms, bool)
    world[units >> 1] = units & 1 == 0
    held = network._replace(clauses=pinned, origin=np.arange(pinned.size - network.n_soft))
    try:
        if len(np.unique(units >> 1)) < network.n_atoms:
            world = best_world(held, weights, no_mentions, options, world).world
    except Unsatisfiable:
        return np.inf
    one_each = (np.bincount(network.var_of, world, network.n_vars) == 1) | (np.diff(network.var_start) == 1)
    possible = one_each.all() and pinned.truth(world)[network.n_soft :].all()
    return cost_of(network, weights, world) if possible else np.inf
