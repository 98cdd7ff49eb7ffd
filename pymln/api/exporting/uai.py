"""The UAI format for Markov networks: a table of potentials for each set of variables that has clauses.

Solvers read potentials as doubles, so a table with a wider range is written as the product of several equal ones.
Source: the file format of the UAI inference competitions, 2008 onwards.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, repeat
from math import ceil, inf, prod
from typing import NamedTuple

import numpy as np

from pymln.api.exporting.encoding import Encoding
from pymln.api.exporting.gates import Gates, as_lists
from pymln.grounding.networks.network import Network
from pymln.support.errors import MLNError

MAX_LOG_POTENTIAL = 1e6
_LOG_RANGE_OF_TABLE = 300.0  # half of a double's, so that a solver can still multiply two entries
_ENTRIES_PER_CLAUSE = 256  # the clauses of a larger table are cut into short ones
_LINK_LENGTH = 4  # in variables, of the pieces of a long clause

_Scope = tuple[int, ...]
_Weighted = tuple[list[int], float]  # a clause, whose weight is inf if it is hard


class _Table(NamedTuple):
    scope: _Scope
    potentials: list[float]  # the last variable changes fastest
    copies: int


class _Variables:
    """Those of a network, and then a Boolean for each gate."""

    def __init__(self, network: Network, n_gates: int = 0) -> None:
        cards = np.append(network.cards(), np.full(n_gates, 2))
        ends = np.append(network.var_start[1:], network.n_atoms + 1 + np.arange(n_gates))
        of_atom = np.append(network.var_of, network.n_vars + np.arange(n_gates))
        self.cards: list[int] = cards.tolist() or [1]  # a file needs a variable
        self._of_atom: list[int] = of_atom.tolist()
        self._value_of_atom: list[int] = (np.arange(len(of_atom)) - (ends - cards)[of_atom]).tolist()

    def of(self, literal: int) -> int:
        return self._of_atom[literal >> 1]

    def value(self, literal: int) -> int:
        """The one at which the literal's atom is true."""
        return self._value_of_atom[literal >> 1]

    def shape(self, scope: _Scope) -> list[int]:
        return [self.cards[variable] for variable in scope]

    def by_scope(self, clauses: Iterable[_Weighted]) -> dict[_Scope, list[_Weighted]]:
        groups = defaultdict(list)
        for clause, weight in clauses:
            groups[tuple(sorted(set(map(self.of, clause))))].append((clause, weight))
        return groups

    def where_false(self, clause: list[int], scope: _Scope) -> tuple:
        """An index into the scope's table."""
        values = {variable: set(range(self.cards[variable])) for variable in scope}
        for literal in clause:
            if literal & 1:
                values[self.of(literal)] &= {self.value(literal)}
            else:
                values[self.of(literal)].discard(self.value(literal))
        if all(len(own) == 1 for own in values.values()):
            return tuple(chain(*values.values()))
        return np.ix_(*map(list, values.values()))

    def condition(self, literal: int) -> str:
        variable, value = self.of(literal), self.value(literal)
        if not literal & 1:
            return f"{variable}={value}"
        return f"{variable}={1 - value}" if self.cards[variable] == 2 else f"{variable}!={value}"


def encode(network: Network, weights: np.ndarray, constant: float) -> Encoding:
    """`constant` is the log-weight that all worlds have besides."""
    gates = Gates(network.n_atoms)
    clauses = list(_with_small_tables(_weighted_clauses(network, weights), _Variables(network), gates))
    clauses += zip(gates.definitions, repeat(inf))
    variables = _Variables(network, len(gates))
    tables = []
    for scope, own in variables.by_scope(clauses).items():
        logs = _log_potentials(own, scope, variables)
        largest = logs.max() if logs.max() > -inf else 0.0
        constant += sum(weight for _, weight in own if weight != inf) + largest
        tables.append(_table(scope, logs - largest))
    if abs(constant) <= MAX_LOG_POTENTIAL:
        tables.append(_table((0,), np.full(variables.cards[0], constant)))
        constant = 0.0
    note = f"log Z = log Z of the file + {float(constant)!r}"
    return Encoding(_lines(variables.cards, tables), variables.condition, note)


def _weighted_clauses(network: Network, weights: np.ndarray) -> Iterator[_Weighted]:
    """Every atom has one, since some solvers leave out a variable that is in no table."""
    atoms = ([2 * atom] for atom in range(network.n_atoms))
    weighted = zip(chain(atoms, as_lists(network.clauses)), chain(weights.tolist(), repeat(inf)))
    return ((clause, weight) for clause, weight in weighted if weight or len(clause) == 1)


def _with_small_tables(clauses: Iterable[_Weighted], variables: _Variables, gates: Gates) -> Iterator[_Weighted]:
    for scope, own in variables.by_scope(clauses).items():
        if len(scope) == 1 or prod(variables.shape(scope)) <= _ENTRIES_PER_CLAUSE * len(own):
            yield from own
        else:
            yield from ((_shortened(clause, variables, gates), weight) for clause, weight in own)


def _shortened(clause: list[int], variables: _Variables, gates: Gates) -> list[int]:
    """An equivalent clause on a few Booleans, the last link of a chain of gates."""
    link: list[int] = []
    for variable, group in groupby(clause, variables.of):
        if len(link) == _LINK_LENGTH:
            link = [gates.any_of(link)]
        literals = list(group)
        is_block = variables.cards[variable] > 2
        link.append(gates.gate(literals) if is_block else gates.any_of(literals))
    return link


def _log_potentials(clauses: list[_Weighted], scope: _Scope, variables: _Variables) -> np.ndarray:
    """Each clause's weight is taken off where it is false."""
    logs = np.zeros(variables.shape(scope))
    for clause, weight in clauses:
        logs[variables.where_false(clause, scope)] -= weight
    return logs.ravel()


def _table(scope: _Scope, logs: np.ndarray) -> _Table:
    extent = max((abs(log) for log in logs.tolist() if log > -inf), default=0.0)
    if extent > MAX_LOG_POTENTIAL:
        problem = f"a UAI file cannot hold a ground weight of {extent:g}, which is over {MAX_LOG_POTENTIAL:,.0f}"
        raise MLNError(f"{problem}; make its formula hard, or write a .wcnf file")
    copies = ceil(extent / _LOG_RANGE_OF_TABLE) or 1
    return _Table(scope, np.exp(logs / copies).tolist(), copies)


def _lines(cards: list[int], tables: list[_Table]) -> Iterator[str]:
    yield "MARKOV"
    yield str(len(cards))
    yield " ".join(map(str, cards))
    yield str(sum(table.copies for table in tables))
    for scope, _, copies in tables:
        yield from repeat(" ".join(map(str, (len(scope), *scope))), copies)
    for _, potentials, copies in tables:
        yield from repeat(f"\n{len(potentials)}\n{' '.join(map(repr, potentials))}", copies)
