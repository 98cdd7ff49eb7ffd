"""A small model's exact distribution, and the check that a move leaves chains so distributed."""

import numpy as np
from scipy import stats

from pymln import MLN
from pymln.inference.mcmc.chains import Chains, pack

WORDS = 250


class Case:
    """With `feasible_only`, worlds that break a hard clause are never listed, which allows more atoms."""

    def __init__(self, text, feasible_only=False):
        mln = MLN.parse(text)
        grounding = mln.ground(None, list(mln.model.predicates)).grounding
        self.network, self.mentions = grounding.network, grounding.atoms.mentions()
        self.weights = grounding.counts.weights(grounding.scope.parameters.values())
        self.worlds = self._worlds(feasible_only)
        truth = np.array([self._holds(self.worlds, clause) for clause in range(self.network.clauses.size)]).T
        self.log_weight = np.hstack([self.worlds, truth[:, : self.network.n_soft]]) @ self.weights
        self.broken = (~truth[:, self.network.n_soft :]).sum(axis=1)

    def _worlds(self, feasible_only):
        network, worlds = self.network, np.zeros((1, 0), bool)
        last_variable = network.var_of[network.clauses.lits[network.clauses.start[1:] - 1] >> 1]
        for variable, size in enumerate(np.diff(network.var_start)):
            values = np.eye(size, dtype=bool) if size > 1 else np.array([[False], [True]])
            worlds = np.hstack([np.repeat(worlds, len(values), axis=0), np.tile(values, (len(worlds), 1))])
            for clause in np.flatnonzero((last_variable == variable) & network.is_hard() & feasible_only):
                worlds = worlds[self._holds(worlds, clause)]
        return worlds

    def _holds(self, worlds, clause):
        lits = self.network.clauses.of(clause)
        return (worlds[:, lits >> 1] != lits & 1).any(axis=1)

    def law(self, beta=1.0, penalty=1e30):
        log_odds = beta * (self.log_weight - self.log_weight[self.broken == 0].max()) - penalty * self.broken
        return np.exp(log_odds) / np.exp(log_odds).sum()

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
        # Rare worlds share a bin with others of about their probability.
        by_rarity = np.argsort(expected)
        observed, expected = observed[by_rarity], expected[by_rarity]
        bins = ((np.cumsum(expected) - expected) // 20).astype(int)
        observed, expected = np.bincount(bins, observed), np.bincount(bins, expected)
        assert stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 1e-4
        assert moved > 0.1
