"""The `pymln` command."""

from __future__ import annotations

import sys
from importlib import import_module

from pymln.support.errors import MLNError, suggestion
from pymln.support.shell import exit_code, leave

_COMMANDS = {
    "infer": ("commands:infer", "probabilities of query atoms, or the most probable world"),
    "learnwts": ("commands:learnwts", "learn a model's weights"),
    "learnstruct": ("commands:learnstruct", "find formulas in data, and learn their weights"),
    "complete": ("complete:main", "predict the missing triples of a knowledge graph"),
    "liftedinfer": ("lifted:main", "infer with the flags of Alchemy's liftedinfer, and print log Z"),
    "stream": ("stream:main", "predict and learn from a stream, chunk by chunk"),
    "check": ("commands:check", "validate a model and its evidence, and estimate the grounding"),
    "explain": ("commands:explain", "list the ground formulas that push an atom up or down"),
    "demo": ("demo:main", "learn and infer on a bundled model"),
}


def _dispatch(words: list[str]) -> None:
    name = words[0] if words else "--help"
    if name in ("-h", "--help", "help"):
        print("usage: pymln COMMAND FLAGS\n\nA Markov logic engine that reads Alchemy's files and flags.\n")
        print(*(f"  {command:13}{about}" for command, (_, about) in _COMMANDS.items()), sep="\n")
        print("\n`pymln COMMAND --help` lists a command's flags.")
    elif name == "--version":
        print("pymln", import_module("importlib.metadata").version("pymln"))
    elif name not in _COMMANDS:
        raise MLNError(f"pymln: unknown command {name}{suggestion(name, _COMMANDS)}")
    else:
        module, function = _COMMANDS[name][0].split(":")
        getattr(import_module(f"pymln.cli.{module}"), function)(words[1:])


def main(words: list[str]) -> int:
    return exit_code(lambda: _dispatch(words))


def run() -> None:
    leave(lambda: main(sys.argv[1:]))
