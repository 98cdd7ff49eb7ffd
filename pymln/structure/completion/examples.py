"""Training queries, each with its answer and a sample of the wrong candidates.

A training triple is hidden and then asked for, from each end, just as a missing one will be. Its other true answers are
left out. A query has a row for the answer, then for some candidates that rules reach, then for some that none does.
Rivals of the answer are sampled most, and each row stands for the inverse of its chance (Horvitz and Thompson, 1952).
"""

from __future__ import annotations

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import bucket, offsets
from pymln.structure.completion.counting import FULL, Program, Reached, ground_query
from pymln.structure.completion.graph import ABSENT, Graph, Hidden, fan_of, first_at_least, hide, is_hidden
from pymln.structure.completion.rules import Rules
from pymln.support.jit import as_int, helper, kernel
from pymln.support.rng import new_seed, random_fraction

_BY_THREAT, _BY_RULES, _UNREACHED = 16, 16, 16  # rows of a query, in expectation
_QUERIES_PER_CALL, _FIRST_CAPACITY = 256, 1 << 18
_UNSEEN, _SKIPPED, _CANDIDATE = -1, -2, -3  # in place of a row


class Examples(NamedTuple):
    """Rows are grouped by query, with the answer first. Entries are grouped by rule, and then by query."""

    source: np.ndarray  # int32[query]
    source_end: np.ndarray  # int32[query]
    first_row: np.ndarray  # int64[query + 1]
    entity: np.ndarray  # int32[row]
    log_share: np.ndarray  # float64[row]: the log of the number of candidates that it stands for
    first_entry: np.ndarray  # int64[rule + 1]
    row: np.ndarray  # int32[entry]
    ways: np.ndarray  # float32[entry]

    @property
    def answers(self) -> np.ndarray:
        """The row of each query's answer."""
        return self.first_row[:-1]

    def by_row(self, per_query: np.ndarray) -> np.ndarray:
        return np.repeat(per_query, np.diff(self.first_row))


class _Sampler(NamedTuple):
    own_score: np.ndarray  # float64[entity]
    cumulative: np.ndarray  # float64[entity + 1]: the law of the draws among unreached entities
    notice: np.ndarray  # float64[rule]: how much a grounding adds to the chance of being sampled by rules
    seed: np.ndarray
    # Scratch, by entity.
    score: np.ndarray  # from paths and links; later, its threat
    noticed: np.ndarray
    row_of: np.ndarray
    touched: np.ndarray


class _Sheet(NamedTuple):
    """What one call writes."""

    n_rows: np.ndarray  # int64[query]
    entity: np.ndarray  # int32[row]
    log_share: np.ndarray  # float64[row]
    row: np.ndarray  # int32[entry]
    rule: np.ndarray  # int32[entry]
    ways: np.ndarray  # float32[entry]

    @staticmethod
    def blank(capacity: int) -> _Sheet:
        entity, row, rule = np.empty((3, capacity), np.int32)
        n_rows = np.empty(_QUERIES_PER_CALL, np.int64)
        return _Sheet(n_rows, entity, np.empty(capacity), row, rule, np.empty(capacity, np.float32))


def draw_examples(
    graph: Graph, rules: Rules, pairs: np.ndarray, ends: Sequence[int], notice: np.ndarray, random: np.random.Generator
) -> Examples:
    """`pairs` is int32[triple, 2]: heads and tails. Each is asked from these `ends`. `notice` is as in `_Sampler`."""
    asked = _fair_queries(graph, pairs, ends)
    sheets = [sheet for end, own in asked.items() for sheet in _sheets(graph, rules, end, own, notice, random)]
    earlier_rows = offsets(np.array([len(sheet.entity) for sheet in sheets])).tolist()
    sheets = [sheet._replace(row=sheet.row + earlier) for sheet, earlier in zip(sheets, earlier_rows)]
    whole = _Sheet(*map(np.concatenate, zip(*sheets)))
    del sheets
    first_entry, order = bucket(whole.rule, len(rules.weights))
    sources = np.concatenate([own[:, end] for end, own in asked.items()])
    source_ends = np.repeat(np.array(ends, np.int32), list(map(len, asked.values())))
    rows = offsets(whole.n_rows), whole.entity, whole.log_share
    return Examples(sources, source_ends, *rows, first_entry, whole.row[order], whole.ways[order])


def _fair_queries(graph: Graph, pairs: np.ndarray, ends: Sequence[int]) -> dict[int, np.ndarray]:
    """An answer that is in no other triple would give itself away, as the only candidate with none."""
    n_edges = graph.first_edge[graph.first_fan[pairs + 1]] - graph.first_edge[graph.first_fan[pairs]]
    fair = {end: pairs[n_edges[:, 1 - end] > 1] for end in ends}
    return fair if any(map(len, fair.values())) else dict.fromkeys(ends, pairs)


def _sheets(
    graph: Graph, rules: Rules, end: int, pairs: np.ndarray, notice: np.ndarray, random: np.random.Generator
) -> list[_Sheet]:
    program = Program.of(graph, rules, end)
    sampler, reached = _sampler(graph, program, notice, random), Reached.room(graph, program)
    sources, answers = pairs[:, end].copy(), pairs[:, 1 - end].copy()
    sheet, sheets, done = _Sheet.blank(_FIRST_CAPACITY), [], 0
    while done < len(pairs):
        batch = slice(done, done + _QUERIES_PER_CALL)
        n_queries, n_rows, n_entries, lacks_room = _fill(
            graph, program, sources[batch], answers[batch], sampler, reached, sheet
        )
        sizes = (n_queries, n_rows, n_rows, n_entries, n_entries, n_entries)
        sheets.append(_Sheet(*(column[:size].copy() for column, size in zip(sheet, sizes))))
        done += n_queries
        if lacks_room:
            reached = reached.doubled(graph, program)
        elif not n_queries:
            sheet = _Sheet.blank(2 * len(sheet.row))
    return sheets


def _sampler(graph: Graph, program: Program, notice: np.ndarray, random: np.random.Generator) -> _Sampler:
    """Draws among unreached entities go to those that score well alone, to other queries' answers, and to anyone."""
    own_score, n_entities = program.on_candidate.scores(graph, program.weights), graph.n_entities
    tempered_odds = np.exp((own_score - own_score.max()) / 2)
    is_answer = np.zeros(n_entities)
    is_answer[graph.entity_of_fan()[graph.step == program.step ^ 1]] = 1
    law = 2 * tempered_odds / tempered_odds.sum() + is_answer / is_answer.sum() + 1 / n_entities
    cumulative = np.append(0, np.cumsum(law) / law.sum())
    scratch = *np.zeros((2, n_entities)), np.full(n_entities, _UNSEEN, np.int32), np.empty(n_entities, np.int32)
    return _Sampler(own_score, cumulative, notice, new_seed(random), *scratch)


@kernel
def _fill(
    graph: Graph,
    program: Program,
    sources: np.ndarray,
    answers: np.ndarray,
    sampler: _Sampler,
    reached: Reached,
    sheet: _Sheet,
) -> tuple[int, int, int, bool]:
    """Returns how many queries, rows and entries it wrote, and whether it stopped for want of room in `reached`."""
    n_rows = n_entries = 0
    for query in range(len(sources)):
        source, answer = as_int(sources[query]), as_int(answers[query])
        hidden = hide(graph, source, program.step, answer)
        size = ground_query(graph, program, source, hidden, reached)
        if size == FULL or n_rows + size + _UNREACHED + 1 > len(sheet.entity):
            return query, n_rows, n_entries, size == FULL
        n_touched = _score(graph, program, source, reached, size, sampler)
        sheet.entity[n_rows], sheet.log_share[n_rows], sampler.row_of[answer] = answer, 0.0, n_rows
        end_row = _sample_reached(sampler, n_touched, answer, sheet, n_rows + 1)
        end_row = _sample_unreached(sampler, sheet, end_row)
        end_entry = _write_entries(graph, program, hidden, reached, size, sampler, sheet, n_rows, end_row, n_entries)
        for entity in sampler.touched[:n_touched]:
            sampler.row_of[entity], sampler.score[entity], sampler.noticed[entity] = _UNSEEN, 0.0, 0.0
        if end_entry == FULL:
            return query, n_rows, n_entries, False
        sheet.n_rows[query], n_rows, n_entries = end_row - n_rows, end_row, end_entry
    return len(sources), n_rows, n_entries, False


@helper
def _score(graph: Graph, program: Program, source: int, reached: Reached, size: int, sampler: _Sampler) -> int:
    """List as touched the true answers, to be skipped, and the candidates that rules reach. Returns their number."""
    known, n_touched = fan_of(graph, source, program.step), 0
    for entity in graph.neighbour[graph.first_edge[known] : graph.first_edge[known + 1]]:
        sampler.touched[n_touched], sampler.row_of[entity] = entity, _SKIPPED
        n_touched += 1
    for entry in range(size):
        if reached.rule[entry] != ABSENT:
            entity, rule = np.uint32(reached.entity[entry]), np.uint32(reached.rule[entry])
            if sampler.row_of[entity] == _UNSEEN:
                sampler.touched[n_touched], sampler.row_of[entity] = entity, _CANDIDATE
                n_touched += 1
            sampler.score[entity] += program.weights[rule] * reached.ways[entry]
            sampler.noticed[entity] += sampler.notice[rule] * reached.ways[entry]
    return n_touched


@helper
def _sample_reached(sampler: _Sampler, n_touched: int, answer: int, sheet: _Sheet, row: int) -> int:
    """Half of the sample follows the threat to the answer. The other half gives each rule, new ones too, a share."""
    touched, threat = sampler.touched[:n_touched], sampler.score
    to_beat, all_threat, all_noticed = sampler.score[answer] + sampler.own_score[answer], 1.0, 0.0
    for entity in touched:
        if sampler.row_of[entity] == _CANDIDATE:
            behind = max(to_beat - sampler.score[entity] - sampler.own_score[entity], 0.0)
            threat[entity] = 1 / (1 + behind * behind) ** 2
            all_threat, all_noticed = all_threat + threat[entity], all_noticed + sampler.noticed[entity]
    for entity in touched:
        if sampler.row_of[entity] == _CANDIDATE:
            chance = _BY_THREAT * threat[entity] / all_threat + _BY_RULES * sampler.noticed[entity] / all_noticed
            if random_fraction(sampler.seed) < chance:
                sheet.entity[row], sheet.log_share[row], sampler.row_of[entity] = entity, -log(min(chance, 1.0)), row
                row += 1
    return row


@helper
def _sample_unreached(sampler: _Sampler, sheet: _Sheet, row: int) -> int:
    cumulative = sampler.cumulative
    for _ in range(_UNREACHED):
        entity = first_at_least(cumulative, 1, len(cumulative) - 1, random_fraction(sampler.seed)) - 1
        if sampler.row_of[entity] == _UNSEEN:
            expected_draws = _UNREACHED * (cumulative[entity + 1] - cumulative[entity])
            sheet.entity[row], sheet.log_share[row] = entity, -log(expected_draws)
            row += 1
    return row


@helper
def _write_entries(
    graph: Graph,
    program: Program,
    hidden: Hidden,
    reached: Reached,
    size: int,
    sampler: _Sampler,
    sheet: _Sheet,
    first_row: int,
    end_row: int,
    at: int,
) -> int:
    """Those of the rows that were sampled, from `at` on. Returns where they end, or FULL."""
    if at + size + (end_row - first_row) * (graph.n_steps + 1) > len(sheet.row):
        return FULL
    for entry in range(size):
        row = sampler.row_of[np.uint32(reached.entity[entry])]
        if row >= 0:
            at = _write(sheet, at, row, reached.rule[entry], reached.ways[entry])
    for row in range(first_row, end_row):
        entity = sheet.entity[row]
        at = _write(sheet, at, row, program.on_candidate.name_rule[entity], 1.0)
        for fan in range(graph.first_fan[entity], graph.first_fan[entity + 1]):
            edge = graph.first_edge[fan]
            if graph.first_edge[fan + 1] > edge + 1 or not is_hidden(hidden, edge):
                at = _write(sheet, at, row, program.on_candidate.role_rule[graph.step[fan]], 1.0)
    return at


@helper
def _write(sheet: _Sheet, at: int, row: int, rule: int, ways: float) -> int:
    if rule == ABSENT:
        return at
    sheet.row[at], sheet.rule[at], sheet.ways[at] = row, rule, ways
    return at + 1
