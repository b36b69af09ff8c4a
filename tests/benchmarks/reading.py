"""Reading a million-row CSV file: dnest beside pyarrow.csv, alone and on to a pandas frame.

    python tests/benchmarks/reading.py [--rows 1000000] [--runs 7]

Each reading is the first in a new process, so the libraries that dnest loads on demand count.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from dnest.data.files import read_table

READERS = {
    "pyarrow": pyarrow.csv.read_csv,
    "pyarrow to pandas": lambda path: pyarrow.csv.read_csv(path).to_pandas(),
    "dnest": read_table,
}


def tables(n_rows):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("x")
    yield "numbers", numbers
    mixed = numbers.round(4).assign(
        id=[f"P{row:07}" for row in range(n_rows)],
        day=(np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows)).astype(str),
        count=rng.poisson(3, n_rows),
        dose=np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(100, size=n_rows)),
        region=rng.choice(["North", "South", "Far East", "West"], n_rows),
        outcome=rng.choice(["yes", "no"], n_rows),
    )
    yield "mixed", mixed
    yield "mixed, with accents", mixed.replace({"region": {"West": "Côte"}})


def seconds(reader, path):
    command = [sys.executable, __file__, "--once", reader, str(path)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def compare(name, path, runs):
    rounds = [[seconds(reader, path) for reader in READERS] for _ in range(runs)]
    arrow, frame, ours = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name} ({path.stat().st_size / 1e6:.0f} MB): dnest {ours:.3f} s; "
        f"pyarrow {arrow:.3f} s ({ours / arrow:.2f}x); "
        f"to pandas {frame:.3f} s ({ours / frame:.2f}x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--once", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        reader, path = options.once
        start = time.perf_counter()
        READERS[reader](path)
        print(time.perf_counter() - start)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables(options.rows):
            pyarrow.csv.write_csv(pa.Table.from_pandas(table), path)
            compare(name, path, options.runs)


if __name__ == "__main__":
    main()
