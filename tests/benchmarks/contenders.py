"""One timed run of one contender: `python contenders.py STUDY CONTENDER` prints it as JSON.

Every contender gets the same splits and delivers the same things: each outer fold's winner and
score, and a final model tuned on all rows. The peers' outer loop is the one of `cross_validate`,
written out so that weights and groups reach them too and the final search shares the pool.
The aligned study has no final model, whose tuning shares no fits.
"""

import io
import json
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from penalized_studies import TASKS
from sklearn import linear_model
from sklearn.base import clone
from sklearn.metrics import get_scorer, make_scorer, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed
from specialists import SPECIALISTS, specialists
from studies import STUDIES, branches, frame, splitter, take

IMPORTS = {
    "dnest": "dnest.api.nested_cv",
    "dask-ml": "dask_ml.model_selection",
    "adelie": "adelie",
    "glum": "glum",
    "himalaya": "himalaya.kernel_ridge",
}
# scikit-learn's scorers for the presets' metrics.
SCORERS = {
    "mse": "neg_mean_squared_error",
    "log_loss": "neg_log_loss",
    "poisson_deviance": "neg_mean_poisson_deviance",
    "gamma_deviance": "neg_mean_gamma_deviance",
    "tweedie_deviance": make_scorer(mean_tweedie_deviance, greater_is_better=False, power=1.5),
}


def weights(study, rows):
    return {} if study.weights is None else {"sample_weight": study.weights[rows]}


def fit_weights(study, rows):
    given = weights(study, rows)
    if not (given and isinstance(study.estimator, Pipeline)):
        return given
    return {f"{step}__sample_weight": study.weights[rows] for step in ("scale", "model")}


def tune_and_score(study, make_search, train, inner, test):
    warnings.simplefilter("ignore")
    search = make_search(study, inner)
    search.fit(take(study.X, train), study.y[train], **fit_weights(study, train))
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


def run_command(study, folder):
    """In this process, so that reading the file is timed and imports are not."""
    from dnest.cli import main

    with redirect_stdout(io.StringIO()) as output:
        main(["run", str(folder / "study.yaml"), "--json"])
    return [(fold["params"], fold["score"]) for fold in json.loads(output.getvalue())["folds"]]


def write_study(study, folder):
    table = frame(study.X).assign(y=study.y)
    folds = {"class": "sklearn.model_selection.KFold", "shuffle": True, "random_state": 0}
    task, metric = TASKS[study.penalized.likelihood]
    entries = {"data": "table.parquet", "target": "y", "task": task, "metric": metric}
    if study.weights is not None:
        table = table.assign(y=np.round(study.y * study.weights), years=study.weights)
        entries["exposure"] = "years"
    table.to_parquet(folder / "table.parquet")
    entries |= {"model": "lasso", "outer": folds, "inner": folds, "pooling": "folds"}
    (folder / "study.yaml").write_text(json.dumps(entries))


def peers(study):
    """Those that apply, the likely fastest first."""
    paths = []  # scikit-learn's own, which take neither a pipeline nor a scaled penalty
    if isinstance(study.estimator, linear_model.ElasticNet | linear_model.LogisticRegression):
        paths = ["expert", "expert, one process"]
    general = ["GridSearchCV, outer jobs", "GridSearchCV, inner jobs", "GridSearchCV, one process"]
    general += ["dask-ml"] * bool(find_spec("dask_ml"))
    return {"general": general, "specialist": specialists(study) + paths}


CONTENDERS = {
    "dnest": run_dnest,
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
    if contender != "dnest":
        study.scoring = SCORERS.get(study.scoring, study.scoring)
    import_module(IMPORTS.get(contender, "sklearn"))
    with tempfile.TemporaryDirectory() as folder:
        run = (CONTENDERS | SPECIALISTS)[contender]
        if contender == "dnest" and study.by_command:
            write_study(study, Path(folder))
            run = partial(run_command, folder=Path(folder))
        print(json.dumps(peers(study)), flush=True)
        start = time.perf_counter()
        folds = run(study)
        seconds = time.perf_counter() - start
    if contender == "glmnet":
        folds, seconds = folds
    winners = [int(won) if contender in SPECIALISTS else position(study, won) for won, _ in folds]
    scores = [abs(float(score)) for _, score in folds]  # a loss, or its negative
    print(json.dumps({"seconds": seconds, "winners": winners, "scores": scores}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
