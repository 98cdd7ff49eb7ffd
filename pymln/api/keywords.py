"""The keywords of the public methods, declared so that editors complete them and `help()` lists them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from pymln.learning.options import LearningOptions
from pymln.structure.options import StructureOptions

if TYPE_CHECKING:
    from pymln.api.mln import MLN

Names = str | Iterable[str]
Method = TypeVar("Method", bound=Callable[..., Any])


class SolvingKeywords(TypedDict, total=False):
    exact_width: int | None
    sampler: str | None
    precision: float
    max_steps: int | None
    min_steps: int
    min_burn_in: int
    max_seconds: float | None
    chains: int
    seed: int
    tolerance: float
    calm_iterations: int
    tries: int
    max_flips: int
    prove: bool
    lazy: bool
    memory: int | None
    scheduler: Any


class InferenceKeywords(SolvingKeywords, total=False):
    closed: Names
    open: Names
    query_evidence: bool


class LikelihoodKeywords(InferenceKeywords, total=False):
    with_em: bool
    per_database: Sequence[MLN]


class LearningKeywords(LikelihoodKeywords, total=False):
    generative: bool
    optimiser: str | None
    use_map: bool
    iterations: int | None
    time_limit: float | None
    min_gain: float | None
    learning_rate: float | None
    momentum: float
    per_weight_rates: bool
    prior: bool
    prior_mean: float | None
    prior_stddev: float | None
    unit_clauses: bool
    equal_predicates: bool


class StructureKeywords(TypedDict, total=False):
    max_formulas: int
    max_literals: int
    max_variables: int
    penalty: float
    min_weight: float
    beam_size: int
    from_empty: bool
    prior: bool
    prior_mean: float | None
    prior_stddev: float | None
    time_limit: float | None
    seed: int
    per_database: Sequence[MLN]


_OPTIONS = (*fields(LearningOptions), *fields(StructureOptions))
_DEFAULTS = {"closed": (), "open": (), "per_database": ()} | {option.name: option.default for option in _OPTIONS}


def listing(keywords: type) -> Callable[[Method], Method]:
    """Show these keywords and their defaults in a method's signature, in place of its `**options`."""

    def show(method: Method) -> Method:
        signature = inspect.signature(method)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        named = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS[name])
            for name in keywords.__annotations__
        ]
        setattr(method, "__signature__", signature.replace(parameters=own + named))  # noqa: B010
        return method

    return show
