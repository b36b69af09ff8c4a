"""Getting the data to the workers, outside the graph.

The driver writes one file where workers are likely to see it, and those that do map it. A worker
that does not asks for it, and its host then gets one copy (`supply` and `receiver`).
"""

import os
import secrets
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import dask.config
from distributed import Client, SchedulerPlugin

from dnest.runtime.cluster.delivery.folders import PREFIX, private_folder
from dnest.runtime.cluster.delivery.receiver import ENDED, Ticket
from dnest.runtime.cluster.delivery.supply import Delivery
from dnest.runtime.local.mapping import Image
from dnest.runtime.run import Workload
from dnest.runtime.shipping import shipping

__all__ = ["Delivery", "Ticket", "delivered"]

_PIECE_BYTES = 2**22
_RELEASE_WAIT = 5.0  # seconds; a worker that is cut off removes its copy when it closes


@contextmanager
def delivered(client: Client, work: Workload, settings: Sequence[Any]) -> Iterator[Delivery]:
    dataset, proof = work.dataset.with_features(work.features.for_workers()), secrets.token_bytes()
    image = shipping(partial(Image, dataset, ending=proof), settings)
    name = PREFIX + secrets.token_hex(12)
    with _written(image, _places(client)) as path, _released_afterwards(client, name):
        ticket = Ticket(name, path, image.spans, image.size, proof, _PIECE_BYTES)
        delivery = Delivery(client, ticket, image)
        try:
            yield delivery
        finally:
            delivery.close()


def _places(client: Client) -> list[str]:
    """Folders that the workers may share with this process, the likeliest first."""
    local = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
    if hasattr(client.cluster, "shared_temp_directory"):  # a queue
        return [os.path.expandvars(client.cluster.shared_temp_directory or "~"), local]
    address = getattr(client.scheduler, "address", "")
    is_local = any(part in address for part in ("inproc://", "://127.", "://localhost:", "[::1]"))
    return [local] if is_local else ["~", local]


@contextmanager
def _written(image: Image, places: list[str]) -> Iterator[str]:
    """Yields its path, or nothing if no place can take it. Every host then fetches it."""
    for place in places:
        with ExitStack() as stack:
            try:
                parent = Path(os.path.expanduser(place)).absolute()
                if shutil.disk_usage(parent).free < image.size:
                    continue
                folder = parent / (PREFIX + secrets.token_hex(12))
                path = stack.enter_context(private_folder(folder, ["data"])) / "data"
                image.write(path)
            except OSError:
                continue
            yield str(path)
            return
    yield ""


@contextmanager
def _released_afterwards(client: Client, name: str) -> Iterator[None]:
    """The scheduler tells the workers to let go of the data, even if the driver is killed."""

    # Nested, so that cloudpickle sends them by value to processes that lack dnest.
    async def release(dask_worker: Any) -> None:
        dask_worker.extensions.setdefault(ENDED, deque(maxlen=100)).append(name)
        if name in dask_worker.plugins:
            await dask_worker.plugin_remove(name)

    class Release(SchedulerPlugin):
        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == driver:
                scheduler.loop.add_callback(end, scheduler)

    async def end(dask_scheduler: Any) -> None:
        if name in dask_scheduler.plugins:
            dask_scheduler.remove_plugin(name)
            await dask_scheduler.broadcast(msg=message, on_error="ignore")

    async def end_from_here() -> None:
        await client.run_on_scheduler(end)

    message = {"op": "run", "function": cloudpickle.dumps(release)}
    driver = client.id
    try:
        client.register_plugin(Release(), name=name)
        yield
    finally:
        with suppress(Exception):  # the cluster may be gone
            client.sync(end_from_here, callback_timeout=_RELEASE_WAIT)
