"""What the store and a cluster cost: `python clusters.py [store] [warm] [tasks] [slots] [kill]`."""

import os
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from statistics import median

import dask.config
import distributed  # noqa: F401 (its defaults must be there before any is changed)
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from studies import STUDIES, Stumps, curved

import dnest


class Sleeper(RegressorMixin, BaseEstimator):
    def __init__(self, seconds=0.0, number=0, log=None):
        self.seconds = seconds
        self.log = log
        self.number = number

    def fit(self, X, y):
        if self.log:
            with open(self.log, "ab") as log:
                log.write(b".")
        time.sleep(self.seconds)
        return self

    def predict(self, X):
        return np.full(len(X), self.number)


def timed(plan, **options):
    start = time.perf_counter()
    plan.run(**options)
    return time.perf_counter() - start


def store():
    for name in ("unknown_estimator", "lasso_wide_small", "ridge_large_grouped_frame", "iris"):
        study = STUDIES[name][1]()
        plan = dnest.NestedCV(study.estimator, study.grid).plan(study.X, study.y)
        without, with_store = [], []
        for _ in range(1 if name == "unknown_estimator" else 3):
            without.append(timed(plan))
            with tempfile.TemporaryDirectory() as folder:
                with_store.append(timed(plan, store=folder))
        a, b = median(without), median(with_store)
        print(f"store, {name}: {a:.2f} s without, {b:.2f} s with, {b / a - 1:+.1%}")


def warm():
    grid = {"rate": np.linspace(0.1, 0.5, 8), "depth": [1, 2, 3]}
    plan = dnest.NestedCV(Stumps(), grid).plan(*curved(1500, 10))
    local = timed(plan, n_jobs=2)
    with dnest.cluster(jobs=2):
        dnest.NestedCV(Stumps(), [{}]).run(*curved(100, 10))
        remote = timed(plan)
    print(f"warm 2-worker cluster: {remote:.1f} s against {local:.1f} s, {remote / local:.2f}x")


def n_fits(plan):
    return sum(n for kind, n in plan.counts.items() if kind.endswith("fit"))


@contextmanager
def simulated(workers, threads):
    """Many slots on few cores, which works for fits that only sleep."""
    # Dask's profiler samples every thread 100 times a second, which would fill the real cores.
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        dnest.cluster(jobs=workers, threads_per_worker=threads, silence_logs=50) as client,
    ):
        dnest.NestedCV(Sleeper(), [{}]).run(*curved(100, 5))
        yield client


def tasks():
    """The scheduler runs in the driver's process, so one clock measures both."""
    plan = dnest.NestedCV(Sleeper(0.05), {"number": range(200)}).plan(*curved(200, 5))
    with simulated(4, 64) as client:
        ways = {
            "run()": (plan.run, len(plan.optimized_graph(256))),
            "run(optimize=False)": (partial(plan.run, optimize=False), len(plan.graph)),
            "client.compute": (
                lambda: client.compute(plan).result(),
                len(plan.optimized_graph(256)),
            ),
        }
        for name, (run, n_tasks) in ways.items():
            with ThreadPoolExecutor(1) as pool:
                before, cpu, threads = threading.active_count(), time.process_time(), 0
                running = pool.submit(run)
                while not wait([running], 0.2).done:
                    threads = max(threads, threading.active_count() - before - 1)
                running.result()
            cpu = (time.process_time() - cpu) / n_tasks
            print(
                f"256 slots, {name}: {n_tasks:,} tasks at {cpu * 1e3:.2f} ms, {threads} new threads"
            )


def slots():
    cv = dnest.NestedCV(Sleeper(1.0), {"number": range(1000)}, outer=10)
    plan = cv.plan(*curved(200, 5))
    with simulated(8, 125):
        seconds = timed(plan)
    busy = n_fits(plan) / 1000 / seconds
    print(f"1,000 slots, {n_fits(plan):,} fits of 1 s: {seconds:.0f} s, {busy:.0%} busy")


def kill():
    with tempfile.NamedTemporaryFile() as log, simulated(4, 4) as client:
        plan = dnest.NestedCV(Sleeper(0.5, log=log.name), {"number": range(20)}).plan(
            *curved(200, 5)
        )
        victims = list(client.run(os.getpid).values())[:2]
        timer = threading.Timer(10, lambda: [os.kill(pid, signal.SIGKILL) for pid in victims])
        timer.start()
        plan.run()
        again = os.path.getsize(log.name) - n_fits(plan)
    print(f"8 of 16 slots killed midway: {again} of {n_fits(plan)} fits were begun twice")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["store", "warm", "tasks", "slots", "kill"]:
        globals()[part]()
