"""The joint values of some variables, listed for each profile of evidence that allows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pymln.inference.lifted.allowance import Allowance
from pymln.inference.lifted.theory.vocabulary import Variable

_WORK_PER_VALUE = 10


class Rows(NamedTuple):
    team: np.ndarray  # int[row], sorted
    profile: np.ndarray  # int[row]: one of that team's
    values: Mapping[Variable, np.ndarray]  # int[row] for each

    @property
    def size(self) -> int:
        return len(self.team)

    @staticmethod
    def of(variables: Iterable[Variable], allowance: Allowance, profiles: Sequence[int] = (0,)) -> Rows:
        """A team for each of `profiles`. The last variable changes fastest."""
        rows = Rows(np.arange(len(profiles)), np.array(profiles), {})
        for variable in variables:
            rows = rows.extended(variable, variable.allowed[rows.profile], allowance)
        return rows

    def extended(self, variable: Variable, allowed: np.ndarray, allowance: Allowance) -> Rows:
        """`allowed` is bool[row, value]."""
        allowance.spend_on_array(int(allowed.sum()) * (len(self.values) + 1), _WORK_PER_VALUE)
        parent, value = np.nonzero(allowed)
        rows = self.select(parent)
        return rows._replace(values={**rows.values, variable: value})

    def select(self, chosen: np.ndarray) -> Rows:
        values = {variable: value[chosen] for variable, value in self.values.items()}
        return Rows(self.team[chosen], self.profile[chosen], values)

    def unmarked(self) -> np.ndarray:
        """For each row, the one that has its marks false. The marks must be the last variables."""
        n_marks = sum(variable.is_mark for variable in self.values)
        return np.arange(self.size) | (2**n_marks - 1)


ONE_ROW = Rows(np.zeros(1, int), np.zeros(1, int), {})
