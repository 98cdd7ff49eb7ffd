"""A formula's real-valued factor, and what it comes to where the evidence gives some of its atoms no value.

In a linear factor a missing value is 0, so sparse evidence need list no zeros. In any other it is an error.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.clauses.builtins import real_value
from pymln.grounding.evidence import Evidence
from pymln.grounding.relations.indexing import Relation
from pymln.grounding.relations.join import Argument, Condition, Frame, Match, has_truth
from pymln.logic.formulas import Term, is_linear
from pymln.logic.variables import internal_variable


class RealAtom(NamedTuple):
    predicate: str
    args: tuple[Argument, ...]
    valued: Relation
    value: np.ndarray  # float64[row of `valued`]
    row: str  # the variable that a join binds to that row

    @staticmethod
    def of(evidence: Evidence, predicate: str, args: tuple[Argument, ...], label: str) -> RealAtom:
        """`label` tells it from the other atoms of a join."""
        relation, _, value = evidence.facts(predicate)
        assert value is not None
        return RealAtom(predicate, args, relation, value, internal_variable(label))

    @property
    def sizes(self) -> dict[str, int]:
        """Of its variables."""
        return {arg: size for arg, size in zip(self.args, self.valued.sizes) if isinstance(arg, str)}

    @property
    def extremes(self) -> list[float]:
        """Its least and greatest values, where a missing one is 0."""
        values = np.append(self.value, 0.0) if self.has_gaps or not self.valued.count else self.value
        return [values.min(), values.max()]

    @property
    def has_gaps(self) -> bool:
        return self.valued.count < prod(self.valued.sizes)

    @property
    def present(self) -> Condition:
        return Match(self.valued, self.args, self.row)

    @property
    def absent(self) -> Condition:
        return has_truth(False, self.valued, self.args)

    def rows(self, frame: Frame) -> np.ndarray:
        """Of `valued`, or -1."""
        return self.valued.find(frame.of(self.args), frame.size)

    def values(self, frame: Frame) -> np.ndarray:
        """0 where there is none."""
        if self.row in frame.columns:
            return self.value[frame.columns[self.row]]
        rows = self.rows(frame)
        return np.where(rows < 0, 0.0, self.value[rows]) if self.valued.count else np.zeros(frame.size)


class Factor:
    """A formula without one has the factor 1, of no atoms."""

    def __init__(self, feature: Term | None, atoms: Mapping[Term, RealAtom]) -> None:
        self.feature, self.atoms = feature, atoms
        self.variables = {name for atom in atoms.values() for name in atom.sizes}
        self.is_linear = feature is None or is_linear(feature)

    @property
    def may_fail(self) -> bool:
        """Whether some grounding may need a value that is missing."""
        return not self.is_linear and any(atom.has_gaps for atom in self.atoms.values())

    def cases(self) -> list[list[Condition]]:
        """Disjoint sets of groundings, which hold all those where the factor has a value other than 0."""
        atoms = list(self.atoms.values())
        if not (self.is_linear and any(atom.has_gaps for atom in atoms)):
            return [[atom.present for atom in atoms]]
        cases: list[list[Condition]] = []
        earlier: list[Condition] = []
        for atom in atoms:
            cases.append([*earlier, atom.present])
            if not atom.has_gaps:
                return cases
            earlier.append(atom.absent)
        has_offset = self._of(dict.fromkeys(self.atoms, np.zeros(1))) != 0
        return [*cases, earlier] if has_offset else cases

    def values(self, frame: Frame) -> np.ndarray:
        return self._of({term: atom.values(frame) for term, atom in self.atoms.items()})

    def _of(self, given: Mapping[Term, np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            return real_value(self.feature, given) if self.feature else np.ones(1)
