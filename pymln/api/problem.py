"""A model, evidence and a query put together, ready to ground."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms, Knowledge
from pymln.grounding.evidence import Evidence, Facts
from pymln.grounding.grounder import Grounder
from pymln.grounding.indexing import Lookup, Relation
from pymln.logic.database import FALSE, UNKNOWN, Database
from pymln.logic.formulas import Const, Var
from pymln.logic.model import Model
from pymln.logic.parameters import Parameters
from pymln.logic.query import Pattern, Query, open_predicates
from pymln.support.errors import MLNError, counted, suggestion
from pymln.syntax.query_reader import read_query

QueryLike = str | Iterable[str] | Query


class Listing(NamedTuple):
    """Query atoms of one predicate, in the order of the result."""

    predicate: str
    atoms: Relation
    literals: np.ndarray


def as_query(query: QueryLike) -> Query:
    return query if isinstance(query, Query) else read_query(("<query>", text) for text in as_list(query))


def as_list(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def check_buildable(model: Model, constants: Mapping[str, Sequence[str]]) -> None:
    for place in model.utilities:
        raise MLNError("utilities are not supported: pymln has no -decision", place)
    for predicate in model.predicates.values():
        for kind in predicate.types:
            if not constants[kind]:
                hint = f"give it some in the evidence, or with {kind} = {{...}}"
                raise MLNError(f"the type {kind} has no constants; {hint}", predicate.place)


def refuse_unknown_numbers(model: Model, names: Collection[str], why: str) -> None:
    for name in sorted(model.real_valued().intersection(names)):
        message = f"{name} is real-valued and {why}; unknown real-valued atoms are not supported"
        raise MLNError(message, model.predicates[name].place)


class Problem:
    def __init__(
        self,
        model: Model,
        database: Database,
        query: Query,
        closed: Collection[str] = (),
        opened: Collection[str] = (),
        query_evidence: bool = False,
        default_weight: float = np.nan,
    ) -> None:
        self.model, self.query = model, query
        self.evidence = evidence = Evidence(model, database)
        if not query.patterns:
            raise MLNError("the query is empty; name a predicate or an atom")
        self.arguments = [self._arguments(pattern) for pattern in query.patterns]
        for literal in (literal for conjunction in query.conjunctions for literal in conjunction):
            if not all(isinstance(arg, int) for arg in self._arguments(literal)):
                raise MLNError("the atoms of a conjunction query cannot have variables", literal.place)
        self.queried = query.predicates()
        opened = open_predicates(model, self.queried, evidence.stated, closed, opened)
        refuse_unknown_numbers(model, self.queried, "queried")
        refuse_unknown_numbers(model, opened, "open, or has no values in the evidence")
        check_buildable(model, evidence.constants)
        self.parameters = Parameters(model, evidence.constants)
        self.theta = self.parameters.values(default_weight)
        self.knowledge = {name: Knowledge(evidence.facts(name), True) for name in opened}
        for name in self.queried if query_evidence else ():
            relation = evidence.facts(name).relation
            self.knowledge[name] = Knowledge(Facts(relation, np.full(relation.count, UNKNOWN, np.int8)), False)
        for name, (facts, is_open) in self.knowledge.items():
            if is_open and model.predicates[name].exclusive:
                self._check_blocks_have_values(name, facts)

    def grounder(self, memory: int | None) -> Grounder:
        return Grounder(self.evidence, self.parameters, self.knowledge, self.queried, self.theta, memory)

    def _arguments(self, pattern: Pattern) -> list[str | int]:
        """A variable's name, or a constant's number, per argument."""
        types = self.model.predicate(pattern.predicate, pattern.place).types
        args = [Var(f" {index}") for index in range(len(types))] if pattern.args is None else pattern.args
        if len(args) != len(types):
            raise MLNError(
                f"{pattern.predicate} takes {counted(len(types), 'argument')}, not {len(args)}", pattern.place
            )
        type_of: dict[str, str] = {}
        for arg, kind in zip(args, types):
            if isinstance(arg, Const) and arg.name not in self.evidence.domains[kind].index:
                hint = suggestion(arg.name, self.evidence.constants[kind][:10_000])
                raise MLNError(f"{arg.name} is not a constant of type {kind}{hint}", pattern.place)
            if isinstance(arg, Var) and type_of.setdefault(arg.name, kind) != kind:
                raise MLNError(f"{arg.name} cannot be of both types {type_of[arg.name]} and {kind}", pattern.place)
        domains = (self.evidence.domains[kind] for kind in types)
        return [arg.name if isinstance(arg, Var) else domain.index[arg.name] for arg, domain in zip(args, domains)]

    def _check_blocks_have_values(self, name: str, facts: Facts) -> None:
        predicate, false = self.model.predicates[name], facts.relation.select(facts.state == FALSE)
        block = false.lookup(predicate.block_axes).same
        values = prod(false.sizes[axis] for axis in predicate.exclusive)
        for row in np.flatnonzero(np.bincount(block) == values)[:1]:
            atom = self.evidence.atom(name, (column[row] for column in false.columns))
            message = f"the evidence makes {atom} and every other value of its block false, but ! needs one to be true"
            raise MLNError(message, predicate.place)

    def literal(self, atoms: Atoms, pattern: Pattern) -> int:
        """The literal that a ground pattern stands for."""
        numbers = list(map(int, self._arguments(pattern)))
        return int(atoms.tables[pattern.predicate].literals(numbers, 1)[0]) ^ (not pattern.positive)

    def listings(self, atoms: Atoms) -> list[Listing]:
        """The query atoms that the evidence does not state, each once."""
        names: list[str] = []
        matched: list[Relation] = []
        asked = zip((pattern.predicate for pattern in self.query.patterns), self.arguments)
        for (name, has_variables), run in groupby(asked, lambda item: (item[0], str in map(type, item[1]))):
            patterns = [args for _, args in run]
            found = [self._matches(name, args) for args in patterns] if has_variables else [self._named(name, patterns)]
            names += [name] * len(found)
            matched += found
        places = defaultdict(list)
        for index, name in enumerate(names):
            places[name].append(index)
        counts = Counter(pattern.predicate for pattern in self.query.patterns)
        for indexes in (indexes for name, indexes in places.items() if counts[name] > 1):
            for index, first in zip(indexes, _first_mentions([matched[index] for index in indexes])):
                matched[index] = matched[index].select(first)
        return [Listing(n, r, atoms.tables[n].literals(r.columns, r.count)) for n, r in zip(names, matched) if r.count]

    def _named(self, name: str, atoms: list[list[str | int]]) -> Relation:
        return self._unstated(name, list(np.array(atoms, np.int32).T), len(atoms))

    def _matches(self, name: str, args: list[str | int]) -> Relation:
        (relation, _, _), is_open = self.knowledge[name]
        if not is_open:
            order = np.lexsort(relation.columns[::-1])
            columns = [column[order] for column in relation.columns]
            agrees = np.ones(relation.count, bool)
            for column, arg in zip(columns, args):
                agrees &= column == (columns[args.index(arg)] if isinstance(arg, str) else arg)
            return Relation(columns, relation.sizes, relation.count).select(agrees)
        sizes = {arg: size for arg, size in zip(args, relation.sizes) if isinstance(arg, str)}
        count = prod(sizes.values())
        grid = dict(zip(sizes, np.indices(tuple(sizes.values()), np.int32).reshape(len(sizes), count)))
        columns = [grid[arg] if isinstance(arg, str) else np.full(count, arg, np.int32) for arg in args]
        return self._unstated(name, columns, count)

    def _unstated(self, name: str, columns: list[np.ndarray], count: int) -> Relation:
        (relation, state, _), is_open = self.knowledge[name]
        rows = relation.find(columns, count)
        unknown = np.where(rows < 0, is_open, state[rows] == UNKNOWN) if relation.count else np.full(count, is_open)
        return Relation(columns, relation.sizes, count).select(unknown)


def _first_mentions(relations: list[Relation]) -> list[np.ndarray]:
    """For each relation, which rows are in none before it."""
    ends, sizes = np.cumsum([relation.count for relation in relations]), relations[0].sizes
    columns = [np.concatenate(parts) for parts in zip(*(relation.columns for relation in relations))]
    first = np.zeros(ends[-1], bool)
    first[np.unique(Lookup(columns, sizes, ends[-1]).same, return_index=True)[1]] = True
    return np.split(first, ends[:-1])
