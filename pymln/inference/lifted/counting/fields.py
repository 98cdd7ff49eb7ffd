"""Summing by an integral over fields, given which the members choose independently. It suits many teams.

The coupling's quadratic form is a signed sum of squares, and exp(s^2 / 2) is the mean of exp(z s) for a standard normal
z (Stratonovich, 1957; Hubbard, 1959). So there is one field for each rank of the coupling, whatever the evidence.

- Strong attraction can make several modes. Along those `outer` fields the integrand is a mixture of unit normals, which
  the trapezoid rule gets right at a fixed step, and a search finds where it is heavy.
- Along weak attraction, and along repulsion, whose fields are imaginary, there is one saddle point. Gauss-Hermite nodes
  around it integrate those `inner` fields.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from pymln.inference.lifted.allowance import Allowance, Unliftable
from pymln.inference.lifted.arrays import alike, linked_sets, maxima_by, starts_of, sums_by
from pymln.inference.lifted.counting.cells import Cells
from pymln.inference.lifted.counting.crowd import Census
from pymln.inference.lifted.counting.search import FEW_POINTS, Boxes, heavy_boxes

_DIGITS = 20  # each rule of integration errs by about exp(-_DIGITS)
_DIGITS_PER_BAND, _SPARE_DEPTH = 3, 5
_STEP = np.pi * (2 / _DIGITS) ** 0.5
_POINTS_ACROSS_A_MODE, _SIDE_OF_FINE_BOX = 12, 3
_WEAK, _ALL_WEAK = 0.2, 0.4  # bounds on the variance of the sums that inner attracting fields act on
_MOST_NODES = 200  # along one inner field
_LARGEST_FORM, _NEGLIGIBLE_FORM = 1e9, 1e-9  # in log-weight. Beyond the first, double precision does not do
_NEAR_SADDLE, _MOST_ITERATIONS = 1e-3, 500
_SLACK_OF_ENVELOPE = 0.5  # what weak attraction can add to it
_ENTRIES_AT_ONCE = 1 << 18


class _Form(NamedTuple):
    """A choice's log-weight is constant + linear @ counts + sum of sign x (counts @ loads)^2 / 2."""

    constant: np.ndarray
    linear: np.ndarray  # float[cell]; at most 0
    loads: np.ndarray  # float[cell, field]
    signs: np.ndarray  # [field]
    error: float


class _Saddles(NamedTuple):
    log_envelope: np.ndarray  # [point]: about the log of its term, and no less but for a slack
    inner: np.ndarray  # [point, inner field]
    chances: np.ndarray  # [point, cell], for one member

    def select(self, chosen: np.ndarray | slice) -> _Saddles:
        return _Saddles(*(each[chosen] for each in self))


def _form(cells: Cells) -> _Form:
    """Relative to all members' being of a reference species, since only differences within a team can matter."""
    if (cells.row_weight < 0).any() or cells.pull.any() or not np.isfinite(cells.coupling).all():
        raise Unliftable("fields cannot express marks or hard clauses")
    coupling, species_of, team_of = cells.coupling, cells.species_of, cells.team_of
    family_of, _ = linked_sets(len(coupling), np.split(species_of, starts_of(team_of)[1:]))
    reference = np.unique(family_of, return_index=True)[1][family_of]
    at_rest = np.bincount(reference[species_of[starts_of(team_of)]], cells.sizes, len(coupling))
    moved = coupling - coupling[reference]
    linear = (moved @ at_rest - coupling.diagonal() / 2)[species_of]
    linear += cells.log_weight + np.log(sums_by(cells.cell_of, cells.row_weight))
    top = maxima_by(team_of, linear)
    spread = np.bincount(species_of, cells.room) ** 0.5
    values, vectors = np.linalg.eigh((moved - moved[:, reference]).astype(float) * np.outer(spread, spread))
    effects = np.abs(values) * cells.sizes.sum()  # bounds on what each adds to a log-weight
    if effects.max() > _LARGEST_FORM:
        raise Unliftable("the coupling is too strong for fields")
    noise = 4 * np.finfo(float).eps * effects.max()
    matters = effects > max(_NEGLIGIBLE_FORM, noise)
    loads = vectors[:, matters] * np.abs(values[matters]) ** 0.5 / spread[:, None]
    return _Form(
        constant=at_rest @ coupling @ at_rest / 2 + top @ cells.sizes,
        linear=(linear - top[team_of]).astype(float),
        loads=loads[species_of],
        signs=np.sign(values[matters]),
        error=noise + effects[~matters].sum(),
    )


def _log_of_powers(bases: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Of their product, along the last axis. The library's complex logarithm is very slow near 1."""
    logs = np.log(np.abs(bases)) @ exponents
    return logs + 1j * (np.angle(bases) @ exponents) if np.iscomplexobj(bases) else logs


class Fields:
    """Raises Unliftable where they do not apply. Points are those of a grid over the outer fields."""

    def __init__(self, cells: Cells, allowance: Allowance) -> None:
        allowance.spend(len(cells.coupling) ** 3)
        self._cells, self._allowance, self._form = cells, allowance, _form(cells)
        loads, signs = self._form.loads.T, self._form.signs
        self._most, self._least = maxima_by(cells.team_of, loads), -maxima_by(cells.team_of, -loads)  # [field, team]
        variances = (self._most - self._least) ** 2 @ cells.sizes / 4  # no choice of chances gives more
        attraction = np.where(signs > 0, variances, 0)
        with_all_weaker = (attraction <= attraction[:, None]) @ attraction
        self._is_inner = (attraction <= _WEAK) & (with_all_weaker <= _ALL_WEAK)
        self._outer_loads, self._inner_loads = loads[~self._is_inner], loads[self._is_inner]
        self._signs, self._variances = signs[self._is_inner], variances[self._is_inner].clip(_NEGLIGIBLE_FORM)
        if (self._n_nodes(_DIGITS) > _MOST_NODES).any():
            raise Unliftable("the repulsion is too strong for fields")
        n_cells = len(cells.team_of)
        self._work_per_saddle = n_cells * (60 + 600 * self._is_inner.any())
        self._work_per_node = n_cells * (20 + n_cells / 3) + 150 * len(cells.sizes)
        self.work_per_box: float = 2.0 ** len(self._outer_loads) * (100 + self._work_per_saddle / 2)

    def log_work(self) -> float:
        """A rough guess, for one mode."""
        n_outer = len(self._outer_loads)
        n_nodes = self._n_nodes(_DIGITS / (1 + n_outer / 2))  # most outer points are light
        return float(n_outer * np.log(_POINTS_ACROSS_A_MODE) + np.log(n_nodes).sum() + np.log(self._work_per_node / 4))

    def census(self, depth: float) -> Census:
        margin, sizes = (2 * depth) ** 0.5 + 1, self._cells.sizes
        low, high = self._least[~self._is_inner] @ sizes - margin, self._most[~self._is_inner] @ sizes + margin
        self.whole = Boxes(np.floor(low / _STEP).astype(int)[None], np.ceil(high / _STEP).astype(int)[None])
        boxes, skipped = heavy_boxes(self, depth, self._allowance)
        self._allowance.spend_on_array(boxes.n_points() * len(self._cells.team_of), 0)
        self._allowance.spend(boxes.n_points() * self._work_per_saddle)
        ((points, _),) = boxes.points(int(boxes.n_points()))
        census = self._by_bands(self._saddles(points), depth).having_skipped(skipped)
        return self._by_row(census._replace(log_scale=census.log_scale + self._form.constant))

    def _by_bands(self, saddles: _Saddles, depth: float) -> Census:
        """The lighter an outer point is, the fewer digits it needs from the inner fields."""
        height = saddles.log_envelope - (saddles.log_envelope.max() - depth)
        is_heavy = height > 0
        digits = (_DIGITS_PER_BAND * np.ceil(height / _DIGITS_PER_BAND) - _SPARE_DEPTH).clip(1, _DIGITS)
        if not len(self._signs):
            digits[:] = _DIGITS
        bands = np.unique(digits[is_heavy]).tolist()
        parts = [self._integrated(saddles.select(is_heavy & (digits == band)), band) for band in bands]
        skipped = np.logaddexp.reduce(saddles.log_envelope[~is_heavy] + _SLACK_OF_ENVELOPE, initial=-np.inf)
        return Census.joined(parts).having_skipped(skipped)

    def halves(self, boxes: Boxes) -> Boxes:
        return boxes.cut(boxes.lengths.argmax(axis=1), (boxes.low + boxes.high) // 2)

    def are_fine(self, boxes: Boxes) -> bool:
        return boxes.n_points() <= max(FEW_POINTS, boxes.size * _SIDE_OF_FINE_BOX ** boxes.low.shape[1])

    def judge(self, boxes: Boxes) -> tuple[np.ndarray, float]:
        """The log-envelope is convex but for -|z|^2 / 2, so it exceeds its highest corner by at most radius^2 / 2."""
        n_axes = boxes.low.shape[1]
        is_high = np.array(list(product([False, True], repeat=n_axes)))
        corners = np.where(is_high, boxes.high[:, None], boxes.low[:, None]).reshape(-1, n_axes)
        distinct, corner_of = alike(list((corners - self.whole.low).T), len(corners))
        logs = self._saddles(corners[distinct]).log_envelope[corner_of].reshape(boxes.size, -1)
        bulge = ((_STEP * (boxes.high - boxes.low) / 2) ** 2).sum(axis=1) / 2
        return logs.max(axis=1) + bulge + np.log(boxes.lengths).sum(axis=1) + _SLACK_OF_ENVELOPE, logs.max()

    def _saddles(self, points: np.ndarray) -> _Saddles:
        """Each inner field is moved to the mean of the sum that it acts on, in steps too short to overshoot."""
        cells, outer = self._cells, _STEP * points
        given = self._form.linear + outer @ self._outer_loads
        inner = np.zeros((len(points), len(self._signs)))
        brake = 1 + self._variances**0.5 * (self._variances**0.5).sum() / 2
        for _ in range(_MOST_ITERATIONS):
            logs = given + (self._signs * inner) @ self._inner_loads
            top = maxima_by(cells.team_of, logs)
            weights = np.exp(logs - top[:, cells.team_of])
            totals = sums_by(cells.team_of, weights)
            chances = weights / totals[:, cells.team_of]
            gap = chances @ (self._inner_loads * cells.room).T - inner
            if np.abs(gap).max(initial=0) < _NEAR_SADDLE:
                log_density = outer.shape[1] * np.log(_STEP / (2 * np.pi) ** 0.5) - (outer**2).sum(axis=1) / 2
                log_envelope = log_density - inner**2 @ self._signs / 2 + (top + np.log(totals)) @ cells.sizes
                return _Saddles(log_envelope, inner, chances)
            inner += gap / brake
        raise Unliftable("no saddle point was found")

    def _n_nodes(self, digits: float) -> np.ndarray:
        """Along each inner field, for an error of about exp(-digits)."""
        return np.ceil(digits / np.log(2 / self._variances - self._signs)).astype(int)

    def _nodes(self, digits: float) -> tuple[np.ndarray, np.ndarray]:
        """[node, inner field]: how far each is from the saddle point, and [node]: the log of its weight."""
        nodes, logs = np.zeros((1, 0)), np.zeros(1)
        for count in self._n_nodes(digits).tolist():
            self._allowance.spend_on_array(len(logs) * count * len(self._cells.team_of), 10)
            places, weights = hermegauss(count)
            nodes = np.column_stack([nodes.repeat(count, axis=0), np.tile(places, len(logs))])
            logs = np.add.outer(logs, np.log(weights / weights.sum())).ravel()
            matters = logs > -digits - 2 * _SPARE_DEPTH
            nodes, logs = nodes[matters], logs[matters]
        return nodes * np.emath.sqrt(self._signs), logs

    def _integrated(self, saddles: _Saddles, digits: float) -> Census:
        """Over the cells."""
        team_of, room, (nodes, log_node_weights) = self._cells.team_of, self._cells.room, self._nodes(digits)
        self._allowance.spend(len(saddles.inner) * len(nodes) * self._work_per_node)
        tilts, log_scale = np.exp(nodes @ self._inner_loads), saddles.log_envelope.max()
        at_once = max(1, _ENTRIES_AT_ONCE // tilts.size)
        total, singles, pairs = 0.0, np.zeros(len(room)), np.zeros((len(room), len(room)))
        for first in range(0, len(saddles.inner), at_once):
            log_envelope, inner, chances = saddles.select(slice(first, first + at_once))
            tilted = chances[:, None] * tilts  # [point, node, cell]
            growth = sums_by(team_of, tilted)
            logs = (log_envelope - log_scale)[:, None] + log_node_weights - inner @ nodes.T
            weights = np.exp(logs + _log_of_powers(growth, self._cells.sizes)).ravel()
            chances = (tilted * (1 / growth)[..., team_of]).reshape(len(weights), -1)
            total += weights.sum().real
            singles += (weights @ chances).real
            pairs += (chances.T * weights @ chances).real
        error = self._form.error + 2 * (len(self._outer_loads) * np.exp(-_DIGITS) + len(self._signs) * np.exp(-digits))
        doubt = error * np.exp(saddles.log_envelope - log_scale).sum()
        n_pairs = room[:, None] * (room - np.equal.outer(team_of, team_of))
        return Census(log_scale, total, room * singles, n_pairs * pairs, doubt)

    def _by_row(self, census: Census) -> Census:
        cell_of, weight = self._cells.cell_of, self._cells.row_weight
        shares = weight / sums_by(cell_of, weight)[cell_of]
        pairs = census.pairs[np.ix_(cell_of, cell_of)] * np.outer(shares, shares)
        return census._replace(singles=census.singles[cell_of] * shares, pairs=pairs)
