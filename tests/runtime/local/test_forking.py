"""Workers are forked from a driver that has no other threads, and from no other."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

MODULE = """
import ctypes, os
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from threadpoolctl import threadpool_info

K = 1
FILE = open(__file__, "rb", buffering=0)

class Mine(RegressorMixin, BaseEstimator):
    def __init__(self, fault=None):
        self.fault = fault

    def fit(self, X, y):
        if self.fault:
            ctypes.string_at(0) if self.fault == "segfault" else os._exit(3)
        FILE.read(1)
        threads = max(pool["num_threads"] for pool in threadpool_info())
        self.seen_ = {"K": K, "pid": os.getpid(), "threads": threads, "draw": np.random.rand()}
        return self

    def predict(self, X):
        return X[:, 0]
"""
SCRIPT = """
import json, os, socket, threading, warnings
import numpy as np, psutil
import dnest, mine
from dnest.runtime.local.template import template_if_safe

def run(faults):
    np.random.seed(0)
    cv = dnest.NestedCV(mine.Mine(), {"fault": faults}, outer=[(range(8), range(8, 30))], inner=2)
    result = cv.run(np.eye(30), np.arange(30.0), scheduler="processes", n_jobs=2)
    seen = result.final_model.seen_
    return seen | {"elsewhere": seen["pid"] != os.getpid(), "errors": [*result.failures.error]}

def forks():
    with template_if_safe() as template:
        return template is not None

warnings.simplefilter("ignore")
np.ones((500, 500)) @ np.ones((500, 500))
runs = []
for mine.K, faults in [(3, [None]), (4, [None]), (5, [None, "segfault", "exit"])]:
    runs.append(run(faults))
found = {"runs": runs, "position": mine.FILE.tell(), "left": len(psutil.Process().children(True))}
found["seeded draws"] = np.random.rand(20).tolist()
with socket.socket(socket.AF_UNIX):
    found["socket"] = forks()
release = threading.Event()
(thread := threading.Thread(target=release.wait)).start()
found["thread"] = forks()
release.set()
thread.join()
import polars
polars.DataFrame({"x": np.arange(10**5)}).sort("x", descending=True)
found["polars"] = forks()
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forking")
    (folder / "mine.py").write_text(MODULE)
    (folder / "script.py").write_text(SCRIPT)
    command = [sys.executable, folder / "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    return json.loads(done.stdout)


def test_each_run_has_the_values_of_its_own_start(found):
    assert [run["K"] for run in found["runs"]] == [3, 4, 5]
    assert all(run["elsewhere"] and run["threads"] == 1 for run in found["runs"])


def test_a_crash_is_named_and_its_worker_replaced(found):
    errors = {f"Crash: its process died ({ending})" for ending in ("SIGSEGV", "exit code 3")}
    assert set(found["runs"][2]["errors"]) == errors


def test_workers_share_no_file_position_or_random_stream_and_end_with_the_run(found):
    assert found["position"] == found["left"] == 0
    assert not {run["draw"] for run in found["runs"]} & set(found["seeded draws"])


@pytest.mark.parametrize("obstacle", ["socket", "thread", "polars"])
def test_no_fork_where_it_could_hang_or_mix_messages(found, obstacle):
    assert found[obstacle] is False
