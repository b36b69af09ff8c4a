"""The steps that the presets' encoder learns: logarithms, limits, indicators and covariates."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew

import dnest

N = 400


def columns(seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "cover": rng.lognormal(10, 2, N),
            "below_zero": rng.lognormal(0, 1.5, N) - 5,
            "mostly_zero": rng.lognormal(3, 1.5, N) * (rng.random(N) < 0.2),
            "age": rng.normal(50, 10, N),
            "typo": np.append(rng.normal(50, 10, N - 1), 4550),
            "rare_allele": rng.binomial(2, 0.03, N),
            "year": rng.integers(2006, 2011, N),
        }
    )


@pytest.mark.parametrize("task", ["counts", "classification"])
def test_only_skewed_columns_become_logarithms(task):
    X, encoder = columns(), dnest.TableEncoder(task=task)
    encoded = encoder.fit_transform(X)
    logged = [name for name in encoder.get_feature_names_out() if name.startswith("log")]
    assert logged == ["log(cover)", "log(below_zero)", "log(mostly_zero)"]
    assert abs(skew(encoded[:, :2])).max() < 0.6
    np.testing.assert_array_equal(encoded[:-1, 3:], X.iloc[:-1, 3:])
    assert encoded[-1, 4] < 150  # the typing error
    np.testing.assert_array_equal(encoder.transform(X), encoded)
    assert np.isfinite(encoder.transform(X - 1e9)).all()


def test_the_logarithm_does_not_depend_on_units():
    X = columns().iloc[:, :3]
    small, large = (dnest.TableEncoder(task="counts").fit_transform(X * u) for u in (1e-6, 1e6))
    np.testing.assert_allclose(large - small, np.log(1e12))


@pytest.mark.parametrize(("effect", "name"), [(np.log, "log(cover)"), (np.positive, "cover")])
def test_in_a_regression_the_target_decides_on_the_logarithm(effect, name):
    X = columns()[["cover", "age"]]
    y = effect(X.cover) / effect(X.cover).std() + X.age / 10
    assert dnest.TableEncoder(task="regression").fit(X, y).get_feature_names_out()[0] == name


@pytest.mark.parametrize("task", ["regression", "counts", "classification"])
def test_codes_get_levels_only_where_a_line_does_not_fit(task):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"hour": rng.integers(0, 24, 2000), "children": rng.integers(0, 6, 2000)})
    signal = np.sin(X.hour / 2) + X.children / 2 - 1
    y = {
        "regression": signal + rng.normal(size=2000),
        "counts": rng.poisson(np.exp(signal)),
        "classification": signal + rng.logistic(size=2000) > 0,
    }[task]
    names = dnest.TableEncoder(task=task).fit(X, y).get_feature_names_out()
    assert set(names) == {"hour", "children", *(f"hour={hour}" for hour in range(24))}


def test_a_log_link_limits_extrapolation_but_follows_next_year():
    X = columns()[["age", "year"]]
    new = pd.DataFrame({"age": [50, 5000], "year": [2011, 2012]})
    limited = dnest.TableEncoder(task="counts").fit(X).transform(new)
    np.testing.assert_allclose(limited, [[50, 2011], [X.age.max() + np.ptp(X.age) / 4, 2012]])
    fenced = dnest.TableEncoder(task="regression").fit(X).transform(new)
    np.testing.assert_allclose(fenced, [[50, 2011], [50 + 8.2 * 10, 2012]], rtol=0.1)


def test_gaps_get_an_indicator_also_in_a_column_of_ticks():
    X = pd.DataFrame({"tsh": [1, 3, np.nan, np.nan], "ticked": [1, np.nan, np.nan, 1]})
    encoder = dnest.TableEncoder(task="classification")
    assert encoder.fit_transform(X).tolist() == [[1, 0, 0], [3, 0, 1], [2, 1, 1], [2, 1, 0]]
    assert encoder.get_feature_names_out().tolist() == ["tsh", "tsh:missing", "ticked:missing"]
    assert dnest.TableEncoder().fit_transform(X).shape == (4, 1)


def test_scattered_gaps_do_not_double_an_assay():
    rng = np.random.default_rng(0)
    calls = np.where(rng.random((60, 2000)) < 0.1, np.nan, rng.integers(0, 3, (60, 2000)))
    assert dnest.TableEncoder(task="counts").fit_transform(calls).shape == (60, 2200)


def test_covariates_keep_their_place_when_a_training_set_lacks_a_level():
    X = pd.DataFrame(
        {"marker": np.int8([0, 1, 2] * 4), "site": [*"aaaaabbbbccc"], "age": range(12)}
    )
    encoder = dnest.preset("ridge", X, "regression", covariates=["site", "age"])[0]["encode"]
    encoded = encoder.fit_transform(X[:9])
    assert encoder.get_feature_names_out().tolist() == ["age", "site=b", "constant", "marker"]
    assert encoded.dtype == np.int8 and not encoded[:, 2].any()
    with pytest.raises(dnest.InputError, match="Call preset with the table"):
        encoder.fit(X.assign(site=[*"aabbccddeeff"]))
