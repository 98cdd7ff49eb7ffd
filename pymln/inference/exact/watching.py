"""Long work on other threads, which the calling thread follows and may cancel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event

from pymln.support.threads import core_count

Check = Callable[[float], None]  # takes the share done, and may raise to cancel
_SECONDS_BETWEEN_CHECKS = 0.2


class OverBudget(Exception):
    """A search whose cost could only be estimated has run far over the estimate, and past the work allowed."""


def no_check(share: float) -> None:
    pass


def run_watched(jobs: Sequence[Iterator[float]], check: Check) -> None:
    """Exhaust the jobs, on all cores. Each yields often, with the share of itself that is done."""
    shares, cancelled = [0.0] * len(jobs), Event()

    def run(number: int) -> None:
        for share in jobs[number]:
            shares[number] = share
            if cancelled.is_set():
                return

    check(0.0)
    with ThreadPoolExecutor(core_count()) as pool:
        try:
            pending = {pool.submit(run, number) for number in range(len(jobs))}
            while pending:
                finished, pending = wait(pending, _SECONDS_BETWEEN_CHECKS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                check(sum(shares) / len(jobs))
        finally:
            cancelled.set()
