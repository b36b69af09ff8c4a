"""The model that an iterative sweep chooses is the one that plain fits would choose."""

import numpy as np
import pytest
from benchmarks import differential
from dask.task_spec import Task
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dnest
from dnest.graph.keys import label_of
from dnest.graph.optimize.fused import fused_in

pytestmark = pytest.mark.filterwarnings("ignore")

FOLDS = KFold(3, shuffle=True, random_state=0)


def wide(seed, n=100, p=500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, :10].sum(axis=1) + rng.normal(size=n)


def plan_for(model, grid, X, y, scoring, **options):
    options = {"outer": FOLDS, "inner": FOLDS, "pooling": "folds", "final": False} | options
    return dnest.NestedCV(model, grid, scoring=scoring, **options).plan(X, y)


def assert_as_scikit_learn(model, grid, X, y, scoring):
    search = GridSearchCV(model, grid, cv=FOLDS, scoring=scoring)
    expected = cross_val_score(search, X, y, cv=FOLDS, scoring=scoring)
    result = plan_for(model, grid, X, y, scoring).run(scheduler="sync")
    np.testing.assert_allclose(result.folds.score, expected, rtol=1e-9)


@pytest.mark.parametrize("seed", [0, 3])
def test_a_lasso_that_stops_short_is_not_chosen_for_its_converged_score(seed):
    model, grid = make_pipeline(StandardScaler(), Lasso()), {"lasso__alpha": np.logspace(-4, 0, 5)}
    assert_as_scikit_learn(model, grid, *wide(seed), "neg_mean_squared_error")


def test_logistic_regression_on_separable_classes_has_the_plain_winner():
    X, y = wide(1, 60, 200)
    X[:, :30] += np.sign(y)[:, None]
    assert_as_scikit_learn(
        LogisticRegression(), {"C": np.logspace(0, 6, 5)}, X, y > 0, "neg_log_loss"
    )


def test_a_solver_that_gives_up_on_unscaled_features_is_scored_as_it_is():
    X, y = wide(2, 150, 10)
    X, counts = (X + 1) * np.logspace(-2, 2.5, 10), np.round(20 * np.exp(y / 5))
    grid = {"alpha": np.logspace(-4, 1, 4)}
    assert_as_scikit_learn(PoissonRegressor(), grid, X, counts, "neg_mean_poisson_deviance")


# Besides one study of most kinds, those that went wrong without margins or with narrow ones.
@pytest.mark.parametrize("seed", [0, 1, 4, 8, 14, 18, 97, 302, 443, 444, 2289])
def test_awkward_studies_give_the_estimate_of_plain_fits(seed):
    outcome = differential.compare(seed)
    assert (outcome.changed, outcome.difference < 1e-6) == (0, True), outcome


@pytest.mark.parametrize("rule", [dnest.Best(), dnest.OneSE({"alpha": "high"})])
def test_a_clear_winner_costs_no_plain_fit(rule):
    plan = plan_for(Lasso(), {"alpha": [0.03, 0.1, 0.3, 1]}, *wide(0, 200, 30), "mse", rule=rule)
    result = plan.run()
    assert (result.declined, result.about["n_rechecked"]) == ({}, 0)


def test_a_rule_of_the_users_sees_only_plain_scores():
    seen = []

    def second_best(inner):
        seen.append(inner.fold_scores)
        return int(np.argsort(inner.losses)[1])

    grid = {"alpha": [0.03, 0.1, 0.3]}
    plan = plan_for(Lasso(), grid, *wide(0, 60, 30), "mse", rule=second_best)
    for optimize in (True, False):
        plan.run(scheduler="sync", optimize=optimize)
    np.testing.assert_array_equal(np.sort(seen[:3], None), np.sort(seen[3:], None))


def test_a_threshold_comes_from_the_winners_own_predictions():
    X, y = wide(0, 90, 10)
    plan = plan_for(LogisticRegression(), {"C": [0.01, 1]}, X, y > 0, "f1", threshold=True)
    swept, plain = (plan.run(optimize=optimize) for optimize in (True, False))
    assert swept.folds.threshold.tolist() == plain.folds.threshold.tolist()


def test_a_search_in_rounds_is_steered_by_plain_fits():
    search = dnest.HalvingSearch({"alpha": np.logspace(-4, 0, 9)})
    assert "needs the scores of plain fits" in plan_for(Lasso(), search, *wide(0), "mse").explain()


def test_permutations_recheck_too():
    plan = plan_for(Lasso(), {"alpha": [1e-5, 1e-4, 1e-3]}, *wide(0, 30, 60), "mse")
    swept, plain = (plan.run(optimize=o, n_permutations=2, scheduler="sync") for o in (True, False))
    assert swept.about["n_rechecked"]
    np.testing.assert_allclose(swept.null_scores.score, plain.null_scores.score, rtol=1e-9)


def test_the_audit_refuses_a_recheck_on_validation_rows():
    plan = plan_for(Lasso(), {"alpha": [0.1, 1]}, *wide(0, 30, 5), "mse")
    graph = plan.optimized_graph()
    nodes = next(fused_in(t).nodes for k, t in graph.items() if label_of(k) == "batch_of_rechecks")
    train, held_out = (
        next(key for key in nodes if label_of(key) == kind)
        for kind in ("inner_train", "inner_validation")
    )
    nodes[train] = Task(train, nodes[train].func, *nodes[held_out].args)
    with pytest.raises(dnest.LeakageError):
        plan.audit(graph)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([dnest.Best(), dnest.OneSE({"size": "low"})]))
def test_a_rule_names_every_winner_that_the_margins_allow(seed, rule):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, 8, (6, 3)).astype(float)
    margins = rng.choice([0, 0, 0.3, 1], (6, 1)) * np.ones(3)
    params = [{"size": size} for size in rng.integers(0, 4, 6)]

    def inner(fold_scores):
        return dnest.InnerScores(params, fold_scores.mean(1), fold_scores, np.ones(3), False)

    winners, _ = rule.open_choices(inner(scores), margins.mean(axis=1), margins)
    for _ in range(10):
        assert rule(inner(scores + margins * rng.choice([-1, 0, 1], (6, 3)))) in winners
