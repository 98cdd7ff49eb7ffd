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
_COST_OF_CALLS, _FREE_WORK = 100_000, 1_000_000
_FEWEST_WEIGHED, _ENOUGH_WEIGHED = 30, 200  # effective samples: to beat persistent chains, and to steer by
_MOST_BOOST, _BOOST_FOR_MARGINALS, _EASING = 32, 2, 0.9
_ODD_LANES = pack(np.arange(LANES) % 2 == 1)
_STEPS_FOR_MARGINALS, _FRESH_BURN_IN = 16, 12
_DEAREST_STEP_TO_EXPLORE = 1.2e7
_SIMILAR = 0.05  # a relative change of the ground weights
_LEAST_NEED = 1e-3  # other variables may be the slow ones at later weights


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
        self._cost_of_step = 0  # with the persistent chains' latest moves
        self._checked_at: np.ndarray | None = None  # the weights of the last challenge, unless it found rival modes
        self._boost = 1.0  # on the work of weighing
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
        effort = max(effort, _FREE_WORK // (self._moments.cost + _COST_OF_CALLS))
        n_samples = max(options.min_steps, min(effort, options.max_steps or effort))
        return self._moments.over(self.chains, self._draws(weights, n_samples)[1], n_samples)

    def marginals(self, weights: np.ndarray) -> np.ndarray:
        """A rough probability for each of the part's atoms. It moves the chains."""
        self._boost = min(self._boost, _BOOST_FOR_MARGINALS)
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
        self._cost_of_step = mixture.cost
        # An early, bad step can strand chains in a mode that later weights make negligible but do not dissolve.
        send_outliers_home(mixture, self._home, _SETTLING)
        return mixture, self._stepping(mixture, 1 + n_samples // 2 - _SETTLING)

    def _stepping(self, mixture: Mixture, burn_in: int) -> Draws:
        """The steps between two samples cost about what counting one does, with its calls from Python."""
        steps = max(1, (self._moments.cost + _COST_OF_CALLS) // mixture.cost)
        burn_in = max(burn_in, self._options.min_burn_in)
        return Draws(lambda word: mixture.steps(word, steps), steps * mixture.cost, burn_in)

    def _weighed_draws(self, context: Context) -> tuple[Mixture, Draws]:
        """Components that jumps connect go on from the explorers. The others are drawn by weight for each sample."""
        chains, scouting = self.chains, self._scouting(self._mixture(context, None))
        guide, weighed = scouting.guide, scouting.weigh(self._boost)
        chains.state[:] = np.resize(scouting.states, chains.state.shape)
        mixture = self._mixture(context._replace(regions=guide.regions), guide.need)
        if weighed is None:
            return mixture, self._stepping(mixture, 0)
        (pool, samples), randoms = weighed, chains.random.spawn(len(chains.state))
        is_thin = samples[scouting.disagree].min() < _ENOUGH_WEIGHED
        self._boost = min(self._boost * 2, _MOST_BOOST) if is_thin else max(self._boost * _EASING, 1.0)
        redrawn = np.flatnonzero(samples[pool.owner] > 0)

        def advance(word: int) -> None:
            chains.state[word, redrawn] = pool.draw(randoms[word])[redrawn]
            mixture.steps(word, 1)

        return mixture, Draws(advance, mixture.cost + LANES * len(pool.owner), self._options.min_burn_in)

    def _scouting(self, mixture: Mixture) -> Scouting:
        from pymln.learning.sampled.scouting import Scouting

        return Scouting(mixture.context, mixture.cost, self._data, forgets_lost=not self.is_weighed)

    def challenged(self, weights: np.ndarray, thorough: bool) -> tuple[list[SampledPart], bool]:
        """The parts that take this one's place, and whether they have other chains or moves."""
        own, is_too_large = weights[self.task.features], self._cost_of_step > _DEAREST_STEP_TO_EXPLORE
        if self.is_weighed or not (thorough or is_too_large) or self._was_checked_near(own):
            return [self], False
        if is_too_large:
            self._checked_at = own
            self._refresh(self._context(weights))
            return [self], True
        scouting = self._scouting(self._mixture(self._context(weights), self._need))
        self._checked_at = None if scouting.has_rivals else own
        explorers, weighed = scouting.explorers, scouting.weigh(self._boost)
        has_modes = scouting.were_lost | scouting.has_jumps | (weighed is not None and weighed[1] >= _FEWEST_WEIGHED)
        self.n_disputed = int(np.count_nonzero(~has_modes[explorers.scores.owner[explorers.survey.slow]]))
        is_strengthened = self._strengthen(scouting.guide.need)
        self.chains.state[:] = np.resize(scouting.states, self.chains.state.shape)
        if not has_modes.any():
            return [self], is_strengthened
        to_weigh = has_modes[explorers.scores.component]
        return [self._only(to_weigh == weigh, weigh) for weigh in np.unique(to_weigh).tolist()], True

    def _strengthen(self, need: np.ndarray | None) -> bool:
        """Whether the stronger moves are new. Naming a sampler rules them out."""
        if need is None or self._need is not None or self._options.sampler:
            return False
        self._need = need / need.max() + _LEAST_NEED
        return True

    def _was_checked_near(self, own: np.ndarray) -> bool:
        if self._checked_at is None:
            return False
        return bool(np.abs(own - self._checked_at).sum() <= _SIMILAR * np.abs(own).sum())

    def _refresh(self, context: Context) -> None:
        """In place of exploring, start half of the chains anew."""
        fresh = fresh_start(self.chains.copy(), context.weights, context.gibbs).states
        self.chains.state ^= (self.chains.state ^ fresh) & _ODD_LANES  # so a lasting difference shows as noise
        self._strengthen(np.ones(self.task.network.n_vars))
        mixture = self._mixture(context, self._need)
        for _ in range(_FRESH_BURN_IN):
            self.chains.each(lambda word: mixture.steps(word, 1), mixture.cost)

    def _only(self, keep: np.ndarray, is_weighed: bool) -> SampledPart:
        seed = (int(self.chains.random.integers(2**63)),)
        part = SampledPart(self.task.only(keep), *self._whole, self._options, seed)
        part.chains.state[:] = self.chains.state[:, np.append(keep[self.task.network.var_of], True)]
        part.is_weighed = is_weighed
        if not is_weighed:
            part.n_disputed, part._need = self.n_disputed, None if self._need is None else self._need[keep]
        return part
