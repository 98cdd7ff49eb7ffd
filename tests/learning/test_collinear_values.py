"""Nearly collinear real values, against Newton's method in 80 digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from pymln import MLN, Database
from pymln.learning import whitening

ROWS = 120
decimals = np.vectorize(lambda number: Decimal(float(number)), otypes=[object])


def exact_loss(features, label, theta, precision):
    margins = np.where(label, 1, -1) * features.dot(theta)
    return sum(max(-m, 0) + (1 + (-abs(m)).exp()).ln() for m in margins) + precision * theta.dot(theta) / 2


def solved(matrix, vector):
    rows = np.column_stack([matrix, vector])
    for pivot in range(len(rows)):
        rows[pivot] /= rows[pivot, pivot]
        for other in set(range(len(rows))) - {pivot}:
            rows[other] -= rows[other, pivot] * rows[pivot]
    return rows[:, -1]


def excess_loss(features, label, weights, precision):
    """What logistic regression can still gain from these weights on."""
    with localcontext(prec=80):
        features, theta, precision = decimals(features), decimals(weights), Decimal(precision)
        first = loss = exact_loss(features, label, theta, precision)
        for _ in range(200):
            chance = np.array([1 / (1 + min(-logit, Decimal(10**5)).exp()) for logit in features.dot(theta)])
            gradient = features.T.dot(chance - label.astype(int)) + precision * theta
            ridge = np.diag(precision + (features**2).sum(axis=0) * Decimal("1e-50"))
            step = solved((features.T * (chance * (1 - chance))).dot(features) + ridge, gradient)
            if gradient.dot(step) < Decimal("1e-25"):
                return float(first - loss)
            while (lower := exact_loss(features, label, theta - step, precision)) > loss:
                step /= 2
            theta, loss = theta - step, lower
    raise AssertionError("the reference did not converge")


def timestamps(kind):
    random = np.random.default_rng(0)
    length, wait, unit = *random.normal(size=(2, ROWS)), {"milliseconds": 1e3, "microseconds": 1e6}.get(kind, 1)
    label = random.random(ROWS) < 1 / (1 + np.exp(wait - 2 * length))
    begin = np.rint(unit * (1.7e9 + 3e7 * random.normal(size=ROWS)))
    end = begin + np.rint(3000 + 600 * length)
    paid, half = end + np.rint(50 * wait), np.arange(ROWS) % 2
    return label, {
        "two": [begin, end],
        "tiny": [begin / 2**70, end / 2**70, paid / 2**70],
        "nearly constant": [1.7e9 + end - begin, 1.7e9 + paid - end],
        "repeated": [begin, end, begin, end - begin],
        "split": [begin * half, begin * (1 - half), end],
        "gaps": [begin, end * ((np.arange(ROWS) > 8) | label), paid],
    }.get(kind, [begin, end, paid, paid + random.integers(9, size=ROWS)])


def learned(label, columns, generative=True, **options):
    names = [f"T{index}" for index in range(len(columns))]
    text = "".join(f"{name}(o)\nY(o) * {name}(o)\n" for name in names)
    tables = {name: [row for row in enumerate(column) if row[1]] for name, column in zip(names, columns)}
    data = Database.from_tables(tables | {"Y": np.flatnonzero(label), "!Y": np.flatnonzero(~label)})
    mln = MLN.parse("Y(o)\n" + text).learn(data, "Y", generative=generative, equal_predicates=False, **options)
    precision = options["prior"] / (100 if generative else 2) ** 2
    weights = [*(mln.weights()[f"Y(o) * {name}(o)"] for name in names), mln.weights()["Y(a1)"]]
    excess = excess_loss(np.column_stack([*columns, np.ones(ROWS)]), label, weights, precision)
    return mln.learning.converged, excess


KINDS = ["two", "four", "milliseconds", "tiny", "nearly constant", "repeated", "split", "gaps"]


@pytest.mark.parametrize("prior", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("generative", [True, False])
def test_the_optimum_is_reached(kind, prior, generative):
    converged, excess = learned(*timestamps(kind), generative, prior=prior)
    assert excess < 1e-6
    assert converged


@pytest.mark.parametrize("kind", ["two", "four", "split"])
def test_the_optimum_is_reached_by_sampling(kind):
    converged, excess = learned(*timestamps(kind), generative=False, prior=True, exact_width=0)
    assert excess < 0.05
    assert converged


@pytest.mark.parametrize("prior", [True, False])
@pytest.mark.parametrize("kind", ["two", "four", "milliseconds", "split"])
def test_without_whitening_it_claims_no_more_than_it_reached(kind, prior, monkeypatch):
    monkeypatch.setattr(whitening, "_MOST_COLUMNS", 1)
    converged, excess = learned(*timestamps(kind), prior=prior)
    assert not converged or excess < 1e-4


@pytest.mark.parametrize("prior", [True, False])
def test_a_difference_in_the_last_digits_is_not_passed_over_in_silence(prior):
    converged, excess = learned(*timestamps("microseconds"), prior=prior)
    assert not converged or excess < 1e-2


@pytest.mark.parametrize(("unit", "prior"), [(1e200, True), (1e200, False), (1e-200, False)])
def test_values_whose_squares_are_out_of_range(unit, prior):
    def learning(unit):
        data = Database.from_tables({"Y": [0, 2], "V": [(0, unit), (1, 2 * unit), (2, 4 * unit)]})
        return MLN.parse("Y(o)\nV(o)\nY(o) * V(o)").learn(data, generative=True, prior=prior).learning

    assert learning(unit).converged
    assert learning(unit).loss == pytest.approx(learning(1e6).loss)


@pytest.mark.parametrize("start", [1, -1e-3])
def test_a_start_at_which_every_atom_is_certain(start):
    assert learned(*timestamps("four"), prior=False, prior_mean=start) == (True, pytest.approx(0, abs=1e-5))


@pytest.mark.parametrize("prior", [True, False])
def test_a_block_learns_from_timestamps_what_it_would_from_their_difference(prior):
    random = np.random.default_rng(1)
    length, begin = np.rint(600 * random.normal(size=ROWS)), np.rint(1.7e9 + 3e7 * random.normal(size=ROWS))
    kind = (np.outer(length / 600, [-1, 0, 2]) + random.gumbel(size=(ROWS, 3))).argmax(axis=1)
    mln = MLN.parse("Y(o, c!)\nA(o)\nB(o)\nY(o, +c) * A(o)\nY(o, +c) * B(o)\nY(o, c) * A(o)")

    def learning(first, second):
        tables = {"Y": list(enumerate(kind)), "A": list(enumerate(first)), "B": list(enumerate(second))}
        return mln.learn(Database.from_tables(tables), "Y", generative=True, prior=prior).learning

    collinear, plain = learning(begin, begin + length), learning(begin / 1e6, length)
    assert collinear.converged
    assert collinear.loss == pytest.approx(plain.loss, abs=1e-6)
