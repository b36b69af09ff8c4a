"""How dnest scales: `python scale.py [plan] [memory] [growth] [import]`."""

import subprocess
import sys
import time
from statistics import median

import numpy as np
import pandas as pd
from measure import watch
from sklearn.linear_model import Lasso, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import dnest

WORKERS = 2
MODELS = {
    "ridge": (Ridge(), "alpha"),
    "scaled ridge": (make_pipeline(StandardScaler(), Ridge()), "ridge__alpha"),
    "lasso": (Lasso(), "alpha"),
    "naive Bayes": (GaussianNB(), "var_smoothing"),
    "tree": (DecisionTreeRegressor(), "ccp_alpha"),
}


def study(model, candidates, rows, columns, **options):
    estimator, name = MODELS[model]
    X = np.random.default_rng(0).random((int(rows), columns))
    y = X[:, 0] + X[:, 1] > 1
    cv = dnest.NestedCV(estimator, {name: np.geomspace(1e-3, 1, int(candidates))}, **options)
    return cv, X, y if model == "naive Bayes" else y + X[:, 2]


def plan(model, candidates):
    cv, X, y = study(model, candidates, 1000, 10, outer=10, inner=10)
    start = time.perf_counter()
    cv.plan(X, y).audit()  # which optimizes, and audits both forms
    return time.perf_counter() - start


def run(model, candidates, rows, folds=5, scheduler="", kind="array"):
    cv, X, y = study(model, candidates, rows, 100, outer=int(folds))
    X = pd.DataFrame(X, copy=False) if kind == "frame" else X
    start = time.perf_counter()
    cv.run(X, y, n_jobs=WORKERS, scheduler=scheduler or None)
    return time.perf_counter() - start


def in_child(function, *arguments):
    command = [sys.executable, __file__, "--child", function.__name__, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        peak = watch(child, every=0.05)
        return float(child.stdout.read()), peak / 1e9


def report_plan():
    for model in ("scaled ridge", "tree"):
        for candidates in (1000, 10_000):
            seconds, peak = in_child(plan, model, candidates)
            print(f"10 x 10 x {candidates:,}, {model}: {seconds:.1f} s, {peak:.2f} GB")


def report_memory():
    print(f"X is 1 GB; the limit for {WORKERS} workers is {1 + 2.5 * WORKERS} GB")
    for case in [
        ("scaled ridge", 20, 5, "", "array"),
        ("scaled ridge", 200, 10, "", "frame"),
        ("ridge", 20, 5, "processes", "array"),
        ("naive Bayes", 2, 5, "", "array"),
    ]:
        seconds, peak = in_child(run, case[0], case[1], 1_250_000, *case[2:])
        print(f"{case}: {peak:.1f} GB, {seconds:.0f} s")


def report_growth():
    for model in ("ridge", "naive Bayes"):
        for candidates, rows in [(10, 10_000), (100, 10_000), (10, 100_000)]:
            seconds, _ = in_child(run, model, candidates, rows)
            print(f"{model}, {candidates} candidates, {rows:,} rows: {seconds:.2f} s")


def report_import():
    code = "import sklearn, pandas, time; t = time.time()\n"
    code += "import dnest; print(time.time() - t)"
    times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
    print(f"import dnest, after scikit-learn and pandas: {median(times):.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(globals()[sys.argv[2]](*sys.argv[3:]))
    else:
        for part in sys.argv[1:] or ["plan", "memory", "growth", "import"]:
            globals()[f"report_{part}"]()
