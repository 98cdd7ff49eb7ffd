"""Damaged models, evidence and queries give an answer or a located error, and nothing else."""

import random
import re

import pytest

from pymln import MLN, Database, MLNError

MODEL = """thing = {A, B, "c d"}
time = {1, ..., 3}
P(thing)
Q(thing, thing)
Has(thing, colour!)
At(time)
Size(thing)
Rain
thing next(thing)
"""
FORMULAS = [
    "1.5 P(x) ^ Q(x, y) => P(y)",
    "-2. EXIST y Q(x, y) v !Rain",
    "Q(x, y) ^ x != y => !Q(y, x).",
    "0.5 [Has(x, +c) <=> *P(x)]",
    "1e-1 At(t) ^ t < 3 => At(t + 1) v At(succ(t) % 2)",
    "2 P(next(x)) v // a comment\n  FORALL y (Q(x, y) => x = y)",
    "0.3 P(x) * (Size(x) = 0.9)",
    "0.3 Has(x, Red) * -(Size(x) - 1) ^ 2",
    '1 substr(x, concat(y, "d")) => Q(x, y) /* a comment */',
    "1 P(A)\n2 P(B)",
]
EVIDENCE = """Q(A, B)
!Q(B, "c d") ?Q(A, A)  // two on a line
Has(A, Red)
!Has(B, Blue)
B = next(A)
At(1)
Size(A) 0.5
Size(B) -1e-1 /* a comment */
Rain
"""
QUERY = 'P, Has(x, Red); Q(A, y)\nP(A) ^ !P("c d") // a comment\nAt(2)'
TOKEN = re.compile(r'"[^"\n]*"|<=>|=>|[<>!]=|\.\.\.|[\w.]+|\s+|.')
ODDITIES = [
    *"()[]{},.!?*+-/%^=<>:;\"\\'#@$_\n\t\0\r",
    *["v", " v ", "/*", "*/", "//", "EXIST ", "forall x ", "#include ", "...", "1e999", "-0", "007", "9" * 30, "nan"],
    *["É", "é", "名", "²", "٣", "\ufeff", "\u2028", "\xa0", "\udcff", "isReturnValueOfnext", "plus", "lessThan"],
]
WORDS = sorted(set(TOKEN.findall(" ".join([MODEL, *FORMULAS, EVIDENCE, QUERY]))))


def damaged(text, rng):
    tokens = TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, length = rng.randrange(len(tokens) + 1), rng.choice([0, 1, 1, 1, 3])
        source = rng.randrange(len(tokens) + 1)
        copied = tokens[source : source + rng.randint(1, 6)]
        tokens[at : at + length] = rng.choice([[], [rng.choice(WORDS)], [rng.choice(ODDITIES)], copied])
    return "".join(tokens)


def damaged_inputs(part, seed):
    rng = random.Random(f"{part} {seed}")
    formulas = "\n".join(rng.sample(FORMULAS, 2))
    if part == "model":
        model = MODEL + damaged(formulas, rng) if rng.random() < 0.8 else damaged(MODEL, rng) + formulas
        return model + "\n0.1 Rain * Size(x)", EVIDENCE, "P, At"
    model = MODEL + formulas + "\n0.1 Rain * Size(x)"
    return (model, damaged(EVIDENCE, rng), "P, At") if part == "evidence" else (model, EVIDENCE, damaged(QUERY, rng))


def is_answered(model, evidence, query):
    try:
        mln, db = MLN.parse(model), Database.parse(evidence)
        assert str(mln.check(db, query))
        result = dict(mln.infer(db, query))
    except MLNError as error:
        assert (error.place and error.place.line) or "the query is empty" in error.message, error
        assert str(error)
        return False
    assert all(0 <= chance <= 1 for chance in result.values())
    assert dict(MLN.parse(str(mln)).infer(db, query)) == pytest.approx(result, abs=0.03)
    return True


@pytest.mark.parametrize("part", ["model", "evidence", "query"])
def test_damaged_input(part):
    answered = [is_answered(*damaged_inputs(part, seed)) for seed in range(200)]
    assert 10 < sum(answered) < 190
