import numpy as np
import pandas as pd
import pytest
from outcomes import small
from scipy import sparse
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline

import dnest

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 12))
Y = 3 * X[:, 0] - X[:, 11] + RNG.normal(size=300)


@pytest.mark.parametrize("scoring", ["mse", "neg_mean_squared_error"])
def test_importance_agrees_with_scikit_learn_on_the_held_out_rows(scoring):
    result = small(Ridge(), outer=KFold(3), scoring=scoring, importance=60).run(X, Y)
    model = Ridge().fit(X[100:], Y[100:])
    theirs = permutation_importance(
        model, X[:100], Y[:100], scoring="neg_mean_squared_error", n_repeats=60, random_state=0
    )
    ours = result.importance.query("fold == 0")
    assert ours.feature.tolist() == [f"x{i}" for i in range(12)]
    assert ours.importance.to_numpy() == pytest.approx(theirs.importances_mean, rel=0.07, abs=0.02)
    assert ours.sd.to_numpy() == pytest.approx(theirs.importances_std, rel=0.4, abs=0.01)


def test_a_category_is_shuffled_as_one_feature_however_the_model_is_asked():
    kind = pd.Categorical(RNG.choice(["a", "b", "c"], 300))
    frame = pd.DataFrame({"noise": X[:, 0], "kind": kind}, index=np.arange(300)[::-1])
    y, before = 4.0 * kind.codes + X[:, 1], frame.copy()

    def importances(scoring):
        cv = small(make_pipeline(dnest.TableEncoder(), Ridge()), scoring=scoring, importance=True)
        return cv.run(frame, y).importance.groupby("feature").importance.mean()

    stacked = importances("r2")
    assert stacked["kind"] > 1.5 and abs(stacked["noise"]) < 0.02
    pd.testing.assert_series_equal(stacked, importances(lambda model, X, y: model.score(X, y)))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (sparse.csr_matrix(X), {}, "dense table"),
        (X, {"outer": LeaveOneOut()}, "single row"),
        (X, {"importance": 0.5}, "whole number"),
        (X, {"importance": 10**6}, "over the limit"),
    ],
)
def test_bad_importance_is_refused(X, options, message):
    with pytest.raises(dnest.InputError, match=message):
        small(Ridge(), **{"importance": True} | options).plan(X, Y)


def test_a_column_that_is_constant_in_a_fold_is_not_called_unimportant(tmp_path):
    site = np.arange(300) % 3
    cv = small(Ridge(), importance=1)
    result = cv.run(np.column_stack([site, X[:, 0]]), Y + 9 * site, fold_ids=site)
    assert result.importance.importance.isna().tolist() == [True, False] * 3
    assert result.report(tmp_path / "report.html").exists()
