"""Tuffy's and pracmln's files mean here what they mean there. The expected values are closed forms."""

from math import exp, log
from pathlib import Path

import pytest
from scipy.special import expit

from pymln import MLN, Database, MLNError

PQR = "P(t)\nQ(t)\nR(t)\n"
E2 = exp(2)
MEANINGS = {  # dialect, model, evidence, atom, probability
    "an undivided weight": ("pracmln", f"{PQR}2 P(x) <=> Q(x)", "Q(A)", "P(A)", expit(2)),
    "the scope of EXIST": ("pracmln", f"{PQR}2 EXIST y (P(y)) => Q(A)", "t = {B}", "Q(A)", 4 * E2 / (5 * E2 + 3)),
    "an open world": ("pracmln", f"t = {{A, B}}\n{PQR}2 P(x) => Q(x)", "P(A)", "Q(B)", 2 * E2 / (3 * E2 + 1)),
    "v before ^": ("pracmln", f"t = {{A}}\n{PQR}2 P(x) ^ Q(x) v R(x)", "", "P(A)", (3 * E2 + 1) / (3 * E2 + 5)),
    "at most one": ("pracmln", "k = {U, V}\nP(t, k?)\n2 P(x, U)", "t = {A}", "P(A,V)", 1 / (E2 + 2)),
    "exactly one": ("pracmln", "k = {U, V}\nP(t, k!)\n2 P(x, U)", "t = {A}", "P(A,V)", expit(-2)),
    "not equal": ("pracmln", f"{PQR}1 P(x) ^ Q(y) ^ x =/= y", "Q(A)\nQ(B)\n1.0 Q(C)\n0 Q(D)", "P(A)", expit(2)),
    "computed weights": ("pracmln", f"$n = 1+2\n{PQR}log(float($n*2)/3**2) P(A)", "", "P(A)", 5 / 14),
    "logx": ("pracmln", f"{PQR}logx(0) P(A)\n101 P(A)", "", "P(A)", expit(1)),
    "+x beside x": ("pracmln", f"t = {{A, B}}\n{PQR}1 P(+x) ^ Q(x)", "Q(A)\nQ(B)", "P(A)", expit(2)),
    "odd constants": ("pracmln", f"{PQR}1 Q(2nd) ^ Q(07) => P(7)", "Q(2nd)\nQ(07)\n!Q(7)", "P(7)", expit(1)),
    "an empty type": ("pracmln", f"{PQR}S(u)\n1 S(y) v P(x)\n2 EXIST y (S(y) ^ Q(A)) v P(A)", "", "P(A)", expit(2)),
    "a hard EXIST": ("pracmln", f"{PQR}EXIST y (P(y) ^ Q(y)).", "t = {A, B}", "P(A)", 5 / 7),
    "unstarred is open": ("tuffy", f"{PQR}2 P(x) => Q(x)", "P(A) R(B)", "Q(B)", 2 * E2 / (3 * E2 + 1)),
    "starred is closed": ("tuffy", "*P(t)\nQ(t)\n2 P(x) v Q(x)", "P(B)\n0.5 Q(A)", "Q(A)", expit(2)),
    "starred, unstated": ("tuffy", "*P(t)\nQ(t)\n2 P(x) v Q(x)\n0 Q(A)", "", "Q(A)", expit(2)),
    "quotes": ("tuffy", f'{PQR}1 P("A") => Q(A)\n1 P("b") => Q("A")', 'P("A")\nP(b)', "Q(A)", expit(2)),
    "signs in strings": ("tuffy", f'{PQR}1 P("a:-b://c") => Q(A)', 'P("a:-b://c")', "Q(A)", expit(1)),
    "commas": ("tuffy", f"{PQR}@2 P(x),\n  !R(x)\n  => Q(x)\nv R(x)", "P(A) !R(A)", "Q(A)", expit(2)),
    "soft evidence": ("tuffy", f"{PQR}2 P(x)", "0.7 P(A)", "P(A)", expit(2 + log(7 / 3))),
    "EXIST": ("tuffy", "*P(t, t)\nQ(t)\n2 EXIST y Q(x) => P(x, y)", "P(B, A)", "Q(A)", expit(-2)),
    "conditions": (
        "tuffy",
        '*N(t item, int n)\nQ(t)\n1 N(x, n), [n > 3 AND n + 1 <> 6 OR contains(n, "2")] => Q(x)',
        "N(A, 1) N(A, 2) N(A, 4) N(A, 5) N(A, 22)",
        "Q(A)",
        expit(3),
    ),
    "% after *, like +": ("tuffy", "*N(n)\nQ(t)\n1 N(n), n + 1 % 3 = 0 => Q(A)", "N(2) N(3)", "Q(A)", expit(1)),
}


@pytest.mark.parametrize("case", MEANINGS)
def test_meanings_also_after_saving(case, tmp_path):
    dialect, model, evidence, atom, expected = MEANINGS[case]
    mln, db = MLN.parse(model, dialect=dialect), Database.parse(evidence, dialect=dialect)
    assert mln.infer(db, atom)[atom] == pytest.approx(expected)
    mln.save(tmp_path / "m.mln")
    db.save(tmp_path / "e.db")
    for reader in (None, dialect):
        saved = MLN.load(tmp_path / "m.mln", dialect=reader)
        assert saved.infer(Database.load(tmp_path / "e.db"), atom)[atom] == pytest.approx(expected)


def test_a_hard_formula_that_is_softened_stays_whole():
    mln = MLN.parse(f"{PQR}P(A) <=> Q(A).", dialect="pracmln")
    softened = mln.with_weights(dict.fromkeys(mln.weights(), 2))
    assert softened.infer(Database.parse("Q(A)"), "P")["P(A)"] == pytest.approx(expit(2))


def test_only_the_user_overrules_a_declared_world():
    mln, db = MLN.parse("*P(t)\nQ(t)\nR(t)", dialect="tuffy"), Database.parse("Q(A) R(B)")
    assert mln.infer(db, "R").closed == mln.infer(db, "P(A) v R(A)").closed == ["P"]
    assert mln.infer(db, "R", closed="Q", open="P").closed == ["Q"]
    with pytest.raises(MLNError, match="declares P closed"):
        mln.infer(db, "P")


@pytest.mark.parametrize(
    ("dialect", "line", "construct", "is_read"),
    [
        ("tuffy", "*S(t)", r"\* before a declaration", True),
        ("tuffy", "@5 P(x)", "@ before a weight", True),
        ("tuffy", "1 P(x), Q(x) => R(x)", "commas", True),
        ("tuffy", "S(t name)", "named argument", True),
        ("tuffy", "P(x) :- Q(x).", "Datalog", False),
        ("tuffy", "P(x) := Q(x).", "scoping", False),
        ("tuffy", "w: P(w) => Q(w)", "weight read from a variable", False),
        ("tuffy", "**S(t)", "marked", False),
        ("tuffy", "1 +P(x) => Q(x)", "before a predicate", False),
        ("pracmln", "log(4)/2 P(x)", "computed weight", True),
        ("pracmln", "1/2 P(x)", "computed weight", True),
        ("pracmln", "1 P(x) ^ P(y) ^ x =/= y", "=/=", True),
        ("pracmln", "S(t, k?)", "after an argument", True),
        ("pracmln", "$n = 3", "macro", True),
        ("pracmln", "#fixweight", "#fixweight", True),
        ("pracmln", "1 P(?x)", "PRAC grammar", False),
        ("pracmln", "count(P(x)) >= 2.", "count constraint", False),
        ("pracmln", "P(Q(x)) = 0.15", "probability constraint", False),
        ("pracmln", "1 P|Q(x)", "group of predicates", False),
        ("pracmln", "#fuzzy", "#fuzzy", False),
        ("pracmln", "#unique{+x, +y}", "#unique", False),
        ("pracmln", "log(domSize(t)) P(x)", "domSize", False),
    ],
)
def test_constructs_are_named(dialect, line, construct, is_read):
    with pytest.raises(MLNError, match=f"(?s)^<model>:4:.*{construct}.*-dialect {dialect}"):
        MLN.parse(PQR + line)
    if is_read:
        assert "P" in MLN.parse(PQR + line, dialect=dialect).model.predicates
    else:
        with pytest.raises(MLNError, match=f"^<model>:4:.*{construct}.*does not support"):
            MLN.parse(PQR + line, dialect=dialect)


@pytest.mark.parametrize(
    ("dialect", "line", "message"),
    [
        ("tuffy", "1 P(x), [x / 2 > 1] => Q(x)", "4:12: .*division"),
        ("tuffy", "1 P(x), [len(x) > 1] => Q(x)", "4:10: .*such as len"),
        ("tuffy", "1 EXIST y P(y), [y > 1] => Q(x)", "4:18: .*variables of EXIST"),
        ("tuffy", "S(u)\n1 P(x) => S(x)", "5:13: .*variables of two types"),
        ("tuffy", "P(x) => Q(x)", "4:1: a formula needs a weight"),
        ("tuffy", "substr(t, t)", "4:1: pymln keeps the name"),
        ("pracmln", "P(u)", "4:1: P is already declared"),
        ("pracmln", "1 P(x) => Q(x) => R(x)", "4:16: unexpected"),
        ("pracmln", "log(0) P(x)", "4:1: .*not a finite number"),
        ("pracmln", "9**9**9 P(x)", "4:1: .*not a finite number"),
        ("pracmln", "$n P(x)", "4:1: .n is not defined"),
        ("pracmln", "open('made','w') P(x)", "4:1: expected a weight"),
        ("pracmln", "(1).real P(x)", "4:1: expected a weight"),
        ("lomrf", "", "must be one of alchemy, tuffy, pracmln"),
    ],
)
def test_bad_models(dialect, line, message):
    with pytest.raises(MLNError, match=message):
        MLN.parse(PQR + line, dialect=dialect)


@pytest.mark.parametrize(
    ("dialect", "text", "message"),
    [
        (None, "P(A)\n---\nP(B)", "2:.*-dialect pracmln"),
        (None, "t = {A}", "1:.*-dialect pracmln"),
        (None, "P(anna)", "1:3: .*-dialect tuffy"),
        ("pracmln", "P(A)\n---\nP(B)", "2:1: .*2 databases"),
        ("pracmln", "P(A)\n0.3 P(B)", "2:1: .*fixed marginal"),
        ("pracmln", "P(anna)", "1:3: .*PRAC grammar"),
        ("pracmln", "---\n\nP(A", "3:4: .*ends too early"),
        ("pracmln", "---\n\nS(A)", "3:1: predicate S is not declared"),
    ],
)
def test_bad_evidence(dialect, text, message):
    with pytest.raises(MLNError, match=f"^<evidence>:{message}"):
        MLN.parse(PQR).check(Database.parse(text, dialect=dialect))


def test_learning_from_separate_worlds_and_using_the_result(pymln, write):
    write(
        {
            "names.mln": "P(t)\nQ(t)",
            "m.mln": '#include "names.mln"\n0 P(x) <=> Q(x)\n#fixweight\nlog(1) P(x)',
            "train.db": "P(A)\nQ(A)\n---\nt = {A}\n---\nP(A)\nQ(A)\n---\nP(A)\n---\n",
            "test.db": "Q(A)",
        }
    )
    assert pymln("learnwts -dialect pracmln -i m.mln -t train.db -ne P -noPrior -noAddUnitClauses -o l.mln").code == 0
    assert MLN.load("l.mln").weights() == pytest.approx({"{P(x) <=> Q(x)}": log(3), "P(x)": 0}, abs=1e-2)
    explained = pymln("explain -dialect pracmln -i l.mln -e test.db -atom P(A)").out
    assert "+1.09" in explained and "{P(A) <=> Q(A)}" in explained
    assert "Formulas: 2" in pymln("check -dialect pracmln -i m.mln -e test.db -q P").out


def test_a_query_file_of_tuffys(pymln, write):
    write({"m.mln": "P(t)\n2 P(x)", "e.db": '0.5 P("A")', "q.db": 'P("A")'})
    assert pymln("infer -dialect tuffy -i m.mln -e e.db -f q.db -r out").code == 0
    assert Path("out").read_text() == "P(A) 0.880797\n"
