"""Metrics from stored predictions, for all rows and by subgroup."""

import pickle

import numpy as np
import pandas as pd
import pytest
from outcomes import small
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.svm import SVC

import dnest

N = 90
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 3))
Y = X[:, 0] + RNG.normal(size=N)
LABELS = np.where(Y > 0, "ill", "well")
WEIGHTS = RNG.uniform(0.2, 3, N)
CUBED = dnest.Loss(lambda y, p: abs(y - p) ** 3, name="cubed", nonnegative=True)
OF_NUMBERS = ["rmse", "r2", "pearson_r", "neg_median_absolute_error", CUBED]
OF_CLASSES = ["log_loss", "accuracy", "roc_auc", "f1:ill", "matthews_corrcoef"]
DESIGNS = {
    "plain": ({}, {}),
    "weights and repeats": ({"repeats": 2}, {"sample_weight": WEIGHTS}),
    "groups": ({}, {"groups": RNG.choice(list("abcdefghijklmno"), N)}),
    "time": ({}, {"time": RNG.permutation(N)}),
    "fold means": ({"pooling": "folds"}, {"sample_weight": WEIGHTS}),
    "overlapping": ({"outer": ShuffleSplit(4, test_size=0.3)}, {}),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("model", "data", "scoring"),
    [
        (Ridge(), (X.astype("float32"), Y), OF_NUMBERS),
        (Ridge(), (X, pd.DataFrame({"b": Y, "a": Y**2})), ["r2", "mae"]),
        (LogisticRegression(), (X, LABELS), OF_CLASSES),
        (SVC(), (X, np.digitize(Y, [-0.5, 0.5])), ["f1_macro", "balanced_accuracy"]),
    ],
    ids=["regression", "two targets", "binary", "three classes"],
)
def test_computing_the_runs_metrics_anew_gives_them_again(model, data, scoring, design, tmp_path):
    options, per_row = DESIGNS[design]
    result = small(model, scoring=scoring, final=False, **options).run(*data, **per_row)
    result.save(tmp_path)
    loaded = dnest.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.rescore(), result.metrics, check_exact=True)
    # Under other names, the run's own rows cannot stand in.
    loaded.metrics.index = "own " + loaded.metrics.index
    reordered = design in ("time", "overlapping") or data[1].ndim > 1  # sums round differently
    exact = {"rtol": 1e-12, "atol": 0} if reordered else {"check_exact": True}
    pd.testing.assert_frame_equal(loaded.rescore(scoring), result.metrics, **exact)


@pytest.fixture(scope="module")
def regression():
    frame = pd.DataFrame(X, index=[f"p{i}" for i in range(N)])
    return small(Ridge(), scoring=["mse", CUBED]).run(frame, Y, sample_weight=WEIGHTS)


@pytest.fixture(scope="module")
def binary():
    return small(LogisticRegression()).run(X, LABELS)


def test_a_new_metric_is_what_a_run_with_it_would_give(binary):
    scoring = ["accuracy", "brier", "roc_auc", metrics.make_scorer(metrics.cohen_kappa_score)]
    expected = small(LogisticRegression(), scoring=scoring).run(X, LABELS).metrics
    pd.testing.assert_frame_equal(binary.rescore(scoring), expected)


def test_subgroups_match_scikit_learn(regression):
    by = pd.DataFrame({"sex": ["f", "m", None] * 30, "n": np.arange(N) % 2})
    table = regression.rescore(["mae", "r2"], by=by)
    assert table.columns[:4].tolist() == ["sex", "by_n", "metric", "n"]
    assert table.sex.isna().tolist() == [False] * 8 + [True] * 4
    parts = regression.predictions.groupby([by.sex, by.n], dropna=False)
    expected = [
        function(part.y_true, part.y_pred, sample_weight=part.weight)
        for _, part in parts
        for function in (metrics.mean_absolute_error, metrics.r2_score)
    ]
    np.testing.assert_allclose(table.estimate, expected)
    assert (table.n == 15).all() and (table.low < table.estimate).all()


@pytest.mark.parametrize("design", DESIGNS)
def test_one_subgroup_of_everyone_is_the_whole(design):
    options, per_row = DESIGNS[design]
    result = small(Ridge(), scoring=OF_NUMBERS, final=False, **options).run(X, Y, **per_row)
    table, columns = result.rescore(by=np.zeros(N)), ["estimate", "low", "high"]
    np.testing.assert_allclose(table[columns], result.metrics[columns])
    assert (table.n == result.predictions.row.nunique()).all()


def test_a_subgroups_interval_rests_on_its_own_rows(regression):
    few = regression.rescore("mse", by=np.arange(N) < 12).iloc[1]
    assert few.high / few.low > 2 * regression.interval[1] / regression.interval[0]


def test_subgroups_that_lack_a_class_or_a_fold(binary):
    by = np.where(binary.predictions.fold == 0, "one fold", LABELS).astype(object)
    by[np.flatnonzero(by == "ill")[0]] = "alone"
    table = binary.rescore(["accuracy", "roc_auc", "recall:ill"], by=by)
    table = table.set_index(["subgroup", "metric"])
    assert table.estimate["well"].isna().tolist() == [False, True, True]
    assert table.n_folds["ill"].tolist() == [2, 0, 2]
    fold = binary.predictions.query("fold == 0")
    area = table.loc["one fold", "roc_auc"]
    assert area.estimate == pytest.approx(metrics.roc_auc_score(fold.y_true, fold.proba_well))
    assert area.n_folds == 1 and area.low < area.estimate
    assert table.n["alone", "accuracy"] == 1 and np.isnan(table.low["alone", "accuracy"])


@pytest.mark.parametrize(
    ("scoring", "by", "message"),
    [
        (lambda model, X, y, sample_weight: 0, None, "needs the fitted models"),
        ("accuracy", None, "is for classifiers"),
        ("rmes", None, "Did you mean 'rmse'"),
        (dnest.Loss(lambda y, p: 0.0), None, "one value for each row"),
        (dnest.Loss(np.subtract, response="predict_proba"), None, "was not stored"),
        (None, "sex", "pass the column itself"),
        (None, [1, 2], "had 90 rows"),
        (None, pd.Series(0, index=[f"p{i}" for i in range(N)][::-1]), "another order"),
    ],
)
def test_refusals(scoring, by, message, regression):
    with pytest.raises(dnest.InputError, match=message):
        regression.rescore(scoring, by)


def test_what_a_run_did_not_keep_is_refused(regression):
    with pytest.raises(dnest.InputError, match="needs predict_proba, which was not stored"):
        small(SVC()).run(X, LABELS).rescore("log_loss")
    with pytest.raises(dnest.InputError, match="holds a single row"):
        small(Ridge(), outer=8).run(X[:8], Y[:8]).rescore("pearson_r")
    with pytest.raises(dnest.InputError, match="needs the fitted models"):
        small(KMeans(2)).run(X, None).rescore(by=LABELS)
    with pytest.raises(dnest.InputError, match="Pass the Loss or scorer itself"):
        pickle.loads(pickle.dumps(regression)).rescore(by=LABELS)
