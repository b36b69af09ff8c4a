"""The conditions that user code runs under, which are the same on every scheduler."""

import errno
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import sklearn
from threadpoolctl import ThreadpoolController

from dnest.graph.user_code import supervision

Caught = tuple[type[Warning], str]


class _ThisThread(threading.local):
    environment: "Environment | None" = None
    caught: list[Caught] | None = None
    # The exception that the caller was already handling, which is no cause of a fit's errors.
    handled: BaseException | None = None


_thread = _ThisThread()
_exclusive = threading.RLock()


@dataclass(frozen=True, eq=False)
class Environment:
    """One thread a task, warnings collected, and the scikit-learn configuration of the plan."""

    config: Mapping[str, Any]
    # Whether fits must take turns within a process, because they share a random generator.
    exclusive: bool = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        if _thread.environment is self:
            yield
            return
        before, _thread.environment = _thread.environment, self
        try:
            # OpenMP's limit is kept for each thread, whereas BLAS has one for the process.
            openmp = _libraries(len(sys.modules)).select(user_api="openmp").limit(limits=1)
            with _process.held(), openmp, sklearn.config_context(**self.config):
                yield
        finally:
            _thread.environment = before

    def call(self, function: Callable[..., Any], *args: Any) -> "Outcome":
        """Run user code. Only a fault of the machine is raised."""
        before = _thread.caught
        caught = _thread.caught = []
        _thread.handled = sys.exception()
        try:
            with self.applied(), _exclusive if self.exclusive else nullcontext():
                return Outcome(supervision.current().call(function, *args), None, tuple(caught))
        except Exception as error:
            _raise_if_machine_fault(error)
            return Outcome(None, error, tuple(caught))
        finally:
            _thread.caught, _thread.handled = before, None


class Outcome(NamedTuple):
    value: Any
    error: BaseException | None
    warnings: tuple[Caught, ...]

    @property
    def failure(self) -> "Failure | None":
        return None if self.error is None else Failure.of(self.error)


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Scanning for libraries is slow, and only an import brings new ones."""
    return ThreadpoolController()


class _ProcessSettings:
    """Settings that threads share: the first task in makes them, the last out undoes them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._make()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()

    def _make(self) -> None:
        blas = _libraries(len(sys.modules)).select(user_api="blas")
        self._undo.enter_context(blas.limit(limits=1))
        # A filter such as "error" would fail a candidate here but not in another process.
        self._undo.enter_context(warnings.catch_warnings(action="always"))
        show = warnings.showwarning

        def collect(message: Warning | str, category: type[Warning], *rest: Any) -> None:
            if _thread.caught is None:
                show(message, category, *rest)
            else:
                _thread.caught.append((category, str(message)))

        warnings.showwarning = collect  # type: ignore[assignment]


_process = _ProcessSettings()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.__init__)  # type: ignore[misc]


@dataclass(frozen=True)
class Failure:
    """An error of one candidate, as text, because exceptions do not all pickle."""

    error: str
    trace: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def _raise_if_machine_fault(error: BaseException) -> None:
    """Running out of memory or disk is not the candidate's fault, and must not decide a choice."""
    cause: BaseException | None = error
    visited = {id(_thread.handled)}
    while cause is not None and id(cause) not in visited:
        if _is_exhaustion(cause):
            raise error
        visited.add(id(cause))
        cause = cause.__cause__ or cause.__context__


def _is_exhaustion(error: BaseException) -> bool:
    exhausted = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EMFILE)
    return (
        isinstance(error, MemoryError)
        or getattr(error, "errno", None) in exhausted
        or "std::bad_alloc" in str(error)  # C++ libraries pass it on as an error of their own
    )
