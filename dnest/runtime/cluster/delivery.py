"""Getting the data to each worker once, and to every worker that joins later.

Scattered data dies with its workers. A worker plugin stays with the scheduler, which hands it to
each newcomer; the worker writes it to its own scratch folder and maps it from there.
"""

import sys
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client, WorkerPlugin, get_worker

from dnest.errors import WorkerError
from dnest.runtime.local.mapping import Image, MappedDataset, Spans, read_image
from dnest.runtime.run import Workload
from dnest.runtime.shipping import shipping

_CHUNK_BYTES = 2**26


@dataclass(frozen=True)
class Ticket:
    """Small, and part of every task."""

    name: str
    spans: Spans

    def collect(self) -> MappedDataset:
        """On a worker, in a task."""
        return shipping(partial(_collect, self.name), self.spans)


@dataclass(frozen=True)
class Delivery:
    ticket: Ticket

    def serve(self, workers: Collection[str]) -> None:
        """Called twice a second with the addresses of all workers. It must not block."""


def _collect(name: str, spans: Spans) -> Any:
    path = Path(get_worker().local_directory, name)
    if not path.exists() or path.stat().st_size != spans[-1][1]:
        raise WorkerError(
            f"A worker could not write its copy of the data to {path.parent}. Give the workers a "
            "local_directory with room for it."
        )
    return read_image(path, spans)


@contextmanager
def delivered(client: Client, work: Workload, settings: Sequence[Any]) -> Iterator[Delivery]:
    dataset = work.dataset.with_features(work.features.for_workers())
    image, name = shipping(partial(Image, dataset), settings), f"dnest-data-{uuid.uuid4().hex}"
    plugins, offset = [], 0
    try:
        for chunk in image.chunks(_CHUNK_BYTES):
            plugins.append(f"{name}-{offset}")
            client.register_plugin(_courier(name, offset, chunk), name=plugins[-1])
            offset += len(chunk)
        yield Delivery(Ticket(name, image.spans))
    finally:
        for plugin in plugins:
            with suppress(Exception):  # the cluster may be gone
                client.unregister_worker_plugin(plugin)


def _courier(name: str, offset: int, chunk: bytes) -> WorkerPlugin:
    # A local class travels whole, so that a worker without dnest can still start and be told so.
    class Courier(WorkerPlugin):
        def __init__(self, chunk: bytes) -> None:
            self.chunk = chunk

        def setup(self, worker: Any) -> None:
            with suppress(OSError):  # the first task then names the cause
                path = Path(worker.local_directory, name)
                path.touch(mode=0o600)
                with path.open("r+b") as file:
                    file.seek(offset)
                    file.write(self.chunk)
            self.chunk = b""

        def teardown(self, worker: Any) -> None:
            Path(worker.local_directory, name).unlink(missing_ok=True)
            if mapping := sys.modules.get("dnest.runtime.local.mapping"):
                mapping.read_image.cache_clear()

    return Courier(chunk)
