"""Weights, groups and other per-row values reach the steps that should have them, and no others."""

import numpy as np
import pytest
import sklearn
from fakes import GroupedStep, RecordingClassifier, RecordingRegressor, RecordingStep
from imblearn.pipeline import make_pipeline as resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from outcomes import assert_same, small
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler, TargetEncoder

from dnest import DnestWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::dnest.DnestWarning")

# The first column names the row, so that a fake can tell whose values it was given.
ROW = np.arange(48.0)
X = np.column_stack([ROW, np.sin(ROW)])
y = np.arange(48) % 2
WEIGHTS, OFFSET, GROUPS = ROW + 1, -ROW, ROW // 4


def asking(step, **requests):
    with sklearn.config_context(enable_metadata_routing=True):
        return step.set_fit_request(**requests)


def piped(last):
    return Pipeline([("step", RecordingStep()), ("last", last)])


def columns(step):
    return ColumnTransformer([("one", step, [0]), ("other", RecordingStep(), [0, 1])])


def receivers(calls, keyword, values):
    """The names of the fakes that were given the values; each must have them always or never."""
    got = {}
    for call in calls:
        given = getattr(call, keyword, None)
        got.setdefault(call.name, set()).add(given is not None)
        if given is not None:
            np.testing.assert_array_equal(given, values[call.X[:, 0].astype(int)])
    assert got
    assert all(len(answers) == 1 for answers in got.values())
    return {name for name, answers in got.items() if True in answers}


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield


@pytest.fixture
def run(optimize, routing):
    def run(estimator, grid=({},), options=(), **per_row):
        cv = small(estimator, grid, **{"outer": 2, "final": False} | dict(options))
        return cv.run(X, y, scheduler="sync", optimize=optimize, **per_row)

    return run


last, classifier = RecordingRegressor(), RecordingClassifier()
asker = asking(RecordingStep("asker"), sample_weight=True)
LEVELS = {"level": [0, 1]}
WEIGHED_LAST = {
    "bare": last,
    "pipeline": piped(last),
    "nested": piped(piped(last)),
    "imblearn": resampling_pipeline(RecordingStep(), last),
    "target": TransformedTargetRegressor(last),
    "target of pipeline": piped(TransformedTargetRegressor(piped(last))),
    "one vs rest": piped(OneVsRestClassifier(classifier)),
    "one vs rest of pipeline": OneVsRestClassifier(piped(classifier)),
    "voting": piped(VotingRegressor([("a", last), ("b", Ridge())])),
    "voting of pipeline": VotingRegressor([("a", piped(last)), ("b", Ridge())]),
    "stacking": StackingRegressor([("a", last)], cv=2),
    "stacking of pipeline": StackingClassifier([("a", piped(classifier))], RidgeClassifier(), cv=2),
    "calibrated": CalibratedClassifierCV(classifier, cv=2),
    "calibrated pipeline": CalibratedClassifierCV(piped(classifier), cv=2),
    "search": piped(GridSearchCV(last, LEVELS, cv=2)),
    "search of pipeline": GridSearchCV(piped(last), {"last__level": [0, 1]}, cv=2),
    "search of wrapper": GridSearchCV(OneVsRestClassifier(classifier), [{}], cv=2),
}
ASKING = {
    "step": make_pipeline(asker, RecordingStep(), last),
    "column": make_pipeline(columns(asker), last),
    "column and search": make_pipeline(
        columns(asker), GridSearchCV(last, LEVELS, cv=2, scoring="r2")
    ),
    "inside a wrapper": TransformedTargetRegressor(make_pipeline(asker, last)),
}


@pytest.mark.parametrize("name", WEIGHED_LAST)
def test_weights_reach_the_last_step_alone(name, run, calls):
    run(WEIGHED_LAST[name], sample_weight=WEIGHTS)
    assert receivers(calls, "sample_weight", WEIGHTS) == {"last"}


@pytest.mark.parametrize("name", ASKING)
def test_weights_reach_steps_that_request_them(name, run, calls):
    run(ASKING[name], sample_weight=WEIGHTS)
    assert receivers(calls, "sample_weight", WEIGHTS) == {"asker", "last"}


def test_weights_follow_a_step_that_the_grid_swaps_in(run, calls):
    grid = {"last": [RecordingRegressor("a"), piped(RecordingRegressor("b"))]}
    run(piped(last), grid, sample_weight=WEIGHTS)
    assert receivers(calls, "sample_weight", WEIGHTS) == {"a", "b"}


def test_the_last_steps_own_request_is_respected(run, calls):
    run(piped(asking(RecordingRegressor(), sample_weight=False)), sample_weight=WEIGHTS)
    assert not receivers(calls, "sample_weight", WEIGHTS)
    calls.clear()
    aliased = piped(asking(RecordingRegressor(), sample_weight="trust"))
    run(aliased, sample_weight=WEIGHTS, row_params={"trust": 2 * WEIGHTS})
    assert receivers(calls, "sample_weight", 2 * WEIGHTS) == {"last"}


def test_weigh_fits_false_weighs_the_scores_alone(run, calls):
    result = run(ASKING["column"], options={"weigh_fits": False}, sample_weight=WEIGHTS)
    assert not receivers(calls, "sample_weight", WEIGHTS)
    assert result.estimate == pytest.approx(np.average(y**2, weights=WEIGHTS))


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsRegressor(),
        piped(KNeighborsRegressor()),
        TransformedTargetRegressor(KNeighborsRegressor()),
        VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]),
        resampling_pipeline(RandomUnderSampler(), classifier),
    ],
)
def test_weights_that_cannot_arrive_are_refused_with_the_way_out(estimator):
    with pytest.raises(InputError, match="weigh_fits=False"):
        small(estimator).plan(X, y, sample_weight=WEIGHTS)
    assert small(estimator, weigh_fits=False).run(X, y, sample_weight=WEIGHTS).failures.empty


@pytest.mark.parametrize("ensemble", [BaggingRegressor, AdaBoostRegressor])
@pytest.mark.parametrize(
    "member", [KNeighborsRegressor(2), make_pipeline(StandardScaler(), Ridge())]
)
def test_ensembles_that_resample_by_weight_need_nothing_of_their_members(ensemble, member):
    cv = small(ensemble(member, n_estimators=2), outer=2)
    assert cv.run(X, y, sample_weight=WEIGHTS, scheduler="sync").failures.empty


@pytest.mark.parametrize(
    ("name", "receiver"), [("offset", "last"), ("last__offset", "last"), ("step__offset", "step")]
)
def test_row_params_go_to_the_step_that_they_name(name, receiver, run, calls):
    run(piped(last), row_params={name: OFFSET})
    assert receivers(calls, "offset", OFFSET) == {receiver}


def test_row_params_beside_routed_weights(run, calls):
    run(ASKING["column"], sample_weight=WEIGHTS, row_params={"offset": OFFSET})
    assert receivers(calls, "offset", OFFSET) == {"last"}
    assert receivers(calls, "sample_weight", WEIGHTS) == {"asker", "last"}


def test_row_params_go_to_a_step_that_requests_them(run, calls):
    model = make_pipeline(columns(asking(RecordingStep("asker"), offset="shift")), last)
    run(model, row_params={"shift": OFFSET})
    assert receivers(calls, "offset", OFFSET) == {"asker"}


def test_an_unknown_row_param_is_refused():
    with pytest.raises(InputError, match=r"'ofset'.*offset"):
        small(last).plan(X, y, row_params={"ofset": OFFSET})


def test_groups_reach_a_step_that_takes_them(run, calls):
    run(make_pipeline(GroupedStep("grouped"), RecordingStep(), last), groups=GROUPS)
    assert receivers(calls, "groups", GROUPS) == {"grouped"}


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "estimator",
    [
        CalibratedClassifierCV(classifier, cv=GroupKFold(2)),
        piped(CalibratedClassifierCV(piped(classifier), cv=GroupKFold(2))),
        StackingRegressor([("a", last)], Ridge(), cv=GroupKFold(2)),
        piped(GridSearchCV(last, LEVELS, cv=GroupKFold(2))),
    ],
    ids=["calibrated", "calibrated pipeline", "stacking", "search"],
)
def test_a_steps_own_folds_keep_groups_whole(estimator, weights, run, calls):
    run(estimator, groups=GROUPS, sample_weight=weights)
    assert min(len(call.X) for call in calls) < 12  # the step did split its rows
    for call in calls:
        assert set(np.unique(call.X[:, 0] // 4, return_counts=True)[1]) == {4}


@pytest.mark.skipif(sklearn.__version__.startswith("1.8"), reason="needs scikit-learn 1.9")
def test_a_grouped_splitter_in_a_tuned_column_transformer():
    encoder = TargetEncoder(cv=GroupKFold(2), target_type="continuous")
    model = Pipeline([("columns", columns(encoder)), ("last", Ridge())])
    plan = small(model, {"columns__one__smooth": [1.0, 5.0]}).plan(X // 8, y, groups=GROUPS)
    result = plan.run(scheduler="sync")
    assert_same(result, plan.run(scheduler="sync", optimize=False), exact=False)
    assert isinstance(result.final_model[0].transformers[0][1].cv, GroupKFold)


@pytest.mark.parametrize(
    ("estimator", "advice"),
    [
        (CalibratedClassifierCV(classifier), "cv=GroupKFold"),
        (piped(RidgeCV()), "cv=GroupKFold"),
        (BaggingRegressor(RidgeCV()), "cannot reach"),
    ],
)
def test_a_step_whose_folds_ignore_groups_draws_a_warning(estimator, advice):
    with pytest.warns(DnestWarning, match=advice):
        small(estimator).plan(X, y, groups=GROUPS)


def test_a_frozen_step_is_refused_wherever_it_stands():
    frozen = FrozenEstimator(StandardScaler().fit(X))
    for estimator, grid in [
        (make_pipeline(frozen, last), [{}]),
        (make_pipeline(columns(frozen), last), [{}]),
        (piped(last), {"step": [frozen]}),
        (GridSearchCV(piped(last), {"step": [frozen]}), [{}]),
    ]:
        with pytest.raises(InputError, match="frozen_is_independent"):
            small(estimator, grid).plan(X, y)


def test_an_independent_frozen_step_is_neither_refitted_nor_changed(run, calls):
    step, model = RecordingStep("frozen").fit(X), RecordingRegressor("frozen").fit(X, y)
    before = dict(vars(step)), dict(vars(model))
    calls.clear()
    for estimator in (
        make_pipeline(FrozenEstimator(step), columns(asker), last),
        make_pipeline(asker, FrozenEstimator(model)),
        VotingRegressor([("a", FrozenEstimator(model)), ("b", piped(last))]),
    ):
        run(estimator, options={"frozen_is_independent": True}, sample_weight=WEIGHTS)
    assert "frozen" not in {call.name for call in calls}
    assert (vars(step), vars(model)) == before


def encoded(last):
    return make_pipeline(TargetEncoder(cv=KFold(2), target_type="continuous"), last)


def by_hand(model, **params):
    """The predictions of plain scikit-learn on two folds."""
    with sklearn.config_context(enable_metadata_routing=False):
        return cross_val_predict(model, X % 5 // 1, X[:, 1], cv=KFold(2), params=params)


def predicted(model, optimize):
    cv = small(model, outer=KFold(2), final=False)
    result = cv.run(X % 5 // 1, X[:, 1], sample_weight=WEIGHTS, scheduler="sync", optimize=optimize)
    return result.predictions.y_pred


SCALED_RIDGE = make_pipeline(StandardScaler(), Ridge())
needs_splitters = pytest.mark.skipif(sklearn.__version__.startswith("1.8"), reason="needs 1.9")


@needs_splitters
def test_weights_with_target_encoding_and_a_bagged_pipeline(optimize, routing):
    model = encoded(BaggingRegressor(SCALED_RIDGE, n_estimators=2, random_state=0))
    expected = by_hand(model, baggingregressor__sample_weight=WEIGHTS)
    np.testing.assert_allclose(predicted(model, optimize), expected)


@needs_splitters
@pytest.mark.parametrize(
    "last",
    [
        AdaBoostRegressor(n_estimators=2, random_state=0),
        BaggingRegressor(SCALED_RIDGE, n_estimators=2, random_state=0),
        RidgeCV(),
        GridSearchCV(Ridge(), {"alpha": [0.1, 100]}, cv=2),
    ],
    ids=lambda last: type(last).__name__,
)
def test_routing_for_one_step_changes_no_other(last, optimize):
    scaler = asking(StandardScaler(), sample_weight=True)
    model = Pipeline([("union", make_union(scaler)), ("rest", encoded(last))])
    plain = Pipeline([("scale", StandardScaler()), ("rest", encoded(last))])
    keywords = "scale__sample_weight", f"rest__{type(last).__name__.lower()}__sample_weight"
    expected = by_hand(plain, **dict.fromkeys(keywords, WEIGHTS))
    np.testing.assert_allclose(predicted(model, optimize), expected)


@needs_splitters
def test_weights_routed_to_a_member_that_encodes_targets(optimize):
    expected = by_hand(encoded(Ridge()), ridge__sample_weight=WEIGHTS)
    model = VotingRegressor([("a", encoded(Ridge()))])
    np.testing.assert_allclose(predicted(model, optimize), expected)


def test_a_member_that_declines_weights_gets_none(run, calls):
    declining = asking(RecordingRegressor("declining"), sample_weight=False)
    run(VotingRegressor([("a", declining), ("b", last)]), sample_weight=WEIGHTS)
    assert receivers(calls, "sample_weight", WEIGHTS) == {"last"}
