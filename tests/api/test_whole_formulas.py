"""Formulas in braces, against evaluating them in every world."""

import random

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax
from whole_worlds import (
    CONSTANTS,
    DECLARATIONS,
    KINDS,
    WORLDS,
    evidence_text,
    model_text,
    random_facts,
    random_formula,
    random_rules,
)

from pymln import MLN, Database, MLNError

BOOLEANS = [name for name in WORLDS.atoms if name[0] != "K"]
VARIABLES = [[name] for name in BOOLEANS] + [[f"K({name},{kind})" for kind in KINDS] for name in CONSTANTS]


def neighbours(variable, value):
    """For each world, the one that differs from it at most in giving the variable this value."""
    others = np.array([column for name, column in WORLDS.atoms.items() if name not in variable])
    key = (1 << np.arange(len(others))) @ others
    chosen = np.flatnonzero(WORLDS.atoms[value] if value else ~WORLDS.atoms[variable[0]])
    return chosen[np.argsort(key[chosen])][np.searchsorted(np.sort(key[chosen]), key)]


NEIGHBOURS = [np.array([neighbours(each, value) for value in each + [None] * (len(each) == 1)]) for each in VARIABLES]


@pytest.mark.parametrize("seed", range(40))
def test_inference(seed):
    rng = random.Random(seed)
    rules = random_rules(rng)
    facts = random_facts(rng, WORLDS.scores(rules), WORLDS.atoms)
    scores, db = WORLDS.scores(rules, facts), Database.parse(evidence_text(facts))
    mln, chance = MLN.parse(str(MLN.parse(model_text(rules)))), softmax(scores)
    marginals, ground = mln.infer(db, "P,Q,R,K"), mln.ground(db, "P,Q,R,K")
    assert dict(marginals) == pytest.approx({name: chance @ WORLDS.atoms[name] for name in marginals})
    assert ground.log_partition().value == pytest.approx(logsumexp(scores))
    assert sum(ground.expected_counts().values()) == pytest.approx(
        sum(chance @ WORLDS.counts(formula) for weight, formula in rules if weight is not None)
    )
    for lazy in (False, True):
        assert scores[WORLDS.agreeing(mln.map(db, "P,Q,R,K", lazy=lazy))].max() == pytest.approx(scores.max())


@pytest.mark.parametrize("seed", range(20))
def test_explanations(seed):
    rng = random.Random(seed)
    rules, number = random_rules(rng, hard_share=0), rng.randrange(len(VARIABLES))
    scores = WORLDS.scores(rules)
    true, *others = scores[NEIGHBOURS[number]]
    explanation = MLN.parse(model_text(rules)).explain(None, VARIABLES[number][0])
    pushed = sum(push.log_odds for push in explanation.pushes)
    assert pushed == pytest.approx(softmax(scores) @ (true - np.mean(others, axis=0)), abs=1e-9)
    assert not explanation.hard and "subformula" not in explanation.text()


def pseudo_likelihood(scores, world):
    """A variable counts once for each of its atoms."""
    logs = [scores[world] - logsumexp(scores[each[:, world]]) for each in NEIGHBOURS]
    return np.dot(logs, list(map(len, VARIABLES)))


def likelihood_given_r(scores, world):
    given = {name: column[world] for name, column in WORLDS.atoms.items() if name[0] == "R"}
    return scores[world] - logsumexp(scores[WORLDS.agreeing(given)])


@pytest.mark.parametrize("generative", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_learning(seed, generative):
    rng = random.Random(seed)
    hard = [rule for rule in random_rules(rng, 1, hard_share=0.4) if rule[0] is None]
    formulas, allowed = [random_formula(rng, size) for size in (3, 4)], WORLDS.scores(hard)
    counts, worlds = np.array(list(map(WORLDS.counts, formulas))), rng.choices(np.flatnonzero(allowed == 0), k=3)
    fit = pseudo_likelihood if generative else likelihood_given_r

    def loss(weights):
        return weights @ weights / 2 - sum(fit(allowed + weights @ counts, world) for world in worlds)

    data = [Database.parse(" ".join(name for name, column in WORLDS.atoms.items() if column[each])) for each in worlds]
    options = {"generative": generative, "equal_predicates": False, "prior_stddev": 1, "min_gain": 1e-12}
    mln = MLN.parse(model_text([*((0, formula) for formula in formulas), *hard]))
    learned = mln.learn(data, "P,Q,K" + ",R" * generative, unit_clauses=False, **options)
    for model in (learned, MLN.parse(str(learned))):
        assert list(model.weights()) == list(mln.weights())
        assert list(model.weights().values())[:2] == pytest.approx(minimize(loss, np.zeros(2)).x, abs=1e-3)


@pytest.mark.parametrize("generative", [False, True])
def test_each_copy_of_a_deep_template_learns_its_own_weight(generative):
    formula, data = "{{EXIST y (R(x, y) ^ Q(y) ^ K(x, {}))}}\n", Database.parse("R(A,B) Q(B) K(A,V) K(B,U)")
    models = (formula.format("+k"), "".join(map(formula.format, KINDS)))
    template, copies = (MLN.parse(DECLARATIONS + text).learn(data, "Q,K", generative=generative) for text in models)
    assert MLN.parse(str(template)).weights() == pytest.approx(copies.weights(), abs=1e-4)


def test_exist_over_a_conjunction_in_a_large_domain():
    mln = MLN.parse("t = {1, ..., 300}\nP(t)\nQ(t)\n-3 P(x)\n-3 Q(x)\n2 {EXIST y (P(y) ^ Q(y))}")
    both = expit(-3) ** 2
    none = (1 - both) ** 300
    expected, result = both / (1 - none + none * np.exp(-2)), mln.infer(None, "P(1) ^ Q(1)")
    assert result["P(1) ^ Q(1)"] == pytest.approx(expected, abs=4e-4)  # without the formula it is 0.0022


def test_a_long_formula():
    declarations, pairs = "t = {1, ..., 40}\nP(t)\nQ(t)\n", " v ".join(f"P({n}) ^ Q({n})" for n in range(1, 41))
    log_z = MLN.parse(f"{declarations}-9 {{{pairs}}}").ground().log_partition().value
    assert log_z == pytest.approx(np.log(3.0**40 + (4.0**40 - 3.0**40) * np.exp(-9)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("1 P(x) v {Q(x) ^ P(x)}", "braces go around the whole formula"),
        ("1 {P(x) <=> Q(f(x))}", "with a function must be a clause or a conjunction"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(MLNError, match=message):
        MLN.parse(f"P(t)\nQ(t)\nt f(t)\n{formula}")
