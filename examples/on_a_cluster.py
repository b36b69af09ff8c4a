"""A study on a queue system that resumes if interrupted: `python on_a_cluster.py slurm STORE`.

The queue's settings come from Dask's configuration; deploy/ has files to start from. With the
kind "local" the same study runs on this machine, with Dask's dashboard.
"""

import sys

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import dnest

if __name__ == "__main__":
    kind, store = sys.argv[1:]
    grid = {"n_estimators": [20, 40], "max_depth": [1, 2]}
    cv = dnest.NestedCV(GradientBoostingRegressor(), grid, inner=3, scoring=["rmse", "r2"])
    plan = cv.plan(*load_diabetes(return_X_y=True))  # bad input is refused before any job is sent
    with dnest.cluster(kind):  # the plan decides how many jobs, and their memory
        print(plan.run(store=store))
