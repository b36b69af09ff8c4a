"""Per-row values follow their rows to `transform` and `predict`, on inner, outer and new rows."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.pipeline import make_pipeline as resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from outcomes import assert_same
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import dnest
from dnest import InputError

N, FOLDS = 120, KFold(2)
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 2))
SHIFT = 3 * rng.normal(size=N)
LOG_YEARS = rng.uniform(-2, 3, N)
COUNTS = rng.poisson(np.exp(LOG_YEARS + X[:, 0] / 2))
LABELS = np.where(rng.random(N) < expit(SHIFT + X[:, 0]), "yes", "no")


def study(estimator, grid=({},), **options):
    return dnest.NestedCV(estimator, grid, **{"outer": FOLDS, "inner": FOLDS} | options)


def asking(step, method, **requests):
    with sklearn.config_context(enable_metadata_routing=True):
        return getattr(step, f"set_{method}_request")(**requests)


class Offset(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=0.0):
        self.alpha = alpha

    def fit(self, X, y, offset=0, sample_weight=None):
        self.coef_ = np.linalg.solve(X.T @ X + self.alpha * np.eye(X.shape[1]), X.T @ (y - offset))
        return self

    def predict(self, X, offset=0, sample_weight=None):
        assert sample_weight is None
        return X @ self.coef_ + offset


class Forwarding(Offset):
    def fit(self, X, y, **params):
        return super().fit(X, y, **params)

    def predict(self, X, **params):
        return super().predict(X, **params)


class Unshift(TransformerMixin, BaseEstimator):
    def __init__(self, times=1):
        self.times = times

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X, shift=0):
        return X - self.times * np.reshape(shift, (-1, 1))


class OwnFitTransform(Unshift):
    def fit_transform(self, X, y=None, shift=0):
        return self.fit(X).transform(X, shift)


class Later(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X, extra=0):
        return X[:, 0] + extra


class Chances(ClassifierMixin, BaseEstimator):
    """Its `predict` has no keyword, and calls a method that has."""

    def fit(self, X, y, offset=0):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X, offset=0):
        return expit(np.outer(X[:, 0] + offset, [-1, 1]))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def assert_exact(plan, optimize, X, y, **new):
    """For data that a model fits without error if, and only if, every row has its own values."""
    result = plan.run(scheduler="sync", optimize=optimize)
    assert result.failures.empty
    assert result.warnings.empty
    # Of that package, only the wrappers are part of the saved format.
    assert not re.search(
        rb"dnest\.procedure(?!\.estimators\.wrappers\.)", pickle.dumps(result.final_model)
    )
    np.testing.assert_allclose(result.folds.inner_score, 0, atol=1e-12)
    np.testing.assert_allclose(result.predictions.y_pred, y, atol=1e-6)
    some = {name: values[5:9] for name, values in new.items()}
    np.testing.assert_allclose(result.final_model.predict(X[5:9], **some), y[5:9], atol=1e-6)
    with pytest.raises(InputError, match=f"Pass {next(iter(new))}="):
        result.final_model.predict(X)
    return result


def scaled(last):
    return Pipeline([("scale", StandardScaler(with_mean=False)), ("last", last)])


WITH_OFFSET = {
    "bare": Offset(),
    "subclass": Forwarding(),
    "nested": scaled(scaled(Offset())),
    "target": scaled(TransformedTargetRegressor(scaled(Offset()))),
    "bagging": BaggingRegressor(scaled(Offset()), n_estimators=2),
    "voting": VotingRegressor([("a", Offset()), ("b", scaled(Offset()))]),
    "stacking": scaled(
        StackingRegressor([("a", Offset()), ("b", Ridge())], LinearRegression(), cv=2)
    ),
    "search": GridSearchCV(Offset(), {"alpha": [1e3, 0.0]}, cv=2),
    "search by a scorer": scaled(
        GridSearchCV(scaled(Offset()), {"last__alpha": [1e3, 0.0]}, cv=2, scoring="r2")
    ),
}


@pytest.mark.parametrize("weights", [None, rng.uniform(1, 2, N)], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", WITH_OFFSET)
def test_what_fit_takes_goes_to_predict(name, weights, optimize):
    y = X[:, 0] + SHIFT
    plan = study(WITH_OFFSET[name]).plan(X, y, row_params={"offset": SHIFT}, sample_weight=weights)
    model = assert_exact(plan, optimize, X, y, offset=SHIFT).final_model
    assert model.score(X, y, offset=SHIFT) == pytest.approx(1)


def test_a_search_among_the_steps_scores_with_the_offset():
    y = X[:, 0] + SHIFT
    result = study(WITH_OFFSET["search"]).run(X, y, row_params={"offset": SHIFT}, scheduler="sync")
    assert result.final_model.best_score_ == pytest.approx(1)
    assert result.final_model.scoring is None


@pytest.mark.parametrize("kind", [Unshift, OwnFitTransform])
@pytest.mark.parametrize("place", ["step", "nested", "columns", "union", "bagging"])
def test_a_step_gets_what_it_requests_for_transform(kind, place, optimize):
    step, path = asking(kind(), "transform", shift="batch"), "first__inner"
    first = {
        "nested": Pipeline([("inner", step)]),
        "columns": ColumnTransformer([("inner", step, [0])], remainder="passthrough"),
        "union": FeatureUnion([("inner", step)]),
    }.get(place, step)
    model = Pipeline([("first", first), ("last", LinearRegression())])
    path = "first" if first is step else path
    if place == "bagging":
        model, path = BaggingRegressor(model, n_estimators=2), f"estimator__{path}"
    shifted, y = X + SHIFT[:, None], X[:, 0]
    plan = study(model, {f"{path}__times": [0, 1]}).plan(shifted, y, row_params={"batch": SHIFT})
    assert_exact(plan, optimize, shifted, y, batch=SHIFT)


@pytest.mark.parametrize("name", ["bonus", "sample_weight", "groups"])
def test_a_value_that_predict_alone_requests(name, optimize):
    values = np.arange(1.0, N + 1)
    given = {"row_params": {name: values}} if name == "bonus" else {name: values}
    model = asking(Later(), "predict", extra=name)
    if name == "sample_weight":
        model = asking(WeighedLater(), "predict", extra=name)
    y = X[:, 0] + values
    assert_exact(study(make_pipeline(model)).plan(X, y, **given), optimize, X, y, **{name: values})


class WeighedLater(Later):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y)


def test_a_declined_value_stays_away_and_the_model_plain():
    model = asking(Offset(), "predict", offset=False)
    result = study(model).run(X, X[:, 0] + SHIFT, row_params={"offset": SHIFT}, scheduler="sync")
    np.testing.assert_allclose(result.predictions.y_pred, X[:, 0])
    assert type(result.final_model) is Offset


def test_the_final_model_after_saving(tmp_path):
    y, given = X[:, 0] + SHIFT, {"last__offset": pd.Series(SHIFT)}
    result = study(scaled(Offset())).run(X, y, row_params=given, scheduler="sync")
    assert result.features is not None and len(result.features) == 2
    result.save(tmp_path / "run")
    model = dnest.load(tmp_path / "run").final_model
    np.testing.assert_allclose(model.predict(X, **given), y)
    np.testing.assert_allclose(clone(model).fit(X, y, **given).predict(X, **given), y)
    for part in (model[-1], model[:], model.wrapped):
        with pytest.raises(InputError, match="last__offset"):
            part.predict(X)
    with pytest.raises(InputError, match="120 rows but X has 3"):
        model.predict(X[:3], **given)


def test_scorers_that_call_the_model(optimize):
    scoring = {
        "own": lambda model, X, y: -np.abs(model.predict(X) - y).max(),
        "score": lambda model, X, y: model.score(X, y) - 1,
        "steps": lambda model, X, y: np.abs(model[-1].predict(model[:-1].transform(X)) - y).max(),
    }
    options = {"row_params": {"offset": SHIFT}, "scheduler": "sync", "optimize": optimize}
    result = study(scaled(Offset()), scoring=scoring).run(X, X[:, 0] + SHIFT, **options)
    np.testing.assert_allclose([*result.metrics.estimate, *result.inner.score], 0, atol=1e-9)
    backwards = study(Offset(), scoring=lambda model, X, y: model.score(X[::-1], y[::-1]))
    with pytest.raises(dnest.FitError, match="another X"):
        backwards.run(X, X[:, 0], **options)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (Chances(), {"threshold": True}),
        (Chances(), {"calibration": "sigmoid"}),
        (CalibratedClassifierCV(Chances(), cv=2), {"scoring": "log_loss"}),
        (make_pipeline(CalibratedClassifierCV(make_pipeline(Chances()), cv=2, ensemble=False)), {}),
        (TunedThresholdClassifierCV(Chances(), cv=2, thresholds=5), {}),
    ],
)
def test_thresholds_and_calibration_see_the_offset(model, options):
    given = {"row_params": {"offset": SHIFT}, "scheduler": "sync"}
    result = study(model, **options).run(X, LABELS, **given)
    summed = np.column_stack([X[:, 0] + SHIFT, X[:, 1]])
    expected = study(model, **options).run(summed, LABELS, scheduler="sync")
    assert_same(result, expected, same_features=False)
    said = result.final_model.predict(X, offset=SHIFT)
    np.testing.assert_array_equal(said, expected.final_model.predict(summed))
    with pytest.raises(InputError, match="offset"):
        result.final_model.predict(X)


def test_importance_and_permutations_judge_the_features_beyond_the_offset(optimize):
    """They equal those of a model of y less its offset."""
    y, options = X[:, 0] / 10 + rng.normal(size=N), {"scheduler": "sync", "n_permutations": 3}
    cv = study(Offset(), importance=2)
    result = cv.run(X, y + SHIFT, row_params={"offset": SHIFT}, optimize=optimize, **options)
    expected = cv.run(X, y, **options)
    pd.testing.assert_frame_equal(result.importance, expected.importance)
    pd.testing.assert_frame_equal(result.null_scores, expected.null_scores)
    assert "with its offset" in result.about["permutation_test"]["scheme"]


def test_an_offset_that_cannot_move_with_whole_groups_is_refused():
    groups = np.arange(N) // 4
    with pytest.raises(InputError, match="varies within"):
        cv = study(Offset(), outer=2, inner=2)
        cv.run(X, groups, groups=groups, row_params={"offset": SHIFT}, n_permutations=1)


class Opaque(RegressorMixin, BaseEstimator):
    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y, **params):
        raise AssertionError("refused before any fit")

    def predict(self, X):
        return self.estimator.predict(X)


class Narrowed(Offset):
    def predict(self, X):
        return super().predict(X)


class Forgetful(Unshift):
    def fit_transform(self, X, y=None):
        return X


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (StackingRegressor([("a", Offset())], passthrough=True), "passthrough=False"),
        (StackingRegressor([("a", Ridge())], Offset()), "StackingRegressor would call it without"),
        (BaggingRegressor(Offset(), oob_score=True), "oob_score=False"),
        (AdaBoostRegressor(asking(Offset(), "fit", offset=True)), "AdaBoostRegressor would"),
        (Opaque(Offset()), "Opaque would"),
        (Narrowed(), "predict of its own"),
        (BaggingRegressor(resampling_pipeline(RandomUnderSampler(), Offset())), "resamples"),
        (GridSearchCV(scaled(Ridge()), {"last": [Offset()]}), "grid to NestedCV"),
        (make_pipeline(asking(Forgetful(), "transform", shift="offset"), Ridge()), "fit_transform"),
    ],
)
def test_what_cannot_be_honoured_is_refused(estimator, message):
    with pytest.raises(InputError, match=message):
        study(estimator).plan(X, COUNTS % 2, row_params={"offset": SHIFT})


def counts_model(library):
    """The model, its grid, its name for the offset, and how it predicts by hand."""
    module = pytest.importorskip(library)
    sizes = {"n_estimators": [2, 8]}
    if library == "xgboost":
        model = module.XGBRegressor(objective="count:poisson", max_depth=2, n_jobs=1)
        return model, sizes, "base_margin", lambda m, X, o: m.predict(X, base_margin=o)
    if library == "glum":
        model = module.GeneralizedLinearRegressor(family="poisson")
        return model, {"alpha": [0.01, 10.0]}, "offset", lambda m, X, o: m.predict(X, offset=o)
    model = module.LGBMRegressor(objective="poisson", min_child_samples=3, verbose=-1, n_jobs=1)
    return model, sizes, "init_score", lambda m, X, o: m.predict(X) * np.exp(o)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "glum"])
def test_offsets_of_libraries_match_a_plain_loop(library, optimize):
    model, grid, name, predict = counts_model(library)
    ((param, values),) = grid.items()

    def deviance(value, train, test):
        fitted = clone(model).set_params(**{param: value})
        fitted.fit(X[train], COUNTS[train], **{name: LOG_YEARS[train]})
        return mean_poisson_deviance(COUNTS[test], predict(fitted, X[test], LOG_YEARS[test]))

    result = study(model, grid, scoring="poisson_deviance").run(
        X, COUNTS, row_params={name: LOG_YEARS}, scheduler="sync", optimize=optimize
    )
    for fold, (train, test) in zip(result.folds.itertuples(), FOLDS.split(X), strict=True):
        inner = [
            np.mean([deviance(v, train[a], train[b]) for a, b in FOLDS.split(train)])
            for v in values
        ]
        assert fold.inner_score == pytest.approx(min(inner), rel=1e-5)
        assert fold.score == pytest.approx(
            deviance(values[np.argmin(inner)], train, test), rel=1e-5
        )
    with pytest.raises(InputError, match=name):
        result.final_model.predict(X)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_offsets_with_early_stopping(library):
    model, _, name, predict = counts_model(library)
    cv = study(scaled(model), scoring="poisson_deviance", early_stopping=0.3)
    result = cv.run(X, COUNTS, row_params={name: LOG_YEARS}, scheduler="sync")
    assert result.estimate < 3 < mean_poisson_deviance(COUNTS, np.full(N, COUNTS.mean())) / 2
    assert (result.folds.rounds < 100).all()
    final = result.final_model
    by_hand = predict(final[-1].wrapped, final[0].transform(X), LOG_YEARS)
    np.testing.assert_allclose(final.predict(X, **{name: LOG_YEARS}), by_hand)


@pytest.mark.parametrize(
    ("objective", "metric", "n_classes"),
    [(None, "binary_logloss", 2), (None, "multi_logloss", 3), ("ova", "multi_logloss", 3)],
)
def test_lightgbm_probabilities_are_those_that_it_validates_with(objective, metric, n_classes):
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=3, objective=objective, sigmoid=2, verbose=-1)
    y, start = COUNTS % n_classes, SHIFT if n_classes == 2 else np.outer(SHIFT, [1, 0, -1]) / 3
    result = study(model).run(X, y, row_params={"init_score": start}, scheduler="sync")
    chances = result.final_model.predict_proba(X, init_score=start)[np.arange(N), y]
    data = lightgbm.Dataset(X, y, init_score=start)
    params = result.final_model.booster_.params | {"metric": metric}
    booster = lightgbm.train(params, data, keep_training_booster=True)
    assert -np.log(chances).mean() == pytest.approx(booster.eval_train()[0][2])


@pytest.mark.parametrize(
    "grid", [{"objective": ["poisson", "cross_entropy_lambda"]}, {"reg_sqrt": [True]}]
)
def test_lightgbm_settings_with_an_unknown_link_are_refused(grid):
    with pytest.raises(InputError, match="cannot add it"):
        study(counts_model("lightgbm")[0], grid).plan(X, COUNTS, row_params={"init_score": SHIFT})


def test_a_lightgbm_subclass_that_would_ignore_init_score_is_refused():
    class Clipped(pytest.importorskip("lightgbm").LGBMRegressor):
        def predict(self, X, **params):
            return super().predict(X, **params).clip(0)

    with pytest.raises(InputError, match="predict of its own"):
        study(Clipped()).plan(X, COUNTS, row_params={"init_score": SHIFT})


def test_the_advice_for_a_lightgbm_subclass_works_and_handing_init_score_on_is_refused():
    plain = counts_model("lightgbm")[0].set_params(n_estimators=3)

    class HandsOn(type(plain)):
        def predict(self, X, init_score=None):
            return super().predict(X, init_score=init_score)

    class Adds(type(plain)):
        def predict(self, X, init_score=None):
            return np.exp(super().predict(X, raw_score=True) + init_score)

    def estimate(cls):
        cv = study(cls(**plain.get_params()))
        return cv.run(X, COUNTS, row_params={"init_score": LOG_YEARS}, scheduler="sync").estimate

    with pytest.raises(dnest.FitError, match=r"whatever its value.*raw_score=True"):
        estimate(HandsOn)
    assert estimate(Adds) == pytest.approx(estimate(type(plain)))


def test_probabilities_that_a_lightgbm_subclass_inherits_are_refused():
    class Decides(pytest.importorskip("lightgbm").LGBMClassifier):
        def predict(self, X, init_score=None):
            return (self.booster_.predict(X, raw_score=True) + init_score > 0).astype(int)

    cv = study(Decides(n_estimators=2, verbose=-1), scoring="log_loss")
    with pytest.raises(dnest.FitError, match="predict_proba takes 'init_score'"):
        cv.run(X, COUNTS % 2, row_params={"init_score": SHIFT}, scheduler="sync")


def test_a_predict_that_ignores_its_offset_is_refused():
    class Ignores(Offset):
        def predict(self, X, offset=0):
            return super().predict(X)

    with pytest.raises(dnest.FitError, match="whatever its value"):
        study(Ignores()).run(X, COUNTS, row_params={"offset": SHIFT}, scheduler="sync")


def test_the_final_model_refuses_an_offset_whose_index_is_in_another_order(optimize):
    class ByPosition(Offset):
        def fit(self, X, y, offset):
            return super().fit(np.asarray(X), y, np.asarray(offset))

        def predict(self, X, offset):
            return super().predict(np.asarray(X), np.asarray(offset))

    # The steps get rows with new labels, which must not count as another order.
    index = np.r_[np.arange(N // 2)[::-1], np.arange(N // 2, N)]
    frame, offset = pd.DataFrame(X, index), pd.Series(SHIFT, index)
    relabel = FunctionTransformer(lambda rows: rows.reset_index(drop=True))
    model = make_pipeline(relabel, asking(Unshift(), "transform", shift="offset"), ByPosition())
    plan = study(model).plan(frame, COUNTS, row_params={"offset": offset})
    final = plan.run(scheduler="sync", optimize=optimize).final_model
    np.testing.assert_allclose(
        final.predict(frame, offset=offset), final.predict(frame, offset=SHIFT)
    )
    with pytest.raises(InputError, match="offset holds the labels of X in another order"):
        final.predict(frame, offset=offset.sort_index())


def test_an_infinite_offset_is_refused():
    with pytest.raises(InputError, match=r"offset.*infinite in 1 of"):
        study(Offset()).plan(X, COUNTS, row_params={"offset": np.r_[-np.inf, SHIFT[1:]]})


def test_a_constant_offset_is_refused_since_predictions_would_lack_it():
    with pytest.raises(InputError, match="predictions need too"):
        study(Offset()).plan(X, COUNTS, fit_params={"offset": 2.0})


def test_the_final_model_gets_its_threads_back():
    model = BaggingRegressor(BaggingRegressor(Offset(), 1, n_jobs=3), 1)
    final = study(model).run(X, COUNTS, row_params={"offset": SHIFT}, scheduler="sync").final_model
    assert (final.n_jobs, final.estimator.n_jobs) == (None, 3)
