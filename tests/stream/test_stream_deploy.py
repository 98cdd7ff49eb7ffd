"""Saved learners: going on with new data, and files that cannot be trusted."""

import json
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from pymln import MLNError
from pymln.stream import StreamClassifier
from pymln.stream.storage.archive import read_archive, write_archive

FIXTURES = Path(__file__).parent / "checkpoints_v1"


@pytest.fixture
def table(write):
    rng = np.random.default_rng(0)
    size, hue = rng.normal(size=400).round(3), rng.choice(["red", "blue"], 400)
    labels = (size + (hue == "red") + rng.normal(size=400) / 3 > 0).astype(int)
    frame = pd.DataFrame({"size": size, "y": labels, "hue": hue, "id": [f"n{n}" for n in range(400)]})
    for name, part in {"all": frame, "old": frame[:200], "new": frame[200:]}.items():
        part.to_csv(f"{name}.csv", index=False)
    return frame


@pytest.fixture
def saved(table, pymln):
    assert pymln("stream old.csv --target y --chunk 100 --save m").code == 0


def predictions(pymln, line):
    run = pymln(f"stream {line} --predictions p.csv")
    assert run.code == 0, run.err
    return pd.read_csv("p.csv", index_col="row")


@pytest.mark.parametrize("options", ["--selective auto", "--model plain --mln rule.mln"])
def test_saving_and_loading_is_an_unbroken_run(table, pymln, write, options):
    write({"rule.mln": '2 hue(x, "red") => y(x, 1)'})
    unbroken = predictions(pymln, f"all.csv --target y --chunk 100 {options} --save-model whole.mln")
    pymln(f"stream old.csv --target y --chunk 100 {options} --save m")
    Path("rule.mln").unlink()
    table[200:][["hue", "y", "size"]].rename(columns=str.upper).assign(more=1).to_csv("new.csv", index=False)
    continued = predictions(pymln, "new.csv --load m --save m --save-model parts.mln")
    assert continued.index.tolist() == list(range(1, 201))
    assert np.array_equal(continued, unbroken.loc[201:])
    assert Path("parts.mln").read_text() == Path("whole.mln").read_text()


def test_a_table_without_the_target_is_only_predicted(table, saved, pymln):
    labelled = predictions(pymln, "new.csv --load m")
    pd.concat([table[200:300]] * 2)[["hue", "size"]].to_csv("bare.csv", index=False, sep=";", decimal=",")
    bare = predictions(pymln, "bare.csv --load m --decimal ,")
    assert bare["actual"].isna().all()
    assert bare["p_1"].tolist() == labelled["p_1"].tolist()[:100] * 2


def test_a_learner_of_one_attribute_reads_one_column(table, pymln, write):
    pymln("stream old.csv --target y --ignore hue --model plain --save m")
    write({"one.csv": "size\n-2.5\n2.5\n"})
    assert predictions(pymln, "one.csv --load m")["predicted"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lacking.csv --load m", "needs a column named 'size'; did you mean sizes?"),
        ("moved.csv --load m", "moved.csv:3:3: found 'big'"),
        ("new.csv --load m --model plain", "--model cannot be changed"),
        ("new.csv --load m --report m", "would replace"),
        ("new.csv --checkpoint m", "this is a learner, not a checkpoint; it goes with --load"),
        ("new.csv --load new.csv", "not a pymln learner"),
        ("new.csv --target y --mln outer.mln --save n", "cannot hold an #include"),
    ],
)
def test_mistakes_are_named(saved, pymln, write, line, message):
    write({"lacking.csv": "sizes,hue\n1,red\n", "moved.csv": "y,hue,size\n1,red,1\n1,red,big\n"})
    write({"outer.mln": '#include "inner.mln"'})
    run = pymln(f"stream {line}")
    assert run.code == 1 and message in run.err


def test_a_stream_of_databases_goes_on(pymln, write):
    write({path.name: path.read_bytes() for path in FIXTURES.iterdir()})
    common = "-i model.mln -q Topic"
    unbroken = predictions(pymln, f"{common} 1.db 2.db 3.db")
    pymln(f"stream {common} 1.db 2.db --save m")
    continued = predictions(pymln, f"{common} 3.db --load m")
    assert np.array_equal(continued, unbroken[unbroken.index.str.startswith("3:")])
    assert "is for databases" in pymln("stream table.csv --load m").err
    write({"model.mln": Path("model.mln").read_text() + "\nOther(thing)"})
    assert "the same -i files" in pymln(f"stream {common} 3.db --load m").err


def test_the_classifier_loads_what_the_command_saved(table, saved, pymln):
    expected = predictions(pymln, "new.csv --load m")[:100]
    classifier = StreamClassifier.load("m")
    assert classifier.predict(table[200:300].drop(columns="y")).tolist() == expected["predicted"].tolist()
    assert (classifier.chunk, classifier.target) == (100, "y")


@pytest.mark.parametrize("rows", [60, 200])
def test_a_classifier_goes_on_as_if_it_had_not_been_saved(table, pymln, rows):
    X, y = table[["size", "hue"]], table["y"].astype(bool)
    original = StreamClassifier(chunk=100).partial_fit(X[:rows], y[:rows])
    original.save("m")
    loaded = StreamClassifier.load("m")
    X[300:].to_csv("bare.csv", index=False)
    by_command = predictions(pymln, "bare.csv --load m")["p_True"]
    assert by_command.tolist() == pytest.approx(original.predict_proba(X[300:])[:, 1], abs=1e-5)
    for classifier in (original, loaded):
        classifier.partial_fit(X[rows:300], y[rows:300])
    assert np.array_equal(loaded.predict_proba(X[300:]), original.predict_proba(X[300:]))
    assert loaded.predict(X[300:]).dtype == bool


def with_index(change):
    def damage(arrays):
        text = change(arrays["pymln_learner"].tobytes().decode())
        return arrays | {"pymln_learner": np.frombuffer(text.encode(), np.uint8)}

    return damage


def with_arrays(kind, change):
    return lambda arrays: {name: change(array) if array.dtype == kind else array for name, array in arrays.items()}


DAMAGE = {
    "another class": with_index(lambda text: text.replace('"Scale"', '"Popen"')),
    "another field": with_index(lambda text: text.replace('"mean"', '"__class__"')),
    "another type": with_index(lambda text: text.replace('"reading": "number"', '"reading": []')),
    "a bad option": with_index(lambda text: text.replace('"chunk": 100', '"chunk": -1')),
    "a formula as a name": with_index(lambda text: text.replace('"name": "hue"', '"name": "a(b)\\n#include"')),
    "other shapes": with_index(lambda text: text.replace('"1 y(o,c)": [1, 2]', '"1 y(o,c)": [2]')),
    "deep nesting": with_index(lambda text: "[" * 100_000),
    "pickles": with_arrays(np.float64, lambda array: array.astype(object)),
    "short weights": with_arrays(np.float64, lambda array: array[..., :-1]),
    "wild indexes": with_arrays(np.int32, lambda array: array + 1_000_000),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_file_that_was_tampered_with_is_refused(saved, pymln, name):
    with np.load("m") as arrays:
        np.savez("bad.npz", **DAMAGE[name](dict(arrays)))
    assert pymln("stream new.csv --load bad.npz") == (1, "", "bad.npz: this is not a pymln learner, or it is damaged\n")


def test_a_flipped_byte_or_a_short_file_is_refused(saved):
    whole = Path("m").read_bytes()
    for broken in (whole[:-40], whole[:500] + b"\xff" + whole[501:], b""):
        Path("bad").write_bytes(broken)
        with pytest.raises(MLNError, match="damaged"):
            StreamClassifier.load("bad")


class Leaf(NamedTuple):
    size: int
    pair: tuple[str, float]


@dataclass
class Root:
    leaves: dict[int, list[Leaf]]
    cache: object = field(default=None, init=False)


def test_any_plain_data_comes_back_and_a_later_field_takes_its_default(tmp_path):
    root = Root({np.int64(3): [Leaf(np.int32(1), ("a", float("inf")))]})
    root.cache = print
    write_archive(tmp_path / "f", "learner", root)
    later = make_dataclass("Root", [("added", int, 7)], bases=(Root,))
    found = read_archive(tmp_path / "f", "learner", later)
    assert (found.leaves, found.cache, found.added) == (root.leaves, None, 7)
    assert json.loads(np.load(tmp_path / "f")["pymln_learner"].tobytes())["version"] == 2
