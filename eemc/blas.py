"""Keeping the linear algebra libraries to one thread each."""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)
from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding the libraries is slow


def serial_blas() -> AbstractContextManager:
    """Our products are small. BLAS threads would change their rounding, and on a busy machine spin for seconds."""
    return _pools().limit(limits=1, user_api="blas")
