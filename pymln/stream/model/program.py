"""The declarations and formulas generated for a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from pymln.stream.features.attributes import Attribute
from pymln.stream.features.recent_rows import SHARE_PREDICATES
from pymln.stream.features.scales import Scale
from pymln.stream.features.schema import VIEW_SUFFIXES, Schema
from pymln.stream.model.knowledge import ROW, KnowledgeFile, predicates_in

PAIRED_ATTRIBUTES = 10
MAX_PAIR_WEIGHTS = 50_000
_TYPICAL_COARSE_BINS = 12


class View(NamedTuple):
    """An evidence predicate that is computed from one attribute."""

    attribute: int
    suffix: str  # "" for the value itself, or one of VIEW_SUFFIXES
    value_type: str  # "" if the predicate is real-valued


class Program(NamedTuple):
    text: str
    views: dict[str, View]
    class_type: str
    detailed: frozenset[str]  # the formulas over bins and pairs, which a quick learner does without


def write_program(
    schema: Schema, scales: Sequence[Scale | None], ranking: Sequence[int], model: str, knowledge: KnowledgeFile
) -> Program:
    """A real attribute gets its formulas once it has a scale, and a nominal one once it has a value."""
    target = schema.target.name
    ready = [at for at, a in enumerate(schema.attributes) if (scales[at] if a.is_real else a.values)]
    nominal = [schema.attributes[at].name for at in ready if not schema.attributes[at].is_real]
    real = [schema.attributes[at].name for at in ready if schema.attributes[at].is_real]
    ranked = {schema.attributes[at].name for at in ranking}
    binned = [name for name in real if name in ranked or model == "plain"]
    suffixes = {"plain": ["_bin"], "hybrid": [], "default": ["_coarse", "_fine"]}[model]
    simple = [f"{target}(o, +c)", *(f"{name}(o, +u) => {target}(o, +c)" for name in nominal)]
    detailed = [f"{name}{suffix}(o, +u) => {target}(o, +c)" for name in binned for suffix in suffixes]
    if model != "plain":
        simple += [f"{target}(o, +c) * {name}_z(o)" for name in real]
    if model == "default":
        simple += [f"{target}(o, c) * (3 * {name}(o, c))" for name in SHARE_PREDICATES]
        paired = sorted(set(ranking[:PAIRED_ATTRIBUTES]).intersection(ready))
        detailed += _pair_formulas([schema.attributes[at] for at in paired], schema.target)
    mentioned = knowledge.words | predicates_in(" ".join(simple + detailed))
    views = {name: view for name, view in _views(schema, knowledge) if name in mentioned}
    class_type = knowledge.value_types.get(target, f"{target}_value").rstrip("!")
    declarations = [
        f"{target}({ROW}, {class_type}!)",
        *(f"{name}({ROW}, {view.value_type})" if view.value_type else f"{name}({ROW})" for name, view in views.items()),
        *(f"{name}({ROW}, {class_type})" for name in SHARE_PREDICATES if model == "default"),
    ]
    return Program("\n".join([*declarations, "", *simple, *detailed, ""]), views, class_type, frozenset(detailed))


def _views(schema: Schema, knowledge: KnowledgeFile) -> Iterator[tuple[str, View]]:
    for index, attribute in enumerate(schema.attributes):
        for suffix in ("", *VIEW_SUFFIXES) if attribute.is_real else ("",):
            name = attribute.name + suffix
            usual = "" if attribute.is_real and suffix in ("", "_z") else f"{name}_value"
            yield name, View(index, suffix, knowledge.value_types.get(name, usual))


def _pair_formulas(attributes: list[Attribute], target: Attribute) -> Iterator[str]:
    sides = [(f"{a.name}_coarse", _TYPICAL_COARSE_BINS) if a.is_real else (a.name, len(a.values)) for a in attributes]
    for (first, first_size), (second, second_size) in combinations(sides, 2):
        if first_size * second_size * len(target.values) <= MAX_PAIR_WEIGHTS:
            yield f"{first}(o, +u) ^ {second}(o, +w) => {target.name}(o, +c)"
