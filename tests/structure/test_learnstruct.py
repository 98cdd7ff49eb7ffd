"""The command, the file that it writes, and the user's own formulas."""

import os
import re
import subprocess
from math import inf
from pathlib import Path

import pytest
from generated_data import PLANTED_MODEL, SMOKERS_MODEL, planted, smokers, texts

from pymln import MLN, Database, MLNError
from pymln.cli.arguments import flags_of
from pymln.cli.flags import ACCEPTED, SWITCH

LEARN = "learnstruct -i m.mln -t train.db -ne Cancer -o out.mln"
ALCHEMYS_FLAGS = """-i -o -t -ne -multipleDatabases -maxVars -maxNumPredicates -penalty -minWt -beamSize
    -bestGainUnchangedLimit -numClausesReEval -startFromEmptyMLN -tryAllFlips -noWtPredsEqually -noPrior -priorMean
    -priorStdDev -tightMaxIter -tightConvThresh -looseMaxIter -looseConvThresh -noSampleClauses -delta -epsilon
    -minClauseSamples -maxClauseSamples -noSampleAtoms -fractAtoms -minAtomSamples -maxAtomSamples -cacheSize"""
TRAIN = smokers(200, influence=0)


@pytest.fixture
def output(pymln, write):
    write({"m.mln": str(SMOKERS_MODEL), "e.db": "Smokes(Anna)\nStress(Bob)\nTall(Bob)\nFriends(Anna, Bob)\n"})
    TRAIN.save("train.db")

    def run(line):
        outcome = pymln(line)
        assert (outcome.code, outcome.err) == (0, "")
        return Path("out.mln").read_text()

    return run


def test_every_flag_of_alchemy_is_known():
    assert set(ALCHEMYS_FLAGS.split()) <= {flag.name for flag in flags_of("learnstruct")}


def test_accepted_flags_change_nothing(output):
    accepted = (flag for flag in flags_of("learnstruct") if flag.fate == ACCEPTED)
    words = [flag.name if flag.value == SWITCH else f"{flag.name} 1" for flag in accepted]
    assert output(" ".join([LEARN, *words])) == output(LEARN)


@pytest.mark.parametrize(
    "flag", ["-maxFormulas 0", "-maxNumPredicates 1", "-penalty 10", "-minWt 9", "-maxSeconds 1e-9"]
)
def test_limits_leave_the_base_rate(output, flag):
    assert "=>" in output(LEARN)
    assert "=>" not in output(f"{LEARN} {flag}")
    assert list(MLN.load("out.mln").weights()) == ["Cancer(personA)"]


def test_limits_on_length():
    found = texts(PLANTED_MODEL.learn_structure(planted(60), "T", max_literals=3))
    assert max(text.count("(") for text in found) == 3
    found = texts(PLANTED_MODEL.learn_structure(planted(60), "T", max_variables=3))
    assert any("C" in text for text in found)
    assert not any("D" in text for text in found)


def test_the_file(output):
    text = output(LEARN)
    assert re.search(r"\n// support \d+, precision 0\.\d+\n[\d.]+  Smokes\(personA\) => Cancer\(personA\)\n", text)
    assert text == str(SMOKERS_MODEL.learn_structure(TRAIN, "Cancer"))
    MLN.load("out.mln").save("again.mln")
    assert MLN.load("again.mln").weights() == MLN.load("out.mln").weights()
    output("infer -i out.mln -e e.db -q Cancer -r result")
    output("explain -i out.mln -e e.db -atom Cancer(Anna)")
    output("learnwts -i out.mln -t train.db -ne Cancer -o again.mln")


@pytest.mark.skipif("ALCHEMY_BIN" not in os.environ, reason="needs Alchemy")
def test_alchemy_reads_the_file(output):
    output(LEARN)
    infer = Path(os.environ["ALCHEMY_BIN"], "infer")
    words = "-i out.mln -e e.db -q Cancer -r result -ms -maxSteps 5000"
    subprocess.run([infer, *words.split()], check=True, capture_output=True, timeout=60)
    theirs = {atom: float(chance) for atom, chance in map(str.split, Path("result").read_text().splitlines())}
    assert theirs == pytest.approx(dict(MLN.load("out.mln").infer(Database.load("e.db"), "Cancer")), abs=0.06)


def test_the_users_formulas_are_kept_and_not_found_again():
    model = SMOKERS_MODEL.with_formulas("Smokes(x) => Cancer(x)", "0.25. Tall(x) => Cancer(x)", "Cancer(x)")
    mln = model.learn_structure(TRAIN, "Cancer")
    assert list(mln.weights().values()) == pytest.approx([2.5, 0.25, -2.2], abs=0.6)
    assert (mln.weights()["Tall(x) => Cancer(x)"], mln.found) == (0.25, [])
    assert texts(model.learn_structure(TRAIN, "Cancer", from_empty=True)) == ["Smokes(A) => Cancer(A)"]


def test_what_a_hard_formula_settles_is_not_learned(caplog):
    model = SMOKERS_MODEL.with_formulas("Cancer(x) => Smokes(x).")
    mln = model.learn_structure(TRAIN, "Cancer")
    assert (mln.weights()["Cancer(x) => Smokes(x)"], mln.found) == (inf, [])
    assert caplog.text.count("the training data breaks this hard formula") == 1
    assert mln.infer(Database.parse("Smokes(Anna)"), "Cancer")["Cancer(Anna)"] == pytest.approx(0.6, abs=0.1)


def test_a_hard_link_does_not_hide_the_evidence():
    knows = [(first, first + 1) for first in range(0, 30, 2)]
    db = Database.from_tables({"Knows": knows, "Likes": [*knows, *(pair[::-1] for pair in knows)]})
    mln = MLN.parse("Knows(t, t)\nLikes(t, t)\nLikes(x, y) => Likes(y, x).").learn_structure(db, "Likes")
    result = mln.infer(Database.parse("Knows(A, B) Knows(C, D)"), "Likes")
    assert result["Likes(B,A)"] > 0.9 > 0.1 > result["Likes(A,C)"]


def test_functions_real_values_and_predicates_without_arguments():
    model = SMOKERS_MODEL.with_formulas(
        "Age(person)", "person boss(person)", "Rain", "Cancer(x) * Age(x)", "Tall(boss(x)) => Cancer(x)"
    )
    more = "".join(f"Age({index}) 0.{index % 9}\n{index // 10} = boss({index})\n" for index in range(200))
    mln = model.learn_structure(TRAIN + Database.parse(more), "Cancer,Rain")
    assert texts(mln) == ["Smokes(A) => Cancer(A)"]
    assert mln.weights()["Rain"] < 0
    assert MLN.parse(str(mln)).weights() == mln.weights()


@pytest.mark.parametrize("data", ["Smokes(Anna)", "Cancer(Anna)", "Friends(Anna, Anna)"])
def test_next_to_no_data(data):
    assert SMOKERS_MODEL.learn_structure(Database.parse(data)).found == []


@pytest.mark.parametrize(
    ("data", "query", "message"),
    [
        ("?Smokes(Anna)", "Cancer", r"Smokes\(Anna\) is unknown"),
        ("0.5 Smokes(Anna)", "Cancer", "soft evidence"),
        ("Smokes(Anna)", "Cancr", "did you mean Cancer"),
    ],
)
def test_bad_input(data, query, message):
    with pytest.raises(MLNError, match=message):
        SMOKERS_MODEL.learn_structure(Database.parse(data), query)
