"""What the formulas of a model add to the log-odds of the examples, given the rest of the data.

These are the terms of pseudo-likelihood, each joined with the examples, so that a sample costs only its own size.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms, Knowledge
from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.contradictions import literals_text, statement_place, warn_of_broken_data
from pymln.grounding.networks.network import Counts
from pymln.grounding.reach.scope import Scope, all_clause_queries
from pymln.grounding.relations.indexing import Relation
from pymln.grounding.relations.join import Match
from pymln.grounding.size import Account
from pymln.learning.generative.log_odds import HARD, effects_of, terms_of
from pymln.learning.objective import summed
from pymln.logic.clauses import clause_form
from pymln.logic.formulas import Const, atoms_in
from pymln.logic.model import Rule
from pymln.logic.parameters import Parameters, Span
from pymln.structure.examples import Examples
from pymln.structure.worlds import Worlds
from pymln.support.memory import memory_budget

_MOST_DENSE_COLUMNS = 40


class Explained(NamedTuple):
    """Examples that the hard formulas leave open, with the effects of the soft ones."""

    examples: Examples
    counts: Counts  # example x parameter
    is_whole: bool  # false if some formula was too long to sum, or may need a missing real value

    def columns(self, parameters: np.ndarray) -> np.ndarray:
        """float64[parameter, example], for these."""
        row, parameter, value, (n_examples, n_parameters) = self.counts
        place = np.full(n_parameters, -1)
        place[parameters] = np.arange(len(parameters))
        columns, wanted = np.zeros((len(parameters), n_examples)), place[parameter] >= 0
        columns[place[parameter[wanted]], row[wanted]] = value[wanted]
        return columns

    def commonest(self, among: np.ndarray) -> np.ndarray:
        """Of the parameters in a mask, a few that bear on the most examples."""
        uses = np.bincount(self.counts.parameter, minlength=len(among)) * among
        return np.argsort(-uses, kind="stable")[: min(_MOST_DENSE_COLUMNS, np.count_nonzero(uses))]


def links(rule: Rule, hidden: Collection[str]) -> bool:
    """Whether some clause has several atoms of these predicates."""
    clauses = (clause for clause, _ in clause_form(rule).items)
    return any(sum(1 + bool(each.some) for each in clause if each.predicate in hidden) > 1 for clause in clauses)


def explained(worlds: Worlds, parameters: Parameters, examples: Examples, unlinked: Collection[str] = ()) -> Explained:
    """Leaves out the formulas that link atoms of the `unlinked` predicates."""
    spans = [span for span in parameters.spans if examples.predicate in span.rule.predicates()]
    spans = [span for span in spans if not links(span.rule, unlinked)]
    entries, is_whole = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))], True
    for world, (first, atoms) in enumerate(_by_world(worlds, examples) if spans else ()):
        account = Account(memory_budget(), 0)
        for query in _queries(worlds, world, spans):
            may_fail = query.factor.may_fail or query.nonlinear
            terms = None if may_fail else terms_of(query, [examples.predicate], less_false=False)
            is_whole &= terms is not None
            for term in terms or ():
                on_examples = term._replace(conditions=[*term.conditions, Match(atoms, term.args)])
                for each in effects_of(on_examples, account):
                    entries.append((first + atoms.find(each.columns, len(each.value)), each.parameter, each.value))
    row, parameter, value = map(np.concatenate, zip(*entries))
    is_hard = parameter == HARD
    is_open = _left_open(examples, np.bincount(row[is_hard], value[is_hard], examples.atoms.count))
    kept, number = ~is_hard & is_open[row], np.cumsum(is_open) - 1
    counts = Counts(number[row[kept]], parameter[kept], value[kept], (int(is_open.sum()), parameters.size))
    return Explained(examples.select(is_open), summed(counts), is_whole)


def warn_of_broken_formulas(worlds: Worlds, parameters: Parameters) -> None:
    """Once for each hard formula that the data breaks."""
    for span in (span for span in parameters.spans if span.rule.hard):
        queries = (query for world in range(len(worlds.evidence)) for query in _queries(worlds, world, [span]))
        broken = ((query, frame) for query in queries for join in query.joins() for frame in join.frames())
        for query, frame in islice(broken, 1):
            place = statement_place(Scope(query.evidence, parameters, [], {}), query, frame, 0)
            warn_of_broken_data(place, literals_text(query, query.literals, frame, 0))


def _by_world(worlds: Worlds, examples: Examples) -> Iterator[tuple[int, Relation]]:
    """Each world's first example, and its examples with the numbers that their constants have there."""
    types, columns = worlds.types(examples.predicate), examples.atoms.columns
    start = np.searchsorted(worlds.world_of(types[0], columns[0]), np.arange(len(worlds.evidence) + 1)).tolist()
    for world, (evidence, first, end) in enumerate(zip(worlds.evidence, start, start[1:])):
        own = [column[first:end] - int(worlds.first[kind][world]) for column, kind in zip(columns, types)]
        yield first, Relation(own, evidence.shape(examples.predicate), end - first)


def _queries(worlds: Worlds, world: int, spans: Sequence[Span]) -> Iterator[ClauseQuery]:
    """For the clauses that have groundings in a world."""
    evidence = worlds.evidence[world]
    used = {name for span in spans for name in span.rule.predicates()}
    data = Atoms(evidence, {name: Knowledge(evidence.facts(name), False) for name in used})
    for span in spans:
        atoms = (atom for atom in atoms_in(span.rule.formula) if atom.predicate in used)
        arguments = (pair for atom in atoms for pair in zip(atom.args, worlds.types(atom.predicate)))
        if all(arg.name in evidence.domains[kind].index for arg, kind in arguments if isinstance(arg, Const)):
            yield from (query for query in all_clause_queries(data, span) if all(query.domain_of.values()))


def _left_open(examples: Examples, hard_pull: np.ndarray) -> np.ndarray:
    """A Boolean is settled by any pull. A block keeps the values that break as much as its own does."""
    outcomes = examples.outcomes
    if not outcomes.has_blocks:
        return hard_pull == 0
    return hard_pull == hard_pull[outcomes.observed][outcomes.variable]
