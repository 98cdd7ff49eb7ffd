"""`pymln stream` on pipes, and when it is stopped or meets bad rows."""

import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, log_loss

from pymln.stream import stream_table
from pymln.stream.table_learner import TableLearner

COMMAND = [sys.executable, "-c", "from pymln.cli.main import run; run()", "stream"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
PLAIN = "--model plain --chunk 40"


@pytest.fixture
def lines(write):
    rng = np.random.default_rng(0)
    size = rng.normal(size=200)
    labels = np.array(["low", "mid", "top"])[np.digitize(size + rng.normal(size=200) / 3, [-0.5, 0.5])]
    rows = [f"{x:.3f},2024-01-{1 + n % 28:02},{y}\n" for n, (x, y) in enumerate(zip(size, labels))]
    write({"t.csv": "size,day,y\n" + "".join(rows)})
    return ["size,day,y\n", *rows]


def rows_of(name):
    return list(csv.reader(Path(name).read_text().splitlines()))


def send(process, lines):
    process.stdin.write("".join(lines))
    process.stdin.flush()


def test_a_slow_pipe_gets_each_row_back_and_learns_the_same(lines, pymln):
    pymln(f"stream t.csv {PLAIN} --predictions p.csv --save-model file.mln")
    expected = Path("p.csv").read_text().splitlines(keepends=True)
    options = f"- {PLAIN} --predictions - --save-model pipe.mln".split()
    with subprocess.Popen([*COMMAND, *options], **PIPES) as process:
        send(process, lines[:42])
        found = [process.stdout.readline(), process.stdout.readline()]
        send(process, [lines[42], "\n", lines[43][:3]])  # a row, an empty one, and the start of another
        found.append(process.stdout.readline())
        rest, said = process.communicate("".join([lines[43][3:], *lines[44:]]))
    assert "".join(found) + rest == "".join(expected)
    assert "200 rows" in said and "learned from 5 of 5 chunks" in said
    assert Path("pipe.mln").read_text() == Path("file.mln").read_text()


def test_a_loaded_learner_answers_the_first_row_and_leaves_quietly_when_nobody_listens(lines, pymln):
    pymln(f"stream t.csv {PLAIN} --save m")
    with subprocess.Popen([*COMMAND, "-", "--load", "m", "--predictions", "-"], **PIPES) as process:
        send(process, lines[:2])
        assert process.stdout.readline().startswith("row,") and process.stdout.readline().startswith("1,")
        process.stdout.close()
        send(process, lines[2:3])
        assert (process.wait(), process.stderr.read()) == (141, "")


def test_ctrl_c_keeps_the_predictions_and_the_learner(lines, pymln, write, monkeypatch):
    write({"head.csv": "".join(lines[:121]), "p.csv": "earlier"})
    pymln(f"stream head.csv {PLAIN} --predictions head-p.csv --save head")
    step = TableLearner.step

    def interrupt_in_the_third_chunk(learner, chunk):
        if chunk.lines[0] == 82:
            signal.raise_signal(signal.SIGINT)
        return step(learner, chunk)

    monkeypatch.setattr(TableLearner, "step", interrupt_in_the_third_chunk)
    run = pymln(f"stream t.csv {PLAIN} --predictions p.csv --save m")
    assert run.code == 130 and "p.partial.csv" in run.err and "m.partial" in run.err
    assert rows_of("p.partial.csv") == rows_of("head-p.csv") and Path("p.csv").read_text() == "earlier"
    kept, whole = (pymln(f"stream t.csv --load {name} --chunk 200 --predictions -") for name in ("m.partial", "head"))
    assert kept == whole


BAD_ROWS = ["1,2\n", "#DIV/0!,2024-01-01,new\n", "1,2024-13-45,low\n", '"1"2,2024-01-01,low\n', "1,2024-01-01,a,b\n"]


@pytest.mark.parametrize("bad", BAD_ROWS)
def test_a_bad_row_stops_the_run_and_keeps_the_predictions(lines, pymln, write, bad):
    write({"bad.csv": "".join([*lines[:130], bad, *lines[130:]])})
    pymln(f"stream t.csv {PLAIN} --predictions all.csv")
    run = pymln(f"stream bad.csv {PLAIN} --predictions p.csv")
    assert run.code == 1 and "bad.csv:131:" in run.err and "are in p.partial.csv" in run.err
    assert rows_of("p.partial.csv") == rows_of("all.csv")[:81] and not Path("p.csv").exists()


def test_skipping_gives_what_the_clean_table_does_under_the_files_own_row_numbers(lines, pymln, write):
    dirty = [*lines[:9], *BAD_ROWS, *lines[9:80], *BAD_ROWS, *lines[80:], *BAD_ROWS]
    write({"bad.csv": "".join(dirty)})
    pymln(f"stream t.csv {PLAIN} --predictions clean.csv")
    run = pymln(f"stream bad.csv {PLAIN} --bad-rows skip --predictions p.csv")
    assert "200 rows, 15 bad rows skipped" in run.out and run.err.count("row skipped") == 5
    assert [row[1:] for row in rows_of("p.csv")] == [row[1:] for row in rows_of("clean.csv")]
    assert [dirty[int(row[0])] for row in rows_of("p.csv")[1:]] == lines[41:]
    assert sum(result.size for result in stream_table("bad.csv", model="plain", bad_rows="skip")) == 200


def test_a_run_that_met_a_bad_row_resumes_by_skipping_it(lines, pymln, write):
    write({"bad.csv": "".join([*lines[:130], BAD_ROWS[1], *lines[130:]])})
    unbroken = pymln(f"stream bad.csv {PLAIN} --bad-rows skip --predictions all.csv")
    command = f"stream bad.csv {PLAIN} --predictions p.csv --checkpoint c"
    assert pymln(command).code == 1
    resumed = pymln(f"{command} --bad-rows skip")
    assert "Resuming" in resumed.err and resumed.out == unbroken.out and rows_of("p.csv") == rows_of("all.csv")


def test_an_open_quote_is_not_skipped_as_it_hides_other_rows(lines, pymln, write):
    write({"bad.csv": "".join([*lines[:130], '1,2024-01-01,"low\n', *lines[130:]])})
    assert "bad.csv:131:1: unexpected end of data" in pymln(f"stream bad.csv {PLAIN} --bad-rows skip").err


def test_the_scores_agree_with_scikit_learn(lines, pymln):
    run = pymln(f"stream t.csv {PLAIN} --predictions p.csv --report r.json")
    table = np.array(rows_of("p.csv")[1:])
    actual, predicted, chances = table[:, 1], table[:, 2], table[:, 3:].astype(float)
    expected = {
        "kappa": cohen_kappa_score(actual, predicted),
        "log_loss": log_loss(actual, chances / chances.sum(axis=1, keepdims=True)),
        "no_change_error_percent": 100 * np.mean(actual[1:] != actual[:-1]),
    }
    total = json.loads(Path("r.json").read_text())["total"]
    assert {name: total[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert run.out.startswith("Target y: ") and f"kappa {expected['kappa']:.3f}" in run.out


def test_several_sizes_give_what_each_gives_alone(lines, pymln):
    run = pymln("stream t.csv --model plain --chunk 40,90 --report both.json")
    pymln("stream t.csv --model plain --chunk 90 --report one.json")
    both, one = (json.loads(Path(name).read_text()) for name in ("both.json", "one.json"))
    assert both[1] == one and both[0]["total"]["scored"] == 160
    assert run.out.splitlines()[3].split()[:3] == ["90", "110", f"{one['total']['error_percent']:.2f}"]
    assert "needs one --chunk size" in pymln("stream t.csv --chunk 40,90 --save m").err
    assert "not a pipe" in pymln("stream - --chunk 40,90").err


@pytest.mark.parametrize(
    ("label", "options", "problem"),
    [
        (lambda n: "seen", "", "is constant"),
        (lambda n: "", "", "is nearly empty"),
        (lambda n: f"note {n}" if n % 50 == 0 else "", "--target y", "is nearly empty"),
        (lambda n: f"{n % 30}.5", "", "is continuous"),
        (lambda n: n, "", "is continuous"),
        (lambda n: f"{n % 30}.5", "--nominal y", None),
        (lambda n: n % 30, "", None),
        (lambda n: "rare" if n == 399 else "usual", "", None),
        (lambda n: n % 2 if n < 30 else "", "", None),
        (lambda n: n % 2 if n % 15 == 0 else "", "--target y", None),
    ],
)
def test_a_target_without_classes_is_refused(pymln, write, label, options, problem):
    write({"t.csv": "x,y\n" + "".join(f"{n % 7},{label(n)}\n" for n in range(400))})
    run = pymln(f"stream t.csv --model plain --chunk 200 {options}")
    assert run.code == bool(problem)
    assert not problem or (f"'y' {problem}" in run.err and "--target" in run.err)
