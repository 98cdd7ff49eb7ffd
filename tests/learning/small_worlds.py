"""Small learning problems whose loss is a sum over a table of all worlds. Nothing here uses pymln."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

PRIOR_VARIANCE = 4


class Sample(NamedTuple):
    """One database. Each table has the true groundings, as [world, formula]."""

    text: str
    everywhere: np.ndarray
    given_the_data: np.ndarray


class Task(NamedTuple):
    declarations: str
    formulas: list
    query: list
    samples: list

    @property
    def model(self):
        return self.declarations + "\n" + "\n".join(self.formulas)

    def log_likelihood(self, theta):
        """And its gradient."""
        value, gradient = 0.0, 0.0
        for sample in self.samples:
            for sign, table in ((1, sample.given_the_data), (-1, sample.everywhere)):
                value += sign * logsumexp(table @ theta)
                gradient += sign * softmax(table @ theta) @ table
        return value, gradient

    def loss(self, theta):
        value, gradient = self.log_likelihood(theta)
        return theta @ theta / (2 * PRIOR_VARIANCE) - value, theta / PRIOR_VARIANCE - gradient

    def least_loss(self):
        has_hidden = any(len(sample.given_the_data) > 1 for sample in self.samples)
        starts = np.random.default_rng(0).normal(size=(12 if has_hidden else 1, len(self.formulas)))
        return min(minimize(self.loss, start, jac=True).fun for start in starts)


def all_worlds(size, values=2):
    return np.indices([values] * size).reshape(size, -1).T


def statements(pattern, values, is_hidden=None):
    is_hidden = np.zeros(len(values), bool) if is_hidden is None else is_hidden
    marks = np.where(is_hidden, "?", np.where(values, "", "!"))
    return "".join(f"{mark}{pattern.format(index)}\n" for index, mark in enumerate(marks))


def agreements(one, other):
    """The count for `<=>`, whose two clauses share its weight."""
    return (one == other) / 2


def fitting(worlds, values, is_hidden):
    return (worlds == values)[:, ~is_hidden].all(axis=1)


def camps(random, hidden_share=0.0, size=12):
    """Two close camps of friends, and a clue that is often wrong."""
    worlds, samples = all_worlds(size), []
    for _ in range(random.integers(1, 4)):
        camp = np.arange(size) < random.integers(4, size + 1)
        votes = camp ^ (random.random() < 0.5)
        clue, is_hidden = votes ^ (random.random(size) < 0.25), random.random(size) < hidden_share
        a, b = np.nonzero(np.triu(random.random((size, size)) < np.where(camp[:, None] == camp, 0.95, 0.15), 1))
        table = np.column_stack([agreements(worlds[:, a], worlds[:, b]).sum(axis=1), worlds @ clue, worlds.sum(axis=1)])
        text = "".join(f"Friends({x},{y})\n" for x, y in zip(a, b)) + statements("Clue({})", clue)
        samples.append(
            Sample(text + statements("Votes({})", votes, is_hidden), table, table[fitting(worlds, votes, is_hidden)])
        )
    formulas = ["[Friends(x,y) => (Votes(x) <=> Votes(y))]", "Clue(x) ^ Votes(x)", "Votes(x)"]
    return Task("Friends(p,p)\nClue(p)\nVotes(p)", formulas, ["Votes"], samples)


def half_known_camps(random):
    return camps(random, hidden_share=0.4)


def unanimous(random, size=12):
    """Groups that all vote one way, or all the other."""
    worlds = all_worlds(size)
    yes = worlds.sum(axis=1)
    table, samples = np.column_stack([-yes * (size - yes), yes]), []
    for _ in range(random.integers(3, 7)):
        votes = np.full(size, random.random() < 0.35)
        samples.append(Sample(statements("Votes({})", votes), table, table[(worlds == votes).all(axis=1)]))
    return Task("Votes(p)", ["Votes(x) => Votes(y)", "Votes(x)"], ["Votes"], samples)


def topics(random, size=7):
    """Pages that share one of three topics, and a word that hints at it."""
    worlds, samples = all_worlds(size, 3), []
    for _ in range(3):
        topic = random.integers(3)
        hint = np.where(random.random(size) < 0.5, topic, random.integers(3, size=size))
        agreeing = (worlds[:, :, None] == worlds[:, None, :]).sum(axis=(1, 2))
        table = np.column_stack([agreeing, (worlds == hint).sum(axis=1)])
        text = "".join(f"Topic({page},{topic})\nHint({page},{value})\n" for page, value in enumerate(hint))
        samples.append(Sample(text, table, table[(worlds == topic).all(axis=1)]))
    formulas = ["Topic(x,t) ^ Topic(y,t)", "Hint(x,t) ^ Topic(x,t)"]
    return Task("t = {0, 1, 2}\nTopic(p,t!)\nHint(p,t)", formulas, ["Topic"], samples)


def relay(random):
    """What is sent arrives through one to three hidden stations. With two or more, zero is a local optimum."""
    names = ["Sent", *(f"Station{number}" for number in range(random.integers(1, 4))), "Got"]
    worlds, samples = all_worlds(len(names)), []
    is_hidden = np.array([name.startswith("Station") for name in names])
    for _ in range(30):
        sent = random.random() < 0.5
        values = np.append(np.full(len(names) - 1, sent), sent ^ (random.random() < 0.05))
        table = agreements(worlds[:, 1:], worlds[:, :-1])
        text = "".join(statements(f"{name}({{}})", [v], np.array([h])) for name, v, h in zip(names, values, is_hidden))
        samples.append(Sample(text, table[worlds[:, 0] == sent], table[fitting(worlds, values, is_hidden)]))
    formulas = [f"[{one}(x) <=> {other}(x)]" for one, other in itertools.pairwise(names)]
    return Task("".join(f"{name}(m)\n" for name in names), formulas, names[1:], samples)


def hidden_leader(random, size=9):
    """Each follower copies a leader who is never seen, so the modes differ in all their atoms."""
    worlds, samples = all_worlds(size + 1), []
    table = np.column_stack(
        [agreements(worlds[:, 1:], worlds[:, :1]).sum(axis=1), worlds[:, 0], worlds[:, 1:].sum(axis=1)]
    )
    for _ in range(8):
        follows = (random.random() < 0.3) ^ (random.random(size) < 0.04)
        text = "?Leads(0)\n" + statements("Follows({})", follows)
        samples.append(Sample(text, table, table[(worlds[:, 1:] == follows).all(axis=1)]))
    formulas = ["[Leads(l) <=> Follows(x)]", "Leads(l)", "Follows(x)"]
    return Task("Leads(leader)\nFollows(p)", formulas, ["Leads", "Follows"], samples)


def clusters(random, size=6):
    """Records under hard transitivity, with a noisy similarity."""
    a, b = np.triu_indices(size, 1)
    labels = all_worlds(size, size)
    worlds, samples = np.unique(labels[:, a] == labels[:, b], axis=0), []
    for _ in range(4):
        label = random.integers(2, size=size)
        same = label[a] == label[b]
        alike = same ^ (random.random(len(a)) < 0.1)
        table = np.column_stack([worlds @ (1 * alike), worlds.sum(axis=1)])
        text = "".join(f"Same({x},{y})\n" for x, y in zip(a[same], b[same]))
        text += "".join(f"Alike({x},{y})\n" for x, y in zip(a[alike], b[alike]))
        samples.append(Sample(text, table, table[(worlds == same).all(axis=1)]))
    triangles = (("x,y", "y,z", "x,z"), ("x,y", "x,z", "y,z"), ("x,z", "y,z", "x,y"))
    hard = "".join(f"x < y ^ y < z ^ Same({p}) ^ Same({q}) => Same({r}).\n" for p, q, r in triangles)
    declarations = f"r = {{0, ..., {size - 1}}}\nSame(r,r)\nAlike(r,r)\nSame(x,y) => x < y.\n{hard}"
    return Task(declarations, ["Alike(x,y) ^ Same(x,y)", "Same(x,y)"], ["Same"], samples)


FAMILIES = [camps, half_known_camps, unanimous, topics, relay, hidden_leader, clusters]
