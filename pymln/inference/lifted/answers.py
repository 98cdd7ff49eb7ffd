"""The probabilities of ground atoms and of conjunctions, from a lifted model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pymln.grounding.reach.scope import Scope
from pymln.grounding.relations.indexing import Relation, bucket
from pymln.inference.lifted.allowance import Allowance
from pymln.inference.lifted.arrays import Precise, alike
from pymln.inference.lifted.component import Component
from pymln.inference.lifted.model import LiftedModel
from pymln.inference.lifted.solution import Solution
from pymln.inference.lifted.theory.cast import FIRST, SECOND
from pymln.inference.lifted.theory.instances import Instance, Reference, Role
from pymln.inference.lifted.theory.vocabulary import Atom, Variable
from pymln.inference.marginals import short_of_certainty
from pymln.logic.database import UNKNOWN

_WORK_ON_RARE_ROWS = 3e8


class AtomChances:
    """An atom has the probability of the one with stand-ins in the place of its anonymous individuals."""

    def __init__(self, model: LiftedModel, theta: np.ndarray, allowance: Allowance) -> None:
        self._model, self._solved = model, dict[Variable, tuple[Component, Solution]]()
        for_rare_rows = Allowance(_WORK_ON_RARE_ROWS)
        for part, component in zip(model.parts, model.components(allowance)):
            solution = Solution(component, theta, allowance, for_rare_rows)
            self._solved |= dict.fromkeys(part.variables, (component, solution))

    def of(self, predicate: str, atoms: Relation) -> np.ndarray:
        terms = self._model.cast.terms(self._model.scope.evidence.model.predicates[predicate].types, atoms.columns)
        examples, shape_of = alike([column - SECOND for column in terms], atoms.count)
        start, order = bucket(shape_of, len(examples))
        chances = np.empty(atoms.count)
        for shape, example in enumerate(examples):
            rows, args = order[start[shape] : start[shape + 1]], tuple(int(column[example]) for column in terms)
            individuals = [atoms.columns[args.index(each)][rows] for each in (FIRST, SECOND) if each in args]
            chances[rows] = self._of_individuals((predicate, args), individuals)
        return chances

    def _of_individuals(self, atom: Atom, individuals: list[np.ndarray]) -> np.ndarray:
        """For these in the place of the atom's stand-ins."""
        vocabulary = self._model.vocabulary
        variable, number = vocabulary.place_of[atom]
        profiles = [vocabulary.populations[kind].profile_of[each] for kind, each in zip(variable.site, individuals)]
        state = variable.state[profiles[0] if len(profiles) == 1 else 0, number]
        if variable.is_known:
            return state
        component, solution = self._solved[variable]
        teams = [component.teams[kind].of_profile[each] for kind, each in zip(variable.site, profiles)]
        first, second = [*teams, 0, 0][:2]
        return np.where(state == UNKNOWN, solution.chances(variable, number)[first, second], state)


def chance_of_all(
    scope: Scope, literals: Sequence[tuple[Atom, bool]], theta: np.ndarray, allowance: Allowance
) -> float:
    """Their individuals are named, and each component gets a clause of weight 0 that is false just if they hold."""
    model = LiftedModel(scope, allowance, [atom for atom, _ in literals])
    denials = [Reference(*model.vocabulary.place_of[atom], not positive) for atom, positive in literals]
    if any(denial.variable.is_known and not denial.is_stated_false for denial in denials):
        return 0.0
    chance, is_certain, probed_theta = 1.0, True, np.append(theta, 0.0)
    for part in model.parts:
        if own := [denial for denial in denials if denial.variable in part.variables]:
            probe = Instance((), own, Role.SOFT, parameter=len(theta), scale=1.0)
            (component,) = model.components(allowance, [part._replace(instances=[*part.instances, probe])])
            solution = Solution(component, probed_theta, allowance, Allowance(_WORK_ON_RARE_ROWS))
            violations = np.zeros(len(probed_theta), Precise)
            solution.add_violations(violations)
            if not violations[-1] > 0:
                return 0.0
            chance *= float(violations[-1])
            is_certain &= all(solution.chances(each.variable, each.atom) == (not each.positive) for each in own)
    return 1.0 if is_certain else float(short_of_certainty(np.array(chance)))
