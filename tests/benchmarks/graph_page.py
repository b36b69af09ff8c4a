"""The size of the graph page, and the time to write, open and use it, for large plans.

Run with `python tests/benchmarks/graph_page.py [NAME ...]`. Needs chromium and playwright.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.tree import DecisionTreeRegressor

import dnest

# Rows, estimator, its parameter, candidates, outer and inner folds, and whether it is run first.
STUDIES = {
    "swept": (200, Ridge(), "alpha", 1000, 10, 10, False),
    "swept-run": (200, Ridge(), "alpha", 1000, 10, 10, True),
    "plain": (200, DecisionTreeRegressor(max_depth=2), "ccp_alpha", 1000, 10, 10, False),
    "plain-run": (200, DecisionTreeRegressor(max_depth=2), "ccp_alpha", 1000, 10, 10, True),
    "many-candidates-run": (200, Ridge(), "alpha", 25_000, 2, 2, True),
    "million-rows": (1_000_000, Ridge(), "alpha", 1000, 10, 10, False),
    "leave-one-out-run": (1000, Ridge(), "alpha", 20, LeaveOneOut(), 5, True),
    "leave-one-out-twice": (100, Ridge(), "alpha", 10, LeaveOneOut(), LeaveOneOut(), False),
}


def timed(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start


def write(name, path):
    n_rows, estimator, parameter, n_candidates, outer, inner, is_run = STUDIES[name]
    grid = {parameter: np.logspace(-3, 3, n_candidates)}
    X, y = make_regression(n_rows, 5, noise=10, random_state=0)
    plan = dnest.NestedCV(estimator, grid, outer=outer, inner=inner).plan(X, y)
    result = plan.run(progress=False) if is_run else None
    start = time.process_time()
    seconds = timed(plan.visualize, path, result=result)
    return plan.counts["fit"], seconds, time.process_time() - start


def use(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening = timed(lambda: (page.goto(path.as_uri()), page.wait_for_selector("[data-ready]")))
        unfolding = timed(page.locator(".label[role=button]").first.click)
        return opening, unfolding, timed(page.fill, "#search", "fit 1,1,1")


if __name__ == "__main__":
    print(f"{'study':20}    fits    MB  write (CPU)  open  unfold  search")
    for name in sys.argv[1:] or STUDIES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "graph.html"
            fits, seconds, cpu = write(name, path)
            size, times = path.stat().st_size / 1e6, "".join(f"{t:7.2f}" for t in use(path))
        print(f"{name:20} {fits:7,} {size:5.2f} {seconds:6.1f} ({cpu:.1f}){times}", flush=True)
