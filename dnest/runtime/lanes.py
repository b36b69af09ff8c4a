"""An executor for Dask's local scheduler, whose threads and processes can change during a run."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dnest.graph.fused import Abandoned, this_thread

if TYPE_CHECKING:
    from dnest.runtime.process import WorkerProcess

_WAKE = 0.1  # seconds
_Work = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]


class Lanes:
    """Each lane takes tasks from one queue, and runs them here or in a process of its own.

    Lanes are daemon threads: on Ctrl-C nobody waits for the fit that one of them is in.
    """

    def __init__(self, scratch: Path, needed: Any) -> None:
        self.closed = threading.Event()
        self._scratch, self._needed = scratch, needed
        self._queue: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._unfinished: set[Future[Any]] = set()
        self._lock = threading.Lock()
        self._processes: list[WorkerProcess] = []
        self._threads: list[threading.Event] = []  # each is set to retire its lane

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        if self.closed.is_set():
            raise Abandoned
        self._queue.put((future, function, args))
        return future

    def drive(self, schedule: Callable[[], Any]) -> Any:
        """Run the scheduler's loop in a thread, while this one stays awake for Ctrl-C.

        Python misses a signal that lands on another thread, or just before an endless wait.
        """
        outcome: Future[Any] = Future()
        self._start(_settle, outcome, schedule)
        while not wait([outcome], _WAKE).done:
            pass
        return outcome.result()

    @property
    def n_threads(self) -> int:
        return len(self._threads)

    def use_threads(self, n: int) -> None:
        """Lanes that are no longer wanted finish the task that they have."""
        with self._lock:
            while len(self._threads) > n:
                self._threads.pop().set()
            while len(self._threads) < n:
                self._threads.append(threading.Event())
                self._start(self._serve, _call, self._threads[-1])

    def add_processes(self, n: int, *, optional: bool, threads_after: int = 0) -> None:
        """Once one is ready, `threads_after` threads remain.

        Where processes are `optional`, work that cannot be sent to them is done here instead.
        """
        for _ in range(n):
            self._start(self._serve_process, optional, threads_after)

    def close(self) -> None:
        with self._lock:
            self.closed.set()
        self._queue.put(None)
        for future in self._unfinished.copy():
            future.cancel()  # which ends the scheduler's loop
        for process in self._processes:
            process.kill()

    def _start(self, target: Callable[..., None], *args: Any) -> None:
        threading.Thread(target=target, args=args, name="dnest", daemon=True).start()

    def _serve_process(self, optional: bool, threads_after: int) -> None:
        from dnest.runtime.process import Unshippable, WorkerProcess  # small runs never need it

        def call(function: Callable[..., Any], *args: Any) -> Any:
            try:
                return process.call(function, *args)
            except Unshippable:
                if not optional:
                    raise
            return function(*args)

        try:
            # Not in the main thread, where Ctrl-C could fall between starting it and listing it.
            with self._lock:
                if self.closed.is_set():
                    return
                process = WorkerProcess(self._scratch)
                self._processes.append(process)
            process.prepare(self._needed)
        except Exception as error:
            if not optional:
                self._serve(_failing(error), self.closed)
            return
        self.use_threads(min(threads_after, self.n_threads))
        self._serve(call, self.closed)

    def _serve(self, call: Callable[..., Any], retired: threading.Event) -> None:
        this_thread.stop = self.closed
        while (work := self._queue.get()) is not None and not (
            retired.is_set() or self.closed.is_set()
        ):
            future, function, args = work
            _settle(future, call, function, *args)
            del work, future, args  # or an idle lane would keep their data alive
        self._queue.put(work)  # for another lane; None tells that one to stop as well


def _settle(future: Future[Any], function: Callable[..., Any], *args: Any) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)


def _call(function: Callable[..., Any], *args: Any) -> Any:
    return function(*args)


def _failing(error: Exception) -> Callable[..., Any]:
    def fail(*args: Any) -> Any:
        raise error

    return fail
