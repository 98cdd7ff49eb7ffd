"""A disk cache for compiled kernels that is never stale and never trusted when damaged.

Numba freezes callees and constants from other files into a kernel, but renews it only when its own file changes. So
each entry here is tied to a digest of all the sources of the kernel's package and of pymln. This builds on classes
that Numba does not document; tests/support/test_kernel_cache.py pins what it needs of them.
"""

from __future__ import annotations

import fnmatch
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _digest_of_sources(package: str) -> str:
    digest = hashlib.sha256()
    for root in getattr(sys.modules.get(package), "__path__", ()):
        for folder, folders, names in os.walk(root):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(fnmatch.filter(names, "[!.]*.py")):
                with open(os.path.join(folder, name), "rb") as source:
                    digest.update(source.read())
    return digest.hexdigest()


class _CheckedFiles(IndexDataCacheFile):
    """Machine code is loaded only if its checksum holds: a flipped bit in it would crash the process."""

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(repr(self._source_stamp).encode() + payload).digest()

    def _load_index(self) -> dict:
        try:
            return super()._load_index()
        except Exception:  # unpickling damaged bytes can raise anything
            return {}

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return pickle.loads(payload) if checksum == self._checksum(payload) else None

    def _save_data(self, name: str, data: Any) -> None:
        payload = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(self._checksum(payload) + payload)


class KernelCache(FunctionCache):
    """Raises RuntimeError if there is nowhere to write."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        package = function.__module__.partition(".")[0]
        stamp = self._impl.locator.get_source_stamp(), _digest_of_sources("pymln"), _digest_of_sources(package)
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, a third of our start-up. Loading needs just its runtime."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
