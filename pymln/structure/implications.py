"""The formulas that can be found: a conjunction of literals implies a literal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import count, permutations
from math import nan
from string import ascii_uppercase
from typing import NamedTuple

from pymln.logic.constants import is_variable
from pymln.logic.formulas import Atom, Compound, Const, Formula, Var, negation
from pymln.logic.model import Model, Row, Rule
from pymln.support.errors import Place

Argument = int | str  # a variable's number, or a constant's name


class Literal(NamedTuple):
    predicate: str
    args: tuple[Argument, ...]
    positive: bool = True

    @property
    def variables(self) -> list[int]:
        return list(dict.fromkeys(arg for arg in self.args if isinstance(arg, int)))

    @property
    def constants(self) -> list[tuple[int, str]]:
        """Each with its position."""
        return [(axis, arg) for axis, arg in enumerate(self.args) if isinstance(arg, str)]

    def replaced(self, values: Mapping[int, Argument]) -> Literal:
        return self._replace(args=tuple(values.get(arg, arg) if isinstance(arg, int) else arg for arg in self.args))

    def with_argument(self, axis: int, arg: Argument) -> Literal:
        return self._replace(args=(*self.args[:axis], arg, *self.args[axis + 1 :]))

    def negated(self) -> Literal:
        return self._replace(positive=not self.positive)


class Implication(NamedTuple):
    """The head's variables are numbered by their positions in it, and the others from its arity on."""

    head: Literal
    body: tuple[Literal, ...] = ()

    @property
    def literals(self) -> tuple[Literal, ...]:
        return (*self.body, self.head)

    @property
    def is_sparse(self) -> bool:
        """Whether the atoms that are true where it fails link all its variables, so that it fails in few groundings."""
        groups = [set(literal.variables) for literal in (*self.body, self.head.negated()) if literal.positive]
        reached = set(self.head.variables[:1])
        for _ in groups:
            reached = reached.union(*(group for group in groups if group & reached))
        return all(reached.issuperset(literal.variables) for literal in self.literals)

    def types(self, model: Model) -> dict[int, str]:
        """Of the variables, with the head's first."""
        return {
            arg: kind
            for literal in (self.head, *self.body)
            for arg, kind in zip(literal.args, model.predicates[literal.predicate].types)
            if isinstance(arg, int)
        }

    def opposite(self) -> Implication:
        return self._replace(head=self.head.negated())

    def without_tests(self) -> Implication:
        """With only the literals that link two variables of the other literals."""
        uses = Counter(variable for literal in self.literals for variable in literal.variables)
        links = (literal for literal in self.body if sum(uses[variable] > 1 for variable in literal.variables) > 1)
        return self._replace(body=tuple(links)).canonical()

    def canonical(self) -> Implication:
        """One spelling for all that differ only in the order of the body and the numbers of its variables."""
        spellings = (self._renumbered(order) for order in permutations(dict.fromkeys(self.body)))
        return min(spellings, key=lambda spelling: list(map(self._reading_order, spelling.body)))

    def _reading_order(self, literal: Literal) -> tuple:
        """A body then leads from the head's first argument, through its own variables, to the head's other ones."""
        places = sorted((0 < variable < len(self.head.args), variable) for variable in literal.variables)
        return places, not literal.positive, literal.predicate, str(literal.args)

    def _renumbered(self, body: Iterable[Literal]) -> Implication:
        arity = len(self.head.args)
        own = dict.fromkeys(variable for literal in body for variable in literal.variables if variable >= arity)
        numbers = dict(zip(own, count(arity)))
        return Implication(self.head, tuple(literal.replaced(numbers) for literal in body))

    def as_rule(self, model: Model, order: int = 0, as_conjunction: bool = False) -> Rule:
        """With variables named after their types, and with no weight."""
        types = self.types(model)
        names = _variable_names(types, taken={*model.constants, *model.predicates})
        *body, formula = (_formula(literal, names) for literal in self.literals)
        if as_conjunction:
            formula = Compound("^", (*body, formula))
        elif body:
            formula = Compound("=>", (Compound("^", tuple(body)) if len(body) > 1 else body[0], formula))
        place = model.predicates[self.head.predicate].place or Place("<model>")
        return Rule(formula, {names[variable]: kind for variable, kind in types.items()}, [Row((), nan, place, order)])


def general_head(model: Model, predicate: str) -> Literal:
    return Literal(predicate, tuple(range(len(model.predicates[predicate].types))))


def _variable_names(types: Mapping[int, str], taken: Collection[str]) -> dict[int, str]:
    """personA, personB and so on. To Alchemy `person` is no variable, and `person1` looks like a constant."""
    names: dict[int, str] = {}
    for variable, kind in types.items():
        stem = kind.lower() if kind[0].isalpha() and is_variable(kind.lower()) else "x"
        lettered = (stem + letter * length for length in count(1) for letter in ascii_uppercase)
        names[variable] = next(name for name in lettered if name not in taken and name not in names.values())
    return names


def _formula(literal: Literal, names: Mapping[int, str]) -> Formula:
    atom = Atom(literal.predicate, tuple(Const(a) if isinstance(a, str) else Var(names[a]) for a in literal.args))
    return atom if literal.positive else negation(atom)
