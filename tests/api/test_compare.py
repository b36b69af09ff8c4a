"""Paired differences: between runs, and from the model without skill."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from outcomes import small
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsRegressor

import dnest
from dnest.stats.differences import holm
from dnest.stats.digests import digest_of_features

N = 90
RNG = np.random.default_rng(1)
X = RNG.normal(size=(N, 4))
Y = np.exp((X[:, 0] + RNG.normal(size=N)) / 2)
LABELS = np.where(Y > 1.5, "ill", "well")
WEIGHTS = RNG.uniform(0.2, 3, N)
GROUPS = RNG.integers(20, size=N)
CUBED = dnest.Loss(lambda y, p: abs(y - p) ** 3, name="cubed")
NUMBERS = ["difference", "low", "high", "p_value"]


def run(model=None, X=X, y=Y, scoring=("mse", "pearson_r", CUBED), seed=0, **per_row):
    return small(model or Ridge(), scoring=scoring, seed=seed, final=False).run(X, y, **per_row)


@pytest.fixture(scope="module")
def runs():
    return {"ridge": run(), "near": run(KNeighborsRegressor(1)), "far": run(Ridge(300))}


def by_hand(mean, error, freedom):
    half = stats.t.ppf(0.975, freedom) * error
    return mean, mean - half, mean + half, 2 * stats.t.sf(abs(mean) / error, freedom)


def test_differences_by_group_follow_the_formula():
    a, b = (run(m, groups=GROUPS, sample_weight=WEIGHTS) for m in (Ridge(), Ridge(300)))
    gaps = (a.predictions.y_pred - Y) ** 2 - (b.predictions.y_pred - Y) ** 2
    mean = np.average(gaps, weights=WEIGHTS)
    u = (WEIGHTS * (gaps - mean) / WEIGHTS.sum()).groupby(GROUPS).sum()
    error = np.sqrt((1 + 3 / 2) * len(u) / (len(u) - 1) * (u**2).sum())
    np.testing.assert_allclose(
        dnest.compare(a, b)[NUMBERS].iloc[0], by_hand(mean, error, len(u) - 1)
    )
    assert a.predictions.group.tolist() == GROUPS.tolist()


def test_a_metric_of_whole_folds_gets_the_corrected_t(runs):
    a, b = runs["ridge"], runs["near"]
    gaps = a.folds.score_pearson_r - b.folds.score_pearson_r
    expected = by_hand(gaps.mean(), gaps.std() * np.sqrt(1 / 3 + 1 / 2), 2)
    np.testing.assert_allclose(dnest.compare(a, b, metric="pearson_r")[NUMBERS].iloc[0], expected)


def test_all_pairs_are_adjusted(runs):
    table = dnest.compare(runs)
    pairs = list(zip(table["first"], table["second"], strict=True))
    assert pairs == [("ridge", "near"), ("ridge", "far"), ("near", "far")]
    alone = np.array([dnest.compare(runs[a], runs[b]).p_value[0] for a, b in pairs])
    assert table.p_value.min() == pytest.approx(3 * alone.min())
    pd.testing.assert_frame_equal(table, dnest.compare(**runs))
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.9])


@pytest.mark.parametrize("metric", [None, "pearson_r", "cubed", "r2", CUBED])
def test_saved_runs_compare_as_live_ones(metric, runs, tmp_path):
    for name, result in runs.items():
        result.save(tmp_path / name)
    saved = dnest.compare([tmp_path / name for name in runs], metric=metric)
    pd.testing.assert_frame_equal(saved[NUMBERS], dnest.compare(runs, metric=metric)[NUMBERS])
    same = dnest.compare(runs["ridge"], tmp_path / "ridge", metric=metric)
    assert same[NUMBERS].iloc[0].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("metric", ["neg_mean_squared_error", CUBED])
def test_a_run_without_the_metric_is_rescored(metric):
    first = run(scoring=metric)
    has, lacks = (dnest.compare(first, run(Ridge(300), scoring=s)) for s in (metric, "mae"))
    pd.testing.assert_frame_equal(has, lacks)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": X[1:], "y": Y[1:]}, "90 and 89 rows"),
        ({"y": Y + (np.arange(N) == 7)}, "differ, in y"),
        ({"sample_weight": WEIGHTS}, "in sample_weight"),
        ({"groups": GROUPS}, "in groups"),
        ({"seed": 1}, "in outer folds"),
        ({"X": X[:, :2]}, "in X.*same_features=False"),
        ({"scoring": {"mse": "mae"}}, "different metrics"),
    ],
)
def test_runs_that_cannot_be_paired(change, message, runs):
    with pytest.raises(dnest.InputError, match=message):
        dnest.compare(runs["ridge"], run(**change))


def test_other_features_of_the_same_rows(runs):
    frame = pd.DataFrame(X, index=np.arange(N) + 100)
    assert dnest.compare(runs["ridge"], run(X=frame)).p_value[0] == 1
    assert dnest.compare(run(X=frame), run(X=frame[[1]]), same_features=False).difference[0] < 0
    with pytest.raises(dnest.InputError, match="other labels"):
        dnest.compare(run(X=frame), run(X=frame[::-1]), same_features=False)


def test_bad_arguments(runs):
    one = runs["ridge"]
    for others, options, message in [
        ((), {}, "at least two"),
        ((Ridge(),), {}, "results or their folders"),
        ((one,), {"metric": ["mse", "r2"]}, "single metric"),
        ((replace(one, record=replace(one.record, pooling="folds")),), {}, "differ in pooling"),
    ]:
        with pytest.raises(dnest.InputError, match=message):
            dnest.compare(one, *others, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda last: [["a", 1], ["b", last]],
        lambda last: ["a text", f"text {last}"],
        lambda last: [{"a": 1}, {"a": last}],
        lambda last: sparse.coo_array([[0, 1], [last, 0]]),
        lambda last: pd.DataFrame({"a": [1, None], "b": pd.Categorical([1, last])}),
        lambda last: pd.DataFrame({"when": pd.to_datetime([1, last], unit="D")}),
        lambda last: [np.zeros(2), np.full(3, last)],
        lambda last: np.full((3000, 1000), last, "int8"),
    ],
)
def test_the_digest_tells_values_apart(make):
    assert digest_of_features(make(2)) == digest_of_features(make(2)) != digest_of_features(make(3))


@pytest.mark.parametrize(
    ("model", "y", "metric", "dummy"),
    [
        (Ridge(), Y, "rmse", DummyRegressor()),
        (Ridge(), np.c_[Y, -Y], "r2", DummyRegressor()),
        (Ridge(), Y, "mae", DummyRegressor(strategy="median")),
        (Ridge(), Y, "neg_median_absolute_error", DummyRegressor(strategy="median")),
        (LogisticRegression(), LABELS, "accuracy", DummyClassifier()),
        (LogisticRegression(), LABELS, "log_loss", DummyClassifier()),
        (
            LogisticRegression(),
            LABELS,
            "f1:ill",
            DummyClassifier(strategy="constant", constant="ill"),
        ),
    ],
)
@pytest.mark.parametrize("per_row", [{}, {"sample_weight": WEIGHTS, "groups": GROUPS}])
def test_the_baseline_is_a_comparison_with_a_dummy(model, y, metric, dummy, per_row):
    ours, theirs = (run(m, y=y, scoring=metric, **per_row) for m in (model, dummy))
    expected = [theirs.estimate, *dnest.compare(ours, theirs)[NUMBERS].iloc[0]]
    np.testing.assert_allclose(ours.baseline.loc[metric], expected)


def test_the_baseline_of_the_auc_is_one_half():
    result = run(LogisticRegression(), y=LABELS, scoring="roc_auc")
    row = result.baseline.iloc[0]
    np.testing.assert_allclose(
        np.add(row[:4], [0, 0.5, 0.5, 0.5]), [0.5, result.estimate, *result.interval]
    )
    assert (row.p_value < 0.05) == (row.low > 0)


def test_a_difference_without_spread_is_not_certain():
    models = [DummyRegressor(strategy="constant", constant=c) for c in (0, -1)]
    a, b = (run(m, X=X[:6], y=np.arange(6.0), scoring="mae") for m in models)
    assert dnest.compare(a, b)[["difference", "p_value"]].iloc[0].tolist() == [-1, 1 / 32]


def test_the_baseline_learns_from_training_rows_alone():
    options = {"y": np.arange(N, dtype=float), "scoring": "mse", "time": np.arange(N)}
    assert run(**options).baseline.estimate["mse"] == pytest.approx(
        run(DummyRegressor(), **options).estimate
    )


def test_the_baseline_suits_a_loss_of_the_users():
    pinball = dnest.Loss(lambda y, p: np.where(y > p, 0.9, 0.1) * abs(y - p))
    best = run(DummyRegressor(strategy="quantile", quantile=0.9), scoring=pinball)
    assert best.baseline.estimate.iloc[0] == pytest.approx(best.estimate, rel=0.05)


def test_leave_one_out_does_not_make_the_baseline_always_wrong():
    cv = small(LogisticRegression(), outer=LeaveOneOut(), final=False)
    assert cv.run(X[:12], np.arange(12) % 2).baseline.estimate["accuracy"] == 0.5


def test_metrics_without_a_baseline(runs):
    assert runs["ridge"].baseline.estimate.isna().tolist() == [False, True, False]
    clustering = small(KMeans(2)).run(X, None)
    assert clustering.baseline.isna().all(axis=None)
    assert (clustering.about["task"], clustering.about["baseline"]) == ("other", None)


def test_the_layout_shows_the_folds():
    time = RNG.permutation(900)
    result = run(X=np.tile(X, (10, 1)), y=np.tile(Y, 10), scoring="mse", time=time)
    assert result.about["layout_order"] == "by time"
    outer = result.layout[result.layout.inner_fold.isna()]
    for fold, bins in outer.groupby("fold"):
        tested = time[result.predictions.row[result.predictions.fold == fold]]
        np.testing.assert_allclose(bins.test, np.bincount(tested // 3, minlength=300) / 3)
        assert bins.train.sum() * 3 == pytest.approx(result.folds.n_train[fold])
    inner = result.layout.dropna()
    assert inner.inner_fold.nunique() == 2
    assert inner.bin[inner.test > 0].max() == outer.query("fold == 0 and train > 0").bin.max()
