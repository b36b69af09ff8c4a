"""Peak memory above the data, in copies of a dense X, on two workers. The limit is 2.

python peak_memory.py [KIND ...]
"""

import os
import subprocess
import sys

import numpy as np
from measure import memory, watch
from penalized_studies import SHAPES

import dnest

WIDE, TALL = (1800, 10_000), (250_000, 68)
CASES = dict.fromkeys(["logistic_preset", "gaussian_preset", "scaled_lasso", "scaled_ridge"], WIDE)
CASES |= {"l1_logistic": WIDE, "poisson_preset": TALL}


def run(study, X):
    cv = dnest.NestedCV(study.estimator, study.grid, scoring=study.scoring)
    cv.run(X, study.y, sample_weight=study.weights, n_jobs=2)


def child(kind):
    make, shape = SHAPES[kind][0], CASES[kind]
    small = make(*((100, 300) if shape is WIDE else (2000, 30)))
    run(small, np.asarray(small.X, float))  # libraries and compiled code are no copy of X
    study = make(*shape)
    X = np.asarray(study.X, float)
    print(memory(os.getpid()), X.nbytes, flush=True)
    run(study, X)


def main(kinds):
    print("| Study | X, MB | Peak above the data, in copies of X |\n|---|--:|--:|")
    for kind in kinds or CASES:
        command = [sys.executable, __file__, "--child", kind]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            before, size = map(int, process.stdout.readline().split())
            peak = watch(process, every=0.02)
        if process.returncode:
            sys.exit(f"{kind} failed.")
        print(f"| {kind} | {size / 1e6:.0f} | {(peak - before) / size:.2f} |", flush=True)


if __name__ == "__main__":
    child(sys.argv[2]) if sys.argv[1:2] == ["--child"] else main(sys.argv[1:])
