"""Counting the bindings of a join without listing them, by summing out variables before the others multiply them.

A variable whose conditions all lie within one relation can be summed out in one pass over that relation, which
leaves a smaller relation with weights. Source: Yannakakis, "Algorithms for acyclic database schemes", 1981.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from math import prod
from typing import TypeVar

import numpy as np

from pymln.grounding.relations.indexing import Lookup, Relation
from pymln.grounding.relations.join import Argument, Condition, Frame, Join, Match, Test

Renaming = Mapping[str, Argument]
Outcome = TypeVar("Outcome")


def renamed_args(args: Sequence[Argument], renaming: Renaming) -> tuple[Argument, ...]:
    return tuple(renaming.get(arg, arg) if isinstance(arg, str) else arg for arg in args)


def with_old_names(frame: Frame, renaming: Renaming, names: Collection[str]) -> Frame:
    """The frame of a renamed join, with these columns as they were called before."""
    columns = frame.arrays(renamed_args([*names], renaming))
    return frame._replace(columns=frame.columns | dict(zip(names, columns)))


def renamed(condition: Condition, renaming: Renaming) -> Condition:
    """With some variables replaced by others, or by constants."""
    if renaming.keys().isdisjoint(condition.variables):
        return condition
    if isinstance(condition, Match):
        return Match(condition.relation, renamed_args(condition.args, renaming), condition.row, condition.weight)
    old = list(condition.variables)
    new = renamed_args(old, renaming)

    def reading(function: Callable[[Frame], Outcome], names: Collection[str]) -> Callable[[Frame], Outcome]:
        return lambda frame: function(with_old_names(frame, renaming, names))

    solvers = {
        now: reading(condition.solvers[name], set(old) - {name})
        for name, now in zip(old, new)
        if name in condition.solvers and isinstance(now, str) and new.count(now) == 1
    }
    return Test([name for name in new if isinstance(name, str)], reading(condition.holds, old), solvers)


def _within_one_match(variables: Collection[str], conditions: Collection[Condition]) -> bool:
    needed = set(variables)
    return not needed or any(isinstance(c, Match) and needed.issubset(c.variables) for c in conditions)


def summed_join(conditions: list[Condition], sizes: Mapping[str, int], keep: Collection[str]) -> tuple[Join, float]:
    """A join whose rows' weights, times the number returned, count the bindings that agree with them at `keep`."""
    used = {*keep, *(name for condition in conditions for name in condition.variables)}
    repeats = prod(float(size) for name, size in sizes.items() if name not in used)
    while ear := _ear(conditions, keep):
        conditions = [condition for condition in conditions if condition not in ear]
        conditions.append(_summed_out(ear, sizes, {*keep, *(name for c in conditions for name in c.variables)}))
    used = {*keep, *(name for condition in conditions for name in condition.variables)}
    return Join(conditions, {name: size for name, size in sizes.items() if name in used}, keep), repeats


def signed_joins(
    conditions: list[Condition], sizes: Mapping[str, int], keep: Collection[str]
) -> Iterator[tuple[Join, float]]:
    """Like `summed_join`, in parts that add up. "All but a few pairs" is counted as all pairs, less the few."""
    for denial in (condition for condition in conditions if isinstance(condition, Test)):
        if denial.denies and len(set(denial.variables)) > 1 and not _within_one_match(denial.variables, conditions):
            others = [condition for condition in conditions if condition is not denial]
            yield from signed_joins(others, sizes, keep)
            yield from ((join, -times) for join, times in signed_joins([*others, denial.denies], sizes, keep))
            return
    yield summed_join(conditions, sizes, keep)


def _ear(conditions: list[Condition], keep: Collection[str]) -> list[Condition]:
    """The conditions on some variable that can be summed out first, if there is one."""
    for name in dict.fromkeys(name for condition in conditions for name in condition.variables if name not in keep):
        own = [condition for condition in conditions if name in condition.variables]
        numbers_rows = any(isinstance(condition, Match) and condition.row for condition in own)
        variables = {other for condition in own for other in condition.variables}
        if len(own) < len(conditions) and not numbers_rows and _within_one_match(variables, own):
            return own
    return []


def _summed_out(conditions: list[Condition], sizes: Mapping[str, int], needed: Collection[str]) -> Match:
    own_sizes = {name: sizes[name] for condition in conditions for name in condition.variables}
    left = tuple(name for name in own_sizes if name in needed)
    frames, shape = list(Join(conditions, own_sizes, left).frames()), [sizes[name] for name in left]
    frame = Frame.join(frames, left)
    if len(frames) > 1:  # each batch was summed by itself
        lookup = Lookup(frame.of(left), shape, frame.size)
        frame = frame._replace(weight=np.bincount(lookup.same, frame.weight, frame.size)).take(lookup.representatives())
    return Match(Relation([frame.columns[name] for name in left], shape, frame.size), left, weight=frame.weight)
