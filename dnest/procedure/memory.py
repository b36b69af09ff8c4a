"""How much more memory this process may take."""

from collections.abc import Iterator
from pathlib import Path

import psutil

# Threads reserve address space for their stacks and heaps, far beyond what they use.
_RESERVED = 250_000_000
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def room() -> tuple[int, str]:
    """Bytes under the tightest limit, and that limit in words."""
    size, limit = min(_rooms())
    return max(size, 0), limit


def _rooms() -> Iterator[tuple[int, str]]:
    process = psutil.Process()
    used = process.memory_info()
    yield psutil.virtual_memory().available, "the free memory"
    if hasattr(psutil, "RLIMIT_AS"):
        for limit, taken, name in (
            (psutil.RLIMIT_AS, used.vms, "ulimit -v"),
            (psutil.RLIMIT_DATA, getattr(used, "data", used.rss), "ulimit -d"),
        ):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                yield cap - taken - _RESERVED, name
    for cap in _cgroup_limits():
        yield cap - used.rss, "the memory limit of the job or container"


def _cgroup_limits() -> Iterator[int]:
    """Of its control group and those above it. Dask reads the root alone, which misses Slurm's."""
    for line in _text(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            root, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):  # version 1
            root, name = _CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            if (limit := _text(root / group / name).strip()).isdigit():
                yield int(limit)


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
