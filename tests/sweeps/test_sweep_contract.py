"""Every registered sweep against plain fits, on awkward data."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.validation import has_fit_parameter
from sweep_cases import AWKWARD, CASES, Case, awkward_data

import dnest
from dnest.graph.nodes import shortlist, sweeping
from dnest.procedure.estimators.traits import takes_genotypes
from dnest.sweeps.interface import Family
from dnest.sweeps.registry import all_sweeps, sweep_for

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def fallbacks(monkeypatch):
    """The plain fits that stand in for sweeps at run time. No contender is rechecked."""
    calls = []
    for name in ("fit", "fit_step"):
        real = getattr(sweeping, name)
        monkeypatch.setattr(sweeping, name, lambda *a, real=real: calls.append(a[1]) or real(*a))
    monkeypatch.setattr(shortlist, "Shortlist", lambda candidates=(): frozenset())
    return calls


def fingerprint(method):
    """A loss that moves with every single prediction."""

    def loss(y, predicted):
        predicted = np.reshape(predicted, (len(y), -1)).clip(-1e6, 1e6)
        signs = np.cos(np.arange(predicted.size)).reshape(predicted.shape)
        return 2 + (signs * np.arcsinh(predicted)).sum(axis=1)

    return dnest.Loss(loss, response=method)


def plan_for(case, X, y, weights=None, method="predict"):
    cv = dnest.NestedCV(
        case.estimator,
        case.param_grid,
        outer=[(np.arange(len(y) - 10), np.arange(len(y) - 10, len(y)))],
        inner=KFold(3),
        scoring=fingerprint(method),
        final=False,
        weigh_fits=has_fit_parameter(case.estimator[-1], "sample_weight"),
    )
    return cv.plan(X, y, sample_weight=weights)


def outcome(plan, optimize):
    try:
        return plan.run(scheduler="sync", optimize=optimize)
    except dnest.FitError as error:
        return str(error)


def assert_same(plan, tolerance):
    """Returns the optimized result, or None if both forms refuse the data alike."""
    swept, plain = outcome(plan, True), outcome(plan, False)
    if isinstance(plain, str):
        assert swept == plain
        return None
    np.testing.assert_allclose(swept.inner.score, plain.inner.score, rtol=tolerance)
    assert swept.failures.error.tolist() == plain.failures.error.tolist()
    return swept


def test_every_registered_sweep_has_a_case():
    covered = {sweep_for(case.model, Family) for case in CASES}
    always = ("sklearn", "dnest")
    missing = [s for s in all_sweeps() if s not in covered and s.estimators[0].startswith(always)]
    # Those that read genotypes are compared with plain fits in their models' own tests.
    models = [getattr(dnest, s.estimators[0].removeprefix("dnest."), None) for s in missing]
    assert [s for s, model in zip(missing, models, strict=True) if not takes_genotypes(model)] == []


PAIRS = [
    (case, data)
    for case in CASES
    for data in AWKWARD
    if data != ("several targets" if is_classifier(case.estimator) else "missing class")
    and not (
        data == "offset" and isinstance(case.model, ElasticNet) and not case.model.fit_intercept
    )
]
MAY_BE_REFUSED = ("missing value", "missing class", "sparse", "several targets", "offset")


@pytest.mark.parametrize(("case", "data"), PAIRS, ids=str)
def test_sweep_matches_plain_fits_and_fires(case, data, fallbacks):
    classifies = is_classifier(case.estimator)
    if data == "offset" and "C" in case.grid and "kernel" in case.grid:
        case = replace(case, grid=case.grid | {"kernel": ["rbf"]})  # libsvm never ends on "poly"
    X, y, weights = awkward_data(data, case, classifies)
    methods = [
        m for m in ("predict_proba", "decision_function", "predict") if hasattr(case.estimator, m)
    ]
    for method in methods if data in ("plain", "frame", "ties", "missing class") else methods[:1]:
        plan = plan_for(case, X, y, weights, method)
        result = assert_same(plan, 1e-3 if data == "float32" else case.tolerance)
        assert result or data in MAY_BE_REFUSED
        takes_it = data != "sparse" or sweep_for(case.model, Family).takes_sparse
        if result and result.failures.empty and takes_it and data not in case.declines:
            assert f"{type(case.model).__name__} over" in plan.explain()
            assert fallbacks == []


def test_where_plain_fits_cannot_converge_their_winner_still_wins():
    """Without an intercept, a large offset makes the columns all but parallel."""
    case = Case(ElasticNet(fit_intercept=False), {"alpha": [0.01, 0.1, 1], "l1_ratio": [0.5, 1]})
    X, y, _ = awkward_data("offset", case, False)
    plan = dnest.NestedCV(case.estimator, case.param_grid, outer=3, inner=3).plan(X, y)
    swept, plain = outcome(plan, True), outcome(plan, False)
    assert swept.folds.params.tolist() == plain.folds.params.tolist()


@pytest.mark.parametrize(
    "case", [c for c in CASES if "sklearn" in type(c.model).__module__], ids=repr
)
def test_a_subclass_is_not_swept(case):
    subclass = type(type(case.model).__name__, (type(case.model),), {})
    case = Case(subclass(**case.model.get_params(deep=False)), case.grid, after=case.after)
    X, y, _ = awkward_data("plain", case, is_classifier(case.estimator))
    assert "Swept" not in plan_for(case, X, y).explain()


@pytest.mark.parametrize(
    ("model", "grid", "reason"),
    [
        (Ridge(positive=True), {"alpha": [1, 2]}, "positive=True"),
        (Ridge(solver="lsqr"), {"alpha": [1, 2]}, "solver='lsqr'"),
        (Ridge(), {"alpha": [-1, 0, 1, 2]}, "alpha=-1"),
        (Ridge(), {"alpha": [1, 2], "fit_intercept": [True, "yes"]}, "fit_intercept='yes'"),
        (Lasso(max_iter=2), {"alpha": [1e-3, 1e-2]}, "max_iter=2"),
        (ElasticNet(l1_ratio=0), {"alpha": [0.1, 1]}, "l1_ratio=0"),
        (LogisticRegression(max_iter=3), {"C": [1, 2]}, "max_iter=3"),
        (LogisticRegression(solver="saga"), {"C": [1, 2]}, "not cover"),
        (SVC(max_iter=5), {"C": [1, 2]}, "max_iter=5"),
        (KNeighborsClassifier(), {"n_neighbors": [0, 1, 2, 40, 70]}, "n_neighbors=0"),
    ],
)
def test_unknown_settings_get_plain_fits_and_a_reason(model, grid, reason):
    case = Case(clone(model), grid)
    plan = plan_for(case, *awkward_data("plain", case, is_classifier(model)))
    assert reason in plan.explain()
    assert assert_same(plan, 1e-9)


def test_fits_that_do_not_converge_are_reproduced_and_reported():
    X, y = load_breast_cancer(return_X_y=True)  # unscaled, which defeats lbfgs
    plan = plan_for(Case(LogisticRegression(), {"C": [0.1, 1, 100]}), X, y, method="predict_proba")
    warned = assert_same(plan, 1e-9).warnings
    assert (warned.inner_fold.notna() & (warned.category == "ConvergenceWarning")).sum() == 9


def test_ill_conditioned_penalties_get_plain_fits(fallbacks):
    case = Case(Ridge(), {"alpha": [1e-12, 1, 2]})
    X, y, _ = awkward_data("constant and duplicate columns", case, False)
    assert_same(plan_for(case, X, y), 1e-9)
    assert {recipe.params["alpha"] for recipe in fallbacks} == {1e-12}


def test_default_tolerance_is_met_for_every_candidate():
    """The path's objective is within the estimator's own duality gap of the true minimum."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200)) + rng.normal(size=(60, 1))
    y = X[:, :10].sum(axis=1) + rng.normal(size=60)
    settings = [{"alpha": alpha, "l1_ratio": 0.7} for alpha in np.logspace(-2, 1, 8)]
    swept = sweep_for(ElasticNet(), Family).fit(ElasticNet(), settings, X, y, None)
    for setting, coefs, fitted in zip(
        settings, swept.coefs, swept.predict(X, "predict"), strict=True
    ):
        exact = ElasticNet(**setting, tol=1e-12, max_iter=10**6).fit(X, y)

        def objective(w, predicted, alpha=setting["alpha"]):
            return np.mean((y - predicted) ** 2) / 2 + alpha * (0.7 * abs(w).sum() + 0.15 * w @ w)

        excess = objective(coefs[:, 0], fitted[:, 0]) - objective(exact.coef_, exact.predict(X))
        assert excess <= 1e-4 * y.var()
