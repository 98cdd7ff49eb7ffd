"""The search for one predicate's formulas, as a regression of its atoms on the counts of their bodies.

Plain formulas are chosen first, then any others on the evidence, and last collective ones, whose bodies have a hidden
predicate. So a formula that needs other answers is taken only for what the evidence cannot do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import inf, prod

import numpy as np

from pymln.structure.deadline import Deadline
from pymln.structure.effects import explained
from pymln.structure.examples import Sampler
from pymln.structure.implications import Implication, general_head
from pymln.structure.regression import WIDE_SCALE, precision_at
from pymln.structure.search.beam import Beam
from pymln.structure.search.families import families
from pymln.structure.search.guards import find_guards, with_guards
from pymln.structure.search.patterns import LONGEST_PATH, Pattern, paths, tested_links
from pymln.structure.search.selection import Selection
from pymln.structure.task import Proposal, Task
from pymln.structure.weights import fit_weights

_SAMPLE_SIZE = 20_000
_LEAST_COLLECTIVE_GAIN, _LEAST_DENSE_GAIN = 0.01, 0.2  # as shares of the loss
_MOST_DENSE_GROUNDINGS = 500_000  # unless each predicate is predicted alone, which needs no inference
_MOST_HIDDEN_IN_BODY = 2


class TargetSearch:
    """`report` is told now and then how many formulas are chosen."""

    def __init__(self, task: Task, predicate: str, report: Callable[[int], None]) -> None:
        self._task, self._worlds, self._report = task, task.worlds, report
        self._predicate, self._hidden = task.worlds.model.predicates[predicate], task.hidden_with(predicate)
        self._unit = Implication(general_head(task.worlds.model, predicate))
        # Guards take a place in each body, and make a formula of their own.
        literals, formulas = task.options.max_literals, task.options.max_formulas
        self.guards = find_guards(task.vocabulary, predicate, self._hidden, most=literals - 2) if formulas > 1 else []
        self._options = replace(
            task.options, max_literals=literals - len(self.guards), max_formulas=formulas - bool(self.guards)
        )
        self._families = families(task.vocabulary, self._hidden)
        self._visible = [family for family in self._families if not family.is_hidden]
        self._paths = self._all_paths()

    def run(self, deadline: Deadline) -> list[Proposal]:
        """On a sample it runs twice: the first run shows which false atoms are hard to tell from true ones."""
        sampler = Sampler(self._worlds, self._predicate.name, _SAMPLE_SIZE, self._task.rng)
        is_sampled = sampler.must_sample(self.guards)
        selection = self._select(sampler, [], deadline.share(1 / 2) if is_sampled else deadline)
        if is_sampled and selection and selection.chosen:
            found = [each.implication for each in selection.chosen]
            wider = [each.without_tests() for each in found]  # or the sample could not show that a test is needed
            second = self._select(sampler, list(map(self._guarded, dict.fromkeys(found + wider))), deadline)
            selection = selection if second and second.is_out_of_time else second
        return list(self._proposals(selection)) if selection else []

    def _select(self, sampler: Sampler, found: Sequence[Implication], deadline: Deadline) -> Selection | None:
        """None if there is nothing to learn from."""
        task, parameters = self._task, self._task.parameters
        given = explained(self._worlds, parameters, sampler.examples([self.guards], found), self._hidden)
        if not given.examples.outcomes.observed.any():
            return None
        theta = fit_weights([given], task.prior(parameters)) if len(given.counts.value) else np.zeros(parameters.size)
        examples = given.examples.shifted(given.counts @ theta)
        columns = np.vstack([np.ones(examples.atoms.count), given.columns(given.commonest(parameters.trainable()))])
        selection = Selection(task.vocabulary, examples.outcomes, columns, self._options, deadline)
        beam = Beam(task.vocabulary, examples, selection, self._options, lambda: self._report(len(selection.chosen)))
        self._on_evidence(beam)
        self._collectively(beam)
        return selection

    def _on_evidence(self, beam: Beam) -> None:
        visible = [path for path in self._paths if not _count_hidden(path)]
        for unit in self._special_units():
            beam.offer(unit)
        beam.add_paths([path for path in visible if path.is_short])
        beam.choose_without_extending()
        beam.add_paths([path for path in visible if not path.is_short])
        beam.choose(self._visible)

    def _collectively(self, beam: Beam) -> None:
        """Such formulas make inference much harder, so each must also gain a share of the loss."""
        loss = beam.selection.fit.loss

        def surcharge(pattern: Pattern) -> float:
            groundings = self._dense_groundings(pattern)
            if groundings > _MOST_DENSE_GROUNDINGS and not self._task.each_alone:
                return inf
            return loss * (_LEAST_DENSE_GAIN if groundings else _LEAST_COLLECTIVE_GAIN)

        beam.settle()
        beam.surcharge = surcharge
        collective = [path for path in self._paths if 0 < _count_hidden(path) <= _MOST_HIDDEN_IN_BODY]
        beam.add_paths([path for path in collective if surcharge(path) < inf])
        beam.choose(self._visible)

    def _dense_groundings(self, pattern: Pattern) -> float:
        """A rough count; but 0 if there are about as many as atoms of the head, or as true atoms of the evidence."""
        worlds, types = self._worlds, pattern.types(pattern.stem.types(self._worlds.model))
        evidence = [literal.variables for literal in pattern.stem.body if literal.predicate not in self._hidden]
        tied = set().union(*evidence, *(slot.variables for slot in pattern.slots if not slot.family.is_hidden))
        loose = [kind for v, kind in types.items() if v not in tied and kind not in self._task.vocabulary.labels]
        if not loose or max(types) < len(self._predicate.types):
            return 0.0
        in_each_world = prod(np.diff(worlds.first[kind]).astype(float) for kind in loose)
        return float(np.sum(in_each_world)) * (worlds.n_facts / len(worlds.evidence) if tied else 1)

    def _all_paths(self) -> list[Pattern]:
        types, longest = self._unit.types(self._worlds.model), min(LONGEST_PATH, self._options.max_literals - 1)
        found = list(paths(self._unit, types, self._families, self._task.vocabulary.labels, longest))
        return [*found, *tested_links(found)] if longest == LONGEST_PATH else found

    def _special_units(self) -> Iterator[Implication]:
        """The head alone, with two arguments the same, or with a label."""
        head, types, vocabulary = self._unit.head, self._predicate.types, self._task.vocabulary
        for first, second in combinations(head.variables, 2):
            if types[first] == types[second]:
                yield Implication(head.replaced({second: first}))
        for axis in self._predicate.exclusive or head.variables:
            if types[axis] in vocabulary.labels:
                yield from (Implication(head.replaced({axis: name})) for name in vocabulary.nameable[types[axis]])

    def _guarded(self, implication: Implication) -> Implication:
        return with_guards(self._worlds, implication, self.guards)

    def _proposals(self, selection: Selection) -> Iterator[Proposal]:
        """With the head negated where the weight is negative, and with the guards in the body."""
        for each, weight, price in zip(selection.chosen, selection.weights, selection.prices(selection.chosen)):
            implication = each.implication
            if implication.body:
                implication = self._guarded(implication.opposite() if weight < 0 else implication)
            yield Proposal(implication, price, float(precision_at(weight, np.array(each.scale))))
        if self.guards:
            guards_alone = self._guarded(self._unit)
            yield Proposal(guards_alone, self._task.vocabulary.price(self._unit), WIDE_SCALE**-2)


def _count_hidden(path: Pattern) -> int:
    return sum(slot.family.is_hidden for slot in path.slots)
