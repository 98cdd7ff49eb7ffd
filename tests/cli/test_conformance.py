"""Case folders with exact answers, run through the command line.

A folder's `case.json` gives `command` and `args`, and in `expected` the probability of each atom that the result
must list. A learning case has `then`, an `infer` call on the learned model with its own `expected`.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from pymln.cli.main import main

HERE = Path(__file__).parents[1]
CASES = sorted(path.parent for path in HERE.glob("cases/*/case.json"))
HARD_CASES = sorted(path.parent for path in HERE.glob("hard/*/case.json"))
ALGORITHMS_THAT_DO_NOT_SAMPLE = {"-m", "-a", "-bp"}


def read_case(folder):
    return json.loads((folder / "case.json").read_text())


def can_be_sampled(folder):
    case = read_case(folder)
    return case["command"] == "infer" and ALGORITHMS_THAT_DO_NOT_SAMPLE.isdisjoint(case["args"])


def read_result(path):
    """An atom with no number, as `-m` writes it, is true."""
    lines = [re.fullmatch(r'(.+?)(?: ([^\s)"]+))?', line).groups() for line in path.read_text().splitlines()]
    result = {atom: float(number or 1) for atom, number in lines}
    assert len(result) == len(lines), "an atom is listed twice"
    return result


@pytest.fixture
def check_case(tmp_path, monkeypatch):
    def check(folder, tolerance, infer_flags=()):
        monkeypatch.chdir(shutil.copytree(folder, tmp_path / "case"))
        step = read_case(folder)
        if "then" in step:
            assert main([step["command"], *step["args"]]) == 0
            step = step["then"]
        assert main(["infer", *step["args"], *infer_flags]) == 0
        expected = step["expected"]
        if "-m" in step["args"]:
            expected = {atom: p for atom, p in expected.items() if p}
        assert read_result(Path("out.result")) == pytest.approx(expected, abs=tolerance)

    return check


def folder_name(folder):
    return folder.name


@pytest.mark.parametrize("folder", CASES, ids=folder_name)
def test_case(check_case, folder):
    # Learning stops near its optimum, and a learned file rounds its weights.
    check_case(folder, tolerance=1e-3 if "then" in read_case(folder) else 1e-5)


@pytest.mark.parametrize("sampler", ["gibbs", "mcsat", "tempering"])
@pytest.mark.parametrize("folder", list(filter(can_be_sampled, CASES)), ids=folder_name)
def test_case_by_sampling(check_case, folder, sampler):
    check_case(folder, tolerance=0.02, infer_flags=["-exactWidth", "0", "-sampler", sampler])


@pytest.mark.parametrize("folder", HARD_CASES, ids=folder_name)
def test_hard_case_with_default_flags(check_case, folder, without_lifting):
    check_case(folder, tolerance=0.02)
