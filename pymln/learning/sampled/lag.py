"""How far chains that lag behind the weights still have to go.

Where a few changes are rare, such as the merging of two large clusters, the chains' mean can pass through the data's
counts long before it has settled. The slow directions are those in which a chain's counts at the end of a run best
repeat those at its start (time-lagged independent components: Molgedey and Schuster, 1994). If a share rho of a
difference lasts, then the mean has rho / (1 - rho) times its latest drift still to go.
"""

from __future__ import annotations

import numpy as np

_MOST_WEIGHTS, _MOST_DIRECTIONS = 2000, 12
_SLOW, _SLOWEST = 0.65, 0.95  # values of rho: chance seldom gives the first, and the second keeps the result finite
_FARTHEST = 1.5  # standard deviations between chains: a longer way is no longer linear
_FLAT = 1e-10  # of the largest variance


def still_to_go(first: np.ndarray, last: np.ndarray) -> np.ndarray | None:
    """Each chain's part of that, from its counts at the start and the end. All are [weight, chain]. None if nothing."""
    if len(first) > _MOST_WEIGHTS:
        return None
    n_chains = first.shape[1]
    centred = np.hstack([counts - counts.mean(axis=1, keepdims=True) for counts in (first, last)])
    unit = centred.std(axis=1, keepdims=True)
    unit[unit == 0] = np.inf
    axes, sizes, scores = np.linalg.svd(centred / unit, full_matrices=False)
    rank = min(_MOST_DIRECTIONS, np.count_nonzero(sizes**2 > _FLAT * sizes.max(initial=0) ** 2))
    axes, sizes, scores = axes[:, :rank], sizes[:rank], scores[:rank]
    lagged = scores[:, :n_chains] @ scores[:, n_chains:].T
    correlation, slow = np.linalg.eigh(lagged + lagged.T)
    slow = slow[:, correlation > _SLOW]
    if not slow.size:
        return None
    before, after = np.split(slow.T @ scores, 2, axis=1)
    rho = np.minimum((before * after).sum(axis=1) / (before**2).sum(axis=1), _SLOWEST)
    ahead = (rho / (1 - rho))[:, None] * (slow.T @ (axes / sizes).T @ ((last - first) / unit))
    sigmas = np.abs(ahead.mean(axis=1, keepdims=True)) * np.sqrt(2 * n_chains)
    return centred @ scores.T @ slow @ (ahead / np.maximum(sigmas / _FARTHEST, 1))
