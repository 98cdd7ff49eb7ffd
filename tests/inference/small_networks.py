"""Random ground networks, and their answers by listing every world."""

from itertools import product

import numpy as np

from pymln.grounding.networks.network import Clauses, Network
from pymln.grounding.relations.indexing import offsets, owners


def network_of(sizes, soft, hard=()):
    var_start, clauses = offsets(np.array(sizes)), [sorted(clause) for clause in [*soft, *hard]]
    lits = np.array([literal for clause in clauses for literal in clause], np.int32)
    start = offsets(np.array([len(clause) for clause in clauses], np.int64))
    return Network(var_start, owners(var_start), Clauses(start, lits), 100 + np.arange(len(hard)))


def random_network(seed, n_vars=11, n_soft=25, n_hard=6, lengths=(1, 2, 2, 2, 3, 3, 4, 11), spread=1.5):
    """With blocks, hard clauses and long clauses. Returns the network and its weights."""
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 1, 1, 1, 2, 3, 4], n_vars)
    first = offsets(sizes)

    def clause():
        literals = []
        for variable in random.choice(n_vars, min(random.choice(lengths), n_vars), replace=False):
            atoms = first[variable] + random.permutation(sizes[variable])
            named = random.integers(1, max(2, sizes[variable]))
            literals += [2 * atoms[0] + 1] if random.random() < 0.5 else list(2 * atoms[:named])
        return literals

    network = network_of(sizes, [clause() for _ in range(n_soft)], [clause() for _ in range(n_hard)])
    return network, spread * random.standard_normal(network.n_features)


def possible_features(network):
    """bool[possible world, feature]"""
    sizes = np.diff(network.var_start)
    values = np.array(list(product(*(range(max(size, 2)) for size in sizes))))
    worlds = np.hstack([np.eye(max(size, 2), dtype=bool)[values[:, v], -size:] for v, size in enumerate(sizes)])
    clauses = map(network.clauses.of, range(network.clauses.size))
    truth = np.column_stack([worlds, *((worlds[:, lits >> 1] != (lits & 1)).any(axis=1) for lits in clauses)])
    return truth[truth[:, network.n_features :].all(axis=1), : network.n_features]


def brute_force(features, weights):
    """The features' probabilities, log Z, and the highest log-weight."""
    scores = features @ weights
    chances = np.exp(scores - scores.max())
    return chances @ features / chances.sum(), scores.max() + np.log(chances.sum()), scores.max()


def grid(height, width, seed, spread=1.0, wraps=False):
    """A spin glass. Returns the network and its weights."""
    number = np.arange(height * width).reshape(height, width)
    if wraps:
        number = np.pad(number, (0, 1), mode="wrap")
    pairs = {*zip(number[:-1].flat, number[1:].flat), *zip(number[:, :-1].flat, number[:, 1:].flat)}
    soft = [clause for a, b in sorted(pairs) for clause in ([2 * a, 2 * b + 1], [2 * a + 1, 2 * b])]
    random = np.random.default_rng(seed)
    weights = np.append(random.standard_normal(height * width), np.repeat(random.normal(0, spread, len(pairs)), 2))
    return network_of([1] * (height * width), soft), weights
