"""The differences that docs/from-scikit-learn.md lists, each shown by running both libraries."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    KFold,
    LeaveOneOut,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor

import dnest

pytestmark = pytest.mark.filterwarnings("ignore")

X, y = make_regression(41, 3, noise=20, random_state=0)
GRID, MSE, HALVES = {"alpha": [1.0]}, "neg_mean_squared_error", KFold(2)


def theirs(model=None, grid=GRID, data=(X, y), outer=HALVES, scoring=MSE, **options):
    search = GridSearchCV(model or Ridge(), grid, cv=2, scoring=scoring)
    return cross_validate(
        search, *data, cv=outer, return_indices=True, return_estimator=True, **options
    )


def ours(model=None, grid=GRID, data=(X, y), outer=HALVES, scoring=MSE, **per_row):
    cv = dnest.NestedCV(model or Ridge(), grid, outer=outer, inner=2, scoring=scoring)
    return cv.run(*data, **per_row)


def first_fold(result):
    return result.predictions.query("fold == 0").row.to_numpy()


def test_a_number_of_folds_is_shuffled():
    assert list(theirs(outer=2)["indices"]["test"][0]) == list(range(21))
    assert np.ptp(first_fold(ours(outer=2))) > 21


def test_a_number_of_folds_follows_the_groups():
    groups = np.arange(41) % 8
    assert len(set(groups[theirs(outer=2, groups=groups)["indices"]["test"][0]])) == 8
    assert len(set(groups[first_fold(ours(outer=2, groups=groups))])) == 4
    with pytest.raises(dnest.LeakageError):
        ours(outer=HALVES, groups=groups)


def test_a_split_that_overlaps_is_refused():
    splits = [(np.arange(30), np.arange(20, 41))]
    assert np.isfinite(theirs(outer=splits)["test_score"]).all()
    with pytest.raises(dnest.LeakageError):
        ours(outer=splits)


def test_weights_reach_the_outer_score():
    weights = np.arange(1.0, 42)
    predicted = Ridge().fit(X[21:], y[21:], weights[21:]).predict(X[:21])
    plain, weighted = (
        -mean_squared_error(y[:21], predicted, sample_weight=w) for w in (None, weights[:21])
    )
    assert theirs(params={"sample_weight": weights})["test_score"][0] == pytest.approx(plain)
    assert ours(sample_weight=weights).folds.score[0] == pytest.approx(weighted)
    assert plain != pytest.approx(weighted)


def test_rows_are_pooled():
    scores = theirs()["test_score"]
    assert ours().estimate == pytest.approx(np.average(scores, weights=[21, 20]))
    assert ours().estimate != pytest.approx(scores.mean())
    few = {"data": (X[:8], y[:8]), "outer": LeaveOneOut(), "scoring": "r2"}
    assert np.isnan(theirs(**few)["test_score"]).all()
    assert np.isfinite(ours(**few).estimate)


def test_a_regressor_is_scored_by_mse():
    assert theirs(scoring=None)["test_score"] == pytest.approx(ours(scoring="r2").folds.score)
    assert ours(scoring=None).folds.score.tolist() == pytest.approx(-theirs()["test_score"])


def test_the_first_of_several_metrics_selects():
    with pytest.raises(ValueError, match="refit"):
        GridSearchCV(Ridge(), GRID, scoring=[MSE, "r2"]).fit(X, y)
    assert ours(scoring=[MSE, "r2"]).estimate == ours().estimate


def test_scores_that_differ_by_rounding_tie():
    def scoring(model, X, y):
        return 1 + 1e-14 * model.alpha

    options = {"grid": {"alpha": [1, 2]}, "scoring": scoring}
    assert theirs(**options)["estimator"][0].best_params_ == {"alpha": 2}
    assert ours(**options).folds.params[0] == {"alpha": 1}


def test_unset_seeds_are_set():
    tree = ExtraTreeRegressor(), {"max_depth": [4]}
    assert theirs(*tree)["test_score"][0] != theirs(*tree)["test_score"][0]
    assert ours(*tree).estimate == ours(*tree).estimate


def test_a_failed_outer_fit_ends_the_run():
    class Fragile(Ridge):
        def fit(self, X, y):
            if len(X) == 20:
                raise ValueError("twenty rows")
            return super().fit(X, y)

    assert np.isnan(theirs(Fragile())["test_score"]).tolist() == [True, False]
    with pytest.raises(dnest.FitError, match="twenty rows"):
        ours(Fragile())


def test_a_metric_without_a_value_is_refused():
    labels = np.r_[np.arange(21) % 2, np.zeros(10, int), np.arange(10) % 2]
    options = {"data": (X, labels), "outer": KFold(4), "scoring": "roc_auc"}
    assert np.isnan(theirs(LogisticRegression(), {"C": [1]}, **options)["test_score"][2])
    with pytest.raises(dnest.InputError, match="roc_auc"):
        ours(LogisticRegression(), {"C": [1]}, **options)


def test_a_class_that_training_lacked_has_probability_zero():
    features, labels = make_classification(40, 4, random_state=0)
    labels[0] = 2
    options = {"data": (features, labels), "scoring": "neg_log_loss"}
    assert np.isnan(theirs(LogisticRegression(), {"C": [1]}, **options)["test_score"]).all()
    result = ours(LogisticRegression(), {"C": [1]}, **options)
    assert np.isfinite(result.estimate)
    assert (result.predictions.query("fold == 0").proba_2 == 0).all()


def test_a_frozen_step_is_refused():
    model = make_pipeline(FrozenEstimator(StandardScaler().fit(X)), Ridge())
    assert np.isfinite(theirs(clone(model), [{}])["test_score"]).all()
    with pytest.raises(dnest.DnestError, match="frozen_is_independent"):
        ours(model, [{}])


def test_an_index_in_another_order_is_refused():
    data = pd.DataFrame(X), pd.Series(y)[::-1]
    assert np.isfinite(theirs(data=data)["test_score"]).all()
    with pytest.raises(dnest.InputError, match="order"):
        ours(data=data)


def test_halving_scores_on_whole_validation_folds():
    data, grid, sizes = make_regression(400, 3, random_state=0), {"alpha": [1, 2, 3]}, set()

    def scoring(model, X, y):
        sizes.add(len(y))
        return model.score(X, y)

    HalvingGridSearchCV(Ridge(), grid, cv=2, scoring=scoring).fit(*data)
    assert min(sizes) < 100
    sizes.clear()
    cv = dnest.NestedCV(Ridge(), dnest.HalvingSearch(grid), outer=2, inner=2, scoring=scoring)
    assert cv.run(*data, scheduler="sync").inner["round"].nunique() == 2
    assert sizes == {100, 200}
