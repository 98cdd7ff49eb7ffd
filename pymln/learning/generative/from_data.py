"""From a training database to its conditionals.

Most rules are summed (`log_odds.py`). The rest are grounded: those with very long clauses, and those that may
need a real value that is missing. Deep whole rules become circuits (`deep_effects.py`).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from math import prod

import numpy as np

from pymln.grounding.atoms import Atoms, Knowledge
from pymln.grounding.clauses.clause_query import ClauseQuery, Near
from pymln.grounding.contradictions import BrokenFormulas, literals_text, statement_place, warn_of_broken_data
from pymln.grounding.grounder import Grounder
from pymln.grounding.reach.scope import Scope, all_clause_queries
from pymln.grounding.relations.join import Frame
from pymln.grounding.size import Account
from pymln.learning.conditionals import Conditionals, stacked
from pymln.learning.generative.alike_atoms import Predicted, conditionals_of
from pymln.learning.generative.log_odds import HARD, Effects, Term, effects_of, terms_of
from pymln.learning.pivots import local_counts, pivots
from pymln.learning.training import Training
from pymln.logic.parameters import Span
from pymln.support.errors import MLNError
from pymln.support.memory import memory_budget


def conditionals(training: Training) -> Conditionals:
    evidence, parameters, predicted, options, _ = training
    spans = [span for span in parameters.spans if span.rule.hard or not span.rule.predicates().isdisjoint(predicted)]
    spans = [span for span in spans if not span.rule.is_definition]
    used = {*predicted}.union(*(span.rule.predicates() for span in spans))
    closed = {name: Knowledge(evidence.facts(name), False) for name in evidence.model.predicates if name in used}
    data = Atoms(evidence, closed)
    if len(data.var_of):
        raise MLNError(f"{data.literal_text(0)} is unknown, and -g needs complete data; learn with -d")
    account, effects, to_ground = Account(options.memory or memory_budget(), 0), defaultdict(list), []
    for span in spans:
        terms = _terms(data, span, training)
        if terms is None:
            to_ground.append(span)
        for each in (each for term in terms or () for each in effects_of(term, account)):
            effects[each.predicate].append(each)
    for each in _grounded_effects(training, data, Scope(evidence, parameters, to_ground, closed)) if to_ground else ():
        effects[each.predicate].append(each)
    parts = []
    for name in predicted:
        training.report_empty_blocks(name)
        true, listed = data.tables[name].listed, evidence.facts(name).relation if options.query_evidence else None
        weight = 1 / max(1, prod(true.sizes)) if options.equal_predicates else 1.0
        atoms = Predicted(evidence.model.predicates[name], true, listed, weight)
        parts.append(conditionals_of(atoms, effects.pop(name, ()), parameters.size, account))
    return stacked(parts)


def _terms(data: Atoms, span: Span, training: Training) -> list[Term] | None:
    """None if the rule has to be grounded."""
    if span.rule.flat:
        return None
    terms: list[Term] = []
    broken: list[tuple[ClauseQuery, Frame]] = []
    for query in all_clause_queries(data, span):
        if not all(query.domain_of.values()):
            continue
        false = next((f for join in query.joins() for f in join.frames()), None) if span.rule.hard else None
        may_fail = query.factor.may_fail or query.nonlinear
        if may_fail or (more := terms_of(query, training.predicted, false is not None)) is None:
            return None
        terms += more
        broken += [(query, false)] if false else []
    for query, frame in broken[:1]:
        _report(query, frame, training)
    return terms


def _report(query: ClauseQuery, frame: Frame, training: Training) -> None:
    scope = Scope(training.evidence, training.parameters, [], {})
    if predicted := [each for each in query.literals if each.literal.predicate in training.predicted]:
        warn_of_broken_data(statement_place(scope, query, frame, 0), literals_text(query, predicted, frame, 0))
    else:
        BrokenFormulas(scope).report(query, frame, np.zeros(1, np.int64))


def _grounded_effects(training: Training, data: Atoms, scope: Scope) -> Iterator[Effects]:
    """From the ground clauses that are false in the data, or would be after one change."""
    used = {name for span in scope.spans for name in span.rule.predicates()}
    opened = {name: training.knowledge(name) for name in training.predicted if name in used}
    deep, shallow = ([span for span in scope.spans if bool(span.rule.flat) == side] for side in (True, False))
    grounder = Grounder(scope._replace(spans=shallow, knowledge=scope.knowledge | opened), training.options.memory)
    world = np.zeros(len(grounder.atoms.var_of), bool)
    for name in opened:
        true = data.tables[name].listed
        literals = grounder.atoms.tables[name].literals(true.columns, true.count)
        world[literals[literals >= 0] >> 1] = True
    grounding = grounder.ground(Near({name: table.listed for name, table in data.tables.items()}, True), world)
    pulls, hard_pull = pivots(grounding.network, world)
    atom, parameter, value, _ = local_counts(pulls, grounding.counts, np.ones(len(world), bool))
    forced = np.flatnonzero(hard_pull)
    atom, value = np.append(atom, forced), np.append(value, hard_pull[forced])
    parameter = np.append(parameter, np.full(len(forced), HARD))
    if deep:
        from pymln.learning.generative.deep_effects import deep_effects

        more = (deep_effects(span, grounder.atoms, world, used - opened.keys()) for span in deep)
        atom, parameter, value = map(np.concatenate, zip((atom, parameter, value), *more))
    for name in opened:
        table, entry_of = grounder.atoms.tables[name], np.full(len(world), -1)
        entries = np.flatnonzero(table.codes >= 0)
        entry_of[table.codes[entries] >> 1] = entries
        own = np.flatnonzero(entry_of[atom] >= 0)
        yield Effects(
            name, tuple(range(len(table.shape))), table.columns(entry_of[atom[own]]), parameter[own], value[own]
        )
