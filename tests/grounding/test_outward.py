"""Grounding outwards from the query, and hard formulas that limit a predicate, both forced on small models."""

import logging
import math
import random
from dataclasses import replace

import pytest
from oracle import Atom, Binary, Evidence, Model, Not, Problem, Quantified, Rule, Variable
from random_models import hinges_on_a_last_value, random_problem

from pymln import MLN, Database, MLNError
from pymln.grounding.clauses import clause_query
from pymln.grounding.grounder import Grounder
from pymln.grounding.reach import limits, outward

CONTRADICTION = "these hard formulas contradict each other or the evidence"


@pytest.fixture(params=[2, 8], ids=["leaping", "stepping"])
def forced(request, monkeypatch):
    """Gives a list that gains, for each grounding, whether it was partial."""
    monkeypatch.setattr(outward, "FIRST_LEAP", request.param)
    monkeypatch.setattr(outward, "WORTH_SEARCHING", 0)
    monkeypatch.setattr(outward, "MOST_SHARE", 1e9)
    monkeypatch.setattr(limits, "WORTH_LIMITING", 0)
    monkeypatch.setattr(limits, "MOST_ALLOWED_SHARE", math.inf)
    monkeypatch.setattr(clause_query, "WORTH_SPLITTING", 0)
    scopes, make = [], Grounder.__init__

    def recording(self, *args):
        make(self, *args)
        scopes.append(self.scope)

    monkeypatch.setattr(Grounder, "__init__", recording)
    return scopes


def read(problem):
    print(problem)
    return MLN.parse(str(problem.model)), Database.parse(str(problem.evidence))


def about_one_atom(problem, seed):
    """The same predicates stay open."""
    whole = problem.with_all_open_predicates_queried()
    name = random.Random(seed).choice([name for name in whole.query if whole.grounding.atoms(name)])
    atom = Atom(name, random.Random(seed).choice(list(whole.grounding.tuples(name))))
    return replace(whole, query=[atom], open=[other for other in whole.query if other != name])


@pytest.mark.parametrize("seed", range(150))
def test_marginals_match_the_oracle(seed, forced):
    for problem in (random_problem(seed), about_one_atom(random_problem(seed), seed)):
        mln, evidence = read(problem)
        assert dict(mln.infer(evidence, **problem.options)) == pytest.approx(problem.marginals(), abs=2e-6)
        assert forced[-1].is_partial


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_map_matches_the_oracle(seed, lazy, forced):
    problem = about_one_atom(random_problem(seed), seed)
    mln, evidence = read(problem)
    world = dict(mln.map(evidence, **problem.options, lazy=lazy))
    assert sorted(world) == sorted(problem.listed_atoms)
    assert problem.best_log_weight(given=world) == pytest.approx(problem.best_log_weight(), abs=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_a_contradiction_anywhere_is_still_an_error(seed, forced):
    problem = about_one_atom(random_problem(seed, satisfiable=False), seed)
    mln, evidence = read(problem)
    with pytest.raises(MLNError, match=CONTRADICTION):
        mln.infer(evidence, **problem.options)


@pytest.mark.parametrize("seed", range(40))
def test_explanations_and_warnings_are_those_of_the_whole_grounding(seed, forced, caplog):
    problem = about_one_atom(random_problem(seed), seed)
    mln, evidence = read(problem)

    def outcome(explain):
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            pushes = explain(str(problem.query[0]))
        warned = {record.getMessage().partition(" for ")[0].partition(";")[0] for record in caplog.records}
        return {(push.formula, push.place): push.log_odds for push in pushes.pushes + pushes.hard}, warned

    whole, warned = outcome(lambda atom: mln.ground(evidence, **problem.options).explain(atom))
    assert outcome(lambda atom: mln.explain(evidence, atom, **problem.options)) == (pytest.approx(whole), warned)


def limited_problem(seed):
    """S is limited in one of several ways, and so perhaps is D, through S."""
    draw, (x, y, z) = random.Random(seed), (Variable(name, "t") for name in "xyz")
    s, candidate, tag = Atom("S", (x, y)), Atom("C", (x, y)), Atom("B", (x, z))
    limiters = [
        Binary("=>", s, candidate),
        Binary("=>", s, Binary("v", Atom("C", (y, x)), Atom("=", (x, y)))),
        Binary("=>", Binary("^", s, tag), Atom("B", (y, z))),
        Binary("=>", Binary("^", s, Atom("B", (y, "A"))), candidate),
        Binary("=>", s, Quantified("EXIST", (z,), tag)),
        Binary("=>", s, Atom("C", (x, z))),
    ]
    others = [
        s,
        Binary("=>", s, Atom("S", (y, x))),
        Binary("=>", Binary("^", s, Atom("S", (y, z))), Atom("S", (x, z))),
        Quantified("EXIST", (y,), s),
        Quantified("EXIST", (y,), Not(s)),
        Binary("v", s, Atom("D", (y,))),
        Binary("=>", Atom("D", (x,)), Atom("S", (x, x))),
        Binary("=>", tag, Binary("v", s, Atom("S", (z, y)))),
    ]
    rules = [Rule(None, formula) for formula in draw.sample(limiters, draw.randint(1, 2))]
    rules += [Rule(None if draw.random() < 0.2 else round(draw.uniform(-1, 1), 2), f) for f in draw.sample(others, 4)]
    pairs, unsure = [(a, b) for a in "ABC" for b in "ABC"], [None] * (seed % 4 == 0)
    facts = [(Atom(name, pair), draw.choice([True, False])) for name in "CB" for pair in pairs]
    facts += [(Atom("C", draw.choice(pairs)), value) for value in unsure]
    facts += [(Atom("S", (a, draw.choice("ABC"))), draw.random() < 0.5) for a in "ABC" if draw.random() < 0.3]
    predicates = {"S": ("t", "t"), "C": ("t", "t"), "B": ("t", "t"), "D": ("t",)}
    model = Model({"t": list("ABC")}, predicates, rules, {"S": {1}} if seed % 3 == 0 else {})
    return Problem(model, Evidence(facts), ["S", "D"])


@pytest.mark.parametrize("seed", range(100))
def test_limited_predicates_match_the_oracle(seed, forced):
    problem = limited_problem(seed)
    mln, evidence = read(problem)
    if hinges_on_a_last_value(problem):
        pytest.skip("skipped and contradictory both fit")
    if not problem.is_satisfiable:
        with pytest.raises(MLNError, match=CONTRADICTION):
            mln.infer(evidence, "S,D")
        return
    ground = mln.ground(evidence, "S,D")
    assert "S" in forced[-1].limits
    assert dict(ground.infer()) == pytest.approx(problem.marginals(), abs=2e-6)
    log_z = math.log(sum(map(math.exp, problem.worlds.log_weights)))
    assert ground.log_partition().value == pytest.approx(log_z)
    narrow = about_one_atom(problem, seed)
    assert dict(mln.infer(evidence, **narrow.options)) == pytest.approx(narrow.marginals(), abs=2e-6)


@pytest.mark.parametrize("with_em", [False, True])
@pytest.mark.parametrize("seed", [seed for seed in range(40) if seed % 4])
def test_learning_with_limits_has_the_same_loss(seed, with_em, monkeypatch):
    problem, draw = limited_problem(seed), random.Random(seed)
    facts = [fact for fact in problem.evidence.facts if fact[0].predicate != "S"]
    facts += [(Atom("S", (a, draw.choice("ABC"))), draw.random() < 0.7) for a in "ABC"] + [(Atom("D", ("A",)), True)]
    mln, data = read(replace(problem, evidence=Evidence(facts)))

    def loss():
        try:
            return mln.log_likelihood(data, ["S", "D"], with_em=with_em).value
        except MLNError as error:
            return error.message.partition("\n")[0]

    whole, refusal = loss(), CONTRADICTION + ": they cannot all hold"
    if with_em and whole == refusal:
        assert not replace(problem, evidence=Evidence(facts)).is_satisfiable
        return  # with limits, the data may be reported as breaking a formula instead
    monkeypatch.setattr(limits, "WORTH_LIMITING", 0)
    monkeypatch.setattr(limits, "MOST_ALLOWED_SHARE", math.inf)
    monkeypatch.setattr(clause_query, "WORTH_SPLITTING", 0)
    assert loss() in (pytest.approx(whole), refusal if with_em and whole == -math.inf else None)


@pytest.mark.parametrize("stated", ["A", "C"])
def test_one_broken_grounding_does_not_hide_a_contradiction(stated, forced):
    with pytest.raises(MLNError, match=CONTRADICTION):
        MLN.parse("t = {A, B, C}\nP(t)\nQ(t)\nP(x).\n!P(x).").infer(Database.parse(f"!P({stated})"), "Q(A)", open="P")


def test_data_that_hard_formulas_contradict_through_a_hidden_atom_is_an_error():
    mln = MLN.parse("P(t)\nQ(t)\nP(x) => Q(x).\n!Q(A).")
    with pytest.raises(MLNError, match=CONTRADICTION):
        mln.learn(Database.parse("P(A) ?Q(A) Q(B)"), ["P", "Q"])


PEOPLE = 200_000
RECORDS = f"r = {{1, ..., {PEOPLE}}}\nSame(r, r)\nCandidate(r, r)\nSame(x, y) => Candidate(x, y).\n"
PAIRS = "Candidate(1, 2) Candidate(2, 1) Candidate(3, 4)"


def logistic(log_odds):
    return pytest.approx(1 / (1 + math.exp(-log_odds)))


def test_one_atom_among_billions():
    mln = MLN.parse(
        f"e = {{1, ..., {PEOPLE}}}\nBorn(e, e)\nIn(e, e)\nOf(e, e)\n2 Born(x, c) ^ In(c, n) => Of(x, n)\n-1 Of(x, n)"
    )
    evidence = Database.parse("Born(1, 2) In(2, 3)")
    assert dict(mln.infer(evidence, "Of(1, 3); Of(2, 3)")) == {"Of(1,3)": logistic(1), "Of(2,3)": logistic(-1)}
    assert mln.map(evidence, "Of(1, 3)", lazy=True).true_atoms() == ["Of(1,3)"]
    assert [push.log_odds for push in mln.explain(evidence, "Of(1, 3)").pushes] == [2, -1]
    assert mln.check(evidence, "Of(1, 3)")[1:3] == ([], 1)


def test_a_limit_makes_a_vast_predicate_small():
    mln = MLN.parse(RECORDS + "Same(x, y) => Same(y, x).\n0.5 Same(x, y)\n0.25 EXIST y Same(x, y)")
    ground = mln.ground(Database.parse(PAIRS), "Same")
    assert dict(ground.infer()) == {"Same(1,2)": logistic(1.5), "Same(2,1)": logistic(1.5), "Same(3,4)": 0}
    assert ground.log_partition().value == pytest.approx(math.log1p(math.exp(1.5)), abs=1e-4)
    assert ground.given(Database.parse("Candidate(4, 3)")).infer()["Same(3,4)"] == logistic(1.5)
    assert dict(mln.infer(Database.parse(PAIRS), "Same(5, 6)")) == {"Same(5,6)": 0}


@pytest.mark.parametrize("generative", [False, True])
def test_learning_under_a_limit_that_the_data_breaks(generative, caplog):
    data = Database.parse(PAIRS + " Same(1, 2) Same(2, 1) Same(7, 8)")
    learned = MLN.parse(RECORDS).learn(data, "Same", generative=generative, prior=False, equal_predicates=False)
    assert learned.weights()["Same(a1,a2)"] == pytest.approx(math.log(3), abs=1e-3)
    assert "the training data breaks this hard formula: !Same(7,8) is false" in caplog.text


@pytest.mark.parametrize("formulas", ["Same(x, x).", "Same(3, 4).\nSame(x, y) => Same(y, x).", "EXIST y Same(9, y)."])
def test_a_contradiction_names_the_limit(formulas):
    with pytest.raises(MLNError, match=rf"(?s){CONTRADICTION}.*:4:1: Same.* rules out atoms of Same"):
        MLN.parse(RECORDS + formulas).infer(Database.parse(PAIRS), "Same(1, 2)")


@pytest.mark.parametrize(
    ("formula", "atom"),
    [("On(s, t) ^ Next(t, u) => On(s, u)", "On(5, 1)"), ("Next(s, t) ^ Next(t, u) ^ On(s, t) => On(t, u)", "On(1, 2)")],
)
def test_a_long_chain_does_not_take_a_join_for_each_link(formula, atom, monkeypatch):
    joins, follow = [], outward._Search._follow
    monkeypatch.setattr(outward._Search, "_follow", lambda *args: (joins.append(1), follow(*args)))
    mln = MLN.parse(f"On(t, t)\nNext(t, t)\n1 {formula}")
    short, long = (Database.from_tables({"Next": [(t, t + 1) for t in range(1, size)]}) for size in (50, 30_000))
    assert mln.infer(long, atom)[atom.replace(" ", "")] == pytest.approx(mln.infer(short, "On")[atom.replace(" ", "")])
    assert 0 < len(joins) < 100


@pytest.mark.parametrize(
    "far", ["P(77).\n!P(77) v Q(77).\n!Q(77) v !P(77).", "K(77, c) => P(77) ^ Q(77).\nP(x) => !Q(x)."]
)
def test_a_far_contradiction_is_found_by_default(far):
    mln = MLN.parse(f"t = {{1, ..., 20000}}\nk = {{A, B}}\nP(t)\nQ(t)\nK(t, k!)\n1 P(x) => Q(x)\n{far}")
    with pytest.raises(MLNError, match=CONTRADICTION):
        mln.infer(None, "P(1)")


def test_a_limit_that_is_dear_to_list_waits_until_the_search_needs_it(monkeypatch):
    listed, close = [], limits._closed_around
    monkeypatch.setattr(limits, "_closed_around", lambda *args: listed.append(1) or close(*args))
    text = "e = {1, ..., 100000}\nOf(e, e)\nLand(e)\nOf(x, n) => Land(n).\n1 Of(x, n)\n"
    evidence = Database.parse("Land(1) Land(2)")
    assert dict(MLN.parse(text).infer(evidence, "Of(7, 1); Of(7, 3)")) == {"Of(7,1)": logistic(1), "Of(7,3)": 0}
    assert not listed
    linked = MLN.parse(text + "1 Of(x, n) ^ Of(n, m) ^ Of(x, m) ^ x = 7 => Of(7, 1)\n0.001 Of(x, 3) ^ Of(y, 3)")
    assert linked.infer(evidence, "Of(7, 3)")["Of(7,3)"] == 0
    assert listed


def test_blocks_that_would_not_fit_are_refused_before_they_are_listed():
    with pytest.raises(MLNError, match=r"<model>:2:1: the query reaches some [\d,]{13,} unknown atoms"):
        MLN.parse("e = {1, ..., 110000}\nN(e, e!)\nN(x, n) => !N(n, x).").infer(None, "N(1, 2)")


def test_a_query_that_reaches_too_much_is_refused():
    mln = MLN.parse(f"e = {{1, ..., {PEOPLE}}}\nR(e, e)\n1 R(x, y) ^ R(y, z) => R(x, z)")
    with pytest.raises(MLNError, match="<model>:3:1: the query reaches too many ground clauses"):
        mln.infer(None, "R(1, 2)")
