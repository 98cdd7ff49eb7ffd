"""The public GroundModel: everything that answers a question is written once, against it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from pymln.api.answering.answers import Answerers
from pymln.api.answering.basis import closed_predicates
from pymln.api.answering.scenario import Scenario
from pymln.api.answering.skeleton import Skeleton, Weighting, naming_contradictions
from pymln.api.keywords import SolvingKeywords, listing
from pymln.api.posing.constant_order import ConstantOrder
from pymln.api.posing.problem import Problem
from pymln.api.posing.question import QueryLike, Question, as_query
from pymln.api.reporting import notebook
from pymln.api.reporting.results import Marginals, World, with_closed
from pymln.grounding.evidence import Evidence
from pymln.grounding.grounder import Grounder
from pymln.grounding.grounding import Grounding
from pymln.inference.options import Options
from pymln.logic.database import Database, as_database, has_soft_evidence
from pymln.logic.parameters import Parameters
from pymln.support.errors import counted
from pymln.support.files import PathLike
from pymln.support.settings import Allowed

if TYPE_CHECKING:
    from pymln.api.answering.explain import Explanation


class LogPartition(NamedTuple):
    """The natural log of the sum, over the worlds that the evidence allows, of exp(weights x true groundings)."""

    value: float
    stderr: float  # 0 if it is exact


class GroundModel:
    """A model grounded on evidence, as `MLN.ground` gives it. It never changes, and can be asked many questions.

    The keywords that it was made with are the defaults of its methods.
    """

    def __init__(self, answerers: Answerers, weighting: Weighting, options: Options) -> None:
        self._answerers, self._weighting, self._options = answerers, weighting, options
        self._scenario, self._skeleton = answerers.scenario, answerers.scenario.skeleton
        self._new_weights: Mapping[str, float] = {}  # what `with_weights` has changed

    @staticmethod
    def of(problem: Problem, grounder: Grounder, options: Options) -> GroundModel:
        """For pymln's own packages. The grounder's scope decides which queries and weights the result is good for."""
        skeleton = Skeleton(problem, grounder.ground())
        return GroundModel(Answerers(Scenario(skeleton)), Weighting(skeleton, problem.theta), options)

    @staticmethod
    def predicting(predicates: Collection[str], evidence: Evidence, parameters: Parameters) -> GroundModel:
        """For pymln's own packages: these predicates are open and queried, and all others closed.

        Its results keep the constants in the evidence's order, integers too.
        """
        problem = Problem.predicting(predicates, evidence, parameters)
        as_numbered = ConstantOrder(evidence.constants, sorts=False)
        problem = replace(problem, question=Question(evidence, problem.question.query, as_numbered))
        return GroundModel.of(problem, Grounder(problem.whole_scope().bearing_on(predicates)), Options())

    @property
    def grounding(self) -> Grounding:
        """For pymln's own packages: the network, its counts, and the tables of its atoms."""
        return self._scenario.whole.grounding

    def at(self, theta: np.ndarray) -> GroundModel:
        """For pymln's own packages: `with_weights` for a whole vector of parameters."""
        return GroundModel(self._answerers, Weighting(self._skeleton, theta), self._options)

    @property
    def closed(self) -> list[str]:
        """The predicates whose atoms are false unless the evidence lists them."""
        return closed_predicates(self._skeleton.problem)

    def _title(self) -> str:
        network = self.grounding.network
        size = f"{counted(network.n_atoms, 'atom')} and {counted(network.clauses.size, 'clause')}"
        return f"GroundModel of {size}{with_closed(self.closed)}"

    def __repr__(self) -> str:
        return f"<{self._title()}>"

    def _repr_html_(self) -> str:
        from pymln.syntax.writer import weights_by_text

        weights = weights_by_text(self._skeleton.problem.model) | dict(self._new_weights)
        return notebook.weights_page(self._title(), weights)

    def _with(self, keywords: Mapping[str, Any]) -> Options:
        return Options.of(vars(self._options) | dict(keywords)) if keywords else self._options

    def _weights(self) -> np.ndarray:
        return self.grounding.counts.weights(self._weighting.theta)

    @listing(SolvingKeywords)
    def infer(self, query: QueryLike | None = None, **options: Unpack[SolvingKeywords]) -> Marginals:
        """The probability of each query atom. A narrower query than the model's own solves only its components."""
        return self._answerers.asked(query).marginals(self._weighting, self._with(options))

    @listing(SolvingKeywords)
    def map(self, query: QueryLike | None = None, **options: Unpack[SolvingKeywords]) -> World:
        """The query atoms' values in the most probable world."""
        return self._answerers.asked(query).best_world(self._weighting, self._with(options))

    def sample(self, n: int, seed: int = 0, query: QueryLike | None = None, **options: Any) -> list[World]:
        """Worlds drawn from the model's distribution. A warning says if they cannot be trusted."""
        count = int(n) if isinstance(n, Real) and n % 1 == 0 else n  # as 1e4 is
        Allowed(int, 0).check("n", count)
        return self._answerers.asked(query).samples(count, self._weighting, self._with(options | {"seed": seed}))

    @listing(SolvingKeywords)
    def cost(self, true_atoms: Iterable[str], **options: Unpack[SolvingKeywords]) -> float:
        """What `map` minimises, for the world in which just these query atoms are true; inf if it is impossible."""
        return self._answerers.asked(None).cost(true_atoms, self._weighting, self._with(options))

    @listing(SolvingKeywords)
    def explain(self, atom: str, **options: Unpack[SolvingKeywords]) -> Explanation:
        """The ground formulas that push an atom up or down."""
        from pymln.api.answering.explain import explain

        return explain(self._scenario.whole, self._weighting.theta, as_query(atom), self._with(options))

    def given(self, db: Database) -> GroundModel:
        """With these statements added to the evidence. The same predicates stay open.

        Statements that unknown atoms are true or false touch only their own components. Others make it ground again.
        """
        db = as_database(db)
        if not has_soft_evidence(db) and (scenario := self._scenario.given(db)):
            model = GroundModel(Answerers(scenario), self._weighting, self._options)
            model._new_weights = self._new_weights
            return model
        problem = self._skeleton.problem.given(self._scenario.assumed.statements + db)
        model = GroundModel.of(problem, Grounder(problem.whole_scope(), self._options.memory), self._options)
        return model.with_weights(self._new_weights) if self._new_weights else model

    def with_weights(self, weights: Mapping[str, float]) -> GroundModel:
        """With new weights for some formulas, named as `MLN.weights` names them. Nothing is grounded again."""
        formulas = self._skeleton.formula_weights
        new_weights = {**self._new_weights, **formulas.checked(dict(weights))}
        model = self.at(formulas.theta_with(new_weights))
        model._new_weights = new_weights
        return model

    def save(self, path: PathLike) -> None:
        """Write the network for other solvers, as `.uai` or `.wcnf`, and the table of its atoms to PATH.atoms."""
        from pymln.api.exporting.networks import save_network

        save_network(self._scenario.whole, self._weighting.theta, path)

    @listing(SolvingKeywords)
    def log_partition(self, **options: Unpack[SolvingKeywords]) -> LogPartition:
        """It counts all true groundings, also those that the evidence settles."""
        with naming_contradictions(self.grounding):
            value, stderr = self._scenario.whole.everything.log_z(self._weights(), self._with(options))
        return LogPartition(value + float((self.grounding.constant() * self._weighting.theta).sum()), stderr)

    @listing(SolvingKeywords)
    def expected_counts(self, **options: Unpack[SolvingKeywords]) -> dict[str, float]:
        """The gradient of `log_partition` by each soft formula's weight: its expected number of true groundings."""
        with naming_contradictions(self.grounding):
            beliefs = self._scenario.whole.everything.beliefs(self._weights(), self._with(options))
        totals = self.grounding.constant() + self.grounding.counts.totals(beliefs.mean)
        return self._skeleton.formula_weights.by_formula(totals)
