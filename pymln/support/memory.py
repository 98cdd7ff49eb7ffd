"""How much memory a job may plan to use."""

from __future__ import annotations

import mmap
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

USABLE_SHARE = 0.8
_ASSUMED_BYTES = 16 << 30


def memory_budget() -> int:
    """The bytes that a job may still plan to use."""
    held = 0
    with suppress(OSError):
        held = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return max(_usable() - held, _usable() // 10)


@cache
def _usable() -> int:
    """Most of the smallest of physical memory, the container's limit and the process's limit, in bytes."""
    if sys.platform == "win32":
        return _ASSUMED_BYTES
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return int(USABLE_SHARE * min(limit for limit in limits if limit > 0))


def size_text(size: float) -> str:
    unit, scale = ("GB", 1e9) if size >= 1e9 else ("MB", 1e6) if size >= 1e6 else ("kB", 1e3)
    return f"{size / scale:,.1f} {unit}"
