"""Fresh chains beside those of learning, explored and weighed as inference would, but on a small budget."""

from __future__ import annotations

import numpy as np

from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.modes.explorers import Explorers
from pymln.inference.mcmc.modes.pool import Pool
from pymln.inference.mcmc.modes.weighing import Weighing
from pymln.inference.subproblem import Subproblem

FEWEST_WEIGHED = 30  # effective samples, for weighing to be of more use than chains that disagree
_LEAST_WORK, _MOST_WAITING_WORK, _MOST_WEIGHING_WORK = 3e7, 2e9, 1e10
_STEPS_TO_EXPLORE, _SWEEPS_TO_WEIGH = 240, 1500
_FEW_REGIONS, _WEIGHINGS_TO_WAIT = 4, 8
_LOG_Z_PRECISION = 0.1  # an error in a mode's log-weight costs at most an eighth of its square, in nats


class Scouting:
    """The explorers start far apart, in the modes that a search finds, in `data`, and where `mixture`'s chains are.

    With `forgets_lost`, modes of negligible mass are dropped rather than weighed. Masks are per component.
    """

    def __init__(self, mixture: Mixture, data: np.ndarray | None, forgets_lost: bool) -> None:
        context, network = mixture.context, mixture.chains.network
        task = Subproblem.whole(network, context.weights, np.zeros(network.n_features, bool), context.mentions)
        seed, work = (int(context.chains.random.integers(2**63)),), max(_LEAST_WORK, _STEPS_TO_EXPLORE * mixture.cost)
        self._weighing_work = max(_LEAST_WORK, _SWEEPS_TO_WEIGH * context.gibbs.cost)
        self._explorers = explorers = Explorers(task, data, seed, work, _carry_on, beside=context)
        self.component, count = explorers.scores.component, explorers.scores.count
        self.were_lost = np.zeros(count, bool)  # whether `mixture`'s chains were in a mode that was dropped
        if forgets_lost and len(explorers.survey.slow):
            self.were_lost = explorers.restart_lost()
            explorers.wait(_MOST_WAITING_WORK)
        self.has_rivals = bool(len(explorers.survey.slow) or explorers.chains.restarts.any())
        explorers.connect()
        n_regions = np.bincount(explorers.scores.owner[[each.atoms[0] for each in explorers.regions]], minlength=count)
        if n_regions.max() > _FEW_REGIONS:  # they have too many combinations to weigh
            explorers.wait(_WEIGHINGS_TO_WAIT * self._weighing_work)
        self.guide, self.states = explorers.guide, explorers.chains.state.copy()  # weighing moves the explorers
        self._n_slow = np.bincount(explorers.scores.owner[explorers.survey.slow], minlength=count)
        self.disagree = self._n_slow > 0
        self.has_jumps = n_regions > 0

    def weigh(self, boost: float) -> tuple[Pool | None, np.ndarray]:
        """Where chains disagree: ones that follow the true distribution, and their effective number per component.

        `boost` multiplies the work that it may take.
        """
        if not self.disagree.any() or self._weighing_work > _MOST_WEIGHING_WORK:
            return None, np.zeros(len(self.disagree))
        weighing = Weighing(self._explorers, min(boost * self._weighing_work, _MOST_WEIGHING_WORK), _carry_on)
        samples = weighing.finish(1.0, _LOG_Z_PRECISION * np.sqrt(len(self.disagree))).samples
        return weighing.pool(), np.where(self.disagree, samples, 0.0)

    def n_disputed(self, samples: np.ndarray) -> int:
        """The atoms on which chains disagree, where weighing did not help."""
        return int(self._n_slow[samples < FEWEST_WEIGHED].sum())


def _carry_on(share_done: float) -> None:
    """Learning shows progress and keeps time by whole steps."""
