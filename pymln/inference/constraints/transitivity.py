"""Transitive relations: atoms that link two records, under clauses which say that two links imply the third.

Such a clause has three atoms that mention the constants {a, b}, {b, c} and {a, c}, and perhaps one more in common.
Where evidence links two constants, simplification has merged their atoms, and they count as one record. Sets of
constants are compared by hashing. That only suggests the links: the clauses said to be `kept` are checked against them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.grounding.networks.network import ALWAYS, NEVER, Network, boolean_atoms, connected
from pymln.grounding.relations.indexing import Lookup
from pymln.inference.constraints.graphs import Rows, adjacency, pairs_among, random_tags
from pymln.inference.subproblem import Mentions

_LEAST_RECURSIVE = 0.3  # the share of a relation's atoms in triangles that must be both a premise and a conclusion
_FIRM = 30.0  # the weight that proposals give to a link which is known
_MOST_PAIRS_PER_RECORD = 50  # on average, beyond which moves use only the plausible pairs of a soft relation
_LOW_HALF = np.uint64(2**32 - 1)


class Links(NamedTuple):
    """A graph on records, in which each link has an entry at both ends. A directed pair has two links."""

    start: np.ndarray  # int64[record + 1]
    neighbour: np.ndarray  # int32[entry]
    literal: np.ndarray  # int32[entry]: true if they are linked
    is_known: np.ndarray  # bool[entry]: the evidence links them, and the literal denies the spare atom
    outgoing: np.ndarray  # bool[entry]: whether the record is the atom's first argument
    is_partition: np.ndarray  # bool[record]: hard clauses make its relation a set of cliques
    is_directed: np.ndarray  # bool[record]: its relation has two links on some pair

    @property
    def n_records(self) -> int:
        return len(self.start) - 1

    def totals(self, per_atom: np.ndarray) -> np.ndarray:
        """Per record, the sum over its links."""
        return np.add.reduceat(np.append(per_atom, 0)[self.literal >> 1], self.start[:-1])

    def weights(self, weights: np.ndarray) -> np.ndarray:
        """Per entry, what its atom's own weight gains by the link."""
        own = weights.take(self.literal >> 1, mode="clip") * (1.0 - 2 * (self.literal & 1))
        return np.where(self.is_known, _FIRM, own)


class Relations(NamedTuple):
    links: Links
    relation: np.ndarray  # int32[record]
    hard: np.ndarray  # the hard clauses that are about transitivity
    kept: np.ndarray  # those of them that hold whenever the partitions are sets of cliques


class _Mentioned(NamedTuple):
    """The distinct constants of Boolean atoms, in the order of their arguments."""

    atom: np.ndarray
    constant: np.ndarray
    tag: np.ndarray  # uint64[constant]: random, with the constant in its low half
    n_constants: np.ndarray  # int32[atom]
    digest: np.ndarray  # uint64[atom]: the XOR of its constants' tags


def find_relations(network: Network, mentions: Mentions, hard_only: bool) -> Relations | None:
    triangles = Rows.of_length(network.clauses, 3, network.n_soft if hard_only else 0)
    triangles = triangles.select(_negations(triangles) % 3 != 0)
    if not len(triangles.clause):
        return None
    mentioned = _mentioned(network, mentions)
    triangles = triangles.select(_is_triangle(triangles.lits >> 1, mentioned))
    if not len(triangles.clause):
        return None
    wedges = _wedges(network, mentioned)
    relation, count = connected(network.n_atoms, triangles.lits >> 1, wedges.lits >> 1)
    negated, is_transitive = _directions(triangles, relation, count)
    atoms, ends, of_record = _records(mentioned, relation, is_transitive)
    if not len(atoms):
        return None
    literal = (2 * atoms + negated[relation[atoms]]).astype(np.int32)
    pairs = Lookup(list(np.sort(ends, axis=0)), [len(of_record)] * 2, len(atoms))
    is_directed = np.bincount(relation[atoms], pairs.same != np.arange(len(atoms)), count) > 0

    ends_of = np.full((2, 2 * network.n_atoms), -1, np.int32)
    ends_of[:, literal] = ends
    closing = np.append(_closing_triangles(triangles, ends_of, network.n_soft), _open_wedges(wedges, ends_of, pairs))
    owner = relation[network.clauses.lits[network.clauses.start[closing]] >> 1]
    # Clauses are distinct, and each of these is about one pair of links that meet. So all such pairs have theirs if:
    is_complete = np.bincount(owner, minlength=count) == np.bincount(
        of_record, pairs_among(np.bincount(ends.ravel())), count
    )
    is_partition = is_complete & ~is_directed
    links = _links(network, ends, literal, is_partition[of_record], is_directed[of_record])
    return Relations(links, of_record, closing, closing[is_partition[owner]])


def _links(
    network: Network, ends: np.ndarray, literal: np.ndarray, is_partition: np.ndarray, is_directed: np.ndarray
) -> Links:
    start, neighbour, place = adjacency(len(is_partition), ends)
    literal, outgoing = literal[place % len(literal)], place < len(literal)
    is_known = literal == ALWAYS
    literal[is_known] = 2 * network.n_atoms + 1
    return Links(start, neighbour, literal, is_known, outgoing, is_partition, is_directed)


def implicit_relations(network: Network, weights: np.ndarray) -> Relations | None:
    """Those of a network's `triangles`. None if no pair is plausible."""
    assert network.triangles
    ends, (forth, back), weight, is_guarded, anchor = network.triangles
    is_directed = network.triangles.is_directed()
    is_plausible = plausible_pairs(network, weights)
    has_forth, has_back = is_plausible & (forth != NEVER), is_plausible & (back != NEVER) & is_directed[ends[0]]
    ends, literal = np.hstack([ends[:, has_forth], ends[::-1, has_back]]), np.append(forth[has_forth], back[has_back])
    if not len(literal):
        return None
    is_used = np.bincount(ends.ravel(), minlength=len(weight)) > 0
    is_partition = (weight == np.inf) & ~is_guarded & ~is_directed
    links = _links(network, (np.cumsum(is_used) - 1)[ends], literal, is_partition[is_used], is_directed[is_used])
    return Relations(links, anchor[is_used], *np.empty((2, 0), np.int64))


def plausible_pairs(network: Network, weights: np.ndarray) -> np.ndarray:
    """bool[pair of the triangles]. Where soft ones have very many, those in the same cluster of links that may gain.

    A link may gain if its own weight and all its clauses that could favour it add up to 0 or more.
    """
    assert network.triangles
    ends, literals, weight, *_ = network.triangles
    is_hard = weight[ends[0]] == np.inf
    if np.count_nonzero(~is_hard) <= _MOST_PAIRS_PER_RECORD * np.count_nonzero(weight < np.inf):
        return np.ones(len(is_hard), bool)
    start, lits = network.clauses
    of_clause = np.repeat(np.append(weights[network.n_atoms :], np.full(network.n_hard, np.inf)), np.diff(start))
    gain = np.bincount(lits ^ (of_clause < 0), np.abs(of_clause), 2 * network.n_atoms).astype(np.float64)
    gain += np.outer(weights[: network.n_atoms], [1, -1]).ravel()
    may_gain = np.append(gain >= 0, [False, True])[literals].any(axis=0)  # NEVER and ALWAYS read the last two
    cluster = connected(len(weight), ends[:, may_gain])[0]
    return is_hard | (cluster[ends[0]] == cluster[ends[1]])


def _negations(rows: Rows) -> np.ndarray:
    return (rows.lits & 1).sum(axis=0, dtype=np.int8)


def _mentioned(network: Network, mentions: Mentions) -> _Mentioned:
    variable, constant = mentions()
    n_constants = int(constant.max(initial=0)) + 1
    distinct = Lookup([variable, constant], [network.n_vars, n_constants], len(variable)).representatives()
    atom, constant = network.var_start[variable[distinct]], constant[distinct]
    boolean = boolean_atoms(network.var_start)[atom]
    atom, constant = atom[boolean], constant[boolean]
    tag = random_tags(n_constants) & ~_LOW_HALF | np.arange(n_constants, dtype=np.uint64)
    digest = np.zeros(network.n_atoms, np.uint64)
    np.bitwise_xor.at(digest, atom, tag[constant])
    return _Mentioned(atom, constant, tag, np.bincount(atom, minlength=network.n_atoms).astype(np.int32), digest)


def _is_triangle(atoms: np.ndarray, mentioned: _Mentioned) -> np.ndarray:
    """Each constant is in two of the three atoms, or one is in them all."""
    fewest = mentioned.n_constants[atoms].min(axis=0)
    odd = np.bitwise_xor.reduce(mentioned.digest[atoms], axis=0)
    found, wider = (odd == 0) & (fewest >= 2), np.flatnonzero(fewest >= 3)
    found[wider] |= odd[wider] == mentioned.tag.take((odd[wider] & _LOW_HALF).astype(np.int64), mode="clip")
    return found


def _wedges(network: Network, mentioned: _Mentioned) -> Rows:
    """Hard clauses that may be what is left of triangles whose third link is known to be false."""
    wedges = Rows.of_length(network.clauses, 2, network.n_soft)
    left, right = atoms = wedges.lits >> 1
    are_links = (mentioned.n_constants[atoms].min(axis=0) >= 2) & (mentioned.digest[left] != mentioned.digest[right])
    return wedges.select(are_links & (_negations(wedges) != 1))


def _directions(triangles: Rows, relation: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Per relation: whether its atoms say "not linked", and whether its conclusions are premises in turn."""
    positive, negative = np.bincount(triangles.lits.ravel(), minlength=2 * len(relation)).reshape(-1, 2).T
    negated = np.bincount(relation, positive - negative, count) > 0
    in_both, in_any = (
        np.bincount(relation, join(positive, negative), count) for join in (np.logical_and, np.logical_or)
    )
    return negated, in_both > _LEAST_RECURSIVE * in_any


def _records(
    mentioned: _Mentioned, relation: np.ndarray, is_transitive: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The atoms that mention two records; int[2, atom of those] for the two; and each record's relation.

    A record stands for the constants that the same atoms of a relation mention, unless that is all of its atoms.
    """
    inside = is_transitive[relation[mentioned.atom]]
    atom, constant = mentioned.atom[inside], mentioned.constant[inside]
    same = Lookup([relation[atom], constant], [len(is_transitive), len(mentioned.tag)], len(atom)).same
    digest = np.zeros(len(atom), np.uint64)
    np.add.at(digest, same, random_tags(len(relation))[atom])
    telling = np.bincount(same)[same] < np.bincount(relation)[relation[atom]]
    atom, (_, record) = atom[telling], np.unique(digest[same[telling]], return_inverse=True)
    _, distinct = np.unique(atom * len(atom) + record, return_index=True)
    distinct = distinct[np.bincount(atom[distinct])[atom[distinct]] == 2]
    in_order = np.sort(distinct.reshape(-1, 2), axis=1).T
    _, first, ends = np.unique(record[in_order].ravel(), return_index=True, return_inverse=True)
    return atom[in_order[0]], ends.reshape(2, -1), relation[atom[in_order.ravel()[first]]]


def _closing_triangles(triangles: Rows, ends_of: np.ndarray, n_soft: int) -> np.ndarray:
    """The hard clauses by which two links imply the third of their triangle. `ends_of` is by literal, or -1."""
    clause, lits = triangles.select(triangles.clause >= n_soft)
    is_link = ends_of[0] >= 0
    conclusions, premises = (is_link[each].sum(axis=0, dtype=np.int8) for each in (lits, lits ^ 1))
    # Three distinct links in which each record comes an even number of times are a triangle.
    tags = random_tags(int(ends_of.max()) + 1)
    digest = np.where(is_link, tags[ends_of[0]] ^ tags[ends_of[1]], np.uint64(0)).reshape(-1, 2).max(axis=1)
    return clause[(conclusions == 1) & (premises == 2) & (np.bitwise_xor.reduce(digest[lits >> 1], axis=0) == 0)]


def _open_wedges(wedges: Rows, ends_of: np.ndarray, pairs: Lookup) -> np.ndarray:
    """The clauses that forbid two links which meet, and whose far ends have no link."""
    clause, lits = wedges.select((ends_of[0][wedges.lits ^ 1] >= 0).all(axis=0))
    mine, theirs = ends_of[:, lits[0] ^ 1], ends_of[:, lits[1] ^ 1]
    meeting = (mine == theirs) | (mine == theirs[::-1])
    shared = np.where(meeting[0], mine[0], mine[1])
    far = np.sort([mine.sum(axis=0) - shared, theirs.sum(axis=0) - shared], axis=0)
    meet = np.flatnonzero(meeting[0] != meeting[1])
    return clause[meet[pairs.find(list(far[:, meet]), len(meet)) < 0]]
