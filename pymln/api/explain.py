"""Why an atom has its probability: the ground formulas that push it, by expected contribution to its log-odds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pymln.api.answering import beliefs_about
from pymln.api.problem import Problem
from pymln.api.results import conjunction_text
from pymln.grounding.clause_query import ClauseQuery
from pymln.grounding.grounder import Grounder
from pymln.grounding.indexing import offsets
from pymln.grounding.join import Frame
from pymln.grounding.network import ALWAYS, NEVER, Clauses
from pymln.grounding.normalise import translate
from pymln.inference.options import Options
from pymln.logic.formulas import quantified_in
from pymln.logic.query import Query
from pymln.logic.variables import name_in_rule
from pymln.support.errors import MLNError, Place
from pymln.syntax.writer import rule_text

MOST_GROUNDINGS = 200_000


class Push(NamedTuple):
    formula: str  # the user's formula, with constants for its variables
    log_odds: float  # the expected gain in log-weight from the atom being true rather than false
    place: Place


class Explanation(NamedTuple):
    """Strongest first. For a hard formula, `log_odds` is the chance that it forces the atom, negative if to false."""

    atom: str
    probability: float
    pushes: list[Push]
    hard: list[Push]
    note: str = ""

    def text(self, top: int = 20) -> str:
        shown = self.pushes[: top if top > 0 else None]
        lines = [f"{self.atom} has probability {self.probability:.6g}. {self.note}".rstrip()]
        if self.pushes:
            lines.append(f"\n{'log-odds':>10}  ground formula")
            lines += [f"{push.log_odds:>+10.4f}  {push.formula}    ({push.place})" for push in shown]
        if rest := self.pushes[len(shown) :]:
            lines.append(f"{sum(push.log_odds for push in rest):>+10.4f}  {len(rest):,} others")
        if self.hard:
            lines.append(f"\n{'forces it':>16}  hard formula")
        for push in self.hard[: top if top > 0 else None]:
            value = "true" if push.log_odds > 0 else "false"
            lines.append(f"{value:>9} {abs(push.log_odds):>6.1%}  {push.formula}.    ({push.place})")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.text()


class _Term(NamedTuple):
    """`size` counts towards a ground formula in the worlds where all of `condition` holds."""

    key: tuple[Place, str, bool]
    size: float
    condition: list[int]


def explain(problem: Problem, target: Query, options: Options) -> Explanation:
    pattern = target.patterns[0] if target.patterns else None
    if pattern is None or len(target.patterns) > 1 or target.conjunctions or str in map(type, problem.arguments[0]):
        raise MLNError("name one ground atom to explain, such as Cancer(Bob)", pattern and pattern.place)
    name = conjunction_text([pattern])
    # Atoms are followed as the evidence leaves them, before hard clauses settle or merge any.
    plain = problem.grounder(options.memory)
    literal = problem.literal(plain.atoms, pattern)
    if literal < 0:
        return Explanation(name, float(literal == ALWAYS), [], [], "The evidence settles it.")
    terms = list(_terms(plain, problem, pattern.predicate, literal >> 1))
    grounding = problem.grounder(options.memory).ground()
    literal_of = np.full(len(plain.atoms.var_of), NEVER, np.int32)
    for predicate, table in plain.atoms.tables.items():
        literal_of[table.codes[table.codes >= 0] >> 1] = grounding.atoms.tables[predicate].codes[table.codes >= 0]
    lits = np.array([each for term in terms for each in term.condition], np.int32)
    conditions = Clauses(offsets(np.array([len(t.condition) for t in terms], np.int64)), translate(lits, literal_of))
    weights = grounding.counts.weights(problem.theta)
    *chances, probability = beliefs_about(
        grounding, weights, literal_of[[literal >> 1]], conditions, options
    ).mean.tolist()
    totals: dict[tuple[Place, str, bool], float] = {}
    for term, chance in zip(terms, chances):
        totals[term.key] = totals.get(term.key, 0.0) + term.size * chance
    ranked = sorted((item for item in totals.items() if abs(item[1]) > 1e-12), key=lambda item: -abs(item[1]))
    soft, hard = (
        [Push(text, total, place) for (place, text, h), total in ranked if h == kind] for kind in (False, True)
    )
    note = "Pushes compare it with the mean of its block's other values." * (len(_block(plain, literal >> 1)) > 1)
    return Explanation(name, probability, soft, hard, note if ranked else "No ground formula pushes it.")


def _block(grounder: Grounder, atom: int) -> range:
    variable = grounder.atoms.var_of[atom]
    return range(*grounder.atoms.var_start[variable : variable + 2])


def _terms(grounder: Grounder, problem: Problem, predicate: str, atom: int) -> Iterator[_Term]:
    block, count = _block(grounder, atom), 0
    for span in (span for span in grounder.spans if predicate in span.rule.predicates()):
        for query in grounder.queries(span):
            for frame in query.about(predicate, problem.arguments[0]):
                count += frame.size
                if count > MOST_GROUNDINGS:
                    raise MLNError(f"this atom is in more than {MOST_GROUNDINGS:,} ground formulas", span.rule.place)
                yield from _terms_of(query, frame, problem, atom, block)


def _terms_of(query: ClauseQuery, frame: Frame, problem: Problem, atom: int, block: range) -> Iterator[_Term]:
    rule, parameter = query.rule, query.parameters(frame)
    quantified = set(quantified_in(rule.formula))
    sizes = np.ones(frame.size) if rule.hard else query.values(frame) * problem.theta[parameter]
    for row, lits in enumerate(query.raw_clauses(frame).lits.reshape(frame.size, query.width).tolist()):
        own = [each for each in lits if each >> 1 in block]

        def holds(true: int, own: list[int] = own) -> bool:
            return any((each >> 1 == true) != each & 1 for each in own)

        others = [other for other in block if other != atom] or [-1]
        change = holds(atom) - sum(map(holds, others)) / len(others)
        if change and ALWAYS not in lits:
            _, statement, constants = problem.parameters.locate(int(parameter[row]))
            names = {name_in_rule(variable): value for variable, value in query.binding(frame, row).items()}
            free = {variable: value for variable, value in names.items() if variable not in quantified}
            text = rule_text(rule, free | dict(zip(rule.slots, constants)))
            condition = [each ^ 1 for each in lits if each >= 0 and each >> 1 not in block]
            yield _Term((statement.place, text, rule.hard), change * float(sizes[row]), condition)
