"""ProNE (Zhang, Dong, Wang, Tang and Ding, 2019): factorise the edges, then filter the factors over the graph."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import iv
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from eemc.graph import row_shares
from pymln.support.threads import thread_map

_NOISE_POWER = 0.75
_POWER_ITERATIONS = 5
_BLOCK_COLUMNS = 64  # columns are filtered independently, a block to a thread
_ORDER, _BAND_CENTRE, _BAND_WIDTH = 10, 0.2, 0.5


def factorise(adjacency: sparse.csr_array, dimensions: int, seed: int | None) -> np.ndarray:
    """Unit rows from the matrix that skip-gram with window 1 factorises implicitly: alike if neighbours are alike."""
    affinity = row_shares(adjacency)
    noise = affinity.sum(axis=0) ** _NOISE_POWER
    affinity.data = np.log(np.maximum(affinity.data * noise.sum() / noise[affinity.indices], 1e-30))
    rank = min(dimensions, adjacency.shape[0])
    left, strengths, _ = randomized_svd(affinity.astype(np.float32), rank, n_iter=_POWER_ITERATIONS, random_state=seed)
    return _unit_rows(left * np.sqrt(strengths), dimensions)


def propagate(adjacency: sparse.csr_array, vectors: np.ndarray, threads: int | None) -> np.ndarray:
    """Unit rows after a band-pass filter, expanded in Chebyshev terms: alike if in the same community."""
    identity = sparse.eye_array(adjacency.shape[0], format="csr")
    looped = adjacency / (adjacency.data.mean() if adjacency.nnz else 1) + identity
    shifted = ((1 - _BAND_CENTRE) * identity - row_shares(looped)).astype(np.float32)
    looped = looped.astype(np.float32)
    blocks = [vectors[:, first : first + _BLOCK_COLUMNS] for first in range(0, vectors.shape[1], _BLOCK_COLUMNS)]
    smoothed = np.hstack(thread_map(lambda block: looped @ (block - _filtered(shifted, block.copy())), blocks, threads))
    # U * sqrt(S) of its SVD, from the small Gram matrix
    squares, axes = np.linalg.eigh((smoothed.T @ smoothed).astype(np.float64))
    strong = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1]
    return _unit_rows(smoothed @ (axes[:, strong] * squares[strong] ** -0.25).astype(np.float32), vectors.shape[1])


def _filtered(shifted: sparse.csr_array, vectors: np.ndarray) -> np.ndarray:
    older, newer = vectors, 0.5 * (shifted @ (shifted @ vectors)) - vectors
    filtered = float(iv(0, _BAND_WIDTH)) * older - 2 * float(iv(1, _BAND_WIDTH)) * newer
    for order in range(2, _ORDER):
        older, newer = newer, shifted @ (shifted @ newer) - 2 * newer - older
        filtered += 2 * (-1) ** order * float(iv(order, _BAND_WIDTH)) * newer
    return filtered


def _unit_rows(vectors: np.ndarray, dimensions: int) -> np.ndarray:
    return normalize(np.pad(vectors, [(0, 0), (0, dimensions - vectors.shape[1])]))
