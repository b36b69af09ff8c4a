"""Situations from bug reports on other tools: what becomes of the data on its way to a fit."""

import weakref

import numpy as np
import pandas as pd
import pytest
import sklearn
from fakes import RecordingClassifier, RecordingRegressor, RecordingStep, Vandal
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as resampling_pipeline
from outcomes import small
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from dnest.data.dataset import Dataset


def double_in_place(X):
    X *= 2
    return X


def doubled(X):
    return 2 * X


WRITERS = {
    "ridge": lambda safe: ("passthrough", Ridge(copy_X=safe)),
    "lasso": lambda safe: (StandardScaler(with_mean=False), Lasso(copy_X=safe)),
    "least squares": lambda safe: ("passthrough", LinearRegression(copy_X=safe)),
    "scaler": lambda safe: (StandardScaler(copy=safe), Ridge()),
    "pca": lambda safe: (PCA(3, copy=safe), Ridge()),
    "function": lambda safe: (FunctionTransformer(doubled if safe else double_in_place), Ridge()),
    "unknown class": lambda safe: ("passthrough" if safe else Vandal(), Ridge()),
    "in a union": lambda safe: (
        make_union(StandardScaler() if safe else make_pipeline(Vandal(), StandardScaler())),
        Ridge(),
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_step_that_writes_into_its_input_harms_no_other_fit(name, regression, optimize):
    X, y = regression[0] + 5, regression[1]
    kept = X.copy()

    def run(safe):
        model = make_pipeline(*WRITERS[name](safe))
        first, last = (step for step, _ in model.steps)
        grid = [{f"{last}__fit_intercept": [True, False]}, {first: ["passthrough"]}]
        return small(model, grid).run(X, y, scheduler="sync", optimize=optimize)

    np.testing.assert_allclose(run(False).inner.score, run(True).inner.score, rtol=1e-6)
    np.testing.assert_array_equal(X, kept)


def test_resampling_touches_training_rows_only(calls, optimize):
    X, y = np.arange(60.0)[:, None], (np.arange(60) % 5 == 0).astype(int)
    model = resampling_pipeline(RandomOverSampler(), RecordingClassifier())
    cv = small(model, {"recordingclassifier__level": [0, 1]})
    result = cv.run(X, y, scheduler="sync", optimize=optimize)
    assert {call.y.mean() for call in calls} == {0.5}
    assert result.predictions.row.tolist() == list(range(60))
    np.testing.assert_allclose(result.inner.score, 0.8)


@pytest.mark.parametrize("scheduler", ["threads", "processes", "client"])
def test_scikit_learns_configuration_holds_on_workers(scheduler, regression, request):
    X, y = pd.DataFrame(regression[0], columns=list("abcde")), regression[1]
    by_name = make_column_transformer(("passthrough", ["a", "c"]))
    with sklearn.config_context(transform_output="pandas"):
        plan = small(make_pipeline(StandardScaler(), by_name, Ridge())).plan(X, y)
    scheduler = request.getfixturevalue("client") if scheduler == "client" else scheduler
    result = plan.run(scheduler=scheduler, n_jobs=1, optimize=scheduler == "processes")
    assert list(result.final_model[-1].feature_names_in_) == ["passthrough__a", "passthrough__c"]


ROW = np.arange(30)
FRAME = pd.DataFrame(
    {
        "number": pd.array([*ROW[:-1], None], dtype="Int64"),
        "category": pd.Categorical(["x", "y", "z"] * 10, list("zyxw"), ordered=True),
        "text": [f"row {i}" for i in ROW],
    },
    index=ROW[::-1] * 2,
)
FEATURES = {
    "frame": FRAME,
    "csr": sparse.csr_matrix(np.eye(30, dtype="float32")),
    "csc": sparse.csc_array(np.eye(30)),
    "texts": FRAME.text.tolist(),
    "images": np.zeros((30, 2, 2), dtype="uint8"),
}
TARGETS = {
    "several": np.column_stack([ROW, -ROW]).astype("float32"),
    "frame": pd.DataFrame({"a": ROW, "b": ROW / 2}),
    "series": pd.Series(ROW / 2, name="yield"),
    "survival": np.array([(i % 2, i) for i in ROW], dtype=[("event", bool), ("time", float)]),
}


def constant_score(model, X, y):
    return 1.0


def assert_first_rows(given, whole):
    assert type(given) is type(whole)
    if isinstance(whole, pd.DataFrame | pd.Series):
        assert given.equals(whole.iloc[:20])
    elif sparse.issparse(whole):
        np.testing.assert_array_equal(given.toarray(), whole.toarray()[:20], strict=True)
    else:
        np.testing.assert_array_equal(given, whole[:20], strict=True)


@pytest.mark.parametrize(
    ("X", "y"),
    [(X, ROW / 2) for X in FEATURES.values()] + [(np.eye(30), y) for y in TARGETS.values()],
    ids=[*FEATURES, *TARGETS],
)
def test_data_reaches_the_estimator_as_it_came(X, y, calls, optimize):
    model = make_pipeline(RecordingStep(), RecordingRegressor())
    scoring = constant_score if np.ndim(y) > 1 or y is TARGETS["survival"] else "mse"
    cv = small(model, outer=KFold(3), inner=KFold(3), scoring=scoring)
    cv.run(X, y, scheduler="sync", optimize=optimize)
    assert {type(call.X) for call in calls} == {type(X)}
    assert {type(call.y) for call in calls} == {type(y)}
    first_rows = [call for call in calls if len(call.y) == 20 and np.array_equal(call.y, y[:20])]
    assert len(first_rows) == 4  # both steps, in a refit and in the final model's tuning
    for call in first_rows:
        assert_first_rows(call.X, X)
        assert_first_rows(call.y, y)


@pytest.mark.parametrize(("scheduler", "workers"), [("sync", 1), ("threads", 2)])
def test_copies_of_rows_are_bounded_by_workers_not_folds(
    scheduler, workers, optimize, regression, monkeypatch
):
    live, counts, select = [], [], Dataset.select

    def counted(*arguments):
        selection = select(*arguments)
        live.append(weakref.ref(selection.X))
        counts.append(sum(len(X) for ref in live if (X := ref()) is not None))
        return selection

    monkeypatch.setattr(Dataset, "select", counted)
    grids = [{"alpha": [1, 2]}, {"solver": ["svd"]}]  # fitted from parts, and plainly
    cv = small(Ridge(), grids, outer=20, inner=6)
    cv.run(*regression, scheduler=scheduler, n_jobs=workers, optimize=optimize)
    assert len(counts) > 250
    assert max(counts) <= 4 * len(regression[0]) * workers
