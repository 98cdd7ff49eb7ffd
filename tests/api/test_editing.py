"""`MLN.without`, against models that never had the formulas."""

from itertools import combinations
from math import exp, inf

import pandas as pd
import pytest

from pymln import MLN, Database, MLNError

DECLARATIONS = 'thing = {A, B, C, "a b", "ab"}\nP(thing)\nQ(thing)\nR(thing, thing)\n'
STATEMENTS = {  # the first three share a rule, and so do the hard ones
    "P(A) => Q(B)": "1 {}",
    "P(B) => Q(B)": "-2 {}",
    "P(C) => Q(A)": "0.5 {}",
    "!P(A) v !P(B)": "{}.",
    "!P(B) v !P(C)": "{}.",
    "P(+x) ^ Q(+x)": "0.7 {}",
}


def model_of(formulas):
    return MLN.parse(DECLARATIONS + "\n".join(STATEMENTS[text].format(text) for text in formulas))


def chances(mln, db=None, query="P,Q"):
    return dict(mln.infer(db, query))


@pytest.mark.parametrize("count", range(len(STATEMENTS) + 1))
def test_the_rest_is_the_model_that_never_had_them(count):
    whole = model_of(STATEMENTS)
    for removed in combinations(STATEMENTS, count):
        rest, expected = whole.without(*removed), model_of(text for text in STATEMENTS if text not in removed)
        assert str(rest) == str(expected)
        assert chances(rest) == pytest.approx(chances(expected))
    assert list(whole.weights()) == list(STATEMENTS)


def test_spacing_counts_only_inside_strings():
    mln = MLN.parse(DECLARATIONS + '1 P("a b")\n2 P("ab")\n3 R(x, y) => P(x)')
    assert mln.without(' P( "a b" )', "R( x , y )=>P(x)\n").weights() == {'P("ab")': 2}


def test_repeats_go_together_and_starred_copies_one_by_one():
    mln = MLN.parse(DECLARATIONS + "1 P(x)\nP(x)\nP(x).\n2 *Q(x)")
    assert mln.weights() == {"P(x)": inf, "Q(x)": 2, "!Q(x)": 2}
    assert mln.without("P(x)", "!Q(x)").weights() == {"Q(x)": 2}


def test_constants_stay_even_in_a_saved_file():
    rest = MLN.parse("P(thing)\n1 P(A)\n2 P(B)\n3 !P(C)").without("P(A)", "!P(C)")
    assert sorted(MLN.parse(str(rest)).constants("thing")) == sorted(rest.constants("thing")) == ["A", "B", "C"]


def test_an_unknown_formula_gets_a_suggestion():
    with pytest.raises(MLNError, match=r"no formula P\(C\) => Q\(C\); did you mean P\(C\) => Q\(A\)\?"):
        model_of(STATEMENTS).without("P(C) => Q(C)")
    with pytest.raises(TypeError, match="not list"):
        model_of(STATEMENTS).without(["P(A) => Q(B)"])


@pytest.mark.parametrize("formulas", ["R(+x, +y) => P(x)", "R(A, B) => P(A)\nR(B, B) => P(B)\nR(A, A) => P(A)"])
def test_learned_copies_keep_their_weights(formulas):
    links = Database.parse("R(A, A) R(A, B) R(B, A) R(B, B)")
    mln = MLN.parse(f"P(thing)\nR(thing, thing)\n{formulas}")
    learned = mln.learn(links + Database.parse("P(A)"), "P", unit_clauses=False)
    weights = learned.weights()
    for count in range(len(weights)):
        for removed in combinations(weights, count):
            rest, kept = learned.without(*removed), {t: w for t, w in weights.items() if t not in removed}
            assert rest.weights() == kept
            for atom, chance in chances(rest, links, "P").items():
                log_odds = sum(weight for text, weight in kept.items() if text.endswith(atom))
                assert chance == pytest.approx(1 / (1 + exp(-log_odds)))
            assert rest.learn(links, "P", unit_clauses=False).weights().keys() == kept.keys()


@pytest.mark.parametrize("formula", ["Q(+x) <=> P(+y)", "P(+x) ^ Q(+y)", "EXIST z R(+x, z) ^ P(+y) ^ Q(z)"])
def test_a_learned_copy_of_several_clauses_means_what_its_saved_form_does(formula):
    mln = MLN.parse(f"thing = {{A, B}}\nP(thing)\nQ(thing)\nR(thing, thing)\n{formula}")
    links = Database.parse("R(A, B) R(B, B)")
    learned = mln.learn(links + Database.parse("P(A) Q(B)"), "P,Q", unit_clauses=False)
    weights = learned.weights()
    for count in range(1, len(weights)):
        for removed in combinations(weights, count):
            rest = learned.without(*removed)
            assert rest.weights() == {text: weight for text, weight in weights.items() if text not in removed}
            assert chances(rest, links) == pytest.approx(chances(MLN.parse(str(rest)), links), abs=1e-5)


@pytest.mark.parametrize(
    "formula",
    [
        "Sim(x, A) > 0.8 => P(x)",
        "x != y ^ P(x) => P(y)",
        "EXIST y P(y) ^ P(A)",
        "(P(+x) ^ P(B)) => (P(y))",
        "P(x) * (Sim(x, x))",
    ],
)
def test_a_formula_can_be_named_as_it_was_typed(formula):
    mln = MLN.parse(f"t = {{A, B}}\nP(t)\nSim(t, t)\n0 P(A) * Sim(A, B)\n1 {formula}")
    assert len(mln.without(formula).weights()) == 1
    db, changed = Database.parse("Sim(A, A) 0.9"), mln.with_weights({formula: 3})
    assert list(changed.weights().values()) == [0, 3]
    assert mln.ground(db, "P").with_weights(pd.Series({formula: 3})).infer() == changed.infer(db, "P")
    with pytest.raises(MLNError, match="the model has no formula"):
        mln.without(f"1 {formula}")
