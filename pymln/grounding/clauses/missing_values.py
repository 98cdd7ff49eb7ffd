"""Finding the real-valued atoms that a grounding needs and the evidence does not give."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.clauses.comparisons import Comparison
from pymln.grounding.clauses.factors import RealAtom
from pymln.grounding.evidence import Evidence
from pymln.grounding.networks.normalise import Normalised, normalise
from pymln.grounding.relations.indexing import Lookup
from pymln.grounding.relations.join import Condition, Frame, Test
from pymln.grounding.size import Account, Size
from pymln.support.errors import MLNError, Place
from pymln.support.memory import memory_budget


def needed_atoms(query: ClauseQuery) -> Iterator[tuple[str, str]]:
    """(predicate, atom): an example for each real-valued atom that lacks a value where the clause is left open."""
    for atom in _with_gaps(query):
        for frame, result in _not_true(query, atom.absent, query.unknown_cases()):
            if len(rows := np.append(result.source, result.unit_source)):
                yield atom.predicate, _text(query, atom, frame, int(rows.min()))
                break


def refuse_missing_values(queries: Iterable[ClauseQuery]) -> None:
    """A factor or a comparison that is not linear needs its values wherever the evidence leaves the clause open."""
    for query in queries:
        if not query.factor.is_linear and (needed := next(needed_atoms(query), None)):
            raise _no_value(query, needed[1])
        _refuse_undefined_comparisons(query, query.unknown_cases(), even_if_false=False)


def refuse_missing_constants(query: ClauseQuery, is_conjunction: bool) -> None:
    """Log Z also needs them where the evidence makes the formula true. A conjunction's clause is then false."""
    _refuse_undefined_comparisons(query, [[]], even_if_false=True)
    for atom in _with_gaps(query) if not query.factor.is_linear else ():
        Account(memory_budget(), 0).check_plan([query.rule], [Size(query.join([atom.absent]).estimated_rows())])
        counted = [(frame.take(result.false_source), 1.0) for frame, result in _not_true(query, atom.absent, [[]])]
        if not is_conjunction:
            join, repeats = query.every_grounding([atom.absent])
            counted = [(frame, -1.0) for frame, _ in counted] + [(frame, repeats) for frame in join.frames()]
        frame = Frame.join([frame.times(sign) for frame, sign in counted], query.factor.variables)
        same = Lookup(frame.of(atom.args), atom.valued.sizes, frame.size).same
        if len(rows := np.flatnonzero(np.bincount(same, frame.weight) > 0)):
            raise _no_value(query, _text(query, atom, frame, int(rows[0])))


def _refuse_undefined_comparisons(query: ClauseQuery, cases: list[list[Condition]], even_if_false: bool) -> None:
    """Where the rest of the clause is left open, or `even_if_false` there."""
    for comparison in query.nonlinear:
        for frame, result in _not_true(query, Test(comparison.variables, comparison.is_undefined), cases):
            rows = [result.source, result.unit_source, *([result.false_source] if even_if_false else [])]
            if len(needed := np.concatenate(rows)):
                raise undefined_error(comparison, query.evidence, frame.take(needed[:1]), query.rule.place)


def undefined_error(comparison: Comparison, evidence: Evidence, frame: Frame, place: Place) -> MLNError:
    """For the frame's first row."""
    atoms = {evidence.atom(a.predicate, frame.numbers(a.args, 0)): a.rows(frame)[0] for a in comparison.atoms.values()}
    advice = "put it after a condition that is false there, as in Known(x) ^ ..."
    if missing := [text for text, row in atoms.items() if row < 0]:
        problem = f"{missing[0]} has no value in the evidence, and this formula's comparison needs one"
        rule = "only a linear comparison takes a missing value as 0"
        return MLNError(f"{problem}: {rule}. Give the value, or {advice}", place)
    return MLNError(
        f"a side of this formula's comparison is not a finite number for {', '.join(atoms)}; {advice}", place
    )


def _with_gaps(query: ClauseQuery) -> list[RealAtom]:
    return [atom for atom in query.factor.atoms.values() if atom.has_gaps]


def _not_true(query: ClauseQuery, where: Condition, cases: list[list[Condition]]) -> Iterator[tuple[Frame, Normalised]]:
    joins = (query.join([where, *case], keep=where.variables) for case in cases)
    for frame in (frame for join in joins for frame in join.frames(batch=query.batch)):
        yield frame, normalise(query.raw_clauses(frame), query.atoms.var_of, split_units=True)


def _text(query: ClauseQuery, atom: RealAtom, frame: Frame, row: int) -> str:
    return query.evidence.atom(atom.predicate, frame.numbers(atom.args, row))


def _no_value(query: ClauseQuery, atom: str) -> MLNError:
    return MLNError(
        f"{atom} has no value in the evidence, and this formula's factor needs one: only a linear factor takes a"
        " missing value as 0. Give the value, or join the formula by ^ to a predicate that is false there",
        query.rule.place,
    )
