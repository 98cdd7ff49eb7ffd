import logging
import math

import numpy as np
import pytest
from oracle import conditional_log_likelihood, pseudo_log_likelihood
from random_models import random_training_set
from sklearn.linear_model import LogisticRegression

from pymln import MLN, Database, MLNError
from pymln.learning.generative.pseudo_likelihood import Conditionals

PLAIN = {"unit_clauses": False}


def learner_for(seed, **options):
    model, training, predicates = random_training_set(seed)
    print(model, training, predicates, sep="\n")
    learner = MLN.parse(str(model))._learner(Database.parse(str(training)), predicates, PLAIN | options)
    return learner, (model, training, predicates)


@pytest.mark.parametrize("seed", range(100))
def test_the_discriminative_loss_matches_brute_force(seed):
    learner, problem = learner_for(seed)
    objective = learner.objective()
    loss = objective.at(learner.prior().mean[objective.parameters]).value
    assert loss == pytest.approx(-conditional_log_likelihood(*problem), abs=1e-7)


@pytest.mark.parametrize("seed", range(150))
def test_the_generative_loss_matches_brute_force(seed):
    learner, problem = learner_for(seed, generative=True, equal_predicates=seed % 2 == 0)
    data = Conditionals.join([training.conditionals() for training in learner.trainings])
    loss = data.loss(learner.prior().mean)[0]
    assert loss == pytest.approx(-pseudo_log_likelihood(*problem, scaled=seed % 2 == 0), abs=1e-7)


@pytest.mark.parametrize("with_em", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_derivatives_match_finite_differences(seed, with_em):
    objective = learner_for(seed, with_em=with_em)[0].objective()
    theta, direction = np.random.default_rng(seed).normal(size=(2, len(objective.parameters)))
    here, (ahead, behind) = objective.at(theta), (objective.at(theta + h * direction) for h in (1e-4, -1e-4))
    assert here.gradient @ direction == pytest.approx((ahead.value - behind.value) / 2e-4, rel=1e-4, abs=1e-5)
    if not with_em:
        bend = (ahead.gradient - behind.gradient) / 2e-4
        np.testing.assert_allclose(here.times_hessian(direction), bend, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(25))
def test_the_generative_gradient_matches_finite_differences(seed):
    data = learner_for(seed, generative=True)[0].trainings[0].conditionals()
    theta, direction = np.random.default_rng(seed).normal(size=(2, data.counts.shape[1]))
    slope = (data.loss(theta + 1e-5 * direction)[0] - data.loss(theta - 1e-5 * direction)[0]) / 2e-5
    assert data.loss(theta)[1] @ (data.counts @ direction) == pytest.approx(slope, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize(
    "options",
    [{}, {"optimiser": "newton"}, {"optimiser": "perceptron"}, {"generative": True, "equal_predicates": False}],
    ids=str,
)
def test_logistic_regression_matches_scikit_learn(options):
    random = np.random.default_rng(0)
    flags, height = random.random((400, 3)) < 0.4, random.normal(size=400)
    features = np.column_stack([flags, height, np.ones(400)])
    label = random.random(400) < 1 / (1 + np.exp(-features @ [1.5, -1, 0.3, 0.8, -0.5]))
    reference = LogisticRegression(C=4, fit_intercept=False, tol=1e-10, max_iter=1000).fit(features, label).coef_[0]
    mln = MLN.parse("Has(row, flag)\nHeight(row)\nYes(row)\nHas(r, +f) ^ Yes(r)\nYes(r) * Height(r)")
    tables = {"Has": np.argwhere(flags), "Height": list(enumerate(height)), "Yes": np.flatnonzero(label)}
    learned = mln.learn(Database.from_tables(tables), "Yes", prior_stddev=2, **options)
    names = [*(f"Has(r,{flag}) ^ Yes(r)" for flag in range(3)), "Yes(r) * Height(r)", "Yes(a1)"]
    assert learned.learning.converged
    assert [learned.weights()[name] for name in names] == pytest.approx(reference, abs=1e-3)


TRUE_WEIGHTS = {"Seen(x) => A(x)": 1.2, "A(x) => B(x)": 1.5, "A(x)": -0.4, "B(x)": -0.8}
PAIRS = "Seen(thing)\nA(thing)\nB(thing)\n" + "\n".join(TRUE_WEIGHTS)


def sampled_pairs(count, hidden):
    random = np.random.default_rng(1)
    seen, (a, b) = random.random(count) < 0.5, np.array([[0, 0, 1, 1], [0, 1, 0, 1]], bool)
    log_odds = 1.2 * (a | ~seen[:, None]) + 1.5 * (b | ~a) - 0.4 * a - 0.8 * b
    pick = (log_odds + random.gumbel(size=log_odds.shape)).argmax(axis=1)
    tables = {"Seen": np.flatnonzero(seen), "!Seen": np.flatnonzero(~seen)}
    for name, values in (("A", a[pick]), ("B", b[pick])):
        shown = random.random(count) >= hidden
        tables |= {name: np.flatnonzero(values & shown), f"!{name}": np.flatnonzero(~values & shown)}
    return Database.from_tables(tables)


@pytest.mark.parametrize(
    "options", [{}, {"generative": True, "equal_predicates": False}, {"with_em": True}], ids=["d", "g", "em"]
)
def test_data_sampled_from_known_weights_gives_them_back(options):
    learned = MLN.parse(PAIRS).learn(
        sampled_pairs(40_000, 0.4 * ("with_em" in options)), ["A", "B"], **PLAIN, **options
    )
    assert learned.learning.converged
    assert learned.weights() == pytest.approx(TRUE_WEIGHTS, abs=0.08)


@pytest.mark.parametrize("hidden", [0, 0.4])
@pytest.mark.parametrize("sampler", [None, "mcsat"])
def test_sampled_learning_ends_where_exact_learning_does(hidden, sampler):
    mln, data, options = MLN.parse(PAIRS), sampled_pairs(300, hidden), {"with_em": bool(hidden), **PLAIN}
    sampled = mln.learn(data, ["A", "B"], exact_width=0, sampler=sampler, **options)
    assert sampled.learning.converged
    assert math.isnan(sampled.learning.loss)
    assert sampled.weights() == pytest.approx(mln.learn(data, ["A", "B"], **options).weights(), abs=0.08)


def test_a_loopy_model_is_learned_by_sampling():
    random, size = np.random.default_rng(2), 3000
    links = np.unique(np.sort(random.integers(size, size=(3 * size, 2))), axis=0)
    links = links[links[:, 0] != links[:, 1]]
    neighbours = [[] for _ in range(size)]
    for a, b in links.tolist():
        neighbours[a].append(b)
        neighbours[b].append(a)
    on = [False] * size
    for _ in range(30):  # Gibbs sampling, written out
        for node, luck in enumerate(random.logistic(size=size).tolist()):
            on[node] = luck < -1.5 + 0.4 * sum(on[other] for other in neighbours[node])
    mln = MLN.parse(f"node = {{0, ..., {size - 1}}}\nLink(node, node)\nOn(node)\nLink(x, y) ^ On(x) ^ On(y)")
    learned = mln.learn(Database.from_tables({"Link": links, "On": np.flatnonzero(on)}), "On")
    assert math.isnan(learned.learning.loss)
    assert learned.learning.converged
    assert learned.weights()["Link(x,y) ^ On(x) ^ On(y)"] == pytest.approx(0.4, abs=0.08)
    assert learned.weights()["On(a1)"] == pytest.approx(-1.5, abs=0.2)


def frequencies(true, false):
    return Database.from_tables({"P": range(true), "!P": range(true, true + false)})


@pytest.mark.parametrize("generative", [False, True])
def test_without_a_prior_weights_are_log_odds_and_unused_ones_are_zero(generative):
    learned = MLN.parse("P(t)\nE(t)").learn(frequencies(6, 2), "P", prior=False, generative=generative)
    assert learned.weights() == pytest.approx({"P(a1)": math.log(3), "E(a1)": 0}, abs=1e-3)


def test_equal_clauses_share_one_weight_and_one_prior():
    once, twice = (MLN.parse("P(t)\n" + text).learn(frequencies(3, 1), "P") for text in ("P(x)", "P(x)\nP(y)"))
    assert twice.weights() == pytest.approx(dict.fromkeys(["P(x)", "P(y)"], once.weights()["P(x)"] / 2), abs=1e-4)


def test_a_fixed_weight_stays_and_the_others_make_up_for_it():
    weights = MLN.parse("P(t)\n2. !P(x)\nP(y)").learn(frequencies(6, 2), "P", prior=False).weights()
    assert weights == pytest.approx({"!P(x)": 2, "P(y)": 2 + math.log(3)}, abs=1e-3)


def test_a_conjunction_is_pulled_towards_its_own_weight():
    learned = MLN.parse("P(t)\nQ(t)\n2 P(x) ^ Q(x)").learn(frequencies(2, 2), ["P", "Q"], prior_stddev=1e-3)
    assert learned.weights()["P(x) ^ Q(x)"] == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize("formula", ["[P(x) <=> Q(x)]", "EXIST y P(x) ^ (Q(x) v R(x, y))"])
def test_tied_formulas_are_written_whole_at_their_optimum(formula):
    data = Database.parse("P(A)\nQ(A)\nP(B)\nQ(B)\nP(C)\nR(C, A)\n!P(D)\nQ(E)")
    mln = MLN.parse(f"P(t)\nQ(t)\nR(t, t)\n{formula}")
    learned = mln.learn(data, ["P", "Q"], prior=False, **PLAIN)
    (weight,) = learned.weights().values()

    def loss(w):
        return (
            MLN.parse(f"P(t)\nQ(t)\nR(t, t)\n{w} {formula}")
            .learn(data, ["P", "Q"], iterations=0, **PLAIN)
            .learning.loss
        )

    assert loss(weight) < min(loss(weight - 0.01), loss(weight + 0.01))
    assert list(MLN.parse(str(learned)).weights().values()) == pytest.approx([weight], rel=1e-5)


def test_the_perceptron_on_best_worlds_separates_separable_data():
    mln = MLN.parse("E(t)\nP(t)\nE(x) => P(x)")
    learned = mln.learn(Database.parse("E(A) P(A) E(B) P(B) !E(C) !E(D)"), "P", use_map=True)
    assert learned.map(Database.parse("E(X) !E(Y)"), "P").true_atoms() == ["P(X)"]


@pytest.mark.parametrize("generative", [False, True])
def test_data_that_breaks_a_hard_formula_or_a_block_is_reported(generative, caplog):
    mln = MLN.parse("P(t)\nQ(t)\nC(t, c!)\nP(x) => Q(x).")
    data = Database.parse("P(A) Q(A) P(B) !P(D) C(A, Red) C(B, Blue)")
    with caplog.at_level(logging.WARNING):
        learned = mln.learn(data, ["P", "Q", "C"], generative=generative)
    assert "<model>:4:1: the training data breaks this hard formula: !P(B) v Q(B)" in caplog.text
    assert "no value to C(D,c!)" in caplog.text
    assert math.isfinite(learned.learning.loss)


def test_generative_learning_refuses_unknown_atoms():
    with pytest.raises(MLNError, match=r"P\(B\) is unknown"):
        MLN.parse("P(t)").learn(Database.parse("P(A) ?P(B)"), generative=True)


def test_limits_stop_learning_and_say_so():
    for limit in ({"iterations": 1}, {"time_limit": 0}):
        assert "NOT" in MLN.parse(PAIRS).learn(sampled_pairs(100, 0), ["A", "B"], **limit).learning.summary()
