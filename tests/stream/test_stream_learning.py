"""The table learner: the protocol, its three models, and knowledge."""

import csv
from collections import Counter
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pymln import MLN, Database, MLNError, constant
from pymln.cli.stream import main
from pymln.stream import StreamClassifier, stream_table
from pymln.stream.features import attributes
from pymln.stream.model.row_chain import linked
from pymln.stream.options import MODELS, StreamOptions
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.opening import open_table

STREAMS = Path(__file__).parents[3] / "shared" / "streams"


@pytest.fixture
def save(tmp_path):
    def write(**columns):
        with open(tmp_path / "table.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values())])
        return tmp_path / "table.csv"

    return write


def error(results):
    results = list(results)
    return sum(result.errors for result in results) / sum(result.scored for result in results)


def mixed_columns(rows, seed=0):
    rng = np.random.default_rng(seed)
    size, hue = rng.normal(size=rows), rng.choice(["red", "green", "blue"], rows)
    return {"size": size, "hue": hue, "y": np.where(size + (hue == "red") + rng.normal(size=rows) / 4 > 0, "a", "b")}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("selective", ["off", "auto"])
def test_a_chunks_labels_do_not_change_its_predictions(save, model, selective):
    columns = mixed_columns(400)
    original = list(stream_table(save(**columns), chunk=100, model=model, selective=selective))
    columns["y"][200:300] = np.random.default_rng(1).choice(["a", "b", "c", ""], 100)
    changed = list(stream_table(save(**columns), chunk=100, model=model, selective=selective))
    assert np.array_equal(original[2].probabilities, changed[2].probabilities)
    assert not np.array_equal(original[3].probabilities, changed[3].probabilities[:, :2])


@pytest.mark.parametrize("model", MODELS)
def test_later_rows_do_not_change_earlier_chunks(save, model):
    columns = mixed_columns(300)
    short = list(stream_table(save(**{name: cells[:200] for name, cells in columns.items()}), chunk=100, model=model))
    columns["size"][200:] *= 1000
    assert np.array_equal(
        short[1].probabilities, list(stream_table(save(**columns), chunk=100, model=model))[1].probabilities
    )


def test_the_plain_model_is_softmax_regression_with_a_moving_prior(save):
    rng = np.random.default_rng(2)
    first, second = rng.integers(3, size=(2, 800))
    labels = np.where(rng.random(800) < 0.6, first, (second + rng.integers(2, size=800)) % 3)
    design, weights = np.column_stack([np.ones(800), np.eye(3)[first], np.eye(3)[second]]), np.zeros(21)
    results = list(stream_table(save(first=first, second=second, y=labels), chunk=200, model="plain"))

    def loss(new, old, rows):
        fit = log_softmax(design[rows] @ new.reshape(7, 3), axis=1)[np.arange(200), labels[rows]].sum()
        return 3 / 2 * np.sum((new - old) ** 2) - fit

    for start, result in zip((0, 200, 400), results[1:]):
        weights = minimize(loss, weights, args=(weights, slice(start, start + 200))).x
        expected = softmax(design[start + 200 : start + 400] @ weights.reshape(7, 3), axis=1)
        assert result.probabilities == pytest.approx(expected[:, list(map(int, result.classes))], abs=0.025)


def test_the_chain_agrees_with_enumeration():
    alone = np.random.default_rng(3).dirichlet(np.ones(3), 5)
    worlds = np.array(list(np.ndindex(*[3] * 5)))
    chance = alone[np.arange(5), worlds].prod(axis=1) * np.exp(1.5 * (np.diff(worlds) == 0).sum(axis=1))
    expected = np.einsum("w,wrc->rc", chance / chance.sum(), np.eye(3)[worlds])
    assert linked(alone, 1.5) == pytest.approx(expected)


def test_the_default_finds_interactions_that_plain_cannot(save):
    left, right = np.random.default_rng(4).normal(size=(2, 2000))
    path = save(left=left, right=right, y=left * right > 0)
    assert error(stream_table(path)) < 0.06 and error(stream_table(path, model="plain")) > 0.4


def test_the_default_uses_runs_of_one_class(save):
    rng = np.random.default_rng(5)
    labels = rng.integers(2, size=200).repeat(12)
    path = save(x=labels + rng.normal(size=len(labels)), y=labels)
    assert error(stream_table(path, chunk=300)) < error(stream_table(path, chunk=300, ordered=False)) - 0.1


@pytest.mark.parametrize("selective", ["off", "auto"])
def test_the_default_recovers_from_a_reversal(save, selective):
    x = np.random.default_rng(6).normal(size=5000)
    results = list(stream_table(save(x=x, y=(x > 0) ^ (np.arange(5000) >= 3750)), chunk=250, selective=selective))
    assert results[15].error > 0.9 and results[-1].error < 0.1


@pytest.mark.parametrize("model", MODELS)
def test_gaps_late_values_and_a_short_last_chunk(save, model):
    rng = np.random.default_rng(7)
    late = np.r_[np.zeros(200), rng.normal(size=830)]
    labels = np.where(late > 0, "up", np.where(late < 0, "down", "flat"))
    labels[:100], labels[400:500], labels[605] = "", "", ""
    gappy = np.where(rng.random(1030) < 0.3, "", rng.normal(size=1030).astype(str))
    path = save(late=late, gappy=gappy, empty=[""] * 1030, week=np.arange(1030) // 7, y=labels)
    results = list(stream_table(path, chunk=100, model=model))
    assert [len(result.rows) for result in results] == [0, 0, *[100] * 8, 30]
    assert [result.scored for result in results[3:7]] == [100, 0, 100, 99]
    assert [result.learned for result in results[:5]] == [False, True, True, True, False]
    assert results[-1].rows[-1] == 1030 and sorted(results[-1].classes) == ["down", "flat", "up"]
    assert error(results[-3:]) < 0.2


def test_counters_and_ids_stop_adding_weights(save, monkeypatch):
    monkeypatch.setattr(attributes, "MAX_VALUES", 50)
    counter = np.arange(3000)
    path = save(count=counter**2, code=[f"k{n // 2}" for n in counter], y=counter % 2)
    with open_table(path) as table:
        learner = TableLearner(table.columns, StreamOptions(chunk=100))
        sizes = [learner.step(chunk) and learner.state.weights.changes.size for chunk in table.chunks(100)]
    assert sizes[-1] == sizes[-8] > sizes[0]


def test_too_many_classes_are_refused(save):
    with pytest.raises(MLNError, match=r":1002:2: y has more than 1,000 classes"):
        list(stream_table(save(x=[1] * 1100, y=range(1100)), chunk=2000, nominal="y"))


def test_a_saved_model_predicts_as_the_stream_does_whatever_the_text(save, tmp_path):
    texts = [
        'say "hi"',
        "a) v B(x",
        "// no",
        "/* x",
        "back\\slash",
        "two\nlines",
        "lower",
        "Ünï",
        "1.5",
        "+x",
        "#include",
    ]
    picks = np.random.default_rng(8).integers(len(texts), size=300)
    columns = {"v": np.take(texts, picks), "the class!": np.take(texts[:3], picks % 3)}
    last = list(stream_table(save(**columns), chunk=100, model="plain"))[-1]
    path = save(**{name: cells[:200] for name, cells in columns.items()})
    main([str(path), "--chunk", "100", "--model", "plain", "--save-model", str(tmp_path / "saved.mln")])
    evidence = Database.from_tables({"Column_v": list(enumerate(columns["v"][200:].tolist()))})
    found = MLN.load(tmp_path / "saved.mln").infer(evidence, query="the_class")
    expected = [[found[f"the_class({row},{constant(text)})"] for text in last.classes] for row in range(100)]
    assert last.probabilities == pytest.approx(np.array(expected), abs=1e-4)


def poker_class(ranks, suits):
    counts, flush = sorted(Counter(ranks).values()), len(set(suits)) == 1
    royal = set(ranks) == {1, 10, 11, 12, 13}
    if len(counts) < 5:
        return {(1, 1, 1, 2): 1, (1, 2, 2): 2, (1, 1, 3): 3, (2, 3): 6, (1, 4): 7}[tuple(counts)]
    straight = royal or max(ranks) - min(ranks) == 4
    return 8 + royal if straight and flush else 5 if flush else 4 * straight


def test_the_poker_knowledge_is_the_rules_of_poker(save):
    rng = np.random.default_rng(9)
    ranks = [range(1, 14), range(1, 4), (1, 2, 9, 10, 11, 12, 13), range(1, 7)]
    decks = [list(product(*deck)) for deck in zip(ranks, [range(1, 5), range(1, 5), (2,), (1, 2)])]
    hands = np.array([rng.permutation(decks[n % 4])[:5] for n in range(400)])
    columns = {f"{kind}{card + 1}": hands[:, card, at] for card in range(5) for at, kind in enumerate("rs")}
    labels = [poker_class(*hand.T.tolist()) for hand in hands]
    assert set(labels[20:]) == set(range(10))
    assert error(stream_table(save(**columns, **{"class": labels}), chunk=100, model="plain", mln="poker")) == 0


def test_knowledge_sees_raw_values_and_can_be_hard(save, tmp_path):
    ages = np.random.default_rng(10).uniform(0, 90, 300)
    path, knowledge = save(age=ages, band=np.where(ages < 18, "Minor", "Adult")), tmp_path / "law.mln"
    knowledge.write_text(
        "age(row, years)\nage(o, y) ^ y < 18 => band(o, Minor).\n20 age(o, y) ^ y >= 18 => band(o, Adult)"
    )
    assert error(stream_table(path, chunk=100, model="plain", mln=knowledge)) == 0
    assert error(stream_table(path, chunk=100, model="plain")) > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nhew(o, Red) => y(o, A)", r"k.mln:2:1: predicate hew is not declared; did you mean hue"),
        ("Warm(row)\nWarm(o) => y(o, A)", r"k.mln:1:1: Warm is not a column of this table"),
    ],
)
def test_mistakes_in_knowledge_are_located(save, tmp_path, text, message):
    (tmp_path / "k.mln").write_text(text)
    with pytest.raises(MLNError, match=message):
        list(stream_table(save(**mixed_columns(50)), mln=tmp_path / "k.mln"))


@pytest.mark.skipif(not STREAMS.is_dir(), reason="needs the benchmark streams")
@pytest.mark.parametrize(("name", "mln"), [("led", "led"), ("covtype", "covtype"), ("airlines_2007", "airline")])
def test_shipped_knowledge_fits_its_table(name, mln):
    runs = (stream_table(STREAMS / f"{name}.arff.gz", chunk=100, mln=given, model="plain") for given in (mln, None))
    informed, uninformed = (error(islice(results, 12)) for results in runs)
    assert informed != uninformed and informed < uninformed + 0.01


def test_one_fraction_among_integers_spoils_no_other_row(pymln):
    level = np.random.default_rng(0).integers(0, 4, 600).astype(float)
    frame = pd.DataFrame({"level": level, "noise": np.random.default_rng(1).normal(size=600)})
    labels = np.where(level > 1, "high", "low")
    frame.loc[403, "level"] = 2.5
    learned = StreamClassifier(chunk=200).fit(frame[:400], labels[:400])
    assert np.sum(learned.predict(frame[400:]) != labels[400:]) <= 1
    frame.assign(label=labels).to_csv("table.csv", index=False)
    assert pymln("stream table.csv --chunk 200 --predictions p.csv").code == 0
    assert len(pd.read_csv("p.csv").query("actual != predicted")) <= 4


def test_labels_that_are_noise_get_no_confidence():
    random = np.random.default_rng(0)
    rows, labels = random.integers(2, size=(3000, 12)), (random.random(3000) < 0.44).astype(int)
    chances = StreamClassifier().fit(rows[:2500], labels[:2500]).predict_proba(rows[2500:])
    assert -np.log(chances[np.arange(500), labels[2500:]]).mean() < 0.8
