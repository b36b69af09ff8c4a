"""How much more memory this process may take."""

from collections.abc import Iterator
from pathlib import Path

import psutil

# A run's threads reserve address space for their stacks and heaps, far beyond what they use.
_RESERVED, _RESERVED_PER_CORE, _MOST_CORES = 600_000_000, 75_000_000, 16
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def room() -> tuple[int, str]:
    """Bytes under the tightest limit, and that limit in words."""
    size, limit = min(_rooms())
    return max(size, 0), limit


def _rooms() -> Iterator[tuple[int, str]]:
    import pyarrow as pa
    from loky import cpu_count

    pa.allocate_buffer(1)  # Arrow reserves up to a gigabyte of address space on its first use
    process = psutil.Process()
    used = process.memory_info()
    yield psutil.virtual_memory().available, "the free memory"
    if hasattr(psutil, "RLIMIT_AS"):
        reserved = _RESERVED + _RESERVED_PER_CORE * min(cpu_count(), _MOST_CORES)
        for limit, taken, name in (
            (psutil.RLIMIT_AS, used.vms + reserved, "ulimit -v"),
            (psutil.RLIMIT_DATA, getattr(used, "data", used.rss) + reserved // 2, "ulimit -d"),
        ):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                yield cap - taken, name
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
