"""Fits and comparisons on a real scheduler and two worker processes, on loopback."""

import os
import signal

import joblib
import numpy as np
import pytest
from sklearn import clone

from paretolearn import CompactDetector
from paretolearn.runtime.workers import Workers
from tests.samples import SEARCHES, assert_same_result, search_and_data

if os.environ.get("CI"):
    import distributed
else:
    distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **settings) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("name", SEARCHES)
def test_the_workers_do_the_work_and_the_result_is_the_local_one(client, name):
    search, X, y = search_and_data(name)
    local, before = clone(search).fit(X, y), tasks_done(client)
    with joblib.parallel_config("dask"):
        search.fit(X, y)
    assert tasks_done(client) > before
    assert_same_result(search, local, X)


def test_the_workers_fit_a_detector_as_one_process_does(client):
    X = np.random.default_rng(0).normal(size=(200, 3))
    search = CompactDetector(40, cv=2, random_state=0)
    local, before = clone(search).fit(X), tasks_done(client)
    with joblib.parallel_config("dask"):
        search.fit(X)
    assert tasks_done(client) > before
    assert np.array_equal(search.decision_function(X), local.decision_function(X))


def test_the_data_reaches_each_worker_once(client):
    class Data:
        def __init__(self):
            self.arrival = os.urandom(8)

        def __reduce__(self):
            return Data, ()

    def where(data, task):
        return os.getpid(), data.arrival

    with joblib.parallel_config("dask"), Workers(Data(), None) as workers:
        copies = {copy for _ in range(3) for copy in workers.map(where, range(20), "")}
    assert len(copies) == len(dict(copies)) == 2


def test_a_fit_survives_the_loss_of_a_worker(client, monkeypatch):
    search, X, y = search_and_data("wrapper")
    local, run, victims = (
        clone(search).fit(X, y),
        Workers.map,
        [*client.run(os.getpid).values()][:1],
    )

    def kill_midway(*arguments):
        for result in run(*arguments):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
            yield result

    monkeypatch.setattr(Workers, "map", kill_midway)
    with joblib.parallel_config("dask"):
        search.fit(X, y)
    assert not victims
    assert_same_result(search, local, X)
