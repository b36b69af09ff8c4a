"""Garbage in an outer fold leaves that fold's tuning bit for bit the same, on every path."""

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter
from sweep_cases import CASES, Case, awkward_data

import dnest

pytestmark = pytest.mark.filterwarnings("ignore")

BRANCHES = ColumnTransformer([("pca", PCA(), [0, 1, 2])], remainder=StandardScaler())
MERGED = [
    Case(DecisionTreeRegressor(), {"max_depth": [1, 2]}, before=[("scale", StandardScaler())]),
    Case(BRANCHES, {"pca__n_components": [1, 2]}, after=[("model", Ridge())]),
]


@pytest.mark.parametrize(("data", "inner"), [("weights", "aligned"), ("wide integers", KFold(3))])
@pytest.mark.parametrize("case", CASES + MERGED, ids=repr)
def test_garbage_in_a_fold_does_not_reach_its_tuning(case, data, inner):
    X, y, weights = awkward_data(data, case, is_classifier(case.estimator))
    fold_ids = np.arange(len(y)) % 4
    cv = dnest.NestedCV(
        case.estimator,
        case.param_grid,
        outer=4,
        inner=inner,
        final=False,
        weigh_fits=has_fit_parameter(case.estimator[-1], "sample_weight"),
    )

    def tuning():
        result = cv.run(X, y, sample_weight=weights, fold_ids=fold_ids, scheduler="sync")
        scores = result.inner.groupby("fold").score.apply(lambda s: s.to_numpy().tobytes())
        return scores, result.folds.loc[1, ["params", "inner_score"]].tolist()

    clean_scores, clean_winner = tuning()
    held_out, rng = fold_ids == 1, np.random.default_rng(1)
    X[held_out] = rng.uniform(-3, 3, X[held_out].shape)
    y[held_out] = rng.choice(y, held_out.sum())
    if weights is not None:
        weights[held_out] = 9
    scores, winner = tuning()
    assert (scores[1], winner) == (clean_scores[1], clean_winner)
    assert scores[0] != clean_scores[0]  # the garbage does reach the other folds
