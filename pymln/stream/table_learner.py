"""A table as a stream of databases: discretise, predict, score, learn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pymln.logic.constants import constant, constant_text
from pymln.logic.database import Database
from pymln.stream.features.attributes import NO_VALUE
from pymln.stream.features.recent_rows import DETAILED_ATTRIBUTES, Memory
from pymln.stream.features.scales import Scale, fit_scale
from pymln.stream.features.schema import Schema, infer_schema
from pymln.stream.model.defined_predicates import split_definitions, with_helpers
from pymln.stream.model.knowledge import ROW, read_knowledge
from pymln.stream.model.program import Program, write_program
from pymln.stream.model.row_chain import CHAIN_WEIGHTS, chain_lines, linked
from pymln.stream.model.row_facts import RowFacts
from pymln.stream.online.chunk_learner import ChunkLearner, Constants, Grounded, score
from pymln.stream.online.ensemble import ROWS_PER_PERIOD, UPDATE_POLICIES, Weights
from pymln.stream.online.skip_rules import AutoRule, ChunkScore, DistanceRule, Histograms, make_rule
from pymln.stream.options import StreamOptions
from pymln.stream.results import ChunkResult
from pymln.stream.tables.cells import NO_NUMBER
from pymln.stream.tables.table import Chunk, Column
from pymln.support.errors import MLNError
from pymln.support.shell import log
from pymln.syntax.mln_reader import parse_model
from pymln.syntax.writer import model_lines

MAX_CLASSES = 1_000
_CHAIN_DECAY = 0.9


@dataclass
class TableState:
    """All that a checkpoint must keep."""

    weights: Weights
    rule: DistanceRule | AutoRule | None
    schema: Schema | None = None
    scales: list[Scale | None] = field(default_factory=list)
    memory: Memory = field(default_factory=lambda: Memory.empty(0))
    ranking: list[int] = field(default_factory=list)  # the most relevant attributes, best first
    chain_errors: np.ndarray = field(default_factory=lambda: np.zeros(len(CHAIN_WEIGHTS)))
    chunks: int = 0
    rows: int = 0


class _Rows(NamedTuple):
    """Rows without their labels."""

    size: int
    values: list[np.ndarray]  # per attribute
    points: np.ndarray
    shares: dict[str, np.ndarray]

    def select(self, mask: np.ndarray) -> _Rows:
        shares = {name: matrix[mask] for name, matrix in self.shares.items()}
        return _Rows(int(mask.sum()), [column[mask] for column in self.values], self.points[:, mask], shares)


class TableLearner:
    def __init__(self, columns: Sequence[Column], options: StreamOptions, separator: str = ",") -> None:
        self.columns, self.options, self.separator = columns, options, separator
        self.knowledge = read_knowledge(options.mln)
        self.state = TableState(
            Weights.empty(UPDATE_POLICIES[options.model]), make_rule(options.selective, options.threshold)
        )
        self._program: Program | None = None

    @property
    def schema(self) -> Schema:
        assert self.state.schema is not None
        return self.state.schema

    def step(self, chunk: Chunk) -> ChunkResult:
        """Predict the chunk, and only then read its labels and learn from them."""
        state = self.state
        rows = self._observe(chunk)
        self._compile()
        classes = list(self.schema.target.values)
        grounded = self._ground(rows, self.schema) if state.weights.chunks else None
        alone = self._marginals(grounded, rows, grounded.weights.mixed()) if grounded else np.empty((0, len(classes)))
        probabilities = linked(alone, self._chain_weight)

        labels = self._read_labels(chunk)
        learned = bool((labels != NO_VALUE).any())
        if learned:
            found = self._score(grounded, rows, alone, labels) if grounded else None
            learned = state.rule is None or state.rule.should_learn(self._histograms(rows, labels), found)
            self._remember(rows, labels, learned)
        if learned:
            self._learn(grounded if len(classes) == len(self.schema.target.values) else None, rows, labels)
        state.chunks, state.rows = state.chunks + 1, state.rows + rows.size
        names = np.array([*self.schema.target.values, ""], object)
        numbers = range(state.rows - len(alone) + 1, state.rows + 1)
        predicted = names[probabilities.argmax(axis=1)].tolist() if len(alone) else []
        actual = names[labels[: len(alone)]].tolist()
        return ChunkResult(state.chunks, rows.size, learned, numbers, actual, predicted, classes, probabilities)

    def predict(self, chunk: Chunk) -> tuple[list[str], np.ndarray]:
        """The classes and their probabilities, leaving the learner as it was. The chunk needs no target column."""
        classes = list(self.schema.target.values)
        if not self.state.weights.chunks:
            return [], np.empty((len(chunk.lines), 0))
        self._compile()
        schema = Schema([attribute.copy() for attribute in self.schema.attributes], self.schema.target)
        values = [attribute.read(chunk) for attribute in schema.attributes]
        for index, attribute in enumerate(self.schema.attributes):
            if schema.attributes[index].reading != attribute.reading:
                schema.attributes[index], values[index] = attribute, np.full(len(chunk.lines), NO_VALUE)
        grounded = self._ground(rows := self._with_shares(len(chunk.lines), values), schema)
        return classes, linked(self._marginals(grounded, rows, grounded.weights.mixed()), self._chain_weight)

    def program_text(self, chunk: Chunk) -> str:
        """The model that this first chunk calls for, before any learning."""
        self._remember(self._observe(chunk), self._read_labels(chunk), learning=True)
        lines = [*self._legend(), self._compile().text]
        if self._has_chain:
            lines += chain_lines(self.schema.target.name, self._chain_weight)
        return "\n".join([*lines, self.knowledge.text])

    def model_lines(self, folder: Path) -> Iterator[str]:
        if not self.state.weights.chunks:
            raise MLNError("there is no model to save, as no row had a label")
        self._compile()
        yield from self._legend()
        model = self._learner.learned_model(self.state.weights)
        model.rules.extend(rule for rules in self._definitions.values() for rule in rules)
        yield from model_lines(model, folder)
        if self._has_chain:
            yield from chain_lines(self.schema.target.name, self._chain_weight)

    def restore(self, state: TableState) -> None:
        self.state, self._program = state, None

    def _observe(self, chunk: Chunk) -> _Rows:
        state = self.state
        if state.schema is None:
            state.schema = infer_schema(self.columns, chunk, self.options, self.separator)
            state.scales = [None] * len(state.schema.attributes)
            state.memory = Memory.empty(len(state.scales))
        values = [attribute.read(chunk) for attribute in state.schema.attributes]
        for index, attribute in enumerate(state.schema.attributes):
            if attribute.is_real and state.scales[index] is None:
                state.scales[index] = fit_scale(values[index])
                state.memory.forget(index)
        return self._with_shares(len(chunk.lines), values)

    def _with_shares(self, size: int, values: list[np.ndarray]) -> _Rows:
        points = np.full((len(values), size), np.nan, np.float32)
        if self.options.model != "default":
            return _Rows(size, values, points, {})
        for point, column, scale, nominal in zip(points, values, self.state.scales, self._nominal):
            if nominal or scale:
                point[:] = scale.scores(column) if scale else np.where(column == NO_VALUE, np.nan, column)
        shares = self.state.memory.shares(points, self._nominal, len(self.schema.target.values))
        return _Rows(size, values, points, shares)

    @property
    def _nominal(self) -> np.ndarray:
        return np.array([not attribute.is_real for attribute in self.schema.attributes], bool)

    @property
    def _has_chain(self) -> bool:
        return self.options.model == "default" and self.options.ordered

    @property
    def _chain_weight(self) -> float:
        return CHAIN_WEIGHTS[self.state.chain_errors.argmin()]

    def _read_labels(self, chunk: Chunk) -> np.ndarray:
        target = self.schema.target
        texts, index = target.texts(chunk)
        for at, text in enumerate(texts):
            if text not in target.values and text.lower() in NO_NUMBER - {"", "none"}:
                log.warning(f"{target.name}: {text} counts as a class; leave the cell empty if the row has no label")
            if target.code(text) >= MAX_CLASSES:
                message = f"{target.name} has more than {MAX_CLASSES:,} classes; is --target the right column?"
                raise MLNError(message, chunk.place(int(np.argmax(index == at)), target.columns[0]))
        return np.array(list(map(target.code, texts)), np.int32)[index]

    def _remember(self, rows: _Rows, labels: np.ndarray, learning: bool) -> None:
        state, known = self.state, labels != NO_VALUE
        if self.options.model == "default" and known.any():
            state.memory.add(rows.points[:, known], labels[known], self._nominal)
            if learning and state.weights.chunks.bit_count() <= 1:  # ever more rarely: a new pair starts from nothing
                state.ranking = state.memory.most_relevant(DETAILED_ATTRIBUTES).tolist()

    def _compile(self) -> Program:
        """Attributes and classes that appear late change the formulas. Those that stay keep their weights."""
        program = write_program(self.schema, self.state.scales, self.state.ranking, self.options.model, self.knowledge)
        if program != self._program:
            model, target = parse_model(program.text), self.schema.target
            given = set(model.predicates)
            if self.knowledge.path:
                model = parse_model(self.knowledge.text, model, file=self.knowledge.path)
            self._model = model
            model, self._definitions = split_definitions(model, given, target.name)
            for name in model.constants[program.class_type]:
                target.code(constant_text(name))
            self._learner = ChunkLearner(model, [target.name], UPDATE_POLICIES[self.options.model], program.detailed)
            self._program = program
        for view in program.views.values():  # a knowledge file may give a column the classes' own type
            if view.value_type == program.class_type:
                for text in self.schema.attributes[view.attribute].values:
                    self.schema.target.code(text)
        return program

    def _evidence(self, rows: _Rows, schema: Schema) -> tuple[Database, Constants]:
        assert self._program is not None
        facts, classes = RowFacts(rows.size), list(schema.target.values)
        for name, view in self._program.views.items():
            at = view.attribute
            facts.add_view(name, view, schema.attributes[at], self.state.scales[at], rows.values[at])
        for name, shares in rows.shares.items():
            facts.add_numbers(name, shares, classes)
        constants = {ROW: facts.rows, self._program.class_type: list(map(constant, classes))}
        return with_helpers(self._model.with_constants(constants), self._definitions, facts.database()), constants

    def _ground(self, rows: _Rows, schema: Schema) -> Grounded:
        return self._learner.ground(self.state.weights, *self._evidence(rows, schema))

    def _marginals(self, grounded: Grounded, rows: _Rows, changes: np.ndarray) -> np.ndarray:
        return grounded.marginals(self.schema.target.name, changes)[: rows.size, : len(self.schema.target.values)]

    def _score(self, grounded: Grounded, rows: _Rows, alone: np.ndarray, labels: np.ndarray) -> ChunkScore:
        state, known = self.state, labels != NO_VALUE
        if self._has_chain:
            errors = [np.sum(linked(alone, weight).argmax(axis=1)[known] != labels[known]) for weight in CHAIN_WEIGHTS]
            state.chain_errors = _CHAIN_DECAY * state.chain_errors + errors
        state.weights, compare = grounded.weights, isinstance(state.rule, AutoRule)
        return score(
            state.weights, lambda w: self._marginals(grounded, rows, w)[known], alone[known], labels[known], compare
        )

    def _learn(self, grounded: Grounded | None, rows: _Rows, labels: np.ndarray) -> None:
        known, target = labels != NO_VALUE, self.schema.target
        answers = RowFacts(int(known.sum()))
        answers.add_codes(target.name, target, labels[known])
        periods = len(answers.rows) / ROWS_PER_PERIOD
        if grounded and known.all() and not any(rule.hard for rule in self._learner.model.rules):
            self.state.weights = self._learner.learn_again(grounded, answers.database(), periods)
        else:
            self._compile()
            database, constants = self._evidence(rows.select(known), self.schema)
            self.state.weights = self._learner.learn(
                self.state.weights, database + answers.database(), constants, periods
            )

    def _histograms(self, rows: _Rows, labels: np.ndarray) -> Histograms:
        histograms = {self.schema.target.name: np.bincount(labels[labels != NO_VALUE])}
        for attribute, scale, values in zip(self.schema.attributes, self.state.scales, rows.values):
            if scale or not attribute.is_real:
                codes = np.nan_to_num(scale.bins(values)).astype(np.int64) if scale else values - NO_VALUE
                histograms[attribute.name] = np.bincount(codes)
        return histograms

    def _legend(self) -> Iterator[str]:
        """Comments that say how raw numbers become evidence."""
        for attribute, scale in zip(self.schema.attributes, self.state.scales):
            if scale and self.options.model == "plain":
                yield f"// {attribute.name}_bin: bins 2, 3, ... start at {', '.join(map(repr, scale.edges.tolist()))}"
            elif scale:
                yield f"// {attribute.name}_z: mean {scale.mean!r}, standard deviation {scale.deviation!r}"
