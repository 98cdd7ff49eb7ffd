"""Weighing modes against each other, which also gives log Z.

Each mode that the explorers hold is summarised by a product law, and gets a path of annealed importance sampling from
that law (paths.py). One more path starts from the uniform law, and may end in modes that nobody has found. A chain's
final weight is multiplied by its own law's share of the probability that all the laws give its world (the balance
heuristic of Veach and Guibas, 1995). So the paths' estimates add up to Z, even if laws overlap or repeat.

A word of chains on one path is a replicate. It is resampled by weight, and then tallied under the sampler's moves.
Replicates are independent, so their spread gives the standard errors. All components are weighed at once.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import boolean_atoms
from pymln.grounding.relations.indexing import bucket
from pymln.inference.mcmc.chains import gather
from pymln.inference.mcmc.estimator import Tracker
from pymln.inference.mcmc.lanes import BATCHES, LANES
from pymln.inference.mcmc.modes.explorers import Explorers
from pymln.inference.mcmc.modes.laws import entropies, law_of_chains, uniform_law
from pymln.inference.mcmc.modes.paths import Path
from pymln.inference.mcmc.modes.pool import Pool, resampled
from pymln.inference.mcmc.modes.regions import MOST_LONELY
from pymln.inference.mcmc.modes.survey import lonely_share

_FEWEST_MODES, _MOST_MODES = 3, 24  # any further ones share the last law
_TRIAL_SHARE, _STEPS_OF_TRIAL = 0.3, 12  # of the work, for the first look at all the modes; what each look costs
_LAW_SHARE, _FEWEST_LAW_STEPS, _MOST_LAW_STEPS = 0.01, 4, 64  # of the work, for each law
_BLUR = 1e-6  # the share of the uniform law in each law, so that no world is impossible
_CEILING_MARGIN = 10.0  # nats, for the noise in a mode's log-weight
_FEWEST_TO_POOL = 16
_AT_ONCE = 2  # replicates: one on each core
_FIRST_REPLICATES, _FEWEST_REPLICATES = 4, 16
_OWN_SHARE = np.log(1e-3)  # a chain that keeps less of its weight has ended in another path's mode
_NEGLIGIBLE = 5e-4  # of Z
_EVEN, _USABLE = 1.0, 4.0  # variances of log-weights: the aim, and the most whose mean is still estimated well
_LONGEST_PATH = 1 << 14
_UNIFORM_STEPS, _UNIFORM_SHARE = 4096, 0.02  # the uniform path grows to this length, while a walk is this cheap
_SPARE_STEPS, _SPARE_SHARE = 256, 0.004  # likewise for any other that matters
_LONGER_WALKS = 20  # that the work left must pay for, for a path to grow
_FEWEST_SAMPLES = 200  # effective ones
_SIGMAS_OF_SHIFT, _LEAST_SHIFT = 6, 0.02
_UNIFORM_ERROR, _UNIFORM_SLACK = 0.15, 0.02  # relative, for the uniform path to confirm Z
_LEAST_DOUBT = 0.5  # nats: the error of a log Z that is not trusted
_COST_OF_REPLICATE = 300_000  # its calls from Python
_MARGIN = 0.7  # on the precision, because an estimate of the error is noisy too


class Weighed(NamedTuple):
    mean: np.ndarray  # per wanted feature
    error: np.ndarray
    log_z: np.ndarray  # per component
    log_z_error: np.ndarray
    samples: np.ndarray  # the effective number
    trusted: np.ndarray


class _Replicate(NamedTuple):
    """Per component, but for the last three."""

    log_z: np.ndarray  # of the mean weight
    log_square: np.ndarray  # of the mean squared weight
    log_whole: np.ndarray  # of the mean weight before it is shared among the laws
    n_own: np.ndarray  # the chains that end in this path's mode
    own_mean: np.ndarray  # of their log-weights
    own_variance: np.ndarray
    own_ceiling: np.ndarray  # on the log Z of the modes that they end in
    mean: np.ndarray  # float32[tracked feature]
    shift: np.ndarray  # float32[atom]: how far the sampler's moves took its mean from where the path left it
    state: np.ndarray  # the word at the end


class _Trial:
    """A path with its replicates at its present length."""

    def __init__(self, path: Path, ceiling: np.ndarray) -> None:
        self.path = path
        self.ceiling = ceiling  # per component: its mode's log Z is no higher
        self.replicates: list[_Replicate] = []
        self.spread = np.empty(0)

    def summarise(self) -> None:
        self.all = all_ = _Replicate(*map(np.array, zip(*self.replicates)))
        self.log_z, self.ceiling = _log_mean(all_.log_z, axis=0), all_.own_ceiling.max(axis=0)
        n_own = all_.n_own.sum(axis=0)
        share = all_.n_own / np.maximum(n_own, 1)
        mean = (share * all_.own_mean).sum(axis=0)
        self.variance = (share * (all_.own_variance + (all_.own_mean - mean) ** 2)).sum(axis=0)
        # Uneven weights seldom show their true mean. If their logs are normal, it is this:
        with np.errstate(divide="ignore"):
            log_own_share = np.log(n_own / (LANES * len(self.replicates)))
        self.normal_log_z = mean + self.variance / 2 + log_own_share
        # Then this is their variance too. It is larger if a few are far heavier than the others.
        with np.errstate(invalid="ignore"):
            self.variance = np.fmax(self.variance, _log_mean(all_.log_square, axis=0) - 2 * self.log_z + log_own_share)
        self.hope = np.maximum(self.log_z, np.minimum(self.normal_log_z + np.sqrt(self.variance), self.ceiling))


class Weighing:
    def __init__(self, explorers: Explorers, work: float, check: Callable[[float], None]) -> None:
        self._explorers, self._allowed, self._check = explorers, max(work, 1.0), check
        self._chains, self._scores = explorers.chains, explorers.scores
        self._randoms = self._chains.random.spawn(_AT_ONCE)
        self._tracker = Tracker(explorers.task.on_its_own())
        self._owner = self._scores.component[explorers.task.network.feature_variable()[self._tracker.features]]
        self._wanted = self._tracker.is_wanted
        work_before = explorers.work
        self._path_mixture, self._survey = explorers.survey_for_annealing()
        self._states = explorers.chains.state.copy()  # the chains themselves now walk the paths
        self.work = explorers.work - work_before
        mode, self._is_rugged = self._modes()
        self._trials = [
            self._trial(mode == number % (mode.max(axis=1, keepdims=True) + 1)) for number in range(mode.max() + 1)
        ]
        self._uniform: _Trial | None = None
        if len(self._survey.slow):
            path = Path(self._path_mixture, self._scores, uniform_law(explorers.task.network))
            self._uniform = _Trial(path, np.full(self._scores.count, np.inf))
            self._trials.append(self._uniform)

    def _modes(self) -> tuple[np.ndarray, np.ndarray]:
        """The explorers' modes, as int[component, chain], and the components that seem to have many more."""
        survey, count = self._survey, self._scores.count
        mode, is_rugged = np.zeros(survey.log_weight.shape, np.int64), np.zeros(count, bool)
        start, rows = bucket(self._scores.owner[survey.slow], count)
        # Without stronger moves, more modes are left, and a law for several of them can miss the heaviest.
        has_terms = bool(self._explorers.task.network.terms)
        for component in np.flatnonzero(np.diff(start)).tolist():
            own = rows[start[component] : start[component + 1]]
            mode[component] = survey.finest_modes(own, component) if has_terms else survey.modes(own, component)
            is_rugged[component] = lonely_share(mode[component]) > MOST_LONELY
        cost_of_mode = _STEPS_OF_TRIAL * (self._path_mixture.cost + self._explorers.mixture.cost)
        n_modes = int(np.clip(_TRIAL_SHARE * self._allowed / cost_of_mode, _FEWEST_MODES, _MOST_MODES))
        is_rugged |= has_terms & (mode.max(axis=1) >= n_modes)
        return np.minimum(mode, n_modes - 1), is_rugged | self._explorers.is_crowded

    def _trial(self, members: np.ndarray) -> _Trial:
        network, owner = self._chains.network, self._scores.owner
        affordable = _LAW_SHARE * self._allowed / self._path_mixture.cost
        steps = int(np.clip(affordable, _FEWEST_LAW_STEPS, _MOST_LAW_STEPS))
        law = law_of_chains(self._path_mixture, self._states, members, owner, steps)
        self.work += steps * self._path_mixture.cost
        heaviest = self._survey.log_weight.max(axis=1, where=members, initial=-np.inf)
        path = Path(self._path_mixture, self._scores, (1 - _BLUR) * law + _BLUR * uniform_law(network))
        return _Trial(path, self._ceiling(heaviest, law))

    def finish(self, precision: float, log_z_precision: float = np.inf) -> Weighed:
        for trial in self._trials:
            self._replicate(trial, _FIRST_REPLICATES)
        while self.work < self._allowed:
            if short := self._next_to_lengthen():
                short.path.lengthen(short.spread)
                short.replicates = []
                self._replicate(short, _FIRST_REPLICATES)
            elif chosen := self._next_to_replicate(precision, log_z_precision):
                affordable = (self._allowed - self.work) / self._cost_of_replicate(chosen)
                self._replicate(chosen, int(min(len(chosen.replicates) / 2, affordable)) + 1)
            else:
                break
        return self._result()

    def pool(self) -> Pool:
        """All the replicates so far."""
        log_weight = np.vstack([trial.all.log_z - np.log(len(trial.replicates)) for trial in self._trials])
        return Pool(np.vstack([trial.all.state for trial in self._trials]), log_weight, self._scores.owner)

    def _log_z(self) -> np.ndarray:
        """Finite even if no chain has any weight."""
        return np.maximum(np.logaddexp.reduce([trial.log_z for trial in self._trials]), -1e300)

    def _may_matter(self, trial: _Trial) -> np.ndarray:
        return trial.hope > self._log_z() + np.log(_NEGLIGIBLE)

    def _next_to_lengthen(self) -> _Trial | None:
        """The shortest path whose weights are uneven, where that may matter."""
        affordable = (self._allowed - self.work) / _LONGER_WALKS
        growing = [
            trial
            for trial in self._trials
            if trial.path.longer_cost < affordable and trial.path.steps < _LONGEST_PATH and self._is_too_short(trial)
        ]
        return min(growing, key=lambda trial: trial.path.steps, default=None)

    def _is_too_short(self, trial: _Trial) -> bool:
        """What is hard to reach shows only on a long path. So paths grow while that is cheap, the uniform one most."""
        may_matter, path = self._may_matter(trial), trial.path
        if (may_matter & (trial.variance > _EVEN)).any():
            return True
        if trial is self._uniform:
            return path.longer_cost < _UNIFORM_SHARE * self._allowed and path.steps < _UNIFORM_STEPS
        return bool(may_matter.any()) and path.longer_cost < _SPARE_SHARE * self._allowed and path.steps < _SPARE_STEPS

    def _next_to_replicate(self, precision: float, log_z_precision: float) -> _Trial | None:
        """The path that removes most variance for its work, or None if there is little enough or no hope."""
        is_hopeful = self._is_resolved()
        for trial in self._trials:
            if len(trial.replicates) < _FEWEST_REPLICATES and (self._may_matter(trial) & is_hopeful).any():
                return trial
        _, of_features, of_log_z = self._variances()
        shortfall = of_features * (self._wanted & is_hopeful[self._owner]) / (_MARGIN * max(precision, 1e-4)) ** 2
        shortfall = np.column_stack([shortfall, of_log_z.sum(axis=1) / log_z_precision**2])
        worst = shortfall.sum(axis=0).argmax()
        if shortfall[:, worst].sum() <= 1:
            return None
        spent = [len(trial.replicates) * self._cost_of_replicate(trial) for trial in self._trials]
        return self._trials[int(np.argmax(shortfall[:, worst] / spent))]

    def _variances(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The marginals, and each path's part of their variance and of that of each log Z, by the delta method."""
        log_z = self._log_z()
        shares = [np.exp(trial.all.log_z - log_z) for trial in self._trials]
        weighted = [(share[:, self._owner], trial.all.mean) for share, trial in zip(shares, self._trials)]
        mean = np.sum([(share * means).mean(axis=0) for share, means in weighted], axis=0)
        of_features = [(share * (means - mean)).var(axis=0, ddof=1) / len(share) for share, means in weighted]
        return mean, np.array(of_features), np.array([share.var(axis=0, ddof=1) / len(share) for share in shares])

    def _is_resolved(self) -> np.ndarray:
        """Per component: whether every path that may matter has weights even enough to show their mean."""
        return ~np.any([self._may_matter(trial) & (trial.variance > _USABLE) for trial in self._trials], axis=0)

    def _is_stationary(self) -> np.ndarray:
        """Per component: whether the sampler's moves leave the weighted chains' marginals as they are.

        If not, they have reached a mode that the paths do not, and its weight is missing.
        """
        log_z, owner = self._log_z(), self._scores.owner
        shifts = [np.exp(trial.all.log_z - log_z)[:, owner] * trial.all.shift for trial in self._trials]
        shift = np.sum([each.mean(axis=0) for each in shifts], axis=0)
        error = np.sqrt(np.sum([each.var(axis=0, ddof=1) / len(each) for each in shifts], axis=0))
        return np.bincount(owner, np.abs(shift) > _SIGMAS_OF_SHIFT * error + _LEAST_SHIFT, self._scores.count) == 0

    def _uniform_path_agrees(self) -> np.ndarray:
        """Whether annealing alone, which assumes nothing about the modes, finds the same Z, and finds it well."""
        if self._uniform is None:
            return np.zeros(self._scores.count, bool)
        share = np.exp(self._uniform.all.log_whole - self._log_z())
        error = share.std(axis=0, ddof=1) / np.sqrt(len(share))
        return (error < _UNIFORM_ERROR) & (np.abs(share.mean(axis=0) - 1) < 3 * error + _UNIFORM_SLACK)

    def _result(self) -> Weighed:
        mean, of_features, of_log_z = self._variances()
        log_z, log_z_error, is_resolved = self._log_z(), np.sqrt(of_log_z.sum(axis=0)), self._is_resolved()
        squares = [_log_mean(t.all.log_square, axis=0) - np.log(LANES * len(t.replicates)) for t in self._trials]
        has_weight = log_z > -1e300
        samples = np.exp(np.where(has_weight, 2 * log_z - np.maximum(np.logaddexp.reduce(squares), -1e300), -np.inf))
        is_complete = self._is_stationary() & (~self._is_rugged | self._uniform_path_agrees())
        trusted = is_resolved & (samples >= _FEWEST_SAMPLES) & is_complete
        # Uneven weights give too low a value. Their normal approximation is good for one mode, and else too high.
        high = np.logaddexp.reduce([np.maximum(t.log_z, np.minimum(t.normal_log_z, t.ceiling)) for t in self._trials])
        missed = np.where(trusted | ~has_weight, 0.0, np.maximum(high - log_z, 0.0))
        unseen = bool(self._explorers.regions) / (LANES * len(self._states))  # jumps empty a mode of so little mass
        doubt = np.where(trusted, unseen, np.maximum(missed / 2, _LEAST_DOUBT))
        log_z = log_z + (0.0 if self._uniform else missed) + log_z_error**2 / 2 + self._scores.offset
        log_z_error = np.where(has_weight, np.hypot(log_z_error, doubt), np.inf)
        error = np.sqrt(of_features.sum(axis=0) + 1 / np.maximum(samples, 1)[self._owner] ** 2)  # for what none has met
        return Weighed(mean[self._wanted], error[self._wanted], log_z, log_z_error, samples, trusted)

    def _tally_steps(self, trial: _Trial) -> int:
        """About half as much work as the walk."""
        return int(np.clip(trial.path.cost / (2 * self._explorers.mixture.cost), 2, 256))

    def _cost_of_replicate(self, trial: _Trial) -> float:
        sharing = (2 * len(self._trials) + LANES) * self._chains.network.n_atoms
        cost = trial.path.cost + self._tally_steps(trial) * self._explorers.mixture.cost + sharing + _COST_OF_REPLICATE
        return cost / _AT_ONCE if trial.path.is_worth_threads else cost

    def _replicate(self, trial: _Trial, count: int) -> None:
        def run(word: int) -> _Replicate:
            is_first = word == 0 and not trial.replicates
            walk = trial.path.walk(word, measure=is_first)
            if is_first:
                trial.spread = walk.spread
            return self._weigh_and_tally(trial, word, walk.log_weight)

        for _ in range(0, count, _AT_ONCE):
            self._check(self.work / self._allowed)
            trial.replicates += self._chains.each(run, np.inf if trial.path.is_worth_threads else 0, words=_AT_ONCE)
            self.work += _AT_ONCE * self._cost_of_replicate(trial)
        trial.summarise()

    def _weigh_and_tally(self, trial: _Trial, word: int, whole: np.ndarray) -> _Replicate:
        """`whole` has the log-weights, [component, lane], before they are shared among the laws."""
        state = self._chains.state[word]
        under_any = np.logaddexp.reduce([each.path.log_chance(state) for each in self._trials])
        share = trial.path.log_chance(state) - under_any
        log_weight, is_own = whole + share, (share > _OWN_SHARE) & (whole > -np.inf)
        n_own, own = is_own.sum(axis=1), np.where(is_own, log_weight, 0.0)
        own_mean = own.sum(axis=1) / np.maximum(n_own, 1)
        own_variance = (is_own * (own - own_mean[:, None]) ** 2).sum(axis=1) / np.maximum(n_own, 1)
        log_z, ceiling = _log_mean(log_weight, axis=1), trial.ceiling
        if trial is self._uniform:
            ceiling = self._ceiling_of(state, is_own)
        self._resample(word, log_weight, log_z)
        steps, sums = self._tally_steps(trial), np.zeros((len(self._owner), BATCHES), np.float32)
        at_first = np.bitwise_count(state[:-1]) / np.float32(LANES)
        self._tracker.tally(self._explorers.mixture, word, steps, sums)
        mean = sums.sum(axis=1) / np.float32(steps * LANES)
        log_square, log_whole = _log_mean(2 * log_weight, axis=1), _log_mean(whole, axis=1)
        shift = mean[: len(at_first)] - at_first
        return _Replicate(
            log_z, log_square, log_whole, n_own, own_mean, own_variance, ceiling, mean, shift, state.copy()
        )

    def _ceiling_of(self, state: np.ndarray, is_own: np.ndarray) -> np.ndarray:
        """As for a mode, from the chains that the uniform path has left outside all of them.

        A few chains show too little of the entropy, so then it is taken to be all that there could be.
        """
        network, scores, n_own = self._chains.network, self._scores, is_own.sum(axis=1)
        seen = np.bitwise_count(state & scores.per_atom(is_own))[:-1] + uniform_law(network)
        law = np.where((n_own >= _FEWEST_TO_POOL)[scores.owner], seen / (n_own + 1)[scores.owner], uniform_law(network))
        return self._ceiling(scores(state)[0].max(axis=1, where=is_own, initial=-np.inf), law)

    def _ceiling(self, log_weight: np.ndarray, law: np.ndarray) -> np.ndarray:
        """A mode's log Z is its mean log-weight plus its entropy, which is at most that of its product law."""
        boolean = boolean_atoms(self._chains.network.var_start)
        return (
            log_weight + np.bincount(self._scores.owner, entropies(law, boolean), self._scores.count) + _CEILING_MARGIN
        )

    def _resample(self, word: int, log_weight: np.ndarray, log_z: np.ndarray) -> None:
        """Where no chain has weight, explorers stand in, as moves need the hard clauses to hold."""
        has_weight = (log_z > -np.inf)[:, None]
        chosen = resampled(np.where(has_weight, log_weight, 0.0), LANES, self._randoms[word])
        pool = np.array([self._chains.state[word], self._states[0]])
        self._chains.state[word] = gather(pool, chosen + LANES * ~has_weight, self._scores.owner)


def _log_mean(logs: np.ndarray, axis: int) -> np.ndarray:
    return np.logaddexp.reduce(logs, axis=axis) - np.log(logs.shape[axis])
