"""Naming hard clauses in the user's terms."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms, Limit
from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.clauses.literals import PlacedLiteral
from pymln.grounding.networks.network import Clauses, Unsatisfiable
from pymln.grounding.reach.outline import Outline
from pymln.grounding.reach.scope import Scope
from pymln.grounding.relations.join import Frame
from pymln.logic.constants import atom_text
from pymln.logic.model import Rule
from pymln.logic.parameters import Parameters
from pymln.logic.variables import name_in_rule
from pymln.support.errors import MLNError, Place
from pymln.support.shell import log

_MOST_STATEMENTS, _MOST_LITERALS, _MOST_REPORTS = 5, 8, 100
_VERDICT = "these hard formulas contradict each other or the evidence: they cannot all hold"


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
        verdict = _VERDICT
        if not problem.proved:
            verdict = "no world was found in which these hard formulas hold, though there may be one"
        rules = {parameters.locate(at)[0].rule for at in np.unique(self.statement[problem.origins]).tolist()}
        return _contradiction(verdict, listed, rules, atoms.limits)


def _contradiction(
    verdict: str, listed: list[tuple[Place, str]], rules: Collection[Rule], limits: Mapping[str, Limit]
) -> MLNError:
    """The formulas that ruled out atoms beforehand have no ground clause to show, but may be to blame too."""
    lines = [f"{place}: {place.text.strip()}  needs  {text}" for place, text in listed]
    for name, limit in limits.items():
        if any(name in rule.predicates() for rule in rules):
            places = (rule.place for rule in limit.rules if rule not in rules)
            lines += [f"{place}: {place.text.strip()}  rules out atoms of {name}" for place in places]
    return MLNError("\n  ".join([verdict, *lines]), listed[0][0]._replace(text=""))


class BrokenFormulas:
    """Reports the hard groundings that are false whatever the unknown atoms are, and no statement twice."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._reported: set[Place] = set()

    def report(self, query: ClauseQuery, frame: Frame, rows: np.ndarray) -> None:
        """Raises an error if one is false only because other hard formulas have ruled out its atoms."""
        if not len(rows):
            return
        frame = frame.take(rows)
        if any(name in query.rule.predicates() and not limit.is_complete for name, limit in self.scope.limits.items()):
            self._refuse_ruled_out(query, frame)
        place = statement_place(self.scope, query, frame, 0)
        if place not in self._reported and len(self._reported) < _MOST_REPORTS:
            self._reported.add(place)
            warn_of_broken_evidence(place, query.binding_text(frame, 0))

    def _refuse_ruled_out(self, query: ClauseQuery, frame: Frame) -> None:
        originals = {name: limit.original for name, limit in self.scope.limits.items()}
        unlimited = Outline(self.scope.evidence, self.scope.knowledge | originals)
        query = ClauseQuery(unlimited, query.span, query.clause, query.first, query.scale)
        for first in range(0, frame.size, query.batch):
            part = frame.take(np.arange(first, min(first + query.batch, frame.size)))
            if len(unknown := np.flatnonzero(query.raw_clauses(part).lits >= 0)):
                row = int(unknown[0]) // query.width
                listed = [(statement_place(self.scope, query, part, row), literals_text(query, query.open, part, row))]
                raise _contradiction(_VERDICT, listed, [query.rule], self.scope.limits)


def statement_place(scope: Scope, query: ClauseQuery, frame: Frame, row: int) -> Place:
    return scope.parameters.locate(int(query.parameters(frame)[row]))[1].place


def literals_text(query: ClauseQuery, literals: Sequence[PlacedLiteral], frame: Frame, row: int) -> str:
    """Some literals of one grounding. An existential keeps its variables."""
    texts = []
    for literal, _, args in literals[:_MOST_LITERALS]:
        types = query.evidence.model.predicates[literal.predicate].types
        names = [
            name_in_rule(str(arg))
            if arg in literal.some
            else query.evidence.constants[kind][frame.numbers([arg], row)[0]]
            for arg, kind in zip(args, types)
        ]
        some = f"EXIST {', '.join(sorted(map(name_in_rule, literal.some)))} " * bool(literal.some)
        texts.append(some + "!" * (not literal.positive) + atom_text(literal.predicate, names))
    return " v ".join(texts) + " v ..." * (len(literals) > _MOST_LITERALS)


def warn_of_broken_evidence(place: Place, where: str) -> None:
    log.warning(f"{place}: the evidence breaks this hard formula{where}; such groundings are ignored")


def warn_of_broken_data(place: Place, text: str) -> None:
    log.warning(f"{place}: the training data breaks this hard formula: {text} is false, and is ignored")
