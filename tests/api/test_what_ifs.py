"""What-ifs and narrow queries, which cut components out of the network, against the oracle and fresh grounding."""

import random

import numpy as np
import pytest
from random_models import random_problem

from pymln import MLN, Database, MLNError
from pymln.api.posing.problem import Problem
from pymln.grounding.grounding import Grounding
from pymln.grounding.networks.network import Network

GROUPS = MLN.parse("""
    Friends(person, person)
    Smokes(person)
    Cancer(person)
    Feels(person, mood!)
    mood = {Calm, Cross, Glad}
    1.5 Smokes(x) => Cancer(x)
    0.7 Friends(x, y) => (Smokes(x) <=> Smokes(y))
    -0.4 Cancer(x)
    0.9 Feels(x, Cross) => Smokes(x)
    Friends(x, y) ^ Cancer(x) ^ Cancer(y) => !Feels(x, Glad).
""")
RINGS = Database.from_tables({"Friends": [(n, n - n % 4 + (n + 1) % 4) for n in range(40)]})
QUERY = "Smokes,Cancer,Feels"


@pytest.mark.parametrize("seed", range(150))
def test_a_chain_of_what_ifs_matches_the_oracle(seed):
    """The statements hold in one possible world, so they never contradict the hard formulas."""
    problem, draw = random_problem(seed).with_all_open_predicates_queried(), random.Random(seed)
    print(problem)
    model = MLN.parse(str(problem.model)).ground(Database.parse(str(problem.evidence)), **problem.options)
    world = draw.choice(np.flatnonzero(np.isfinite(problem.worlds.log_weights)))
    worlds, told = problem.worlds, {}
    for name in draw.choices(problem.listed_atoms, k=3):
        told[name] = bool(worlds.truth[name][world])
        model = model.given(Database.parse("!" * (not told[name]) + name))
        for atom in problem.listed_atoms:
            chance = told.get(atom, np.exp(worlds.log_probability(told | {atom: True}) - worlds.log_probability(told)))
            assert model.infer(atom)[atom] == pytest.approx(float(chance), abs=1e-6)
        assert model.log_partition().value == pytest.approx(np.logaddexp.reduce(worlds.agreeing_with(told)), abs=1e-8)
        assert sorted(model.infer()) == sorted(set(problem.listed_atoms) - set(told))


def answers(model, person):
    atom, narrow = f"Cancer({person})", f"Cancer({person}), Feels({person}, m)"
    result, world = model.infer(narrow), model.map(narrow)
    pushes = {push.formula: push.log_odds for push in result.explain(atom).pushes}
    return {**result, **pushes, "cost": world.cost, "bound": world.lower_bound, "why": model.explain(atom).probability}


@pytest.mark.parametrize("seed", range(12))
def test_what_ifs_among_many_components_match_fresh_grounding(seed):
    draw, db, weights = random.Random(seed), RINGS, {}
    model = GROUPS.ground(db, QUERY)
    for person in draw.sample(range(8), 3):
        told = Database.parse(draw.choice(["", "!"]) + draw.choice(["Smokes({})", "Feels({}, Glad)"]).format(person))
        model, db = model.given(told), db + told
        if draw.random() < 0.5:
            weights = {"Smokes(x) => Cancer(x)": draw.uniform(-2, 2)}
            model = model.with_weights(weights)
        fresh = GROUPS.ground(db, QUERY).with_weights(weights)
        for asked in (draw.randrange(8), 30):
            assert answers(model, asked) == pytest.approx(answers(fresh, asked))
        assert model.map("Cancer(1)").cost == pytest.approx(fresh.map().cost)  # every group has hard clauses
        assert model.infer().array("Feels") == pytest.approx(fresh.infer().array("Feels"))
        assert model.expected_counts() == pytest.approx(fresh.expected_counts())
        best = fresh.map()
        assert model.cost(best.true_atoms()) == pytest.approx(best.cost)


def test_a_what_if_touches_only_its_components(monkeypatch):
    model = GROUPS.ground(RINGS, QUERY)
    model.infer("Cancer(0)"), model.map("Cancer(0)")
    sizes, components = [], Network.components
    monkeypatch.setattr(Network, "components", lambda network: sizes.append(network.n_vars) or components(network))
    monkeypatch.delattr(Problem, "given")
    monkeypatch.delattr(Grounding, "given")
    what_if = model.given(Database.parse("Smokes(17)")).given(Database.parse("!Cancer(18)"))
    result = what_if.infer("Cancer(17), Cancer(18)")
    assert (list(result), result["Smokes(17)"], result["Cancer(18)"]) == (["Cancer(17)"], 1, 0)
    assert what_if.map("Cancer(17)").proved
    assert 0 < max(sizes) < 12


def test_a_sampled_what_if():
    model = GROUPS.ground(RINGS, QUERY).given(Database.parse("Cancer(5) Smokes(30)"))
    exact, sampled = (model.infer("Feels(6, m)", exact_width=width) for width in (20, 0))
    assert sampled.steps and dict(sampled) == pytest.approx(dict(exact), abs=0.02)


HIDDEN = """
    t = {1, ..., 9}
    P(t)
    Q(t)
    R(t)
    S(t)
    Far(t)
    1 Far(x)
    P(x) => *Q(x) v *R(x) v S(x).
    P(x) => *Q(x) v *R(x) v !S(x) v x != 3.
"""


@pytest.mark.parametrize("method", ["infer", "map"])
@pytest.mark.parametrize("query", ["Far(1)", "Q(3)", None])
def test_a_contradiction_that_only_search_finds_is_named_wherever_it_is(method, query):
    mln, told = MLN.parse(HIDDEN), Database.parse("P(3)")
    messages = []
    for model in (mln.ground(None, "P,Q,Far").given(told), mln.ground(told, "P,Q,Far")):
        if query == "Far(1)":
            model = model.given(Database.parse("Far(2)"))
        with pytest.raises(MLNError, match="cannot all hold") as error:
            getattr(model, method)(query)
        messages.append(str(error.value))
    assert messages[0] == messages[1] and "needs  Q(3) v R(3) v S(3)" in messages[0]


def test_statements_that_disagree_with_earlier_ones_win():
    model = GROUPS.ground(RINGS, QUERY).given(Database.parse("Smokes(1)")).given(Database.parse("!Smokes(1)"))
    assert model.infer("Smokes(1), Cancer(1)")["Smokes(1)"] == 0
    with pytest.raises(MLNError, match="allows only one"):
        model.given(Database.parse("Feels(2, Calm)")).given(Database.parse("Feels(2, Glad)"))
    assert model.given(Database()).infer("Cancer(1)") == model.infer("Cancer(1)")
