"""Grounding one relation's rules for a query: all the candidates that each rule reaches, and in how many ways.

Paths that start alike share their walk, in a trie. A step merges the walks that reach the same entity, so it costs at
most the edges of one relation, however many groundings there are.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.structure.completion.graph import ABSENT, TAIL, Graph, Hidden, fan_of, first_at_least, is_hidden, step_from
from pymln.structure.completion.rules import Rules, reversed_paths, steps_of
from pymln.support.jit import as_int, helper, kernel

FULL = -1
_FIRST_CAPACITY = 1 << 16


class Trie(NamedTuple):
    """int32[node]. Node 0 is the empty path, and parents come before their children."""

    parent: np.ndarray
    step: np.ndarray
    rule: np.ndarray  # ABSENT if it only leads to others


class LinkIndex(NamedTuple):
    """int32[link], sorted by `key`."""

    key: np.ndarray
    value: np.ndarray
    rule: np.ndarray


class EndRules(NamedTuple):
    """The rules on one end of a triple alone."""

    role_rule: np.ndarray  # int32[step]; or ABSENT
    name_rule: np.ndarray  # int32[entity]; or ABSENT

    @staticmethod
    def of(graph: Graph, rules: Rules, end: int) -> EndRules:
        _, of_roles, of_names, _ = rules.numbers()
        return EndRules(
            _rule_table(rules.bodies.roles, of_roles, end, graph.n_steps),
            _rule_table(rules.bodies.names, of_names, end, graph.n_entities),
        )

    def scores(self, graph: Graph, weights: np.ndarray) -> np.ndarray:
        """float64[entity]: what its name and its roles add to the log-odds at this end, whatever the other is."""
        weights = np.append(weights, 0.0)  # for ABSENT
        of_roles = np.bincount(graph.entity_of_fan(), weights[self.role_rule][graph.step], graph.n_entities)
        return weights[self.name_rule] + of_roles


class Program(NamedTuple):
    """Rules, laid out for the queries that give one end of a triple, the source, and ask for the other."""

    step: int  # from the source to the answer
    trie: Trie
    partner_by_fan: LinkIndex  # the links whose condition is on the source, by the anchor's fan
    fan_by_partner: LinkIndex  # the others
    on_candidate: EndRules
    weights: np.ndarray  # float64[rule]

    @staticmethod
    def of(graph: Graph, rules: Rules, source_end: int) -> Program:
        paths, _, _, links = rules.bodies
        of_paths, _, _, of_links = rules.numbers()
        end, step, anchor, partner = links.T
        fan = graph.fans(anchor, step ^ 1)
        on_source, on_answer = (fan != ABSENT) & (end == source_end), (fan != ABSENT) & (end != source_end)
        return Program(
            step_from(source_end, rules.relation),
            _trie(reversed_paths(paths) if source_end == TAIL else paths, of_paths),
            _link_index(fan[on_source], partner[on_source], of_links[on_source]),
            _link_index(partner[on_answer], fan[on_answer], of_links[on_answer]),
            EndRules.of(graph, rules, 1 - source_end),
            rules.weights,
        )


class Reached(NamedTuple):
    """One query's groundings: `rule` reaches `entity` in `ways` ways. Entries of an ABSENT rule are scratch."""

    entity: np.ndarray  # int32[entry]
    rule: np.ndarray  # int32[entry]
    ways: np.ndarray  # float32[entry]
    first_entry: np.ndarray  # int64[trie node + 1]
    entry_of: np.ndarray  # int32[entity]: its latest entry, or a stale number

    @staticmethod
    def room(graph: Graph, program: Program, capacity: int = _FIRST_CAPACITY) -> Reached:
        first_entry = np.zeros(len(program.trie.step) + 1, np.int64)
        entity, rule = np.empty((2, capacity), np.int32)
        return Reached(entity, rule, np.empty(capacity, np.float32), first_entry, np.zeros(graph.n_entities, np.int32))

    def doubled(self, graph: Graph, program: Program) -> Reached:
        return Reached.room(graph, program, 2 * len(self.entity))


def _trie(paths: np.ndarray, rules: np.ndarray) -> Trie:
    nodes, child = [[ABSENT, ABSENT, ABSENT]], dict[tuple[int, int], int]()
    for path, rule in zip(map(steps_of, paths.tolist()), rules.tolist()):
        node = 0
        for step in path:
            if (node, step) not in child:
                child[node, step] = len(nodes)
                nodes.append([node, step, ABSENT])
            node = child[node, step]
        nodes[node][2] = rule
    return Trie(*np.array(nodes, np.int32).T.copy())


def _link_index(key: np.ndarray, value: np.ndarray, rule: np.ndarray) -> LinkIndex:
    order = np.argsort(key, kind="stable")
    return LinkIndex(*(column[order].astype(np.int32) for column in (key, value, rule)))


def _rule_table(table: np.ndarray, rules: np.ndarray, end: int, size: int) -> np.ndarray:
    rule_of, at_end = np.full(size, ABSENT, np.int32), table[:, 0] == end
    rule_of[table[at_end, 1]] = rules[at_end]
    return rule_of


@kernel
def ground_query(graph: Graph, program: Program, source: int, hidden: Hidden, reached: Reached) -> int:
    """Fill `reached` for the paths and links. Returns the number of entries, or FULL if it needs more room."""
    trie = program.trie
    reached.entity[0], reached.rule[0], reached.ways[0] = source, trie.rule[0], 1
    reached.first_entry[1] = size = 1
    for node in range(1, len(trie.step)):
        size = _take_step(graph, trie, node, hidden, reached, size)
        if size == FULL:
            return FULL
        reached.first_entry[node + 1] = size
        back_home = reached.entry_of[source]
        if reached.first_entry[node] <= back_home < size and reached.entity[back_home] == source:
            reached.rule[back_home] = ABSENT  # x != y
    size = _add_partners(graph, program.partner_by_fan, source, hidden, reached, size)
    return FULL if size == FULL else _add_anchored(graph, program.fan_by_partner, source, hidden, reached, size)


@helper
def _take_step(graph: Graph, trie: Trie, node: int, hidden: Hidden, reached: Reached, size: int) -> int:
    first, parent, rule = size, trie.parent[node], trie.rule[node]
    for earlier in range(reached.first_entry[parent], reached.first_entry[parent + 1]):
        fan, ways = fan_of(graph, reached.entity[earlier], trie.step[node]), reached.ways[earlier]
        if fan == ABSENT:
            continue
        if size + graph.first_edge[fan + 1] - graph.first_edge[fan] > len(reached.entity):
            return FULL
        for edge in range(graph.first_edge[fan], graph.first_edge[fan + 1]):
            if is_hidden(hidden, edge):
                continue
            entity = np.uint32(graph.neighbour[edge])
            entry = np.uint32(reached.entry_of[entity])
            if first <= entry < size and reached.entity[entry] == entity:
                reached.ways[entry] += ways
            else:
                reached.entry_of[entity] = size
                size = _append(reached, size, as_int(entity), rule, ways)
    return size


@helper
def _add_partners(graph: Graph, links: LinkIndex, source: int, hidden: Hidden, reached: Reached, size: int) -> int:
    if size + len(links.key) > len(reached.entity):
        return FULL
    for edge in range(graph.first_edge[graph.first_fan[source]], graph.first_edge[graph.first_fan[source + 1]]):
        fan = graph.fan_back[edge]
        link = first_at_least(links.key, 0, len(links.key), fan)
        while link < len(links.key) and links.key[link] == fan and not is_hidden(hidden, edge):
            size, link = _append(reached, size, links.value[link], links.rule[link], 1), link + 1
    return size


@helper
def _add_anchored(graph: Graph, links: LinkIndex, source: int, hidden: Hidden, reached: Reached, size: int) -> int:
    link = first_at_least(links.key, 0, len(links.key), source)
    while link < len(links.key) and links.key[link] == source:
        first, end = graph.first_edge[links.value[link]], graph.first_edge[links.value[link] + 1]
        if size + end - first > len(reached.entity):
            return FULL
        for edge in range(first, end):
            if not is_hidden(hidden, edge):
                size = _append(reached, size, graph.neighbour[edge], links.rule[link], 1)
        link += 1
    return size


@helper
def _append(reached: Reached, size: int, entity: int, rule: int, ways: float) -> int:
    entry = np.uint64(size)
    reached.entity[entry], reached.rule[entry], reached.ways[entry] = entity, rule, ways
    return as_int(size + 1)
