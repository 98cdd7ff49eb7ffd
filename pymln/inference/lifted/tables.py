"""All the variables and clauses of one site, as a table of log-weights over the contexts in which it can be."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from pymln.inference.lifted.allowance import Allowance
from pymln.inference.lifted.arrays import Precise, sums_by
from pymln.inference.lifted.groups import FIRST_AXIS, HUB_AXIS, OWN_AXIS, Group, Mark, truth_along
from pymln.inference.lifted.rows import ONE_ROW, Rows
from pymln.inference.lifted.theory.instances import Instance, Reference
from pymln.inference.lifted.theory.linking import linked_parts
from pymln.inference.lifted.theory.vocabulary import Variable

_WORK_PER_CONTEXT = 30


class Table:
    """`axes` are the hub's states, and the rows of each stand-in. The site's other variables are summed out."""

    def __init__(
        self, axes: Sequence[Rows], variables: list[Variable], instances: list[Instance], allowance: Allowance
    ) -> None:
        self.axes = [*axes, ONE_ROW, ONE_ROW][:OWN_AXIS]
        self.rows, self.marks = axes[-1], [instance for instance in instances if instance.is_mark]
        own = [variable for variable in variables if variable not in self.rows.values]
        parts = linked_parts(own, instances)
        n_contexts = prod(rows.size for rows in axes)
        allowance.spend_on_array(n_contexts, _WORK_PER_CONTEXT * (1 + len(parts)))
        self.groups = [Group(self.axes, *part, allowance) for part in parts]
        self.work = sum(group.work + _WORK_PER_CONTEXT * n_contexts for group in self.groups)
        self.group_of = {variable: group for group in self.groups for variable in group.variables}


class WeighedTable:
    """Its arrays are [hub state, FIRST's row, SECOND's row]; the first axis has length 1 if the hub has no say."""

    def __init__(self, table: Table, theta: np.ndarray) -> None:
        self._table, self._theta = table, theta
        self._weighed = {group: group.weighed(theta) for group in table.groups}
        nothing = np.zeros((1, *(rows.size for rows in table.axes[FIRST_AXIS:])), Precise)
        self.log_weight = sum((group.spread(each.log_total) for group, each in self._weighed.items()), nothing)
        self.offset = sum(each.offset for each in self._weighed.values())  # is left out of every log-weight
        self.sign = np.ones(table.rows.size, int)  # for each of the site's own rows; a pair has no marks
        for instance in table.marks:
            (unmarked,) = instance.literals
            self.sign[table.rows.values[unmarked.variable] == unmarked.atom] *= Mark.of(instance, theta).sign

    def add_violations(self, mass: np.ndarray, totals: np.ndarray) -> None:
        """`mass` is the expected number of sites in each context."""
        for group, weighed in self._weighed.items():
            group.add_violations(weighed, mass, self._theta, totals)

    def expected_true(self, literal: Reference, mass: np.ndarray) -> np.ndarray:
        """[FIRST's team, SECOND's team]: the expected number of sites at which a literal of this site holds."""
        axes = self._table.axes
        if group := self._table.group_of.get(literal.variable):
            chance = group.spread((self._weighed[group].chances * group.truth(literal)).sum(axis=OWN_AXIS))
        else:
            axis = FIRST_AXIS if literal.variable.site else HUB_AXIS
            chance = truth_along(axis, axes[axis], literal)[..., 0]
        by_row = (mass * chance).sum(axis=HUB_AXIS)
        first, second = axes[FIRST_AXIS:]
        return sums_by(second.team, sums_by(first.team, by_row, axis=0))
