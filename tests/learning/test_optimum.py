"""Learning with exact inference off, on models with several modes or hidden atoms, against a sum over all worlds."""

import math

import numpy as np
import pytest
from small_worlds import FAMILIES, camps, hidden_leader, relay, topics, unanimous

from pymln import MLN, Database, MLNError
from pymln.learning import restarts
from pymln.learning.sampled.persistent import PersistentPart


def data_of(task):
    return [Database.parse(sample.text) for sample in task.samples]


def learn(task, **options):
    options = {"exact_width": 0, "unit_clauses": False, "optimiser": "cg"} | options
    return MLN.parse(task.model).learn(data_of(task), task.query, **options)


def soft_weights(mln):
    return np.array([weight for weight in mln.weights().values() if weight != math.inf])


def loss_of(task, mln):
    return task.loss(soft_weights(mln))[0]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_sampled_learning_ends_at_the_optimum(family, seed):
    task = family(np.random.default_rng(seed))
    learned = learn(task, seed=seed)
    assert learned.learning.converged
    assert math.isnan(learned.learning.loss)
    assert loss_of(task, learned) < task.least_loss() + 0.1


def test_chains_that_only_start_at_the_data_would_miss_it(monkeypatch):
    monkeypatch.setattr(PersistentPart, "challenged", lambda part, weights, thorough: ([part], False))
    tasks = [unanimous(np.random.default_rng(seed)) for seed in range(12)]
    assert max(loss_of(task, learn(task)) - task.least_loss() for task in tasks) > 0.5


@pytest.mark.parametrize("exact_width", [0, None])
@pytest.mark.parametrize(
    "options",
    [{"iterations": 1}, {"iterations": 2}, {"optimiser": "perceptron", "learning_rate": 30.0, "iterations": 3}],
    ids=str,
)
@pytest.mark.parametrize("family", [camps, unanimous, topics])
def test_a_run_that_is_cut_short_is_no_worse_than_its_start(family, options, exact_width):
    task = family(np.random.default_rng(21))
    at_zero = task.loss(np.zeros(len(task.formulas)))[0]
    assert loss_of(task, learn(task, exact_width=exact_width, **options)) <= at_zero


def test_a_saddle_is_left_without_a_restart_and_in_the_same_way_each_time(monkeypatch):
    monkeypatch.setattr(restarts, "_SIZES", ())
    task = hidden_leader(np.random.default_rng(0))
    first, second = (learn(task, exact_width=None) for _ in range(2))
    assert first.learning.loss == pytest.approx(task.least_loss(), abs=1e-5)
    assert first.weights() == second.weights()


def test_a_start_that_is_a_local_optimum_gets_a_restart_however_dear(monkeypatch):
    monkeypatch.setattr(restarts, "_RESTART_WORK", 0)
    task = relay(np.random.default_rng(1))
    assert len(task.formulas) > 2
    assert learn(task, exact_width=None).learning.loss == pytest.approx(task.least_loss(), abs=1e-5)


def test_a_warm_start_keeps_its_reading_of_the_hidden_atoms():
    task = hidden_leader(np.random.default_rng(0))
    for sign in (1, -1):
        warm = MLN.parse(task.model).with_weights({task.formulas[0]: sign * 3.0})
        assert np.sign(soft_weights(warm.learn(data_of(task), task.query, unit_clauses=False))[0]) == sign


@pytest.mark.parametrize("exact_width", [0, None])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_log_likelihood_is_within_its_standard_error(family, exact_width):
    random = np.random.default_rng(3)
    task = family(random)
    task, theta = task._replace(samples=task.samples[:2]), random.normal(0.5, 0.7, len(task.formulas))
    mln = MLN.parse(task.model).with_weights(dict(zip(task.formulas, theta)))
    value, stderr = mln.log_likelihood(data_of(task), task.query, exact_width=exact_width, precision=0.02)
    assert (stderr > 0) == (exact_width == 0)
    assert stderr < 1
    assert value == pytest.approx(task.log_likelihood(theta)[0], abs=4 * stderr + 1e-9)


def test_data_that_breaks_a_hard_formula_has_no_likelihood():
    mln = MLN.parse("P(t)\nQ(t)\nP(x) => Q(x).")
    assert mln.log_likelihood(Database.parse("P(A) !Q(A)"), ["P", "Q"]) == (-math.inf, 0)
    assert mln.log_likelihood(Database.parse("P(A) Q(A)"), ["P", "Q"]).value == pytest.approx(-math.log(3))


def test_the_log_likelihood_gives_an_unseen_constant_no_weight():
    mln = MLN.parse("Has(d, w)\nSpam(d)\n3 Has(d, +w) ^ Spam(d)")
    learned = mln.learn(Database.parse("Has(A, Pills) Spam(A)"), "Spam", unit_clauses=False)
    assert learned.log_likelihood(Database.parse("Has(B, New) Spam(B)"), "Spam").value == pytest.approx(-math.log(2))


@pytest.mark.parametrize(("weight", "query", "message"), [("", "P", "has no weight"), ("1", (), "name the predicates")])
def test_the_log_likelihood_needs_weights_and_predicates(weight, query, message):
    with pytest.raises(MLNError, match=message):
        MLN.parse(f"P(t)\n{weight} P(x)").log_likelihood(Database.parse("P(A)"), query)
