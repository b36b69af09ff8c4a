"""What a cluster's worker does with a task."""

import tempfile
import threading
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import get_worker

from dnest.errors import WorkerError
from dnest.graph.user_code.supervision import Abandoned, Supervisor, supervised
from dnest.runtime.local.mapping import MappedDataset
from dnest.runtime.local.process import WorkerProcess, in_bunches
from dnest.runtime.shipping import pack, unpack
from dnest.runtime.versions import display_name, versions_of


@dataclass(frozen=True)
class Orders:
    topic: str  # for scores that are finished before their task is
    guarded: bool
    versions: Mapping[str, str]  # the driver's, by import name


def mismatch(
    worker: str, expected: Mapping[str, str], found: Mapping[str, str]
) -> WorkerError | None:
    faults = [
        f"lacks {display_name(name)}"
        if found[name] == "none"
        else f"has {display_name(name)} {found[name]} where this process has {version}"
        for name, version in expected.items()
        if found[name] != version
    ]
    if not faults:
        return None
    return WorkerError(
        f"The worker {worker} {' and '.join(faults)}, so it would not give the same results. Start "
        "the workers from the same Python environment as this process."
    )


def run_task(orders: Orders, message: bytes) -> bytes | None:
    worker = get_worker()
    own = versions_of(orders.versions)
    if error := mismatch(
        worker.address, orders.versions, {n: own[display_name(n)] for n in orders.versions}
    ):
        raise error
    name = worker.get_current_task()
    task, values = unpack(zlib.decompress(message))
    report = in_bunches(
        lambda outputs: worker.log_event(orders.topic, {"outputs": pack((name, outputs))})
    )

    def is_abandoned() -> bool:
        return getattr(worker.state.tasks.get(name), "state", "cancelled") == "cancelled"

    try:
        if orders.guarded:
            return pack(_guard(worker, values).run(task, values, report))
        with supervised(Supervisor(is_abandoned, report)):
            return pack(task(values))
    except Abandoned:
        return None


def _guard(worker: Any, values: Mapping[Any, Any]) -> WorkerProcess:
    """This thread's own process. The data's plugin ends it when the run is over."""
    guards = vars(worker).setdefault("dnest_guards", {})
    if threading.get_ident() not in guards:
        scratch = Path(tempfile.mkdtemp(prefix="dnest-", dir=worker.local_directory))
        data = [value for value in values.values() if isinstance(value, MappedDataset)]
        guards[threading.get_ident()] = WorkerProcess(scratch, data)
    guard: WorkerProcess = guards[threading.get_ident()]
    return guard
