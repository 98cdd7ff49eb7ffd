"""Lifted inference on small models, where other exact methods can check it. A failure prints its model."""

import pytest
from random_models import random_problem
from two_variable_models import Generator

from pymln import MLN, Database, MLNError
from pymln.api.answering.lifted import lifted_marginals, lifted_normaliser
from pymln.api.answering.probabilities import unlimited_scope
from pymln.api.editing.weights import FormulaWeights
from pymln.inference.options import Options

SPARED = 1e9
N_TWO_VARIABLE, N_GENERAL = 150, 150


def posed(mln, evidence, query, **keywords):
    problem = mln._problem(evidence, query, keywords)
    return problem, unlimited_scope(problem)


def compare_with_ground(seed, caplog):
    """Whether there was anything to compare."""
    case = Generator(seed).case()
    mln, evidence = case.read()
    problem, scope = posed(mln, evidence, case.query, closed=case.closed)
    caplog.clear()
    lifted = lifted_marginals(problem, scope, SPARED, Options())
    lifted_warnings = {text.partition(" for ")[0].partition(";")[0] for text in caplog.messages if "breaks" in text}
    caplog.clear()
    try:
        ground = mln.ground(evidence, case.query, closed=case.closed, exact_width=22)
        expected = ground.infer()
    except MLNError:
        assert lifted is None
        return False
    if lifted is None or expected.precision:
        return False
    assert list(lifted) == list(expected)
    assert dict(lifted) == pytest.approx(dict(expected), rel=1e-6, abs=1e-12)
    assert all(expected[atom] == chance for atom, chance in lifted.items() if chance in (0, 1))
    assert lifted_warnings == {t.partition(" for ")[0].partition(";")[0] for t in caplog.messages if "breaks" in t}
    log_z, gradient = lifted_normaliser(scope, problem.theta, SPARED)
    assert log_z == pytest.approx(ground.log_partition().value, abs=1e-7)
    assert FormulaWeights(problem.parameters).by_formula(gradient) == pytest.approx(ground.expected_counts(), abs=1e-6)
    return True


def test_marginals_log_z_and_counts_are_those_of_the_grounding(caplog):
    compared = [compare_with_ground(seed, caplog) for seed in range(N_TWO_VARIABLE)]
    assert sum(compared) > 0.8 * N_TWO_VARIABLE


def test_on_any_model_it_agrees_with_brute_force_or_declines():
    n_lifted = 0
    for seed in range(N_GENERAL):
        print(case := random_problem(seed))
        problem, scope = posed(MLN.parse(str(case.model)), Database.parse(str(case.evidence)), **case.options)
        if (lifted := lifted_marginals(problem, scope, SPARED, Options())) is not None:
            assert dict(lifted) == pytest.approx(case.marginals(), abs=1e-9)
            n_lifted += 1
    assert n_lifted > 0.2 * N_GENERAL
