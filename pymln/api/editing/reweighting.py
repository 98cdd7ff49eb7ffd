"""Models made from others by changing weights, of whole formulas or of their clauses."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite, isnan, nan
from numbers import Real

import numpy as np

from pymln.api.editing.formulas import find_formulas, less_copies
from pymln.logic.model import Learned, Model, Rule
from pymln.logic.parameters import MAX_WEIGHT, clause_shares, clauses_vary_by_copy
from pymln.support.errors import MLNError
from pymln.support.settings import Allowed
from pymln.syntax.writer import Copy, copies_of, taken_names, weights_by_text, wording

Weights = Mapping[str, float | Mapping[str, float]]
FINITE_WEIGHT = Allowed(float, -MAX_WEIGHT, MAX_WEIGHT)
_ROUNDING = 1e-5  # a saved file has six digits of each clause's weight


def is_rounding(gap: float, clause_weights: Sequence[float] | np.ndarray) -> bool:
    """Whether saving a formula could change its weight by this much. Its clauses then keep their own weights."""
    return bool(abs(gap) <= _ROUNDING * sum(map(abs, clause_weights)) < inf)


def clause_weights(model: Model) -> dict[str, dict[str, float]]:
    """Clauses of one formula that have the same text add up."""
    found: dict[str, dict[str, float]] = {text: {} for text in weights_by_text(model)}
    for rule in model.rules:
        for _, copy, clauses in _with_clauses(model, rule):
            own = found[copy.text]
            for clause, weight in zip(clauses, copy.clause_weights):
                own[clause] = own.get(clause, 0.0) + weight
    return found


def with_weights(model: Model, weights: Weights) -> Model:
    own = weights_by_text(model)
    totals, by_clause = {}, {}
    for text, weight in zip(find_formulas(model, weights, own), weights.values()):
        if isinstance(weight, Mapping):
            by_clause[text] = weight
        elif _differs(weight, own[text]):
            if weight != inf and not _is_nan(weight):
                FINITE_WEIGHT.check(f"the weight of {text}", weight)
            totals[text] = float(weight)
    model = _with_totals(model, totals, own) if totals else model
    return _with_clause_weights(model, by_clause) if by_clause else model


def _differs(weight: float, own: float) -> bool:
    return not isinstance(weight, Real) or not (weight == own or (_is_nan(weight) and isnan(own)))


def _is_nan(weight: object) -> bool:
    """A user's weight need not be a number."""
    return isinstance(weight, Real) and isnan(weight)


def _with_totals(model: Model, totals: Mapping[str, float], own: Mapping[str, float]) -> Model:
    """Statements with the same text share its weight equally."""
    changed = [[copy for copy in copies_of(rule) if copy.text in totals] for rule in model.rules]
    repeats = Counter(copy.text for copies in changed for copy in copies)
    before: defaultdict[str, list[float]] = defaultdict(list)
    for copy in (copy for copies in changed for copy in copies):
        before[copy.text] += copy.clause_weights
    rules = []
    for rule, copies in zip(model.rules, changed):
        shares = np.array(clause_shares(rule))
        in_place, apart = {}, []  # a copy that changes its kind has to become a rule of its own
        for copy in copies:
            weight, gap = totals[copy.text] / repeats[copy.text], totals[copy.text] - own[copy.text]
            if rule.hard or weight == inf or (rule.learned and isnan(weight)):
                apart.append((copy, weight))
            elif is_rounding(gap, before[copy.text]):
                step = gap / repeats[copy.text]
                in_place[copy.number] = copy.weight + step, copy.clause_weights + step * shares
            else:
                in_place[copy.number] = weight, weight * shares
        rules += _rest(_changed(rule, in_place), [copy for copy, _ in apart])
        rules += [_restated(rule, copy, weight) for copy, weight in apart]
    return replace(model, rules=rules)


def _changed(rule: Rule, new: Mapping[int, tuple[float, np.ndarray]]) -> Rule:
    """`new` has, by the number of a copy, its weight and those of its clauses."""
    if not new:
        return rule
    if not rule.learned:
        rows = [row._replace(weight=new[at][0]) if at in new else row for at, row in enumerate(rule.rows)]
        return replace(rule, rows=rows)
    table = rule.learned.weights.reshape(len(rule.learned.weights), -1).copy()
    table[:, list(new)] = np.transpose([clauses for _, clauses in new.values()])
    return replace(rule, learned=Learned(rule.axes, table.reshape(rule.learned.weights.shape)))


def _rest(rule: Rule, removed: Sequence[Copy]) -> list[Rule]:
    """A learned `+` rule stays even without copies, as it will make those of later constants."""
    return [less_copies(rule, removed)] if rule.axes or len(removed) < len(rule.rows) else []


def _restated(rule: Rule, copy: Copy, weight: float) -> Rule:
    """One copy as a statement of its own, which is hard if its weight is inf."""
    if (hard := weight == inf) and rule.feature:
        raise MLNError(f"{copy.text} has a real-valued factor, so it cannot be hard", copy.row.place)
    row = copy.row._replace(constants=(), weight=nan if hard else weight)
    unlearned = replace(rule, learned=None, hard=hard, fixed=rule.fixed and isfinite(weight))
    return unlearned.bound(dict(zip(rule.slots, copy.constants)), [row])


def _with_clauses(model: Model, rule: Rule) -> Iterator[tuple[Rule, Copy, list[str]]]:
    """Each copy with the texts of its clauses, and a rule that has just those clauses."""
    parts = [rule]
    if not (rule.plus or rule.learned) and clauses_vary_by_copy(rule):
        parts = [_restated(rule, copy, copy.weight) for copy in copies_of(rule)]
    for part in parts:
        clauses = wording(part, taken_names(model)).clauses
        for copy in copies_of(part):
            yield part, copy, [clause.format(*copy.constants) for clause in clauses]


def _with_clause_weights(model: Model, given: Mapping[str, Mapping[str, float]]) -> Model:
    new = _changed_clauses(model, given)
    listed = [list(_with_clauses(model, rule)) for rule in model.rules]
    repeats = Counter((copy.text, clause) for each in listed for _, copy, clauses in each for clause in clauses)
    changed: defaultdict[Rule, list[tuple[Copy, np.ndarray]]] = defaultdict(list)
    for part, copy, clauses in (entry for each in listed for entry in each):
        keys = [(copy.text, clause) for clause in clauses]
        if any(key in new for key in keys):
            weights = [new[key] / repeats[key] if key in new else old for key, old in zip(keys, copy.clause_weights)]
            changed[part].append((copy, np.array(weights)))
    rules = []
    for rule, each in zip(model.rules, listed):
        for part in dict.fromkeys(part for part, _, _ in each) or [rule]:
            rules += _with_own_clause_weights(part, changed[part])
    return replace(model, rules=rules)


def _changed_clauses(model: Model, given: Mapping[str, Mapping[str, float]]) -> dict[tuple[str, str], float]:
    """The weights that differ from the model's, by its texts of the formula and the clause."""
    new, own = {}, clause_weights(model)
    for text, weights in given.items():
        clauses = find_formulas(model, weights, own[text], f"{text} has no clause")
        for clause, weight in zip(clauses, weights.values()):
            if _differs(weight, own[text][clause]):
                FINITE_WEIGHT.check(f"the weight of the clause {clause}", weight)
                new[text, clause] = float(weight)
    return new


def _with_own_clause_weights(rule: Rule, changed: Sequence[tuple[Copy, np.ndarray]]) -> list[Rule]:
    if rule.learned or not changed:
        return [_changed(rule, {copy.number: (nan, weights) for copy, weights in changed})]
    rules = _rest(rule, [copy for copy, _ in changed])
    for copy, weights in changed:
        if rule.hard or rule.plus:
            why = "is hard" if rule.hard else "has not been learned"
            raise MLNError(f"{copy.text} {why}, so its clauses have no weights of their own", copy.row.place)
        if np.isnan(weights).any():
            raise MLNError(f"{copy.text} has no weight yet, so each of its clauses needs one", copy.row.place)
        alone = _restated(rule, copy, float(weights.sum()))
        rules.append(replace(alone, learned=Learned((), weights[:, None])))
    return rules
