"""An executor for Dask's local scheduler, whose lanes can come and go during a run."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from dask.local import get_async

from dnest.graph.user_code.supervision import Abandoned
from dnest.runtime.run import Execute, Run, this_thread

_WAKE = 0.1  # seconds
_Work = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]


class Lanes:
    """A lane is a thread that takes tasks from one queue and hands them to its `execute`.

    They are daemon threads: on Ctrl-C nobody waits for the fit that one of them is in.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._queue: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._unfinished: set[Future[Any]] = set()
        self._outcome: Future[Any] = Future()
        self._lock = threading.Lock()
        self._alike: dict[Execute, list[threading.Event]] = {}  # each is set to retire its lane

    def drive(self, data: Any, workers: int, look: Callable[[], object] = bool) -> Any:
        """Run the graph, calling `look` now and then.

        Dask's loop gets a thread of its own, while this one stays awake for Ctrl-C: Python misses
        a signal that lands on another thread, or just before an endless wait.
        """
        run = self._run
        loop = partial(
            get_async, self._submit, run.in_flight(workers), run.dispatched(data), run.keys
        )
        start(settle, self._outcome, partial(loop, callbacks=[], chunksize=1))
        while not wait([self._outcome], _WAKE).done:
            look()
        return self._outcome.result()

    def count(self, execute: Execute) -> int:
        return len(self._alike.get(execute, ()))

    def use(self, execute: Execute, n: int) -> None:
        """Have `n` lanes with this `execute`. Those no longer wanted finish their task first."""
        with self._lock:
            lanes = self._alike.setdefault(execute, [])
            while len(lanes) > n:
                lanes.pop().set()
            while len(lanes) < n:
                lanes.append(threading.Event())
                start(self._serve, execute, lanes[-1])

    def close(self) -> None:
        self._run.ended.set()
        self._queue.put(None)
        for future in self._unfinished.copy():
            future.cancel()  # which ends Dask's loop

    def _submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        if self._run.ended.is_set():
            raise Abandoned
        self._queue.put((future, function, args))
        return future

    def _serve(self, execute: Execute, retired: threading.Event) -> None:
        this_thread.execute = execute
        while (work := self._queue.get()) and not (retired.is_set() or self._run.ended.is_set()):
            settle(work[0], work[1], *work[2])
            del work  # or an idle lane would keep its data alive
        self._queue.put(work)  # for another lane; None tells that one to stop as well


def start(target: Callable[..., None], *args: Any) -> None:
    threading.Thread(target=target, args=args, name="dnest", daemon=True).start()


def settle(future: Future[Any], function: Callable[..., Any], *args: Any) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)
