"""The groundings of a deep whole rule as a circuit on the user's own atoms, without its derived predicates.

Explanations and pseudo-likelihood change one atom and ask what becomes of the formula. Derived atoms would not follow.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from pymln.grounding.atoms import Atoms
from pymln.grounding.clauses.copies import Copies
from pymln.grounding.queries.circuits import Draft
from pymln.grounding.queries.formula_queries import MAX_MENTIONS, FormulaGrounder
from pymln.grounding.relations.indexing import flat_index
from pymln.grounding.relations.join import Frame
from pymln.logic.formulas import Var, atoms_in, free_variables
from pymln.logic.parameters import Span
from pymln.logic.query import AskedFormula
from pymln.support.errors import MLNError


class DeepGroundings:
    """`frame` has a row for each binding of the free variables, in each statement, and `parameter` its weight."""

    def __init__(self, atoms: Atoms, span: Span) -> None:
        self._atoms, self._rule = atoms, span.rule
        domains, types = atoms.evidence.domains, span.rule.types
        self._domain_of = {name: domains[types[name]] for name in free_variables(span.rule.formula)}
        sizes = [len(span.rule.rows), *map(len, self._domain_of.values())]
        if prod(sizes) > MAX_MENTIONS:
            raise MLNError(f"this formula has over {MAX_MENTIONS:,} groundings to go through", span.rule.place)
        statement, *columns = np.indices(sizes, np.int32).reshape(len(sizes), prod(sizes))
        self.frame, self.parameter = Frame(len(statement), dict(zip(self._domain_of, columns))), span.first + statement
        if span.axes:
            self._number_copies(span)

    def _number_copies(self, span: Span) -> None:
        """Constants that learning never met have no weight."""
        numbers = Copies.of(span, [self._domain_of[slot] for slot in span.rule.slots]).axis_numbers
        places = [own[self.frame.columns[slot]] for own, slot in zip(numbers, span.rule.slots)]
        self.parameter = span.first + flat_index(places, span.shape[1:], self.frame.size)
        self._keep(np.all([place >= 0 for place in places], axis=0))

    def _keep(self, rows: np.ndarray) -> None:
        self.frame, self.parameter = self.frame.where(rows), self.parameter[rows]

    def keep_those_about(self, predicate: str, args: Sequence[str | int]) -> None:
        """Those that may mention the variable of this ground atom."""
        axes, rows = self._atoms.tables[predicate].block_axes, np.zeros(self.frame.size, bool)
        for atom in (atom for atom in atoms_in(self._rule.formula) if atom.predicate == predicate):
            fits = np.ones(self.frame.size, bool)
            for term, number in ((atom.args[axis], args[axis]) for axis in axes):
                if isinstance(term, Var) and term.name in self._domain_of:
                    fits &= self.frame.columns[term.name] == number
            rows |= fits
        self._keep(rows)

    def binding(self, row: int) -> dict[str, str]:
        return {name: domain.names[self.frame.columns[name][row]] for name, domain in self._domain_of.items()}

    def outputs(self, draft: Draft, closed: set[str]) -> np.ndarray:
        """Adds them to a draft, and gives their literals in it."""
        rule = self._rule
        asked = AskedFormula(rule.formula, rule.types, tuple(self._domain_of), (), rule.place)
        return FormulaGrounder(asked, self._atoms, closed, draft).ground(self.frame).literals
