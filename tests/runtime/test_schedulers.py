"""The answer, and the way a run fails, are the same wherever it runs."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from fakes import Constant, Faulty, ThreadCounter, Unpicklable
from outcomes import assert_same, small
from sklearn.datasets import make_regression
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import Pipeline
from sklearn.tree import ExtraTreeRegressor
from threadpoolctl import threadpool_info, threadpool_limits

import dnest

X, y = make_regression(90, 8, noise=20, random_state=0)


@pytest.fixture
def scheduler(request):
    if request.param == "address":
        return request.getfixturevalue("cluster").scheduler_address
    if request.param in ("client", "cluster"):
        return request.getfixturevalue(request.param)
    return request.param


def on(*schedulers):
    return pytest.mark.parametrize("scheduler", schedulers, indirect=True)


@pytest.fixture
def eager_processes(monkeypatch):
    """The default scheduler turns to processes however short the run is."""
    monkeypatch.setattr("dnest.runtime.local.machine._PROCESS_START", -np.inf)
    monkeypatch.setattr("dnest.runtime.local.lanes._WAKE", 0.01)


@pytest.fixture(scope="module")
def plan():
    grid = [
        {"pca__n_components": [3, 8], "model": [Ridge(), Lasso(tol=1e-12)], "model__alpha": [1, 9]},
        {"model": [ExtraTreeRegressor()], "model__max_depth": [2, 4]},
    ]
    model = Pipeline([("pca", PCA()), ("model", Ridge())])
    return small(model, grid, inner="aligned").plan(X, y, sample_weight=np.arange(90) % 3 + 1)


@pytest.fixture(scope="module")
def expected(plan):
    return {form: plan.run(scheduler="sync", optimize=form) for form in (True, False)}


def test_optimizing_keeps_the_answer(expected):
    assert_same(expected[True], expected[False], exact=False)


@pytest.mark.parametrize(
    ("scheduler", "n_jobs"),
    [
        *(("threads", n) for n in (1, 2, 64)),
        *((None, n) for n in (1, 3, None)),
        *((name, None) for name in ("client", "cluster", "address")),
    ],
    indirect=["scheduler"],
)
def test_the_same_bits_everywhere(scheduler, n_jobs, optimize, plan, expected):
    result = plan.run(scheduler=scheduler, n_jobs=n_jobs, optimize=optimize)
    assert_same(result, expected[optimize])
    assert result.final_params == expected[optimize].final_params


def test_the_same_bits_in_processes(optimize, plan, expected):
    result = plan.run(scheduler="processes", n_jobs=1 + optimize, optimize=optimize)
    assert_same(result, expected[optimize])


def test_the_active_client_is_the_default(client):
    def process_id(model, X, y):
        return os.getpid()

    with client.as_current():
        result = small(Constant(), scoring=process_id).run(X, y)
    assert set(result.folds.score) == set(client.run(os.getpid).values())


def test_a_plan_can_run_again_on_a_client_while_its_result_is_held(client, plan, expected):
    held = client.compute(plan)
    for form in (False, True, False):
        assert_same(plan.run(scheduler=client, optimize=form), expected[form], exact=False)
    assert_same(held.result(timeout=60), expected[True], exact=False)


@on("sync", "threads", "client")
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("memory", MemoryError),
        ("memory in predict", MemoryError),
        ("hidden memory", RuntimeError),
        ("bad_alloc", RuntimeError),
        ("disk", OSError),
    ],
)
def test_an_exhausted_machine_ends_the_run(scheduler, fault, error, optimize):
    cv = small(Faulty(), {"fault": [None, fault]})
    with pytest.raises(error, match="on purpose") as raised:
        cv.run(X, y, scheduler=scheduler, optimize=optimize)
    assert not isinstance(raised.value, dnest.FitError)


def test_a_memory_error_that_the_caller_is_handling_is_not_the_runs():
    try:
        raise MemoryError
    except MemoryError:
        with pytest.warns(dnest.DnestWarning, match="failed"):
            result = small(Faulty(), {"fault": ["error", None]}).run(X, y, scheduler="sync")
    assert result.final_params == {"fault": None}


def test_a_process_that_runs_out_of_memory_ends_the_run():
    with pytest.raises(MemoryError, match="on purpose"):
        small(Faulty(), {"fault": [None, "memory"]}).run(X, y, scheduler="processes", n_jobs=1)


@on("sync", "threads", None, "processes", "client")
def test_a_failed_refit_fails_the_run_with_its_cause(scheduler):
    cv = small(Faulty("awkward", from_rows=60), final=False)
    with pytest.raises(dnest.FitError, match=r"Refitting.*broken on purpose"):
        cv.run(X, y, scheduler=scheduler, n_jobs=1 if scheduler == "processes" else 2)


def test_a_failed_evaluation_fails_the_run(optimize):
    with pytest.raises(dnest.FitError, match=r"Evaluating.*NaN"):
        small(Faulty("nan", from_rows=60)).run(X, y, optimize=optimize)


def test_what_cannot_be_pickled_runs_by_default(eager_processes):
    lock = threading.Lock()

    def locked_score(model, X, y):
        with lock:
            return model.level

    cv = small(Unpicklable(seconds=0.08), {"level": [0, 1, 2]}, scoring=locked_score)
    assert cv.run(X, y, n_jobs=2).final_model.level == 2


@on("processes", "client")
def test_what_cannot_be_pickled_is_refused_elsewhere_with_the_way_out(scheduler):
    lock = threading.Lock()
    cv = small(Constant(), scoring=lambda model, X, y: float(lock.locked()))
    with pytest.raises(dnest.WorkerError, match='scheduler="threads"'):
        cv.run(X, y, scheduler=scheduler, n_jobs=1)


SCRIPT = """
import os
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
import dnest

class Mine(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.process_ = os.getpid()
        return self

    def predict(self, X):
        return X[:, 0]

result = dnest.NestedCV(Mine(), [{}]).run(np.eye(30), np.ones(30), scheduler="processes", n_jobs=1)
print(type(result.final_model) is Mine, result.final_model.process_ != os.getpid())
"""


def test_a_script_needs_no_main_guard_and_is_silent_when_piped(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("True True\n", "")


@on("sync", "threads", "processes", "client")
def test_each_task_has_one_thread_and_the_final_model_its_own_setting(scheduler):
    with threadpool_limits(2):
        before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        cv = small(ThreadCounter(), {"n_jobs": [-1, 4, None]})
        result = cv.run(X, np.zeros(90), scheduler=scheduler, n_jobs=1)
        after = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    assert set(result.inner.score) == set(result.predictions.y_pred) == {1}
    assert result.final_model.n_jobs == -1
    assert after.items() >= before.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheduler": "thread"}, "Did you mean 'threads'"),
        ({"scheduler": 4}, "scheduler must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"n_jobs": "2"}, "n_jobs must be"),
    ],
)
def test_bad_options_are_refused(options, message, plan):
    with pytest.raises(dnest.InputError, match=message):
        plan.run(**options)
