"""A saved model keeps its formulas and `+` templates, and yet means just what its visible lines say."""

import math
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from random_models import random_training_set

from pymln import MLN, Database

DECLARATIONS = "P(t)\nQ(u)\nR(t, u)\nSize(t)\nt boss(t)\n0.1 P(x) * Size(x)\n"
TEMPLATES = [
    "R(+x, y) => Q(y)",
    "0.7 R(+x, +y) => P(x) ^ Q(y)",
    "-0.4 P(x) ^ Q(+y) <=> R(+x, y)",
    "0.5 [P(+x) <=> Q(y)]",
    "0.3 EXIST y R(+x, y) ^ P(x)",
    "0.6 EXIST y Q(y) ^ (P(+a) v P(+b))",
    "0.8. P(+x) v Q(X)",
    "0.9 (P(+a) v P(+b)) ^ Q(x)",
    "0.9. (P(+a) v P(+b)) ^ Q(x)",
    "0.9 [(P(+a) v P(+b)) ^ Q(x)]",
    "0.2 (P(+a) v P(+b)) ^ *Q(x)",
    "0.2 *P(+x) v Q(y)",
    "P(+a) v P(+b)",
    "0.3 Q(+y) ^ P(x) * (Size(x) - 2)",
    "P(boss(+x)) => P(x)",
    "R(+x, y) ^ x != A => Q(y)",
    "1 P(+x)\n-2 P(+x)\n0.5 P(A)",
    "P(+x) ^ R(x, Y) => Q(X).\nP(A) v P(B) v Q(X).\nP(A) v P(A) v Q(X).\nP(+x)",
    "(P(A) v P(B)) ^ Q(x)\n(P(B) v P(B)) ^ Q(x)\nP(A) v P(A)\nP(B) v P(A)",
]
FIRST = "P(A) !P(B) Q(X) !Q(Y) R(A, X) R(B, Y) Size(A) 1 Size(B) 3\nA = boss(B)"
SECOND = 'P("c, {0} // d") !P(A) P(B) Q(X) Q(7) R(B, 7) R("c, {0} // d", X) Size(A) 2\nB = boss(A)'
THIRD = "P(東京) P(A) Q(X) !Q(Z) R(東京, Z) R(A, X) Size(東京) 1"
EVIDENCE = "R(A, X) R(B, X) R(New, Y) Size(A) 1 Size(B) 2 Size(New) 4\nA = boss(B)"


def learn(mln, data):
    return mln.learn(Database.parse(data), "P,Q")


def reloaded(mln):
    return MLN.parse(str(mln))


def visible(text):
    return re.sub(r"(?m)^//.*", "", text)


def chances(mln):
    return dict(mln.infer(Database.parse(EVIDENCE), "P,Q"))


@pytest.mark.parametrize("formula", TEMPLATES)
def test_learning_after_loading_equals_learning_in_memory(formula):
    kept = saved = learn(MLN.parse(DECLARATIONS + formula), FIRST)
    for data in (SECOND, THIRD):
        assert reloaded(saved).weights() == pytest.approx(saved.weights(), abs=1e-4)
        assert visible(str(reloaded(saved))).split() == visible(str(saved)).split()
        kept, saved = learn(kept, data), learn(reloaded(saved), data)
        assert saved.weights() == pytest.approx(kept.weights(), abs=1e-3)
    assert chances(reloaded(saved)) == pytest.approx(chances(kept), abs=1e-3)
    fresh = MLN.parse(DECLARATIONS + formula).learn(list(map(Database.parse, (FIRST, SECOND, THIRD))), "P,Q")
    assert kept.weights().keys() == fresh.weights().keys()


@pytest.mark.parametrize("formula", ["1.5 P(+x) v Q(y)", "1.5 (P(+a) v P(+b)) ^ Q(x)", "1.5 [P(+x) <=> Q(y)]"])
def test_new_copies_start_at_the_weight_of_their_template(formula):
    first = reloaded(learn(MLN.parse(DECLARATIONS + formula), FIRST))
    second = first.learn(Database.parse(THIRD), "P,Q", prior_stddev=1e-4).weights()
    new = {text: weight for text, weight in second.items() if text not in first.weights()}
    assert new and new == pytest.approx(dict.fromkeys(new, 1.5), abs=1e-4)


def edited(text, rng):
    """Any of the things that a user might do to some lines."""
    head, title, body = text.partition("//formulas, each followed by its clauses\n")
    lines = body.split("\n")
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(lines))
        line = lines[at]
        lines[at : at + rng.choice([1, 1, 1, 3])] = rng.choice(
            [
                [],
                [line, line],
                [re.sub(r"^[-0-9.e]*[0-9]", "1.25", line)],
                [re.sub(r"^([-0-9.e]*[0-9]) ", r"\1. ", line)],
                [line.replace("(A", "(Other")],
                [line.replace("!", "")],
                [line.replace("A, ", "x, ")],
                [f"/* {line} */"],
                [f"// {line}"],
                [line, "0.4 P(A) => Q(Z)"],
                [line + " // a note"],
                [rng.choice(lines)],
            ]
        )
    return head + title + "\n".join([*lines, "0 P(x) * Size(x)"])


@pytest.mark.parametrize("formula", TEMPLATES)
def test_an_edited_file_means_what_its_visible_lines_say(formula):
    text, rng = str(learn(MLN.parse(DECLARATIONS + formula), FIRST)), random.Random(formula)
    for _ in range(8):
        changed = edited(text, rng)
        found, expected = MLN.parse(changed), MLN.parse(visible(changed))
        assert chances(found) == pytest.approx(chances(expected), abs=1e-9), changed
        assert chances(reloaded(found)) == pytest.approx(chances(expected), abs=1e-4), changed


@pytest.mark.parametrize("seed", range(40))
def test_random_models_keep_their_formulas(seed):
    model, training, predicted = random_training_set(seed)
    learned = MLN.parse(str(model)).learn(Database.parse(str(training)), predicted, iterations=1)
    assert reloaded(learned).weights() == pytest.approx(learned.weights(), abs=1e-4)


@pytest.mark.parametrize("formula", ["P(+a) => P(+b)", "(P(+a) v P(+b)) ^ Q(x)"])
def test_a_deleted_copy_stays_deleted_and_new_constants_still_get_theirs(formula):
    learned = learn(MLN.parse(DECLARATIONS + formula), FIRST)
    gone = formula.replace("+a", "A").replace("+b", "B")
    by_hand = "\n\n".join(paragraph for paragraph in str(learned).split("\n\n") if f"  {gone}\n" not in paragraph)
    expected = learn(learned.without(gone), THIRD).weights()
    assert expected.keys() == learn(learned, THIRD).weights().keys() - {gone}
    for start in (MLN.parse(by_hand), reloaded(MLN.parse(by_hand)), reloaded(learned.without(gone))):
        assert learn(start, THIRD).weights() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("formula", ["P(+a) => P(+b)", "(P(+a) v P(+b)) ^ Q(x)"])
def test_a_template_goes_with_the_last_of_its_copies(formula):
    learned = learn(MLN.parse(DECLARATIONS + formula), FIRST)
    copies = [text for text in learned.weights() if "(A)" in text or "(B)" in text]
    by_hand = "\n\n".join(p for p in str(learned).split("\n\n") if not any(f"  {text}\n" in p for text in copies))
    for rest in (MLN.parse(by_hand), learned.without(*copies), learned.without(formula)):
        assert not any("(A)" in text or "東京" in text for text in learn(rest, THIRD).weights())


def test_a_copy_that_is_fixed_by_hand_is_neither_learned_nor_made_again():
    text = str(learn(MLN.parse(DECLARATIONS + "P(+x)"), FIRST))
    weights = learn(MLN.parse(re.sub(r"\n\S+  P\(A\)", "\n3. P(A)", text)), THIRD).weights()
    assert weights["P(A)"] == 3 and "P(東京)" in weights


def test_a_file_saved_by_windows_keeps_its_templates(write):
    learned = learn(MLN.parse(DECLARATIONS + TEMPLATES[1]), FIRST)
    write({"saved.mln": "\ufeff" + str(learned).replace("\n", " \r\n")})
    assert str(MLN.load("saved.mln")) == str(reloaded(learned))


MAIL = {
    "model.mln": "Word(doc, word)\nSpam(doc)\nWord(d, +w) => Spam(d)\n",
    "1.db": "Word(D1, Pills)\nSpam(D1)\nWord(D2, Lunch)\n",
    "2.db": "Word(D1, Crypto)\nSpam(D1)\nWord(D2, Memo)\n",
}


@pytest.mark.parametrize(
    "again",
    [
        "learnwts -i first.mln -o second.mln -t 2.db -ne Spam",
        "stream -i first.mln -q Spam 2.db --save-model second.mln",
    ],
)
@pytest.mark.parametrize(
    "first",
    ["learnwts -i model.mln -o first.mln -t 1.db -ne Spam", "stream -i model.mln -q Spam 1.db --save-model first.mln"],
)
def test_the_commands_learn_new_words_from_a_learned_file(pymln, write, first, again):
    write(MAIL)
    assert pymln(first).code == pymln(again).code == 0
    weights = MLN.load("second.mln").weights()
    assert weights["Word(d,Crypto) => Spam(d)"] > 0 > weights["Word(d,Memo) => Spam(d)"]
    assert weights["Word(d,Pills) => Spam(d)"] > 0 > weights["Word(d,Lunch) => Spam(d)"]


@pytest.mark.skipif("ALCHEMY_BIN" not in os.environ, reason="needs Alchemy")
def test_alchemy_reads_a_file_with_templates(pymln, write):
    words = "".join(f"Word(D{at % 2 + 1}, W{at})\n" for at in range(25))
    write(MAIL | {"1.db": MAIL["1.db"] + words + 'Word(D1, "a+b")\n', "test.db": "Word(D, Pills)\nWord(D, W2)\n"})
    pymln("learnwts -i model.mln -o first.mln -t 1.db -ne Spam")
    for command in (
        "infer -i first.mln -e test.db -q Spam -r out.result -p -maxSteps 5000 -seed 1",
        "learnwts -g -i first.mln -t 1.db -o again.mln",
    ):
        subprocess.run(f"{os.environ['ALCHEMY_BIN']}/{command}".split(), check=True, capture_output=True)
    first = MLN.load("first.mln")
    expected = first.infer(Database.load("test.db"), "Spam")["Spam(D)"]
    assert float(Path("out.result").read_text().split()[1]) == pytest.approx(expected, abs=0.02)
    assert len(MLN.load("again.mln").weights()) == len(first.weights())


@pytest.mark.parametrize("save", [MLN.save, lambda mln, path: Path(path).write_text(str(mln))], ids=["save", "str"])
def test_included_evidence_is_found_after_the_folder_moves(write, save):
    write({"old/model.mln": 'P(t)\nQ(t)\n#include "facts.db"\nP(x) => Q(x)\n', "old/facts.db": "P(A)\n!P(B)\n"})
    learned = MLN.load("old/model.mln").learn(Database.parse("Q(A)"), "Q")
    save(learned, "old/learned.mln")
    shutil.move("old", "new")
    assert dict(MLN.load("new/learned.mln").infer(None, "Q")) == pytest.approx(dict(learned.infer(None, "Q")), abs=1e-5)


def test_only_evidence_within_the_folder_is_named_from_there(write):
    includes = '#include "data/near.db"\n#include "../far.db"\n'
    write({"in/model.mln": "P(t)\n" + includes, "in/data/near.db": "P(A)", "far.db": "P(B)"})
    MLN.load("in/model.mln").save("in/saved.mln")
    near, far = re.findall('#include "(.*)"', Path("in/saved.mln").read_text())
    assert near == "data/near.db" and Path(far).is_absolute() and Path(far).samefile("far.db")


def test_an_explanation_points_to_the_line_of_a_copy():
    text = str(learn(MLN.parse(DECLARATIONS + "R(+x, y) => Q(y)"), FIRST))
    pushes = MLN.parse(text).explain(Database.parse(EVIDENCE), "Q(X)").pushes
    lines = {push.formula: text.split("\n")[push.place.line - 1] for push in pushes}
    assert lines["R(B,X) => Q(X)"].endswith("!R(B,a1) v Q(a1)")


def test_weights_that_cancel_survive_a_file():
    """The plain formula's weight cancels the factor's, to seven digits."""
    declared = MLN.parse("Late(call)\nTime(call)\nLate(c)\nLate(c) * Time(c)")
    learned = declared.with_weights(
        {"Late(c)": {"Late(a1)": -1234567.25}, "Late(c) * Time(c)": {"Late(a1) * Time(a1)": 0.00123456789}}
    )
    result = MLN.parse(str(learned)).infer(Database.parse("Time(A) 1e9"), "Late")
    assert result["Late(A)"] == pytest.approx(1 / (1 + math.exp(-0.64)))
