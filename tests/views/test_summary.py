"""What a result prints, and the tables behind it."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from references import classification, regression, run
from report_cases import numeric, told, with_questions
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit, RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import dnest

X, Y = regression(60)
GRID = {"alpha": [0.1, 3, 300]}


def prose(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def result():
    frame = pd.DataFrame(X, index=[f"mouse {i}" for i in range(60)])
    outer = RepeatedKFold(n_splits=3, n_repeats=2)
    return run(Ridge(), GRID, frame, Y, outer=outer, scoring=["mse", "r2"], final=True)


def test_the_summary_says_what_was_found_and_of_what(result):
    text, (low, high) = prose(result), result.interval
    assert f"mse: {result.estimate:.4g} (approximate 95% interval {low:.4g} to {high:.4g}" in text
    assert "tuning procedure when trained on about 40 of the 60 rows" in text
    assert "repeated 2 times" in text
    for fold in result.folds.itertuples():
        assert f"{fold.score:.4g} alpha={fold.params['alpha']}" in text
    assert max(map(len, str(result).splitlines())) <= 88


def test_the_summary_gives_the_baseline_and_says_when_it_is_not_beaten(result):
    row = result.baseline.loc["mse"]
    assert f"baseline {row.estimate:.4g}; difference {row.difference:.4g} ({row.low:.4g}" in prose(
        result
    )
    assert "than the baseline" not in prose(run(Ridge(), GRID, X, X[:, 0]))
    assert "not clearly better than the baseline" in prose(run(Ridge(), GRID, X, Y[::-1]))


def test_the_summary_names_the_features_that_matter():
    stability = {"index": 0.75, "low": 0.5, "high": 1}
    text = prose(told(with_questions(numeric()), stability=stability))
    assert "worsens held-out mse most for dose (4) and age (1)." in text
    assert "Stability of the feature selection: 0.75 (0.50 to 1.00)" in text


def test_the_tuned_score_appears_only_as_optimistic(result):
    tuned = f"{result.about['final_inner_score']:.4g}"
    assert prose(result).count(tuned) == prose(result).count(f"{tuned} is optimistic") == 1
    assert "optimistic" not in prose(run(Ridge(), GRID, X, Y))


def test_pooled_r2_over_groups_comes_with_a_caution(result):
    grouped = run(Ridge(), GRID, X, Y, {"groups": np.arange(60) // 5}, scoring="r2")
    assert f"Within folds, r2 averages {grouped.folds.score.mean():.4g}" in prose(grouped)
    assert "Within folds" not in prose(result)


def test_many_folds_are_summarized_by_wins():
    text = str(run(Ridge(), {"alpha": [1, 1e9]}, X, Y, outer=30))
    assert text.splitlines()[-2:] == ["Folds won", "       30  alpha=1"]


def test_a_narrow_interval_gets_enough_digits():
    narrow = run(Ridge(1e-3), [{}], X, X[:, 0] + Y / 1000, scoring="r2")
    shown = re.search(r"interval (\S+) to (\S+);", str(narrow)).groups()
    assert np.ptp(np.array(shown, float)) == approx(np.ptp(narrow.interval), rel=0.2)


def test_perfect_predictions_are_not_passed_off_as_certainty():
    y = np.arange(60) % 2
    assert "1 (no interval" in str(
        run(GaussianNB(), [{}], X + 99 * y[:, None], y, scoring="precision")
    )


def test_decisions_between_pairs_of_classes_survive_a_missing_class():
    y = np.append(np.arange(59) % 4, 4)
    with pytest.warns(dnest.DnestWarning, match="lack a class"):
        table = run(SVC(decision_function_shape="ovo"), [{}], X, y).predictions
    assert table.y_true.tolist() == y.tolist()


def test_failures_are_mentioned():
    with pytest.warns(dnest.DnestWarning):
        failed = run(Ridge(), {"alpha": [-1, 1]}, X, Y)
    assert "1 of 2 candidates failed in 6 inner fits" in prose(failed)
    assert failed.failures.params.tolist() == [{"alpha": -1}] * 6


def test_the_tables_agree_with_each_other(result):
    predictions, folds = result.predictions, result.folds
    assert predictions.row.tolist() == [*range(60)] * 2
    assert predictions.id.tolist() == [f"mouse {row}" for row in predictions.row]
    assert predictions.y_true.tolist() == [*Y, *Y]
    errors = predictions.eval("error = (y_true - y_pred) ** 2").groupby(["repeat", "fold"]).error
    assert folds.score.tolist() == approx(errors.mean().tolist())
    assert folds.n_test.tolist() == errors.size().tolist()
    inner = result.inner.groupby(["repeat", "fold", "candidate"]).score.mean().unstack()
    assert folds.candidate.tolist() == inner.idxmin(axis=1).tolist()
    assert folds.inner_score.tolist() == approx(inner.min(axis=1).tolist())
    assert result.candidates.wins.tolist() == [sum(folds.candidate == c) for c in range(3)]
    assert result.metrics.fold_sd.tolist() == approx([folds.score.std(), folds.score_r2.std()])
    assert result.metrics.direction.tolist() == ["lower", "higher"]


def test_an_aligned_final_model_is_tuned_on_the_outer_folds_which_stay_out_of_inner():
    result = run(Ridge(), GRID, X, Y, inner="aligned", final=True)
    folds = PredefinedSplit(result.predictions.fold)
    search = GridSearchCV(Ridge(), GRID, cv=folds, scoring="neg_mean_squared_error").fit(X, Y)
    assert result.final_params == search.best_params_
    assert result.about["final_inner_score"] == approx(-search.best_score_)
    assert result.final_model.coef_ == approx(search.best_estimator_.coef_)
    assert len(result.inner) == 3 * 2 * 3


def test_columns_are_named_after_labels_and_targets():
    X, y = classification()
    table = run(GaussianNB(), [{}], X, np.array(["well", "ill"])[y]).predictions
    assert ((table.proba_ill > table.proba_well) == (table.y_pred == "ill")).all()
    X, y = regression(targets=2)
    table = run(Ridge(), GRID, X, pd.DataFrame(y, columns=["a", "b"])).predictions
    assert list(table)[4:] == ["y_true_a", "y_true_b", "y_pred_a", "y_pred_b"]
