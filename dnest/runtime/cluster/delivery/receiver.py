"""The worker's side: finding the data, or receiving its host's copy and passing that on.

A host is whatever shares Dask's scratch folder. Names and addresses say nothing about that.
"""

import asyncio
import errno
import os
import shutil
import threading
import time
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any

from dask.utils import format_bytes
from distributed import Reschedule, WorkerPlugin, get_worker

from dnest.runtime.cluster.delivery.folders import private_folder
from dnest.runtime.local.mapping import MappedDataset, Spans, map_image
from dnest.runtime.shipping import shipping

ENDED = "dnest-ended"  # among a worker's extensions: the names of the latest deliveries that ended
ASK_EVERY = 1.0  # seconds
_LOOK_EVERY, _PULL_FOR, _PEER_WAIT = 0.05, 2.0, 10.0


@dataclass(frozen=True)
class Ticket:
    """Part of every task."""

    name: str
    shared: str  # the driver's file, if it could write one
    spans: Spans
    size: int
    proof: bytes  # random, and the end of the file
    piece_bytes: int

    @property
    def n_pieces(self) -> int:
        return -(-self.size // self.piece_bytes)

    def collect(self) -> MappedDataset:
        """On a worker, in a task. Waits while the host's copy is on its way."""
        worker: Any = get_worker()
        receiver = worker.plugins.get(self.name)
        if receiver is None:
            loop = worker.loop.asyncio_loop
            receiver = asyncio.run_coroutine_threadsafe(self._install(worker), loop).result()
        if receiver is None:
            raise Reschedule  # the run has ended
        dataset: MappedDataset | None = receiver.dataset
        return receiver.wait() if dataset is None else dataset

    async def _install(self, worker: Any) -> Any:
        if self.name not in worker.plugins and self.name not in worker.extensions.get(ENDED, ()):
            await worker.plugin_add(Receiver(self, worker), name=self.name)
        return worker.plugins.get(self.name)

    def is_in(self, path: Path) -> bool:
        try:
            with path.open("rb") as file:
                file.seek(self.size - len(self.proof))
                return file.read(len(self.proof) + 1) == self.proof
        except OSError:
            return False


class Receiver(WorkerPlugin):
    """Made on the worker itself. It is a plugin so that Dask tears it down with the worker."""

    def __init__(self, ticket: Ticket, worker: Any) -> None:
        self.dataset: MappedDataset | None = None
        self._ticket, self._worker = ticket, worker
        scratch = Path(worker.local_directory)
        self._folder = scratch.parent / f"{ticket.name}-{scratch.stat().st_uid}"
        self._whole, self._partial = self._folder / "data", self._folder / "partial"
        self._host, self._asked, self._is_closed = "", -ASK_EVERY, False
        self._looking, self._joining, self._stack = threading.Lock(), threading.Lock(), ExitStack()
        worker.handlers["dnest_piece"] = MethodType(_give, worker)

    async def teardown(self, worker: Any) -> None:
        self._is_closed, self.dataset = True, None
        await asyncio.to_thread(self._leave)

    def _leave(self) -> None:
        with self._joining:
            if self._host and self._ticket.name in self._worker.extensions.get(ENDED, ()):
                shutil.rmtree(self._folder, ignore_errors=True)  # whatever dead users it lists
            self._stack.close()

    def wait(self) -> MappedDataset:
        task = self._worker.state.tasks.get(self._worker.get_current_task())
        while not (self._is_closed or task is None or task.state == "cancelled"):
            with self._looking:
                if self.dataset is None and (path := self._find()):
                    self.dataset = shipping(partial(map_image, path), self._ticket.spans)
                if (dataset := self.dataset) is not None:
                    return dataset
            time.sleep(_LOOK_EVERY)
        raise Reschedule

    def _find(self) -> Path | None:
        ticket = self._ticket
        if time.monotonic() - self._asked < ASK_EVERY:
            return self._whole if self._host and ticket.is_in(self._whole) else None
        # Each time, since a network file system can show a new file late.
        if ticket.shared and ticket.is_in(Path(ticket.shared)):
            return Path(ticket.shared)
        fault = self._join()
        if self._host and ticket.is_in(self._whole):
            return self._whole
        self._asked, address = time.monotonic(), self._worker.address
        request = {"address": address, "host": self._host or address, "fault": fault}
        self._worker.log_event(ticket.name, request)
        return None

    def _join(self) -> str:
        try:
            with self._joining:
                if not (self._host or self._is_closed):
                    self._stack.enter_context(private_folder(self._folder, [self._partial.name]))
                    self._host = (self._folder / "id").read_text()
        except OSError as error:
            return self._no_room(error)
        return ""

    def _no_room(self, error: OSError) -> str:
        return (
            f"The worker {self._worker.address} does not see the driver's copy of the data "
            f"({format_bytes(self._ticket.size)}), and cannot keep its own in "
            f"{self._folder.parent}: {error.strerror or error}. Give the workers a local_directory "
            "with room for it, or set shared_temp_directory to a folder that they all see."
        )

    async def receive(
        self, checksums: Sequence[int], piece: tuple[int, bytes] | None, source: str | None
    ) -> int | str:
        """Returns how many pieces the host has now, or why it cannot keep them."""
        try:
            if piece:
                await asyncio.to_thread(self._keep, *piece, checksums)
            held, until = await asyncio.to_thread(self._held), time.monotonic() + _PULL_FOR
            while source and held < len(checksums) and time.monotonic() < until:
                content = await self._pull(source, held)
                if not await asyncio.to_thread(self._keep, held, content, checksums):
                    break
                held += 1
        except OSError as error:
            # The partial file is gone once it is whole.
            return len(checksums) if self._whole.exists() else self._no_room(error)
        return held

    async def _pull(self, source: str, index: int) -> bytes:
        with suppress(Exception):  # the driver then names another source
            request = self._worker.rpc(source).dnest_piece(name=self._ticket.name, index=index)
            return bytes(await asyncio.wait_for(request, _PEER_WAIT))
        return b""

    def _held(self) -> int:
        """Pieces are written in order, so any worker can go on where a dead one stopped."""
        size = self._partial.stat().st_size
        if shutil.disk_usage(self._folder).free < self._ticket.size - size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return min(size // self._ticket.piece_bytes, self._ticket.n_pieces - 1)

    def _keep(self, index: int, content: bytes, checksums: Sequence[int]) -> bool:
        if not content or zlib.crc32(content) != checksums[index]:
            return False
        with self._partial.open("r+b") as file:
            file.seek(index * self._ticket.piece_bytes)
            file.write(content)
        if index == len(checksums) - 1:
            self._partial.rename(self._whole)
        return True

    def read(self, index: int) -> bytes:
        with suppress(OSError), self._whole.open("rb") as file:
            file.seek(index * self._ticket.piece_bytes)
            return file.read(self._ticket.piece_bytes)
        return b""


async def receive(name: str, arguments: Sequence[Any], dask_worker: Any) -> int | str:
    """What the driver calls on a worker that has asked. Dask would log a failed call's data."""
    receiver = dask_worker.plugins.get(name)
    held: int | str = await receiver.receive(*arguments) if receiver else "The worker has closed."
    return held


async def _give(worker: Any, name: str, index: int) -> bytes:
    receiver = worker.plugins.get(name)
    return await asyncio.to_thread(receiver.read, index) if receiver else b""
