"""The one check of options' values."""

from math import inf, nan

import numpy as np
import pytest

from pymln.support.settings import Allowed


@pytest.mark.parametrize(
    ("allowed", "value", "problem"),
    [
        (Allowed(int, 1, 5), np.int32(5), None),
        (Allowed(int, 1, 5), 2.0, "must be a whole number, not 2.0"),
        (Allowed(int, 0, 2**32 - 1), 2**32, "must be at most 4294967295, not 4294967296"),
        (Allowed(int, 0), 10**400, None),
        (Allowed(float, 1e-6), np.float64(0), "must be at least 1e-6, not 0.0"),
        (Allowed(float, 0), "1", "must be a finite number, not '1'"),
        (Allowed(float, 0), inf, "must be a finite number, not inf"),
        (Allowed(float, 0, finite=False), inf, None),
        (Allowed(float, 0, finite=False), nan, "must be a number, not nan"),
        (Allowed((".", ",")), ";", "must be one of '.', ',', not ';'"),
    ],
    ids=lambda part: str(part)[:20],
)
def test_a_value_is_allowed_or_its_problem_is_named(allowed, value, problem):
    assert allowed.problem_with(value) == problem
