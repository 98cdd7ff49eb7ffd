"""Chains that start at the data and persist from step to step (Younes, 1989; Tieleman, 2008).

That is cheap, and right as long as they mix. A challenge sets fresh chains beside them. Components on which the two
kinds disagree get inference's stronger moves. If it takes jumps or weighing to reconcile them, they become a weighed
part.
"""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from pymln.inference.mcmc.chains import pack
from pymln.inference.mcmc.estimator import fresh_start
from pymln.inference.mcmc.lanes import LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.mcmc.restarts import send_outliers_home
from pymln.inference.subproblem import Subproblem
from pymln.learning.sampled.moments import Draws
from pymln.learning.sampled.part import SampledPart, Whole
from pymln.learning.sampled.scouting import FEWEST_WEIGHED, Scouting
from pymln.learning.sampled.weighed import WeighedPart

Kind = TypeVar("Kind", bound=SampledPart)
_SETTLING, _FRESH_BURN_IN = 3, 12
_ODD_LANES = pack(np.arange(LANES) % 2 == 1)
_DEAREST_STEP_TO_EXPLORE = 1.2e7
_SIMILAR = 0.05  # a relative change of the ground weights
_LEAST_NEED = 1e-3  # other variables may be the slow ones at later weights


class PersistentPart(SampledPart):
    def __init__(self, task: Subproblem, whole: Whole, seed: tuple[int, ...]) -> None:
        super().__init__(task, whole, seed)
        self._home, self._cost_of_step = self.chains.state.copy(), 0
        self._checked_at: np.ndarray | None = None  # the weights of the last challenge, unless it found rival modes
        self._need: np.ndarray | None = None
        if task.network.n_hard:  # these often need the stronger moves, and a challenge there is dear
            self._strengthen(np.ones(task.network.n_vars))

    def _draws(self, context: Context, n_samples: int) -> tuple[Mixture, Draws]:
        mixture = self._mixture(context, self._need)
        self._cost_of_step = mixture.cost
        # An early, bad step can strand chains in a mode that later weights make negligible but do not dissolve.
        send_outliers_home(mixture, self._home, _SETTLING)
        return mixture, self._stepping(mixture, 1 + n_samples // 2 - _SETTLING)._replace(may_lag=True)

    def challenged(self, weights: np.ndarray, thorough: bool) -> tuple[list[SampledPart], bool]:
        is_too_large = self._cost_of_step > _DEAREST_STEP_TO_EXPLORE
        if not (thorough or is_too_large) or self._was_checked_near(weights[self.task.features]):
            return [self], False
        context = self._context(weights)
        if is_too_large:
            self._refresh(context)
            return [self], True
        return self._explore(context)

    def _was_checked_near(self, weights: np.ndarray) -> bool:
        if self._checked_at is None:
            return False
        return bool(np.abs(weights - self._checked_at).sum() <= _SIMILAR * np.abs(weights).sum())

    def _explore(self, context: Context) -> tuple[list[SampledPart], bool]:
        scouting = Scouting(self._mixture(context, self._need), self._data, forgets_lost=True)
        samples = scouting.weigh(boost=1.0)[1]
        self._checked_at = None if scouting.has_rivals else context.weights
        self.n_disputed = scouting.n_disputed(samples)
        self.chains.state[:] = np.resize(scouting.states, self.chains.state.shape)
        is_strengthened = self._strengthen(scouting.guide.need)
        has_modes = (scouting.were_lost | scouting.has_jumps | (samples >= FEWEST_WEIGHED))[scouting.component]
        if not has_modes.any():
            return [self], is_strengthened
        parts: list[SampledPart] = [self._cut_out(WeighedPart, has_modes)]
        if not has_modes.all():
            rest = self._cut_out(PersistentPart, ~has_modes)
            rest._strengthen(None if self._need is None else self._need[~has_modes])
            parts.append(rest)
        return parts, True

    def _refresh(self, context: Context) -> None:
        """In place of exploring, start half of the chains anew."""
        self._checked_at = context.weights
        fresh = fresh_start(self.chains.copy(), context.weights, context.gibbs).states
        self.chains.state ^= (self.chains.state ^ fresh) & _ODD_LANES  # so a lasting difference shows as noise
        self._strengthen(np.ones(self.task.network.n_vars))
        mixture = self._mixture(context, self._need)
        for _ in range(_FRESH_BURN_IN):
            self.chains.each(lambda word: mixture.steps(word, 1), mixture.cost)

    def _strengthen(self, need: np.ndarray | None) -> bool:
        """Whether the stronger moves are new. Naming a sampler rules them out."""
        if need is None or self._need is not None or self._options.sampler:
            return False
        self._need = need / need.max() + _LEAST_NEED
        return True

    def _cut_out(self, kind: type[Kind], variables: np.ndarray) -> Kind:
        part = kind(self.task.only(variables), self._whole, (int(self.chains.random.integers(2**63)),))
        part.chains.state[:] = self.chains.state[:, np.append(variables[self.task.network.var_of], True)]
        return part
