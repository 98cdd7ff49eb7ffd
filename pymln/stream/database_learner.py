"""A stream of databases for any MLN."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pymln.api.mln import MLN
from pymln.api.posing.problem import check_buildable, refuse_unknown_numbers
from pymln.api.posing.question import as_list
from pymln.grounding.evidence import Evidence
from pymln.logic.constants import atom_text, constant_text
from pymln.logic.database import FALSE, TRUE, UNKNOWN, Database, only_about
from pymln.logic.parameters import with_unit_clauses
from pymln.stream.features.attributes import NO_VALUE
from pymln.stream.online.chunk_learner import ChunkLearner, Grounded, score
from pymln.stream.online.ensemble import UpdatePolicy, Weights
from pymln.stream.online.skip_rules import AutoRule, DistanceRule, Histograms, make_rule
from pymln.stream.options import StreamOptions
from pymln.stream.results import ChunkResult
from pymln.support.errors import MLNError
from pymln.syntax.writer import model_lines

_LINKED = UpdatePolicy(1, 0.3, 0.9, steps=20, products=10)
_UPDATE_POLICIES = [_LINKED, _LINKED._replace(linked=False)]
_TRUTH_VALUES = ["False", "True"]


@dataclass
class IncrementalState:
    weights: Weights
    rule: DistanceRule | AutoRule | None
    classes: dict[str, int]
    chunks: int = 0


class _Questions(NamedTuple):
    """One per atom of a Boolean predicate, or per block of one with `!`."""

    names: list[str]
    answers: list[str]


class IncrementalLearner:
    """Predicts the `query` predicates of each database from its other atoms, then learns from all of them."""

    def __init__(self, mln: MLN, query: str | Iterable[str], selective: str = "off", threshold: float = 0.05) -> None:
        self.query = list(dict.fromkeys(as_list(query)))
        if not self.query:
            raise MLNError("name the predicates to predict")
        self._learner = ChunkLearner(with_unit_clauses(mln.model), self.query, _UPDATE_POLICIES)
        refuse_unknown_numbers(mln.model, self.query, "to be predicted")
        self.options = StreamOptions(selective=selective, threshold=threshold)
        self.model_files = mln.model.files
        self.state = IncrementalState(Weights.empty([_LINKED]).with_fallback(), make_rule(selective, threshold), {})

    @property
    def mln(self) -> MLN:
        """The model so far."""
        return MLN(self._learner.learned_model(self.state.weights))

    def run(self, databases: Iterable[Database]) -> Iterator[ChunkResult]:
        return map(self.step, databases)

    def step(self, database: Database) -> ChunkResult:
        state = self.state
        state.chunks += 1
        whole = self._learner.evidence(state.weights, database, {})
        if not state.weights.chunks:
            check_buildable(whole.model, whole.constants)
        labelled = not whole.stated.isdisjoint(self.query)
        truth = {name: answer for p in self.query for name, answer in zip(*self._answers(whole, p, labelled))}
        names, chances, found = list[str](), np.empty((0, len(state.classes))), None
        if state.weights.chunks:
            unlabelled = only_about(database, database.predicates() - set(self.query))
            grounded = self._learner.ground(state.weights, unlabelled, {})
            names = [name for p in self.query for name in _questions(grounded.evidence, p).names]
            chances = self._chances(grounded, grounded.weights.mixed())
        classes, actual = list(state.classes), [truth.get(name, "") for name in names]
        labels = self._codes(actual)
        if (known := labels != NO_VALUE).any():
            compare = isinstance(state.rule, AutoRule)
            found = score(
                grounded.weights, lambda w: self._chances(grounded, w)[known], chances[known], labels[known], compare
            )
            state.weights.losses = grounded.weights.losses
        learned = labelled and (state.rule is None or state.rule.should_learn(self._histograms(whole), found))
        if learned:
            state.weights = self._learner.learn(state.weights, database, {}, periods=1)
        rows, predicted = [f"{state.chunks}:{name}" for name in names], [classes[row.argmax()] for row in chances]
        return ChunkResult(state.chunks, len(truth), learned, rows, actual, predicted, classes, chances)

    def model_lines(self, folder: Path) -> Iterator[str]:
        return model_lines(self.mln.model, folder)

    def restore(self, state: IncrementalState) -> None:
        self.state = state
        if state.weights.link_share is None:  # 0.1.0 stored one vector
            state.weights = state.weights.with_fallback()

    def _codes(self, answers: list[str]) -> np.ndarray:
        classes = self.state.classes
        return np.array([classes.setdefault(text, len(classes)) if text else NO_VALUE for text in answers], int)

    def _chances(self, grounded: Grounded, changes: np.ndarray) -> np.ndarray:
        """float64[question, class] over all the query predicates."""
        evidence = grounded.evidence
        columns = [self._codes(_questions(evidence, name).answers) for name in self.query]
        tables = []
        for name, own in zip(self.query, columns):
            marginals = _by_question(evidence, name, grounded.marginals(name, changes))
            tables.append(np.zeros((len(marginals), len(self.state.classes))))
            is_block = evidence.model.predicates[name].exclusive
            tables[-1][:, own] = marginals if is_block else np.hstack([1 - marginals, marginals])
        return np.vstack(tables)

    def _answers(self, evidence: Evidence, predicate: str, labelled: bool) -> tuple[list[str], list[str]]:
        """Each question and its answer in the data, or "" if the data leaves it open."""
        facts, (names, answers) = evidence.facts(predicate), _questions(evidence, predicate)
        states = np.full(evidence.shape(predicate), FALSE if labelled else UNKNOWN)
        if facts.relation.count:
            states[tuple(facts.relation.columns)] = facts.state if states.ndim else facts.state[0]
        table = _by_question(evidence, predicate, states)
        if evidence.model.predicates[predicate].exclusive:
            return names, [answers[row.index(TRUE)] if TRUE in row else "" for row in table.tolist()]
        return names, ["" if state == UNKNOWN else answers[state] for state in table[:, 0].tolist()]

    def _histograms(self, evidence: Evidence) -> Histograms:
        """True atoms by each argument whose constants outlive a chunk, or else against the false ones."""
        histograms: dict[str, np.ndarray] = {}
        for name, predicate in evidence.model.predicates.items():
            facts, shape = evidence.facts(name), evidence.shape(name)
            true = facts.relation.select(facts.state == TRUE)
            lasting = [at for at, kind in enumerate(predicate.types) if kind in self._learner.lasting_types]
            histograms |= {f"{name} {at}": np.bincount(true.columns[at]) for at in lasting}
            if not lasting:
                histograms[name] = np.array([true.count, prod(shape) - true.count], float)
        return {name: counts for name, counts in histograms.items() if counts.any()}


def _questions(evidence: Evidence, name: str) -> _Questions:
    predicate = evidence.model.predicates[name]
    domains = [evidence.constants[kind] for kind in predicate.types]
    asked = product(*(["?"] if at in predicate.exclusive else domain for at, domain in enumerate(domains)))
    values = [",".join(map(constant_text, value)) for value in product(*(domains[at] for at in predicate.exclusive))]
    return _Questions([atom_text(name, args) for args in asked], values if predicate.exclusive else _TRUTH_VALUES)


def _by_question(evidence: Evidence, name: str, atoms: np.ndarray) -> np.ndarray:
    """From an axis per argument to [question, atom of the question]."""
    exclusive = evidence.model.predicates[name].exclusive
    moved, split = np.moveaxis(atoms, exclusive, range(-len(exclusive), 0)), atoms.ndim - len(exclusive)
    return moved.reshape(prod(moved.shape[:split]), prod(moved.shape[split:]))
