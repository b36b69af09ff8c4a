"""Merging and sharing fit each thing once, and give what plain fits give."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import sklearn
from outcomes import small
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeRegressor

import dnest
from dnest.graph.keys import label_of
from dnest.graph.optimize.fused import fused_in

FITS = Counter()
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(48, 4)), columns=list("abcd"))
y = X.a - X.b + rng.normal(size=48)
MIXED = X.assign(kind=pd.Categorical(rng.choice(list("uvw"), 48)), a=X.a.mask(X.a > 1.2))


class Shift(TransformerMixin, BaseEstimator):
    def __init__(self, name="", by=0):
        self.name, self.by = name, by

    def fit(self, X, y=None):
        FITS[self.name] += 1
        self.mean_ = np.mean(np.asarray(X), axis=0)
        return self

    def transform(self, X):
        return np.abs(np.asarray(X) - self.mean_ + self.by)


class Model(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1):
        self.alpha = alpha

    def fit(self, X, y):
        FITS["model"] += 1
        self.ridge_ = Ridge(self.alpha).fit(X, y)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)


def both_forms(estimator, grid, data=X, n_jobs=None, **options):
    """Asserts that the forms agree; returns the optimized run's fits, and the plan."""
    cv = dnest.NestedCV(estimator, grid, **{"outer": 2, "inner": 2, "final": False} | options)
    plan = cv.plan(data, y[: len(data)])
    plain = plan.run(scheduler="sync", optimize=False)
    FITS.clear()
    merged = plan.run(scheduler="threads" if n_jobs else "sync", n_jobs=n_jobs)
    np.testing.assert_allclose(merged.inner.score, plain.inner.score, rtol=1e-9)
    assert merged.failures.error.tolist() == plain.failures.error.tolist()
    return dict(FITS), plan


@pytest.mark.parametrize("n_jobs", [None, 2, 16])
def test_a_step_is_fitted_once_for_each_training_set_and_upstream_setting(n_jobs):
    pipeline = Pipeline([("first", Shift("first")), ("second", Shift("second")), ("m", Model())])
    fits, plan = both_forms(pipeline, {"second__by": [0, 1], "m__alpha": [1, 2, 3]}, n_jobs=n_jobs)
    assert fits == {"first": 4 + 2, "second": 4 * 2 + 2, "model": 4 * 6 + 2}
    assert "Shift: 3 fits in place of 12" in plan.explain()


def test_swapped_models_share_the_steps_before_them():
    pipeline = Pipeline([("first", Shift("first")), ("m", "passthrough")])
    grids = [{"m": [Model()], "m__alpha": [1, 2]}, {"m": [DecisionTreeRegressor(), Ridge()]}]
    assert both_forms(pipeline, grids)[0]["first"] == 4 + 2


@pytest.mark.parametrize("n_jobs", [None, 16])
@pytest.mark.parametrize("composite", ["columns", "union"])
def test_merging_reaches_into_branches(composite, n_jobs):
    tuned = Pipeline([("before", Shift("before")), ("tuned", Shift("tuned"))])
    weights = {"transformer_weights": {"other": 3}}
    if composite == "union":
        step = FeatureUnion([("one", tuned), ("other", Shift("other"))], **weights)
    else:
        branches = [("one", tuned, ["a", "b"]), ("other", Shift("other"), [2])]
        step = ColumnTransformer(branches, remainder="passthrough", **weights)
    grid = {"step__one__tuned__by": [0, 1, 2], "m__alpha": [1, 2]}
    fits, _ = both_forms(Pipeline([("step", step), ("m", Model())]), grid, n_jobs=n_jobs)
    assert fits == {"before": 6, "other": 6, "tuned": 4 * 3 + 2, "model": 4 * 6 + 2}


@pytest.mark.filterwarnings("ignore::dnest.DnestWarning")
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_real_branches_give_what_plain_fits_give(output):
    numbers = Pipeline([("fill", SimpleImputer()), ("scale", StandardScaler()), ("pca", PCA())])
    columns = ColumnTransformer(
        [
            ("num", numbers, make_column_selector(dtype_include="number")),
            ("hot", OneHotEncoder(sparse_output=False, handle_unknown="ignore"), ["kind"]),
            ("mean", TargetEncoder(cv=2), ["kind"]),
            ("none", StandardScaler(), []),
        ]
    )
    first = "num__pca0" if output == "pandas" else 0
    by_name = ColumnTransformer([("first", "passthrough", [first])], remainder=StandardScaler())
    grid = {
        "c__num__pca__n_components": [1, 3, 9],
        "c__num__scale": [StandardScaler(), "passthrough"],
        "c__mean": [TargetEncoder(cv=2), "drop"],
    }
    with sklearn.config_context(transform_output=output):
        _, plan = both_forms(
            Pipeline([("c", columns), ("d", by_name), ("m", Ridge())]), grid, MIXED
        )
    assert "PCA over n_components" in plan.explain()


def test_a_step_that_reads_names_keeps_them():
    pipeline = make_pipeline(
        StandardScaler().set_output(transform="pandas"),
        SelectKBest(f_regression).set_output(transform="pandas"),
        FunctionTransformer(lambda frame: frame.filter(list("abcd"))),
        Ridge(),
    )
    _, plan = both_forms(pipeline, {"selectkbest__k": [3, 4], "ridge__alpha": [1, 2]})
    assert plan.run(scheduler="sync").failures.empty


def test_a_subclass_of_pipeline_is_not_opened():
    class Doubling(Pipeline):
        def predict(self, X):
            return 2 * super().predict(X)

    fits, _ = both_forms(
        Doubling([("first", Shift("first")), ("m", Model())]), {"m__alpha": [1, 2]}
    )
    assert fits["first"] == 4 * 2 + 2


def test_a_scorer_that_needs_the_model_gets_the_whole_pipeline():
    def scorer(model, X, y):
        return -np.abs(model[-1].coef_).sum() + model[0].mean_[0]

    pipeline = make_pipeline(Shift("first"), Ridge())
    _, plan = both_forms(pipeline, {"ridge__alpha": [1, 2]}, scoring=scorer)
    assert "needs the fitted model itself" in plan.explain()


def test_aligned_folds_halve_the_inner_fits():
    fits, plan = both_forms(Model(), {"alpha": [1, 2]}, outer=4, inner="aligned")
    assert plan.counts["fit"] == 24
    assert fits == {"model": 12 + 4}
    assert "Only 6 of the training sets differ" in plan.explain()


def test_splitters_that_happen_to_align_share_too():
    options = {"outer": LeaveOneOut(), "inner": LeaveOneOut()}
    assert both_forms(Model(), {"alpha": [1]}, X[:6], **options)[0] == {"model": 15 + 6}


def test_equal_rows_in_another_order_are_not_shared():
    outer = [(np.roll(train, 12 * k), test) for k, (train, test) in enumerate(KFold(4).split(X))]
    fits, _ = both_forms(Model(), {"alpha": [1]}, outer=outer, inner=KFold(3))
    sequences = {tuple(train[rows]) for train, _ in outer for rows, _ in KFold(3).split(train)}
    assert 6 < len(sequences) == fits["model"] - 4


def test_a_registered_sweep_is_used(monkeypatch):
    from dnest.sweeps import registry

    class Ridges(dnest.Swept):
        def __init__(self, models):
            self.models = models

        def predict(self, X, method):
            return [model.predict(X) if model.alpha < 3 else None for model in self.models]

    class ModelSweep(dnest.Sweep):
        estimators, varies = (Model,), ("alpha",)

        def fit(self, estimator, settings, X, y, weights):
            return Ridges([Ridge(**setting).fit(X, y) for setting in settings])

    monkeypatch.setattr(registry, "_registered", [])
    dnest.register_sweep(ModelSweep())
    assert both_forms(Model(), {"alpha": [1, 2, 3]})[0] == {"model": 4 + 2}


def test_a_wide_frame_loses_its_names_only_where_nothing_can_read_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 100))).add_prefix("gene_")
    target, model = frame.gene_7 + rng.normal(size=30), make_pipeline(StandardScaler(), Ridge())
    plan = small(model, importance=1).plan(frame, target)
    tasks = filter(None, map(fused_in, plan.optimized_graph().values()))
    assert any(label_of(key) == "values" and len(key) == 2 for task in tasks for key in task.nodes)
    fast, plain = plan.run(), plan.run(optimize=False)
    for table in ("predictions", "features", "importance"):
        pd.testing.assert_frame_equal(getattr(fast, table), getattr(plain, table), rtol=1e-9)
    assert fast.final_model.feature_names_in_[7] == "gene_7"
    by_name = {"mse": "mse", "own": lambda model, X, y: X.gene_7.size}
    assert small(model, scoring=by_name).run(frame, target).metrics.estimate["own"] == 10
