"""Extra Boolean atoms that stand for disjunctions. The other atoms decide each, so no world is added or lost.

Source: Tseitin, "On the complexity of derivation in propositional calculus", 1968.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from pymln.grounding.networks.network import Clauses


def as_lists(clauses: Clauses) -> Iterator[list[int]]:
    lits = clauses.lits.tolist()
    return (lits[first:end] for first, end in pairwise(clauses.start.tolist()))


class Gates:
    """They are numbered after a network's `n_atoms` own atoms."""

    def __init__(self, n_atoms: int) -> None:
        self.definitions: list[list[int]] = []  # hard clauses
        self._first = n_atoms
        self._literal_of: dict[tuple[int, ...], int] = {}

    def __len__(self) -> int:
        return len(self._literal_of)

    def any_of(self, literals: Sequence[int]) -> int:
        """A literal that is true just when one of these is."""
        return literals[0] if len(literals) == 1 else self.gate(literals)

    def gate(self, literals: Sequence[int]) -> int:
        """The same, but never one of the literals themselves."""
        inputs = tuple(literals)
        if inputs not in self._literal_of:
            gate = self._literal_of[inputs] = 2 * (self._first + len(self))
            self.definitions.append([*inputs, gate ^ 1])
            self.definitions += [[literal ^ 1, gate] for literal in inputs]
        return self._literal_of[inputs]
