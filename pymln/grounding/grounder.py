"""Grounding a model's rules into a Network."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms, Knowledge
from pymln.grounding.clause_query import ClauseQuery, Near
from pymln.grounding.evidence import Evidence
from pymln.grounding.join import Join
from pymln.grounding.network import Clauses, Counts, Network, Unsatisfiable
from pymln.grounding.normalise import merge, normalise
from pymln.grounding.simplify import simplify
from pymln.logic.clauses import clause_form
from pymln.logic.database import UNKNOWN
from pymln.logic.model import Rule
from pymln.logic.parameters import Parameters, Span
from pymln.support.errors import MLNError, Place
from pymln.support.memory import memory_budget, size_text
from pymln.support.shell import log
from pymln.support.threads import thread_map

# Peak bytes from grounding through to sampling or learning.
BYTES_PER_CLAUSE, BYTES_PER_LITERAL, BYTES_PER_UNIT, BYTES_PER_ATOM = 70, 25, 32, 480
BYTES_PER_UNSAMPLED_ATOM = 220
MAX_ATOMS, MAX_ENTRIES = 1 << 29, 1 << 30  # so that literals and features fit in 32 bits
_WORTH_ESTIMATING = 400_000
_ROWS_PER_TASK = 1 << 19
_MOST_NAMED = 5


class TooLarge(MLNError):
    """A grounding that would not fit in memory."""


class Size(NamedTuple):
    """An estimate, before repeated clauses are merged."""

    clauses: float = 0
    literals: float = 0
    units: float = 0

    @property
    def bytes(self) -> float:
        return self.clauses * BYTES_PER_CLAUSE + self.literals * BYTES_PER_LITERAL + self.units * BYTES_PER_UNIT


class _Batch(NamedTuple):
    clauses: Clauses
    parameter: np.ndarray  # per clause, then per unit
    value: np.ndarray
    unit_atom: np.ndarray


@dataclass(frozen=True)
class Grounding:
    network: Network
    counts: Counts
    atoms: Atoms
    parameters: Parameters
    hard_parameter: np.ndarray  # per hard clause, which statement it came from

    def contradiction(self, problem: Unsatisfiable) -> MLNError:
        hard = self.network.clauses.select(self.network.is_hard())
        return _contradiction(_named(self.atoms, self.parameters, hard, self.hard_parameter, problem.origins), problem)


class Grounder:
    """Grounds the rules that can bear on the predicates in `wanted`.

    Predicates missing from `knowledge` are closed. Soft rules whose weights in `theta` are all zero are left out.
    """

    def __init__(
        self,
        evidence: Evidence,
        parameters: Parameters,
        knowledge: Mapping[str, Knowledge],
        wanted: Collection[str],
        theta: np.ndarray | None = None,
        memory: int | None = None,
    ) -> None:
        self.evidence, self.parameters, self.memory = evidence, parameters, memory or memory_budget()
        given = {name: Knowledge(evidence.facts(name), False) for name in evidence.model.predicates} | dict(knowledge)
        uncertain = {name for name, k in given.items() if k.is_open or (k.facts.state == UNKNOWN).any()}
        spans = [s for s in parameters.spans if s.rule.hard or theta is None or theta[s.indexes].any()]
        self.spans = _connected(spans, uncertain, wanted)
        used = {*wanted, *(name for span in self.spans for name in span.rule.predicates())}
        self.knowledge = {name: k for name, k in given.items() if name in used}
        self.open_atoms = {name: prod(evidence.shape(name)) for name, k in self.knowledge.items() if k.is_open}
        self.atom_bytes = BYTES_PER_ATOM
        self._atoms: Atoms | None = None
        self._spent = 0.0
        self._reported: set[Place] = set()

    @property
    def atoms(self) -> Atoms:
        if self._atoms is None:
            total = sum(self.open_atoms.values())
            if total > MAX_ATOMS or total * self.atom_bytes > self.memory:
                name = max(self.open_atoms, key=self.open_atoms.__getitem__)
                raise TooLarge(
                    f"{name} has {self.open_atoms[name]:,} unknown atoms, too many for {size_text(self.memory)} of"
                    " memory; if its unlisted atoms are false, close it (-cw) or leave it out of the query",
                    self.evidence.model.predicates[name].place,
                )
            self._atoms = Atoms(self.evidence, self.knowledge)
        return self._atoms

    def queries(self, span: Span) -> Iterator[ClauseQuery]:
        items = clause_form(span.rule, self.evidence.constants).items
        own_weights = not (span.rule.hard or clause_form(span.rule).tied)
        for index, (clause, share) in enumerate(items):
            first = span.first + own_weights * index * prod(span.shape[1:])
            query = ClauseQuery(self.atoms, span, clause, first, 1.0 if own_weights else share)
            if query.open or span.rule.hard:
                yield query

    def size(self, span: Span) -> Size:
        sizes = [self._estimate(query, join) for query in self.queries(span) for join in query.joins()]
        return Size(*map(sum, zip(*sizes)))

    def hard_clauses(self) -> float:
        """An estimate that leaves out small formulas."""
        joins = ((q, join) for span in self.spans if span.rule.hard for q in self.queries(span) for join in q.joins())
        return sum(self._estimate(query, join).clauses for query, join in joins if join.most > _WORTH_ESTIMATING / 4)

    def has_groundings(self, span: Span) -> bool:
        """Whether the evidence leaves any grounding open. A sample could miss rare ones."""
        frames = ((q, frame) for q in self.queries(span) for join in q.joins() for frame in join.frames(batch=q.batch))
        return any(normalise(q.raw_clauses(frame), self.atoms.var_of, False).clauses.size for q, frame in frames)

    def ground(self, near: Near | None = None, world: np.ndarray | None = None) -> Grounding:
        """With `near`, atoms keep their numbers; otherwise those that hard clauses settle or equate are removed.

        Hard clauses that are false in `world`, a state per unknown atom, are reported and left out.
        """
        atoms = self.atoms
        self._spent = sum(self.open_atoms.values()) * self.atom_bytes
        hard, hard_parameter = self._hard(
            [q for span in self.spans if span.rule.hard for q in self.queries(span)], near
        )
        if world is not None and not (holds := hard.truth(world)).all():
            for place, text in _named(atoms, self.parameters, hard, hard_parameter, np.flatnonzero(~holds)):
                log.warning(f"{place}: the training data breaks this hard formula: {text} is false, and is ignored")
            hard, hard_parameter = hard.select(holds), hard_parameter[holds]
        if near is None and hard.size:
            try:
                literal_of, var_start, simpler, source = simplify(hard, atoms.var_start)
            except Unsatisfiable as problem:
                named = _named(atoms, self.parameters, hard, hard_parameter, problem.origins)
                raise _contradiction(named, problem) from None
            atoms.renumber(literal_of, var_start)
            hard, hard_parameter = simpler, hard_parameter[source]
        soft = [query for span in self.spans if not span.rule.hard for query in self.queries(span)]
        return self._grounding(self._run(soft, near, split_units=True), hard, hard_parameter)

    def ground_as_is(self, queries: list[ClauseQuery], near: Near | None = None) -> Grounding:
        """Only these clauses, with atoms keeping their numbers. With `near`, even those on one atom stay clauses."""
        self._spent = sum(self.open_atoms.values()) * self.atom_bytes
        hard = self._hard([query for query in queries if query.rule.hard], near)
        return self._grounding(self._run([q for q in queries if not q.rule.hard], near, split_units=not near), *hard)

    def _hard(self, queries: list[ClauseQuery], near: Near | None) -> tuple[Clauses, np.ndarray]:
        batches = self._run(queries, near, split_units=False)
        parameter = np.concatenate([np.empty(0, np.int32), *(batch.parameter for batch in batches)])
        return Clauses.join([batch.clauses for batch in batches]), parameter

    def _grounding(self, batches: list[_Batch], hard: Clauses, hard_parameter: np.ndarray) -> Grounding:
        soft, counts = self._assemble(batches)
        network = Network(self.atoms.var_start, self.atoms.var_of, Clauses.join([soft, hard]), np.arange(hard.size))
        return Grounding(network, counts, self.atoms, self.parameters, hard_parameter)

    def _estimate(self, query: ClauseQuery, join: Join) -> Size:
        frame, scale = join.sample()
        if frame.size > query.batch:
            scale *= frame.size / query.batch
            frame = frame.take(np.linspace(0, frame.size - 1, query.batch).astype(np.int64))
        if not frame.size:
            return Size()
        result = normalise(query.raw_clauses(frame), self.atoms.var_of, split_units=not query.rule.hard)
        return Size(scale * result.clauses.size, scale * len(result.clauses.lits), scale * len(result.units))

    def _run(self, queries: list[ClauseQuery], near: Near | None, split_units: bool) -> list[_Batch]:
        joins = [(query, join) for query in queries for join in query.joins(near) if not join.empty]
        sizes = [self._estimate(q, j) if j.most * max(q.width, 1) > _WORTH_ESTIMATING else Size() for q, j in joins]
        rows = [size.clauses + size.units for size in sizes]
        if self._spent + sum(size.bytes for size in sizes) > self.memory or sum(rows) > MAX_ENTRIES:
            memory: defaultdict[Rule, float] = defaultdict(float)
            for (query, _), size in zip(joins, sizes):
                memory[query.rule] += size.bytes
            rule = max(memory, key=memory.__getitem__)
            clauses = sum(count for (query, _), count in zip(joins, rows) if query.rule is rule)
            raise self._too_large(rule.place, f"about {clauses:,.0f}", self._spent + sum(memory.values()))
        tasks = [
            (query, join, part, parts, split_units)
            for (query, join), parts in zip(joins, (max(1, ceil(count / _ROWS_PER_TASK)) for count in rows))
            for part in range(parts)
        ]
        threads = None if sum(rows) > _WORTH_ESTIMATING / 2 else 1
        return [
            batch for batches in thread_map(lambda task: list(self._emit(*task)), tasks, threads) for batch in batches
        ]

    def _too_large(self, place: Place, clauses: str, needed: float) -> TooLarge:
        return TooLarge(
            f"this formula has {clauses} ground clauses; the run would need {size_text(needed)} of memory"
            f" and has {size_text(self.memory)}",
            place,
        )

    def _emit(self, query: ClauseQuery, join: Join, part: int, parts: int, split_units: bool) -> Iterator[_Batch]:
        hard, made = query.rule.hard, 0
        for frame in join.frames(part, parts, query.batch):
            result = normalise(query.raw_clauses(frame), self.atoms.var_of, split_units)
            parameter = query.parameters(frame)
            for row in result.false_source[:1].tolist() if hard else ():
                place = self.parameters.locate(int(parameter[row]))[1].place
                if place not in self._reported and len(self._reported) < 100:
                    self._reported.add(place)
                    where = query.binding_text(frame, row)
                    log.warning(f"{place}: the evidence breaks this hard formula{where}; such groundings are ignored")
            source = np.concatenate([result.source, result.unit_source])
            value = query.values(frame)[source]
            value[result.clauses.size :] *= 1 - 2 * (result.units & 1)  # `!A` counts as `A` with the other sign
            made += len(source)
            self._spent += Size(result.clauses.size, len(result.clauses.lits), len(result.units)).bytes
            if self._spent > self.memory:
                raise self._too_large(query.rule.place, f"over {made:,}", self._spent)
            yield _Batch(result.clauses, parameter[source].astype(np.int32), value, result.units >> 1)

    def _assemble(self, batches: list[_Batch]) -> tuple[Clauses, Counts]:
        clauses, number = merge(Clauses.join([batch.clauses for batch in batches]))
        n_atoms, entries = len(self.atoms.var_of), sum(len(batch.value) for batch in batches)
        feature, parameter, value = np.empty(entries, np.int32), np.empty(entries, np.int32), np.empty(entries)
        at = clause = 0
        batches.reverse()
        while batches:  # each is freed once copied
            batch = batches.pop()
            middle, end = at + batch.clauses.size, at + len(batch.value)
            feature[at:middle], feature[middle:end] = n_atoms + number[clause : clause + middle - at], batch.unit_atom
            parameter[at:end], value[at:end] = batch.parameter, batch.value
            at, clause = end, clause + middle - at
        return clauses, Counts(feature, parameter, value, (n_atoms + clauses.size, self.parameters.size))


def _connected(spans: list[Span], uncertain: set[str], wanted: Collection[str]) -> list[Span]:
    """The hard rules, and the soft rules that are linked to a wanted predicate through uncertain ones."""
    reached, pending = set(wanted), list(wanted)
    neighbours: dict[str, set[str]] = {}
    for span in spans:
        for name in (linked := span.rule.predicates() & uncertain):
            neighbours.setdefault(name, set()).update(linked)
    while pending:
        pending += (new := neighbours.get(pending.pop(), set()) - reached)
        reached |= new
    return [span for span in spans if span.rule.hard or not reached.isdisjoint(span.rule.predicates())]


def ground_open(evidence: Evidence, parameters: Parameters, predicates: Collection[str]) -> Grounding:
    """The grounding in which these predicates are open and wanted, and all others are closed."""
    unknown = {name: Knowledge(evidence.facts(name), is_open=True) for name in predicates}
    return Grounder(evidence, parameters, unknown, predicates).ground()


def _named(
    atoms: Atoms, parameters: Parameters, hard: Clauses, hard_parameter: np.ndarray, among: np.ndarray
) -> list[tuple[Place, str]]:
    """For the first few statements that the hard clauses `among` came from: the place, and one clause's text."""
    first = np.sort(np.unique(hard_parameter[among], return_index=True)[1])
    named = []
    for clause in among[first[:_MOST_NAMED]].tolist():
        lits = hard.of(clause)
        shown = " v ".join(map(atoms.literal_text, lits[:8].tolist())) + " v ..." * (len(lits) > 8)
        named.append((parameters.locate(int(hard_parameter[clause]))[1].place, shown))
    return named


def _contradiction(listed: list[tuple[Place, str]], problem: Unsatisfiable) -> MLNError:
    verdict = "cannot all hold" if problem.proved else "could not all be satisfied, and probably cannot be"
    lines = "".join(f"\n  {place}: {place.text.strip()}  needs  {text}" for place, text in listed)
    return MLNError(
        f"these hard formulas contradict each other or the evidence: they {verdict}{lines}",
        listed[0][0]._replace(text=""),
    )
