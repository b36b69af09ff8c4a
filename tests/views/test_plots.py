"""What the plots draw, held against scikit-learn and plain sums."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from pytest import approx
from references import classification, regression, run, uneven_weights
from report_cases import ODD, binary, dialled, numeric, odd, told, with_questions
from sklearn import metrics
from sklearn.linear_model import Lasso, Ridge, RidgeClassifier
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline

import dnest

X, Y = regression(60)


def axes_of(result, kind):
    return result.plot(kind).axes[0]


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def area(line):
    x, y = line.get_xydata().T
    return np.sum(np.diff(x) * (y[1:] + y[:-1]) / 2)


def test_the_area_under_the_roc_curve_is_the_weighted_estimate():
    rows = binary().predictions
    assert area(axes_of(binary(), "roc").lines[0]) == approx(binary().estimate, abs=2e-3)
    unweighted = replace(binary(), predictions=rows.drop(columns="weight"))
    assert area(axes_of(unweighted, "roc").lines[0]) != approx(binary().estimate, abs=4e-3)


def test_the_area_under_precision_is_the_average_precision_of_the_rarer_class():
    folds = [fold for _, fold in binary().predictions.groupby("fold")]
    each = [
        metrics.average_precision_score(f.y_true == "ill", f.proba_ill, sample_weight=f.weight)
        for f in folds
    ]
    expected = np.average(each, weights=[fold.weight.sum() for fold in folds])
    assert area(axes_of(binary(), "precision_recall").lines[0]) == approx(expected, abs=3e-3)


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_decision_scores_point_to_the_right_class(labels):
    X, y = classification(90)
    result = run(RidgeClassifier(), [{}], X, np.array(labels)[y], scoring="roc_auc")
    assert area(axes_of(result, "roc").lines[0]) == approx(result.estimate, abs=3e-3)
    with pytest.raises(dnest.InputError, match="gives no probabilities"):
        result.plot("calibration")


def test_folds_of_one_row_are_pooled():
    result = run(GaussianNB(), [{}], *classification(24), outer=LeaveOneOut())
    pooled = metrics.roc_auc_score(result.predictions.y_true, result.predictions.proba_1)
    assert area(axes_of(result, "roc").lines[0]) == approx(pooled, abs=5e-3)


def test_the_confusion_matrix_is_weighted():
    rows, ax = binary().predictions, axes_of(binary(), "confusion")
    expected = metrics.confusion_matrix(
        rows.y_true, rows.y_pred, sample_weight=rows.weight, normalize="true"
    )
    assert np.asarray(ax.images[0].get_array()) == approx(expected)
    assert names(ax.yaxis) == names(ax.xaxis) == ["ill", "well"]


def test_many_classes_show_the_largest():
    y = np.append(np.arange(240) % 40, [39] * 9)
    result = run(GaussianNB(), [{}], np.random.default_rng(0).normal(size=(249, 2)), y)
    ax = axes_of(result, "confusion")
    assert names(ax.xaxis)[-2:] == ["39", "(another)"]
    assert np.asarray(ax.images[0].get_array()).sum(axis=1) == approx(np.ones(25))
    assert len(result.plot("roc").legends[0].get_texts()) == 7


def test_calibration_is_weighted():
    rows = binary().predictions
    rows = rows.assign(proba_ill=np.where(rows.row % 2, 0.2, 0.9))
    shares = [
        np.average(part.y_true == "ill", weights=part.weight)
        for _, part in rows.groupby("proba_ill")
    ]
    line = axes_of(replace(binary(), predictions=rows), "calibration").lines[0]
    assert line.get_xydata() == approx(np.column_stack([[0.2, 0.9], shares]))


def test_predictions_and_residuals():
    rows = numeric().predictions
    assert axes_of(numeric(), "predicted").lines[0].get_xydata() == approx(
        rows[["y_pred", "y_true"]].to_numpy()
    )
    assert axes_of(numeric(), "residuals").lines[0].get_ydata() == approx(rows.y_true - rows.y_pred)


def test_weights_size_the_points_and_fill_the_cells():
    rows = numeric().predictions
    rows = rows.assign(weight=np.where(rows.row == 0, 16.0, rows.row > 1))
    light, heavy, _ = axes_of(replace(numeric(), predictions=rows), "predicted").lines
    assert (len(light.get_xdata()), heavy.get_xdata().tolist()) == (88, [rows.y_pred[0]])
    assert heavy.get_markersize() == approx(4 * light.get_markersize())
    many = pd.concat([rows] * 30).assign(weight=uneven_weights(2700))
    cells = axes_of(replace(numeric(), predictions=many), "predicted").images[0].get_array()
    assert cells.sum() == approx(many.weight.sum())


def test_several_targets_get_a_panel_each():
    X, y = regression(targets=2)
    figure = run(Ridge(), [{}], X, pd.DataFrame(y, columns=["milk", "fat"])).plot("predicted")
    assert [ax.get_title() for ax in figure.axes] == ["milk", "fat"]


def test_outer_scores_stand_beside_inner_ones():
    outer, inner, estimate, *_ = axes_of(numeric(), "scores").lines
    assert outer.get_ydata() == approx(numeric().folds.score)
    assert inner.get_ydata() == approx(numeric().folds.inner_score)
    assert estimate.get_ydata()[0] == numeric().estimate


def test_the_layout_of_time_ordered_folds():
    result = run(Ridge(), [{}], X, Y, {"time": np.arange(60)})
    held_out = axes_of(result, "layout").collections[2].get_paths()
    for (k, rows), path in zip(result.predictions.groupby("fold").row, held_out, strict=False):
        assert [row for row in range(60) if path.contains_point((row + 0.5, k))] == rows.tolist()


def test_a_tuning_curve_has_the_mean_and_each_winner():
    ax, result = axes_of(numeric(), "tuning"), numeric()
    mean, winners = ax.lines
    assert ax.get_xscale() == "log"
    assert mean.get_ydata() == approx(result.inner.groupby("candidate").score.mean())
    assert winners.get_xdata().tolist() == [p["lasso__alpha"] for p in result.folds.params]
    assert winners.get_ydata() == approx(result.folds.inner_score)


def test_a_heat_map_puts_each_score_in_its_cell():
    result = dialled(lambda a, b: a + 10 * (b is None), {"a": [3, 1, 2], "b": ["x", None]})
    ax = axes_of(result, "tuning")
    cells = np.asarray(ax.images[0].get_array())
    assert cells / cells[0, 0] == approx(np.array([[1, 2, 3], [11, 12, 13]]))
    assert (names(ax.xaxis), names(ax.yaxis)) == (["1", "2", "3"], ["x", "None"])
    assert [(text.get_position(), text.get_text()) for text in ax.texts] == [((0, 0), "3")]


def test_more_parameters_get_a_panel_each():
    grid = {"a": [1, 2], "b": [(1, 2), {0: 1}], "c": [True, False], "fixed": [1]}
    figure = dialled(lambda a, **rest: a, grid).plot("tuning")
    assert [ax.get_xlabel() for ax in figure.axes] == ["a", "b", "c"]


def test_a_list_of_grids_gets_a_panel_for_each_model():
    grids = [{"m": [Ridge(), Lasso()], "m__alpha": [0.1, 1]}, {"m__tol": [1]}]
    figure = run(Pipeline([("m", Ridge())]), grids, X, Y).plot("tuning")
    assert sorted(ax.get_title() for ax in figure.axes) == ["", "m=Lasso()", "m=Ridge()"]
    assert len({ax.get_ylim() for ax in figure.axes}) == 1


def test_a_diverged_candidate_does_not_flatten_the_rest():
    result = dialled(lambda a: 1e12 if a == 5 else a, {"a": [1, 2, 3, 4, 5]})
    assert 4 < axes_of(result, "tuning").get_ylim()[1] < 100


def test_wins():
    ax = axes_of(dialled(lambda a: a, {"a": [2, 1]}), "wins")
    assert (names(ax.yaxis), [bar.get_width() for bar in ax.patches]) == (["a=1"], [3])


def test_features_importance_and_the_null():
    result = with_questions(numeric())
    ax = result.plot("features").axes
    drawn = dict(zip(names(ax[0].yaxis), ax[-1].lines[1].get_xdata(), strict=True))
    assert drawn == approx(result.features.set_index("feature").coefficient.to_dict())
    ax = axes_of(result, "importance")
    assert names(ax.yaxis) == ["dose", "age", "weight"]
    assert [bar.get_width() for bar in ax.patches] == approx([4, 1, -0.2])
    ax = axes_of(result, "null")
    assert ax.patches[0].get_data().values.sum() == 99
    assert ax.lines[0].get_xdata()[0] == result.estimate


def test_halving_is_compared_only_within_a_round():
    result = dialled(lambda a: a, {"a": [1, 2, 3, 4]})
    first = result.inner.assign(round=0, resources=10)
    last = first[first.candidate < 2].assign(round=1, resources=30, score=lambda t: t.score / 2)
    result = told(result, search={"kind": "halving", "description": "halving"})
    result = replace(result, inner=pd.concat([first, last], ignore_index=True))
    means = first.groupby("candidate").score.mean()
    assert axes_of(result, "tuning").lines[0].get_ydata() == approx(means)
    ax = axes_of(result, "search")
    assert names(ax.xaxis) == ["0\n(10)", "1\n(30)"]
    assert ax.lines[-1].get_xydata() == approx(np.c_[[1] * 3, result.folds.inner_score / 2])


def test_a_bayesian_search_shows_the_best_so_far_of_each_fold():
    result = dialled(lambda a: a, {"a": [3, 4, 1, 2]})
    inner = result.inner.assign(round=result.inner.candidate).query("fold == 0 or candidate < 3")
    result = told(replace(result, inner=inner), search={"kind": "bayes", "description": "TPE"})
    first, second, _ = axes_of(result, "search").collections[0].get_segments()
    assert first[:, 1] / first[-1, 1] == approx([3, 3, 1, 1])
    assert second[:, 0].tolist() == [0, 1, 2]
    assert len(axes_of(result, "tuning").lines[0].get_xdata()) == 10


@pytest.mark.parametrize("kind", ["tuning", "roc", "confusion", "features"])
def test_text_is_drawn_as_typed(kind):
    figure = odd().plot(kind)
    figure.savefig(io.BytesIO(), format="png")  # as mathematics, one of the names would raise
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    assert set(ODD) <= {text.get_text().partition(" (for")[0] for text in texts}
    assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())


@pytest.mark.parametrize(
    ("kind", "message"),
    [("rock", "Did you mean 'roc'"), ("roc", "no predictions of .* classes"), (None, "Choose")],
)
def test_a_kind_that_cannot_be_drawn_is_refused(kind, message):
    with pytest.raises(dnest.InputError, match=message):
        numeric().plot(kind)


def test_pyplot_stays_out_and_matplotlib_waits_until_needed(tmp_path):
    numeric().save(tmp_path)
    code = (
        "import sys, dnest; r = dnest.load(sys.argv[1]); repr(r), r._repr_html_(), r.methods()\n"
        "assert 'matplotlib' not in sys.modules\n"
        "r.report(sys.argv[1] + '/r.html'); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
