"""Learning on a Dask cluster: workers ground and keep the databases, and only weights and statistics travel."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np

from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import LossAtPoint, Sum
from pymln.learning.training import Training, likelihood
from pymln.support.dask_client import submit
from pymln.support.shell import log


class _Held:
    """Tells Dask how much a result weighs, so that tasks go to it and not it to them."""

    def __init__(self, objective: Likelihood, point: LossAtPoint | None = None, warnings: Sequence[str] = ()) -> None:
        self.objective, self.point, self.warnings = objective, point, warnings

    def __sizeof__(self) -> int:
        counts, clauses = self.objective.counts, self.objective.network.clauses
        return 2 * counts.value.nbytes + clauses.lits.nbytes + clauses.start.nbytes


def with_warnings(work: Callable[[], Any]) -> tuple[Any, list[str]]:
    """A worker's log is not the user's, so its warnings travel back with the result."""
    buffer = BufferingHandler(10_000)
    buffer.setLevel(logging.WARNING)
    log.addHandler(buffer)
    try:
        return work(), [record.getMessage() for record in buffer.buffer]
    finally:
        log.removeHandler(buffer)


def repeat_warnings(lists: Sequence[Sequence[str]]) -> None:
    for message in dict.fromkeys(message for messages in lists for message in messages):
        log.warning(message)


def _ground(shard: list[Training], number: int) -> _Held:
    objective, warnings = with_warnings(partial(likelihood, shard, number))
    return _Held(objective, warnings=warnings)


def _evaluate(held: _Held, undo: bool, theta: np.ndarray, effort: int) -> _Held:
    """Works on a copy of the chains, so that Dask can replay it."""
    objective = held.objective.fork()
    if undo:
        objective.undo()
    return _Held(objective, objective.at(theta, effort))


class RemoteSum(Sum):
    def __init__(self, client: Any, shards: Sequence[list[Training]]) -> None:
        self.client, self._undo = client, False
        self.held = [submit(client, partial(_ground, shard, number)) for number, shard in enumerate(shards)]
        *layout, warnings = zip(*self._ask(self.held, _describe))
        repeat_warnings(warnings)
        self._lay_out(*layout)

    def _ask(self, held: list[Any], question: Callable[..., Any], *vectors: np.ndarray) -> list[Any]:
        extras = (
            zip(*([vector[place] for place in self._places] for vector in vectors)) if vectors else [()] * len(held)
        )
        return self.client.gather([submit(self.client, question, each, *extra) for each, extra in zip(held, extras)])

    def at(self, theta: np.ndarray, effort: int = 1) -> LossAtPoint:
        steps = zip(self.held, self._places)
        held = [submit(self.client, _evaluate, each, self._undo, theta[place], effort) for each, place in steps]
        self.held, self._undo = held, False
        return self._add(self._ask(held, _statistics), lambda vector: self._ask(held, _times_hessian, vector))

    def undo(self) -> None:
        self._undo = True


def _describe(held: _Held) -> tuple:
    return held.objective.parameters, held.objective.largest_count, held.objective.n_groundings, held.warnings


def _statistics(held: _Held) -> LossAtPoint:
    assert held.point is not None
    return held.point._replace(times_hessian=np.zeros_like)


def _times_hessian(held: _Held, vector: np.ndarray) -> np.ndarray:
    assert held.point is not None
    return held.point.times_hessian(vector)
