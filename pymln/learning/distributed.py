"""Learning on a Dask cluster: workers ground and keep the databases, and only weights and statistics travel."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from logging.handlers import BufferingHandler
from operator import attrgetter
from typing import Any

import numpy as np

from pymln.learning.likelihood import Likelihood
from pymln.learning.objective import Answer, LossAtPoint, Sum, hessian_product
from pymln.learning.training import Training, likelihood
from pymln.support.dask_client import submit
from pymln.support.shell import log


class _Held:
    """A shard's objective, with what the last task found.

    It tells Dask how much it weighs, so that tasks go to it and not it to them.
    """

    def __init__(self, objective: Likelihood, found: Any) -> None:
        self.objective, self.found = objective, found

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
    return _Held(*with_warnings(partial(likelihood, shard, number)))


def _change(method: Callable[..., Any], held: _Held, undo: bool, theta: np.ndarray) -> _Held:
    """Works on a copy of the chains, so that Dask can replay it."""
    objective = held.objective.fork()
    if undo:
        objective.undo()
    return _Held(objective, method(objective, theta))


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

    def _change_all(self, method: Callable[..., Any], theta: np.ndarray) -> list[Any]:
        task, steps = partial(_change, method), zip(self.held, self._places)
        self.held = [submit(self.client, task, each, self._undo, theta[place]) for each, place in steps]
        self._undo = False
        return self.held

    def ask(self, question: Callable[[Any, np.ndarray], Answer], theta: np.ndarray) -> list[Answer]:
        return self._ask(self.held, partial(_answer, question), theta)

    def at(self, theta: np.ndarray, effort: int = 1) -> LossAtPoint:
        held = self._change_all(partial(Likelihood.at, effort=effort), theta)
        points = self._ask(held, _statistics)
        return self._add(points, lambda is_true, vector: self._ask(held, partial(_times_hessian, is_true), vector))

    def undo(self) -> None:
        self._undo = True

    def challenge(self, theta: np.ndarray, thorough: bool) -> bool:
        held = self._change_all(partial(Likelihood.challenge, thorough=thorough), theta)
        return any(self._ask(held, attrgetter("found")))


def _describe(held: _Held) -> tuple:
    return held.objective.parameters, held.objective.largest_count, held.objective.n_groundings, held.found


def _answer(question: Callable[[Likelihood, np.ndarray], Answer], held: _Held, theta: np.ndarray) -> Answer:
    return question(held.objective, theta)


def _statistics(held: _Held) -> LossAtPoint:
    """Without the samples, which stay on the worker."""
    point: LossAtPoint = held.found
    return point._replace(times_hessian=np.zeros_like, times_true_hessian=point.times_true_hessian and np.zeros_like)


def _times_hessian(is_true: bool, held: _Held, vector: np.ndarray) -> np.ndarray:
    return hessian_product(held.found, is_true, vector)
