"""Whatever the user left to chance follows from `seed`, and their own objects stay as they were."""

import pickle

import numpy as np
import pytest
from outcomes import assert_same, small
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import ExtraTreeClassifier

X, y = make_classification(80, 8, flip_y=0.2, random_state=0)
X = X.round()
FIXED = {"outer": KFold(2), "inner": KFold(2), "scoring": "roc_auc"}
swappable = Pipeline([("model", GaussianNB())])

RANDOM = {
    "unset": (RandomForestClassifier(3), [{}]),
    "generator": (SGDClassifier(random_state=np.random.RandomState(0)), [{}]),
    "unset in the grid": (SGDClassifier(random_state=1), {"random_state": [None]}),
    "swapped in": (swappable, {"model": [ExtraTreeClassifier()]}),
    "member": (VotingClassifier([("a", ExtraTreeClassifier())], voting="soft"), [{}]),
    "own splitter": (CalibratedClassifierCV(GaussianNB(), cv=KFold(2, shuffle=True)), [{}]),
    "own grid": (GridSearchCV(swappable, {"model": [ExtraTreeClassifier()]}, cv=2), [{}]),
    "target encoder": (make_pipeline(TargetEncoder(cv=2), GaussianNB()), [{}]),
    "mutual info": (make_pipeline(SelectKBest(mutual_info_classif, k=3), GaussianNB()), [{}]),
}


@pytest.mark.parametrize("name", RANDOM)
def test_chance_follows_from_the_seed_alone(name):
    before, global_state = pickle.dumps(RANDOM[name]), pickle.dumps(np.random.get_state())

    def run(seed, **options):
        return small(*RANDOM[name], seed=seed, **FIXED).run(X, y, scheduler="sync", **options)

    result = run(0)
    assert_same(result, run(0, optimize=False), exact=False)
    assert not result.predictions.equals(run(1).predictions)
    assert pickle.dumps(RANDOM[name]) == before
    assert pickle.dumps(np.random.get_state()) == global_state


def test_a_users_seed_is_kept():
    assert small(ExtraTreeClassifier(random_state=7)).run(X, y).final_model.random_state == 7


def test_equal_members_get_different_seeds():
    twins = VotingClassifier([("a", ExtraTreeClassifier()), ("b", ExtraTreeClassifier())])
    a, b = small(twins).run(X, y).final_model.estimators_
    assert a.random_state != b.random_state


def test_a_candidates_scores_do_not_depend_on_the_rest_of_the_grid():
    alone, among = (
        small(ExtraTreeClassifier(), {"max_depth": depths}).run(X, y).inner
        for depths in ([3], [1, 2, 3])
    )
    assert alone.score.tolist() == among.score[among.candidate == 2].tolist()


def test_unseeded_splitters_are_seeded_on_a_copy():
    splitters = {
        "outer": KFold(3, shuffle=True),
        "inner": KFold(2, shuffle=True, random_state=np.random.RandomState(0)),
    }
    before = pickle.dumps(splitters)
    cv = small(GaussianNB(), **splitters)
    assert_same(cv.run(X, y), cv.run(X, y))
    assert pickle.dumps(splitters) == before


def test_later_changes_to_the_users_objects_do_not_reach_the_procedure():
    tree = ExtraTreeClassifier(max_depth=1)
    model, grid = Pipeline([("scale", None), ("model", GaussianNB())]), {"model": [tree]}
    cv = small(model, grid)
    model.set_params(scale=SelectKBest(k=1))
    grid["model"].append(GaussianNB())
    result = cv.run(X, y)
    assert len(result.candidates) == 1
    assert result.final_model["scale"] is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(dual=True, max_iter=300),
        LogisticRegression(solver="liblinear", dual=True, max_iter=300),
        SVC(probability=True),
    ],
    ids=["LinearSVC", "liblinear", "libsvm"],
)
def test_libraries_with_one_generator_a_process_agree_in_threads(estimator):
    data = make_classification(300, 30, flip_y=0.3, random_state=0)
    scoring = "log_loss" if hasattr(estimator, "predict_proba") else "roc_auc"
    plan = small(estimator, {"C": [1, 2, 4]}, scoring=scoring).plan(*data)
    assert_same(plan.run(scheduler="threads", n_jobs=4), plan.run(scheduler="sync"))
