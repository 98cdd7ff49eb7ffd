"""Listing, filtering and exporting a Database."""

import numpy as np
import pandas as pd
import pytest

from pymln import MLN, Database, MLNError, constant

LINES = [
    'Knows(1,"a b")',
    "Knows(2,Bo)",
    "!Knows(1,Bo)",
    "P(Bo)",
    "0.7 !P(Cy)",
    "?P(Di)",
    "Age(Bo) 3.0",
    "Bo = boss(Cy)",
    "Rain",
]
DB = Database.parse("\n".join(LINES))
FRIENDS = MLN.parse("Friends(person, person)\nSmokes(person)\n2 Friends(x, y) ^ Smokes(x) => Smokes(y)")


def test_listing():
    assert list(DB) == LINES and len(DB) == len(LINES)


def rows(database, name):
    return list(database.to_frame(name).itertuples(index=False, name=None))


def test_frames():
    assert rows(DB, "Knows") == [(1, "a b"), (2, "Bo")] and DB.to_frame("Knows")["arg1"].dtype == np.int64
    assert (rows(DB, "!Knows"), rows(DB, "?P"), rows(DB, "P")) == ([(1, "Bo")], [("Di",)], [("Bo",)])
    assert DB.to_frame("~P").to_dict("list") == {"arg1": ["Cy"], "probability": [pytest.approx(0.3)]}
    assert DB.to_frame("Age").to_dict("list") == {"arg1": ["Bo"], "value": [3.0]}
    assert (len(DB.to_frame("Rain")), len(DB.to_frame("!Rain")), rows(DB, "?Knows")) == (1, 0, [])
    assert rows(Database.parse(f"P({10**30}) P(1)"), "P") == [(10**30,), (1,)]


def test_a_frame_leaves_out_what_a_later_statement_overrules():
    later = DB + Database.parse("!Knows(2, Bo) Knows(01, Bo) Knows(1, Bo) P(Cy)\nDi = boss(Cy)")
    assert rows(later, "Knows") == [(1, "a b"), (1, "Bo")]
    assert (rows(later, "~P"), rows(later, "boss")) == ([], [("Di", "Cy")])


@pytest.mark.parametrize("name", ["Knows", "!Knows", "Age", "~P", "Rain"])
def test_from_tables_takes_a_frame_back(name):
    frame = DB.to_frame(name)
    pd.testing.assert_frame_equal(Database.from_tables({name: frame}).to_frame(name), frame)


def test_without():
    assert list(DB.without("Knows, P", "boss")) == ["Age(Bo) 3.0", "Rain"]
    for call in (DB.without, DB.to_frame):
        with pytest.raises(MLNError, match="says nothing of Know; did you mean Knows"):
            call("Know")


def test_about():
    assert list(DB.about("Cy")) == ["0.7 !P(Cy)", "Bo = boss(Cy)"]
    for same in (["a b"], '"a b"'):
        assert list(DB.about(same)) == ['Knows(1,"a b")']
    for same in (2, "2", np.array([2]), pd.Series([2.0]), {2, "Nobody"}):
        assert list(DB.about(same)) == ["Knows(2,Bo)"]
    assert list(DB.about([1, "Bo"], only=True)) == ["!Knows(1,Bo)", "P(Bo)", "Age(Bo) 3.0", "Rain"]


@pytest.mark.parametrize("empty", [[], pd.DataFrame({"a": [], "b": []}), np.empty((0, 2), int)])
@pytest.mark.parametrize("name", ["Friends", "~Friends"])
def test_an_empty_table_closes_its_predicate(name, empty, tmp_path):
    evidence = Database.from_tables({name: empty, "Smokes": ["A"], "?Smokes": ["B"]})
    evidence.save(tmp_path / "saved.db")
    narrowed = Database.parse("Smokes(A) ?Smokes(B) Friends(C, D)").about(["A", "B"])
    for same in (evidence, Database.load(tmp_path / "saved.db"), narrowed):
        assert FRIENDS.infer(same, "Smokes")["Smokes(B)"] == 0.5
        assert FRIENDS.infer(same, "Smokes", open="Friends")["Smokes(B)"] > 0.6
        assert FRIENDS.infer(same.without("Friends"), "Smokes")["Smokes(B)"] > 0.6
        assert len(FRIENDS.infer(same, "Friends")) == 4 and same.to_frame("Friends").empty


def test_an_empty_table_must_be_declared():
    evidence = Database.from_tables({"Friend": [], "Smokes": ["A"]})
    for call in (FRIENDS.check, lambda db: FRIENDS.infer(db, "Smokes")):
        with pytest.raises(MLNError, match="did you mean Friends"):
            call(evidence)


def test_a_whole_float_is_a_whole_number():
    evidence = Database.parse("Friends(A, B)")
    as_floats = FRIENDS.infer(evidence, "Smokes", memory=3e9, seed=np.float32(1), exact_width=0.0, max_steps=1e2)
    assert dict(as_floats) == dict(FRIENDS.infer(evidence, "Smokes", seed=1, exact_width=0, max_steps=100))
    for bad in (0.5, np.inf, np.nan):
        with pytest.raises(MLNError, match="memory must be a whole number"):
            FRIENDS.infer(evidence, "Smokes", memory=bad)


def test_notebooks_show_users_text_as_text_and_cut_it_short():
    names = ["<script>&", "x" * 10_000, *(f"P{number}" for number in range(1000))]
    database = Database.from_tables({"P": names, **{f"Q{number}": [] for number in range(100)}})
    mln = MLN.parse("P(t)\nP(x).\nP(A)\n" + "".join(f"1.5 P({constant(name)})\n" for name in names))
    for page in (database._repr_html_(), mln._repr_html_()):
        assert "&lt;script&gt;&amp;" in page and "<script" not in page
        assert "more rows" in page and len(page) < 10_000
    assert "1,002" in database._repr_html_() and all(f">{x}<" in mln._repr_html_() for x in ("hard", "none", "1.5"))


def test_the_model_decides_what_a_last_column_of_whole_numbers_is():
    mln = MLN.parse("Age(id)\nKnows(id, id)\nOld(id)\n1 Knows(x, y) ^ Age(y) > 60 => Old(x)")
    knows = pd.DataFrame({"who": [1, 2, 3], "whom": [2, 3, None]}).dropna()  # which leaves floats
    ages = pd.DataFrame({"id": [1, 2, 3], "age": [2, 70, 30]})
    tables = Database.from_tables({"Knows": knows, "Age": ages, "~Knows": [(3, 1, 0.5)]})
    text = Database.parse("Knows(1, 2) Knows(2, 3) Age(1) 2 Age(2) 70 Age(3) 30\n0.5 Knows(3, 1)")
    assert dict(mln.infer(tables, "Old")) == dict(mln.infer(text, "Old"))
    for wrong in ({"Knows": [(1, 2.5)]}, {"Knows": [(1, 1e17)]}, {"Age": [(1, "old")]}):
        with pytest.raises(MLNError, match=r"takes \d arguments?, not \d"):
            mln.infer(tables.without("Knows") + Database.from_tables(wrong), "Old")
