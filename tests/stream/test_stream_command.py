"""`pymln stream`: its outputs, checkpoints and refusals."""

import csv
import gzip
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from pymln import MLNError
from pymln.cli.stream import main
from pymln.stream import driver
from pymln.stream.outputs import predictions
from pymln.stream.storage import archive
from pymln.stream.table_learner import TableLearner

COMMAND = [sys.executable, "-c", "from pymln.cli.main import run; run()", "stream"]
OUTPUTS = ["--predictions", "p.csv", "--report", "r.json", "--save-model", "m.mln"]
RESUMABLE = ["--chunk", "100", "--checkpoint", "state", *OUTPUTS]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    size = rng.normal(size=1250)
    labels = np.where(size > 0, "=1+1", "-1")
    labels[700::9], labels[150] = "late", ""
    rows = (f"{x:.4f},{rng.choice(['p', 'q'])},{n // 8},{y}\n" for n, (x, y) in enumerate(zip(size, labels)))
    Path("t.csv").write_text("size,kind,day,y\n" + "".join(rows))


def written():
    return [Path(name).read_bytes() for name in OUTPUTS[1::2]]


def test_the_outputs_agree_with_each_other(capsys):
    main(["t.csv", "--chunk", "100", *OUTPUTS, "--plot", "e.svg"])
    header, *rows = csv.reader(Path("p.csv").read_text().splitlines())
    assert header == ["row", "actual", "predicted", "p_-1", "p_=1+1", "p_late"]
    assert [int(row[0]) for row in rows] == list(range(101, 1251))
    assert {row[1] for row in rows} == {"-1", "'=1+1", "late", ""}
    chances = np.array([row[3:] for row in rows], float)
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert [header[3 + best][2:] for best in chances.argmax(axis=1)] == [row[2].lstrip("'") for row in rows]
    wrong = sum(row[1] not in ("", row[2]) for row in rows)
    report = json.loads(Path("r.json").read_text())
    assert (report["total"]["scored"], report["total"]["errors"]) == (1149, wrong)
    assert sum(chunk["errors"] for chunk in report["chunks"]) == wrong < 150
    assert f"error {100 * wrong / 1149:.2f}%" in capsys.readouterr().out
    assert "learned from the chunk" in Path("e.svg").read_text()


def test_print_model_shows_the_formulas(capsys):
    main(["t.csv", "--print-model", "--target", "KIND"])
    shown = capsys.readouterr().out
    assert "kind(row, kind_value!)" in shown and "size_coarse(o, +u) ^ y(o, +w) => kind(o, +c)" in shown


@pytest.mark.parametrize("options", [["--selective", "auto"], ["--model", "plain", "--selective", "kl"]])
def test_a_run_resumes_to_the_same_outputs_wherever_it_stops(options, monkeypatch):
    main(["t.csv", "--chunk", "100", *OUTPUTS, *options])
    unbroken, step, steps = written(), TableLearner.step, []
    monkeypatch.setattr(driver, "_WORK_PER_SAVE", 0)

    def fail_now_and_then(learner, chunk):
        steps.append(chunk.lines[0])
        if len(steps) % 3 == 0:
            raise KeyboardInterrupt
        return step(learner, chunk)

    monkeypatch.setattr(TableLearner, "step", fail_now_and_then)
    for _ in range(6):
        with pytest.raises(KeyboardInterrupt):
            main(["t.csv", *RESUMABLE, *options])
        assert written() == unbroken
        with open("state.predictions", "ab") as journal:
            journal.write(b"[[half a line")
    Path("p.csv").unlink()
    main(["t.csv", *RESUMABLE, *options])
    assert written() == unbroken and len(steps) == 13 + 6


def test_a_killed_process_resumes_from_gzip_on_standard_input():
    main(["t.csv", "--chunk", "100", *OUTPUTS])
    unbroken, data = written(), Path("t.csv").read_bytes()
    with subprocess.Popen([*COMMAND, "-", *RESUMABLE], stdin=subprocess.PIPE) as process:
        process.stdin.write(data[: len(data) // 2])
        process.stdin.flush()
        while not Path("state").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    Path("r.json").unlink()
    resumed = subprocess.run([*COMMAND, "-", *RESUMABLE], input=gzip.compress(data), capture_output=True, check=True)
    assert b"Resuming after chunk" in resumed.stderr and written() == unbroken


def test_a_checkpoint_of_another_run_is_refused(monkeypatch):
    arguments = ["t.csv", "--model", "plain", "--checkpoint", "state"]
    main(arguments)
    with pytest.raises(MLNError, match="other options"):
        main([*arguments, "--chunk", "99"])
    Path("t.csv").write_text(Path("t.csv").read_text().replace(",p,", ",q,", 1))
    with pytest.raises(MLNError, match="other data"):
        main(arguments)
    monkeypatch.setattr(archive, "VERSION", 1)
    with pytest.raises(MLNError, match="has version 2"):
        main(arguments)
    Path("state").write_bytes(Path("state").read_bytes()[:-30])
    with pytest.raises(MLNError, match="damaged"):
        main(arguments)


def test_a_full_disk_or_a_bad_row_leaves_earlier_outputs_whole(monkeypatch):
    main(["t.csv", "--model", "plain", *OUTPUTS])
    before = written()

    def full_disk(text):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(predictions, "inert", full_disk)
    with pytest.raises(OSError, match="No space"):
        main(["t.csv", *OUTPUTS])
    monkeypatch.setattr(predictions, "inert", str)
    Path("t.csv").write_text(Path("t.csv").read_text() + "big,p,1,late\n")
    with pytest.raises(MLNError, match=r"t\.csv:1252:1: found 'big'"):
        main(["t.csv", *OUTPUTS])
    assert written() == before and len(list(Path().iterdir())) == 5
    assert len(Path("p.partial.csv").read_text().splitlines()) == 1 + 500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--predictions t.csv", "would replace"),
        ("--report same --predictions same", "would replace"),
        ("--report nowhere/r.json", "folder does not exist"),
        ("--report -", "only --predictions"),
        ("--plot e.txt", "must end in"),
        ("--chunk 0", "chunk must be"),
        ("--threshold 0.1", "goes with --selective kl"),
        ("--mln nothing.mln", "no such file"),
        ("-q y", "needs both"),
        ("-i m.mln -q y --chunk 5", "--chunk is for tables"),
        ("other.csv", "give one table"),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, message, monkeypatch):
    monkeypatch.delattr(TableLearner, "step")
    with pytest.raises(MLNError, match=message):
        main(["t.csv", *arguments.split()])


def test_help_does_not_load_numba():
    code = "import sys, pymln.cli.stream as s; s.stream_parser().format_help(); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
