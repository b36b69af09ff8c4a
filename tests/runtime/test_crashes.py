"""A candidate that kills its process is named, and nobody else is blamed."""

import dask.config
import distributed  # noqa: F401 (or the test's own settings would replace its defaults)
import pytest
from outcomes import assert_same
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from studies_to_resume import CrashingStep, Logged, X, y

import dnest

pytestmark = pytest.mark.filterwarnings("ignore::dnest.DnestWarning")
ONE_SPLIT = {"outer": [(range(40), range(40, 60))], "final": False}


def study(estimator, grid):
    return dnest.NestedCV(estimator, grid, inner=ShuffleSplit(1), **ONE_SPLIT).plan(X, y)


def test_crashes_are_recorded_as_failures_and_stored(tmp_path):
    crashes = [None, "segfault", None, "exit", None]
    plan = study(make_pipeline(CrashingStep(), Logged()), {"logged__crash": crashes})
    result = plan.run(scheduler="processes", n_jobs=1, store=tmp_path)
    assert result.failures.candidate.tolist() == [1, 3]
    assert result.failures.error.tolist() == [
        "Crash: its process died (SIGSEGV)",
        "Crash: its process died (exit code 3)",
    ]
    assert result.inner.score.notna().tolist() == [crash is None for crash in crashes]
    assert_same(result, plan.run(scheduler="sync", store=tmp_path))


def test_a_shared_step_that_crashes_fails_its_own_candidates(optimize):
    grid = {"crashingstep__crash": [False, True], "logged__alpha": [1, 2][: 1 + optimize]}
    plan = study(make_pipeline(CrashingStep(), Logged()), grid)
    result = plan.run(scheduler="processes", n_jobs=1, optimize=optimize)
    assert result.failures.candidate.tolist() == ([2, 3] if optimize else [1])


def test_a_process_that_is_killed_from_outside_blames_no_candidate():
    with pytest.raises(dnest.WorkerError, match=r"SIGKILL.*memory"):
        study(Logged(), {"crash": [None, "killed"]}).run(scheduler="processes", n_jobs=1)


@pytest.mark.machines
def test_on_a_cluster_too():
    plan = study(Logged(), {"crash": [None, "segfault", None]})
    one_strike = dask.config.set({"distributed.scheduler.allowed-failures": 0})
    with one_strike, dnest.cluster(jobs=1, silence_logs=50):
        result = plan.run()
    assert result.failures.candidate.tolist() == [1]
    assert "SIGSEGV" in result.failures.error[0]
