"""Variables that pymln makes. Each kind has a mark in its name that no user's variable can have."""

from __future__ import annotations

from collections.abc import Mapping

_INTERNAL, _SLOT, _RENAMED = " ", "$", "#"


def internal_variable(label: str) -> str:
    """One that stands for nothing that the user wrote, such as a function's result, and so is never shown."""
    return _INTERNAL + label


def is_internal(variable: str) -> bool:
    return variable.startswith(_INTERNAL)


def constant_slot(index: int) -> str:
    """One that takes a constant's place, so that statements that differ only in their constants share a Rule."""
    return f"{_SLOT}{index}"


def is_constant_slot(variable: str) -> bool:
    return variable.startswith(_SLOT)


def renamed_apart(variable: str, number: int) -> str:
    """A quantified variable in one of the copies that the clause form makes of its scope."""
    return f"{variable}{_RENAMED}{number}"


def name_in_rule(variable: str) -> str:
    """The inverse of `renamed_apart`. Any other variable keeps its name."""
    return variable.partition(_RENAMED)[0]


def binding_text(binding: Mapping[str, str]) -> str:
    """` for x = Anna, y = Bob`, or nothing."""
    pairs = [f"{name_in_rule(name)} = {value}" for name, value in binding.items() if not is_constant_slot(name)]
    return f" for {', '.join(pairs)}" if pairs else ""
