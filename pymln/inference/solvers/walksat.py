"""MaxWalkSAT: repair one unmet goal at a time, component by component, keeping the best world seen.

A goal is a clause, which should be true if its weight is positive and false if it is negative, or a variable, which
should have the value that the weights of its own atoms favour. Goals are numbered clauses first, then variables.
Unlike the source, the walk seldom repairs a soft goal at a loss, which keeps it near good worlds.
Source: Kautz, Selman and Jiang, "A general stochastic approach to solving problems with hard and soft constraints",
1997.
"""

from __future__ import annotations

from math import exp
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.grounding.networks.occurrences import Occurrences, occurrences
from pymln.grounding.relations.indexing import bucket
from pymln.inference.solvers.flips import NO_ATOM, Assignment, Weights, count_support, set_value
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import random_below, random_fraction

_NOISE = 0.15  # the chance that a step settles for its first candidate if that loses weight
_MOST_CANDIDATES = 16
_TEMPERATURE = 0.1  # times the median size of a weight
_ROUNDING = 1e-13  # times the hard weight
_WORK_PER_CALL = 50_000_000
_WORK_OF_STEP, _WORK_OF_TRIAL, _WORK_OF_OCCURRENCE = 8, 16, 2
_MET = _NO_VARIABLE = -1


class Components(NamedTuple):
    variable_start: np.ndarray  # int64[component + 1], into `variables`
    variables: np.ndarray
    clause_start: np.ndarray  # int64[component + 1], into `clauses`
    clauses: np.ndarray


class Rules(NamedTuple):
    n_soft: int
    temperature: float  # a repair that loses this much is made with a chance of 1 / e
    least_gain: float  # a smaller one may be a rounding error
    work_per_literal: int  # with `most_flips`, the limit on the walk in one component
    most_flips: int


class Goals(NamedTuple):
    """The unmet goals of one component, as a set that can be sampled. Its size is passed beside it."""

    unmet: np.ndarray  # int64[goal]: a list, in no order
    slot: np.ndarray  # int64[goal]: its place in `unmet`, or _MET
    value: np.ndarray  # int64[variable]: its true atom, or NO_ATOM
    favourite: np.ndarray  # int64[variable]: the value that its own weights favour


class Walk(NamedTuple):
    assignment: Assignment  # where the walk is now
    goals: Goals
    best: np.ndarray  # int8[atom]: the best world met
    moved: np.ndarray  # int64[variable]: a list of the variables changed since then, with repeats


class Repair(NamedTuple):
    """A change of one variable."""

    variable: int  # or _NO_VARIABLE
    value: int
    gain: float
    work: int  # of finding it


class WalkSat:
    """The cost of a world is the weight that it loses; a hard clause outweighs all soft ones together."""

    def __init__(self, network: Network, weights: np.ndarray) -> None:
        self.network, self.index = network, occurrences(network)
        hard_weight = 1 + float(np.abs(weights).sum())
        clause_weight = np.append(weights[network.n_atoms :], np.full(network.n_hard, hard_weight))
        self.weights = Weights(weights[: network.n_atoms].astype(np.float64), clause_weight)
        self.least_gain = _ROUNDING * hard_weight
        component, self._n_components = network.components()
        variable_start, variables = bucket(component, self._n_components)
        clause_start, clauses = bucket(component[network.clause_variable()], self._n_components)
        self._components = Components(variable_start, variables, clause_start, clauses)
        sizes = np.abs(weights[weights != 0])
        self._temperature = _TEMPERATURE * float(np.median(sizes)) if len(sizes) else 1.0

    def improve(self, world: np.ndarray, seed: np.ndarray, work_per_literal: int, most_flips: int) -> np.ndarray:
        """Walk on from a world, and return the best one met."""
        return self.walk(world, seed, work_per_literal, most_flips).best.astype(bool)

    def walk(self, world: np.ndarray, seed: np.ndarray, work_per_literal: int, most_flips: int) -> Walk:
        """Walk on from a world, and return the whole state in which the walk ends."""
        n_clauses, n_vars = self.network.clauses.size, self.network.n_vars
        goals = Goals(
            unmet=np.empty(n_clauses + n_vars, np.int64),
            slot=np.empty(n_clauses + n_vars, np.int64),
            value=np.empty(n_vars, np.int64),
            favourite=np.empty(n_vars, np.int64),
        )
        assignment = Assignment(world.astype(np.int8), support=np.empty(n_clauses, np.int32))
        walk = Walk(assignment, goals, best=world.astype(np.int8), moved=np.empty(n_vars, np.int64))
        rules = Rules(self.network.n_soft, self._temperature, self.least_gain, work_per_literal, most_flips)
        done = 0
        while done < self._n_components:
            done = _walk(self.index, self.weights, self._components, rules, done, walk, seed)
        return walk


@kernel
def _walk(
    index: Occurrences,
    weights: Weights,
    components: Components,
    rules: Rules,
    first_component: int,
    walk: Walk,
    seed: np.ndarray,
) -> int:
    """Walk in each component in turn, for one call's worth of work. Returns the first component not yet done.

    In and out: the two worlds of `walk`, and `seed`. Out: the rest of `walk`.
    """
    assignment, goals, best, moved = walk
    n_components, n_clauses, spent = len(components.variable_start) - 1, len(weights.clause), 0
    for component in range(first_component, n_components):
        if spent >= _WORK_PER_CALL:
            return component
        clauses = components.clauses[components.clause_start[component] : components.clause_start[component + 1]]
        members = components.variables[components.variable_start[component] : components.variable_start[component + 1]]
        n_unmet, n_literals = _find_unmet(index, weights, clauses, members, assignment, goals)
        work_left = rules.work_per_literal * n_literals
        spent += min(work_left, _WORK_PER_CALL)
        lead, n_moved = 0.0, as_int(0)  # the gain over the best world, and the changes made since
        for _ in range(rules.most_flips):
            if n_unmet == 0 or work_left < 0:
                break
            goal = goals.unmet[random_below(seed, n_unmet)]
            repair = _choose_repair(index, weights, goal, assignment, goals, seed)
            work_left -= repair.work
            if repair.variable == _NO_VARIABLE:
                continue
            is_hard = rules.n_soft <= goal < n_clauses
            if not is_hard and repair.gain < 0 and random_fraction(seed) >= exp(repair.gain / rules.temperature):
                continue
            lead += set_value(index, weights, assignment, goals.value[repair.variable], repair.value)
            n_unmet = _update_goals(index, weights, repair, assignment.support, goals, n_unmet)
            if n_moved < len(members):
                moved[n_moved] = repair.variable
            n_moved += 1
            if lead > rules.least_gain:
                _copy_variables(index.var_start, moved, n_moved, members, assignment.world, best)
                lead, n_moved = 0.0, 0
    return n_components


@helper
def _find_unmet(
    index: Occurrences, weights: Weights, clauses: np.ndarray, members: np.ndarray, assignment: Assignment, goals: Goals
) -> tuple[int, int]:
    """Fill in the support and goals of one component. Returns the numbers of its unmet goals and of its literals."""
    world, support = assignment
    n_unmet = n_literals = as_int(0)
    for place in range(len(clauses)):
        clause = as_int(clauses[place])
        support[clause], goals.slot[clause] = count_support(index, world, clause), _MET
        n_unmet = _mark(goals, n_unmet, clause, _clause_is_unmet(weights.clause[clause], support[clause]))
        n_literals += index.start[clause + 1] - index.start[clause]
    for place in range(len(members)):
        variable = as_int(members[place])
        first, end = index.var_start[variable], index.var_start[variable + 1]
        value, favourite = NO_ATOM, first
        for atom in range(first, end):
            if world[atom]:
                value = atom
            if weights.atom[atom] > weights.atom[favourite]:
                favourite = atom
        if end - first == 1 and weights.atom[first] <= 0:
            favourite = NO_ATOM
        goal = len(support) + variable
        goals.value[variable], goals.favourite[variable], goals.slot[goal] = value, favourite, _MET
        n_unmet = _mark(goals, n_unmet, goal, value != favourite and _has_favourite(weights.atom, first, end))
    return n_unmet, n_literals


@helper
def _choose_repair(
    index: Occurrences, weights: Weights, goal: int, assignment: Assignment, goals: Goals, seed: np.ndarray
) -> Repair:
    """Try the changes that help an unmet goal, from a random one on, and return the best. The world ends unchanged."""
    n_ways = index.start[goal + 1] - index.start[goal] if goal < len(weights.clause) else 1
    first_way = random_below(seed, n_ways)
    noisy = random_fraction(seed) < _NOISE
    best_variable, best_value, best_gain = _NO_VARIABLE, NO_ATOM, -np.inf
    tried, work = 0, _WORK_OF_STEP
    for way in range(first_way, first_way + n_ways):
        variable, lowest, n_values = _helpful_values(index, weights, goal, way % n_ways, assignment.world, goals)
        if variable == _NO_VARIABLE:
            continue
        old, first_value = goals.value[variable], random_below(seed, n_values)
        for turn in range(first_value, first_value + n_values):
            if tried == _MOST_CANDIDATES or (noisy and tried > 0 and best_gain < 0):
                break
            new = lowest + turn % n_values
            if new == old:
                continue
            gain = set_value(index, weights, assignment, old, new)
            set_value(index, weights, assignment, new, old)
            tried += 1
            work += _WORK_OF_TRIAL + _WORK_OF_OCCURRENCE * (_degree(index, old) + _degree(index, new))
            if gain > best_gain:
                best_variable, best_value, best_gain = variable, new, gain
        if tried == _MOST_CANDIDATES:
            break
    return Repair(best_variable, best_value, best_gain, work)


@helper
def _helpful_values(
    index: Occurrences, weights: Weights, goal: int, way: int, world: np.ndarray, goals: Goals
) -> tuple[int, int, int]:
    """One way to help a goal: a variable, and a range of values to try for it, as the lowest and their number.

    A variable's goal has one way. A clause has one per literal; if that is already as wanted, there is _NO_VARIABLE.
    """
    n_clauses = len(weights.clause)
    if goal >= n_clauses:
        return goal - n_clauses, goals.favourite[goal - n_clauses], 1
    wanted = index.lits[index.start[goal] + way] ^ (weights.clause[goal] < 0)
    atom, negated = as_int(wanted >> 1), wanted & 1
    if world[atom] != negated:
        return _NO_VARIABLE, NO_ATOM, 0
    variable = as_int(index.var_of[atom])
    if not negated:
        return variable, atom, 1
    first, end = index.var_start[variable], index.var_start[variable + 1]
    if end - first == 1:
        return variable, NO_ATOM, 1
    return variable, first, end - first


@helper
def _update_goals(
    index: Occurrences, weights: Weights, repair: Repair, support: np.ndarray, goals: Goals, n_unmet: int
) -> int:
    """Bring `goals` up to date with a repair that has been made. Returns the new number of unmet ones."""
    variable = repair.variable
    for atom in (goals.value[variable], repair.value):
        if atom != NO_ATOM:
            for entry in range(index.occurs_start[2 * atom], index.occurs_start[2 * atom + 2]):
                clause = as_int(index.occurs[entry])
                n_unmet = _mark(goals, n_unmet, clause, _clause_is_unmet(weights.clause[clause], support[clause]))
    goals.value[variable] = repair.value
    matters = _has_favourite(weights.atom, index.var_start[variable], index.var_start[variable + 1])
    return _mark(goals, n_unmet, len(support) + variable, matters and repair.value != goals.favourite[variable])


@helper
def _copy_variables(
    var_start: np.ndarray, moved: np.ndarray, n_moved: int, members: np.ndarray, world: np.ndarray, best: np.ndarray
) -> None:
    """Make `best` equal `world`: copy the variables that moved, or all `members` of the component if they are fewer."""
    for place in range(min(n_moved, len(members))):
        variable = moved[place] if n_moved <= len(members) else members[place]
        for atom in range(var_start[variable], var_start[variable + 1]):
            best[atom] = world[atom]


@helper
def _mark(goals: Goals, n_unmet: int, goal: int, is_unmet: bool) -> int:
    """Add a goal to the unmet ones, or remove it. Returns their new number."""
    unmet, slot = goals.unmet, goals.slot
    if is_unmet and slot[goal] == _MET:
        unmet[n_unmet], slot[goal] = goal, n_unmet
        return n_unmet + 1
    if not is_unmet and slot[goal] != _MET:
        last = unmet[n_unmet - 1]
        unmet[slot[goal]], slot[last] = last, slot[goal]
        slot[goal] = _MET
        return n_unmet - 1
    return n_unmet


@helper
def _clause_is_unmet(weight: float, support: int) -> bool:
    return weight < 0 if support else weight > 0


@helper
def _has_favourite(atom_weight: np.ndarray, first: int, end: int) -> bool:
    """Of the variable with the atoms first:end. Only a Boolean without a weight has none."""
    return end - first > 1 or atom_weight[first] != 0


@helper
def _degree(index: Occurrences, value: int) -> int:
    """The number of clauses that a value's atom is in."""
    return 0 if value == NO_ATOM else index.occurs_start[2 * value + 2] - index.occurs_start[2 * value]
