"""Explanations, against closed forms and against brute force."""

from math import exp

import numpy as np
import pytest
from random_models import random_problem

from pymln import MLN, Database, MLNError

DECLARATIONS = "t = {A, B}\nc = {Red, Green, Blue}\nP(t)\nQ(t)\nR(t, t)\nHas(t, c!)\nL(t)\n"


def explained(formulas, evidence, atom, **options):
    explanation = MLN.parse(DECLARATIONS + formulas).explain(Database.parse(evidence), atom, **options)
    return {push.formula: push.log_odds for push in explanation.pushes + explanation.hard}


@pytest.mark.parametrize(
    ("formulas", "evidence", "atom", "pushes"),
    [
        ("1.5 P(x) => Q(x)\n-2 Q(x)", "P(A)", "Q(A)", {"Q(A)": -2, "P(A) => Q(A)": 1.5}),
        ("1.5 P(x) => Q(x)", "P(A)", "Q(B)", {}),
        ("1 P(x) => Q(x)", "", "Q(A)", {"P(A) => Q(A)": (1 + exp(1)) / (1 + 3 * exp(1))}),
        ("3 P(x) <=> Q(x)", "!P(A)", "Q(A)", {"P(A) <=> Q(A)": -1.5}),
        ("2 P(x) ^ Q(y)", "P(A) P(B)", "Q(A)", {"P(A) ^ Q(A)": 2, "P(B) ^ Q(A)": 2}),
        ("1 Q(A)\n2 Q(B)\n4 R(+x, y) => Q(y)", "R(A, B)", "Q(B)", {"R(A,B) => Q(B)": 4, "Q(B)": 2}),
        ("2 P(x) => EXIST y R(x, y)", "P(A) !R(A, B)", "R(A,A)", {"P(A) => (EXIST y R(A,y))": 2}),
        ("2 FORALL y Q(y)", "", "Q(A)", {"FORALL y Q(y)": 2}),
        ("2 Q(x) * L(x)", "L(A) -0.25\nL(B) 9", "Q(A)", {"Q(A) * L(A)": -0.5}),
        ("1 Has(x, Red)\n3 Has(x, Blue)", "", "Has(A,Red)", {"Has(A,Blue)": -1.5, "Has(A,Red)": 1}),
        ("P(x) => Q(x).", "", "Q(A)", {"P(A) => Q(A)": 1 / 3}),
        ("P(x) => Q(x).", "", "P(A)", {"P(A) => Q(A)": -1 / 3}),
        ("P(x) => Q(x).\n-1 Q(x)", "P(A)", "Q(A)", {"Q(A)": -1, "P(A) => Q(A)": 1}),
    ],
)
def test_closed_forms(formulas, evidence, atom, pushes):
    found = explained(formulas, evidence, atom)
    assert found == pytest.approx(pushes)
    assert list(found) == list(pushes)


def soft_log_weights(problem, values):
    truth, total = problem.worlds.truth | values, np.zeros(len(problem.worlds.log_weights))
    for item in (item for item in problem.grounding.items if item.weight is not None):
        literals = [(atom if isinstance(atom, bool) else truth[atom]) == sign for sign, atom in item.literals]
        combine = np.all if item.is_conjunction else np.any
        total += item.weight * combine(np.broadcast_arrays(*literals), axis=0)
    return total


@pytest.mark.parametrize("seed", range(120))
def test_pushes_add_up_to_the_expected_gain_in_log_weight(seed):
    problem = random_problem(seed)
    mln, evidence = MLN.parse(str(problem.model)), Database.parse(str(problem.evidence))
    chance = np.exp(problem.worlds.log_weights - np.logaddexp.reduce(problem.worlds.log_weights))
    for atom in problem.listed_atoms[:2]:
        explanation = mln.explain(evidence, atom, **problem.options)
        assert explanation.probability == pytest.approx(problem.marginals()[atom], abs=2e-6)
        block = next((block for block in problem.unknown_blocks if atom in block), [atom, None])
        gain = 0
        if atom not in problem.known and len(block) > 1:
            given = {true: soft_log_weights(problem, {each: each == true for each in block}) for true in block}
            gain = chance @ (given.pop(atom) - np.mean(list(given.values()), axis=0))
        assert sum(push.log_odds for push in explanation.pushes) == pytest.approx(gain, abs=1e-4)


@pytest.mark.parametrize("atom", ["Q", "Q(x)", "Q(A), Q(B)", "!Q(A)", ""])
def test_only_one_ground_atom_can_be_explained(atom):
    with pytest.raises(MLNError, match="name one ground atom"):
        explained("", "", atom, query="P")


def test_the_command(write, pymln):
    write({"m.mln": DECLARATIONS + "1.5 P(x) => Q(x)\n-2 Q(x)\n0.5 Q(A)\nR(x, x) => Q(x).", "e.db": "P(A) !Q(B)"})
    assert pymln("explain -i m.mln -e e.db -q Q -r out -ms -atom 'Q(A)' -top 1").out == (
        "Q(A) has probability 0.666667 with P closed.\n\n"
        "  log-odds  ground formula\n"
        "   -2.0000  Q(A)    (m.mln:9:1)\n"
        "   +2.0000  2 others\n\n"
        "       forces it  hard formula\n"
        "     true  33.3%  R(A,A) => Q(A).    (m.mln:11:1)\n"
    )
    assert (
        pymln("explain -i m.mln -e e.db -atom 'Q(B)'").out
        == "Q(B) has probability 0 with P closed. The evidence settles it.\n"
    )


def test_an_atom_that_a_limit_rules_out_names_the_formula():
    mln = MLN.parse("t = {1, ..., 1000}\nSame(t, t)\nNear(t, t)\nSame(x, y) => Near(x, y).")
    ground = mln.ground(Database.parse("Near(1, 2) !Same(1, 3)"), "Same")
    assert ground.explain("Same(1, 4)").note == "A hard formula rules it out: see <model>:4:1."
    assert ground.explain("Same(1, 3)").note == "The evidence settles it."
