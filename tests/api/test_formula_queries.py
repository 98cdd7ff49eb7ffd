"""Formulas as queries, against the brute-force oracle and closed forms."""

import random
import statistics
from math import comb, exp

import numpy as np
import pytest
from oracle import Atom, walk
from random_models import Generator, free_variables, random_problem

from pymln import MLN, Database, MLNError
from pymln.api.posing.question import as_query


def random_questions(seed):
    """A ground model, some formulas on any of its predicates, and the probability of each of their groundings."""
    problem = random_problem(seed)
    generator = Generator(random.Random(seed), hard_share=0)
    generator.model, generator.constants = problem.model, problem.grounding.domains
    formulas, expected = [], []
    while len(formulas) < 4:
        formula = generator.formula(generator.rng.randint(2, 6))
        if generator.chance(0.3):
            formula = generator.with_arithmetic_guard(formula)
        atoms = [node for node in walk(formula) if isinstance(node, Atom)]
        if any(atom.star for atom in atoms) or all(atom.predicate not in problem.model.predicates for atom in atoms):
            continue
        if groundings := list(problem.groundings_of(formula, free_variables(formula))):
            formulas.append(str(formula))
            expected.append([problem.probability_of(truth) for _, truth in groundings])
    print(problem, *formulas, sep="\n")
    mln, db = MLN.parse(str(problem.model)), Database.parse(str(problem.evidence))
    return mln.ground(db, **problem.options), formulas, expected


def formula_rows(result):
    """A ground conjunction also lists its atoms."""
    return result.to_frame().query("predicate.isna()")


@pytest.mark.parametrize("seed", range(200))
def test_exact_answers_match_the_oracle(seed):
    model, formulas, expected = random_questions(seed)
    for formula, chances in zip(formulas, expected):
        try:
            result = model.infer(formula)
        except MLNError as error:
            assert "is closed in this ground model" in error.message and " v " not in formula
            continue
        rows = formula_rows(result)
        assert sorted(rows["probability"]) == pytest.approx(sorted(chances), abs=1e-9)
        assert sorted(rows["probability"] == 0) == sorted(chance == 0 for chance in chances)
        assert result.precision == 0
        assert all(name in result and name.replace(",", ", ") in result for name in rows["atom"] if '"' not in name)


@pytest.mark.parametrize("seed", range(60))
def test_a_single_infer_grounds_all_that_a_formula_needs(seed):
    problem, formula = random_problem(seed), random_questions(seed)[1][0]
    mln, db = MLN.parse(str(problem.model)), Database.parse(str(problem.evidence))
    try:
        expected = dict(mln.ground(db, formula).infer())
    except MLNError:  # other predicates are open now, so the hard formulas may contradict each other
        with pytest.raises(MLNError):
            mln.infer(db, formula)
    else:
        assert dict(mln.infer(db, formula)) == pytest.approx(expected, abs=1e-9)


def test_sampled_answers_are_within_three_standard_errors():
    scores, errors = [], []
    for seed in range(40):
        model, formulas, _ = random_questions(seed)
        formulas = [f"({formula})" for formula in formulas]  # which makes ground conjunctions formulas too
        exact, sampled = model.infer(formulas), model.infer(formulas, exact_width=0, seed=seed)
        assert sampled.disagreeing == []
        for name, truth in exact.items():
            assert sampled[name] not in (0, 1) or sampled[name] == truth
            if 1e-3 < truth < 1 - 1e-3:
                errors.append(sampled.stderr(name))
                scores.append(abs(sampled[name] - truth) / (errors[-1] + 1e-5))
            else:
                assert sampled[name] == pytest.approx(truth, abs=3e-3)
    assert len(scores) > 300 and np.mean(np.array(scores) > 3) < 0.02
    assert 0 < statistics.fmean(errors) <= 0.005


def sigmoid(x):
    return 1 / (1 + exp(-x))


def test_names_order_and_other_items_beside_formulas():
    mln = MLN.parse('t = {10, 9, "5%, {v}"}\nP(t)\nQ(t)\nv\n1 P(x)\n-1 Q(x)')
    query = ["v, P(9), EXIST x, y P(x) ^ Q(y) ^ x != y; P(v) => Q(v), P(9) ^ v", "P(10) => Q(10) // again\n(v),!Q(x)"]
    result, constants = mln.infer(None, query), ["9", "10", '"5%, {v}"']
    assert list(result) == [
        "P(9) ^ v",
        "EXIST x,y (P(x) ^ Q(y) ^ !(x = y))",
        *(f"P({c}) => Q({c})" for c in constants),
        "(v)",
        *(f"!Q({c})" for c in constants),
        "v",
        "P(9)",
    ]
    assert result["P( 9 )=>Q(09)"] == pytest.approx(1 - sigmoid(1) ** 2)
    assert "exist x,y P(x)^Q(y)^x!=y" in result and "P(x) => Q(x)" not in result and "P(9) v" not in result
    assert result.to_frame()["arg1"].tolist()[2:5] == ["9", "10", "5%, {v}"]


def test_thousands_of_independent_atoms():
    mln = MLN.parse("t = {1, ..., 5000}\nSmokes(t)\nCancer(t)\n8 Smokes(x) => Cancer(x)\n-9 Cancer(x)")
    total = exp(8) + 1 + 2 * exp(-1)
    result = mln.infer(None, "EXIST x Cancer(x), FORALL x Smokes(x) => Cancer(x), FORALL x Cancer(x)")
    expected = [1 - (1 - 2 * exp(-1) / total) ** 5000, (1 - 1 / total) ** 5000, 1e-300]
    assert list(result.values()) == pytest.approx(expected, rel=1e-9, abs=0) and result.precision == 0


def tree_model(size, weight):
    """A random tree whose nodes are numbered at random, and a function that gives its log Z given some states."""
    draw = np.random.default_rng(0)
    parents, names = [int(draw.integers(max(0, node - 30), node)) for node in range(1, size)], draw.permutation(size)
    mln = MLN.parse(f"L(t, t)\nP(t)\n{weight} P(x)\n1 L(x, y) ^ P(x) => P(y)")
    db = Database.from_tables({"L": sorted((names[up], names[node]) for node, up in enumerate(parents, 1))})

    def log_z(own=(0, weight), link=((1, 1), (0, 1))):
        below = np.tile(np.array(own, float), (size, 1))
        for node in range(size - 1, 0, -1):
            below[parents[node - 1]] += np.logaddexp.reduce(np.array(link) + below[node], axis=1)
        return np.logaddexp.reduce(below[0])

    return mln.ground(db, "P"), log_z


def test_thousands_of_atoms_in_one_component_are_exact():
    model, log_z = tree_model(3000, weight=-8)
    result = model.infer("EXIST x P(x); FORALL x, y L(x, y) ^ P(x) => P(y)")
    none, closed_down = log_z(own=(0, -np.inf)), log_z(link=((1, 1), (-np.inf, 1)))
    assert list(result.values()) == pytest.approx([1 - exp(none - log_z()), exp(closed_down - log_z())], rel=1e-7)
    assert result.precision == 0


def test_a_rare_formula_keeps_its_digits():
    model, log_z = tree_model(30, weight=-3)
    assert model.infer("FORALL x P(x)")["FORALL x P(x)"] == pytest.approx(
        exp(log_z(own=(-np.inf, -3)) - log_z()), rel=1e-9, abs=0
    )


def test_formulas_that_are_too_wide_together_are_exact_in_groups():
    mln = MLN.parse("t = {1, ..., 40}\nP(t)\n3 P(x) <=> P(x + 1)")
    result = mln.infer(None, "P(x) <=> P(y)")
    expected = [(1 + np.tanh(0.75) ** abs(x - y)) / 2 for x in range(40) for y in range(40)]
    assert list(result.values()) == pytest.approx(expected) and result.precision == 0


def test_a_formula_that_elimination_cannot_hold_is_tallied_over_exact_draws():
    result = MLN.parse("t = {1, ..., 30}\nA(t)\nB(t)\nC(t, t)\n-2 A(x)\n-2 B(x)\n-3 C(x, y)").infer(
        None, name := "EXIST x, y A(x) ^ C(x, y) ^ B(y)", exact_width=20
    )
    counts = [(n, comb(30, n) * sigmoid(-2) ** n * sigmoid(2) ** (30 - n)) for n in range(31)]
    truth = 1 - sum(p * q * sigmoid(3) ** (a * b) for a, p in counts for b, q in counts)
    assert 0 < result.stderr(name) <= 0.005 and result[name] == pytest.approx(truth, abs=4 * result.stderr(name))


@pytest.mark.parametrize(("size", "own", "tie"), [(3, -1, 2), (3000, -4.5, 10), (1000, -3.5, 14)])
def test_traces_of_the_start_do_not_add_up_over_many_sampled_components(size, own, tie):
    """Each atom is soon precise enough, while their disjunction is still far off."""
    mln = MLN.parse(f"t = {{1, ..., {size}}}\nP(t)\nQ(t)\n{own} P(x)\n{own} Q(x)\n{tie} P(x) <=> Q(x)")
    model, name = mln.ground(None, "P", exact_width=0, sampler="gibbs"), "EXIST x P(x)"
    mixed = exp(own - tie / 2)
    truth = 1 - ((1 + mixed) / (1 + 2 * mixed + exp(2 * own))) ** size
    result = model.infer(name)
    assert 0 < result.stderr(name) < 0.01 and result[name] == pytest.approx(truth, abs=4 * result.stderr(name))
    assert np.mean([world.array("P").any() for world in model.sample(512)]) == pytest.approx(truth, abs=0.1)


def test_a_what_if_and_a_closed_predicate_in_a_formula():
    mln = MLN.parse("L(t, t)\nP(t)\n-1 P(x)")
    model = mln.ground(Database.from_tables({"L": [(n, n + step) for n in range(20_000) for step in (1, 2)]}), "P")
    result = model.given(Database.parse("!P(1) P(4)")).infer("EXIST y L(x, y) ^ P(y)")
    assert list(result.values())[:4] == pytest.approx([sigmoid(-1), 1 - sigmoid(1) ** 2, 1, 1])
    assert result.closed == ["L"]


def test_a_formula_opens_its_predicates_unless_they_are_closed():
    query = as_query("Q, EXIST y L(x, y) ^ P(y)")
    assert (query.predicates(), query.opens(closed=["L", "Q"])) == (["Q", "L", "P"], ["Q", "P"])
    result = MLN.parse("P(t)\nQ(t)").infer(Database.parse("P(A) Q(B)"), "P(B) v Q(A)")
    assert (dict(result), result.closed) == ({"P(B) v Q(A)": 0.75}, [])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.infer("P(x) v P(y)"), "have 25,000,000 groundings; at most 1,000,000"),
        (lambda model: model.infer("EXIST x, y, z P(x) ^ P(y) ^ P(z)"), "over 10,000,000 ground atoms"),
        (lambda model: model.map("P(1) v P(2)"), "a formula has a probability"),
        (lambda model: model.sample(1, query="P(1) v P(2)"), "a formula has a probability"),
        (lambda model: model.explain("(P(1))"), "name one ground atom"),
        (lambda model: model.infer("P(1) v N(1)"), "N is real-valued"),
        (lambda model: model.infer("P(1) <=> P(2)", sampler="bp", exact_width=0), "only for clauses and conjunctions"),
    ],
)
def test_refusals(ask, message):
    mln = MLN.parse("t = {1, ..., 5000}\nP(t)\nN(t)\n1 P(1) => P(2)\n1 P(x) * N(x)")
    with pytest.raises(MLNError, match=message):
        ask(mln.ground(Database.parse("N(1) 0.5"), "P"))
