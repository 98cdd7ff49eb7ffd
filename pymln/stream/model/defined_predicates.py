"""Predicates that a knowledge file defines by hard formulas. Each is true exactly where its formulas force it to be."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pymln.api.ground_model import GroundModel
from pymln.grounding.evidence import Evidence
from pymln.grounding.networks.network import ALWAYS
from pymln.logic.database import TRUE, Database, Part, Table, only_about
from pymln.logic.model import Model, Rule
from pymln.logic.parameters import Parameters
from pymln.support.errors import MLNError, suggestion

Definitions = dict[str, list[Rule]]


def split_definitions(model: Model, given: Collection[str], target: str) -> tuple[Model, Definitions]:
    """Take out the hard formulas that define helpers. Each defines the last declared of the helpers that it names."""
    stated = {name for database in model.evidence for name in database.predicates()}
    helpers = [name for name in model.predicates if name not in {*given, *stated, target}]
    definitions: Definitions = {name: [] for name in helpers}
    rest: list[Rule] = []
    for rule in model.rules:
        named = [name for name in helpers if name in rule.predicates()]
        (definitions[named[-1]] if rule.hard and named and target not in rule.predicates() else rest).append(rule)
    for name in helpers:
        if not definitions[name]:
            problem = f"{name} is not a column of this table, and no hard formula defines it"
            raise MLNError(problem + suggestion(name, [*given, target]), model.predicates[name].place)
    return _with_rules(model, rest), definitions


def _with_rules(model: Model, rules: list[Rule]) -> Model:
    return replace(model, rules=rules, also_real_valued=frozenset(model.real_valued()))


def with_helpers(model: Model, definitions: Definitions, database: Database) -> Database:
    """Settling one helper at a time makes it evidence for the next, so that each grounding stays small."""
    for name, rules in definitions.items():
        stage = _with_rules(model, rules)
        needed = {predicate for rule in rules for predicate in rule.predicates() | rule.real_valued()}
        evidence = Evidence(stage, only_about(database, needed))
        ground = GroundModel.predicting([name], evidence, Parameters(stage, evidence.constants))
        table = ground.grounding.atoms.tables[name]
        forced = np.flatnonzero(table.codes == ALWAYS)
        codes: dict[str, int] = {}
        args = np.empty((len(forced), len(table.shape)), np.int32)
        for index, (kind, column) in enumerate(zip(model.predicates[name].types, table.columns(forced))):
            args[:, index] = np.array([codes.setdefault(c, len(codes)) for c in evidence.constants[kind]], int)[column]
        database += Database([Part(list(codes), [Table(name, args, np.full(len(forced), TRUE, np.int8))])])
    return database
