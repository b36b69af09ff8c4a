"""What a scheduler may ask of the task that a thread is running."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


class Abandoned(BaseException):
    """The run that this task belongs to has ended."""


class Crash(Exception):
    """Stands for a call that killed its process when the task was last tried."""


def _ignore(*args: Any) -> None:
    pass


@dataclass
class Supervisor:
    """A task makes its calls of user code in a fixed order, so their numbers identify them."""

    # Threads cannot be killed; a fused task asks this between its nodes.
    is_abandoned: Callable[[], bool] = bool
    # Given each output of a fused task as soon as it is made.
    report: Callable[[Any, Any], None] = _ignore
    # Given the number of the call that begins, and 0 when it is over.
    mark: Callable[[int], None] = _ignore
    crashes: Mapping[int, str] = field(default_factory=dict)
    calls: int = 0

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        self.calls += 1
        if self.calls in self.crashes:
            raise Crash(self.crashes[self.calls])
        self.mark(self.calls)
        try:
            return function(*args)
        finally:
            self.mark(0)


class _ThreadSupervisor(threading.local):
    def __init__(self) -> None:
        self.supervisor = Supervisor()


_thread = _ThreadSupervisor()


def current() -> Supervisor:
    return _thread.supervisor


@contextmanager
def supervised(supervisor: Supervisor) -> Iterator[None]:
    before, _thread.supervisor = _thread.supervisor, supervisor
    try:
        yield
    finally:
        _thread.supervisor = before
