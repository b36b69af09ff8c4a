"""Dask's scheduler gets the real graph, and no event on a cluster leaves a run waiting."""

import threading
from contextlib import contextmanager

import dask.config
import numpy as np
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from outcomes import assert_same
from studies_to_resume import Hungry, X, fits, logged, wait_until, y

import dnest
from dnest.graph.keys import label_of
from dnest.runtime.cluster import remote, watch


@contextmanager
def in_this_process(**options):
    """Workers that start at once, and whose scheduler a test can reach."""
    addresses = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50} | addresses | options
    with (
        LocalCluster(processes=False, protocol="tcp://", host="127.0.0.1", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def meanwhile(action):
    thread = threading.Thread(target=action)
    thread.start()
    try:
        yield
    finally:
        thread.join()


class Edges(SchedulerPlugin):
    def __init__(self):
        self.submissions = []

    def update_graph(self, scheduler, *, tasks, **others):
        states = [scheduler.tasks[key] for key in tasks]
        self.submissions.append([(one.key, to.key) for to in states for one in to.dependencies])


def without_tokens(edges):
    return sorted(tuple((label_of(key), key[1:]) for key in edge) for edge in edges)


def test_the_scheduler_sees_every_edge_in_one_submission(client, optimize):
    plan, edges = logged().plan(X, y), Edges()
    client.cluster.scheduler.add_plugin(edges, name="edges")
    try:
        plan.run(scheduler=client, optimize=optimize)
    finally:
        client.cluster.scheduler.remove_plugin("edges")
    graph = plan.optimized_graph(2) if optimize else plan.graph
    (seen,) = edges.submissions
    expected = [(one, key) for key, task in graph.items() for one in task.dependencies]
    assert without_tokens(seen) == without_tokens(expected)


def test_only_results_reach_the_driver(client, monkeypatch):
    received, unpack = [], remote.unpack_result
    monkeypatch.setattr(
        "dnest.runtime.cluster.remote.unpack_result",
        lambda packed: received.append(len(packed)) or unpack(packed),
    )
    wide = np.random.default_rng(0).normal(size=(60, 400))
    logged().run(wide, y, scheduler=client, optimize=False)
    assert 0 < sum(received) < wide.nbytes


def test_a_run_leaves_nothing_on_the_scheduler(client):
    scheduler = client.cluster.scheduler
    plugins, earlier = set(scheduler.plugins), set(scheduler.get_events())
    logged().run(X, y, scheduler=client)
    wait_until(lambda: not scheduler.tasks, 10)
    (topic,) = (name for name in scheduler.get_events().keys() - earlier if "dnest" in name)
    events = scheduler.get_events(topic)
    assert events and not any(report for _, report in events)
    assert set(scheduler.plugins) == plugins


def test_work_that_was_on_a_lost_worker_is_not_done_again(tmp_path, optimize):
    log = tmp_path / "log"
    with in_this_process() as client:
        scheduler = client.cluster.scheduler

        def lose_one():
            wait_until(lambda: fits(log) > 50)
            address = next(iter(scheduler.workers))
            client.sync(scheduler.remove_worker, address, stimulus_id="test")

        # Ten inner folds, so that many scores wait on the workers for their selection.
        cv = logged(log, 0.02, 4, outer=2, inner=10, final=False)
        with meanwhile(lose_one):
            result = cv.run(X, y, scheduler=client, optimize=optimize)
    assert_same(result, logged(None, 0, 4, outer=2, inner=10, final=False).run(X, y))
    assert fits(log) <= 2 * 41 + 5  # at most a batch of four, or fits that were not scored yet


def test_a_paused_cluster_is_named(monkeypatch, capsys):
    monkeypatch.setattr(watch, "_PAUSED_WAIT", 1)
    monkeypatch.setattr(watch, "_QUIET_WAIT", 0)
    with in_this_process(n_workers=1, memory_limit="20MB") as client:
        (worker,) = client.cluster.scheduler.workers.values()
        wait_until(lambda: worker.status.name == "paused")
        with pytest.raises(dnest.WorkerError, match="paused every worker for lack of memory"):
            logged().run(X, y, scheduler=client)
    assert "1 paused for memory" in capsys.readouterr().err


def test_a_dead_scheduler_is_named_and_the_run_resumes(tmp_path):
    log, quickly = tmp_path / "log", {"distributed.comm.timeouts.connect": "1s"}
    plan = logged(log, 0.02, 20).plan(X, y)
    with dask.config.set(quickly), in_this_process() as client:

        def kill():
            wait_until(lambda: fits(log) > 40)
            client.cluster.sync(client.cluster.scheduler.close)

        with meanwhile(kill), pytest.raises(dnest.WorkerError, match=r"scheduler is lost.*resumes"):
            plan.run(scheduler=client, store=tmp_path / "store")
    assert_same(plan.run(store=tmp_path / "store"), logged(None, 0, 20).run(X, y))
    assert fits(log) < 4 * 41 + 20


@pytest.mark.machines
def test_a_fit_that_outgrows_the_workers_memory_is_named():
    launch = dnest.cluster(jobs=2, memory_limit="700MB", silence_logs=50)
    with launch, pytest.raises(dnest.WorkerError, match="more memory"):
        dnest.NestedCV(Hungry(), {"alpha": [1, 2, 3]}).run(X, y, worker_timeout=90)
