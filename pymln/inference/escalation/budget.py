"""What may still be spent on a model that shows trouble."""

from __future__ import annotations

import time
from dataclasses import replace
from math import inf

from pymln.inference.options import Options
from pymln.support.memory import memory_budget

_WORK = 1.2e10  # about twelve seconds on two cores
_WORK_PER_SECOND = 7e8  # planned for under a time limit, with room for a slower machine
_MOST_BYTES = 2_500_000_000


class OutOfTime(Exception):
    """The user's time limit has passed."""


class Budget:
    def __init__(self, options: Options, work: float | None = None) -> None:
        seconds = options.max_seconds
        self._options, self._deadline = options, time.monotonic() + (inf if seconds is None else seconds)
        self.total = work or (_WORK * options.effort if seconds is None else seconds * _WORK_PER_SECOND)
        self.left = self.total

    @property
    def memory(self) -> int:
        return min(_MOST_BYTES, self._options.memory or memory_budget())

    def spend(self, work: float) -> None:
        self.left = max(self.left - work, 0.0)

    def check(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def options(self) -> Options:
        """With what is left of the time limit."""
        if self._deadline == inf:
            return self._options
        return replace(self._options, max_seconds=max(self._deadline - time.monotonic(), 0.0))
