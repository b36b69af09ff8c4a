"""Examples small enough to work out by hand."""

import numpy as np
import pytest
from pytest import approx
from references import Scripted, choose_among, row_numbers, run, splits_seen

import dnest


def with_squared_residuals(folds):
    residuals = np.sqrt(np.concatenate(folds))
    fold_ids = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])
    model, n = Scripted(lambda name, train, test: residuals[test]), len(residuals)
    return run(model, [{}], row_numbers(n), np.zeros(n), {"fold_ids": fold_ids}, outer=len(folds))


@pytest.mark.parametrize(
    ("losses", "means", "winner"),
    [
        (
            {"a": np.array([3.2, 2.4, 3.2]) / 4, "b": np.array([2.8, 3.6, 3.2]) / 4},
            [11 / 15, 0.8],
            "a",
        ),
        ({0.01: [14, 13, 15], 0.1: [12, 11, 13], 1: [13, 12, 14]}, [14, 12, 13], 0.1),
        ({"A": [6, 8, 10], "B": [7, 7, 7], "C": [5, 9, 8]}, [8, 7, 22 / 3], "B"),
    ],
)
def test_the_lowest_inner_loss_wins(losses, means, winner):
    result = choose_among(losses)
    assert result.inner.groupby("candidate").score.mean().tolist() == approx(means)
    assert result.folds.params[0] == {"name": winner}
    assert result.folds.inner_score[0] == approx(min(means))


def test_each_outer_fold_has_its_own_winner():
    inner = {"A": [(4, 6), (7, 5), (2, 8)], "B": [(3, 9), (4, 4), (5, 3)]}
    residuals = np.array([1, -2, 2, 0, -1, 3])

    def script(name, train, test):
        if len(train) == 4:
            return -residuals[test] if name == "ABB"[test[0] // 2] else [100, 100]
        (k,) = {0, 1, 2} - {train[0] // 2, test[0] // 2}
        return np.sqrt([inner[name][k][int(test[0] > train[0])]] * 2)

    result = run(
        Scripted(script),
        {"name": ["A", "B"]},
        row_numbers(6),
        np.zeros(6),
        {"fold_ids": [0, 0, 1, 1, 2, 2]},
        inner="aligned",
        scoring=["mse", "rmse"],
    )
    assert [params["name"] for params in result.folds.params] == ["A", "B", "B"]
    assert result.metrics.estimate.tolist() == approx([19 / 6, 1.7795], abs=5e-5)


@pytest.mark.parametrize(
    ("folds", "estimate", "fold_mean"),
    [
        ([[0.2] * 4, [0.4] * 3, [0.1] * 3], 0.23, 0.2333),
        ([[1, 9], [0, 4, 4], [1, 1, 4, 0]], 24 / 9, 3.0556),
        ([[4] * 2, [2] * 3, [1] * 5], 1.9, 7 / 3),
        ([[mse] * 2 for mse in (8.4, 9.1, 10.0, 8.9, 9.6)], 9.2, 9.2),
    ],
)
def test_a_fold_counts_by_its_size(folds, estimate, fold_mean):
    result = with_squared_residuals(folds)
    assert result.estimate == approx(estimate)
    assert result.metrics.fold_mean["mse"] == approx(fold_mean, abs=5e-5)


def test_the_number_of_nodes():
    cv = dnest.NestedCV(Scripted(), {"name": range(12)}, outer=4, inner=3, final=False)
    counts = cv.plan(row_numbers(24), np.zeros(24)).counts
    assert [counts[kind] for kind in ("fit", "select", "refit", "evaluate")] == [144, 4, 4, 4]


@pytest.mark.parametrize(
    ("n", "K", "J", "outer_sizes", "inner_sizes"),
    [
        (24, 4, 3, (18, 6), (12, 6)),
        (80, 5, 4, (64, 16), (48, 16)),
        (1000, 5, 5, (800, 200), (640, 160)),
    ],
)
def test_the_sizes_of_the_sets(n, K, J, outer_sizes, inner_sizes):
    outer, inner, _ = splits_seen(np.zeros(n), outer=K, inner=J)
    assert [tuple(map(len, split)) for split in outer] == [outer_sizes] * K
    assert [tuple(map(len, s)) for splits in inner for s in splits] == [inner_sizes] * K * J
