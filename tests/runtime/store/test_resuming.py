"""The store: resuming, damage, and one run at a time."""

import errno
import json
import multiprocessing
import os
import threading
import time

import numpy as np
import pytest
from outcomes import assert_same, small
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from studies_to_resume import X, fits, logged, wait_until, y

import dnest
from dnest.runtime.store import claim

ALL_FITS = 4 * (2 * 6 + 1)


def journal(store):
    (path,) = (store / "work").glob("journal-*")
    return path


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes", "client"])
def test_running_again_fits_nothing(scheduler, tmp_path, request):
    scheduler = request.getfixturevalue("client") if scheduler == "client" else scheduler
    log, store = tmp_path / "log", tmp_path / "store"
    first = logged(log).run(X, y, store=store, scheduler=scheduler, n_jobs=1)
    again = logged(log).run(X, y, store=store)
    assert fits(log) == ALL_FITS
    assert_same(first, again)
    assert_same(first, dnest.load(store))
    np.testing.assert_array_equal(first.final_model.coef_, again.final_model.coef_)
    assert len(list(store.rglob("*"))) < 25


@pytest.mark.parametrize("inner", [3, "aligned"])
@pytest.mark.parametrize("share", [0, 0.1, 0.45, 0.8, 0.999])
@pytest.mark.parametrize("model", [Ridge(), make_pipeline(MinMaxScaler(), Ridge(solver="svd"))])
def test_any_torn_journal_resumes_to_the_same_bits(model, share, inner, optimize, tmp_path):
    name = "alpha" if isinstance(model, Ridge) else "ridge__alpha"
    plan = small(model, {name: [0.1, 1, 10]}, outer=4, inner=inner).plan(X, y)
    whole = plan.run(store=tmp_path, scheduler="sync", optimize=optimize)
    os.truncate(journal(tmp_path), int(share * journal(tmp_path).stat().st_size))
    assert_same(whole, plan.run(store=tmp_path, scheduler="threads", n_jobs=16, optimize=optimize))


@pytest.mark.parametrize("first", [True, False])
def test_a_sweep_goes_on_from_plain_fits_but_plain_fits_reuse_no_sweep(first, tmp_path):
    plan = small(Ridge(), {"alpha": [0.1, 1, 10]}).plan(X, y)
    whole = plan.run(store=tmp_path, scheduler="sync", optimize=first)
    os.truncate(journal(tmp_path), journal(tmp_path).stat().st_size // 2)
    resumed = plan.run(store=tmp_path, scheduler="sync", optimize=not first)
    assert_same(whole, resumed, exact=False)
    assert (whole.inner.seconds == resumed.inner.seconds).any() != first
    again = plan.run(store=tmp_path, scheduler="sync", optimize=not first)
    assert again.inner.seconds.equals(resumed.inner.seconds)


def test_damage_in_the_middle_costs_only_the_damaged_record(tmp_path):
    log, store = tmp_path / "log", tmp_path / "store"
    plan = logged(log, final=False).plan(X, y)
    whole, needed = plan.run(store=store, scheduler="sync"), fits(log)
    content = bytearray(journal(store).read_bytes())
    content[content.index(b"Selection") + 30] ^= 1
    content[100] ^= 1
    journal(store).write_bytes(content)
    assert_same(whole, plan.run(store=store, scheduler="sync"))
    assert 1 <= fits(log) - needed <= 2


def run_until_killed(log, store, scheduler):
    logged(log, 0.002, 25).run(X, y, store=store, scheduler=scheduler, n_jobs=2)


@pytest.mark.machines
def test_killed_at_twenty_moments_it_resumes_to_the_undisturbed_result(tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dnest", "studies_to_resume", "dnest.runtime.store.folder"])
    undisturbed, total = logged(None, 0, 25).run(X, y), 4 * (2 * 25 + 1)
    for trial, moment in enumerate(np.random.default_rng(0).integers(1, total, 20)):
        log, store = tmp_path / f"log{trial}", tmp_path / f"store{trial}"
        arguments = log, store, ["sync", "threads"][trial % 2]
        driver = context.Process(target=run_until_killed, args=arguments)
        driver.start()
        wait_until(lambda log=log, moment=moment: fits(log) >= moment)
        driver.kill()
        driver.join()
        resumed = logged(log, 0.002, 25).run(X, y, store=store, scheduler="threads", n_jobs=4)
        assert_same(undisturbed, resumed)
        assert total <= fits(log) <= total + 2  # one in flight on each thread


def test_scores_leave_a_worker_process_before_their_batch_ends(tmp_path):
    def interrupt(record):
        if record[0] == "score":
            raise KeyboardInterrupt

    log = tmp_path / "log"
    plan = logged(log, 0.05, 40, outer=10).plan(X, y)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("dnest.runtime.store.journal.Journal.keep", lambda self, r: interrupt(r))
        plan.run(store=tmp_path / "store", scheduler="processes", n_jobs=1)
    assert fits(log) < 30


def test_a_second_run_is_refused_while_the_first_lives(tmp_path):
    inside, leave = threading.Event(), threading.Event()

    def rule(inner):
        return 0

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dnest.Result.save", lambda *a, **k: inside.set() or leave.wait(60))
        plan = logged(rule=rule).plan(X, y)
        first = threading.Thread(target=plan.run, kwargs={"store": tmp_path, "scheduler": "sync"})
        first.start()
        assert inside.wait(60)
        with pytest.raises(dnest.StoreError, match=f"in use by process {os.getpid()}"):
            plan.run(store=tmp_path)
        leave.set()
        first.join()
    assert plan.run(store=tmp_path).folds.candidate.eq(0).all()


@pytest.mark.parametrize("beating", [True, False])
def test_a_claim_from_another_machine_counts_while_it_beats(beating, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    path = tmp_path / "work" / "claim-other.json"

    def beat(seconds=0):
        holder = {"host": ["elsewhere", ""], "pid": 7, "started": 0, "beat": time.monotonic_ns()}
        path.write_text(json.dumps(holder))

    beat()
    monkeypatch.setattr(claim, "time", type("Clock", (), {"sleep": beat if beating else float}))
    if beating:
        with pytest.raises(dnest.StoreError, match="process 7 on elsewhere"):
            logged().run(X, y, store=tmp_path, scheduler="sync")
    else:
        logged().run(X, y, store=tmp_path, scheduler="sync")
    assert path.exists() == beating


def test_a_full_disk_is_named_and_what_was_stored_stays_usable(tmp_path):
    log, store, room, write = tmp_path / "log", tmp_path / "store", [9000], os.write

    def cramped(descriptor, content):
        if not room[0]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        written = write(descriptor, content[: room[0]])
        room[0] -= written
        return written

    plan = logged(log).plan(X, y)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(dnest.StoreError, match="No space"):
        patch.setattr(os, "write", cramped)
        plan.run(store=store, scheduler="sync")
    assert 5 < fits(log) < ALL_FITS
    assert_same(plan.run(store=store, scheduler="sync"), logged().run(X, y))
    assert fits(log) <= ALL_FITS + 1


def test_a_folder_with_other_results_is_not_overwritten(tmp_path):
    (tmp_path / "predictions.parquet").write_text("mine")
    with pytest.raises(dnest.StoreError, match=r"predictions\.parquet"):
        logged().run(X, y, store=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
