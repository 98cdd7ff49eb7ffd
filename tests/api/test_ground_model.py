"""GroundModel on the random models, against the brute-force oracle and against fresh inference."""

import inspect
import math
import pickle
import random
from dataclasses import fields, replace

import numpy as np
import pytest
from random_models import random_problem

from pymln import MLN, Database, GroundModel, MLNError
from pymln.grounding.relations.join import Join
from pymln.learning.options import LearningOptions

SMOKERS = MLN.parse("""
    Friends(person, person)
    Smokes(person)
    Cancer(person)
    1.5 Smokes(x) => Cancer(x)
    1.1 Friends(x, y) => (Smokes(x) <=> Smokes(y))
    0 Cancer(x)
""")
FRIENDS = Database.parse("Friends(Anna, Bob) Friends(Cy, Di) Smokes(Anna)")


def ground(problem):
    print(problem)
    mln, db = MLN.parse(str(problem.model)), Database.parse(str(problem.evidence))
    return mln, db, mln.ground(db, **problem.options)


def oracle_log_z(problem):
    return np.logaddexp.reduce(problem.worlds.log_weights)


@pytest.mark.parametrize("seed", range(200))
def test_marginals_and_log_partition_match_the_oracle(seed):
    _, _, model = ground(problem := random_problem(seed))
    assert dict(model.infer()) == pytest.approx(problem.marginals(), abs=1e-5)
    assert model.log_partition() == pytest.approx((oracle_log_z(problem), 0), abs=1e-8)


@pytest.mark.parametrize("seed", range(80))
def test_expected_counts_are_the_gradient(seed):
    mln, _, model = ground(random_problem(seed))
    soft, step = {text: w for text, w in mln.weights().items() if w < math.inf}, 1e-5
    slopes = {}
    for text, weight in soft.items():
        low, high = (model.with_weights({text: weight + change}).log_partition().value for change in (-step, step))
        slopes[text] = (high - low) / (2 * step)
    assert model.expected_counts() == pytest.approx(slopes, abs=1e-5)


@pytest.mark.parametrize("seed", range(60))
def test_new_weights_match_the_oracle(seed):
    mln, _, model = ground(problem := random_problem(seed))
    hard = [rule.formula for rule in problem.model.rules if rule.weight is None]
    rules = [rule if rule.formula in hard else replace(rule, weight=-0.7 * rule.weight) for rule in problem.model.rules]
    changed = replace(problem, model=replace(problem.model, rules=rules))
    model = model.with_weights({text: w if w == math.inf else -0.7 * w for text, w in mln.weights().items()})
    assert dict(model.infer()) == pytest.approx(changed.marginals(), abs=1e-5)
    assert model.log_partition().value == pytest.approx(oracle_log_z(changed), abs=1e-8)


def outcome(work):
    try:
        return work()
    except MLNError as error:
        return error.message.split(":")[0].split("(")[0]


@pytest.mark.parametrize("seed", range(150))
def test_given_matches_fresh_inference(seed):
    """The statements are about any atoms, so some go against the evidence or the hard formulas."""
    problem = random_problem(seed).with_all_open_predicates_queried()
    mln, db, model = ground(problem)
    draw, atoms = random.Random(seed), list(problem.values) if seed % 3 == 0 else problem.listed_atoms
    first, second = (Database.parse(draw.choice(["", "!"]) + draw.choice(atoms)) for _ in range(2))

    def answers(model):
        return {**model.infer(), "log Z": model.log_partition().value, "cost": model.map().cost}

    fresh = outcome(lambda: answers(mln.ground(db + first + second, **problem.options)))
    halfway = outcome(lambda: answers(model.given(first)))
    if isinstance(halfway, dict):
        assert outcome(lambda: answers(model.given(first).given(second))) == pytest.approx(fresh, abs=1e-5)
    assert outcome(lambda: answers(model.given(first + second))) == pytest.approx(fresh, abs=1e-5)


def test_conditioning_and_reweighting_run_no_join(monkeypatch):
    model = SMOKERS.ground(FRIENDS, "Smokes,Cancer")
    before = model.log_partition().value, dict(model.infer())
    monkeypatch.delattr(Join, "frames")
    given = model.given(Database.parse("!Smokes(Bob)"))
    assert math.exp(given.log_partition().value - before[0]) == pytest.approx(1 - before[1]["Smokes(Bob)"])
    assert given.with_weights({"Cancer( x )": 2}).infer()["Cancer(Bob)"] == pytest.approx(1 / (1 + math.exp(-2)))
    assert given.infer()["Smokes(Bob)"] == 0 and "Smokes(Bob)" not in given.infer()
    assert (model.log_partition().value, dict(model.infer())) == before


def test_it_can_be_sent_to_another_process():
    model = SMOKERS.ground(FRIENDS, "Smokes,Cancer").given(Database.parse("Cancer(Bob)")).with_weights({"Cancer(x)": 1})
    answers = dict(model.infer()), model.log_partition()
    copy = pickle.loads(pickle.dumps(model))
    assert (dict(copy.infer()), copy.log_partition()) == answers


def test_new_weights_outlive_a_new_constant():
    model = SMOKERS.ground(FRIENDS, "Smokes,Cancer").with_weights({"Cancer(x)": 2})
    result = model.given(Database.parse("!Smokes(Ed)")).infer("Cancer(Ed)")
    assert dict(result) == pytest.approx({"Cancer(Ed)": 1 / (1 + math.exp(-2))})


def test_given_with_query_evidence():
    model = SMOKERS.ground(
        Database.parse("Cancer(Al) Smokes(Al) Friends(Al, Al)"), "Smokes,Cancer", query_evidence=True
    )
    result = model.given(Database.parse("Smokes(Al)")).infer()
    assert dict(result) == pytest.approx({"Cancer(Al)": 1 / (1 + math.exp(-1.5))})


def test_explain_matches_the_one_off_call():
    told = Database.parse("Cancer(Bob)")
    ours = SMOKERS.ground(FRIENDS, "Smokes,Cancer").given(told).explain("Smokes(Bob)")
    assert ours.text() == SMOKERS.explain(FRIENDS + told, "Smokes(Bob)", "Cancer").text()
    assert len(ours.pushes) == 1


def test_a_narrower_query_solves_only_its_components():
    mln = MLN.parse("t = {1, ..., 40}\nP(t)\nQ\n0.01 P(x) => P(y)\n1 Q")
    model = mln.ground(query="P,Q")
    assert model.infer().steps > 0
    assert model.infer("Q").steps == 0


def test_log_partition_counts_what_the_evidence_settles_without_listing_it():
    mln = MLN.parse("t = {1, ..., 100000}\nL(t, t)\nP\n1 L(x, y) ^ L(y, z) => L(x, z)\n2 !P")
    model = mln.ground(Database.parse("L(1, 2) L(2, 3)"), "P")
    assert model.expected_counts() == pytest.approx({"L(x,y) ^ L(y,z) => L(x,z)": 1e15 - 1, "!P": 0.880797}, abs=1e-6)


def test_the_learned_weights_themselves_change_nothing():
    learned = SMOKERS.learn(FRIENDS + Database.parse("Cancer(Anna)"), "Smokes,Cancer")
    model = learned.ground(FRIENDS, "Smokes,Cancer")
    assert dict(model.with_weights(learned.weights()).infer()) == dict(model.infer())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.infer("Friends"), "Friends is closed in this ground model"),
        (lambda model: model.with_weights({"Cancers(x)": 1}), r"did you mean Cancer\(x\)"),
        (lambda model: model.with_weights({"Cancer(x)": math.inf}), "cannot change between hard and soft"),
        (lambda model: model.with_weights({"Cancer(x)": math.nan}), "must be a finite number"),
        (lambda model: model.given(Database.parse("Smoke(Bob)")), "did you mean Smokes"),
    ],
)
def test_slips(ask, message):
    with pytest.raises(MLNError, match=message):
        ask(SMOKERS.ground(FRIENDS, "Smokes"))


def test_methods_list_their_keywords():
    assert {option.name for option in fields(LearningOptions)} < inspect.signature(MLN.learn).parameters.keys()
    for method in (MLN.infer, MLN.map, MLN.ground, GroundModel.infer):
        assert inspect.signature(method).parameters["precision"].default == 0.005
