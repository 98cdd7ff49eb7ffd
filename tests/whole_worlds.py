"""Random formulas whose weight is not divided, and every world of a small model, by evaluating them directly."""

import itertools
import random

import numpy as np
from oracle import Atom, Binary, Not, Quantified, Variable, atom_text

CONSTANTS = ("A", "B")
ARITIES = {"P": 1, "Q": 1, "R": 2, "K": 1}
KINDS = ("U", "V", "W")  # K(t, kind!) is a block
DECLARATIONS = "t = {A, B}\nkind = {U, V, W}\nP(t)\nQ(t)\nR(t, t)\nK(t, kind!)\n"


def random_formula(rng: random.Random, size, bound=(), quantifies=True):
    """Its free variables are x and y."""
    if quantifies and len(bound) < 2 and rng.random() < 0.25:
        variable = Variable(f"z{len(bound)}", "t")
        body = random_formula(rng, size, (*bound, variable))
        return Quantified(rng.choice(["EXIST", "EXIST", "FORALL"]), (variable,), body)
    if size > 1:
        left = rng.randint(1, size - 1)
        parts = (random_formula(rng, each, bound, quantifies) for each in (left, size - left))
        formula = Binary(rng.choice(["^", "v", "=>", "<=>"]), *parts)
    else:
        name, terms = rng.choice(list(ARITIES)), [Variable("x", "t"), Variable("y", "t"), "A", *bound * 4]
        args = rng.choices(terms, k=ARITIES[name]) + [rng.choice(KINDS)] * (name == "K")
        formula = Atom(name, tuple(args))
    return Not(formula) if rng.random() < 0.3 else formula


def free_variables(node):
    match node:
        case Atom(_, args):
            return {arg for arg in args if isinstance(arg, Variable)}
        case Binary(_, left, right):
            return free_variables(left) | free_variables(right)
    return free_variables(node.body) - set(getattr(node, "variables", ()))


def bindings(variables):
    return [dict(zip(variables, names)) for names in itertools.product(CONSTANTS, repeat=len(variables))]


class Worlds:
    """`atoms` has each atom's value in every world."""

    def __init__(self):
        names = [atom_text(p, args) for p in "PQR" for args in itertools.product(CONSTANTS, repeat=ARITIES[p])]
        states = np.array(list(itertools.product(*[range(2)] * len(names), *[range(3)] * 2)))
        self.size, self.atoms = len(states), dict(zip(names, states.T.astype(bool)))
        for name, column in zip(CONSTANTS, states.T[len(names) :]):
            self.atoms |= {f"K({name},{kind})": column == value for value, kind in enumerate(KINDS)}

    def truth(self, node, binding):
        match node:
            case Atom(name, args):
                return self.atoms[atom_text(name, [binding.get(arg, arg) for arg in args])]
            case Not(body):
                return ~self.truth(body, binding)
            case Quantified(word, variables, body):
                each = [self.truth(body, binding | more) for more in bindings(variables)]
                return np.any(each, axis=0) if word == "EXIST" else np.all(each, axis=0)
        left, right = self.truth(node.left, binding), self.truth(node.right, binding)
        return {"^": left & right, "v": left | right, "=>": ~left | right, "<=>": left == right}[node.connective]

    def counts(self, formula):
        return np.sum([self.truth(formula, binding) for binding in bindings(free_variables(formula))], axis=0)

    def scores(self, rules, facts=()):
        """Log-weights, for (weight, formula) with None for hard; -inf for a world that is impossible."""
        scores = np.zeros(self.size)
        for weight, formula in rules:
            counts, groundings = self.counts(formula), 2 ** len(free_variables(formula))
            scores += np.where(counts == groundings, 0, -np.inf) if weight is None else weight * counts
        return np.where(self.agreeing(facts), scores, -np.inf)

    def agreeing(self, facts):
        each = [self.atoms[atom] == value for atom, value in dict(facts).items()]
        return np.all([np.ones(self.size, bool), *each], axis=0)


WORLDS = Worlds()


def random_rules(rng, count=3, hard_share=0.15):
    """Some world satisfies the hard ones."""
    while True:
        weights = [None if rng.random() < hard_share else round(rng.uniform(-2, 2), 2) for _ in range(count)]
        rules = [(weight, random_formula(rng, rng.randint(1, 5))) for weight in weights]
        if WORLDS.scores(rules).max() > -np.inf:
            return rules


def random_facts(rng, scores, atoms, most=3):
    """As in one of the possible worlds."""
    world = rng.choice(np.flatnonzero(scores > -np.inf))
    return {atom: bool(WORLDS.atoms[atom][world]) for atom in rng.sample(list(atoms), rng.randint(0, most))}


def model_text(rules):
    return DECLARATIONS + "".join(f"{{{f}}}.\n" if w is None else f"{w} {{{f}}}\n" for w, f in rules)


def evidence_text(facts):
    return "".join(f"{'' if value else '!'}{atom}\n" for atom, value in facts.items())
