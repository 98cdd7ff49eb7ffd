"""The atoms of a predicate from which formulas are learned: all of them, or a sample if they are many.

False atoms are drawn from strata: the whole predicate, and the atoms that each formula covers, which a uniform sample
would miss. An offset to each atom's log-odds then undoes the sampling (Fithian and Hastie, "Local case-control
sampling", 2014).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import expm1
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import Relation, offsets, owners
from pymln.structure.bounded_join import BoundedJoin
from pymln.structure.implications import Implication, Literal
from pymln.structure.regression import Outcomes
from pymln.structure.worlds import Worlds, join_name

_TRUE_SHARE = 0.25  # of the size of a sample
_COVERED_SHARE = 0.1  # likewise, for each formula
_LISTED_PER_FACT, _LISTED_ANYWAY = 20, 1_000_000  # rows of a join: a formula that needs more has no stratum


class Examples(NamedTuple):
    """The atoms of a variable are adjacent, and the worlds are in order."""

    predicate: str
    atoms: Relation
    outcomes: Outcomes
    stands_for: np.ndarray  # float64[atom]: 1 over its chance to be in the sample

    def select(self, mask: np.ndarray) -> Examples:
        return Examples(self.predicate, self.atoms.select(mask), self.outcomes.select(mask), self.stands_for[mask])

    def shifted(self, logit: np.ndarray | float) -> Examples:
        return self._replace(outcomes=self.outcomes.shifted(logit))


class _Stratum(NamedTuple):
    drawn: Relation
    rate: float  # each member's chance to be drawn
    has: Callable[[Relation], np.ndarray]


class _Factor(NamedTuple):
    """The values that some arguments of an atom can take together."""

    axes: tuple[int, ...]
    values: Relation  # in order of worlds
    first: np.ndarray  # int64[world + 1], into those


class Sampler:
    """Draws about `size` atoms of a predicate. Blocks to which the data gives no value are left out."""

    def __init__(self, worlds: Worlds, predicate: str, size: int, rng: np.random.Generator) -> None:
        self._worlds, self._predicate, self._size, self._rng = worlds, worlds.model.predicates[predicate], size, rng
        self._all_true = worlds.true[predicate]
        self._true_rate = min(1.0, size * _TRUE_SHARE / max(self._all_true.count, 1))
        self._true = self._all_true.select(rng.random(self._all_true.count) < self._true_rate)

    def must_sample(self, guards: Sequence[Literal]) -> bool:
        """Whether too many atoms pass these guards to list them."""
        return bool(_count_by_world(self._factors(guards)).sum() > self._size)

    def examples(self, regions: Sequence[Sequence[Literal]], formulas: Sequence[Implication] = ()) -> Examples:
        """From the atoms that pass all the guards of some region, which must include those that `formulas` cover."""
        strata = [self._region(guards) for guards in regions]
        if strata[0].rate < 1:
            strata += filter(None, map(self._covered, formulas))
        atoms = self._in_order(Relation.union([self._true, *(self._false_among(each.drawn) for each in strata)]))
        observed = self._true.find(atoms.columns, atoms.count) >= 0
        chance = 1 - np.prod([1 - stratum.rate * stratum.has(atoms) for stratum in strata], axis=0)
        if self._predicate.exclusive:
            block = atoms.lookup(self._predicate.block_axes).same
            start = np.flatnonzero(np.diff(block, prepend=-1, append=-1))
            offset, stands_for = -np.log(chance), 1 / (self._true_rate * np.where(observed, 1.0, chance))
        else:
            start = np.arange(atoms.count + 1)
            offset, stands_for = np.log(self._true_rate / chance), 1 / np.where(observed, self._true_rate, chance)
        is_block = np.full(len(start) - 1, bool(self._predicate.exclusive))
        return Examples(self._predicate.name, atoms, Outcomes(start, is_block, observed, offset), stands_for)

    def _false_among(self, atoms: Relation) -> Relation:
        wanted = self._all_true.find(atoms.columns, atoms.count) < 0
        if self._predicate.exclusive:
            axes = self._predicate.block_axes
            wanted &= self._true.lookup(axes).find([atoms.columns[axis] for axis in axes], atoms.count) >= 0
        return atoms.select(wanted)

    def _in_order(self, atoms: Relation) -> Relation:
        axes = [*self._predicate.block_axes, *self._predicate.exclusive]
        order = np.lexsort([atoms.columns[axis] for axis in reversed(axes)])
        return Relation([column[order] for column in atoms.columns], atoms.sizes, atoms.count)

    def _region(self, guards: Sequence[Literal]) -> _Stratum:
        """All its atoms, or else atoms drawn uniformly."""
        factors = self._factors(guards)
        counts = _count_by_world(factors)
        if counts.sum() <= self._size:
            world, rate = owners(offsets(counts.astype(np.int64))), 1.0
            places = _digits(np.arange(len(world)), [np.diff(factor.first)[world] for factor in factors])
        else:
            world = self._rng.choice(len(counts), self._size, p=counts / counts.sum())
            rate = -expm1(-self._size / counts.sum())
            places = [self._rng.integers(np.diff(factor.first)[world]) for factor in factors]
        columns = {
            axis: values[factor.first[world] + place]
            for factor, place in zip(factors, places)
            for axis, values in zip(factor.axes, factor.values.columns)
        }

        def has(atoms: Relation) -> np.ndarray:
            found = (each.values.find([atoms.columns[axis] for axis in each.axes], atoms.count) for each in factors)
            return np.all([rows >= 0 for rows in found], axis=0)

        return _Stratum(Relation([columns[axis] for axis in sorted(columns)], self._true.sizes, len(world)), rate, has)

    def _factors(self, guards: Sequence[Literal]) -> list[_Factor]:
        worlds, predicate, factors = self._worlds, self._predicate, []
        if predicate.exclusive:
            value_axis = predicate.exclusive[0]
            world = worlds.world_of(predicate.types[value_axis], self._true.columns[value_axis])
            first = np.searchsorted(world, np.arange(len(worlds.evidence) + 1))
            axes = predicate.block_axes
            blocks = Relation([self._true.columns[a] for a in axes], [self._true.sizes[a] for a in axes], len(world))
            factors.append(_Factor(axes, blocks, first))
        for axis in predicate.exclusive or predicate.block_axes:
            kind = predicate.types[axis]
            constants = np.arange(worlds.size(kind), dtype=np.int32)
            for guard in (guard for guard in guards if guard.args == (axis,)):
                constants = np.intersect1d(constants, worlds.holding(guard).columns[0], assume_unique=True)
            values = Relation([constants], [worlds.size(kind)], len(constants))
            factors.append(_Factor((axis,), values, np.searchsorted(constants, worlds.first[kind])))
        return factors

    def _covered(self, formula: Implication) -> _Stratum | None:
        """The atoms of which its body holds, if that names all their arguments and they are not too many."""
        worlds = self._worlds
        in_body = {variable for literal in formula.body for variable in literal.variables}
        if not in_body.issuperset(formula.head.args):
            return None
        names = list(map(join_name, formula.head.variables))
        sizes = {join_name(variable): worlds.size(kind) for variable, kind in formula.types(worlds.model).items()}
        join = BoundedJoin(list(map(worlds.match, formula.body)), sizes, names)
        if (frame := join.run(_LISTED_ANYWAY + _LISTED_PER_FACT * worlds.n_facts)) is None:
            return None
        covered = Relation.union([Relation(frame.arrays(names), self._true.sizes, frame.size)])
        world = np.array(list(map(worlds.world_of, self._predicate.types, covered.columns)))
        covered = covered.select((world == world[0]).all(axis=0))  # a body in two parts pairs all the worlds
        rate = min(1.0, self._size * _COVERED_SHARE / max(covered.count, 1))
        drawn = covered.select(self._rng.random(covered.count) < rate)
        return _Stratum(drawn, rate, lambda atoms: covered.find(atoms.columns, atoms.count) >= 0)


def _count_by_world(factors: Sequence[_Factor]) -> np.ndarray:
    return np.prod([np.diff(factor.first) for factor in factors], axis=0, dtype=np.float64)


def _digits(numbers: np.ndarray, bases: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The last digits of each number. Any run as long as the product of the bases has each combination once."""
    digits = []
    for base in bases:
        numbers, digit = np.divmod(numbers, base)
        digits.append(digit)
    return digits
