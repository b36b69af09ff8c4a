"""Each kind of interval, computed again from the table of predictions."""

import numpy as np
import pytest
from pytest import approx
from references import (
    Scripted,
    ScriptedClassifier,
    classification,
    regression,
    row_numbers,
    run,
    uneven_weights,
)
from scipy import stats
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.naive_bayes import GaussianNB

import dnest

N, K = 90, 3
GROUPS = np.random.default_rng(0).integers(25, size=N)
WEIGHTS = uneven_weights(N) * (np.arange(N) % 10 > 0)
designs = pytest.mark.parametrize(
    ("per_row", "repeats"),
    [
        ({}, 1),
        ({"sample_weight": WEIGHTS}, 1),
        ({"groups": GROUPS}, 1),
        ({"groups": GROUPS, "sample_weight": WEIGHTS}, 2),
    ],
    ids=["plain", "weights", "groups", "all"],
)


def assess(scoring, per_row=None, classes=0, **options):
    model, data = (
        (GaussianNB(), classification(N, classes)) if classes else (Ridge(), regression(N))
    )
    return run(model, [{}], *data, per_row, scoring=scoring, **options)


def half_width(result, per_row, influence):
    """Returns h and t. `influence(table, weights)` gives u for the rows of one repeat."""
    weights, units = per_row.get("sample_weight", np.ones(N)), per_row.get("groups", np.arange(N))
    G, variances = len(set(units[weights > 0])), []
    for _, table in result.predictions.groupby("repeat"):
        u = np.bincount(units, influence(table.reset_index(), weights))
        variances.append(G / (G - 1) * (u**2).sum())
    t, c = stats.t.ppf(0.975, G - 1), 1 / len(variances) + K / (K - 1)
    return t * np.sqrt(c * np.mean(variances)), t


def of_mean(loss):
    def influence(table, w):
        losses = loss(table.y_true, table.y_pred)
        return w * (losses - np.average(losses, weights=w)) / w.sum()

    return influence


def by_jackknife(value):
    """The infinitesimal jackknife: nudge each row's weight and see how the metric moves."""

    def influence(table, w):
        base = value(table, w)
        return np.array([value(table, w * (1 + 1e-6 * row)) - base for row in np.eye(N)]) / 1e-6

    return influence


def wilson(p, size, t):
    return tuple(np.sort(np.roots([1 + t**2 / size, -2 * p - t**2 / size, p**2])))


@designs
def test_per_row_losses(per_row, repeats):
    scoring = ["mse", "neg_mean_squared_error", "rmse", dnest.Loss(lambda y, p: (y - p) ** 2)]
    result = assess(scoring, per_row, repeats=repeats)
    h, _ = half_width(result, per_row, of_mean(lambda y, p: (y - p) ** 2))
    bounds = result.estimate * np.exp(np.array([-h, h]) / result.estimate)
    mse, negated, rmse, signed = result.metrics[["low", "high"]].to_numpy()
    assert mse == approx(bounds)
    assert negated == approx(-bounds[::-1])
    assert rmse == approx(np.sqrt(bounds), rel=1e-9 if repeats == 1 else 1e-2)
    assert signed == approx([result.estimate - h, result.estimate + h])


@designs
def test_accuracy_has_wilsons_interval_on_the_effective_size(per_row, repeats):
    result = assess(["accuracy", "error"], per_row, classes=2, repeats=repeats)
    h, t = half_width(result, per_row, of_mean(lambda y, p: 1.0 * (y == p)))
    p = result.estimate
    assert result.interval == approx(wilson(p, p * (1 - p) * (t / h) ** 2, t), abs=2e-3)
    assert result.metrics.low["error"] == approx(1 - result.interval[1])


@pytest.mark.parametrize("wrong", [0, 20, N])
def test_wilson_on_plain_rows_and_at_the_ends(wrong):
    y = np.arange(N) % 2
    model = ScriptedClassifier(lambda name, train, test: y[test] ^ (test < wrong))
    result = run(model, [{}], row_numbers(N), y)
    assert result.interval == approx(wilson(1 - wrong / N, N / 2.5, stats.t.ppf(0.975, N - 1)))


@pytest.mark.parametrize("per_row", [{}, {"groups": GROUPS, "sample_weight": WEIGHTS}])
@pytest.mark.parametrize(
    ("name", "function", "classes"),
    [
        ("r2", sk.r2_score, 0),
        ("f1", sk.f1_score, 2),
        ("balanced_accuracy", sk.balanced_accuracy_score, 3),
        ("matthews_corrcoef", sk.matthews_corrcoef, 3),
    ],
)
def test_the_delta_method_agrees_with_the_jackknife(name, function, classes, per_row):
    def value(table, w):
        return function(table.y_true.to_numpy(), table.y_pred.to_numpy(), sample_weight=w)

    result = assess(name, per_row, classes)
    h, _ = half_width(result, per_row, by_jackknife(value))
    assert result.interval == approx((result.estimate - h, min(result.estimate + h, 1)), abs=1e-5)


@designs
def test_auc_uses_each_rows_share_of_the_pairs(per_row, repeats):
    def influence(table, w):
        u = np.zeros(N)
        for _, fold in table.groupby("fold"):
            a, b = (fold[fold.y_true == label] for label in (1, 0))
            wins = (1 + np.sign(np.subtract.outer(a.proba_1.values, b.proba_1.values))) / 2
            pairs = np.outer(w[a.row], w[b.row]) / (w[a.row].sum() * w[b.row].sum())
            moves = pairs * (wins - (pairs * wins).sum()) * w[fold.row].sum() / w.sum()
            u[a.row], u[b.row] = moves.sum(axis=1), moves.sum(axis=0)
        return u

    result = assess("roc_auc", per_row, classes=2, repeats=repeats)
    h, _ = half_width(result, per_row, influence)
    assert result.interval == approx((result.estimate - h, min(result.estimate + h, 1)))


@pytest.mark.parametrize(
    ("scoring", "per_row", "options"),
    [
        ("neg_median_absolute_error", {}, {"repeats": 3}),
        ("mse", {}, {"outer": ShuffleSplit(8, test_size=0.2, random_state=0)}),
        ("mse", {"time": np.arange(N)}, {}),
    ],
)
def test_the_corrected_t(scoring, per_row, options):
    result = assess(scoring, per_row, **options)
    folds, n = result.folds, len(result.folds)
    overlap = folds.n_test.mean() / folds.n_train.mean()
    h = stats.t.ppf(0.975, n - 1) * folds.score.std() * np.sqrt(1 / n + overlap)
    low = max(result.estimate - h, 0) if scoring == "mse" else result.estimate - h
    assert result.interval == approx((low, result.estimate + h))


def test_intervals_stay_within_the_range_of_the_metric():
    names = ["roc_auc_ovo", "average_precision", "top_k_accuracy", "rand_score", "f1_macro"]
    table = assess(names, classes=3, outer=2).metrics
    assert table.low.min() >= 0
    assert table.high.max() == 1


def test_the_interval_of_the_brier_score_ends_at_one():
    X, y = classification(15)
    always_wrong = DummyClassifier(strategy="constant", constant=1)
    assert run(always_wrong, [{}], X, y, outer=2, scoring="brier").interval[1] == 1


def test_a_plain_mean_of_folds_weighs_each_fold_alike():
    fold_ids = np.repeat([0, 1, 2], [10, 20, 60])
    result = assess("mse", {"fold_ids": fold_ids}, pooling="folds")
    alike = {"sample_weight": 1 / np.bincount(fold_ids)[fold_ids]}
    h, _ = half_width(result, alike, of_mean(lambda y, p: (y - p) ** 2))
    assert result.interval[1] == approx(result.estimate * np.exp(h / result.estimate))


def test_one_split_gives_no_interval():
    result = assess("mse", outer=ShuffleSplit(1, random_state=0))
    assert np.isnan(result.interval).all()
    assert "no interval" in str(result)


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_dominant_group_calls_for_the_jackknife(repeats):
    groups = np.maximum(np.arange(N) // 3, 9)  # a third of the rows, then 20 groups of three
    loss = dnest.Loss(lambda y, p: (y - p) ** 2)
    result = assess(loss, {"groups": groups}, repeats=repeats)
    variances = []
    for _, table in result.predictions.groupby("repeat"):
        losses = (table.y_true - table.y_pred).to_numpy() ** 2
        without = np.array([losses[groups != g].mean() for g in set(groups)])
        variances.append(20 / 21 * ((without - losses.mean()) ** 2).sum())
    effective = N**2 / (30**2 + 20 * 3**2)
    h = stats.t.ppf(0.975, effective - 1) * np.sqrt((1 / repeats + 1.5) * np.mean(variances))
    assert result.interval == approx((result.estimate - h, result.estimate + h))


def test_one_row_with_nearly_all_the_weight_leaves_little_known():
    model = Scripted(lambda name, train, test: test > 0)
    weights = np.r_[1e9, np.ones(N - 1)]
    result = run(model, [{}], row_numbers(N), np.zeros(N), {"sample_weight": weights})
    assert result.interval == (0, np.inf)


def test_auc_with_one_group_a_fold_rests_on_the_spread_between_groups():
    X, y = classification(240)
    sites = {"groups": np.arange(240) // 20}
    result, other = (
        run(GaussianNB(), [{}], part, y, sites, outer=12, scoring="roc_auc")
        for part in (X, X[:, 1:])
    )
    scale = stats.t.ppf(0.975, 11) * np.sqrt(1 + 12 / 11)
    assert result.estimate - result.interval[0] == approx(scale * stats.sem(result.folds.score))
    pair = dnest.compare(result, other, same_features=False).iloc[0]
    spread = stats.sem(result.folds.score - other.folds.score)
    assert pair.high - pair.difference == approx(scale * spread)


def test_auc_with_one_positive_a_fold_counts_the_spread_between_them():
    X, y = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) < 8
    result = run(GaussianNB(), [{}], X, y, outer=8, scoring="roc_auc")
    moves = result.influence["roc_auc"][:8]
    folds = result.folds.score[result.predictions.fold[:8]]
    assert moves.to_numpy() == approx((folds.to_numpy() - result.estimate) / 8)


def separable(positives, scoring, **options):
    y = 1 * (np.arange(N) < positives)
    X = regression(N)[0] + 99 * y[:, None]
    return run(GaussianNB(), [{}], X, y, scoring=scoring, **options)


@pytest.mark.parametrize(("positives", "repeats"), [(9, 1), (9, 2), (45, 1)])
def test_a_perfect_score_is_only_as_sure_as_the_classes_are_large(positives, repeats):
    m, n, z = positives, N - positives, stats.norm.ppf(0.975)
    names = ["recall", "balanced_accuracy", "roc_auc"]
    result = separable(m, names, repeats=repeats)
    recall, balanced, area = result.metrics.low
    assert recall == approx(stats.binomtest(m, m).proportion_ci(method="wilson").low)
    assert balanced == approx(wilson(1, 4 / (1 / m + 1 / n), z)[0])
    # Hanley and McNeil's variance, with both class sizes in its numerator set to their mean.
    q1, q2 = area / (2 - area), 2 * area**2 / (1 + area)
    variance = (area * (1 - area) + (N / 2 - 1) * (q1 + q2 - 2 * area**2)) / (m * n)
    assert 0 < 1 - area == approx(z * np.sqrt(variance))
    assert result.metrics.interval.str.contains("class sizes").all()


def test_rescoring_and_subgroups_heed_the_class_sizes():
    result = separable(12, "accuracy")
    lows = [stats.binomtest(m, m).proportion_ci(method="wilson").low for m in (12, 6, 6)]
    found = [*result.rescore("recall").low, *result.rescore("recall", by=np.arange(N) % 2).low]
    assert found == approx(lows)


def test_a_class_that_is_never_found_may_still_have_some_recall():
    y = 1 * (np.arange(N) < 10)
    result = run(DummyClassifier(), [{}], row_numbers(N), y, scoring="recall")
    assert result.interval == approx(stats.binomtest(0, 10).proportion_ci(method="wilson"))


def test_a_scarce_class_is_heeded_short_of_a_perfect_score():
    y = 1 * (np.arange(N) < 20)
    model = ScriptedClassifier(lambda name, train, test: y[test] * (test > 0))
    result = run(model, [{}], row_numbers(N), y, scoring="recall")
    assert result.interval[0] == approx(stats.binomtest(19, 20).proportion_ci(method="wilson").low)
