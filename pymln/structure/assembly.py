"""From the proposals of each predicate's search to one weighted model.

Where no formula links two unknown atoms, pseudo-likelihood is the likelihood itself. Where some do, its weights can
predict badly once all those atoms are hidden. So collective proposals are tried by inference on the training data, and
are weakened or dropped as predicts best. The user's own links have to stay, and are learned discriminatively.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from operator import itemgetter

import numpy as np

from pymln.structure.drafts import Draft, Drafter
from pymln.structure.effects import links
from pymln.structure.task import Proposal, Task

_MOST_ATOMS_TO_INFER = 300_000  # with more, pseudo-likelihood has to do
_SHARES = (1.0, 0.75, 0.5)  # of the way from the weights without links to those with them
# A draft's cost is its error with all the predicted atoms hidden, as a share of that without links, plus:
_WORTH_WHEN_KNOWN = 0.5  # times its loss with all the other atoms known, likewise
_COST_OF_FORMULA = 0.01  # for each formula


def best_draft(drafter: Drafter, proposals: list[Proposal]) -> Draft:
    return (_for_each_alone if drafter.task.each_alone else _for_all_at_once)(drafter, proposals)


def _for_each_alone(drafter: Drafter, proposals: list[Proposal]) -> Draft:
    """Without dense formulas, which would push on their bodies' atoms in proportion to the size of the database."""
    sparse = [each for each in _in_both_signs(proposals) if each.implication.is_sparse or not each.implication.body]
    draft = drafter.pruned([], sparse)
    return draft if draft.is_whole else drafter.relearned(draft)


def _for_all_at_once(drafter: Drafter, proposals: list[Proposal]) -> Draft:
    """The formulas on the evidence are settled first, as a link such as symmetry would seem to make them needless."""
    task = drafter.task
    collective = [each for each in proposals if any(atom.predicate in task.predicted for atom in each.implication.body)]
    is_linked_by_user = any(links(rule, task.predicted) for rule in task.model.rules)
    alone = linked = drafter.pruned([], [each for each in proposals if each not in collective], task.predicted)
    if collective or is_linked_by_user:
        linked = drafter.pruned(alone.proposals, _in_both_signs(collective), centre=alone.theta)
    can_infer = _count_atoms(task) <= _MOST_ATOMS_TO_INFER
    if not linked.is_whole or (is_linked_by_user and can_infer):
        return drafter.relearned(linked)
    if not can_infer:
        return linked
    if len(linked.proposals) == len(alone.proposals) or drafter.deadline.has_passed():
        return alone
    return _best_when_hidden(drafter, alone, linked)


def _best_when_hidden(drafter: Drafter, alone: Draft, linked: Draft) -> Draft:
    """Of `alone`, some steps from there to `linked`, and `linked` without the formulas that its links replace."""
    start = np.append(alone.theta, np.zeros(len(linked.theta) - len(alone.theta)))
    error = drafter.hidden_error(linked)
    error_alone = error(start)

    def cost(draft: Draft, hidden_error: float) -> float:
        length = _COST_OF_FORMULA * len(draft.proposals)
        return hidden_error / max(error_alone, 1.0) + _WORTH_WHEN_KNOWN * draft.loss / alone.loss + length

    trials = [(cost(alone, error_alone), alone)]
    for share in _SHARES:
        if not drafter.deadline.has_passed():
            loss = linked.loss + (alone.loss - linked.loss) * (1 - share) ** 2  # about a parabola
            blend = linked._replace(theta=start + share * (linked.theta - start), loss=loss)
            trials.append((cost(blend, error(blend.theta)), blend))
    short = drafter.pruned([], linked.proposals)
    if len(short.proposals) < len(linked.proposals) and not drafter.deadline.has_passed():
        trials.append((cost(short, drafter.hidden_error(short)(short.theta)), short))
    return min(trials, key=itemgetter(0))[1]


def _count_atoms(task: Task) -> int:
    return sum(prod(each.shape(name)) for each in task.worlds.evidence for name in task.predicted)


def _in_both_signs(proposals: Sequence[Proposal]) -> list[Proposal]:
    """A formula also acts on the atoms of its body, so the search's sign for its head may not be the best one."""
    opposites = [each._replace(implication=each.implication.opposite()) for each in proposals if each.implication.body]
    return [*proposals, *opposites]
