"""The data as pseudo-likelihood sees it: the distinct conditional laws of its variables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import exp, inf, log1p
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Counts
from pymln.grounding.relations.indexing import Column, Lookup, offsets, owners
from pymln.support.hashing import mix
from pymln.support.jit import kernel

_SEED = np.uint64(0x2545F4914F6CDD1D)
_WORTH_MERGING = 1 << 20  # entries


class Conditionals(NamedTuple):
    """Distinct variables, as the data around them leaves them. Each has a row per value that hard clauses allow."""

    start: np.ndarray  # int64[variable + 1], into the rows
    counts: Counts  # row x parameter, with no two entries at the same place
    observed: np.ndarray  # bool[row]
    weight: np.ndarray  # float64[variable]: in the loss, added up over the variables that it stands for

    @staticmethod
    def join(parts: Iterable[Conditionals]) -> Conditionals:
        """Equal variables are merged as they come, so parts that are made one by one need not all fit in memory."""
        pending, entries, limit = [], 0, _WORTH_MERGING
        for part in parts:
            pending.append(part)
            entries += len(part.counts.value)
            if entries > limit:
                pending = [stacked(pending).merged()]
                entries = len(pending[0].counts.value)
                limit = max(limit, 2 * entries)
        return stacked(pending).merged()

    def merged(self) -> Conditionals:
        of_row = self.observed.astype(np.int64)
        add_digests(of_row, self.counts.feature, [self.counts.parameter, self.counts.value.view(np.int64)])
        chosen, weight = distinct_variables(owners(self.start), of_row, self.weight)
        return self.select(chosen)._replace(weight=weight)

    def select(self, variables: np.ndarray) -> Conditionals:
        """Those in a mask."""
        row, parameter, value, (_, n_parameters) = self.counts
        kept = variables[owners(self.start)]
        entries, number = kept[row], np.cumsum(kept, dtype=np.int32) - np.int32(1)
        counts = Counts(number[row[entries]], parameter[entries], value[entries], (int(kept.sum()), n_parameters))
        return Conditionals(
            offsets(np.diff(self.start)[variables]), counts, self.observed[kept], self.weight[variables]
        )

    def loss(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, its derivative by each row's log-weight, and each row's probability."""
        return self.loss_at(self.counts @ theta)

    def loss_at(self, logit: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """From the rows' log-weights."""
        slope, chance = np.empty((2, len(self.observed)))
        return _softmax_loss(self.start, logit, self.observed, self.weight, slope, chance), slope, chance


def stacked(parts: Sequence[Conditionals]) -> Conditionals:
    if len(parts) == 1:
        return parts[0]
    starts, counts, observed, weight = zip(*parts)
    first = offsets(np.array(list(map(len, observed)))).tolist()
    rows = np.concatenate([each.feature + at for each, at in zip(counts, first)])
    parameter, value = np.concatenate([c.parameter for c in counts]), np.concatenate([c.value for c in counts])
    start = np.concatenate([[0], *(each[1:] + at for each, at in zip(starts, first))])
    together = Counts(rows, parameter, value, (first[-1], counts[0].shape[1]))
    return Conditionals(start, together, np.concatenate(observed), np.concatenate(weight))


def add_digests(digests: np.ndarray, target: np.ndarray, words: Sequence[Column]) -> None:
    """Add a hash of each row of `words` to its target's. Equal sums mean equal sets of rows, in whatever order."""
    table = np.empty((len(words), len(target)), np.int64)
    for row, word in zip(table, words):
        row[:] = word
    _add_digests(digests.view(np.uint64), np.asarray(target, np.int32), table)


def by_digest(digests: np.ndarray) -> Lookup:
    return Lookup([digests], [1 << 61], len(digests))  # a size this large only asks for a hash table


def distinct_variables(variable: np.ndarray, of_row: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the digests of their rows: a mask with one variable of each kind, and the total weight of each kind."""
    digests = np.zeros(len(weight), np.int64)
    add_digests(digests, variable, [of_row])
    same = by_digest(digests).same
    chosen = same == np.arange(len(same), dtype=np.int32)
    return chosen, np.bincount(same, weight, len(same))[chosen].astype(np.float64, copy=False)


@kernel
def _add_digests(digests: np.ndarray, target: np.ndarray, words: np.ndarray) -> None:
    for row in range(len(target)):
        digest = _SEED
        for word in range(len(words)):
            digest = mix(
                mix(digest, words[word, row]), word
            )  # once would leave a float's top bits too near the surface
        digests[target[row]] += digest


@kernel
def _softmax_loss(
    start: np.ndarray,
    logit: np.ndarray,
    observed: np.ndarray,
    weight: np.ndarray,
    slope: np.ndarray,
    chance: np.ndarray,
) -> float:
    """Nothing is taken from 1, so that a variable that is nearly certain keeps its digits."""
    loss = 0.0
    for variable in range(len(weight)):
        top, best, seen = -inf, start[variable], start[variable]
        for row in range(start[variable], start[variable + 1]):
            if logit[row] > top:
                top, best = logit[row], row
        below = unseen = 0.0
        for row in range(start[variable], start[variable + 1]):
            chance[row] = 1.0 if row == best else exp(logit[row] - top)
            below += chance[row] * (row != best)
            unseen += chance[row] * (not observed[row])
            seen = row if observed[row] else seen
        for row in range(start[variable], start[variable + 1]):
            chance[row] /= 1 + below
            slope[row] = weight[variable] * chance[row]
        slope[seen] = -weight[variable] * unseen / (1 + below)
        loss += weight[variable] * (top - logit[seen] + log1p(below))
    return loss
