"""Going on from an optimum that would predict badly, to weights that predict well.

Where the data's mode has rivals, such as "everyone agrees", the likelihood raises the linking weights until a rival is
about to take over. The optimum then lies on a phase boundary, and the next database falls on either side by chance.
Weights that suit the likelihood and weights that suit prediction are known to part where the model is wrong (Domke,
"Learning graphical model parameters with approximate marginal inference", 2013).

So the weights are moved towards the best ones without links, as far as predicts best. That is judged on bootstrap
copies of the training data, in which the ties among each set of variables are doubled or dropped at random. It shifts
the modes' weights about as much as a new database would. Copies come in opposite pairs, so that one of each pair falls
on the wrong side of a boundary.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from pymln.grounding.networks.network import Network
from pymln.grounding.relations.indexing import owners
from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Fit, Prior, Sum
from pymln.learning.optimisers.newton import minimise
from pymln.learning.options import LearningOptions
from pymln.logic.database import TRUE, UNKNOWN

_PAIRS_OF_COPIES, _MANY_EXAMPLES = 4, 12
_CLEARLY_WORSE, _NOISE = 1.25, 0.003  # a factor on the mean squared error, and what is added to it
_MOST_BISECTIONS, _CLOSE_ENOUGH = 7, 0.88  # a ratio of shares
_MARGIN = 0.85  # on the share, because a few copies miss the boundary that an unlucky database would meet
_ROUGH_GAIN = 0.5


def shrunk_if_fragile(objective: Sum, prior: Prior, optimum: Fit, options: LearningOptions) -> Fit:
    if not any(map(len, objective.ask(_sizes_with_modes, optimum.theta[objective.parameters]))):
        return optimum
    unlinked = minimise(objective, without_links(objective, prior), replace(options, min_gain=_ROUGH_GAIN)).theta
    share = safe_share(objective, optimum.theta, unlinked)
    return optimum._replace(theta=unlinked + share * (optimum.theta - unlinked), link_share=share)


def without_links(objective: Sum, prior: Prior) -> Prior:
    """The weights that are free, and link variables, held at 0."""
    is_link = objective.total(objective.ask(_link_counts, prior.mean[objective.parameters])) > 0
    links = objective.parameters[is_link & np.isfinite(prior.precision[objective.parameters])]
    mean, precision = prior.mean.copy(), prior.precision.copy()
    mean[links], precision[links] = 0.0, np.inf
    return Prior(mean, precision)


def safe_share(objective: Sum, optimum: np.ndarray, unlinked: np.ndarray) -> float:
    """How far to go from `unlinked` to `optimum`: 1, unless it is clearly better to stop short.

    Weights in between are blended, not fitted again, since a fit would put them on the boundary once more.
    """
    optimum, unlinked = optimum[objective.parameters], unlinked[objective.parameters]
    sizes = np.concatenate(objective.ask(_sizes_with_modes, optimum))
    if not len(sizes):
        return 1.0
    # Several databases already differ, so their copies need to differ less, and many need no copies.
    n_examples = sizes.sum() ** 2 / (sizes**2).sum()
    spread = 1 / np.sqrt(n_examples) if n_examples < _MANY_EXAMPLES else 0.0

    def error(share: float, spread: float = spread, to_beat: float = np.inf) -> float:
        return _mean_squared_error(objective, unlinked + share * (optimum - unlinked), spread, to_beat)

    error_of_optimum, least = error(1.0), error(0.0)
    if not _is_clearly_worse(error_of_optimum, min(least, error(1.0, spread=0.0))):
        return 1.0
    good, bad = 0.0, 1.0
    for _ in range(_MOST_BISECTIONS):
        if good > _CLOSE_ENOUGH * bad:
            break
        middle = (good + bad) / 2
        if (found := error(middle, to_beat=least)) < least:
            good, least = middle, found
        else:
            bad = middle
    return _MARGIN * good if _is_clearly_worse(error_of_optimum, least) else 1.0


def _mean_squared_error(objective: Sum, theta: np.ndarray, spread: float, to_beat: float) -> float:
    """Of the observed atoms' marginals. It stops counting once it is above `to_beat`."""
    copies = list(product(range(_PAIRS_OF_COPIES), (-spread, spread))) if spread else [(0, 0.0)]
    error = 0.0
    for seed, shift in copies:
        squares, count = np.sum(objective.ask(partial(_squared_errors, seed, shift), theta), axis=0)
        error += squares / max(count, 1) / len(copies)
        if error > to_beat:
            break
    return error


def _is_clearly_worse(error: float, than: float) -> bool:
    return error > _CLEARLY_WORSE * than + _NOISE


def _sizes_with_modes(part: Likelihood, theta: np.ndarray) -> list[int]:
    """The number of variables in each component whose modes are weighed."""
    networks = (each.task.network for each in part.free.sampled if each.is_weighed)
    return [size for network in networks for size in np.bincount(network.components()[0]).tolist()]


def _link_counts(part: Likelihood, theta: np.ndarray) -> np.ndarray:
    """Per weight, its groundings that are clauses on several variables."""
    return np.bincount(part.counts.parameter[part.counts.feature >= part.network.n_atoms], minlength=len(theta))


def _squared_errors(seed: int, shift: float, part: Likelihood, theta: np.ndarray) -> tuple[float, int]:
    """Their sum and their number, on one copy."""
    chance = part.free.marginals(theta, 1 + shift * _random_signs(part.network, seed))
    errors = (chance - (part.observed == TRUE))[part.observed != UNKNOWN]
    return float((errors**2).sum()), len(errors)


def _random_signs(network: Network, seed: int) -> np.ndarray:
    """Per feature. Those on the same variables get the same, as they may be halves of one symmetric tie."""
    key = np.random.default_rng(seed).integers(2**31, size=network.n_vars)
    start, lits = network.clauses
    variable = network.var_of[lits >> 1]
    of_clauses = np.bincount(owners(start), key[variable], network.clauses.size)[: network.n_soft]
    return np.append(key[network.var_of], of_clauses).astype(np.int64) // 2**30 % 2 * 2 - 1
