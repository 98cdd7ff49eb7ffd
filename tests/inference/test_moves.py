"""Each move, applied to chains drawn from the exact distribution, must leave them so distributed."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from pymln import MLN
from pymln.inference.mcmc import lanes
from pymln.inference.mcmc.chains import Chains, pack
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.joint import HARD_KINDS, JointMoves
from pymln.inference.mcmc.moves.mcsat import MCSat
from pymln.inference.mcmc.moves.tempering import Tempering
from pymln.inference.mcmc.moves.wolff import Clusters
from pymln.support.jit import kernel

WORDS = 250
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


class Case:
    def __init__(self, text):
        mln = MLN.parse(text)
        grounding = mln.ground(None, list(mln.model.predicates)).grounding
        self.network, self.mentions = grounding.network, grounding.atoms.mentions()
        self.weights = grounding.counts.weights(grounding.scope.parameters.values())
        values = [np.eye(n, dtype=bool) if n > 1 else [[False], [True]] for n in np.diff(self.network.var_start)]
        self.worlds = np.array([np.concatenate(choice) for choice in product(*values)])
        truth = np.array([self.truth(world) for world in self.worlds])
        self.log_weight = np.hstack([self.worlds, truth[:, : self.network.n_soft]]) @ self.weights
        self.broken = (~truth[:, self.network.n_soft :]).sum(axis=1)

    def truth(self, world):
        clauses = self.network.clauses
        return [any(world[lit >> 1] != lit & 1 for lit in clauses.of(c)) for c in range(clauses.size)]

    def law(self, beta=1.0, penalty=1e30):
        odds = np.exp(beta * self.log_weight - penalty * self.broken)
        return odds / odds.sum()

    def draw(self, random, *heat):
        picks = random.choice(len(self.worlds), (WORDS, 64), p=self.law(*heat))
        state = pack(np.ascontiguousarray(self.worlds[picks].transpose(0, 2, 1)))
        return np.hstack([state, np.zeros((WORDS, 1), np.uint64)])

    def chains(self):
        chains = Chains(self.network, (1,), 64 * WORDS)
        chains.state = self.draw(chains.random)
        return chains

    def check(self, chains, move):
        before = chains.state.copy()
        for word in range(WORDS):
            move(word)
        moved = np.bitwise_count(np.bitwise_or.reduce(before ^ chains.state, axis=1)).mean() / 64
        number = {world.tobytes(): index for index, world in enumerate(self.worlds)}
        seen = [number[chains.world(word, lane).tobytes()] for word in range(WORDS) for lane in range(64)]
        observed, expected = np.bincount(seen, minlength=len(self.worlds)), self.law() * len(seen)
        assert not observed[expected == 0].any()
        bins = np.where(expected < 10, len(expected), np.arange(len(expected)))
        observed, expected = np.bincount(bins, observed), np.bincount(bins, expected)
        assert stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 1e-4
        assert moved > 0.1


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
