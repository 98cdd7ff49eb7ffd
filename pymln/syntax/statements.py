"""Cutting a model file into statements. One ends with its line, unless a connective or a comma carries it on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pymln.syntax.parsing import Snippet, without_comments

_WHOLE_LINE_COMMENT = re.compile(r"\n//.*")
_IN_COMMENT = "\x1f"  # a blank that ends a line whose break is inside a comment


class Joints(NamedTuple):
    """What makes two lines one statement, besides a final `v`."""

    endings: tuple[str, ...]  # of the first
    beginning: re.Pattern[str]  # of the second


ALCHEMY_JOINTS = Joints(("^", "=>", "=", ",", "{", "("), re.compile(r"\s*+(?:[,}^)]|<?=>)|\s++v\s++[^=]"))


def statements(text: str, file: str, joints: Joints = ALCHEMY_JOINTS) -> Iterator[Snippet]:
    endings, beginning = joints
    if "/*" not in text:  # a learned file has a comment for every formula, and this way is much quicker
        text = _WHOLE_LINE_COMMENT.sub("\n", text)
    lines = without_comments(text, file, _IN_COMMENT).split("\n")
    first = last = -1
    unfinished = same_line = False
    for number, line in enumerate(lines):
        if not (bare := line.strip()):
            same_line = same_line and line.endswith(_IN_COMMENT)
            continue
        if not (unfinished or same_line or (first >= 0 and beginning.match(line))):
            if first >= 0:
                yield Snippet(file, first + 1, "\n".join(lines[first : last + 1]).rstrip())
            first = number
        last, same_line = number, line.endswith(_IN_COMMENT)
        # A final `v` is a variable after an operator, and otherwise the connective.
        dangling_or = bare.endswith((" v", "\tv", ")v")) and bare[:-1].rstrip()[-1] not in "=<>+-*/%"
        unfinished = dangling_or or bare.endswith(endings)
    if first >= 0:
        yield Snippet(file, first + 1, "\n".join(lines[first : last + 1]).rstrip())
