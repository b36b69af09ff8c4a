import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from outcomes import assert_same, small
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import dnest

RNG = np.random.default_rng(0)
ROW = np.arange(160)
X = np.column_stack([ROW, RNG.normal(size=(160, 3))])
Y = X[:, 1] + RNG.normal(size=160)
GROUPS, TIME = RNG.integers(30, size=160), RNG.integers(40, size=160)


@pytest.fixture
def parts(monkeypatch):
    """The training and validation rows of each fit, as the model's own `fit` is given them."""
    seen, fit = [], HistGradientBoostingRegressor.fit

    def recording(self, X, y, sample_weight=None, *, X_val=None, **rest):
        rows = [None if part is None else part[:, 0].astype(int) for part in (X, X_val)]
        seen.append((*rows, sample_weight, rest.get("sample_weight_val")))
        return fit(self, X, y, sample_weight, X_val=X_val, **rest)

    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", recording)
    return seen


def boosted(**settings):
    return make_pipeline(
        FunctionTransformer(), HistGradientBoostingRegressor(max_iter=2, **settings)
    )


def test_the_validation_part_holds_whole_groups_and_their_weights(parts, optimize):
    cv = small(boosted(), early_stopping=0.2)
    cv.run(X, Y, groups=GROUPS, sample_weight=ROW + 1.0, scheduler="sync", optimize=optimize)
    assert len(parts) == 4 * 3
    for train, held, weights, held_weights in parts:
        assert not set(GROUPS[train]) & set(GROUPS[held])
        assert 0.19 <= len(held) / (len(held) + len(train)) < 0.35
        assert (weights == train + 1).all() and (held_weights == held + 1).all()


@pytest.mark.parametrize(
    ("options", "given", "time"),
    [({}, {"time": TIME}, TIME), ({"outer": TimeSeriesSplit(2)}, {}, ROW)],
)
def test_the_validation_part_is_the_latest(parts, options, given, time):
    small(boosted(), early_stopping=True, **options).run(X, Y, scheduler="sync", **given)
    assert parts and all(time[train].max() < time[held].min() for train, held, *_ in parts)


@pytest.mark.parametrize(
    ("option", "groups", "taken_over"),
    [(None, GROUPS, True), (None, None, False), (False, GROUPS, False)],
)
def test_a_model_that_would_split_across_groups_is_given_its_part(
    parts, option, groups, taken_over
):
    cv = small(boosted(early_stopping=True), early_stopping=option)
    cv.run(X, Y, groups=groups, scheduler="sync")
    assert {held is not None for _, held, *_ in parts} == {taken_over}


def booster(name):
    fast = {"learning_rate": 0.5}
    if name.startswith("XGB"):
        return getattr(pytest.importorskip("xgboost"), name)(n_estimators=300, **fast)
    if name.startswith("LGBM"):
        made = getattr(pytest.importorskip("lightgbm"), name)
        return made(n_estimators=300, min_child_samples=3, verbose=-1, **fast)
    return {
        "gradient": GradientBoostingRegressor(n_estimators=300, **fast),
        "gradient Classifier": GradientBoostingClassifier(n_estimators=300, **fast),
        "hist Classifier": HistGradientBoostingClassifier(max_iter=300, min_samples_leaf=3, **fast),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        *("gradient", "gradient Classifier", "hist Classifier"),
        *("XGBRegressor", "XGBClassifier", "LGBMRegressor", "LGBMClassifier"),
    ],
)
def test_each_library_stops(name):
    model, y = booster(name), (Y > 0) * 1 if "Classifier" in name else Y
    y = np.array(["b", "a"])[y] if name.endswith((" Classifier", "LGBMClassifier")) else y
    cv = small(make_pipeline(StandardScaler(), model), outer=2, early_stopping=0.3)
    plan = cv.plan(X, y, sample_weight=1.0 + ROW % 2)
    result = plan.run(scheduler="sync")
    assert result.folds.rounds.between(1, 40).all()
    assert type(result.final_model[-1]) is type(model)
    assert not result.warnings.message.str.contains("deprecated").any()
    assert (
        result.final_model[-1].get_params().items()
        >= {name: value for name, value in model.get_params().items() if "stop" in name}.items()
    )
    assert_same(result, plan.run(scheduler="sync", optimize=False))


def test_xgboost_that_is_set_to_stop_needs_no_option():
    model = booster("XGBRegressor").set_params(early_stopping_rounds=2)
    assert small(model, outer=2).run(X, Y).folds.rounds.max() < 20


def test_a_rare_class_stays_in_the_training_part():
    model = GradientBoostingClassifier(n_estimators=2)
    result = small(model, early_stopping=0.5).run(X, np.minimum(ROW, 6) // 3, scheduler="sync")
    assert result.failures.empty


@pytest.mark.parametrize(
    ("model", "option", "message"),
    [
        (Ridge(), True, "here is Ridge"),
        (GradientBoostingRegressor(), 20, "at most 0.5"),
        (sampling_pipeline(RandomOverSampler(), GradientBoostingClassifier()), True, "both sides"),
    ],
)
def test_bad_early_stopping_is_refused(model, option, message):
    with pytest.raises(dnest.InputError, match=message):
        small(model, early_stopping=option).plan(X, Y > 0)


@pytest.mark.parametrize("given", [{}, {"groups": GROUPS}, {"sample_weight": (ROW % 4 == 0) * 1.0}])
def test_both_parts_hold_some_of_the_rare_events(parts, given):
    claims = (ROW % 12 == 0) * 1.0
    cv = small(boosted(loss="poisson"), early_stopping=0.03, scoring="poisson_deviance")
    assert cv.run(X, claims, scheduler="sync", stratify=claims, **given).failures.empty
    assert all(claims[train].any() and claims[held].any() for train, held, *_ in parts)


def test_a_huge_group_is_not_set_aside(parts):
    groups = np.where(ROW < 100, 99, GROUPS)
    for seed in range(4):
        small(boosted(), early_stopping=0.3, seed=seed).run(X, Y, groups=groups, scheduler="sync")
    assert all(len(held) < 100 for _, held, *_ in parts)
