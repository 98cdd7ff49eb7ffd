"""The atoms as the evidence leaves them, without numbers, so that an open predicate costs only its facts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pymln.grounding.atoms import CODE_OF_STATE, PENDING, Atoms, AtomTable, Knowledge, Limit
from pymln.grounding.evidence import Evidence, Facts
from pymln.grounding.networks.network import NEVER
from pymln.grounding.relations.indexing import Column
from pymln.logic.database import FALSE, TRUE
from pymln.logic.model import Predicate


class _OpenOutline(AtomTable):
    """It lists only its facts. A block's last possible value counts as unknown here."""

    def __init__(self, predicate: Predicate, facts: Facts) -> None:
        self.is_open = self.has_unknowns = True
        self.shape, self.block_axes, self.listed = facts.relation.sizes, predicate.block_axes, facts.relation
        self.codes = np.append(CODE_OF_STATE[facts.state], np.int32(PENDING))
        self._has_true_blocks = bool(predicate.exclusive) and TRUE in facts.state
        self.settled = FALSE in facts.state or self._has_true_blocks, TRUE in facts.state

    def literals(self, columns: Sequence[Column], count: int) -> np.ndarray:
        codes = self.codes[self.listed.find(columns, count)]
        if self._has_true_blocks:
            taken = self.true.lookup(self.block_axes).find([columns[axis] for axis in self.block_axes], count) >= 0
            codes[taken & (codes == PENDING)] = NEVER
        return codes


class Outline(Atoms):
    """Its tables tell true, false and unknown apart. The number of an unknown atom means nothing."""

    def __init__(
        self, evidence: Evidence, knowledge: Mapping[str, Knowledge], limits: Mapping[str, Limit] | None = None
    ) -> None:
        super().__init__(evidence, {name: given for name, given in knowledge.items() if not given.is_open}, limits)
        for name, (facts, is_open) in knowledge.items():
            if is_open:
                self.tables[name] = _OpenOutline(evidence.model.predicates[name], facts)
