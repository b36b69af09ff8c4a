"""dnest leaves the process as it found it, also when runs overlap."""

import gc
import multiprocessing
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakes import Constant
from outcomes import small
from threadpoolctl import threadpool_info

import dnest


def state():
    return (
        sys.getswitchinterval(),
        list(warnings.filters),
        warnings.showwarning,
        gc.isenabled(),
        multiprocessing.current_process().daemon,
        {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
    )


def held_run(regression, pool):
    """A run that has begun, and the event that lets it go on."""
    begun, may_end = threading.Event(), threading.Event()

    def score(model, X, y):
        begun.set()
        assert may_end.wait(30)
        return 0

    run = pool.submit(small(Constant(), scoring=score).run, *regression, scheduler="threads")
    assert begun.wait(30)
    return run, may_end


def test_runs_that_overlap_restore_everything(regression):
    small(Constant()).run(*regression)  # imports may add filters of their own
    before = state()
    with ThreadPoolExecutor(2) as pool:
        runs = [held_run(regression, pool), held_run(regression, pool)]
        for run, may_end in runs:  # the first one in is the first one out
            may_end.set()
            run.result()
    assert state() == before


def test_other_threads_keep_their_warning_filters_during_a_run(regression):
    with warnings.catch_warnings(), ThreadPoolExecutor(1) as pool:
        warnings.filterwarnings("error", "mine")
        run, may_end = held_run(regression, pool)
        try:
            with pytest.raises(UserWarning):
                warnings.warn("mine", stacklevel=1)
        finally:
            may_end.set()
        run.result()


def test_fitting_a_model_of_dnests_adds_no_filter(regression):
    dnest.RelativeElasticNet(l1_ratio=0).fit(*regression)
    before = state()
    dnest.RelativeElasticNet().fit(*regression)
    assert state() == before
