"""Whether the parts of a state that was read from a file fit together. Kernels do not check their indexes."""

from __future__ import annotations

from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from pymln.stream.database_learner import IncrementalLearner, IncrementalState
from pymln.stream.features.attributes import Attribute
from pymln.stream.features.forest import Forest
from pymln.stream.features.random_tree import LEAF
from pymln.stream.features.recent_rows import FORESTS, Memory
from pymln.stream.model.conjunctions import SLOTS, Conjunctions
from pymln.stream.model.program import CONJUNCTION_TYPE
from pymln.stream.model.row_chain import CHAIN_WEIGHTS
from pymln.stream.model.table_state import TableState
from pymln.stream.online.ensemble import Weights
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.table import Chunk
from pymln.support.errors import MLNError
from pymln.support.shell import silenced

_SLOT_NAMES = list(map(str, range(SLOTS)))


def restore_if_sound(learner: TableLearner | IncrementalLearner, state: Any) -> bool:
    """Predicting a blank row then tries what the checks do not cover. After False, the learner is of no use."""
    try:
        if not _fits(state, learner):
            return False
        learner.restore(state)
        if isinstance(learner, TableLearner):
            _predict_a_blank_row(learner)
    except (ValueError, LookupError, TypeError, ArithmeticError):
        return False
    return True


def _fits(state: object, learner: TableLearner | IncrementalLearner) -> bool:
    if isinstance(state, TableState) and isinstance(learner, TableLearner):
        return _weights_fit(state.weights) and _table_fits(state, len(learner.columns))
    if isinstance(state, IncrementalState) and isinstance(learner, IncrementalLearner):
        return _weights_fit(state.weights) and _counts_off(state.classes)
    return False


def _predict_a_blank_row(learner: TableLearner) -> None:
    with silenced(), suppress(MLNError):  # a user's hard formulas may rule such a row out
        learner.predict(Chunk([[""]] * len(learner.columns), [1], ""))


def _weights_fit(weights: Weights) -> bool:
    shape = (len(weights.losses), sum(map(prod, weights.shapes.values())))
    vectors = (weights.changes, weights.curvature, weights.older, weights.newer)
    return _is_finite(weights.losses, shape[:1]) and all(_is_finite(each, shape) for each in vectors)


def _table_fits(state: TableState, columns: int) -> bool:
    if state.schema is None:
        return False
    attributes, target = state.schema.attributes, state.schema.target
    return (
        all(_attribute_fits(attribute, columns) for attribute in (*attributes, target))
        and len(state.scales) == len(attributes)
        and all(_is_finite(scale.edges, (scale.edges.size,)) for scale in state.scales if scale)
        and _is_finite(state.chain_errors, (len(CHAIN_WEIGHTS),))
        and all(0 <= index < len(attributes) for index in state.ranking + state.paired)
        and _conjunctions_fit(state.conjunctions, attributes, state.memory.labels.size)
        and _memory_fits(state.memory, len(attributes), len(target.values))
        and not (state.memory.points[state.nominal] < 0).any()
        and state.weights.constants.get(CONJUNCTION_TYPE, _SLOT_NAMES) == _SLOT_NAMES
    )


def _attribute_fits(attribute: Attribute, columns: int) -> bool:
    """Its name goes into the text of a model."""
    is_name = attribute.name.replace("_", "").isalnum()
    has_columns = bool(attribute.columns) and all(0 <= index < columns for index in attribute.columns)
    return is_name and has_columns and _counts_off(attribute.values)


def _memory_fits(memory: Memory, attributes: int, classes: int) -> bool:
    rows = memory.labels.size
    return (
        _is_array(memory.labels, np.int32, (rows,))
        and _is_array(memory.points, np.float32, (attributes, min(rows, memory.points.shape[-1])))
        and _is_array(memory.relevance, np.float64, (attributes,))
        and _are_below(memory.labels, classes)
        and _keeps_each_row(memory)
        and memory.forests.keys() == FORESTS.keys()
        and all(_forest_fits(forest, attributes, classes) for forest in memory.forests.values())
    )


def _keeps_each_row(memory: Memory) -> bool:
    """As points, or in version 1 as levels."""
    attributes, rows = len(memory.points), memory.labels.size
    if memory.levels is None:
        return memory.points.shape[1] == rows
    return _is_array(memory.levels, np.uint8, (rows, attributes))


def _forest_fits(forest: Forest, attributes: int, classes: int) -> bool:
    nodes = int(forest.sizes.sum())
    return (
        _is_array(forest.attribute, np.int32, (nodes,))
        and _is_array(forest.threshold, np.float32, (nodes,))
        and _is_array(forest.counts, np.int32, (nodes, min(classes, forest.counts.shape[-1])))
        and _are_below(forest.attribute[forest.attribute != LEAF], attributes)
        and forest.leads_to_leaves()
    )


def _conjunctions_fit(conjunctions: Conjunctions, attributes: list[Attribute], rows: int) -> bool:
    conditions = [condition for found in conjunctions.found.values() for condition in found.conditions]
    return (
        all(0 <= slot < SLOTS for slot in conjunctions.found)
        and all(0 <= each.attribute < len(attributes) and each.suits(attributes[each.attribute]) for each in conditions)
        and conjunctions.predicted.ndim == 2
        and _is_finite(conjunctions.predicted, conjunctions.predicted.shape)
        and len(conjunctions.predicted) <= rows
    )


def _is_array(array: np.ndarray, kind: type, shape: tuple[int, ...]) -> bool:
    return array.dtype == kind and array.shape == shape


def _is_finite(array: np.ndarray, shape: tuple[int, ...]) -> bool:
    return _is_array(array, np.float64, shape) and bool(np.isfinite(array).all())


def _are_below(indexes: np.ndarray, limit: int) -> bool:
    return not indexes.size or (int(indexes.min()) >= 0 and int(indexes.max()) < limit)


def _counts_off(codes: dict[str, int]) -> bool:
    return list(codes.values()) == list(range(len(codes)))
