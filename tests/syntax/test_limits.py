"""Oversized input is refused with a short located error, in a process with little memory and CPU time."""

import json
import subprocess
import sys

import pytest

from pymln import MLN

DECLARATIONS = "t = {A, B}\nP(t)\nQ(t)\nN(n)\nn = {1}\n"
LONG = 200_000
CAPPED_RUN = """
import json, resource, sys
from pymln import MLN, Database, MLNError
MLN.parse("P(t)").learn(Database.parse("P(A)"), "P")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 60,) * 2)
for model, evidence in json.load(sys.stdin):
    try:
        MLN.parse(model).learn(Database.parse(evidence), "P")
    except MLNError as error:
        print(json.dumps(str(error)), flush=True)
    else:
        print('"accepted"', flush=True)
"""


def chain(connective, pattern, count):
    return f" {connective} ".join(pattern.format(index) for index in range(count))


MODELS = [
    ("(" * 5000 + "P(x)" + ")" * 5000, "nested more than 100 deep"),
    ("!" * 5000 + "P(x)", "nested more than 100 deep"),
    (chain("=>", "P(x)", 5000), "nested more than 100 deep"),
    (chain("<=>", "P(x{})", 60), "exceeds 20,000 clauses"),
    (chain("v", "(P(x{0}) ^ Q(x{0}))", 40), "exceeds 20,000 clauses"),
    ("n = {1, ..., 100000}\nEXIST a, b N(a) ^ N(b) ^ P(x)", "exceeds 20,000 clauses"),
    (chain("v", "*P(x)", 40), "at most 12 starred atoms"),
    (chain("v", "(*P(x{0}) ^ Q(x{0}))", 12), "starred copies of this formula exceed 20,000 clauses"),
    (chain("^", "(EXIST x P(x))", 2000), "at most 200 variables"),
    (chain("^", "N(+x{})", 70), "at most 30 variables with a +"),
    ("Wide(" + chain(",", "n", 100) + ")", "at most 30 arguments"),
    ("n = {1, ..., 99999999999}", "at most 5,000,000 integers"),
    ("m = {1, ..., 9}\nn = {1, ..., 4999999}", "at most 5,000,000 integers"),
    ("n = {1, ..., 1000}\nN(+a) ^ N(+b) ^ N(+c) => P(x)", "the limit is 50,000,000"),
    ("n = {1, ..., 1000}\n(N(+a) v N(+b)) ^ P(x)", "the limit is 100,000"),
    ("1 " + "Ab" * LONG + "(x)", "is not declared"),
    ("1" * LONG + " P(x)", "a weight must be within"),
    ("P(" + " " * LONG, "ends too early"),
    ("P(" + '("' * LONG, "unexpected"),
    ("t = {A" + " " * LONG + "B}", "unexpected"),
    ("/* " * LONG, "never closed"),
]
EVIDENCE = [
    ("1" * LONG, "ends too early"),
    ("P(A) " + "1" * LONG + "x", "cannot start with a digit"),
    ("1" + " " * LONG + "=", "ends too early"),
    ("P(" + '"\\' * LONG, "never closed"),
    ("P(" + "a" * LONG + ")", "capital letter"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_oversized_input():
    inputs = [(DECLARATIONS + text, "P(A)") for text, _ in MODELS] + [(DECLARATIONS, text) for text, _ in EVIDENCE]
    run = subprocess.run([sys.executable, "-c", CAPPED_RUN], input=json.dumps(inputs), capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    for line, (_, expected) in zip(run.stdout.splitlines(), MODELS + EVIDENCE, strict=True):
        message = json.loads(line)
        assert expected in message
        assert message.startswith(("<model>:", "<evidence>:"))
        assert len(message) < 1000


def test_nesting_just_below_the_limit_works():
    mln = MLN.parse(DECLARATIONS + "!" * 96 + "P(x).")
    assert dict(MLN.parse(str(mln)).infer(None, "P")) == {"P(A)": 1, "P(B)": 1}


def test_includes_that_multiply_or_go_round(write, pymln):
    write({f"{index}.mln": f'#include "{index + 1}.mln"\n' * 2 for index in range(40)} | {"40.mln": ""})
    assert "1,000 included files" in pymln("check -i 0.mln").err
    write({"3.mln": '#include "./1.mln"'})
    assert pymln("check -i 0.mln").err.startswith("3.mln:1:10: ./1.mln includes itself")
