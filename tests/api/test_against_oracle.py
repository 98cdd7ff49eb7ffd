"""Random small models through the public API, against the brute-force oracle. A failure prints its model."""

import math
import statistics

import pytest
from random_models import random_problem

from pymln import MLN, Database, MLNError

SAMPLERS = ["gibbs", "mcsat", "tempering"]
MAP_MODES = {"default": {}, "search": {"exact_width": 0}, "proof": {"exact_width": 0, "prove": True}}


def read(problem):
    print(problem)
    return MLN.parse(str(problem.model)), Database.parse(str(problem.evidence))


def infer(problem, **options):
    mln, evidence = read(problem)
    return mln.infer(evidence, **problem.options, **options)


def best_world(problem, **options):
    mln, evidence = read(problem)
    return mln.map(evidence, **problem.options, **options)


@pytest.mark.parametrize("seed", range(400))
def test_exact_marginals(seed):
    problem = random_problem(seed)
    assert dict(infer(problem)) == pytest.approx(problem.marginals(), abs=2e-6)


@pytest.mark.parametrize("mode", MAP_MODES)
@pytest.mark.parametrize("seed", range(60))
def test_map_reaches_the_best_log_weight(seed, mode):
    problem = random_problem(seed).with_all_open_predicates_queried()
    world = dict(best_world(problem, **MAP_MODES[mode]))
    assert sorted(world) == sorted(problem.listed_atoms)
    # The `?` atoms of closed predicates are not listed, so the oracle maximises over them.
    assert problem.best_log_weight(given=world) == pytest.approx(problem.best_log_weight(), abs=1e-6)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_truth_is_within_three_standard_errors(sampler):
    errors, standard_errors, misses = [], [], []
    for seed in range(60):
        problem = random_problem(seed)
        result = infer(problem, exact_width=0, sampler=sampler, seed=seed)
        assert sorted(result) == sorted(problem.listed_atoms)
        for atom, truth in problem.marginals().items():
            error = abs(result[atom] - truth)
            if truth in (0, 1):
                # Forced atoms are not sampled, and would only pad the share that is covered.
                assert error <= 1e-4, f"seed {seed}: {atom} is forced to {truth}"
                continue
            errors.append(error)
            standard_errors.append(result.stderr(atom))
            if not error <= 3 * result.stderr(atom) + 1e-4:
                misses.append(f"seed {seed}: {atom} is {truth:.4f}, not {result[atom]:.4f} ± {result.stderr(atom):.4f}")
    assert len(misses) <= 0.03 * len(errors), "\n".join(misses)
    # Coverage alone could be had with wide error bars, or by not sampling at all.
    assert 0 < statistics.fmean(standard_errors) <= 0.005
    assert math.sqrt(statistics.fmean(error**2 for error in errors)) <= 0.01


@pytest.mark.parametrize("options", [{}, {"exact_width": 0}], ids=["exact", "search"])
@pytest.mark.parametrize("solve", [infer, best_world])
@pytest.mark.parametrize("seed", range(25))
def test_contradictory_hard_formulas_are_an_error(seed, solve, options):
    problem = random_problem(seed, satisfiable=False).with_all_open_predicates_queried()
    # Reading happens in `solve` too; doing it first shows that the error is not about the text.
    read(problem)
    with pytest.raises(
        MLNError, match="these hard formulas contradict each other or the evidence: they cannot all hold"
    ):
        solve(problem, **options)
