"""Splitting variables and clauses into parts that are independent, given all other variables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pymln.inference.lifted.arrays import linked_sets
from pymln.inference.lifted.theory.instances import Instance
from pymln.inference.lifted.theory.vocabulary import Variable


class Part(NamedTuple):
    variables: list[Variable]
    instances: list[Instance]


def linked_parts(
    variables: Sequence[Variable], instances: Sequence[Instance], ties: Iterable[Sequence[Variable]] = ()
) -> list[Part]:
    """`ties` are further sets of variables to keep together. Clauses with none of `variables` make one more part."""
    number = {variable: at for at, variable in enumerate(variables)}
    links = [[number[x.variable] for x in instance.literals if x.variable in number] for instance in instances]
    tied = [[number[variable] for variable in tie if variable in number] for tie in ties]
    part_of, count = linked_sets(len(variables), links + tied)
    parts = [Part([], []) for _ in range(count + 1)]
    for variable, part in zip(variables, part_of):
        parts[part].variables.append(variable)
    for instance, link in zip(instances, links):
        parts[part_of[link[0]] if link else count].instances.append(instance)
    return [part for part in parts if part.variables or part.instances]
