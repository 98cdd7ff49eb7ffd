"""Exported networks, read back by listing the states of their variables, and by toulbar2."""

import itertools
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp
from whole_worlds import WORLDS, evidence_text, model_text, random_facts, random_formula

from pymln import MLN, Database, MLNError
from pymln.inference.solvers.toulbar2 import is_installed

CASES = {
    "merged and forced": "P(t)\nQ(t)\nK(t, t!)\nP(x) <=> !Q(x).\nP(A).\n1 Q(x) v K(x, B)\n-2 K(x, x) v P(x)",
    "tied to a block": "k = {1, 2, 3}\nP\nQ\nK(k!)\nP <=> !K(2).\nQ <=> K(3).\n1 P\n-0.4 Q v K(1)",
    "wide": "t = {1, ..., 10}\nP(t)\n-1.5 EXIST x P(x)\nEXIST x !P(x).\n0.2 P(x)",
    "large block": "k = {1, ..., 9}\nK(k!)\nP\n1 K(9)\n-2 K(1) v K(9) v P",
    "two large blocks": "k = {1, ..., 20}\nK(k!)\nL(k!)\n2 K(1) ^ L(2)\n-1 K(3) v K(4) v L(5)",
    "huge": "P\nQ\n5000 P v Q\n-5000.5 P\n-5001 Q\n0.25 P ^ !Q",
    "tiny": "P\nQ\n1e-12 P\n-2e-12 P v Q",
    "settled": "P\nP.\n2 P",
    "large constant": "t = {1, ..., 2000}\nP\nShut(t, t)\n1 !Shut(x, y)\n1 P",
}
SUFFIXES = (".uai", ".wcnf")
LISTABLE = [case for case in itertools.product(CASES, SUFFIXES) if case != ("two large blocks", ".wcnf")]
both_formats = pytest.mark.parametrize("suffix", SUFFIXES)
SOLVE = """
import json, sys, pytoulbar2
solver = pytoulbar2.CFN(resolution=0)
solver.Read(sys.argv[1])
print(json.dumps(solver.Solve()[0]))
"""


def read_uai(path):
    """Every state of the variables, and its log-weight."""
    words = iter(path.read_text().split()[1:])

    def counted(kind):
        return [kind(next(words)) for _ in range(int(next(words)))]

    cards = counted(int)
    scopes = [counted(int) for _ in range(int(next(words)))]
    states = np.indices(cards, np.int8).reshape(len(cards), -1)
    with np.errstate(divide="ignore"):
        tables = [np.log(counted(float)).reshape([cards[each] for each in scope]) for scope in scopes]
    assert next(words, None) is None
    return states, sum(table[tuple(states[scope])] for scope, table in zip(scopes, tables))


def read_wcnf(path):
    """Every state of the variables, and its cost."""
    header, *clauses = [line.split() for line in path.read_text().splitlines() if line[0] != "c"]
    n_variables, n_clauses, top = map(int, header[2:])
    states = np.indices([2] * n_variables, np.int8).reshape(n_variables, 2**n_variables)
    costs = np.zeros(2**n_variables)
    assert len(clauses) == n_clauses
    for weight, *literals, end in (map(int, clause) for clause in clauses):
        assert weight > 0 == end
        is_false = np.all([states[abs(each) - 1] != (each > 0) for each in literals], axis=0)
        costs[is_false] += np.inf if weight == top else weight
    return states, costs


def read_back(path):
    """The states, the model's log-weight for each, and each atom's value in each."""
    note, *lines = Path(f"{path}.atoms").read_text().splitlines()
    numbers = [float(word) for word in note.split() if word[-1].isdigit()]
    states, scores = (read_uai if path.suffix == ".uai" else read_wcnf)(path)
    scores = numbers[0] + (scores if path.suffix == ".uai" else -scores / numbers[1])
    return states, scores, {name: holds(condition, states) for name, condition in map(str.split, lines)}


def holds(condition, states):
    if condition in ("true", "false"):
        return np.full(states.shape[1], condition == "true")
    if match := re.fullmatch(r"(\d+)(!?)=(\d+)", condition):
        return (states[int(match[1])] == int(match[3])) != bool(match[2])
    return states[abs(int(condition)) - 1] == (int(condition) > 0)


def ground(name):
    mln = MLN.parse(CASES[name])
    closed = ["Shut"] * (name == "large constant")
    return mln.ground(None, [each for each in mln.model.predicates if each not in closed], closed=closed)


@both_formats
@pytest.mark.parametrize("seed", range(15))
def test_random_models(seed, suffix, tmp_path):
    rng = random.Random(seed)
    weights = [rng.uniform(-3, 3), None if seed % 2 else rng.uniform(-3, 3)]
    rules = [(weight, random_formula(rng, 2, quantifies=False)) for weight in weights]
    facts = random_facts(rng, WORLDS.scores(rules), WORLDS.atoms)
    model = MLN.parse(model_text(rules)).ground(None, "P,Q,R,K").given(Database.parse(evidence_text(facts)))
    model.save(path := tmp_path / f"net{suffix}")
    _, scores, atoms = read_back(path)
    expected = WORLDS.scores(rules, facts)
    assert atoms.keys() == WORLDS.atoms.keys() - facts.keys()
    assert logsumexp(scores) == pytest.approx(logsumexp(expected))
    for name, is_true in atoms.items():
        assert np.exp(scores[is_true]).sum() == pytest.approx(np.exp(expected[WORLDS.atoms[name]]).sum())


@pytest.mark.parametrize(("name", "suffix"), LISTABLE)
def test_awkward_networks(name, suffix, tmp_path):
    (model := ground(name)).save(path := tmp_path / f"net{suffix}")
    _, scores, atoms = read_back(path)
    log_z = logsumexp(scores)
    assert log_z == pytest.approx(model.log_partition().value, abs=1e-7)
    assert {atom: np.exp(scores - log_z) @ true for atom, true in atoms.items()} == pytest.approx(dict(model.infer()))
    assert model.cost(atom for atom, true in atoms.items() if true[scores.argmax()]) == pytest.approx(model.map().cost)


@pytest.mark.skipif(not is_installed(), reason="needs toulbar2")
@both_formats
@pytest.mark.parametrize("name", ["wide", "two large blocks", "huge"])
def test_toulbar2_finds_the_same_optimum(name, suffix, tmp_path):
    (model := ground(name)).save(path := tmp_path / f"net{suffix}")
    printed = subprocess.run([sys.executable, "-c", SOLVE, path], capture_output=True, check=True).stdout
    state = np.array(json.loads(printed.splitlines()[-1]))[:, None]
    table = map(str.split, Path(f"{path}.atoms").read_text().splitlines()[1:])
    assert model.cost(atom for atom, condition in table if holds(condition, state)) == pytest.approx(model.map().cost)


@pytest.mark.parametrize(
    ("weights", "name", "message"),
    [
        ("1e9 P", "net.uai", "cannot hold a ground weight of 1e\\+09"),
        ("1e15 P\n0.12345 Q", "net.wcnf", "also one of 0.12345"),
        ("1 P", "net.txt", "must end in .uai or .wcnf"),
    ],
)
def test_refusals_write_nothing(weights, name, message, tmp_path):
    with pytest.raises(MLNError, match=message):
        MLN.parse(f"P\nQ\n{weights}").ground().save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_command(pymln, write):
    write({"m.mln": "P(t)\nQ(t)\n1 P(x) => Q(x)", "e.db": "P(A)\n?P(B)"})
    assert "net.UAI.atoms" in pymln("infer -i m.mln -e e.db -q Q -outputNetwork -r net.UAI").out
    assert Path("net.UAI.atoms").read_text().splitlines()[1:] == ["P(B) 0=1", "Q(A) 1=1", "Q(B) 2=1"]
    assert "would replace" in pymln("infer -i m.mln -e net.UAI.atoms -q Q -outputNetwork -r net.UAI").err
