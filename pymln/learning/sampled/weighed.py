"""Components with rival modes, which are found and weighed anew at every step.

A small change of the weights can move all the mass from one mode to another, and chains would not follow it.
"""

from __future__ import annotations

import numpy as np

from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.moves.move import Context
from pymln.learning.sampled.moments import Draws
from pymln.learning.sampled.part import SampledPart
from pymln.learning.sampled.scouting import Scouting

_ENOUGH_WEIGHED = 200  # effective samples, to steer by
_MOST_BOOST, _BOOST_FOR_MARGINALS, _EASING = 32, 2, 0.9


class WeighedPart(SampledPart):
    is_weighed = True
    _boost = 1.0  # on the work of weighing; it grows while that gives too few samples

    def challenged(self, weights: np.ndarray, thorough: bool) -> tuple[list[SampledPart], bool]:
        """Its chains are always fresh."""
        return [self], False

    def marginals(self, weights: np.ndarray) -> np.ndarray:
        self._boost = min(self._boost, _BOOST_FOR_MARGINALS)
        return super().marginals(weights)

    def _draws(self, context: Context, n_samples: int) -> tuple[Mixture, Draws]:
        """Components that jumps connect go on from the explorers. The others are drawn by weight for each sample."""
        chains, scouting = self.chains, Scouting(self._mixture(context, None), self._data, forgets_lost=False)
        pool, samples = scouting.weigh(self._boost)
        self.n_disputed = scouting.n_disputed(samples)
        chains.state[:] = np.resize(scouting.states, chains.state.shape)
        mixture = self._mixture(context._replace(regions=scouting.guide.regions), scouting.guide.need)
        if pool is None:
            return mixture, self._stepping(mixture, 0)
        is_thin = samples[scouting.disagree].min() < _ENOUGH_WEIGHED
        self._boost = min(self._boost * 2, _MOST_BOOST) if is_thin else max(self._boost * _EASING, 1.0)
        redrawn, randoms = np.flatnonzero(samples[pool.owner] > 0), chains.random.spawn(len(chains.state))

        def advance(word: int) -> None:
            chains.state[word, redrawn] = pool.draw(randoms[word])[redrawn]
            mixture.steps(word, 1)

        return mixture, Draws(advance, mixture.cost + LANES * len(pool.owner), self._options.min_burn_in)
