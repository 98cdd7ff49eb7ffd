"""Fresh chains beside those of learning, explored and weighed as inference would, but on a small budget."""

from __future__ import annotations

import numpy as np

from pymln.inference.mcmc.modes.explorers import Explorers
from pymln.inference.mcmc.modes.pool import Pool
from pymln.inference.mcmc.modes.weighing import Weighing
from pymln.inference.mcmc.moves.move import Context
from pymln.inference.subproblem import Subproblem

_LEAST_WORK, _MOST_WAITING_WORK, _MOST_WEIGHING_WORK = 3e7, 2e9, 1e10
_STEPS_TO_EXPLORE, _SWEEPS_TO_WEIGH = 240, 1500
_FEW_REGIONS, _WEIGHINGS_TO_WAIT = 4, 8
_LOG_Z_PRECISION = 0.1  # an error in a mode's log-weight costs at most an eighth of its square, in nats


class Scouting:
    """The explorers start far apart, in the modes that a search finds, in `data`, and where `context`'s chains are.

    With `forgets_lost`, modes of negligible mass are dropped rather than weighed.
    """

    def __init__(self, context: Context, cost_of_step: int, data: np.ndarray | None, forgets_lost: bool) -> None:
        network, seed = context.chains.network, (int(context.chains.random.integers(2**63)),)
        task = Subproblem.whole(network, context.weights, np.zeros(network.n_features, bool), context.mentions)
        work = max(_LEAST_WORK, _STEPS_TO_EXPLORE * cost_of_step)
        self.explorers = explorers = Explorers(task, data, seed, work, _carry_on, beside=context)
        owner, count = explorers.scores.owner, explorers.scores.count
        self.were_lost = np.zeros(count, bool)  # per component: whether `context`'s chains were in such a mode
        if forgets_lost and len(explorers.survey.slow):
            self.were_lost = explorers.restart_lost()
            explorers.wait(_MOST_WAITING_WORK)
        self.has_rivals = bool(len(explorers.survey.slow) or explorers.chains.restarts.any())
        explorers.connect()
        self._weighing_work = max(_LEAST_WORK, _SWEEPS_TO_WEIGH * context.gibbs.cost)
        if len(explorers.regions) > _FEW_REGIONS:  # they have too many combinations to weigh
            explorers.wait(_WEIGHINGS_TO_WAIT * self._weighing_work)
        self.guide, self.states = explorers.guide, explorers.chains.state.copy()  # weighing moves the explorers
        self.disagree = np.bincount(owner[explorers.survey.slow], minlength=count) > 0
        self.has_jumps = np.bincount(owner[[each.atoms[0] for each in explorers.regions]], minlength=count) > 0

    def weigh(self, boost: float) -> tuple[Pool, np.ndarray] | None:
        """Where chains disagree: ones that follow the true distribution, and their effective number per component.

        `boost` multiplies the work that it may take.
        """
        if not self.disagree.any() or self._weighing_work > _MOST_WEIGHING_WORK:
            return None
        weighing = Weighing(self.explorers, min(boost * self._weighing_work, _MOST_WEIGHING_WORK), _carry_on)
        samples = weighing.finish(1.0, _LOG_Z_PRECISION * np.sqrt(len(self.disagree))).samples
        return weighing.pool(), np.where(self.disagree, samples, 0.0)


def _carry_on(share_done: float) -> None:
    """Learning shows progress and keeps time by whole steps."""
