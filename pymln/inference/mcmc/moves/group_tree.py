"""The groups of records that move together: the nodes of an average-linkage tree on the weights of their links."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from pymln.grounding.networks.network import connected
from pymln.grounding.relations.indexing import bucket, owners
from pymln.inference.constraints.transitivity import Relations

_MOST_RECORDS = 2000  # in one tree, which takes a full matrix
_DIRECTED_LISTINGS = 6  # of a single record, which has many more ways to be wrong where links have a direction


class Groups(NamedTuple):
    """Group g is records[first[g]:end[g]]. One may be listed several times, to be drawn more often."""

    records: np.ndarray
    first: np.ndarray
    end: np.ndarray


def linkage_groups(relations: Relations, weight: np.ndarray) -> Groups:
    """For the relations that are not partitions. `weight` is per entry of the links."""
    links = relations.links
    ends = np.array([owners(links.start), links.neighbour])
    wanted = links.outgoing & ~links.is_partition[ends[0]]
    ends, weight = ends[:, wanted], weight[wanted]
    part, count = _parts(links.n_records, ends, weight)
    inside = np.flatnonzero(part[ends[0]] == part[ends[1]])
    (record_start, records), (link_start, by_part) = bucket(part, count), bucket(part[ends[0, inside]], count)
    place = np.argsort(records) - record_start[part]
    listings = np.where(links.is_directed, _DIRECTED_LISTINGS, ~links.is_partition)
    singles = np.repeat(np.arange(links.n_records), listings[records])
    firsts, sizes = [singles], [np.ones_like(singles)]
    for number in np.flatnonzero(np.diff(record_start) > 1):
        members = records[record_start[number] : record_start[number + 1]]
        own = inside[by_part[link_start[number] : link_start[number + 1]]]
        order, first, size = _tree(len(members), place[ends[:, own]], weight[own])
        members[:] = members[order]
        firsts.append(record_start[number] + first)
        sizes.append(size)
    first, size = np.concatenate(firsts), np.concatenate(sizes)
    return Groups(records, first, first + size)


def _parts(n_records: int, ends: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, int]:
    """Connected sets of records. One that is too large for a tree loses the lighter half of its links, and again."""
    by_weight = np.argsort(weight, kind="stable")
    part, count = connected(n_records, ends)
    while (too_large := np.bincount(part) > _MOST_RECORDS).any():
        crowded = np.flatnonzero(too_large[part[ends[0, by_weight]]])
        by_weight = np.delete(by_weight, crowded[: len(crowded) // 2])
        part, count = connected(n_records, ends[:, by_weight])
    return part, count


def _tree(count: int, ends: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order of the records, and the first place and the size of each inner node. Absent links weigh the least."""
    distance = np.zeros((count, count))
    np.add.at(distance, tuple(ends), weight.min() - weight)
    distance = squareform(distance + distance.T, checks=False)
    merges = linkage(distance - distance.min(), "average")
    first, size = np.zeros(2 * count - 1, np.int64), np.append(np.ones(count), merges[:, 3]).astype(np.int64)
    for node, (left, right) in reversed(list(enumerate(merges[:, :2].astype(int).tolist(), count))):
        first[left], first[right] = first[node], first[node] + size[left]
    return leaves_list(merges), first[count:], size[count:]
