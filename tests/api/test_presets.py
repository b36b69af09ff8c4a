"""The presets, and the estimators that they are made of."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

import dnest
from dnest.api.presets import NAMES
from dnest.procedure.tasks.registry import TASKS
from dnest.sweeps.relative import from_rows
from dnest.sweeps.solvers.path import solver

UNSUITED = [
    *[("logistic", task) for task in ("regression", "counts")],
    *[("poisson", task) for task in ("regression", "classification")],
    *[(name, "counts") for name in ("svm", "neighbours")],
    *[("gamma", task) for task in ("classification", "tweedie")],
]
SUITED = [
    (name, task)
    for name in NAMES
    for task in ("regression", "classification", "counts")
    if (name, task) not in UNSUITED and name not in (*TASKS, "clumping")
]
SUITED += [("tweedie", "counts"), ("gamma", "gamma"), ("lasso", "tweedie"), ("boosting", "gamma")]
METRICS = {"regression": "mse", "classification": "roc_auc", "counts": "poisson_deviance"}
METRICS |= {"tweedie": "tweedie_deviance", "gamma": "gamma_deviance"}


def target(signal, task, rng):
    if TASKS[task].link == "log":
        return rng.poisson(5 * np.exp(signal / 3)) + (task == "gamma")
    noisy = signal + rng.normal(size=len(signal)) / 2
    return noisy if task == "regression" else np.where(noisy > 0, "yes", "no")


def numbers(task, n=80, p=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    return X + 3, target(2 * X[:, 0] - X[:, 1], task, rng), rng.uniform(0.2, 3, n)


def messy(task, n=120):
    rng = np.random.default_rng(1)
    dose, site = rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    X = pd.DataFrame(
        {
            "dose": 1e6 * dose,
            "site": site,
            "ward": pd.Categorical(rng.choice(["x", "y"], n), ["x", "y", "unused"]),
            "smokes": rng.random(n) < 0.5,
            "visits": pd.array(rng.integers(0, 5, n), dtype="Int64"),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "empty": np.nan,
            "name": [f"person {i}" for i in range(n)],
        }
    )
    for name in ("dose", "site", "ward", "visits", "seen"):
        X[name] = X[name].mask(rng.random(n) < 0.08)
    X.loc[5, "site"] = "once"
    return X, target(2 * dose + 2 * (site == "a") - 0.7, task, rng), rng.uniform(0.2, 3, n)


def plan(models, task, X, y, weights=None, **options):
    pipeline, grid = dnest.preset(models, X, task)
    if models in ("forest", "boosting"):  # fewer trees, to save time
        grid |= {"model__n_estimators" if models == "forest" else "model__max_iter": [3, 8]}
    options = {"outer": 2, "inner": 2, "final": False, "scoring": METRICS[task]} | options
    return dnest.NestedCV(pipeline, grid, **options).plan(X, y, sample_weight=weights)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "task"), SUITED)
def test_a_preset_learns_from_a_messy_frame_on_its_fast_path(name, task):
    X, y, weights = messy(task)
    planned = plan(name, task, X, y, None if name == "neighbours" else weights)
    assert "Real work: 0 plain fits" in planned.explain()
    result = planned.run(scheduler="sync")
    assert not result.declined and result.failures.empty and result.warnings.empty
    if task == "classification":
        assert result.estimate > 0.75
    else:
        assert spearmanr(result.predictions.y_true, result.predictions.y_pred)[0] > 0.3
    if task == "counts":
        assert result.predictions.y_pred.min() > 0


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, "regression") for name in ("ridge", "lasso", "elastic_net", "svm")]
    + [("poisson", "counts"), ("elastic_net", "counts")],
)
def test_the_units_of_the_target_and_the_weights_do_not_matter(name, task):
    X, y, weights = numbers(task)
    small, large = (
        plan(name, task, X, y * unit, weights / unit).run(scheduler="sync") for unit in (1e-7, 1e7)
    )
    assert small.folds.params.tolist() == large.folds.params.tolist()
    assert small.inner.score.nunique() > 20
    ours, theirs = small.predictions.y_pred * 1e7, large.predictions.y_pred / 1e7
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_several_presets_are_chosen_between_in_the_inner_loop():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    for y, winner in [(X[:, 0], dnest.RelativeElasticNet), (X[:, 0] ** 2, dnest.RelativeSVR)]:
        planned = plan(
            ["lasso", "svm", "knn"], "regression", X, y, rule=dnest.OneSE(dnest.preset_simplicity)
        )
        assert "Real work: 0 plain fits" in planned.explain()
        winners = planned.run(scheduler="sync").folds.params
        assert {type(params["model"]) for params in winners} == {winner}


def test_every_grid_starts_with_its_simplest_candidate():
    for name in set(NAMES) - {"logistic", "poisson", "gamma", "tweedie", "clumping"}:
        grid = dnest.preset(name, np.empty((500, 3)), "regression")[1]
        first, last = ({key: values[at] for key, values in grid.items()} for at in (0, -1))
        assert dnest.preset_simplicity(first) < dnest.preset_simplicity(last)


def test_neighbours_fit_into_a_small_training_set():
    X, y, _ = numbers("regression", n=24)
    result = plan("neighbours", "regression", X, y).run(scheduler="sync")
    assert result.failures.empty and not result.declined


@pytest.mark.parametrize(("name", "task"), UNSUITED)
def test_a_preset_that_does_not_suit_the_task_is_refused(name, task):
    with pytest.raises(dnest.InputError, match=f"'{name}' does not suit the task '{task}'"):
        dnest.preset(["ridge", name], np.empty((9, 2)), task)


@pytest.mark.parametrize(
    ("models", "X", "task", "message"),
    [
        ("laso", np.empty((9, 2)), "counts", "Did you mean 'lasso'"),
        ("lasso", np.empty((9, 2)), "count", "Did you mean 'counts'"),
        ([], np.empty((9, 2)), "counts", "models must be the name"),
        (None, np.empty(9), "counts", r"shape \(9,\)"),
        (None, np.empty((9, 0)), "counts", r"shape \(9, 0\)"),
        (None, sparse.eye(9), "counts", "sparse matrix"),
    ],
)
def test_bad_arguments_are_refused(models, X, task, message):
    with pytest.raises(dnest.InputError, match=message):
        dnest.preset(models, X, task)


def test_other_spellings_and_the_default():
    def made(models):
        return repr(dnest.preset(models, np.empty((50, 2)), "classification"))

    assert made("Elastic-Net") == made("elasticnet") == made("elastic_net") != made("lasso")
    assert made("knn") == made("neighbors") == made("neighbours")
    assert made(None) == made("logistic") == made(["ridge", "logistic"])


def centred(X, weights):
    return X - np.average(X, axis=0, weights=weights)


def largest_l1(X, residuals, weights):
    return np.abs(centred(X, weights).T @ (weights * residuals.T).T).max() / weights.sum()


def total_variance(X, weights):
    return np.average(centred(X, weights) ** 2, axis=0, weights=weights).sum()


SHAPES = pytest.mark.parametrize("p", [6, 100], ids=["tall", "wide"])
EXACT = {"tol": 1e-10, "max_iter": 100_000}


@SHAPES
@pytest.mark.parametrize("ratio", [0, 0.4, 1])
def test_least_squares_matches_scikit_learn_at_the_absolute_penalty(ratio, p):
    X, y, weights = numbers("regression", p=p)
    if ratio:
        l1 = 0.05 * largest_l1(X, y, weights)
        l2 = l1 * (1 - ratio) / ratio / total_variance(y[:, None], weights) ** 0.5
        reference = linear_model.ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), **EXACT)
    else:
        reference = linear_model.Ridge(0.05 * 10 * total_variance(X, weights) * weights.sum())
    ours = dnest.RelativeElasticNet(0.05, l1_ratio=ratio, tol=1e-10).fit(X, y, weights)
    reference.fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, reference.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, reference.intercept_, atol=1e-5)
    np.testing.assert_allclose(ours.predict(X), reference.predict(X), atol=1e-5)


@SHAPES
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("ratio", [0, 0.4, 1])
def test_logistic_matches_scikit_learn_at_the_absolute_penalty(ratio, n_classes, p):
    X, signal, weights = numbers("regression", n=50, p=p)
    X, y = X - 3, np.digitize(signal, [0, 1.5][: n_classes - 1])
    flags = np.eye(n_classes)[y]
    share = 0.2 if ratio else 0.002
    if ratio:
        strength = share * largest_l1(X, flags, weights) / ratio
    else:
        strength = share * 10 * total_variance(X, weights) * total_variance(flags, weights)
        strength /= n_classes
    reference = linear_model.LogisticRegression(
        C=1 / (strength * weights.sum()),
        l1_ratio=ratio,
        solver="saga" if ratio else "lbfgs",
        random_state=0,
        **EXACT | {"tol": 1e-7},
    ).fit(X, y, weights)
    ours = dnest.RelativeLogistic(share, l1_ratio=ratio).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), reference.predict_proba(X), atol=2e-4)
    assert ours.coef_.shape == reference.coef_.shape


@SHAPES
def test_poisson_matches_scikit_learn_at_the_absolute_penalty(p):
    X, y, weights = numbers("counts", p=p)
    alpha = 0.002 * 10 * total_variance(X, weights) * np.average(y, weights=weights)
    reference = linear_model.PoissonRegressor(alpha=alpha, solver="newton-cholesky", **EXACT)
    ours = dnest.RelativePoisson(0.002, l1_ratio=0).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), reference.fit(X, y, weights).predict(X), rtol=1e-4)


@SHAPES
def test_the_poisson_lasso_is_optimal(p):
    """scikit-learn has none to compare with."""
    X, y, weights = numbers("counts", p=p)
    model = dnest.RelativePoisson(0.03).fit(X, y, weights)
    pull = X.T @ (weights * (y - model.predict(X))) / weights.sum()
    pull, used = pull / (0.03 * largest_l1(X, y, weights)), model.coef_ != 0
    assert 1 < used.sum() < p and np.abs(pull).max() < 1.001
    np.testing.assert_allclose(pull[used], np.sign(model.coef_[used]), atol=1e-3)


def test_many_features_on_more_rows_give_the_same_model(monkeypatch):
    X, y, weights = numbers("classification")
    model = dnest.RelativeLogistic(1e-3, l1_ratio=0)
    expected = clone(model).fit(X, y, weights).coef_
    monkeypatch.setattr(from_rows, "MOST_DIMENSIONS", 3)
    np.testing.assert_allclose(model.fit(X, y, weights).coef_, expected, atol=1e-4)


def test_svr_matches_scikit_learn_at_the_absolute_settings():
    X, y, _ = numbers("regression")
    y, gamma = 50 * y + 7, 0.5 / X.var(axis=0).sum()
    reference = svm.SVR(C=2 * y.std(), epsilon=0.3 * y.std(), gamma=gamma, tol=1e-8).fit(X, y)
    ours = dnest.RelativeSVR(2, epsilon=0.3, gamma=0.5, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), reference.predict(X), atol=1e-3)


LINEAR = pytest.mark.parametrize(
    ("model", "task"),
    [
        (dnest.RelativeElasticNet, "regression"),
        (dnest.RelativeLogistic, "classification"),
        (dnest.RelativePoisson, "counts"),
    ],
)


@LINEAR
def test_a_share_of_one_is_the_least_that_leaves_no_feature(model, task):
    X, y, weights = numbers(task)
    assert not model(1, l1_ratio=0.5).fit(X, y, weights).coef_.any()
    assert model(0.95, l1_ratio=0.5).fit(X, y, weights).coef_.any()


@LINEAR
@pytest.mark.parametrize("ratio", [0, 1])
def test_constant_columns_get_no_coefficients(model, task, ratio):
    X, y, weights = numbers(task)
    assert not model(l1_ratio=ratio).fit(np.full_like(X, 0.1), y, weights).coef_.any()


def test_bad_settings_and_targets_are_refused():
    X, y, weights = numbers("regression")
    with pytest.raises(dnest.InputError, match="l1_ratio must be a number from 0 to 1"):
        dnest.RelativeElasticNet(l1_ratio=2).fit(X, y)
    with pytest.raises(dnest.InputError, match="none negative"):
        dnest.RelativePoisson().fit(X, y)
    with pytest.raises(dnest.InputError, match="sample_weight must"):
        dnest.RelativeSVR().fit(X, y, -weights)


def test_only_real_failures_to_converge_are_warned_of(monkeypatch):
    X, y, _ = numbers("counts", p=100)
    with warnings.catch_warnings(record=True, action="always") as caught:
        dnest.RelativePoisson().fit(X, y)
        assert not caught
        linear_model.Lasso(1e-3, max_iter=1).fit(X, y)
        monkeypatch.setattr(solver, "_MOST_STEPS", 1)
        dnest.RelativePoisson().fit(X, y)
    assert [warning.category for warning in caught] == [ConvergenceWarning] * 2


def test_the_encoder_treats_new_rows_by_what_it_learned():
    train = pd.DataFrame(
        {
            "age": [10, 20, 30, 60, 30],
            "site": ["a", "b", "a", None, None],
            "empty": np.nan,
            "wait": pd.to_timedelta([1, 2, 3, None, 2], "s"),
        }
    )
    new = pd.DataFrame(
        {
            "extra": 0,
            "wait": pd.to_timedelta([None, 7, 7], "s"),
            "site": pd.Categorical(["unseen", "a", None]),
            "empty": 1e9,
            "age": [np.nan, 1, 2],
        }
    )
    encoder = dnest.TableEncoder().fit(train)
    assert list(encoder.get_feature_names_out()) == ["age", "wait", "site=a", "site=missing"]
    assert encoder.transform(new).tolist() == [[30, 2, 0, 0], [1, 7, 1, 0], [2, 7, 0, 1]]
    with pytest.raises(dnest.InputError, match=r"lacks columns .* 'age'"):
        encoder.transform(new.drop(columns="age"))
    with pytest.raises(dnest.InputError, match="infinite values in 'age'"):
        encoder.transform(new.assign(age=np.inf))


def test_dates_give_a_trend_and_the_cycles_that_vary():
    days = pd.DataFrame({"at": pd.date_range("2020-03-01 12:00", periods=40, tz="Europe/Paris")})
    encoder = dnest.TableEncoder().set_output(transform="pandas")
    encoded = encoder.fit_transform(days)
    assert list(encoded) == ["at", "at:week_sin", "at:week_cos", "at:year_sin", "at:year_cos"]
    assert encoded["at"].is_monotonic_increasing and encoded["at:week_sin"].nunique() == 7


def test_markers_and_many_levels_stay_small():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (3000, 20), dtype=np.int8)).add_prefix("snp")
    X["postcode"] = rng.integers(0, 1000, 3000).astype(str)
    encoded = dnest.TableEncoder().fit_transform(X)
    assert (encoded.shape, encoded.dtype) == ((3000, 70), np.int8)


def test_the_kernel_machine_on_wide_rows_equals_libsvms_own():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2200, 120)) + 1e6
    y = X[:60, 0] > 1e6
    ours = dnest.RelativeSVC(gamma=2, tol=1e-8).fit(X[:60], y)
    theirs = SVC(gamma=2 / X[:60].var(axis=0).sum(), tol=1e-8).fit(X[:60] - 1e6, y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X - 1e6), abs=1e-5)
