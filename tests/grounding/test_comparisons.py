"""Comparisons of real values in formulas, against the brute-force oracle and closed forms."""

import random
from math import exp, log

import numpy as np
import pytest
from oracle import Atom, conditional_log_likelihood, pseudo_log_likelihood, walk
from random_models import ComparingGenerator, free_variables, random_problem, random_training_set

from pymln import MLN, Database, MLNError
from pymln.grounding.clauses import clause_query
from pymln.grounding.reach import limits, outward

DECLARATIONS = "t = {A, B, C}\nY(t)\nKnown(t)\nSame(t, t)\nAge(t)\nPay(t)\nSim(t, t)\nHeat\n"
VAST = "t = {1, ..., 100000}\nY(t)\nSame(t, t)\nSim(t, t)\nBar(t)\n"
SIMILAR = "Sim(1, 2) 0.9\nSim(2, 3) 0.85\nSim(1, 3) 0.2\n"


def logistic(log_odds):
    return 1 / (1 + exp(-log_odds))


def read(problem):
    print(problem)
    return MLN.parse(str(problem.model)), Database.parse(str(problem.evidence))


@pytest.mark.parametrize("seed", range(60))
def test_inference_matches_the_oracle(seed, monkeypatch):
    problem = random_problem(seed, compares=True)
    mln, db = read(problem)
    expected = pytest.approx(problem.marginals(), abs=1e-9)
    if seed % 2:  # the routes of large models
        monkeypatch.setattr(outward, "WORTH_SEARCHING", 0)
        monkeypatch.setattr(outward, "MOST_SHARE", 1e9)
        monkeypatch.setattr(limits, "WORTH_LIMITING", 0)
        monkeypatch.setattr(limits, "MOST_ALLOWED_SHARE", np.inf)
        monkeypatch.setattr(clause_query, "WORTH_SPLITTING", 0)
    assert dict(mln.infer(db, **problem.options)) == expected
    ground = MLN.parse(str(mln)).ground(db, **problem.options)
    assert dict(ground.infer()) == expected
    assert ground.log_partition().value == pytest.approx(np.logaddexp.reduce(problem.worlds.log_weights))
    world = dict(mln.map(db, **problem.options, lazy=True))
    assert problem.best_log_weight(given=world) == pytest.approx(problem.best_log_weight(), abs=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_learning_matches_the_oracle_and_survives_a_file(seed):
    model, training, predicted = problem = random_training_set(seed, compares=True)
    print(*problem, sep="\n")
    mln, data = MLN.parse(str(model)), Database.parse(str(training))
    likelihood = mln.log_likelihood(data, predicted).value
    assert likelihood == pytest.approx(conditional_log_likelihood(*problem), abs=1e-7)
    unmoved = mln.learn(data, predicted, generative=True, iterations=0, unit_clauses=False)
    assert unmoved.learning.loss == pytest.approx(-pseudo_log_likelihood(*problem), abs=1e-7)
    loaded = MLN.parse(str(unmoved))
    assert loaded.log_likelihood(data, predicted).value == pytest.approx(likelihood, abs=1e-3)
    assert loaded.weights().keys() == unmoved.weights().keys()


@pytest.mark.parametrize("seed", range(40))
def test_queries_match_the_oracle(seed):
    problem = random_problem(seed, compares=True)
    mln, db = read(problem)
    ground, generator = mln.ground(db, **problem.options), ComparingGenerator(random.Random(seed), hard_share=0)
    generator.model, generator.constants = problem.model, problem.grounding.domains
    for formula in (generator.formula(generator.rng.randint(1, 4)) for _ in range(4)):
        groundings = list(problem.groundings_of(formula, free_variables(formula)))
        if groundings and not any(isinstance(node, Atom) and node.star for node in walk(formula)):
            print(formula)
            expected = sorted(problem.probability_of(truth) for _, truth in groundings)
            assert sorted(ground.infer(f"({formula})").values()) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("comparison", "holds_for"),
    [
        ("Age(x) > 20", "B"),
        ("20 <= Age(x)", "AB"),
        ("Age(x) < 21", "AC"),
        ("Age(x) = 20", "A"),
        ("Age(x) != 0", "AB"),
        ("-Age(x) > -2.1e1", "AC"),
        ("!greaterThan(Age(x), 20)", "AC"),
        ("(2 * Age(x)) > Pay(x) + 39", "B"),
        ("Pay(x) - Age(A) > Heat", "C"),
        ("Known(x) ^ Age(x) / (Pay(x)^2) > 10", "A"),
        ("(EXIST y Age(y) > Age(x))", "AC"),
    ],
)
def test_spellings(comparison, holds_for):
    mln = MLN.parse(f"{DECLARATIONS}1 {comparison} => Y(x)\n0 Y(x) * (Age(x) + Pay(x) + Heat)")
    db = Database.parse("Age(A) 20\nAge(B) 22\nPay(A) 1\nPay(B) 2\nPay(C) 50\nHeat 3\nKnown(A) Known(B)")
    assert "".join(atom[2] for atom, chance in mln.infer(db, "Y", closed="Sim").items() if chance > 0.5) == holds_for


def test_a_constant_may_still_share_its_name_with_a_predicate():
    result = MLN.parse("t = {Rain, Sun}\nRain\nY(t)\n1 x = Rain => Y(x)").infer(None, "Y")
    assert dict(result) == pytest.approx({"Y(Rain)": logistic(1), "Y(Sun)": 0.5})


def test_explain_shows_the_comparison():
    mln = MLN.parse(DECLARATIONS + "2 Sim(x, y) > 0.8 => Same(x, y)\n-1 Sim(x, y) > 0.95 ^ Same(x, y)")
    pushes = mln.explain(Database.parse("Sim(A, B) 0.9"), "Same(A, B)").pushes
    assert [push[:2] for push in pushes] == [("(Sim(A,B) > 0.8) => Same(A,B)", 2)]


@pytest.mark.parametrize(
    ("formulas", "atom", "log_odds"),
    [
        ("2 Sim(x, y) > 0.8 => Y(x)", "Y(1)", 2),
        ("2 Sim(x, y) <= 0.1 v Y(x)", "Y(1)", 4),
        ("2 Sim(x, y) > Bar(x) => Y(x)", "Y(2)", 2),
        ("2 Sim(x, y) > Sim(y, x) => Y(y)", "Y(3)", 4),
        ("2 Sim(x, y) + Sim(y, z) > 1.5 => Y(x)", "Y(1)", 2),
        ("2 Y(x) => EXIST y Sim(x, y) > 0.8", "Y(3)", -2),
        ("2 Sim(x, y) > 0.8 => Same(x, y)", "Same(1, 2)", 2),
        ("Same(x, y) => Sim(x, y) > 0.5.\n2 Same(x, y) => Y(x)", "Y(1)", log(2 / (1 + exp(-2)))),
    ],
)
def test_a_threshold_costs_only_the_rows_of_its_table(formulas, atom, log_odds):
    """There are ten thousand million pairs."""
    db = Database.parse(SIMILAR + "Bar(1) 0.5" * ("Bar" in formulas))
    assert MLN.parse(VAST + formulas).infer(db, atom)[atom] == pytest.approx(logistic(log_odds))


@pytest.mark.parametrize("generative", [False, True])
def test_learning_a_threshold_on_a_vast_table(generative):
    mln = MLN.parse(VAST + "Sim(x, y) > 0.1 ^ Same(x, y)" + "\nSame(x, y) => Sim(x, y) > 0." * (not generative))
    data = Database.parse(SIMILAR + "Same(1, 2) Same(2, 3)")
    learned = mln.learn(data, "Same", generative=generative, prior=False, unit_clauses=False, equal_predicates=False)
    assert learned.weights()["(Sim(x,y) > 0.1) ^ Same(x,y)"] == pytest.approx(log(2), abs=0.02)


def test_a_query_may_compare_what_no_rule_does():
    result = MLN.parse(VAST).infer(Database.parse(SIMILAR), "EXIST x, y Sim(x, y) > 0.8 ^ Y(x); Sim(1, 3) > 0.1")
    assert list(result.values()) == pytest.approx([0.75, 1])
    with pytest.raises(MLNError, match=r"<query>:1:1: Y is true or false in this model"):
        MLN.parse(VAST + "1 Y(x)").infer(None, "Y(1) > 0.5")
    assert result["Sim(1, 3) > 0.1"] == 1 and result.explain("Y(1)").probability == 0.5


@pytest.mark.parametrize(
    ("method", "options"),
    [("infer", {}), ("map", {"lazy": True}), ("check", {}), ("learn", {}), ("learn", {"generative": True})],
)
@pytest.mark.parametrize(
    ("more", "message"),
    [("", r"Pay\(C\) has no value"), ("Pay(C) 0", r"a side .* not a finite number for Age\(C\), Pay\(C\)")],
)
def test_a_comparison_that_is_not_linear_needs_its_values(method, options, more, message):
    mln = MLN.parse(DECLARATIONS + "1 Age(x) / Pay(x) > 3 => Y(x)")
    db = Database.parse("Age(A) 20\nAge(B) 22\nAge(C) 0\nPay(A) 1\nPay(B) 9\n" + more)
    with pytest.raises(MLNError, match=rf"^<model>:9:\d+: {message}"):
        getattr(mln, method)(db, "Y", **options)


def test_log_z_and_queries_need_values_that_marginals_do_not():
    mln = MLN.parse(DECLARATIONS + "1 Age(x) * Age(x) > 3 => Y(x)")
    ground = mln.ground(Database.parse("Age(A) 2\nAge(B) 1\nY(C)"), "Y")
    assert ground.infer()["Y(A)"] == pytest.approx(logistic(1))
    with pytest.raises(MLNError, match=r"Age\(C\) has no value"):
        ground.infer("Age(x) * Age(x) > 3")
    with pytest.raises(MLNError, match=r"Age\(C\) has no value"):
        mln.ground(Database.parse("Age(A) 2\nAge(B) 1\n!Y(C)"), "Y").log_partition()


@pytest.mark.parametrize("query", [(), "Y"])
def test_check_counts_missing_values(query):
    report = MLN.parse(DECLARATIONS + "1 Age(x) < 18 => Y(x)").check(Database.parse("Age(A) 20"), query)
    assert report.warnings == ["<model>:9:1: Age has no value for 2 of its 3 atoms; they count as 0"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("2 * Age(x) > 3 => Y(x)", "a number that starts a formula is its weight"),
        ("1 Y(x) * (Age(x) > 3)", "a comparison is true or false, not a number"),
        ("1 Y(x) > 0.5 => Known(x)\n1 Y(x)", "Y is a number in one formula"),
        ("1 Age(x) > x => Y(x)", "x is a variable; only a real-valued atom"),
        ("1 Agee(x) > 0.5 => Y(x)", "predicate Agee is not declared; did you mean Age"),
    ],
)
def test_slips(formula, message):
    with pytest.raises(MLNError, match=message):
        MLN.parse(DECLARATIONS + formula)


@pytest.mark.parametrize("generative", [False, True])
def test_copies_whose_constants_stand_in_a_comparison(generative):
    formulas = [
        "Sim(x, +y) > 0.5 => Y(x)",
        "0.5 < Sim(A, x) => Y(x)",
        "0.5 < Sim(B, x) => Y(x)",
        "(Age(x)^2) > 4 ^ *Y(x)",
    ]
    mln, numbers = (
        MLN.parse(DECLARATIONS + "\n".join(formulas)),
        "Sim(A, B) 0.9 Sim(B, C) 0.7 Age(A) 1 Age(B) 3 Age(C) -3",
    )
    learned = mln.learn(Database.parse(f"{numbers} Y(A) Y(C)"), "Y", generative=generative)
    loaded = MLN.parse(str(learned))
    weights = loaded.weights()
    assert weights == pytest.approx(learned.weights(), abs=1e-5)
    assert weights["(Sim(x,B) > 0.5) => Y(x)"] > weights["(Sim(x,A) > 0.5) => Y(x)"] == 0
    log_odds = weights["(Sim(x,B) > 0.5) => Y(x)"] + weights["Y(a1)"]
    assert loaded.infer(Database.parse(numbers), "Y")["Y(A)"] == pytest.approx(logistic(log_odds))
