"""What a learner over a table has learned."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pymln.stream.features.attributes import Attribute
from pymln.stream.features.recent_rows import DETAILED_ATTRIBUTES, Memory
from pymln.stream.features.scales import Scale
from pymln.stream.features.schema import Schema, name_predicates
from pymln.stream.model.conjunctions import Conjunctions
from pymln.stream.model.row_chain import CHAIN_WEIGHTS
from pymln.stream.online.ensemble import Weights
from pymln.stream.online.skip_rules import AutoRule, DistanceRule

PAIRED_ATTRIBUTES = 7


@dataclass
class TableState:
    """All that a checkpoint must keep."""

    weights: Weights
    rule: DistanceRule | AutoRule | None
    schema: Schema | None = None
    scales: list[Scale | None] = field(default_factory=list)
    memory: Memory = field(default_factory=lambda: Memory.empty(0))
    ranking: list[int] = field(default_factory=list)  # the most relevant attributes, best first
    paired: list[int] = field(default_factory=list)  # those that have formulas over pairs
    conjunctions: Conjunctions = field(default_factory=Conjunctions)
    chain_errors: np.ndarray = field(default_factory=lambda: np.zeros(len(CHAIN_WEIGHTS)))
    chunks: int = 0
    rows: int = 0

    @property
    def nominal(self) -> np.ndarray:
        assert self.schema is not None
        return np.array([not attribute.is_real for attribute in self.schema.attributes], bool)

    def add_attributes(self, attributes: list[Attribute]) -> None:
        """They are missing in the rows so far."""
        assert self.schema is not None
        if not attributes:
            return
        name_predicates(attributes, [self.schema.target, *self.schema.attributes])
        self.schema.attributes += attributes
        self.scales += [None] * len(attributes)
        self.memory.add_attributes(len(attributes))

    def rank_if_due(self) -> None:
        """Ever more rarely, since a new pair starts from nothing; but at once if there is room for a new attribute."""
        has_room = len(self.ranking) < min(len(self.scales), DETAILED_ATTRIBUTES)
        if has_room or self.weights.chunks.bit_count() <= 1:
            self.ranking = self.memory.most_relevant(DETAILED_ATTRIBUTES).tolist()
            self.paired = self.ranking[:PAIRED_ATTRIBUTES]
