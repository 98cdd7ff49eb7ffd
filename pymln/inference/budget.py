"""What the dearer methods may still spend."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from pymln.inference.options import Options
from pymln.support.memory import memory_budget
from pymln.support.shell import progress

DEFAULT_WORK = 9e9  # for a best world
_MARGINALS_WORK = 1.2e10
QUICK_WORK = 2e7  # one round of annealing, and only such other methods as cost next to nothing
_WORK_PER_SECOND = 1e9
_LEAST_SECONDS = 1e-3
_MOST_TABLE_BYTES = 2_500_000_000


def table_memory(options: Options) -> int:
    """The bytes that elimination may use. More would seldom fit in the work allowed."""
    return min(_MOST_TABLE_BYTES, options.memory or memory_budget())


class OutOfTime(Exception):
    """The user's time limit has passed."""


class Budget:
    """Work, which makes runs repeat, and the user's time limit if there is one."""

    def __init__(self, work: float, seconds: float | None, parent: Budget | None = None) -> None:
        self._work, self._at_first, self._parent = work, work, parent
        self._deadline = time.monotonic() + (np.inf if seconds is None else seconds)

    @staticmethod
    def of(options: Options, most_work: float | None) -> Budget:
        """A time limit replaces the default bound on work."""
        default = DEFAULT_WORK if options.max_seconds is None else options.max_seconds * _WORK_PER_SECOND
        return Budget(default if most_work is None else most_work, options.max_seconds)

    @staticmethod
    def for_marginals(options: Options) -> Budget:
        return Budget.of(options, _MARGINALS_WORK * options.effort if options.max_seconds is None else None)

    def check(self) -> None:
        if not self.seconds:
            raise OutOfTime

    @contextmanager
    def watching(
        self, label: str, check_cancelled: Callable[[], None] | None = None
    ) -> Iterator[Callable[[float], None]]:
        """A callback for long work: it shows the share that is done, and raises if the work must stop."""
        with progress(label) as show:

            def check(share: float) -> None:
                show(share, "")
                if check_cancelled:
                    check_cancelled()
                self.check()

            yield check

    @property
    def seconds(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    @property
    def work(self) -> float:
        return max(min(self._work, self.seconds * _WORK_PER_SECOND), 0.0)

    @property
    def is_quick(self) -> bool:
        return self.work <= QUICK_WORK

    @property
    def share_spent(self) -> float:
        return 1 - self.work / self._at_first if self._at_first else 1.0

    def spend(self, work: float) -> None:
        self._work -= work
        if self._parent:
            self._parent.spend(work)

    def part(self, work: float, time_share: float = 1.0) -> Budget:
        """What it spends is spent here too."""
        return Budget(min(work, self.work), time_share * self.seconds, self)

    def take(self, work: float, most_share: float = 1.0) -> bool:
        """Spend this work, unless it is more than that share of what is left."""
        affordable = work < most_share * self.work
        if affordable:
            self.spend(work)
        return affordable

    def timed(self, options: Options, share: float = 1.0) -> Options:
        """The options, with a share of the time that is left."""
        if self._deadline == np.inf:
            return options
        return replace(options, max_seconds=max(share * self.seconds, _LEAST_SECONDS))
