"""Variables of one site that clauses link, summed out for each context in which they can be."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from pymln.inference.lifted.allowance import Allowance, Unliftable
from pymln.inference.lifted.arrays import Precise, alike, exp_or_trace, sums_by
from pymln.inference.lifted.rows import ONE_ROW, Rows
from pymln.inference.lifted.theory.instances import Instance, Reference, Role
from pymln.inference.lifted.theory.vocabulary import Variable

HUB_AXIS, FIRST_AXIS, OWN_AXIS = 0, 1, 3  # SECOND's follows FIRST's
_WORK_PER_STEP, _WORK_PER_ENTRY, _WORK_PER_CLAUSE_ENTRY = 30_000, 300, 20
_FAINTEST, _MOST_NEGATIVE = 1e-15, -100  # weights of an existential. At 0, its mark could not count its groundings


class Mark(NamedTuple):
    log_weight: float
    sign: int
    violations: float  # of the existential, for each mark that is true

    @staticmethod
    def of(instance: Instance, theta: np.ndarray) -> Mark:
        if instance.role is Role.HARD_MARK:
            return Mark(0.0, -1, 0.0)
        weight = Precise(theta[instance.parameter] * instance.scale)
        if weight < _MOST_NEGATIVE:
            raise Unliftable("the weight of an existential is too negative")
        weight = Precise(_FAINTEST) if abs(weight) < _FAINTEST else weight
        signed = np.expm1(-weight)
        return Mark(np.log(abs(signed)), int(np.sign(signed)), np.exp(-weight) / signed)


class Weighed(NamedTuple):
    """A group under some weights. Each array has the three axes of its contexts first."""

    log_total: np.ndarray  # less `offset`, so that it keeps its digits
    chances: np.ndarray  # of each of its own states
    offset: Precise


class Group:
    """The contexts are the hub's states x FIRST's rows x SECOND's rows. Of those that are alike, it keeps one."""

    def __init__(
        self, axes: Sequence[Rows], variables: list[Variable], instances: list[Instance], allowance: Allowance
    ) -> None:
        self.variables, self.instances, own = variables, instances, ONE_ROW
        for variable in variables:
            own = own.extended(variable, np.tile(variable.allowed.any(axis=0), (own.size, 1)), allowance)
        self._axes, self._kept_as = [*axes, own], list[np.ndarray]()
        for axis, rows in enumerate(axes):
            keys = self._keys(axis)
            allowance.spend(_WORK_PER_STEP + _WORK_PER_CLAUSE_ENTRY * rows.size * len(keys))
            examples, kept_as = alike(keys, rows.size if keys else 1)
            self._axes[axis] = rows.select(examples)
            self._kept_as.append(kept_as)
        shape = tuple(rows.size for rows in self._axes)
        work_per_entry = _WORK_PER_ENTRY + _WORK_PER_CLAUSE_ENTRY * len(instances)
        allowance.spend_on_array(prod(shape), work_per_entry)
        self.work = prod(shape) * work_per_entry + _WORK_PER_STEP * (2 + len(instances))
        self._violated = list(map(self._where_false, instances))
        self._is_possible = self._where_possible(shape)

    def _axis_of(self, literal: Reference) -> int:
        if literal.variable in self._axes[OWN_AXIS].values:
            return OWN_AXIS
        return FIRST_AXIS + literal.side if literal.variable.site else HUB_AXIS

    def _keys(self, axis: int) -> list[np.ndarray]:
        """What tells the rows of an axis apart, for this group."""
        rows = self._axes[axis]
        literals = (literal for instance in self.instances for literal in instance.literals)
        read = dict.fromkeys(literal.variable for literal in literals if self._axis_of(literal) == axis)
        has_evidence = any(len(each.state) > 1 for each in self.variables) or any(x.waived for x in self.instances)
        return [rows.values[variable] for variable in read] + [rows.team] * (has_evidence and axis != HUB_AXIS)

    def _where_false(self, instance: Instance) -> np.ndarray:
        is_false = np.ones((1, 1, 1, 1), bool)
        for literal in instance.literals:
            is_false = is_false & ~self.truth(literal)
        if not instance.waived:
            return is_false
        is_waived = np.ones((1, 1, 1, 1), bool)
        for axis, is_broken in enumerate(instance.waived, FIRST_AXIS):
            is_waived = is_waived & _along(axis, is_broken[self._axes[axis].profile])
        return is_false & ~is_waived

    def truth(self, literal: Reference) -> np.ndarray:
        axis = self._axis_of(literal)
        return truth_along(axis, self._axes[axis], literal)

    def _where_possible(self, shape: tuple[int, ...]) -> np.ndarray:
        is_possible = np.ones(shape, bool)
        for variable, values in self._axes[OWN_AXIS].values.items():
            if len(variable.state) > 1:
                is_possible &= variable.allowed[self._axes[FIRST_AXIS].profile][None, :, None, values]
        for instance, violated in zip(self.instances, self._violated):
            if instance.role is Role.HARD:
                is_possible &= ~violated
        return is_possible

    def weighed(self, theta: np.ndarray) -> Weighed:
        """A grounding that is false costs its weight, and one that is true costs nothing."""
        logs, offset = np.where(self._is_possible, Precise(0), -np.inf), Precise(0)
        for instance, violated in zip(self.instances, self._violated):
            if instance.role is Role.SOFT:
                weight = Precise(theta[instance.parameter] * instance.scale)
                logs -= abs(weight) * (violated == (weight > 0))
                offset -= np.minimum(weight, 0)
            elif instance.is_mark:
                logs += Mark.of(instance, theta).log_weight * violated
        log_total = np.logaddexp.reduce(logs, axis=OWN_AXIS, keepdims=True)
        chances = exp_or_trace(logs - np.where(log_total > -np.inf, log_total, 0))
        return Weighed(log_total[..., 0], chances, offset)

    def spread(self, table: np.ndarray) -> np.ndarray:
        """From the contexts that it keeps to all. An axis that does not matter keeps a length of 1."""
        return table[np.ix_(*self._kept_as)]

    def add_violations(self, weighed: Weighed, mass: np.ndarray, theta: np.ndarray, totals: np.ndarray) -> None:
        """Adds the expected false groundings, where `mass` is the expected number of sites in each context."""
        for axis, kept_as in enumerate(self._kept_as):
            if len(kept_as) == 1:
                mass = mass.sum(axis, keepdims=True)
            else:
                order = np.argsort(kept_as)
                mass = sums_by(kept_as[order], mass.take(order, axis), axis)
        joint = mass[..., None] * weighed.chances
        for instance, violated in zip(self.instances, self._violated):
            if instance.role is not Role.HARD:
                each = 1 if instance.role is Role.SOFT else Mark.of(instance, theta).violations
                totals[instance.parameter] += instance.scale * each * (joint * violated).sum()


def truth_along(axis: int, rows: Rows, literal: Reference) -> np.ndarray:
    return _along(axis, (rows.values[literal.variable] == literal.atom) == literal.positive)


def _along(axis: int, values: np.ndarray) -> np.ndarray:
    return values.reshape([-1 if each == axis else 1 for each in range(OWN_AXIS + 1)])
