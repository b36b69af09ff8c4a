"""A null score is what an ordinary run gives on the permuted y, whatever work was shared."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fakes import RecordingRegressor, RecordingStep
from nested_choices import data, study
from outcomes import small
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import dnest
from dnest.graph import kinds
from dnest.procedure.permutations.permuter import Permuter

RNG = np.random.default_rng(0)
X = RNG.normal(size=(48, 6))
Y = X[:, 0] + RNG.normal(size=48)
GROUPS = np.arange(48) // 4
FRAME = pd.DataFrame(X, index=np.arange(48)[::-1]).add_prefix("x").assign(kind=GROUPS % 3)
ALPHAS = [0.1, 10, 1000]
BRANCHES = ColumnTransformer([("pca", PCA(), [0, 1, 2]), ("kind", TargetEncoder(), ["kind"])])

CASES = {
    "ridge": (small(Ridge(), {"alpha": ALPHAS}, inner=3), X, Y, {}),
    "wide scaled ridge": (
        small(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": ALPHAS}, repeats=2),
        RNG.normal(size=(48, 70)),
        Y,
        {"groups": GROUPS},
    ),
    "declined ridge": (small(Ridge(), {"alpha": [1e-14, 1]}), X[:, [0, 0, 1]], Y, {}),
    "kernel, aligned": (
        small(KernelRidge(kernel="rbf"), {"alpha": ALPHAS}, inner="aligned", scoring="r2"),
        X,
        Y[GROUPS],
        {"groups": GROUPS, "sample_weight": 1.0 + np.arange(48) % 3},
    ),
    "ridge beside a lasso": (
        small(make_pipeline(Ridge()), [{"ridge__alpha": ALPHAS}, {"ridge": [Lasso(0.2)]}]),
        X,
        Y,
        {},
    ),
    "weights": (small(Ridge(), {"alpha": ALPHAS}), X, Y, {"sample_weight": RNG.random(48)}),
    "lasso from parts": (small(Lasso(), {"alpha": [0.01, 0.3]}, inner=3), X, Y, {}),
    "screening": (
        small(
            make_pipeline(StandardScaler(), SelectKBest(f_regression), PCA(), Ridge()),
            {"selectkbest__k": [2, 4], "pca__n_components": [1, 2], "ridge__alpha": [1, 9]},
        ),
        X,
        Y,
        {},
    ),
    "branches": (
        small(make_pipeline(BRANCHES, Ridge()), {"columntransformer__pca__n_components": [1, 2]}),
        FRAME,
        pd.Series(Y, FRAME.index),
        {},
    ),
    "strata of y": (small(Ridge(), {"alpha": ALPHAS}), X, Y, {"stratify": Y}),
    "classes": (small(LogisticRegression(), scoring="log_loss"), X, Y > 0, {}),
    "classes in fixed folds": (
        small(LogisticRegression(), outer=KFold(3), inner=KFold(2), scoring="brier"),
        X,
        Y > 0,
        {},
    ),
    "a splitter that reads y": (small(Ridge(), outer=StratifiedKFold(2)), X, (Y > 0) * 1, {}),
    "halving and a threshold": (study("everything"), *data()[:2], {}),
    "bayes": (study("bayes", outer=KFold(2), inner=KFold(2)), *data()[:2], {}),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_a_null_score_is_that_of_an_ordinary_run(name):
    cv, X, y, given = CASES[name]
    test = dnest.permutation_test(cv, X, y, n_permutations=3, scheduler="sync", **given)
    setup = cv.plan(X, y, **given)._setup
    permuter = Permuter.of(cv, setup.study, setup.data)
    order = permuter.order(2)
    moves = ["stratify", "sample_weight"][: 1 if name == "kernel, aligned" else 2]
    moved = {key: values[order] if key in moves else values for key, values in given.items()}
    plain = cv.run(X, np.asarray(y)[order], optimize=False, scheduler="sync", **moved)
    assert test.null_scores[2] == pytest.approx(plain.estimate)
    assert len(set(test.null_scores)) > 1


@pytest.mark.parametrize("scoring", ["mse", "r2"])
def test_the_p_value_counts_the_permutations_that_are_at_least_as_good(scoring):
    cv, sign = small(Ridge(), {"alpha": ALPHAS}, scoring=scoring), 1 if scoring == "r2" else -1
    assert dnest.permutation_test(cv, X, Y, n_permutations=19).p_value == 1 / 20
    noise = dnest.permutation_test(cv, X[:, 1:], Y, n_permutations=60)
    as_good = (sign * noise.null_scores >= sign * noise.estimate).sum()
    assert noise.p_value == (1 + as_good) / 61 > 0.05


def test_ties_count_against_the_model():
    cv = small(RecordingRegressor(), pooling="rows")
    assert dnest.permutation_test(cv, X, Y, n_permutations=5).p_value == 1


@pytest.mark.parametrize("constant", [True, False])
def test_groups_are_kept(calls, constant):
    y = GROUPS * 10.0 + (0 if constant else np.arange(48) % 4)
    cv = small(RecordingRegressor(), final=False)
    test = dnest.permutation_test(cv, GROUPS[:, None], y, groups=GROUPS, n_permutations=4, n_jobs=1)
    assert ("between" if constant else "within") in test.result.about["permutation_test"]["scheme"]
    fits = [pd.Series(call.y).groupby(call.X[:, 0]) for call in calls]
    if constant:
        assert all((fit.nunique() == 1).all() for fit in fits)
        assert any((fit.first() != fit.first().index * 10).any() for fit in fits)
    else:
        assert all((call.y // 10 == call.X[:, 0]).all() for call in calls)
        assert not all(fit.is_monotonic_increasing.all() for fit in fits)


def test_only_steps_known_to_ignore_y_are_shared(calls, monkeypatch):
    fit = StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda *given: scaled.append(1) or fit(*given))
    scaled = []
    cv = small(make_pipeline(StandardScaler(), RecordingStep(), Ridge()), final=False)
    dnest.permutation_test(cv, X, Y, n_permutations=40, scheduler="sync")
    assert len(calls) == 41 * 3 * (2 + 1)
    assert len(scaled) == 41 * 3 + 3 * 2 * (1 + 3)  # refits, and inner folds once for each task


def test_one_answer_anywhere_and_a_store_resumes_and_grows(calls, client, tmp_path):
    cv = small(RecordingRegressor(), {"level": [-0.3, 0.3]}, final=False)

    def nulls(n, **options):
        return dnest.permutation_test(cv, X, Y, n_permutations=n, **options).null_scores.tolist()

    whole = nulls(6, scheduler=client)
    assert nulls(6, optimize=False, n_jobs=2) == whole
    calls.clear()  # the fake loads this list, so the store compares it
    assert nulls(4, store=tmp_path) == whole[:4]
    calls.clear()
    assert nulls(6, store=tmp_path, scheduler="sync") == whole
    assert len(calls) == 2 * 3 * (2 * 2 + 1)
    calls.clear()
    cv.run(X, Y, store=tmp_path)  # which must not erase the test
    assert dnest.load(tmp_path).null_scores.score.tolist() == whole


def test_the_permuted_graph_is_audited(monkeypatch):
    careless = replace(kinds.TARGETS, function=lambda rows, permuted: rows)
    monkeypatch.setattr(kinds, "TARGETS", careless)
    with pytest.raises(dnest.LeakageError, match="takes permuted 0 directly"):
        dnest.permutation_test(small(Ridge()), X, Y, n_permutations=2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"time": np.arange(48)}, "time-ordered"),
        ({"n_permutations": 0}, "n_permutations"),
        ({"n_permutations": 10**7}, "over the limit"),
        ({"scoring": "r2"}, "Give it to NestedCV"),
    ],
)
def test_a_bad_test_is_refused_before_any_fit(given, message, calls):
    with pytest.raises(dnest.InputError, match=message):
        dnest.permutation_test(small(RecordingRegressor()), X, Y, **given)
    assert not calls


def permuted(y, cv=None, **given):
    cv = cv or small(Ridge())
    setup = cv.plan(np.zeros((len(y), 1)), y, **given)._setup
    permuter = Permuter.of(cv, setup.study, setup.data)
    return [permuter.targets(setup.data.dataset, p) for p in range(20)]


def test_large_and_small_groups_do_not_swap_so_the_classes_keep_their_shares():
    sizes = np.repeat([2, 6], 20)
    groups = np.repeat(np.arange(40), sizes)
    y = np.repeat([0] * 15 + [1] * 5 + [0] * 5 + [1] * 15, sizes)
    drawn = permuted(y, groups=groups)
    assert {one.y.sum() for one in drawn} == {y.sum()}
    assert len({one.y.tobytes() for one in drawn}) == 20
    with pytest.raises(dnest.InputError, match="size or the weight"):
        permuted(np.repeat(sizes == 6, sizes) * 1.0, groups=groups)


def test_weights_of_whole_groups_move_with_their_label():
    y = GROUPS % 2 * 1.0
    for one in permuted(y, groups=GROUPS, sample_weight=1 + 9 * y):
        assert (one.weights == 1 + 9 * one.y).all()


@pytest.mark.parametrize("way", ["fold_ids", "list", "stratify"])
def test_folds_that_were_balanced_on_y_stay_balanced(way):
    ids = np.argsort(np.argsort(Y)) % 3
    pairs = [(np.flatnonzero(ids != k), np.flatnonzero(ids == k)) for k in range(3)]
    cv = small(Ridge(), outer=pairs if way == "list" else 3)
    given = {"fold_ids": {"fold_ids": ids}, "stratify": {"stratify": (Y > 0) * 2 + GROUPS % 2}}
    fold = cv.run(X, Y, **given.get(way, {})).predictions.fold
    for one in permuted(Y, cv, **given.get(way, {})):
        assert set(one.y[fold == 0]) == set(Y[fold == 0])
        assert (one.y != Y).mean() > 0.5


def test_one_odd_group_does_not_freeze_the_others():
    siblings = np.maximum(np.arange(48), 1)
    for one in permuted(Y, groups=siblings):
        assert set(one.y[:2]) == set(Y[:2])
        assert (one.y != Y).mean() > 0.5
    folds_of_one = permuted(Y, small(Ridge(), outer=5), fold_ids=np.arange(48))
    assert (folds_of_one[0].y != Y).mean() > 0.5
