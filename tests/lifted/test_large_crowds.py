"""The sums that skip, stride and integrate, against plain sums over every count."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp, softmax

from pymln import MLN, Database
from pymln.api.answering.probabilities import _lifted
from pymln.inference.lifted.allowance import Allowance
from pymln.inference.lifted.arrays import Precise
from pymln.inference.lifted.counting.cells import cells_of
from pymln.inference.lifted.counting.census import DEPTH
from pymln.inference.lifted.counting.crowd import Crowd
from pymln.inference.lifted.counting.fields import Fields
from pymln.inference.lifted.counting.lattice import Lattice
from pymln.inference.options import Options


def all_counts(sizes, team_of):
    """int[point, row]"""
    rest = np.cumsum(np.bincount(team_of)) - 1
    free = np.delete(np.arange(len(team_of)), rest)
    grid = np.indices(sizes[team_of[free]] + 1).reshape(len(free), -1).T
    counts = np.zeros((len(grid), len(team_of)), int)
    counts[:, free] = grid
    for team, row in enumerate(rest):
        counts[:, row] = sizes[team] - counts[:, team_of == team].sum(axis=1)
    return counts[(counts >= 0).all(axis=1)]


def log_multinomial(counts, sizes):
    return gammaln(sizes + 1).sum() - gammaln(counts + 1).sum(axis=1)


def random_crowd(seed, strength):
    """Its weights are tuned so that the corners of its counts are about as heavy, which makes rival modes."""
    random = np.random.default_rng(seed)
    sizes, team_of = [([500], [0, 0, 0]), ([900, 150], [0, 0, 1, 1]), ([70], [0, 0, 0, 0])][seed % 3]
    sizes, team_of, n_rows = np.array(sizes), np.array(team_of), len(team_of)
    coupling = random.normal(0, 0.5, (n_rows, n_rows)) + np.eye(n_rows) * random.choice([-0.5, 1, 1])
    coupling = (coupling + coupling.T) * strength / sizes.sum()
    log_weight = random.normal(0, 2 / sizes.sum(), n_rows) - coupling.diagonal() * sizes[team_of] / 2
    return Crowd(sizes, team_of, log_weight.astype(Precise), np.ones(n_rows), np.arange(n_rows), Precise(coupling))


@pytest.mark.parametrize("method, strength", [(Lattice, 2), (Lattice, 40), (Fields, 0.2), (Fields, 2)])
@pytest.mark.parametrize("seed", range(6))
def test_a_census_is_the_plain_sum(seed, method, strength):
    crowd = random_crowd(seed, strength)
    counts, coupling = all_counts(crowd.sizes, crowd.team_of), crowd.coupling.astype(float)
    fields = crowd.log_weight.astype(float) + (counts @ coupling - coupling.diagonal()) / 2
    logs = log_multinomial(counts, crowd.sizes) + (counts * fields).sum(axis=1)
    singles = softmax(logs) @ counts
    pairs = counts.T * softmax(logs) @ counts - np.diag(singles)
    cells = cells_of(crowd)
    census = method(cells, Allowance(1e10)).census(DEPTH)
    assert float(census.log_scale + np.log(census.total)) == pytest.approx(logsumexp(logs), abs=1e-7)
    assert census.singles / census.total == pytest.approx(singles[cells.rows], rel=1e-6, abs=1e-6)
    assert census.pairs / census.total == pytest.approx(pairs[np.ix_(cells.rows, cells.rows)], rel=1e-6, abs=1e-4)
    assert census.doubt < 1e-6 * census.total


def infer(n, text, query, evidence=""):
    result = MLN.parse(f"p = {{1, ..., {n}}}\n{text}").infer(Database.parse(evidence), query)
    assert result.lifted
    return result


@pytest.mark.parametrize("weight", [np.inf, 2, 0, -1.5])
def test_an_existential_whose_marks_would_cancel(weight):
    """Each person has a job or not, independently of the others, given how many have each rank."""
    n, rare, pulls = 600, -6.0, np.array([0, 0.7, 1.3])
    exist = "EXIST y Works(x, y) v Rank(x, High)"
    text = f"Rank(p, rank!)\nWorks(p, p)\nrank = {{Low, Middle, High}}\n{rare} Works(x, y)\n-0.5 Rank(x, High)\n"
    text += "".join(f"{pull} Works(x, y) ^ Rank(y, {rank})\n" for pull, rank in zip(pulls[1:], ("Middle", "High")))
    text += f"{exist}." if weight == np.inf else f"{weight} {exist}"
    counts = all_counts(np.array([n]), np.zeros(3, int))
    any_jobs = counts @ np.log1p(np.exp(rare + pulls))
    obliged = np.log(np.expm1(any_jobs) + np.exp(-weight))
    logs = log_multinomial(counts, np.array([n])) + counts[:, 2] * (any_jobs - 0.5) + (n - counts[:, 2]) * obliged
    assert list(infer(n, text, "Rank(1, r)").values()) == pytest.approx(softmax(logs) @ counts / n, rel=1e-7)


def test_two_far_modes_under_a_strong_coupling_keep_their_odds():
    result = infer(100_000, "Up(p)\n1 Up(x) <=> Up(y)\n1e-5 Up(x)", "Up(1); Up(1) ^ !Up(2)")
    assert result["Up(1)"] == pytest.approx(1 / (1 + np.exp(-1)), abs=1e-6)
    assert 0 < result["Up(1) ^ !Up(2)"] < 1e-200


def test_a_rare_mode_gives_a_rare_atom_its_digits():
    result = infer(5000, "Up(p)\n1 Up(x) <=> Up(y)\n-0.02 Up(x)", "Up(1)")
    assert result["Up(1)"] == pytest.approx(np.exp(-100), rel=1e-6, abs=0)


def test_exactly_one_leader():
    result = infer(50_000, "Leads(p)\nLeads(x) ^ Leads(y) => x = y.\nEXIST x Leads(x).", "Leads(2)", "!Leads(1)")
    assert result["Leads(2)"] == pytest.approx(1 / 49_999)


def test_independent_habits_are_solved_apart():
    """Together they would have 4,096 cells."""

    def habit(at):
        return f"H{at}(p)\nF{at}(p, p)\n1 H{at}(x) ^ F{at}(x, y) => H{at}(y)\n-7 F{at}(x, y)\n{at / 10} H{at}(x)\n"

    together = infer(2000, "".join(map(habit, range(12))), [f"H{at}(1)" for at in range(12)])
    assert together["H5(1)"] == pytest.approx(infer(2000, habit(5), "H5(1)")["H5(1)"])
    assert all(less < more for less, more in pairwise(together.values()))


def test_a_sum_that_has_cancelled_is_not_trusted():
    text = "p = {1, ..., 300}\nKnows(p, p)\nKnows(x, y) => Knows(y, x).\n2 EXIST y Knows(x, y)\n-3 Knows(x, y)"
    assert _lifted(MLN.parse(text)._problem(None, "Knows(1, 2)", {}), Options()) is None
