"""Implicit terms: parts of a network's log-weight that stand for more ground clauses than could be listed.

Unlike clauses, they carry their weights, so a network that has any is good for one set of weights only.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class NotImplicit(Exception):
    """Only the whole grounding has the meaning of these formulas, or can say what is wrong with them."""


class Triangles(NamedTuple):
    """Transitivity. For all distinct records, a world loses `weight` if it links x to y and y to z, but not x to z.

    A link that is not listed is false. Between guarded records, nothing is lost for want of such a link.
    A relation is a connected set of records, and has at least one atom. No atom is in two pairs.
    """

    ends: np.ndarray  # int32[2, pair]: its records
    literals: np.ndarray  # int32[2, pair]: the link from each end to the other, which may be ALWAYS or NEVER
    weight: np.ndarray  # float64[record]: inf if the formula is hard
    is_guarded: np.ndarray  # bool[record]
    anchor: np.ndarray  # int32[record]: one atom of its relation

    @staticmethod
    def join(parts: list[Triangles]) -> Triangles:
        first = np.cumsum([0, *(len(part.weight) for part in parts)]).tolist()
        shifted = [part._replace(ends=part.ends + offset) for part, offset in zip(parts, first)]
        return Triangles(*(np.concatenate(arrays, axis=-1) for arrays in zip(*shifted)))

    def is_directed(self) -> np.ndarray:
        """bool[record]: whether some pair of its relation has two links that can differ."""
        return np.isin(self.anchor, self.anchor[self.ends[0, self.literals[0] != self.literals[1]]], kind="table")

    def ties(self) -> np.ndarray:
        """int32[2, tie]: pairs of atoms that connect all those of each relation."""
        is_unknown = self.literals >= 0
        return np.array([self.literals[is_unknown] >> 1, self.anchor[self.ends[is_unknown]]])

    def restrict(self, keep: np.ndarray, number: np.ndarray) -> Triangles | None:
        """To the atoms in the mask `keep`, which have whole relations, and which get a new `number`."""
        records = keep[self.anchor]
        if not records.any():
            return None
        ends, literals = (each.compress(records[self.ends[0]], axis=1) for each in (self.ends, self.literals))
        return Triangles(
            (np.cumsum(records, dtype=np.int32) - 1)[ends],
            np.where(literals < 0, literals, number[literals >> 1] << 1 | literals & 1),
            self.weight[records],
            self.is_guarded[records],
            number[self.anchor[records]],
        )


class Crowds(NamedTuple):
    """All-pairs formulas. Crowds 2k and 2k + 1 are a couple, and a world gains its weight times both their sizes.

    A crowd's size is its `base`, plus the `share` of each member whose atom is true. Each couple has a member.
    """

    atom: np.ndarray  # int32[member]
    crowd: np.ndarray  # int32[member]
    share: np.ndarray  # float64[member]: negative for an atom that counts if it is false
    base: np.ndarray  # float64[crowd]
    weight: np.ndarray  # float64[couple]

    @staticmethod
    def join(parts: list[Crowds]) -> Crowds:
        first = np.cumsum([0, *(len(part.base) for part in parts)]).tolist()
        shifted = [part._replace(crowd=part.crowd + offset) for part, offset in zip(parts, first)]
        return Crowds(*map(np.concatenate, zip(*shifted)))

    @property
    def anchor(self) -> np.ndarray:
        """int32[couple]: one of its atoms."""
        anchor = np.empty(len(self.weight), np.int32)
        anchor[self.crowd >> 1] = self.atom
        return anchor

    def ties(self) -> np.ndarray:
        """int32[2, tie]: pairs of atoms that connect all those of each couple."""
        return np.array([self.atom, self.anchor[self.crowd >> 1]])

    def restrict(self, keep: np.ndarray, number: np.ndarray) -> Crowds | None:
        """To the atoms in the mask `keep`, which have whole couples, and which get a new `number`."""
        members, couples = keep[self.atom], keep[self.anchor]
        if not couples.any():
            return None
        crowds = np.repeat(couples, 2)
        crowd = (np.cumsum(crowds, dtype=np.int32) - 1)[self.crowd[members]]
        return Crowds(number[self.atom[members]], crowd, self.share[members], self.base[crowds], self.weight[couples])
