"""Searching for a best world: anneal all chains at once, take the best per component, and let MaxWalkSAT go on."""

from __future__ import annotations

import time

import numpy as np

from pymln.grounding.network import Network
from pymln.inference.chains import Chains, Scores
from pymln.inference.feasibility import satisfy
from pymln.inference.gibbs import Gibbs
from pymln.inference.lanes import LANES
from pymln.inference.mentions import Mentions
from pymln.inference.options import Options
from pymln.inference.walksat import WalkSat
from pymln.support.shell import progress

_ANNEALING_WORK, _FEWEST_SWEEPS, _MOST_SWEEPS = 6e7, 80, 2000
_STAGES = 40
_BLOCK_STAGES = 12
_WALK_WORK_PER_LITERAL = 10


def search(
    network: Network, weights: np.ndarray, mentions: Mentions, options: Options, guess: np.ndarray | None
) -> np.ndarray:
    deadline = time.monotonic() + (np.inf if options.max_seconds is None else options.max_seconds)
    chains, gibbs, scores = (
        Chains(network, (options.seed,), options.chains),
        Gibbs(network, weights),
        Scores(network, weights),
    )
    best = guess
    with progress("searching") as show:
        for attempt in range(options.tries):
            chains.start_apart()
            sweeps = int(np.clip(_ANNEALING_WORK / gibbs.cost, _FEWEST_SWEEPS, _MOST_SWEEPS)) // _STAGES
            betas, hardness = _schedule(network, weights)
            for stage, beta in enumerate(betas):
                if time.monotonic() < deadline:
                    _sweep(chains, gibbs, sweeps, beta=beta, penalty=beta * hardness * (1 + stage) / _STAGES)
                    show((attempt + stage / _STAGES) / options.tries, "")
            if best is not None:
                chains.set_world(0, 0, best)
            satisfy(chains, gibbs)
            if len(network.origin):
                _cool_blocks(chains, gibbs, weights, mentions, betas[_STAGES // 3 :])
            _sweep(chains, gibbs, 4, beta=100 * betas[-1])
            found = _best_chains(chains, scores)
            best = found if best is None else _better(network, weights, scores.component, best, found)
            if time.monotonic() > deadline:
                break
    assert best is not None
    return WalkSat(network, weights).improve(best, chains.seeds[0], _WALK_WORK_PER_LITERAL, options.max_flips)


def _sweep(chains: Chains, gibbs: Gibbs, count: int, **heat: float) -> None:
    chains.each(lambda word: gibbs.sweep(chains.state[word], chains.seeds[word], count, **heat), count * gibbs.cost)  # type: ignore[arg-type]


def _schedule(network: Network, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Inverse temperatures from where a typical atom is free to where small weights decide, and a hard weight."""
    start, lits = network.clauses
    squares = np.repeat(weights[network.n_atoms :] ** 2, np.diff(start[: network.n_soft + 1]))
    pull = np.sqrt(np.bincount(lits[: len(squares)] >> 1, squares, network.n_atoms) + weights[: network.n_atoms] ** 2)
    if not pull.any():
        return np.linspace(1, 8, _STAGES), 1.0
    sizes = np.abs(weights[:: 1 + len(weights) // 10_000])
    typical = float(np.median(pull[pull > 0]))
    small = float(np.quantile(sizes[sizes > 0], 0.2)) if sizes.any() else typical
    return np.geomspace(1 / typical, np.clip(6 / small, 10 / typical, 200 / typical), _STAGES), 2 * float(pull.max())


def _cool_blocks(chains: Chains, gibbs: Gibbs, weights: np.ndarray, mentions: Mentions, betas: np.ndarray) -> None:
    """Hard clauses freeze single variables long before the soft ones do, so cool again with block moves."""
    from pymln.inference.blocks import Blocks

    blocks = Blocks(chains.network, weights * betas[0], mentions())
    blocks.tune(chains.state[0], chains.seeds[0], max(_ANNEALING_WORK / _BLOCK_STAGES, 10 * gibbs.cost))
    for beta in np.geomspace(betas[0], betas[-1], _BLOCK_STAGES):
        blocks.weights = weights * beta
        chains.each(lambda word: blocks.step(chains.state[word], chains.seeds[word]), blocks.cost)
        _sweep(chains, gibbs, 1, beta=beta)


def _best_chains(chains: Chains, scores: Scores) -> np.ndarray:
    soft = np.hstack([scores(state)[0] for state in chains.state])
    word, lane = np.divmod(soft.argmax(axis=1)[scores.component[chains.network.var_of]], LANES)
    return chains.state[word, np.arange(len(word))] >> lane.astype(np.uint64) & np.uint64(1) == 1


def _better(
    network: Network, weights: np.ndarray, component: np.ndarray, old: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """Per component: `new`, unless `old` breaks no hard clause and weighs at least as much."""
    owner = component[np.append(network.var_of, network.clause_variable())]
    gain = np.bincount(owner[: network.n_features], weights * (network.features(new) - network.features(old)))
    gain[owner[network.n_features :][~network.clauses.truth(old)[network.n_soft :]]] = np.inf
    return np.where(gain[owner[: network.n_atoms]] > 0, new, old)
