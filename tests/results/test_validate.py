import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import metrics as sk
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge

import dnest


def cohort(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(60, 8, n), "dose": rng.normal(size=n)})
    signal = (X.age - 60) / 8 + X.dose
    return (
        X,
        np.where(rng.random(n) < expit(signal), "case", "control"),
        signal + rng.normal(size=n),
    )


X, STATUS, LEVEL = cohort(80, 0)
NEW, NEW_STATUS, NEW_LEVEL = cohort(200, 1)
CASE, T = NEW_STATUS == "case", stats.t.ppf(0.975, 199)


def run(model, y, per_row=None, **options):
    cv = dnest.NestedCV(model, [{}], outer=2, inner=2, **options)
    return cv.run(X, y, scheduler="sync", **per_row or {})


@pytest.fixture(scope="module")
def risks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("risks")
    run(LogisticRegression(), STATUS, scoring=["roc_auc", "recall"]).save(folder)
    return dnest.load(folder)


@pytest.fixture(scope="module")
def levels():
    return run(Ridge(), LEVEL, scoring="mae")


def test_auc_has_the_interval_of_delong(risks):
    found, risk = risks.validate(NEW, NEW_STATUS), risks.predict(NEW).proba_case.to_numpy()
    wins = risk[CASE][:, None] > risk[~CASE]
    variance = sum(wins.mean(axis=k).var(ddof=1) / wins.shape[1 - k] for k in (0, 1))
    assert found.estimate == pytest.approx(sk.roc_auc_score(CASE, risk))
    assert found.high - found.low == pytest.approx(2 * T * np.sqrt(variance), rel=0.01)
    assert found.metrics.estimate["recall"] == pytest.approx(sk.recall_score(CASE, risk > 0.5))
    assert found.metrics.nested_estimate.tolist() == risks.metrics.estimate.tolist()
    assert not found.is_training_data and not found.cautions


def test_risks_are_calibrated_for_the_positive_class(risks):
    found = risks.validate(NEW, NEW_STATUS).calibration
    risk = risks.predict(NEW).proba_case.to_numpy()

    def fitted(line, start):
        loss = lambda b: sk.log_loss(CASE, expit(line(b)), normalize=False)  # noqa: E731
        return minimize(loss, start, tol=1e-7).x

    both = fitted(lambda b: b[0] + b[1] * logit(risk), [0, 1])
    (shift,) = fitted(lambda b: b[0] + logit(risk), [0])
    expected = [CASE.sum() / risk.sum(), both[1], shift]
    assert found.estimate.tolist() == pytest.approx(expected, abs=1e-4)
    design = np.column_stack([np.ones(200), logit(risk)])
    again = expit(design @ both)
    error = np.sqrt(np.linalg.inv(design.T * again * (1 - again) @ design)[1, 1])
    assert found.high["slope"] - both[1] == pytest.approx(T * error, rel=0.15)


def test_no_events_leave_the_ratio_an_upper_end(risks):
    found = risks.validate(NEW[~CASE], NEW_STATUS[~CASE])
    most = stats.binomtest(0, (~CASE).sum()).proportion_ci(method="wilson").high
    assert found.calibration.high.iloc[0] == pytest.approx(
        most / found.predictions.proba_case.mean()
    )


def test_copies_of_a_row_count_once_if_they_are_a_group(levels):
    errors = abs(NEW_LEVEL - levels.final_model.predict(NEW))
    half = T * stats.sem(errors) / errors.mean()
    plain, rows = levels.validate(NEW, NEW_LEVEL), np.arange(600) // 3
    assert plain.interval == pytest.approx(errors.mean() * np.exp([-half, half]))
    line = stats.linregress(plain.predictions.y_pred, NEW_LEVEL)
    assert plain.calibration.estimate["slope"] == pytest.approx(line.slope)
    metrics = ["mae", "pearson_r"]
    grouped = levels.validate(NEW.iloc[rows], NEW_LEVEL.iloc[rows], groups=rows, metrics=metrics)
    assert grouped.interval == pytest.approx(plain.interval)
    fisher = stats.pearsonr(plain.predictions.y_pred, NEW_LEVEL).confidence_interval()
    r = grouped.metrics.loc["pearson_r"]
    assert r.high - r.low == pytest.approx(fisher.high - fisher.low, rel=0.25)


def test_training_rows_are_recognized(levels):
    shuffled = X.sample(frac=1, random_state=0)
    assert "This is the training data" in str(levels.validate(shuffled, LEVEL[shuffled.index]))
    assert "30 of these 30 rows" in levels.validate(X[:30], LEVEL[:30]).cautions[0]


def test_unfit_rows_are_refused_and_an_undefined_metric_has_its_cause(risks):
    with pytest.raises(dnest.InputError, match="'unsure', but the model's classes"):
        risks.validate(NEW, np.where(NEW.index == 3, "unsure", NEW_STATUS))
    with pytest.raises(dnest.InputError, match="'age' runs from"):
        risks.validate(NEW.assign(age=NEW.age * 365), NEW_STATUS)
    found = risks.validate(NEW[CASE], NEW_STATUS[CASE])
    assert np.isnan(found.estimate) and "only 1 of the 2 classes" in str(found)
    assert 0 < found.metrics.estimate["recall"] < 1


class Shifted(RegressorMixin, BaseEstimator):
    def fit(self, X, y, offset):
        self.mean_ = np.mean(y - offset)
        return self

    def predict(self, X, offset):
        return self.mean_ + np.asarray(offset)


def test_offsets_reach_the_model():
    result = run(Shifted(), LEVEL, {"row_params": {"offset": X.dose}})
    expected = np.mean((NEW_LEVEL - NEW.dose - np.mean(LEVEL - X.dose)) ** 2)
    found = result.validate(NEW, NEW_LEVEL, row_params={"offset": NEW.dose})
    assert found.estimate == pytest.approx(expected)
    with pytest.raises(dnest.InputError, match="offset"):
        result.validate(NEW, NEW_LEVEL)
