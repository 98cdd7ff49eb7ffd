"""Connecting to Dask. Tasks are pure, so Dask can rerun those of a lost worker and get the same results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from pymln.support.errors import MLNError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
_CONNECT_SECONDS = 10


@contextmanager
def client_for(scheduler: Any) -> Iterator[Any]:
    """`scheduler` is an address, a cluster, or a client, which is left open."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MLNError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        own = not isinstance(scheduler, Client)
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) if own else scheduler
    except (OSError, ValueError) as error:
        raise MLNError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    try:
        yield client
    except KilledWorker:
        raise MLNError("the same task killed several Dask workers; they probably ran out of memory") from None
    finally:
        if own:
            client.close()


def submit(client: Any, work: Callable[..., Any], *args: Any) -> Any:
    """Without hashing the arguments, which may be large."""
    return client.submit(work, *args, pure=False)


def on_cluster(scheduler: Any, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
    with client_for(scheduler) as client:
        # Inside a partial, Dask does not search a job's tuples for tasks of its own.
        return client.gather([submit(client, partial(work, job)) for job in jobs])
