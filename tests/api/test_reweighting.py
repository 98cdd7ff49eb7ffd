"""`with_weights`, `clause_weights` and `with_formulas`, against models that were written so."""

from math import inf, isnan, nan

import pytest
from random_models import random_problem, random_training_set

from pymln import MLN, Database, MLNError

DECLARATIONS = "t = {A, B}\nP(t)\nQ(t)\nSize(t)\n"
TRAINING = Database.parse("P(A) !P(B) Q(A) Q(B)")


def model_of(formulas):
    return MLN.parse(DECLARATIONS + formulas)


def chances(mln):
    return dict(mln.infer(None, "P,Q"))


def assert_own_weights_change_nothing(mln):
    for same in (mln, MLN.parse(str(mln))):
        assert str(same.with_weights(same.weights())) == str(same)
        assert str(same.with_weights(same.clause_weights())) == str(same)


@pytest.mark.parametrize("seed", range(40))
def test_own_weights_change_nothing(seed):
    assert_own_weights_change_nothing(MLN.parse(str(random_problem(seed).model)))
    model, training, predicted = random_training_set(seed)
    assert_own_weights_change_nothing(mln := MLN.parse(str(model)))
    assert_own_weights_change_nothing(learned := mln.learn(Database.parse(str(training)), predicted, iterations=2))
    loaded = MLN.parse(str(learned))
    for restored in (loaded.with_weights(learned.weights()), learned.with_weights(loaded.weights())):
        for text, clauses in learned.clause_weights().items():
            assert restored.clause_weights()[text] == pytest.approx(clauses, abs=1e-4)


FORMULAS = ["P(x) <=> Q(x)", "P(+x) ^ Q(y)", "[P(x) => Q(x) ^ Q(A)]", "EXIST x (P(x) ^ Q(x))", "(P(A) v P(A)) ^ Q(x)"]


def statement(formula, weight):
    return f"{formula}." if weight == inf else formula if isnan(weight) else f"{weight} {formula}"


@pytest.mark.parametrize("before", [0.5, inf, nan])
@pytest.mark.parametrize("after", [-1.5, 0, inf])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_new_weight_is_as_if_it_were_written(formula, before, after):
    others = "\n0.3 (P(A) v P(B)) ^ Q(x)\n-1 Q(x)"
    mln, expected = (model_of(statement(formula, weight) + others) for weight in (before, after))
    text, written = next(iter(mln.weights())), str(mln)
    changed = mln.with_weights({text: after})
    assert changed.weights() == expected.weights() and str(mln) == written
    for same in (changed, MLN.parse(str(changed))):
        assert chances(same) == pytest.approx(chances(expected))


@pytest.mark.parametrize("weight", [2, 0, inf])
@pytest.mark.parametrize("formula", ["P(+x) <=> Q(+y)", "(P(+x) v P(+y)) ^ Q(z)", "P(A) <=> Q(B)\nP(B) <=> Q(B)"])
def test_a_learned_copy_gets_a_weight_as_if_it_were_written(formula, weight):
    learned = model_of(formula).learn(TRAINING, "P,Q")
    text = next(iter(learned.weights()))
    changed, expected = (
        learned.with_weights({text: weight}),
        learned.without(text).with_formulas(statement(text, weight)),
    )
    for same in (changed, MLN.parse(str(changed))):
        assert chances(same) == pytest.approx(chances(expected), abs=1e-5)
        assert same.learn(TRAINING, "P,Q").weights() == pytest.approx(
            expected.learn(TRAINING, "P,Q").weights(), abs=1e-3
        )
    if weight != inf:
        ground = learned.ground(None, "P,Q", closed="Size").with_weights({text: weight})
        assert dict(ground.infer()) == pytest.approx(chances(changed))


def test_repeated_statements_share_a_new_weight():
    mln = model_of("1 P(x)\n2. P(x)\nP(x)\n1 *Q(x)").with_weights({"P( x )": 6, "!Q(x)": 3})
    assert mln.weights() == {"P(x)": 6, "Q(x)": 1, "!Q(x)": 3}
    assert isnan(mln.with_weights({"Q(x)": nan}).weights()["Q(x)"])


def test_clause_weights_are_those_of_a_learned_file():
    mln = model_of("3 P(x) => Q(x) ^ Q(A)\n2 P(x) ^ Q(y)\n1 [P(x) <=> Q(x)]\nP(A) ^ Q(B).\n4 (P(A) v P(A)) ^ Q(x)")
    assert mln.with_formulas("4 (P(A) v P(B)) ^ Q(x)").clause_weights() == {
        "P(x) => Q(x) ^ Q(A)": {"!P(a1) v Q(a1)": 1.5, "!P(a1) v Q(A)": 1.5},
        "P(x) ^ Q(y)": {"!P(a1) v !Q(a2)": -2},
        "[P(x) <=> Q(x)]": {"[P(a1) <=> Q(a1)]": 1},
        "P(A) ^ Q(B)": {"P(A)": inf, "Q(B)": inf},
        "(P(A) v P(A)) ^ Q(x)": {"!P(A) v !Q(a1)": -4},
        "(P(A) v P(B)) ^ Q(x)": {"P(A) v P(B)": 2, "Q(a1)": 2},
    }


@pytest.mark.parametrize(
    ("formulas", "new", "written"),
    [
        ("2 P(x) <=> Q(x)", {"P(x) <=> Q(x)": {"!P(a1) v Q(a1)": -3}}, "-3 P(x) => Q(x)\n1 Q(x) => P(x)"),
        (
            "2 P(x) <=> Q(x)\n4 P(x) <=> Q(x)",
            {"P(x)<=>Q(x)": {"!P(a1)vQ(a1)": -3}},
            "-3 P(x) => Q(x)\n3 Q(x) => P(x)",
        ),
        ("P(x) ^ Q(x)", {"P(x) ^ Q(x)": {"!P(a1) v !Q(a1)": -3}}, "3 P(x) ^ Q(x)"),
        (
            "2 (P(A) v P(A)) ^ Q(x)\n2 (P(A) v P(B)) ^ Q(x)\n2 (P(B) v P(B)) ^ Q(x)",
            {"(P(A) v P(B)) ^ Q(x)": {"Q(a1)": -1}, "(P(B) v P(B)) ^ Q(x)": 0},
            "2 P(A) ^ Q(x)\n1 P(A) v P(B)\n-1 Q(x)",
        ),
    ],
)
def test_setting_clause_weights(formulas, new, written):
    changed = model_of(formulas).with_weights(new)
    for same in (changed, MLN.parse(str(changed))):
        assert chances(same) == pytest.approx(chances(model_of(written)))


def test_clause_weights_carry_a_learned_model_over_to_its_formulas():
    mln = model_of("P(x) <=> Q(x)\nP(x) => Q(y) ^ P(y)")
    learned = mln.learn(TRAINING, "P,Q", unit_clauses=False)
    assert chances(mln.with_weights(learned.clause_weights())) == pytest.approx(chances(learned))
    copies = model_of("P(+x) <=> Q(x)").learn(TRAINING, "P,Q")
    changed = copies.with_weights({"P(B) <=> Q(B)": {"P(B) v !Q(B)": 7}}).clause_weights()
    assert changed == copies.clause_weights() | {"P(B) <=> Q(B)": changed["P(B) <=> Q(B)"] | {"P(B) v !Q(B)": 7}}


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"P(y) <=> Q(x)": 1}, "no formula .* did you mean"),
        ({"P(x) <=> Q(x)": "1"}, "must be a finite number"),
        ({"P(x) <=> Q(x)": -inf}, "must be a finite number"),
        ({"P(x) <=> Q(x)": 1e16}, "at most"),
        ({"P(x) <=> Q(x)": {"!P(x) v Q(x)": 1}}, r"has no clause .* did you mean !P\(a1\) v Q\(a1\)"),
        ({"P(x) <=> Q(x)": {"!P(a1) v Q(a1)": 1}}, "each of its clauses needs one"),
        ({"P(x) <=> Q(x)": {"!P(a1) v Q(a1)": inf}}, "must be a finite number"),
        ({"P(A)": {"P(A)": 1}}, "is hard"),
        ({"Q(+x)": {"Q(+x)": 2}}, "has not been learned"),
        ({"P(x) * Size(x)": inf}, "cannot be hard"),
    ],
)
def test_bad_weights(new, message):
    with pytest.raises(MLNError, match=message):
        model_of("P(x) <=> Q(x)\nP(A).\n1 Q(+x)\n1 P(x) * Size(x)").with_weights(new)


def test_with_formulas():
    mln = model_of("1 P(x)")
    more = mln.with_formulas("Rain", "2 Rain => Q(C)\nP(A).")
    assert str(more) == str(model_of("1 P(x)\nRain\n2 Rain => Q(C)\nP(A)."))
    assert str(mln) == str(model_of("1 P(x)")) and mln.constants("t") == ["A", "B"]
    with pytest.raises(MLNError, match=r":2:3: predicate R is not declared"):
        mln.with_formulas("1 Q(x)", "1 R(x)")
    with pytest.raises(TypeError, match="not list"):
        mln.with_formulas(["1 Q(x)"])
