"""Decisions, against trying every plan on every world."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax
from whole_worlds import WORLDS, evidence_text, model_text, random_facts, random_formula, random_rules

from pymln import MLN, Database, MLNError
from pymln.api.answering import plans

MARKETING = "Buys(person)\nOffer(person)\n-2:20 Buys(x)\n1.5 Offer(x) => Buys(x)\n"


def random_case(seed):
    """A model, evidence and actions, with the expected utility of every possible plan."""
    rng = random.Random(seed)
    rules = random_rules(rng, rng.randint(1, 3), hard_share=0.25)
    utilities = [(round(rng.uniform(-5, 5), 1), random_formula(rng, rng.randint(1, 3))) for _ in range(3)]
    facts = random_facts(rng, WORLDS.scores(rules), WORLDS.atoms, most=2)
    actions = rng.sample([atom for atom in WORLDS.atoms if atom not in facts], rng.randint(1, 5))
    scores, gains, expected = WORLDS.scores(rules, facts), WORLDS.scores(utilities), {}
    for plan in itertools.product((False, True), repeat=len(actions)):
        left = scores[chosen := WORLDS.agreeing(zip(actions, plan))]
        if left.max(initial=-np.inf) > -np.inf:
            expected[plan] = softmax(left) @ gains[chosen]
    mln = MLN.parse(model_text(rules) + "".join(f":{utility} {formula}\n" for utility, formula in utilities))
    return mln, Database.parse(evidence_text(facts)), actions, expected


@pytest.mark.parametrize("seed", range(40))
def test_the_best_plan(seed):
    mln, db, actions, expected = random_case(seed)
    decision = MLN.parse(str(mln)).decide(db, actions, open="P,Q,R,K")
    assert decision.proved and decision.stderr == 0
    assert decision.utility == pytest.approx(max(expected.values()))
    assert decision.utility == pytest.approx(expected[tuple(map(decision.plan.get, actions))])


@pytest.mark.parametrize("seed", range(15))
def test_a_search_gives_a_possible_plan_and_its_utility(seed, monkeypatch):
    monkeypatch.setattr(plans, "FEW_PLANS", 0)
    mln, db, actions, expected = random_case(seed)
    decision = mln.decide(db, actions, open="P,Q,R,K")
    assert not decision.proved and "not proved" in decision.summary()
    assert decision.utility == pytest.approx(expected[tuple(map(decision.plan.get, actions))])


def test_independent_actions_are_proved_however_many():
    mln = MLN.parse(f"person = {{1, ..., 3000}}\n{MARKETING}Far(person)\n:-1 Offer(x)\n:-9 Offer(x) ^ Far(x)")
    decision = mln.decide(Database.parse("Far(7)"), "Offer")
    assert decision.proved and [action for action, taken in decision.plan.items() if not taken] == ["Offer(7)"]
    assert decision.utility == pytest.approx(2999 * (20 * expit(-0.5) - 1) + 20 * expit(-2))


def test_a_search_swaps_actions_that_exclude_each_other():
    worth = "".join(f":{number % 11 + number / 100} Do({number})\n" for number in range(1, 21))
    decision = MLN.parse(f"Do(job)\nDo(x) ^ Do(y) => x = y.\n{worth}").decide(None, "Do")
    assert not decision.proved and decision.utility == pytest.approx(10.1)


def test_sampled_utilities_prove_nothing():
    mln = MLN.parse(f"person = {{A, B}}\n{MARKETING}0.5 Buys(x) => Buys(y)\n:-1 Offer(x)")
    exact, sampled = mln.decide(None, "Offer"), mln.decide(None, "Offer", exact_width=0, sampler="gibbs")
    assert not sampled.proved and sampled.plan == exact.plan
    assert 0 < abs(sampled.utility - exact.utility) < 4 * sampled.stderr


def test_the_command(pymln, write):
    write({"m.mln": f"person = {{A}}\n{MARKETING}:-1 Offer(x)"})
    assert "1 of 1 action taken" in pymln("infer -i m.mln -q Offer -r out -decision").out
    assert Path("out").read_text() == f"Max. Utility: {20 * expit(-0.5) - 1:.10g}\nOffer(A) 1\n"
    assert "-decision cannot be combined with -m" in pymln("infer -i m.mln -q Offer -r out -decision -m").err


def test_utilities_do_not_bear_on_probabilities():
    assert MLN.parse("t = {A}\nP(t)\nQ(t)\n-2:20 P(x)\n:-5 Q(x).").infer(None, "P,Q") == pytest.approx(
        {"P(A)": expit(-2), "Q(A)": 1}
    )


@pytest.mark.parametrize(
    ("formulas", "query", "message"),
    [
        ("1 P(x)", "P", "needs a formula with a utility"),
        (":1 P(x)", "P(A) v Q(A)", "is not an action"),
        (":1 P(x)\nP(x) v Q(x).\n!P(x) v Q(x).\nP(x) v !Q(x).\n!P(x) v !Q(x).", "P", "hard formulas"),
    ],
)
def test_refusals(formulas, query, message):
    with pytest.raises(MLNError, match=message):
        MLN.parse(f"t = {{A}}\nP(t)\nQ(t)\n{formulas}").decide(None, query)
