"""Saving a ground network, with a table that says what each unknown atom has become in it."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from pymln.api.answering.skeleton import Skeleton
from pymln.api.exporting import uai, wcnf
from pymln.api.posing.question import Listings, Question, atom_names, literals_of
from pymln.grounding.networks.network import ALWAYS, NEVER
from pymln.logic.query import Pattern, Query
from pymln.support.errors import MLNError, Place
from pymln.support.files import PathLike, atomic_write, check_outputs

_ENCODERS = {".uai": uai.encode, ".wcnf": wcnf.encode}
_SETTLED = {ALWAYS: "true", NEVER: "false"}


def network_files(path: PathLike) -> list[str]:
    """The network's own, and that of its table of atoms."""
    name = os.fspath(path)
    if Path(name).suffix.lower() not in _ENCODERS:
        raise MLNError(f"the name of a network's file must end in {' or '.join(_ENCODERS)}", Place(name))
    return [name, f"{name}.atoms"]


def save_network(skeleton: Skeleton, theta: np.ndarray, path: PathLike) -> None:
    network_path, table_path = network_files(path)
    check_outputs([network_path, table_path], [])
    grounding, listings = skeleton.grounding, _unknown_atoms(skeleton)
    encode = _ENCODERS[Path(network_path).suffix.lower()]
    encoding = encode(grounding.network, grounding.counts.weights(theta), float((grounding.constant() * theta).sum()))
    with atomic_write(network_path) as network_file, atomic_write(table_path) as table_file:
        network_file.writelines(f"{line}\n" for line in encoding.lines)
        table_file.write(f"// {encoding.note}\n")
        for name, literal in zip(atom_names(skeleton.problem.evidence, listings), literals_of(listings).tolist()):
            table_file.write(f"{name} {_SETTLED.get(literal) or encoding.condition(literal)}\n")


def _unknown_atoms(skeleton: Skeleton) -> Listings:
    """Those that the evidence does not state, whether or not they are queried."""
    problem, grounding = skeleton.problem, skeleton.grounding
    knowledge = {**grounding.scope.knowledge, **problem.knowledge}
    patterns = [Pattern(name) for name, predicate in problem.model.predicates.items() if not predicate.is_derived]
    return Question(problem.evidence, Query(patterns), problem.question.order).listings(knowledge, grounding.atoms)
