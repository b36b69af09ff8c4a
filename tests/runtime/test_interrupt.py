"""Ctrl-C stops a run whose fits would take ten minutes, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
from fakes import Constant
from outcomes import small

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

# One interpreter serves many runs, as importing takes longer than all the rest.
SCRIPT = """
import contextlib, signal, socket, sys
import numpy as np
import dnest, fakes

signal.signal(signal.SIGINT, signal.default_int_handler)
for line in sys.stdin:
    scheduler, n_jobs, folder = line.rstrip().split(" ", 2)
    cv = dnest.NestedCV(fakes.Staller(folder), {"level": [0, 1]})
    # While a socket is open, workers are not forked.
    scheduler, spawned, _ = scheduler.partition("-spawned")
    try:
        with socket.socket(socket.AF_UNIX) if spawned else contextlib.nullcontext():
            cv.run(np.eye(30), np.ones(30), scheduler=scheduler or None, n_jobs=int(n_jobs))
    except KeyboardInterrupt:
        open(f"{folder}/stopped", "w").close()
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Driver:
    def __init__(self, folder):
        self.temp, self.errors = folder / "temp", folder / "errors"
        self.temp.mkdir()
        with self.errors.open("w") as errors:
            self.process = psutil.Popen(
                [sys.executable, "-c", SCRIPT],
                stdin=subprocess.PIPE,
                stderr=errors,
                env=os.environ | {"TMPDIR": str(self.temp)},
                start_new_session=True,
            )

    def start(self, scheduler, n_jobs, folder):
        self.process.stdin.write(f"{scheduler} {n_jobs} {folder}\n".encode())
        self.process.stdin.flush()

    def workers(self):
        found = []
        for child in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                is_forked = child.ppid() != self.process.pid
                if is_forked or "LokyProcess" in " ".join(child.cmdline()):
                    found.append(child)
        return found


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    driver = Driver(tmp_path_factory.mktemp("driver"))
    yield driver
    with suppress(ProcessLookupError):
        os.killpg(driver.process.pid, signal.SIGKILL)
    driver.process.stdin.close()
    driver.process.wait()


@pytest.mark.parametrize(
    ("scheduler", "moment", "send"),
    [
        ("sync", "fitting", "kill"),
        ("threads", "fitting", "kill"),
        ("threads", "fitting", "killpg"),
        ("processes", "starting", "kill"),
        ("processes-spawned", "starting", "killpg"),
        ("processes", "starting", "killpg"),
        ("processes-spawned", "importing", "killpg"),
        ("processes", "fitting", "killpg"),
        ("", "starting", "killpg"),
        ("", "fitting elsewhere", "kill"),
    ],
)
def test_ctrl_c(scheduler, moment, send, driver, tmp_path):
    driver.start(scheduler, 1 if moment == "fitting" else 2, tmp_path)
    reached = {
        "starting": driver.workers,
        "importing": lambda: any(w.memory_info().rss > 5e7 for w in driver.workers()),
        "fitting": lambda: os.listdir(tmp_path),
        "fitting elsewhere": lambda: set(os.listdir(tmp_path)) - {str(driver.process.pid)},
    }
    wait_until(reached[moment])
    workers = driver.workers()
    getattr(os, send)(driver.process.pid, signal.SIGINT)
    wait_until((tmp_path / "stopped").exists)
    assert not driver.workers()
    assert not any(map(is_alive, workers))
    assert not os.listdir(driver.temp)
    assert driver.errors.read_text() == ""


def test_a_signal_that_lands_on_another_thread_is_not_missed(regression):
    release, timed_out = threading.Event(), []

    def interrupting_score(model, X, y):
        time.sleep(0.2)  # until the main thread is waiting
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        timed_out.append(not release.wait(20))
        return 0.0

    plan = small(Constant(), scoring=interrupting_score).plan(*regression)
    before, others = signal.signal(signal.SIGINT, signal.default_int_handler), threading.enumerate()
    try:
        with pytest.raises(KeyboardInterrupt):
            plan.run(scheduler="threads", n_jobs=1)
    finally:
        signal.signal(signal.SIGINT, before)
        release.set()
    wait_until(lambda: all(t in others for t in threading.enumerate() if t.name == "dnest"))
    assert timed_out == [False]


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_nothing_outlives_the_interpreter(ending, tmp_path):
    driver = Driver(tmp_path)
    (fits := tmp_path / "fits").mkdir()
    children = []
    try:
        driver.start("", 2, fits)
        wait_until(driver.workers)
        children = driver.process.children(recursive=True)
        if ending == "kill":
            wait_until(lambda: len(os.listdir(fits)) > 1)
            children = driver.process.children(recursive=True)
        driver.process.send_signal(signal.SIGINT if ending == "exit" else signal.SIGKILL)
        driver.process.stdin.close()
        assert driver.process.wait(60) == (0 if ending == "exit" else -signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, children)))
        assert not os.listdir(driver.temp)
    finally:
        for process in filter(is_alive, [driver.process, *children]):
            process.kill()
