"""What all moves have in common, and the list of them.

A new move is a module in this folder with a function `offer(context)`, which gives a `Move` or None if it would be of
no use there, and a line in MOVES.
"""

from __future__ import annotations

from enum import Flag, auto
from importlib import import_module
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from pymln.inference.mcmc.chains import Chains
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.jump import Region
from pymln.inference.subproblem import Mentions


class Move(Protocol):
    """A change of the chains' states that leaves the true distribution unchanged."""

    cost: int  # the work of one step of one word, in units of about a nanosecond

    def step(self, word: int) -> None:
        """Advance `chains.state[word]`, with that word's own random state. Words may run on different threads."""


@runtime_checkable
class AimedMove(Move, Protocol):
    def aim(self, context: Context) -> int:
        """Tune the move to the chains as they are now, and to `context.need`. Returns the work done."""


class Context(NamedTuple):
    chains: Chains  # they satisfy the hard clauses
    weights: np.ndarray
    gibbs: Gibbs
    mentions: Mentions
    need: np.ndarray | None = None  # per variable, how slowly it has mixed, once that is known
    regions: tuple[Region, ...] = ()  # whose modes are known


class Occasion(Flag):
    """When a move is offered a place in a sampler's step."""

    NAMED = auto()  # the sampler is the one of the move's name
    HARD_CLAUSES = auto()
    SLOW = auto()
    DISAGREEMENT = auto()
    KNOWN_MODES = auto()


# By module, in the order in which a step makes them.
MOVES = {
    "tempering": Occasion.NAMED,
    "jump": Occasion.KNOWN_MODES,
    "wolff": Occasion.DISAGREEMENT,
    "mcsat": Occasion.NAMED,
    "joint": Occasion.HARD_CLAUSES | Occasion.SLOW,
}


def offer(name: str, context: Context) -> Move | None:
    return import_module(f"{__package__}.{name}").offer(context)
