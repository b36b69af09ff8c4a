"""A worker's peak memory beside the plan's estimate: python tests/benchmarks/worker_memory.py"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dnest


def cases():
    rng, alphas = np.random.default_rng(0), {"alpha": [1.0, 10.0]}
    yield "tiny", Ridge(), alphas, rng.normal(size=(100, 5))
    yield "tall ridge", Ridge(), alphas, rng.normal(size=(250_000, 100))
    yield "wide int8 ridge", Ridge(), alphas, rng.integers(3, size=(500, 50_000), dtype=np.int8)
    steps = make_pipeline(StandardScaler(), PCA(5), LogisticRegression())
    frame = pd.DataFrame(rng.normal(size=(250_000, 100))).add_prefix("x")
    yield "pipeline on a frame", steps, {"logisticregression__C": [0.1, 1.0]}, frame
    yield "kernel ridge", KernelRidge(kernel="rbf"), alphas, rng.normal(size=(4_000, 10))
    yield "sparse", Ridge(), alphas, sparse.random(50_000, 5_000, 0.02, "csr", random_state=rng)


def peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    for name, model, grid, X in cases():
        y = np.random.default_rng(1).normal(size=X.shape[0])
        y = y > 0 if "pipeline" in name else y
        plan = dnest.NestedCV(model, grid, outer=3, inner=3).plan(X, y)
        with dnest.cluster(jobs=1) as client:
            plan.run()
            (measured,) = client.run(peak).values()
        print(f"{name}: peak {measured / 1e9:.2f} GB, planned {plan.worker_memory / 1e9:.2f} GB")
