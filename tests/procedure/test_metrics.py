"""Every metric against scikit-learn's own functions, fold by fold and pooled."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from references import Scripted, classification, regression, row_numbers, run, uneven_weights
from sklearn import metrics as sk
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dnest

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")

N, FOLDS = 62, KFold(3)
X, NUMBERS = regression(N)
TASKS = {
    "regression": (PoissonRegressor(), X, np.exp(NUMBERS / 3)),
    "targets": (DecisionTreeRegressor(max_depth=2, random_state=0), X, np.exp(regression(N, 2)[1])),
    "binary": (LogisticRegression(), *classification(N)),
    "multiclass": (GaussianNB(), *classification(N, 3, seed=1)),
    "multilabel": (
        DecisionTreeClassifier(max_depth=2, random_state=0),
        X,
        (regression(N, 3)[1] > 0).astype(int),
    ),
}
POOLED = {
    "r2": sk.r2_score,
    "rmse": sk.root_mean_squared_error,
    "mse": sk.mean_squared_error,
    "mae": sk.mean_absolute_error,
}


def by_fold(scorer, model, X, y, weights=None):
    scores = []
    for train, test in FOLDS.split(X):
        on = [{} if weights is None else {"sample_weight": weights[at]} for at in (train, test)]
        fitted = clone(model).fit(X[train], y[train], **on[0])
        scores.append(scorer(fitted, X[test], y[test], **on[1]))
    return scores


def assess(model, X, y, scoring, weights=None, **options):
    options = {"outer": FOLDS, "scoring": scoring} | options
    return run(model, [{}], X, y, {"sample_weight": weights}, **options)


def fold_scores(result):
    return dict(
        zip(result.metrics.index, result.folds.filter(regex="^score").T.values, strict=True)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_every_name_gives_scikit_learns_score_or_is_refused_before_fitting(task, weighted):
    model, X, y = TASKS[task]
    weights, expected, accepted = uneven_weights(N) if weighted else None, {}, []
    fits = [
        (clone(model).fit(X[a], y[a], sample_weight=weights[a] if weighted else None), b)
        for a, b in FOLDS.split(X)
    ]
    for name in sk.get_scorer_names():
        try:
            expected[name] = [
                sk.get_scorer(name)(
                    m, X[b], y[b], **{"sample_weight": weights[b]} if weighted else {}
                )
                for m, b in fits
            ]
        except (ValueError, TypeError, AttributeError):
            try:
                cv = dnest.NestedCV(model, [{}], outer=2, inner=2, scoring=name)
                cv.plan(X, y, sample_weight=weights)
                accepted.append(name)
            except dnest.InputError:
                pass
    # Whether a deviance exists depends on the predictions, and dnest extends it to several targets.
    assert not [name for name in accepted if "deviance" not in name]
    result = assess(model, X, y, list(expected), weights)
    for name, scores in fold_scores(result).items():
        assert scores == approx(expected[name], nan_ok=True), name
    inside = result.metrics.dropna().query("low <= estimate <= high")
    assert list(inside.index) == list(result.metrics.dropna().index)


@pytest.mark.parametrize("weights", [None, uneven_weights(N) * (np.arange(N) % 7 > 0)])
@pytest.mark.parametrize("task", TASKS)
def test_pooled_metrics_are_those_of_all_predictions_together(task, weights):
    def with_options(function, **options):
        return lambda *args, **more: function(*args, **more, **options)

    rates = {"f1": sk.f1_score, "precision": sk.precision_score, "recall": sk.recall_score}
    labels = {"accuracy": sk.accuracy_score, "error": sk.zero_one_loss} | {
        f"{name}_{average}": with_options(function, average=average)
        for name, function in (rates | {"jaccard": sk.jaccard_score}).items()
        for average in ("macro", "micro", "weighted")
    }
    chances = {"log_loss": sk.log_loss, "brier": sk.brier_score_loss}
    classes = labels | chances | {"balanced_accuracy": sk.balanced_accuracy_score}
    classes |= {"matthews_corrcoef": sk.matthews_corrcoef}
    deviances = {
        "poisson_deviance": sk.mean_poisson_deviance,
        "gamma_deviance": sk.mean_gamma_deviance,
    }
    functions = {
        "regression": POOLED | deviances,
        "targets": POOLED,
        "binary": classes | rates,
        "multiclass": classes,
        "multilabel": labels,
    }[task]
    model, X, y = TASKS[task]
    result = assess(model, X, y, list(functions), weights)
    for name, function in functions.items():
        said = result.predictions.filter(like="proba" if name in chances else "y_pred").squeeze()
        expected = function(y, said.to_numpy(), sample_weight=weights)
        assert result.metrics.estimate[name] == approx(expected), name


def test_per_fold_metrics_are_weighted_by_fold_size():
    def correlation(model, X, y, sample_weight):
        c = np.cov(y, model.predict(X), aweights=sample_weight)
        return c[0, 1] / np.sqrt(c[0, 0] * c[1, 1])

    weights = uneven_weights(N) * np.arange(1, N + 1)
    sizes = [weights[test].sum() for _, test in FOLDS.split(X)]
    for name, scorer, task in [
        ("pearson_r", correlation, "regression"),
        (correlation, correlation, "regression"),
        ("roc_auc", sk.get_scorer("roc_auc"), "binary"),
    ]:
        expected = np.average(by_fold(scorer, *TASKS[task], weights), weights=sizes)
        assert assess(*TASKS[task], name, weights).estimate == approx(expected)


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (["no", "yes"], object),
        (["no", "yes"], "string"),
        (["no", "yes"], pd.CategoricalDtype(["yes", "unused", "no"])),
        ([False, True], bool),
        ([False, True], "boolean"),
        ([-1, 1], "Int64"),
        ([3, 7], "category"),
        ([3, 7], float),
    ],
)
def test_the_type_of_the_labels_changes_nothing(labels, dtype):
    model, X, y = TASKS["binary"]
    names = ["accuracy", "roc_auc", "log_loss", "brier", "f1_macro", "d2_log_loss_score"]
    named = [f"{name}:{labels[1]}" for name in ("f1", "average_precision")]
    result = assess(model, X, pd.Series(np.array(labels)[y]).astype(dtype), names + named)
    plain = assess(model, X, y, [*names, "f1", "average_precision"])
    assert result.metrics.estimate.tolist() == approx(plain.metrics.estimate.tolist())


@pytest.mark.parametrize("model", [GaussianNB(), RidgeClassifier()])
@pytest.mark.parametrize(("task", "label"), [("binary", 0), ("multiclass", 1)])
def test_any_class_can_be_the_positive_one(model, task, label):
    def precision_of_ranks(model, X, y):
        ranks = getattr(model, "decision_function", None) or model.predict_proba
        ranks = ranks(X)
        return sk.average_precision_score(y == label, ranks[:, label] if ranks.ndim > 1 else -ranks)

    _, X, y = TASKS[task]
    result = assess(model, X, y, [f"average_precision:{label}", f"recall:{label}"])
    assert result.folds.score.tolist() == approx(by_fold(precision_of_ranks, model, X, y))
    assert result.metrics.estimate.iloc[1] == approx(
        np.mean(result.predictions.y_pred[y == label] == label)
    )


def test_tied_ranks_count_half():
    stump, (_, X, y) = DecisionTreeClassifier(max_depth=1, random_state=0), TASKS["binary"]
    expected = by_fold(sk.get_scorer("roc_auc"), stump, X, y)
    assert assess(stump, X, y, "roc_auc").folds.score.tolist() == approx(expected)


def test_a_large_offset_costs_no_digits():
    y = np.round(NUMBERS * 64) / 64  # still exact once shifted
    said = y + np.round(X[:, 0] * 64) / 64
    names = ["r2", "mse", "pearson_r"]
    near, far = (
        assess(Scripted(lambda _, a, b, c=c: said[b] + c), row_numbers(N), y + c, names).metrics
        for c in (0, 1e9)
    )
    assert far[["estimate", "low"]].to_numpy() == approx(near[["estimate", "low"]].to_numpy(), 1e-7)


@pytest.mark.parametrize("weights", [None, uneven_weights(N)])
@pytest.mark.parametrize(
    ("task", "scorer"),
    [
        ("binary", sk.make_scorer(sk.fbeta_score, beta=2, pos_label=0)),
        (
            "binary",
            sk.make_scorer(sk.roc_auc_score, response_method="decision_function", max_fpr=0.5),
        ),
        (
            "binary",
            sk.make_scorer(sk.log_loss, response_method="predict_proba", greater_is_better=False),
        ),
        ("multiclass", sk.make_scorer(sk.cohen_kappa_score)),
        ("regression", sk.make_scorer(sk.mean_pinball_loss, alpha=0.9, greater_is_better=False)),
        ("regression", lambda model, X, y, sample_weight=None: model.coef_[0]),
    ],
)
def test_scorers_are_called_as_scikit_learn_calls_them(task, scorer, weights):
    result = assess(*TASKS[task], scorer, weights)
    assert result.folds.score.tolist() == approx(by_fold(scorer, *TASKS[task], weights))


def test_an_estimator_without_a_target_uses_its_own_score():
    model = KMeans(2, n_init=1, random_state=0)
    expected = [clone(model).fit(X[a]).score(X[b]) for a, b in FOLDS.split(X)]
    assert assess(model, X, None, None).folds.score.tolist() == approx(expected)


def test_a_loss_is_pooled_like_the_named_ones():
    def squared(y, predicted):
        predicted -= y  # writing into the arguments must do no harm
        return predicted**2

    scoring = [dnest.Loss(squared, nonnegative=True), "mse"]
    table = assess(Ridge(), X, NUMBERS, scoring, uneven_weights(N)).metrics
    assert table.loc["squared"].tolist() == approx(table.loc["mse"].tolist())
    chance = dnest.Loss(lambda y, p: (p[:, 1] - y) ** 2, response="predict_proba")
    table = assess(*TASKS["binary"], [chance, "brier"]).metrics
    assert table.estimate["loss"] == approx(table.estimate["brier"])


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (dnest.Loss(sk.mean_squared_error), "one value for each row"),
        (dnest.Loss(lambda y, p: y - p, nonnegative=True), "nonnegative"),
    ],
)
def test_a_loss_that_breaks_its_promise_fails_the_run(loss, cause):
    with pytest.raises(dnest.FitError, match=cause):
        assess(Ridge(), X, NUMBERS, loss)


def test_the_first_metric_selects():
    worst = dnest.Loss(lambda y, p: (y - p) ** 2, greater_is_better=True)
    for scoring, alpha in [(["mse", worst], 1), ([worst, "mse"], 1e6)]:
        result = run(Ridge(), {"alpha": [1, 1e6]}, X, NUMBERS, scoring=scoring)
        assert result.folds.params.tolist() == [{"alpha": alpha}] * 3


def test_pooled_r2_is_defined_on_folds_of_one_row():
    result = assess(Ridge(), X[:12], NUMBERS[:12], "r2", outer=LeaveOneOut())
    assert result.estimate == approx(sk.r2_score(NUMBERS[:12], result.predictions.y_pred))


@pytest.mark.parametrize("loop", ["outer", "inner"])
@pytest.mark.parametrize(
    ("task", "scoring", "options", "way_out"),
    [
        ("binary", "roc_auc", {}, "log_loss"),
        ("binary", "average_precision", {}, "log_loss"),
        ("binary", {"mine": sk.get_scorer("roc_auc")}, {}, "log_loss"),
        ("multiclass", "roc_auc_ovo", {}, "log_loss"),
        ("regression", "pearson_r", {}, "'r2'"),
        ("regression", {"mine": sk.make_scorer(sk.r2_score)}, {}, "'r2'"),
        ("regression", "r2", {"pooling": "folds"}, 'pooling="rows"'),
    ],
)
def test_a_metric_undefined_in_a_fold_is_refused(loop, task, scoring, options, way_out):
    with pytest.raises(dnest.InputError, match=f"undefined in {loop} fold 0.*{way_out}"):
        assess(*TASKS[task], scoring, **options, **{loop: LeaveOneOut()})
