"""What the store and a cluster cost: `python clusters.py [store] [warm] [slots] [many]`."""

import sys
import tempfile
import time
from statistics import median

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from studies import STUDIES, Stumps, curved

import dnest


class Sleeper(RegressorMixin, BaseEstimator):
    def __init__(self, seconds=0.0, number=0):
        self.seconds = seconds
        self.number = number

    def fit(self, X, y):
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


def slots():
    cv = dnest.NestedCV(Sleeper(0.3), {"number": range(100)}, outer=10)
    plan = cv.plan(*curved(200, 5))
    work = 0.3 * sum(n for kind, n in plan.counts.items() if kind.endswith("fit"))
    with dnest.cluster(jobs=2, threads_per_worker=32):
        dnest.NestedCV(Sleeper(), [{}]).run(*curved(100, 5))
        seconds = timed(plan)
    print(f"64 slots, 10 x 5 x 100 fits of 0.3 s: {seconds:.1f} s, {work / 64 / seconds:.0%} busy")


def many():
    data = curved(200, 5)
    plan = dnest.NestedCV(Sleeper(), {"number": range(1000)}, outer=10, inner=10).plan(*data)
    tasks = len(plan.optimized_graph(2))
    with dnest.cluster(jobs=2):
        cpu, seconds = time.process_time(), timed(plan)
        cpu = time.process_time() - cpu
    print(
        f"100,000 fits in {tasks:,} tasks: {seconds:.0f} s; driver and scheduler used {cpu:.0f} s "
        f"of CPU, {cpu / tasks * 1000:.1f} ms a task"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["store", "warm", "slots", "many"]:
        globals()[part]()
