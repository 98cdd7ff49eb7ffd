import json
import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from random_models import random_problem

from pymln import MLN, Database, MLNError
from pymln.inference.mcmc import feasible_start
from pymln.inference.mcmc.chains import Chains
from pymln.inference.mcmc.moves.move import MOVES

HARD = Path(__file__).parents[1] / "hard"


def hard_case(name):
    case = json.loads((HARD / name / "case.json").read_text())
    query = case["args"][case["args"].index("-q") + 1]
    return MLN.load(HARD / name / "model.mln"), Database.load(HARD / name / "evidence.db"), query, case["expected"]


def ring(size, weight=0.8):
    links = [(f"N{i}", f"N{(i + step) % size}") for i in range(size) for step in (1, 7, 31)]
    model = MLN.parse(f"Link(node, node)\nOn(node)\n{weight} Link(x, y) ^ On(x) => On(y)\n-0.4 On(x)")
    return model, Database.from_tables({"Link": links, "On": ["N0"]})


def test_the_truth_is_within_three_standard_errors_on_the_hard_models(without_lifting):
    covered = []
    for folder in sorted(HARD.iterdir()):
        mln, db, query, expected = hard_case(folder.name)
        result = mln.infer(db, query, seed=5)
        assert result.converged
        covered += [abs(result[a] - p) <= 3 * result.stderr(a) + 1e-5 for a, p in expected.items() if result.stderr(a)]
    assert len(covered) > 2000
    assert np.mean(covered) >= 0.97


def test_chains_that_disagree_are_named():
    mln, db, query, _ = hard_case("two-modes")
    result = mln.infer(db, query, sampler="gibbs", max_steps=200)
    assert not result.converged
    assert set(result.disagreeing) == set(result)
    assert "Chains disagree on Votes(" in result.summary()


def test_a_stranded_mode_of_no_mass_does_not_bias_the_answer(without_lifting):
    people = ", ".join(f"P{i}" for i in range(60))
    mln = MLN.parse(f"person = {{{people}}}\nVotes(person)\n0.3 Votes(x) ^ Votes(y)\n-14 Votes(x)")
    # All true outweighs all false by exp(0.3 * 60**2 - 14 * 60), and neither can be left one atom at a time.
    assert min(mln.infer(query="Votes").values()) > 0.99


@pytest.mark.parametrize("method", ["infer", "map"])
def test_results_depend_on_the_seed_and_not_on_the_threads(method, monkeypatch):
    mln, db = ring(3000)
    options = {"chains": 256, "max_steps": 40} if method == "infer" else {}

    def run(threads, seed):
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(threads))
        return dict(getattr(mln, method)(db, "On", seed=seed, **options))

    assert run(1, 1) == run(4, 1)
    assert method == "map" or run(1, 1) != run(1, 2)


def test_precision_and_step_limits():
    mln, db = ring(200)
    fine, capped = mln.infer(db, "On", precision=0.002), mln.infer(db, "On", precision=0, max_steps=50)
    assert 0 < fine.precision <= 0.002
    assert capped.steps == 50
    assert mln.infer(db, "On", precision=0.1, min_steps=300).steps >= 300


@pytest.mark.parametrize("options", [{}, {"exact_width": 0}, {"exact_width": 0, "sampler": "mcsat"}])
def test_conjunction_queries(options):
    mln = MLN.parse("P\nQ\nR\n1.5 P => Q\n0.5 P\n-1 R")
    result = mln.infer(query="P ^ !Q, P ^ R, P ^ !P", **options)
    odds = {(p, q): math.exp(1.5 * (q or not p) + 0.5 * p) for p in (0, 1) for q in (0, 1)}
    total = sum(odds.values())
    assert result["P ^ !Q"] == pytest.approx(odds[1, 0] / total, abs=0.01)
    assert result["P ^ R"] == pytest.approx((odds[1, 0] + odds[1, 1]) / total / (1 + math.e), abs=0.01)
    assert result["P ^ !P"] == 0


def test_belief_propagation_is_exact_on_a_tree_with_blocks_and_hard_clauses():
    mln = MLN.parse("""
        colour = {Red, Green, Blue}
        Has(colour!)
        Also(colour!)
        P
        Q
        1.2 Has(Red) v Has(Green) v P
        P => Q.
        -0.7 Q v Also(Blue)
        0.4 Has(Blue)
    """)
    query = "Has,Also,P,Q"
    propagated = mln.infer(query=query, sampler="bp", exact_width=0)
    assert dict(propagated) == pytest.approx(dict(mln.infer(query=query)), abs=1e-6)
    assert propagated.converged
    assert math.isnan(propagated.stderr("P"))


def test_only_certainty_gives_zero_or_one():
    result = MLN.parse("P\nQ\nR\n900 P\nQ v R.\nQ v !R.").infer(query="P,Q")
    assert dict(result) == {"P": np.nextafter(1, 0), "Q": 1.0}


CONTRADICTIONS = {
    "units": ("P\nQ\nR\nP.\nP => Q.\n!Q.\nR v P.", {4, 5, 6}),
    "equivalences": ("P\nQ\nR\nP <=> Q.\nP <=> !Q.\nR v P.", {4, 5}),
    "elimination": ("t = {A, B, C}\nc = {X, Y}\nH(t, c!)\nR\nH(a, c) ^ H(b, c) => a = b.\nR v H(A, X).", {5}),
}


@pytest.mark.parametrize("method", ["infer", "map"])
@pytest.mark.parametrize("width", [0, None])
@pytest.mark.parametrize("name", CONTRADICTIONS)
def test_a_contradiction_names_just_its_formulas(name, width, method):
    text, lines = CONTRADICTIONS[name]
    with pytest.raises(MLNError, match="cannot all hold") as error:
        getattr(MLN.parse(text), method)(query="R", exact_width=width)
    assert {int(line.split(":")[1]) for line in str(error.value).splitlines()[1:]} == lines


def test_a_large_pigeonhole_problem_ends():
    mln = MLN.parse("p = {1, ..., 13}\nh = {1, ..., 12}\nIn(p, h!)\nIn(a, x) ^ In(b, x) => a = b.")
    with pytest.raises(MLNError, match=r"<model>:4:1: (no world was found in which )?these hard formulas"):
        mln.infer(query="In")


@pytest.mark.parametrize("seed", range(80))
def test_lazy_map_reaches_the_best_log_weight(seed):
    problem = random_problem(seed).with_all_open_predicates_queried()
    world = MLN.parse(str(problem.model)).map(Database.parse(str(problem.evidence)), **problem.options, lazy=True)
    assert problem.best_log_weight(given=dict(world)) == pytest.approx(problem.best_log_weight(), abs=1e-6)


def planted_clusters(records):
    random = np.random.default_rng(0)
    pairs = [(a, b) for a, b in combinations(range(records), 2) if a // 5 == b // 5]
    similar = [pair for pair in pairs if pair[1] - pair[0] != 3] + random.integers(
        records, size=(records // 8, 2)
    ).tolist()
    mln = MLN.parse("""
        Similar(record, record)
        Same(record, record)
        Same(x, x).
        Same(x, y) => Same(y, x).
        Same(x, y) ^ Same(y, z) => Same(x, z).
        3 Similar(x, y) => Same(x, y)
        -0.4 Same(x, y)
    """)
    return mln, Database.from_tables({"Similar": similar})


def test_a_grounding_that_cannot_fit_is_refused_by_formula_and_map_goes_lazy():
    mln, db = planted_clusters(300)
    with pytest.raises(MLNError, match=r"<model>:6:1: this formula has about 2\d,\d{3},\d{3} ground clauses"):
        mln.ground(db, "Same", memory=100_000_000)
    world = mln.map(db, "Same", memory=100_000_000)
    cluster = np.array(world.constants("record"), int) // 5
    assert (world.array("Same") == (cluster[:, None] == cluster)).all()


def test_search_reaches_the_proved_optimum_and_reports_its_cost():
    mln, db = planted_clusters(25)
    found, proved = mln.map(db, "Same", exact_width=0), mln.map(db, "Same", prove=True)
    assert proved.proved
    assert not found.proved
    assert found.cost == pytest.approx(proved.cost)
    assert mln.cost(db, found.true_atoms(), "Same") == pytest.approx(found.cost)
    assert mln.cost(db, found.true_atoms()[1:], "Same") == math.inf


def test_copies_of_one_frozen_world_are_not_trusted(monkeypatch):
    # Four far-apart worlds satisfy this ring of parities. With local repair off, integer programming finds one.
    size = 201
    monkeypatch.setattr(feasible_start, "_ATTEMPTS", ())
    for search in ("_solve_parities", "_retreat", "_backtrack", "_walk"):
        monkeypatch.setattr(feasible_start, search, lambda chains, scores: None)
    monkeypatch.delitem(MOVES, "null_space")
    monkeypatch.setattr(Chains, "start_apart", lambda chains: chains.start_at(np.arange(size) == 0))
    mln = MLN.parse("Next(n, n)\nOn(n)\nNext(x, y) ^ Next(y, z) => (On(x) <=> On(y) <=> On(z)).")
    db = Database.from_tables({"Next": [(node, (node + 1) % size) for node in range(size)]})
    assert list(mln.infer(db, "On").values()) == pytest.approx([0.5] * size)
    result = mln.infer(db, "On", exact_width=0, sampler="gibbs", max_steps=50)
    assert all(abs(result[atom] - 0.5) <= 3 * result.stderr(atom) for atom in result)
    assert result.disagreeing


def test_a_sampled_component_with_no_query_atom():
    # The existential is too wide to eliminate, and is sampled only because it is hard.
    result = MLN.parse("t = {1, ..., 40}\nP(t)\nQ\n1 Q\nEXIST x P(x).").infer(query="Q")
    assert dict(result) == pytest.approx({"Q": 1 / (1 + math.exp(-1))})
    assert result.stderr("Q") == 0
