"""Watching a child process: its peak memory, together with that of all its children."""

import time
from contextlib import suppress

import psutil


def family(pid):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    return []


def memory(pid):
    """Proportional set size where the system has it, so that shared pages count once."""
    total = 0
    for process in family(pid):
        with suppress(psutil.Error):
            info = process.memory_full_info()
            total += getattr(info, "pss", info.rss)
    return total


def watch(child, limit=float("inf"), every=0.25):
    """Peak bytes until the child ends; None if it is stopped for passing `limit` seconds."""
    deadline, peak = time.perf_counter() + limit, 0
    while child.poll() is None:
        peak = max(peak, memory(child.pid))
        if time.perf_counter() > deadline:
            for process in family(child.pid):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            child.wait()
            return None
        time.sleep(every)
    return peak
