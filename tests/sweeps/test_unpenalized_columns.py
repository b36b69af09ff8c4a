"""dnest's own linear models with columns that get no penalty."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, TweedieRegressor

import dnest
from dnest.sweeps.interface import Sweep
from dnest.sweeps.registry import sweep_for

pytestmark = pytest.mark.filterwarnings("error")

NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
# A model, its counterpart without a penalty, and y from a signal.
MODELS = {
    "numbers": (dnest.RelativeElasticNet(), LinearRegression(), lambda s: 9 * s),
    "classes": (dnest.RelativeLogistic(), LogisticRegression(C=1e99, **NEWTON), lambda s: s > 0),
    "three classes": (
        dnest.RelativeLogistic(),
        LogisticRegression(C=1e9, **NEWTON),
        lambda s: np.digitize(s, [-0.5, 0.5]),
    ),
    "counts": (
        dnest.RelativePoisson(),
        TweedieRegressor(power=1, alpha=0, **NEWTON),
        lambda s: np.floor(np.exp(s)),
    ),
    "amounts": (
        dnest.RelativeTweedie(power=2),
        TweedieRegressor(power=2, alpha=0, **NEWTON),
        np.exp,
    ),
}
EACH = pytest.mark.parametrize("name", MODELS)
SHAPES = pytest.mark.parametrize("p", [6, 90], ids=["tall", "wide"])
RATIOS = pytest.mark.parametrize("ratio", [0, 1])


def problem(name, p, **params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, p)) + rng.normal(size=(60, 1)) / 2
    y = MODELS[name][2](X[:, [0, 1, 4]].sum(axis=1) / 3 + rng.normal(size=60))
    return clone(MODELS[name][0]).set_params(**params), X, y, rng.uniform(0.5, 2, 60)


def mean(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


@EACH
def test_with_all_columns_unpenalized_it_is_the_plain_model(name):
    model, X, y, weights = problem(name, 5, n_unpenalized=5)
    expected = mean(clone(MODELS[name][1]).fit(X, y, weights), X)
    np.testing.assert_allclose(mean(model.fit(X, y, weights), X), expected, rtol=1e-5)


@EACH
@SHAPES
@RATIOS
def test_only_the_other_columns_are_held_back(name, p, ratio):
    model, X, y, weights = problem(name, p, n_unpenalized=4, l1_ratio=ratio, penalty=0.3)
    X[:, 2], X[:, 3] = 0, X[:, 0] - 2 * X[:, 1]
    fitted = mean(model.fit(X, y, weights), X)
    actual = y[:, None] == model.classes_ if hasattr(model, "classes_") else y[:, None]
    pulls = X.T * weights @ ((actual - fitted) / (fitted if name == "amounts" else 1))
    coefs = np.atleast_2d(model.coef_).T
    assert abs(pulls[:4]).max() < 1e-5 * abs(pulls).max() and not coefs[2].any()
    # Each coefficient that is off zero is held by the same penalty.
    used, pulls = coefs[4:] != 0, pulls[4:, -coefs.shape[1] :]
    held = pulls[used] / (np.sign(coefs[4:]) if ratio else coefs[4:])[used]
    np.testing.assert_allclose(held, held.max(), rtol=2e-3)


@EACH
@SHAPES
def test_the_largest_penalty_is_found_with_them_fitted(name, p):
    model, X, y, weights = problem(name, p, n_unpenalized=2)
    assert not model.set_params(penalty=1).fit(X, y, weights).coef_[..., 2:].any()
    assert model.set_params(penalty=0.98).fit(X, y, weights).coef_[..., 2:].any()


@pytest.mark.parametrize("name", ["classes", "three classes", "counts"])
@SHAPES
@RATIOS
@pytest.mark.parametrize("share", [0.3, 1])
def test_separating_columns_give_one_finite_model(name, p, ratio, share):
    model, X, y, _ = problem(name, p, n_unpenalized=2, l1_ratio=ratio)
    X[:, 0] = (y == 0) & (np.arange(60) < share * 60)
    settings = [{"penalty": penalty, "l1_ratio": ratio} for penalty in (0.5, 0.1, 0.01)]
    swept = sweep_for(model, Sweep).fit(model, settings, X, y, None)
    assert not swept.unconverged and abs(swept.coefs).max() < 100
    np.testing.assert_allclose(
        swept.coefs[-1].T.squeeze(), model.fit(X, y).coef_.squeeze(), atol=1e-2
    )


@SHAPES
def test_the_first_of_identical_columns_takes_the_lassos_coefficient(p):
    model, X, y, _ = problem("numbers", p)
    X[:, 2], X[:, 5] = 1 - X[:, 0], X[:, 0]
    assert (model.fit(X, y).coef_[[0, 2, 5]] != 0).tolist() == [True, False, False]


def test_bad_settings_are_refused():
    _, X, y, _ = problem("counts", 6)
    for model, message in [
        (dnest.RelativePoisson(n_unpenalized=7), "X has 6 columns"),
        (dnest.RelativePoisson(n_unpenalized=-1), "whole number"),
        (dnest.RelativeTweedie(power=3), "from 1 to 2"),
        (dnest.RelativeTweedie(power=2), "above zero"),
    ]:
        with pytest.raises(dnest.InputError, match=message):
            model.fit(X, y)
