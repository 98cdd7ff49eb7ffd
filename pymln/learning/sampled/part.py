"""Components whose counts are sampled.

Their chains start at the data and persist from step to step, which is cheap, and right as long as they mix. A
challenge sets fresh chains beside them. Components on which the two kinds disagree get inference's stronger moves. If
it takes jumps or weighing to reconcile them, they are explored and weighed anew at every step from then on, since a
small change of the weights can move all the mass from one mode to another.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from pymln.grounding.network import Counts
from pymln.inference.mcmc.chains import Chains, pack
from pymln.inference.mcmc.estimator import fresh_start
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.lanes import ALL, BATCHES, LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.move import Context, Occasion
from pymln.inference.mcmc.restarts import send_outliers_home
from pymln.inference.subproblem import Subproblem
from pymln.learning.objective import LossAtPoint, counts_of
from pymln.learning.options import LearningOptions
from pymln.learning.sampled.moments import Draws, Moments
from pymln.logic.database import TRUE, UNKNOWN

if TYPE_CHECKING:
    from pymln.learning.sampled.scouting import Scouting

_SETTLING = 3
_MOST_STEPS_PER_SAMPLE = 4
_FEWEST_WEIGHED = 30  # effective samples, for weighing to be of more use than persistent chains
_ODD_LANES = pack(np.arange(LANES) % 2 == 1)
_STEPS_FOR_MARGINALS, _FRESH_BURN_IN = 16, 12
_DEAREST_STEP_TO_EXPLORE = 1.2e7


class SampledPart:
    """`task` says where the part is in a whole network. `counts`, `observed` and all weights are that network's."""

    def __init__(
        self, task: Subproblem, counts: Counts, observed: np.ndarray, options: LearningOptions, seed: tuple[int, ...]
    ) -> None:
        self.task, self._whole, self._options = task, (counts, observed), options
        network, observed = task.network, observed[task.atoms]
        self._moments = Moments(network, counts_of(counts, task.features), observed == TRUE)
        self.is_weighed = False
        self.n_disputed = 0  # atoms on which the chains of the last challenge disagreed, if nothing has settled that
        # For the stronger moves. Hard clauses often need them, and a challenge there is dear.
        self._need = np.ones(network.n_vars) if network.n_hard and not options.sampler else None
        self.chains = Chains(network, seed, options.chains)
        self.chains.start_apart()
        settled = np.bincount(network.var_of, observed == UNKNOWN)[network.var_of] == 0
        self.chains.state[:, :-1] = np.where(settled, (observed == TRUE) * ALL, self.chains.state[:, :-1])
        if not settled.all():
            satisfy(self.chains, Gibbs(network, np.zeros(network.n_features)))
        self._data = self.chains.world(0, 0) if settled.any() else None
        self._home, self._before = self.chains.state.copy(), self.chains.state.copy()

    def fork(self) -> SampledPart:
        twin = copy(self)
        twin.chains = self.chains.copy()
        return twin

    def undo(self) -> None:
        self.chains.state[:] = self._before

    def at(self, weights: np.ndarray, effort: int) -> LossAtPoint:
        self._before, options = self.chains.state.copy(), self._options
        n_samples = max(options.min_steps, min(effort, options.max_steps or effort))
        return self._moments.over(self.chains, self._draws(weights, n_samples)[1], n_samples)

    def marginals(self, weights: np.ndarray) -> np.ndarray:
        """A rough probability for each of the part's atoms. It moves the chains."""
        mixture, draws = self._draws(weights, _STEPS_FOR_MARGINALS)
        tally = np.zeros((self.task.network.n_atoms, BATCHES), np.float32)
        for step in range(-draws.burn_in, _STEPS_FOR_MARGINALS):
            draws.advance(0)
            if step >= 0:
                mixture.steps(0, 1, tally)
        return tally.sum(axis=1) / (_STEPS_FOR_MARGINALS * LANES)

    def _context(self, weights: np.ndarray) -> Context:
        weights = weights[self.task.features]
        return Context(self.chains, weights, Gibbs(self.task.network, weights), self.task.mentions)

    def _mixture(self, context: Context, need: np.ndarray | None) -> Mixture:
        mixture = Mixture(context, self._options.sampler or "gibbs", alone=True)
        if need is not None:
            mixture.add_moves(Occasion.SLOW | Occasion.DISAGREEMENT, need)
        return mixture

    def _draws(self, weights: np.ndarray, n_samples: int) -> tuple[Mixture, Draws]:
        if self.is_weighed:
            return self._weighed_draws(self._context(weights))
        mixture = self._mixture(self._context(weights), self._need)
        # An early, bad step can strand chains in a mode that later weights make negligible but do not dissolve.
        send_outliers_home(mixture, self._home, _SETTLING)
        steps = int(np.clip(self._moments.cost // mixture.cost, 1, _MOST_STEPS_PER_SAMPLE))
        burn_in = max(self._options.min_burn_in, 1 + n_samples // 2 - _SETTLING)
        return mixture, Draws(lambda word: mixture.steps(word, steps), steps * mixture.cost, burn_in)

    def _weighed_draws(self, context: Context) -> tuple[Mixture, Draws]:
        """Components that jumps connect go on from the explorers. The others are drawn by weight for each sample."""
        chains, scouting = self.chains, self._scouting(self._mixture(context, None))
        guide, weighed = scouting.explorers.guide, scouting.weigh()
        chains.state[:] = np.resize(guide.states, chains.state.shape)
        mixture = self._mixture(context._replace(regions=guide.regions), guide.need)
        if weighed is None:
            return mixture, Draws(lambda word: mixture.steps(word, 1), mixture.cost, self._options.min_burn_in)
        (pool, samples), randoms = weighed, chains.random.spawn(len(chains.state))
        redrawn = np.flatnonzero(samples[pool.owner] > 0)

        def advance(word: int) -> None:
            chains.state[word, redrawn] = pool.draw(randoms[word])[redrawn]
            mixture.steps(word, 1)

        return mixture, Draws(advance, mixture.cost + LANES * len(pool.owner), self._options.min_burn_in)

    def _scouting(self, mixture: Mixture) -> Scouting:
        from pymln.learning.sampled.scouting import Scouting

        return Scouting(mixture.context, mixture.cost, self._data, forgets_lost=not self.is_weighed)

    def challenged(self, weights: np.ndarray) -> tuple[list[SampledPart], bool]:
        """The parts that take this one's place, half of whose chains are fresh, and whether they sample differently."""
        if self.is_weighed:
            return [self], False
        need_before, mixture = self._need, self._mixture(self._context(weights), self._need)
        if mixture.cost > _DEAREST_STEP_TO_EXPLORE:
            return [self], self._refresh(mixture.context)
        scouting = self._scouting(mixture)
        explorers = scouting.explorers
        slow, guide, component = explorers.survey.slow, explorers.guide, explorers.scores.component
        self._take_odd_lanes(guide.states)
        weighed = scouting.weigh()
        has_modes = scouting.were_lost | scouting.has_jumps | (weighed is not None and weighed[1] >= _FEWEST_WEIGHED)
        self.n_disputed = int(np.count_nonzero(~has_modes[explorers.scores.owner[slow]]))
        if guide.need is not None and not self._options.sampler:
            self._need = guide.need if need_before is None else need_before + guide.need
        if not has_modes.any():
            return [self], self._need is not None and need_before is None
        parts = [self._only(has_modes[component], is_weighed=True)]
        if not has_modes.all():
            parts.append(self._only(~has_modes[component], is_weighed=False))
        return parts, True

    def _take_odd_lanes(self, states: np.ndarray) -> None:
        """Any lasting difference between these and the even lanes then shows as noise."""
        self.chains.state ^= (self.chains.state ^ np.resize(states, self.chains.state.shape)) & _ODD_LANES

    def _refresh(self, context: Context) -> bool:
        """A challenge that only starts chains anew, with the stronger moves. Returns whether those are new."""
        fresh = self.chains.copy()
        self._take_odd_lanes(fresh_start(fresh, context.weights, context.gibbs).states)
        is_new = self._need is None and not self._options.sampler
        if is_new:
            self._need = np.ones(self.task.network.n_vars)
        mixture = self._mixture(context, self._need)
        self.chains.each(lambda word: mixture.steps(word, _FRESH_BURN_IN), np.inf)
        return is_new

    def _only(self, keep: np.ndarray, is_weighed: bool) -> SampledPart:
        seed = (int(self.chains.random.integers(2**63)),)
        part = SampledPart(self.task.only(keep), *self._whole, self._options, seed)
        part.chains.state[:] = self.chains.state[:, np.append(keep[self.task.network.var_of], True)]
        part.is_weighed = is_weighed
        if not is_weighed:
            part.n_disputed = self.n_disputed
            part._need = self._need[keep] if self._need is not None and self._need[keep].any() else None
        return part
