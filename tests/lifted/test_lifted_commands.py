"""When the commands lift, and what they say."""

import json
import shlex
import shutil
import subprocess
import sys
from math import exp, log
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "cases").iterdir())
SMOKERS = "p = {1, ..., 100000}\nS(p)\nF(p, p)\n1 S(x) ^ F(x, y) => S(y)\n-12 F(x, y)\n"


def read_result(path):
    return {atom: float(number) for atom, _, number in (x.rpartition(" ") for x in Path(path).read_text().splitlines())}


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(pymln, folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    case = json.loads(Path("case.json").read_text())
    assert pymln(shlex.join(["infer", *case["args"]])).out.endswith("exact by lifted inference.\n")
    assert read_result("out.result") == pytest.approx(case["expected"], abs=2e-6)


@pytest.mark.parametrize("n", [3, 500])
def test_liftedinfer_prints_log_z(pymln, write, n):
    write({"m.mln": f"p = {{1, ..., {n}}}\nP(p)\nF(p, p)\n-1.5 F(x, y) ^ P(x)\nP(x).", "e.db": "!F(1, 2)"})
    log_z = (n * n - 1) * log(1 + exp(-1.5))
    for query in ("-q 'F(2, 1)'", "-ow F"):
        outcome = pymln(f"liftedinfer -ptpe true -cache 10 -i m.mln -e e.db {query}")
        assert float(outcome.out.split()[3].rstrip(",")) == pytest.approx(log_z, rel=1e-12)
    assert read_result("result.dat") == pytest.approx({"F(2,1)": 1 / (1 + exp(1.5))}, abs=1e-6)


def test_liftedinfer_refuses_a_flag_by_name(pymln):
    assert "-cls is refused" in pymln("liftedinfer -i m.mln -cls").err


def test_a_hard_formula_that_the_evidence_breaks_is_reported_once_and_holds_elsewhere(pymln, write):
    write({"m.mln": "p = {1, ..., 5000}\nA(p)\nB(p)\n!A(x) v !B(y).", "e.db": "A(7) B(9)"})
    outcome = pymln("liftedinfer -i m.mln -e e.db -q 'A(1); B(7)'")
    assert outcome.err.count("the evidence breaks this hard formula for x = 7, y = 9") == 1
    assert "lifted" in outcome.out
    assert read_result("result.dat") == {"A(1)": 0, "B(7)": 0}


def test_a_contradiction_is_named(pymln, write):
    write({"m.mln": "p = {1, ..., 40}\nA(p)\nA(x) v A(y).\nA(x) => !A(y)."})
    assert "cannot all hold" in pymln("infer -i m.mln -q A -r out").err


def test_a_vast_query_is_refused(pymln, write):
    write({"m.mln": SMOKERS})
    outcome = pymln("infer -i m.mln -q S,F -r out -memLimit 4000000")
    assert outcome.code == 1
    assert "10,000,000,000 atoms of F, too many to list" in outcome.err


@pytest.mark.parametrize(
    "people, formula, evidence",
    [
        (8, "1 S(x) ^ F(x, y) => S(y)", "''"),
        (25, "0.1 F(x, y) ^ F(y, z) => S(z)", "''"),
        (500, "1 S(x) ^ F(x, y) => S(y)", "' '.join(f'F({x}, {x + 1})' for x in range(1, 500))"),
    ],
    ids=["small", "three variables", "a graph"],
)
def test_other_models_do_not_load_it(people, formula, evidence):
    model = f"p = {{1, ..., {people}}}\nS(p)\nF(p, p)\n{formula}"
    problem = f"pymln.MLN.parse({model!r})._problem(pymln.Database.parse({evidence}), 'S', {{}})"
    program = "import sys, pymln; from pymln.api.answering.probabilities import Options, _lifted;"
    program += f"assert _lifted({problem}, Options()) is None; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {name for name in modules if "lifted" in name} == {"pymln.inference.lifted", "pymln.inference.lifted.gate"}
