"""Thresholds and calibration, against scikit-learn and against brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fakes import RecordingClassifier
from outcomes import small
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dnest

X, Y = make_classification(150, 5, weights=[0.75], flip_y=0.15, random_state=1)
WEIGHTS = np.random.default_rng(0).lognormal(0, 1.5, 150)
FOLDS = StratifiedKFold(3)


@pytest.mark.parametrize("how", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize(
    ("model", "grid", "n_classes"),
    [
        (SVC(), {"C": [0.5, 5]}, 2),
        (GaussianNB(), [{}], 3),
        (RidgeClassifier(), {"alpha": [1, 9]}, 3),
    ],
)
def test_calibration_equals_scikit_learn(how, model, grid, n_classes):
    X, y = make_classification(120, 6, n_informative=4, n_classes=n_classes, random_state=0)
    y = np.array(["c", "a", "b"])[y]
    cv = small(model, grid, outer=FOLDS, inner=FOLDS, calibration=how)
    result = cv.run(X, y, sample_weight=WEIGHTS[:120])

    def theirs(params, rows):
        own = CalibratedClassifierCV(clone(model).set_params(**params), method=how, cv=FOLDS)
        return own.set_params(ensemble=False).fit(X[rows], y[rows], sample_weight=WEIGHTS[rows])

    train, test = next(FOLDS.split(X, y))
    expected = theirs(result.folds.params[0], train)
    ours = result.predictions.loc[test]
    assert ours.filter(like="proba_").to_numpy() == pytest.approx(
        expected.predict_proba(X[test]), abs=2e-3
    )
    final = pickle.loads(pickle.dumps(result.final_model))
    expected = theirs(result.final_params, np.arange(120))
    assert final.predict_proba(X) == pytest.approx(expected.predict_proba(X), abs=2e-3)


def cost(y, said, sample_weight):
    return -np.average(5 * (y > said) + (y < said), weights=sample_weight)


F2 = metrics.make_scorer(metrics.fbeta_score, beta=2)


@pytest.mark.parametrize(
    ("threshold", "score"),
    [
        ("f1", metrics.f1_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ([[0, 1], [5, 0]], cost),
        (dnest.Costs({1: {0: 5}, 0: {1: 1}}), cost),
        (dnest.Costs(pd.DataFrame({1: {1: 0, 0: 1}, 0: {1: 5, 0: 0}})), cost),
        (F2, lambda *given, **weights: metrics.fbeta_score(*given, beta=2, **weights)),
    ],
)
def test_the_threshold_is_the_best_on_the_inner_held_out_predictions(threshold, score):
    cv = small(GaussianNB(), outer=FOLDS, inner=FOLDS, threshold=threshold, final=False)
    result = cv.run(X, Y, sample_weight=WEIGHTS)
    train, test = next(FOLDS.split(X, Y))
    y, weights = Y[train], WEIGHTS[train]
    chances = cross_val_predict(
        GaussianNB(),
        X[train],
        y,
        cv=FOLDS,
        method="predict_proba",
        params={"sample_weight": weights},
    )[:, 1]
    chosen = result.folds.threshold[0]
    reached, *possible = (
        score(y, (chances >= t) * 1, sample_weight=weights) for t in [chosen, *chances]
    )
    assert reached == pytest.approx(max(possible))
    held_out = result.predictions.loc[test]
    assert (held_out.y_pred == (held_out.proba_1 >= chosen)).all()
    assert len(result.metrics) == 2  # the threshold's metric is reported too


def test_the_final_model_carries_the_threshold_on_calibrated_probabilities():
    labels = np.array(["well", "ill"])[Y]
    costs = dnest.Costs({"ill": {"well": 9}, "well": {"ill": 1}})
    cv = small(SVC(), {"C": [1, 3]}, scoring="roc_auc", threshold=costs, calibration="sigmoid")
    result = cv.run(X, labels)
    model = result.final_model
    assert model.threshold == result.about["final_threshold"] < 0.4  # of "ill", which sorts first
    assert ((model.predict(X) == "ill") == (model.predict_proba(X)[:, 0] >= model.threshold)).all()
    plain = small(SVC(), {"C": [1, 3]}, scoring=["roc_auc", costs]).run(X, labels)
    assert result.metrics.estimate["cost"] < plain.metrics.estimate["cost"]


def test_adjusting_fits_the_model_no_more_often(calls):
    def fits(**options):
        calls.clear()
        small(RecordingClassifier(), {"level": [0, 1]}, **options).run(X, Y, scheduler="sync")
        return len(calls)

    assert fits(threshold="f1", calibration="sigmoid") == fits() == 4 * (2 * 2 + 1)


def test_sweeps_still_serve_an_adjusted_study():
    plan = small(LogisticRegression(), {"C": [0.1, 1, 10]}, threshold="f1").plan(X, Y)
    assert "1 sweep in place of 3" in plan.explain()
    assert plan.run().declined == {}


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"threshold": "roc_auc"}, Y, "no function of the predicted classes"),
        ({"threshold": 0.3}, Y, "FixedThresholdClassifier"),
        ({"threshold": "accuracy"}, np.arange(150) % 3, "two classes"),
        ({"threshold": [[0, 1, 2], [1, 0, 2]]}, Y, "a finite number for each"),
        ({"threshold": {"yes": {0: 1}}}, Y, "'yes', but the classes"),
        ({"calibration": "platt"}, Y, "'sigmoid'"),
        ({"calibration": "sigmoid"}, np.arange(150) < 2, "every class"),
        ({"calibration": "sigmoid", "estimator": Ridge()}, Y, "for a classifier"),
    ],
)
def test_a_bad_adjustment_is_refused(options, y, message):
    with pytest.raises(dnest.InputError, match=message):
        small(**{"estimator": GaussianNB()} | options).plan(X, y)


def test_candidates_are_compared_at_their_own_thresholds(optimize):
    X, y = make_classification(400, 8, weights=[0.93], flip_y=0, class_sep=0.7, random_state=0)
    model, grid = LogisticRegression(solver="saga", l1_ratio=1, tol=0.01), {"C": [1e-4, 0.2]}
    at_half = small(model, grid, scoring="accuracy").run(X, y)
    assert at_half.candidates.wins[0] > 0  # the model without features
    result = small(model, grid, threshold="balanced_accuracy").run(X, y, optimize=optimize)
    assert result.metrics.index.tolist() == ["balanced_accuracy", "accuracy"]
    assert result.candidates.wins.tolist() == [0, 3]
    assert (result.folds.inner_score > 0.7).all()


def test_two_costs_are_told_apart_in_a_run_and_between_runs(tmp_path):
    even, lopsided = dnest.Costs([[0, 1], [1, 0]]), dnest.Costs([[0, 1], [9, 0]])
    both = small(GaussianNB(), scoring=even, threshold=lopsided).run(X, Y)
    assert both.metrics.index.tolist() == ["cost", "cost_of_threshold"]
    f1 = metrics.make_scorer(metrics.fbeta_score, beta=1)
    for pair in ((even, lopsided), (f1, F2)):
        with pytest.raises(dnest.InputError, match="different metrics"):
            dnest.compare([small(GaussianNB(), scoring=one).run(X, Y) for one in pair])
    both.save(tmp_path)
    everyone = dnest.load(tmp_path).rescore(by=np.zeros(150))
    assert everyone.estimate.tolist() == pytest.approx(both.metrics.estimate.tolist())


def test_the_adjusted_model_shows_what_the_users_own_has():
    hinge = metrics.make_scorer(metrics.hinge_loss, response_method="decision_function")
    scoring = {"f1": "f1", "hinge": hinge, "size": lambda model, X, y: model[-1].coef_.size}
    cv = small(make_pipeline(LogisticRegression()), scoring=scoring, threshold=True)
    result = cv.run(X, Y)
    assert result.metrics.estimate["size"] == result.final_model.n_features_in_ == 5
    kernel = small(SVC(kernel="precomputed"), threshold="f1").run(X @ X.T, Y).final_model
    assert cross_val_predict(kernel, X @ X.T, Y).shape == Y.shape
