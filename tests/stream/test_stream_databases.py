"""Relational streams."""

import csv
from pathlib import Path

import numpy as np
import pytest

from pymln import MLN, Database
from pymln.cli.stream import main
from pymln.stream import IncrementalLearner

LOCAL = "Topic(page, topic!)\nHas(page, word)\nLink(page, page)\nHas(p, +w) => Topic(p, +t)\n"
LINKED = LOCAL + "Link(p, q) ^ Topic(p, t) => Topic(q, t)\n"


def pages(seed, relabel=str):
    """Sites of five linked pages that share a topic; a page's one word is a weak clue."""
    rng, lines = np.random.default_rng(seed), []
    for site, topic in enumerate(rng.integers(3, size=40)):
        for page in range(5):
            name, word = f"P{seed}_{site}_{page}", topic if rng.random() < 0.5 else rng.integers(3)
            lines += [f"Topic({name}, T{relabel(topic)})", f"Has({name}, W{word})"]
            lines += [f"Link(P{seed}_{site}_{page - 1}, {name})"] * (page > 0)
    return "\n".join(lines)


def last_result(model, texts, query="Topic", **options):
    return list(IncrementalLearner(MLN.parse(model), query, **options).run(map(Database.parse, texts)))[-1]


def test_links_lower_the_error():
    texts = list(map(pages, range(4)))
    assert last_result(LINKED, texts).error < last_result(LOCAL, texts).error - 0.1


def test_a_databases_labels_do_not_change_its_predictions():
    original, changed = (last_result(LINKED, [pages(0), last]) for last in (pages(1), pages(1, lambda t: t + 1)))
    assert np.array_equal(original.probabilities, changed.probabilities) and original.actual != changed.actual


def test_the_first_step_is_batch_learning_and_predictions_are_inference():
    learner, evidence = IncrementalLearner(MLN.parse(LINKED), "Topic"), pages(1)
    learner.step(Database.parse(pages(0)))
    batch = MLN.parse(LINKED).learn(Database.parse(pages(0)), query="Topic", prior_stddev=1)
    assert learner.mln.weights() == pytest.approx(batch.weights(), abs=0.1)
    unlabelled = Database.parse("\n".join(line for line in evidence.splitlines() if not line.startswith("Topic")))
    expected, result = learner.mln.infer(unlabelled, query="Topic"), learner.step(unlabelled)
    assert (result.scored, result.learned, result.rows[0]) == (0, False, "2:Topic(P1_0_0,?)")
    atoms = [[row[2:].replace("?", topic) for topic in result.classes] for row in result.rows]
    assert result.probabilities == pytest.approx(np.vectorize(lambda atom: expected[atom])(atoms), abs=1e-5)


def test_boolean_queries_are_closed_except_where_marked_unknown():
    model, train = (
        "Smokes(p)\nCancer(p)\nSmokes(x) => Cancer(x)",
        [f"Smokes(S{n})\nCancer(S{n})\n!Smokes(N{n})" for n in range(20)],
    )
    result = last_result(model, ["\n".join(train), "Smokes(A)\nCancer(A)\n!Smokes(B)\nSmokes(C)\n?Cancer(C)"], "Cancer")
    assert (result.actual, result.predicted) == (["True", "False", ""], ["True", "False", "True"])


def test_the_auto_rule_skips_a_steady_stream():
    assert not last_result(LOCAL, [pages(0)] * 14, selective="auto").learned


def test_the_command_resumes_with_more_databases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("web.mln").write_text(LINKED)
    for seed in range(3):
        Path(f"{seed}.db").write_text(pages(seed))
    common = ["-i", "web.mln", "-q", "Topic", "--selective", "kl", "--predictions", "p.csv", "0.db"]
    main([*common, "1.db", "2.db"])
    unbroken = Path("p.csv").read_text()
    main([*common, "--checkpoint", "state"])
    main([*common, "1.db", "2.db", "--checkpoint", "state"])
    assert Path("p.csv").read_text() == unbroken
    assert len(list(csv.reader(unbroken.splitlines()))) == 1 + 2 * 200


def test_a_saved_model_finds_its_included_evidence_after_the_folder_moves(tmp_path, caplog):
    (folder := tmp_path / "before").mkdir()
    (folder / "links.db").write_text("Link(A, B)")
    (folder / "model.mln").write_text(f'{LINKED}#include "links.db"')
    (folder / "1.db").write_text(pages(0))
    main(
        ["-i", str(folder / "model.mln"), "-q", "Topic", str(folder / "1.db"), "--save-model", str(folder / "out.mln")]
    )
    caplog.clear()
    assert "A" in MLN.load(folder.rename(tmp_path / "after") / "out.mln").constants("page")
    assert not caplog.records
