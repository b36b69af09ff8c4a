"""The conditions that user code runs under, which are the same on every scheduler."""

import errno
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import sklearn
from threadpoolctl import ThreadpoolController

from dnest.graph.user_code import supervision
from dnest.process_state import Caught, SharedSetting, collected_warnings, warning_hook


class _ThreadEnvironment(threading.local):
    environment: "Environment | None" = None
    # The exception that the caller was already handling, which is no cause of a fit's errors.
    handled: BaseException | None = None


_thread = _ThreadEnvironment()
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
            with _one_blas_thread, warning_hook, openmp, sklearn.config_context(**self.config):
                yield
        finally:
            _thread.environment = before

    def call(self, function: Callable[..., Any], *args: Any) -> "Outcome":
        """Run user code. Only a fault of the machine is raised."""
        _thread.handled = sys.exception()
        turn = _exclusive if self.exclusive else nullcontext()
        with collected_warnings() as caught:
            try:
                with self.applied(), turn:
                    return Outcome(supervision.current().call(function, *args), None, tuple(caught))
            except Exception as error:
                _raise_if_machine_fault(error)
                return Outcome(None, error, tuple(caught))
            finally:
                _thread.handled = None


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


@contextmanager
def _blas_limited() -> Iterator[None]:
    """It may be entered by one thread and left by another.

    threadpoolctl lets only the thread that changed OpenBLAS's limit change it again, until that
    thread leaves a `with` block. The empty blocks, which change nothing, give up that right.
    """
    blas = _libraries(len(sys.modules)).select(user_api="blas")
    limiter = blas.limit(limits=1)
    with blas.limit():
        pass
    try:
        yield
    finally:
        limiter.restore_original_limits()
        with blas.limit():
            pass


_one_blas_thread = SharedSetting(_blas_limited)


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
