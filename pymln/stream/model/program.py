"""The declarations and formulas generated for a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from pymln.stream.features.attributes import Attribute
from pymln.stream.features.recent_rows import LOG_SHARE_PREDICATES, SHARE_PREDICATES
from pymln.stream.features.scales import Scale
from pymln.stream.features.schema import CONJUNCTION_PREDICATE, VIEW_SUFFIXES, Schema
from pymln.stream.model.knowledge import ROW, KnowledgeFile
from pymln.stream.online.ensemble import Detail

CONJUNCTION_TYPE = "conjunction_number"
MAX_PAIR_WEIGHTS = 50_000
_TYPICAL_COARSE_BINS = 12
_SHARE_FACTOR = 3
_FIRST_LOG_WEIGHT = 0.5  # so that, before any learning, the two forests' shares multiply to the prediction


class View(NamedTuple):
    """An evidence predicate that is computed from one attribute."""

    attribute: int
    suffix: str  # "" for the value itself, or one of VIEW_SUFFIXES
    value_type: str  # "" if the predicate is real-valued


class Formula(NamedTuple):
    text: str
    reads: tuple[str, ...]  # its evidence predicates, in order
    detail: Detail
    factor: float = 1.0  # by which it multiplies a real value


class Program(NamedTuple):
    text: str
    views: dict[str, View]
    class_type: str
    formulas: list[Formula]


def write_program(
    schema: Schema,
    scales: Sequence[Scale | None],
    ranking: Sequence[int],
    paired: Sequence[int],
    model: str,
    knowledge: KnowledgeFile,
) -> Program:
    """A real attribute gets its formulas once it has a scale, and a nominal one once it has a value."""
    target = schema.target.name
    ready = {at: a for at, a in enumerate(schema.attributes) if (scales[at] if a.is_real else a.values)}
    real = {at: attribute.name for at, attribute in ready.items() if attribute.is_real}
    binned = [name for at, name in real.items() if at in ranking or model == "plain"]
    suffixes = {"plain": ["_bin"], "hybrid": [], "default": ["_coarse", "_fine"]}[model]
    formulas = [Formula(f"{target}(o, +c)", (), Detail.SIMPLE)]
    formulas += [implication(target, Detail.SIMPLE, a.name) for a in ready.values() if not a.is_real]
    if model != "plain":
        formulas += [Formula(f"{target}(o, +c) * {name}_z(o)", (f"{name}_z",), Detail.SIMPLE) for name in real.values()]
    formulas += [implication(target, Detail.FINE, name + suffix) for name in binned for suffix in suffixes]
    if model == "default":
        formulas += _pair_formulas([ready[at] for at in sorted(paired) if at in ready], schema.target)
        formulas += [*_share_formulas(target), conjunction_formula(target)]

    read = dict.fromkeys(name for formula in formulas for name in formula.reads)
    views = {name: view for name, view in _views(schema, knowledge) if name in read or name in knowledge.words}
    class_type = knowledge.value_types.get(target, f"{target}_value").rstrip("!")
    types = {target: f"{class_type}!"} | {name: view.value_type for name, view in views.items()}
    types |= {name: class_type for name in SHARE_PREDICATES + LOG_SHARE_PREDICATES if model == "default"}
    if CONJUNCTION_PREDICATE in read:
        types[CONJUNCTION_PREDICATE] = CONJUNCTION_TYPE
    declarations = [f"{name}({ROW}, {kind})" if kind else f"{name}({ROW})" for name, kind in types.items()]
    text = "\n".join([*declarations, "", *(formula.text for formula in formulas), ""])
    return Program(text, views, class_type, formulas)


def implication(target: str, detail: Detail, *predicates: str) -> Formula:
    conditions = " ^ ".join(f"{name}(o, +{variable})" for name, variable in zip(predicates, "uw"))
    return Formula(f"{conditions} => {target}(o, +c)", predicates, detail)


def conjunction_formula(target: str) -> Formula:
    """It stands for all the conjunctions found, so that they are grounded in one join and change no text."""
    return implication(target, Detail.FINE, CONJUNCTION_PREDICATE)


def _share_formulas(target: str) -> Iterator[Formula]:
    for name in SHARE_PREDICATES:
        yield Formula(f"{target}(o, c) * ({_SHARE_FACTOR} * {name}(o, c))", (name,), Detail.SHARED, _SHARE_FACTOR)
    for name in LOG_SHARE_PREDICATES:
        yield Formula(f"{_FIRST_LOG_WEIGHT} {target}(o, c) * {name}(o, c)", (name,), Detail.SHARED)


def _views(schema: Schema, knowledge: KnowledgeFile) -> Iterator[tuple[str, View]]:
    for index, attribute in enumerate(schema.attributes):
        for suffix in ("", *VIEW_SUFFIXES) if attribute.is_real else ("",):
            name = attribute.name + suffix
            usual = "" if attribute.is_real and suffix in ("", "_z") else f"{name}_value"
            yield name, View(index, suffix, knowledge.value_types.get(name, usual))


def _pair_formulas(attributes: list[Attribute], target: Attribute) -> Iterator[Formula]:
    sides = [(f"{a.name}_coarse", _TYPICAL_COARSE_BINS) if a.is_real else (a.name, len(a.values)) for a in attributes]
    for (first, first_size), (second, second_size) in combinations(sides, 2):
        if first_size * second_size * len(target.values) <= MAX_PAIR_WEIGHTS:
            yield implication(target.name, Detail.FINE, first, second)
