"""Coefficients and selection under the original names, and the stability of the selection."""

import numpy as np
import pandas as pd
import pytest
from outcomes import small
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import SVC, SVR

import dnest
from dnest.data.rows import Rows
from dnest.stats.stability import stability

pytestmark = pytest.mark.filterwarnings("ignore")
N = 90
RNG = np.random.default_rng(2)
X = pd.DataFrame(RNG.normal(size=(N, 8)), columns=list("hgfedcba"))
COLOUR = RNG.choice(["red", "blue"], N)
Y = 3 * X.g - 2 * X.a + (COLOUR == "red") + RNG.normal(size=N)


def features(model, X=X, y=Y):
    """The table by feature, the result, and the model fitted by hand on each training set."""
    result = small(model, final=False).run(X, y)
    masks = [(result.predictions.fold != k).to_numpy() for k in range(3)]
    fits = [clone(model).fit(X[mask], y[mask]) for mask in masks]
    return result.features.set_index("feature"), result, fits


def best(k):
    return SelectKBest(f_regression, k=k)


def by_name(fits):
    """scikit-learn's own names for the columns that the last step saw."""
    return pd.DataFrame([pd.Series(f[-1].coef_, f[:-1].get_feature_names_out()) for f in fits])


def assert_matches(table, coefficients):
    table = table.loc[coefficients.columns]
    coefficients = coefficients.fillna(0)
    np.testing.assert_allclose(table.coefficient, coefficients.mean(), atol=1e-12)
    np.testing.assert_allclose(table.coefficient_sd, coefficients.std(), atol=1e-12)
    np.testing.assert_allclose(table.selected, (coefficients != 0).mean())


@pytest.mark.parametrize(
    "steps",
    [
        (SimpleImputer(), StandardScaler(), best(4), Ridge()),
        (best(6), make_pipeline(StandardScaler(), best(5)), Lasso(0.1)),
        (dnest.TableEncoder(), StandardScaler(), dnest.RelativeElasticNet(0.05)),
    ],
)
def test_selection_and_coefficients(steps):
    data = X.assign(h=np.nan) if isinstance(steps[0], SimpleImputer) else X.assign(h=1.0)
    table, result, fits = features(make_pipeline(*steps), data)
    assert table.index.tolist() == X.columns.tolist()
    assert_matches(table, by_name(fits))
    assert table.selected[["g", "a", "h"]].tolist() == [1, 1, 0]
    assert result.stability["low"] <= result.stability["index"] <= result.stability["high"]


@pytest.mark.parametrize(
    "encoder",
    [
        make_column_transformer(
            (OneHotEncoder(), ["a_"]),
            ("drop", "h"),
            (StandardScaler(), [7, 1]),
            remainder="passthrough",
            verbose_feature_names_out=False,
        ),
        dnest.TableEncoder(),
    ],
)
def test_a_category_has_a_row_and_so_has_each_level(encoder):
    table, result, fits = features(make_pipeline(encoder, Ridge()), X.assign(a_=COLOUR))
    assert_matches(table, by_name(fits))
    assert table.source[-3:].tolist() == ["a_"] * 3 and len(table) == 11
    assert table.selected["a_"] == 1 and np.isnan(table.coefficient["a_"])
    assert result.stability is None


def test_components_have_no_coefficients_of_features():
    table, result, _ = features(make_pipeline(best(2), PCA(), best(1), Lasso()))
    assert table.selected[table.selected > 0].to_dict() == {"g": 1, "a": 1}
    assert table.coefficient.isna().all() and result.stability["index"] == 1
    halves = make_column_transformer((PCA(1), slice(0, 4)), remainder="passthrough")
    table, _, _ = features(make_pipeline(halves, Ridge()))
    assert table.coefficient.isna().tolist() == [True] * 4 + [False] * 4
    assert table.coefficient["a"] == pytest.approx(-2, abs=0.5)


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsRegressor(),
        make_pipeline(PCA(), Lasso()),
        make_pipeline(PolynomialFeatures(), Ridge()),
        make_pipeline(make_union(PCA(2), StandardScaler()), Ridge()),
        make_pipeline(FunctionTransformer(np.fliplr), best(2), Ridge()),
    ],
)
def test_nothing_is_claimed_where_the_trail_is_lost(model):
    table, result, _ = features(model)
    assert table.empty and result.stability is None


def test_selection_alone_and_models_that_do_not_select():
    table, _, _ = features(make_pipeline(best(2), KNeighborsRegressor()))
    assert table.selected.sum() == 2 and table.coefficient.isna().all()
    table, _, _ = features(RFE(Ridge(), n_features_to_select=2))
    assert table.index[table.coefficient != 0].tolist() == ["g", "a"]
    table, result, _ = features(SGDRegressor(), sparse.csr_array(X.assign(h=0.0).to_numpy()))
    assert table.index[:2].tolist() == ["x0", "x1"]
    assert (table.selected == 1).all() and result.stability is None
    assert small(SVR(kernel="precomputed")).run(X.values @ X.values.T, Y).features.empty


def test_several_classes_and_targets():
    labels = np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 2])]
    table, _, fits = features(LogisticRegression(), y=labels)
    mean = np.mean([fit.coef_ for fit in fits], axis=0)
    np.testing.assert_allclose(table.filter(like="coefficient_for_").T, mean)
    np.testing.assert_allclose(table.coefficient.abs(), abs(mean).max(axis=0))
    assert table.coefficient["g"] == table[f"coefficient_for_{table.target['g']}"]["g"]
    assert features(SVC(kernel="linear"), y=labels)[0].empty  # its coefficients are of pairs
    table, _, _ = features(Ridge(), y=pd.DataFrame({"size": Y, "mass": 9 * X.h}))
    assert table.target[["g", "h"]].tolist() == ["size", "mass"]


def test_stability_follows_the_paper():
    Z = np.random.default_rng(0).random((12, 30)) < np.linspace(0, 0.9, 30) ** 2
    (m, d), p, k = Z.shape, Z.mean(axis=0), Z.sum(axis=1)
    chance = k.mean() / d * (1 - k.mean() / d)
    index = 1 - Z.var(axis=0, ddof=1).mean() / chance
    inside = 2 * k * k.mean() / d**2 - k / d - k.mean() / d + 1
    phi = ((Z * p).mean(axis=1) - k * k.mean() / d**2 + index / 2 * inside) / chance
    half = 1.959964 * np.sqrt(4 / m**2 * ((phi - phi.mean()) ** 2).sum())
    kept, offered = [Rows(np.flatnonzero(z)) for z in Z], [Rows(np.arange(d))] * m
    expected = {"index": index, "low": index - half, "high": index + half}
    assert stability(kept, offered, d) == pytest.approx(expected)
    assert stability(kept, offered, d + 50) == pytest.approx(expected)  # never on offer
    assert stability(offered, offered, d) is None


def test_stability_is_kunchevas_index_for_sets_of_one_size():
    _, result, fits = features(make_pipeline(best(4), Ridge()))
    a, b, c = (fit[0].get_support() for fit in fits)
    shared = np.mean([(a & b).sum(), (a & c).sum(), (b & c).sum()])
    assert result.stability["index"] == pytest.approx((shared * 8 - 16) / (4 * (8 - 4)))
