"""Random worlds, against the brute-force oracle and against exact marginals of strongly coupled models."""

import json
from pathlib import Path

import numpy as np
import pytest
from random_models import random_problem
from scipy.stats import chi2

from pymln import MLN, Database, MLNError
from pymln.inference.mcmc.modes import explorers
from pymln.inference.mcmc.sources import ChainSource

HARDER = Path(__file__).parents[1] / "harder"
SMOKERS = MLN.parse("t = {A, B, C}\nSmokes(t)\nCancer(t)\n1.5 Smokes(x) => Cancer(x)\n0.4 Smokes(x) => Smokes(y)")


def rows_of(worlds):
    return np.array([list(world.values()) for world in worlds])


@pytest.mark.parametrize(("width", "seed"), [(20, seed) for seed in range(60)] + [(0, seed) for seed in range(40)])
def test_whole_worlds_come_as_often_as_the_oracle_says(width, seed):
    problem, count = random_problem(seed).with_all_open_predicates_queried(), 1000
    print(problem)
    model = MLN.parse(str(problem.model)).ground(Database.parse(str(problem.evidence)), **problem.options)
    worlds = model.sample(count, seed, exact_width=width)
    assert sorted(worlds[0]) == sorted(problem.listed_atoms) and worlds[0].disagreeing == []
    powers = 2 ** np.arange(len(worlds[0]), dtype=object)
    drawn = rows_of(worlds) @ powers
    possible = np.column_stack([problem.worlds.truth[atom] for atom in worlds[0]]) @ powers
    chances = {code: problem.probability_of(possible == code) for code in set(drawn)}
    assert min(chances.values()) > 0
    # Worlds that were expected only a few times are pooled.
    common = [code for code in set(possible) if count * problem.probability_of(possible == code) > 5]
    expected = count * np.array([problem.probability_of(possible == code) for code in common])
    seen = np.array([(drawn == code).sum() for code in common])
    misfit = ((seen - expected) ** 2 / expected).sum() + (seen.sum() - expected.sum()) ** 2 / (
        count - expected.sum() + 5
    )
    assert chi2.sf(misfit, len(common) + 1) > 1e-5


@pytest.mark.parametrize(
    ("name", "width"), [("hidden-cause", None), ("either-side", None), ("either-side", 12), ("needle", None)]
)
def test_modes_get_their_weights(name, width):
    case = json.loads((HARDER / name / "case.json").read_text())
    mln, db = MLN.load(HARDER / name / "model.mln"), Database.load(HARDER / name / "evidence.db")
    worlds = mln.ground(db, case["args"][case["args"].index("-q") + 1]).sample(4000, exact_width=width)
    shares = dict(zip(worlds[0], rows_of(worlds).mean(axis=0)))
    assert {atom: shares[atom] for atom in case["expected"]} == pytest.approx(case["expected"], abs=0.035)
    assert worlds[0].disagreeing == []


@pytest.mark.parametrize("width", [None, 12], ids=["default", "chains"])
def test_formulas_respect_the_modes_too(width):
    mln = MLN.load(HARDER / "either-side" / "model.mln")
    ways_of_a, ways_of_b = 2**25 - 1, (1 + np.exp(0.0802)) ** 25 - 1
    result = mln.infer(None, "EXIST x A(x); (EXIST x A(x)) <=> (FORALL y !B(y))", exact_width=width)
    truth = [ways_of_a / (ways_of_a + ways_of_b + 1), 1]
    for name, chance in zip(result, truth):
        assert result[name] == pytest.approx(chance, abs=4 * result.stderr(name) + 1e-7)
    assert result.precision < 0.01 and result.disagreeing == []


def test_modes_that_no_move_connects_are_drawn_by_weight(monkeypatch):
    monkeypatch.setattr(explorers, "regions_of", lambda *_: [])
    pools, of_pool = [], ChainSource.of_pool
    monkeypatch.setattr(ChainSource, "of_pool", lambda *args: pools.append(1) or of_pool(*args))
    mln = MLN.load(HARDER / "hidden-cause" / "model.mln")
    worlds = mln.ground(None, "Flu").sample(4000, exact_width=12)
    assert pools and worlds[0].disagreeing == []
    assert rows_of(worlds).mean() == pytest.approx(0.880708, abs=0.025)


def test_chains_run_on_until_sums_over_many_atoms_have_settled():
    """The marginals reach this precision while the worlds still have nearly twice too many true atoms."""
    mln = MLN.parse("t = {1, ..., 3000}\nP(t)\nQ(t)\n-4 P(x)\n-4 Q(x)\n16 P(x) <=> Q(x)")
    worlds = mln.ground(None, "P").sample(128, exact_width=0, sampler="gibbs", precision=0.02)
    assert np.mean([world.array("P").sum() for world in worlds]) == pytest.approx(3000 * np.exp(-8), abs=0.35)


def test_chains_that_disagree_are_reported(caplog):
    mln = MLN.parse("t = {1, ..., 40}\nP(t)\n1 P(x) <=> P(y)\n0.01 P(x)")
    model = mln.ground(None, "P", sampler="gibbs", max_steps=100)
    world = model.sample(3)[0]
    assert "P(1)" in world.disagreeing and "do not trust" in world.summary() and "do not trust" in caplog.text
    assert model.infer("EXIST x P(x)").disagreeing == ["EXIST x P(x)"]


def test_samples_are_worlds_that_a_seed_repeats():
    model = SMOKERS.ground(None, "Smokes,Cancer").given(Database.parse("Smokes(A)"))
    worlds = model.sample(70)
    assert worlds == model.sample(70, seed=0) != model.sample(70, seed=-1)
    assert (len(worlds), model.sample(0), len(worlds[0]), worlds[0]["Smokes(A)"]) == (70, [], 5, True)
    assert [world.cost for world in worlds[-9:]] == pytest.approx([model.cost(w.true_atoms()) for w in worlds[-9:]])
    assert worlds[0].summary().endswith("drawn at random.") and not worlds[0].proved
    assert list(model.sample(1, query="Cancer(B)")[0]) == ["Cancer(B)"]


def test_a_model_that_the_evidence_settles():
    (world,) = MLN.parse("P\nQ\nP => Q.").ground(Database.parse("P"), "Q").sample(1)
    assert (dict(world), world.cost) == ({"Q": True}, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"n": -1}, "at least 0"), ({"n": 10**12}, "samples need"), ({"n": 1, "sampler": "bp"}, "gives no samples")],
)
def test_refusals(arguments, message):
    with pytest.raises(MLNError, match=message):
        SMOKERS.ground(None, "Smokes").sample(**arguments)
