"""The one check of options' values, and dataclasses of options that apply it to themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from pymln.support.errors import MLNError, suggestion


class Allowed(NamedTuple):
    """The values that an option takes: one of the strings in `kind`, or a `kind` from `low` to `high`."""

    kind: type | tuple[str, ...]
    low: float = -inf
    high: float = inf
    finite: bool = True

    def problem_with(self, value: Any) -> str | None:
        """The rest of a sentence that starts with the option's name, or None if the value is allowed."""
        demand = self._unmet_demand(value)
        return demand and f"must be {demand}, not {repr(value) if isinstance(value, str) else value}"

    def check(self, name: str, value: Any) -> None:
        if problem := self.problem_with(value):
            raise MLNError(f"{name} {problem}")

    def _unmet_demand(self, value: Any) -> str | None:
        if isinstance(self.kind, tuple):
            return None if value in self.kind else f"one of {', '.join(map(repr, self.kind))}"
        if self.kind is bool:
            return None if value in (False, True) else "True or False"
        if self.kind not in (int, float):
            return None
        if self.kind is int and not isinstance(value, Integral):
            return "a whole number"
        is_number = isinstance(value, Real) and value == value
        if not is_number or (self.finite and value in (-inf, inf)):
            return "a finite number" if self.finite else "a number"
        if value < self.low:
            return f"at least {as_typed(self.low)}"
        if value > self.high:
            return f"at most {as_typed(self.high)}"
        return None


def setting(
    default: Any, kind: type | tuple[str, ...], low: float = -inf, high: float = inf, finite: bool = True
) -> Any:
    """A field of `Settings` that holds its default, or a value that is `Allowed`."""
    return field(default=default, metadata={"allowed": Allowed(kind, low, high, finite)})


def as_typed(number: float) -> str:
    """As a user would type it: an integer in full, and 1e-8 for 1e-08."""
    return str(number) if isinstance(number, int) else f"{number:g}".replace("e-0", "e-")


def as_names(names: str | Iterable[str]) -> list[str]:
    """A list of names, or one string of them with commas between."""
    return list(filter(None, map(str.strip, names.split(",")))) if isinstance(names, str) else list(names)


def _is_whole_float(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer()


@dataclass(frozen=True)
class Settings:
    """Checks the fields that were made by `setting`."""

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.metadata and value is not option.default:
                allowed = option.metadata["allowed"]
                if allowed.kind is int and _is_whole_float(value):  # as 3e9 is
                    object.__setattr__(self, option.name, value := int(value))
                allowed.check(option.name, value)

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        return {option.name: option.metadata["allowed"] for option in fields(cls) if option.metadata}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        names = [option.name for option in fields(cls)]
        if unknown := [name for name in keywords if name not in names]:
            raise TypeError(f"unknown option {unknown[0]}{suggestion(unknown[0], names)}")
        return cls(**keywords)
