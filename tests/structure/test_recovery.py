"""Formulas that generated the data are found, and others are not."""

import numpy as np
import pytest
from generated_data import PAGES_MODEL, PLANTED, PLANTED_MODEL, SMOKERS_MODEL, pages, planted, smokers, texts
from sklearn.linear_model import LogisticRegression

from pymln import MLN, Database
from pymln.structure import finder
from pymln.structure.search import target

HOMOPHILY = {"Friends(A,B) ^ Smokes(B) => Smokes(A)", "Friends(B,A) ^ Smokes(B) => Smokes(A)"}


def test_planted_formulas():
    assert set(texts(PLANTED_MODEL.learn_structure(planted(120), "T"))) == PLANTED


def test_separate_databases_are_not_joined():
    """They have the same constants, so as one world they would have paths that none of them has."""
    assert set(texts(PLANTED_MODEL.learn_structure([planted(60, seed) for seed in range(4)], "T"))) == PLANTED


def test_a_sample_gives_the_weights_and_counts_of_the_whole(monkeypatch):
    db = planted(140)
    whole = PLANTED_MODEL.learn_structure(db, "T")
    monkeypatch.setattr(target, "_SAMPLE_SIZE", 6000)
    monkeypatch.setattr(finder, "_SAMPLE_SIZE", 6000)
    monkeypatch.setattr(finder, "_LEAST_SAMPLE_SIZE", 6000)
    sampled = PLANTED_MODEL.learn_structure(db, "T")
    assert "estimated from a sample" in str(sampled)
    assert "estimated from a sample" not in str(whole)
    assert sampled.weights() == pytest.approx(whole.weights(), abs=0.4)
    precisions = [{each.text: each.precision for each in mln.found} for mln in (sampled, whole)]
    assert precisions[0] == pytest.approx(precisions[1], abs=0.05)


def test_shuffled_labels():
    assert sum(len(PLANTED_MODEL.learn_structure(planted(60, seed, True), "T").found) for seed in range(4)) <= 1


def test_weights_support_and_precision_against_logistic_regression():
    rng = np.random.default_rng(0)
    marks = rng.random((3, 2000)) < 0.4
    wins = rng.random(2000) < 1 / (1 + np.exp(1 - 2 * marks[0] + 1.5 * marks[1]))
    db = Database.from_tables(
        {name: np.flatnonzero(mask) for name, mask in zip(("P", "Q", "R", "Wins", "!Wins"), (*marks, wins, ~wins))}
    )
    mln = MLN.parse("P(t)\nQ(t)\nR(t)\nWins(t)").learn_structure(db, "Wins", prior=False)
    oracle = LogisticRegression(C=1e6, tol=1e-8).fit(marks[:2].T, wins)
    assert texts(mln) == ["P(A) => Wins(A)", "Q(A) => !Wins(A)"]
    assert list(mln.weights().values()) == pytest.approx([*np.abs(oracle.coef_[0]), *oracle.intercept_], abs=0.005)
    for found, covered, right in zip(mln.found, marks, (wins, ~wins)):
        assert (found.support, found.precision) == ((covered & right).sum(), pytest.approx(right[covered].mean()))


def test_a_collective_formula_is_found_where_friends_matter():
    found = texts(SMOKERS_MODEL.learn_structure(smokers(600), "Smokes"))
    assert HOMOPHILY.intersection(found)
    assert "Stress(A) => Smokes(A)" in found


def test_an_atom_does_not_support_itself():
    """Everyone is a friend of a friend of their own."""
    found = texts(SMOKERS_MODEL.learn_structure(smokers(600, influence=0), "Smokes"))
    assert sorted(found) == ["Cancer(A) => Smokes(A)", "Stress(A) => Smokes(A)"]


def test_without_a_query_every_predicate_is_learned():
    found = set(texts(SMOKERS_MODEL.learn_structure(smokers(140))))
    assert "Friends(B,A) => Friends(A,B)" in found
    assert found & {"Smokes(A) => Cancer(A)", "Cancer(A) => Smokes(A)"}


@pytest.mark.parametrize(
    ("model", "generate", "query", "most_literals"), [(SMOKERS_MODEL, smokers, (), 6), (PAGES_MODEL, pages, "Class", 2)]
)
def test_weights_are_those_of_the_weight_learner(model, generate, query, most_literals):
    databases = [generate(80, seed) for seed in range(2)]
    mln = model.learn_structure(databases, query, prior_stddev=2, max_literals=most_literals)
    assert len(mln.found) > 1
    unweighted = mln.with_weights(dict.fromkeys(mln.weights(), 0.0))
    options = {"generative": not query, "prior_stddev": 2, "equal_predicates": False, "unit_clauses": False}
    assert mln.weights() == pytest.approx(unweighted.learn(databases, query, **options).weights(), abs=0.01)


def test_a_block_is_predicted_from_labels_and_links():
    mln, test = PAGES_MODEL.learn_structure(pages(600), "Class"), pages(200, seed=1)
    assert {"Word(A,W0) => Class(A,C0)", "Word(A,W3) => Class(A,C3)", "Level(A,L2) => Class(A,C2)"} <= set(texts(mln))
    assert any("Class(B,A)" in text for text in texts(mln))
    result = MLN.parse(str(mln)).infer(test.without("Class"), "Class", precision=0.02)
    assert result.score(test)["Class"].average_precision > 0.7


def test_each_database_may_have_a_single_class():
    model = MLN.parse("Has(molecule, part)\nRing(part)\nKind(molecule, kind!)")
    texts_of_worlds = [
        f"Has(M, P) Has(M, Q) {'Ring(P) Kind(M, Toxic)' if index % 2 else '!Ring(P) Kind(M, Safe)'}"
        for index in range(60)
    ]
    mln = model.learn_structure(list(map(Database.parse, texts_of_worlds)), "Kind")
    assert mln.infer(Database.parse("Has(N, R) Ring(R)"), "Kind")["Kind(N,Toxic)"] > 0.9


def test_three_arguments_and_guards():
    rng = np.random.default_rng(0)
    teaches = {(f"P{rng.integers(10)}", f"C{course}", f"T{term}") for course in range(30) for term in range(3)}
    takes = {(f"P{rng.integers(50)}", f"C{rng.integers(30)}", f"T{rng.integers(3)}") for _ in range(400)}
    students = {f"P{index}" for index in range(25, 50)}
    grades = {
        (teacher, pupil, course)
        for teacher, course, term in teaches
        for pupil, *taken in takes
        if taken == [course, term] and pupil in students
    }
    tables = {"Teaches": teaches, "Takes": takes, "Student": students, "Grades": grades}
    model = (
        "Teaches(person, course, term)\nTakes(person, course, term)\nStudent(person)\nGrades(person, person, course)"
    )
    mln = MLN.parse(model).learn_structure(Database.from_tables({k: sorted(v) for k, v in tables.items()}), "Grades")
    assert [formula.text for formula in mln.found] == [
        "Student(personB) ^ Teaches(personA,courseA,termA) ^ Takes(personB,courseA,termA)"
        " => Grades(personA,personB,courseA)"
    ]
