"""What a printed or saved model says beside the engine's own formulas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pymln.logic.constants import constant
from pymln.logic.model import Model
from pymln.stream.features.attributes import Attribute
from pymln.stream.features.scales import Scale
from pymln.stream.features.schema import CONJUNCTION_PREDICATE, Schema
from pymln.stream.model.conjunctions import Condition, Conjunctions
from pymln.stream.model.program import CONJUNCTION_TYPE


def legend(schema: Schema, scales: Sequence[Scale | None], model: str) -> Iterator[str]:
    """Comments that say how raw values become evidence."""
    for attribute, scale in zip(schema.attributes, scales):
        if scale and model == "plain":
            yield f"// {attribute.name}_bin: bins 2, 3, ... start at {', '.join(map(repr, scale.edges.tolist()))}"
        elif scale:
            yield f"// {attribute.name}_z: mean {scale.mean!r}, standard deviation {scale.deviation!r}"
        elif attribute.reading == "ties":
            yield f"// {attribute.name}: the number of equal pairs among {', '.join(attribute.members)}"


def without_conjunctions(model: Model) -> Model:
    """Without the one formula that stands for them, as `conjunction_lines` spells them out."""
    return replace(
        model,
        predicates={name: each for name, each in model.predicates.items() if name != CONJUNCTION_PREDICATE},
        constants={kind: names for kind, names in model.constants.items() if kind != CONJUNCTION_TYPE},
        rules=[rule for rule in model.rules if CONJUNCTION_PREDICATE not in rule.predicates()],
    )


def conjunction_lines(
    conjunctions: Conjunctions, weights: np.ndarray, schema: Schema, scales: Sequence[Scale | None]
) -> Iterator[str]:
    """The most useful first, each under a comment in the table's own units. `weights` is float64[slot, class]."""
    attributes = schema.attributes
    for slot, conjunction in sorted(conjunctions.found.items(), key=lambda item: -item[1].benefit):
        in_units = [
            _in_units(each, attributes[each.attribute], scales[each.attribute]) for each in conjunction.conditions
        ]
        body = " ^ ".join(_literal(each, attributes[each.attribute]) for each in conjunction.conditions)
        yield f"\n// Found: {' and '.join(in_units)}"
        for label, weight in zip(schema.target.values, weights[slot]):
            yield f"{weight:.6f}  {body} => {schema.target.name}(o, {constant(label)})"


def _literal(condition: Condition, attribute: Attribute) -> str:
    if attribute.is_real:
        return f"{attribute.name}_z(o) {condition.sign} {np.format_float_positional(condition.value, trim='-')}"
    negation = "!" if condition.sign == "!=" else ""
    return f"{negation}{attribute.name}(o, {_constant(condition, attribute)})"


def _in_units(condition: Condition, attribute: Attribute, scale: Scale | None) -> str:
    value = f"{scale.value_at(condition.value):.4g}" if scale else _constant(condition, attribute)
    return f"{attribute.name} {condition.sign} {value}"


def _constant(condition: Condition, attribute: Attribute) -> str:
    return constant(list(attribute.values)[int(condition.value)])
