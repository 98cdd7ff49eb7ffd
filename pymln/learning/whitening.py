"""Coordinates in which a loss curves about equally in all directions.

Most weights only need scaling. Those of real values can be so nearly collinear, as two timestamps are, that the
Hessian cannot hold the difference: it squares their condition. Such columns are grouped, and each group is whitened by
a QR factorisation of the columns themselves, made row by row with Givens rotations.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import Clauses, Counts, Network
from pymln.grounding.relations.indexing import offsets, owners
from pymln.learning.conditionals import Conditionals, add_digests, by_digest
from pymln.support.jit import kernel

RESOLUTION = 2e-14  # a combination of columns that is this much smaller than they are is rounding
_LARGEST_PLAIN_COUNT = 1e4
_AFFORDABLE_WORK, _AFFORDABLE_WORK_PER_ENTRY, _MOST_COLUMNS = 1e8, 300, 1000  # of a group


class _Groups(NamedTuple):
    """The entries of the grouped columns, by group and then by row. A patch is a group's entries in one variable."""

    size: np.ndarray  # int64[group], ascending
    first_cell: np.ndarray  # int64[group + 1], into the factors, each of which is square
    patch_start: np.ndarray  # int64[patch + 1], into the entries
    patch_group: np.ndarray
    patch_variable: np.ndarray
    row: np.ndarray
    place: np.ndarray  # of the entry's column in its group
    value: np.ndarray


class Whitening:
    """`basis(...)` is a matrix T, weight x coordinate, such that T' H T is near the identity."""

    def __init__(self, data: Conditionals) -> None:
        row, column, value, (_, count) = data.counts
        self._data, self._variable = data, owners(data.start)
        self.squares = data.counts._replace(value=value * value)
        label = _group_of_each_column(data.counts, self._variable)
        size = np.bincount(label, minlength=count)[label]
        self._alone = np.flatnonzero(size == 1).astype(np.int32)
        self._members = np.lexsort((label, size))[len(self._alone) :].astype(np.int32)  # of the groups, in order
        first = np.flatnonzero(np.diff(label[self._members], prepend=-1, append=-1))
        group, place = np.full(count, -1), np.zeros(count, np.int64)
        group[self._members] = owners(first) if len(first) else []
        place[self._members] = np.arange(len(self._members)) - first[group[self._members]]
        entries = np.flatnonzero(group[column] >= 0)
        entries = entries[np.argsort(group[column[entries]] * len(data.observed) + row[entries], kind="stable")]
        patch = group[column[entries]], self._variable[row[entries]]
        start = np.flatnonzero(np.diff(patch[0], prepend=-1) | np.diff(patch[1], prepend=-1))
        sizes = np.diff(first)
        patches = np.append(start, len(entries)), patch[0][start], patch[1][start]
        self._groups = _Groups(sizes, offsets(sizes**2), *patches, row[entries], place[column[entries]], value[entries])
        self._blocks = Counts(self._members[:0], self._members[:0], np.empty(0), (count, count))
        self.unresolved = self._blocks  # weight x direction: those left out, in which the columns cancel to rounding
        self.work = float((sizes[patch[0][start]] ** 2).sum())  # of `refresh`, in visits to an entry

    def refresh(self, chance: np.ndarray, precision: np.ndarray) -> None:
        """Factorise the groups at these probabilities of the rows."""
        groups, data = self._groups, self._data
        if not len(groups.size):
            return
        factors, scratch = np.zeros(groups.first_cell[-1]), np.empty((2, groups.size[-1]))
        _factorise(groups, data.start, chance, data.weight, factors, *scratch)
        norms = np.sqrt(self.squares.totals(_share_of_spread(chance) * data.weight[self._variable]) + precision)
        blocks, done = [], 0
        for size, first, count in zip(*np.unique(groups.size, return_index=True, return_counts=True)):
            members = self._members[done : done + count * size].reshape(count, size)
            done += count * size
            upper = factors[groups.first_cell[first] : groups.first_cell[first + count]].reshape(count, size, size)
            whitener, left_out = _whitener(upper, precision[members], norms[members])
            blocks.append(
                (np.repeat(members, size), np.tile(members, size).ravel(), whitener.ravel(), left_out.ravel())
            )
        weight, coordinate, value, unresolved = map(np.concatenate, zip(*blocks))
        self._blocks = Counts(weight, coordinate, value, self._blocks.shape)
        self.unresolved = self._blocks._replace(value=unresolved)

    def groups(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each one's weights, and its square block of T."""
        sizes, cells = self._groups.size, self._groups.first_cell
        for first, size, cell in zip(offsets(sizes).tolist(), sizes.tolist(), cells.tolist()):
            yield self._members[first : first + size], self._blocks.value[cell : cell + size**2].reshape(size, size)

    def basis(self, diagonal: np.ndarray) -> Counts:
        """The other weights are scaled by the Hessian's `diagonal`."""
        weight, coordinate, value, shape = self._blocks
        own = diagonal[self._alone]
        scales = np.divide(1, np.sqrt(own), out=np.zeros(len(own)), where=own > 0)
        return Counts(
            np.append(weight, self._alone), np.append(coordinate, self._alone), np.append(value, scales), shape
        )


def _share_of_spread(chance: np.ndarray) -> np.ndarray:
    return chance * np.maximum(1 - chance, RESOLUTION)


def _whitener(upper: np.ndarray, precision: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a stack of groups: their whitened directions, and those that are left out, as columns."""
    norms = np.where(norms > 0, norms, 1.0)
    with_prior = np.concatenate([upper, np.sqrt(precision)[:, None, :] * np.eye(upper.shape[1])], axis=1)
    _, singular, directions = np.linalg.svd(with_prior / norms[:, None, :], full_matrices=False)
    inverse = np.divide(1, singular, out=np.zeros_like(singular), where=singular > RESOLUTION)
    directions = directions.transpose(0, 2, 1) / norms[:, :, None]
    return directions * inverse[:, None, :], directions * (inverse == 0)[:, None, :]


def _group_of_each_column(counts: Counts, variable: np.ndarray) -> np.ndarray:
    """Real columns that meet in a variable are one group, with the columns that have the same rows as one of them.

    A group that would cost too much falls apart into those with the same rows, and then into single columns.
    """
    row, column, value, (_, count) = counts
    alone, is_real = np.arange(count), np.zeros(count, bool)
    is_real[column[(value != np.rint(value)) | (np.abs(value) > _LARGEST_PLAIN_COUNT)]] = True
    if not is_real.any():
        return alone
    digests = np.zeros(count, np.int64)
    add_digests(digests, column, [row])
    same_rows = by_digest(digests).same
    is_real = np.isin(same_rows, same_rows[is_real])
    entries = np.flatnonzero(is_real[column])
    entries = entries[np.argsort(row[entries], kind="stable")]
    start = np.flatnonzero(np.diff(variable[row[entries]], prepend=-1, append=-1))
    meetings = Network(np.arange(count + 1), alone.astype(np.int32), Clauses(start, 2 * column[entries]), alone[:0])
    component, entries_of = meetings.components()[0], np.bincount(column, minlength=count)
    rows_met = np.bincount(component[column[entries[np.diff(row[entries], prepend=-1) > 0]]], minlength=count)
    label = np.where(is_real & _is_affordable(same_rows, entries_of, entries_of), same_rows, alone)
    label = np.where(_is_affordable(component, rows_met[component], entries_of), count + component, label)
    return np.unique(label, return_inverse=True)[1]


def _is_affordable(label: np.ndarray, rows: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """bool[column], from the rows of its group and its own number of entries."""
    size = np.bincount(label)[label].astype(np.float64)
    limit = np.maximum(
        _AFFORDABLE_WORK * rows / max(rows.max(), 1), _AFFORDABLE_WORK_PER_ENTRY * np.bincount(label, entries)[label]
    )
    return (size <= _MOST_COLUMNS) & ((rows + size) * size**2 <= limit)


@kernel
def _factorise(
    groups: _Groups,
    start: np.ndarray,
    chance: np.ndarray,
    weight: np.ndarray,
    factors: np.ndarray,
    mean: np.ndarray,
    vector: np.ndarray,
) -> None:
    """Rotate each row, less its variable's mean, into its group's triangular factor."""
    for patch in range(len(groups.patch_group)):
        variable, size = groups.patch_variable[patch], groups.size[groups.patch_group[patch]]
        entry, end = groups.patch_start[patch], groups.patch_start[patch + 1]
        mean[:size] = 0.0
        for at in range(entry, end):
            mean[groups.place[at]] += chance[groups.row[at]] * groups.value[at]
        of_empty_rows = 0.0  # they are all alike, and so are taken as one, after the others
        for row in range(start[variable], start[variable + 1] + 1):
            is_extra = row == start[variable + 1]
            if not is_extra and (entry == end or groups.row[entry] != row):
                of_empty_rows += chance[row]
                continue
            vector[:size] = 0.0
            while entry < end and groups.row[entry] == row:
                vector[groups.place[entry]] = groups.value[entry]
                entry += 1
            scale = sqrt(weight[variable] * (of_empty_rows if is_extra else chance[row]))
            for place in range(size):
                vector[place] = scale * (vector[place] - mean[place])
            for place in range(size):
                cell = groups.first_cell[groups.patch_group[patch]] + place * size
                length = sqrt(factors[cell + place] ** 2 + vector[place] ** 2)
                if vector[place] and length:
                    cosine, sine = factors[cell + place] / length, vector[place] / length
                    for other in range(place, size):
                        upper, lower = factors[cell + other], vector[other]
                        factors[cell + other], vector[other] = (
                            cosine * upper + sine * lower,
                            cosine * lower - sine * upper,
                        )
