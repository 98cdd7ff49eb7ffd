"""Random models whose clauses have at most two variables, small enough for exact inference on their groundings."""

import random
from typing import NamedTuple

from pymln import MLN, Database

PREDICATES = {
    "Flag": (),
    "A": ("person",),
    "B": ("person",),
    "C": ("thing",),
    "Tone": ("person", "tone!"),
    "Knows": ("person", "person"),
    "Owns": ("thing", "person"),
}
VARIABLES = {"person": ["x", "y"], "thing": ["s", "t"], "tone": ["c"]}


class Case(NamedTuple):
    model: str
    evidence: str
    query: list
    closed: list

    def read(self):
        print(self.model, "// evidence", self.evidence, self.query, f"closed: {self.closed}", sep="\n")
        return MLN.parse(self.model), Database.parse(self.evidence)


class Generator:
    def __init__(self, seed, hard_share=0.2):
        self.rng, self.hard_share = random.Random(seed), hard_share
        self.constants = {
            "person": [f"P{at}" for at in range(self.rng.randint(3, 5))],
            "thing": [f"T{at}" for at in range(self.rng.randint(2, 3))],
            "tone": ["Red", "Green", "Blue"],
        }
        self.names = self.rng.sample(sorted(PREDICATES), self.rng.randint(2, 4))

    def types(self, name):
        return [kind.rstrip("!") for kind in PREDICATES[name]]

    def atom(self, name, term):
        return f"{name}({','.join(map(term, self.types(name)))})" if PREDICATES[name] else name

    def ground_atom(self, name):
        return self.atom(name, lambda kind: self.rng.choice(self.constants[kind]))

    def formula(self):
        rng, used = self.rng, {}
        variables = rng.choice(["x", "xy", "xy", "xy", "xs", "st"]) + "c"

        def term(kind):
            own = [name for name in VARIABLES[kind] if name in variables]
            if not own or rng.random() < (0.5 if kind == "tone" else 0.08):
                return self.constants[kind][rng.random() < 0.3]
            used[name := rng.choice(own)] = kind
            return name

        literals = [rng.choice(["", "!"]) + self.atom(rng.choice(self.names), term) for _ in range(rng.randint(1, 3))]
        if "x" in used and rng.random() < 0.25:
            literals.append(f"x {rng.choice(['=', '!='])} {'y' if 'y' in used else 'P0'}")
        elif used and rng.random() < 0.3:
            return f"EXIST {','.join(rng.sample(sorted(used), 1 + (len(used) > 1 and rng.random() < 0.2)))} " + (
                " v ".join(literals)
            )
        text = literals[0]
        for literal in literals[1:]:
            text = f"({text} {rng.choice(['v', 'v', '^', '=>', '<=>'])} {literal})"
        return text

    def statement(self):
        if self.rng.random() < self.hard_share:
            return f"{self.formula()}."
        weight = 0 if self.rng.random() < 0.08 else round(self.rng.uniform(-2, 2), 2)
        return f"{weight} {{{self.formula()}}}" if self.rng.random() < 0.15 else f"{weight} {self.formula()}"

    def model(self):
        lines = [f"{kind} = {{{', '.join(names)}}}" for kind, names in self.constants.items()]
        lines += [f"{name}({', '.join(PREDICATES[name])})" if PREDICATES[name] else name for name in self.names]
        return "\n".join(lines + [self.statement() for _ in range(self.rng.randint(2, 4))])

    def evidence(self):
        """One statement at most about each block, so that none is left without a value."""
        facts = {}
        for _ in range(self.rng.choice([0, 1, 2, 4])):
            atom = self.ground_atom(name := self.rng.choice(self.names))
            facts[atom.partition(",")[0] if name == "Tone" else atom] = self.rng.choice(["", "", "!", "?"]) + atom
        return "\n".join(facts.values())

    def case(self):
        closed = [name for name in self.names[1:] if name != "Tone" and self.rng.random() < 0.2]
        queried = [name for at, name in enumerate(self.names) if not at or (name not in closed and at % 3)]
        literals = [self.rng.choice(["", "!"]) + self.ground_atom(self.rng.choice(queried)) for _ in range(2)]
        return Case(self.model(), self.evidence(), [*queried, " ^ ".join(literals)], closed)
