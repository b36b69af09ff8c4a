"""A copy of the driver from before the run's threads began, from which workers are forked.

Each run makes its own, so a worker has the user's code and values as they are at that run's start.
So has one that replaces a crashed worker.
"""

import gc
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any

import numpy as np
import psutil

from dnest.runtime.local.forking import flush_output, fork, idle_pools_ended, may_fork, was_alone
from dnest.runtime.local.lanes import settle, start
from dnest.runtime.shipping import pack, unpack_result


class Died(Exception):
    """A worker has ended. The message is the name of the signal, or the exit code."""


class ForkTemplate:
    def __init__(self) -> None:
        self._requests, theirs = Pipe()
        self._lock = threading.Lock()
        with theirs:
            self._pid = fork(partial(_serve_driver, theirs, self._requests))

    def new_worker(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        with self._lock, theirs:
            self._requests.send(None)
            send_handle(self._requests, theirs.fileno(), self._pid)
            return self._requests.recv(), ours

    def exit_code(self, pid: int) -> int:
        """Wait for a worker to end. Until this call, no other process can get its id."""
        with self._lock:
            self._requests.send(pid)
            return int(self._requests.recv())

    def close(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):  # if the user ignores SIGCHLD
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        with self._lock:
            self._requests.close()


@contextmanager
def template_if_safe() -> Iterator[ForkTemplate | None]:
    template = None
    try:
        is_safe = False
        if may_fork():
            with idle_pools_ended(), suppress(OSError):  # too little memory, or too many processes
                template = ForkTemplate()
                is_safe = was_alone()
        if template and not is_safe:
            unsafe, template = template, None
            unsafe.close()
        yield template
    finally:
        if template:
            template.close()


class ForkedExecutor:
    """One worker, which takes one call at a time."""

    def __init__(self, template: ForkTemplate) -> None:
        self._template = template
        self._pid, self._calls = template.new_worker()
        self._ending = ""
        self._lock = threading.Lock()

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        start(settle, future, self._call, function, args)
        return future

    def _call(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        try:
            self._calls.send((function, args))
            value, error = self._calls.recv()
        except (EOFError, OSError):
            self.kill()
            raise Died(self._ending) from None
        if error:
            raise unpack_result(error)
        return value

    def kill(self) -> None:
        with self._lock:
            if self._ending:
                return
            self._ending = "for an unknown reason"
            with suppress(psutil.NoSuchProcess):
                worker = psutil.Process(self._pid)
                for process in [worker, *worker.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            with suppress(EOFError, OSError, ValueError):  # the template was killed too
                code = self._template.exit_code(self._pid)
                self._ending = signal.Signals(-code).name if code < 0 else f"exit code {code}"


def _serve_driver(requests: Connection, drivers_end: Connection) -> None:
    """It ends with the driver, whose end of the connection then closes."""
    drivers_end.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.freeze()  # a collection would copy every page that it visits
    while True:
        if pid := requests.recv():
            requests.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        else:
            with Connection(recv_handle(requests)) as calls:
                requests.send(fork(partial(_serve_calls, calls, requests)))


def _serve_calls(calls: Connection, requests: Connection) -> None:
    requests.close()
    # The driver learns of a crash when this connection closes, so no child may hold it open.
    os.set_inheritable(calls.fileno(), False)
    os.register_at_fork(after_in_child=calls.close)
    np.random.seed()  # or all workers would draw the same numbers
    with suppress(EOFError, OSError):
        while True:
            calls.send(_outcome(*calls.recv()))
    time.sleep(2)  # the driver was killed; another thread notices, and removes its files


def _outcome(function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, bytes]:
    try:
        return function(*args), b""
    except BaseException as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return None, pack(error)
    finally:
        flush_output()
