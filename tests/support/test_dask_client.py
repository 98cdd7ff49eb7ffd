"""A Dask cluster on loopback gives the results of one process."""

import os
import signal

import numpy as np
import pytest

from pymln import MLN, Database, MLNError
from pymln.inference import subproblem
from pymln.learning import distributed as remote
from pymln.learning import restarts
from pymln.support import dask_client as connection

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")

MODEL = MLN.parse("Link(node, node)\nOn(node)\n0.4 Link(x, y) ^ On(x) => On(y)\n-0.3 On(x)")


def graph(seed, labelled=True):
    random, first = np.random.default_rng(seed), 1000 * seed
    tables = {"Link": first + random.integers(100, size=(500, 2))}
    return Database.from_tables(
        tables | {"On": first + np.flatnonzero(random.random(100) < 0.4)} if labelled else tables
    )


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def kill_a_worker_at(call, module, client, monkeypatch):
    """Kill a worker that holds results, just before the given call of `submit`. Returns the list of the killed."""
    submit, calls, killed = module.submit, iter(range(10**9)), []

    def submit_and_kill(*args):
        if next(calls) == call:
            holding = client.has_what()
            address = max(holding, key=lambda worker: len(holding[worker]))
            killed.append(client.run(os.getpid, workers=[address])[address])
            os.kill(killed[0], signal.SIGKILL)
        return submit(*args)

    client.wait_for_workers(2)
    monkeypatch.setattr(module, "submit", submit_and_kill)
    return killed


@pytest.mark.parametrize("method", ["infer", "map"])
def test_inference_over_components_and_chains(method, client, monkeypatch):
    monkeypatch.setattr(subproblem, "_SIZE_PER_PART", 1500)
    db = sum((graph(seed, labelled=False) for seed in range(1, 4)), graph(0, labelled=False))
    alone = dict(getattr(MODEL, method)(db, "On", chains=256))
    killed = kill_a_worker_at(2, connection, client, monkeypatch)
    assert dict(getattr(MODEL, method)(db, "On", chains=256, scheduler=client.scheduler.address)) == alone
    assert killed


def test_discriminative_learning_survives_a_killed_worker(client, monkeypatch):
    data = [graph(seed) for seed in range(3)]
    alone = MODEL.learn(data, "On")
    killed = kill_a_worker_at(25, remote, client, monkeypatch)
    assert MODEL.learn(data, "On", scheduler=client).weights() == alone.weights()
    assert killed
    assert np.isnan(alone.learning.loss)  # so it was sampled, and the lost chains had to be replayed


def test_modes_are_learned_as_in_one_process(client):
    mln = MLN.parse("Votes(p)\nVotes(x) => Votes(y)")
    data = [Database.from_tables({mark + "Votes": range(16)}) for mark in ("", "!", "!")]
    assert mln.learn(data, "Votes", scheduler=client).weights() == mln.learn(data, "Votes").weights()


def test_a_saddle_is_left_as_in_one_process(client, monkeypatch):
    monkeypatch.setattr(restarts, "_SIZES", ())
    mln = MLN.parse("A(t)\nB(t)\nC(t)\n[A(x) <=> B(x)]\n[B(x) <=> C(x)]")
    data = Database.from_tables({"A": range(20), "?B": range(40), "C": range(20)})
    learned = mln.learn(data, "B,C", scheduler=client, unit_clauses=False)
    assert learned.learning.loss < 20
    assert learned.weights() == mln.learn(data, "B,C", unit_clauses=False).weights()


def test_generative_learning_and_its_warnings(client, caplog):
    mln = MLN.parse("Link(node, node)\nOn(node)\nLink(x, y) ^ On(x) => On(y)\n!On(0).")
    data = [graph(0) + Database.parse("On(0)"), graph(1)]
    weights = mln.learn(data, "On", generative=True, scheduler=client).weights()
    assert "the training data breaks this hard formula" in caplog.text
    assert weights == mln.learn(data, "On", generative=True).weights()


def test_a_worker_error_reaches_the_user_as_it_is(client):
    with pytest.raises(MLNError, match="is unknown"):
        MODEL.learn([graph(0) + Database.parse("?On(3)")], "On", generative=True, scheduler=client)
