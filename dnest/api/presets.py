"""Ready-made pipelines and grids, which suit a table of any scale."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from dnest.api.genotype_presets import GenotypeProblem, Model, maker_of
from dnest.data.genotypes import Genotypes
from dnest.errors import Arg, InputError, suggest
from dnest.models.covariates import linear_model, preset_pipeline
from dnest.models.encoder import TableEncoder
from dnest.models.encoding.tables import as_table, find_covariates, most_terms, table_shape
from dnest.models.svm import RelativeSVC, RelativeSVR
from dnest.procedure.estimators.traits import takes_genotypes
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.classification import Classification
from dnest.procedure.tasks.registry import TASKS, task_named


@dataclass(frozen=True)
class _Problem:
    task: type[Task]
    n_rows: int
    n_columns: int
    n_covariate_terms: int

    @property
    def classifies(self) -> bool:
        return self.task is Classification


def _linear(ratios: list[float], problem: _Problem) -> Model:
    # About two thirds of the rows are in an inner training set.
    wide = problem.n_columns > problem.n_rows * 2 / 3
    if ratios[0]:
        # As in glmnet, but short of where a thousand rows are all but interpolated, at great cost.
        least = (3e-2 if problem.n_rows > 1000 else 1e-2) if wide else 1e-4
    else:
        # Either way, at most about a thousandth of the Hessian's mean non-zero eigenvalue.
        least = 1e-4 / problem.n_rows if wide else max(1e-5 / problem.n_columns, 1e-8)
    grid = {"penalty": [float(f"{share:.3g}") for share in np.geomspace(1, least, 30)]}
    mixes = {"l1_ratio": ratios} if len(ratios) > 1 else {}
    return linear_model(problem.task.name, ratios[0], problem.n_covariate_terms), grid | mixes


def _svm(problem: _Problem) -> Model:
    gammas = [0.1, 0.5, 2.5]
    if problem.classifies:
        return RelativeSVC(), {"C": [0.1, 1.0, 10.0, 100.0], "gamma": gammas}
    return RelativeSVR(), {"C": [0.2, 2.0, 20.0], "epsilon": [0.5, 0.1], "gamma": gammas}


def _neighbours(problem: _Problem) -> Model:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    # With two folds in each loop, a tenth of the rows is still under half of a training set.
    sizes = [k for k in (100, 70, 50, 30, 20, 15, 10, 7, 5, 3, 2) if 10 * k <= problem.n_rows]
    model = KNeighborsClassifier() if problem.classifies else KNeighborsRegressor()
    return model, {"n_neighbors": [*sizes, 1], "weights": ["uniform", "distance"]}


def _forest(problem: _Problem) -> Model:
    from sklearn.ensemble import RandomForestClassifier

    from dnest.models.trees import RelativeForestRegressor

    if problem.classifies:
        model = RandomForestClassifier()
    else:
        model = RelativeForestRegressor(
            criterion="poisson" if problem.task.link == "log" else "squared_error",
            max_features=1 / 3 if problem.n_columns <= 200 else "sqrt",
        )
    # Counts and amounts are noisy, and a leaf of a few rows says little about their mean.
    least = max(1, problem.n_rows // (200 if problem.task.link == "log" else 3000))
    return model, {"min_samples_leaf": [5 * least, least], "n_estimators": [100, 200]}


def _boosting(problem: _Problem) -> Model:
    from sklearn.ensemble import HistGradientBoostingClassifier

    from dnest.models.trees import RelativeBoostingRegressor

    # Early stopping would hold out rows at random, whatever their groups or times.
    shared = {"early_stopping": False, "min_samples_leaf": min(20, max(2, problem.n_rows // 25))}
    if problem.classifies:
        model = HistGradientBoostingClassifier(**shared)
    else:
        loss = {"regression": "squared_error", "gamma": "gamma"}.get(problem.task.name, "poisson")
        model = RelativeBoostingRegressor(loss=loss, **shared)
    return model, {"max_iter": [10, 20, 35, 60, 100, 150, 200], "max_leaf_nodes": [4, 24]}


def _clumping(problem: _Problem) -> Model:
    raise InputError(
        "The preset 'clumping' needs the markers' places, so it takes only .bed or .pgen files, "
        "which in Python are a dnest.Genotypes."
    )


_MAY_BE_ZERO = "can predict zero or less, which a deviance cannot score"
_RIDGE = partial(_linear, [0.0])
_MODELS: dict[str, Callable[[_Problem], Model]] = {
    "ridge": _RIDGE,
    "lasso": partial(_linear, [1.0]),
    "elastic_net": partial(_linear, [0.9, 0.5, 0.1]),
    "logistic": _RIDGE,
    "poisson": _RIDGE,
    "gamma": _RIDGE,
    "tweedie": _RIDGE,
    "svm": _svm,
    "neighbours": _neighbours,
    "forest": _forest,
    "boosting": _boosting,
    "clumping": _clumping,
}
NAMES = tuple(_MODELS)
_OF_AMOUNTS = ("tweedie", "gamma")  # presets that are tasks too
# The tasks of the presets that do not suit all, and why.
_LIMITS = {
    "logistic": (["classification"], "predicts classes"),
    "poisson": (["counts"], "needs a target that is never negative"),
    "gamma": (["gamma", "regression", "counts"], "needs amounts above zero"),
    "tweedie": (["tweedie", "regression", "counts"], "needs amounts, and a Tweedie deviance"),
    "clumping": (["regression", "classification"], "is for quantities and two classes"),
    "svm": (["regression", "classification"], _MAY_BE_ZERO),
    "neighbours": (["regression", "classification"], _MAY_BE_ZERO),
}
_SPELLINGS = {name.replace("_", ""): name for name in NAMES} | {
    spelling: name
    for name, spellings in {
        "elastic_net": "enet",
        "logistic": "logit logisticregression",
        "svm": "svc svr",
        "neighbours": "knn neighbors nearestneighbours nearestneighbors",
        "forest": "rf randomforest",
        "boosting": "gbm gradientboosting",
    }.items()
    for spelling in spellings.split()
}


def preset(
    models: str | Sequence[str] | None, X: Any, task: str, *, covariates: Any = ()
) -> tuple[Pipeline, dict[str, list[Any]] | list[dict[str, list[Any]]]]:
    """A pipeline that imputes, encodes and scales inside the folds, and a grid for it.

    Parameters
    ----------
    models : str, list of str or None
        "ridge", "lasso", "elastic_net", "logistic", "poisson", "gamma", "tweedie", "svm",
        "neighbours", "forest", "boosting" or "clumping". Several are chosen between in the inner
        loop. None is a linear model with a ridge penalty that suits the task.
    X : frame, array or Genotypes of shape (n_rows, n_columns)
        Only its shape is read, and how many columns the covariates can take. For `Genotypes`,
        "clumping", "lasso", "elastic_net" and "ridge" are polygenic models, which read the files.
    task : "regression", "classification", "counts", "tweedie" or "gamma"
        The models "tweedie" and "gamma" make it theirs.
    covariates : list of names or positions
        Columns that no linear model penalizes. The run also fits them alone, for the gain over
        them.

    Returns
    -------
    pipeline, param_grid
        The first two arguments of `NestedCV`. The last step is named "model".

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import dnest
    >>> X, y = load_diabetes(return_X_y=True)
    >>> result = dnest.NestedCV(*dnest.preset("lasso", X, "regression")).run(X, y)
    """
    shape, names = table_shape(X), preset_names(models, task_named(task).name)
    task = task_for(names, task)
    encoder = preset_encoder(X, task, covariates)
    problem = _Problem(TASKS[task], shape[0], shape[1], encoder.n_covariate_terms)
    polygenic = GenotypeProblem(task, shape[0], getattr(X, "n_markers", 0), encoder, X)
    makers = {name: maker_of(name, task) if isinstance(X, Genotypes) else None for name in names}
    distinct = {makers[name] or _MODELS[name]: name for name in names}.values()
    made = [make(polygenic) if (make := makers[n]) else _MODELS[n](problem) for n in distinct]
    pipeline, first = preset_pipeline(encoder, made[0][0]), {}
    if on_disk := [model for model, _ in made if takes_genotypes(model)]:
        # A polygenic model encodes for itself. The first steps are then for the other models.
        first = {} if len(on_disk) == len(made) else dict(pipeline.steps[:-1])
        pipeline = Pipeline([*((name, "passthrough") for name in first), ("model", on_disk[0])])
    grids = [
        ({"model": [model]} if len(made) > 1 else {})
        | {name: [step] for name, step in first.items() if not takes_genotypes(model)}
        | {f"model__{name}": values for name, values in grid.items()}
        for model, grid in made
    ]
    return pipeline, grids if len(grids) > 1 else grids[0]


def preset_encoder(X: Any, task: str, covariates: Any) -> TableEncoder:
    names = [] if covariates is None else [covariates] if np.isscalar(covariates) else [*covariates]
    if not names:
        return TableEncoder(task=task)
    table = as_table(X, markers=False)
    n_terms = most_terms(table.iloc[:, find_covariates(table.columns, names)])
    if n_terms >= len(table) / 2:
        raise InputError(
            Arg("covariates"),
            f" would take up to {n_terms:,} coefficients without a penalty, too many for "
            f"{len(table):,} rows. Name fewer columns, or ones with fewer levels.",
        )
    return TableEncoder(task=task, covariates=names, n_covariate_terms=n_terms)


def task_for(names: Sequence[str], task: str) -> str:
    """The task of these presets: a model of amounts brings its own, which all must suit."""
    task = next((name for name in names if name in _OF_AMOUNTS), task)
    preset_names(names, task)
    return task


def preset_names(models: str | Sequence[str] | None, task: str) -> list[str]:
    """The presets that `models` asks for, as they are spelled in `NAMES`."""
    given = (
        [TASKS[task].default_preset]
        if models is None
        else [models]
        if isinstance(models, str)
        else models
    )
    if not isinstance(given, Sequence) or not given:
        raise InputError(
            f"models must be the name of a preset, a list of them or None; received {models!r:.60}."
        )
    return list(dict.fromkeys(_name(model, task) for model in given))


def _name(model: Any, task: str) -> str:
    name = _SPELLINGS.get(re.sub(r"[-_ ]", "", str(model).lower()))
    if name is None:
        raise InputError(f"There is no model preset {model!r:.40}. {suggest(model, NAMES)}")
    tasks, why = _LIMITS.get(name, ([*TASKS], ""))
    if task not in tasks:
        raise InputError(
            f"The preset {name!r} does not suit the task {task!r}: it {why}. Use ",
            Arg("task", f"the task {tasks[0]!r}", tasks[0]),
            f", or another model, such as {TASKS[task].default_preset!r}.",
        )
    return name


# Where a higher value is simpler, -1; where a lower one is, 1. Earlier entries count first.
_COMPLEXITY = {
    "penalty": -1,
    "z_penalty": -1,
    "heritability": 1,
    "p_value": 1,
    "r2": 1,
    "window_kb": -1,
    "C": 1,
    "gamma": 1,
    "epsilon": -1,
    "n_neighbors": -1,
    "min_samples_leaf": -1,
    "max_leaf_nodes": 1,
    "max_iter": 1,
}


def preset_simplicity(params: Mapping[str, Any]) -> tuple[float, ...]:
    """Orders the candidates of presets for `OneSE`: linear models first, and the more penalized."""
    tuned = [(i, name) for i, name in enumerate(_COMPLEXITY) if f"model__{name}" in params]
    return tuple(x for i, name in tuned for x in (i, _COMPLEXITY[name] * params[f"model__{name}"]))
