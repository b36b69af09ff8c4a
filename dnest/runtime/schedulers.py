"""From the `scheduler` and `n_jobs` arguments to a place where graphs run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from dask.system import cpu_count

from dnest.errors import Arg, InputError, suggest
from dnest.runtime.local.machine import run_locally
from dnest.runtime.run import Run
from dnest.runtime.sizing import Needs

_LOCAL = ("sync", "threads", "processes")


@dataclass(frozen=True)
class Place:
    """A client, or else a local scheduler, which None leaves to be chosen during the run."""

    workers: int
    client: Any = None
    local: str | None = None
    needs: Needs | None = None  # to which `dnest.cluster` grows, once there is work to do

    def run(self, run: Run, worker_timeout: float | None) -> Any:
        if not run.progress.wanted:  # everything is stored; no worker is worth waiting for
            return run_locally(run, "sync", 1)
        if self.client is None:
            return run_locally(run, self.local, self.workers)
        from dnest.runtime.cluster.remote import run_on_client

        if self.needs:
            _keeper(self.client).provide(self.needs)
        return run_on_client(run, self.client, worker_timeout)


@contextmanager
def place_for(scheduler: Any, n_jobs: int | None, needs: Callable[[], Needs]) -> Iterator[Place]:
    cores = count_cores(n_jobs)
    scheduler = active_client() if scheduler is None else scheduler
    if scheduler is None or scheduler in _LOCAL:
        yield Place(1 if scheduler == "sync" else cores, local=scheduler)
        return
    is_address = isinstance(scheduler, str) and ":" in scheduler
    if not (is_address or hasattr(scheduler, "scheduler_address") or hasattr(scheduler, "gather")):
        raise InputError(
            Arg("scheduler"),
            " must be 'sync', 'threads', 'processes'",
            Arg("Client", ", a Client, a cluster"),
            f" or an address; received {scheduler!r:.60}. {suggest(scheduler, _LOCAL)}",
        )
    from distributed import Client  # importing it takes most of a second

    if isinstance(scheduler, Client):
        yield _on_client(scheduler, needs)
    else:
        with Client(scheduler, set_as_default=False) as client:
            yield _on_client(client, needs)


def _on_client(client: Any, needs: Callable[[], Needs]) -> Place:
    if (keeper := _keeper(client)) is None:
        return Place(count_slots(client), client)
    wanted = needs()
    return Place(max(count_slots(client), keeper.slots_for(wanted)), client, needs=wanted)


def provided_slots(client: Any, needs: Callable[[], Needs]) -> int:
    """For a graph that Dask itself is about to submit."""
    place = _on_client(client, needs)
    if place.needs:
        _keeper(client).provide(place.needs)
    return place.workers


def _keeper(client: Any) -> Any:
    from dnest.runtime.cluster.keeper import keeper_of

    return keeper_of(client.cluster)


def active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].Client.current()
    except ValueError:
        return None


def count_slots(client: Any) -> int:
    """Threads on the cluster, counting the workers that are asked for but not yet there."""
    asked_for = len(getattr(client.cluster, "plan", ()))
    return int(max(sum(client.nthreads().values()), asked_for, 2))


def count_cores(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is every usable core and -2 all but one."""
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(
            Arg("n_jobs"),
            f" must be a number of cores, or -1 or None for all; received {n_jobs!r:.60}.",
        )
    return int(n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs))
