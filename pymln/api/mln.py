"""The public MLN. Its methods import the compiled layers only when called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from pymln.api.keywords import (
    InferenceKeywords,
    LearningKeywords,
    LikelihoodKeywords,
    Names,
    StructureKeywords,
    listing,
)
from pymln.inference.options import SAMPLERS, Options
from pymln.learning.options import LearningOptions
from pymln.logic.database import Database, as_database, has_soft_evidence
from pymln.logic.model import Model
from pymln.logic.subformulas import with_derived_predicates
from pymln.support.errors import MLNError, Place, counted
from pymln.support.files import PathLike, atomic_write
from pymln.support.settings import as_names
from pymln.syntax.mln_reader import load_model, parse_model

if TYPE_CHECKING:
    from pymln.api.answering.decisions import Decision
    from pymln.api.answering.explain import Explanation
    from pymln.api.check import Report
    from pymln.api.found import FoundMLN
    from pymln.api.ground_model import GroundModel, LogPartition
    from pymln.api.posing.problem import Problem
    from pymln.api.posing.question import QueryLike
    from pymln.api.reporting.results import Marginals, World
    from pymln.learning.learner import Learner


class Learning(NamedTuple):
    """How a model's weights were learned."""

    converged: bool
    iterations: int
    loss: float  # with the prior; nan if it was only sampled
    link_share: float = 1.0  # under 1 if the optimum was fragile: what is left of its linking weights

    def summary(self) -> str:
        outcome = "converged in" if self.converged else "did NOT converge in"
        loss = f", at loss {self.loss:.8g}" if self.loss == self.loss else ""
        summary = f"Learning {outcome} {counted(self.iterations, 'iteration')}{loss}."
        if self.link_share == 1:
            return summary
        return (
            f"{summary} The optimum lies near a phase boundary and would predict badly, so its linking weights were"
            f" shrunk to {self.link_share:.0%}. Name an optimiser (-dCG) or a prior to keep the optimum."
        )


class LogLikelihood(NamedTuple):
    """The natural log of the probability of the predicted atoms' values, given the rest of the data."""

    value: float
    stderr: float  # 0 if it is exact


class MLN:
    """A Markov logic network. It never changes: learning returns a new one."""

    def __init__(self, model: Model, learning: Learning | None = None) -> None:
        self.model = model
        self.learning = learning

    @classmethod
    def load(cls, *paths: PathLike, dialect: str | None = None) -> MLN:
        """Read .mln files, in order, as one model. `dialect` is "tuffy" or "pracmln", for those engines' files."""
        return cls(load_model(paths, dialect=dialect))

    @classmethod
    def parse(cls, text: str, *, dialect: str | None = None) -> MLN:
        return cls(parse_model(text, dialect=dialect))

    def including(self, *paths: PathLike, dialect: str | None = None) -> MLN:
        """This model, followed by further .mln files."""
        return MLN(load_model(paths, self.model, dialect))

    def with_formulas(self, *statements: str) -> MLN:
        """This model, followed by more lines of an .mln file: formulas, and any declarations that they need."""
        if wrong := [each for each in statements if not isinstance(each, str)]:
            raise TypeError(f"expected the text of a formula, not {type(wrong[0]).__name__}")
        return MLN(parse_model("\n".join(statements), self.model))

    def with_weights(self, weights: Mapping[str, float | Mapping[str, float]]) -> MLN:
        """This model with other weights, given as `weights` or `clause_weights` gives them, with any spacing."""
        from pymln.api.editing.reweighting import with_weights

        return MLN(with_weights(self.model, dict(weights)))

    def without(self, *formulas: str) -> MLN:
        """This model less some formulas, named as `weights` names them, with any spacing."""
        from pymln.api.editing.formulas import without_formulas

        return MLN(without_formulas(self.model, formulas))

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self, folder: Path | None = None) -> Iterator[str]:
        from pymln.syntax.writer import model_lines

        return model_lines(self.model, folder)

    def __repr__(self) -> str:
        formulas = sum(len(rule.rows) for rule in self.model.rules)
        return f"<MLN of {len(self.model.predicates)} predicates and {formulas} formulas>"

    def _repr_html_(self) -> str:
        from pymln.api.reporting import notebook

        weights = self.weights()
        title = f"MLN of {counted(len(self.model.predicates), 'predicate')} and {counted(len(weights), 'formula')}."
        return notebook.weights_page(f"{title} {self.learning.summary()}" if self.learning else title, weights)

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            file.write("\n".join(self._lines(Path(path).parent)))

    def weights(self) -> dict[str, float]:
        """The weight of each formula, or learned copy of one, by its text: inf if it is hard, nan if it has none."""
        from pymln.syntax.writer import weights_by_text

        return weights_by_text(self.model)

    def clause_weights(self) -> dict[str, dict[str, float]]:
        """For each formula in `weights`, the weights of its clauses, by their texts as a learned file has them."""
        from pymln.api.editing.reweighting import clause_weights

        return clause_weights(self.model)

    def constants(self, kind: str) -> list[str]:
        """The constants that the model gives a type: in type sets, formulas and included evidence."""
        from pymln.api.posing.soft_evidence import without_factors
        from pymln.grounding.evidence import Evidence

        self.model.check_type(kind)
        return Evidence(*without_factors(self.model, Database())).constants[kind]

    def _problem(self, db: Database | None, query: QueryLike, keywords: dict[str, Any], **more: Any) -> Problem:
        """Takes out of `keywords` those that say which atoms are unknown."""
        from pymln.api.posing.problem import Problem
        from pymln.api.posing.question import as_query

        closed, opened = _closed_and_open(keywords)
        listed = keywords.pop("query_evidence", False)
        return Problem.pose(self.model, as_database(db), as_query(query), closed, opened, listed, **more)

    def _ground(self, db: Database | None, query: QueryLike, keywords: dict[str, Any], whole: bool) -> GroundModel:
        """Unless `whole`, the result leaves out what cannot bear on this query under these weights."""
        from pymln.api.ground_model import GroundModel
        from pymln.grounding.grounder import Grounder

        problem, options = self._problem(db, query, keywords), Options.of(keywords)
        if not whole:
            problem.question.refuse_if_empty()
        scope = problem.whole_scope() if whole else problem.query_scope()
        return GroundModel.of(problem, Grounder(scope, options.memory), options)

    @listing(InferenceKeywords)
    def ground(
        self, db: Database | None = None, query: QueryLike = (), **options: Unpack[InferenceKeywords]
    ) -> GroundModel:
        """Ground once, to ask many questions. `query` opens predicates, as it does in `infer`."""
        return self._ground(db, query, dict(options), whole=True)

    @listing(InferenceKeywords)
    def infer(
        self, db: Database | None = None, query: QueryLike = (), **options: Unpack[InferenceKeywords]
    ) -> Marginals:
        """The probability of each query atom."""
        from pymln.api.answering.probabilities import probabilities

        keywords = dict(options)
        return probabilities(self._problem(db, query, keywords), Options.of(keywords))

    @listing(InferenceKeywords)
    def log_partition(
        self, db: Database | None = None, query: QueryLike = (), **options: Unpack[InferenceKeywords]
    ) -> LogPartition:
        """That of `ground(db, query)`, but with no grounding where lifted inference applies."""
        from pymln.api.answering.partition import log_partition

        keywords = dict(options)
        return log_partition(self._problem(db, query, keywords), Options.of(keywords))

    @listing(InferenceKeywords)
    def expected_counts(
        self, db: Database | None = None, query: QueryLike = (), **options: Unpack[InferenceKeywords]
    ) -> dict[str, float]:
        """Those of `ground(db, query)`, but with no grounding where lifted inference applies."""
        from pymln.api.answering.partition import expected_counts

        keywords = dict(options)
        return expected_counts(self._problem(db, query, keywords), Options.of(keywords))

    @listing(InferenceKeywords)
    def map(self, db: Database | None = None, query: QueryLike = (), **options: Unpack[InferenceKeywords]) -> World:
        """The most probable world."""
        from pymln.api.answering.most_probable import most_probable_world

        keywords = dict(options)
        return most_probable_world(self._problem(db, query, keywords), Options.of(keywords))

    @listing(InferenceKeywords)
    def decide(
        self, db: Database | None = None, query: QueryLike = (), **options: Unpack[InferenceKeywords]
    ) -> Decision:
        """The values of the query atoms, as actions, that give the greatest expected utility."""
        from pymln.api.answering.decisions import decide, with_utilities_as_rules

        keywords = dict(options)
        problem = MLN(with_utilities_as_rules(self.model))._problem(db, query, keywords)
        return decide(problem, Options.of(keywords))

    @listing(InferenceKeywords)
    def cost(
        self, db: Database | None, true_atoms: Iterable[str], query: QueryLike, **options: Unpack[InferenceKeywords]
    ) -> float:
        """What `map` minimises, for the world in which just these query atoms are true; inf if it is impossible."""
        return self._ground(db, query, dict(options), whole=False).cost(true_atoms)

    @listing(InferenceKeywords)
    def explain(
        self, db: Database | None, atom: str, query: QueryLike = (), **options: Unpack[InferenceKeywords]
    ) -> Explanation:
        """The ground formulas that push an atom up or down. `query` opens predicates, as it does in `infer`."""
        from pymln.api.posing.question import as_query

        target, rest = as_query(atom), as_query(query)
        both = rest._replace(patterns=[*target.patterns, *rest.patterns])
        return self._ground(db, both, dict(options), whole=False).explain(atom)

    @listing(InferenceKeywords)
    def check(self, db: Database | None = None, query: QueryLike = (), **options: Unpack[InferenceKeywords]) -> Report:
        """Validate, summarise and warn of likely slips. With a query, also estimate the grounding's size."""
        from pymln.api.check import check

        keywords: dict[str, Any] = dict(options)
        problem = self._problem(db, query, keywords, default_weight=1.0) if query else None
        keywords.pop("query_evidence", None)
        model, database = self.model, as_database(db)
        if has_soft_evidence(database, *model.evidence):
            from pymln.api.posing.soft_evidence import with_soft_evidence, without_factors

            if not problem:
                with_soft_evidence(model, database)  # for its checks
            model, database = without_factors(model, database)
        # Without a query these decide nothing, but may be misspelt.
        for name in chain(*_closed_and_open(keywords), database.named_but_empty()):
            model.predicate(name)
        return check(model, None if db is None else database, problem, Options.of(keywords))

    @listing(LearningKeywords)
    def learn(self, db: Database | Sequence[Database], query: Names = (), **options: Unpack[LearningKeywords]) -> MLN:
        """Learn to predict the predicates in `query`, from one database or from several separate worlds.

        Learning starts at this model's weights and centres its prior on them.
        """
        model, fit = self._learner(db, query, dict(options)).fit()
        return MLN(model, Learning(bool(fit.converged), fit.iterations, float(fit.loss), fit.link_share))

    @listing(StructureKeywords)
    def learn_structure(
        self, db: Database | Sequence[Database], query: Names = (), **options: Unpack[StructureKeywords]
    ) -> FoundMLN:
        """This model with new weights, and with formulas found to predict `query`; without one, every predicate."""
        from pymln.api.found import FoundMLN
        from pymln.api.posing.problem import check_buildable
        from pymln.structure.finder import find_formulas
        from pymln.structure.options import StructureOptions
        from pymln.structure.task import Task

        keywords, named = dict[str, Any](options), as_names(query)
        databases, extras = self._training_data(db, keywords)
        task = Task(self.model, databases, extras, self._predicted(named), not named, StructureOptions.of(keywords))
        check_buildable(task.model, task.constants)
        return FoundMLN(find_formulas(task))

    @listing(LikelihoodKeywords)
    def log_likelihood(
        self, db: Database | Sequence[Database], query: Names = (), **options: Unpack[LikelihoodKeywords]
    ) -> LogLikelihood:
        """How well the weights explain the predicates in `query`, in data read as `learn` reads it."""
        if not as_names(query):
            raise MLNError("name the predicates whose likelihood is wanted (query=)")
        learner = self._learner(db, query, dict(options, unit_clauses=False), adds_copies=False)
        return LogLikelihood(*learner.log_likelihood())

    def _learner(
        self, db: Database | Sequence[Database], query: Names, keywords: dict[str, Any], adds_copies: bool = True
    ) -> Learner:
        from pymln.api.posing.problem import check_buildable
        from pymln.learning.learner import Learner

        databases, extras = self._training_data(db, keywords)
        closed, opened = _closed_and_open(keywords)
        options, predicted = LearningOptions.of(keywords), as_names(query)
        if not predicted and not options.generative:
            raise MLNError("discriminative learning needs the predicates to predict (-ne, or query=)")
        if options.generative and options.with_em:
            raise MLNError("-withEM needs discriminative learning (-d): -g learns from complete data only")
        if options.sampler == "bp":
            raise MLNError(f"learning cannot use belief propagation; choose one of {', '.join(SAMPLERS)}")
        model = with_derived_predicates(self.model)
        learner = Learner(model, databases, self._predicted(predicted, closed, opened), options, extras, adds_copies)
        check_buildable(self.model, learner.constants)
        return learner

    def _training_data(
        self, db: Database | Sequence[Database], keywords: dict[str, Any]
    ) -> tuple[list[Database], list[Model]]:
        """The separate worlds, and any model for each, which it takes out of `keywords`."""
        model, extras = self.model, [extra.model for extra in keywords.pop("per_database", ())]
        databases = [db] if isinstance(db, Database) else list(map(as_database, db))
        if not databases or len(extras) not in (0, len(databases)):
            raise MLNError("learning needs a training database, and as many extra models as databases, if any")
        for extra in extras:
            if extra.predicates.keys() - model.predicates.keys() or len(extra.rules) > len(model.rules):
                raise MLNError("a model for one database may only add constants and evidence", Place(extra.files[-1]))
        return databases, extras

    def _predicted(self, named: list[str], closed: Sequence[str] = (), opened: Sequence[str] = ()) -> list[str]:
        """The predicates that learning predicts: with none named, all that it can."""
        from pymln.api.posing.problem import refuse_unknown_numbers
        from pymln.logic.query import open_predicates

        model = self.model
        if not named:
            given = model.real_valued().union(closed)
            named = [name for name, p in model.predicates.items() if not (p.is_function or name in given)]
        chosen = open_predicates(model, named, model.predicates, closed, opened)
        refuse_unknown_numbers(model, chosen, "to be predicted")
        return [name for name in model.predicates if name in chosen]


def _closed_and_open(keywords: dict[str, Any]) -> tuple[list[str], list[str]]:
    return as_names(keywords.pop("closed", ())), as_names(keywords.pop("open", ()))
