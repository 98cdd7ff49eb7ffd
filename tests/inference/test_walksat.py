"""What WalkSAT keeps up to date flip by flip must equal a recount from scratch."""

from itertools import pairwise

import numpy as np
import pytest

from pymln.grounding.networks.network import Clauses, Network
from pymln.inference.solvers.flips import NO_ATOM, Assignment, set_value
from pymln.inference.solvers.walksat import WalkSat
from pymln.support.jit import kernel

N_VARS, N_SOFT, N_HARD = 14, 24, 4


class Case:
    """A random network of Booleans and blocks, with weights of either sign and of zero."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        sizes = random.choice([1, 1, 2, 4], N_VARS)
        var_start = np.append(0, np.cumsum(sizes))
        self.atoms = [list(range(first, end)) for first, end in pairwise(var_start)]
        self.clauses = [self.random_clause() for _ in range(N_SOFT + N_HARD)]
        start = np.cumsum([0, *map(len, self.clauses)])
        clauses = Clauses(start, np.concatenate(self.clauses).astype(np.int32))
        network = Network(var_start, np.repeat(np.arange(N_VARS, dtype=np.int32), sizes), clauses, np.arange(N_HARD))
        weights = random.normal(size=network.n_features) * (random.random(network.n_features) < 0.8)
        self.walker = WalkSat(network, weights)
        self.atom_weight = weights[: network.n_atoms]
        self.clause_weight = np.append(weights[network.n_atoms :], [1 + np.abs(weights).sum()] * N_HARD)
        self.world = np.isin(np.arange(network.n_atoms), [random.choice(self.values(v)) for v in range(N_VARS)])

    def random_clause(self):
        variables = sorted(self.random.choice(N_VARS, self.random.integers(1, 5), replace=False))
        return [2 * self.random.choice(self.atoms[variable]) + self.random.integers(2) for variable in variables]

    def values(self, variable):
        atoms = self.atoms[variable]
        return atoms if len(atoms) > 1 else [NO_ATOM, *atoms]

    def value(self, world, variable):
        (value,) = [atom for atom in self.atoms[variable] if world[atom]] or [NO_ATOM]
        assert value in self.values(variable)
        return value

    def support(self, world):
        return np.array([sum(world[lit // 2] != lit % 2 for lit in clause) for clause in self.clauses], np.int32)

    def cost(self, world):
        return -(self.atom_weight @ world + self.clause_weight @ (self.support(world) > 0))

    def unmet(self, world):
        """Per goal: whether its other truth value, or another value of its variable, weighs more."""
        clauses = np.where(self.support(world) > 0, self.clause_weight < 0, self.clause_weight > 0)
        weight = np.append(self.atom_weight, 0.0)  # NO_ATOM is last
        favourites = [max(self.values(variable), key=weight.__getitem__) for variable in range(N_VARS)]
        indifferent = [len(atoms) == 1 and weight[atoms[0]] == 0 for atoms in self.atoms]
        variables = [self.value(world, v) != favourites[v] and not indifferent[v] for v in range(N_VARS)]
        return [*clauses, *variables]

    def check(self, walk):
        (world, support), goals = walk.assignment, walk.goals
        assert support.tolist() == self.support(world).tolist()
        assert goals.value.tolist() == [self.value(world, variable) for variable in range(N_VARS)]
        assert (goals.slot >= 0).tolist() == self.unmet(world)


@kernel
def change(index, weights, assignment, old, new):
    return set_value(index, weights, assignment, old, new)


@pytest.mark.parametrize("seed", range(10))
def test_support_and_cost_equal_a_recount_after_random_flips(seed):
    case = Case(seed)
    assignment, cost = Assignment(case.world.astype(np.int8), case.support(case.world)), case.cost(case.world)
    for variable in case.random.integers(N_VARS, size=100):
        old = case.value(assignment.world, variable)
        new = int(case.random.choice([value for value in case.values(variable) if value != old]))
        cost -= change(case.walker.index, case.walker.weights, assignment, old, new)
        assert case.value(assignment.world, variable) == new
        assert assignment.support.tolist() == case.support(assignment.world).tolist()
        assert cost == pytest.approx(case.cost(assignment.world), abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_a_walk_agrees_with_a_recount_and_keeps_the_best_world_that_it_met(seed):
    case = Case(seed)
    assert case.walker.network.components()[1] == 1  # so a longer walk extends a shorter one
    least = np.inf
    for flips in range(80):
        walk = case.walker.walk(case.world, np.array([seed], np.uint64), 10**6, flips)
        case.check(walk)
        least = min(least, case.cost(walk.assignment.world))
        assert case.cost(walk.best) == pytest.approx(least)
    assert least < case.cost(case.world)


def test_the_check_notices_a_wrong_count():
    case = Case(0)
    walk = case.walker.walk(case.world, np.zeros(1, np.uint64), 100, 10)
    walk.assignment.support[0] += 1
    with pytest.raises(AssertionError):
        case.check(walk)
