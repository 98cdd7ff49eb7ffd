"""A skeleton under a what-if's statements. Only the components that a question needs are ever conditioned."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymln.api.answering.assumed import NOTHING, Assumed
from pymln.api.answering.skeleton import Skeleton, naming_contradictions
from pymln.grounding.networks.conditioning import condition
from pymln.grounding.networks.network import NEVER, Unsatisfiable
from pymln.grounding.networks.parts import Part
from pymln.inference.subproblem import Mentions, renumbered_mentions
from pymln.logic.database import Database

_WIDE_SHARE = 0.5  # of the atoms: a question about more takes the whole network, and needs no index


class Reach(NamedTuple):
    """What one question needs of the network."""

    part: Part
    mentions: Mentions
    covered: np.ndarray | None = None  # its components, if that leaves out some that have hard clauses


class Scenario:
    def __init__(self, skeleton: Skeleton, assumed: Assumed = NOTHING) -> None:
        self.skeleton, self.assumed = skeleton, assumed

    def given(self, statements: Database) -> Scenario | None:
        """None if the statements take new joins. They also do if they go against the evidence or a hard formula."""
        more = Assumed.of(statements, self.skeleton.grounding.atoms)
        if more is None:
            return None
        assumed = self.assumed.followed_by(more)
        if NEVER in more.literals or not np.diff(assumed.literals >> 1).all():
            return None
        components = self.skeleton.components
        touched = np.unique(components.of(more.literals))
        if len(constrained := touched[components.is_constrained[touched]]):
            try:
                components.part(constrained, assumed.literals)
            except Unsatisfiable:
                return None
        return Scenario(self.skeleton, assumed)

    def reach(self, literals: np.ndarray, is_narrow: bool) -> Reach:
        """The components of these literals, and those in which the statements may have brought a contradiction."""
        skeleton, network, true = self.skeleton, self.skeleton.grounding.network, self.assumed.literals
        literals, covered = literals[literals >= 0], None
        if is_narrow and len(literals) < _WIDE_SHARE * network.n_atoms:
            components = skeleton.components
            touched = components.of(true)
            needed = np.union1d(components.of(literals), touched[components.is_hard[touched]])
            part = components.part(needed, true)
            if components.is_hard[needed].sum() < components.n_hard:
                covered = needed
        elif len(true):
            with self.naming_contradictions():
                part = Part.whole(network).given(true)
        else:
            return Reach(Part.whole(network), lambda: skeleton.mentions)
        return Reach(part, lambda: renumbered_mentions(lambda: skeleton.mentions, part.variable_of(network)), covered)

    @property
    def whole(self) -> Skeleton:
        """With the statements in its evidence, and its whole network conditioned on them."""
        return self._conditioned if self.assumed.facts else self.skeleton

    @cached_property
    def _conditioned(self) -> Skeleton:
        problem, grounding = self.skeleton.problem.given(self.assumed.statements), self.skeleton.grounding
        with naming_contradictions(grounding):
            return Skeleton(problem, grounding.given(self.assumed.literals, problem.whole_scope()))

    @contextmanager
    def naming_contradictions(self) -> Iterator[None]:
        """For work on a part. Its clauses contradict each other only as the statements have left them."""
        try:
            yield
        except Unsatisfiable as problem:
            with naming_contradictions(self.whole.grounding):
                if not self.assumed.facts:
                    raise
                origin = condition(self.skeleton.grounding.network, self.assumed.literals).network.origin
                raise Unsatisfiable(np.flatnonzero(np.isin(origin, problem.origins)), problem.proved) from None
