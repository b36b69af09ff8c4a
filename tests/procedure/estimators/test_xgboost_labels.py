"""XGBoost takes no labels but 0, 1, 2, ... with none missing; dnest gives it any."""

import numpy as np
import pandas as pd
import pytest
from outcomes import assert_same, small
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dnest

xgboost = pytest.importorskip("xgboost")
rng = np.random.default_rng(0)
X = rng.normal(size=(90, 2))
CODES = np.digitize(X[:, 0] + rng.normal(size=90) / 2, [-0.5, 0.5])
MODEL = xgboost.XGBClassifier(n_estimators=3, max_depth=2, n_jobs=2, random_state=0)
SIZES = {"n_estimators": [1, 3]}


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1, 2], [-1.0, 4.0]])
def test_labels_give_what_their_codes_give(labels, tmp_path):
    codes, cv = (
        CODES % len(labels),
        small(MODEL, SIZES, scoring="log_loss", outer=KFold(2), inner=KFold(2)),
    )
    plan = cv.plan(X, pd.Series(np.array(labels)[codes]))
    result, coded = plan.run(scheduler="sync"), cv.run(X, codes, scheduler="sync")
    assert type(coded.final_model) is xgboost.XGBClassifier
    assert not result.declined
    assert_same(result, plan.run(scheduler="sync", optimize=False))
    assert list(result.inner.score) == list(coded.inner.score)
    assert result.estimate == coded.estimate
    result.save(tmp_path / "run")
    model = dnest.load(tmp_path / "run").final_model
    assert is_classifier(model)
    assert (list(model.classes_), model.n_jobs) == (labels, 2)
    assert list(model.predict(X)) == [labels[c] for c in coded.final_model.predict(X)]
    assert list(clone(model).fit(X, codes + 5).classes_) == [5, 6, 7][: len(labels)]


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
@pytest.mark.parametrize("rare", [0, 1, 2])
@pytest.mark.filterwarnings("ignore::dnest.DnestWarning")
def test_a_class_that_a_training_set_lacks(rare, objective):
    others = np.delete([0, 1, 2], rare)
    y = others[CODES % 2]
    y[:3] = rare
    model = clone(MODEL).set_params(objective=objective)
    result = small(model, SIZES, outer=KFold(2), inner=KFold(2)).run(X, y, scheduler="sync")
    assert result.failures.empty
    model.set_params(**result.folds.params[0], num_class=2 if "multi" in objective else None)
    expected = np.zeros((45, 3))
    expected[:, others] = model.fit(X[45:], CODES[45:] % 2).predict_proba(X[:45])
    np.testing.assert_allclose(result.predictions.filter(like="proba_")[:45], expected)


@pytest.mark.parametrize(
    ("estimator", "options", "given"),
    [
        (GridSearchCV(MODEL, SIZES, cv=2), {}, {"sample_weight": rng.uniform(1, 2, 90)}),
        (make_pipeline(StandardScaler(), MODEL), {"threshold": True}, {}),
        (MODEL, {"early_stopping": True}, {"row_params": {"base_margin": X[:, 1]}}),
    ],
)
def test_text_labels_with_other_features(estimator, options, given):
    cv = small(estimator, scoring=["accuracy", "log_loss"], outer=2, **options)
    text, coded = (
        cv.run(X, y, scheduler="sync", **given)
        for y in (np.array(["no", "yes"])[CODES % 2], CODES % 2)
    )
    pd.testing.assert_frame_equal(text.metrics, coded.metrics)
    assert set(text.final_model.predict(X, **given.get("row_params", {}))) == {"no", "yes"}


@pytest.mark.filterwarnings("ignore::dnest.DnestWarning")
def test_early_stopping_on_latest_rows_that_hold_a_new_class():
    y = CODES % 2 * 2
    y[-2:] = 1
    result = small(MODEL, early_stopping=True).run(X, y, time=np.arange(90), scheduler="sync")
    assert list(result.final_model.classes_) == [0, 1, 2]


def test_a_training_set_of_one_class():
    model = dnest.LabelEncodedClassifier(clone(MODEL)).fit(X, np.full(90, "only"))
    assert set(model.predict(X)) == {"only"}
    np.testing.assert_array_equal(model.predict_proba(X), np.ones((90, 1)))
