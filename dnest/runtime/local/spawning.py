"""A worker in a new interpreter, for where the driver cannot be forked."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

import loky

from dnest.process_state import SharedSetting


class SpawnedExecutor:
    def __init__(self, env: dict[str, str], begin: Callable[..., None], *args: Any) -> None:
        with _interrupts_blocked():
            self._pool = loky.ProcessPoolExecutor(1, env=env, initializer=begin, initargs=args)

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        with _interrupts_blocked(), _may_have_children:  # a call may start the process
            future: Future[Any] = self._pool.submit(function, *args)
        return future

    def kill(self) -> None:
        self._pool.shutdown(kill_workers=True)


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


@contextmanager
def _no_daemon() -> Iterator[None]:
    """A cluster's worker is a daemon process, and those may not start others."""
    process = multiprocessing.current_process()
    before, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = before


_may_have_children = SharedSetting(_no_daemon)
