"""The model that `MLN.learn_structure` returns, which knows how well each new formula fits the training data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pymln.api.mln import MLN
from pymln.structure.finder import Finding, Findings
from pymln.support.errors import counted
from pymln.syntax.mln_reader import parse_model
from pymln.syntax.writer import model_lines, rule_text


class FoundFormula(NamedTuple):
    text: str
    weight: float
    support: int  # the atoms of the head's predicate of which the body holds, and for which the head is right
    precision: float  # their share of all those of which the body holds


class FoundMLN(MLN):
    """Its text has the user's formulas, and then the new ones as implications, each under a comment."""

    def __init__(self, findings: Findings) -> None:
        ranked = sorted(findings.found, key=lambda finding: -finding.weight)
        implications = [each for each in ranked if not each.is_base_rate]
        base_rates = [each for each in ranked if each.is_base_rate]
        self._given, self.is_cut_short = findings.given, findings.is_cut_short
        self._found_lines = [
            *_section("found formulas, strongest first", implications),
            *_section("base rates", base_rates),
        ]
        self.found = [FoundFormula(_text(each), each.weight, each.support, each.precision) for each in implications]
        super().__init__(parse_model("\n".join(self._found_lines), findings.given))

    def _lines(self, folder: Path | None = None) -> Iterator[str]:
        yield from model_lines(self._given, folder)
        yield from self._found_lines

    def summary(self) -> str:
        return f"Found {counted(len(self.found), 'formula')}{' before the time limit' * self.is_cut_short}."


def _section(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        yield f"//{title}\n"
    for each in findings:
        note = " (estimated from a sample)" * each.is_estimate
        yield f"// support {each.support}, precision {each.precision:.3g}{note}\n{each.weight:.4g}  {_text(each)}\n"


def _text(finding: Finding) -> str:
    return rule_text(finding.rule, {})
