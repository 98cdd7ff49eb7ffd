"""Databases that follow known formulas."""

import re

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import expit

from pymln import MLN, Database

PLANTED_MODEL = MLN.parse("".join(f"R{i}(node, node)\nU{i}(node)\n" for i in range(7)) + "T(node, node)")
PLANTED = {
    "R0(A,C) ^ R1(C,D) ^ R2(B,D) => T(A,B)",
    "R3(A,C) ^ U0(C) ^ R4(C,B) => T(A,B)",
    "U1(A) ^ R5(A,B) ^ U2(B) => T(A,B)",
}
SMOKERS_MODEL = MLN.parse("Friends(person, person)\nStress(person)\nTall(person)\nSmokes(person)\nCancer(person)")
PAGES_MODEL = MLN.parse("Link(page, page)\nClass(page, class!)\nLevel(page, level!)\nWord(page, word)")


def texts(mln):
    """The found formulas, with only the letters of their variables."""
    return [re.sub(r"(?<=[(,])[a-z]+(?=[A-Z][,)])", "", formula.text) for formula in mln.found]


def random_pairs(rng, size, degree):
    pairs = np.unique(rng.integers(size, size=(int(size * degree), 2)), axis=0)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def matrix(pairs, size):
    return csr_array((np.ones(len(pairs)), pairs.T), shape=(size, size))


def planted(size, seed=0, shuffled=False):
    """Each formula of PLANTED makes most of its heads true. Other atoms of T are noise, and R6, U3... distract."""
    rng = np.random.default_rng(seed)
    links = {f"R{i}": random_pairs(rng, size, 2) for i in range(7)}
    marks = {f"U{i}": rng.random(size) < 0.3 for i in range(7)}
    r = [matrix(pairs, size) for pairs in links.values()]
    u = [diags_array(mask * 1.0) for mask in marks.values()]
    true = [random_pairs(rng, size, 0.5)]
    for body, chance in ((r[0] @ r[1] @ r[2].T, 0.7), (r[3] @ u[0] @ r[4], 0.8), (u[1] @ r[5] @ u[2], 0.9)):
        covered = np.array(body.nonzero()).T
        true.append(covered[rng.random(len(covered)) < chance])
    heads = np.unique(np.concatenate(true), axis=0)
    if shuffled:
        heads = random_pairs(rng, size, len(heads) / size)
    return Database.from_tables(links | {name: np.flatnonzero(mask) for name, mask in marks.items()} | {"T": heads})


def smokers(size, seed=0, influence=0.5):
    """By Gibbs sampling. Smoking follows stress and friends, and cancer follows smoking."""
    rng = np.random.default_rng(seed)
    pairs = random_pairs(rng, size, 2)
    pairs = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)
    friends, stress, smokes = matrix(pairs, size), rng.random(size) < 0.3, rng.random(size) < 0.5
    for _ in range(200):
        chance = expit(influence * (friends @ (2.0 * smokes - 1)) + 2 * stress - 0.6)
        smokes = np.where(rng.random(size) < 0.2, rng.random(size) < chance, smokes)
    cancer, tall = rng.random(size) < np.where(smokes, 0.6, 0.1), rng.random(size) < 0.5
    masks = {"Stress": stress, "Smokes": smokes, "Cancer": cancer, "Tall": tall}
    return Database.from_tables({"Friends": pairs} | {name: np.flatnonzero(mask) for name, mask in masks.items()})


def pages(size, seed=0):
    """Links keep within a class, the word Wk speaks for the class Ck, and the level L2 for C2."""
    rng = np.random.default_rng(seed)
    classes, links = rng.integers(4, size=size), random_pairs(rng, size, 4)
    links = links[(classes[links[:, 0]] == classes[links[:, 1]]) | (rng.random(len(links)) < 0.15)]
    levels = np.where((classes == 2) & (rng.random(size) < 0.7), 2, rng.integers(3, size=size))
    page = np.repeat(np.arange(size), 5)
    words = np.where(rng.random(len(page)) < 0.15, classes[page], rng.integers(40, size=len(page)))
    return Database.from_tables(
        {
            "Link": links,
            "Class": [(index, f"C{value}") for index, value in enumerate(classes)],
            "Level": [(index, f"L{value}") for index, value in enumerate(levels)],
            "Word": sorted({(int(index), f"W{word}") for index, word in zip(page, words)}),
        }
    )
