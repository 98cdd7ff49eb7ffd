"""Naming hard clauses in the user's terms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms
from pymln.grounding.network import Clauses, Unsatisfiable
from pymln.logic.parameters import Parameters
from pymln.support.errors import MLNError, Place

_MOST_STATEMENTS, _MOST_LITERALS = 5, 8


class HardClauses(NamedTuple):
    clauses: Clauses
    statement: np.ndarray  # int32[clause]: the parameter that stands for the statement that it came from

    def select(self, mask: np.ndarray) -> HardClauses:
        return HardClauses(self.clauses.select(mask), self.statement[mask])

    def examples(self, among: np.ndarray, atoms: Atoms, parameters: Parameters) -> list[tuple[Place, str]]:
        """For the first few statements that the clauses `among` came from: the place, and one clause's text."""
        first = np.sort(np.unique(self.statement[among], return_index=True)[1])
        named = []
        for clause in among[first[:_MOST_STATEMENTS]].tolist():
            lits = self.clauses.of(clause)
            shown = " v ".join(map(atoms.literal_text, lits[:_MOST_LITERALS].tolist()))
            place = parameters.locate(int(self.statement[clause]))[1].place
            named.append((place, shown + " v ..." * (len(lits) > _MOST_LITERALS)))
        return named

    def contradiction(self, problem: Unsatisfiable, atoms: Atoms, parameters: Parameters) -> MLNError:
        listed = self.examples(problem.origins, atoms, parameters)
        verdict = "these hard formulas contradict each other or the evidence: they cannot all hold"
        if not problem.proved:
            verdict = "no world was found in which these hard formulas hold, though there may be one"
        lines = "".join(f"\n  {place}: {place.text.strip()}  needs  {text}" for place, text in listed)
        return MLNError(verdict + lines, listed[0][0]._replace(text=""))
