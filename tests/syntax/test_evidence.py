"""Reading, building and saving evidence."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymln import MLN, Database, MLNError, constant, constant_text
from pymln.syntax.db_reader import read_evidence
from pymln.syntax.writer import evidence_lines

repeatable = settings(deadline=None, derandomize=True, database=None, max_examples=300)

GOOD = ["A", "Bo-b'", "7", "-3", "007", '"a, b"', '"\\""', '"//"', '"/*"', '""', "É", "名", "A²"]
BAD = ["a", "é", "1.5", "7a", "A.b", "A+", "-", "_A", '"', "A B", "", "A\xa0", "٣", "+1", "É€"]
blanks = st.sampled_from(["", "", "", " ", "\t"])
constants = st.sampled_from(GOOD * 12 + BAD)
names = st.sampled_from(["P", "Q", "f", "é-1"] * 12 + ["7", '"P"', "P.", "-", "-P"])
values = st.sampled_from(
    [""] * 30 + [" 0.5", "-1e3", " .5", " 5.", " +2", " 007"] * 2 + [" 1e999", " nan", " 1_0", "."]
)
chances = st.sampled_from(
    [""] * 24
    + ["0.7 ", ".5\t", "1e-3 ", "0 ", "1. ", "0.25"] * 2
    + ["7 ", "-0.5 ", "+.5 ", ". ", "1e ", "0.1.2 ", "1e999 "]
)


@st.composite
def statements(draw):
    arguments = [draw(blanks) + each + draw(blanks) for each in draw(st.lists(constants, max_size=3))]
    atom = draw(names) + draw(blanks) + (f"({','.join(arguments)})" if arguments else "")
    head = draw(st.sampled_from(["", "", "", "!", "?", None]))
    head = f"{draw(constants)}{draw(blanks)}=" if head is None else head
    return draw(chances) + head + draw(blanks) + atom + draw(values)


lines = st.tuples(blanks, st.lists(statements(), max_size=2).map(" ".join), st.sampled_from(["", " // c", "/* c */"]))


def statements_read(text, bulk):
    try:
        database = read_evidence(text, "e.db", bulk)
    except MLNError as error:
        return str(error)
    return list(evidence_lines(database)), [table.position.tolist() for table in database.parts[0].tables]


@repeatable
@given(st.lists(lines.map("".join), max_size=3).map("\n".join))
def test_the_bulk_route_agrees_with_the_grammar(text):
    assert statements_read(text, bulk=True) == statements_read(text, bulk=False)


def test_every_kind_of_statement():
    text = 'P(A) !P(B)\n? P("c d")\nB = f(A)\n3 = g(01, -0)\nRain\nL(A) -1e-1 // value\nP(D) /* P(E)\nP(F) */'
    written = ["P(A)", "!P(B)", '?P("c d")', "P(D)", "B = f(A)", "3 = g(1,0)", "Rain", "L(A) -0.1"]
    assert statements_read(text, bulk=True)[0] == written


def test_a_file_longer_than_one_slice():
    written = [f"Knows(Person{index},Person{index // 2})" for index in range(60_000)]
    assert statements_read("\n".join(written), bulk=True)[0] == written


@repeatable
@given(st.lists(st.text(st.characters() | st.sampled_from('"\\u0/*,() -\n\udcc3\udca9\ud800')), unique=True))
def test_any_text_survives_as_a_constant(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "texts.db"
    Database.from_tables({"?P": ["First", *texts]}).save(path)
    model = "P(t)\n" + "".join(f"1 P({constant(text)})\n" for text in texts)
    for mln in (MLN.parse("P(t)"), MLN.parse(str(MLN.parse(model)))):
        found = mln.infer(Database.load(path), "P").constants("t")
        assert sorted(map(constant_text, found)) == sorted({"First", *texts})


def test_constants_are_quoted_only_where_needed():
    values = ["Anna", 7, np.int64(-7), "7", "007", "anna", "a b", 1.5, 'x"\n']
    assert list(map(constant, values)) == ["Anna", "7", "-7", "7", '"007"', '"anna"', '"a b"', '"1.5"', r'"x\"\u000a"']


@pytest.mark.parametrize(
    "rows",
    [
        [("Anna", 1, 0.5), ("b c", 2, 3)],
        {"who": ["Anna", "b c"], "day": np.array([1, 2]), "size": [0.5, 3]},
        pd.DataFrame({"who": ["Anna", "b c"], "day": [1.0, 2.0], "size": [0.5, 3]}),
    ],
    ids=["rows", "columns", "frame"],
)
def test_from_tables(rows):
    database = Database.from_tables({"Size": rows, "!P": ["Anna"], "Rain": [()]})
    assert list(evidence_lines(database)) == ["Size(Anna,1) 0.5", 'Size("b c",2) 3.0', "!P(Anna)", "Rain"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"P(x)": ["A"]}, "not a predicate name"),
        ({"P": "Anna"}, "not one string"),
        ({"P": [("A",), ("A", "B")]}, "differ in length"),
        ({"P": [("A", None)]}, "missing argument"),
        ({"P": pd.DataFrame({"a": ["A", None], "b": ["A", "B"]})}, "missing argument"),
        ({"P": [("A", 1.0), ("B", float("nan"))]}, "row 2 of P has a missing or infinite value"),
    ],
)
def test_bad_tables(tables, message):
    with pytest.raises(MLNError, match=message):
        Database.from_tables(tables)


def test_the_later_statement_wins_with_a_warning(caplog):
    result = MLN.parse("P(t)").infer(Database.parse("P(A)\n!P(B)") + Database.parse("!P(A)\n?P(B)"), "P")
    assert (result["P(A)"], dict(result)) == (0, {"P(B)": 0.5})
    assert "P(A) contradicts an earlier statement (and 1 more)" in caplog.text
