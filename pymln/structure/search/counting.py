"""How often a body holds of each example, for one implication or for all those of a pattern."""

from __future__ import annotations

from math import inf

import numpy as np

from pymln.grounding.relations.join import Condition, Frame, Match, Test
from pymln.structure.bounded_join import BoundedJoin
from pymln.structure.examples import Examples
from pymln.structure.implications import Implication, Literal
from pymln.structure.search.patterns import Pattern, Slot
from pymln.structure.worlds import Worlds, join_name

EXAMPLE = "example"


def member_name(slot: int) -> str:
    """What a join calls the column that says which literal fills a slot."""
    return f"member {slot}"


class BodyCounter:
    """An atom never supports itself: no literal of a body may stand on the example's atom, or in its block."""

    def __init__(self, worlds: Worlds, examples: Examples) -> None:
        self.worlds, self.examples = worlds, examples
        self._predicate = worlds.model.predicates[examples.predicate]

    def column(self, implication: Implication, most_rows: float = inf) -> np.ndarray:
        """For each example, the groundings of the body that hold; all 0 if counting would take too many rows."""
        atoms, frame = self.examples.atoms, self.join(Pattern(implication, ())).run(most_rows)
        if frame is None:
            return np.zeros(atoms.count)
        counts = np.bincount(frame.columns[EXAMPLE], frame.weight, atoms.count).astype(np.float64, copy=False)
        return counts * self.worlds.has_constants(implication.head, atoms)

    def join(self, pattern: Pattern) -> BoundedJoin:
        """Its rows have an example, and a member for each slot. It does not test the head's constants."""
        worlds, (head, body) = self.worlds, pattern.stem
        head_variables = [arg if isinstance(arg, int) else axis for axis, arg in enumerate(head.args)]
        types = pattern.types(pattern.stem.types(worlds.model) | dict(zip(head_variables, self._predicate.types)))
        sizes = {join_name(variable): worlds.size(kind) for variable, kind in types.items()}
        conditions: list[Condition] = [Match(self.examples.atoms, tuple(map(join_name, head_variables)), EXAMPLE)]
        conditions += map(worlds.match, body)
        conditions += [self._is_another_atom(literal) for literal in body if literal.predicate == head.predicate]
        members = [member_name(index) for index in range(len(pattern.slots))]
        for member, slot in zip(members, pattern.slots):
            sizes[member] = len(slot.family.members)
            args = (member, *map(join_name, slot.variables))
            conditions.append(Match(slot.family.relation, args, weight=slot.family.weight))
            if slot.family.is_hidden:
                conditions.append(self._has_another_atom(slot, member))
        return BoundedJoin(conditions, sizes, [EXAMPLE, *members])

    def _is_another_atom(self, literal: Literal) -> Test:
        variables = {*self._predicate.block_axes, *literal.variables}
        return Test(list(map(join_name, variables)), lambda frame: ~self._is_own(literal, frame))

    def _has_another_atom(self, slot: Slot, member: str) -> Test:
        family = slot.family
        own = [number for number, each in enumerate(family.members) if each.predicate == self._predicate.name]

        def holds(frame: Frame) -> np.ndarray:
            is_own = np.zeros(frame.size, bool)
            for number in own:
                literal = family.literal(number, slot.variables, first_free=0)  # it has no variable of its own
                is_own |= (frame.columns[member] == number) & self._is_own(literal, frame)
            return ~is_own

        return Test([member, *map(join_name, {*self._predicate.block_axes, *slot.variables})], holds)

    def _is_own(self, literal: Literal, frame: Frame) -> np.ndarray:
        """Where a literal of the head's predicate stands on the example's variable."""
        is_own = np.ones(frame.size, bool)
        for axis in self._predicate.block_axes:
            kind, arg, of_head = self._predicate.types[axis], literal.args[axis], frame.columns[join_name(axis)]
            if isinstance(arg, int):
                is_own &= frame.columns[join_name(arg)] == of_head
            else:
                is_own &= self.worlds.name_of[kind][of_head] == self.worlds.names[kind].index[arg]
        return is_own
