"""Strongly coupled models, too wide to eliminate, whose marginals and log Z follow from counting.

Every atom has a weight of its own. Each function gives the model's text, its marginals, and its log Z if that is easy.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax


class Counted(NamedTuple):
    text: str
    marginals: dict
    log_z: float | None = None

    @property
    def query(self):
        return sorted({atom.partition("(")[0] for atom in self.marginals})


def by_count(own):
    """For k = 0, 1, ...: the log of the sum over the sets of k atoms of exp(their own weights)."""
    sums = np.zeros(1)
    for weight in own:
        sums = np.logaddexp(np.append(sums, -np.inf), np.append(-np.inf, sums + weight))
    return sums


def counted_group(own, of_count):
    """The marginals and log Z of atoms with these own weights, and a further log-weight for how many are true."""
    log_z = logsumexp(by_count(own) + of_count)
    return [np.exp(logsumexp(by_count(np.delete(own, i)) + w + of_count[1:]) - log_z) for i, w in enumerate(own)], log_z


def own_weights(pattern, weights):
    return "".join(f"{weight:.17g} {pattern.format(index)}\n" for index, weight in enumerate(weights))


def named(pattern, values):
    return {pattern.format(index): value for index, value in enumerate(values)}


def camps(random, groups=1, size=60, weight=0.3):
    """Separate groups that are nearly unanimous, either way."""
    text = f"g = {{0, ..., {groups - 1}}}\nv = {{0, ..., {size - 1}}}\nYes(g, v)\n{weight} Yes(g, x) => Yes(g, y)\n"
    marginals, log_z, k = {}, 0.0, np.arange(size + 1)
    for group in range(groups):
        own = random.normal(0, 0.15, size)
        chances, own_log_z = counted_group(own, weight * (size**2 - k * (size - k)))
        text += own_weights(f"Yes({group},{{}})", own)
        marginals |= named(f"Yes({group},{{}})", chances)
        log_z += own_log_z
    return Counted(text, marginals, log_z)


def rival_topics(random, topics=12, pages=25):
    """All pages share one topic, and any topic will do."""
    own = random.normal(0, 0.2, (pages, topics))
    text = f"p = {{0, ..., {pages - 1}}}\nt = {{0, ..., {topics - 1}}}\nTopic(p, t!)\n0.5 Topic(x, t) => Topic(y, t)\n"
    text += "".join(own_weights(f"Topic({page},{{}})", row) for page, row in enumerate(own))
    chances = softmax(own.sum(axis=0))  # a page that strays loses 24 nats
    return Counted(text, {f"Topic({page},{topic})": chances[topic] for page in range(pages) for topic in range(topics)})


def needles(random, count=1, size=40):
    """Conjunctions over the same atoms, each worth about as much as all other worlds together."""
    own, patterns = random.normal(0, 0.3, size), random.random((count, size)) < 0.5
    background = np.logaddexp(0, own).sum()
    weights = background - patterns @ own + random.normal(0, 0.7, count)
    text = f"i = {{0, ..., {size - 1}}}\nOn(i)\n" + own_weights("On({})", own)
    for weight, pattern in zip(weights, patterns):
        text += f"{weight:.17g} " + " ^ ".join("!" * (not on) + f"On({i})" for i, on in enumerate(pattern)) + "\n"
    masses = np.append(weights + patterns @ own, background)
    return Counted(text, named("On({})", softmax(masses) @ np.vstack([patterns, expit(own)])), logsumexp(masses))


def deep_switch(random, branches=8, leaves=6):
    """A rewarded switch needs all its branches, and those all their unlikely leaves. Weak links make it wide."""
    own = random.normal(-1.5, 0.3, (branches, leaves))
    branch_on, branch_off = own.sum(axis=1), np.logaddexp(0, own).sum(axis=1)
    branch = np.logaddexp(branch_on, branch_off)
    reward = (branch - branch_on).sum() + 1
    text = (
        f"b = {{0, ..., {branches - 1}}}\nl = {{0, ..., {leaves - 1}}}\nTop\nBranch(b)\nLeaf(b, l)\n{reward:.17g} Top\n"
    )
    text += "Top => Branch(b).\nBranch(b) => Leaf(b, l).\n1e-9 Leaf(a, k) v Leaf(b, l)\n"
    text += "".join(own_weights(f"Leaf({index},{{}})", row) for index, row in enumerate(own))
    on = expit(1) + expit(-1) * np.exp(branch_on - branch)
    return Counted(text, {"Top": expit(1), **named("Branch({})", on)})


def frozen_teams(random, teams=10, size=24):
    """One mode has its mass from teams that flip only whole, each at its own odds. The other needs them all false."""
    own = random.normal(0, 0.2, (teams, size))
    free = np.logaddexp(0, own.sum(axis=1)).sum()
    text = f"t = {{0, ..., {teams - 1}}}\ns = {{0, ..., {size - 1}}}\nQuiet\nHas(t, s)\n{free - 0.5:.17g} Quiet\n"
    text += "3 Has(t, a) => Has(t, b)\n4 Quiet => !Has(t, a)\n"
    text += "".join(own_weights(f"Has({team},{{}})", row) for team, row in enumerate(own))
    return Counted(text, {"Quiet": expit(-0.5), **named("Has({},0)", expit(0.5) * expit(own.sum(axis=1)))})


def rare_atoms(random, size=40, rare=3000):
    """One camp forbids thousands of rare atoms, of which a hundred are true in the other."""
    own, slots, k = random.normal(0, 0.1, size), random.normal(-3.4, 0.3, rare), np.arange(size + 1)
    gain = np.logaddexp(0, slots).sum() - np.logaddexp(0, slots - 10).sum()
    text = f"v = {{0, ..., {size - 1}}}\ns = {{0, ..., {rare - 1}}}\nYes(v)\nHas(s)\n0.5 Yes(x) => Yes(y)\n"
    text += f"{gain:.17g} Yes(0)\n10 Yes(0) => !Has(s)\n" + own_weights("Yes({})", own) + own_weights("Has({})", slots)
    chances, log_z = counted_group(own, 0.5 * (size**2 - k * (size - k)))
    return Counted(text, named("Yes({})", chances), log_z + np.logaddexp(0, slots).sum() + 10 * rare)


def two_sided_ring(random, side=20, others=60):
    """Buyers reward sellers and sellers buyers, but each rival among themselves, and all with everyone else."""
    own, n = [random.normal(-4, 0.1, size) for size in (side, side, others)], 2 * side + others
    a, b, c = np.ix_(*(np.arange(len(weights) + 1) for weights in own))
    pairs = -0.02 * (a**2 + b**2) + 0.445 * a * b - 0.3 * (a + b) * c
    total = pairs + sum(np.ix_(*map(by_count, own)))
    text = f"s = {{0, ..., {side - 1}}}\no = {{0, ..., {n - 2 * side - 1}}}\nA(s)\nB(s)\nC(o)\n0.445 A(x) ^ B(y)\n"
    text += "-0.02 A(x) ^ A(y)\n-0.02 B(x) ^ B(y)\n-0.3 A(x) ^ C(y)\n-0.3 B(x) ^ C(y)\n"
    text += "".join(own_weights(name + "({})", weights) for name, weights in zip("ABC", own))
    chances, log_z = counted_group(own[0], logsumexp(total, axis=(1, 2)) - by_count(own[0]))
    return Counted(text, named("A({})", chances), log_z)
