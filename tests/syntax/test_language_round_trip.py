"""A model that is written and read again has the same distribution."""

import re

import pytest
from random_models import random_problem, random_training_set

from pymln import MLN, Database


@pytest.mark.parametrize("seed", range(100))
def test_model_text(seed):
    problem = random_problem(seed)
    for mln in read_again(MLN.parse(str(problem.model))):
        result = mln.infer(Database.parse(str(problem.evidence)), **problem.options)
        assert dict(result) == pytest.approx(problem.marginals(), abs=2e-6)


def read_again(mln):
    """With the comments that name its formulas, and as Alchemy sees it."""
    return MLN.parse(str(mln)), MLN.parse(re.sub("(?m)^//.*", "", str(mln)))


@pytest.mark.parametrize("seed", range(60))
def test_learned_model_text(seed):
    model, training, predicted = random_training_set(seed)
    learned = MLN.parse(str(model)).learn(Database.parse(str(training)), predicted, iterations=3)
    lines = str(training).splitlines()
    evidence = Database.parse("\n".join("?" + x.lstrip("!") if is_about(x, predicted) else x for x in lines))
    expected = dict(learned.infer(evidence, predicted))
    for mln in read_again(learned):
        assert dict(mln.infer(evidence, predicted)) == pytest.approx(expected, abs=1e-4)


def is_about(line, predicates):
    return line.lstrip("!").partition("(")[0] in predicates


@pytest.mark.parametrize(
    ("formula", "written"),
    [
        ("2. P(x) ^ Q(x)", "// 2  P(x) ^ Q(x)\n-2.  !P(a1) v !Q(a1)"),
        ("3. P(x) => Q(x) ^ N(y)", "1.5.  !P(a1) v Q(a1)\n1.5.  !P(a1) v N(a2)"),
        ("P(x) ^ Q(x).", "// P(x) ^ Q(x).\nP(a1).\nQ(a1)."),
        ("1. P(+x)", "// 1  P(A)\n1.  P(A)\n\n// 1  P(B)\n1.  P(B)"),
        ("P(+x) ^ x != B.", "\nP(+x) ^ !(+x = B)."),
        # The spellings that Alchemy reads rightly:
        ("1. x >= 2 => N(x)", "1.  N(a1) v (a1 < 2)"),
        ("1. 1 < x => N(x)", "1.  N(a1) v !(a1 > 1)"),
        ("1. P(f(x)) => Q(x)", "1.  !isReturnValueOff(a1,a2) v !P(a1) v Q(a2)"),
        ("1. [!!P(t) <=> Q(t)]", "1.  [P(a1) <=> Q(a1)]"),
        ("1. [!(!P(x) <=> Q(x))]", "1.  [!P(a1) ^ !Q(a1) v Q(a1) ^ P(a1)]"),
        ("1. !(FORALL y !P(y))", "1.  EXIST a1 P(a1)"),
        ("1. EXIST v P(v) ^ Q(v)", "1.  EXIST a1 (P(a1) ^ Q(a1))"),
        ("a1 = {K}\n1. P(x)", "1.  P(a2)"),
    ],
)
def test_layout_of_a_learned_model(formula, written):
    mln = MLN.parse(f"t = {{A, B}}\nn = {{1, 2}}\nP(t)\nQ(t)\nN(n)\nt f(t)\n{formula}")
    text = str(mln.learn(Database.parse("P(A) P(B) Q(A) Q(B)"), "N", unit_clauses=False))
    assert text.endswith(written + "\n")
    assert MLN.parse(text).weights()


def test_a_learned_model_keeps_declared_constants_but_not_those_of_training():
    learned = MLN.parse("t = {A}\nn = {1, ..., 5}\nP(t, n)").learn(Database.parse("P(Trained, 9)"), "P")
    assert str(learned).startswith("//type declarations\nt = {A}\nn = {1, ..., 5}\n\n//predicate declarations\n")


def test_utilities_are_not_lost():
    text = str(MLN.parse("t = {A}\nP(t)\n-2:20 P(x)"))
    assert text.endswith("-2.0  P(x)\n\n:20.0  P(x)\n")
    assert str(MLN.parse(text)) == text
