"""Exploring a network on which the sampler's chains disagree: which modes are there, and which can jumps connect?

Half of the chains start far apart, or in the best world, and the others in the modes that a longer search finds. Where
they disagree, they get jumps within tight groups of variables, then the sampler's stronger moves, and then jumps on
whole connected sets. What they disagree on after that has to be weighed.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress, product

import numpy as np

from pymln.inference.mcmc.chains import BATCH_OF_LANE, CHAINS, Chains, Scores
from pymln.inference.mcmc.estimator import Guide
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.lanes import BATCHES, LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.modes.regions import regions_of, slow_groups
from pymln.inference.mcmc.modes.search import find_modes
from pymln.inference.mcmc.modes.survey import LONGEST_SURVEY, Survey, take_survey
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.jump import Region
from pymln.inference.mcmc.moves.move import Context, Occasion
from pymln.inference.mcmc.restarts import restart_outliers
from pymln.inference.subproblem import Subproblem

_SEARCH_SHARE, _MOST_SEARCH_WORK = 0.2, 4e8
_SURVEYS = 4
_FEWEST_STEPS, _MOST_STEPS = 4, 32  # of each third of a survey
_COST_OF_WATCHING = 12  # an atom, for one step
_LEAST_HELP = 0.25  # the share of a region's variance between chains that its jumps must remove
_STALLED = 0.85  # the share of the variance between chains that is left after watching twice as long
_BESIDE_WORD, _FIRST_GUIDED_WORD = 1, 2
_BEST_WORLD_BATCH = BATCHES // 2  # it would else start at random


class Explorers:
    """`survey` says how the chains stand at the end, under `mixture`, which has jumps on `regions`.

    `beside` is the context of other chains on the same task. One word of explorers then starts where they are.
    """

    def __init__(
        self,
        task: Subproblem,
        best: np.ndarray | None,
        seed: tuple[int, ...],
        work: float,
        check: Callable[[float], None],
        beside: Context | None = None,
    ) -> None:
        self.task, self._allowed, self._check = task, max(work, 1.0), check
        self.chains = Chains(task.network, seed, 2 * CHAINS)
        if beside:
            self._context = beside.for_chains(self.chains)
        else:
            self._context = Context(self.chains, task.weights, Gibbs(task.network, task.weights), task.mentions)
        self.gibbs, self.scores = self._context.gibbs, Scores(task.network, task.weights)
        self.work = 0.0
        self.regions: tuple[Region, ...] = ()
        self.is_crowded = np.zeros(self.scores.count, bool)  # with more modes than the chains can hold
        self._need: np.ndarray | None = None
        self._independent = self._start(best, beside.chains if beside else None)
        self.mixture = self._mixture()
        self.survey = self._look(self.mixture)
        self._local_regions: tuple[Region, ...] = ()

    def wait(self, work: float) -> None:
        """Watch for longer and longer while that brings the chains closer: they may just be slow."""
        steps, limit = self._steps_of_look(self.mixture), self.work + work
        while len(self.survey.slow) and 2 * steps <= LONGEST_SURVEY:
            before, steps = self.survey.variance.sum(), 2 * steps
            if self.work + steps * self._cost_of_look(self.mixture) > limit:
                return
            self.survey = self._look(self.mixture, steps)
            if self.survey.variance.sum() > _STALLED * before:
                return

    def restart_lost(self) -> np.ndarray:
        """Restart the chains in modes of negligible mass. Per component: whether most from `beside` were among them."""
        lost = restart_outliers(self.mixture)
        if lost.any():
            self.survey = self._look(self.mixture)
        return lost[:, _BESIDE_WORD * LANES : (_BESIDE_WORD + 1) * LANES].mean(axis=1) > 0.5

    def connect(self) -> None:
        """Try to bring together the chains that disagree."""
        if len(self.survey.slow):
            self._try_jumps(whole=False)
        self._local_regions = self.regions
        if len(self.survey.slow):
            self._need = np.bincount(self.task.network.var_of, self.survey.variance)
            self.mixture = self._mixture()
            self.survey = self._look(self.mixture)
        if len(self.survey.slow):
            self._try_jumps(whole=True)

    @property
    def guide(self) -> Guide:
        """For a sampler to go on from here: a word of each kind of chain, and the stronger moves if still needed."""
        need = self._need if len(self.survey.slow) or not self.regions else None
        return Guide(self.chains.state[[0, _FIRST_GUIDED_WORD]], self._independent, self.regions, need)

    def survey_for_annealing(self) -> tuple[Mixture, Survey]:
        """Annealing cannot use the stronger moves, so modes that only those connect count as separate again.

        Jumps stay only where a component has several regions, whose combinations are too many to weigh one by one.
        """
        component = self.scores.owner[[region.atoms[0] for region in self._local_regions]]
        has_company = np.bincount(component)[component] > 1
        mixture = self._plain_mixture(tuple(compress(self._local_regions, has_company)))
        return mixture, self._look(mixture)

    def _start(self, best: np.ndarray | None, others: Chains | None) -> np.ndarray:
        chains, (network, weights, *_) = self.chains, self.task
        chains.start_apart()
        search_work = min(_SEARCH_SHARE * self._allowed, _MOST_SEARCH_WORK)
        if found := find_modes(network, weights, self.gibbs, chains.seeds[0], search_work, CHAINS):
            self.is_crowded = found.is_crowded
            # Like worlds go to one batch, and the next batch is in the other word.
            places = product(range(BATCHES), (0, 1), range(0, LANES, BATCHES))
            for (batch, word, offset), world in zip(places, found.worlds):
                chosen = np.arange(LANES) == batch + offset
                chains.start_some_at(_FIRST_GUIDED_WORD + word, chosen, world, found.has_several)
        if best is not None:
            chains.start_some_at(0, BATCH_OF_LANE == _BEST_WORLD_BATCH, best, np.ones(network.n_atoms, bool))
        if others:
            chains.state[_BESIDE_WORD] = others.state[0]
        return satisfy(chains, self.gibbs, beta=1.0)

    def _plain_mixture(self, regions: tuple[Region, ...]) -> Mixture:
        return Mixture(self._context._replace(regions=regions), "gibbs", alone=False)

    def _mixture(self) -> Mixture:
        mixture = self._plain_mixture(self.regions)
        if self._need is not None:
            self.work += mixture.add_moves(Occasion.SLOW | Occasion.DISAGREEMENT, self._need)
        return mixture

    def _cost_of_look(self, mixture: Mixture) -> int:
        """Per step of a third: there are three, of two words on each core."""
        return 3 * 2 * (mixture.cost + _COST_OF_WATCHING * self.task.network.n_atoms)

    def _steps_of_look(self, mixture: Mixture) -> int:
        return int(np.clip(self._allowed / _SURVEYS / self._cost_of_look(mixture), _FEWEST_STEPS, _MOST_STEPS))

    def _look(self, mixture: Mixture, steps: int = 0) -> Survey:
        self._check(self.work / self._allowed)
        steps = steps or self._steps_of_look(mixture)
        self.work += steps * self._cost_of_look(mixture)
        return take_survey(mixture, self.scores, steps)

    def _has_all_modes(self, atoms: np.ndarray) -> bool:
        """A component may be crowded by combinations of its small groups' modes. A large group must be to blame."""
        component = self.scores.owner[atoms[0]]
        if not self.is_crowded[component]:
            return True
        slow_in_component = np.count_nonzero(self.scores.owner[self.survey.slow] == component)
        return bool(2 * np.count_nonzero(self.survey.variance[atoms]) <= slow_in_component)

    def _try_jumps(self, whole: bool) -> None:
        """Add regions, and keep those whose jumps bring the chains closer together."""
        network, before, earlier = self.task.network, self.survey, self.regions
        groups = slow_groups(network, self.task.weights, before, whole)
        new = regions_of(network, before, list(filter(self._has_all_modes, groups)), self.scores.owner)
        if not new:
            return
        self.regions = (*earlier, *new)
        self.mixture = self._mixture()
        self.survey = self._look(self.mixture)
        removed = before.variance - self.survey.variance
        helpful = [r for r in new if removed[r.atoms].sum() > _LEAST_HELP * before.variance[r.atoms].sum()]
        if len(helpful) < len(new):
            self.regions = (*earlier, *helpful)
            self.mixture = self._mixture()
