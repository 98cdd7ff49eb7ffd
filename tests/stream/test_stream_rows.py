"""StreamClassifier row by row, and among river's tools."""

import numpy as np
import pandas as pd
import pytest

from pymln import MLNError
from pymln.stream import StreamClassifier
from pymln.stream.options import MODELS


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=rows), "hue": rng.choice(["red", "Blue", "a b", None], rows)})
    X["grade"], X["rank"] = rng.integers(4, size=(2, rows))
    X["day"] = (np.datetime64("2024-01-01") + rng.integers(300, size=rows)).astype(str)
    y = np.digitize(X["size"] + (X.hue == "red") + (X.grade == X["rank"]), [0, 1])
    X.loc[::11, "size"] = np.nan
    return X, y


def learn_singly(model, X, y):
    for row, label in zip(X.to_dict("records"), y):
        model.learn_one(row, label)
    return model


@pytest.mark.parametrize("options", [*({"model": name} for name in MODELS), {"mln": "hint.mln"}])
def test_one_row_gets_the_grounders_probabilities(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hint.mln").write_text("2 hue(o, Blue) ^ size(o) > 0 => Class(o, 1)")
    model = StreamClassifier(chunk=100, ordered=False, **options).fit(*table(300))
    X = table(12, seed=1)[0]
    X.loc[1, "hue"], X.loc[2, "size"], X.loc[3, "grade"] = "unseen", 40, 9
    singly = [list(model.predict_proba_one(row).values()) for row in X.to_dict("records")]
    assert model.predict_proba(X) == pytest.approx(np.array(singly), abs=1e-6)


def test_a_row_counts_at_once():
    model, row = StreamClassifier(chunk=100).fit(*table(300)), {"size": 0.3, "hue": "red", "grade": 1, "rank": 2}
    before, steps = model.predict_proba_one(row)[0], model.learner_.state.chunks
    model.learn_one(row, 0)
    assert model.predict_proba_one(row)[0] > 2 * before and model.learner_.state.chunks == steps


@pytest.mark.parametrize(("first", "rows_without"), [({}, 1), ({"parcel": 1}, 1), ({"parcel": 1}, 90)])
def test_keys_may_come_late(first, rows_without, tmp_path):
    model, labels = StreamClassifier(chunk=60), np.random.default_rng(2).random(200) < 0.5
    for label in labels[:rows_without]:
        model.learn_one(first, label)
    for label in labels[rows_without:]:
        model.learn_one({"late" if label else "early": 1}, label)
    model.save(tmp_path / "saved")
    for each in (model, StreamClassifier.load(tmp_path / "saved")):
        assert [each.predict_one({key: 1, "never": 2}) for key in ("late", "early")] == [True, False]


def test_a_bad_row_is_refused_at_once_and_the_others_still_count():
    X, y = table(140)
    model = learn_singly(StreamClassifier(chunk=60), X[:100], y[:100])
    with pytest.raises(MLNError, match="found 'big'"):
        model.learn_one({"size": "big"}, 0)
    learn_singly(model, X[100:], y[100:]).partial_fit(X[:50].to_numpy(), y[:50])
    assert model.learner_.state.rows == 190


def test_rivers_estimator_checks():
    checks, model = pytest.importorskip("river.checks"), StreamClassifier()
    first_of_each = {check.__name__: check for check in reversed(list(checks.yield_checks(model)))}
    for check in first_of_each.values():  # on one data set of three, to be quick
        check(model.clone())
    assert len(first_of_each) > 25


def test_rivers_pipelines_and_ensembles():
    pytest.importorskip("river")
    from river import ensemble, evaluate, metrics, preprocessing

    pairs = [({"a": n % 7 + 0.5}, n % 7 > 3) for n in range(60)]
    pipeline = (preprocessing.StandardScaler() | StreamClassifier()).clone()
    for model in (pipeline, ensemble.BaggingClassifier(StreamClassifier(ignore=()), n_models=2, seed=0)):
        assert evaluate.progressive_val_score(pairs, model, metrics.Accuracy()).get() > 0.8
        assert model._raw_memory_usage > 0
