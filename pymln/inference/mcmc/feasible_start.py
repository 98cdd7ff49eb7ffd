"""Getting every chain into a world that satisfies the hard clauses."""

from __future__ import annotations

import numpy as np

from pymln.grounding.networks.network import Clauses, Network, Unsatisfiable, boolean_atoms
from pymln.grounding.networks.occurrences import occurrences
from pymln.grounding.relations.indexing import bucket
from pymln.inference.constraints.parity import find_parities
from pymln.inference.mcmc.chains import Chains, Scores
from pymln.inference.mcmc.lanes import ALL, LANES, false_in
from pymln.inference.mcmc.moves.gibbs import FORBIDDEN, Gibbs
from pymln.support.jit import kernel

PROOF_SECONDS = 10.0
_ATTEMPTS = ((0, 3), (0, 12), (0, 40), (40, 40))  # sweeps of annealing, then of steps that never break more
_WALK_WORK, _BACKTRACKING_WORK = 400_000_000, 50_000_000
_MOST_RETREATS = 100
_MOST_FAILURES = 3  # in one word, before a search is given up


def satisfy(chains: Chains, gibbs: Gibbs, beta: float = 0.0) -> np.ndarray:
    """Repair each component of each chain: greedily, by annealing, by making atoms false, by backtracking, by WalkSAT,
    and last by integer programming. Parities are solved beforehand.

    The first attempts respect the soft weights, times `beta`. Chains that still fail copy the others.
    Returns, per variable, how many chains did not have to.
    """
    network = chains.network
    if not network.n_hard:
        return np.full(network.n_vars, LANES * len(chains.state))
    scores = Scores(network, np.zeros(network.n_features))
    _solve_parities(chains, scores)
    broken = repair(chains, gibbs, scores, beta)
    for search in (_retreat, _backtrack, _walk):
        if broken.any():
            search(chains, scores)
            broken = _broken(chains, scores)
    if (hopeless := np.logical_and.reduce(broken, axis=1)).any():
        part, features = network.restrict(hopeless[scores.component])
        world, atoms = chains.world(0, 0), np.arange(network.n_features)[features][: part.n_atoms]
        world[atoms] = _prove(part, world[atoms])
        chains.set_world(0, 0, world)
        broken = _broken(chains, scores)
    chains.replace(broken, scores.owner)
    return (~broken).sum(axis=1)[scores.component]


def repair(chains: Chains, gibbs: Gibbs, scores: Scores, beta: float = 0.0) -> np.ndarray:
    """By sweeps alone. Returns what is still broken, as bool[component, chain]."""

    def mend(word: int) -> None:
        state, seed = chains.state[word], chains.seeds[word]
        broken = scores(state)[1]
        for annealing, greedy in _ATTEMPTS:
            if not broken.any():
                break
            trial = state.copy()
            for penalty in np.linspace(2, 8, annealing):
                gibbs.sweep(trial, seed, 1, beta=0.0, penalty=penalty)
            gibbs.sweep(trial, seed, greedy, beta=0.0 if annealing else beta, penalty=FORBIDDEN)
            left = scores(trial)[1]
            state ^= (state ^ trial) & scores.per_atom((left <= broken) & (broken > 0))
            broken = np.minimum(broken, left)

    chains.each(mend, 10 * gibbs.cost)
    return _broken(chains, scores)


def _broken(chains: Chains, scores: Scores) -> np.ndarray:
    """bool[component, chain]"""
    return np.hstack([scores(state)[1] > 0 for state in chains.state])


def _solve_parities(chains: Chains, scores: Scores) -> None:
    """Where a chain breaks some hard clause, draw uniformly from the solutions of the parities in that component."""
    if (found := find_parities(chains.network)) is None:
        return
    space = found.null_space
    for state in chains.state:
        drawn = state.copy()
        drawn[found.atoms] = found.solution * ALL
        taken = chains.random.integers(0, 2**64, len(space.system), np.uint64)
        np.bitwise_xor.at(drawn, space.atoms, np.repeat(taken, np.diff(space.start)))
        state ^= (state ^ drawn) & scores.per_atom(scores(state)[1] > 0)


def _hard_only(network: Network) -> Network:
    return network._replace(clauses=network.clauses.select(network.is_hard()))


def _retreat(chains: Chains, scores: Scores) -> None:
    """Make atoms false until nothing is broken, which succeeds wherever all false is allowed, as under transitivity."""
    hard, boolean = _hard_only(chains.network).clauses, boolean_atoms(chains.network.var_start)

    def retreat(word: int) -> None:
        state, trial = chains.state[word], chains.state[word].copy()
        for _ in range(_MOST_RETREATS):
            if not _drop_premises(hard, boolean, trial):
                break
        state ^= (state ^ trial) & scores.per_atom(scores(trial)[1] == 0)

    chains.each(retreat, scores.cost)


@kernel
def _drop_premises(clauses: Clauses, boolean: np.ndarray, state: np.ndarray) -> bool:
    """Mend each broken clause by its last negated Boolean, if it has one. Returns whether anything changed."""
    changed = False
    for clause in range(len(clauses.start) - 1):
        failing, premise = ALL, -1
        for literal in clauses.lits[clauses.start[clause] : clauses.start[clause + 1]]:
            failing &= false_in(state, literal)
            premise = literal >> 1 if literal & 1 and boolean[literal >> 1] else premise
        if failing and premise >= 0:
            state[premise] &= ~failing
            changed = True
    return changed


def _backtrack(chains: Chains, scores: Scores) -> None:
    from pymln.inference.mcmc.backtracking import Search, mend

    index, (start, variables) = occurrences(_hard_only(chains.network)), bucket(scores.component, scores.count)

    def backtrack(word: int) -> None:
        search, seed, failures = Search.fresh(index), chains.seeds[word], 0
        for lane, broken in enumerate(scores(chains.state[word])[1].T):
            world = chains.world(word, lane)
            for component in np.flatnonzero(broken):
                members = variables[start[component] : start[component + 1]]
                if failures < _MOST_FAILURES:
                    failures += not mend(index, members, world, search, seed, _BACKTRACKING_WORK)
            chains.set_world(word, lane, world)

    chains.each(backtrack, np.inf)


def _walk(chains: Chains, scores: Scores) -> None:
    from pymln.inference.solvers.walksat import WalkSat

    hard_only = _hard_only(chains.network)
    walker = WalkSat(hard_only, np.zeros(hard_only.n_atoms))
    effort = max(100, _WALK_WORK // 8 // len(hard_only.clauses.lits))

    def walk(word: int) -> None:
        failures = 0
        for lane in np.flatnonzero(scores(chains.state[word])[1].any(axis=0)).tolist():
            world = walker.improve(chains.world(word, lane), chains.seeds[word], effort, 10**9)
            chains.set_world(word, lane, world)
            failures += not hard_only.clauses.truth(world).all()
            if failures >= _MOST_FAILURES:
                break

    chains.each(walk, np.inf)


def _prove(network: Network, nearest: np.ndarray) -> np.ndarray:
    from pymln.inference.solvers.milp import satisfying_world

    world = satisfying_world(network, np.ones(network.n_hard, bool), PROOF_SECONDS)
    if world is None:
        unmet_first = np.argsort(network.clauses.truth(nearest)[network.n_soft :], kind="stable")
        raise Unsatisfiable(network.origin[unmet_first], proved=False)
    return world
