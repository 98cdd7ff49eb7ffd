"""The eemc command, and the manual's commands and snippets."""

import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import pymln
from eemc import ProNE, read_graph, read_labels
from eemc.cli import main
from eemc.io.fields import join_fields
from pymln.cli.main import main as pymln_main

MANUAL = Path(__file__).parents[2] / "docs" / "eemc.md"
TASK = "graph.txt --labels labels.txt"


def eemc(arguments):
    return main(shlex.split(arguments))


def csv_rows(name):
    return list(csv.reader(Path(name).read_text().splitlines()))


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    """Three communities with awkward names, every other node labelled, in the working directory."""
    monkeypatch.chdir(tmp_path)
    graph = nx.planted_partition_graph(3, 20, 0.5, 0.02, seed=0)
    names = {node: f'=n, "{node}"' if node % 3 else f"n{node}" for node in graph}
    labels = {names[node]: [["dark red", "@blue", "7"][node // 20]] for node in graph}
    Path("graph.txt").write_text("\n".join(join_fields([names[a], names[b]]) for a, b in graph.edges))
    Path("labels.txt").write_text("\n".join(join_fields([node, *labels[node]]) for node in list(labels)[::2]))
    return {node: labels[node] for node in list(labels)[1::2]}


@pytest.mark.parametrize("options", ["", "--method paper", "--no-collective --embedding spectral --addcoeff 0.5"])
def test_predict_labels_the_other_nodes(truth, options):
    assert eemc(f"predict {TASK} -o 'my labels.txt' --probabilities p.csv {options}") == 0
    assert read_labels("my labels.txt", read_graph("graph.txt")) == truth
    header, *rows = csv_rows("p.csv")
    assert header == ["node", "7", "'@blue", "dark red"]
    assert not any(row[0].startswith("=") for row in rows)
    likeliest = {row[0].lstrip("'"): [header[1 + np.argmax(np.array(row[1:], float))].lstrip("'")] for row in rows}
    assert likeliest == truth


def test_embed_writes_word2vec_text():
    assert eemc("embed graph.txt -o vectors.txt --method spectral --dimensions 5") == 0
    header, *rows = (line.split(" ") for line in Path("vectors.txt").read_text().splitlines())
    assert header == ["60", "5"]
    assert [row[0].replace("%20", " ") for row in rows] == read_graph("graph.txt").nodes
    expected = ProNE(5).fit_transform(read_graph("graph.txt"))
    np.testing.assert_allclose(np.array([row[1:] for row in rows], float), expected, atol=1e-5)


@pytest.mark.parametrize("options", ["", "--bins 8"])
def test_the_commands_that_evidence_prints_run_as_they_are(truth, capsys, options):
    assert eemc(f"evidence {TASK} -o 'my files' {options}") == 0
    for command in capsys.readouterr().out.splitlines():
        assert pymln_main(shlex.split(command)[1:]) == 0
    result = dict(line.rsplit(" ", 1) for line in Path("my files/labels.result").read_text().splitlines())
    assert len(result) == 3 * len(truth)
    for node, [label] in truth.items():
        assert float(result[f"Label({pymln.constant(node)},{pymln.constant(label)})"]) > 0.5


def test_evaluate_writes_tables_and_plots():
    assert eemc(f"evaluate {TASK} -o out --train-sizes 15,20 --addcoeffs 0,1 --splits 2 --embedding spectral") == 0
    _, *rows = csv_rows("out/results.csv")
    sizes = [["training-size", method, size] for size in ("15", "20") for method in ("plain", "paper", "best")]
    assert [row[:3] for row in rows] == sizes + [["addcoeff", "paper", "15"]] * 2
    assert all(float(row[4]) > 0.9 for row in rows if row[1] == "best")
    assert all(Path("out", name).read_bytes().startswith(b"\x89PNG") for name in ("training-size.png", "addcoeff.png"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"predict {TASK} -o labels.txt", "labels.txt: this output would replace"),
        (f"predict {TASK} -o out --probabilities out", "out: this output would replace"),
        ("predict absent.txt -o nowhere/out", "nowhere/out: cannot write"),
        ("predict absent.txt --labels labels.txt -o out", "absent.txt: No such file"),
        ("predict graph.txt -o out", "give them with --labels"),
        (f"predict {TASK} -o out --method paper --save-mln m", "--save-mln needs"),
        ("embed labels.txt -o out --method spectral -q 2", "-q is about random walks"),
        (f"evidence {TASK} -o graph.txt", "graph.txt: cannot write"),
        (f"evaluate {TASK} -o out --train-sizes 30", "leaves none to test on"),
    ],
)
def test_mistakes_get_a_message_and_change_no_file(capsys, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert eemc(arguments) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("failure", "code"), [(OSError(28, "No space left on device"), 1), (KeyboardInterrupt(), 130)])
def test_a_failed_write_leaves_the_earlier_output(monkeypatch, failure, code):
    def fail(_):
        raise failure

    Path("out").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    assert eemc(f"predict {TASK} -o out --no-collective") == code
    assert Path("out").read_text() == "earlier"
    assert sorted(os.listdir()) == ["graph.txt", "labels.txt", "out"]


def test_help_loads_nothing_heavy():
    script = "import sys, eemc.cli\ntry: eemc.cli.main(['predict', '--help'])\nfinally: print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "--probabilities" in words
    assert not {"numba", "sklearn", "networkx", "matplotlib", "numpy"} & set(words)


def test_the_manual_runs_in_order():
    """`python` blocks run; so do `sh` blocks; and a block that starts with `// NAME` is saved as that file."""
    variables, commands = {}, {"eemc": main, "pymln": pymln_main}
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(text, variables)
        elif language == "sh":
            for program, *arguments in (shlex.split(line, comments=True) for line in text.splitlines()):
                assert commands[program](arguments) == 0
        elif text.startswith("// "):
            Path(text.split()[1]).write_text(text)
    predicted = read_labels("predicted.txt", read_graph("club.edges"))
    sides = dict(nx.karate_club_graph().nodes(data="club"))
    assert np.mean([labels == [sides[int(node)]] for node, labels in predicted.items()]) > 0.9
