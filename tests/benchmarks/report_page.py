"""The time and size of reports. Run it: python tests/benchmarks/report_page.py

Each report is written by a fresh process from a saved run, so the time includes importing
matplotlib, as it does for `dnest run --out`.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import dnest

WRITE = """
import sys, time, dnest
result = dnest.load(sys.argv[1])
wall, cpu = time.perf_counter(), time.process_time()
page = result.report(sys.argv[1] + "/report.html")
print(time.perf_counter() - wall, time.process_time() - cpu, page.stat().st_size)
"""


def finished(n_rows, n_classes, n_candidates):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    y = X.sum(axis=1) + rng.normal(size=n_rows)
    values = np.logspace(-3, 4, n_candidates)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    model = (GaussianNB(), {"var_smoothing": values}) if n_classes else (Ridge(), {"alpha": values})
    inner = 2 if n_rows > 10_000 else 5
    return dnest.NestedCV(*model, inner=inner).run(X, y, sample_weight=rng.uniform(1, 2, n_rows))


def main():
    print("| Rows | Target | Candidates | Seconds | CPU seconds | Page |\n" + "|---" * 6 + "|")
    million = 1_000_000
    cases = [(500, 0, 30), (500, 2, 30), (500, 0, 4000), *((million, k, 2) for k in (0, 2, 10))]
    for n_rows, n_classes, n_candidates in cases:
        with tempfile.TemporaryDirectory() as folder:
            finished(n_rows, n_classes, n_candidates).save(Path(folder))
            command = [sys.executable, "-c", WRITE, folder]
            runs = [map(float, subprocess.check_output(command).split()) for _ in range(3)]
        wall, cpu, size = map(statistics.median, zip(*runs, strict=True))
        target = f"{n_classes} classes" if n_classes else "numbers"
        figures = f"{wall:.1f} | {cpu:.1f} | {size / 1e6:.2f} MB"
        print(f"| {n_rows:,} | {target} | {n_candidates:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
