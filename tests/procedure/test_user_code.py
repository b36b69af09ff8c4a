"""What dnest is handed by the user's estimators and scorers is checked, and never guessed at."""

import dataclasses
import functools

import numpy as np
import pytest
from pytest import approx
from references import classification, regression
from sklearn import metrics as sk
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest, StackingClassifier, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dnest
from dnest.procedure.estimators import traits
from dnest.procedure.metrics.sklearn_metrics import properties_of

N, FOLDS = 60, KFold(3)
X, Y = classification(N)
NUMBERS = regression(N)[1]
UNBOUNDED = (-np.inf, np.inf)


def study(model, scoring=None, grid=({},), **options):
    options = {"outer": FOLDS, "inner": 2, "final": False} | options
    return dnest.NestedCV(model, list(grid), scoring=scoring, **options)


def run(model, scoring=None, y=Y, X=X, **options):
    return study(model, scoring, **options).run(X, y, scheduler="sync")


def by_fold(score, model, y=Y):
    return [score(clone(model).fit(X[a], y[a]), X[b], y[b]) for a, b in FOLDS.split(X)]


class Untagged(BaseEstimator):
    """Naive Bayes, with the output of one method passed through `change`."""

    def __init__(self, method="", change=None, classes=lambda learned: learned):
        self.method, self.change, self.classes = method, change, classes

    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        if self.classes:
            self.classes_ = self.classes(self.model_.classes_)
        return self

    def _give(self, method, output):
        return self.change(output) if method == self.method else output

    def predict(self, X):
        return self._give("predict", self.model_.predict(X))

    def predict_proba(self, X):
        return self._give("predict_proba", self.model_.predict_proba(X))

    def decision_function(self, X):
        return self._give("decision_function", self.model_.predict_proba(X)[:, 1] - 0.5)


class Odd(ClassifierMixin, Untagged):
    pass


def percent(y, said):
    return 100 * np.mean(y == said)


def test_a_function_named_like_scikit_learns_is_the_users_own():
    impostor = functools.wraps(sk.accuracy_score)(lambda y, said: percent(y, said))
    counted = sk.make_scorer(functools.partial(sk.accuracy_score, normalize=False))
    result = run(GaussianNB(), {"a": sk.make_scorer(impostor), "b": counted})
    scores = np.array(by_fold(sk.make_scorer(percent), GaussianNB()))
    half = 4.302653 * scores.std(ddof=1) * np.sqrt(1 / 3 + 1 / 2)
    assert result.interval == approx((scores.mean() - half, scores.mean() + half))
    assert result.metrics.high["b"] == approx((scores.mean() + half) / 5)


@pytest.mark.parametrize(
    ("scorer", "bounds"),
    [
        (sk.make_scorer(functools.partial(sk.fbeta_score, beta=2), pos_label=0), (0, 1)),
        (sk.make_scorer(sk.zero_one_loss, greater_is_better=False), (-1, 0)),
        (sk.make_scorer(sk.accuracy_score, normalize=0), UNBOUNDED),
        (sk.make_scorer(sk.balanced_accuracy_score, adjusted=np.True_), UNBOUNDED),
        (sk.make_scorer(sk.f1_score, pos_label="greater_is_better=False"), (0, 1)),
    ],
)
def test_a_scorers_range_follows_its_function_and_arguments(scorer, bounds):
    assert properties_of(scorer).bounds == bounds


def test_a_class_that_copies_scikit_learns_names_gets_its_own_fits():
    @functools.wraps(Ridge, updated=())
    class Shifted(Ridge):
        def predict(self, X):
            return super().predict(X) + 5

    assert not traits.is_known_read_only(Shifted())
    result = run(Shifted(), y=NUMBERS, grid=[{"alpha": [1, 2, 3]}], inner=KFold(2))
    model = Shifted().fit(X[40:], NUMBERS[40:])
    assert result.inner.score[0] == approx(
        sk.mean_squared_error(NUMBERS[20:40], model.predict(X[20:40]))
    )


def test_the_baseline_of_a_quantile_loss_is_that_quantile():
    scorer = sk.make_scorer(sk.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    expected = [
        sk.mean_pinball_loss(
            NUMBERS[b],
            np.full(20, np.quantile(NUMBERS[a], 0.9, method="averaged_inverted_cdf")),
            alpha=0.9,
        )
        for a, b in FOLDS.split(X)
    ]
    assert run(Ridge(), scorer, NUMBERS).baseline.estimate.item() == approx(-np.mean(expected))


BAD_OUTPUTS = [
    ("decision_function", lambda d: np.column_stack([d, d, -d]), "roc_auc", r"\(20, 3\)"),
    ("decision_function", lambda d: np.column_stack([d, -d]), "roc_auc", r"\(20, 2\)"),
    ("decision_function", lambda d: d[:-1], "average_precision", r"\(19,\)"),
    ("predict_proba", lambda p: np.hstack([p, p]), "log_loss", r"\(20, 4\)"),
    ("predict_proba", lambda p: p[:, 1:], "brier", r"\(20, 1\)"),
    ("predict_proba", lambda p: p[:, 1], "roc_auc_ovr", r"\(20,\)"),
    ("predict_proba", lambda p: p[:1], "brier", r"\(1, 2\)"),
    ("predict_proba", lambda p: np.vstack([p, p]), "log_loss", r"\(40, 2\)"),
    ("predict_proba", lambda p: 100 * p, "log_loss", "no probabilities"),
    ("predict", lambda c: c.astype(str), "accuracy", "no labels like"),
    ("predict", lambda c: c * 0.9, "accuracy", "no labels like"),
    ("predict", lambda c: c[:1], dnest.Loss(lambda y, p: y != p), r"\(1,\)"),
    ("predict", lambda c: c[:1], sk.make_scorer(percent), r"\(1,\)"),
    ("", None, lambda model, X, y: np.ones(2), r"shape \(2,\)"),
    ("", None, lambda model, X, y: None, "one number"),
]


@pytest.mark.parametrize(("method", "change", "scoring", "cause"), BAD_OUTPUTS)
def test_output_of_another_shape_is_refused(method, change, scoring, cause):
    with pytest.raises(dnest.FitError, match=cause):
        run(Odd(method, change), scoring)


@pytest.mark.parametrize(
    ("method", "change", "scoring"),
    [("predict_proba", np.fliplr, "neg_log_loss"), ("decision_function", np.negative, "roc_auc")],
)
def test_columns_follow_the_models_own_classes(method, change, scoring):
    model = Odd(method, change, np.flip)
    assert run(model, scoring).folds.score.tolist() == approx(
        by_fold(sk.get_scorer(scoring), Odd())
    )
    with pytest.raises(dnest.FitError, match="sorted order"):
        run(model, "accuracy", threshold=True)


def test_outputs_for_a_threshold_have_a_row_for_each_row():
    with pytest.raises(dnest.FitError, match=r"\(19, 2\)"):
        run(Odd("predict_proba", lambda p: p[1:]), "accuracy", threshold=True)


def test_decisions_by_pairs_are_found_in_the_grid():
    grid = [{"decision_function_shape": ["ovr", "ovo"]}]
    with pytest.raises(dnest.InputError, match="each pair"):
        study(SVC(), "average_precision:1", grid).plan(X, np.arange(N) % 3)


def test_columns_without_classes_are_refused():
    with pytest.raises(dnest.FitError, match="no classes_"):
        run(Odd(classes=None), "log_loss")


@pytest.mark.parametrize("n_classes", [3, 4])
def test_decisions_by_pairs_are_not_taken_for_classes(n_classes):
    model, y = make_pipeline(SVC(decision_function_shape="ovo")), np.arange(N) % n_classes
    for options in ({"scoring": "average_precision:1"}, {"calibration": "sigmoid"}):
        with pytest.raises(dnest.InputError, match="each pair"):
            study(model, **options).plan(X, y)
    with pytest.warns(dnest.DnestWarning, match="each pair"):
        result = run(model, ["accuracy", "average_precision:1"], y)
    assert result.metrics.estimate.isna().tolist() == [False, True]
    assert result.predictions.filter(like="decision").empty


class DropFirst(TransformerMixin, BaseEstimator):
    def fit_transform(self, X, y=None):
        return X

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X[1:]


def is_usable(result, folder):
    """Every view of the result can be made, also once it has been saved."""
    result.save(folder)
    loaded = dnest.load(folder)
    assert str(loaded) == str(result)
    assert loaded.rescore().equals(result.metrics)
    assert dnest.compare(result, loaded).difference.item() == 0
    return bool(loaded.methods()) and loaded.checks() is not None and bool(loaded._repr_html_())


def test_a_pipeline_that_drops_rows_can_be_scored_by_the_user(tmp_path):
    def scorer(model, X, y):
        return -np.mean((model.predict(X) - y[1:]) ** 2)

    model = make_pipeline(DropFirst(), Ridge())
    with pytest.warns(dnest.DnestWarning, match=r"predict was not stored.*\(19,\)"):
        result = run(model, scorer, NUMBERS)
    assert result.folds.score.tolist() == approx(by_fold(scorer, model, NUMBERS))
    assert is_usable(result, tmp_path)


def broken(*given):
    raise KeyError("broken on purpose")


@pytest.mark.filterwarnings("ignore::dnest.DnestWarning")
def test_a_further_metric_never_costs_the_run(tmp_path):
    y = np.where(np.arange(N) < 20, 0, Y)  # the first fold holds one class
    causes = {
        "raises": (broken, "broken on purpose"),
        "made": (sk.make_scorer(broken), "broken on purpose"),
        "loss": (dnest.Loss(lambda y, p: 1.0), "one value for each row"),
        "nan": (lambda model, X, y: np.nan, "NaN"),
        "log_loss": ("log_loss", "broken on purpose"),
        "roc_auc": ("roc_auc", "outer fold 0.*only 1 of the 2 classes"),
    }
    scoring = {"accuracy": "accuracy"} | {name: entry for name, (entry, _) in causes.items()}
    with pytest.warns(dnest.DnestWarning, match="'roc_auc' is undefined.*will be NaN"):
        plan = study(Odd("predict_proba", broken), scoring).plan(X, y)
    with pytest.warns(dnest.DnestWarning, match="raises is NaN.*broken on purpose"):
        result = plan.run(scheduler="sync")
    assert result.estimate == approx(np.mean(by_fold(GaussianNB.score, GaussianNB(), y)))
    for name, (_, cause) in causes.items():
        assert np.isnan(result.metrics.estimate[name])
        assert result.metrics.cause.str.contains(cause)[name]
        assert result.warnings.message.str.match(f"{name} is NaN.*{cause}").any()
    assert "broken on purpose" in str(result)
    assert result.folds.score_roc_auc.isna().tolist() == [True, False, False]
    assert result.baseline.estimate.notna().tolist() == [True] + [False] * len(causes)
    by_half = result.rescore(by=np.arange(N) % 2).groupby("metric").estimate.count()
    assert (by_half["accuracy"], by_half["raises"], by_half["loss"]) == (2, 0, 0)
    assert is_usable(result, tmp_path)


@pytest.mark.parametrize("part", ["tables.interval", "feature_table.stability"])
def test_a_fault_in_a_side_table_leaves_the_estimate(part, monkeypatch):
    expected = np.mean(by_fold(LogisticRegression.score, LogisticRegression()))
    monkeypatch.setattr(f"dnest.results.{part}", broken)
    with pytest.warns(dnest.DnestWarning, match="broken on purpose"):
        assert run(LogisticRegression()).estimate == approx(expected)


class Scored(Untagged):
    def score(self, X, y):
        return percent(y, self.predict(X))


class Declared(Untagged):
    _estimator_type = "classifier"


class MixedInLast(Untagged, ClassifierMixin):
    pass


class RegressorLast(Untagged, RegressorMixin):
    pass


def test_an_estimator_of_no_known_kind_is_scored_by_its_own_score():
    y = np.arange(N) % 3 * 5
    assert run(Scored(), y=y).folds.score.tolist() == approx(by_fold(Scored.score, Scored(), y))


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (Declared(), "accuracy"),
        (MixedInLast(), "accuracy"),
        (RegressorLast(), "mse"),
        (Scored(), "score"),
        (KMeans(2), "score"),
        (StackingRegressor([("a", Ridge())]), "mse"),
        (StackingClassifier([("a", GaussianNB())]), "accuracy"),
    ],
)
def test_the_default_metric_follows_the_kind_through_wrappers(model, metric):
    piped = make_pipeline(StandardScaler(), model)
    for wrapped in (model, piped, GridSearchCV(piped, {})):
        assert [m.name for m in study(wrapped).plan(X, Y)._study.metrics] == [metric]


def test_a_default_stack_is_known_to_have_probabilities():
    stack = GridSearchCV(StackingClassifier([("a", GaussianNB())]), {})
    study(stack, "log_loss", threshold="f1").plan(X, Y)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (Untagged(), {}),
        (IsolationForest(), {}),
        (Pipeline([("m", KernelDensity())]), {"m": [KernelDensity(), GaussianMixture()]}),
    ],
)
def test_where_the_metric_cannot_be_known_it_is_asked_for(model, grid):
    with pytest.raises(dnest.InputError, match="scoring is needed"):
        study(model, grid=[grid]).plan(X, Y)


@pytest.mark.parametrize(
    ("model", "scoring", "cause"),
    [
        (KMeans(2), "accuracy", "arbitrary numbers"),
        (IsolationForest(), "f1", "-1 for outliers"),
        (Scored(), None, "Scored.score takes none"),
    ],
)
def test_a_metric_that_cannot_mean_what_it_says_is_refused(model, scoring, cause):
    with pytest.raises(dnest.InputError, match=cause):
        study(model, scoring, weigh_fits=False).plan(X, Y, sample_weight=np.ones(N))


def test_stored_columns_are_checked_before_they_are_rescored():
    result = run(GaussianNB())
    wide = dataclasses.replace(result, predictions=result.predictions.assign(proba_2=0.0))
    with pytest.raises(dnest.InputError, match=r"\(20, 3\)"):
        wide.rescore("roc_auc")
