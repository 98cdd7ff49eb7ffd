"""What results list, say and show."""

import gc
import pickle
import weakref
from html.parser import HTMLParser
from math import exp, isnan

import numpy as np
import pytest

from pymln import MLN, Database, GroundModel, MLNError
from pymln.grounding.evidence import Evidence
from pymln.logic.parameters import Parameters

SMOKERS = MLN.parse("""
    Friends(person, person)
    Smokes(person)
    Cancer(person)
    1.5 Smokes(x) => Cancer(x)
    1.1 Friends(x, y) => (Smokes(x) <=> Smokes(y))
""")
FRIENDS = Database.parse("Friends(A, B) Friends(B, C) Smokes(A)")
SCORED = MLN.parse("Y(item, class!)\nS(item, class)\n1 Y(i, c) * S(i, c)")
SCORES = Database.from_tables({"S": [(10, 1, 0.0), (10, 0, 5.0), (9, 1, 5.0), (9, 0, 0.0), (-2, 0, 1.0), (-2, 1, 3.0)]})


@pytest.mark.parametrize("ask", [SCORED.infer, SCORED.map, lambda *args: SCORED.map(*args, lazy=True)])
def test_integers_come_in_numeric_order(ask):
    result = ask(SCORES, "Y")
    assert (result.constants("item"), result.constants("class")) == (["-2", "9", "10"], ["0", "1"])
    assert list(result) == [f"Y({item},{label})" for item in (-2, 9, 10) for label in (0, 1)]
    assert result.array("Y").argmax(axis=1).tolist() == [1, 1, 0]
    frame = result.to_frame()
    assert (frame["arg1"].dtype, frame["arg1"].tolist()) == (np.int64, [-2, -2, 9, 9, 10, 10])


def test_integers_among_other_constants():
    long = "1" + "0" * 5000
    db = Database.parse(f'?P(B) ?P({long}) ?P(10) P(3) ?P("07") ?P(9) !P(A) Q(B)')
    for result in (MLN.parse("P(t)\nQ(t)").infer(db, "P", query_evidence=listed) for listed in (False, True)):
        assert result.constants("t") == ["3", "9", "10", long, "B", '"07"', "A"]
        assert list(result) == [f"P({name})" for name in result.constants("t") if f"P({name})" in result]
        assert {"9", "07"} < set(result.to_frame()["arg1"])
    assert MLN.parse("P(t)\nQ(t)").infer(db, "P").array("P").tolist() == [1, 0.5, 0.5, 0.5, 0.5, 0.5, 0]


def test_large_integers_stay_exact_beside_a_predicate_with_fewer_arguments():
    frame = MLN.parse("Rain\nP(t)").infer(Database.from_tables({"?P": [2**60 + 1]}), "Rain,P").to_frame()
    assert frame["arg1"].tolist() == [None, 2**60 + 1]


def test_streams_get_arrays_in_the_order_of_their_evidence():
    evidence = Evidence(SCORED.model, SCORES)
    model = GroundModel.predicting(["Y"], evidence, Parameters(SCORED.model, evidence.constants))
    assert model.infer("Y").array("Y").argmax(axis=1).tolist() == [1, 0, 0]


def test_a_result_says_what_was_closed_and_explains_under_the_same_assumptions():
    wide, narrow = SMOKERS.infer(FRIENDS, "Smokes,Cancer"), SMOKERS.infer(FRIENDS, "Cancer(B)")
    assert (wide.closed, narrow.closed) == (["Friends"], ["Friends", "Smokes"])
    assert narrow.summary() == "1 probability with Friends, Smokes closed, exact."
    assert wide["Cancer(B)"] > narrow["Cancer(B)"] + 0.1
    for result in (wide, narrow, pickle.loads(pickle.dumps(wide))):
        explanation = result.explain("Cancer(B)")
        assert (explanation.probability, explanation.closed) == (pytest.approx(result["Cancer(B)"]), result.closed)
    for world in (SMOKERS.map(FRIENDS, "Cancer", open="Smokes", lazy=lazy) for lazy in (False, True)):
        assert world.closed == ["Friends"]
        assert world.explain("Cancer(B)").probability == pytest.approx(wide["Cancer(B)"])


def test_a_result_keeps_its_what_if_but_not_the_grounding():
    model = SMOKERS.ground(FRIENDS, "Smokes,Cancer")
    result = model.given(Database.parse("Smokes(C)")).with_weights({"Smokes(x) => Cancer(x)": 3}).infer()
    clauses = weakref.ref(model.grounding.network.clauses.lits)
    del model
    gc.collect()
    assert clauses() is None
    assert result.explain("Cancer(C)").probability == pytest.approx(1 / (1 + exp(-3)))
    assert result.explain("Smokes(B)").probability == pytest.approx(result["Smokes(B)"])


def test_a_predicate_that_the_truth_leaves_out_gets_no_score(caplog):
    scores = SMOKERS.infer(FRIENDS, "Smokes,Cancer").score(Database.parse("Smokes(B)"))
    assert isnan(scores["Cancer"].log_likelihood) and scores["Smokes"].roc_area == 1
    assert caplog.messages == ["the truth has no true atom of Cancer, so Cancer gets no score"]


def test_a_truth_about_other_constants_gets_a_warning(caplog):
    SMOKERS.infer(FRIENDS, "Cancer").score(Database.from_tables({"Cancer": ["b"]}))
    assert "no true atom of Cancer is in the result" in caplog.text


@pytest.mark.parametrize(("name", "meant"), [("bob", '"bob"'), ("Bob", "Bob"), ("BOB", "BOB"), ("Bobby", None)])
def test_a_query_variable_spelt_like_a_constant(caplog, name, meant):
    assert len(SMOKERS.infer(Database.from_tables({"Friends": [("Ann", name)]}), "Smokes(bob)")) == 2
    warning = f"<query>:1:1: bob is a variable, so it stands for every person; did you mean {meant}?"
    assert caplog.messages == [warning] * bool(meant)


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, text):
        self.text += text


def test_notebooks_show_text_as_text_and_cut_it_short():
    mln = MLN.parse('t = {1, ..., 500}\nP(t)\n0.01 P("<b>&lt;") v P(x)\n!P("<b>&lt;") v P(1).')
    model = mln.ground(Database.from_tables({"?P": ["X" * 10**5]}), "P")
    asked = f'P("<b>&lt;"), P({"X" * 10**5}), P'
    for page in map(Page, (model, model.infer(asked), model.map(asked), model.explain('P("<b>&lt;")'))):
        assert '"<b>&lt;"' in page.text and "b" not in page.tags
        assert 2 < page.tags.count("tr") < 25 and len(page.text) < 3000
    assert "482 more rows" in Page(model.infer()).text


def test_slips_get_a_message():
    result = MLN.parse("thing = {1, ..., 9999}\nP(thing, thing, thing)").infer(None, "P(1, 2, 3)")
    with pytest.raises(MLNError, match="too many for an array"):
        result.array("P")
    with pytest.raises(MLNError, match="no type things; did you mean thing"):
        result.constants("things")
    with pytest.raises(MLNError, match="must hold columns"):
        Database.from_tables({"~P": {"A": 0.2}})
