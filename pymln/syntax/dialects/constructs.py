"""What only a dialect has, by name: to refuse what pymln lacks, and to point to the flag that reads the rest."""

from __future__ import annotations

import re
from typing import NamedTuple

from pymln.support.errors import MLNError
from pymln.syntax.parsing import STRING, Snippet


class Construct(NamedTuple):
    dialect: str
    pattern: str  # is sought in a statement whose strings and comments are blanked out
    name: str
    is_read: bool = False


_IN_MODELS = [
    Construct("tuffy", r":-", "a Datalog rule (:-)"),
    Construct("tuffy", r":=", "a scoping rule (:=)"),
    Construct("tuffy", r"^\s*(?:FD|FUNCTIONAL DEPENDENCY)\s*:", "a functional dependency"),
    Construct("tuffy", r"^\s*@?\s*[a-z][\w-]*\s*:", "a weight read from a variable"),
    Construct("tuffy", r"^\s*\[\+?Label", "a label on a rule"),
    Construct("tuffy", r"^\s*(?:\*\*|\*?@\s*[A-Za-z])", "a declaration marked ** or @"),
    Construct("tuffy", r"\+[A-Za-z][\w-]*+\(", "+ before a predicate"),
    Construct("tuffy", r"^\s*\*\s*[\w-]+\s*\([^()]*\)\s*$", "* before a declaration", is_read=True),
    Construct("tuffy", r"^\s*@\s*[-+.0-9]", "@ before a weight", is_read=True),
    Construct("tuffy", r"^[^(]*\([^()]*\)\s*,.*=>|(?:,|\sv)\s*\[", "a rule with commas or [conditions]", is_read=True),
    Construct("tuffy", r"^\s*[\w-]+\((?:[^(),]*,)*\s*\w+ +\w+!?\s*[,)]", "a named argument", is_read=True),
    Construct("pracmln", r"(?<![\w?])\?[^\W\d]", "the PRAC grammar, with its ?variables"),
    Construct("pracmln", r"\bcount\(\s*[\w'-]+\(", "a count constraint"),
    Construct("pracmln", r"^\s*(?:P|R|SE)\([^(]*\(.*\)\s*=\s*[.0-9]", "a probability constraint"),
    Construct("pracmln", r"\w\|[\w|]++\(", "a group of predicates (p|q)"),
    Construct("pracmln", r"^\s*#fuzzy", "#fuzzy"),
    Construct("pracmln", r"^\s*#unique", "#unique"),
    Construct("pracmln", r"^\s*#(?:group|AdaptiveMLNDependency)", "a directive for adaptive models"),
    Construct("pracmln", r"^\s*#include\s*<", "#include from a project"),
    Construct("pracmln", r"\bdomSize\(", "domSize in a weight"),
    Construct("pracmln", r"^\s*#fixweight", "#fixweight", is_read=True),
    Construct("pracmln", r"^\s*\S*\$\w", "a $macro", is_read=True),
    Construct("pracmln", r"^\s*(?:\S*(?:logx?|exp|sqrt)\(|[-.0-9]++[*/][.0-9])", "a computed weight", is_read=True),
    Construct("pracmln", r"=/=", "=/=", is_read=True),
    Construct("pracmln", r"\w\?\s*[,)]", "? after an argument", is_read=True),
]
_IN_EVIDENCE = [
    Construct("pracmln", r"^\s*#include", "#include in evidence"),
    Construct("pracmln", r"^\s*---\s*$", "--- between databases", is_read=True),
    Construct("pracmln", r"^\s*\w+\s*=\s*\{", "a type set in evidence", is_read=True),
    Construct("tuffy", r"[(,]\s*(?:[a-z]|-?[0-9]*\.[0-9])", "such a constant without quotes", is_read=True),
]
_CONSTRUCTS = {"model": _IN_MODELS, "evidence": _IN_EVIDENCE}
_ENGINES = {"tuffy": "Tuffy", "pracmln": "pracmln"}
_STRING_OR_COMMENT = re.compile(rf'{STRING}|".*|//.*')
_LONGEST_SEARCHED = 2_000  # characters of a statement; some patterns take quadratic time


def _first_in(text: str, constructs: list[Construct]) -> tuple[Construct, int] | None:
    """With its offset."""
    bare = _STRING_OR_COMMENT.sub(lambda match: " " * len(match[0]), text[:_LONGEST_SEARCHED])
    for construct in constructs:
        if match := re.search(construct.pattern, bare):
            return construct, match.end() - len(match[0].lstrip())
    return None


def unsupported(name: str, dialect: str) -> str:
    return f"{_ENGINES[dialect]} has {name}, but pymln does not support that"


def refuse_unsupported(snippet: Snippet, dialect: str, kind_of_file: str = "model") -> None:
    lacking = [each for each in _CONSTRUCTS[kind_of_file] if each.dialect == dialect and not each.is_read]
    if found := _first_in(snippet.text, lacking):
        construct, offset = found
        raise snippet.error(offset, unsupported(construct.name, dialect))


def with_hint(error: MLNError, kind_of_file: str) -> MLNError:
    found = _first_in(error.place.text, _CONSTRUCTS[kind_of_file]) if error.place else None
    if not found:
        return error
    dialect, _, name, is_read = found[0]
    flag = f"-dialect {dialect}"
    outcome = f"read its files with {flag}" if is_read else f"{flag} reads its files, but refuses this"
    return MLNError(f"{error.message}. If this file is {_ENGINES[dialect]}'s, which has {name}: {outcome}", error.place)
