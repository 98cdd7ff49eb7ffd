"""Do chains from different starts agree on record linkage under transitivity?

    python benchmarks/linkage.py DATA_DIR [--model forbidden|guarded|soft] [--work SECONDS]

DATA_DIR has cora.csv, with the columns cluster, split, author, title, venue, pages and year. Candidate pairs have
similar titles, and their weights come from a logistic regression on the training split. The hard models take all the
records, and either forbid other pairs or constrain only triangles of candidates. The soft one takes the test split.
One sampler runs for counted work, with a quarter of its chains from each start; about a third is burn-in.
"""

from __future__ import annotations

import argparse
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from pymln import MLN, Database
from pymln.inference.mcmc.chains import CHAINS, Chains, pack
from pymln.inference.mcmc.feasible_start import satisfy
from pymln.inference.mcmc.lanes import BATCHES, LANES
from pymln.inference.mcmc.mixture import Mixture
from pymln.inference.mcmc.moves.gibbs import Gibbs
from pymln.inference.mcmc.moves.move import Context, Occasion

FIELDS, SIMILAR_TITLES = ("author", "title", "venue", "pages"), 0.3
TRIANGLES = (
    "Same(x,y) ^ Same(y,z) => Same(x,z)",
    "Same(x,y) ^ Same(x,z) => Same(y,z)",
    "Same(x,z) ^ Same(y,z) => Same(x,y)",
)
GUARD = "Cand(x,y) ^ Cand(y,z) ^ Cand(x,z)"
ROUNDS, STEPS_PER_SLICE = (0.05, 0.1, 0.2, 0.65), 2  # shares of the work; only the last round counts


def candidates(folder: Path, split: str | None) -> pd.DataFrame:
    """Pairs a < b of the records of a split, or of all, with their log-odds."""
    records = pd.read_csv(folder / "cora.csv", dtype=str, keep_default_na=False)
    vectors = {
        name: TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(records[name]) for name in FIELDS
    }
    cosines = {name: (each @ each.T).toarray() for name, each in vectors.items()}
    a, b = np.nonzero(np.triu(cosines["title"] > SIMILAR_TITLES, 1))
    year, cluster, part = (
        each.to_numpy(str)
        for each in (records.year.str.extract(r"(\d{4})")[0].fillna(""), records.cluster, records.split)
    )
    features = np.column_stack([*(each[a, b] for each in cosines.values()), (year[a] == year[b]) & (year[a] != "")])
    training = (part[a] == "train") & (part[b] == "train")
    classifier = LogisticRegression(C=4, max_iter=1000).fit(features[training], (cluster[a] == cluster[b])[training])
    pairs = pd.DataFrame({"a": a, "b": b, "weight": classifier.decision_function(features)})
    return pairs[(part[a] == split) & (part[b] == split)] if split else pairs


def model(kind: str, pairs: pd.DataFrame, soft_weight: float) -> tuple[MLN, Database]:
    rules = {
        "forbidden": [f"x < y ^ y < z ^ {rule}." for rule in TRIANGLES],
        "guarded": [f"{GUARD} ^ {rule}." for rule in TRIANGLES],
        "soft": [f"{soft_weight} {GUARD} ^ {rule}" for rule in TRIANGLES],
    }[kind]
    declarations = [f"rec = {{0, ..., {pairs.b.max()}}}", "Same(rec, rec)", "Cand(rec, rec)", "Score(rec, rec)"]
    tables = {"Score": pairs, "Cand": pairs[["a", "b"]], "?Same": pairs[["a", "b"]]}
    return MLN.parse("\n".join([*declarations, "1 Same(x,y) * Score(x,y)", *rules])), Database.from_tables(tables)


def starts(mln: MLN, db: Database, pairs: pd.DataFrame) -> dict[str, np.ndarray]:
    """bool[pair]"""
    likely, size = pairs[pairs.weight > 0], pairs.b.max() + 1
    label = connected_components(coo_array((likely.weight, (likely.a, likely.b)), (size, size)), directed=False)[1]
    best = mln.map(db, "Same", query_evidence=True, lazy=True).array("Same")
    return {
        "singletons": np.zeros(len(pairs), bool),
        "components": label[pairs.a] == label[pairs.b],
        "all true": np.ones(len(pairs), bool),
        "best world": best[pairs.a, pairs.b] > 0,
    }


def compare(mln: MLN, db: Database, pairs: pd.DataFrame, worlds: dict[str, np.ndarray], work: float) -> None:
    began = time.process_time()
    grounding = mln.ground(db, "Same", query_evidence=True).grounding
    network, weights = grounding.network, grounding.counts.weights(grounding.scope.parameters.values())
    atom = grounding.atoms.tables["Same"].literals([pairs.a.to_numpy(), pairs.b.to_numpy()], len(pairs)) >> 1
    chains, gibbs = Chains(network, (1,), CHAINS), Gibbs(network, weights)
    for number, world in enumerate(worlds.values()):
        chains.state[:, atom] |= world * pack(np.arange(LANES) % len(worlds) == number)
    satisfy(chains, gibbs)  # where other pairs are forbidden, two of the starts need mending
    mixture = Mixture(Context(chains, weights, gibbs, grounding.atoms.mentions), "gibbs", alone=False)
    print(f"{len(pairs):,} pairs, {network.clauses.size:,} clauses, set up in {time.process_time() - began:.1f} CPU s")
    began, tally = time.process_time(), np.zeros((len(chains.state), network.n_atoms, BATCHES), np.float32)
    for number, share in enumerate(ROUNDS):
        if number:  # as the controller does, aim the moves at the atoms on which chains differ most
            mixture.add_moves(Occasion.SLOW, np.hstack(list(tally)).var(axis=1) + 1e-9)
        tally[:] = steps = spent = 0
        while spent < share * work:
            chains.each(lambda word: mixture.steps(word, STEPS_PER_SLICE, tally[word]), np.inf)
            steps, spent = steps + STEPS_PER_SLICE, spent + STEPS_PER_SLICE * mixture.cost
    print(f"{steps} steps after burn-in, with {', '.join(mixture.moves)}: {time.process_time() - began:.1f} CPU s")
    means = tally.reshape(len(tally), network.n_atoms, -1, len(worlds)).mean(axis=(0, 2)) / (steps * LANES // BATCHES)
    for (one, mine), (other, theirs) in combinations(zip(worlds, means.T), 2):
        gap = np.abs(mine - theirs)
        print(f"  {one} and {other}: largest difference {gap.max():.3f}, RMSE {np.sqrt((gap**2).mean()):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", choices=("forbidden", "guarded", "soft"), default="forbidden")
    parser.add_argument("--weight", type=float, default=1.0, help="of each soft triangle clause (default 1)")
    parser.add_argument("--work", type=float, default=10, help="in about seconds of two cores (default 10)")
    options = parser.parse_args()
    pairs = candidates(options.data, "test" if options.model == "soft" else None)
    mln, db = model(options.model, pairs, options.weight)
    compare(mln, db, pairs, starts(mln, db, pairs), options.work * 1e9)


if __name__ == "__main__":
    main()
