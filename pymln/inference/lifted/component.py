"""A part of a model that is independent of the rest, laid out for counting.

The hub is the variables on named individuals that clauses link to anonymous ones. An anonymous individual's row is the
values of its variables that clauses link to other individuals. Given the hub's state and everyone's row, each
individual and each pair is independent, and is summed out in a table. What remains for each hub state is a crowd.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pymln.grounding.relations.indexing import offsets
from pymln.inference.lifted.allowance import Allowance
from pymln.inference.lifted.arrays import alike
from pymln.inference.lifted.rows import Rows
from pymln.inference.lifted.tables import Table
from pymln.inference.lifted.theory.cast import Site
from pymln.inference.lifted.theory.linking import Part
from pymln.inference.lifted.theory.vocabulary import Population, Variable


class Teams(NamedTuple):
    """The anonymous individuals of one type. A team is all the profiles that are alike within the component."""

    of_profile: np.ndarray  # int[profile]
    sizes: np.ndarray  # int[team]
    rows: Rows


class Component:
    def __init__(self, part: Part, populations: Mapping[str, Population], allowance: Allowance) -> None:
        self.instances = part.instances
        mentioned = (literal.variable for instance in part.instances for literal in instance.literals)
        self._variables = list(dict.fromkeys([*part.variables, *mentioned]))
        sites = {variable.site for variable in part.variables} | {instance.site for instance in part.instances}
        kinds = sorted({kind for site in sites for kind in site})
        self.hub = Rows.of(self._shared_variables(()), allowance)
        self.teams = {kind: self._teams(kind, populations[kind], allowance) for kind in kinds}
        self.tables = {site: self._table(site, allowance) for site in sorted({(), *zip(kinds), *sites})}
        self._lay_out_crowd()

    def _shared_variables(self, site: Site) -> list[Variable]:
        """Those of a site that are not summed out in its table: wider sites need them, or they are known, or marks."""
        wider = (instance for instance in self.instances if len(instance.site) > len(site))
        needed = {literal.variable for instance in wider for literal in instance.literals}
        own = [variable for variable in self._variables if variable.site == site]
        shared = [variable for variable in own if variable in needed or variable.is_known or variable.is_mark]
        return sorted(shared, key=lambda variable: variable.is_mark)

    def _teams(self, kind: str, population: Population, allowance: Allowance) -> Teams:
        states = [column for variable in self._variables if variable.site == (kind,) for column in variable.state.T]
        profiles, team_of = alike(states, len(population.sizes))
        sizes = np.bincount(team_of, population.sizes).astype(int)
        return Teams(team_of, sizes, Rows.of(self._shared_variables((kind,)), allowance, profiles.tolist()))

    def _table(self, site: Site, allowance: Allowance) -> Table:
        variables = [variable for variable in self._variables if variable.site == site]
        instances = [instance for instance in self.instances if instance.site == site]
        return Table([self.hub, *(self.teams[kind].rows for kind in site)], variables, instances, allowance)

    def _lay_out_crowd(self) -> None:
        """The teams and rows of all types, one after another."""
        teams = list(self.teams.values())
        first_row = offsets(np.array([each.rows.size for each in teams], int))
        first_team = offsets(np.array([len(each.sizes) for each in teams], int))
        self.rows_of = dict(zip(self.teams, map(slice, first_row, first_row[1:])))
        self.sizes = _joined([each.sizes for each in teams])
        self.team_of = _joined([first + each.rows.team for first, each in zip(first_team, teams)])
        self.unmarked = _joined([first + each.rows.unmarked() for first, each in zip(first_row, teams)])


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, int), *arrays])
