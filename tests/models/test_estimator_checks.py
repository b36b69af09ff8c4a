"""dnest's own estimators follow scikit-learn's conventions."""

import pytest
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import dnest

pytestmark = pytest.mark.filterwarnings("ignore")

# scikit-learn expects the same failures of the counterparts that the reasons name.
WEIGHTS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "As for SVC and SVR: weighing rows is not exactly repeating them."
    )
}
IN_PLACE = {"check_estimators_overwrite_params": "As Pipeline does, it fits its step in place."}


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (dnest.TableEncoder(), {}),
        (dnest.TableEncoder(task="counts", covariates=[0], n_covariate_terms=2), {}),
        (dnest.RelativeElasticNet(), {}),
        (dnest.RelativePoisson(), {}),
        (dnest.RelativeTweedie(), {}),
        (dnest.RelativeLogistic(), {}),
        (dnest.RelativeSVC(), WEIGHTS),
        (dnest.RelativeSVR(), WEIGHTS),
        (dnest.AdjustedClassifier(GaussianNB(), "predict_proba"), {}),
        (dnest.AdjustedClassifier(RidgeClassifier(), "decision_function", threshold=0.0), {}),
        (dnest.RowParamsEstimator(LinearRegression(), {}), IN_PLACE),
        (dnest.RowParamsEstimator(StandardScaler(), {}), IN_PLACE),
    ],
    ids=lambda value: type(value).__name__,
)
def test_it_passes_the_checks(estimator, expected):
    assert_passes(estimator, expected)


def test_the_wrapper_of_xgboost_passes_the_checks():
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1)
    assert_passes(dnest.LabelEncodedClassifier(booster), IN_PLACE)


def assert_passes(estimator, expected):
    results = check_estimator(estimator, expected_failed_checks=expected)
    assert {one["check_name"] for one in results if one["status"] == "xfail"} == set(expected)
