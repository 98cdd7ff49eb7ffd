"""Bad input names its place and its cause, fails the command, and leaves the result file alone."""

from pathlib import Path

import pytest

MODEL = "person = {Anna, Bob}\nSmokes(person)\nHas(person, colour!)\nAge(person)\nperson boss(person)\ncolour = {Red}\n"


@pytest.fixture
def failure(write, pymln):
    def run(formula="", evidence="", query="Smokes"):
        write({"m.mln": MODEL + formula, "e.db": evidence, "q.txt": query, "out": "earlier"})
        outcome = pymln("infer -i m.mln -e e.db -f q.txt -r out")
        assert (outcome.code, outcome.out, Path("out").read_text()) == (1, "", "earlier")
        return outcome.err

    return run


def test_the_whole_message(failure):
    assert failure("1 Smokes(x) =>\n\tSmoks(x)") == (
        "m.mln:8:2: predicate Smoks is not declared; did you mean Smokes?\n     Smoks(x)\n     ^\n"
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Smokes(x) v Smokes(Bob)", "7:1: this formula has no weight"),
        ("1 Smokes(x).", "7:12: a formula has either a weight or a final period"),
        ("1e999 Smokes(x)", "7:1: a weight must be within"),
        ("1,5 Smokes(x)", "7:2: a weight is written with a decimal point"),
        ("inf Smokes(x)", "7:1: unexpected 'inf' before the predicate Smokes"),
        ("1 Smokes(x)\nv Smokes(y)", "8:1: unexpected 'v' before the predicate Smokes"),
        ("boss(person)", "7:1: boss is already declared as a function"),
        ("1 Smokes(x, y)", "7:3: Smokes takes 1 argument, not 2"),
        ("1 Has(x, x)", "7:10: x is of type person earlier, but colour here"),
        ("1 Has(x, c!)", "7:11: ! after an argument belongs in the predicate's declaration"),
        ("1 Has(x, boss(x))", "7:10: boss gives a person, but a colour is needed here"),
        ("1 Smokes(bos(x))", "7:10: function bos is not declared; did you mean boss?"),
        ("1 !*Smokes(x)", "7:3: * already stands for both"),
        ("1 x = y", "7:3: nothing in this formula gives x a type"),
        ("1 EXIST X Smokes(X)", "7:9: X is a constant"),
        ("1 Smokes(x", "7:11: the statement ends too early; expected ')'"),
        ("1 Smokes(7a)", "7:10: a name cannot start with a digit"),
        ("1 Smokes('Bob')", "7:10: a string goes in straight double quotes"),
        ('1 Smokes("Bob)', "7:10: this string is never closed"),
        ("1 Smokes(x) & Smokes(y)", "7:13: 'and' is written ^"),
        ("1 Smokes(x) or Smokes(y)", "7:13: 'or' is written v"),
        ("1 Smokes(x) -> Smokes(y)", "7:14: 'implies' is written =>"),
        ("# a note", "7:1: a comment starts with //"),
        ("/* a note", "7:1: this comment is never closed"),
        ("person = {cleo}", "7:11: a constant must start with a capital letter"),
        ("day = {3, ..., 1}", "7:11: a range must run upwards"),
        ("Owns(person, pet)", "7:1: the type pet has no constants"),
        ("1 Smokes(x) ^ x < 3", "7:1: this formula computes with Anna, which is not an integer"),
        ('#include "absent.mln"', "7:10: cannot find absent.mln"),
        ('#include "m.mln"', "7:10: m.mln includes itself"),
        ('#include "linked.cpp"', "7:10: predicates and functions written in C++ are not supported"),
        ("1 Smokes(x) * Age(x)", "4:1: Age is real-valued and open, or has no values in the evidence"),
        ("1 Smokes(x) * Age(x)\n1 Age(x)", "8:1: Age is a number in one formula"),
        ("Smokes(x).\n!Smokes(Bob).", "7:1: these hard formulas contradict each other"),
    ],
)
def test_model(failure, formula, message):
    assert failure(formula).startswith(f"m.mln:{message}")


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ("Smokes(Anna)\n  smokes(Bob)", "2:3: predicate smokes is not declared; did you mean Smokes?"),
        ("Smokes(anna)", '1:8: a constant must start with a capital letter; or write it as "anna"'),
        ("Smokes(Anna) Has(Bob)", "1:14: Has takes 2 arguments, not 1"),
        ("Smokes(1.5)", "1:8: a number that is a constant must be an integer"),
        ("3.5 Smokes(Anna)", "1:1: a probability must be from 0 to 1"),
        ("Smokes(Anna) 0.3", "1:1: Smokes(Anna) has a number after it, but no formula uses Smokes as a number"),
        ("Has(Bob, Red)\nHas(Bob, Blue)", "2:1: Has(Bob,Blue) and Has(Bob,Red) are both true"),
        ("Bob = chief(Anna)", "1:1: function chief is not declared"),
        ("Smokes(Anna)".encode("utf-16"), "1:1: this is not UTF-8 text"),
        ("Smokes(José)".encode("latin-1"), "1:11: this is not UTF-8 text"),
    ],
)
def test_evidence(failure, evidence, message):
    assert failure(evidence=evidence).startswith(f"e.db:{message}")


@pytest.mark.parametrize("evidence", ["?Age(Bob)", "Age(Bob)", "!Age(Bob) 3"])
def test_a_real_valued_atom_needs_its_value(failure, evidence):
    assert failure("1 Smokes(x) * Age(x)", evidence).startswith("e.db:1:1: Age(Bob) is real-valued")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("Smokes\nSmokse", "2:1: predicate Smokse is not declared; did you mean Smokes?"),
        ("Smokes(Ana)", "1:1: Ana is not a constant of type person; did you mean Anna?"),
        ("Has(x, x)", "1:1: x cannot be of both types person and colour"),
        ("Smokes(x, y)", "1:1: Smokes takes 1 argument, not 2"),
        ("Smokes(Bob) ^ Smokes", "1:15: Smokes takes 1 argument, not 0"),
        ("Smokes, Smokes(Bob) v Smokse(x)", "1:23: predicate Smokse is not declared; did you mean Smokes?"),
        ("Smokes; Smokes(x) v, Smokes", "1:20: the statement ends too early"),
        ("Smokes(x) | Smokes(y)", "1:11: 'or' is written v"),
        ("2 Smokes(x) v Smokes(y)", "1:1: a formula in a query has no weight"),
        ("Smokes Smokes(x)", "1:1: expected a predicate, an atom or a formula"),
        ("Smokes(+x) v *Smokes(y)", "1:1: a formula in a query is true or false"),
        ("Smokes(boss(Ana))", "1:1: Ana is not a constant of type person"),
        ("Smokes(boss(Anna))", "1:1: a function in this formula has no value"),
        ("Smokes /* a note", "1:8: this comment is never closed"),
    ],
)
def test_query(failure, query, message):
    assert failure(query=query).startswith(f"q.txt:{message}")


def test_a_function_cannot_be_queried(failure):
    assert failure(query="isReturnValueOfboss").startswith("m.mln:5:8: isReturnValueOfboss is a function's table")


def test_a_hard_formula_that_the_evidence_breaks_is_reported_and_the_run_goes_on(write, pymln):
    write({"m.mln": MODEL + "Age(x) => x = Anna.", "e.db": "Age(Bob)"})
    outcome = pymln("infer -i m.mln -e e.db -q Smokes -r out")
    assert "warning: m.mln:7:1: the evidence breaks this hard formula for x = Bob" in outcome.err
    assert (outcome.code, Path("out").read_text()) == (0, "Smokes(Anna) 0.5\nSmokes(Bob) 0.5\n")
