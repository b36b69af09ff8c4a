"""Clusters with defaults that suit nested cross-validation."""

from contextlib import AbstractContextManager
from typing import Any


def cluster(
    kind: str = "local", *, jobs: int | None = None, host: str | None = None, **options: Any
) -> AbstractContextManager[Any]:
    """Start a cluster for the length of a ``with`` block, in which runs use it by default.

    Connections use TLS with keys made for this cluster alone. Each worker is a process with one
    thread. Jobs that end are replaced, and all are cancelled when the block is left.

    A queue gets one job on entering. When a run starts, the jobs grow in number to what
    `Plan.max_workers` can use, and in memory to `Plan.worker_memory` (at least 4 GB a core),
    unless `jobs` or `memory` is given.

    Parameters
    ----------
    kind : {"local", "slurm", "pbs", "sge", "lsf", "htcondor", "moab", "oar"}
    jobs : int, optional
        How many jobs to keep in the queue (by default up to 20); for "local", workers (by default
        all cores).
    host : str, optional
        The scheduler's address. With "127.0.0.1" the workers stay on loopback too.
    **options
        For dask-jobqueue's cluster class, such as `cores`, `memory`, `walltime`, `queue` and
        `interface`; or for `LocalCluster`. They override Dask's YAML configuration.

    Yields
    ------
    distributed.Client
    """
    from dnest.runtime.cluster.launch import launched  # which imports distributed

    if "n_workers" in options and jobs is None:
        jobs = options.pop("n_workers")  # dask-jobqueue's name for it
    return launched(kind, jobs, host, options)
