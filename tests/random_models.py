"""Seeded small problems that mix every construct of the language, for comparison with the oracle."""

import itertools
import math
import random
from dataclasses import replace
from functools import cache

from oracle import (
    FUNCTION_TABLE,
    Atom,
    Binary,
    Bracketed,
    Call,
    Evidence,
    Grounding,
    Model,
    Not,
    Problem,
    Quantified,
    Real,
    Rule,
    Variable,
    and_or_tree,
    atom_text,
    copies,
    domains_of,
    is_falsified,
    items_of,
    map_children,
    substitute,
    variables_in,
    walk,
)

MOST_UNKNOWN_ATOMS = 12
MOST_CLAUSES_PER_FORMULA = 12
MOST_GROUNDINGS_PER_RULE = 150

VARIABLE_NAMES = {"thing": "xyz", "colour": "cde", "time": "tus"}
ARITHMETIC_NAMES = {"+": "plus", "-": "minus", "*": "times", "/": "dividedBy", "%": "mod"}
INTEGER_COMPARISONS = ["<", ">", "<=", ">="] * 2 + ["lessThan", "greaterThan", "lessThanEq", "greaterThanEq"]


@cache
def random_problem(seed, satisfiable=True, compares=False):
    """A problem with a few unknown atoms; with `satisfiable=False`, one whose hard clauses contradict each other."""
    rng = random.Random(f"{seed} {satisfiable}")
    least_unknown = rng.choice([1, 3, 5, 7])
    while True:
        generator = ComparingGenerator if compares else Generator
        problem = generator(rng, hard_share=0.2 if satisfiable else 0.7).problem(least_unknown)
        if problem and problem.is_satisfiable == satisfiable and not hinges_on_a_last_value(problem):
            return problem


def random_training_set(seed, compares=False):
    """A weighted model, a complete world drawn from it, and the predicates to predict (at most 12 atoms)."""
    for attempt in itertools.count():
        problem = random_problem(f"training {seed} {attempt}", compares=compares).with_all_open_predicates_queried()
        if not problem.worlds.skipped and sum(len(problem.grounding.atoms(name)) for name in problem.query) <= 12:
            break
    log_weights = problem.worlds.log_weights
    (world,) = random.Random(seed).choices(
        range(len(log_weights)), [math.exp(w - max(log_weights)) for w in log_weights]
    )
    facts = [
        (Atom(name, constants), bool(problem.worlds.truth[atom_text(name, constants)][world]))
        for name in problem.model.predicates
        for constants in problem.grounding.tuples(name)
    ]
    return problem.model, replace(problem.evidence, facts=facts), problem.query


def hinges_on_a_last_value(problem):
    """Whether a hard clause fails because a block has one value left: "skipped" and "contradictory" both fit."""
    forced = problem.known | {block[0]: True for block in problem.unknown_blocks if len(block) == 1}
    hard = [item for item in problem.grounding.items if item.weight is None]
    return sum(is_falsified(item, forced) for item in hard) > len(problem.worlds.skipped)


def clause_count(tree):
    kind, parts = tree
    if kind not in ("^", "v"):
        return 1
    return (sum if kind == "^" else math.prod)(map(clause_count, parts))


def is_small(rule, domains):
    groundings = 0
    for copy in copies(rule, domains):
        if clause_count(and_or_tree(copy.formula, domains)) > MOST_CLAUSES_PER_FORMULA:
            return False
        for item in items_of(copy, domains):
            variables = variables_in(*(atom for _, atom in item.literals), copy.numeric)
            groundings += math.prod(len(domains[variable.type]) for variable in variables)
    return groundings <= MOST_GROUNDINGS_PER_RULE


def free_variables(formula):
    """Those that a substitution reaches."""
    return [variable for variable in variables_in(formula) if substitute(formula, {variable: "?"}) != formula]


class Generator:
    def __init__(self, rng, hard_share):
        self.rng = rng
        self.hard_share = hard_share
        self.model = Model(types={}, predicates={})
        # What formulas and evidence may mention: sometimes more than the declared constants.
        self.constants = {}

    def chance(self, probability):
        return self.rng.random() < probability

    def problem(self, least_unknown):
        """None if the draw is too large or too dull."""
        self.declare_types()
        self.declare_predicates()
        evidence = self.evidence()
        if not all(domains_of(self.model, evidence).values()):
            return None
        if self.model.numerics and not evidence.numbers:
            # With no line in the evidence it would be open, and unknown real values are refused.
            return None
        query, closed, opened = self.query(evidence)
        # Counting the unknown atoms before drawing formulas saves most of the work on rejected draws.
        if not self.has_a_good_size(Problem(self.model, evidence, query, closed, opened), least_unknown):
            return None
        for _ in range(self.rng.randint(2, 5)):
            self.model.rules += self.rules()
        used = {rule.numeric.predicate for rule in self.model.rules if rule.numeric}
        if set(self.model.numerics) != used:
            # Only its use in a formula makes a predicate real-valued.
            self.model.rules.append(self.real_valued_rule())
        if any(rule.target is not None for rule in self.model.rules):  # only a linear factor may lack values
            domains = domains_of(self.model, evidence)
            for constants in itertools.product(*(domains[type_] for type_ in self.model.numerics["Num"])):
                evidence.numbers.setdefault(Atom("Num", constants), 0.5)
        problem = Problem(self.model, evidence, query, closed, opened)
        return problem if self.has_a_good_size(problem, least_unknown) else None

    def has_a_good_size(self, problem, least_unknown):
        for predicate in filter(problem.is_open, self.model.blocks):
            for block in problem.grounding.blocks(predicate):
                if all(problem.values[atom] is False for atom in block):
                    return False
        unknown = len(problem.values) - len(problem.known)
        asks_something = any(atom not in problem.known for atom in problem.listed_atoms)
        return asks_something and least_unknown <= unknown <= MOST_UNKNOWN_ATOMS

    # Declarations

    def declare_types(self):
        rng = self.rng
        for name in ["thing"] + ["colour"] * self.chance(0.5) + ["time"] * self.chance(0.35):
            size = rng.choice([1, 2, 2, 2, 3, 3, 3])
            if name == "time":
                first = rng.choice([-1, 0, 0, 1, 1, 2])
                self.constants[name] = range(first, first + size + 1)
            elif name == "thing":
                self.constants[name] = rng.sample(["A", "B", "C"] + ['"New York, NY"'] * self.chance(0.1), size)
            else:
                self.constants[name] = rng.sample(["Red", "Green", "Blue"] + ["A"] * self.chance(0.2), size)
            declared = self.constants[name][: -1 if self.chance(0.2) else None]
            self.model.types[name] = list(declared) if len(declared) < 2 else declared

    def some_types(self, count):
        return tuple(self.rng.choices(list(self.constants), k=count))

    def declare_predicates(self):
        rng, model = self.rng, self.model
        for name in "PQRS"[: rng.randint(2, 4)]:
            types = self.some_types(rng.choice([1, 1, 1, 1, 2, 2, 2, 2, 3]))
            model.predicates[name] = types
            if self.chance(0.3 if len(types) > 1 else 0.1):
                model.blocks[name] = set(rng.sample(range(len(types)), rng.choice([1, 1, 1, min(2, len(types))])))
        if self.chance(0.2):
            model.predicates["Rain"] = ()
        if self.chance(0.25):
            model.functions["f"] = self.some_types(rng.choice([2, 2, 2, 3]))
        if self.chance(0.15):
            model.numerics["Num"] = self.some_types(rng.choice([1, 1, 2]))

    # Evidence and queries

    def all_tuples(self, types):
        return list(itertools.product(*(self.constants[type_] for type_ in types)))

    def evidence(self):
        rng, evidence = self.rng, Evidence()
        for name, types in self.model.predicates.items():
            density, settled = rng.choice([0, 0, 0.25, 0.5, 0.8]), set()
            for constants in rng.sample(self.all_tuples(types), len(self.all_tuples(types))):
                if not self.chance(density):
                    continue
                value = rng.choice([True, True, True, False, False, None])
                if value and name in self.model.blocks:
                    key = tuple(c for place, c in enumerate(constants) if place not in self.model.blocks[name])
                    if key in settled:
                        continue
                    settled.add(key)
                elif name not in self.model.blocks and self.chance(0.03):
                    evidence.facts.append((Atom(name, constants), not value))
                evidence.facts.append((Atom(name, constants), value))
        for name, (result, *types) in self.model.functions.items():
            density = rng.choice([0.6, 0.8, 1])
            for constants in self.all_tuples(types):
                if self.chance(density):
                    evidence.function_values[Call(name, constants)] = rng.choice(self.constants[result])
        for name, types in self.model.numerics.items():
            for constants in self.all_tuples(types):
                if self.chance(0.8):
                    evidence.numbers[Atom(name, constants)] = rng.choice([0, 1, *(self.number(1.5) for _ in range(8))])
        return evidence

    def query(self, evidence):
        rng, domains = self.rng, Grounding(self.model, evidence).domains
        names = rng.sample(list(self.model.predicates), len(self.model.predicates))
        queried = rng.randint(1, len(names))
        query, closed, opened = [], [], []
        for name in names[:queried]:
            types = self.model.predicates[name]
            if self.chance(0.8) or not types:
                query.append(name)
                continue
            for _ in range(rng.randint(1, 2)):
                terms = [rng.choice(domains[type_]) if self.chance(0.6) else self.variable(type_) for type_ in types]
                query.append(Atom(name, tuple(terms)))
        for name in names[queried:]:
            rng.choice([closed, opened, [], []]).append(name)
        return query, closed, opened

    # Terms and formulas

    def number(self, bound):
        return round(self.rng.uniform(-bound, bound), 2)

    def variable(self, type_):
        return Variable(self.rng.choices(VARIABLE_NAMES[type_], [6, 3, 1])[0], type_)

    def term(self, type_, constant_share=0.15):
        if self.chance(constant_share):
            return self.rng.choice(self.constants[type_])
        result, *types = self.model.functions.get("f", (None,))
        if result == type_ and self.chance(0.25):
            return Call("f", tuple(self.term(argument) for argument in types))
        if type_ == "time" and self.chance(0.2):
            return self.arithmetic(self.variable("time"))
        return self.variable(type_)

    def arithmetic(self, operand):
        # Languages disagree on how to divide negative numbers, so those are never divided.
        symbol = self.rng.choice("++--*" + "/%" * (self.constants["time"][0] >= 0))
        if symbol == "+" and self.chance(0.3):
            return Call("succ", (operand,))
        other = self.rng.choice([1, 1, 2]) if symbol in "+-" else 2
        return Call(ARITHMETIC_NAMES[symbol] if self.chance(0.2) else symbol, (operand, other))

    def atom(self, constant_share=0.15):
        name = self.rng.choice(list(self.model.predicates))
        if self.model.functions and self.chance(0.05):
            name = FUNCTION_TABLE + "f"
        return Atom(name, tuple(self.term(type_, constant_share) for type_ in self.model.argument_types(name)))

    def literal(self, constant_share=0.15):
        atom = self.atom(constant_share)
        return Not(atom) if self.chance(0.35) else atom

    def comparison(self, variables):
        """Over variables that another atom gives a type, and declared constants, so that it adds none to a type."""
        left = self.rng.choice(variables)
        others = [variable for variable in variables if variable.type == left.type and variable != left]
        right = self.rng.choice(others * 6 + list(self.model.types[left.type]) or [left])
        if left.type == "time" and self.chance(0.75):
            return Atom(self.rng.choice(INTEGER_COMPARISONS), (left, right))
        equality = Atom("=", (left, right))
        return Not(equality) if self.chance(0.5) else equality

    def formula(self, size, constant_share=0.15):
        """With `size` atoms, apart from comparisons."""
        rng = self.rng
        if size == 1:
            formula = replace(self.atom(constant_share), star=True) if self.chance(0.03) else None
            formula = formula or self.literal(constant_share)
        else:
            left = rng.randint(1, size - 1)
            connective = rng.choices(["^", "v", "=>", "<=>"], [3, 3, 3, 1])[0]
            formula = Binary(connective, self.formula(left, constant_share), self.formula(size - left, constant_share))
        if (variables := free_variables(formula)) and self.chance(0.08):
            sides = rng.sample([formula, self.comparison(variables)], 2)
            formula = Binary(rng.choice(["^", "v", "=>"]), *sides)
        while (variables := free_variables(formula)) and self.chance(0.06 if size == 1 else 0.2):
            formula = self.quantify(formula, variables)
        is_starred = isinstance(formula, Atom) and formula.star
        return Not(formula) if self.chance(0.02 if size == 1 else 0.12) and not is_starred else formula

    def quantify(self, body, variables):
        bound = self.rng.sample(variables, 2 if len(variables) > 1 and self.chance(0.2) else 1)
        # Most bound variables get a name of their own; the rest may shadow a variable outside.
        if self.chance(0.85):
            depth = sum(isinstance(node, Quantified) for node in walk(body))
            renamed = {old: replace(old, name=f"{old.name}{depth}{self.rng.randint(0, 9)}") for old in bound}
            body, bound = substitute(body, renamed), list(renamed.values())
        return Quantified(self.rng.choice(["EXIST", "EXIST", "FORALL"]), tuple(bound), body)

    def with_arithmetic_guard(self, formula):
        """A guard that is false where its sum leaves the type, so that dropping that grounding changes nothing."""
        times = [variable for variable in free_variables(formula) if variable.type == "time"]
        if len(times) < 2:
            return formula
        first, second = self.rng.sample(times, 2)
        guard = Atom("=", (first, self.arithmetic(second)))
        if self.chance(0.3):
            guard = Atom("<=", (Call("+", (first, 1)), second))
        return Binary("=>", guard, formula)

    def with_plus(self, formula):
        """Mark some free variables where they are a predicate's argument."""
        bound = {variable for node in walk(formula) if isinstance(node, Quantified) for variable in node.variables}
        chosen = [variable for variable in variables_in(formula) if variable not in bound and self.chance(0.6)]

        def mark(node):
            if not isinstance(node, Atom):
                return map_children(node, mark)
            if node.predicate not in self.model.predicates:
                return node
            return map_children(node, lambda term: replace(term, plus=True) if term in chosen else term)

        return mark(formula)

    # Rules

    def weight(self):
        return self.rng.choice([0, 1, -1, *(self.number(2) for _ in range(30))])

    def rules(self):
        """One rule, or a run of rules of one shape."""
        while True:
            if self.model.numerics and self.chance(0.35):
                rules = [self.real_valued_rule()]
            elif self.chance(0.15):
                rules = self.same_shape_run()
            else:
                rules = [self.plain_rule()]
            if all(is_small(rule, self.constants) for rule in rules):
                return rules

    def plain_rule(self):
        formula = self.formula(self.rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 5]))
        if self.chance(0.4):
            formula = self.with_arithmetic_guard(formula)
        if self.chance(0.15):
            formula = self.with_plus(formula)
        if self.chance(0.06):
            formula = Bracketed(formula)
        return Rule(None if self.chance(self.hard_share) else self.weight(), formula)

    def real_valued_rule(self):
        formula, connective = self.literal(), self.rng.choice("^v")
        for _ in range(self.rng.choice([0, 0, 1, 1, 2])):
            formula = Binary(connective, formula, self.literal())
        if self.chance(0.2):
            formula = self.with_plus(formula)
        terms = [
            self.rng.choice(self.constants[type_]) if self.chance(0.15) else self.variable(type_)
            for type_ in self.model.numerics["Num"]
        ]
        target = abs(self.number(1)) if self.chance(0.4) else None
        return Rule(self.number(1.5), formula, Atom("Num", tuple(terms)), target)

    def same_shape_run(self):
        """As in a learned model. Constants that happen to coincide make literals repeat, and change the items."""

        def redraw(node):
            if not isinstance(node, Atom):
                return map_children(node, redraw)
            if node.predicate not in self.model.predicates:
                return node
            terms = [
                term if isinstance(term, Variable | Call) else self.rng.choice(self.constants[type_])
                for term, type_ in zip(node.args, self.model.predicates[node.predicate])
            ]
            return replace(node, args=tuple(terms))

        shape = self.formula(self.rng.randint(1, 3), constant_share=0.6)
        return [
            Rule(None if self.chance(self.hard_share / 4) else self.weight(), redraw(shape))
            for _ in range(self.rng.randint(2, 5))
        ]


class ComparingGenerator(Generator):
    """Many of its literals compare real values. Those are multiples of a half, so that ties are common and exact."""

    def declare_predicates(self):
        super().declare_predicates()
        self.model.numerics["Num"] = self.some_types(self.rng.choice([0, 1, 1, 2, 2, 2]))

    def evidence(self):
        evidence, least = super().evidence(), self.rng.choice([-2, 0, 1])
        kept = self.rng.sample(list(evidence.numbers), math.ceil(len(evidence.numbers) * self.rng.choice([0.5, 1])))
        evidence.numbers = {atom: self.rng.randint(least, 3) / 2 for atom in kept}
        return evidence

    def real_atom(self):
        return Real("Num", tuple(map(self.term, self.model.numerics["Num"])))

    def linear(self):
        sign = self.rng.choice("+-*/" + " " * 6)
        if sign == " ":
            return self.real_atom()
        return Real(sign, (self.real_atom(), self.real_atom() if sign in "+-" else self.rng.choice([2, -0.5])))

    def literal(self, constant_share=0.15):
        if self.chance(0.65):
            return super().literal(constant_share)
        other = self.linear() if self.chance(0.35) else self.rng.choice([0, 1, -0.5, 0.5, 0.75])
        if not self.model.numerics["Num"]:  # `Num = Num` would compare constants
            other = Real("+", (other, 0.5))
        sign = self.rng.choice([*INTEGER_COMPARISONS, "=", "=", "="])
        atom = Atom(sign, tuple(self.rng.sample([self.linear(), other], 2)))
        return Not(atom) if self.chance(0.35) else atom
