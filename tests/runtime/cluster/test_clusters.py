"""Runs on a distributed cluster: protection, lost workers, unfit workers and absent ones."""

import os
import pickle
import signal
import subprocess
import sys
import threading

import dask.config
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from outcomes import assert_same
from sklearn.linear_model import Ridge
from studies_to_resume import X, fits, logged, wait_until, y

import dnest
from dnest.runtime.cluster import watch

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.mark.machines
def test_the_local_cluster_is_protected_and_survives_losing_every_worker(tmp_path):
    log, before = tmp_path / "log", set(psutil.Process().children(recursive=True))
    scratch = dask.config.set({"temporary-directory": str(tmp_path)})
    with scratch, dnest.cluster(jobs=2, silence_logs=50) as client:
        assert client.scheduler.address.startswith("tls://127.0.0.1")
        started = [p for p in psutil.Process().children(recursive=True) if p not in before]
        for process in [psutil.Process(), *started]:
            listening = (c for c in process.net_connections() if c.status == "LISTEN")
            assert {c.laddr.ip for c in listening} <= {"127.0.0.1"}
        pids, copies = client.run(os.getpid).values(), []

        def kill_all():
            wait_until(lambda: fits(log) > 60)
            copies.extend(tmp_path.rglob(".dnest*/data"))
            for pid in pids:
                os.kill(pid, signal.SIGKILL)

        killer = threading.Thread(target=kill_all)
        killer.start()
        result = logged(log, 0.04, 20).run(X, y)
        killer.join()
        assert set(client.run(os.getpid).values()).isdisjoint(pids)
        assert len(copies) == 1 and not list(tmp_path.rglob("*dnest*"))
    assert_same(result, logged(None, 0, 20).run(X, y))
    assert result.failures.empty
    assert fits(log) <= 4 * 41 + 2 * 9  # a quarter of a second, and one fit, for each worker


def test_data_does_not_ride_in_the_tasks(client, monkeypatch):
    sizes, get = [], client.get

    def measured(graph, *keys, **options):
        sizes.extend(len(pickle.dumps(task)) for task in graph.values())
        return get(graph, *keys, **options)

    monkeypatch.setattr(client, "get", measured)
    wide = np.random.default_rng(0).normal(size=(60, 400))
    logged().run(wide, y, scheduler=client)
    assert max(sizes) < wide.nbytes / 10


def test_workers_read_shared_parquet_themselves(client, tmp_path, monkeypatch):
    path, frame = tmp_path / "X.parquet", pd.DataFrame(X, columns=list("abcd"))
    frame.assign(target=y).to_parquet(path)
    cv = dnest.NestedCV(Ridge(), {"alpha": [1, 2]}, outer=2, inner=2)
    plan = cv.plan(dnest.SharedParquet(path, list("abcd")), y)
    assert_same(plan.run(scheduler=client), cv.run(frame, y), exact=False)
    (frame + 1).to_parquet(path)
    with pytest.raises(dnest.WorkerError, match=r"other data in .*X\.parquet"):
        plan.run(scheduler=client)
    path.unlink()
    with pytest.raises(dnest.WorkerError, match="needs the shared file"):
        plan.run(scheduler=client)


def test_another_scikit_learn_is_named(client, monkeypatch):
    monkeypatch.setattr("sklearn.__version__", "99.0")
    with pytest.raises(dnest.WorkerError, match=r"has scikit-learn .* where this process has 99"):
        logged().run(X, y, scheduler=client)


def test_a_module_that_workers_lack_is_named(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def first(inner):\n    return 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(dnest.WorkerError, match=r"lacks a module.*only_here"):
        logged(rule=__import__("only_here").first).run(X, y, scheduler=client)


def test_workers_that_never_come_are_waited_for_aloud_and_then_given_up(capsys, monkeypatch):
    monkeypatch.setattr(watch, "_QUIET_WAIT", 0)
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        Client(empty, set_as_default=False) as client,
        pytest.raises(dnest.WorkerError, match=r"No worker has been connected.*worker_timeout"),
    ):
        logged().run(X, y, scheduler=client, worker_timeout=1)
    assert capsys.readouterr().err.count("dnest: waiting for workers") == 1


def test_a_worker_without_dnest_is_named(tmp_path):
    (tmp_path / "dnest.py").write_text("raise ImportError('not installed here')")
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        Client(empty, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", empty.scheduler_address]
        command += [
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
            "--no-nanny",
            "--no-dashboard",
        ]
        worker = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
        try:
            with pytest.raises(dnest.WorkerError, match="lacks dnest"):
                logged().run(X, y, scheduler=client)
        finally:
            worker.kill()
            worker.wait()


def test_a_misspelt_option_of_the_local_cluster_is_named():
    with pytest.raises(dnest.InputError, match="'memory_limit'"), dnest.cluster(memory_limt="1GB"):
        pass
