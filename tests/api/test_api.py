"""The public classes."""

from math import exp, inf, isnan, log

import numpy as np
import pytest

from pymln import MLN, Database, MLNError
from pymln.syntax.parsing import Snippet

MODEL = MLN.parse('t = {A, "b c", D}\nP(t)\nQ(t)\n2 P(x) => Q(x)\n-1 Q(x)')
EVIDENCE = Database.parse("P(A) Q(D)")
HIGH, LOW = 1 / (1 + exp(-1)), 1 / (1 + exp(1))
WORDS = MLN.parse("Has(doc, word)\nSpam(doc)\nHas(d, +w) => Spam(d)")


def documents(word, spam, total):
    return Database.from_tables({"Has": [(n, word) for n in range(total)], "Spam": list(range(spam))})


def test_marginals_are_a_mapping():
    result = MODEL.infer(EVIDENCE, ["Q"])
    assert dict(result) == pytest.approx({"Q(A)": HIGH, 'Q("b c")': LOW})
    assert (result["Q( A )"], result["Q(D)"], result.stderr("Q(A)")) == (result["Q(A)"], 1, 0)
    assert "Q(D)" not in result
    with pytest.raises(KeyError, match=r"did you mean Q\(A\)"):
        result["Q(a)"]
    assert result.array("Q") == pytest.approx([HIGH, LOW, 1])
    frame = result.to_frame()
    assert list(frame) == ["atom", "predicate", "arg1", "probability", "stderr"]
    assert (list(frame["arg1"]), list(frame["probability"])) == (["A", "b c"], pytest.approx([HIGH, LOW]))


def test_the_best_world_and_its_cost():
    world = MODEL.map(EVIDENCE, "Q")
    assert (dict(world), world.true_atoms(), world.proved) == ({"Q(A)": True, 'Q("b c")': False}, ["Q(A)"], True)
    assert MODEL.cost(EVIDENCE, ["Q(A)"], "Q") == pytest.approx(world.cost)
    assert MODEL.cost(EVIDENCE, [], "Q") == pytest.approx(world.cost + 1)


def test_names_may_be_one_string():
    assert MODEL.infer(None, "Q", closed="P")["Q(A)"] == pytest.approx(LOW)
    assert MODEL.learn(EVIDENCE, "P, Q").weights() == MODEL.learn(EVIDENCE, ["P", "Q"]).weights()


def test_weights():
    weights = MLN.parse("P(t)\n1.5 P(A)\n!P(B).\nP(x) v P(y)").weights()
    assert (weights["P(A)"], weights["!P(B)"], isnan(weights["P(x) v P(y)"])) == (1.5, inf, True)


def test_scores_skip_atoms_whose_truth_is_unknown():
    (score,) = MODEL.infer(EVIDENCE, "Q").score(Database.parse('Q(A) ?Q("b c")')).values()
    assert (score.log_likelihood, score.atoms, score.true_atoms) == (pytest.approx(log(HIGH)), 1, 1)
    assert np.isnan(score.roc_area)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"max_step": 5}, TypeError, "unknown option max_step; did you mean max_steps"),
        ({"max_steps": 1.5}, MLNError, "max_steps must be a whole number"),
        ({"lazy": "no"}, MLNError, "lazy must be True or False"),
        ({"db": "test.db"}, TypeError, "expected a Database, not str"),
        ({"query": []}, MLNError, "the query is empty"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        MODEL.infer(**{"query": "Q"} | arguments)


def test_a_warm_start_begins_at_the_learned_weights():
    learned = WORDS.learn(documents("Buy", 3, 4), "Spam")
    assert learned.learn(documents("Buy", 0, 50), "Spam", iterations=0).weights() == learned.weights()


def test_a_warm_start_centres_the_prior_there_and_adds_new_constants(monkeypatch):
    options = {"unit_clauses": False, "prior_stddev": 1}
    first = WORDS.learn(documents("Buy", 3, 4), "Spam", **options)
    monkeypatch.delattr(Snippet, "parse")
    monkeypatch.delattr("pymln.logic.clauses._Converter")
    second = first.learn(documents("Hello", 1, 4), "Spam", **options)
    third = second.learn(documents("Buy", 5, 5), "Spam", **options)
    (buy,), (_, hello), (more, _) = (mln.weights().values() for mln in (first, second, third))
    assert second.weights() == pytest.approx({"Has(d,Buy) => Spam(d)": buy, "Has(d,Hello) => Spam(d)": -buy}, abs=1e-4)
    assert hello < 0
    # At the optimum the data's pull equals the prior's.
    assert 5 / (1 + exp(more)) == pytest.approx(more - buy, abs=1e-3)


def test_a_constant_that_learning_never_met_has_no_weight():
    learned = WORDS.learn(documents("Buy", 3, 4), "Spam", unit_clauses=False, prior=False)
    evidence = Database.parse("Has(1, Buy) Has(2, Unseen)")
    for mln in (learned, MLN.parse(str(learned))):
        assert dict(mln.infer(evidence, "Spam")) == pytest.approx({"Spam(1)": 0.75, "Spam(2)": 0.5}, abs=1e-4)


@pytest.mark.parametrize("formula", ["(P(+a) v P(+b)) ^ (Q(x) v P(x))", "(P(+a) v P(+b)) ^ Q(x)"])
def test_copies_whose_constants_are_equal_work_on_other_constants(formula):
    learned = MLN.parse(f"P(t)\nQ(t)\n{formula}").learn(Database.parse("P(A) Q(B)"), "P")
    before, after = (dict(mln.infer(Database.parse("Q(C)"), "P")) for mln in (learned, MLN.parse(str(learned))))
    assert sorted(before) == ["P(A)", "P(B)", "P(C)"]
    assert before == pytest.approx(after, abs=1e-5)


def test_two_atoms_of_a_predicate_too_large_for_a_dense_index():
    result = MLN.parse("t = {1, ..., 300}\nF(t, t)\n0.5 F(x, y)").infer(query="F(1,1);F(1,2)")
    assert dict(result) == pytest.approx(dict.fromkeys(["F(1,1)", "F(1,2)"], 1 / (1 + exp(-0.5))))
