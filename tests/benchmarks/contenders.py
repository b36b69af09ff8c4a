"""One timed run of one contender: `python contenders.py STUDY CONTENDER` prints it as JSON.

Every contender gets the same splits and delivers the same things: each outer fold's winner and
score, and a final model tuned on all rows. The peers' outer loop is the one of `cross_validate`,
written out so that weights and groups reach them too and the final search shares the pool.
The aligned study has no final model, whose tuning shares no fits.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn import linear_model
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterGrid
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from studies import STUDIES


def splitter(study):
    return KFold(5, shuffle=True, random_state=0) if study.groups is None else GroupKFold(5)


def take(values, rows):
    return None if values is None else _safe_indexing(values, rows)


def branches(study):
    """Training rows, inner splits of them and test rows: for each outer fold, then for all rows."""
    everything = np.arange(len(study.y))
    outer = list(splitter(study).split(everything, groups=study.groups))
    for train, test in outer + [(everything, None)] * (not study.aligned):
        inner = list(splitter(study).split(train, groups=take(study.groups, train)))
        if study.aligned:
            held = [np.isin(train, other) for _, other in outer if other is not test]
            inner = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]
        yield train, inner, test


def weights(study, rows):
    return {} if study.weights is None else {"sample_weight": study.weights[rows]}


def tune_and_score(study, make_search, train, inner, test):
    warnings.simplefilter("ignore")
    search = make_search(study, inner)
    search.fit(take(study.X, train), study.y[train], **weights(study, train))
    if test is None:
        return None
    scorer = get_scorer(study.scoring)
    score = scorer(search, take(study.X, test), study.y[test], **weights(study, test))
    params = getattr(search, "best_params_", None)
    return params or {name: np.ravel(getattr(search, f"{name}_"))[0] for name in study.grid}, score


def outer_loop(make_search, n_jobs):
    def run(study):
        jobs = (delayed(tune_and_score)(study, make_search, *branch) for branch in branches(study))
        return Parallel(n_jobs)(jobs)[:5]

    return run


def grid_search(n_jobs):
    return lambda s, cv: GridSearchCV(s.estimator, s.grid, scoring=s.scoring, cv=cv, n_jobs=n_jobs)


def dask_ml_search(study, cv):
    from dask_ml.model_selection import GridSearchCV

    return GridSearchCV(clone(study.estimator), study.grid, scoring=study.scoring, cv=cv, iid=False)


def expert_search(study, cv):
    model, grid = study.estimator, study.grid
    if isinstance(model, linear_model.LogisticRegression):
        options = {"scoring": study.scoring, "max_iter": model.max_iter, "l1_ratios": (0,)}
        return linear_model.LogisticRegressionCV(Cs=grid["C"], cv=cv, **options)
    return linear_model.ElasticNetCV(alphas=grid["alpha"], l1_ratio=grid.get("l1_ratio", 1), cv=cv)


def run_dnest(study):
    import dnest

    inner = "aligned" if study.aligned else splitter(study)
    options = {"outer": splitter(study), "inner": inner, "scoring": study.scoring}
    cv = dnest.NestedCV(
        study.estimator, study.grid, pooling="folds", final=not study.aligned, **options
    )
    result = cv.run(study.X, study.y, groups=study.groups, sample_weight=study.weights)
    return list(zip(result.folds.params, result.folds.score, strict=True))


def run_glmnet(study):
    """Returns R's own time as well, which leaves out starting R and reading the data."""
    n = len(study.y)
    folds = np.zeros((6, n))
    for k, (train, inner, _) in enumerate(branches(study)):
        for j, (_, held_out) in enumerate(inner):
            folds[k, train[held_out]] = j + 1
    arrays = {"X": np.asarray(study.X).T, "y": study.y, "folds": folds} | study.grid
    arrays["weights"] = np.ones(n) if study.weights is None else study.weights
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.asarray(values, dtype=float).tofile(Path(folder, name))
        script = Path(__file__).with_name("glmnet.R")
        output = subprocess.run(["Rscript", script, folder], capture_output=True, check=True)
    seconds, *rows = output.stdout.decode().splitlines()
    rows = [map(float, row.split()) for row in rows]
    return [({"alpha": alpha}, score) for alpha, score in rows], float(seconds)


def peers(study):
    """Those that apply, the likely fastest first."""
    names = []
    if type(study.estimator) is linear_model.Lasso and shutil.which("Rscript"):
        names.append("cv.glmnet")
    if isinstance(study.estimator, linear_model.ElasticNet | linear_model.LogisticRegression):
        names += ["expert", "expert, one process"]
    names += ["GridSearchCV, outer jobs", "GridSearchCV, inner jobs", "GridSearchCV, one process"]
    return names + ["dask-ml"] * bool(find_spec("dask_ml"))


CONTENDERS = {
    "dnest": run_dnest,
    "cv.glmnet": run_glmnet,
    "expert": outer_loop(expert_search, -1),
    "expert, one process": outer_loop(expert_search, 1),
    "GridSearchCV, outer jobs": outer_loop(grid_search(1), -1),
    "GridSearchCV, inner jobs": outer_loop(grid_search(-1), 1),
    "GridSearchCV, one process": outer_loop(grid_search(1), 1),
    "dask-ml": outer_loop(dask_ml_search, 1),
}


def position(study, params):
    def matches(candidate):
        pairs = ((value, params[name]) for name, value in candidate.items())
        return all(a == b if isinstance(a, str) else np.isclose(a, b, atol=0) for a, b in pairs)

    return next(i for i, candidate in enumerate(ParameterGrid(study.grid)) if matches(candidate))


def main(name, contender):
    warnings.simplefilter("ignore")
    study = STUDIES[name][1]()
    __import__({"dnest": "dnest", "dask-ml": "dask_ml.model_selection"}.get(contender, "sklearn"))
    print(json.dumps(peers(study)), flush=True)
    start = time.perf_counter()
    folds = CONTENDERS[contender](study)
    seconds = time.perf_counter() - start
    if contender == "cv.glmnet":
        folds, seconds = folds
    winners = [position(study, params) for params, _ in folds]
    estimate = float(np.mean([score for _, score in folds]))
    print(json.dumps({"seconds": seconds, "winners": winners, "estimate": estimate}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
