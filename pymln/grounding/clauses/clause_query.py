"""One first-order clause as a relational query: its answers are the groundings that the evidence leaves open."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from pymln.grounding.atoms import Atoms
from pymln.grounding.clauses.builtins import Builtins
from pymln.grounding.clauses.comparisons import Comparison
from pymln.grounding.clauses.copies import ROW, Copies
from pymln.grounding.clauses.factors import Factor, RealAtom
from pymln.grounding.clauses.literals import PlacedLiteral, on_diagonal, outer_axes, tally_of
from pymln.grounding.evidence import Domain
from pymln.grounding.networks.network import NEVER, Clauses
from pymln.grounding.relations.indexing import Column, Relation, flat_index
from pymln.grounding.relations.join import BATCH, Argument, Condition, Frame, Join, Match, Test, equal, has_truth
from pymln.logic.clauses import Clause, Literal, type_of
from pymln.logic.formulas import (
    BUILTIN_FUNCTIONS,
    BUILTIN_PREDICATES,
    EQUALS,
    FUNCTION_TABLE_PREFIX,
    REAL_COMPARISONS,
    Apply,
    Const,
    Term,
    Var,
    numeric_atoms,
    variables_in,
)
from pymln.logic.parameters import Span
from pymln.logic.variables import binding_text, internal_variable, is_internal
from pymln.support.errors import MLNError

_MOST_SPLIT_LITERALS = 4
_MOST_SEARCHED_LITERALS = 64
WORTH_SPLITTING = 10_000  # groundings


class Near(NamedTuple):
    """Asks only for the groundings that are false in a world or, with `one_change`, would be after one change.

    A few others may come too, but none comes twice.
    """

    true_atoms: Mapping[str, Relation]
    one_change: bool


class ClauseQuery:
    """`scale` is the clause's part of the weight at `first`, or of its copy's weight if copies have their own."""

    def __init__(self, atoms: Atoms, span: Span, clause: Clause, first: int, scale: float) -> None:
        self.atoms, self.span, self.clause, self.first, self.scale = atoms, span, clause, first, scale
        self.rule, self.evidence = span.rule, atoms.evidence
        self.domain_of: dict[str, Domain] = {}
        self.builtins = Builtins(self.domain_of, self.rule.place)
        self.conditions: list[Condition] = []
        self._existence: list[Condition] = []  # those that say which groundings there are, whether true or false
        self.guards: list[Condition] = []  # the conditions that do not come from `literals`
        self.literals: list[PlacedLiteral] = []  # all but the built-in ones; a comparison may have a table too
        self.open: list[PlacedLiteral] = []  # those that may be unknown
        self.nonlinear: list[Comparison] = []  # where one is undefined, its literal passes for false
        self._tallies: dict[Literal, tuple[Relation, tuple[Argument, ...], np.ndarray]] = {}
        self._results: dict[tuple[Term, Domain], str] = {}
        self.wide: dict[str, int] = {}
        self._listed_of_wide: dict[Literal, Relation] = {}
        self._add_copies()
        for literal in clause:
            self._add_literal(literal)
        self.factor = Factor(self.rule.feature, self._real_atoms("factor", self.rule.feature))
        self.width = sum(map(self._places, self.open))
        self.batch = max(1, 8 * BATCH // max(8, self.width))

    def _require(self, condition: Condition) -> None:
        self.conditions.append(condition)
        self.guards.append(condition)
        self._existence.append(condition)

    def _real_atoms(self, label: str, *numbers: Term | None) -> dict[Term, RealAtom]:
        return {
            atom: RealAtom.of(self.evidence, atom.function, self._arguments(atom.function, atom.args), f"{label} {at}")
            for at, atom in enumerate(dict.fromkeys(numeric_atoms(*numbers)))
        }

    def _variable(self, name: str) -> str:
        self.domain_of.setdefault(name, self.evidence.domains[type_of(self.rule, name)])
        return name

    def _add_copies(self) -> None:
        slots = tuple(map(self._variable, self.rule.slots))
        domains = [self.domain_of[slot] for slot in slots]
        copies = self.evidence.memo.get(self.rule)  # many small databases must not each pay for all the copies
        if not (copies and copies.span is self.span and copies.domains == domains):
            copies = self.evidence.memo[self.rule] = Copies.of(self.span, domains)
        self._axis_numbers = copies.axis_numbers
        for condition in copies.conditions:
            self._require(condition)

    def _arguments(self, predicate: str, args: tuple[Term, ...], skip: int = 0) -> tuple[Argument, ...]:
        types = self.evidence.model.predicates[predicate].types[skip:]
        return tuple(self._argument(arg, self.evidence.domains[kind]) for arg, kind in zip(args, types))

    def _argument(self, term: Term, domain: Domain) -> Argument:
        """A function's result becomes a new variable, tied to its arguments by a condition."""
        if isinstance(term, Var):
            return self._variable(term.name)
        if isinstance(term, Const):
            return domain.index[term.name]
        if (term, domain) not in self._results:
            result = self._results[term, domain] = internal_variable(f"result {len(self._results)}")
            self.domain_of[result] = domain
            if term.function in BUILTIN_FUNCTIONS:
                self._require(self._builtin_has_truth(True, EQUALS, (Var(result), term)))
            else:
                table = FUNCTION_TABLE_PREFIX + term.function
                args = (result, *self._arguments(table, term.args, skip=1))
                self._require(Match(self.evidence.facts(table).relation, args))
        return self._results[term, domain]

    def _without_functions(self, term: Term) -> Term:
        if isinstance(term, Apply) and term.function in BUILTIN_FUNCTIONS:
            return Apply(term.function, tuple(map(self._without_functions, term.args)))
        if isinstance(term, Apply):
            kind = self.evidence.model.predicates[FUNCTION_TABLE_PREFIX + term.function].types[0]
            return Var(str(self._argument(term, self.evidence.domains[kind])))
        if isinstance(term, Var) and term.name not in self.domain_of:
            self._variable(term.name)
        return term

    def _builtin_has_truth(self, wanted: bool, predicate: str, args: tuple[Term, ...]) -> Condition:
        args = tuple(map(self._without_functions, args))
        solvers = {}
        for target, source in (args, args[::-1]) if predicate == EQUALS and wanted else ():
            if isinstance(target, Var) and target.name not in (inputs := variables_in(source)):
                solve = solvers[target.name] = partial(
                    self.builtins.constant_numbers, source, self.domain_of[target.name]
                )
                if isinstance(source, Apply) and len(inputs) == 1:  # as a table, `t + 1` can be followed both ways
                    sizes = [len(self.domain_of[name]) for name in (target.name, inputs[0])]
                    every = np.arange(sizes[1] if sizes[0] else 0)
                    results = solve(Frame(len(every), {inputs[0]: every})) if len(every) else every
                    table = Relation([results, every], sizes, len(every)).select(results >= 0)
                    return Match(table, (target.name, inputs[0]))
        holds = partial(self.builtins.has_truth, wanted, predicate, args)
        unequal = self._comparable(*args) if predicate == EQUALS and not wanted else None
        return Test(variables_in(*args), holds, solvers, unequal=unequal)

    def _comparable(self, left: Term, right: Term) -> tuple[Argument, Argument] | None:
        """The two, if they are equal just when their numbers are."""
        if isinstance(left, Var) and isinstance(right, Var) and self.domain_of[left.name] is self.domain_of[right.name]:
            return left.name, right.name
        return None

    def _add_builtin(self, literal: Literal) -> None:
        self.conditions.append(self._builtin_has_truth(not literal.positive, literal.predicate, literal.args))
        self.guards.append(self.conditions[-1])
        for arg in map(self._without_functions, literal.args):
            if isinstance(arg, Apply):
                self._existence.append(Test(variables_in(arg), partial(self.builtins.is_defined, arg)))

    def _add_literal(self, literal: Literal) -> None:
        if literal.predicate in REAL_COMPARISONS:
            self._add_comparison(literal)
        elif literal.predicate in BUILTIN_PREDICATES:
            self._add_builtin(literal)
        else:
            args = self._arguments(literal.predicate, literal.args)
            self._add_placed(PlacedLiteral(literal, self.atoms.tables[literal.predicate], args))

    def _add_comparison(self, literal: Literal) -> None:
        comparison = Comparison(literal.predicate, literal.args, self._real_atoms("compared", *literal.args))
        if exceptions := comparison.exceptions(self.evidence):
            on_exceptions = literal.negated() if exceptions.usual else literal
            return self._add_placed(PlacedLiteral(on_exceptions, exceptions.table, comparison.variables))
        is_false = comparison.conditions(not literal.positive)
        self.conditions += is_false
        self.guards += is_false
        if not comparison.is_linear:
            self.nonlinear.append(comparison)

    def _add_placed(self, placed: PlacedLiteral) -> None:
        literal, table, args = placed
        self.wide |= {name: len(self.domain_of.pop(name)) for name in literal.some}
        self.literals.append(placed)
        if table.has_unknowns or table.is_open:
            self.open.append(placed)
            if literal.some:
                if not table.is_open:
                    self._listed_of_wide[literal] = on_diagonal(placed, table.listed)
                return
            if not (table.is_open or literal.positive):
                self.conditions.append(Match(table.listed, args))
            if table.settled[literal.positive]:
                satisfied = -1 if literal.positive else -2
                names = [arg for arg in args if isinstance(arg, str)]
                self.conditions.append(
                    Test(names, lambda frame: table.literals(frame.of(args), frame.size) != satisfied, optional=True)
                )
        else:
            self.conditions.append(self._is_false(placed, table.listed, table.listed))

    def _is_false(self, placed: PlacedLiteral, true: Relation, possible: Relation) -> Condition:
        """`EXIST y P(x, y)` is false if x has no possible atom; `EXIST y !P(x, y)` if all its atoms are true."""
        literal, _, args = placed
        if not literal.some:
            return has_truth(not literal.positive, possible if literal.positive else true, args)
        keys, outer, tally = tally_of(placed, possible if literal.positive else true)
        return has_truth(
            not literal.positive, keys if literal.positive else keys.select(tally == self.width_of(placed)), outer
        )

    def tally(self, wide: PlacedLiteral) -> tuple[Relation, tuple[Argument, ...], np.ndarray]:
        """Where an existential over a closed predicate has true atoms, as rows of its outer arguments, and how many."""
        if wide.literal not in self._tallies:
            self._tallies[wide.literal] = tally_of(wide, wide.table.listed)
        return self._tallies[wide.literal]

    def width_of(self, entry: PlacedLiteral) -> int:
        """The number of atoms that a literal stands for."""
        return prod(self.wide[name] for name in entry.literal.some)

    def _places(self, entry: PlacedLiteral) -> int:
        """In a raw clause. Of an existential's unlisted atoms, which are all false, one stands for the rest."""
        listed = self._listed_of_wide.get(entry.literal)
        return (
            self.width_of(entry)
            if listed is None
            else min(self.width_of(entry), listed.largest_group(outer_axes(entry)) + 1)
        )

    def joins(self, near: Near | None = None) -> Iterator[Join]:
        """Disjoint parts of the groundings that the evidence leaves open, with some that it makes false."""
        for cases in product(self._near_cases(near) if near else [[]], self.unknown_cases(), self.factor.cases()):
            yield self.join([condition for case in cases for condition in case])

    @property
    def follows_unknowns(self) -> bool:
        """Whether `joins` leaves out every false grounding, as it can where all the unknown atoms are listed."""
        is_listed = 0 < len(self.open) <= _MOST_SEARCHED_LITERALS and not any(each.table.is_open for each in self.open)
        needs_false_ones = self.rule.hard and not self.atoms.is_partial  # to report them
        return is_listed and not needs_false_ones and prod(map(len, self.domain_of.values())) > WORTH_SPLITTING

    def unknown_cases(self) -> list[list[Condition]]:
        """Split the groundings by their first unknown literal, so that each join starts from the unknown atoms."""
        if not self.follows_unknowns:
            return [[]]
        cases, earlier = [], list[Condition]()
        for entry in sorted(self.open, key=lambda entry: entry.literal.positive):  # few atoms are true, as a rule
            unknown, args = (
                tally_of(entry, entry.table.unknown)[:2] if entry.literal.some else (entry.table.unknown, entry.args)
            )
            cases.append([*earlier, Match(unknown, args)])
            earlier.append(false := self._is_false(entry, entry.table.true, entry.table.possible))
            if isinstance(false, Match) and not false.relation.count:
                break
        return cases

    def all_false(self) -> list[Condition]:
        """The conditions on the groundings that `follows_unknowns` leaves out."""
        return [*self.conditions, *(self._is_false(each, each.table.true, each.table.possible) for each in self.open)]

    @property
    def weight_variables(self) -> set[str]:
        """Those on which a grounding's parameter and value depend."""
        return self.factor.variables.union(self.rule.slots if self.span.axes else ())

    def join(self, extra: Sequence[Condition], keep: Collection[str] = ()) -> Join:
        """The open groundings that meet further conditions."""
        # A false hard grounding is a contradiction or not, by which atoms of a limited predicate it has.
        ruled = [each for each in self.literals if self.rule.hard and each.literal.predicate in self.atoms.limits]
        arguments = (arg for each in self.open + ruled for arg in each.args if isinstance(arg, str))
        keep = {*keep, *self.weight_variables, *arguments}
        sizes = {name: len(domain) for name, domain in self.domain_of.items()}
        return Join([*self.conditions, *extra], sizes, keep, witness=self.rule.hard)

    def every_grounding(self, extra: Sequence[Condition]) -> tuple[Join, float]:
        """True or false, as a join, and how many the variables left out of it make of each row."""
        conditions, keep = [*self._existence, *extra], self.weight_variables
        used = {*keep, *(name for condition in conditions for name in condition.variables)}
        sizes = {name: len(domain) for name, domain in self.domain_of.items()}
        repeats = prod(float(size) for name, size in sizes.items() if name not in used)
        return Join(conditions, {name: size for name, size in sizes.items() if name in used}, keep), repeats

    def about(self, predicate: str, atom: Sequence[Argument]) -> Iterator[Frame]:
        """Each grounding that may mention this atom's variable, once, with no variable summed out."""
        earlier: list[list[Test]] = []
        for literal, table, args in self.open:
            pairs = [(args[axis], atom[axis]) for axis in table.block_axes] if literal.predicate == predicate else None
            if pairs is not None and not any(isinstance(a, int) and a != b for a, b in pairs):
                tests = [equal(a, b) for a, b in pairs if isinstance(a, str) and a not in literal.some]
                joins = (self.join([*tests, *case], self.domain_of) for case in self.factor.cases())
                for frame in (frame for join in joins for frame in join.frames(batch=self.batch)):
                    for seen in earlier:
                        frame = frame.where(
                            ~np.all([np.ones(frame.size, bool), *(t.holds(frame) for t in seen)], axis=0)
                        )
                    yield frame
                earlier.append(tests)

    def only_rewards(self, theta: np.ndarray) -> bool:
        """Whether no grounding of this clause can have a negative weight."""
        own = theta[self.first : self.first + prod(self.span.shape[1:])]
        return self.rule.hard or (self.rule.feature is None and bool((own * self.scale >= 0).all()))

    def _near_cases(self, near: Near) -> Iterator[list[Condition]]:
        """Split the groundings by which literals are true in the world: none, or some that share a variable."""
        plain = [entry for entry in self.open if not entry.literal.some]
        cases: list[tuple[PlacedLiteral, ...]] = [()]
        if near.one_change:
            plain = sorted(plain, key=lambda entry: entry.literal.positive)
            by_predicate: dict[str, list[PlacedLiteral]] = {}
            for entry in plain:
                by_predicate.setdefault(entry.literal.predicate, []).append(entry)
            groups = [group[:_MOST_SPLIT_LITERALS] for group in by_predicate.values()]
            plain = [entry for group in groups for entry in group]
            cases += [case for group in groups for n in range(len(group)) for case in combinations(group, n + 1)]
        for true in cases:
            same = [
                (true[0].args[axis], other.args[axis])
                for other in true[1:]
                for axis in other.table.block_axes
                if true[0].args[axis] != other.args[axis]
            ]
            if not any(isinstance(a, int) and isinstance(b, int) for a, b in same):
                conditions: list[Condition] = [equal(a, b) for a, b in same]
                for entry in plain:
                    atom_is_true = any(entry is other for other in true) == entry.literal.positive
                    conditions.append(has_truth(atom_is_true, near.true_atoms[entry.literal.predicate], entry.args))
                yield conditions

    def raw_clauses(self, frame: Frame) -> Clauses:
        """One clause per row, with the literals that the evidence has not ruled out by itself."""
        lits = np.empty((frame.size, self.width), np.int32)
        at = 0
        for entry in self.open:
            places = self._places(entry)
            codes = self.atoms_of(entry, frame)[1].reshape(frame.size, places)
            np.bitwise_xor(codes, np.int32(not entry.literal.positive), out=lits[:, at : at + places])
            at += places
        return Clauses(np.arange(frame.size + 1) * self.width, lits.reshape(-1))

    def atoms_of(self, entry: PlacedLiteral, frame: Frame) -> tuple[Sequence[Column], np.ndarray]:
        """The arguments and the codes of a literal's atoms, row after row."""
        (literal, table, args), places = entry, self._places(entry)
        if (listed := self._listed_of_wide.get(literal)) is not None and listed.count:
            first, length, order = listed.ranges(
                outer_axes(entry), frame.of([args[at] for at in outer_axes(entry)]), frame.size
            )
            rows = np.minimum(first[:, None] + np.arange(places), listed.count - 1).ravel()
            atoms = [column[rows if order is None else order[rows]] for column in listed.columns]
            is_listed = (np.arange(places) < length[:, None]).ravel()
            return atoms, np.where(is_listed, table.literals(atoms, len(rows)), np.int32(NEVER))
        if literal.some:
            inner = sorted(literal.some)
            grid = np.array(np.unravel_index(np.arange(places), [self.wide[name] for name in inner]))
            columns = {name: np.repeat(frame.columns[name], places) for name in args if name in frame.columns}
            frame = Frame(frame.size * places, columns | dict(zip(inner, np.tile(grid, frame.size))))
        return frame.of(args), table.literals(frame.of(args), frame.size)

    def parameters(self, frame: Frame) -> np.ndarray:
        if self.span.axes:
            columns = [numbers[frame.columns[slot]] for slot, numbers in zip(self.rule.slots, self._axis_numbers)]
            return self.first + flat_index(columns, self.span.shape[1:], frame.size)
        return self.first + frame.columns[ROW] if ROW in frame.columns else np.full(frame.size, self.first)

    def values(self, frame: Frame) -> np.ndarray:
        values = np.full(frame.size, self.scale) if frame.weight is None else frame.weight * self.scale
        if self.rule.feature:
            with np.errstate(all="ignore"):
                values = values * self.factor.values(frame)
            if not np.isfinite(values).all():
                where = self.binding_text(frame, int(np.isfinite(values).argmin()))
                raise MLNError(f"this formula's real-valued factor is not a finite number{where}", self.rule.place)
        return values

    def binding(self, frame: Frame, row: int) -> dict[str, str]:
        named = (name for name in self.domain_of if name in frame.columns and not is_internal(name))
        return {name: self.domain_of[name].names[frame.columns[name][row]] for name in named}

    def binding_text(self, frame: Frame, row: int) -> str:
        return binding_text(self.binding(frame, row))
