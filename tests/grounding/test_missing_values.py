"""A missing real value is 0 in a linear factor, and an error in any other where it could matter."""

import math
import random

import pytest

from pymln import MLN, Database, MLNError

DECLARATIONS = "t = {A, B, C}\nY(t)\nKnown(t)\nAge(t)\nPay(t)\nSim(t, t)\n"
LINEAR = [
    "Age(x)",
    "(Age(x) + Pay(x))",
    "(2 - Age(x) / 4)",
    "(3^2 * Age(x) - Sim(x, y) + 0.5)",
    "(Sim(x, y) - Sim(y, x))",
]
AGES = "Age(A) 20\nAge(B) 22\nPay(A) 1\nPay(B) 1\nPay(C) 1\nKnown(A)\nKnown(B)\n"
YOUNG = "0.1 Y(x) * (Age(x) = 20)"


@pytest.mark.parametrize("formula", ["Y(x)", "Y(x) ^ Y(y)", "(Known(x) => Y(x))"])
@pytest.mark.parametrize("factor", LINEAR)
def test_a_linear_factor_treats_a_missing_value_as_a_stated_zero(formula, factor):
    draw, mln = random.Random(formula + factor), MLN.parse(f"{DECLARATIONS}0.3 {formula} * {factor}")
    sparse, full = ["Known(A)"], ["Known(A)"]
    for name in mln.model.real_valued():
        atoms = [f"{name}({a})" for a in "ABC"] if name != "Sim" else [f"Sim({a},{b})" for a in "ABC" for b in "ABC"]
        values = {atom: round(draw.uniform(-1, 1), 2) for atom in draw.sample(atoms, len(atoms) * 2 // 3)}
        sparse += [f"{atom} {value}" for atom, value in values.items()]
        full += [f"{atom} {values.get(atom, 0)}" for atom in atoms]

    def answers(lines):
        ground, data = mln.ground(Database.parse("\n".join(lines)), "Y"), Database.parse("\n".join([*lines, "Y(B)"]))
        losses = [mln.learn(data, "Y", generative=g, iterations=0).learning.loss for g in (False, True)]
        pushes = sum(push.log_odds for push in ground.explain("Y(C)").pushes)
        return [*ground.infer().values(), ground.log_partition().value, pushes, *losses]

    assert answers(sparse) == pytest.approx(answers(full))


def test_a_sum_of_sparse_values_costs_only_what_is_listed():
    mln = MLN.parse("t = {1, ..., 200000}\nY(t)\nP(t, t)\nQ(t, t)\n1 Y(x) * (P(x, y) + Q(x, y))")
    result = mln.infer(Database.parse("P(1, 2) 0.5\nQ(1, 2) 0.25\nQ(1, 3) 1"), "Y")
    assert result["Y(1)"] == pytest.approx(1 / (1 + math.exp(-1.75)))


@pytest.mark.parametrize("factor", ["(Age(x) = 20)", "(Age(x)^2)", "(Pay(x) * Age(x))", "(Pay(x) + 1 / Age(x))"])
@pytest.mark.parametrize(
    ("method", "options"),
    [("infer", {}), ("map", {"lazy": True}), ("check", {}), ("learn", {}), ("learn", {"generative": True})],
)
def test_any_other_factor_names_the_atom(factor, method, options):
    mln = MLN.parse(f"{DECLARATIONS}0.1 Y(x) * {factor}")
    ages = AGES if "Pay" in factor else "Age(A) 20\nAge(B) 22"
    with pytest.raises(MLNError, match=r"^<model>:7:\d+: Age\(C\) has no value"):
        getattr(mln, method)(Database.parse(ages), "Y", **options)


@pytest.mark.parametrize(
    ("formula", "more", "log_z_needs_it"),
    [
        ("0.1 Known(x) ^ Y(x) * (Age(x) = 20)", "", False),
        (YOUNG, "!Y(C)", False),
        (YOUNG + "\nY(x) => Known(x).", "", False),
        (YOUNG, "Y(C)", True),
        ("0.1 (Known(x) => Y(x)) * (Age(x) = 20)", "", True),
        ("0.1 !Known(x) ^ Y(x) * (Age(x) = 20)\n" + YOUNG, "Y(C)", True),
    ],
)
def test_a_value_is_not_needed_where_the_formula_is_settled(formula, more, log_z_needs_it):
    mln, stated = MLN.parse(DECLARATIONS + formula), f"Age(A) 20\nAge(B) 22\nKnown(A) Known(B) {more}"
    ground = mln.ground(Database.parse(stated), "Y")
    assert ground.infer()["Y(B)"] == pytest.approx(1 / (1 + math.exp(0.4)))
    assert mln.check(Database.parse(stated), "Y").atoms
    if log_z_needs_it:
        with pytest.raises(MLNError, match=r"Age\(C\) has no value"):
            ground.log_partition()
    else:
        valued = mln.ground(Database.parse(stated + "\nAge(C) 99"), "Y")
        assert ground.log_partition().value == pytest.approx(valued.log_partition().value)


def test_check_counts_missing_values():
    def warnings(formula, query):
        return MLN.parse(DECLARATIONS + formula).check(Database.parse("Age(A) 1\nKnown(A)"), query).warnings

    count = "<model>:7:1: Age has no value for 2 of its 3 atoms"
    assert warnings("1 Y(x) * Age(x)", "Y") == [f"{count}, such as Age(B); they count as 0"]
    assert warnings("1 Y(x) * Age(x)", ()) == [f"{count}; they count as 0"]
    assert warnings(YOUNG, ()) == [f"{count}; this factor is not linear, so to need one is an error"]
    assert warnings("1 Known(x) ^ Y(x) * Age(x)", "Y") == []
