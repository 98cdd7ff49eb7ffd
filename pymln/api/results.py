"""What inference returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import repeat
from math import ceil, log10
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from pymln.api.question import Listing, as_query
from pymln.grounding.evidence import Evidence
from pymln.grounding.indexing import flat_index
from pymln.logic.constants import atom_text, constant_text
from pymln.logic.database import TRUE, UNKNOWN, Database
from pymln.logic.query import Pattern
from pymln.support.errors import MLNError, counted, suggestion
from pymln.support.files import PathLike, atomic_write

Value = TypeVar("Value", float, bool)
_LINES_AT_ONCE = 1 << 16
_MOST_NAMED = 5
_ROUNDS_TO_ONE, _MOST_DIGITS = 0.9999994, 16


class Score(NamedTuple):
    """Over a predicate's atoms in the result. The two areas are nan unless some atoms are true and some false."""

    average_precision: float
    roc_area: float
    log_likelihood: float  # the mean, over atoms, of the log of the probability given to the true value
    atoms: int
    true_atoms: int


def conjunction_text(literals: Any) -> str:
    return " ^ ".join("!" * (not x.positive) + atom_text(x.predicate, [a.name for a in x.args or ()]) for x in literals)


def probability_text(probability: float) -> str:
    """Six significant digits, or where those would round to 1, enough for two of the complement."""
    if not _ROUNDS_TO_ONE <= probability < 1:
        return f"{probability:g}"
    return f"{probability:.{min(2 - ceil(log10(1 - probability)), _MOST_DIGITS)}g}"


def _lines(names: list[str], values: np.ndarray) -> str:
    lines = list(map(str.__mod__, repeat("%s %g\n"), zip(names, values.tolist())))
    for row in np.flatnonzero((values >= _ROUNDS_TO_ONE) & (values < 1)).tolist():
        lines[row] = f"{names[row]} {probability_text(values[row])}\n"
    return "".join(lines)


class _Answers(Mapping[str, Value], Generic[Value]):
    """A value per conjunction query, and then per query atom that the evidence does not state."""

    def __init__(
        self, evidence: Evidence, conjunctions: list[str], listings: list[Listing], values: np.ndarray
    ) -> None:
        self._evidence, self._conjunctions, self._listings, self._values = evidence, conjunctions, listings, values

    def _sections(self) -> Iterator[tuple[Listing, slice]]:
        first = len(self._conjunctions)
        for listing in self._listings:
            yield listing, slice(first, first + listing.atoms.count)
            first += listing.atoms.count

    def _names(self) -> Iterator[list[str]]:
        """The keys, a batch at a time."""
        yield self._conjunctions
        constants = {}
        for name, atoms, _ in self._listings:
            types = self._evidence.model.predicates[name].types
            constants.update({k: np.array(self._evidence.constants[k], object) for k in types if k not in constants})
            for first in range(0, atoms.count, _LINES_AT_ONCE):
                args = [constants[k][c[first : first + _LINES_AT_ONCE]].tolist() for k, c in zip(types, atoms.columns)]
                yield [f"{name}({text})" for text in map(",".join, zip(*args))] if args else [name]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self)}

    def __iter__(self) -> Iterator[str]:
        return (name for names in self._names() for name in names)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, atom: object) -> bool:
        return isinstance(atom, str) and self._row(atom) is not None

    def __getitem__(self, atom: str) -> Value:
        """Also answers for an atom that the evidence states."""
        row = self._row(atom)
        return self._values.dtype.type(self._stated(atom)).item() if row is None else self._values[row].item()

    def _literals(self, atom: str) -> list[Pattern]:
        try:
            return list(as_query(atom).patterns)
        except MLNError:
            return []

    def _row(self, atom: str) -> int | None:
        return self._rows[atom] if atom in self._rows else self._rows.get(conjunction_text(self._literals(atom)))

    def _stated(self, atom: str) -> bool:
        evidence, literals = self._evidence, self._literals(atom)
        if len(literals) == 1 and literals[0].predicate in evidence.stated and literals[0].positive:
            name, args = literals[0].predicate, literals[0].args or ()
            types, (relation, state, _) = evidence.model.predicates[name].types, evidence.facts(name)
            numbers = [evidence.domains[kind].index.get(arg.name, -1) for kind, arg in zip(types, args)]
            if len(args) == len(types) and -1 not in numbers:
                row = relation.find(numbers, 1)[0]
                if row >= 0 and state[row] != UNKNOWN:
                    return state[row] == TRUE
        raise KeyError(f"{atom} is not in the result{suggestion(atom, list(self._rows)[:10_000])}")

    def constants(self, kind: str) -> list[str]:
        """The constants of a type, in the order of `array`'s axes."""
        return list(self._evidence.constants[kind])

    def array(self, predicate: str) -> np.ndarray:
        """Floats with an axis per argument. It includes what the evidence states, and is nan where nothing is known."""
        self._evidence.model.predicate(predicate)
        relation, state, _ = self._evidence.facts(predicate)
        values = np.full(relation.sizes, np.nan)
        values.flat[flat_index(relation.columns, relation.sizes, relation.count)] = np.where(
            state == UNKNOWN, np.nan, state
        )
        for (name, atoms, _), rows in self._sections():
            if name == predicate:
                values.flat[flat_index(atoms.columns, atoms.sizes, atoms.count)] = self._values[rows]
        return values

    def _frame(self, **columns: np.ndarray) -> Any:
        try:
            import pandas
        except ImportError:
            raise MLNError("to_frame needs pandas: pip install pandas") from None
        width: int = max((len(listing.atoms.columns) for listing in self._listings), default=0)
        parts = np.full((1 + width, len(self)), None, object)
        for (name, atoms, _), rows in self._sections():
            parts[0, rows] = name
            for axis, kind in enumerate(self._evidence.model.predicates[name].types):
                texts = np.array(list(map(constant_text, self._evidence.constants[kind])), object)
                parts[1 + axis, rows] = texts[atoms.columns[axis]]
        titles = ["predicate", *(f"arg{axis + 1}" for axis in range(width))]
        return pandas.DataFrame({"atom": list(self), **dict(zip(titles, parts)), **columns})

    def _save(self, path: PathLike, values: np.ndarray, true_only: bool = False) -> None:
        with atomic_write(path) as file:
            first = 0
            for names in self._names():
                part, first = values[first : first + len(names)], first + len(names)
                if true_only:
                    file.write("".join([f"{name}\n" for name, true in zip(names, part.tolist()) if true]))
                else:
                    file.write(_lines(names, part))

    def score(self, truth: Database) -> dict[str, Score]:
        """Per predicate, against a database that lists the true atoms."""
        from sklearn.metrics import average_precision_score, roc_auc_score

        known = Evidence(self._evidence.model.with_constants(self._evidence.constants), truth)
        scores = {}
        for name in dict.fromkeys(listing.predicate for listing in self._listings):
            relation, state, _ = known.facts(name)
            sections = [(listing.atoms, rows) for listing, rows in self._sections() if listing.predicate == name]
            actual = np.append(state, 0)[np.concatenate([relation.find(a.columns, a.count) for a, _ in sections])]
            chance = np.concatenate([self._values[rows] for _, rows in sections], dtype=float)[actual != UNKNOWN]
            actual = actual[actual != UNKNOWN] == TRUE
            mixed = 0 < actual.sum() < len(actual)
            areas = [
                float(area(actual, chance)) if mixed else np.nan for area in (average_precision_score, roc_auc_score)
            ]
            fit = np.log(np.maximum(np.where(actual, chance, 1 - chance), 1e-6)).mean() if len(actual) else np.nan
            scores[name] = Score(areas[0], areas[1], float(fit), len(actual), int(actual.sum()))
        return scores

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}: {value:.4g}" for name, value in zip(self, self._values[:_MOST_NAMED].tolist()))
        return f"<{type(self).__name__} of {len(self):,} atoms: {shown}{', ...' * (len(self) > _MOST_NAMED)}>"


class Marginals(_Answers[float]):
    """Maps each query atom, such as "Smokes(Anna)", to its probability."""

    def __init__(
        self,
        evidence: Evidence,
        conjunctions: list[str],
        listings: list[Listing],
        values: np.ndarray,
        errors: np.ndarray,
        disagree: np.ndarray,
        steps: int,
        converged: bool,
    ) -> None:
        super().__init__(evidence, conjunctions, listings, values)
        self._errors, self._disagree = errors, disagree
        self.steps = steps
        self.converged = converged
        self.precision = float(errors.max(initial=0))

    def stderr(self, atom: str) -> float:
        """The standard error: 0 if the probability is exact, and nan after belief propagation, which has none."""
        row = self._row(atom)
        return 0.0 * self._stated(atom) if row is None else float(self._errors[row])

    @property
    def disagreeing(self) -> list[str]:
        """The atoms on which chains disagree, worst first. Their standard errors may be too small."""
        rows = np.flatnonzero(self._disagree)
        names = list(self) if len(rows) else []
        return [names[row] for row in rows[np.argsort(-self._errors[rows], kind="stable")]]

    def summary(self) -> str:
        count = f"{len(self):,} probabilit{'y' if len(self) == 1 else 'ies'}"
        if np.isnan(self.precision):
            outcome = "settled" if self.converged else "did NOT settle"
            return f"{count} by belief propagation, which {outcome} in {self.steps:,} iterations; it has no error bars."
        if not self.precision:
            return f"{count}, exact."
        text = f"{count}, standard error at most {self.precision:.2g} after {counted(self.steps, 'step')}"
        text += "." if self.converged else ", which is short of the precision asked for."
        if names := self.disagreeing:
            more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            text += f" Chains disagree on {', '.join(names[:_MOST_NAMED])}{more}: do not trust these."
        return text

    def to_frame(self) -> Any:
        return self._frame(probability=self._values, stderr=self._errors)

    def save(self, path: PathLike) -> None:
        self._save(path, self._values)

    def save_errors(self, path: PathLike) -> None:
        self._save(path, self._errors)


class World(_Answers[bool]):
    """Maps each query atom to its truth value in the best world found."""

    def __init__(
        self, evidence: Evidence, listings: list[Listing], values: np.ndarray, cost: float, proved: bool
    ) -> None:
        super().__init__(evidence, [], listings, values)
        self.cost = cost
        self.proved = proved

    def true_atoms(self) -> list[str]:
        return [name for name, true in zip(self, self._values.tolist()) if true]

    def summary(self) -> str:
        verdict = "which is optimal" if self.proved else "the best found"
        return f"{self._values.sum():,} of {len(self):,} atoms true, at cost {self.cost:.10g}, {verdict}."

    def to_frame(self) -> Any:
        return self._frame(true=self._values)

    def save(self, path: PathLike, true_only: bool = False) -> None:
        self._save(path, self._values, true_only)
