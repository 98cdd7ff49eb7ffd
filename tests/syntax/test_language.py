"""What odd but legal models mean."""

from math import exp, inf
from pathlib import Path

import pytest

from pymln import MLN, Database

DECLARATIONS = "t = {A, B}\nn = {1, ..., 3}\nP(t)\nQ(t)\nR(t, t)\nN(n)\nL(t)\nRain\nt f(t)\n"
WILD = Path(__file__).parents[3] / "shared" / "corpus" / "wild"


def logistic(log_odds):
    return 1 / (1 + exp(-log_odds))


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("1 P(v) v Q(v)", {"P(v) v Q(v)": 1}),
        ("1 P(x) ^ x = v\n2 Q(x)", {"P(x) ^ (x = v)": 1, "Q(x)": 2}),
        ("1 EXIST x, v R(x, v)", {"EXIST x,v R(x,v)": 1}),
        ("v(t)\n1 v(x) v v(x)", {"v(x) v v(x)": 1}),
        ("Rain v Rain.", {"Rain v Rain": inf}),
        ("1 P(x-1) ^ Q(x') ^ N(y - 1)", {"P(x-1) ^ Q(x') ^ N(y - 1)": 1}),
        ("1 P(t)", {"P(t)": 1}),
        ("1. P(x)\n-2.5e-1. Q(x)\n.5 Rain\n+1E2 N(x)", {"P(x)": 1, "Q(x)": -0.25, "Rain": 0.5, "N(x)": 100}),
        ("2 *P(x)", {"P(x)": 2, "!P(x)": 2}),
        ("1 2 < x ^ N(x)", {"(2 < x) ^ N(x)": 1}),
        ("2 < x => N(x).", {"(2 < x) => N(x)": inf}),
        ("x != y => !P(x) v !P(y).", {"!(x = y) => !P(x) v !P(y)": inf}),
        ("x = y => R(x, y).", {"(x = y) => R(x,y)": inf}),
        ("s < u ^ N(s) => N(u).", {"(s < u) ^ N(s) => N(u)": inf}),
        ("t = /* more */\n{C}\n1 P(C)", {"P(C)": 1}),
        ("N(x) => x > 2.", {"N(x) => (x > 2)": inf}),
        ("1 N(x) ^ 2 * x < 3", {"N(x) ^ (2 * x < 3)": 1}),
        ("1 N(x)^x<=2=>N(x)<=>Rain", {"N(x) ^ (x <= 2) => N(x) <=> Rain": 1}),
        ("1 N(01) v N(-0) v N(-007)", {"N(1) v N(0) v N(-7)": 1}),
        ("1 P(x) => Q(x) => Rain", {"(P(x) => Q(x)) => Rain": 1}),
        ("1 P(A) ^ exist y P(y) v Q(y)", {"P(A) ^ (EXIST y (P(y) v Q(y)))": 1}),
        ("1 P(x) ^ (EXIST x N(x))", {"P(x) ^ (EXIST x_ N(x_))": 1}),
        ("Exists(t)\nexist(t)\n1 Exists(x) v exist(x)", {"Exists(x) v exist(x)": 1}),
        ("1 P(x) ^\n\n// a comment\n Q(x) v\nRain <=>\nRain", {"P(x) ^ Q(x) v Rain <=> Rain": 1}),
        ("1 P(x)\n  v Q(x)\n  => Rain", {"P(x) v Q(x) => Rain": 1}),
        ("1 /* a\nb */ ! /* c\n\n*/ P(/* d */ x) /* e\n*/\n2 Q(x)", {"!P(x)": 1, "Q(x)": 2}),
        ('1 R("a//b", "/*") v P("c,D,(E)") v P("\\"")', {'R("a//b","/*") v P("c,D,(E)") v P("\\"")': 1}),
        ("1 R(É, é) v P(名)", {"R(É,é) v P(名)": 1}),
        ("1 P(x) * -(L(x) - 0.9) ^ 2\n2 P(x) * (L(x) = 0.9)", {"P(x) * (L(x) = 0.9)": 3}),
        ("1 P(x) ^ Q(x) * -L(x)", {"(P(x) ^ Q(x)) * (0 - L(x))": 1}),
        ("1 P(x) * (L(x)^2 + 1)", {"P(x) * ((L(x)^2) + 1)": 1}),
        ("1 P(x) * -(L(x)^2 - 4)^2", {"P(x) * ((L(x)^2) = 4)": 1}),
        ("-2:20 P(x)\n:-1 Q(x)", {"P(x)": -2}),
        ("1 P(A)\n2 P(B)\n4 P(A)", {"P(A)": 5, "P(B)": 2}),
    ],
)
def test_formulas_are_read_as(text, weights):
    mln = MLN.parse(DECLARATIONS + text)
    assert mln.weights() == weights
    if inf not in weights.values():
        assert MLN.parse(str(mln)).weights() == weights


@pytest.mark.parametrize(
    ("text", "evidence", "atom", "log_odds"),
    [
        ("3 P(x) => Q(x) ^ N(y)", "P(A)", "Q(A)", 1.5),
        ("3 P(x) => P(x) ^ Q(x)", "P(A)", "Q(A)", 1.5),
        ("2 P(x) ^ Q(y)", "P(A)\nP(B)", "Q(A)", 4),
        ("4 (P(+a) v P(+b)) ^ Q(A)", "P(A)\n!P(B)", "Q(A)", 4 + 2 + 2 + 0),
        ("2 !(EXIST y Q(y))", "", "Q(A)", -2),
        ("1 !!Q(x)", "", "Q(A)", 1),
        ("10 Q(x)", "", "Q(A)", 10),
        ("2 [P(x) <=> Q(x)]", "P(A)", "Q(A)", 1),
        ("1 P(x) => Q(f(x))", "P(A)\nP(B)\nB = f(A)", "Q(B)", 1),
        ("1 P(x) => Q(f(x))", "P(A)\nP(B)\nB = f(A)", "Q(A)", 0),
        ("1 P(f(x)) => Q(x)", "P(B)\nB = f(A)", "Q(A)", 1),
        ("1 x >= 3 => N(x)", "", "N(3)", 1),
        ("1 N(x + 2)", "", "N(3)", 1),
        ("1 N(x) => N(succ(x))", "N(001)\n!N(3)", "N(2)", 0),
        ("1 N(9)", "", "N(9)", 1),
        ('1 P(x) ^ substr(x, y) => Q(y)\nt = {"abc"}', 'P("b")', 'Q("abc")', 1),
        ('1 P(x) => Q(concat(x, "c"))\nt = {"bc"}', 'P("b")', 'Q("bc")', 1),
        ("2 Q(x) * (L(x) = 0.5)", "L(A) 2\nL(B) 0", "Q(A)", -4.5),
        ("2 Q(x) * -L(x)", "L(A) 2\nL(B) 0", "Q(A)", -4),
    ],
)
def test_meaning(text, evidence, atom, log_odds):
    result = MLN.parse(DECLARATIONS + text).infer(Database.parse(evidence), atom)
    assert result[atom] == pytest.approx(logistic(log_odds))


def test_constants_keep_the_order_of_first_appearance():
    mln = MLN.parse("t =\n{C,\nB}\nP(t)\nN(n)\nn = {-1, ..., 0}\n1 P(Z)\nt = {A, C}")
    result = mln.infer(Database.parse("?P(Y) !P(X) ?N(7)"), "P; N")
    assert list(result) == ["P(C)", "P(B)", "P(Z)", "P(A)", "P(Y)", "N(-1)", "N(0)", "N(7)"]


def test_includes_are_sought_beside_the_file_and_then_in_the_working_folder(write):
    write(
        {
            "models/main.mln": '#include "types.mln"\n#include "rules.mln"\n#include "facts.db"',
            "models/types.mln": "P(t)\nQ(t)",
            "types.mln": "this one is not read",
            "rules.mln": "1 P(x) => Q(x)",
            "models/facts.db": "P(A)",
        }
    )
    mln = MLN.load("models/main.mln")
    mln.save("copy.mln")
    for each in (mln, MLN.load("copy.mln")):
        assert dict(each.infer(None, "Q")) == pytest.approx({"Q(A)": logistic(1)})


@pytest.mark.skipif(not WILD.is_dir(), reason="the corpus of published models is not here")
def test_published_models_pass_check(pymln):
    outcomes = {path.name: pymln(f"check -i '{path}'") for path in WILD.glob("*.mln")}
    assert outcomes
    assert {name: outcome.err for name, outcome in outcomes.items() if outcome.code} == {}


def test_a_hard_formula_that_starts_with_a_comparison():
    mln = MLN.parse("guest = {Ann, Bo, Cy}\nHosts(guest)\n0.5 Hosts(x)\nx != y => !Hosts(x) v !Hosts(y).")
    assert list(mln.infer(query="Hosts").values()) == pytest.approx([exp(0.5) / (1 + 3 * exp(0.5))] * 3)
