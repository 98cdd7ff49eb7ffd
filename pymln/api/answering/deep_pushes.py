"""For an explanation: how likely the groundings of a deep whole rule are to hold, if one variable is set by hand."""

from __future__ import annotations

from functools import partial

import numpy as np

from pymln.api.answering.basis import closed_predicates
from pymln.api.answering.formula_solver import FormulaSolver
from pymln.api.answering.skeleton import Skeleton, naming_contradictions
from pymln.grounding.networks.network import ALWAYS, NEVER
from pymln.grounding.networks.normalise import translate
from pymln.grounding.queries.circuits import Draft
from pymln.grounding.queries.deep_rules import DeepGroundings
from pymln.inference.options import Options


def chances_with_each_value(
    skeleton: Skeleton, groundings: DeepGroundings, block: range, theta: np.ndarray, options: Options
) -> dict[int, np.ndarray]:
    """By the atom of the `block` that is made true, or -1 for a Boolean made false. The other atoms keep their law."""
    grounding, draft, chances = skeleton.grounding, Draft(), {}
    outputs = groundings.outputs(draft, set(closed_predicates(skeleton.problem)))
    literal_of, weights = skeleton.stated_atoms.translation_to(grounding.atoms), grounding.counts.weights(theta)
    for true_atom in block if len(block) > 1 else (block[0], -1):
        literal_of[block] = np.where(np.array(block) == true_atom, ALWAYS, NEVER)
        circuit, literals = draft.simplified(grounding.network, partial(translate, literal_of=literal_of), outputs)
        solver = FormulaSolver(grounding.network, lambda: skeleton.mentions, circuit, literals)
        with naming_contradictions(grounding):
            chances[true_atom] = solver.beliefs(weights, options).mean
    return chances
