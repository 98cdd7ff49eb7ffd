"""What a clause adds to the log-odds of every atom, given the rest of the data, as a few sparse sums.

Empty a variable: make all its atoms false. Making one atom true then changes each literal's falsity f by some d, which
is 0 unless the literal stands on that atom. A grounding's falsity changes by the product of (f + d) less that of f.
Multiplied out, that is a sum of terms, each with a d, and each a join of true atoms. Where a term asks for an atom to
be false and nothing narrows the search, "false" is written as 1 - "true". So the work follows the true atoms, and a
term that does not mention an argument holds for all its constants at once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pymln.grounding.clauses.clause_query import ClauseQuery
from pymln.grounding.clauses.literals import PlacedLiteral
from pymln.grounding.relations.indexing import Relation
from pymln.grounding.relations.join import Argument, Condition, Frame, Match, Test, has_truth
from pymln.grounding.relations.sums import Renaming, renamed, renamed_args, summed_join, with_old_names
from pymln.grounding.size import WORTH_ESTIMATING, Account, Size
from pymln.logic.variables import internal_variable

HARD = -1  # stands for the parameter of every hard clause
_MOST_LITERALS, _MOST_TERMS = 12, 300  # terms can grow exponentially with the literals


class Effects(NamedTuple):
    """Each row adds `value` times a parameter to the log-odds of all the atoms that have its constants at `axes`."""

    predicate: str
    axes: tuple[int, ...]
    columns: Sequence[np.ndarray]  # one for each of `axes`
    parameter: np.ndarray
    value: np.ndarray


class _Fact(NamedTuple):
    """That the arguments are a row of the relation, or that they are not."""

    relation: Relation
    args: tuple[Argument, ...]
    holds: bool


class _Choice(NamedTuple):
    """One summand of a literal's f or d."""

    sign: int
    facts: tuple[_Fact, ...] = ()
    equal: tuple[tuple[Argument, Argument], ...] = ()
    sizes: tuple[tuple[str, int], ...] = ()  # of the variables that it brings


class _Product(NamedTuple):
    """A choice for each of some literals. The `renaming` makes equal what they ask to be."""

    facts: tuple[_Fact, ...] = ()
    renaming: tuple[tuple[str, Argument], ...] = ()
    sizes: tuple[tuple[str, int], ...] = ()

    def times(self, choice: _Choice) -> _Product | None:
        """None if they contradict each other."""
        renaming = _unified(dict(self.renaming), choice.equal)
        if renaming is None:
            return None
        facts = self.facts + choice.facts
        if renaming:
            facts = tuple(_Fact(relation, renamed_args(args, renaming), holds) for relation, args, holds in facts)
        distinct = dict.fromkeys(facts)
        if any((relation, args, not holds) in distinct for relation, args, holds in distinct):
            return None
        return _Product(tuple(distinct), tuple(sorted(renaming.items())), self.sizes + choice.sizes)


class Term(NamedTuple):
    """`times` the number of bindings that meet the conditions, for each atom that `args` spells."""

    query: ClauseQuery
    predicate: str
    args: tuple[Argument, ...]
    conditions: list[Condition]
    sizes: Mapping[str, int]
    renaming: Renaming  # from the clause's variables to the term's
    times: int


def terms_of(query: ClauseQuery, predicted: Collection[str], less_false: bool) -> list[Term] | None:
    """For a query on complete data. None if there would be too many.

    With `less_false`, the groundings that are false in the data are left out.
    """
    if len(query.literals) > _MOST_LITERALS:
        return None
    start = {_Product(): -1}  # a false grounding loses the weight
    if less_false:
        start[
            _Product(tuple(_true_count_is(query, each, _count_when_false(query, each)) for each in query.literals))
        ] = 1
    sizes, terms = {name: len(domain) for name, domain in query.domain_of.items()}, []
    for index, pivot in enumerate(query.literals):
        if pivot.literal.predicate not in predicted:
            continue
        args, own_sizes = _with_own_variables(query, pivot, "pivot")
        if (products := _multiplied_out(query, index, args, start)) is None:
            return None
        for product, times in products.items():
            for case in query.factor.cases():
                for sign, guards, (facts, pairs, more) in _sparse_parts([*query.guards, *case], product):
                    renaming = dict(pairs)
                    conditions = [renamed(guard, renaming) for guard in guards]
                    conditions += [has_truth(holds, relation, row) for relation, row, holds in facts]
                    left = {name: size for name, size in (*sizes.items(), *own_sizes, *more) if name not in renaming}
                    atom = renamed_args(args, renaming)
                    terms.append(Term(query, pivot.literal.predicate, atom, conditions, left, renaming, sign * times))
                    if len(terms) > _MOST_TERMS:
                        return None
    return terms


def _multiplied_out(
    query: ClauseQuery, pivot: int, atom: tuple[Argument, ...], products: dict[_Product, int]
) -> dict[_Product, int] | None:
    """The terms in which the literal `pivot`, whose arguments are `atom`, is the first to give its d."""
    for index, literal in enumerate(query.literals):
        if literal.literal.predicate != query.literals[pivot].literal.predicate:
            choices = [_Choice(1, (_true_count_is(query, literal, _count_when_false(query, literal)),))]
        else:
            choices = [] if index == pivot else _emptied(query, index, atom, _count_when_false(query, literal))
            choices += _change(query, index, atom, index == pivot) if index >= pivot else []
        following: Counter[_Product] = Counter()
        for product, times in products.items():
            for choice in choices:
                if (longer := product.times(choice)) is not None:
                    following[longer] += times * choice.sign
        products = {product: times for product, times in following.items() if times}
        if len(products) > _MOST_TERMS:
            return None
    return products


def _count_when_false(query: ClauseQuery, literal: PlacedLiteral) -> int:
    """How many of the literal's atoms are then true. It has one atom, unless it is an existential."""
    return 0 if literal.literal.positive else query.width_of(literal)


def _true_count_is(query: ClauseQuery, literal: PlacedLiteral, count: int) -> _Fact:
    if not literal.literal.some:
        return _Fact(literal.table.listed, literal.args, bool(count))
    keys, args, tally = query.tally(literal)
    return _Fact(keys.select(tally == count) if count else keys, args, bool(count))


def _emptied(query: ClauseQuery, index: int, atom: tuple[Argument, ...], count: int) -> list[_Choice]:
    """Whether `count` of a literal's atoms are true, once the variable of `atom` is emptied."""
    literal = query.literals[index]
    args, sizes = _with_own_variables(query, literal, f"emptied {index}")
    same_variable = tuple((args[axis], atom[axis]) for axis in literal.table.block_axes)
    was_true, as_is = _Fact(literal.table.listed, args, True), _true_count_is(query, literal, count)
    if not literal.literal.some:
        return [_Choice(1, (as_is,)), _Choice(-1 if count else 1, (was_true,), same_variable)]
    return [
        _Choice(1, (as_is,)),
        _Choice(1, (was_true, _true_count_is(query, literal, count + 1)), same_variable, sizes),
        _Choice(-1, (was_true, as_is), same_variable, sizes),
    ]


def _change(query: ClauseQuery, index: int, atom: tuple[Argument, ...], is_pivot: bool) -> list[_Choice]:
    """The literal's d. An existential changes only if its other atoms leave the decision to this one."""
    literal = query.literals[index]
    args, sizes = (atom, ()) if is_pivot else _with_own_variables(query, literal, f"changed {index}")
    others = [_Choice(1)]
    if literal.literal.some:
        others = _emptied(query, index, atom, max(0, _count_when_false(query, literal) - 1))
    sign, same_atom = -1 if literal.literal.positive else 1, tuple(zip(args, atom))
    return [_Choice(sign * c.sign, c.facts, c.equal + same_atom, c.sizes + sizes) for c in others]


def _with_own_variables(
    query: ClauseQuery, literal: PlacedLiteral, label: str
) -> tuple[tuple[Argument, ...], tuple[tuple[str, int], ...]]:
    """The arguments of one of an existential's atoms, and the sizes of the new variables among them."""
    own = {name: internal_variable(f"{label} {name}") for name in sorted(literal.literal.some)}
    return renamed_args(literal.args, own), tuple((new, query.wide[name]) for name, new in own.items())


def _unified(renaming: dict[str, Argument], pairs: Sequence[tuple[Argument, Argument]]) -> dict[str, Argument] | None:
    for pair in pairs:
        kept, lost = sorted(renamed_args(pair, renaming), key=lambda arg: (isinstance(arg, str), arg))
        if kept != lost:
            if isinstance(lost, int):
                return None
            renaming = {name: kept if now == lost else now for name, now in renaming.items()} | {lost: kept}
    return renaming


def _sparse_parts(guards: list[Condition], product: _Product) -> Iterator[tuple[int, list[Condition], _Product]]:
    """Signed parts that add up to the product, in which each denial only filters the rows of some relation."""
    renaming = dict(product.renaming)
    matched = [renamed_args(guard.args, renaming) for guard in guards if isinstance(guard, Match)]
    matched += [fact.args for fact in product.facts if fact.holds]

    def is_loose(args: Sequence[Argument]) -> bool:
        variables = {arg for arg in args if isinstance(arg, str)}
        return len(variables) > 1 and not any(map(variables.issubset, matched))

    denial = max(
        (f for f in product.facts if not f.holds and is_loose(f.args)), key=lambda f: len(f.args), default=None
    )
    unequal = [
        (g, g.unequal)
        for g in guards
        if isinstance(g, Test) and g.unequal and is_loose(renamed_args(g.unequal, renaming))
    ]
    if denial:
        product = product._replace(facts=tuple(fact for fact in product.facts if fact is not denial))
        opposite = product.times(_Choice(1, (denial._replace(holds=True),)))
    elif unequal:
        guards = [guard for guard in guards if guard is not unequal[0][0]]
        opposite = product.times(_Choice(1, equal=(unequal[0][1],)))
    else:
        yield 1, guards, product
        return
    yield from _sparse_parts(guards, product)
    for sign, conditions, part in _sparse_parts(guards, opposite) if opposite else ():
        yield -sign, conditions, part


def effects_of(term: Term, account: Account) -> Iterator[Effects]:
    """Nothing for a term that is the same for all the values of a block."""
    query, predicate = term.query, term.query.evidence.model.predicates[term.predicate]
    for_weight = {arg for arg in renamed_args([*query.weight_variables], term.renaming) if isinstance(arg, str)}
    tied = {*for_weight, *(name for condition in term.conditions for name in condition.variables)}
    free = {arg for arg in term.args if isinstance(arg, str) and arg not in tied and term.args.count(arg) == 1}
    axes = tuple(axis for axis, arg in enumerate(term.args) if arg not in free)
    if predicate.exclusive and set(axes).isdisjoint(predicate.exclusive):
        return
    args = [term.args[axis] for axis in axes]
    keep = for_weight.union(arg for arg in args if isinstance(arg, str))
    join, repeats = summed_join(term.conditions, {n: size for n, size in term.sizes.items() if n not in free}, keep)
    if join.most > WORTH_ESTIMATING:
        account.check_plan([query.rule], [Size(join.estimated_rows())])
    made = 0
    for frame in join.frames():
        made += frame.size
        account.spend(Size(frame.size), query.rule, made)
        yield Effects(term.predicate, axes, frame.arrays(args), *_weights(term, frame, repeats))


def _weights(term: Term, frame: Frame, repeats: float) -> tuple[np.ndarray, np.ndarray]:
    query = term.query
    frame = with_old_names(frame, term.renaming, query.weight_variables)
    if query.rule.hard:
        return np.full(frame.size, HARD), query.values(frame) * (term.times * repeats / query.scale)
    return query.parameters(frame), query.values(frame) * (term.times * repeats)
