"""One worker process. It needs no `__main__` guard, and does not outlive its parent."""

import gc
import os
import pickle
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import cloudpickle
import loky

from dnest.errors import WorkerError

_ONE_THREAD = dict.fromkeys(
    (f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")), "1"
) | {"VECLIB_MAXIMUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}


class Unshippable(WorkerError):
    """A task or its result does not survive pickling."""


class WorkerProcess:
    def __init__(self, scratch: Path) -> None:
        self._executor = loky.ProcessPoolExecutor(
            1, env=_ONE_THREAD, initializer=_start, initargs=(os.getpid(), scratch)
        )

    def prepare(self, *needed: Any) -> None:
        """Start the process, and wait until it has imported and mapped what `needed` refers to.

        This must be its first call: loky restarts a process whose memory grows much after that.
        """
        with _interrupts_blocked():
            self.call(_settle, needed)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        message = _shipping(cloudpickle.dumps, (function, args))
        try:
            return _shipping(pickle.loads, self._executor.submit(_answer, message).result())
        except loky.BrokenProcessPool as error:
            raise WorkerError(
                "A worker process died. Either an estimator crashed it, or the machine ran out "
                "of memory, in which case a smaller n_jobs helps."
            ) from error

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """A new process inherits the block, which covers the time before its initializer runs."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _answer(message: bytes) -> Any:
    function, args = _shipping(pickle.loads, message)
    return _shipping(cloudpickle.dumps, function(*args))


def _shipping(convert: Callable[[Any], Any], thing: Any) -> Any:
    try:
        return convert(thing)
    except (MemoryError, OSError):
        raise
    except Exception as error:
        raise Unshippable(
            f"The estimator, scorer or data cannot be sent between processes ({error!r}). "
            'Make it picklable, or use scheduler="threads".'
        ) from error


def _settle(needed: Any) -> None:
    gc.freeze()  # what was imported is no garbage, and loky collects every second


def _start(parent: int, scratch: Path) -> None:
    # Ctrl-C reaches the whole process group; the parent alone should act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(parent, scratch), daemon=True).start()


def _follow(parent: int, scratch: Path) -> None:
    """If the parent is killed outright, remove its copy of the data and stop."""
    while os.getppid() == parent:
        time.sleep(0.5)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
