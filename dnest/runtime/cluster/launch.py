"""Starting a protected cluster, and ending all of it whatever happens."""

import importlib.util
import inspect
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import dask.config

from dnest.errors import InputError, suggest, warn
from dnest.runtime.cluster.dashboard import PrivateDashboard
from dnest.runtime.cluster.keeper import Keeper, Kept
from dnest.runtime.cluster.queues import Queue
from dnest.runtime.cluster.resources import Settings
from dnest.runtime.cluster.settings import LOOPBACK, QUEUES, job_options, worker_preloads
from dnest.runtime.cluster.slurm import Slurm
from dnest.runtime.schedulers import count_cores


@contextmanager
def launched(
    kind: str, jobs: int | None, host: str | None, options: dict[str, Any]
) -> Iterator[Any]:
    kinds = ["local", *QUEUES]
    if (kind := str(kind).lower()) not in kinds:
        raise InputError(f"{kind!r} is not a kind of cluster. {suggest(kind, kinds)}")
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise InputError(f"jobs must be a whole number of at least 1; received {jobs!r}.")
    if options.get("security", True) is True:
        _need("cryptography")
    dashboard = kind == "local" or (options.get("scheduler_options") or {}).get("dashboard")
    if dashboard and importlib.util.find_spec("bokeh") is None:
        warn(
            "The dashboard needs bokeh, which comes with dnest's extra \"cluster\": in dnest's "
            'folder, run pip install ".[cluster]".'
        )
    from distributed import Client

    with ExitStack() as stack:
        stack.enter_context(_exiting_on_signals())
        if kind == "local":
            cluster = _local(stack, count_cores(jobs), options)
        else:
            cluster = _queued(stack, kind, jobs, host, options)
        yield stack.enter_context(Client(cluster))


def _need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This cluster needs {module}, which comes with dnest's extra \"cluster\": in dnest's "
            'folder, run pip install ".[cluster]".'
        ) from error


def _local(stack: ExitStack, workers: int, options: dict[str, Any]) -> Any:
    from distributed import LocalCluster, Nanny, Worker

    # Otherwise each worker would print a traceback as it fails to start.
    known = {
        name for c in (LocalCluster, Nanny, Worker) for name in inspect.signature(c).parameters
    }
    for name in options.keys() - known:
        raise InputError(f"A local cluster has no option {name!r}. {suggest(name, known)}")
    environment = dict(os.environ)
    stack.callback(_restore, environment)  # a LocalCluster leaves its thread limits behind
    stack.enter_context(
        dask.config.set(
            {"distributed.worker.http.routes": [], "distributed.worker.preload": worker_preloads()}
        )
    )
    ours = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "security": True,
        "host": LOOPBACK,
        "dashboard_address": f"{LOOPBACK}:0",
        "worker_dashboard_address": f"{LOOPBACK}:0",
    }
    make = type("LocalCluster", (PrivateDashboard, LocalCluster), {})
    return stack.enter_context(make(**ours | options))


def _restore(environment: dict[str, str]) -> None:
    for name in (
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MALLOC_TRIM_THRESHOLD_",
        "PYTHONHASHSEED",
    ):
        os.environ.pop(name, None)
        os.environ.update({name: environment[name]} if name in environment else {})


def _queued(
    stack: ExitStack, kind: str, jobs: int | None, host: str | None, given: dict[str, Any]
) -> Any:
    # Importing dask-jobqueue makes Ctrl-C exit with status 0, as if the study had finished.
    on_interrupt = signal.getsignal(signal.SIGINT)
    base = getattr(_need("dask_jobqueue"), QUEUES[kind])
    make = type(base.__name__, (Kept, PrivateDashboard, base), {})
    if signal.getsignal(signal.SIGINT) is not on_interrupt:
        signal.signal(signal.SIGINT, on_interrupt)
    options = job_options(kind, host, given)
    if options["security"] is True:
        options["security"] = _new_keys(stack, options["shared_temp_directory"])
    try:
        cluster = stack.enter_context(make(**options))
    except (ValueError, TypeError) as error:
        raise InputError(f"The {kind} cluster cannot be set up: {error!s:.300}") from error
    if kind == "slurm":
        scripts = stack.enter_context(tempfile.TemporaryDirectory(prefix="dnest-jobs-"))
        queue: Queue = Slurm(Path(scripts))
    else:
        queue = Queue()
    keeper = Keeper(cluster, queue, Settings(kind, given), jobs)
    stack.callback(keeper.stop)
    keeper.start()
    return cluster


def _new_keys(stack: ExitStack, parent: str) -> Any:
    """Keys for this cluster alone, where its workers can read them and other users cannot."""
    from distributed import Security

    try:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".dnest-", dir=parent))
    except OSError as error:
        raise InputError(
            f"shared_temp_directory must be a folder that you can write to: {error}"
        ) from error
    security = Security.temporary()
    for name in ("tls_ca_file", "tls_worker_cert", "tls_worker_key"):
        path = Path(folder, name)
        path.touch(mode=0o600)
        path.write_text(getattr(security, name))
        setattr(security, name, str(path))
    return security


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """A dropped session or a `kill` would otherwise end Python without cancelling the jobs."""

    def leave(number: int, frame: Any) -> None:
        raise SystemExit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
