"""What each `eemc` command does with its parsed arguments."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eemc.classifier import EEMCClassifier
from eemc.embedding.estimators import DeepWalk, ProNE
from eemc.graph import Graph
from eemc.io import writers
from eemc.io.graph_reader import read_graph
from eemc.io.label_reader import read_labels
from eemc.io.matlab import is_matlab
from eemc.pipeline import Pipeline
from eemc.scoring.scorer import Choice
from eemc.settings import SETTINGS
from eemc.task import Task
from pymln.support.errors import MLNError, Place
from pymln.support.files import check_output, check_outputs
from pymln.support.shell import log


def embed(args: Namespace) -> None:
    check_output(args.output, [args.graph])
    estimator = DeepWalk() if args.embedding == "deepwalk" else ProNE()
    given = _given(args, SETTINGS)
    if stray := [SETTINGS[name].flag for name in given if name not in estimator.get_params()]:
        raise MLNError(f"{stray[0]} is about random walks, which the spectral method does not take")
    estimator.set_params(**given).fit(_read_graph(args))
    writers.write_word2vec(args.output, estimator.nodes_, estimator.embedding_)


def predict(args: Namespace) -> None:
    outputs = [path for path in (args.output, args.probabilities, args.save_mln) if path]
    check_outputs(outputs, _inputs(args))
    if args.save_mln and not (args.collective and args.method == "best"):
        raise MLNError("--save-mln needs the Markov logic step, which --method paper and --no-collective leave out")
    classifier = EEMCClassifier(**_given(args, EEMCClassifier().get_params())).fit(*_read_labelled(args))
    _report(classifier.choice_)
    if not classifier.unlabelled_:
        log.warning("every node has labels already, so there is nothing to predict")
    writers.write_labels(args.output, classifier.predict())
    if args.probabilities:
        probabilities = classifier.predict_proba()
        writers.write_probabilities(args.probabilities, classifier.unlabelled_, classifier.classes_, probabilities)
    if args.save_mln and classifier.mln_:
        classifier.mln_.save(args.save_mln)


def evidence(args: Namespace) -> None:
    from eemc.collective.export import FILES, write_evidence

    task = Task.from_labels(*_read_labelled(args))
    folder = _output_folder(args, FILES)
    pipeline = _pipeline(args)._replace(method=args.method, addcoeff=args.addcoeff)
    scorer = pipeline.scorer(task, pipeline.embeddings(task.graph, args.embedding))
    _report(scorer.choice)
    print(*write_evidence(task, scorer, folder, args.bins), sep="\n")


def evaluate(args: Namespace) -> None:
    from eemc.experiments import sweeps

    task = Task.from_labels(*_read_labelled(args))
    trials = sweeps.plan(task, args.train_sizes, args.addcoeff, args.addcoeffs, args.train_size)
    plots = {sweep: f"{sweep}.png" for sweep in (sweeps.SIZE_SWEEP, sweeps.ADDCOEFF_SWEEP)}
    folder = _output_folder(args, ["results.csv", *plots.values()])
    if not find_spec("matplotlib"):
        log.warning("plots need matplotlib: pip install matplotlib")
        plots = {}
    print("sweep          method    nodes  addcoeff  micro F1  macro F1")
    rows = []
    for row in sweeps.measure(task, trials, args.splits or 3, _pipeline(args), args.embedding):
        addcoeff = "tuned" if row.addcoeff is None else f"{row.addcoeff:g}"
        setting = f"{row.sweep:14} {row.method:6} {row.training_nodes:8} {addcoeff:>9}"
        print(f"{setting} {row.micro_f1:9.3f} {row.macro_f1:9.3f}", flush=True)
        rows.append(row)
    writers.write_csv(folder / "results.csv", sweeps.Measurement._fields, rows)
    for sweep, name in plots.items():
        from eemc.experiments.plots import draw_sweep

        draw_sweep([row for row in rows if row.sweep == sweep], folder / name)


def _given(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def _inputs(args: Namespace) -> list[str]:
    return list(_given(args, ["graph", "labels", "mln"]).values())


def _pipeline(args: Namespace) -> Pipeline:
    return Pipeline(**_given(args, ["theta"]), seed=args.random_state or 0, threads=args.n_jobs)


def _read_graph(args: Namespace) -> Graph:
    graph = read_graph(args.graph)
    graph = graph.unweighted() if args.unweighted else graph
    edges = (graph.adjacency.nnz + (graph.adjacency.diagonal() > 0).sum()) // 2
    log.info(f"{args.graph}: {len(graph.nodes):,} nodes, {edges:,} {'weighted ' * graph.weighted}edges")
    return graph


def _read_labelled(args: Namespace) -> tuple[Graph, dict[str, list[str]]]:
    if args.labels is None and not is_matlab(args.graph):
        raise MLNError("an edge list holds no labels; give them with --labels FILE", Place(args.graph))
    graph, path = _read_graph(args), args.labels or args.graph
    labels = read_labels(path, graph)
    log.info(f"{path}: {len(labels):,} labelled nodes, {len(set().union(*labels.values())):,} labels")
    return graph, labels


def _output_folder(args: Namespace, names: Iterable[str]) -> Path:
    folder = Path(args.output)
    if folder.exists() and not folder.is_dir():
        raise MLNError("cannot write: it is a file, and this command fills a folder", Place(args.output))
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        check_output(folder / name, _inputs(args))
    return folder


def _report(choice: Choice) -> None:
    log.info(f"Classifiers: {choice.embedding}, C = {choice.scale**2:.3g}, addcoeff = {choice.addcoeff:g}")
