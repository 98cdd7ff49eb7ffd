"""The conjunctions and formulas of a question, each grounding with its name and its place in one circuit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress, starmap
from typing import NamedTuple

import numpy as np

from pymln.api.posing.question import Question, conjunction_text
from pymln.grounding.atoms import Atoms
from pymln.grounding.queries.circuits import Draft
from pymln.grounding.queries.formula_queries import FormulaGrounder
from pymln.grounding.relations.join import Frame
from pymln.logic.formulas import BUILTIN_PREDICATES, Apply, Atom
from pymln.logic.query import AskedFormula
from pymln.support.errors import MLNError
from pymln.syntax.writer import formula_format


class Instances(NamedTuple):
    """Groundings of one formula, in the order of the result."""

    names: list[str]
    types: Sequence[str] = ()  # of its free variables
    columns: Sequence[np.ndarray] = ()  # their constants


class FormulaListing:
    """A grounding that is asked twice is listed once."""

    def __init__(self, question: Question, atoms: Atoms, closed: set[str]) -> None:
        self.draft, self.instances, self._seen = Draft(), list[Instances](), set[str]()
        self._outputs: list[np.ndarray] = []
        conjunctions = question.conjunctions(atoms)
        denials = self.draft.any_of(conjunctions._replace(lits=self.draft.leaves(conjunctions.lits) ^ 1), depth=0)
        self._add(Instances(list(map(conjunction_text, question.query.conjunctions))), denials ^ 1)
        for asked in question.formulas:
            bindings = _bindings(question, asked)
            literals, is_defined = FormulaGrounder(asked, atoms, closed, self.draft).ground(bindings)
            if not is_defined.any():
                raise MLNError("a function in this formula has no value, or none of the type needed", asked.place)
            types, columns = [asked.types[name] for name in asked.free], bindings.where(is_defined).columns
            constants = [np.array(question.evidence.constants[kind], object) for kind in types]
            named = [each[columns[name]].tolist() for each, name in zip(constants, asked.free)]
            names = instance_names(asked, zip(*named) if named else [()])
            self._add(Instances(names, types, [columns[name] for name in asked.free]), literals[is_defined])
        self.outputs = np.concatenate(self._outputs)  # literals of the draft

    def _add(self, instances: Instances, literals: np.ndarray) -> None:
        is_new = np.zeros(len(literals), bool)
        for row, name in enumerate(instances.names):
            is_new[row] = name not in self._seen
            self._seen.add(name)
        columns = [column[is_new] for column in instances.columns]
        self.instances.append(Instances(list(compress(instances.names, is_new)), instances.types, columns))
        self._outputs.append(literals[is_new])


def _bindings(question: Question, asked: AskedFormula) -> Frame:
    types = [asked.types[name] for name in asked.free]
    return Frame(question.count_groundings(asked), dict(zip(asked.free, question.order.grid(types))))


def instance_names(asked: AskedFormula, bindings: Iterable[Sequence[str]]) -> list[str]:
    """For some constants of its free variables. A plain atom keeps its parentheses, apart from the atom's own line."""
    formula = asked.formula
    text = formula_format(formula, asked.free)
    if isinstance(formula, Atom) and formula.predicate not in BUILTIN_PREDICATES:
        text = text if any(isinstance(arg, Apply) for arg in formula.args) else f"({text})"
    return list(starmap(text.format, bindings))
