"""One run at a time in a folder, without file locks, which NFS does not reliably offer.

A run writes a claim under a name of its own, and then looks for others. Of two runs that start
together at least one sees the other. A claim from this machine is judged by its process; one
from elsewhere by whether its heartbeat still changes, which needs no agreement between clocks.
"""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from dnest.errors import StoreError
from dnest.runtime.files import write_atomically

HEARTBEAT = 2.0  # seconds
_BEATS_WAITED = 8


@contextmanager
def claimed(folder: Path) -> Iterator[bool]:
    """Yields whether the claim of a dead run was found."""
    mine = folder / f"claim-{uuid.uuid4().hex}.json"
    holder = {"host": _host(), "pid": os.getpid(), "started": _age_mark(psutil.Process())}
    released = threading.Event()
    heart = threading.Thread(target=_beat, args=(mine, holder, released), daemon=True)
    write_atomically(mine, json.dumps(holder).encode())
    heart.start()
    try:
        paths = (path for path in folder.glob("claim-*.json") if path != mine)
        others = {path: other for path in paths if (other := _read(path))}
        for path, other in others.items():
            if _is_alive(path, other):
                raise StoreError(
                    f"The store {folder} is in use by process {other['pid']} on "
                    f"{other['host'][0]}. Wait for that run, stop it, or use another folder."
                )
        for path in others:
            path.unlink(missing_ok=True)
        yield bool(others)
    finally:
        released.set()
        heart.join()
        mine.unlink(missing_ok=True)


def _host() -> list[str]:
    """Containers can share a host name, but not their process numbers."""
    return [socket.gethostname(), os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]]


def _age_mark(process: psutil.Process) -> float:
    """When it started, counted from boot, so that setting the clock changes nothing."""
    return float(process.create_time() - psutil.boot_time())


def _beat(path: Path, holder: dict[str, Any], released: threading.Event) -> None:
    while not released.wait(HEARTBEAT):
        with suppress(OSError):  # a full disk is reported by whatever is stored next
            write_atomically(path, json.dumps(holder | {"beat": time.time()}).encode())


def _read(path: Path) -> dict[str, Any] | None:
    try:
        holder = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return (
        holder if isinstance(holder, dict) and {"host", "pid", "started"} <= set(holder) else None
    )


def _is_alive(path: Path, holder: dict[str, Any]) -> bool:
    if holder["host"] == _host():
        try:
            process = psutil.Process(holder["pid"])
            same = abs(_age_mark(process) - holder["started"]) < 2
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            pass
    for _ in range(_BEATS_WAITED):
        time.sleep(HEARTBEAT)
        if (now := _read(path)) != holder:
            return now is not None
    return False
