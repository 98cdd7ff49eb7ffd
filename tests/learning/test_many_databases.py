"""Separate databases share the constants of `+` types, and nothing else."""

import tracemalloc

import pytest

from pymln import MLN, Database

WORDS = "A(t, w)\nY(t)\nA(x, +w) => Y(x)"


def databases(count):
    return [Database.parse(f"A(X, W{i}) A(Z, W{i // 2}) Y(X)") for i in range(count)]


@pytest.mark.parametrize("generative", [False, True])
@pytest.mark.parametrize(
    "start", [WORDS, "A(t, w)\nY(t)\n1 A(x, W0) => Y(x)\n-1 A(x, W3) => Y(x)"], ids=["plus", "rows"]
)
def test_independent_databases_learn_as_one_would(start, generative):
    one = Database.parse(" ".join(f"A(X{i}, W{i}) A(Z{i}, W{i // 2}) Y(X{i})" for i in range(9)))
    options = {"generative": generative, "equal_predicates": False, "prior_stddev": 2}
    apart, together = (MLN.parse(start).learn(data, "Y", **options).weights() for data in (databases(9), one))
    assert apart == pytest.approx(together, abs=1e-3)


def test_a_database_does_not_see_the_other_constants_of_the_rest():
    learner = MLN.parse("t = {Z}\n" + WORDS)._learner([Database.parse("A(P, U)"), Database.parse("A(Z, V)")], "Y", {})
    assert [training.evidence.constants for training in learner.trainings] == [
        {"t": ["Z", "P"], "w": ["U", "V"]},
        {"t": ["Z"], "w": ["U", "V"]},
    ]


@pytest.mark.parametrize("generative", [False, True])
def test_memory_is_linear_in_the_number_of_databases(generative):
    def peak(count):
        data = databases(count)
        tracemalloc.start()
        MLN.parse(WORDS).learn(data, "Y", generative=generative, iterations=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    MLN.parse(WORDS).learn(databases(400), "Y", generative=generative)  # loads the kernels
    assert peak(400) < 7 * peak(100)  # its square would give 16
