"""Counting a graph's rules, and fitting them, against brute force and against the general engine."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from pymln import MLN, KnowledgeGraph, constant
from pymln.api.completion.names import Names
from pymln.api.completion.rule_shapes import recognised_rules
from pymln.api.completion.rule_text import RuleWriter
from pymln.structure.completion import fitting
from pymln.structure.completion.confusions import Pairs
from pymln.structure.completion.examples import draw_examples
from pymln.structure.completion.graph import Graph
from pymln.structure.completion.paths import telling_paths
from pymln.structure.completion.rules import Bodies, Rules

ENTITIES = ["Anna", "bob", "007", "7", 'the "boss"', "EXIST", "a, b) v Known(x", "東京"]
RELATIONS = ["likes", "Knows", "/a/b.c"]
HEADER = "Known(entity, relation, entity)\nHolds(entity, relation, entity)\n"
ALL_QUERIES = [q for e, r in product(ENTITIES, RELATIONS) for q in ((e, r, "?"), ("?", r, e))]


def random_triples(random, n_entities=8, count=30):
    """Every entity and relation occurs, in order."""
    drawn = random.integers([n_entities, 3, n_entities], size=(count, 3)).tolist()
    return list(dict.fromkeys([(n, n % 3, n) for n in range(n_entities)] + list(map(tuple, drawn))))


def random_rules(random, relation, n_entities=8):
    paths = np.where(np.arange(5) < random.integers(6, size=(12, 1)), random.integers(6, size=(12, 5)), -1)
    roles, names = random.integers([2, 6], size=(4, 2)), random.integers([2, n_entities], size=(3, 2))
    links = random.integers([2, 6, n_entities, n_entities], size=(25, 4))
    bodies = Bodies(*(np.unique(table, axis=0).astype(np.int32) for table in (paths, roles, names, links)))
    return Rules(relation, bodies, random.normal(0, 0.3, sum(map(len, bodies))).round(3), -1.5)


def edges_of(triples):
    return {(h, 2 * r, t) for h, r, t in triples} | {(t, 2 * r + 1, h) for h, r, t in triples}


def counts_by_brute_force(triples, bodies, x, y):
    edges, ends, counts = edges_of(triples), (x, y), []
    for path in bodies.paths.tolist():
        stops = [x]
        for step in (step for step in path if step >= 0):
            stops = [b for stop in stops for a, s, b in edges if (a, s) == (stop, step)]
        counts.append(stops.count(y) if x != y or path[0] < 0 else 0)
    counts += [any((a, s) == (ends[end], step) for a, s, _ in edges) for end, step in bodies.roles.tolist()]
    counts += [ends[end] == entity for end, entity in bodies.names.tolist()]
    counts += [(ends[e], s, anchor) in edges and ends[1 - e] == other for e, s, anchor, other in bodies.links.tolist()]
    return np.array(counts, float)


def named(triples):
    return [(ENTITIES[h], RELATIONS[r], ENTITIES[t]) for h, r, t in triples]


def atom_of(prediction):
    return f"Holds({','.join(map(constant, prediction[:3]))})"


def random_model(seed):
    random = np.random.default_rng(seed)
    triples, rules, names = random_triples(random), [random_rules(random, r) for r in range(3)], Names()
    names.add(named(triples))
    return triples, rules, MLN.parse("\n".join(RuleWriter(names).model_lines(rules)))


@pytest.mark.parametrize("seed", range(4))
def test_predictions_are_those_of_brute_force_and_of_infer(seed, tmp_path):
    triples, rules, mln = random_model(seed)
    mln.save(tmp_path / "rules.mln")
    graph, mln = KnowledgeGraph(named(triples)), MLN.load(tmp_path / "rules.mln")
    assert recognised_rules(mln.model, Names()) is not None
    inferred, found = mln.infer(graph.database(), "Holds"), graph.complete(mln, ALL_QUERIES, top=100)
    missing = set(product(ENTITIES, RELATIONS, ENTITIES)) - set(graph)
    assert Counter(each[:3] for each in found) == dict.fromkeys(missing, 2)
    for each in found[::3]:
        own = rules[RELATIONS.index(each.relation)]
        counts = counts_by_brute_force(triples, own.bodies, ENTITIES.index(each.head), ENTITIES.index(each.tail))
        assert each.probability == pytest.approx(expit(own.bias + own.weights @ counts), abs=1e-6)
        assert each.probability == pytest.approx(inferred[atom_of(each)], abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "is_recognised"),
    [
        ("1 Known(m, Knows, q) ^ q != p ^ Known(m, Knows, p) => Holds(p, Knows, q)", True),
        ("1 Holds(u, Knows, w) v !Known(w, Knows, u) v u = w\n2 Known(y,Knows,x) ^ x != y => Holds(x,Knows,y)", True),
        ("1 Known(x, Knows, Zed) => Holds(x, Knows, Anna)\n1 Holds(Zed, Knows, y)", True),
        ("1 Known(x, Other, y) ^ x != y => Holds(x, Knows, y)", True),
        ("1 Known(x, Knows, y) => Holds(y, Knows, x)", False),
        ("1 Known(x, Knows, z) ^ x != y => Holds(x, Knows, y)", False),
        ("1 Known(x, Knows, z) ^ Known(z, Knows, y) ^ x != z => Holds(x, Knows, y)", False),
        ("1 Known(x, Knows, y) ^ Known(y, Knows, x) ^ x != y => Holds(x, Knows, y)", False),
        ("1 Known(x, Knows, Anna) ^ Known(Anna, Knows, y) ^ x != y => Holds(x, Knows, y)", False),
        ("1 Known(x, r, y) ^ x != y => Holds(x, Knows, y)", False),
        ("1 Known(x, Knows, z) => Holds(x, Knows, Anna)", False),
        ("1 Holds(x, Knows, y) => Known(x, Knows, z)", False),
        ("1 Holds(x, Knows, y) => EXIST z Known(z, Knows, z)", False),
        ("1 Holds(x, Knows, y) ^ Known(y, Knows, x)", False),
        ("1 !Holds(x, Knows, y)", False),
        ('1 Holds(x, Knows, "Anna")', False),
        ("#open {Known}\n1 Known(y, Knows, x) ^ x != y => Holds(x, Knows, y)", False),
        ("1 Holds(x, Knows, Anna)\nHolds(x, Knows, y) => Holds(y, Knows, x).", False),
    ],
)
def test_any_formula_means_what_it_does_to_infer(formula, is_recognised):
    graph, mln = KnowledgeGraph(named(random_triples(np.random.default_rng(0)))), MLN.parse(HEADER + formula)
    assert (recognised_rules(mln.model, Names()) is not None) == is_recognised
    inferred = mln.infer(graph.database(), "Holds")
    found = graph.complete(mln, [("Anna", "Knows", "?"), ("?", "Knows", "Anna"), ("?", "Knows", "7")], top=100)
    assert len(found) > 10
    assert [each.probability for each in found] == pytest.approx([inferred[atom_of(each)] for each in found])


def test_reasons_are_the_rules_that_push_most():
    text = "-3 Holds(x, R, y)\n2 Known(x, A, a) ^ Known(a, A, y) ^ x != y => Holds(x, R, y)\n1 Holds(x, R, D)\n"
    graph = KnowledgeGraph([("S", "A", "B"), ("S", "A", "C"), ("B", "A", "D"), ("C", "A", "D"), ("B", "R", "C")])
    (best,) = graph.complete(MLN.parse(HEADER + text), [("S", "R", "?")], top=1, explain=True)
    assert best[:4] == ("S", "R", "D", pytest.approx(expit(2)))
    assert best.reasons == (("Known(x, A, a) ^ Known(a, A, y) ^ x != y => Holds(x, R, y)", 4), ("Holds(x, R, D)", 1))
    by_inference = MLN.parse(HEADER + text + "!Holds(x, R, x).")
    (best,) = graph.complete(by_inference, [("S", "R", "?")], top=1, explain=True)
    assert [push for _, push in best.reasons] == pytest.approx([2, 2, 1])


@pytest.mark.parametrize("seed", range(3))
def test_ranks_are_filtered_and_ties_get_their_mean(seed):
    triples, rules, mln = random_model(seed)
    train, valid, test = triples[:-12], triples[-12:-8], triples[-8:]
    if seed == 0:
        rules, mln = [each._replace(weights=0 * each.weights) for each in rules], MLN.parse(HEADER)
    ranks = []
    for (head, relation, tail), end in product(test, (0, 2)):
        rivals = [(other, relation, tail) if end == 0 else (head, relation, other) for other in range(8)]
        kept = [(head, relation, tail), *(each for each in rivals if each not in triples)]
        scores = [rules[r].weights @ counts_by_brute_force(train, rules[r].bodies, h, t) for h, r, t in kept]
        ranks.append(rankdata(-np.round(scores, 6))[0])
    ranks = np.array(ranks)
    expected = (np.mean(1 / ranks), np.mean(ranks <= 1), np.mean(ranks <= 3), np.mean(ranks <= 10), 16)
    assert KnowledgeGraph(named(train)).score(mln, named(test), named(valid)) == pytest.approx(expected)


def random_examples(seed, n_entities=8, count=30, repeats=1):
    random = np.random.default_rng(seed)
    triples, rules = random_triples(random, n_entities, count), random_rules(random, 1, n_entities)
    graph = Graph.of(np.array(triples), n_entities, 3)
    pairs = np.tile(graph.pairs()[1][: 1000 // repeats], (repeats, 1))
    return triples, rules, draw_examples(graph, rules, pairs, (0, 1), np.ones(len(rules.weights)), random)


def dense(examples):
    table = np.zeros((len(examples.entity), len(examples.first_entry) - 1))
    table[examples.row, np.repeat(np.arange(table.shape[1]), np.diff(examples.first_entry))] = examples.ways
    return table


@pytest.mark.parametrize("seed", range(3))
def test_a_training_triple_never_supports_itself(seed):
    triples, rules, examples = random_examples(seed)
    table, (paths, roles, names, links) = dense(examples), rules.bodies
    for query, (source, end) in enumerate(zip(examples.source.tolist(), examples.source_end.tolist())):
        rows = range(*examples.first_row[query : query + 2])
        pairs = [(source, examples.entity[row].item())[:: 1 - 2 * end] for row in rows]
        assert [(h, 1, t) in triples for h, t in pairs] == [True] + [False] * (len(pairs) - 1)
        others = [each for each in triples if each != (pairs[0][0], 1, pairs[0][1])]
        varies = np.concatenate([np.ones(len(paths)), roles[:, 0] != end, names[:, 0] != end, np.ones(len(links))])
        for row, pair in list(zip(rows, pairs))[:5]:
            assert table[row].tolist() == (varies * counts_by_brute_force(others, rules.bodies, *pair)).tolist()


def test_sampled_rows_stand_for_all_the_wrong_candidates():
    triples, _, examples = random_examples(0, n_entities=300, count=3000, repeats=500)
    stood_for = np.add.reduceat(np.exp(examples.log_share), examples.answers) - 1
    assert np.diff(examples.first_row).mean() < 60
    for end, source in set(zip(examples.source_end.tolist(), examples.source.tolist())):
        own = stood_for[(examples.source_end == end) & (examples.source == source)]
        wrong = 300 - sum(each[1] == 1 and each[2 * end] == source for each in triples)
        assert abs(own.mean() - wrong) < 4 * own.std() / np.sqrt(len(own))


def test_the_fit_reaches_the_optimum_that_scipy_finds():
    _, rules, examples = random_examples(1, n_entities=30, count=120)
    table, size = dense(examples), len(rules.weights)
    penalty = fitting.Penalty(np.full(size, 0.3), np.full(size, 1.0))

    def loss(weights):
        odds = np.exp(table @ weights - examples.by_row(table[examples.answers] @ weights))
        added = np.exp(examples.log_share) * odds / (1 + odds / 5)
        added[examples.answers] = 1
        return np.log(np.add.reduceat(added, examples.answers)).sum() + penalty.of(weights)

    start = np.zeros(2 * size)
    best = minimize(lambda signed: loss(signed[:size] - signed[size:]), start, bounds=[(0, 3)] * len(start)).fun
    found = fitting.fit(examples, np.zeros(size), penalty)
    assert loss(found) - best < 0.05 * (loss(np.zeros(size)) - best)
    assert 0 < np.count_nonzero(found) < size


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_just_the_paths_that_visit_no_entity_twice(seed):
    random = np.random.default_rng(seed)
    triples = random_triples(random, count=18)
    head, relation, tail = next(each for each in triples if each[0] != each[2])
    edges, walks, expected = edges_of(set(triples) - {(head, relation, tail)}), [([head], [])], set()
    for _ in range(5):
        walks = [([*at, b], [*steps, s]) for at, steps in walks for a, s, b in edges if a == at[-1] and b not in at]
        expected |= {(*steps, *[-1] * (5 - len(steps))) for at, steps in walks if at[-1] == tail}
    ends = np.array([[head, tail]], np.int32)
    paths, _ = telling_paths(Graph.of(np.array(triples), 8, 3), relation, Pairs(ends, ends, np.ones(1)), 5, random)
    assert set(map(tuple, paths.tolist())) == expected != set()


def test_entities_that_only_the_test_has_share_the_last_place():
    graph = KnowledgeGraph([("A", "R", "B"), ("B", "R", "C")])
    ranking = graph.score(MLN.parse(HEADER), [("A", "R", "New"), ("Newer", "R", "New")])
    assert ranking.mrr == pytest.approx(np.mean(1 / np.array([3.5, 2, 4.5, 3.5])))
