"""A join that gives up once it has made too many rows.

Estimates would miss a path through a hub, which makes many rows on the way and few at the end.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from pymln.grounding.relations.join import Condition, Frame, Join, Test


class _TooManyRows(Exception):
    pass


class BoundedJoin:
    def __init__(self, conditions: list[Condition], sizes: Mapping[str, int], keep: Collection[str]) -> None:
        meters = [Test([name], self._count_rows) for name in sizes]  # each runs as soon as its variable is bound
        self._join, self._keep = Join([*meters, *conditions], sizes, keep), keep
        self._last: Frame | None = None
        self._most_rows = self.rows_made = 0.0

    def run(self, most_rows: float) -> Frame | None:
        """All the rows, with their weights; or None if its steps together make more than `most_rows`."""
        self._most_rows = most_rows
        try:
            return Frame.join(list(self._join.frames()), self._keep)
        except _TooManyRows:
            return None

    def _count_rows(self, frame: Frame) -> np.ndarray:
        if frame is not self._last:  # one step may bind several variables
            self._last, self.rows_made = frame, self.rows_made + frame.size
        if self.rows_made > self._most_rows:
            raise _TooManyRows
        return np.ones(frame.size, bool)
