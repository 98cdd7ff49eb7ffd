"""Each move, applied to chains drawn from the exact distribution, must leave them so distributed."""

from functools import partial

import numpy as np
import pytest
from exact_law import Case

from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.joint import HARD_KINDS, JointMoves
from pymln.inference.mcmc.moves.jump import Jumps, Region
from pymln.inference.mcmc.moves.mcsat import MCSat
from pymln.inference.mcmc.moves.tempering import Tempering
from pymln.inference.mcmc.moves.wolff import Clusters
from pymln.support.jit import kernel

MODELS = {
    "soft": """
        thing = {A, B, C}
        P(thing)
        Q(thing)
        1.3 P(x) => P(y)
        -0.9 P(x) v Q(x)
        1.1 Q(A) v Q(B) v Q(C) v !P(A) v P(B)
        -0.7 EXIST x Q(x)
        0.8 Q(A) ^ Q(B)
        0.5 P(B)
    """,
    "blocks": """
        thing = {A, B, C}
        colour = {Red, Green, Blue}
        Has(thing, colour!)
        Lit
        1.4 Has(A, c) => Has(x, c)
        -0.8 Has(B, Red) v Has(B, Green) v Has(C, Blue) v Lit
        1.0 Lit => Has(C, Red) v Has(C, Green)
        Has(B, Blue) => Has(C, Red) v Has(C, Blue).
        Has(A, Red) => !Has(C, Red).
        0.6 Has(x, Green)
    """,
    "partitions": """
        thing = {A, B, C, D}
        Same(thing, thing)
        Same(x, x).
        Same(x, y) => Same(y, x).
        Same(x, y) ^ Same(y, z) => Same(x, z).
        0.9 Same(A, B)
        -0.6 Same(C, x)
        1.2 Same(A, D) => Same(B, C)
    """,
}


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    return Case(MODELS[request.param])


def test_gibbs(case):
    chains, gibbs = case.chains(), Gibbs(case.network, case.weights)
    case.check(chains, lambda word: gibbs.sweep(chains.state[word], chains.seeds[word], 3))


def test_the_check_notices_a_biased_move(case):
    chains, gibbs = case.chains(), Gibbs(case.network, case.weights)
    with pytest.raises(AssertionError):
        case.check(chains, lambda word: gibbs.sweep(chains.state[word], chains.seeds[word], 3, beta=0.7))


@pytest.mark.parametrize("kind", HARD_KINDS, ids=str)
def test_joint_moves(case, kind):
    chains = case.chains()
    joint = JointMoves(chains, case.weights, case.mentions)
    case.check(chains, lambda word: joint.move(word, kind, 8))


def test_mcsat(case):
    chains = case.chains()
    mcsat = MCSat(chains, case.weights)
    case.check(chains, lambda word: [mcsat.step(word) for _ in range(3)])


def test_clusters(case):
    chains = case.chains()
    clusters = Clusters(chains, case.weights, np.ones(case.network.n_vars))
    case.check(chains, lambda word: [clusters.step(word) for _ in range(3)])


@pytest.mark.parametrize("heat", [(), (0.4, 1.5)], ids=["cold", "hot"])
def test_jumps(case, heat, monkeypatch):
    chains, network, random = case.chains(), case.network, np.random.default_rng(0)
    if heat:
        chains.state = case.draw(chains.random, *heat)
        monkeypatch.setattr(case, "law", partial(case.law, *heat))
    regions = []
    for variables in (network.var_of >= 0, network.var_of % 2 == 0):
        laws = random.uniform(0.2, 0.8, (3, network.n_atoms))
        totals = np.add.reduceat(laws, network.var_start[:-1], axis=1)
        laws /= np.where(np.diff(network.var_start) > 1, totals, 1)[:, network.var_of]
        regions.append(Region(np.flatnonzero(variables), laws[:, variables]))
    jumps = Jumps(chains, case.weights, tuple(regions), spare_work=1e9)
    case.check(chains, lambda word: [jumps.step(word, *heat) for _ in range(6)])


def test_tempering(case):
    chains = case.chains()
    tempering = Tempering(chains, Gibbs(case.network, case.weights), case.weights)
    tempering.hot = [case.draw(chains.random, *rung) for rung in tempering.rungs[1:]]
    case.check(chains, lambda word: [tempering.step(word) for _ in range(2)])


@kernel
def apply_lane_functions(rows, out):
    for row in range(len(rows)):
        lanes.store(out, 2 * row, lanes.exp(lanes.load(rows, row)))
        lanes.store(out, 2 * row + 1, lanes.log(lanes.load(out, 2 * row)))


def test_lane_exp_and_log_match_numpy():
    x = np.linspace(-79, 79, 6400, dtype=np.float32).reshape(100, 64)
    out = np.empty((200, 64), np.float32)
    apply_lane_functions(x, out)
    np.testing.assert_allclose(out[::2], np.exp(x.astype(float)), rtol=1e-5)
    np.testing.assert_allclose(out[1::2], x, atol=2e-5)
