"""Whether the parts of a state that was read from a file fit together. Kernels do not check their indexes."""

from __future__ import annotations

from math import prod

import numpy as np

from pymln.stream.database_learner import IncrementalLearner, IncrementalState
from pymln.stream.features.attributes import Attribute
from pymln.stream.features.recent_rows import Memory
from pymln.stream.online.ensemble import Weights
from pymln.stream.table_learner import TableLearner, TableState


def fits(state: object, learner: TableLearner | IncrementalLearner) -> bool:
    if isinstance(state, TableState) and isinstance(learner, TableLearner):
        return _weights_fit(state.weights) and _table_fits(state, len(learner.columns))
    if isinstance(state, IncrementalState) and isinstance(learner, IncrementalLearner):
        return _weights_fit(state.weights) and _counts_off(state.classes)
    return False


def _weights_fit(weights: Weights) -> bool:
    shape = (len(weights.losses), sum(map(prod, weights.shapes.values())))
    vectors = (weights.changes, weights.curvature, weights.older, weights.newer)
    return all(_is_array(each, np.float64, shape) and np.isfinite(each).all() for each in vectors)


def _table_fits(state: TableState, columns: int) -> bool:
    if state.schema is None:
        return False
    attributes, target = state.schema.attributes, state.schema.target
    return (
        all(_attribute_fits(attribute, columns) for attribute in (*attributes, target))
        and len(state.scales) == len(attributes)
        and all(0 <= index < len(attributes) for index in state.ranking)
        and _memory_fits(state.memory, len(attributes), len(target.values))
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
    )


def _is_array(array: np.ndarray, kind: type, shape: tuple[int, ...]) -> bool:
    return array.dtype == kind and array.shape == shape


def _are_below(indexes: np.ndarray, limit: int) -> bool:
    return not indexes.size or (int(indexes.min()) >= 0 and int(indexes.max()) < limit)


def _counts_off(codes: dict[str, int]) -> bool:
    return list(codes.values()) == list(range(len(codes)))
