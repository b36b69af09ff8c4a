"""Agreement with scikit-learn's nested search, with plain loops and with published figures."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from references import classification, regression, run, uneven_weights
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

ALPHAS = [0.1, 3, 30]
REGRESSORS = [
    (Ridge(), {"alpha": ALPHAS}),
    (ElasticNet(tol=1e-12, max_iter=10**5), {"alpha": [0.01, 0.3]}),
    (KNeighborsRegressor(), {"n_neighbors": [2, 5]}),
    (DecisionTreeRegressor(random_state=0), {"max_depth": [1, 3]}),
]
CLASSIFIERS = [
    (LogisticRegression(tol=1e-10), {"C": [0.05, 5]}),
    (GaussianNB(), {"var_smoothing": [1e-9, 1]}),
    (KNeighborsClassifier(), {"n_neighbors": [3, 7]}),
]
PREPARATIONS = [
    ("passthrough", {}),
    (StandardScaler(), {"pre": [MinMaxScaler(), "passthrough"]}),
    (
        ColumnTransformer([("a", PCA(), [0, 1, 2]), ("b", MinMaxScaler(), [3])]),
        {"pre__a__n_components": [1, 2]},
    ),
    (FeatureUnion([("a", PCA(1)), ("b", MinMaxScaler())]), {"pre__a": [PCA(2), "drop"]}),
    (Pipeline([("a", StandardScaler()), ("b", PCA())]), {"pre__b__n_components": [2, 3]}),
]
SPLITTERS = [
    ms.KFold(3),
    ms.KFold(2, shuffle=True, random_state=1),
    ms.ShuffleSplit(2, test_size=0.3, random_state=2),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=3),
    ms.TimeSeriesSplit(2),
]


def assert_matches(estimator, grid, X, y, outer=SPLITTERS[0], inner=SPLITTERS[1], scoring="r2"):
    result = run(estimator, grid, X, y, outer=outer, inner=inner, scoring=scoring, pooling="folds")
    search = ms.GridSearchCV(estimator, grid, cv=inner, scoring=scoring, error_score="raise")
    theirs = ms.cross_validate(search, X, y, cv=outer, scoring=scoring, return_estimator=True)
    inner_scores = result.inner.groupby(["repeat", "fold", "candidate"]).score.mean().unstack()
    for k, fitted in enumerate(theirs["estimator"]):
        means, ours = fitted.cv_results_["mean_test_score"], result.folds.iloc[k]
        assert inner_scores.iloc[k].tolist() == approx(means, abs=1e-6)
        assert means[ours.candidate] == approx(means.max(), abs=1e-9)
        if ours.candidate == fitted.best_index_:
            assert ours.score == approx(theirs["test_score"][k], abs=1e-9)
    assert result.estimate == approx(result.folds.score.mean())


@settings(max_examples=14, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_any_pipeline_splitter_and_metric(random):
    seed = random.randrange(1000)
    if random.random() < 0.5:
        (X, y), models = regression(300, seed=seed), REGRESSORS
        metrics = ["r2", "neg_root_mean_squared_error", "neg_median_absolute_error"]
    else:
        (X, y), models = classification(300, seed=seed), CLASSIFIERS
        metrics = ["accuracy", "roc_auc", "f1", "neg_log_loss", "average_precision"]
    step, step_grid = random.choice(PREPARATIONS)
    chosen = random.sample(models, random.choice([1, 2]))
    grids = [
        {"model": [model]} | {f"model__{name}": values for name, values in grid.items()}
        for model, grid in chosen
    ]
    grids[0] |= step_grid
    pipeline = Pipeline([("pre", step), ("model", chosen[0][0])])
    assert_matches(pipeline, grids, X, y, *random.choices(SPLITTERS, k=2), random.choice(metrics))


def test_precomputed_kernels():
    X, y = regression()
    assert_matches(KernelRidge(kernel="precomputed"), {"alpha": ALPHAS}, X @ X.T, y)
    X, y = classification()
    assert_matches(SVC(kernel="precomputed"), {"C": [0.01, 1]}, X @ X.T, y, scoring="roc_auc")


def test_several_targets():
    assert_matches(Ridge(), {"alpha": ALPHAS}, *regression(targets=3))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix])
def test_sparse_features(form):
    X, y = regression()
    assert_matches(Ridge(), {"alpha": ALPHAS}, form(X * (X > 0)), y)


def test_weights_and_groups_against_a_plain_loop():
    X, y = regression(50)
    w, groups, folds = uneven_weights(50) ** 3, np.arange(50) % 11, ms.GroupKFold(3)

    def loss(alpha, train, test):
        model = Ridge(alpha).fit(X[train], y[train], w[train])
        return w[test] @ (y[test] - model.predict(X[test])) ** 2

    winners, inner_scores, total = [], [], 0
    for train, test in folds.split(X, y, groups):
        inner = [(train[a], train[b]) for a, b in folds.split(train, groups=groups[train])]
        scores = [sum(loss(alpha, *split) for split in inner) / w[train].sum() for alpha in ALPHAS]
        winners.append(np.argmin(scores))
        inner_scores.append(min(scores))
        total += loss(ALPHAS[winners[-1]], train, test)
    per_row = {"sample_weight": w, "groups": groups}
    result = run(Ridge(), {"alpha": ALPHAS}, X, y, per_row, outer=folds, inner=folds)
    assert result.folds.candidate.tolist() == winners
    assert result.folds.inner_score.tolist() == approx(inner_scores)
    assert result.estimate == approx(total / w.sum())


@pytest.mark.slow
def test_the_iris_figure_of_the_scikit_learn_gallery():
    X, y = load_iris(return_X_y=True)
    grid, optimism = {"C": [1, 10, 100], "gamma": [0.01, 0.1]}, []
    for i in range(30):
        folds = ms.KFold(4, shuffle=True, random_state=i)
        result = run(SVC(), grid, X, y, outer=folds, inner=folds, pooling="folds", final=True)
        optimism.append(result.about["final_inner_score"] - result.estimate)
    assert (np.mean(optimism), np.std(optimism)) == approx((0.007581, 0.007833), abs=5e-7)


def test_screening_noise_fools_only_the_wrong_way_to_cross_validate():
    """The Elements of Statistical Learning, section 7.10.2."""
    y, nested, screened_first = np.arange(50) % 2, [], []
    pipeline = Pipeline([("screen", SelectKBest(k=100)), ("model", KNeighborsClassifier(1))])
    for seed in range(6):
        X = np.random.default_rng(seed).normal(size=(50, 5000))
        nested.append(run(pipeline, [{}], X, y, outer=5, scoring="error").estimate)
        X = SelectKBest(k=100).fit_transform(X, y)
        screened_first.append(run(pipeline[-1], [{}], X, y, outer=5, scoring="error").estimate)
    assert np.mean(nested) == approx(0.5, abs=0.1)
    assert np.mean(screened_first) < 0.06
