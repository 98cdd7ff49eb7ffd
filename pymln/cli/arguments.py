"""Reading a command line by the table of flags, with Alchemy's conventions."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from pymln.cli.flags import ACCEPTED, ACTS, FLAGS, NAMES, REFUSED, SWITCH, TEXT, Flag
from pymln.learning.options import LearningOptions
from pymln.structure.options import StructureOptions
from pymln.support.errors import MLNError, suggestion
from pymln.support.settings import as_names

_ALLOWED = LearningOptions.allowed() | StructureOptions.allowed()
_NUMBER = re.compile(r"-[0-9.]")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MLNError(f"{self.prog}: {message}")


def _switch(word: str) -> bool:
    on, off = (
        any(full.startswith(word.lower()) for full in words)
        for words in (("true", "yes", "on", "1"), ("false", "no", "off", "0"))
    )
    if on == off:
        raise argparse.ArgumentTypeError(f"expected on or off, not {word!r}")
    return on


def _whole_number(word: str) -> int:
    """`1e6` is one too."""
    with suppress(ValueError):
        return int(word)
    with suppress(ValueError):
        if (number := float(word)).is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(f"expected a whole number, not {word!r}")


_READ_AS: dict[str, dict[str, Any]] = {  # by a flag's kind of value
    SWITCH: {"type": _switch, "nargs": "?", "const": True},
    NAMES: {"type": as_names, "action": "extend"},
    "N": {"type": _whole_number},
    "X": {"type": float},
}


def _how_to_read(flag: Flag) -> dict[str, Any]:
    """Keywords for argparse."""
    how = dict(_READ_AS.get(flag.value, {}))
    if flag.may_be_bare:
        how.update(nargs="?", const=[])
    if flag.repeats:
        how.update(action="append")
    return how


def flags_of(command: str, acts: Callable[[str], bool] = lambda name: True) -> list[Flag]:
    """Flags for which `acts` is false are only accepted, so that another command can take this one's arguments."""
    flags = (flag for flag in FLAGS if command in flag.commands)
    return [f if acts(f.name) or f.fate != ACTS else f._replace(fate=ACCEPTED, keyword="") for f in flags]


class Arguments:
    """The flags that were given, by name."""

    def __init__(self, command: str, about: str, flags: Sequence[Flag], words: Sequence[str]) -> None:
        self.command, self.flags = f"pymln {command}", {flag.name: flag for flag in flags}
        idle = " ".join(flag.name for flag in flags if flag.fate not in (ACTS, REFUSED))
        epilog = f"Accepted, with no effect: {idle}" if idle else None
        self._parser = _Parser(self.command, f"{self.command} FLAGS", about, epilog, argument_default=argparse.SUPPRESS)
        for flag in flags:
            self._parser.add_argument(
                flag.name,
                dest=flag.name,
                metavar="on|off" if flag.value == SWITCH else flag.value,
                help=flag.meaning.replace("%", "%%") if flag.fate == ACTS else argparse.SUPPRESS,
                **_how_to_read(flag),
            )
        self.given: dict[str, Any] = vars(self._parser.parse_args(self._with_values_attached(words)))
        for name, value in self.given.items():
            if self.flags[name].fate == REFUSED and value:
                raise MLNError(f"{self.command}: {name} is refused. {self.flags[name].meaning}")

    def _with_values_attached(self, words: Sequence[str]) -> list[str]:
        """argparse would take a flag's prefix for the flag, and a value that starts with a dash for a flag."""
        joined: list[str] = []
        for word in words:
            previous = self.flags.get(joined[-1]) if joined else None
            if previous and word.startswith("-") and (previous.value == TEXT or _NUMBER.match(word)):
                joined[-1] += f"={word}"
            elif word.startswith("-") and word not in self.flags and word not in ("-h", "--help"):
                raise MLNError(f"{self.command}: unknown flag {word}{suggestion(word, self.flags)}")
            else:
                joined.append(word)
        return joined

    def get(self, name: str, default: Any = None) -> Any:
        return self.given.get(name, default)

    def need(self, *names: str) -> Any:
        """The value of the first of these flags, at least one of which must be there."""
        if not any(map(self.get, names)):
            raise MLNError(f"{self.command}: {' or '.join(names)} is needed: {self.flags[names[0]].meaning}")
        return self.get(names[0])

    def keywords(self) -> dict[str, Any]:
        """What the flags mean to the Python API."""
        keywords: dict[str, Any] = {}
        for name, flag in self.flags.items():
            if not flag.keyword or (value := self.get(name)) is None or value is False:
                continue
            if flag.generative not in (None, keywords.get("generative", False)):
                continue
            if flag.unset_if and flag.unset_if(value):
                continue
            if flag.value == SWITCH:
                value = flag.sets
            elif flag.keyword in _ALLOWED:
                _ALLOWED[flag.keyword].check(f"{self.command}: {name}", value)
            if flag.unit != 1:
                value *= flag.unit
            if flag.adds:
                value += keywords.get(flag.keyword, 0)
            keywords[flag.keyword] = value
        return keywords
