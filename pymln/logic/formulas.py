"""Terms and formulas."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

EQUALS = "="
COMPARISONS = {"greaterThan": ">", "lessThan": "<", "greaterThanEq": ">=", "lessThanEq": "<="}
ARITHMETIC = {"plus": "+", "minus": "-", "times": "*", "dividedBy": "/", "mod": "%"}
# No user can write these names. Their two arguments are numbers, of the form that a real-valued feature has.
REAL_COMPARISONS = {f"real {sign}": sign for sign in (EQUALS, *COMPARISONS.values())}
BUILTIN_PREDICATES = frozenset({EQUALS, "substr", *COMPARISONS, *REAL_COMPARISONS})
BUILTIN_FUNCTIONS = {"succ": 1, "concat": 2} | dict.fromkeys(ARITHMETIC, 2)
SQUARE = "^2"
FUNCTION_TABLE_PREFIX = "isReturnValueOf"


@dataclass(frozen=True, slots=True)
class Var:
    name: str


@dataclass(frozen=True, slots=True)
class Const:
    name: str


@dataclass(frozen=True, slots=True)
class Apply:
    """A function applied to terms. In a real-valued feature or comparison, also a real-valued atom or SQUARE."""

    function: str
    args: tuple[Term, ...]


Term = Var | Const | Apply


@dataclass(frozen=True, slots=True)
class Atom:
    predicate: str
    args: tuple[Term, ...]
    starred: bool = False


@dataclass(frozen=True, slots=True)
class Compound:
    """`op` is `!` with one part, `=>` or `<=>` with two, or `^` or `v` with two or more."""

    op: str
    parts: tuple[Formula, ...]

    @property
    def signs(self) -> tuple[bool, ...]:
        """Those of the parts of a conjunction or a disjunction, which `A => B` is too."""
        return (False, True) if self.op == "=>" else (True,) * len(self.parts)


@dataclass(frozen=True, slots=True)
class Quantified:
    existential: bool
    variables: tuple[str, ...]
    body: Formula


Formula = Atom | Compound | Quantified


class Literal(NamedTuple):
    predicate: str
    args: tuple[Term, ...]
    positive: bool
    some: frozenset[str] = frozenset()  # variables that make this a disjunction over their constants

    @property
    def variables(self) -> list[str]:
        return variables_in(*self.args)

    def negated(self) -> Literal:
        return self._replace(positive=not self.positive)


def negation(formula: Formula) -> Formula:
    return Compound("!", (formula,))


def subterms(*terms: Term) -> Iterator[Term]:
    for term in terms:
        yield term
        if isinstance(term, Apply):
            yield from subterms(*term.args)


def variables_in(*terms: Term) -> list[str]:
    return list(dict.fromkeys(term.name for term in subterms(*terms) if isinstance(term, Var)))


def atoms_in(formula: Formula) -> Iterator[Atom]:
    if isinstance(formula, Atom):
        yield formula
    else:
        for part in formula.parts if isinstance(formula, Compound) else (formula.body,):
            yield from atoms_in(part)


def quantified_in(formula: Formula) -> Iterator[str]:
    if isinstance(formula, Quantified):
        yield from (*formula.variables, *quantified_in(formula.body))
    elif isinstance(formula, Compound):
        for part in formula.parts:
            yield from quantified_in(part)


def free_variables(formula: Formula) -> tuple[str, ...]:
    """Those that no quantifier binds, in order of appearance."""
    bound = set(quantified_in(formula))
    variables = variables_in(*(arg for atom in atoms_in(formula) for arg in atom.args))
    return tuple(name for name in variables if name not in bound)


def numeric_atoms(*numbers: Term | None) -> Iterator[Apply]:
    """The real-valued atoms of a feature, or of the sides of a comparison."""
    for number in numbers:
        if isinstance(number, Apply) and (number.function in ARITHMETIC or number.function == SQUARE):
            yield from numeric_atoms(*number.args)
        elif isinstance(number, Apply):
            yield number


def real_comparisons_in(formula: Formula) -> Iterator[Atom]:
    return (atom for atom in atoms_in(formula) if atom.predicate in REAL_COMPARISONS)


def compared_predicates(formula: Formula) -> set[str]:
    """Those whose real values it compares."""
    return {atom.function for comparison in real_comparisons_in(formula) for atom in numeric_atoms(*comparison.args)}


def is_linear(feature: Term) -> bool:
    """Whether a feature is a number plus multiples of its real-valued atoms."""
    if not isinstance(feature, Apply) or not (feature.function in ARITHMETIC or feature.function == SQUARE):
        return True
    varies = [any(numeric_atoms(arg)) for arg in feature.args]
    bends = {"times": all(varies), "dividedBy": varies[-1], SQUARE: varies[0]}.get(feature.function, False)
    return not bends and all(map(is_linear, feature.args))


def substitute(term: Term, values: Mapping[str, Term]) -> Term:
    if isinstance(term, Apply):
        return Apply(term.function, tuple(substitute(arg, values) for arg in term.args))
    return values.get(term.name, term) if isinstance(term, Var) else term


def map_atoms(formula: Formula, change: Callable[[Atom], Formula]) -> Formula:
    if isinstance(formula, Atom):
        return change(formula)
    if isinstance(formula, Compound):
        return Compound(formula.op, tuple(map_atoms(part, change) for part in formula.parts))
    return Quantified(formula.existential, formula.variables, map_atoms(formula.body, change))


def instantiate(formula: Formula, values: Mapping[str, Term]) -> Formula:
    """Replace variables by terms. The reader has renamed quantified variables apart, so none is captured."""
    return map_atoms(formula, lambda a: Atom(a.predicate, tuple(substitute(t, values) for t in a.args), a.starred))
