"""A comparison of real values, such as `Sim(x, y) > 0.8`, which the evidence settles for every binding.

Missing values are treated as in a factor: they are 0 if both sides are linear, and otherwise leave it undefined. So a
threshold on a sparse table has one usual truth value, and its exceptions are among the table's rows. Those make a
closed predicate, at the cost of the table and not of its domains.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import AtomTable, Knowledge
from pymln.grounding.clauses.builtins import real_value
from pymln.grounding.clauses.factors import RealAtom
from pymln.grounding.evidence import Evidence, Facts
from pymln.grounding.relations.indexing import Relation
from pymln.grounding.relations.join import Condition, Frame, Join, Match, Test
from pymln.logic.database import TRUE
from pymln.logic.formulas import REAL_COMPARISONS, Term, is_linear
from pymln.logic.model import Predicate

_COMPARE = {">": np.greater, "<": np.less, ">=": np.greater_equal, "<=": np.less_equal, "=": np.equal}
_MOST_BOUNDED_ATOMS = 10  # each doubles the corners to try


class Exceptions(NamedTuple):
    usual: bool
    table: AtomTable  # closed, over the comparison's variables: true where the comparison is not as usual


class Comparison:
    def __init__(self, predicate: str, sides: Sequence[Term], atoms: Mapping[Term, RealAtom]) -> None:
        self.predicate, self.sides, self.atoms = predicate, tuple(sides), atoms
        self._sign = REAL_COMPARISONS[predicate]
        self._sizes = {name: size for atom in atoms.values() for name, size in atom.sizes.items()}
        self.variables = tuple(self._sizes)
        self.is_linear = all(map(is_linear, sides))

    def truth(self, frame: Frame) -> np.ndarray:
        """It means nothing where the comparison is undefined."""
        return _COMPARE[self._sign](*self._sides_in(frame))

    def is_undefined(self, frame: Frame) -> np.ndarray:
        """Where one that is not linear lacks a value, or divides by zero."""
        if self.is_linear:
            return np.zeros(frame.size, bool)
        missing = [atom.rows(frame) < 0 for atom in self.atoms.values()]
        return np.any(missing, axis=0) | ~np.isfinite(self._sides_in(frame)).all(axis=0)

    def conditions(self, wanted: bool) -> list[Condition]:
        """That it has this truth value or is undefined. A join can start from the atoms that need a value for that."""
        needed = (atom for term, atom in self.atoms.items() if self._truth_without([term]) == (not wanted))
        test = Test(self.variables, lambda frame: (self.truth(frame) == wanted) | self.is_undefined(frame))
        return [*(Match(atom.valued, atom.args) for atom in needed), test]

    def exceptions(self, evidence: Evidence) -> Exceptions | None:
        """None unless they are sure to be among the rows of its atoms."""
        key = (self.predicate, self.sides, *(atom.args for atom in self.atoms.values()))
        if key not in evidence.derived:
            evidence.derived[key] = self._find_exceptions()
        return evidence.derived[key]

    def _find_exceptions(self) -> Exceptions | None:
        widest = {term: atom for term, atom in self.atoms.items() if len(atom.sizes) == len(self.variables)}
        if not widest or (usual := self._truth_without(widest)) is None:
            return None
        shape = list(self._sizes.values())
        found = [Relation.empty(shape)]
        for atom in widest.values():
            for frame in Join([atom.present], self._sizes, self.variables).frames():
                unusual = frame.where(self.truth(frame) != usual)
                found.append(Relation(unusual.arrays(self.variables), shape, unusual.size))
        rows = Relation.union(found) if len(widest) > 1 else Relation.stacked(found)
        knowledge = Knowledge(Facts(rows, np.full(rows.count, TRUE, np.int8)), is_open=False)
        return Exceptions(usual, AtomTable(Predicate(self.predicate, self.variables), knowledge, first=0))

    def _truth_without(self, missing: Collection[Term]) -> bool | None:
        """Its truth wherever these atoms have no value, if that is the same whatever values the others have.

        Linear sides are furthest apart at the corners of the others' ranges.
        """
        if not self.is_linear or len(self.atoms) - len(missing) > _MOST_BOUNDED_ATOMS:
            return None
        ranges = [[0.0] if term in missing else atom.extremes for term, atom in self.atoms.items()]
        left, right = self._sides_of(dict(zip(self.atoms, np.array(list(product(*ranges))).T)))
        truth = _COMPARE[self._sign](left, right)
        may_cross = (left < right).any() and (left > right).any()  # then they may be equal between the corners
        return None if may_cross or truth.any() != truth.all() else bool(truth[0])

    def _sides_in(self, frame: Frame) -> Sequence[np.ndarray]:
        return self._sides_of({term: atom.values(frame) for term, atom in self.atoms.items()})

    def _sides_of(self, values: Mapping[Term, np.ndarray]) -> Sequence[np.ndarray]:
        with np.errstate(all="ignore"):
            return np.broadcast_arrays(*(real_value(side, values) for side in self.sides))
