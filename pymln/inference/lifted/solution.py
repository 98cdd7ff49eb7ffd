"""A component under some weights: its log Z, and how often each of its sites is expected to be in each context."""

from __future__ import annotations

import numpy as np

from pymln.inference.lifted.allowance import Allowance, Unliftable
from pymln.inference.lifted.arrays import ROUNDING, Precise, alike_reals, exp_or_trace, maxima_by
from pymln.inference.lifted.component import Component
from pymln.inference.lifted.counting.census import DEPTH, census_of
from pymln.inference.lifted.counting.crowd import Census, Crowd
from pymln.inference.lifted.groups import Mark
from pymln.inference.lifted.tables import WeighedTable
from pymln.inference.lifted.theory.cast import Site
from pymln.inference.lifted.theory.instances import Reference
from pymln.inference.lifted.theory.vocabulary import Variable
from pymln.inference.marginals import short_of_certainty

MOST_DOUBT = 1e-5  # a bound on the relative error of Z
_DEPTH_FOR_CANCELLING = 10
_DECIMALS = 15  # beyond which the log-weights of two rows differ only by rounding
_WORK_PER_CROWD, _WORK_PER_COUPLING = 1e6, 300
_WORK_PER_ENTRY = 100


class Solution:
    """Raises Unliftable unless it is sure. That includes a Z of 0, so that grounding names the contradiction."""

    def __init__(
        self, component: Component, theta: np.ndarray, allowance: Allowance, for_rare_rows: Allowance | None = None
    ) -> None:
        self._component, self._allowance = component, allowance
        allowance.spend(sum(table.work for table in component.tables.values()))
        self.tables = {site: WeighedTable(table, theta) for site, table in component.tables.items()}
        logs = np.broadcast_to(self.tables[()].log_weight.ravel(), component.hub.size)
        censuses, census_of_state = [Census(0.0, 1.0, np.empty(0), np.empty((0, 0)), 0.0)], np.zeros(len(logs), int)
        if component.teams:
            logs, crowds, census_of_state = self._crowds(logs)
            allowance.spend(sum(_WORK_PER_CROWD + _WORK_PER_COUPLING * crowd.coupling.size for crowd in crowds))
            censuses = [census_of(crowd, self._depth(theta), allowance, for_rare_rows) for crowd in crowds]
        of_states = Census(*(np.array(field, Precise)[census_of_state] for field in zip(*censuses)))
        logs = logs + of_states.log_scale
        if (top := logs.max()) == -np.inf:
            raise Unliftable("the hard formulas cannot hold")
        weights = self.tables[()].sign * exp_or_trace(logs - top)
        total = weights @ of_states.total
        if not total > 0:
            raise Unliftable("the hard formulas cannot hold, or marks have cancelled")
        self.log_z = top + np.log(total)
        self._masses = {site: (weights / total)[:, None, None] * self._counts(site, of_states) for site in self.tables}
        if not np.abs(weights) @ of_states.doubt / total + self._rounding() < MOST_DOUBT:
            raise Unliftable("the sum has lost too many digits")

    def _depth(self, theta: np.ndarray) -> float:
        """A faint mark is rare, and yet it counts the false groundings of its existential."""
        marks = [Mark.of(x, theta) for x in self._component.instances if x.is_mark]
        return DEPTH + max((_DEPTH_FOR_CANCELLING - min(float(mark.log_weight), 0) for mark in marks), default=0)

    def _crowds(self, hub_logs: np.ndarray) -> tuple[np.ndarray, list[Crowd], np.ndarray]:
        """The different crowds, and which one each state of the hub has.

        What a state adds to all the rows of a team is moved into its own log-weight, which is returned first.
        """
        component = self._component
        self._allowance.spend_on_array(len(hub_logs) * len(component.team_of) ** 2, _WORK_PER_ENTRY)
        logs, signs = np.empty((len(hub_logs), len(component.team_of)), Precise), np.empty_like(component.team_of)
        for kind, rows in component.rows_of.items():
            logs[:, rows], signs[rows] = self.tables[kind,].log_weight[..., 0], self.tables[kind,].sign
        logs[hub_logs == -np.inf] = -np.inf
        tops = maxima_by(component.team_of, logs)
        logs -= np.where(tops > -np.inf, tops, 0)[:, component.team_of]
        couplings, traits = self._couplings(), logs.round(_DECIMALS)
        if len(couplings) > 1:
            traits = np.column_stack([traits, couplings.reshape(len(logs), -1)])
        states, crowd_of = alike_reals(traits)
        couplings = np.broadcast_to(couplings, (len(logs), *couplings.shape[1:]))
        crowds = [
            Crowd(component.sizes, component.team_of, logs[state], signs, component.unmarked, couplings[state])
            for state in states
        ]
        return hub_logs + tops @ component.sizes, crowds, crowd_of

    def _couplings(self) -> np.ndarray:
        """[hub state, row, row]; the first axis has length 1 if the hub has no say."""
        of_pairs = {site: table.log_weight for site, table in self.tables.items() if len(site) == 2}
        n_rows = len(self._component.team_of)
        couplings = np.zeros((max(map(len, of_pairs.values()), default=1), n_rows, n_rows), Precise)
        for site, logs in of_pairs.items():
            first, second = map(self._component.rows_of.__getitem__, site)
            couplings[:, first, second], couplings[:, second, first] = logs, logs.swapaxes(1, 2)
        return couplings

    def _counts(self, site: Site, of_states: Census) -> np.ndarray:
        """The weighted number of a site's occurrences in each context, for each state of the hub."""
        rows = [self._component.rows_of[kind] for kind in site]
        if not site:
            return of_states.total[:, None, None]
        if len(site) == 1:
            return of_states.singles[:, rows[0], None]
        return of_states.pairs[:, rows[0], rows[1]] / (2 if site[0] == site[1] else 1)

    def _rounding(self) -> float:
        """A bound on what the tables' last digits do to Z."""
        sizes = (np.abs(np.nan_to_num(table.log_weight, neginf=0)) for table in self.tables.values())
        return 2 * ROUNDING * sum((np.abs(mass) * (1 + size)).sum() for mass, size in zip(self._masses.values(), sizes))

    def add_violations(self, totals: np.ndarray) -> None:
        """Adds each parameter's expected number of false groundings."""
        for site, table in self.tables.items():
            table.add_violations(self._masses[site], totals)

    def chances(self, variable: Variable, atom: int) -> np.ndarray:
        """[FIRST's team, SECOND's team]: the probability of an atom. It is 0 or 1 only if that is certain."""
        table, mass = self.tables[variable.site], self._masses[variable.site]
        true, false = (table.expected_true(Reference(variable, atom, value), mass) for value in (True, False))
        is_open = (true > 0) & (false > 0)
        chances = (true / np.where(is_open, true + false, 1)).astype(float)
        return np.where(is_open, short_of_certainty(chances), true > 0)
