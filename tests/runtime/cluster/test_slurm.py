"""Studies on a real one-node Slurm, as deploy/one-node-slurm starts it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import urllib.error
import urllib.request
import uuid

import pytest
from distributed import Client, Security
from outcomes import assert_same
from places import ROOT
from studies_to_resume import Hungry, X, fits, logged, wait_until, y

import dnest
from dnest.runtime.cluster.keeper import keeper_of

BARE = {name: os.environ.get(name, "") for name in ("PATH", "SLURM_CONF")}
pytestmark = [
    pytest.mark.machines,
    pytest.mark.skipif(
        not os.environ.get("DNEST_TEST_SLURM"),
        reason="needs Slurm: as root, run these with tests/support/unprivileged.py",
    ),
]


@pytest.fixture
def options(tmp_path):
    """Each test's jobs have a name of their own, so that it cancels no others."""
    folders = dict.fromkeys(
        ["log_directory", "shared_temp_directory", "local_directory"], str(tmp_path)
    )
    return {"host": "127.0.0.1", "memory": "1GB", "job_name": f"t{uuid.uuid4().hex}", **folders}


def jobs(name, states="PD,R", field="%i"):
    command = ["squeue", "-h", "--all", f"--format={field}", f"--name={name}", f"--states={states}"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
    return subprocess.check_output(command, text=True, env=environment).split()


def test_cancelled_jobs_change_nothing_and_strangers_are_turned_away(options, tmp_path):
    log, name, cancelled = tmp_path / "log", options["job_name"], []

    def cancel(how_many):
        start = fits(log)
        wait_until(lambda: fits(log) > start + 30)
        cancelled.extend(chosen := jobs(name)[:how_many])
        subprocess.run(["scancel", *chosen], check=True)

    with dnest.cluster("slurm", jobs=2, **options) as client:
        address = client.scheduler.address
        assert address.startswith("tls://127.0.0.1:")
        for how_many in (1, 2):
            client.wait_for_workers(2, timeout=90)
            canceller = threading.Thread(target=cancel, args=(how_many,))
            canceller.start()
            result = logged(log, 0.04, 20).run(X, y, store=tmp_path / f"store{how_many}")
            canceller.join()
            assert_same(result, logged(None, 0, 20).run(X, y, scheduler="sync"))
            assert result.failures.empty
        assert len(set(cancelled)) == 3

        trusting = Security.temporary()  # it trusts the cluster, but has a certificate of its own
        trusting.tls_ca_file = client.security.tls_ca_file
        for where, security in [
            (address, trusting),
            (address.replace("tls", "tcp"), None),
        ]:
            with pytest.raises(OSError):
                Client(where, security=security, timeout=1, set_as_default=False)
        ports = client.run(lambda dask_worker: dask_worker.http_server.port).values()
        for port in [client.cluster.scheduler.http_server.port, *ports]:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for route in ("health", "metrics", "sitemap.json", "info/main/logs.html"):
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    opener.open(f"http://127.0.0.1:{port}/{route}", timeout=10)
    assert jobs(name) == [] and not list(tmp_path.glob(".dnest-*"))


def test_a_queue_that_does_not_exist_is_named(options):
    launch = dnest.cluster("slurm", queue="nowhere", **options)
    with pytest.raises(dnest.WorkerError, match=r"(?s)could not be submitted.*partition"), launch:
        pass


def test_jobs_that_cannot_start_a_worker_give_one_error(options, monkeypatch):
    monkeypatch.setattr("dnest.runtime.cluster.keeper._ASK_EVERY", 0.1)
    launch = dnest.cluster("slurm", jobs=1, python="/bin/false", **options)
    with pytest.raises(dnest.WorkerError, match="ended before their workers connected"), launch:
        logged().run(X, y)


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr("dnest.runtime.cluster.keeper._ASK_EVERY", 0.1)
    monkeypatch.setattr("dnest.runtime.cluster.jobs._FIRST_RETRY", 0.5)
    monkeypatch.setattr("dnest.runtime.cluster.jobs._LAST_RETRY", 1)


def test_a_submit_limit_is_lived_with(options, hurried):
    name = options["job_name"]
    other = ["sbatch", "--parsable", "-H", "-p", "limited", "-o", "/dev/null", "--wrap", "true"]
    other = subprocess.check_output(other, text=True).strip()
    with dnest.cluster("slurm", jobs=3, queue="limited", **options) as client:
        assert_same(logged().run(X, y), logged().run(X, y, scheduler="sync"))
        assert len(jobs(name)) == 1 and "QOSMaxSubmit" in keeper_of(client.cluster).state
        subprocess.run(["scancel", other], check=True)
        wait_until(lambda: len(jobs(name)) == 2)
    assert jobs(name) == [] and len(jobs(name, "all")) == 2


def test_hidden_partitions_and_filters_hide_no_job(options, hurried, monkeypatch):
    for variable in ("SQUEUE_PARTITION", "SCANCEL_PARTITION", "SBATCH_PARTITION"):
        monkeypatch.setenv(variable, "short")
    with dnest.cluster("slurm", jobs=1, queue="hidden", **options):
        logged().run(X, y)
        assert jobs(options["job_name"], "all", "%P") == ["hidden"]
        if os.geteuid():
            assert not subprocess.check_output(["squeue", "-h", "--me"], env=BARE)
    assert jobs(options["job_name"]) == []


TIMING_OUT_ONCE = """#!/bin/sh
mkdir "$0.called" 2>/dev/null || exec {real} "$@"
{real} "$@" >/dev/null
{then}
"""
TIMED_OUT = "echo 'error: Socket timed out on send/recv operation' >&2; exit 1"


@pytest.mark.parametrize("then", [TIMED_OUT, "sleep 60"], ids=["gives up", "hangs"])
def test_timeouts_leave_no_orphan_or_duplicate(options, hurried, then, tmp_path, monkeypatch):
    name, wrappers = options["job_name"], tmp_path / "bin"
    wrappers.mkdir()
    for command in ("sbatch", "squeue", "scancel"):
        text = TIMING_OUT_ONCE.format(real=shutil.which(command), then=then)
        (wrappers / command).write_text(text)
        (wrappers / command).chmod(0o755)
    monkeypatch.setattr("dnest.runtime.cluster.queues.COMMAND_TIMEOUT", 1.5)
    options |= {"queue": "hidden", "job_extra_directives": ["--hold"]}
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(wrappers), prepend=os.pathsep)
        with dnest.cluster("slurm", jobs=2, **options) as client:
            wanted = "2 of 2 jobs queued or starting (JobHeldUser)"
            wait_until(lambda: keeper_of(client.cluster).state == wanted)
    assert jobs(name) == [] and len(jobs(name, "all")) == 2


def test_a_wait_is_explained_and_a_hopeless_one_ends(options, hurried, capsys):
    held = dnest.cluster("slurm", jobs=1, job_extra_directives=["--begin=now+600"], **options)
    with pytest.raises(dnest.WorkerError, match="BeginTime"), held:
        logged().run(X, y, worker_timeout=5)
    assert "queued or starting (BeginTime)" in capsys.readouterr().err
    too_long = dnest.cluster("slurm", jobs=1, queue="short", walltime="01:00:00", **options)
    with pytest.raises(dnest.WorkerError, match=r"never start.*PartitionTimeLimit"), too_long:
        logged().run(X, y, worker_timeout=60)


def test_jobs_that_are_killed_for_memory_end_the_run(options, hurried):
    options |= {"memory": "600MB", "worker_extra_args": ["--memory-limit", "0"]}
    with (
        pytest.raises(dnest.WorkerError, match=r"queue killed 3 jobs.*memory="),
        dnest.cluster("slurm", jobs=1, **options),
    ):
        dnest.NestedCV(Hungry(), {"alpha": [1, 2]}, outer=2, inner=2).run(X, y)


def test_the_command_sizes_its_jobs(options, tmp_path):
    del options["memory"]
    study = {"data": str(ROOT / "examples" / "diabetes.csv"), "target": "progression"}
    study |= {"outer": 2, "inner": 2, "cluster": {"kind": "slurm", **options}}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    command = [sys.executable, "-m", "dnest", "run", "study.yaml", "--cluster", "slurm"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert "ERROR" not in done.stderr, done.stderr
    assert jobs(options["job_name"], "all", "%m") == 6 * ["4G"] and jobs(options["job_name"]) == []


def test_a_worker_that_is_too_small_for_the_study_is_replaced(options, monkeypatch):
    del options["memory"]
    monkeypatch.setattr("dnest.runtime.sizing._LIBRARIES", 5 * 10**9)
    with dnest.cluster("slurm", jobs=1, **options) as client:
        client.wait_for_workers(1, timeout=90)
        assert_same(logged().run(X, y), logged().run(X, y, scheduler="sync"))
        assert jobs(options["job_name"], field="%m") == ["7G"]
        limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
        assert [round(limit / 1e9) for limit in limits.values()] == [7]


STUDY = """
import signal, dnest, studies_to_resume as s
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell turns it off
with dnest.cluster("slurm", jobs=1, **{options!r}):
    s.logged("log", 0.04, 10).run(s.X, s.y, store="store")
"""


def test_ctrl_c_cancels_the_jobs(options, tmp_path):
    driver = subprocess.Popen([sys.executable, "-c", STUDY.format(options=options)], cwd=tmp_path)
    wait_until(lambda: jobs(options["job_name"]))
    driver.send_signal(signal.SIGINT)
    assert driver.wait(60) != 0
    assert jobs(options["job_name"]) == []


def test_the_driver_runs_as_a_job_and_resumes_on_requeue(options, tmp_path):
    (tmp_path / "study.py").write_text(STUDY.format(options=options))
    batch, name = ROOT / "deploy" / "driver.sbatch", f"d{options['job_name']}"
    command = ["sbatch", "--parsable", f"--job-name={name}", batch, sys.executable, "study.py"]
    job = subprocess.check_output(command, cwd=tmp_path, text=True).strip()
    try:
        wait_until(lambda: fits(tmp_path / "log") > 30)
        subprocess.run(
            ["scancel", "--batch", "--signal=USR1", job], check=True
        )  # as the walltime would
        state = ["squeue", "--noheader", "--format=%T", f"--job={job}"]
        wait_until(lambda: subprocess.check_output(state).strip() == b"PENDING")
        assert jobs(options["job_name"]) == [] and not (tmp_path / "store" / "run.json").exists()
        # Not at once: Slurm kills a job that restarts within the second of its requeue.
        subprocess.run(["scontrol", "update", f"job={job}", "StartTime=now+2"], check=True)
        wait_until((tmp_path / "store" / "run.json").exists, 180)
        wait_until(lambda: not jobs(name))
    finally:
        subprocess.run(["scancel", job], check=False)
    assert_same(dnest.load(tmp_path / "store"), logged(None, 0, 10).run(X, y))
    assert fits(tmp_path / "log") <= 4 * 21 + 20
