"""The parts of the kernels' hash tables."""

import numpy as np
import pytest

from pymln.support.hashing import slot_of_key, table_size
from pymln.support.jit import kernel


@kernel
def fill_slots(keys, mask, slots):
    for index in range(len(keys)):
        slots[index] = slot_of_key(keys[index], mask)


def test_a_table_is_a_power_of_two_with_a_free_slot():
    assert [table_size(keys, 1) for keys in (0, 1, 2, 3, 4)] == [1, 2, 4, 4, 8]
    assert table_size(np.int64(1000), 2.5) == 4096


@pytest.mark.parametrize("stride", [1, -1, 1024, 1 << 32, (1 << 32) + 1])
def test_regular_keys_spread_over_the_table(stride):
    keys, size = np.arange(10_000) * stride, table_size(10_000, 2)
    slots = np.empty_like(keys)
    fill_slots(keys, size - 1, slots)
    assert slots.min() >= 0 and slots.max() < size
    assert len(np.unique(slots)) > 0.7 * len(keys)  # random slots would give 0.86
