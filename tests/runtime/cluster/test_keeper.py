"""Submitting and sizing jobs, against stand-ins for a queue's commands. No job runs."""

import os
import re

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from studies_to_resume import X, logged, wait_until, y

import dnest
from dnest.runtime.cluster.keeper import keeper_of
from dnest.runtime.cluster.queues import QueueError
from dnest.runtime.sizing import Needs

SUBMIT = """
n=$(ls job-* 2>/dev/null | wc -l)
[ -f limit ] && [ $n -ge $(cat limit) ] && { cat refusal >&2; exit 1; }
cp "$1" job-$((n + 1))
"""
COMMANDS = {
    "sbatch": SUBMIT + 'echo "Welcome to site 7"; echo Submitted batch job $((n + 1)) $ON',
    "squeue": """[ -n "$ON" ] && case "$*" in *--clusters=far*) ;; *) exit 0 ;; esac
for job in job-*; do echo "${job#job-}|${STATE:-PENDING}|Priority"; done""",
    "scancel": 'echo "$@" >>cancelled',
    "qsub": SUBMIT + "echo $((n + 1)).server",
    "qdel": 'echo "$@" >>cancelled',
}


@pytest.fixture
def queue(tmp_path, monkeypatch):
    for name, text in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    for name in ("keeper._LOOK_EVERY", "keeper._ASK_EVERY", "jobs._FIRST_RETRY"):
        monkeypatch.setattr(f"dnest.runtime.cluster.{name}", 0.02)
    return lambda kind="slurm", **options: dnest.cluster(
        kind, host="127.0.0.1", security=False, shared_temp_directory=str(tmp_path), **options
    )


def memories(folder):
    return [re.search(r"--mem=(\S+)", path.read_text())[1] for path in sorted(folder.glob("job-*"))]


def test_jobs_on_another_cluster_are_asked_for_and_cancelled_there(queue, tmp_path, monkeypatch):
    monkeypatch.setenv("ON", "on cluster far")
    with queue(jobs=2, job_extra_directives=["-M near,far"]) as client:
        wait_until(lambda: "(Priority)" in keeper_of(client.cluster).state, 20)
    assert (tmp_path / "cancelled").read_text() == "--clusters=far 1 2\n"


def test_a_full_queue_is_tried_again_on_any_system(queue, tmp_path):
    (tmp_path / "limit").write_text("0")
    (tmp_path / "refusal").write_text("qsub: would exceed queue generic's per-user limit")
    with queue("pbs", jobs=3) as client:
        keeper = keeper_of(client.cluster)
        assert "per-user limit" in keeper.state and keeper.fault is None
        (tmp_path / "limit").write_text("2")
        wait_until(lambda: keeper.state.startswith("2 of 3"), 20)
    assert (tmp_path / "cancelled").read_text().split() == ["1", "2"]


def test_a_limit_on_one_job_is_not_taken_for_a_full_queue():
    policy = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
    assert QueueError(f"AssocMaxSubmitJobLimit {policy}").is_full
    assert not QueueError(f"QOSMaxWallDurationPerJobLimit {policy}").is_full


def test_kills_for_memory_are_named(queue, monkeypatch):
    monkeypatch.setenv("STATE", "OUT_OF_MEMORY")
    with pytest.raises(dnest.WorkerError, match=r"killed 3 jobs.*memory="), queue(jobs=1):
        logged().run(X, y, worker_timeout=20)


def test_a_run_sizes_what_was_left_open(queue, tmp_path, monkeypatch):
    monkeypatch.setattr("dnest.runtime.sizing._LIBRARIES", 8 * 10**9)
    plan = logged().plan(X, y)
    plan.run(scheduler="sync", store=tmp_path / "store")
    with queue() as client:
        keeper = keeper_of(client.cluster)
        plan.run(store=tmp_path / "store")
        assert memories(tmp_path) == ["4G"] and keeper.n_workers == 1  # nothing was left to do
        with pytest.raises(dnest.WorkerError, match="No worker"):
            plan.run(worker_timeout=0)
        wait_until(lambda: keeper.state.startswith("20 of 20"), 20)
        assert (tmp_path / "cancelled").read_text() == "1\n"
    assert memories(tmp_path) == ["4G"] + 20 * ["11G"]


def test_what_the_user_asked_for_is_not_resized(queue, tmp_path):
    with queue(jobs=2, memory="2GiB") as client:
        keeper = keeper_of(client.cluster)
        with pytest.warns(dnest.DnestWarning, match="may need 9.0 GB"):
            keeper.provide(Needs(9 * 10**9, 50))
        assert keeper.n_workers == 2
    assert memories(tmp_path) == ["2G", "2G"]


def test_the_plan_tells_its_needs():
    plain = logged().plan(X, y)
    assert plain.max_workers == 4 * 2 * 6 and plain.worker_memory == 400_000_000
    assert "up to 48 workers, each with 0.4 GB" in plain.explain()
    markers = np.zeros((60, 200_000), dtype=np.int8)  # which fits turn into float64
    swept = dnest.NestedCV(Ridge(), {"alpha": [1, 2, 3]}, outer=3, inner=2).plan(markers, y)
    assert swept.max_workers == 4 * 2 and swept.worker_memory == 800_000_000
