"""A chunk as the values of its attributes, and what the memory says about them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.stream.features.attributes import NO_VALUE
from pymln.stream.features.recent_rows import FOREST_ROWS, Recall, Shares
from pymln.stream.features.scales import fit_scale
from pymln.stream.features.schema import Schema
from pymln.stream.model.table_state import TableState
from pymln.stream.tables.table import Chunk


class Rows(NamedTuple):
    """Rows without their labels."""

    size: int
    schema: Schema  # whose codes the values are
    values: list[np.ndarray]  # per attribute
    points: np.ndarray  # as in `Memory`
    shares: Shares

    def select(self, mask: np.ndarray) -> Rows:
        values = [column[mask] for column in self.values]
        shares = {name: matrix[mask] for name, matrix in self.shares.items()}
        return Rows(int(mask.sum()), self.schema, values, self.points[:, mask], shares)


def observe(state: TableState, chunk: Chunk, shares: Shares | None) -> Rows:
    """The attributes gain the chunk's new values, and a scale if they vary for the first time."""
    assert state.schema is not None
    earlier_values = [attribute.values for attribute in state.schema.attributes]
    values = [attribute.read(chunk) for attribute in state.schema.attributes]
    for index, attribute in enumerate(state.schema.attributes):
        if attribute.is_real and state.scales[index] is None:
            state.scales[index] = fit_scale(values[index])
            state.conjunctions.forget(index)
            _rescore_memory(state, index, np.array(list(map(float, earlier_values[index]))))
    return _rows(state, len(chunk.lines), state.schema, values, shares)


def _rescore_memory(state: TableState, index: int, by_code: np.ndarray) -> None:
    """Where integers have turned into numbers, their codes become scores, and all the trees are grown again."""
    assert state.schema is not None
    memory, scale = state.memory, state.scales[index]
    codes = np.nan_to_num(memory.points[index], nan=NO_VALUE).astype(np.int64)
    memory.points[index] = scale.scores(np.append(by_code, np.nan)[codes]) if scale and len(by_code) else np.nan
    if len(by_code) and len(memory.labels):
        sample = memory.sample(state.nominal, len(state.schema.target.values))
        memory.renew_forests(sample, FOREST_ROWS, np.random.default_rng(state.rows))


def peek(state: TableState, chunk: Chunk, shares: Shares | None) -> Rows:
    """Read with a copy of the schema, leaving the state as it was."""
    assert state.schema is not None
    schema = Schema([attribute.copy() for attribute in state.schema.attributes], state.schema.target)
    values = [attribute.read(chunk, may_turn_real=False) for attribute in schema.attributes]
    return _rows(state, len(chunk.lines), schema, values, shares)


def _rows(state: TableState, size: int, schema: Schema, values: list[np.ndarray], shares: Shares | None) -> Rows:
    """Unless `shares` are given, they come from the memory."""
    points = np.full((len(values), size), np.nan, np.float32)
    for point, column, scale, nominal in zip(points, values, state.scales, state.nominal):
        if nominal or scale:
            point[:] = scale.scores(column) if scale else np.where(column == NO_VALUE, np.nan, column)
    if shares is None:
        shares = Recall(state.memory, state.nominal, len(schema.target.values)).shares(points)
    return Rows(size, schema, values, points, shares)
