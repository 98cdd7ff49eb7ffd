"""Options as dataclasses that check their own values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from math import inf
from numbers import Integral, Real
from typing import Any, Self

from pymln.support.errors import MLNError, suggestion


def setting(default: Any, kind: type | tuple[str, ...], low: float = -inf, high: float = inf) -> Any:
    """A field that holds its default, one of the strings in `kind`, or a `kind` from `low` to `high`."""
    return field(default=default, metadata={"kind": kind, "low": low, "high": high})


def as_names(names: str | Iterable[str]) -> list[str]:
    """A list of names, or one string of them with commas between."""
    return list(filter(None, map(str.strip, names.split(",")))) if isinstance(names, str) else list(names)


def problem_with(value: Any, kind: type | tuple[str, ...], low: float, high: float) -> str | None:
    if isinstance(kind, tuple):
        return None if value in kind else f"must be one of {', '.join(kind)}"
    if kind is bool:
        return None if value in (False, True) else "must be True or False"
    if kind not in (int, float):
        return None
    is_number = isinstance(value, Integral if kind is int else Real)
    if not (is_number and -inf < value < inf):
        return "must be a whole number" if kind is int else "must be a finite number"
    return f"must be at least {low:g}" if value < low else f"must be at most {high:g}" if value > high else None


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if value is not option.default and (problem := problem_with(value, **option.metadata)):
                raise MLNError(f"{option.name} {problem}, not {value!r}")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        names = [option.name for option in fields(cls)]
        for name in keywords.keys() - names:
            raise TypeError(f"unknown option {name}{suggestion(name, names)}")
        return cls(**keywords)
