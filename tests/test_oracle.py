"""The oracle against answers worked out on paper, and the generator's reach."""

import math
import re

import pytest
from oracle import (
    Atom,
    Binary,
    Call,
    Evidence,
    Model,
    Not,
    Problem,
    Quantified,
    Rule,
    Variable,
    conditional_log_likelihood,
    items_of,
    pseudo_log_likelihood,
)
from random_models import random_problem, random_training_set

x, y = Variable("x", "thing"), Variable("y", "thing")
Px, Qx, Rx, Sx = (Atom(name, (x,)) for name in "PQRS")


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


def facts(**values):
    """`P_A=True` states `P(A)`."""
    return [(Atom(key.split("_")[0], tuple(key.split("_")[1:])), value) for key, value in values.items()]


def model_of(*rules, **declarations):
    return Model({"thing": ["A", "B"]}, {"P": ("thing",), "Q": ("thing",)}, list(rules), **declarations)


@pytest.mark.parametrize(
    ("rule", "weights", "conjunctions"),
    [
        (Rule(3, Binary("=>", Px, Binary("^", Px, Qx))), [1.5, 1.5], 0),
        (Rule(2, Binary("^", Px, Atom("Q", (y,)))), [2], 1),
        (Rule(3, Binary("^", Binary("^", Px, Not(Qx)), Binary("v", Rx, Sx))), [1.5, 1.5], 1),
        (Rule(4, Binary("<=>", Binary("<=>", Px, Qx), Rx)), [4 / 6] * 6, 0),
        (Rule(4, Quantified("EXIST", (x,), Binary("^", Px, Qx))), [1] * 4, 0),
        (Rule(None, Binary("^", Px, Qx)), [None, None], 0),
    ],
    ids=str,
)
def test_weights_are_divided_over_items(rule, weights, conjunctions):
    items = items_of(rule, {"thing": ["A", "B"]})
    assert [item.weight for item in items] == weights
    assert sum(item.is_conjunction for item in items) == conjunctions


def test_each_existential_disjunct_has_its_own_universal_variable():
    rule = Rule(None, Quantified("EXIST", (x,), Quantified("FORALL", (y,), Atom("R", (x, y)))))
    model = Model({"thing": ["A", "B"]}, {"R": ("thing", "thing")}, [rule])
    problem = Problem(model, Evidence(facts(R_A_A=False)), ["R"])
    assert problem.marginals() == pytest.approx({"R(A,B)": 0.5, "R(B,A)": 1, "R(B,B)": 1})


def test_a_missing_function_value_drops_the_grounding():
    model = model_of(Rule(1.5, Atom("P", (Call("f", (x,)),))), functions={"f": ("thing", "thing")})
    problem = Problem(model, Evidence(function_values={Call("f", ("A",)): "B"}), ["P"])
    assert problem.marginals() == pytest.approx({"P(A)": 0.5, "P(B)": sigmoid(1.5)})


def test_a_numeric_atom_adds_its_variables_and_a_missing_value_counts_nothing():
    model = model_of(Rule(2, Atom("P", ("A",)), Atom("Num", (y,)), 0.9), numerics={"Num": ("thing",)})
    problem = Problem(model, Evidence(numbers={Atom("Num", ("B",)): 0.4}), ["P"])
    assert problem.marginals() == pytest.approx({"P(A)": sigmoid(-2 * 0.5**2), "P(B)": 0.5})


def test_a_hard_clause_is_skipped_only_if_the_evidence_alone_falsifies_it():
    skipped = Problem(model_of(Rule(None, Px), Rule(-1, Px)), Evidence(facts(P_A=False)), ["P"])
    assert skipped.marginals() == {"P(B)": 1}
    assert skipped.log_weight(["P(B)"]) == skipped.best_log_weight() == -1
    assert skipped.log_weight([]) == -math.inf
    assert not Problem(model_of(Rule(None, Px), Rule(None, Not(Px))), Evidence(), ["P"]).is_satisfiable


def test_likelihoods_of_independent_atoms():
    model, training = model_of(Rule(1.5, Binary("=>", Px, Qx))), Evidence(facts(P_A=True, Q_A=True))
    of_q = math.log(sigmoid(1.5)) + math.log(0.5)
    of_p = math.log(0.5) + math.log(sigmoid(1.5))
    assert conditional_log_likelihood(model, training, ["Q"]) == pytest.approx(of_q)
    assert pseudo_log_likelihood(model, training, ["P", "Q"]) == pytest.approx(of_p / 2 + of_q / 2)


def test_every_atom_of_a_block_contributes_the_probability_of_its_value():
    model, training = model_of(Rule(1, Atom("P", ("A",))), blocks={"P": {0}}), Evidence(facts(P_A=True))
    assert conditional_log_likelihood(model, training, ["P"]) == pytest.approx(math.log(sigmoid(1)))
    assert pseudo_log_likelihood(model, training, ["P"]) == pytest.approx(math.log(sigmoid(1)))


@pytest.mark.parametrize("seed", range(20))
def test_random_training_worlds_are_possible(seed):
    training_set = random_training_set(seed)
    assert -math.inf < conditional_log_likelihood(*training_set) <= 0
    assert -math.inf < pseudo_log_likelihood(*training_set) <= 0


CONSTRUCTS = {
    "equivalence": r"<=>",
    "nested quantifiers": r"EXIST [^()\n]*\(?FORALL",
    "block of two marked arguments": r"!,.*!\)",
    "function": r"\(f\(",
    "inequality": r"!=",
    "comparison": r" [<>]=? ",
    "arithmetic": r"\w [-+*/%] \d",
    "arithmetic guard": r"\(\w = \w [-+*/%] \d\)|\(\w \+ 1 <= \w\)",
    "plus": r"\+[a-z]",
    "star": r"\*[PQRS]",
    "brackets": r"\[[!(PQRS]",
    "no arguments": r"Rain",
    "single constant": r"\{\w+\}",
    "real value": r"\* Num",
    "squared distance": r"\* \(Num",
    "unknown evidence": r"\n\?",
    "closed": r"'closed': \['",
    "open": r"'open': \['",
}


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_random_problems_use(construct):
    assert sum(bool(re.search(CONSTRUCTS[construct], str(random_problem(seed)))) for seed in range(400)) >= 3


def test_random_problems_include_hard_clauses_that_the_evidence_falsifies():
    assert sum(bool(random_problem(seed).worlds.skipped) for seed in range(400)) >= 10
