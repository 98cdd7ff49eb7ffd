import threading
from itertools import combinations

import numpy as np
import pytest
from small_networks import brute_force, grid, network_of, possible_features, random_network

from pymln.grounding.networks.network import Unsatisfiable
from pymln.inference.exact.elimination import Exact
from pymln.inference.exact.search.plan import SearchPlan, plan_search
from pymln.inference.exact.thorough import OverBudget, plan_exact
from pymln.inference.exact.wide.cutset import CutsetPlan
from pymln.inference.exact.wide.factors import Factors
from pymln.inference.exact.wide.nodes import arrange
from pymln.inference.exact.wide.segments import Segment, in_segments
from pymln.inference.exact.wide.vector_math import exponentiate, take_logs

WORK, MEMORY = 1e10, 10**9


def assert_exact(plan, network, weights, tolerance=1e-9):
    features = possible_features(network)
    if not len(features):
        for solve in (plan.expectations, plan.best_world):
            with pytest.raises(Unsatisfiable) as refusal:
                solve(weights)
            assert refusal.value.proved and set(refusal.value.origins) == set(network.origin)
        return
    chances, log_z, highest = brute_force(features, weights)
    expected, found_log_z = plan.expectations(weights)
    assert expected == pytest.approx(chances, abs=tolerance)
    assert found_log_z == pytest.approx(log_z, abs=tolerance, rel=1e-14)
    assert ((expected == 0) == ~features.any(axis=0)).all()
    assert ((expected == 1) == features.all(axis=0)).all()
    best = network.features(plan.best_world(weights))
    assert (features == best).all(axis=1).any()
    assert best @ weights == pytest.approx(highest, abs=tolerance, rel=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_plans_agree_with_brute_force(seed):
    network, weights = random_network(seed, n_hard=seed % 15, spread=400 if seed % 5 == 0 else 1.5)
    assert_exact(plan_exact(network, WORK, MEMORY, seed), network, weights)


@pytest.mark.parametrize("seed", range(30))
def test_any_order_and_cutset_agree_with_brute_force(seed):
    network, weights = random_network(seed, n_soft=20, n_hard=seed % 10, spread=400 if seed % 4 == 0 else 1.5)
    random = np.random.default_rng(seed)
    *_, factors = Factors.ways_to_write(network, WORK)
    order = random.permutation(len(factors.cards))
    cutset = random.choice(order, seed % 4, replace=False).tolist()
    nodes = arrange(factors, order, cutset)
    nodes, segments = in_segments(nodes) if seed % 3 else (nodes, [Segment.whole(nodes)])
    assert_exact(CutsetPlan(factors, nodes, segments, cutset), network, weights)


def test_little_memory_forces_conditioning_and_threads_change_nothing(monkeypatch):
    network, weights = grid(7, 7, seed=0, wraps=True)
    roomy = plan_exact(network, WORK, MEMORY)
    tight = plan_exact(network, WORK, roomy.memory // 6)
    assert tight.cases > roomy.cases and tight.memory <= roomy.memory // 6
    chances, log_z = Exact(network, 22).expectations(weights)
    found = []
    for threads in "13":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        found.append(np.append(*tight.expectations(weights)))
    assert (found[0] == found[1]).all()
    assert found[0] == pytest.approx(np.append(chances, log_z), abs=1e-9)


def test_a_long_strip_forgets_its_messages_to_fit_in_memory():
    network, weights = grid(9, 150, seed=0)
    roomy = plan_exact(network, WORK, MEMORY)
    tight = plan_exact(network, WORK, roomy.memory // 4)
    assert tight.cases == 1 and tight.memory <= roomy.memory // 4
    quick = Exact(network, 22)
    assert quick.solved.all()
    assert np.append(*tight.expectations(weights)) == pytest.approx(np.append(*quick.expectations(weights)), abs=1e-9)
    assert (tight.best_world(weights) == quick.best_world(weights)).all()


def test_small_weights_count_beside_huge_ones():
    network, weights = random_network(3, n_hard=0)
    weights *= 0.1
    weights[[0, -1, -2, -3]] = 1e8, -1e8, 1e8, 1e8
    assert_exact(plan_exact(network, WORK, MEMORY), network, weights, tolerance=1e-6)


def test_a_clause_over_hundreds_of_atoms_has_its_closed_form():
    size = 300
    network = network_of([1] * size, [range(1, 2 * size, 2)])
    weights = np.append(np.zeros(size), -size * np.log(2))  # all true weighs as much as the other worlds together
    expected, _ = plan_exact(network, WORK, MEMORY).expectations(weights)
    assert expected == pytest.approx([0.75] * size + [0.5])


def test_a_sweep_solves_a_grid_that_minimum_fill_cannot():
    assert plan_exact(grid(20, 20, seed=0)[0], WORK, MEMORY).work < 1.5e9


def test_hopeless_networks_are_refused():
    clique = network_of([1] * 100, [[2 * a, 2 * b] for a, b in combinations(range(100), 2)])
    assert plan_exact(clique, WORK, MEMORY) is None
    assert plan_exact(grid(60, 60, seed=0)[0], WORK, MEMORY) is None
    assert plan_exact(grid(16, 16, seed=0)[0], WORK, 1000) is None


def test_check_runs_on_the_calling_thread_and_can_cancel():
    network, weights = grid(18, 18, seed=0)

    def check(share):
        assert threading.current_thread() is threading.main_thread() and 0 <= share <= 1
        if share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        plan_exact(network, WORK, MEMORY).expectations(weights, check)


def test_vector_exp_and_log_match_numpy():
    numbers = np.append(np.random.default_rng(0).uniform(-680, 590, 1000), [0, 1e-9, -np.inf])
    found = numbers.copy()
    exponentiate(found)
    assert found == pytest.approx(np.exp(numbers), rel=1e-13, abs=0)
    take_logs(found)
    assert found == pytest.approx(numbers, abs=1e-12)


@pytest.mark.parametrize("seed", range(60))
def test_search_agrees_with_brute_force(seed):
    spread = 400 if seed % 4 == 0 else 1.5
    network, weights = random_network(seed, n_soft=seed % 20, n_hard=1 + seed % 13, spread=spread)
    assert_exact(plan_search(network, WORK, MEMORY, seed), network, weights)


def permutations(size):
    atom = np.arange(size * size).reshape(size, size)
    return network_of([size] * size, [], [pair for column in atom.T for pair in combinations(2 * column + 1, 2)])


def test_search_counts_permutations_that_no_table_could_hold():
    network = permutations(12)
    expected, log_z = plan_exact(network, WORK, MEMORY).expectations(np.zeros(network.n_features))
    assert expected == pytest.approx(1 / 12)
    assert log_z == pytest.approx(np.log(np.arange(1, 13)).sum())


def test_a_search_that_runs_far_over_its_forecast_says_so():
    network = permutations(16)
    for work, memory in (1e6, MEMORY), (WORK, 10_000):
        with pytest.raises(OverBudget):
            SearchPlan(network, 1e5, work, memory, seed=0).expectations(np.zeros(network.n_features))
