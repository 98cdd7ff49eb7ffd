"""Every method for a best world, against brute force: no bound may exceed the least cost, nor a proof miss it."""

import math
from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from small_networks import network_of

from pymln.grounding.networks.network import Unsatisfiable
from pymln.inference.best_world import neighbourhoods, proofs, relaxation, shortcuts
from pymln.inference.best_world.regions import Regions
from pymln.inference.best_world.solve import Solver, best_world
from pymln.inference.best_world.standing import Standing
from pymln.inference.budget import QUICK_WORK, Budget
from pymln.inference.options import Options
from pymln.inference.solvers import milp, toulbar2
from pymln.inference.solvers.lines import NO_LINE, find_lines
from pymln.inference.solvers.losses import cost_of
from pymln.inference.solvers.min_cut import minimum_cut
from pymln.inference.subproblem import no_mentions

SEARCH = Options(exact_width=0)
SCALES = {
    "plain": lambda random, n: np.ones(n),
    "tiny": lambda random, n: np.full(n, 1e-9),
    "huge": lambda random, n: np.full(n, 1e12),
    "mixed": lambda random, n: random.choice([1, 1e-6], n),
    "wild": lambda random, n: random.choice([1e9, 1, 1e-7], n),
}
needs_toulbar2 = pytest.mark.skipif(not toulbar2.is_installed(), reason="toulbar2 has no build for this platform")


def random_case(seed, scale="plain", n_vars=9, sizes=(1, 1, 2, 3), widths=(2, 3), n_soft=22, n_hard=4):
    random = np.random.default_rng(seed)
    sizes = random.choice(sizes, n_vars)
    first = np.cumsum([0, *sizes])

    def literals(variable):
        atoms = first[variable] + random.permutation(sizes[variable])
        return [2 * atoms[0] + 1] if random.random() < 0.5 else 2 * atoms[: random.integers(1, max(2, len(atoms)))]

    def clause():
        return [lit for variable in random.choice(n_vars, random.choice(widths), False) for lit in literals(variable)]

    network = network_of(sizes, [clause() for _ in range(n_soft)], [clause() for _ in range(n_hard)])
    n = network.n_features
    weights = random.integers(-2, 4, n) if seed % 2 else random.normal(0.5, 1, n)  # integers make ties
    return network, weights * SCALES[scale](random, n)


def true_costs(network, weights, worlds):
    """Of each row of bool[world, atom]; inf if it breaks a hard clause."""
    start, lits = network.clauses
    holds = [(worlds[:, lits[a:b] >> 1] != lits[a:b] & 1).any(axis=1) for a, b in pairwise(start)]
    true = np.column_stack([worlds, *holds])
    soft = true[:, : len(weights)]
    cost = (~soft * np.maximum(weights, 0) + soft * np.maximum(-weights, 0)).sum(axis=1)
    return np.where(true[:, len(weights) :].all(axis=1), cost, np.inf)


def all_worlds(network):
    values = [np.eye(size, dtype=bool) if size > 1 else [[False], [True]] for size in np.diff(network.var_start)]
    return np.array([np.concatenate(world) for world in product(*values)])


def least_cost(network, weights):
    return true_costs(network, weights, all_worlds(network)).min()


def check(network, weights, best, must_prove=False):
    """Returns whether the world is a best one."""
    least, cost = least_cost(network, weights), true_costs(network, weights, best.world[None])[0]
    assert cost < np.inf and (np.add.reduceat(best.world, network.var_start[:-1])[network.cards() > 2] == 1).all()
    assert cost - best.gap <= least + 1e-11 * cost
    assert best.proved or not must_prove
    return cost <= least * (1 + 1e-11)


def ample():
    return Budget(1e10, None)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("seed", range(5))
def test_the_default_finds_the_best_world_and_claims_no_more_than_is_true(seed, scale):
    network, weights = random_case(seed, scale)
    assert check(network, weights, best_world(network, weights, no_mentions, SEARCH))


def test_elimination_keeps_small_weights_beside_large_ones():
    for seed in range(150):
        network, weights = random_case(seed, "wild", n_vars=6, n_soft=8, n_hard=0)
        assert check(network, weights, best_world(network, weights, no_mentions, Options()), must_prove=True)


@pytest.mark.parametrize("seed", range(6))
def test_a_quick_answer_is_within_the_hard_clauses(seed):
    network, weights = random_case(seed)
    check(network, weights, best_world(network, weights, no_mentions, SEARCH, most_work=QUICK_WORK))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("seed", range(25))
def test_a_cut_gives_a_true_bound_and_settles_variables_as_a_best_world_has_them(seed, scale):
    network, weights = random_case(seed, scale, 10, sizes=(1, 1, 2), widths=(2,), n_soft=10 + seed, n_hard=seed % 3)
    standing, worlds = Standing(network, weights, no_mentions, None), all_worlds(network)
    costs = true_costs(network, standing.weights, worlds)
    cut = minimum_cut(network, standing.weights, standing.component, standing.count)
    agreeing = (worlds == cut.world)[:, cut.settled[network.var_of]].all(axis=1)
    assert cut.settled.any() or seed > 15
    assert cut.bound.sum() <= costs.min() * (1 + 1e-12)
    assert costs[agreeing].min() == pytest.approx(costs.min(), rel=1e-11, abs=0)
    shortcuts.cut(standing, Solver(Options(), ample(), False).solve)
    assert check(network, weights, standing.best()) or not standing.searched.any()


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_a_grid_that_likes_to_agree_is_proved_at_the_value_of_networkxs_cut(scale):
    random, grid = np.random.default_rng(0), nx.convert_node_labels_to_integers(nx.grid_2d_graph(25, 25))
    arcs = [*grid.edges, *(edge[::-1] for edge in grid.edges)]
    network = network_of([1] * len(grid), [[2 * a + 1, 2 * b] for a, b in arcs], [])
    whole = np.append(random.integers(-(10**12), 10**12, len(grid)), random.integers(10**12, size=len(arcs)))
    flows = nx.DiGraph()
    ends = [("true", atom) if whole[atom] > 0 else (atom, "false") for atom in grid]
    flows.add_weighted_edges_from([(*arc, abs(int(w))) for arc, w in zip(ends + arcs, whole)], "capacity")
    weights = whole * 1e-12 * scale
    best = best_world(network, weights, no_mentions, Options())
    assert best.proved
    expected = nx.minimum_cut_value(flows, "true", "false") * 1e-12 * scale
    assert cost_of(network, weights, best.world) == pytest.approx(expected, rel=1e-11, abs=0)


def table(allowed, rows, columns, soft=(), hard=()):
    """An atom per allowed cell. Rows are "block", "exactly" or "at most" one, and columns one of the last two."""
    atom = np.cumsum(allowed).reshape(allowed.shape) - 1
    clauses = list(hard)
    for kind, cells, mask in ((rows, atom, allowed), (columns, atom.T, allowed.T)):
        for line in (cell[keep] for cell, keep in zip(cells, mask)):
            clauses += [[2 * a + 1, 2 * b + 1] for a, b in combinations(line, 2) if kind != "block"]
            clauses += [2 * line] * (kind == "exactly")
    return network_of(allowed.sum(axis=1) if rows == "block" else [1] * allowed.sum(), soft, clauses)


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize(
    ("rows", "columns", "shape"),
    [
        ("block", "at most", (20, 20)),
        ("block", "at most", (15, 30)),
        ("block", "exactly", (20, 20)),
        ("exactly", "at most", (15, 20)),
        ("at most", "exactly", (25, 15)),
        ("at most", "at most", (25, 15)),
    ],
)
def test_assignments_are_proved_without_search(rows, columns, shape, scale):
    random = np.random.default_rng(shape)
    allowed, gains = random.random(shape) < 0.7, random.normal(size=shape) * scale
    network = table(allowed, rows, columns)
    standing = Standing(network, gains[allowed], no_mentions, None)
    shortcuts.assign(standing)
    optional = rows == columns == "at most"
    values = np.maximum(gains * allowed, 0) if optional else np.where(allowed, gains, -np.inf)
    assert standing.best().proved and network.clauses.truth(standing.world).all()
    expected = values[linear_sum_assignment(values, maximize=True)].sum()
    assert gains[allowed][standing.world].sum() == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(12))
def test_an_assignment_with_one_more_clause_is_not_mistaken_for_a_plain_one(seed):
    random = np.random.default_rng(seed)
    gains, allowed = random.normal(size=(5, 5)), np.ones((5, 5), bool)
    row, column = linear_sum_assignment(gains, maximize=True)
    against_the_best = [2 * (5 * row + column)[random.choice(5, 2 + seed % 2, False)] + 1]
    is_soft = seed % 3 == 0
    network = table(allowed, "block", "at most", **{"soft" if is_soft else "hard": against_the_best})
    weights = np.append(gains, [5.0] * is_soft)
    standing = Standing(network, weights, no_mentions, None)
    shortcuts.assign(standing)
    assert standing.open.all()
    assert check(network, weights, best_world(network, weights, no_mentions, SEARCH))


def test_more_rows_than_columns_is_a_contradiction():
    network = table(np.ones((13, 12), bool), "block", "at most")
    with pytest.raises(Unsatisfiable) as problem:
        best_world(network, np.zeros(network.n_features), no_mentions, SEARCH)
    assert problem.value.proved


@pytest.mark.parametrize("seed", range(20))
def test_lines_are_true_constraints_in_any_graph_of_exclusions(seed):
    graph = nx.gnp_random_graph(11, 0.15 + seed / 30, seed=seed)
    network = network_of([1] * 11, [], [[2 * a + 1, 2 * b + 1] for a, b in graph.edges])
    lines = find_lines(network)
    for line in range(lines.size):
        members = np.flatnonzero((lines.of_atom == line).any(axis=1))
        assert all(graph.has_edge(a, b) for a, b in combinations(members, 2))
    for (a, b), covered in zip(graph.edges, lines.covered):
        assert covered == bool(set(lines.of_atom[a]) & set(lines.of_atom[b]) - {NO_LINE})
    weights = np.random.default_rng(seed).normal(1, 1, 11)
    assert check(network, weights, best_world(network, weights, no_mentions, SEARCH))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("prover", [milp, pytest.param(toulbar2, marks=needs_toulbar2)], ids=["highs", "toulbar2"])
def test_each_prover_finds_and_proves_the_best_world_on_its_own(prover, seed, scale, monkeypatch):
    monkeypatch.setattr(proofs, "_provers", lambda _: [proofs._highs if prover is milp else proofs._toulbar2])
    network, weights = random_case(seed, scale, widths=(2, 3, 5))
    standing = Standing(network, weights, no_mentions, None)
    proofs.prove(standing, SEARCH, ample())
    assert check(network, weights, standing.best(), must_prove=True)


@needs_toulbar2
@pytest.mark.parametrize("work", [1, 1e6])
def test_a_proof_that_is_cut_short_gives_a_true_bound(work):
    network, weights = random_case(0, n_vars=15, sizes=(1,), widths=(3,), n_soft=300, n_hard=0)
    weights = np.abs(weights)
    finding = toulbar2.branch_and_bound(network, weights, np.inf, work, np.inf)
    assert 0 <= finding.bound < least_cost(network, weights)


@pytest.mark.parametrize("prover", [proofs._highs, pytest.param(proofs._toulbar2, marks=needs_toulbar2)])
def test_each_prover_shows_that_hard_clauses_contradict_each_other(prover):
    every_clause = [2 * np.arange(4) + signs for signs in product((0, 1), repeat=4)]
    standing = Standing(network_of([1] * 4, [], every_clause), np.ones(4), no_mentions, None)
    assert prover(standing, 1e9, np.inf) == (None, np.inf)


@pytest.mark.parametrize("seed", range(6))
def test_cutting_planes_on_a_ground_network_give_true_bounds(seed):
    random, n = np.random.default_rng(seed), 4
    atom = dict(zip(((a, b) for a, b in product(range(n), repeat=2) if a != b), range(n * n)))
    triples = [(a, b, c) for a, b, c in product(range(n), repeat=3) if len({a, b, c}) == 3]
    clauses = [[2 * atom[a, b] + 1, 2 * atom[b, c] + 1, 2 * atom[a, c]] for a, b, c in triples]
    network = network_of([1] * len(atom), *((clauses, []) if seed % 2 else ([], clauses)))
    weights = np.append(random.normal(-0.5, 1, len(atom)), np.ones(network.n_soft))
    standing = Standing(network, weights, no_mentions, None)
    relaxation.relax(standing, lambda budget: Solver(Options(), budget, True).solve, ample())
    assert check(network, weights, standing.best(), must_prove=True)


@pytest.mark.parametrize("seed", range(8))
def test_recombination_gives_the_best_mixture_of_its_parents(seed):
    network, weights = random_case(seed)
    worlds = all_worlds(network)
    costs = true_costs(network, weights, worlds)
    parents = np.random.default_rng(seed).choice(worlds[costs < np.inf], 3)
    standing = Standing(network, weights, no_mentions, parents[0])
    neighbourhoods.recombine(standing, parents[1:], ample())
    is_mixture = (worlds[:, None] == parents).any(axis=1).all(axis=1)
    assert cost_of(network, weights, standing.world) == pytest.approx(costs[is_mixture].min())


@pytest.mark.parametrize("seed", range(4))
def test_regions_lead_from_the_worst_world_to_the_best(seed):
    network, weights = random_case(seed)
    worlds, budget = all_worlds(network), ample()
    costs = true_costs(network, weights, worlds)
    standing = Standing(network, weights, no_mentions, worlds[np.where(costs < np.inf, costs, 0).argmax()])
    neighbourhoods.descend(standing, Regions(network, np.random.default_rng(seed), budget).kinds, budget)
    assert check(network, weights, standing.best())


def test_expansion_moves_a_whole_grid_to_the_label_that_no_single_change_reaches():
    grid, labels = nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12)), 4
    arcs = [*grid.edges, *(edge[::-1] for edge in grid.edges)]
    agree = [[2 * (labels * a + k) + 1, 2 * (labels * b + k)] for a, b in arcs for k in range(labels)]
    network, label = network_of([labels] * len(grid), agree, []), np.arange(labels * len(grid)) % labels
    standing = Standing(network, np.append(0.01 * (label == 2), np.full(len(agree), 5.0)), no_mentions, label == 0)
    neighbourhoods.expand(standing, ample())
    assert (standing.world == (label == 2)).all()


def test_the_cost_keeps_small_weights_beside_large_ones():
    network = network_of([1, 1], [[0, 2]], [])
    assert math.isclose(cost_of(network, np.array([1e-7, 3e-7, 1e12]), np.array([True, False])), 3e-7)
