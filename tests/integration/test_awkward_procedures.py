"""Situations from bug reports on other tools: folds, weights and candidates that misbehave."""

import numpy as np
import pandas as pd
import pytest
from fakes import Constant, Faulty
from outcomes import assert_same, small
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

import dnest


@pytest.mark.parametrize("outer", [3, GroupKFold(3)])
@pytest.mark.parametrize("inner", [3, GroupKFold(3), "aligned"])
def test_one_groups_argument_governs_both_loops(outer, inner):
    rng, groups = np.random.default_rng(0), np.arange(300) // 5
    X, y = rng.normal(size=(60, 4))[groups], rng.integers(2, size=60)[groups]
    cv = small(KNeighborsClassifier(1), outer=outer, inner=inner)
    result = cv.run(X, y, groups=groups)
    assert result.inner.score.mean() < 0.7  # 1.0 if a group straddles the inner folds
    assert result.estimate < 0.7


def test_weights_weigh_the_fit_and_both_scores(regression, optimize):
    (X, y), w = regression, np.random.default_rng(0).exponential(size=60)

    def loss(rows, folds, alpha=1):
        total = 0
        for train, test in ((rows[a], rows[b]) for a, b in folds.split(rows)):
            model = Ridge(alpha).fit(X[train], y[train], sample_weight=w[train])
            total += w[test] @ (y[test] - model.predict(X[test])) ** 2
        return total / w[rows].sum()

    cv = small(Ridge(), {"alpha": [1, 1e6]}, outer=KFold(3), inner=KFold(2))
    result = cv.run(X, y, sample_weight=w, optimize=optimize)
    assert result.estimate == pytest.approx(loss(np.arange(60), KFold(3)))
    assert result.folds.inner_score[0] == pytest.approx(loss(np.arange(20, 60), KFold(2)))


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight"])
def test_a_series_is_taken_by_position_unless_its_labels_contradict_that(name, regression):
    X, y = regression
    arrays = {"y": y, "groups": np.arange(60) // 3, "sample_weight": np.arange(60) + 1.0}
    labels, cv = np.random.default_rng(0).permutation(60), small(Ridge())
    series = arrays | {name: pd.Series(arrays[name], index=labels)}
    expected = cv.run(X, **arrays)
    assert_same(cv.run(X, **series), expected)
    assert cv.run(pd.DataFrame(X, index=labels), **series).estimate == pytest.approx(
        expected.estimate
    )
    with pytest.raises(dnest.InputError, match=name):
        cv.plan(pd.DataFrame(X, index=labels[::-1]), **series)


def test_a_step_with_its_own_folds_gets_groups_or_draws_a_warning(classification, recwarn):
    groups = np.arange(60) // 3
    grouped = small(CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2)))
    assert grouped.run(*classification, groups=groups).failures.empty
    assert not recwarn
    with pytest.warns(dnest.DnestWarning, match="ignores groups"):
        small(CalibratedClassifierCV(GaussianNB())).plan(*classification, groups=groups)


@pytest.mark.parametrize("fault", ["error", "awkward", "nan"])
@pytest.mark.parametrize("scoring", ["mse", "r2"])
def test_a_failed_candidate_cannot_win_or_end_the_search(fault, scoring, regression, optimize):
    grid = [{"fault": [fault]}, {"level": [1e6]}, {"fault": [fault], "level": [1]}]
    with pytest.warns(dnest.DnestWarning) as caught:
        result = small(Faulty(), grid, scoring=scoring).run(*regression, optimize=optimize)
    assert len(caught) == 1
    assert set(result.folds.candidate) == {1}
    assert set(result.failures.candidate) == {0, 2}


def test_r2_on_one_row_folds_is_pooled_or_refused(regression):
    X, y = (part[:16] for part in regression)
    options = {"inner": LeaveOneOut(), "scoring": "r2"}
    result = small(Ridge(), {"alpha": [1e6, 0.1]}, **options).run(X, y)
    assert set(result.folds.candidate) == {1}
    with pytest.raises(dnest.InputError, match="'r2' is undefined"):
        small(Ridge(), pooling="folds", **options).plan(X, y)


@pytest.mark.parametrize(("fault", "cause"), [("nan", "NaN"), ("error", "broken on purpose")])
def test_when_no_candidate_is_left_the_cause_is_named(fault, cause, regression, optimize):
    with pytest.raises(dnest.FitError, match=f"No candidate can win.*{cause}"):
        small(Faulty(fault), {"level": [0, 1]}).run(*regression, optimize=optimize)


def test_probabilities_stay_in_their_columns_when_a_class_is_missing(optimize):
    y = np.array(["a"] * 2 + ["b", "c"] * 29)
    X = (y == "c")[:, None] * 4 + np.random.default_rng(0).normal(size=(60, 2))
    cv = small(LogisticRegression(), outer=KFold(3), inner=KFold(2), scoring="brier")
    with pytest.warns(dnest.DnestWarning, match="lack a class"):
        plan = cv.plan(X, y)
    first = plan.run(optimize=optimize).predictions.query("fold == 0")
    assert (first.proba_a == 0).all()
    assert roc_auc_score(first.y_true == "c", first.proba_c) > 0.95


class Overlapping(KFold):
    def split(self, X, y=None, groups=None):
        for train, test in super().split(X):
            yield np.append(train, test[0]), test


@pytest.mark.parametrize(
    "folds",
    [
        {"outer": Overlapping(3)},
        {"inner": Overlapping(3)},
        {"outer": [(range(31), range(30, 60)), (range(30, 60), range(30))]},
    ],
)
def test_overlapping_splits_are_refused(folds, regression):
    with pytest.raises(dnest.LeakageError):
        small(Ridge(), **folds).plan(*regression)


def test_estimators_in_the_grid_are_cloned_and_namesakes_told_apart(regression, optimize):
    def namesake(value):
        class Model(Constant):
            def predict(self, X):
                return np.full(len(X), value)

        return Model()

    models = [namesake(1e4), namesake(0.0), Ridge(1e9), Ridge(1e-3)]
    cv = small(Pipeline([("model", Ridge())]), {"model": models})
    result = cv.run(*regression, optimize=optimize)
    assert result.inner.groupby("candidate").score.mean().nunique() == 4
    assert not [name for model in models for name in vars(model) if name.endswith("_")]
    assert result.final_params["model"] is models[3]
