"""What a Markov logic model means, computed the slow and obvious way: by listing every world.

This file imports nothing from pymln and reads no text. A model is built from the classes below, whose `str` is
Alchemy's syntax. A ground atom is its text in a result file, such as `R(A,B)`.

Where the language leaves room, these readings are taken:

- Each quantifier binds a variable of its own, even if the name is used elsewhere in the formula.
- EXIST is expanded before grounding, so one disjunct with an undefined function drops the whole ground clause.
- A comparison is a literal like any other when one-literal clauses are gathered into a conjunction.
- The atoms that a true atom rules out of its block count as evidence.
- Exactly one of a block's unknown atoms is true, in a closed predicate too. A block with none is tolerated.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
COMPARISONS |= {"lessThan": operator.lt, "greaterThan": operator.gt}
COMPARISONS |= {"lessThanEq": operator.le, "greaterThanEq": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod}
ARITHMETIC |= {"plus": operator.add, "minus": operator.sub, "times": operator.mul, "succ": lambda n: n + 1}
ARITHMETIC |= {"dividedBy": operator.floordiv, "mod": operator.mod}
REAL_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
BINDING_POWER = {"^": 4, "v": 3, "=>": 2, "<=>": 1}
FUNCTION_TABLE = "isReturnValueOf"


# Terms and formulas. A constant is a plain str or int.


def commas(things):
    return ", ".join(map(str, things))


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    plus: bool = field(default=False, compare=False)

    def __str__(self):
        return "+" * self.plus + self.name


@dataclass(frozen=True)
class Call:
    function: str
    args: tuple

    def __str__(self):
        if self.function[0].isalpha():
            return f"{self.function}({commas(self.args)})"
        return f"{self.args[0]} {self.function} {self.args[1]}"


@dataclass(frozen=True)
class Atom:
    predicate: str
    args: tuple = ()
    star: bool = False

    def __str__(self):
        if not self.predicate[0].isalpha():
            return f"({self.args[0]} {self.predicate} {self.args[1]})"
        return "*" * self.star + self.predicate + (f"({commas(self.args)})" if self.args else "")


@dataclass(frozen=True)
class Not:
    body: object

    def __str__(self):
        match self.body:
            case Atom("=", (left, right)):
                return f"({left} != {right})"
            case Binary() | Quantified():
                return f"!({self.body})"
        return f"!{self.body}"


@dataclass(frozen=True)
class Binary:
    connective: str
    left: object
    right: object

    def __str__(self):
        """With no more parentheses than precedence needs, so that the parser's precedence is tested too."""

        def operand(formula, least_power):
            loose = isinstance(formula, Binary) and BINDING_POWER[formula.connective] < least_power
            return f"({formula})" if loose or isinstance(formula, Quantified) else str(formula)

        power = BINDING_POWER[self.connective]
        return f"{operand(self.left, power)} {self.connective} {operand(self.right, power + 1)}"


@dataclass(frozen=True)
class Quantified:
    quantifier: str
    variables: tuple
    body: object

    def __str__(self):
        return f"{self.quantifier} {commas(self.variables)} {self.body}"


@dataclass(frozen=True)
class Bracketed:
    body: object

    def __str__(self):
        return f"[{self.body}]"


@dataclass(frozen=True)
class Real:
    """A number: a real-valued atom, or arithmetic on numbers. Only a side of a comparison is one."""

    function: str
    args: tuple = ()

    def __str__(self):
        if self.function in REAL_ARITHMETIC:
            return f"({self.args[0]} {self.function} {self.args[1]})"
        return str(Atom(self.function, self.args))


def walk(node):
    """The node and all below it, terms included."""
    yield node
    match node:
        case Atom(args=children) | Call(args=children) | Real(args=children):
            pass
        case Binary(_, left, right):
            children = (left, right)
        case Not(body) | Bracketed(body) | Quantified(body=body):
            children = (body,)
        case _:
            children = ()
    for child in children:
        yield from walk(child)


def map_children(node, change):
    match node:
        case Atom() | Call() | Real():
            return replace(node, args=tuple(map(change, node.args)))
        case Binary(connective, left, right):
            return Binary(connective, change(left), change(right))
        case Not() | Bracketed() | Quantified():
            return replace(node, body=change(node.body))
    return node


def substitute(node, binding):
    """Replace free variables."""
    if isinstance(node, Variable):
        return binding.get(node, node)
    if isinstance(node, Quantified):
        binding = {variable: term for variable, term in binding.items() if variable not in node.variables}
    return map_children(node, lambda child: substitute(child, binding))


def variables_in(*nodes):
    return list(dict.fromkeys(part for node in nodes for part in walk(node) if isinstance(part, Variable)))


def bindings(variables, domains):
    for constants in itertools.product(*(domains[variable.type] for variable in variables)):
        yield dict(zip(variables, constants))


def atom_text(predicate, constants):
    return f"{predicate}({','.join(map(str, constants))})" if constants else predicate


# Models and evidence


@dataclass(frozen=True)
class Rule:
    """A formula with its weight, or hard if that is None; `numeric` and `target` make it a real-valued feature."""

    weight: float | None
    formula: object
    numeric: Atom | None = None
    target: float | None = None

    def __str__(self):
        if self.weight is None:
            return f"{self.formula}."
        if self.numeric is None:
            return f"{self.weight} {self.formula}"
        factor = self.numeric if self.target is None else f"({self.numeric} = {self.target})"
        return f"{self.weight} {self.formula} * {factor}"


@dataclass
class Model:
    types: dict
    """Type name -> declared constants, as a list or a range."""
    predicates: dict
    """Predicate name -> argument types."""
    rules: list = field(default_factory=list)
    blocks: dict = field(default_factory=dict)
    """Predicate name -> positions of the arguments marked with `!`."""
    functions: dict = field(default_factory=dict)
    """Function name -> result type, then argument types."""
    numerics: dict = field(default_factory=dict)
    """Real-valued predicate name -> argument types."""

    def __str__(self):
        lines = []
        for name, constants in self.types.items():
            if constants:
                listed = f"{constants[0]}, ..., {constants[-1]}" if isinstance(constants, range) else commas(constants)
                lines.append(f"{name} = {{{listed}}}")
        for name, types in (self.predicates | self.numerics).items():
            marked = tuple(type_ + "!" * (place in self.blocks.get(name, ())) for place, type_ in enumerate(types))
            lines.append(str(Atom(name, marked)))
        lines += [f"{result} {name}({commas(types)})" for name, (result, *types) in self.functions.items()]
        return "".join(f"{line}\n" for line in [*lines, *self.rules])

    def argument_types(self, name):
        """Nothing for a built-in."""
        if name in self.functions:
            return self.functions[name][1:]
        if name.startswith(FUNCTION_TABLE):
            return self.functions[name.removeprefix(FUNCTION_TABLE)]
        return self.predicates.get(name) or self.numerics.get(name, ())


@dataclass
class Evidence:
    facts: list = field(default_factory=list)
    """(Atom, True or False or None for `?`), in the order of the file."""
    function_values: dict = field(default_factory=dict)
    """Call -> constant."""
    numbers: dict = field(default_factory=dict)
    """Atom -> float."""

    def __str__(self):
        marks = {True: "", False: "!", None: "?"}
        lines = [f"{marks[value]}{atom}" for atom, value in self.facts]
        lines += [f"{result} = {call}" for call, result in self.function_values.items()]
        lines += [f"{atom} {number}" for atom, number in self.numbers.items()]
        return "".join(f"{line}\n" for line in lines)


def domains_of(model, evidence):
    """Each type's constants: those declared, and all that are seen in its positions."""
    domains = {name: list(constants) for name, constants in model.types.items()}
    mentions = [node for rule in model.rules for part in (rule.formula, rule.numeric) for node in walk(part)]
    mentions += [atom for atom, _ in evidence.facts] + list(evidence.numbers)
    for call, result in evidence.function_values.items():
        mentions.append(Atom(FUNCTION_TABLE + call.function, (result, *call.args)))
    for node in mentions:
        if isinstance(node, Atom | Call | Real):
            name = node.predicate if isinstance(node, Atom) else node.function
            for type_, term in zip(model.argument_types(name), node.args):
                if isinstance(term, str | int) and term not in domains[type_]:
                    domains[type_].append(term)
    return domains


# Clause form


def without_stars(formula):
    """One copy for each way to sign the starred atoms."""

    def signed(node, signs):
        if isinstance(node, Atom) and node.star:
            plain = replace(node, star=False)
            return plain if next(signs) else Not(plain)
        return map_children(node, lambda child: signed(child, signs))

    stars = sum(isinstance(node, Atom) and node.star for node in walk(formula))
    return [signed(formula, iter(signs)) for signs in itertools.product((True, False), repeat=stars)]


def copies(rule, domains):
    """Expand `+` and `*`; every copy has the whole weight."""
    parts = [*walk(rule.formula), *walk(rule.numeric)]
    marked = list(dict.fromkeys(part for part in parts if isinstance(part, Variable) and part.plus))
    for binding in bindings(marked, domains):
        for formula in without_stars(substitute(rule.formula, binding)):
            yield replace(rule, formula=formula, numeric=substitute(rule.numeric, binding))


def and_or_tree(formula, domains):
    """Nested ("^", parts) and ("v", parts), with (sign, atom) leaves and no quantifier."""
    serial_numbers = itertools.count()

    def convert(node, sign):
        match node:
            case Atom():
                return sign, node
            case Not(body):
                return convert(body, not sign)
            case Bracketed(body):
                return convert(body, sign)
            case Binary("=>", left, right):
                return convert(Binary("v", Not(left), right), sign)
            case Binary("<=>", left, right):
                return convert(Binary("^", Binary("v", Not(left), right), Binary("v", left, Not(right))), sign)
            case Binary(connective, left, right):
                return "^" if (connective == "^") == sign else "v", [convert(left, sign), convert(right, sign)]
            case Quantified(quantifier, variables, body) if (quantifier == "EXIST") == sign:
                return "v", [convert(substitute(body, binding), sign) for binding in bindings(variables, domains)]
            case Quantified(_, variables, body):
                fresh = {old: Variable(f"{old.name}#{next(serial_numbers)}", old.type) for old in variables}
                return convert(substitute(body, fresh), sign)
        raise TypeError(f"not a formula: {node!r}")

    return convert(formula, True)


def clauses_of(tree):
    """Distribute `v` over `^`. Repeated literals go; tautologies and repeated clauses stay."""
    kind, parts = tree
    if kind == "^":
        return [clause for part in parts for clause in clauses_of(part)]
    if kind == "v":
        choices = itertools.product(*map(clauses_of, parts))
        return [tuple(dict.fromkeys(itertools.chain(*choice))) for choice in choices]
    return [(tree,)]


@dataclass(frozen=True)
class Item:
    """A clause or a conjunction of (sign, atom) literals, with its share of the weight; hard if that is None."""

    weight: float | None
    literals: tuple
    is_conjunction: bool = False


def items_of(rule, domains):
    clauses = clauses_of(and_or_tree(rule.formula, domains))
    if rule.weight is None:
        return [Item(None, clause) for clause in clauses]
    units = tuple(clause[0] for clause in clauses if len(clause) == 1)
    shapes = [(clause, False) for clause in clauses if len(clause) > 1]
    if units:
        shapes.append((units, len(units) > 1))
    return [Item(rule.weight / len(shapes), *shape) for shape in shapes]


# Grounding


class Undefined(Exception):
    """A function has no value here, or its value lies outside the argument's type."""


class Grounding:
    """All ground items of a model. In these, a literal's atom is its text, or a bool if no world can change it."""

    def __init__(self, model, evidence):
        self.model = model
        self.evidence = evidence
        self.domains = domains_of(model, evidence)

    def atoms(self, predicate):
        return [atom_text(predicate, constants) for constants in self.tuples(predicate)]

    def tuples(self, predicate):
        return itertools.product(*(self.domains[type_] for type_ in self.model.predicates[predicate]))

    def blocks(self, predicate):
        """The groups of atoms of which exactly one is true; none for an ordinary predicate."""
        groups = {}
        if marked := self.model.blocks.get(predicate):
            for constants in self.tuples(predicate):
                key = tuple(constant for place, constant in enumerate(constants) if place not in marked)
                groups.setdefault(key, []).append(atom_text(predicate, constants))
        return list(groups.values())

    @cached_property
    def items(self):
        ground = []
        for written in self.model.rules:
            for rule in copies(written, self.domains):
                for item in items_of(rule, self.domains):
                    variables = variables_in(*(atom for _, atom in item.literals), rule.numeric)
                    for binding in bindings(variables, self.domains):
                        try:
                            literals = tuple((sign, self._atom(atom, binding)) for sign, atom in item.literals)
                            weight = item.weight and item.weight * self._factor(rule, binding)
                        except Undefined:
                            continue
                        ground.append(Item(weight, literals, item.is_conjunction))
        return ground

    def _term(self, term, binding):
        if isinstance(term, Variable):
            return binding[term]
        if isinstance(term, Real):
            args = self._arguments(term.function, term.args, binding)
            if term.function in REAL_ARITHMETIC:
                return REAL_ARITHMETIC[term.function](*args)
            return self.evidence.numbers.get(Atom(term.function, args), 0.0)
        if not isinstance(term, Call):
            return term
        args = self._arguments(term.function, term.args, binding)
        try:
            if term.function in ARITHMETIC:
                return ARITHMETIC[term.function](*args)
            return self.evidence.function_values[Call(term.function, args)]
        except (KeyError, ZeroDivisionError):
            raise Undefined from None

    def _arguments(self, name, terms, binding):
        constants = tuple(self._term(term, binding) for term in terms)
        for constant, type_ in zip(constants, self.model.argument_types(name)):
            if constant not in self.domains[type_]:
                raise Undefined
        return constants

    def _atom(self, atom, binding):
        args = self._arguments(atom.predicate, atom.args, binding)
        if atom.predicate in COMPARISONS:
            return COMPARISONS[atom.predicate](*args)
        if atom.predicate.startswith(FUNCTION_TABLE):
            call = Call(atom.predicate.removeprefix(FUNCTION_TABLE), args[1:])
            return self.evidence.function_values.get(call) == args[0]
        return atom_text(atom.predicate, args)

    def _factor(self, rule, binding):
        if rule.numeric is None:
            return 1.0
        name = rule.numeric.predicate
        number = self.evidence.numbers.get(Atom(name, self._arguments(name, rule.numeric.args, binding)))
        if number is None:
            return 0.0
        return number if rule.target is None else -((number - rule.target) ** 2)


# Worlds


def is_falsified(clause, known):
    """Whether the atoms of known value make every literal false."""
    return all((atom if isinstance(atom, bool) else known.get(atom)) == (not sign) for sign, atom in clause.literals)


class Worlds:
    """Every way to fill in the unknown atoms, as one column of truth values per atom, and each way's log-weight.

    A log-weight is the sum over all true ground items, including those that the known atoms decide. It is -inf
    where a hard clause fails, unless the known atoms alone falsify that clause, in which case it is skipped.
    """

    def __init__(self, items, known, free_atoms, blocks):
        choices = [[(), (atom,)] for atom in free_atoms] + [[(atom,) for atom in block] for block in blocks]
        worlds = [set(itertools.chain(*choice)) for choice in itertools.product(*choices)]
        self.truth = {atom: np.full(len(worlds), value) for atom, value in known.items()}
        for atom in itertools.chain(free_atoms, *blocks):
            self.truth[atom] = np.array([atom in world for world in worlds])
        self.skipped = [item for item in items if item.weight is None and is_falsified(item, known)]
        self.log_weights = np.zeros(len(worlds))
        for item in items:
            holds = np.full(len(worlds), item.is_conjunction)
            for sign, atom in item.literals:
                literal = (atom if isinstance(atom, bool) else self.truth[atom]) == sign
                holds = holds & literal if item.is_conjunction else holds | literal
            if item.weight is not None:
                self.log_weights += item.weight * holds
            elif not is_falsified(item, known):
                self.log_weights[~holds] = -math.inf

    def agreeing_with(self, values):
        agrees = np.ones(len(self.log_weights), bool)
        for atom, value in values.items():
            agrees &= self.truth[atom] == value
        return self.log_weights[agrees]

    def log_probability(self, values):
        return float(np.logaddexp.reduce(self.agreeing_with(values)) - np.logaddexp.reduce(self.log_weights))


# Inference


@dataclass
class Problem:
    """A model, evidence and a query, with exact answers. A query item is a predicate's name or an Atom."""

    model: Model
    evidence: Evidence
    query: list
    closed: list = field(default_factory=list)
    open: list = field(default_factory=list)

    def __str__(self):
        return f"{self.model}// evidence\n{self.evidence}// {self.options}"

    @property
    def options(self):
        """The keywords of `MLN.infer` and `MLN.map`."""
        return {"query": [str(item) for item in self.query], "closed": self.closed, "open": self.open}

    @cached_property
    def grounding(self):
        return Grounding(self.model, self.evidence)

    @cached_property
    def stated(self):
        return {atom_text(atom.predicate, atom.args): value for atom, value in self.evidence.facts}

    def is_open(self, predicate):
        if predicate in [item if isinstance(item, str) else item.predicate for item in self.query]:
            return True
        if predicate in self.closed or predicate in self.open:
            return predicate in self.open
        return all(atom.predicate != predicate for atom, _ in self.evidence.facts)

    def with_all_open_predicates_queried(self):
        return replace(self, query=[name for name in self.model.predicates if self.is_open(name)], open=[])

    @cached_property
    def values(self):
        """Every ground atom -> True, False, or None if it is unknown."""
        values = {}
        for predicate in self.model.predicates:
            default = None if self.is_open(predicate) else False
            values |= {atom: self.stated.get(atom, default) for atom in self.grounding.atoms(predicate)}
            for block in self.grounding.blocks(predicate):
                if any(values[atom] for atom in block):
                    values |= {atom: bool(values[atom]) for atom in block}
        return values

    @cached_property
    def known(self):
        return {atom: value for atom, value in self.values.items() if value is not None}

    @cached_property
    def unknown_blocks(self):
        blocks = [block for predicate in self.model.predicates for block in self.grounding.blocks(predicate)]
        return [unknown for block in blocks if (unknown := [atom for atom in block if atom not in self.known])]

    @cached_property
    def worlds(self):
        taken = set(itertools.chain(self.known, *self.unknown_blocks))
        free_atoms = [atom for atom in self.values if atom not in taken]
        return Worlds(self.grounding.items, self.known, free_atoms, self.unknown_blocks)

    @cached_property
    def listed_atoms(self):
        """The atoms that a result must hold: those queried and not stated true or false."""
        atoms = []
        for item in self.query:
            if isinstance(item, str):
                atoms += self.grounding.atoms(item)
            else:
                for binding in bindings(variables_in(item), self.grounding.domains):
                    atoms.append(atom_text(item.predicate, substitute(item, binding).args))
        return [atom for atom in dict.fromkeys(atoms) if self.stated.get(atom) is None]

    @property
    def is_satisfiable(self):
        return self.best_log_weight() > -math.inf

    def marginals(self):
        if not self.is_satisfiable:
            raise ValueError("no world satisfies the hard clauses")
        return {atom: math.exp(self.worlds.log_probability({atom: True})) for atom in self.listed_atoms}

    def truth_of(self, formula):
        """bool[world], for a formula without free variables. A quantifier skips the bindings that are Undefined."""
        match formula:
            case Atom():
                atom = self.grounding._atom(formula, {})
                return (
                    np.full(len(self.worlds.log_weights), atom) if isinstance(atom, bool) else self.worlds.truth[atom]
                )
            case Not(body):
                return ~self.truth_of(body)
            case Binary(connective, left, right):
                left, right = self.truth_of(left), self.truth_of(right)
                return {"^": left & right, "v": left | right, "=>": ~left | right, "<=>": left == right}[connective]
        cases = [truth for _, truth in self.groundings_of(formula.body, formula.variables)]
        cases = np.array(cases, bool).reshape(len(cases), len(self.worlds.log_weights))
        return cases.any(axis=0) if formula.quantifier == "EXIST" else cases.all(axis=0)

    def groundings_of(self, formula, variables):
        """Those that are defined, each with its truth in every world."""
        for binding in bindings(variables, self.grounding.domains):
            with contextlib.suppress(Undefined):
                yield (ground := substitute(formula, binding)), self.truth_of(ground)

    def probability_of(self, truth):
        weights = np.exp(self.worlds.log_weights - self.best_log_weight())
        return weights[truth].sum() / weights.sum()

    def best_log_weight(self, given=None):
        """The highest log-weight of a world that agrees with `given`, a mapping of atoms to bools; -inf if none."""
        return float(self.worlds.agreeing_with(given or {}).max(initial=-math.inf))

    def log_weight(self, true_atoms):
        """Of the world in which these unknown atoms are true and all other unknown atoms are false."""
        unknown = [atom for atom in self.values if atom not in self.known]
        true_atoms = set(true_atoms)
        return self.best_log_weight(dict.fromkeys(unknown, False) | dict.fromkeys(true_atoms, True))


# Learning. Training data is closed-world, and neither objective here includes the prior.


def training_world(grounding):
    stated = {atom_text(atom.predicate, atom.args): value for atom, value in grounding.evidence.facts}
    return {atom: bool(stated.get(atom)) for name in grounding.model.predicates for atom in grounding.atoms(name)}


def log_probability_given_the_rest(grounding, world, free_atoms, blocks):
    predicted = {atom: world[atom] for atom in itertools.chain(free_atoms, *blocks)}
    rest = {atom: value for atom, value in world.items() if atom not in predicted}
    return Worlds(grounding.items, rest, free_atoms, blocks).log_probability(predicted)


def predicted_parts(grounding, world, predicate):
    """A predicate's free atoms and its blocks, leaving out any block that the data gives no value."""
    if predicate not in grounding.model.blocks:
        return grounding.atoms(predicate), []
    return [], [block for block in grounding.blocks(predicate) if any(world[atom] for atom in block)]


def conditional_log_likelihood(model, training, predicates):
    """log Pr(all atoms of `predicates` | all other atoms)."""
    grounding = Grounding(model, training)
    world = training_world(grounding)
    parts = [predicted_parts(grounding, world, predicate) for predicate in predicates]
    free_atoms = [atom for atoms, _ in parts for atom in atoms]
    blocks = [block for _, blocks in parts for block in blocks]
    return log_probability_given_the_rest(grounding, world, free_atoms, blocks)


def pseudo_log_likelihood(model, training, predicates, scaled=True):
    """The sum of log Pr(atom | all other atoms), each predicate's part divided by its number of atoms if `scaled`.

    Every atom of a block contributes the probability of the block's value.
    """
    grounding = Grounding(model, training)
    world = training_world(grounding)
    total = 0.0
    for predicate in predicates:
        free_atoms, blocks = predicted_parts(grounding, world, predicate)
        part = sum(log_probability_given_the_rest(grounding, world, [atom], []) for atom in free_atoms)
        part += sum(len(block) * log_probability_given_the_rest(grounding, world, [], [block]) for block in blocks)
        total += part / len(grounding.atoms(predicate)) if scaled else part
    return total
