"""Soft evidence, against the oracle's worlds with each one's weight multiplied as the manual says."""

import random
from dataclasses import replace
from math import exp, log

import numpy as np
import pandas as pd
import pytest
from oracle import Atom, atom_text
from random_models import random_problem

from pymln import MLN, Database, MLNError
from pymln.stream import IncrementalLearner

MOST_UNKNOWN_ATOMS = 13
MODEL = MLN.parse("class = {X, Y, Z, W}\nP(t)\nQ(t)\nRain\nKind(t, class!)")


def softened(seed):
    """The oracle's problem, with its worlds weighed anew, and the text of the evidence."""
    problem, rng = random_problem(seed), random.Random(seed)
    lines, factors, unknown = [], {}, []
    for name in rng.sample(list(problem.model.predicates), min(2, len(problem.model.predicates))):
        atoms = {atom_text(name, args): Atom(name, args) for args in problem.grounding.tuples(name)}
        if blocks := problem.grounding.blocks(name):
            block = rng.choice(blocks)
            if any(problem.stated.get(atom) for atom in block):
                continue
            possible = [atom for atom in block if problem.stated.get(atom) is None]
            stated = {atom: rng.uniform(0.01, 0.99) / len(block) for atom in possible if rng.random() < 0.6}
            others = [atom for atom in possible if atom not in stated] if stated else []
            factors |= stated | {atom: (1 - sum(stated.values())) / len(others) for atom in others}
            unknown += [atoms[atom] for atom in (*stated, *others)]
        else:
            stated = {atom: rng.uniform(0.01, 0.99) for atom in rng.sample(list(atoms), min(2, len(atoms)))}
            factors |= {atom: p / (1 - p) for atom, p in stated.items()}
            unknown += [atoms[atom] for atom in stated]
        lines += [rng.choice([f"{p} {atom}", f"{1 - p} !{atom}"]) for atom, p in stated.items()]
    text = str(problem.evidence) + "\n".join(lines)
    facts = problem.evidence.facts + [(atom, None) for atom in unknown]
    problem = replace(problem, evidence=replace(problem.evidence, facts=facts))
    if len(problem.values) - len(problem.known) > MOST_UNKNOWN_ATOMS or not problem.is_satisfiable:
        return softened(seed + 1000)
    for atom, factor in factors.items():
        problem.worlds.log_weights += log(factor) * problem.worlds.truth[atom]
    return problem, text


@pytest.mark.parametrize("seed", range(150))
def test_random_models(seed, tmp_path):
    problem, text = softened(seed)
    print(problem.model, text, problem.options)
    mln, evidence = MLN.parse(str(problem.model)), Database.parse(text)
    evidence.save(tmp_path / "saved.db")
    for result in (
        mln.infer(evidence, **problem.options),
        mln.ground(Database.load(tmp_path / "saved.db"), **problem.options).infer(),
    ):
        assert dict(result) == pytest.approx(problem.marginals(), abs=2e-6)
    for lazy in (False, True):
        world = dict(mln.map(evidence, **problem.options, lazy=lazy))
        assert problem.best_log_weight(given=world) == pytest.approx(problem.best_log_weight(), abs=1e-6)


def chances(evidence, query="P,Rain", model=MODEL):
    return dict(model.infer(Database.parse(evidence) if isinstance(evidence, str) else evidence, query))


def kinds(evidence):
    return MODEL.infer(Database.parse(evidence), "Kind").array("Kind")[0].tolist()


def test_without_formulas_the_stated_probabilities_come_back():
    found = chances("0.7 P(A)\n0.7 !P(B)\n1 P(C)\n0 P(D)\n0 !P(E)\n1e-30 P(F)\n.25 Rain")
    assert found == pytest.approx({"P(A)": 0.7, "P(B)": 0.3, "P(F)": 1e-30, "Rain": 0.25}, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ("0.7 Kind(A, X)", [0.7, 0.1, 0.1, 0.1]),
        ("0.7 Kind(A, X)\n0.3 Kind(A, Y)", [0.7, 0.3, 0, 0]),
        ("0.6 !Kind(A, X)\n0 Kind(A, Y)\n?Kind(A, Z)", [0.4, 0, 0.3, 0.3]),
        ("!Kind(A, Y)\n0.4 Kind(A, X)", [0.4, 0, 0.3, 0.3]),
        ("0.2 Kind(A, X) 0.1 Kind(A, Y) 0.1 Kind(A, Z) 0.1 Kind(A, W)", [0.4, 0.2, 0.2, 0.2]),
        ("0.34 Kind(A, X)\n0.34 Kind(A, Y)\n0.33 Kind(A, Z)", [34 / 101, 34 / 101, 33 / 101, 0]),
        ("0.9 Kind(A, X)\n0.5 Kind(A, Y)\n0.1 Kind(A, X)", [0.1, 0.5, 0.2, 0.2]),
        ("0.7 Kind(A, X)\nKind(A, Y)", [0, 1, 0, 0]),
        ("Kind(A, X)\n0.7 Kind(A, X)", [0.7, 0.1, 0.1, 0.1]),
        ("0.6 Kind(A, X)\nKind(B, Later)", [0.6, 0.1, 0.1, 0.1, 0.1]),
    ],
)
def test_blocks(evidence, expected):
    assert kinds(evidence) == pytest.approx(expected)


def test_blocks_with_no_or_several_other_arguments():
    mln = MLN.parse("s = {A, B}\nt = {C, D}\nPair(s!, t!)\nAt(s, t!, s)")
    found = chances("0.4 Pair(B, C)\n0.9 At(A, D, B)", "Pair; At(A, x, B)", mln)
    others = {"Pair(A,C)": 0.2, "Pair(A,D)": 0.2, "Pair(B,D)": 0.2, "At(A,C,B)": 0.1}
    assert found == pytest.approx({"Pair(B,C)": 0.4, "At(A,D,B)": 0.9, **others})


def test_soft_atoms_close_their_predicate_and_stay_unknown():
    mln = MODEL.with_formulas("t = {A, B}", "P(x) <=> Q(x).")
    assert chances("0.7 P(A)", "Q", mln) == pytest.approx({"Q(A)": 0.7, "Q(B)": 0})
    mln = MODEL.with_formulas("Kind(x, Y) <=> Q(x).")
    assert chances("0.7 Kind(A, X)", "Q", mln) == pytest.approx({"Q(A)": 0.1})


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["P(B)", "0.7 P(A)", "!P(A)"], 0),
        (["0.2 P(B)", "P(A)", "0.7 P(A)"], 0.7),
        (["0.7 P(007)", "0.2 P(A)", "0.2 P(7)", "0.6 P(A)"], 0.6),
        (["0.7 P(A)", "?P(A)"], 0.5),
        (["P(B)", "0 P(A)", "P(A)"], 1),
    ],
)
def test_the_later_statement_wins(lines, expected):
    whole = Database.parse("\n".join(lines))
    for evidence in (whole, Database.parse("\n".join(whole)), sum(map(Database.parse, lines), Database())):
        assert MODEL.infer(evidence, "P")["P(A)"] == pytest.approx(expected)


def test_two_probabilities_for_one_atom_get_a_warning(caplog):
    chances("0.7 P(A)\n0.3 !P(A)")
    assert not caplog.text
    chances("0.7 P(A)\n0.3 P(A)")
    assert "<evidence>:2:1: P(A) has another probability earlier" in caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        [(1, 0.7), (2, 1), (3, 0)],
        np.array([[1, 0.7], [2, 1], [3, 0]]),
        pd.DataFrame({"id": [1, 2, 3], "p": np.array([0.7, 1, 0], np.float32)}),
    ],
    ids=["rows", "array", "frame"],
)
def test_tables(rows):
    result = MODEL.infer(Database.from_tables({"~P": rows, "~Rain": [0.1]}), "P,Rain")
    assert [*result.array("P"), result["Rain"]] == pytest.approx([0.7, 1, 0, 0.1])


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ("1.5 P(A)", ":1:1: a probability must be from 0 to 1"),
        ("P(B)\n-0.5 P(A)", ":2:1: a probability must be from 0 to 1"),
        ("0,7 P(A)", "with a decimal point"),
        ("70% P(A)", "with a decimal point"),
        ("0.7::P(A)", "with a decimal point and a blank"),
        ("0.7 ?P(A)", "drop the ?"),
        ("0.7 P(A) 3", "ends too early"),
        ("0.7 A = boss(B)", "unexpected"),
        ("0.7 Rains", "Rains is not declared; did you mean Rain"),
        ("0.7 P(A, B)", "P takes 1 argument, not 2"),
        ("0.7 P(A)\nP(A, B)", ":2:1: P has 1 argument earlier, but 2 here"),
        ("0.7 P(A)\nP(B) 3", "has a number after it"),
        ("Size(A) 2\n0.7 Size(B)", ":2:1: Size is real-valued"),
        ("0.7 isReturnValueOfboss(A, B)", "a function's table"),
        ("0.7 Kind(A, X)\n0.31 Kind(A, Y)", r":2:1: .* Kind\(A,Y\) .* add up to 1.01"),
        ("Kind(A, X)\n0.3 Kind(A, Y)", "add up to 1.3"),
        ({"~P": [("A", 0.5), ("B", float("nan"))]}, "row 2 of ~P must end in a probability from 0 to 1, not nan"),
        ({"~P": [("A", 70)]}, "not 70"),
        ({"~P": ["A"]}, "not 'A'"),
        ({"~P": [()]}, "must end in a probability"),
        ({"~P": [0.5]}, "P takes 1 argument, not 0, besides the probability"),
        ({"~!P": [("A", 0.5)]}, "not a predicate name"),
    ],
)
def test_bad_input(evidence, message):
    mln = MODEL.with_formulas("Size(t)", "t boss(t)", "1 Q(x) * Size(x)")
    for call in (lambda db: mln.infer(db, "P"), mln.check):
        with pytest.raises(MLNError, match=message):
            call(Database.parse(evidence) if isinstance(evidence, str) else Database.from_tables(evidence))


def test_explanations_counts_and_checks_speak_only_of_what_the_user_wrote():
    mln, evidence = MODEL.with_formulas("1 P(x) => Q(x)"), Database.parse("0.8 P(A)\n!Q(A)\n!Q(B)")
    pushes = {push.formula: push.log_odds for push in mln.explain(evidence, "P(A)").pushes}
    assert pushes == pytest.approx({"soft evidence on P(A)": log(4), "P(A) => Q(A)": -1})
    ground = mln.ground(evidence, "P")
    assert list(ground.expected_counts()) == ["P(x) => Q(x)"]
    assert ground.with_weights({"P(x) => Q(x)": 0}).infer()["P(A)"] == pytest.approx(0.8)
    for report in (mln.check(evidence), mln.check(evidence, "P")):
        assert report.summary[0].startswith("Predicates: 4. Functions: 0. Formulas: 1 ")
        assert (report.summary[2], report.warnings) == ("Evidence: P 1, Q 2.", [])


def test_a_what_if_conditions_on_soft_evidence():
    ground = MODEL.ground(Database.parse("0.7 Kind(A, X)\n0.2 P(A)"), "Kind,P")
    what_if = ground.given(Database.parse("!Kind(A, Y)\nP(A)"))
    assert what_if.infer()["Kind(A,X)"] == pytest.approx(0.7 / 0.9)
    assert exp(what_if.log_partition().value - ground.log_partition().value) == pytest.approx(0.9 * 0.2)


def test_soft_statements_in_a_what_if_count_as_they_would_in_the_evidence(caplog):
    first, more = Database.parse("0.7 Kind(A, X)\n0.6 Q(B)"), Database.parse("0.2 Kind(A, Y)\n0.9 P(A)\n0.1 Q(B)")
    what_if = MODEL.ground(first, "P,Q,Kind").given(more)
    assert not caplog.records
    assert dict(what_if.infer()) == pytest.approx(chances(first + more, "P,Q,Kind"))
    assert what_if.infer().array("Kind")[0].tolist() == pytest.approx([0.7, 0.2, 0.05, 0.05])


@pytest.mark.parametrize("also", ["", "Q(New)", "0.5 Rain"], ids=["conditioned", "new constant", "soft"])
def test_a_what_if_is_an_observation_on_every_route(also, caplog):
    """It overrules the only soft statement of P, and leaves the odds of X against Z as they were."""
    mln = MODEL.with_formulas("1 P(x) => Q(x)")
    start = mln.ground(Database.parse("0.2 P(A)\n0.6 Q(A)\n0.7 Kind(A, X)"), "P,Q,Kind,Rain")
    ground = start.with_weights({"P(x) => Q(x)": 2})
    what_if = ground.given(Database.parse("P(A) !Kind(A, Y)")).given(Database.parse(also))
    odds = 1.5 * exp(2)
    result = what_if.infer()
    for atom, chance in {"Q(A)": odds / (1 + odds), "Kind(A,X)": 0.7 / 0.9}.items():
        found = [result[atom], result.explain(atom).probability, what_if.explain(atom).probability]
        assert found == pytest.approx([chance] * 3)
    pushes = {push.formula: push.log_odds for push in what_if.explain("Q(A)").pushes}
    assert pushes == pytest.approx({"P(A) => Q(A)": 2, "soft evidence on Q(A)": log(1.5)})
    assert what_if.with_weights({"P(x) => Q(x)": 0}).infer()["Q(A)"] == pytest.approx(0.6)
    before = ground.given(Database.parse(also))
    gain = what_if.log_partition().value - before.log_partition().value
    assert exp(gain) == pytest.approx(before.infer()["P(A)"] * 0.9)
    assert not caplog.records


def test_included_evidence_can_be_soft(write):
    write({"model.mln": 'P(t)\n#include "facts.db"\n', "facts.db": "0.7 P(A)\n0.2 P(B)"})
    mln = MLN.load("model.mln")
    assert mln.constants("t") == ["A", "B"] and mln.check().summary[2] == "Evidence: P 2."
    assert chances("0.9 P(B)", "P", mln) == pytest.approx({"P(A)": 0.7, "P(B)": 0.9})


def test_learning_and_scoring_refuse_it_by_name():
    mln, data = MLN.parse("P(t)\nQ(t)\n1 P(x) => Q(x)"), Database.parse("Q(A)\nP(B)\n0.7 P(A)")
    result = mln.infer(data, "P")
    for call in (lambda db: mln.learn(db, "Q"), IncrementalLearner(mln, "Q").step, result.score):
        with pytest.raises(MLNError, match="<evidence>:3:1: P has soft evidence, which learning and scoring cannot"):
            call(data)
    assert (
        mln.learn(Database.parse("1 Q(A)\n0 P(A)"), "Q").weights()
        == mln.learn(Database.parse("Q(A) !P(A)"), "Q").weights()
    )


def test_with_query_evidence_a_block_has_only_its_listed_values():
    evidence = Database.parse("0.7 Kind(A, X)\n0.3 Kind(A, Y)\n0.4 Kind(B, X)\n0.1 Kind(B, Z)")
    expected = {"Kind(A,X)": 0.7, "Kind(A,Y)": 0.3, "Kind(B,X)": 0.8, "Kind(B,Z)": 0.2}
    assert dict(MODEL.infer(evidence, "Kind", query_evidence=True)) == pytest.approx(expected)
