"""The default model of a version-1 checkpoint, in today's learner."""

from pathlib import Path

import numpy as np
import pandas as pd

from pymln.stream.options import StreamOptions
from pymln.stream.storage.checkpoint import load_checkpoint
from pymln.stream.table_learner import TableLearner
from pymln.stream.tables.arrays import chunk_of_row
from pymln.stream.tables.table import Column

FIXTURES = Path(__file__).parent / "checkpoints_v1"


def restored(state):
    learner = TableLearner(list(map(Column, pd.read_csv(FIXTURES / "table.csv"))), StreamOptions(chunk=30))
    learner.restore(state)
    return learner


def stored():
    return load_checkpoint(FIXTURES / "auto.checkpoint").state


def test_every_formula_keeps_its_weights_and_every_row_is_remembered():
    old, learner = stored(), restored(stored())
    new = learner.state
    for name in ("changes", "curvature", "older", "newer", "losses"):
        assert np.array_equal(getattr(new.weights, name)[:4], getattr(old.weights, name))
    assert np.array_equal(new.memory.points, old.memory.points, equal_nan=True)
    assert all(len(forest.sizes) for forest in new.memory.forests.values())
    learner.step(chunk_of_row(["0.35", "r", "2", "up"]))
    assert set(old.weights.shapes) < set(new.weights.shapes)


def test_rows_that_were_kept_only_as_levels_come_back_to_within_a_level():
    state = stored()
    exact = state.memory.points
    state.memory.points = exact[:, -100:]
    np.testing.assert_allclose(restored(state).state.memory.points, exact, atol=1 / 16 + 1e-6)
