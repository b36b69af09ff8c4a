"""A worker process that is replaced when it dies, and knows which call of user code killed it.

It needs no `__main__` guard, and does not outlive its parent.
"""

import gc
import mmap
import os
import re
import shutil
import signal
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from dask.utils import format_bytes
from threadpoolctl import threadpool_limits

from dnest.errors import WorkerError
from dnest.graph.keys import Key, describe
from dnest.graph.kinds import Role, kind_of
from dnest.graph.user_code.supervision import Abandoned, Supervisor, supervised
from dnest.runtime.local.template import Died, ForkedExecutor, ForkTemplate
from dnest.runtime.own_modules import OwnModules
from dnest.runtime.shipping import pack, unpack, unpack_result
from dnest.runtime.store.frames import frame, unframe

ONE_THREAD = dict.fromkeys(
    (f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")), "1"
) | {"VECLIB_MAXIMUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}

REPORT_EVERY = 0.25  # seconds
# Signals that come from outside: the out-of-memory killer, a queue system, a full disk, a person.
_MACHINE_SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGBUS", "SIGXCPU", "SIGUSR")
_MACHINE_RETRIES = 2
_MARKER_BYTES = 8

Report = Callable[[Key, Any], None]


class WorkerProcess:
    """It shares one small file with its parent: the number of the call in hand, then outputs."""

    def __init__(
        self,
        scratch: Path,
        needed: Any,
        origin: ForkTemplate | OwnModules,
        memory_limit: int | None = None,
    ) -> None:
        """It is forked from a template, or else imports the user's modules and checks them."""
        self._origin = origin
        self._scratch, self._needed, self._memory_limit = scratch, needed, memory_limit
        self._pid = 0
        self._notes = scratch / f"notes-{uuid.uuid4().hex}"
        self._executor: Any = None
        self._killed = False
        self._lock = threading.Lock()

    def start(self) -> None:
        """Wait until the process has imported and mapped what it needs.

        That must be its first call: loky restarts a process whose memory grows much after that.
        """
        origin = self._origin
        message = pack((self._needed, None if isinstance(origin, ForkTemplate) else origin))
        with self._lock:
            if self._killed:
                raise WorkerError("The run has ended.")
            if isinstance(origin, ForkTemplate):
                self._executor = ForkedExecutor(origin)
            else:
                from dnest.runtime.local.spawning import SpawnedExecutor  # loky loads slowly

                self._executor = SpawnedExecutor(ONE_THREAD, _begin, os.getpid(), self._scratch)
            ready = self._executor.submit(_settle, message, self._scratch)
        try:
            self._pid = ready.result()
        except BaseException:
            self._discard()
            raise

    def run(self, task: Any, values: Mapping[Key, Any], report: Report) -> Any:
        message, crashes, mishaps = pack((task, values)), dict[int, str](), 0
        while True:
            try:
                return self._attempt(message, crashes, report)
            except (Died, BrokenExecutor) as error:
                if self._killed:
                    raise Abandoned from None
                self._discard()
                ending = _ending(error)
            call = int.from_bytes(self._notes.read_bytes()[:_MARKER_BYTES], "little")
            if call and not ending.startswith(_MACHINE_SIGNALS):
                crashes[call] = f"its process died ({ending})"
            elif (mishaps := mishaps + 1) > _MACHINE_RETRIES:
                raise WorkerError(
                    f"A worker process died {mishaps} times during {describe(task.key)} "
                    f"({ending}), through no crash of a candidate. The usual cause is too little "
                    "memory: use a smaller n_jobs, or more memory for each worker."
                )

    def _attempt(self, message: bytes, crashes: Mapping[int, str], report: Report) -> Any:
        self._notes.write_bytes(bytes(_MARKER_BYTES))
        if self._executor is None:
            self.start()
        future, read = self._executor.submit(_answer, message, crashes, self._notes), _MARKER_BYTES
        while not wait([future], REPORT_EVERY).done:
            self._check_memory()
            with self._notes.open("rb") as notes:
                start = notes.seek(read)
                for outputs, end in unframe(notes.read()):
                    read = start + end
                    for key, value in outputs:
                        report(key, value)
        return unpack_result(future.result())

    def _check_memory(self) -> None:
        if not self._memory_limit:
            return
        with suppress(psutil.NoSuchProcess):  # its death is reported by the executor
            if (used := psutil.Process(self._pid).memory_info().rss) > self._memory_limit:
                self._discard()
                raise WorkerError(
                    f"A fit needs more memory than a worker has: it had taken {format_bytes(used)} "
                    f"of {format_bytes(self._memory_limit)}. Give the workers more memory."
                )

    def _discard(self) -> None:
        with self._lock:
            executor, self._executor = self._executor, None
        if executor is not None:
            executor.kill()

    def kill(self) -> None:
        self._killed = True
        self._discard()


def _ending(error: Exception) -> str:
    """loky gives the exit code only in its message, as in "{SIGSEGV(-11)}" or "{EXIT(3)}"."""
    if isinstance(error, Died):
        return str(error)
    found = re.search(r"\{(\w+)\((-?\d+)\)", str(error))
    if not found:
        return "for an unknown reason"
    return f"exit code {found[2]}" if found[1] == "EXIT" else found[1]


def in_bunches(send: Callable[[list[tuple[Key, Any]]], object]) -> Report:
    """Pass a task's scores on a few times a second. Those of a quick task go with its result."""
    waiting: list[tuple[Key, Any]] = []
    last = time.monotonic()

    def report(key: Key, value: Any) -> None:
        nonlocal last
        if kind_of(key).role is Role.SCORES:
            waiting.append((key, value))
            if (now := time.monotonic()) - last >= REPORT_EVERY:
                send(waiting.copy())
                waiting.clear()
                last = now

    return report


def _answer(message: bytes, crashes: Mapping[int, str], path: Path) -> bytes:
    task, values = unpack(message)
    with path.open("r+b", buffering=0) as notes, mmap.mmap(notes.fileno(), _MARKER_BYTES) as marker:

        def mark(call: int) -> None:
            marker[:] = call.to_bytes(_MARKER_BYTES, "little")

        notes.seek(_MARKER_BYTES)
        report = in_bunches(lambda outputs: notes.write(frame(outputs)))
        with supervised(Supervisor(report=report, mark=mark, crashes=crashes)):
            return pack(task(values))


def _settle(message: bytes, scratch: Path) -> int:
    _, own_modules = unpack(message)
    if own_modules:
        own_modules.check()
    else:  # a fork, whose libraries have read their settings already
        _begin(os.getppid(), scratch)
        os.environ.update(ONE_THREAD)
        threadpool_limits(1)
    gc.freeze()  # what was imported is no garbage, and loky collects every second
    return os.getpid()


def _begin(parent: int, scratch: Path) -> None:
    # Ctrl-C reaches the whole process group; the parent alone should act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(parent, scratch), daemon=True).start()


def _follow(parent: int, scratch: Path) -> None:
    """If the parent is killed outright, remove its copy of the data and stop."""
    while os.getppid() == parent:
        time.sleep(0.5)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
