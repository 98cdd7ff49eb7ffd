"""Best worlds of strongly coupled models, through the public API."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from pymln import MLN, Database
from pymln.inference import budget
from pymln.inference.best_world import annealing, proofs

TRANSITIVITY = "2 Same(x, y) ^ Same(y, z) => Same(x, z)"
ROUTES = {
    "whole": lambda mln, db, query, **keywords: mln.map(db, query, **keywords),
    "lazy": lambda mln, db, query, **keywords: mln.map(db, query, lazy=True, **keywords),
    "ground": lambda mln, db, query, **keywords: mln.ground(db, query).map(**keywords),
}


def scores(table):
    return Database.from_tables({"Score": [(*cell, float(value)) for cell, value in np.ndenumerate(table)]})


def random_pairs(seed, n_atoms, n_clauses, scale):
    """A model, and the cost of each of the given worlds, bool[world, atom]."""
    random = np.random.default_rng(seed)
    atoms = np.array([random.choice(n_atoms, 2, replace=False) for _ in range(n_clauses)])
    negated, weights = random.random(atoms.shape) < 0.5, random.uniform(0.5, 1.5, n_clauses) * scale(random, n_clauses)
    texts = [" v ".join(f"{'!' * int(no)}P({atom})" for atom, no in zip(*clause)) for clause in zip(atoms, negated)]
    lines = [f"n = {{0, ..., {n_atoms - 1}}}", "P(n)", *(f"{w:.17g} {text}" for w, text in zip(weights, texts))]
    return MLN.parse("\n".join(lines)), lambda worlds: (worlds[:, atoms] == negated).all(axis=2) @ weights


@pytest.mark.parametrize("route", ROUTES)
def test_soft_transitivity_finds_two_clear_clusters(route):
    same = np.arange(30)[:, None] // 15 == np.arange(30) // 15
    mln = MLN.parse(f"r = {{0, ..., 29}}\nSame(r, r)\nScore(r, r)\n1 Same(x, y) * Score(x, y)\n{TRANSITIVITY}")
    evidence = np.where(same, 3, -1)
    evidence[0, 20] = evidence[21, 3] = 2  # false links
    world = ROUTES[route](mln, scores(evidence), "Same")
    assert (world.array("Same") == same).all()
    assert world.proved and world.cost == world.lower_bound == 4


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("rows", ["Does(w, j!)", "Does(w, j)\nDoes(x, a) ^ Does(x, b) => a = b.\nEXIST y Does(x, y)."])
def test_an_assignment_is_proved_at_scipys_optimum(rows, route):
    gains = np.random.default_rng(0).normal(size=(24, 30)) + np.linspace(0, 3, 30)
    rules = f"{rows}\n1 Does(x, y) * Score(x, y)\nDoes(a, y) ^ Does(b, y) => a = b."
    mln = MLN.parse(f"w = {{0, ..., 23}}\nj = {{0, ..., 29}}\nScore(w, j)\n{rules}")
    world = ROUTES[route](mln, scores(gains), "Does")
    assert world.proved
    assert world.array("Does").argmax(axis=1).tolist() == linear_sum_assignment(gains, maximize=True)[1].tolist()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "scale", [lambda _, n: 1e-7, lambda random, n: random.choice([1, 1e-6], n)], ids=["tiny", "mixed"]
)
def test_a_proof_holds_whatever_the_scale_of_the_weights(scale, seed, route):
    mln, costs = random_pairs(seed, 13, 70, scale)
    least = costs(np.array(list(product((False, True), repeat=13)))).min()
    world = ROUTES[route](mln, Database.parse(""), "P", exact_width=0, prove=True)
    assert world.proved
    assert world.cost == pytest.approx(least, rel=1e-10, abs=0)


@pytest.mark.parametrize("route", ROUTES)
def test_an_unproved_world_comes_with_a_bound_below_the_least_cost(route):
    mln, costs = random_pairs(0, 13, 150, lambda _, n: 1)
    least = costs(np.array(list(product((False, True), repeat=13)))).min()
    world = ROUTES[route](mln, Database.parse(""), "P", exact_width=0)
    assert 0 < world.lower_bound < least == pytest.approx(world.cost)
    assert world.summary().endswith(f"the best found; none costs less than {world.lower_bound:.10g}.")


@pytest.mark.parametrize("route", ROUTES)
def test_search_and_proof_share_one_time_limit(route, monkeypatch):
    """On a clock that only annealing and provers move."""

    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    def anneal(search, length, really=annealing.Search._anneal):
        clock.now += min(1, search.budget.seconds)
        really(search, length)

    def fruitless(component, work, seconds):
        clock.now += seconds
        return proofs.Finding(None, 0.0)

    clock = Clock()
    monkeypatch.setattr(budget, "time", clock)
    monkeypatch.setattr(annealing.Search, "_anneal", anneal)
    monkeypatch.setattr(proofs, "_provers", lambda _: [fruitless, fruitless])
    mln, costs = random_pairs(0, 20, 200, lambda _, n: 1)
    world = ROUTES[route](mln, Database.parse(""), "P", exact_width=0, prove=True, tries=1000, max_seconds=8)
    assert clock.now == pytest.approx(8, abs=0.05)
    assert not world.proved and world.cost == pytest.approx(costs(world.array("P")[None] > 0)[0])
