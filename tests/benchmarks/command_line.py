"""What `dnest run` adds to the same run from Python, in fresh processes.

python tests/benchmarks/command_line.py [--repeats 5]
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

FROM_PYTHON = """
import json, sys
import pandas as pd
import dnest

path = sys.argv[1]
X = pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)
y = X.pop("y")
cv = dnest.NestedCV(*dnest.preset(None, X, "regression"), outer=2, inner=2, scoring=["mse", "r2"])
print(json.dumps({"estimate": cv.run(X, y).estimate}))
"""
COMMAND = [sys.executable, "-m", "dnest"]
FLAGS = ["--target", "y", "--outer", "2", "--inner", "2", "--json"]


def write_tables(folder):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.integers(3, size=(1800, 10_355), dtype=np.int8)).add_prefix("snp_")
    small = pd.DataFrame(rng.normal(size=(400, 10)).round(3)).add_prefix("x")
    for table in (wide, small):
        table["y"] = table.iloc[:, :10].sum(axis=1) + rng.normal(size=len(table))
    wide.to_parquet(folder / "wide.parquet")
    small.to_csv(folder / "small.csv", index=False)
    return {"400 × 11 CSV": folder / "small.csv", "1,800 × 10,356 Parquet": folder / "wide.parquet"}


def timed(command):
    start = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - start, output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = range(parser.parse_args().repeats)
    helps = [timed([*COMMAND, "--help"])[0] for _ in repeats]
    print(f"dnest --help: {statistics.median(helps):.2f} s\n")
    print("| Table | Python | Command | Added |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in write_tables(Path(folder)).items():
            ways = [sys.executable, "-c", FROM_PYTHON, path], [*COMMAND, "run", path, *FLAGS]
            # In turns, so that a busy spell falls on both.
            pairs = [[timed(way) for way in ways] for _ in repeats]
            estimates = [json.loads(output)["estimate"] for _, output in pairs[0]]
            assert math.isclose(*estimates, rel_tol=1e-9), estimates
            python, command = (statistics.median(pair[i][0] for pair in pairs) for i in (0, 1))
            print(f"| {name} | {python:.2f} s | {command:.2f} s | {command - python:+.2f} s |")


if __name__ == "__main__":
    main()
