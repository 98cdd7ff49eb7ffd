"""The moves for particular constraints: where each is offered, and that it keeps the exact distribution."""

from itertools import combinations, product

import numpy as np
import pytest
from exact_law import WORDS, Case
from scipy.special import comb, logsumexp, softmax

from pymln import MLN, MLNError
from pymln.grounding.networks.network import boolean_atoms
from pymln.grounding.networks.occurrences import occurrences
from pymln.inference.mcmc.backtracking import Search, mend
from pymln.inference.mcmc.chains import Chains
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.joint import HARD_KINDS, JointMoves
from pymln.inference.mcmc.moves.move import SUITS, AimedMove, Context, offer
from pymln.inference.mcmc.moves.shatter import CORES, Cores, Shattering


def weighted(predicate, *arguments, scale=1.0):
    """A different weight on every atom."""
    random = np.random.default_rng(3)
    return "".join(f"{random.normal(0, scale):.3f} {predicate}({','.join(each)})\n" for each in product(*arguments))


def records(names, scale=0.6):
    return f"thing = {{{','.join(names)}}}\nSame(thing, thing)\n" + weighted("Same", names, names, scale=scale)


def triangles(missing, end):
    """Transitivity on the pairs of ABCDE that are not `missing`, with one atom for each."""
    text = records("ABCDE", 1.0) + "".join(f"!Same({y},{x}).\n!Same({x},{x}).\n" for x, y in combinations("ABCDEE", 2))
    text += "".join(f"!Same({x},{y}).\n" for x, y in missing)
    for trio in combinations("ABCDE", 3):
        if not any(x + y in missing for x, y in combinations(trio, 2)):
            atoms = [f"Same({x},{y})" for x, y in combinations(trio, 2)]
            for turn in range(3):
                clause = f"{atoms[turn - 2]} ^ {atoms[turn - 1]} => {atoms[turn]}"
                text += f"{clause}.\n" if end == "." else f"{end} {clause}\n"
    return text


def jobs(workers, tasks, mark=""):
    declarations = f"worker = {{{','.join(workers)}}}\njob = {{{','.join(tasks)}}}\nDoes(worker, job{mark})\n"
    return declarations + weighted("Does", workers, tasks) + "Does(a, j) ^ Does(b, j) => a = b.\n"


def colours(edges):
    text = "node = {A,B,C,D,E}\ncolour = {R,G,U}\nHas(node, colour!)\n" + weighted("Has", "ABCDE", "RGU")
    return text + "".join(f"Has({x}, c) => !Has({y}, c).\n" for x, y in edges.split())


def parities(*equations, but_first=0):
    """An equation is its bits, and then 0 or 1."""
    clauses = [
        " v ".join(f"{'!' * sign}On({bit})" for sign, bit in zip(signs, equation)) + ".\n"
        for equation in equations
        for signs in product((0, 1), repeat=len(equation) - 1)
        if sum(signs) % 2 != int(equation[-1])
    ]
    return "bit = {A,B,C,D,E,F,G,H,I,J}\nOn(bit)\n" + weighted("On", "ABCDEFGHIJ") + "".join(clauses[but_first:])


TRANSITIVE = "Same(x, y) ^ Same(y, z) => Same(x, z)"
SYMMETRIC = "Same(x, y) => Same(y, x).\n"
EQUIVALENCE = f"Same(x, x).\n{SYMMETRIC}{TRANSITIVE}.\n"
TAGS = """
    Tag(thing)
    0.8 Same(x, y) ^ Tag(x) => Tag(y)
    -0.9 Same(A, B) v Same(B, C) v Same(C, D) v !Tag(A)
    Same(A, D) => Tag(B) v Same(A, C).
"""
ONE_JOB = "Does(a, j) ^ Does(a, k) => j = k.\n"
SIDE_DEALS = """
    Late
    0.9 Does(A, P) ^ Does(B, Q) => Late
    -0.7 Does(A, Q) v Does(B, R) v Does(C, P) v Does(C, Q) v Late
    Does(C, R) ^ Late => !Does(A, Q).
"""
RING = colours("AB BC CD DE EA AC")
LATIN = "line = {A,B,C,D}\ndigit = {P,Q,R,S}\nAt(line, line, digit!)\n" + weighted(
    "At", "ABCD", "ABCD", "PQRS", scale=0.3
)
LATIN += "At(x, y, d) ^ At(x, z, d) => y = z.\nAt(x, y, d) ^ At(z, y, d) => x = z.\nAt(A, A, P)."

# A model, the moves that suit it, and whether they keep all its hard clauses by construction.
MODELS = {
    "partition": (records("ABCDEF") + EQUIVALENCE, "partition", True),
    "partition and tags": (records("ABCD") + EQUIVALENCE + TAGS, "partition", False),
    "partition and evidence": (
        records("ABCDEF") + EQUIVALENCE + "Same(A,B).\n!Same(B,C).\n!Same(D,E).",
        "partition",
        True,
    ),
    "partition with missing pairs": (
        records("ABCDEF") + EQUIVALENCE + "0.5 Same(x, y)\n!Same(A,B).\n!Same(B,C).\n!Same(D,E).",
        "partition",
        True,
    ),
    "partition, not reflexive": (records("ABCD") + SYMMETRIC + TRANSITIVE + ".", "partition", False),
    "partition by differences": (
        records("ABCDE") + "!Same(x, x).\n" + SYMMETRIC + "Same(x, z) => Same(x, y) v Same(y, z).",
        "partition",
        True,
    ),
    "partitions by day": (
        "day = {M,T}\nthing = {A,B,C,D}\nOn(day, thing, thing)\n"
        + weighted("On", "MT", "ABCD", "ABCD", scale=0.5)
        + EQUIVALENCE.replace("Same(", "On(d, ")
        + "0.4 On(M, x, y) => On(T, x, y)",
        "partition",
        True,
    ),
    "all triangles": (triangles([], "."), "partition", True),
    "guarded triangles": (triangles(["AC", "BE"], "."), "partition groups", False),
    "guarded ring": (triangles(["AC", "AD"], ".") + "Same(A,B) ^ Same(B,C) => Same(D,E).", "partition groups", False),
    "preorder": (records("ABCD") + f"Same(x, x).\n{TRANSITIVE}.\n0.7 {SYMMETRIC[:-2]}", "partition groups", False),
    "soft, symmetric": (records("ABCDE") + f"Same(x, x).\n{SYMMETRIC}0.4 {TRANSITIVE}", "groups", True),
    "soft, directed": (records("ABCD") + f"Same(x, x).\n0.9 {TRANSITIVE}", "groups", True),
    "soft and tags": (records("ABCD") + f"{SYMMETRIC}Same(x, x).\n0.5 {TRANSITIVE}" + TAGS, "groups", False),
    "soft, guarded": (triangles(["AC", "BE"], 1.2), "groups", True),
    "permutation": (jobs("ABCDE", "PQRST", "!"), "cycles", True),
    "spare jobs": (jobs("ABCD", "PQRSTU", "!") + "!Does(A, P).\n!Does(B, S).\n!Does(C, S).", "cycles", True),
    "permutation and deals": (jobs("ABCD", "PQRS", "!") + SIDE_DEALS, "cycles", False),
    "a stray conflict": (jobs("ABCDE", "PQRST", "!") + "Does(A, P) => !Does(B, Q).", "cycles", False),
    "matching": (jobs("ABCD", "PQR") + ONE_JOB + "!Does(D, P).", "cycles", True),
    "matching and deals": (jobs("ABC", "PQRS") + ONE_JOB + SIDE_DEALS, "cycles", False),
    "every job done": (jobs("ABCDE", "PQR") + ONE_JOB + "EXIST a Does(a, j).", "cycles", True),
    "Boolean permutation": (
        jobs("ABCD", "PQRS") + ONE_JOB + "EXIST a Does(a, j).\nEXIST j Does(a, j).",
        "cycles",
        False,
    ),
    "columns alone": (jobs("ABCD", "PQ") + "EXIST a Does(a, j).\n0.5 Does(a, P) => Does(a, Q)", "cycles", True),
    "huge weights": (jobs("ABCD", "PQRS", "!") + "1e8 Does(A, P) v Does(B, P)\n1e8 Does(C, j)", "cycles", True),
    "colouring": (RING, "forests kempe", True),
    "list colouring": (RING + "!Has(A, R).\n!Has(D, G).", "forests kempe", True),
    "colouring and more": (
        RING + "Has(B, R) => !Has(D, R).\n0.8 Has(B, c) => Has(D, c)\nHas(A, R) ^ Has(B, G) => Has(D, R).",
        "forests kempe",
        False,
    ),
    "colouring, far apart": (RING + "18 Has(x, R)\n17 Has(x, G)", "forests kempe", True),
    "Latin square": (LATIN, "forests kempe", True),
    "parities": (parities("ABC1", "BCDE0", "ADE1", "FGH0", "HIJ1") + "0.8 On(A) ^ On(F)", "null_space", True),
    "parities and more": (parities("ABC1", "CDEF0") + "On(A) v On(D) v On(G).", "null_space", False),
    "nearly a parity": (parities("ABCD1", but_first=1), "", False),
    "implications": (records("ABC") + "Tag(thing)\nSame(x, y) ^ Tag(x) => Tag(y).", "", False),
}


def context_of(case, chains):
    need = np.random.default_rng(0).random(case.network.n_vars) ** 3
    return Context(chains, case.weights, Gibbs(case.network, case.weights), lambda: case.mentions, need)


@pytest.mark.parametrize("model", MODELS)
def test_suited_moves_are_offered_and_keep_the_distribution(model):
    text, names, keeps_all = MODELS[model]
    case, kept = Case(text, feasible_only=True), set()
    context = context_of(case, case.chains())
    moves = {name: move for name in SUITS if (move := offer(name, context))}
    assert list(moves) == names.split()
    for name, move in moves.items():
        if isinstance(move, AimedMove):
            move.aim(context)
        if (model, name) != ("Latin square", "forests"):  # a forest of its cells is nearly always forced
            case.check(context.chains, lambda word, move=move: [move.step(word) for _ in range(8)])
        kept |= set(getattr(move, "kept", ()))
    assert (len(kept) == case.network.n_hard) == keeps_all


@pytest.mark.parametrize("model", ["partition", "partition and evidence", "permutation", "matching", "parities"])
def test_a_suited_move_alone_reaches_the_distribution(model):
    text, name, _ = MODELS[model]
    case = Case(text, feasible_only=True)
    chains = case.chains()
    chains.start_at(case.worlds[case.log_weight.argmin()])
    move = offer(name, context_of(case, chains))
    case.check(chains, lambda word: [move.step(word) for _ in range(60)])


@pytest.mark.parametrize("core", [(0, 1, 2, 3, 4, 5), (0, 2, 3, 5)])
def test_shattering_keeps_the_distribution(core):
    """Among all the records, and beside others."""
    case = Case(
        records("ABCDEF", 0.2) + EQUIVALENCE + "0.1 Same(x, y)\n0.6 Same(A, B) => Same(C, D)", feasible_only=True
    )
    context = context_of(case, case.chains())
    cores = Cores(np.arange(CORES + 1) * len(core), np.tile(np.int32(core), CORES))
    move = Shattering(context, context.structure.hard_relations, cores)
    case.check(context.chains, lambda word: [move.step(word) for _ in range(3)])


def test_a_giant_cluster_is_weighed_against_dust():
    size, weight = 44, 0.103
    log_z = np.zeros(size + 1)
    for count in range(1, size + 1):
        others = np.arange(count)  # in the first record's cluster
        log_odds = np.log(comb(count - 1, others)) + weight * others * (others + 1) / 2 + log_z[count - 1 - others]
        log_z[count] = logsumexp(log_odds)
    exact = softmax(log_odds) @ others / (size - 1)
    text = f"thing = {{1, ..., {size}}}\nSame(thing, thing)\n{EQUIVALENCE}{weight / 2} Same(x, y)"
    assert 0.2 < exact < 0.8
    assert MLN.parse(text).infer(None, "Same", precision=0.01)["Same(1,2)"] == pytest.approx(exact, abs=0.04)


def test_backtracking_mends_any_world_and_keeps_one_that_is_whole():
    case = Case(LATIN + "\nLit(line)\nLit(x) v At(x, B, Q) v At(x, C, Q).\nLit(A) => !Lit(B).", feasible_only=True)
    index, chains = occurrences(case.network), Chains(case.network, (1,), 64)
    search, allowed = Search.fresh(index), {world.tobytes() for world in case.worlds}
    chains.start_apart()
    for lane in range(64):
        world = chains.world(0, lane)
        assert mend(index, np.arange(case.network.n_vars), world, search, chains.seeds[0], 10**7)
        mended = world.tobytes()
        assert mended in allowed
        assert mend(index, np.arange(case.network.n_vars), world, search, chains.seeds[0], 10**7)
        assert world.tobytes() == mended


def test_renaming_keeps_the_distribution(monkeypatch):
    monkeypatch.setattr("pymln.inference.constraints.shared_values.WIDEST", 2)
    text = "t = {A,B,C}\nword = {P,Q,R,S}\nIs(t, word!)\n" + weighted("Is", "ABC", "PQRS", scale=0.6)
    case = Case(text + "0.7 Is(x, u) => Is(y, u)\n!Is(C, S).\n!Is(A, P) v !Is(B, Q).", feasible_only=True)
    context = context_of(case, case.chains())
    case.check(context.chains, offer("renaming", context).step)


def test_defined_atoms_follow_their_inputs():
    text = "t = {A, B}\nk = {U, V, W}\nP(t)\nQ(t)\nK(k!)\n0.4 P(x)\n-0.7 K(V)\n"
    case = Case(text + "1.5 {EXIST y (P(y) ^ (K(U) v !Q(y)))}\nP(A) v Q(B).", feasible_only=True)
    chains = case.chains()
    move = offer("defined", context_of(case, chains))
    chains.start_at(case.worlds[case.log_weight.argmin()])
    case.check(chains, lambda word: [move.step(word) for _ in range(60)])


def test_very_wide_blocks_are_left_out_of_joint_moves():
    text = "t = {A, B}\nword = {1, ..., 3000}\nIs(t, word!)\nLit\n2 Is(x, u) => Is(y, u)\n1 Is(A, 1) => Lit"
    grounding = MLN.parse(text).ground(None, "Is,Lit").grounding
    network, chains = grounding.network, Chains(grounding.network, (1,), 64)
    chains.start_apart()
    before, joint = chains.state[0].copy(), JointMoves(chains, np.ones(network.n_features), grounding.atoms.mentions())
    for kind in HARD_KINDS:
        joint.move(0, kind, 4)
    assert np.array_equal((chains.state[0] != before)[:-1], boolean_atoms(network.var_start))


def test_new_weights_do_not_repeat_the_search():
    case, calls = Case(MODELS["partition"][0], feasible_only=True), []
    context = context_of(case, case.chains())._replace(mentions=lambda: calls.append(1) or case.mentions, need=None)
    for scale in (1, 2):
        assert list(Mixture(context._replace(weights=scale * case.weights), "gibbs", alone=False).moves) == [
            "partition"
        ]
    assert len(calls) == 1


def test_chains_start_uniformly_on_the_solutions_of_parities():
    case = Case(parities("ABC1", "BCDE0", "ADE1", "EFGH0", "HIJ1"), feasible_only=True)
    case.log_weight[:] = 0
    chains = Chains(case.network, (1,), 64 * WORDS)
    satisfy(chains, Gibbs(case.network, case.weights))
    started, chains.state = chains.state, np.zeros_like(chains.state)
    case.check(chains, lambda word: np.copyto(chains.state[word], started[word]))


def test_parities_that_contradict_each_other_are_reported():
    with pytest.raises(MLNError, match=r"contradict|cannot"):
        MLN.parse(parities("ABC1", "CDE1", "ABDE1")).infer(None, "On", exact_width=0)
