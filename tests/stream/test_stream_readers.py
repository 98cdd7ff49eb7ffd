"""Tables as people save them give the clean file's values, or a message that names the cause."""

import gzip
import io
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import arff

from pymln.stream import stream_table
from pymln.stream.features.schema import infer_schema
from pymln.stream.options import StreamOptions
from pymln.stream.tables.opening import open_table
from pymln.stream.tables.table import Reading
from pymln.support.decoding import MAX_LINE_LENGTH
from pymln.support.errors import MLNError

CLEAN = "size,town,sold\n1.5,Köln,yes\n2.25,New York,no\n,Köln,no\n-3.5,,yes\n"
VALUES = {
    "size": [1.5, 2.25, None, -3.5],
    "town": ["Köln", "New York", "Köln", None],
    "sold": ["yes", "no", "no", "yes"],
}
ARFF = """% a comment
@RELATION shop
@attribute size REAL
@Attribute 'town' {'Köln', "New York"} % another
@attribute\tsold{no,yes}

@data
1.5,Köln,yes,
2.25, 'New York', no % sold later
{0 ?}
-3.5,?,yes
"""


def read(path, content, **options):
    """Attribute name -> values, with None where missing."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    given_options, schema, found = StreamOptions(**options), None, {}
    with open_table(path, Reading(given_options.header, given_options.encoding)) as table:
        for chunk in table.chunks(given_options.chunk):
            schema = schema or infer_schema(table.columns, chunk, given_options, table.separator)
            for attribute in [*schema.attributes, schema.target]:
                values, names = attribute.read(chunk).tolist(), [*attribute.values, None]
                cells = [(v if v == v else None) if attribute.is_real else names[v] for v in values]
                found.setdefault(attribute.name, []).extend(cells)
    return found


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my täble.txt"


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2.25", '"2,25"').replace("-3.5", '"-3,5"'),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales,,\nExported,today,\n,,\n" + CLEAN,
    "units": CLEAN.replace("sold\n", "sold\ncm,-,-\n"),
    "units of numbers only": CLEAN.replace("sold\n", "sold\n[1/m],,\n"),
    "short row of units": CLEAN.replace("sold\n", "sold\nm²\n"),
    "notes and units": "Sales\n" + CLEAN.replace("sold\n", "sold\nFloor area,Place,Was it sold?\nm²,,yes/no\n"),
    "empty rows": CLEAN.replace("no\n", "no\n,,\n\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "words for missing": CLEAN.replace("\n,", "\n#N/A,").replace(",,", ",?,").replace("-", "\N{MINUS SIGN}"),
    "gzip": gzip.compress(CLEAN.encode()),
    "currency signs": CLEAN.replace("1.5", "$1.50").replace("2.25", "$ 2.25").replace("-3.5", "($3.50)"),
    "currency signs after": CLEAN.replace(",", ";")
    .replace("1.5", "1,50 €")
    .replace("2.25", "2,25€")
    .replace("3.5", "€3,5"),
    "arff": ARFF,
    "arff with tabs": ARFF.replace("1.5,Köln,yes,", "1.5\tKöln\t yes").replace("York', no", "York'\tno"),
    "arff with tabs beside commas": ARFF.replace("1.5,Köln,", "1.5,\tKöln\t,"),
    "arff with weights of 1": ARFF.replace("{0 ?}", "{0 ?}, {1}").replace("?,yes", "?,yes,{1.0} % weighed"),
    "gzipped arff with crlf": gzip.compress(ARFF.replace("\n", "\r\n").encode("utf-8-sig")),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_values(path, form):
    assert read(path, SAVED[form]) == VALUES


def test_arff_agrees_with_scipy(path):
    rng = np.random.default_rng(0)
    rows = "".join(f"{rng.normal():g},{rng.choice(['a', 'b', 'c'])},{rng.choice(['p', 'q'])}\n" for _ in range(99))
    text = "@relation r\n@attribute x numeric\n@attribute k {a,b,c}\n@attribute y {p,q}\n@data\n" + rows
    expected = arff.loadarff(io.StringIO(text))[0]
    columns = {name: expected[name].astype(float if name == "x" else str).tolist() for name in "xky"}
    assert read(path, text, chunk=40) == columns


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-03-04", "2024-03-17"),
        ("04/03/2024", "17/03/2024"),
        ("3/4/2024", "3/17/2024"),
        ("04.03.2024", "17.03.2024"),
        ("2024/03/04", "2024/03/17"),
        ("4 Mar 2024", "17 Mar 2024"),
    ],
)
def test_date_spellings(path, dates):
    found = read(path, "when,y\n{},a\n{},b\n".format(*dates))
    assert found == {"when": [19786, 19799], "when_weekday": ["1", "7"], "y": ["a", "b"]}


@pytest.mark.parametrize("cells", [("1,234.5", "2,000"), ("1.234,5", "2.000"), ("1\xa0234,5", "2 000")])
def test_thousands_separators(path, cells):
    assert read(path, "x;y\n{};a\n{};b\n".format(*cells))["x"] == [1234.5, 2000]


@pytest.mark.parametrize(
    ("pattern", "cell", "hour"),
    [
        ("", "2024-03-04T18:00:00", 18),
        ('"yy/MM/dd"', "24/03/04", 0),
        ("yyyyMMdd % a comment", "20240304", 0),
        ("MM/dd/yyyy", "03/04/2024", 0),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"", "2024-03-04T18:00:00.000+0100", 18),
        ("\"EEE, d MMM ''yy 'at' h a\"", '"Mon, 4 Mar \'24 at 6 PM"', 18),
    ],
)
def test_arff_dates_follow_their_declared_format(path, pattern, cell, hour):
    found = read(path, f"@attribute when DATE {pattern}\n@attribute y string\n@data\n{cell},a\n")
    assert found["when"] == [19786 + hour / 24]


def test_a_quoted_question_mark_is_a_value(path):
    text = "@attribute x string\n@attribute y {'?',a}\n@data\n\"?\",'?'\n?,?\n{0 b}\n"
    assert read(path, text) == {"x": ["'?'", None, "b"], "y": ["'?'", None, "'?'"]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_named_encoding(path, encoding):
    assert read(path, CLEAN.encode(encoding), encoding=encoding) == VALUES


def test_options_settle_what_is_ambiguous(path):
    assert read(path, "d,y\n1/2/2024 18:30,a\n", date_format="%d/%m/%Y")["d_hour"] == [pytest.approx(18.5)]
    assert [read(path, "x;y\n1,250;a\n", decimal=mark)["x"] for mark in ",."] == [[1.25], ["1250"]]
    assert read(path, "1.5,a\n2.5,b\n", header=False) == {"Column1": [1.5, 2.5], "Column2": ["a", "b"]}
    assert read(path, "2023,2024\n1.5,a\n", header=True) == {"Column_2023": [1.5], "Column_2024": ["a"]}
    assert read(path, "x,y,z\n1.5,a,0\n", nominal=["X"], target="Y", ignore="z") == {"x": ["1.5"], "y": ["a"]}


REFUSED = [
    ("", ":1:1: the file holds no table"),
    ("a,b\n", "no rows"),
    ("a b\n1 2\n", ":1:1: found one column only"),
    ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ":1:1: .*--no-header"),
    ("a,b,c\n1,2,3\n4,5,6\n1,2\n", ":4:3: this row has 2 fields"),
    ("a,b\n1,2\n4,5\n1,2,3\n", ":4:3: this row has 3 fields"),
    ('a,b\n1,x\n2,"y\n3,z\n', ":3:1: .*closing quote"),
    ("a,b\n1.5,x\n2.5,x\n3.5 kg,y\n", ":4:1: found '3.5 kg'"),
    ("a,b\n1.5,x\n2.5,x\ninf,y\n", ":4:1: found 'inf'"),
    ("a;b\n1,250;x\n2,500;y\n", ":2:1: 1,250 could have a decimal mark or a thousands separator"),
    ("a,b\n01/02/2024,x\n03/02/2024,y\n", ":2:1: .*the day or the month"),
    ("a,b\n" + "".join(f"1,{n}.5\n" for n in range(99)), ":2:2: .*not classes"),
    (CLEAN.encode("utf-16"), ":1:1: this is not UTF-8"),
    (CLEAN.encode("cp1252"), ":2:1: this is not UTF-8 text; .*--encoding"),
    (b"a,b\r\n" + b"1,x\r\n" * 5000 + b"2,\xe9\r\n", ":5002:1: this is not UTF-8"),
    (b"PK\x03\x04\x14\0", "an Excel workbook"),
    (b"\xd0\xcf\x11\xe0\xa1", "an Excel workbook"),
    (b"PAR1\x15\x04", "a Parquet file"),
    ('a,b\n"$1,250",x\n"$2,500",y\n', ":2:1: .1,250 could have a decimal mark"),
    (ARFF.replace("?,yes", "?,Yes"), ":11:3: 'Yes' is not among the values declared for 'sold'"),
    (ARFF.replace("?,yes", "?,yes, {5}"), ":11:1: instance weights"),
    (ARFF.replace("{0 ?}", "{0 ?}, {0.5}"), ":10:1: instance weights"),
    (ARFF.replace("REAL", "date 'yyyy-ww'"), ":3:17: the date format 'yyyy-ww' has the letter w"),
    (ARFF.replace("REAL", "date"), ":8:1: found '1.5', but 'size' needs a date"),
    (gzip.compress(CLEAN.encode())[:-9], "damaged or cut short"),
    ("a," * 10_000 + "a\n", "more than 10,000 columns"),
    ("a" * (MAX_LINE_LENGTH + 1), ":1:1: this line is longer"),
    (ARFF.replace("REAL", "relational"), ":3:17: the type of 'size'"),
    (ARFF.replace("{0 ?}", "{3 1}"), ":10:1: there is no attribute 3"),
    (ARFF.replace("'New York',", "'New York,"), ":9:2: .*quotes closed"),
    (ARFF.partition("@data")[0], "ends before its @data"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_tables_are_refused_with_a_place(path, content, message):
    with pytest.raises(MLNError, match=message):
        read(path, content)


def test_one_hot_groups_become_one_attribute(path):
    text = "Area1,Area2,Area3,bit1,bit2,hue_red,hue_dark_blue,c_a,c_b,y\n0,1,0,1,1,0,0,True,False,p\n"
    found = read(path, text + "0,0,1,0,1,0,0,False,True,q\n1,0,1,0,0,0,0,False,False,q\n", chunk=2)
    assert (found["Area"], found["c"]) == (["2", "3", "1+3"], ["a", "b", None])
    assert found["bit1"] == ["1", "0", "0"]


def test_small_integers_stay_themselves_until_they_prove_to_be_measurements(path):
    assert read(path, "n,y\n1,a\n2.0,a\n+1,b\n7,b\n", chunk=2)["n"] == ["1", "2", "1", "7"]
    assert read(path, "n,y\n0,a\n0,a\n2.5,b\n", chunk=2)["n"] == ["0", "0", 2.5]


def test_ids_are_left_out_and_doubtful_text_is_pointed_out(path, caplog):
    rows = "".join(f"id{n},{n % 20} kg,{['Oak', 'oak'][n % 2]},{n % 2}\n" for n in range(60))
    assert list(read(path, "id,mass,tree,y\n" + rows)) == ["mass", "tree", "y"]
    assert "have a unit" in caplog.text and "both 'Oak' and 'oak'" in caplog.text


PIECES = [*",;\t|\"'\n\n\n\r {}%?\\.-_/:=019ae", "\x00", "é", "\ufeff", "@data\n", "@attribute a ", "numeric", "date"]
PIECES += ["sep=", "1e999", "nan", "2024-01-31", "1/2/2024", " 23:59", "1,234", "a1,a2,y\n", "0,1,1\n", "true"]
EDITS = st.tuples(st.integers(0, 300), st.integers(0, 30), st.lists(st.sampled_from(PIECES), max_size=12))


@settings(
    max_examples=int(os.environ.get("PYMLN_FUZZ_EXAMPLES", 150)),
    derandomize="PYMLN_FUZZ_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.sampled_from([*SAVED.values(), ""]), st.lists(EDITS, max_size=5), st.integers(1, 5))
def test_damaged_tables_give_whole_columns_or_a_located_error(path, original, edits, chunk):
    content = original.encode() if isinstance(original, str) else original
    for start, length, pieces in edits:
        start %= len(content) + 1
        content = content[:start] + "".join(pieces).encode() + content[start + length :]
    try:
        assert len(set(map(len, read(path, content, chunk=chunk).values()))) == 1
    except MLNError as error:
        assert error.place.line >= 1


@pytest.mark.parametrize(
    ("header", "units", "rows"),
    [
        ("legs,weight,kind", "cm,kg,-", "4,3,cat\n2,1,hen\n4,9,-\n"),  # few integers, which may also be names
        ("day,kind", "yyyy-mm-dd,", "2024-01-20,cat\n2024-01-21,hen\n"),
        ("hue,kind", "(name),-", "red,cat\nblue,hen\n"),
    ],
)
def test_a_row_of_units_is_skipped_with_a_warning(path, caplog, header, units, rows):
    assert read(path, f"{header}\n{units}\n{rows}") == read(path, f"{header}\n{rows}")
    assert caplog.text.count(":2:1: this row is skipped, as it holds units") == 1


@pytest.mark.parametrize(
    "rows",
    [
        "studio,flat\n2,flat\n3,house\n",  # its class comes again
        "NA,barn\n2,flat\n3,house\n",
        "-,-\n+,-\n-,+\n",
        "many,barn\nfew,flat\nsome,house\n",
    ],
)
def test_an_unusual_first_row_is_still_data(path, rows):
    assert len(read(path, f"rooms,kind\n{rows}")["kind"]) == 3


@pytest.mark.parametrize(("other", "warns"), [("hen.", True), ("Hen", True), ("'hen'", True), ("hen+", False)])
def test_classes_that_look_alike_get_a_warning(other, warns, tmp_path, caplog):
    (tmp_path / "birds.csv").write_text("legs,bird\n" + f"2,hen\n3,{other}\n" * 4)
    list(stream_table(tmp_path / "birds.csv", chunk=4, model="plain"))
    assert ("count as different values" in caplog.text) == warns


NAMES = [
    "c",
    "o",
    "u",
    "w",
    "p",
    "x",
    "v",
    "row",
    "Next",
    "Near1",
    "y_value",
    "EXIST",
    "1",
    "%",
    "m²",
    "価格",
    "a b",
    "a_b",
]


@pytest.mark.parametrize("cell", ["{}.5", "k{}"])
def test_any_column_name_works(path, cell):
    def probabilities(names):
        codes = np.random.default_rng(0).integers(3, size=(60, len(names)))
        rows = (",".join([*map(cell.format, row), str(row[0])]) for row in codes)
        path.write_text("\n".join([",".join([*names, "y"]), *rows]), encoding="utf-8")
        return list(stream_table(path, chunk=30))[-1].probabilities

    assert probabilities(NAMES) == pytest.approx(probabilities([f"name{chr(97 + at)}" for at in range(len(NAMES))]))
