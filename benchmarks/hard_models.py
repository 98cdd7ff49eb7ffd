"""Write models that are hard for samplers, with exact answers, as case folders like those in tests/hard.

    python benchmarks/hard_models.py OUT_DIR                    # three varied draws of each family
    python benchmarks/hard_models.py OUT_DIR --family matching --seed 7 --size 12 --strength 2

`strength` scales the weights; 1 is about that of tests/hard. Answers are computed from the weights as written.
"""

from __future__ import annotations

import argparse
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logsumexp, softmax


@dataclass(frozen=True)
class Case:
    about: str
    model: list[str]
    expected: dict[str, float]
    evidence: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        query = ",".join(dict.fromkeys(atom.partition("(")[0] for atom in self.expected))
        description = {
            "command": "infer",
            "about": self.about,
            "args": ["-i", "model.mln", "-e", "evidence.db", "-q", query, "-r", "out.result"],
            "expected": {atom: round(float(p), 6) for atom, p in self.expected.items()},
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "case.json").write_text(json.dumps(description, indent=0))
        (folder / "model.mln").write_text("".join(f"{line}\n" for line in self.model))
        (folder / "evidence.db").write_text("".join(f"{line}\n" for line in self.evidence))


def type_set(name: str, prefix: str, size: int) -> str:
    return f"{name} = {{{', '.join(f'{prefix}{i}' for i in range(size))}}}"


def subset_members(size: int) -> np.ndarray:
    """Row s holds the bits of s."""
    return (np.arange(2**size)[:, None] >> np.arange(size)) & 1


def log_binomials(size: int) -> np.ndarray:
    chosen = np.arange(size + 1)
    return gammaln(size + 1) - gammaln(chosen + 1) - gammaln(size - chosen + 1)


def clustering(rng: np.random.Generator, size: int, strength: float) -> Case:
    cluster = rng.integers(max(2, size // 4), size=size)
    signal = np.where(cluster[:, None] == cluster, 0.8, -0.8)
    weights = np.triu(strength * rng.normal(signal, 0.9), 1).round(3)
    members = subset_members(size)
    as_one_cluster = ((members @ weights) * members).sum(axis=1)
    # A partition of a set is the cluster of its lowest member, and a partition of the rest.
    subsets, log_partitions = np.arange(2**size), np.zeros(2**size)
    for whole in range(1, 2**size):
        smaller = subsets[: whole + 1]
        first = smaller[(smaller & whole == smaller) & (smaller & (whole & -whole) > 0)]
        log_partitions[whole] = np.logaddexp.reduce(as_one_cluster[first] + log_partitions[whole ^ first])
    is_a_cluster = np.exp(as_one_cluster + log_partitions[::-1] - log_partitions[-1])
    same = members.T @ (is_a_cluster[:, None] * members)
    model = [type_set("record", "R", size), "Same(record, record)", "Same(x, x).", "Same(x, y) => Same(y, x)."]
    model.append("Same(x, y) ^ Same(y, z) => Same(x, z).")
    model += [f"{weights[i, j]} Same(R{i}, R{j})" for i, j in itertools.combinations(range(size), 2)]
    expected = {f"Same(R{i},R{j})": p for (i, j), p in np.ndenumerate(same)}
    return Case("Entity resolution under hard transitivity: a sum over set partitions.", model, expected)


def matching(rng: np.random.Generator, size: int, strength: float) -> Case:
    weights = rng.normal(0, 1.2 * strength, (size, size)).round(3)
    members = subset_members(size)

    def log_assignments(rows: np.ndarray) -> np.ndarray:
        """For each set of k jobs, the log total weight of giving them to the first k rows."""
        totals = np.zeros(2**size)
        for taken in range(1, 2**size):
            jobs = np.flatnonzero(members[taken])
            totals[taken] = np.logaddexp.reduce(totals[taken ^ (1 << jobs)] + rows[len(jobs) - 1, jobs])
        return totals

    before, after, everything = log_assignments(weights), log_assignments(weights[::-1]), 2**size - 1
    expected, set_sizes = {}, members.sum(axis=1)
    for (worker, job), weight in np.ndenumerate(weights):
        taken = np.flatnonzero((set_sizes == worker) & (members[:, job] == 0))
        log_weight = logsumexp(before[taken] + weight + after[everything ^ taken ^ (1 << job)])
        expected[f"Does(W{worker},J{job})"] = np.exp(log_weight - before[everything])
    model = [type_set("worker", "W", size), type_set("job", "J", size), "Does(worker, job!)"]
    model.append("Does(a, j) ^ Does(b, j) => (a = b).")
    model += [f"{weight} Does(W{worker}, J{job})" for (worker, job), weight in np.ndenumerate(weights)]
    return Case("One-to-one assignment: a forward-backward sum over subsets.", model, expected)


def open_friends(rng: np.random.Generator, size: int, strength: float) -> Case:
    influence = round(strength * rng.uniform(5, 7) / size, 4)
    cancer, friends = round(rng.uniform(1.2, 2), 3), round(rng.uniform(-2.5, -1.5), 3)
    # The bias nearly cancels what the cancer rule costs a smoker, so that many counts of smokers matter.
    smoker_cost = cancer + np.log(2) - np.logaddexp(0, cancer)
    smokes = round(smoker_cost + rng.uniform(-0.6, 0.1) / strength**3, 3)
    smokers = np.arange(size + 1)
    strained_pairs = smokers * (size - smokers)
    per_pair = np.logaddexp(0, friends - influence) - np.logaddexp(0, friends)
    law = softmax(log_binomials(size) + smokers * (smokes - smoker_cost) + strained_pairs * per_pair)
    p_smokes, p_strained = law @ smokers / size, law @ strained_pairs / (size * (size - 1))
    p_friends = p_strained * expit(friends - influence) + (1 - p_strained) * expit(friends)
    expected = {f"Smokes(P{i})": p_smokes for i in range(size)}
    expected |= {f"Cancer(P{i})": p_smokes * expit(cancer) + (1 - p_smokes) / 2 for i in range(size)}
    expected |= {f"Friends(P{i},P{j})": expit(friends) if i == j else p_friends for i, j in np.ndindex(size, size)}
    model = [type_set("person", "P", size), "Smokes(person)", "Cancer(person)", "Friends(person, person)"]
    model += [f"{influence} Smokes(x) ^ Friends(x, y) => Smokes(y)", f"{cancer} Smokes(x) => Cancer(x)"]
    model += [f"{smokes} Smokes(x)", f"{friends} Friends(x, y)"]
    return Case("Smokers with every friendship unknown: a sum over the number of smokers.", model, expected)


def sticky_chain(rng: np.random.Generator, size: int, strength: float) -> Case:
    states, stickiness = int(rng.integers(3, 6)), round(2.5 * strength, 3)
    emission = (np.eye(states) + rng.normal(0, 0.15, (states, states))).round(3)
    hidden = np.cumsum(rng.random(size) < 0.06) % states
    observed = np.where(rng.random(size) < 0.35, hidden, rng.integers(states, size=size))
    model = [type_set("state", "S", states), type_set("symbol", "O", states)]
    model += ["State(time, state!)", "Obs(time, symbol)", "Next(time, time)"]
    transition = np.eye(states)
    for state, other in np.ndindex(states, states):
        model.append(f"{emission[other, state]} Obs(t, O{other}) => State(t, S{state})")
        no_move = f"!Next(t, u) v !State(t, S{state}) v !State(u, S{other})"
        if other == (state + 1) % states:
            transition[state, other] = np.exp(-stickiness)
            model.append(f"{stickiness} {no_move}")
        elif other != state:
            model.append(f"{no_move}.")
    likelihood = np.exp(emission[observed])
    forward, backward = likelihood.copy(), np.ones_like(likelihood)
    for time in range(1, size):
        forward[time] *= forward[time - 1] @ transition / forward[time - 1].sum()
        backward[-time - 1] = transition @ (backward[-time] * likelihood[-time]) / backward[-time].sum()
    posterior = forward * backward / (forward * backward).sum(axis=1, keepdims=True)
    evidence = [f"Obs(T{time}, O{symbol})" for time, symbol in enumerate(observed)]
    evidence += [f"Next(T{time}, T{time + 1})" for time in range(size - 1)]
    expected = {f"State(T{time},S{state})": p for (time, state), p in np.ndenumerate(posterior)}
    return Case("A hidden Markov model whose state may only stay or advance.", model, expected, evidence)


def two_modes(rng: np.random.Generator, size: int, strength: float) -> Case:
    coupling = round(6.4 * strength / size, 4)
    bias = round(rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) / size, 4)
    voters = np.arange(size + 1)
    law = softmax(log_binomials(size) + bias * voters - coupling * voters * (size - voters))
    model = [type_set("person", "P", size), "Votes(person)", f"{coupling} Votes(x) => Votes(y)", f"{bias} Votes(x)"]
    expected = {f"Votes(P{i})": law @ voters / size for i in range(size)}
    return Case("A fully connected network with two far-apart modes: a sum over the count.", model, expected)


def welded_clique(rng: np.random.Generator, size: int, strength: float) -> Case:
    """`size` is the number of groups."""
    group = np.repeat(np.arange(size), rng.integers(6, 15, size))
    nodes = len(group)
    group_on = subset_members(size).astype(bool)
    model = [type_set("node", "N", nodes), "On(node)", "Tied(node, node)", "Tied(x, y) => (On(x) <=> On(y))."]
    log_weights = np.zeros(2**size)
    for node, weight in enumerate(rng.normal(0, 0.2 * strength, nodes).round(3)):
        model.append(f"{weight} On(N{node})")
        log_weights += weight * group_on[:, group[node]]
    for source, target in np.argwhere((rng.random((nodes, nodes)) < 5 / nodes) & (group[:, None] != group)):
        weight = round(rng.normal(0, 0.3 * strength), 3)
        model.append(f"{weight} On(N{source}) => On(N{target})")
        log_weights += weight * (~group_on[:, group[source]] | group_on[:, group[target]])
    p_on = softmax(log_weights) @ group_on
    evidence = [f"Tied(N{node}, N{node + 1})" for node in np.flatnonzero(group[:-1] == group[1:])]
    expected = {f"On(N{node})": p_on[group[node]] for node in range(nodes)}
    return Case("Groups tied by hard equivalence and coupled with mixed signs: enumeration.", model, expected, evidence)


class Family(NamedTuple):
    draw: Callable[[np.random.Generator, int, float], Case]
    sizes: tuple[int, int, int]
    """Small, usual and large."""
    largest_size: int
    """Beyond this, the exact answer takes too long or the files grow too large."""


FAMILIES = {
    "clustering": Family(clustering, (10, 14, 15), 17),
    "matching": Family(matching, (10, 14, 16), 19),
    "open-friends": Family(open_friends, (25, 40, 60), 1000),
    "sticky-chain": Family(sticky_chain, (200, 400, 1000), 10**6),
    "two-modes": Family(two_modes, (40, 80, 150), 10**5),
    "welded-clique": Family(welded_clique, (10, 14, 18), 21),
}
STRENGTHS = (2.0, 1.4, 1.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT_DIR")
    parser.add_argument("--family", choices=FAMILIES, help="default: all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, help="default: three sizes that suit the family")
    parser.add_argument("--strength", type=float, help="default: stronger for the smaller sizes")
    options = parser.parse_args()
    if options.strength is not None and options.strength <= 0:
        parser.error("--strength must be positive")
    for name in [options.family] if options.family else FAMILIES:
        family = FAMILIES[name]
        for size, usual_strength in zip(family.sizes, STRENGTHS) if options.size is None else [(options.size, 1.0)]:
            if not 2 <= size <= family.largest_size:
                parser.error(f"--size for {name} must be from 2 to {family.largest_size}")
            strength = options.strength or usual_strength
            folder = options.out / f"{name}-n{size}-x{strength:g}-seed{options.seed}"
            family.draw(np.random.default_rng([options.seed, size]), size, strength).write(folder)
            print(folder)


if __name__ == "__main__":
    main()
