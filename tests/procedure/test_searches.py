from functools import partial

import numpy as np
import optuna
import pytest
from fakes import Constant, RecordingClassifier, RecordingRegressor, RecordingStep
from outcomes import small
from scipy.stats import loguniform, norm, randint, uniform
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR

import dnest

X, ZEROS = np.arange(180.0)[:, None], np.zeros(180)


@pytest.mark.parametrize(
    "space",
    [
        {"alpha": loguniform(0.01, 100), "fit_intercept": [True, False]},
        {"alpha": [0.1, 1, 10, 100], "fit_intercept": [True, False]},
        [{"alpha": loguniform(0.01, 1)}, {"alpha": randint(2, 90), "fit_intercept": [False]}],
    ],
)
def test_random_search_equals_scikit_learn(space, regression):
    folds = KFold(3, shuffle=True, random_state=0)
    theirs = RandomizedSearchCV(Ridge(), space, n_iter=5, cv=folds, random_state=3)
    search = dnest.RandomSearch(space, n_iter=5, random_state=3)
    cv = dnest.NestedCV(Ridge(), search, outer=folds, inner=folds, scoring="r2", pooling="folds")
    result = cv.run(*regression)
    assert result.candidates.params.tolist() == theirs.fit(*regression).cv_results_["params"]
    assert result.folds.score.tolist() == pytest.approx(
        cross_val_score(theirs, *regression, cv=folds)
    )


def test_random_draws_follow_the_seed_and_are_swept(regression):
    def drawn(seed):
        search = dnest.RandomSearch({"alpha": loguniform(0.01, 100)}, 4)
        plan = small(Ridge(), search, seed=seed).plan(*regression)
        assert "1 sweep in place of 4 fits" in plan.explain()
        return plan.run().candidates.params.tolist()

    assert drawn(0) == drawn(0) != drawn(1)


@pytest.mark.parametrize("scoring", ["mse", "neg_mean_squared_error"])
def test_halving_keeps_the_best_and_gives_them_nested_rows(scoring, calls):
    levels = [5, -4, 0.5, 3, -1, 7, 2, 9, 8]
    search = dnest.HalvingSearch({"level": levels}, min_resources=5)
    result = small(RecordingRegressor(), search, final=False, scoring=scoring).run(
        X, ZEROS, scheduler="sync"
    )
    inner = result.inner.query("fold == 0 and inner_fold == 0")
    by_round = inner.groupby("round").candidate.apply(lambda cs: [levels[c] for c in cs])
    assert by_round.tolist() == [levels, [0.5, -1, 2], [0.5]]
    assert inner.groupby("round").resources.first().tolist() == [7, 20, 60]
    assert result.folds.params.tolist() == [{"level": 0.5}] * 3
    seen = {frozenset(call.X.ravel()) for call in calls}
    assert sorted(map(len, seen)) == [7] * 6 + [20] * 6 + [60] * 6 + [120] * 3
    assert all(
        any(rows < more for more in seen if len(more) == 20) for rows in seen if len(rows) == 7
    )


def test_halving_over_rows_keeps_a_rare_class(calls):
    y = (np.arange(180) % 30 == 0).astype(int)
    search = dnest.HalvingSearch({"level": range(9)}, min_resources=5)
    small(RecordingClassifier(), search).run(X, y, scheduler="sync")
    assert min(len(call.y) for call in calls) < 10
    assert all(call.y.any() for call in calls)


def test_halving_over_a_parameter_scores_as_plain_fits_do(regression):
    folds, model = KFold(2), GradientBoostingRegressor(random_state=0)
    search = dnest.HalvingSearch(
        {"max_depth": [1, 2, 3, 4]}, factor=2, resource="n_estimators", max_resources=8
    )
    result = small(model, search, outer=KFold(3), inner=folds, scoring="r2").run(*regression)
    X, y = (values[20:] for values in regression)
    for row in result.inner.query("fold == 0 and inner_fold == 1").itertuples():
        model.set_params(
            **result.candidates.params[row.candidate] | {"n_estimators": row.resources}
        )
        assert row.score == pytest.approx(cross_val_score(model, X, y, cv=folds)[1])
    assert sorted(set(result.inner.resources)) == [2, 4, 8]
    assert result.final_model.n_estimators_ == result.final_params["n_estimators"] == 8


def test_halving_leaves_slots_empty_rather_than_promote_a_failure(regression):
    search = dnest.HalvingSearch({"alpha": [-1, -2, -3, 1]}, factor=2, min_resources=2)
    with pytest.warns(dnest.DnestWarning, match="3 of 4 candidates failed"):
        result = small(Ridge(), search).run(*regression)
    assert set(result.inner.candidate[result.inner["round"] > 0]) == {3}
    assert set(result.failures.candidate) == {0, 1, 2}
    hopeless = dnest.HalvingSearch({"alpha": [-1, -2, -3]}, min_resources=2)
    with pytest.raises(dnest.FitError, match="'alpha' parameter"):
        small(Ridge(), hopeless).run(*regression)


def test_steps_that_are_not_tuned_are_shared_within_a_later_round(calls):
    pipeline = Pipeline([("step", RecordingStep()), ("model", Constant())])
    search = dnest.HalvingSearch({"model__level": range(27)}, min_resources=2)
    small(pipeline, search, final=False).run(X, ZEROS, scheduler="sync")
    assert len(calls) < 3 * 2 * (1 + 9 + 3 + 1) + 3


def test_bayes_closes_in_on_the_optimum_in_each_fold_apart():
    def run(search):
        return small(Constant(), search, outer=KFold(2), final=False).run(X, (X[:, 0] < 90) * 6 - 3)

    result = run(dnest.BayesSearch({"level": uniform(-10, 20)}, 30, n_initial=6))
    levels = result.inner.candidate.map(lambda c: result.candidates.params[c]["level"])
    late = levels[result.inner["round"] > 6].groupby(result.inner.fold).median()
    assert late.tolist() == pytest.approx([-3, 3], abs=2)
    assert [p["level"] for p in result.folds.params] == pytest.approx([-3, 3], abs=0.4)


def test_bayes_takes_lists_estimators_and_any_distribution(regression):
    space = [
        {"model": [Ridge(), Lasso()], "model__alpha": [0.1, 1, 10]},
        {"model": [SVR()], "model__coef0": norm(), "model__degree": randint(1, 4)},
    ]
    sampler = partial(optuna.samplers.TPESampler, n_startup_trials=3)
    search = dnest.BayesSearch(space, 12, batch_size=4, sampler=sampler)
    result = small(Pipeline([("model", Ridge())]), search).run(*regression)
    assert result.failures.empty
    assert (result.inner.groupby("fold").candidate.nunique() == 12).all()
    assert {type(p["model"]) for p in result.candidates.params} == {Ridge, Lasso, SVR}
    best = result.inner.groupby(["fold", "candidate"]).score.mean().groupby("fold").idxmin()
    assert result.folds.candidate.tolist() == [c for _, c in best]


def test_bayes_never_repeats_a_candidate_of_a_small_space():
    search = dnest.BayesSearch({"level": randint(0, 3)}, 6, n_initial=2)
    result = small(Constant(), search).run(X, ZEROS)
    assert result.inner.groupby("fold").size().tolist() == [3 * 2] * 3
    assert result.failures.empty


def test_a_store_tells_distributions_apart(tmp_path):
    def run(spread, n_iter=3):
        search = dnest.BayesSearch({"level": norm(0, spread)}, n_iter, n_initial=2)
        return small(Constant(), search).run(X, ZEROS, store=tmp_path)

    first = run(1)
    np.random.seed(5)  # scipy's distributions hold the global generator
    assert run(1).estimate == first.estimate
    with pytest.raises(dnest.StoreError, match="the search"):
        run(1, n_iter=4)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (lambda: {"alpha": uniform()}, "RandomSearch"),
        (lambda: dnest.RandomSearch({"alpah": uniform()}), "Did you mean 'alpha'"),
        (lambda: dnest.RandomSearch({"alpha": 3}), "or a scipy distribution"),
        (lambda: dnest.RandomSearch({"alpha": uniform()}, 0), "n_iter"),
        (lambda: dnest.RandomSearch({"alpha": uniform()}, 10**9), "over the limit"),
        (lambda: dnest.HalvingSearch({"alpha": [1, 2]}, factor=1), "factor"),
        (lambda: dnest.HalvingSearch({"alpha": [1, 2]}, resource="alpha"), "both the resource"),
        (lambda: dnest.HalvingSearch({"alpha": [1, 2]}, resource="max_itr"), "'max_iter'"),
        (lambda: dnest.HalvingSearch({"alpha": [1, 2]}, resource="max_iter"), "max_resources"),
        (lambda: dnest.HalvingSearch({"alpha": [1, 2]}, max_resources=9), "leave max_resources"),
        (lambda: dnest.BayesSearch({"alpha": loguniform(0, 1)}), "no finite quantiles"),
        (lambda: dnest.BayesSearch({"alpha": loguniform}), "no finite quantiles"),
        (lambda: dnest.BayesSearch({"alpha": uniform()}, 5000), "over the limit"),
        (lambda: dnest.BayesSearch({"alpha": uniform()}, sampler="TPE"), "TPESampler"),
        (
            lambda: dnest.BayesSearch({"alpha": uniform()}, sampler=optuna.samplers.TPESampler()),
            "share no state",
        ),
    ],
)
def test_a_bad_search_is_refused(search, message, regression):
    with pytest.raises(dnest.InputError, match=message):
        small(Ridge(), search()).plan(*regression)


def test_bayes_without_optuna_names_the_extra(regression, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(dnest.InputError, match=r"\.\[bayes\]"):
        small(Ridge(), dnest.BayesSearch({"alpha": uniform()})).plan(*regression)


def test_the_methods_paragraph_names_the_distributions(regression):
    search = dnest.RandomSearch({"alpha": loguniform(0.01, 100), "fit_intercept": [True]}, 3)
    methods = small(Ridge(), search).run(*regression).methods()
    assert "drawn from loguniform(0.01, 100) for alpha." in methods


class KeepsItsOwnBest(optuna.samplers.RandomSampler):
    """It learns from a hook that a history added from outside does not call."""

    best = None

    def after_trial(self, study, trial, state, values):
        self.best = trial.params


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize(
    ("sampler", "cause"),
    [
        ("NSGAIISampler", "whatever the earlier ones scored"),
        (partial(optuna.samplers.NSGAIIISampler, population_size=4), "whatever the earlier"),
        ("QMCSampler", "whatever the earlier ones scored"),
        (KeepsItsOwnBest, "whatever the earlier ones scored"),
        ("CmaEsSampler", "whatever the earlier ones scored|not installed"),
        ("BruteForceSampler", "cannot search this space"),
        ("GridSampler", "must make a new Optuna sampler"),
        (lambda seed: optuna.samplers.TPESampler(), "could not be repeated"),
    ],
)
def test_a_sampler_that_would_not_follow_the_scores_is_refused(sampler, cause, regression):
    search = dnest.BayesSearch({"alpha": uniform(), "tol": uniform()}, sampler=sampler)
    with pytest.raises(dnest.InputError, match=cause):
        small(Ridge(), search).plan(*regression)


def test_a_search_that_stays_random_says_so(regression):
    search = partial(dnest.BayesSearch, {"alpha": uniform()}, 4)
    with pytest.warns(dnest.DnestWarning, match="still drawing at random"):
        small(Ridge(), search(sampler="TPESampler")).plan(*regression)
    result = small(Ridge(), search(sampler="RandomSampler")).run(*regression)
    assert "Bayesian" not in result.methods()
