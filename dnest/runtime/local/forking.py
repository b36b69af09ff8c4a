"""Forking this process where that is safe, which saves a worker the second that imports take.

A fork has only the thread that made it. Whatever waits for another thread, as OpenMP and polars do
for their pools, would wait for ever. So a process with other threads is not forked.
"""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_SELF = Path("/proc/self")
# pyarrow starts it on import. The allocator stops it for a fork, and does without it afterwards.
_HARMLESS_THREAD = "jemalloc_bg_thd"
_NUMBA_OPENMP = "numba.np.ufunc.omppool"  # it ends a forked process, even if no thread has started


def may_fork() -> bool:
    """A socket rules it out too: two processes would talk over one connection to a database."""
    if sys.platform != "linux" or len(sys._current_frames()) > 1 or _NUMBA_OPENMP in sys.modules:
        return False
    return not any(int(file.name) > 2 and file.is_socket() for file in _SELF.glob("fd/*"))


@contextmanager
def idle_pools_ended() -> Iterator[None]:
    """pandas imports numexpr if it is installed, which starts threads at once."""
    numexpr = sys.modules.get("numexpr")
    before = numexpr.set_num_threads(1) if numexpr else 1
    try:
        yield
    finally:
        if numexpr:
            numexpr.set_num_threads(before)


def was_alone() -> bool:
    """To be asked just after a fork, for which OpenBLAS ends its own threads."""
    names = []
    for thread in _SELF.glob("task/*"):
        with suppress(OSError):
            names.append((thread / "comm").read_text(errors="replace").strip())
    return sum(name != _HARMLESS_THREAD for name in names) == 1


def fork(life: Callable[[], object]) -> int:
    """The id of a new process, which calls `life` and ends. It never sees a Ctrl-C."""
    flush_output()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        with warnings.catch_warnings(action="ignore"):  # of threads, which `was_alone` rules out
            pid = os.fork()
        if pid:
            return pid
        try:
            _detach()
            life()
        finally:
            os._exit(1)  # the parent's exit handlers and buffers are not for this process
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # absent or closed
            stream.flush()


def _detach() -> None:
    """Give up the parent's signal handlers, and its locks on files and positions in them."""
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    for file in psutil.Process().open_files():
        if file.fd > 2:
            own = os.open(_SELF / "fd" / str(file.fd), file.flags & ~os.O_NOFOLLOW)
            os.lseek(own, file.position, os.SEEK_SET)
            os.dup2(own, file.fd, inheritable=os.get_inheritable(file.fd))
            os.close(own)
